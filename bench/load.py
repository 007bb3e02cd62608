"""Measures the front end under load. `./run test` builds the program that the first part needs.

./run python bench/load.py relay MODEL      tokens a second and a short request's time, with no model behind
./run python bench/load.py churn MODEL      2,000 streams, half of them dropped, ten times; use a tiny model
./run python bench/load.py disturb MODEL    what huge requests do to another stream's gaps between tokens
"""

import argparse
import contextlib
import json
import random
import re
import resource
import selectors
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from pydoc_data.topics import topics
from statistics import median, quantiles
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import urlopen

from server_process import BALLAST, ServerProcess, served

CHAT = "/v1/chat/completions"


def chat(content: str, tokens: int, **fields: object) -> dict[str, object]:
    return {"messages": [{"role": "user", "content": content}], "max_tokens": tokens} | fields


def open_stream(url: str, tokens: int) -> socket.socket:
    body = json.dumps(chat(f"Hello {random.random()}", tokens, stream=True, ignore_eos=True))
    client = socket.create_connection(("127.0.0.1", urlsplit(url).port or 80))
    head = f"POST {CHAT} HTTP/1.1\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
    client.sendall((head + body).encode())
    return client


def read_to_end(clients: list[socket.socket]) -> None:
    tails = dict.fromkeys(clients, b"")
    with selectors.DefaultSelector() as selector:
        for client in clients:
            selector.register(client, selectors.EVENT_READ, client)
        while tails:
            for key, _ in selector.select():
                if piece := key.data.recv(1 << 18):
                    tails[key.data] = (tails[key.data] + piece[-400:])[-400:]
                    continue
                assert b'"finish_reason":"length"' in tails.pop(key.data)
                selector.unregister(key.data)
                key.data.close()


def relay(model: str) -> None:
    command = [str(BALLAST.parent / "bench" / "front_end"), model]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        url = process.stdout.readline().strip() if process.stdout else ""
        for streams in 250, 2000:
            start = time.perf_counter()
            read_to_end([open_stream(url, 1_000_000 // streams) for _ in range(streams)])
            print(f"{streams} streams: {1_000_000 / (time.perf_counter() - start):,.0f} tokens/s")
        connection, times = HTTPConnection(urlsplit(url).netloc), []
        for _ in range(1000):
            start = time.perf_counter()
            connection.request("POST", CHAT, json.dumps(chat("Why is the sky blue?", 1)).encode())
            connection.getresponse().read()
            times.append(1000 * (time.perf_counter() - start))
        print(f"A short request: {median(times):.2f} ms, {quantiles(times, n=100)[-1]:.2f} at percentile 99")


def occupancy(server: ServerProcess) -> float:
    with urlopen(server.url + "/metrics") as reply:
        series = r"^ballast_(?:requests_running|requests_waiting|kv_pages_used)\S* (\S+)"
        return sum(map(float, re.findall(series, reply.read().decode(), re.MULTILINE)))


def churn(model: str) -> None:
    with served(model, "--num-gpu-blocks-override", 1024) as server:
        for _ in range(10):
            staying = [open_stream(server.url, 20) for _ in range(1000)]
            leaving = [open_stream(server.url, 900) for _ in range(1000)]
            random.shuffle(leaving)
            with ThreadPoolExecutor() as pool:
                reading = pool.submit(read_to_end, staying)
                for client in leaving:
                    time.sleep(random.random() / 1000)
                    client.close()
                reading.result()
            start = time.perf_counter()
            while occupancy(server):
                pass
            resident = int(Path(f"/proc/{server.pid}/statm").read_text().split()[1]) * resource.getpagesize()
            print(f"Empty after {1000 * (time.perf_counter() - start):.0f} ms, in {resident >> 20} MiB")


def disturb(model: str) -> None:
    text = " ".join(topics.values()) * 12
    schema = {"properties": {f"key_{n}": {"type": "string", "maxLength": n % 50 + 1} for n in range(9000)}}
    guided = {"guided_regex": "[a-z ]{100000}"}
    nuisances = {
        "nothing": None,
        "a prompt of 5 MB": chat(text[:5_000_000], 1),
        "a prompt of 4 MB, which is tokenized": chat(text[:4_000_000], 1),
        "a schema of 9,000 properties": chat("Hello", 4, guided_json=schema),
    }

    def longest_gap(
        server: ServerProcess, fields: dict[str, object], nuisance: dict[str, object] | None
    ) -> float:
        def send() -> None:
            with contextlib.suppress(HTTPError):
                server.call(CHAT, nuisance) if nuisance else time.sleep(2)

        body = json.dumps(chat("Count.", 3000, stream=True, logprobs=True) | fields).encode()
        with urlopen(server.url + CHAT, body) as stream, ThreadPoolExecutor() as pool:
            events = (time.perf_counter() for line in stream if line.startswith(b"data"))
            times = [next(events) for _ in range(5)][-1:]
            sending = pool.submit(send)
            while not sending.done():
                times.append(next(events))
        return 1000 * max(later - earlier for earlier, later in pairwise(times))

    with served(model, "--quantization", "w8a8") as server:
        for name, nuisance in nuisances.items():
            plain, held = (
                longest_gap(server, dict(each), nuisance) for each in ({"ignore_eos": True}, guided)
            )
            print(
                f"Beside {name}: the longest gap is {plain:.0f} ms, or {held:.0f} ms in a constrained stream"
            )


def main() -> None:
    parts = {part.__name__: part for part in (relay, churn, disturb)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("model")
    arguments = parser.parse_args()
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    parts[arguments.part](arguments.model)


if __name__ == "__main__":
    main()
