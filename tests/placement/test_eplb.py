"""The Python package."""

import re

import numpy as np
import pytest
from ballast.eplb import VllmPolicy, fastdeploy_rebalance_experts, plan, rebalance_experts

FIRST, SECOND = np.random.default_rng(0).integers(0, 1000, (2, 40, 96))


def test_the_three_tables_agree():
    phy2log, log2phy, logcnt = rebalance_experts(FIRST, 128, 8, 2, 16)
    assert {table.dtype for table in (phy2log, log2phy, logcnt)} == {np.dtype(np.int64)}
    assert log2phy.shape == (40, 96, logcnt.max())
    for layer, expert in np.ndindex(logcnt.shape):
        slots = np.flatnonzero(phy2log[layer] == expert).tolist()
        assert logcnt[layer, expert] == len(slots) > 0
        assert log2phy[layer, expert].tolist() == slots + [-1] * (logcnt.max() - len(slots))
    for first_node, second_node in (phy2log // 12).reshape(40, 2, 64):
        assert len(set(first_node)) == 4 and not set(first_node) & set(second_node)


def test_lists_and_other_dtypes_give_the_same_plan():
    wanted = [table.tolist() for table in rebalance_experts(FIRST, 128, 1, 1, 16)]
    assert list(rebalance_experts(FIRST.tolist(), 128, 1, 1, 16)) == wanted
    assert rebalance_experts(np.asfortranarray(FIRST, np.float32), 128, 1, 1, 16)[0].tolist() == wanted[0]


def test_a_layers_plan_does_not_depend_on_the_others_or_on_threads():
    together = rebalance_experts(FIRST, 128, 1, 1, 16)[0]
    assert together.tolist() == [rebalance_experts([row], 128, 1, 1, 16)[0][0] for row in FIRST]


def test_a_replan_reports_its_moves_and_keeps_to_the_budget():
    current = plan(FIRST, [8] * 16).phy2log
    for budget in (0, 25, None):
        made = plan(SECOND, [8] * 16, current=current, max_moves=budget)
        assert (
            made.moves == (made.phy2log != current).sum() <= (current.size / 4 if budget is None else budget)
        )
        assert made.balancedness_before - 1e-6 <= made.balancedness <= made.bound


def test_a_replan_relieves_a_rank_that_has_become_slow():
    current = plan(FIRST, [8] * 16).phy2log
    assert plan(FIRST, [8] * 16, speeds=[0.5] + [1] * 15, current=current).balancedness > 0.99


def test_a_lost_ranks_slots_are_empty():
    current = plan(FIRST, [8] * 16).phy2log
    made = plan(FIRST, [8] * 16, speeds=[0] + [1] * 15, current=current)
    assert all(set(row[:8]) == {-1} and set(row[8:]) == set(range(96)) for row in made.phy2log)
    assert made.balancedness_before == 0 and made.balancedness > 0.95


def test_the_vllm_policy_starts_from_vllms_first_table():
    first = np.tile(np.arange(128) % 96, (40, 1))
    table = VllmPolicy.rebalance_experts(FIRST, 128, 1, 1, 16, first)
    assert (table == rebalance_experts(FIRST, 128, 1, 1, 16, first)[0]).all()
    assert VllmPolicy.rebalance_experts(FIRST, 120, 1, 1, 15, table).shape == (40, 120)


@pytest.mark.parametrize(
    ("strategy", "groups", "grouping"), [("", 8, (8, 2)), ("", 96, (1, 1)), ("balance_intra_node", 8, (1, 1))]
)
def test_fastdeploys_strategies(strategy, groups, grouping):
    tables = fastdeploy_rebalance_experts(FIRST, 128, groups, 2, 16, strategy)
    for table, wanted in zip(tables, rebalance_experts(FIRST, 128, *grouping, 16), strict=True):
        assert table.dtype == np.int32 and (table == wanted).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [3, -4]], 2, 1, 1, 2), "row 1, expert 1 has a load of -4"),
        (([[float("nan"), 2]], 2, 1, 1, 2), "row 0, expert 0 has a load of nan"),
        (([[1, float("inf")]], 2, 1, 1, 2), "row 0, expert 1 has a load of inf"),
        (([[1, 2], [3]], 2, 1, 1, 2), "row 1 of weight has 1 entries"),
        (([[1, 2], [3, "a"]], 2, 1, 1, 2), "row 1 of weight must hold numbers"),
        (([1, 2], 2, 1, 1, 2), "a row for each layer"),
        (([[]], 2, 1, 1, 2), "no experts"),
        (([[1, 2, 3]], 2, 1, 1, 2), "2 slots in a layer, too few for 3 experts"),
        (([[1, 2]], 3, 1, 1, 2), "not a multiple of num_gpus"),
        (([[1, 2]], 2, 1, 1, 0), "num_gpus is 0"),
        (([[1, 2]], 6, 1, 1, 2), "3 slots for 2 experts"),
        (([[1, 2, 3]], 4, 2, 2, 2), "3 experts do not divide into 2 groups"),
        (([[1, 2]], 2, 1, 1, 2, [[0, 1, 1]]), "which is (1, 2), and its shape is (1, 3)"),
        (([[1, 2]], 2, 1, 1, 2, [[0, 2]]), "row 0, rank 1 of the current placement has expert 2"),
        (([[1, 2]], 2, 1, 1, 2, [[0, 0.5]]), "row 0, slot 1 of current holds 0.5"),
        (([[1, 2]], 2, 1, 1, 2, [[0, 1]], -1), "max_moves is -1"),
        (([[1, 2]], 2, 1, 1, 2, None, 5), "max_moves needs the current placement"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        rebalance_experts(*arguments)
