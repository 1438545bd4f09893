"""A problem small enough to enumerate: four values, tied scores and noisy responses."""

from collections import defaultdict
from itertools import product

import numpy as np

from poolstream.agents import UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score
from poolstream.sim import Sampler

CHANCES = np.array([0.4, 0.3, 0.2, 0.1])
"""The chance of each value."""

_POSITIVE = np.array([0.2, 0.5, 0.7, 0.9])
"""The chance that the response to each value is 1."""


def _fit(history: list[Pair]) -> Score:
    """Prefer values near a centre, which depends on the last pick and its response."""
    centre = 1.5
    if history:
        x, y = history[-1]
        centre = (x + 2 - y) % 4
    return lambda xs: -np.abs(xs - centre)


def _draw(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    xs = rng.choice(4, n, p=CHANCES)
    return xs, (rng.random(n) < _POSITIVE[xs]).astype(int)


rule = UtilityRule(_fit)
stream = Sampler(_draw)


def pool_law(pool_size: int, budget: int) -> dict[tuple[Pair, ...], float]:
    """Return the chance of each output of the pool algorithm.

    Ties go to the first slot. Since the pool is i.i.d., that is as good as breaking them at random.
    """
    law = defaultdict[tuple[Pair, ...], float](float)
    for pool in product(range(4), repeat=pool_size):
        for responses in product((0, 1), repeat=budget):
            left = list(pool)
            chance = CHANCES[left].prod()
            history: list[Pair] = []
            for y in responses:
                x = left.pop(np.argmax(_fit(history)(np.array(left))))
                chance *= _POSITIVE[x] if y else 1 - _POSITIVE[x]
                history.append((x, y))
            law[tuple(history)] += chance
    return law
