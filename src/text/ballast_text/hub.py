"""Models from the Hugging Face hub, by way of its usual cache."""

import glob
from pathlib import Path

import httpx
import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import disable_progress_bars

from .files import JsonFile

ANSWER_SECONDS = 5
WEIGHTS = "model.safetensors"
INDEX = "model.safetensors.index.json"
TOKENIZERS = ("tokenizer.json", "tokenizer.model")
SETTINGS = (
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "chat_template.jinja",
    "chat_template.json",
)


def _weight_files(folder: Path) -> set[str]:
    return {str(name) for name in JsonFile(folder / INDEX).get("weight_map", {}).values()} or {WEIGHTS}


def _cached(name: str) -> Path | None:
    config = huggingface_hub.try_to_load_from_cache(name, "config.json")
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    has_tokenizer = any((folder / file).exists() for file in TOKENIZERS)
    return (
        folder if has_tokenizer and all((folder / file).exists() for file in _weight_files(folder)) else None
    )


def _fetch(name: str, files: set[str]) -> Path:
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=[glob.escape(file) for file in files]))


def _download(name: str, with_weights: bool) -> Path:
    # Unlike the downloads, this call neither waits long nor tries again.
    listing = huggingface_hub.model_info(name, timeout=ANSWER_SECONDS).siblings or []
    published = {file.rfilename for file in listing}
    if not published & {WEIGHTS, INDEX}:
        raise ValueError(f"'{name}' on Hugging Face has no {WEIGHTS}, whole or in shards")
    tokenizer = [file for file in TOKENIZERS if file in published][:1]
    # The weights come last, so that a cache which has them has everything.
    with disable_progress_bars():
        folder = _fetch(name, {*SETTINGS, *tokenizer, INDEX})
    return _fetch(name, _weight_files(folder)) if with_weights else folder / "config.json"


def _reason(error: Exception) -> str:
    if isinstance(error, errors.GatedRepoError):
        return "that model is gated: accept its terms on Hugging Face and set HF_TOKEN"
    if isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        return "Hugging Face has no such model (a private one needs HF_TOKEN)"
    cause = (str(error).strip() or type(error).__name__).splitlines()[0]
    return f"it could not be downloaded from Hugging Face ({cause})"


def resolve(name: str, with_weights: bool = True) -> Path:
    try:
        return _cached(name) or _download(name, with_weights)
    except (OSError, RuntimeError, httpx.HTTPError, errors.HFValidationError) as error:
        raise ValueError(
            f"'{name}' is not a folder, and {_reason(error)}; for a model on disk, pass --model FOLDER"
        ) from error
