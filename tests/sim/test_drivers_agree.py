"""The simulator and the live driver make the same picks."""

from dataclasses import dataclass

import pytest

from poolstream.agents import Agent, Live, Observe, QuantileFilter, Select
from poolstream.sim import simulate
from poolstream.sim.demo import highest, uniform
from tests.drivers import elements, feed_timed

TWICE = pytest.mark.xfail(strict=True, reason="each driver has its own periods")


@TWICE
def test_neither_driver_picks_an_element_of_the_last_period():
    agent = QuantileFilter(highest, 60, 15)
    options = {"hold": 100.5, "period": 150.25}
    for seed in range(5):
        run = simulate(agent, uniform, seed=seed, periods=3, **options)
        live = Live(agent, seed, **options)
        feed_timed(live, zip(range(1, 451), elements(uniform, seed), strict=False), lambda: 0)
        assert [t.position for t in live.selections] == [e.element for e in run.trace.of("select")]


@TWICE
def test_the_simulator_holds_any_agent_to_a_periods_budget():
    @dataclass(frozen=True)
    class Greedy(Agent):
        def start(self, rng):
            while True:
                yield Observe()
                yield Select()

    assert simulate(Greedy(highest, 5, 2), uniform, period=10.5, periods=3).selected == 6
