"""Many clients, clients that leave, a full server, and a server that is told to stop."""

import contextlib
import json
import os
import random
import resource
import signal
import socket
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest
from fixtures import checkpoint
from serving import read_logprobs, serving, wait_until

MODEL = "mixtral"
STREAM = {"prompt": [1, 2], "max_tokens": 1000, "ignore_eos": True, "stream": True, "logprobs": 0}
# Ranks that are processes, and that are not given up while a test holds them.
PAUSABLE = ["--data-parallel-size", 2, "--rank-timeout", 120]


@contextlib.contextmanager
def paused_ranks(server):
    """No request can end meanwhile, however slow the test is."""
    pids = server.rank_pids()
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    yield
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def send(server, body):
    text = json.dumps(body)
    client = socket.create_connection(("127.0.0.1", urlsplit(server.url).port))
    client.sendall(f"POST /v1/completions HTTP/1.0\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode())
    return client


def is_empty(server):
    return not any(
        map(server.metric, ["ballast_requests_running", "ballast_requests_waiting", "ballast_kv_pages_used"])
    )


def test_clients_that_leave_while_queued_in_prefill_or_in_decode_leave_nothing():
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    chance = random.Random(0)
    with serving(checkpoint(MODEL), "--data-parallel-size", 2, "--max-num-seqs", 32) as server:
        staying, leaving = [], []
        for _ in range(500):
            prompt = chance.choices(range(200), k=chance.choice([2, 200]))
            staying.append(send(server, STREAM | {"max_tokens": 4}))
            leaving.append(
                send(
                    server,
                    {
                        "prompt": prompt,
                        "max_tokens": 800,
                        "ignore_eos": True,
                        "stream": chance.random() < 0.5,
                    },
                )
            )
        # Those that stay cannot account for more, so one that will leave has begun.
        wait_until(
            lambda: server.metric("ballast_prompt_tokens_total") > len(staying) * len(STREAM["prompt"])
        )
        chance.shuffle(leaving)
        for client in leaving:
            client.close()
        for client in staying:
            with client, client.makefile("rb") as stream:
                assert len(read_logprobs(stream)) == 4
        wait_until(lambda: is_empty(server))
        assert server.metrics()['ballast_requests_total{outcome="cancelled"}'] > 0


def test_a_full_server_says_when_to_come_back():
    with serving(checkpoint(MODEL), "--max-concurrency", 3, *PAUSABLE) as server:
        with paused_ranks(server):
            with server.open("/v1/completions", STREAM | {"n": 3}), pytest.raises(HTTPError) as refusal:
                server.generate([1], 1)
            assert (refusal.value.code, refusal.value.headers["Retry-After"]) == (429, "1")
            wait_until(lambda: server.metrics()['ballast_requests_total{outcome="cancelled"}'] == 3)
        wait_until(lambda: is_empty(server))
        assert server.generate([1], 1)
        assert server.metrics()['ballast_requests_total{outcome="overloaded"}'] == 1


@pytest.mark.parametrize("patience", [60, 0])
def test_sigterm_lets_open_requests_finish(patience):
    with serving(checkpoint(MODEL), "--shutdown-timeout", patience, *PAUSABLE) as server:
        with paused_ranks(server):
            stream = server.open("/v1/completions", STREAM)
            server.process.terminate()
            if patience:
                wait_until(lambda: server.health()["status"] == "draining")
                assert server.status_and_body("/v1/completions", {"prompt": [1]})[0] == 503
            else:
                assert b"shutting down" in stream.read()
        if patience:
            assert len(read_logprobs(stream)) == 1000
        assert server.process.wait(30) == 0


def test_metrics_count_requests_and_tokens_and_prompts_are_not_logged():
    with serving(checkpoint(MODEL)) as server:
        for _ in range(2):
            usage = server.call("/v1/completions", {"prompt": "§" * 50, "max_tokens": 5, "ignore_eos": True})[
                "usage"
            ]
        server.status_and_body("/v1/completions", {"prompt": "§", "n": 0})
        metrics = server.metrics()
        assert (
            usage["prompt_tokens_details"]["cached_tokens"]
            == metrics["ballast_cached_prompt_tokens_total"]
            == 99
        )
        assert (metrics["ballast_prompt_tokens_total"], metrics["ballast_generation_tokens_total"]) == (
            200,
            10,
        )
        assert metrics['ballast_requests_total{outcome="length"}'] == 2
        assert metrics['ballast_requests_total{outcome="refused"}'] == 1
        assert metrics["ballast_time_to_first_token_seconds_count"] == 2
        assert metrics["ballast_inter_token_seconds_count"] == 8
        assert "§" not in server.log()
