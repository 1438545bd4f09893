"""Exact chances that a count of successes ever leaves a band, over all paths at once.

S_n is the number of successes in the first n trials, each of which succeeds with chance p. Entry
n - 1 of an array is for trial n.
"""

import math
from typing import Self

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.estimate import FrequencyEstimator, UnionBound
from poolstream.agents.estimate.base import Bounded

DELTA = 0.05


def trials(last: int) -> Array:
    """Return the numbers from 1 to `last`."""
    return np.arange(1.0, last + 1)


def log_log(n: Array) -> Array:
    """Return ln ln n, taken as 0 where it would be negative or undefined."""
    return np.log(np.maximum(np.log(n), 1))


def log_term(n: Array, delta: float = DELTA) -> Array:
    """Return ln(1/delta) + ln ln n, which each of the paper's bounds has under its root."""
    return math.log(1 / delta) + log_log(n)


def ever_outside(p: float, least: Array | float, most: Array, first: int = 1) -> Array:
    """Return the chance, by each trial, that S_n has been below `least` or above `most`.

    Trials before the `first` do not count.

    >>> ever_outside(0.5, least=0, most=np.ones(3)).tolist()
    [0.0, 0.25, 0.5]
    """
    n = trials(len(most))
    starts = np.where(n < first, 0, np.ceil(np.clip(least, 0, n + 1))).astype(int).tolist()
    stops = (np.where(n < first, n, np.floor(np.clip(most, -1, n))) + 1).astype(int).tolist()
    step = np.array([1 - p, p])
    inside = np.ones(1)  # The chance of each count from `lowest` up, by paths that never left.
    lowest = 0
    leaving = np.zeros(len(most))
    for trial in range(len(most)):
        inside = np.convolve(inside, step)
        start = max(starts[trial] - lowest, 0)
        stop = max(stops[trial] - lowest, 0)
        if start >= min(stop, len(inside)):
            leaving[trial] = inside.sum()
            break
        if start or stop < len(inside):
            leaving[trial] = inside[:start].sum() + inside[stop:].sum()
            inside = inside[start:stop]
            lowest += start
    return np.cumsum(leaving)


def ever_deviates(p: float, allowed: Array, first: int = 1) -> Array:
    """Return the chance, by each trial, that |S_n - pn| has been more than `allowed`."""
    expected = p * trials(len(allowed))
    return ever_outside(p, expected - allowed, expected + allowed, first)


class FromCounts(Bounded):
    """An estimator that needs only the count and the sum, so can be set to any of them."""

    def at(self, successes: float, n: int) -> Self:
        """Jump to so many successes in n trials. `n` may not fall from one call to the next."""
        self._total = successes
        self.count = n
        return self


class CountedFrequency(FromCounts, FrequencyEstimator):
    """The frequency estimator, at any counts."""


class CountedUnion(FromCounts, UnionBound):
    """The union bound, at any counts."""


def ever_wrong(estimator: FromCounts, p: float, last: int) -> Array:
    """Return the chance, by each trial, of an estimate above (1 + eps) p or an interval below p.

    An estimate below (1 - eps) p has its interval below p, so this bounds Definition 2's failures.
    """

    def too_high(successes: int, n: int) -> bool:
        estimate, eps = estimator.at(successes, n).pair
        return estimate > (1 + eps) * p

    def too_low(successes: int, n: int) -> bool:
        return estimator.at(successes, n).interval.upper < p

    # The band of counts at which it is right moves little from one trial to the next.
    least = most = 0
    band = []
    for n in range(1, last + 1):
        while most < n and not too_high(most + 1, n):
            most += 1
        while too_high(most, n):
            most -= 1
        while least > 0 and not too_low(least - 1, n):
            least -= 1
        while too_low(least, n):
            least += 1
        band.append((least, most))
    return ever_outside(p, *np.array(band).T)
