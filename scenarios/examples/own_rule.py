"""A rule of your own on a stream of your own: find where the responses turn from 0 to 1."""

import numpy as np

from poolstream.agents import Lookahead, Pool, Secretary, Swap, UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score
from poolstream.sim import Oracle, Poisson, Sampler, simulate


def draw(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    """The stream: numbers from 0 to 1, whose response turns at 0.37."""
    xs = rng.random(n)
    return xs, xs > 0.37


def bisect(history: list[Pair]) -> Score:
    """Prefer the middle of the range that is still in doubt."""
    low = max((x for x, y in history if not y), default=0)
    high = min((x for x, y in history if y), default=1)
    return lambda xs: -np.abs(xs - (low + high) / 2)


if __name__ == "__main__":
    for kind in (Pool, Swap, Secretary, Lookahead):
        agent = kind(UtilityRule(bisect), pool_size=200, budget=8)
        run = simulate(agent, Sampler(draw), arrivals=Poisson(5), oracle=Oracle(label_time=40))
        print(f"{agent.name}: {run.observed} elements, {run.selected} labels, {run.duration:.0f} s")
