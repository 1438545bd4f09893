"""The simulator's features at two sizes: python -m tests.benchmarks.features [NAME ...]

Each line gives the time for a selection in a run of 5,000, over that in a run of 500. So 1 is
linear. Staff, agents and feeds grow with the run.
"""

import gc
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from scipy import stats

from poolstream.agents import First
from poolstream.sim import (
    Feed,
    Foresight,
    Oracle,
    Poisson,
    Process,
    Staff,
    Trace,
    World,
    analyse,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from tests.benchmarks.timing import compare
from tests.benchmarks.waits import everyone

DESK = Oracle(annotators=3, label_time=2, spread=0.5)


def from_the_hold(env, port):
    """Every 20 seconds it selects the newest element, unless it has that already."""
    start = 0
    for _ in range(port.agent.budget):
        yield env.timeout(20)
        for position in port.recall(1, start=start).index:
            port.select(position)
            start = position + 1


def looking_ahead(env, port):
    for _ in range(port.agent.budget):
        yield port.peek(10)
        yield port.observe()
        port.select()


def run(n, behaviour=everyone, oracle=DESK, **world):
    agent = Process(highest, n, n, behaviour)
    return simulate(agent, uniform, arrivals=Poisson(1), oracle=oracle, **world)


def with_shifts(n):
    hours = ("06:00-14:00", "14:00-22:00", "22:00-06:00")
    staff = [Staff(f"person {index}", hours[index % 3]) for index in range(n // 100)]
    return run(n, oracle=Oracle(label_time=stats.gamma(2), hourly_wage=20, staff=staff))


def together(n, agents, feeds=1, behaviour=everyone, **source):
    world = World()
    shared = world.source(*[Feed(uniform, Poisson(1))] * feeds, **source)
    desk = world.oracle(DESK)
    for index in range(agents):
        agent = Process(highest, n, n // agents, behaviour)
        world.agent(agent, shared, desk, name=f"agent {index}")
    world.run()


@cache
def trace_of(n):
    return with_shifts(n).trace


def saved_and_loaded(n):
    with tempfile.TemporaryDirectory() as folder:
        trace_of(n).save(Path(folder) / "trace")
        Trace.load(Path(folder) / "trace")


IMPATIENT = Oracle(2, 3, 0.5, max_wait=stats.expon(scale=9), priority=lambda x: x, expiry=50)
SLOW = Oracle(3, 200, loss=0.3)
NOISY = Foresight(10, forecast=lambda xs, leads, rng: xs + rng.random(len(xs)))

FEATURES = {
    "shifts": with_shifts,
    "abandonment": partial(run, oracle=IMPATIENT),
    "stages": partial(run, oracle=[DESK] * 3),
    "acceptances": lambda n: simulate(
        First(highest, n, n), uniform, oracle=SLOW, count_acceptances=True
    ),
    "foresight": partial(run, behaviour=looking_ahead, foresight=Foresight(10)),
    "forecast": partial(run, behaviour=looking_ahead, foresight=NOISY),
    "hold": partial(run, behaviour=from_the_hold, hold=stats.expon(scale=50)),
    "exclusive": partial(together, agents=2, behaviour=from_the_hold, hold=50, exclusive=True),
    "periods": lambda n: simulate(First(highest, 50, 20), uniform, period=30, periods=n // 20),
    "agents": lambda n: together(n, agents=n // 100),
    "feeds": lambda n: together(n, agents=1, feeds=n // 100),
    "analyse": lambda n: analyse(trace_of(n)),
    "selections": lambda n: trace_of(n).selections(),
    "save-and-load": saved_and_loaded,
}


def counted(work, n):
    work(n)
    return n


if __name__ == "__main__":
    trace_of(5000)
    trace_of(500).selections()
    gc.freeze()  # Otherwise only the long runs pay for the collector's pass over the libraries.
    for name in sys.argv[1:] or FEATURES:
        large, small = (partial(counted, FEATURES[name], n) for n in (5000, 500))
        compare(name, large, small, repeats=3)
