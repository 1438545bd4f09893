"""What can be said of costs with no upper bound, such as elements and time.

No sample gives a finite upper bound on their mean: an unseen value could be of any size.
"""

import math
from bisect import bisect_left

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array
from poolstream.agents.errors import require_amount
from poolstream.agents.estimate.base import (
    Estimator,
    Interval,
    as_numbers,
    outer_root,
    require_fraction,
)
from poolstream.agents.estimate.betting import Betting
from poolstream.agents.estimate.binomial import log_mixture
from poolstream.agents.estimate.histogram import Histogram


class MeanLowerBound(Estimator):
    """A lower bound on the mean of values of at least `low`. It holds if some were cut short."""

    def __init__(self, low: float = 0.0, delta: float = 0.05):
        super().__init__(low, math.inf, delta)
        self._histogram = Histogram()

    def _add(self, value: float) -> None:
        self._histogram.add(value - self.low)

    def _extend(self, values: Array) -> None:
        self._histogram.extend(values - self.low)

    def _interval(self) -> Interval:
        wealth = self._histogram.log_wealth()
        limit = math.log(1 / self.delta)
        sample_mean = max(self.mean - self.low, 0.0)
        above_low = outer_root(lambda mean: wealth(mean) - limit, sample_mean, edge=0.0)
        return Interval(self.low + above_low, math.inf)


class ClippedMean(Betting):
    """The mean of min(value, clip). The clip must be fixed before the values are seen."""

    def __init__(self, clip: float, low: float = 0.0, delta: float = 0.05):
        require_amount("clip", clip - low, positive=True)
        super().__init__(low, clip, delta)
        self.estimand = f"mean of min(value, {clip:g})"

    def update(self, values: ArrayLike) -> None:
        """Take one value or an array of them. Those above the clip count as the clip."""
        super().update(np.minimum(as_numbers(values), self.high))


class Quantile(Estimator):
    """A quantile, between two order statistics. It keeps the sample, and allows ties."""

    def __init__(self, level: float = 0.5, low: float = 0.0, delta: float = 0.05):
        require_fraction("a quantile's level", level)
        super().__init__(low, math.inf, delta)
        self.level = level
        self.estimand = "median" if level == 0.5 else f"{level:g} quantile"
        self._sample: list[float] = []

    @property
    def estimate(self) -> float:
        """The sample's quantile; NaN before the first value."""
        if not self.count:
            return math.nan
        return float(np.quantile(self._sample, self.level))

    @property
    def ranks(self) -> tuple[int, int]:
        """The order statistics, from 1, that bound it. Rank 0 is `low`, and n + 1 is infinity."""
        n = self.count
        centre = round(self.level * n)

        def rejected(successes: int) -> bool:
            return log_mixture(self.level, successes, n) >= math.log(1 / self.delta)

        first = bisect_left(range(centre), True, key=lambda s: not rejected(s))
        last = bisect_left(range(n + 1), True, lo=centre, key=rejected)
        return first, last

    def _add(self, value: float) -> None:
        self._sample.append(value)

    def _extend(self, values: Array) -> None:
        self._sample += values.tolist()

    def _interval(self) -> Interval:
        self._sample.sort()
        first, last = self.ranks
        lower = self._sample[first - 1] if first else self.low
        upper = self._sample[last - 1] if last <= self.count else math.inf
        return Interval(lower, upper)
