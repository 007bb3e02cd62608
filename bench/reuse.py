"""Measures over HTTP what the prefix cache and speculation gain, each against a server without it.

./run python bench/reuse.py MODEL [serve flags]

It needs a trained chat model. The two servers take turns, and their answers must be equal.
"""

import argparse
import inspect
import random
import sys
import textwrap
import time
from pathlib import Path
from statistics import median

from server_process import ServerProcess, served

CODE = inspect.getsource(textwrap.dedent)
PROSE = " ".join((Path(__file__).parents[1] / "LICENSE").read_text().split()[600:750])
TASKS = {
    "Edits its prompt": f"Rename the variable `margin` to `prefix`, and show the whole function.\n\n{CODE}",
    "Quotes its prompt": f"Show this function again, unchanged.\n\n{CODE}",
    "Quotes its prompt, loosely": f"Copy the following text word for word, with no other words:\n\n{PROSE}",
    "Rewords its prompt": f"Say this in your own words.\n\n{textwrap.TextWrapper.__doc__}",
    "Explains": "Why does a ship carry ballast? Answer at length.",
    "Tells a story": "Write a long story about a lighthouse keeper.",
}
OUTPUT_TOKENS = 200


def timed(server: ServerProcess, route: str, body: dict[str, object]) -> tuple[float, object]:
    start = time.perf_counter()
    reply = server.call(route, body | {"temperature": 0})
    return time.perf_counter() - start, reply["choices"]


def time_decode(server: ServerProcess, task: str) -> tuple[float, object]:
    body: dict[str, object] = {"messages": [{"role": "user", "content": task}]}
    timed(server, "/v1/chat/completions", body | {"max_tokens": 1})  # leaves the prompt in the cache
    return timed(server, "/v1/chat/completions", body | {"max_tokens": OUTPUT_TOKENS})


def report_prefix_cache(server: ServerProcess, rounds: int) -> None:
    times = []
    for _ in range(rounds):
        body: dict[str, object] = {"prompt": random.choices(range(1000, 30000), k=2000), "max_tokens": 1}
        times.append([timed(server, "/v1/completions", body)[0] for _ in range(2)])
    first, again = (1000 * median(column) for column in zip(*times, strict=True))
    print(
        f"A prompt of 2,000 tokens: {first:.0f} ms, repeated {again:.1f} ms, {first / again:.0f} times sooner"
    )


def report_speculation(guessing: ServerProcess, plain: ServerProcess, rounds: int) -> None:
    for name, task in TASKS.items():
        gains = []
        for _ in range(rounds):
            (seconds, answer), (plain_seconds, wanted) = time_decode(guessing, task), time_decode(plain, task)
            if answer != wanted:
                sys.exit(f"speculation changed the answer to: {task}")
            gains.append(plain_seconds / seconds)
        print(f"{name}: {median(gains):.2f} times as fast ({min(gains):.2f}-{max(gains):.2f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--rounds", type=int, default=5)
    arguments, flags = parser.parse_known_args()
    with (
        served(arguments.model, *flags) as server,
        served(arguments.model, *flags, "--num-speculative-tokens", 0) as plain,
    ):
        report_prefix_cache(server, arguments.rounds)
        report_speculation(server, plain, arguments.rounds)


if __name__ == "__main__":
    main()
