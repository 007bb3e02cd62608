"""Losing a rank costs clients a delay, and nothing else."""

import contextlib
import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.error import HTTPError

import pytest
from fixtures import checkpoint
from serving import read_logprobs, rotated, serving, spoil_weights, wait_until

MODEL = "ernie4_5_moe"
BODY = {"prompt": [1, 2, 3], "max_tokens": 600, "ignore_eos": True, "stream": True, "logprobs": 3, "seed": 5}
LONG_PROMPT = [token % 199 for token in range(1000)]
RANKS = 3
FREEZE_SECONDS = 2

each_rank = pytest.mark.parametrize("rank", range(RANKS))


@pytest.fixture(scope="module", params=[signal.SIGKILL, signal.SIGSTOP], ids=lambda how: how.name)
def how(request):
    return request.param


@pytest.fixture(scope="module")
def server(how):
    # A killed rank is missed at once, so those tests can freeze others for as long as they need.
    timeout = FREEZE_SECONDS if how == signal.SIGSTOP else 600
    flags = ["--max-num-batched-tokens", 2, "--no-enable-prefix-caching", "--rank-timeout", timeout]
    with serving(checkpoint(MODEL), "--data-parallel-size", RANKS, *flags) as running:
        rotate(running)
        running.stream = read_logprobs(running.open("/v1/completions", BODY))
        running.answer = running.generate(LONG_PROMPT, 3)
        yield running


def rotate(server):
    """Pins the placement, and leaves every rank past its last step."""
    placement = rotated(server.call("/eplb")["placement"])
    server.call("/eplb/rebalance", {"placement": placement})
    return placement


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{pid}/stat").read_text())


def assert_replaced(server, pids, rank):
    wait_until(lambda: not set(server.rank_pids()) & set(pids))
    assert server.health()["last_loss"].startswith(f"rank {rank} was lost")


@each_rank
def test_in_decode(server, rank, how):
    pids, placement = server.rank_pids(), server.call("/eplb")["placement"]
    stream = server.open("/v1/completions", BODY)
    assert read_logprobs(stream, lambda: os.kill(pids[rank], how)) == server.stream
    assert_replaced(server, pids, rank)
    assert server.call("/eplb")["placement"] == placement


@each_rank
def test_in_prefill(server, rank, how):
    pids = server.rank_pids()
    counted = server.call("/eplb/loads")
    with ThreadPoolExecutor() as pool:
        # It takes 500 steps, and the first counts that come in are from its beginning.
        answers = [pool.submit(server.generate, LONG_PROMPT, 3) for _ in range(RANKS)]
        wait_until(lambda: server.call("/eplb/loads") != counted)
        os.kill(pids[rank], how)
        assert [answer.result() for answer in answers] == [server.answer] * RANKS
    assert_replaced(server, pids, rank)


@each_rank
@pytest.mark.parametrize("phase", ["staging", "staged", "switching"])
def test_in_a_rebalance(server, rank, how, phase):
    pids, before = server.rank_pids(), rotate(server)
    # Freezing a rank holds the transaction where it is. Within a step, it would hold the other ranks too.
    held = rank if phase == "staging" else (rank + 1) % RANKS
    freeze(pids[held])
    with ThreadPoolExecutor() as pool:
        rebalance = pool.submit(server.call, "/eplb/rebalance", {"placement": rotated(before)})
        wait_until(lambda: server.call("/eplb").get("waiting_for") == [held])
        if phase == "switching":
            freeze(pids[rank])
            os.kill(pids[held], signal.SIGCONT)
            wait_until(lambda: server.call("/eplb").get("phase") == "switching")
        stream = server.open("/v1/completions", BODY)
        os.kill(pids[rank], how)
        if phase == "staged" and how == signal.SIGSTOP:
            freeze(pids[rank])
            os.kill(pids[held], signal.SIGCONT)
        with pytest.raises(HTTPError, match="500"):
            rebalance.result()
    assert read_logprobs(stream) == server.stream
    assert_replaced(server, pids, rank)
    assert server.call("/eplb")["placement"] == before
    assert server.metric("ballast_last_rebalance_succeeded") == 0
    assert server.call("/eplb/rebalance", {"placement": rotated(before)})["moved"] > 0
    assert server.generate(LONG_PROMPT, 3) == server.answer


def test_health_names_a_frozen_rank_before_it_is_given_up():
    with serving(checkpoint(MODEL), "--data-parallel-size", 2, "--rank-timeout", 6) as server:
        pids = server.rank_pids()
        os.kill(pids[1], signal.SIGSTOP)
        health = wait_until(lambda: (health := server.health())["status"] != "ok" and health)
        assert [rank["state"] for rank in health["ranks"]] == ["ready", "silent"]
        os.kill(pids[1], signal.SIGCONT)
        assert server.rank_pids() == pids


def test_a_pause_of_the_whole_server_loses_no_rank():
    with serving(
        checkpoint(MODEL), "--data-parallel-size", RANKS, "--rank-timeout", FREEZE_SECONDS
    ) as server:
        pids = server.rank_pids()
        os.killpg(server.process.pid, signal.SIGSTOP)
        time.sleep(FREEZE_SECONDS + 1)
        os.killpg(server.process.pid, signal.SIGCONT)
        assert server.generate([1], 2) and server.rank_pids() == pids


@pytest.mark.parametrize("tensor", ["experts.5.up_proj", "o_proj", "input_layernorm"])
def test_changed_weights_are_not_loaded_under_open_streams(tmp_path, tensor):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    with serving(folder, "--data-parallel-size", 2, "--rank-timeout", 600) as server:
        victim = server.rank_pids()[1]
        spoil_weights(folder, tensor)
        freeze(victim)  # so that the request is still open when the rank dies
        with server.open("/v1/completions", BODY) as stream:
            os.kill(victim, signal.SIGKILL)
            assert b'"error"' in stream.read()
        assert server.process.wait(30) == 1
        assert "signal 9" in server.log() and "the checkpoint has changed" in server.log()


def test_a_server_that_gives_up_answers_its_open_requests_first(tmp_path):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    body = json.dumps({"prompt": [1]}).encode()
    with (
        serving(folder, "--data-parallel-size", 2) as server,
        contextlib.closing(HTTPConnection(server.url.removeprefix("http://"), timeout=60)) as slow,
    ):
        slow.request("POST", "/v1/completions", headers={"Content-Length": str(len(body))})
        spoil_weights(folder, "o_proj")
        os.kill(server.rank_pids()[1], signal.SIGKILL)
        wait_until(lambda: "finishing the open requests" in server.log() or server.process.poll() is not None)
        slow.send(body)
        reply = slow.getresponse()
        assert reply.status == 500 and "error" in json.load(reply)
        assert server.process.wait(30) == 1
