"""Measures a server of OpenAI's completions API under several numbers of concurrent streams.

./run python bench/serving.py http://127.0.0.1:8000 --streams 1 8 64

Prompts are random token ids, so their length is exact and no cache helps. Each stream sends its next request
when the last has ended. The server must honour ignore_eos. OPENAI_API_KEY is sent if it is set.
"""

import argparse
import json
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.client import HTTPException, HTTPResponse
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np

# Ordinary tokens in the vocabulary of any real model.
PROMPT_TOKENS = range(1000, 30000)
# Makes the output random too, as `ballast bench` does, so that both reach the same experts.
TEMPERATURE = 100
TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Timing:
    first_token_seconds: float
    later_tokens_seconds: float
    tokens: int


@dataclass(frozen=True)
class Server:
    url: str

    def open(self, route: str, body: dict[str, object] | None = None) -> HTTPResponse:
        headers = {"Content-Type": "application/json"}
        if key := os.environ.get("OPENAI_API_KEY"):
            headers["Authorization"] = f"Bearer {key}"
        request = Request(f"{self.url}/v1/{route}", json.dumps(body).encode() if body else None, headers)
        response: HTTPResponse = urlopen(request, timeout=TIMEOUT_SECONDS)
        return response

    def first_model(self) -> str:
        with self.open("models") as response:
            return str(json.load(response)["data"][0]["id"])

    def complete(self, model: str, prompt: int, output: int) -> Timing:
        body: dict[str, object] = {
            "model": model,
            "prompt": random.choices(PROMPT_TOKENS, k=prompt),
            "max_tokens": output,
            "ignore_eos": True,
            "temperature": TEMPERATURE,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        arrivals = []
        tokens = 0
        start = time.perf_counter()
        with self.open("completions", body) as response:
            for line in response:
                if not line.startswith(b"data:") or line[5:].strip() == b"[DONE]":
                    continue
                event = json.loads(line[5:])
                if "error" in event:
                    raise ValueError(event["error"])
                if event.get("choices"):
                    arrivals.append(time.perf_counter())
                # An event may carry several tokens, so the server's count is the one to trust.
                if event.get("usage"):
                    tokens = event["usage"]["completion_tokens"]
        if not arrivals or tokens != output:
            raise ValueError(f"the server reports {tokens} tokens where {output} were asked for")
        return Timing(arrivals[0] - start, arrivals[-1] - arrivals[0], tokens)


def milliseconds(seconds: list[float]) -> str:
    return " / ".join(f"{1000 * value:.1f}" for value in np.percentile(seconds, [50, 99]))


def table_row(server: Server, model: str, streams: int, arguments: argparse.Namespace) -> str:
    requests = streams * arguments.requests
    start = time.perf_counter()
    with ThreadPoolExecutor(streams) as pool:
        timings = list(
            pool.map(lambda _: server.complete(model, arguments.prompt, arguments.output), range(requests))
        )
    rate = sum(timing.tokens for timing in timings) / (time.perf_counter() - start)
    first = milliseconds([timing.first_token_seconds for timing in timings])
    later = milliseconds([timing.later_tokens_seconds / max(1, timing.tokens - 1) for timing in timings])
    return f"| {streams} | {requests} | {first} | {later} | {rate:.1f} |"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("url")
    parser.add_argument("--model", help="by default the first that the server lists")
    parser.add_argument("--streams", type=positive, nargs="+", default=[1, 8, 64])
    parser.add_argument("--prompt", type=positive, default=128, help="tokens in each prompt")
    parser.add_argument("--output", type=positive, default=64, help="tokens in each answer")
    parser.add_argument("--requests", type=positive, default=2, help="for each stream")
    arguments = parser.parse_args()

    server = Server(arguments.url.rstrip("/").removesuffix("/v1"))
    try:
        model = arguments.model or server.first_model()
        server.complete(model, arguments.prompt, 1)  # warms the server up
        print("| Streams | Requests | First token, ms (p50 / p99) | Later tokens, ms | Output tokens/s |")
        print("|--:|--:|--:|--:|--:|")
        for streams in arguments.streams:
            print(table_row(server, model, streams, arguments), flush=True)
    except HTTPError as error:
        sys.exit(f"{error.url}: {error}: {error.read().decode(errors='replace')}")
    except (OSError, HTTPException, ValueError) as error:
        sys.exit(f"{arguments.url}: {error}")


if __name__ == "__main__":
    main()
