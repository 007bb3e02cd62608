"""Places the experts of a Mixture-of-Experts model on ranks, so that their loads are even.

Tables are lists, NumPy arrays or torch tensors with a row for each layer, and results are of the kind that
`weight` is. Bad arguments raise ValueError. The work runs without the GIL.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from ballast import _planner
from ballast._tables import like, to_array, to_slot_table

__all__ = [
    "Plan",
    "VllmPolicy",
    "fastdeploy_rebalance_experts",
    "plan",
    "rebalance_experts",
    "replica_shares",
]

Table = TypeVar("Table")


@dataclass(frozen=True)
class Plan(Generic[Table]):
    """Balancedness is the ranks' ideal time over the slowest's, each summed over the layers: 1 is perfect."""

    phy2log: Table  # [layer, slot]: the expert, or -1 on a lost rank
    balancedness: float
    bound: float  # no plan is more balanced
    balancedness_before: float | None  # of `current`
    moves: int | None  # copies that a rank must fetch


def _check_sizes(**sizes: int) -> None:
    for name, size in sizes.items():
        if not 1 <= size <= _planner.MOST_SLOTS:
            raise ValueError(f"{name} is {size}; it must be from 1 to {_planner.MOST_SLOTS}")


def _ranks(slots: Sequence[int], speeds: Sequence[float] | None) -> tuple[list[int], list[float]]:
    counts = [operator.index(count) for count in slots]
    for rank, count in enumerate(counts):
        if not 0 <= count <= _planner.MOST_SLOTS:
            raise ValueError(f"rank {rank} has {count} slots")
    if speeds is not None and len(speeds) != len(counts):
        raise ValueError(f"there are {len(speeds)} speeds for {len(counts)} ranks")
    return counts, [1.0] * len(counts) if speeds is None else [float(speed) for speed in speeds]


def plan(
    weight: Table,
    slots: Sequence[int],
    *,
    speeds: Sequence[float] | None = None,
    nodes: int = 1,
    groups: int = 1,
    current: Any = None,
    max_moves: int | None = None,
    tolerance: float = _planner.TOLERANCE,
) -> Plan[Table]:
    """Plans for ranks that have `slots` slots each, numbered rank by rank.

    A rank whose speed is 0 is lost. Each of the experts' `groups` stays on one of the ranks' `nodes`. From a
    `current` phy2log, it moves as little as it takes to come within `tolerance` of the usual plan, and
    `max_moves` at most over all layers.
    """
    loads = to_array(weight, "weight")
    counts, rates = _ranks(slots, speeds)
    _check_sizes(nodes=nodes, groups=groups)
    if current is None and max_moves is not None:
        raise ValueError("max_moves needs the current placement to count them from")
    table = None if current is None else to_slot_table(current, "current", (len(loads), sum(counts)))
    budget = None if max_moves is None else max(-(2**31), min(operator.index(max_moves), 2**31 - 2))
    phy2log, moves, ideal, *peaks = _planner.plan(
        loads, counts, rates, nodes, groups, table, budget, tolerance
    )
    bound, after, before = (min(1.0, ideal / peak) if peak else 1.0 for peak in peaks)
    if current is None:
        return Plan(like(weight, phy2log), after, bound, None, None)
    return Plan(like(weight, phy2log), after, bound, before, moves)


def _equal_ranks(num_replicas: int, num_groups: int, num_nodes: int, num_gpus: int) -> dict[str, Any]:
    _check_sizes(num_replicas=num_replicas, num_groups=num_groups, num_nodes=num_nodes, num_gpus=num_gpus)
    if num_replicas % num_gpus != 0:
        raise ValueError(f"num_replicas, {num_replicas}, is not a multiple of num_gpus, {num_gpus}")
    # As in DeepSeek's planner, groups that do not divide among the nodes are not kept together.
    grouping = {"nodes": num_nodes, "groups": num_groups} if num_groups % num_nodes == 0 else {}
    return {"slots": [num_replicas // num_gpus] * num_gpus, **grouping}


def rebalance_experts(
    weight: Table,
    num_replicas: int,
    num_groups: int,
    num_nodes: int,
    num_gpus: int,
    current: Any = None,
    max_moves: int | None = None,
) -> tuple[Table, Table, Table]:
    """DeepSeek's signature. Returns phy2log, log2phy (filled up with -1) and logcnt."""
    loads = to_array(weight, "weight")
    ranks = _equal_ranks(num_replicas, num_groups, num_nodes, num_gpus)
    phy2log: Any = plan(loads, **ranks, current=current, max_moves=max_moves).phy2log
    log2phy, logcnt = _planner.invert(phy2log, loads.shape[1])
    return like(weight, phy2log), like(weight, log2phy), like(weight, logcnt)


def replica_shares(
    weight: Table,
    phy2log: Any,
    slots: Sequence[int],
    *,
    speeds: Sequence[float] | None = None,
    least_tokens: float = 0,
) -> Table:
    """For each [layer, slot], the share of its expert's tokens that makes the slowest rank fastest.

    With `least_tokens`, `weight` is the tokens of one step, and fewer than that cost a slot as much time.
    """
    loads = to_array(weight, "weight")
    counts, rates = _ranks(slots, speeds)
    if not 0 <= least_tokens < float("inf"):
        raise ValueError(f"least_tokens is {least_tokens}")
    table = to_slot_table(phy2log, "phy2log", (len(loads), sum(counts)))
    shares: Table = like(weight, _planner.shares(loads, table, counts, rates, least_tokens))
    return shares


class VllmPolicy:
    """For vLLM's EPLB_POLICIES."""

    @classmethod
    def rebalance_experts(
        cls,
        weight: Table,
        num_replicas: int,
        num_groups: int,
        num_nodes: int,
        num_ranks: int,
        old_global_expert_indices: Any = None,
    ) -> Table:
        current = old_global_expert_indices
        # While vLLM adds or removes ranks, its old table has another number of slots.
        if current is not None and len(current[0]) != num_replicas:
            current = None
        return plan(
            weight, **_equal_ranks(num_replicas, num_groups, num_nodes, num_ranks), current=current
        ).phy2log


def fastdeploy_rebalance_experts(
    weight: Any, num_replicas: int, num_groups: int, num_nodes: int, num_gpus: int, eplb_strategy: str = ""
) -> tuple[Any, Any, Any]:
    """FastDeploy's signature and int32 tables. With "balance_intra_node", a group may span nodes."""
    loads = to_array(weight, "weight")
    # FastDeploy passes a group for each expert, which no router needs kept together.
    if eplb_strategy == "balance_intra_node" or num_groups == loads.shape[1]:
        num_groups = num_nodes = 1
    tables = rebalance_experts(loads, num_replicas, num_groups, num_nodes, num_gpus)
    phy2log, log2phy, logcnt = (like(weight, table.astype(np.int32)) for table in tables)
    return phy2log, log2phy, logcnt
