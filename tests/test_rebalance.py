"""The /eplb routes of a server with several ranks."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from fixtures import checkpoint
from serving import ballast, serving, spoil_weights, wait_until

MODEL = "ernie4_5_moe"  # 8 experts in layers 1 and 2, and 3 for each token
PROMPT = list(range(40))


def placement(*ranks):
    return {"format": "ballast-placement", "version": 1, "layers": {"1": list(ranks), "2": list(ranks)}}


HALVES = placement([0, 1, 2, 3], [4, 5, 6, 7])
SWAPPED = placement([4, 5, 6, 7], [0, 1, 2, 3])


def refusal(server, body):
    with pytest.raises(HTTPError) as caught:
        server.call("/eplb/rebalance", body)
    return caught.value.code, json.load(caught.value)["error"]["message"]


@pytest.fixture
def server():
    with serving(checkpoint(MODEL), "--data-parallel-size", 2, "--num-speculative-tokens", 0) as running:
        yield running


def test_loads_count_each_real_token_once_for_each_choice(server):
    assert server.call("/eplb/rebalance", {})["moved"] == 0
    server.generate_together([{"prompt": [first, *PROMPT], "count": 5} for first in range(3)])
    loads = server.call("/eplb/loads")
    assert loads["layers"] == [1, 2]
    # Only the tokens that need logits reach the last layer's experts.
    assert [sum(layer) for layer in loads["loads"][0]] == [3 * (41 + 4) * 3, 3 * 5 * 3]


def test_a_plan_improves_the_balance_and_then_rests(server):
    server.generate(PROMPT, 20)
    preview = server.call("/eplb/rebalance", {"dry_run": True})
    assert server.call("/eplb")["placement"] == HALVES
    result = server.call("/eplb/rebalance", {})
    assert result["moved"] == preview["moved"] > 0
    assert result["balancedness_after"] > result["balancedness_before"]
    status = server.call("/eplb")
    assert (status["epoch"], status["state"], status["history"]) == (1, "idle", [result])
    assert status["balancedness"] == result["balancedness_after"]
    assert server.call("/eplb/rebalance", {})["moved"] == 0


@pytest.mark.parametrize("pinned", [False, True])
def test_skewed_traffic_is_balanced_unasked_unless_pinned(pinned):
    flags = [
        "--data-parallel-size",
        4,
        "--eplb-config",
        '{"redundant_experts_num": 4}',
        "--no-enable-prefix-caching",
    ]
    with serving(checkpoint(MODEL), *flags) as server:
        if pinned:
            server.call("/eplb/rebalance", {"placement": server.call("/eplb")["placement"]})
        answers = []

        def ask_and_get_history():
            answers.append(server.generate([7] * 1100, 2))
            return server.call("/eplb")["history"]

        wait_until(ask_and_get_history)
        for _ in range(12):
            ask_and_get_history()
        wait_until(lambda: server.call("/eplb")["state"] == "idle")
        status = server.call("/eplb")
    assert all(answer == answers[0] for answer in answers)
    assert [entry["automatic"] for entry in status["history"]] == [not pinned]
    assert (status["pinned"], status["epoch"]) == (pinned, 0 if pinned else 1)


def test_a_posted_placement_is_pinned_until_the_next_plan(server):
    assert server.call("/eplb/rebalance", {"placement": SWAPPED})["moved"] == 16
    assert server.call("/eplb")["pinned"]
    server.call("/eplb/rebalance", {})
    assert not server.call("/eplb")["pinned"]


def test_rebalances_wait_their_turn(server):
    with ThreadPoolExecutor(8) as pool:
        bodies = [{"placement": each} for each in [SWAPPED, HALVES] * 4]
        results = list(pool.map(lambda body: server.call("/eplb/rebalance", body), bodies))
    assert sum(result["moved"] for result in results) == 16 * server.call("/eplb")["epoch"] > 0


def test_a_bad_request_changes_nothing(server):
    for body, cause in [
        ({"placement": placement([0, 1, 2, 3, 4], [5, 6, 7])}, "4 slots"),
        ({"placement": placement([0, 1, 2, 3], [4, 5, 6])}, "expert 7 on no rank"),
        ({"placement": None}, "ballast-placement"),
        ({"dryrun": True}, "dryrun"),
    ]:
        status, message = refusal(server, body)
        assert status == 400 and cause in message
    assert server.call("/eplb")["placement"] == HALVES


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda shard: os.truncate(shard, 100), ".safetensors: has changed"),
        (os.remove, ".safetensors: has been deleted"),
        (lambda shard: spoil_weights(shard.parent, "experts.5.up_proj"), "expert 5 of layer"),
    ],
)
def test_a_checkpoint_that_changed_fails_the_rebalance_and_not_the_server(change, cause, tmp_path):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    with serving(folder, "--data-parallel-size", 2, "--no-enable-prefix-caching") as server:
        expected = server.generate(PROMPT, 5)
        for shard in folder.glob("*.safetensors"):
            change(shard)
        for _ in range(3):  # each failure must free its slots
            status, message = refusal(server, {"placement": SWAPPED})
            assert status == 500 and cause in message
        assert server.call("/eplb")["placement"] == HALVES
        assert server.generate(PROMPT, 5) == expected


def test_starting_from_a_saved_placement(server, tmp_path):
    uneven = placement([0, 1, 2, 3, 4, 5, 6], [2, 7])
    path = tmp_path / "placement.json"
    path.write_text(json.dumps(uneven, indent=1), encoding="utf-8-sig", newline="\r\n")
    with serving(
        checkpoint(MODEL), "--data-parallel-size", 2, "--placement", path, "--no-enable-eplb"
    ) as other:
        status = other.call("/eplb")
        assert status["placement"] == uneven and status["pinned"]
        assert other.generate(PROMPT, 5) == server.generate(PROMPT, 5)
        assert "--no-enable-eplb" in refusal(other, {})[1]
    result = ballast("serve", checkpoint(MODEL), "--port", 0, "--data-parallel-size", 3, "--placement", path)
    assert "placement.json: layer 1 of the placement needs a list of experts for each of 3" in result.stderr


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_placement_and_loads_outlast_the_server(ranks, tmp_path):
    flags = ["--eplb-state", tmp_path / "state.json", "--data-parallel-size"]
    with serving(checkpoint(MODEL), *flags, 2) as first:
        first.generate(PROMPT, 20)
        first.call("/eplb/rebalance", {"placement": SWAPPED})
        wait_until(lambda: json.loads((tmp_path / "state.json").read_text())["placement"] == SWAPPED)
        first.generate(PROMPT, 20)
        before = first.call("/eplb"), first.call("/eplb/loads")
        first.process.terminate()
        assert first.process.wait(30) == 0
    assert [path.name for path in tmp_path.iterdir()] == ["state.json"]
    with serving(checkpoint(MODEL), *flags, ranks) as second:
        status = second.call("/eplb")
        assert second.call("/eplb/loads") == before[1]
        if ranks == 2:
            assert all(status[key] == before[0][key] for key in ("placement", "pinned", "balancedness"))
        else:
            assert second.call("/eplb/rebalance", {})["moved"] == 0 and not status["pinned"]


@pytest.mark.parametrize("text", ["", "{}", '{"format": "ballast-state", "version": 1, "totals": [[1]]}'])
def test_a_state_file_that_cannot_be_used_is_left_alone(text, tmp_path):
    (tmp_path / "state.json").write_text(text)
    result = ballast("serve", checkpoint(MODEL), "--port", 0, "--eplb-state", tmp_path / "state.json")
    assert result.returncode == 1 and "state.json" in result.stderr
    assert (tmp_path / "state.json").read_text() == text


def test_metrics_follow_the_ranks_and_the_rebalances(server):
    server.generate(PROMPT, 1)
    wait_until(lambda: server.metric("ballast_rank_expert_tokens_total") == 3 * (40 + 1))
    result = server.call("/eplb/rebalance", {"placement": SWAPPED})
    assert server.metric("ballast_rank_ready") == 2
    assert server.metric("ballast_rebalance_bytes_total") == result["bytes"] > 0
    assert server.metric("ballast_last_rebalance_seconds") == pytest.approx(result["seconds"])
    assert server.metrics()['ballast_rebalances_total{result="succeeded"}'] == 1
    assert server.metric("ballast_balancedness") == pytest.approx(result["balancedness_after"])


def test_a_pinned_placement_outlasts_a_run_on_other_ranks(tmp_path):
    flags = ["--eplb-state", tmp_path / "state.json", "--data-parallel-size"]
    for ranks in (2, 3, 2):
        with serving(checkpoint(MODEL), *flags, ranks) as server:
            if server.call("/eplb/loads")["loads"] == [[[0] * 8] * 2]:
                server.call("/eplb/rebalance", {"placement": SWAPPED})
            server.generate(PROMPT, 2)
            status = server.call("/eplb")
            server.process.terminate()
            assert server.process.wait(30) == 0
    assert status["placement"] == SWAPPED and status["pinned"]
