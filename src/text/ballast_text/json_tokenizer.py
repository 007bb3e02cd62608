"""A tokenizer.json, run by Hugging Face's `tokenizers`."""

import json
from pathlib import Path

from tokenizers import Tokenizer, pre_tokenizers

from .files import read_text
from .spelling import SPACE_MARK, Spelling
from .tokenizer import as_table, special_ids
from .tokenizer_config import TokenizerConfig


def _modernize_padding(tokenizer: Tokenizer, config: TokenizerConfig) -> None:
    """Older files put a space after every added token. transformers overrides that for this class."""
    is_llama = config.get("tokenizer_class", "").startswith("LlamaTokenizer")
    if is_llama and tokenizer.normalizer and b'"Prepend"' in tokenizer.normalizer.__getstate__():
        scheme = "always" if config.get("legacy", False) else "first"
        tokenizer.normalizer = None
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(SPACE_MARK, prepend_scheme=scheme, split=False)


class JsonTokenizer:
    def __init__(self, path: Path, config: TokenizerConfig) -> None:
        text = read_text(path)
        try:
            self._tokenizer = Tokenizer.from_str(text)
            if self._tokenizer.decoder is None:
                raise ValueError("it has no decoder")
            self._spelling = Spelling(json.loads(self._tokenizer.decoder.__getstate__()))
        except Exception as error:  # The library raises nothing narrower.
            raise ValueError(f"cannot use {path}: {error}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        _modernize_padding(self._tokenizer, config)
        known = {token.content for token in self._tokenizer.get_added_tokens_decoder().values()}
        self._tokenizer.add_tokens(config.tokens_to_add(known))
        self.special_ids = special_ids(self._tokenizer)
        self.pads_first_word = self._spelling.pads_first_word

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        # Unlike encode(), this lets other threads run meanwhile.
        [encoding] = self._tokenizer.encode_batch_fast([text], add_special_tokens=add_special_tokens)
        ids: list[int] = encoding.ids
        return ids

    def token_to_id(self, token: str) -> int | None:
        id: int | None = self._tokenizer.token_to_id(token)
        return id

    def token_bytes(self) -> list[bytes]:
        vocabulary = self._tokenizer.get_vocab(with_added_tokens=True)
        return as_table({id: self._spelling.bytes_of(token) for token, id in vocabulary.items()})
