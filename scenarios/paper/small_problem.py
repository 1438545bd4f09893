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

    def extend(left: list[int], history: list[Pair], chance: float) -> None:
        if len(history) == budget:
            law[tuple(history)] += chance
            return
        slot = np.argmax(_fit(history)(np.array(left)))
        x = left[slot]
        rest = left[:slot] + left[slot + 1 :]
        extend(rest, [*history, (x, 0)], chance * (1 - _POSITIVE[x]))
        extend(rest, [*history, (x, 1)], chance * _POSITIVE[x])

    for pool in product(range(4), repeat=pool_size):
        extend(list(pool), [], CHANCES[list(pool)].prod())
    return law
