"""An interval for bounded values that need not be independent or alike."""

import math

from poolstream.agents.estimate.base import Bounded

_PRIOR_VARIANCE = 2.0
"""It makes the interval tightest near 64 values, the scale of one run's responses."""


class DriftingMean(Bounded):
    """Robbins's normal mixture with Hoeffding's lemma, which needs only a martingale."""

    estimand = "average so far of each value's expectation given the past"

    def _scaled_interval(self) -> tuple[float, float]:
        variance = self.count / 4 + _PRIOR_VARIANCE
        log = math.log(variance / (_PRIOR_VARIANCE * self.delta**2))
        radius = math.sqrt(variance * log) / self.count
        return self._share - radius, self._share + radius
