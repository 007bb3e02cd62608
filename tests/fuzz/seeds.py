"""Writes the fuzzer's first inputs into a folder, from the tests' checkpoints."""

import dataclasses
import json
import sys
import tempfile
from pathlib import Path

from fixtures.recipes import RECIPES
from fixtures.writer import write_checkpoint


def main(corpus: Path) -> None:
    for name, (config, storage) in RECIPES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_checkpoint(Path(folder), config, dataclasses.replace(storage, shards=1))
            text = Path(folder, "config.json").read_bytes()
            shard = Path(folder, "model.safetensors").read_bytes()
        header = shard[8 : 8 + int.from_bytes(shard[:8], "little")]
        index = json.dumps({"weight_map": dict.fromkeys(list(json.loads(header))[1:4], "shard")}).encode()
        (corpus / name).write_bytes(b"\0".join([text, header, index if storage.shards > 1 else b""]))
        # In a short input, more of the mutations fall on the config.
        (corpus / f"{name}-config").write_bytes(text + b"\0{}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
