"""`ballast plan` and `ballast simulate`, and the files that they read and write."""

import io
import json
import xml.etree.ElementTree

import numpy as np
import pytest
from fixtures import checkpoint
from serving import ballast, serving

LOADS = [[1200, 30, 7, 450], [5, 2500, 60, 0], [90, 80, 1700, 3]]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def lines(separator=",", end="\n", label="", cell="{}".format):
    return "".join(
        label.format(3 + row, row) + separator.join(map(cell, loads)) + end for row, loads in enumerate(LOADS)
    )


@pytest.fixture
def run(tmp_path):
    def run(contents, *flags, command="plan"):
        text = contents if isinstance(contents, str | bytes) else json.dumps(contents)
        (tmp_path / "loads").write_bytes(text.encode() if isinstance(text, str) else text)
        return ballast(command, tmp_path / "loads", "--ranks", 2, *flags)

    return run


def as_read(run, contents, *flags):
    result = run(contents, "--format", "fastdeploy", *flags)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["tokens_per_expert_stats_list"]


@pytest.mark.parametrize(
    "contents",
    [
        LOADS,
        {"loads": [LOADS, [[0.0] * 4] * 3]},
        npy(LOADS),
        npy(np.asfortranarray([LOADS, np.zeros((3, 4))], ">f4")),
        lines(),
        lines(" "),
        lines("\t", "\r"),
        "\ufeffExpert loads;;;\r\n;;;\r\n" + lines(";", ";\r\n\r\n"),
        "sep=;\n" + lines(";", cell="{},00".format),
        lines(cell='"{:,}"'.format),
        lines(";", cell=lambda load: f"{load:,.1f}".translate(str.maketrans(",.", ".,"))),
        "0,1,2,3\n" + lines(),
        "a,b,c,d\n" + lines(),
        lines(label=",,"),
        "Unnamed: 0,0,1,2,3\n" + lines(label="{1},"),
        "e0,e1,e2,e3\n" + lines(label="{1},"),
        "expert 0,expert 1,expert 2,expert 3\n" + lines(", "),
    ],
)
def test_forms_of_plain_loads(run, contents):
    assert as_read(run, contents) == LOADS


@pytest.mark.parametrize(
    ("contents", "flags"),
    [
        (LOADS, ["--first-layer", 3]),
        ({"format": "ballast-loads", "version": 1, "layers": [3, 4, 5], "loads": [LOADS]}, []),
        ({"logical_count": [[[0] * 4] * 3 + LOADS]}, []),
        ({"tokens_per_expert_stats_list": [[1] * 4] * 3 + LOADS}, ["--first-layer", 3]),
        ("Run 7, Monday\n\nLayer,E0,E1,E2,E3\n" + lines(label="{},"), []),
        (lines(label="layer {},"), []),
        (",0,1,2,3\n" + lines(label="{},"), []),
        (",layer,e0,e1,e2,e3\n,,tokens,tokens,tokens,tokens\n" + lines(label="{1},{0},"), []),
    ],
)
def test_layers_keep_the_models_numbers(run, contents, flags):
    assert as_read(run, contents, *flags) == [[0] * 4] * 3 + LOADS


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "it is empty"),
        ([[1, 2], [3]], "row 1 of the loads has 1 experts"),
        ([[[1, 2]], [[1, -2]]], "window 1: row 0, expert 1 has a load of -2"),
        ([[1, None]], "row 0, expert 1 is a JSON null"),
        ({"counts": LOADS}, "logical_count"),
        (npy([[1.0, np.nan]]), "row 0, expert 1 has a load of nan"),
        (npy(LOADS)[:-1], "cut short"),
        (npy([1, 2]), "shape must be"),
        ("5,2,3\n4,5\n", "line 2 has 2 cells"),
        ("5,2,3\n4,,6\n", "line 2, column 2"),
        ("5,2,3\n4,inf,6\n", "line 2, column 2"),
        ("1.200;5\n7;8\n", "decimals or thousands"),
        (lines(label="{},"), "may be layers or loads"),
        ("layer,0,1,2,Total\n3,1,2,3,6\n", "is no expert"),
        ("layer,0,1,2\n3,1,2,3\nSum,1,2,3\n", "does not name a layer"),
        ("layer,0,1,2,3\n0,10,20,30,\n1,5,6,7,\n", "the header has 5"),
        ("10,,,40\n5,6,7,8\n", "line 1, column 2"),
        ("#N/A,2,3,4\n5,6,7,8\n", "line 1, column 1"),
        (",0,1,2\n0,5,2,3\nAll,5,2,3\n", "does not name a layer"),
        ("layer,e0,e1,e10,e2\n0,1,5,3,4\n", "experts in order"),
        ("expert,layer0,layer1\n0,5,6\n1,7,8\n", "a row for each layer"),
        (lines().encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_loads_are_named(run, contents, message):
    result = run(contents)
    assert result.returncode == 1 and "loads: " in result.stderr and message in result.stderr


def test_each_format_holds_the_same_placement_and_reads_back(run, tmp_path):
    flags = ["--first-layer", 3, "--redundant", 2]
    written = {}
    for name in ("ballast", "sglang", "trtllm", "ascend", "fastdeploy"):
        run(LOADS, *flags, "--format", name, "-o", tmp_path / name)
        written[name] = (tmp_path / name).read_text()
        again = run(LOADS, "--first-layer", 3, "--format", name, "--current", tmp_path / name)
        assert "0 copies move" in again.stderr
        assert name == "ballast" or again.stdout == written[name]

    layers = json.loads(written["ballast"])["layers"]
    rows = [sum(layers[key], []) for key in "345"]
    dense = [[0, 1, 2, 3, 0, 1]] * 3
    assert json.loads(written["sglang"]) == {"physical_to_logical_map": dense + rows}
    assert written["trtllm"].splitlines() == [
        "num_slots: 6",
        "layer_updates_per_iter: 0",
        "initial_global_assignments:",
        *(f"  {key}: {row}" for key, row in zip("345", rows, strict=True)),
    ]
    ascend = json.loads(written["ascend"])
    assert ascend["moe_layer_count"] == 3
    assert ascend["layer_list"][1] == {
        "layer_id": 1,
        "device_count": 2,
        "device_list": [{"device_id": rank, "device_expert": held} for rank, held in enumerate(layers["4"])],
    }
    fastdeploy = json.loads(written["fastdeploy"])
    assert fastdeploy["ep_rank_to_expert_id_list"] == dense + rows
    assert fastdeploy["expert_id_to_ep_rank_array"][0] == [[0, 4], [1, 5], [2, -1], [3, -1]]
    assert fastdeploy["expert_in_rank_num_list"][3:] == [np.bincount(row).tolist() for row in rows]


def test_a_current_placement_must_fit_the_loads(run, tmp_path):
    run(LOADS, "--first-layer", 3, "--format", "sglang", "-o", tmp_path / "map")
    assert "see --first-layer" in run(LOADS, "--current", tmp_path / "map").stderr


def test_a_failed_plan_leaves_the_output_alone(run, tmp_path):
    (tmp_path / "kept").write_text("before")
    result = run(LOADS, "--rank-slots", "3,1", "--format", "sglang", "-o", tmp_path / "kept")
    assert "same number of slots" in result.stderr and (tmp_path / "kept").read_text() == "before"


def test_a_server_starts_from_the_plan_for_its_own_loads(run, tmp_path):
    model = checkpoint("ernie4_5_moe")
    with serving(model) as server:
        wanted = server.generate([1, 2, 3], 8)
        run(server.call("/eplb/loads"), "--redundant", 4, "-o", tmp_path / "placement")
    with serving(model, "--data-parallel-size", 2, "--placement", tmp_path / "placement") as server:
        assert server.generate([1, 2, 3], 8) == wanted
        assert server.call("/eplb")["placement"]["layers"].keys() == {"1", "2"}


def test_simulate(run, tmp_path):
    model = ["--tokens-per-rank", 500, "--top-k", 1, "--expert-mb", 1, "--read-gbps", 1, "--least-tokens", 1]
    windows = [[[60, 20, 10, 10]], [[40, 30, 20, 10]]]
    result = run(
        windows, "--redundant", "0,2", *model, "--json", "--chart", tmp_path / "c.svg", command="simulate"
    )
    rows = {(row["redundant"], row["policy"]): row for row in json.loads(result.stdout)}
    assert rows[0, "no balancing"]["balancedness"] == pytest.approx(50 / 70)
    assert rows[0, "no balancing"]["step_seconds"] == pytest.approx(0.7)
    assert rows[0, "no balancing"]["moved_bytes"] == 0
    assert rows[2, "Ballast"]["step_seconds"] == pytest.approx(0.5)
    assert len(xml.etree.ElementTree.parse(tmp_path / "c.svg").findall("{*}polyline")) == 8
