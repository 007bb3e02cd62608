"""Reading a model's text files, with errors that name the file."""

import json
from pathlib import Path
from typing import Any


def read_text(path: Path) -> str:
    """Without a byte order mark, and with every line ending as a newline."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text") from error
    if text.startswith("version https://git-lfs"):
        raise ValueError(f"{path} is a Git LFS pointer; run `git lfs pull` to get the file itself")
    return text


class JsonFile:
    """The object in a JSON file. A file that does not exist is an empty object."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.values: dict[str, Any] = json.loads(read_text(path)) if path.exists() else {}
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{path} is not valid JSON: {error}") from error
        if not isinstance(self.values, dict):
            raise ValueError(f"{path} must hold a JSON object")

    def get(self, key: str, default: Any, *types: type) -> Any:
        """The value has the type of `default`, or one of `types`. Null counts as absent."""
        value = self.values.get(key)
        if value is None:
            return default
        if type(value) not in (type(default), *types):
            raise self.invalid(key)
        return value

    def invalid(self, key: str) -> ValueError:
        return ValueError(f"{self.path}: '{key}' cannot be {json.dumps(self.values[key]):.80}")
