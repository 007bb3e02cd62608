"""The planner and the shares against HiGHS's exact answers, on small cases."""

import highspy
import numpy as np
import pytest
from ballast.eplb import plan, replica_shares


def solver():
    highs = highspy.Highs()
    highs.silent()
    highs.setOptionValue("mip_rel_gap", 0.0)
    return highs, highs.addVariable()


def lowest_peak(loads, slots, speeds):
    highs, peak = solver()
    ranks = range(len(slots))
    counts = range(1, len(slots) + 1)
    # held[expert, copies, rank]: the expert has that many copies, and one is there.
    held = {(e, c, r): highs.addBinary() for e in range(len(loads)) for c in counts for r in ranks}
    for expert in range(len(loads)):
        chosen = {count: highs.addBinary() for count in counts}
        highs.addConstr(sum(chosen.values()) == 1)
        for count in counts:
            highs.addConstr(sum(held[expert, count, rank] for rank in ranks) == count * chosen[count])
    for rank in ranks:
        here = [(loads[e] / c, variable) for (e, c, r), variable in held.items() if r == rank]
        highs.addConstr(sum(variable for _, variable in here) == slots[rank])
        highs.addConstr(sum(share * variable for share, variable in here) <= speeds[rank] * peak)
    highs.minimize(peak)
    return highs.getObjectiveValue()


@pytest.mark.parametrize("seed", range(16))
def test_a_plan_is_near_the_optimum_and_the_bound_holds(seed):
    random = np.random.default_rng(seed)
    slots = [[2, 2, 2], [3, 3, 3], [4, 3, 2], [2, 2, 2, 2]][seed % 4]
    speeds = random.integers(1, 3, len(slots)).tolist() if seed >= 8 else [1] * len(slots)
    loads = np.round(random.lognormal(4, 1, 6)).tolist()
    best = sum(loads) / sum(speeds) / lowest_peak(loads, slots, speeds)
    made = plan([loads], slots, speeds=speeds)
    assert 0.99 * best <= made.balancedness <= best + 1e-5
    assert made.bound >= best - 1e-5


@pytest.mark.parametrize("seed", range(8))
def test_shares_reach_the_optimum(seed):
    random = np.random.default_rng(seed)
    slots, speeds = [4] * 8, random.integers(1, 3, 8)
    table = plan(random.lognormal(4, 1, (1, 20)), slots).phy2log
    loads = random.lognormal(4, 1, (1, 20))

    highs, peak = solver()
    tokens = [highs.addVariable() for _ in table[0]]
    for expert, load in enumerate(loads[0]):
        highs.addConstr(sum(tokens[slot] for slot in np.flatnonzero(table[0] == expert)) == load)
    for rank, speed in enumerate(speeds):
        highs.addConstr(sum(tokens[4 * rank : 4 * rank + 4]) <= float(speed) * peak)
    highs.minimize(peak)

    [shares] = replica_shares(loads, table, slots, speeds=speeds)
    assert np.bincount(table[0], shares) == pytest.approx(1)
    times = (loads[0, table[0]] * shares).reshape(8, 4).sum(1) / speeds
    assert times.max() == pytest.approx(highs.getObjectiveValue(), rel=1e-3)
