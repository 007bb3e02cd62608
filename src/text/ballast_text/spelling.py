"""The bytes that a token stands for, as its tokenizer's decoder defines them."""

import re
from typing import Any

SPACE_MARK = "▁"
BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")

# Byte-level BPE writes a visible Latin-1 byte as itself, and numbers the others upwards from U+0100.
_INVISIBLE = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
_TO_LATIN_1 = {0x100 + position: byte for position, byte in enumerate(_INVISIBLE)}
_TO_LATIN_1 |= dict.fromkeys(_INVISIBLE, 0xFFFD)


class Spelling:
    """`decoder` is the object of that name in tokenizer.json."""

    def __init__(self, decoder: dict[str, Any]) -> None:
        self.pads_first_word = False
        self._replacements: list[tuple[str, str]] = []
        self._byte_level = self._byte_fallback = self._fused = False
        self._add_step(decoder)

    def _add_step(self, step: dict[str, Any]) -> None:
        match step:
            case {"type": "Sequence", "decoders": steps}:
                for inner in steps:
                    self._add_step(inner)
            case {"type": "ByteLevel"}:
                self._byte_level = True
            case {"type": "ByteFallback"}:
                self._byte_fallback = True
            case {"type": "Fuse"}:
                self._fused = True
            case {"type": "Replace", "pattern": {"String": old}, "content": new}:
                self._replacements.append((old, new))
            case {"type": "Metaspace", "replacement": mark, "prepend_scheme": scheme}:
                self._replacements.append((mark, " "))
                self.pads_first_word = scheme != "never"
            case {"type": "Strip", "content": " ", "start": 0 | 1 as count, "stop": 0} if self._fused:
                self.pads_first_word = count == 1
            case _:
                raise ValueError(f"the decoder {step} is not supported")

    def bytes_of(self, token: str) -> bytes:
        for old, new in self._replacements:
            token = token.replace(old, new)
        if self._byte_fallback and (byte := BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(byte[1])
        if self._byte_level:
            try:
                return token.translate(_TO_LATIN_1).encode("latin-1")
            except UnicodeEncodeError:
                pass  # An added token, which is plain text.
        return token.encode()
