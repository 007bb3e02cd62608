"""How a model's authors want it sampled, and where it ends."""

from pathlib import Path
from typing import Any

from .files import JsonFile

LARGEST_INTEGER = 2**31 - 1


def _bounded(file: JsonFile, key: str, default: Any, least: int, most: int) -> Any:
    value = file.get(key, default, int)
    if value is not None and not least <= value <= most:
        raise file.invalid(key)
    return value


def _end_tokens(file: JsonFile) -> list[int]:
    given = file.get("eos_token_id", [], int)
    ids = given if isinstance(given, list) else [given]
    if not all(type(id) is int and abs(id) <= LARGEST_INTEGER for id in ids):
        raise file.invalid("eos_token_id")
    return [id for id in ids if id >= 0]


class GenerationConfig:
    """As in vLLM, `do_sample` is ignored: a request that wants greedy decoding sets a temperature of 0."""

    def __init__(self, folder: Path) -> None:
        model = JsonFile(folder / "config.json")
        own = folder / "generation_config.json"
        file = JsonFile(own) if own.exists() else model
        self.end_tokens = _end_tokens(file) or _end_tokens(model)
        self.temperature: float = _bounded(file, "temperature", 1.0, 0, 100)
        self.top_k: int = _bounded(file, "top_k", 0, -1, LARGEST_INTEGER)
        self.top_p: float = _bounded(file, "top_p", 1.0, 0, 1)
        self.min_p: float = _bounded(file, "min_p", 0.0, 0, 1)
        self.max_tokens: int | None = _bounded(file, "max_new_tokens", None, 1, LARGEST_INTEGER)
        self.repetition_penalty: float = _bounded(file, "repetition_penalty", 1.0, 0, 100) or 1.0
