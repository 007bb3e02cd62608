"""Losing a rank costs clients a delay, and nothing else."""

import json
import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError

import pytest
from fixtures import checkpoint
from serving import serving, wait_until

MODEL = "ernie4_5_moe"
BODY = {"prompt": [1, 2, 3], "max_tokens": 600, "ignore_eos": True, "stream": True, "logprobs": 3, "seed": 5}


def read_logprobs(stream, after_some=lambda: None):
    logprobs = []
    for line in stream:
        if line.startswith(b"data: {"):
            logprobs += json.loads(line[6:])["choices"][0]["logprobs"]["top_logprobs"]
            if after_some and len(logprobs) >= 10:
                after_some = after_some()
    return logprobs


def rotated(placement):
    return placement | {"layers": {key: ranks[1:] + ranks[:1] for key, ranks in placement["layers"].items()}}


@pytest.fixture
def server():
    with serving(checkpoint(MODEL), "--data-parallel-size", 3) as running:
        yield running


@pytest.mark.parametrize(("rank", "how"), [(0, signal.SIGKILL), (2, signal.SIGKILL), (1, signal.SIGSTOP)])
def test_a_stream_goes_on_with_the_same_bits_and_placement(server, rank, how):
    moved = rotated(server.call("/eplb")["placement"])
    server.call("/eplb/rebalance", {"placement": moved})
    wanted = read_logprobs(server.open("/v1/completions", BODY))
    pids = server.rank_pids()
    assert read_logprobs(server.open("/v1/completions", BODY), lambda: os.kill(pids[rank], how)) == wanted
    wait_until(lambda: not set(server.rank_pids()) & set(pids))
    assert f"rank {rank} was lost" in server.log()
    assert server.call("/eplb")["placement"] == moved
    assert server.call("/eplb/rebalance", {"placement": rotated(moved)})["moved"] > 0
    assert read_logprobs(server.open("/v1/completions", BODY)) == wanted


def test_a_loss_during_a_rebalance_fails_only_that(server):
    wanted = server.generate([1, 2, 3], 8)
    before = server.call("/eplb")["placement"]
    victim = server.rank_pids()[1]
    os.kill(victim, signal.SIGSTOP)  # so that it never finishes staging
    with ThreadPoolExecutor() as pool:
        rebalance = pool.submit(server.call, "/eplb/rebalance", {"placement": rotated(before)})
        answer = pool.submit(server.generate, [1, 2, 3], 8)
        wait_until(lambda: server.call("/eplb")["state"] == "moving")
        os.kill(victim, signal.SIGKILL)
        with pytest.raises(HTTPError, match="500"):
            rebalance.result()
        assert answer.result() == wanted
    assert server.call("/eplb")["placement"] == before


def test_a_pause_of_the_whole_server_loses_no_rank(server):
    pids = server.rank_pids()
    os.killpg(server.process.pid, signal.SIGSTOP)
    time.sleep(6)  # longer than a rank may be silent
    os.killpg(server.process.pid, signal.SIGCONT)
    assert server.generate([1], 2) and server.rank_pids() == pids


def test_changed_weights_are_not_loaded_under_open_streams(tmp_path):
    folder = shutil.copytree(checkpoint(MODEL), tmp_path / "model")
    with serving(folder, "--data-parallel-size", 2) as server:
        victim = server.rank_pids()[1]
        os.utime(next(folder.glob("*.safetensors")), (1, 1))
        os.kill(victim, signal.SIGSTOP)  # so that the request is still open when the rank dies
        with server.open("/v1/completions", BODY) as stream:
            os.kill(victim, signal.SIGKILL)
            assert b'"error"' in stream.read()
        assert server.process.wait(30) == 1
        assert "signal 9" in server.log() and "the checkpoint has changed" in server.log()
