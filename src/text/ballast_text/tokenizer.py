"""What the two kinds of tokenizer have in common."""

from typing import Protocol

from tokenizers import Tokenizer


class AnyTokenizer(Protocol):
    special_ids: list[int]
    pads_first_word: bool  # whether encoding puts a space before the text, which decoding takes away

    def encode(self, text: str, add_special_tokens: bool) -> list[int]: ...

    def token_to_id(self, token: str) -> int | None: ...

    def token_bytes(self) -> list[bytes]:
        """By id. An id that no token has gets no bytes."""


def special_ids(tokenizer: Tokenizer) -> list[int]:
    return [id for id, token in tokenizer.get_added_tokens_decoder().items() if token.special]


def as_table(bytes_by_id: dict[int, bytes]) -> list[bytes]:
    return [bytes_by_id.get(id, b"") for id in range(max(bytes_by_id, default=-1) + 1)]
