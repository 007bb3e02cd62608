"""Measures what balancing wins and costs on two ranks, and how soon streams resume after a kill.

./run python bench/balancing.py skew LOADS     random weights, with the experts drawn from recorded loads
./run python bench/balancing.py costs          the same, on even traffic and in a full reshuffle
./run python bench/balancing.py real MODEL     a trained model with experts, over HTTP
"""

import argparse
import json
import os
import signal
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from pydoc_data.topics import topics
from statistics import mean, median
from typing import Any
from urllib.request import urlopen

from server_process import BALLAST, ServerProcess, served
from shapes import SHAPES

RANKS = ["--data-parallel-size", "2", "--quantization", "w8a8"]
RUNS_PER_SKEW = 7
PREFILL = "--prompt 1024 --sequences 8 --generate 0"
DECODE = "--prompt 64 --sequences 8 --generate 600"
TEXT = " ".join(topics.values())


def bench(experts: int, flags: str) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        json.dump(SHAPES["qwen3-30b"].config() | {"num_experts": experts}, config)
        config.flush()
        command = [str(BALLAST), "bench", config.name, "--json", *RANKS, *flags.split()]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def report_skew(loads: Path) -> None:
    experts = len(json.loads(loads.read_text())["loads"][0][0])
    plain = f"{PREFILL} --routing {loads} --repetitions"
    skew = f"--skew-every {RUNS_PER_SKEW}"
    high = bench(experts, f"{plain} 6")["prefill_tokens_per_second"]
    low = bench(experts, f"{plain} 5 {skew} --no-enable-eplb")["prefill_tokens_per_second"]
    print(f"Prefill: {high:.0f} tokens/s with the hot experts spread, {low:.0f} with them left on one rank")
    for number, run in enumerate(bench(experts, f"{plain} {2 * RUNS_PER_SKEW} {skew}")["runs"]):
        rate, shift = run["prefill_tokens_per_second"], " (a new skew)" * (number % RUNS_PER_SKEW == 0)
        won = (rate - low) / (high - low)
        print(f"  {rate:.0f} tokens/s, {won:.0%} won back, {run['experts_moved']} experts moved{shift}")


def report_costs() -> None:
    control, reshuffled = bench(256, DECODE), bench(256, f"{DECODE} --reshuffle")
    replicated = bench(256, f'{DECODE} --eplb-config {{"redundant_experts_num":32}} --generate 100')
    for name, result in (
        ("prefill", bench(256, PREFILL)),
        ("decode", control),
        ("decode with replicas", replicated),
    ):
        cost = result["replica_sharing_share_of_steps"] + result["moving_share_of_steps"]
        print(f"Even {name}: balancing takes {cost:.2%} of the steps, {result['experts_moved']} moves")
    for key in "longest_gap_ms", "longest_switch_ms", "reshuffle_seconds", "decode_tokens_per_second":
        sides = [[round(run[key], 2) for run in side["runs"]] for side in (reshuffled, control)]
        print(f"{key}: {sides[0]} in a full reshuffle, {sides[1]} without")


def token_times(server: ServerProcess, prompt: str, victim: int | None = None) -> list[float]:
    body = {"prompt": prompt, "max_tokens": 64, "ignore_eos": True, "stream": True, "logprobs": 0}
    times = [time.perf_counter()]
    with urlopen(server.url + "/v1/completions", json.dumps(body).encode()) as stream:
        for _ in filter(lambda line: line.startswith(b"data: {"), stream):
            times.append(time.perf_counter())
            if victim and len(times) == 10:
                os.kill(victim, signal.SIGKILL)
    return times


def report_recovery(model: str) -> None:
    start = time.perf_counter()
    with served(model, *RANKS, "--no-enable-prefix-caching") as server:
        warm_start = time.perf_counter() - start
        prefills, stalls = [], []
        for attempt in range(5):
            victim = server.call("/health")["ranks"][attempt % 2]["pid"]
            gaps = [later - earlier for earlier, later in pairwise(token_times(server, TEXT[:2000], victim))]
            prefills.append(gaps[0])
            stalls.append(max(gaps[1:]))
    print(f"After a kill a stream stalls for {median(stalls):.2f} s (at most {max(stalls):.2f});")
    print(f"  a start takes {warm_start:.2f} s, and its prefill {median(prefills):.2f} s")


def report_real_traffic(model: str) -> None:
    def prefill_rate(server: ServerProcess, batch: int) -> float:
        def ask(number: int) -> int:
            body: dict[str, object] = {"prompt": TEXT[2000 * number :][:2000], "max_tokens": 1}
            return int(server.call("/v1/completions", body)["usage"]["prompt_tokens"])

        start = time.perf_counter()
        with ThreadPoolExecutor(8) as pool:
            return sum(pool.map(ask, range(8 * batch, 8 * batch + 8))) / (time.perf_counter() - start)

    with served(model, *RANKS) as balanced, served(model, *RANKS, "--no-enable-eplb") as fixed:
        ratios = [prefill_rate(balanced, batch) / prefill_rate(fixed, batch) for batch in range(8)]
        after, before = balanced.call("/eplb"), fixed.call("/eplb")
    moves = [entry["moved"] for entry in after["history"]]
    print(
        f"Balancedness {after['balancedness']:.3f} against {before['balancedness']:.3f}, by moves of {moves}"
    )
    print(f"Prefill is {mean(ratios[3:]):.3f} times as fast; by batch: {[round(each, 2) for each in ratios]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["skew", "costs", "real"])
    parser.add_argument("source", nargs="?")
    arguments = parser.parse_args()
    if arguments.what != "costs" and arguments.source is None:
        parser.error(f"{arguments.what} needs a source")
    if arguments.what == "skew":
        report_skew(Path(arguments.source))
    elif arguments.what == "costs":
        report_costs()
    else:
        report_real_traffic(arguments.source)
        report_recovery(arguments.source)


if __name__ == "__main__":
    main()
