"""Following one end of the betting interval from value to value, without reading the histogram.

Take a bet that stakes a share f on each value x, against a mean m. Near an "anchor" c, where the
end lay when it was last solved for, the log wealth is a power series in r = c/m - 1, as

    ln(1 - f + f x/m) = ln(1 - f + f x/c) + ln(1 + r v),  with v = (f x/c) / (1 - f + f x/c).

A new value only adds to the series' coefficients. And v lies in [0, 1), so within `_REACH` of the
anchor the terms that are dropped come to less than 10^-14 for each value.
"""

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.estimate.histogram import LOG_WEIGHTS, STAKES, Histogram, Shares

_REACH = 0.1
_POWERS = np.arange(13.0)
_LOG_SERIES = -((-1) ** _POWERS[1:]) / _POWERS[1:]
_DERIVATIVE = np.diag(_POWERS[1:], 1)
_CLOSE = 1e-4
"""After a Newton step from this near the limit, the log wealth is within about 10^-9 of it."""

_STEPS = 8
_KNOTS_KEPT = 512


class TrackedEnd:
    """The mean below which the log wealth is at least `limit`, given its present value `end`.

    With `mirrored`, values and means are counted down from 1.
    """

    def __init__(self, histogram: Histogram, end: float, limit: float, *, mirrored: bool):
        self._anchor = self._end = end
        self._mirrored = mirrored
        self._terms_of: dict[float, Array] = {}
        knots, weights = histogram.arrays()
        self._series = np.tensordot(weights, self._terms(knots), 1)
        self._series[0] += LOG_WEIGHTS - limit

    def after(self, shares: Shares) -> float | None:
        """Add new shares and return the end, or None if it has moved out of reach.

        The log wealth is convex and falls with m, so every Newton step lands on the safe side.
        """
        for knot, weight in shares:
            if knot not in self._terms_of:
                if len(self._terms_of) == _KNOTS_KEPT:
                    self._terms_of.clear()
                self._terms_of[knot] = self._terms(np.array([knot]))[0]
            self._series += weight * self._terms_of[knot]
        for _ in range(_STEPS):
            r = self._anchor / self._end - 1
            if abs(r) > _REACH:
                return None
            powers = r**_POWERS
            logs = powers.dot(self._series)
            excess = float(np.logaddexp.reduce(logs))
            rise = float(self._series.dot(np.exp(logs - excess)).dot(powers.dot(_DERIVATIVE)))
            self._end += excess * self._end / (rise * (1 + r))
            if abs(excess) < _CLOSE:
                return self._end * (1 - 1e-13)
        return None

    def _terms(self, knots: Array) -> Array:
        """Return the coefficients that one value adds, by knot, power of r and bet."""
        if self._mirrored:
            knots = 1 - knots
        ratios = knots[:, None] / self._anchor
        gains = STAKES * (ratios - 1)
        terms = np.empty((len(knots), len(_POWERS), len(STAKES)))
        terms[:, 0] = np.log1p(gains)
        terms[:, 1:] = (STAKES * ratios / (1 + gains))[:, None]
        terms[:, 1:] = terms[:, 1:].cumprod(axis=1) * _LOG_SERIES[:, None]
        return terms
