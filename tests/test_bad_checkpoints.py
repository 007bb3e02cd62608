"""A damaged checkpoint stops the server with one line that says where the damage is."""

import json
import shutil
import struct

import pytest
from fixtures import checkpoint
from serving import ballast, serving

SHARD = "model-00002-of-00003.safetensors"
INDEX = "model.safetensors.index.json"
WEIGHT = "model.layers.1.mlp.experts.0.down_proj.weight"
SCALE = WEIGHT + "_scale_inv"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(checkpoint("qwen3_moe_fp8"), tmp_path / "model")


def replace_in(path, old, new):
    content = path.read_bytes()
    assert old.encode() in content
    path.write_bytes(content.replace(old.encode(), new.encode()))


def overwrite_tensor(folder, name, start):
    with (folder / SHARD).open("r+b") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        file.seek(header[name]["data_offsets"][0], 1)
        file.write(start)


def change_config(folder, **keys):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def rename_scale(folder):
    for name in (SHARD, INDEX):
        replace_in(folder / name, SCALE, WEIGHT + "_scale_new")


DAMAGE = {
    "missing shard": (lambda f: (f / SHARD).unlink(), f"{SHARD}: cannot be opened"),
    "truncated shard": (
        lambda f: (f / SHARD).write_bytes((f / SHARD).read_bytes()[:-1]),
        f"{SHARD}: tensor model.",
    ),
    "LFS pointer": (
        lambda f: (f / SHARD).write_text("version https://git-lfs.github.com/spec/v1\n"),
        f"{SHARD}: is a Git LFS pointer",
    ),
    "index leaves the folder": (
        lambda f: replace_in(f / INDEX, SHARD, f"../model/{SHARD}"),
        f"{INDEX}: tensor model.",
    ),
    "missing scale": (rename_scale, f"{INDEX}: tensor {SCALE} is missing; wanted shape [2, 2]"),
    "NaN scale": (
        lambda f: overwrite_tensor(f, SCALE, struct.pack("<f", float("nan"))),
        f"{SHARD}: tensor {SCALE} holds nan",
    ),
    "NaN code": (
        lambda f: overwrite_tensor(f, WEIGHT, b"\x7f"),
        f"{SHARD}: tensor {WEIGHT} holds an FP8 NaN",
    ),
    "absurd size": (
        lambda f: change_config(f, num_experts=10**12),
        "config.json: num_experts is 1000000000000",
    ),
    "wrong size": (
        lambda f: change_config(f, head_dim=16),
        "q_proj.weight has shape [128, 160], wanted [64, 160]",
    ),
    "too few layers": (lambda f: change_config(f, num_hidden_layers=1), "is no part of the model"),
    "broken config": (lambda f: (f / "config.json").write_text("{"), "config.json: is not valid JSON"),
}


def refusal(folder, *flags):
    result = ballast("serve", "--model", folder, "--port", 0, *flags)
    assert result.returncode == 1
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize("damage", DAMAGE)
def test_serve_names_the_damage(folder, damage):
    apply, message = DAMAGE[damage]
    apply(folder)
    assert message in refusal(folder)


def test_damage_that_only_one_rank_reads_is_named_too(folder):
    apply, message = DAMAGE["NaN code"]
    apply(folder)
    assert message in refusal(folder, "--data-parallel-size", 2)


def test_inspect_lists_every_fault(folder):
    rename_scale(folder)
    (folder / "model-00003-of-00003.safetensors").unlink()
    change_config(folder, hidden_act="gelu")
    result = ballast("inspect", folder)
    assert result.returncode == 1
    for part in (
        f"{SCALE} is missing",
        "_scale_new of shape",
        "00003.safetensors: cannot be opened",
        '"gelu"',
    ):
        assert part in result.stdout + result.stderr


def test_a_config_saved_on_windows_reads_the_same(folder):
    with serving(folder) as server:
        wanted = server.generate([1, 2, 3], 4)
    config = folder / "config.json"
    config.write_text(config.read_text(), encoding="utf-8-sig", newline="\r\n")
    with serving(folder) as server:
        assert server.generate([1, 2, 3], 4) == wanted
