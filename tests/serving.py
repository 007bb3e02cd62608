"""Runs the real program for the tests."""

import contextlib
import copy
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


class Client:
    def __init__(self, url):
        self.url = url
        self.headers = {"Content-Type": "application/json"}

    def at_port(self, port):
        other = copy.copy(self)
        other.url = f"http://127.0.0.1:{port}"
        return other

    def open(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.url + path, data, self.headers)
        return _OPENER.open(request, timeout=120)

    def call(self, path, body=None):
        """GET, or POST if there is a body. Raises urllib's HTTPError."""
        with self.open(path, body) as response:
            return json.load(response)

    def status_and_body(self, path, body=None):
        try:
            return 200, self.call(path, body)
        except urllib.error.HTTPError as error:
            return error.code, json.load(error)

    def health(self):
        return self.status_and_body("/health")[1]

    def rank_pids(self):
        """Waits until all ranks are ready."""
        health = wait_until(lambda: (health := self.health())["status"] == "ok" and health)
        return [rank["pid"] for rank in health["ranks"]]

    def metrics(self):
        """The value of each series."""
        with self.open("/metrics") as response:
            lines = [line.rpartition(" ") for line in response.read().decode().splitlines() if line[0] != "#"]
        return {series: float(value) for series, _, value in lines}

    def metric(self, name):
        """The sum over its series, of which there must be one."""
        values = [value for series, value in self.metrics().items() if series.partition("{")[0] == name]
        assert values, f"there is no {name}"
        return sum(values)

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


class Server(Client):
    def __init__(self, process, log_path):
        self.process = process
        self._log_path = log_path
        wait_until(lambda: "ready after" in self.log() or process.poll() is not None)
        found = re.search(r"ready after .* at (\S+)", self.log())
        assert found, f"the server did not start: {self.log()}"
        super().__init__(found[1])

    def log(self):
        return self._log_path.read_text()


def read_logprobs(stream, after_some=None):
    """Of a streamed completion. `after_some` is called once, after ten tokens."""
    logprobs = []
    for line in stream:
        if line.startswith(b"data: {"):
            assert b'"error"' not in line, line
            logprobs += json.loads(line[6:])["choices"][0]["logprobs"]["top_logprobs"]
            if after_some and len(logprobs) >= 10:
                after_some()
                after_some = None
    return logprobs


def rotated(placement):
    return placement | {"layers": {key: ranks[1:] + ranks[:1] for key, ranks in placement["layers"].items()}}


def spoil_weights(folder, part_of_name):
    """Changes a byte of these tensors, and leaves each file's size and time as they were."""
    for shard in folder.glob("*.safetensors"):
        before = shard.stat()
        with shard.open("r+b") as file:
            length = int.from_bytes(file.read(8), "little")
            for name, tensor in json.loads(file.read(length)).items():
                if part_of_name in name and name.endswith(".weight"):
                    file.seek(8 + length + tensor["data_offsets"][0])
                    file.write(b"\x01")
        os.utime(shard, ns=(before.st_atime_ns, before.st_mtime_ns))


def _token_id(token):
    return int(token.removeprefix("token_id:"))


@contextlib.contextmanager
def serving(model, *flags, env=None):
    """`ballast serve` on a free port, until the block ends."""
    command = [
        BALLAST,
        "serve",
        "--model",
        model,
        *([] if "--ports" in flags else ["--port", "0"]),
        *map(str, flags),
    ]
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stderr=log, start_new_session=True, env=os.environ | (env or {}))
        try:
            yield Server(process, Path(log.name))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
