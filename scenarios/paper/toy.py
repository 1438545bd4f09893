"""A problem small enough to enumerate: four values, tied scores and noisy responses."""

from collections import defaultdict
from itertools import product

import numpy as np

from poolstream.agents import UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score
from poolstream.sim import Sampler

MASSES = np.array([0.4, 0.3, 0.2, 0.1])
POSITIVE = np.array([0.2, 0.5, 0.7, 0.9])


def _fit(history: list[Pair]) -> Score:
    centre = (history[-1][0] + (1 if history[-1][1] else 2)) % 4 if history else 1.5
    return lambda xs: -np.abs(xs - centre)


def _draw(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    xs = rng.choice(4, n, p=MASSES)
    return xs, (rng.random(n) < POSITIVE[xs]).astype(int)


rule, stream = UtilityRule(_fit), Sampler(_draw)


def pool_law(pool_size: int, budget: int) -> dict[tuple[Pair, ...], float]:
    """The law of the pool's output. Slots stand in for tags, since the pool is i.i.d."""
    law: dict[tuple[Pair, ...], float] = defaultdict(float)

    def extend(left: list[int], history: list[Pair], chance: float) -> None:
        if len(history) == budget:
            law[tuple(history)] += chance
            return
        slot = int(np.argmax(_fit(history)(np.array(left))))
        x = left[slot]
        for y, odds in ((0, 1 - POSITIVE[x]), (1, POSITIVE[x])):
            extend(left[:slot] + left[slot + 1 :], [*history, (x, y)], chance * odds)

    for pool in product(range(4), repeat=pool_size):
        extend(list(pool), [], float(MASSES[list(pool)].prod()))
    return law
