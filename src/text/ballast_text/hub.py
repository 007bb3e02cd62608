"""Models from the Hugging Face hub, by way of its usual cache."""

import contextlib
import errno
import glob
import logging
import os
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

import filelock
import httpx
import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.file_download import repo_folder_name
from huggingface_hub.utils.tqdm import disable_progress_bars, tqdm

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


def _remove_abandoned(name: str) -> None:
    """The library neither resumes nor removes what a killed download left. A live one holds a lock."""
    cache, repository = Path(constants.HF_HUB_CACHE), repo_folder_name(repo_id=name, repo_type="model")
    for partial in (cache / repository / "blobs").glob("*.incomplete"):
        lock = cache / ".locks" / repository / f"{partial.name.partition('.')[0]}.lock"
        with contextlib.suppress(filelock.Timeout), filelock.FileLock(lock, timeout=0):
            partial.unlink(missing_ok=True)


def _check_room(missing: list[huggingface_hub.DryRunFileInfo]) -> None:
    """The library would only warn, and then download until it fails."""
    folder = Path(missing[0].local_path).parent
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    needed, free = sum(file.file_size or 0 for file in missing), shutil.disk_usage(folder).free
    if needed > free:
        sizes = [tqdm.format_sizeof(size, suffix="B") for size in (needed, free)]
        raise OSError(errno.ENOSPC, f"{sizes[0]} are needed, and its disk has {sizes[1]} free")


def _fetch(name: str, files: set[str], shows_progress: bool = False) -> Path:
    patterns = [glob.escape(file) for file in files]
    with disable_progress_bars():
        planned = huggingface_hub.snapshot_download(name, allow_patterns=patterns, dry_run=True)
    if missing := [file for file in planned if file.will_download]:
        _check_room(missing)
    with contextlib.nullcontext() if shows_progress else disable_progress_bars():
        return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))


def _download(name: str, with_weights: bool) -> Path:
    # Unlike the downloads, this call neither waits long nor tries again.
    listing = huggingface_hub.model_info(name, timeout=ANSWER_SECONDS).siblings or []
    published = {file.rfilename for file in listing}
    if not published & {WEIGHTS, INDEX}:
        raise ValueError(f"'{name}' on Hugging Face has no {WEIGHTS}, whole or in shards")
    _remove_abandoned(name)
    tokenizer = [file for file in TOKENIZERS if file in published][:1]
    # The weights come last, so that a cache which has them has everything.
    folder = _fetch(name, {*SETTINGS, *tokenizer, INDEX})
    if not with_weights:
        return folder / "config.json"
    return _fetch(name, _weight_files(folder), shows_progress=sys.stderr.isatty())


def _complaint(name: str, error: Exception) -> str:
    # The network's errors come from httpx, and have no number.
    if isinstance(error, OSError) and error.errno:
        return (
            f"cannot download '{name}' into {constants.HF_HUB_CACHE}: {error.strerror}; "
            "set HF_HOME or HF_HUB_CACHE to use another folder"
        )
    if isinstance(error, errors.GatedRepoError):
        reason = "that model is gated: accept its terms on Hugging Face and set HF_TOKEN"
    elif isinstance(error, errors.RepositoryNotFoundError | errors.HFValidationError):
        reason = "Hugging Face has no such model (a private one needs HF_TOKEN)"
    else:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0]
        reason = f"it could not be downloaded from Hugging Face ({cause})"
    return f"'{name}' is not a folder, and {reason}; for a model on disk, pass --model FOLDER"


def resolve(name: str, with_weights: bool = True) -> Path:
    # A failure is to be one line, without the library's warnings that lead up to it.
    if "HF_HUB_VERBOSITY" not in os.environ:
        logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _cached(name) or _download(name, with_weights)
    except (OSError, RuntimeError, httpx.HTTPError, errors.HFValidationError) as error:
        raise ValueError(_complaint(name, error)) from error
