"""The default when nothing but the range is known."""

import math

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.estimate.base import outer_root
from poolstream.sim.estimate.betting import Betting
from poolstream.sim.estimate.binomial import BetaBinomial, log_mixture


class Auto(Betting):
    """`BetaBinomial` while every value is at an end of the range, and `Betting` from then on.

    Starting afresh with a method chosen from the data would spend delta twice. Here the second
    bettor inherits the first one's wealth, so there is one martingale and one delta.
    """

    def __init__(self, low: float = 0.0, high: float = 1.0, delta: float = 0.05):
        super().__init__(low, high, delta)
        self._ends = BetaBinomial(low, high, delta)
        self._highs = 0
        self._switched = False

    def _add(self, value: float) -> None:
        if self._switched or self.low < value < self.high:
            self._switched = True
            super()._add(value)
        else:
            self._ends.update(value)
            self._highs += value == self.high

    def _extend(self, values: Array) -> None:
        if not self._switched:
            inner = (values > self.low) & (values < self.high)
            self._switched = bool(inner.any())
            ends, values = np.split(values, [int(inner.argmax()) if self._switched else len(inner)])
            self._ends.update(ends)
            self._highs += int((ends == self.high).sum())
        if len(values):
            super()._extend(values)

    def _scaled_interval(self) -> tuple[float, float]:
        if not self._switched:
            return self._ends._scaled_interval()
        if not self._ends.count:
            return super()._scaled_interval()
        from scipy.optimize import minimize_scalar

        above, below = self._histogram.log_wealth(), self._histogram.log_wealth(mirrored=True)

        def excess(m: float) -> float:
            inherited = log_mixture(m, self._highs, self._ends.count)
            return inherited + max(above(m), below(m)) - math.log(2 / self.delta)

        # It is convex, so the means that it keeps lie around its lowest point.
        options = {"xatol": 1e-12}
        centre = float(minimize_scalar(excess, bounds=(0, 1), method="bounded", options=options).x)
        if excess(centre) > 0:
            return 0.0, 1.0  # Every mean is rejected: the values are not i.i.d.
        return outer_root(excess, centre, 0.0), outer_root(excess, centre, 1.0)
