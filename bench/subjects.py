"""The files that the two engines read for one model, made on first use and kept."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from engines import Peer
from random_gguf import write_random_gguf
from shapes import SHAPES


def cached(path: Path, write: Callable[[Path], None]) -> Path:
    if not path.exists():
        print(f"making {path}", file=sys.stderr)
        partial = path.with_suffix(".partial")
        write(partial)
        partial.rename(path)
    return path


@dataclass(frozen=True)
class Subject:
    name: str
    model: Path  # Ballast's
    bf16_gguf: Callable[[], Path]
    cache: Path

    def gguf(self, weights: str, peer: Peer) -> Path:
        if weights == "BF16":
            return self.bf16_gguf()
        return cached(
            self.cache / f"{self.name}-{weights}.gguf",
            lambda path: peer.quantize(self.bf16_gguf(), path, weights),
        )


def synthetic_subject(name: str, cache: Path) -> Subject:
    shape = SHAPES[name]
    config = cache / name / "config.json"
    config.parent.mkdir(exist_ok=True)
    config.write_text(json.dumps(shape.config(), indent=1))
    gguf = cache / f"{name}-BF16.gguf"
    return Subject(name, config, lambda: cached(gguf, lambda path: write_random_gguf(path, shape)), cache)


def real_subject(model: Path, bf16_gguf: Path, cache: Path) -> Subject:
    return Subject(bf16_gguf.stem.removesuffix("-BF16"), model, lambda: bf16_gguf, cache)
