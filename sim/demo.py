"""A rule and a stream small enough for docstrings and first experiments."""

import numpy as np

from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score, UtilityRule
from poolstream.sim.source.streams import Sampler


def _by_value(history: list[Pair]) -> Score:
    return lambda xs: xs


def _draw(rng: np.random.Generator, n: int) -> tuple[Array, Array]:
    xs = rng.random(n)
    return xs, xs > 0.5


highest = UtilityRule(_by_value)
"""Pick the largest numbers."""

uniform = Sampler(_draw)
"""Numbers from 0 to 1, whose response says whether they exceed a half."""
