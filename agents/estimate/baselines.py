"""The older methods that Gavaldà's paper compares itself with."""

import math
from dataclasses import dataclass, field

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import require_count
from poolstream.agents.estimate.base import Bounded, require_fraction


def bernstein_interval(mean: float, a: float, b: float) -> tuple[float, float]:
    """Return the least and most mu in [0, 1] with |mean - mu| <= a sqrt(mu (1 - mu)) + b."""

    def lowest(u: float) -> float:
        if u <= 0:
            return 0.0
        return 2 * u * u / (2 * u + a * a + a * math.sqrt(a * a + 4 * u * (1 - u)))

    return lowest(mean - b), 1 - lowest(1 - mean - b)


def stopping_threshold(eps: float, delta: float) -> float:
    """Return the sum at which Dagum, Karp, Luby and Ross's rule has a relative error of `eps`."""
    return 1 + (1 + eps) * 4 * (math.e - 2) * math.log(2 / delta) / eps**2


@dataclass
class StoppedSum:
    """The count and the sum of values of at least 0, until the sum first reaches `threshold`."""

    threshold: float
    count: int = 0
    total: float = 0.0

    def add(self, value: float) -> None:
        """Take one value, unless the sum has stopped."""
        if self.total < self.threshold:
            self.count += 1
            self.total += value

    def extend(self, values: Array) -> None:
        """Take values until the sum stops."""
        if self.total < self.threshold:
            totals = np.cumsum(np.append(self.total, values))
            used = min(int(totals.searchsorted(self.threshold)), len(values))
            self.count += used
            self.total = totals.item(used)


class UnionBound(Bounded):
    """Bernstein's inequality at every n, spending delta / (n (n + 1)) on each."""

    def _scaled_interval(self) -> tuple[float, float]:
        n = self.count
        log = math.log(2 * n * (n + 1) / self.delta)
        return bernstein_interval(self._share, math.sqrt(2 * log / n), log / (3 * n))


@dataclass(eq=False, repr=False)
class Hoeffding(Bounded):
    """Hoeffding's inequality on the first `size` values, a number fixed beforehand.

    It gives one interval. Until it is `done`, its interval is the whole range.
    """

    size: int = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("size", self.size)
        self._sum = 0.0

    @property
    def done(self) -> bool:
        """Whether it has all the values that it will use."""
        return self.count >= self.size

    def _add(self, value: float) -> None:
        self._extend(np.array([value]))

    def _extend(self, values: Array) -> None:
        if not self.done:
            self._sum += float(self._scaled(values[: self.size - self.count]).sum())

    def _scaled_interval(self) -> tuple[float, float]:
        if not self.done:
            return 0.0, 1.0
        share = self._sum / self.size
        radius = math.sqrt(math.log(2 / self.delta) / (2 * self.size))
        return share - radius, share + radius


@dataclass(eq=False, repr=False)
class StoppingRule(Bounded):
    """Dagum, Karp, Luby and Ross: stop when the sum gives relative error `eps`.

    It gives one interval. Until it is `done`, its interval is the whole range. At a mean of 0 it is
    never done, so a loop that waits for that needs a budget.
    """

    eps: float = field(default=0.05, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        require_fraction("eps", self.eps)
        self.threshold = stopping_threshold(self.eps, self.delta)
        self._sum = StoppedSum(self.threshold)

    @property
    def done(self) -> bool:
        """Whether it has all the values that it will use."""
        return self._sum.total >= self.threshold

    @property
    def estimate(self) -> float:
        """The rule's estimate once it is done, and the sample mean until then."""
        if not self.done:
            return self.mean
        return self.low + self._width * self.threshold / self._sum.count

    def _add(self, value: float) -> None:
        self._sum.add((value - self.low) / self._width)

    def _extend(self, values: Array) -> None:
        self._sum.extend(self._scaled(values))

    def _scaled_interval(self) -> tuple[float, float]:
        if not self.done:
            return 0.0, 1.0
        share = self.threshold / self._sum.count
        return share / (1 + self.eps), share / (1 - self.eps)
