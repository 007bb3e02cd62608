"""Times the planner beside vLLM's policy, and measures what uneven shares gain on the next window.

python bench/planner.py LOADS.json --vllm-policy vllm/distributed/eplb/policy/default.py

LOADS.json has "loads" as [window][layer][expert]. The policy's file needs torch, but no more of vLLM. Each
shape is SLOTS/RANKS, or SLOTS/RANKS/NODES/GROUPS. The two planners take turns, and times are
medians, given as vLLM's over Ballast's.
"""

import argparse
import importlib
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median
from typing import Any

import numpy as np
from ballast.eplb import VllmPolicy, rebalance_experts, replica_shares
from numpy.typing import NDArray

REPEATS = 5


def load_policy(path: Path) -> Any:
    source = path.read_text().replace(
        "from .abstract import AbstractEplbPolicy", "AbstractEplbPolicy = object"
    )
    names: dict[str, Any] = {}
    exec(source, names)
    return names["DefaultEplbPolicy"]


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def excess(loads: NDArray[Any], table: NDArray[Any], ranks: int, counts: NDArray[Any] | None = None) -> float:
    """The slowest rank's load over the mean, less 1. Shares are even, or worked out from `counts`."""
    if counts is None:
        copies = np.stack([np.bincount(row) for row in table])
        shares = 1 / np.take_along_axis(copies, table, 1)
    else:
        shares = replica_shares(counts, table, [table.shape[1] // ranks] * ranks)
    totals = (np.take_along_axis(loads, table, 1) * shares).reshape(len(table), ranks, -1).sum(2)
    return float((totals.max(1) / totals.mean(1)).mean() - 1)


def table_row(policy: Any, windows: Any, shape: str) -> str:
    slots, ranks, nodes, groups = [*map(int, shape.split("/")), 1, 1][:4]
    sizes = (slots, groups, nodes, ranks)
    times, excesses = [], []
    theirs, ours = (each.rebalance_experts(windows[0], *sizes) for each in (policy, VllmPolicy))
    for before, loads in zip(windows, windows[1:], strict=False):
        counts, table = loads.numpy(), ours.numpy()
        fresh = rebalance_experts(before.numpy(), *sizes)[0]
        excesses.append(
            [
                excess(counts, theirs.numpy(), ranks),
                *(excess(counts, table, ranks, of) for of in (None, before.numpy(), counts)),
                excess(counts, fresh, ranks, counts),
            ]
        )
        calls = [
            partial(policy.rebalance_experts, loads, *sizes),
            partial(rebalance_experts, loads, *sizes),
            partial(policy.rebalance_experts, loads, *sizes, theirs),
            partial(rebalance_experts, loads, *sizes, ours),
        ]
        times += [[milliseconds(call) for call in calls] for _ in range(REPEATS)]
        theirs, ours = calls[2](), calls[3]()[0]
    their_cold, cold, their_warm, warm = map(median, zip(*times, strict=True))
    cells = [
        shape,
        f"{their_cold:.1f} / {cold:.1f} = {their_cold / cold:.1f}",
        f"{their_warm:.1f} / {warm:.1f} = {their_warm / warm:.1f}",
        *(f"{mean(column):.3f}" for column in zip(*excesses, strict=True)),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("loads", type=Path)
    parser.add_argument("--vllm-policy", type=Path, required=True)
    parser.add_argument("--shapes", nargs="+", default=["288/32"])
    parser.add_argument("--repeat-layers", type=int, default=1, help="to see how the time grows")
    arguments = parser.parse_args()
    loads = np.tile(json.loads(arguments.loads.read_bytes())["loads"], (1, arguments.repeat_layers, 1))
    windows = importlib.import_module("torch").from_numpy(loads)
    policy = load_policy(arguments.vllm_policy)
    print("| Shape | Fresh, ms | Replan, ms | Excess: vLLM | Ballast | Old shares | Shares | Fresh, shares |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for shape in arguments.shapes:
        print(table_row(policy, windows, shape), flush=True)


if __name__ == "__main__":
    main()
