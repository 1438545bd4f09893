"""The default for bounded values: a mixture of constant bets, kept on a histogram."""

import math
from collections import defaultdict
from collections.abc import Callable

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.estimate.base import Bounded, outer_root

_K = np.arange(24)
_STAKES = 0.95 / 2.0**_K
_LOG_WEIGHTS = np.log(4 / ((_K + 4) * (_K + 5)))


class Histogram:
    """Values of at least 0, each split between the two nearest numbers of 7 significant bits.

    The logarithm is concave, so splitting can only lower a bettor's wealth: the guarantee stays.
    """

    def __init__(self) -> None:
        self._weights: defaultdict[float, float] = defaultdict(float)

    def add(self, value: float) -> None:
        fraction, exponent = math.frexp(value)
        knot, rest = divmod(128 * fraction, 1.0)
        self._weights[math.ldexp(knot, exponent - 7)] += 1 - rest
        if rest:
            self._weights[math.ldexp(knot + 1, exponent - 7)] += rest

    def extend(self, values: Array) -> None:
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

    def log_wealth(self, *, mirrored: bool = False) -> Callable[[float], float]:
        """The log wealth from betting that the mean is above m, or with `mirrored` below it."""
        knots, weights = np.array(sorted(self._weights.items())).T
        if mirrored:
            knots = 1 - knots

        def at(m: float) -> float:
            gains = np.log1p(np.outer(_STAKES, knots / (1 - m if mirrored else m) - 1))
            return float(np.logaddexp.reduce(_LOG_WEIGHTS + gains @ weights))

        return at


class Betting(Bounded):
    """An anytime interval for a bounded mean, which narrows faster when the variance is small.

    >>> estimator = Betting(0, 10)
    >>> estimator.update([2, 3] * 500)
    >>> [round(end, 2) for end in estimator.interval]
    [2.45, 2.56]
    """

    def __init__(self, low: float = 0.0, high: float = 1.0, delta: float = 0.05):
        super().__init__(low, high, delta)
        self._histogram = Histogram()

    def _add(self, value: float) -> None:
        self._histogram.add((value - self.low) / self._width)

    def _extend(self, values: Array) -> None:
        self._histogram.extend((values - self.low) / self._width)

    def _scaled_interval(self) -> tuple[float, float]:
        limit = math.log(2 / self.delta)
        above, below = self._histogram.log_wealth(), self._histogram.log_wealth(mirrored=True)
        return (
            outer_root(lambda m: above(m) - limit, self._share, 0.0),
            outer_root(lambda m: below(m) - limit, self._share, 1.0),
        )
