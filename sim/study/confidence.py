"""Intervals for the plain mean of a study's runs, and for a share of them.

Student's interval misses too often when a rare kind of run, such as a collapse, has come up less
often than it should. So each end is that of a *padded* sample, which has one more run, as bad (or
as good) as the most extreme one. That is approximate: nothing can allow for a kind of run that has
not been seen at all. The intervals for a share are exact.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array
from poolstream.agents.estimate import BetaBinomial, Interval
from poolstream.agents.estimate.base import require_fraction

_RHO = 0.082
"""The confidence sequence's tuning constant. This value makes it tightest near 100 runs."""


@dataclass(frozen=True)
class Confidence:
    """What an interval promises.

    Args:
        delta: The chance that it misses.
        is_anytime: Whether that chance covers every number of runs at once, as it must when the
            runs so far decide whether to make more. Such an interval is half as wide again.

    >>> lower, upper = Confidence().of_share([True] * 22 + [False] * 2)
    >>> print(f"{lower:.0%} to {upper:.0%}")
    73% to 99%
    """

    delta: float = 0.05
    is_anytime: bool = False

    def __post_init__(self) -> None:
        require_fraction("delta", self.delta)

    def shared_by(self, comparisons: int) -> Self:
        """Return the confidence that each of several intervals needs, for all to hold together."""
        return replace(self, delta=self.delta / max(comparisons, 1))

    def standard_errors(self, runs: int) -> float:
        """Return how many standard errors an interval reaches each way, from two runs on.

        That is Student's t, or the factor of the asymptotic confidence sequence of Waudby-Smith and
        others, which is never let fall below t.
        """
        from scipy.special import stdtrit

        student = -float(stdtrit(runs - 1, self.delta / 2))
        if not self.is_anytime:
            return student
        tuned = runs * _RHO
        squared = 2 * (tuned + 1) / tuned * math.log(math.sqrt(tuned + 1) / self.delta)
        return max(math.sqrt(squared), student)

    def of_mean(self, values: Array, extremes: Interval | None = None) -> Interval:
        """Return the interval for the mean of i.i.d. values. It holds the sample's own mean.

        The padding is the lowest and the highest value, unless other `extremes` are given.
        """
        if len(values) < 2:
            return Interval(-math.inf, math.inf)
        lower, upper = self.ends(values, extremes)
        return Interval(float(lower), float(upper))

    def of_ratio(self, totals: ArrayLike, counts: ArrayLike) -> Interval:
        """Return the interval for the mean of all runs' values, from each run's total and count.

        One run's values are not independent, so this is `of_mean` by the delta method. It is NaN
        unless two runs have values.
        """
        totals = np.asarray(totals)
        counts = np.asarray(counts)
        if np.count_nonzero(counts) < 2:
            return Interval(math.nan, math.nan)
        ratio = totals.sum() / counts.sum()
        return self.of_mean(ratio + (totals - ratio * counts) / counts.mean())

    def ends(self, samples: Array, extremes: Interval | None = None) -> tuple[Array, Array]:
        """Return the lower and the upper ends of `of_mean`, for each row of `samples`."""
        count = samples.shape[-1]
        mean = samples.mean(axis=-1)
        squares = samples.var(axis=-1) * count
        factor = self.standard_errors(count + 1)
        # Among very few runs, one more adds more certainty than its value takes away.
        plain = self.standard_errors(count) * np.sqrt(squares / (count - 1) / count)

        def reach(extreme: Array | float) -> Array:
            gap = np.abs(extreme - mean)
            variance = squares / count + gap**2 / (count + 1)
            padded = gap / (count + 1) + factor * np.sqrt(variance / (count + 1))
            return np.asarray(np.maximum(padded, plain))

        lowest, highest = extremes or (samples.min(axis=-1), samples.max(axis=-1))
        return mean - reach(lowest), mean + reach(highest)

    def of_share(self, events: ArrayLike) -> Interval:
        """Return the interval for a probability, given whether the event happened in each run.

        It is Clopper and Pearson's, or at any time `BetaBinomial`'s.
        """
        from scipy.special import betaincinv

        happened = np.asarray(events, bool)
        if self.is_anytime:
            estimator = BetaBinomial(delta=self.delta)
            estimator.update(happened)
            return estimator.interval

        def least(hits: int) -> float:
            if not hits:
                return 0.0
            return float(betaincinv(hits, len(happened) - hits + 1, self.delta / 2))

        return Interval(least(happened.sum()), 1 - least((~happened).sum()))


FIXED = Confidence()
"""95%, for a number of runs that was fixed beforehand."""

ANYTIME = Confidence(is_anytime=True)
"""95%, for a study that decides when to stop."""
