"""Runs the real program for the tests."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BALLAST = Path(__file__).parent.parent / "build" / "ballast"
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def ballast(*arguments, **options):
    """Runs a command to its end."""
    command = [BALLAST, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return result


class Server:
    def __init__(self, process, log_path):
        self.process = process
        self._log_path = log_path
        wait_until(lambda: "ready after" in self.log() or process.poll() is not None)
        found = re.search(r"ready after .* at (\S+)", self.log())
        assert found, f"the server did not start: {self.log()}"
        self.url = found[1]

    def log(self):
        return self._log_path.read_text()

    def open(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json"})
        return _OPENER.open(request, timeout=120)

    def call(self, path, body=None):
        """GET, or POST if there is a body. Raises urllib's HTTPError."""
        with self.open(path, body) as response:
            return json.load(response)

    def rank_pids(self):
        """Waits until all ranks are ready."""

        def if_ready():
            with contextlib.suppress(urllib.error.HTTPError):
                return [rank["pid"] for rank in self.call("/health")["ranks"]]

        return wait_until(if_ready)

    def generate(self, prompt, count, **fields):
        """For each generated token: its id, and the logprobs of the likeliest ids."""
        body = {"prompt": prompt, "max_tokens": count, "temperature": 0, "logprobs": 20, "ignore_eos": True}
        reply = self.call("/v1/completions", body | {"return_tokens_as_token_ids": True} | fields)
        logprobs = reply["choices"][0]["logprobs"]
        return [
            (_token_id(token), {_token_id(other): value for other, value in top.items()})
            for token, top in zip(logprobs["tokens"], logprobs["top_logprobs"], strict=True)
        ]

    def generate_together(self, requests):
        """Takes the keyword arguments of generate() for each request."""
        with ThreadPoolExecutor(len(requests)) as pool:
            return list(pool.map(lambda request: self.generate(**request), requests))


def _token_id(token):
    return int(token.removeprefix("token_id:"))


@contextlib.contextmanager
def serving(model, *flags, env=None):
    """`ballast serve` on a free port, until the block ends."""
    command = [BALLAST, "serve", "--model", model, "--port", "0", *map(str, flags)]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stderr=log, start_new_session=True, env=os.environ | (env or {}))
        try:
            yield Server(process, Path(log.name))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
