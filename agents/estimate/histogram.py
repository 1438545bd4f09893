"""The values seen so far, in little memory, and what a mixture of constant bets wins on them."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from poolstream.agents.elements import Array

_BETS = np.arange(24)
STAKES = 0.95 / 2.0**_BETS
"""The share of its wealth that each bet stakes on every value."""

LOG_WEIGHTS = np.log(4 / ((_BETS + 4) * (_BETS + 5)))
"""The log of the wealth with which each bet starts."""

Shares = list[tuple[float, float]]
"""Knots, and the weight that each was given."""


class Histogram:
    """Values of at least 0, each split between the two nearest numbers of 7 significant bits.

    Those numbers are the "knots". The logarithm is concave, so splitting can only lower a bettor's
    wealth: the guarantee stays.
    """

    def __init__(self) -> None:
        self._weights: defaultdict[float, float] = defaultdict(float)

    def add(self, value: float) -> Shares:
        """Record one value, and return how it was split."""
        fraction, exponent = math.frexp(value)
        cell, rest = divmod(128 * fraction, 1.0)
        shares = [(math.ldexp(cell, exponent - 7), 1 - rest)]
        if rest:
            shares.append((math.ldexp(cell + 1, exponent - 7), rest))
        for knot, weight in shares:
            self._weights[knot] += weight
        return shares

    def extend(self, values: Array) -> None:
        """Record many values."""
        fractions, exponents = np.frexp(values)
        scaled = 128 * fractions
        knots = scaled.astype(np.intp)
        rests = scaled - knots
        least = int(exponents.min())
        cells = (exponents - least) * 129 + knots
        size = int(cells.max()) + 2
        weights = np.bincount(cells, 1 - rests, size) + np.bincount(cells + 1, rests, size)
        for cell in weights.nonzero()[0].tolist():
            exponent, knot = divmod(cell, 129)
            self._weights[math.ldexp(knot, exponent + least - 7)] += weights.item(cell)

    def arrays(self) -> tuple[Array, Array]:
        """Return the knots and their weights."""
        knots, weights = np.array(sorted(self._weights.items())).T
        return knots, weights

    def log_wealth(self, *, mirrored: bool = False) -> Callable[[float], float]:
        """Return the log wealth from betting that values exceed a mean, as a function of that mean.

        With `mirrored`, the bets are that values fall short of it.
        """
        knots, weights = self.arrays()
        if mirrored:
            knots = 1 - knots

        def at(mean: float) -> float:
            if mirrored:
                mean = 1 - mean
            gains = np.log1p(np.outer(STAKES, knots / mean - 1))
            return float(np.logaddexp.reduce(LOG_WEIGHTS + gains @ weights))

        return at
