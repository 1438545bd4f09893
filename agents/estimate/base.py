"""The interface of every estimator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError


class Interval(NamedTuple):
    """The least and the most that a true value can be. An end may be infinite."""

    lower: float
    upper: float

    @property
    def precision(self) -> float:
        """(upper - lower) / |upper + lower|, which is infinite if the interval holds 0."""
        if self.lower <= 0 <= self.upper or math.isinf(self.upper):
            return math.inf
        return (self.upper - self.lower) / abs(self.upper + self.lower)


@dataclass(eq=False, repr=False)
class Estimator:
    """Feed values from `low` to `high`, and read the estimate at any time.

    With probability 1 - `delta`, all the intervals that it ever gives hold the `estimand`, the
    quantity that it estimates.
    """

    low: float = 0.0
    high: float = 1.0
    delta: float = 0.05

    estimand = "mean"

    def __post_init__(self) -> None:
        require_fraction("delta", self.delta)
        if not -math.inf < self.low < self.high:
            raise InputError(
                f"the range must run upwards from a finite number, not {self.low} to {self.high}"
            )
        self.count = 0
        self._total = 0.0

    def __repr__(self) -> str:
        lower, upper = self.interval
        found = f"{self.estimand} {self.estimate:.4g}, from {lower:.4g} to {upper:.4g}"
        return f"<{type(self).__name__} after {self.count:,} values: {found}>"

    def update(self, values: ArrayLike) -> None:
        """Take one value or an array of them. A bad value is refused, and changes nothing."""
        if isinstance(values, float | int):
            if not self.low <= values <= self.high or values == math.inf:
                raise self._refusal(values, self.count + 1)
            self._add(values)
            self.count += 1
            self._total += values
            return
        array = as_numbers(values)
        bad = ~((array >= self.low) & (array <= self.high) & np.isfinite(array))
        if bad.any():
            raise self._refusal(array[bad][0], self.count + 1 + int(bad.argmax()))
        if len(array):
            self._extend(array)
            self.count += len(array)
            self._total += float(array.sum())

    @property
    def mean(self) -> float:
        """The sample mean; NaN before the first value."""
        if not self.count:
            return math.nan
        return self._total / self.count

    @property
    def estimate(self) -> float:
        """The sample's value of the estimand."""
        return self.mean

    @property
    def interval(self) -> Interval:
        """Where the estimand lies, by the values so far."""
        if not self.count:
            return Interval(self.low, self.high)
        return self._interval()

    @property
    def relative_error(self) -> float:
        """Gavaldà's eps: the most that |estimate - truth| / |truth| can be, over the interval."""
        estimate = self.estimate
        lower, upper = self.interval
        if estimate == 0:
            return 1.0
        if not self.count or lower <= 0 <= upper:
            return math.inf
        return max(abs(estimate / lower - 1), abs(estimate / upper - 1))

    @property
    def pair(self) -> tuple[float, float]:
        """Gavaldà's (estimate, eps)."""
        return self.estimate, self.relative_error

    def _add(self, value: float) -> None:
        """Record a value before it is counted, if more than the count and the sum is needed."""

    def _extend(self, values: Array) -> None:
        """Do the same for many values. Each of the two is far faster at its own job."""

    def _interval(self) -> Interval:
        raise NotImplementedError

    def _refusal(self, value: float, number: int) -> InputError:
        return InputError(
            f"value {number} is {value:g}, not a finite number from {self.low:g} to {self.high:g}"
        )


class Bounded(Estimator):
    """An estimator of a mean that works on values scaled to [0, 1]."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if math.isinf(self.high):
            raise InputError(f"{type(self).__name__} needs a finite range")
        self._width = self.high - self.low

    def _scaled(self, values: Array) -> Array:
        return (values - self.low) / self._width

    @property
    def _share(self) -> float:
        """The sample mean, scaled."""
        return _clamped((self.mean - self.low) / self._width)

    def _interval(self) -> Interval:
        lower, upper = [self.low + _clamped(end) * self._width for end in self._scaled_interval()]
        return Interval(lower, min(upper, self.high))

    def _scaled_interval(self) -> tuple[float, float]:
        raise NotImplementedError


def _clamped(share: float) -> float:
    return min(max(share, 0.0), 1.0)


def require_fraction(name: str, value: float) -> None:
    """Refuse a value that is not strictly between 0 and 1."""
    if not 0 < value < 1:
        raise InputError(f"{name} must be between 0 and 1, not {value}")


def as_numbers(values: ArrayLike) -> Array:
    """Return one value or many as a flat array of floats."""
    try:
        return np.asarray(values, float).ravel()
    except (TypeError, ValueError) as error:
        raise InputError(f"values must be numbers: {error}") from None


def outer_root(excess: Callable[[float], float], inside: float, edge: float) -> float:
    """Find where `excess` turns positive between `inside` and `edge`. Round towards the edge."""
    from scipy.optimize import brentq

    tolerance = 1e-13 * abs(edge - inside)
    outside = edge + (inside - edge) * 1e-12
    if outside in (edge, inside) or excess(outside) <= 0:
        return edge
    root: float = brentq(excess, inside, outside, xtol=tolerance, maxiter=500)
    return root + math.copysign(2 * tolerance, edge - inside)
