"""Two cases in which a hold would bias swap, if what it took from the hold were chosen naively."""

from dataclasses import replace

import pytest

from poolstream.agents import Swap
from poolstream.sim import Oracle, simulate
from tests.agents.test_copies import EQUAL, batch_p_value
from tests.problems import LEVEL, POOL_DEPENDENT, p_value


def test_a_black_box_whose_order_depends_on_a_later_pick():
    """In one order every slot is still held at its turn, and in the other the oldest is gone."""

    def choices(pool, picked):
        return [((1, 0, 2) if pool[2] else (0, 1, 2))[len(picked)]]

    problem = replace(POOL_DEPENDENT, choices=choices)
    agent, world = Swap(problem.rule, 3, 3), {"oracle": Oracle(1, 1.0), "hold": 2.5}
    outputs = (simulate(agent, problem.stream, seed=seed, **world).output for seed in range(1000))
    assert p_value(problem.law(3, 3), outputs) > LEVEL


@pytest.mark.slow
def test_a_pool_that_is_renewed_between_distinct_batches():
    def drive(agent, stream, seed):
        return simulate(agent, stream, seed=seed, oracle=Oracle(1, 60.0), hold=1e9).output

    assert batch_p_value(Swap, EQUAL, (13, 4, 2), drive, 4000) > LEVEL
