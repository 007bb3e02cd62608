"""A SentencePiece tokenizer.model, with the added tokens of the files around it."""

from pathlib import Path

from sentencepiece import SentencePieceProcessor  # type: ignore[import-untyped]
from tokenizers import AddedToken, Tokenizer, models

from .spelling import SPACE_MARK, Spelling
from .tokenizer import as_table, special_ids
from .tokenizer_config import TokenizerConfig

# Protobuf merges what is appended to a message. This is `normalizer_spec { add_dummy_prefix: false }`.
NO_DUMMY_PREFIX = b"\x1a\x02\x18\x00"
SPELLING = Spelling(
    {
        "type": "Sequence",
        "decoders": [
            {"type": "Replace", "pattern": {"String": SPACE_MARK}, "content": " "},
            {"type": "ByteFallback"},
        ],
    }
)


class SentencePieceTokenizer:
    def __init__(self, path: Path, config: TokenizerConfig) -> None:
        try:
            self._first = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise ValueError(f"{path} is not a SentencePiece model") from error
        # Outside legacy mode only the start of a text is padded, and only if it has no space already.
        self._later = self._first
        if not config.get("legacy", True):
            unpadded = self._first.serialized_model_proto() + NO_DUMMY_PREFIX
            self._later = SentencePieceProcessor(model_proto=unpadded)
        self.pads_first_word: bool = self._first.normalize("a").startswith(SPACE_MARK)

        self._tokens = {id: self._first.id_to_piece(id) for id in range(self._first.get_piece_size())}
        self._tokens |= {id: token.content for id, token in config.added.items()}
        self._ids = {token: id for id, token in self._tokens.items()}
        self._name_own_tokens(config)
        self._splitter = self._make_splitter(config.tokens_to_add(known=set()))
        self.special_ids = special_ids(self._splitter)
        self._opening = self._automatic(config, "bos_token")
        self._closing = self._automatic(config, "eos_token")

    def _name_own_tokens(self, config: TokenizerConfig) -> None:
        model = self._first
        for name, id in (("bos", model.bos_id()), ("eos", model.eos_id()), ("unk", model.unk_id())):
            if id >= 0:
                config.named.setdefault(f"{name}_token", self._tokens[id])
        for id, text in self._tokens.items():
            if id < model.get_piece_size() and (model.is_control(id) or model.is_unknown(id)):
                config.special.setdefault(text, AddedToken(text, special=True))

    def _make_splitter(self, added: list[AddedToken]) -> Tokenizer:
        """It knows the added tokens alone, and gives each run of other text one token, with `_text_id`."""
        self._text_id = max(self._tokens) + 1
        for text in (token.content for token in added if token.content not in self._ids):
            self._tokens[self._text_id], self._ids[text] = text, self._text_id
            self._text_id += 1
        vocabulary = {token.content: self._ids[token.content] for token in added} | {"": self._text_id}
        splitter = Tokenizer(models.WordLevel(vocabulary, unk_token=""))
        splitter.add_tokens(added)
        return splitter

    def _automatic(self, config: TokenizerConfig, name: str) -> list[int]:
        is_wanted = config.get(f"add_{name}", False) and name in config.named
        return [self._ids[config.named[name]]] if is_wanted else []

    def encode(self, text: str, add_special_tokens: bool) -> list[int]:
        [parts] = self._splitter.encode_batch([text])
        ids: list[int] = []
        for id, (start, end) in zip(parts.ids, parts.offsets, strict=True):
            model = self._later if start or text.startswith((" ", SPACE_MARK)) else self._first
            ids += model.encode(text[start:end]) if id == self._text_id else [id]
        return self._opening + ids + self._closing if add_special_tokens else ids

    def token_to_id(self, token: str) -> int | None:
        return self._ids.get(token)

    def token_bytes(self) -> list[bytes]:
        return as_table({id: SPELLING.bytes_of(token) for id, token in self._tokens.items()})
