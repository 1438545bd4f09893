"""The default for bounded values: a mixture of constant bets, kept on a histogram.

For each candidate mean, a bettor stakes a share of its wealth on each value being higher. At the
true mean that is a fair game, so the wealth seldom grows large. The interval's lower end is the
mean below which it has. The upper end is found in the same way on "mirrored" values, 1 - x.
"""

import math

from poolstream.agents.elements import Array
from poolstream.agents.estimate.base import Bounded, outer_root
from poolstream.agents.estimate.histogram import Histogram, Shares
from poolstream.agents.estimate.tracking import TrackedEnd

_FEW = 16
"""Up to so many new shares, following the ends is faster than solving for them afresh."""


class Betting(Bounded):
    """An anytime interval for a bounded mean, which narrows faster when the variance is small.

    >>> estimator = Betting(0, 10)
    >>> estimator.update([2, 3] * 500)
    >>> [round(end, 2) for end in estimator.interval]
    [2.45, 2.56]
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._histogram = Histogram()
        self._new: Shares | None = None  # Since the last interval; None if there are many.
        self._tracked: dict[bool, TrackedEnd] = {}

    def _add(self, value: float) -> None:
        shares = self._histogram.add((value - self.low) / self._width)
        if self._new is not None and len(self._new) < _FEW:
            self._new += shares
        else:
            self._new = None

    def _extend(self, values: Array) -> None:
        self._histogram.extend(self._scaled(values))
        self._new = None

    def _scaled_interval(self) -> tuple[float, float]:
        lower = self._end(mirrored=False)
        upper = self._end(mirrored=True)
        self._new = []
        return lower, upper

    def _end(self, *, mirrored: bool) -> float:
        """Follow one end from where it last was if that is possible, or else solve for it."""
        edge = float(mirrored)
        tracked = self._tracked.pop(mirrored, None)
        if tracked is not None and self._new is not None:
            distance = tracked.after(self._new)
            if distance is not None:
                self._tracked[mirrored] = tracked
                return abs(edge - distance)
        limit = math.log(2 / self.delta)
        wealth = self._histogram.log_wealth(mirrored=mirrored)
        end = outer_root(lambda mean: wealth(mean) - limit, self._share, edge)
        distance = abs(edge - end)
        if self._new and distance > 1e-6:
            self._tracked[mirrored] = TrackedEnd(
                self._histogram, distance, limit, mirrored=mirrored
            )
        return end
