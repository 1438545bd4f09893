"""The older methods that Gavaldà's paper compares itself with."""

import math

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError, require_count
from poolstream.sim.estimate.base import Bounded


def bernstein_interval(mean: float, a: float, b: float) -> tuple[float, float]:
    """The mu in [0, 1] with |mean - mu| <= a sqrt(mu (1 - mu)) + b."""

    def lowest(u: float) -> float:
        if u <= 0:
            return 0.0
        return 2 * u * u / (2 * u + a * a + a * math.sqrt(a * a + 4 * u * (1 - u)))

    return lowest(mean - b), 1 - lowest(1 - mean - b)


def stopping_threshold(eps: float, delta: float) -> float:
    return 1 + (1 + eps) * 4 * (math.e - 2) * math.log(2 / delta) / eps**2


class UnionBound(Bounded):
    """Bernstein's inequality at every n, spending delta / (n (n + 1)) on each."""

    def _scaled_interval(self) -> tuple[float, float]:
        n = self.count
        log = math.log(2 * n * (n + 1) / self.delta)
        return bernstein_interval(self._share, math.sqrt(2 * log / n), log / (3 * n))


class _OneShot(Bounded):
    """A method that speaks once. Until then its interval is the whole range."""

    _trials = 0
    _sum = 0.0

    @property
    def done(self) -> bool:
        return bool(self._stops(np.array(self._trials), np.array(self._sum)))

    def _stops(self, trials: Array, sums: Array) -> Array:
        raise NotImplementedError

    def _add(self, value: float) -> None:
        self._extend(np.array([value]))

    def _extend(self, values: Array) -> None:
        if not self.done:
            trials = self._trials + np.arange(1, len(values) + 1)
            sums = self._sum + np.cumsum((values - self.low) / self._width)
            stops = self._stops(trials, sums)
            last = stops.argmax() if stops.any() else -1
            self._trials, self._sum = int(trials[last]), float(sums[last])


class Hoeffding(_OneShot):
    """Hoeffding's inequality on the first `size` values, a number fixed beforehand."""

    def __init__(self, low: float = 0.0, high: float = 1.0, delta: float = 0.05, *, size: int):
        super().__init__(low, high, delta)
        require_count("size", size)
        self.size = size

    @staticmethod
    def size_for(half_width: float, delta: float = 0.05) -> int:
        """The sample size for a half-width, as a share of the range."""
        return math.ceil(math.log(2 / delta) / (2 * half_width**2))

    def _stops(self, trials: Array, sums: Array) -> Array:
        return trials >= self.size

    def _scaled_interval(self) -> tuple[float, float]:
        if not self.done:
            return 0.0, 1.0
        radius = math.sqrt(math.log(2 / self.delta) / (2 * self.size))
        return self._sum / self.size - radius, self._sum / self.size + radius


class StoppingRule(_OneShot):
    """Dagum, Karp, Luby and Ross: stop when the sum gives relative error `eps`.

    At a mean of 0 that never happens, so a loop that waits for `done` needs a budget.
    """

    def __init__(
        self, low: float = 0.0, high: float = 1.0, delta: float = 0.05, *, eps: float = 0.05
    ):
        super().__init__(low, high, delta)
        if not 0 < eps < 1:
            raise InputError(f"eps must be between 0 and 1, not {eps}")
        self.eps = eps
        self.threshold = stopping_threshold(eps, delta)

    @property
    def estimate(self) -> float:
        return self.low + self._width * self.threshold / self._trials if self.done else self.mean

    def _stops(self, trials: Array, sums: Array) -> Array:
        return sums >= self.threshold

    def _scaled_interval(self) -> tuple[float, float]:
        if not self.done:
            return 0.0, 1.0
        share = self.threshold / self._trials
        return share / (1 + self.eps), share / (1 - self.eps)
