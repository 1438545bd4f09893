"""The default estimator, for when nothing but the range is known."""

import math

from poolstream.agents.elements import Array
from poolstream.agents.estimate.base import outer_root
from poolstream.agents.estimate.betting import Betting
from poolstream.agents.estimate.binomial import binomial_interval, log_mixture


class Auto(Betting):
    """`BetaBinomial` while every value is at an end of the range, and `Betting` from then on.

    Starting afresh with a method chosen from the data would spend delta twice. Here the second
    bettor inherits the first one's wealth, so there is one martingale and one delta.
    """

    _ends = 0  # The values before the first that lay strictly inside the range.
    _highs = 0  # How many of those were at the top.

    def _add(self, value: float) -> None:
        if self._ends < self.count or self.low < value < self.high:
            super()._add(value)
        else:
            self._ends += 1
            self._highs += value == self.high

    def _extend(self, values: Array) -> None:
        ends = 0
        if self._ends == self.count:
            is_inside = (values > self.low) & (values < self.high)
            ends = int(is_inside.argmax()) if is_inside.any() else len(values)
            self._ends += ends
            self._highs += int((values[:ends] == self.high).sum())
        if ends < len(values):
            super()._extend(values[ends:])

    def _scaled_interval(self) -> tuple[float, float]:
        if self._ends == self.count:
            return binomial_interval(self._share, self.count, self.delta)
        if not self._ends:
            return super()._scaled_interval()
        from scipy.optimize import minimize_scalar

        above = self._histogram.log_wealth()
        below = self._histogram.log_wealth(mirrored=True)

        def excess(mean: float) -> float:
            inherited = log_mixture(mean, self._highs, self._ends)
            return inherited + max(above(mean), below(mean)) - math.log(2 / self.delta)

        # It is convex, so the means that it keeps lie around its lowest point.
        lowest = minimize_scalar(excess, bounds=(0, 1), options={"xatol": 1e-12})
        if lowest.fun > 0:
            return 0.0, 1.0  # Every mean is rejected: the values are not i.i.d.
        centre = float(lowest.x)
        return outer_root(excess, centre, edge=0.0), outer_root(excess, centre, edge=1.0)
