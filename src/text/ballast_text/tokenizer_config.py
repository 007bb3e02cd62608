"""What tokenizer_config.json, and the two files that it replaced, add to a tokenizer."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tokenizers import AddedToken

from .files import JsonFile

TOKEN_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
TOKEN_IDS = range(2**22)  # The table of token bytes has a place for every id up to the highest.


def _added_token(entry: Any, *, special: bool) -> AddedToken:
    """`entry` is the token's text, or an object with its text and flags."""
    fields = {"content": entry} if isinstance(entry, str) else entry
    flags = {"special": special} | {flag: fields[flag] for flag in TOKEN_FLAGS if flag in fields}
    return AddedToken(fields["content"], **flags)


def _token_id(value: Any) -> int:
    if int(value) not in TOKEN_IDS:
        raise ValueError(value)
    return int(value)


def _read_each(file: JsonFile, read: Callable[[str, Any], None]) -> None:
    for key, value in file.values.items():
        try:
            read(key, value)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise file.invalid(key) from error


class TokenizerConfig(JsonFile):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder / "tokenizer_config.json")
        self.named: dict[str, str] = {}  # bos_token, eos_token and so on: the chat template's variables
        self.special: dict[str, AddedToken] = {}  # by text: the named tokens and the listed ones
        self.added: dict[int, AddedToken] = {}
        _read_each(self, self._read_entry)
        if "added_tokens_decoder" not in self.values:
            _read_each(JsonFile(folder / "special_tokens_map.json"), self._read_entry)
            _read_each(JsonFile(folder / "added_tokens.json"), self._add_listed)

    def _add_listed(self, text: str, id: Any) -> None:
        self.added[_token_id(id)] = self.special.get(text, AddedToken(text))

    def _read_entry(self, key: str, value: Any) -> None:
        if not value:
            return
        if key == "added_tokens_decoder":
            self.added = {_token_id(id): _added_token(entry, special=False) for id, entry in value.items()}
        elif key.endswith("_token") and isinstance(value, str | dict):
            self.named[key] = self._add_special(value)
        elif key == "extra_special_tokens" and isinstance(value, dict):
            self.named |= {name: self._add_special(entry) for name, entry in value.items()}
        elif key in ("extra_special_tokens", "additional_special_tokens"):
            for entry in value:
                self._add_special(entry)

    def _add_special(self, entry: Any) -> str:
        token = _added_token(entry, special=True)
        self.special[token.content] = token
        return str(token.content)

    def tokens_to_add(self, known: set[str]) -> list[AddedToken]:
        """For a tokenizer whose own added tokens are `known`, in the order that gives each its id."""
        listed = [token for _, token in sorted(self.added.items())]
        for token in listed:
            token.special = token.special or token.content in self.named.values()
        present = known | {token.content for token in listed}
        return listed + [token for text, token in self.special.items() if text not in present]
