"""Losing a rank costs clients a delay, and nothing else."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from fixtures import checkpoint
from serving import read_logprobs, rotated, serving, spoil_weights, wait_until

MODEL = "ernie4_5_moe"
BODY = {"prompt": [1, 2, 3], "max_tokens": 600, "ignore_eos": True, "stream": True, "logprobs": 3, "seed": 5}
LONG_PROMPT = [token % 199 for token in range(1000)]
RANKS = 3

each_loss = pytest.mark.parametrize(
    ("rank", "how"), [(rank, how) for rank in range(RANKS) for how in (signal.SIGKILL, signal.SIGSTOP)]
)


@pytest.fixture(scope="module")
def server():
    flags = ["--max-num-batched-tokens", 2, "--no-enable-prefix-caching", "--rank-timeout", 1]
    with serving(checkpoint(MODEL), "--data-parallel-size", RANKS, *flags) as running:
        running.call("/eplb/rebalance", {"placement": rotated(running.call("/eplb")["placement"])})
        running.stream = read_logprobs(running.open("/v1/completions", BODY))
        running.answer = running.generate(LONG_PROMPT, 3)
        yield running


def assert_replaced(server, pids, rank):
    wait_until(lambda: not set(server.rank_pids()) & set(pids))
    assert server.health()["last_loss"].startswith(f"rank {rank} was lost")


@each_loss
def test_in_decode(server, rank, how):
    pids, placement = server.rank_pids(), server.call("/eplb")["placement"]
    stream = server.open("/v1/completions", BODY)
    assert read_logprobs(stream, lambda: os.kill(pids[rank], how)) == server.stream
    assert_replaced(server, pids, rank)
    assert server.call("/eplb")["placement"] == placement


@each_loss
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


@each_loss
@pytest.mark.parametrize("phase", ["staging", "staged", "switching"])
def test_in_a_rebalance(server, rank, how, phase):
    pids, before = server.rank_pids(), server.call("/eplb")["placement"]
    # Stopping a rank for a moment holds the transaction where it is.
    held = rank if phase == "staging" else (rank + 1) % RANKS
    os.kill(pids[held], signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        rebalance = pool.submit(server.call, "/eplb/rebalance", {"placement": rotated(before)})
        wait_until(lambda: server.call("/eplb").get("waiting_for") == [held])
        if phase == "switching":
            os.kill(pids[rank], signal.SIGSTOP)
            os.kill(pids[held], signal.SIGCONT)
            wait_until(lambda: server.call("/eplb").get("phase") == "switching")
        stream = server.open("/v1/completions", BODY)
        os.kill(pids[rank], how)
        if phase == "staged" and how == signal.SIGSTOP:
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
    with serving(checkpoint(MODEL), "--data-parallel-size", 2, "--rank-timeout", 2) as server:
        pids = server.rank_pids()
        os.kill(pids[1], signal.SIGSTOP)
        health = wait_until(lambda: (health := server.health())["status"] != "ok" and health)
        assert [rank["state"] for rank in health["ranks"]] == ["ready", "silent"]
        os.kill(pids[1], signal.SIGCONT)
        assert server.rank_pids() == pids


def test_a_pause_of_the_whole_server_loses_no_rank(server):
    pids = server.rank_pids()
    os.killpg(server.process.pid, signal.SIGSTOP)
    time.sleep(2)  # longer than a rank may be silent
    os.killpg(server.process.pid, signal.SIGCONT)
    assert server.generate([1], 2) and server.rank_pids() == pids


@pytest.mark.parametrize("tensor", ["experts.5.up_proj", "o_proj", "input_layernorm"])
def test_changed_weights_are_not_loaded_under_open_streams(tmp_path, tensor):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    with serving(folder, "--data-parallel-size", 2) as server:
        victim = server.rank_pids()[1]
        spoil_weights(folder, tensor)
        os.kill(victim, signal.SIGSTOP)  # so that the request is still open when the rank dies
        with server.open("/v1/completions", BODY) as stream:
            os.kill(victim, signal.SIGKILL)
            assert b'"error"' in stream.read()
        assert server.process.wait(30) == 1
        assert "signal 9" in server.log() and "the checkpoint has changed" in server.log()
