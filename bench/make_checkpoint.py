"""Writes a checkpoint with random weights for a config.json, to measure start-up and memory at any size.

./run python bench/make_checkpoint.py config.json OUT --layout paddle --fp8 --set num_hidden_layers=4
"""

import argparse
import json
import math
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fixtures.layouts import LAYOUTS
from fixtures.parameters import parameter_shapes
from fixtures.writer import Storage, write_checkpoint

PARAMETERS_PER_SHARD = 2_000_000_000


def setting(text: str) -> tuple[str, object]:
    key, value = text.split("=", 1)
    return key, json.loads(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--layout", choices=LAYOUTS, default="hub", help="hub and stacked are Hugging Face's")
    parser.add_argument("--fp8", action="store_true", help="block-wise FP8 rather than BF16")
    parser.add_argument(
        "--set", type=setting, action="append", default=[], metavar="KEY=JSON", help="changes the config"
    )
    arguments = parser.parse_args()

    config = json.loads(arguments.config.read_bytes()) | dict(arguments.set)
    parameters = sum(map(math.prod, parameter_shapes(config).values()))
    shards = math.ceil(parameters / PARAMETERS_PER_SHARD)
    storage = Storage(arguments.layout, fp8="block" if arguments.fp8 else None, shards=shards)
    write_checkpoint(arguments.folder, config, storage)
    size = sum(path.stat().st_size for path in arguments.folder.glob("*.safetensors"))
    print(f"{arguments.folder}: {parameters:,} parameters in {size / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
