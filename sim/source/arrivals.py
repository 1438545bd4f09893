"""When elements arrive. Times are in seconds, and rates in elements a second."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError, require_amount

LazyGenerator = Callable[[], np.random.Generator]


class Arrivals(Protocol):
    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        """The times of the `n` elements from position `start`; `last` is the one before."""


@dataclass(frozen=True)
class Schedule:
    """A rate that varies: (rate, seconds) for each period of a cycle that repeats."""

    periods: Sequence[tuple[float, float]]

    def __post_init__(self) -> None:
        for rate, seconds in self.periods:
            require_amount("a period's rate", rate)
            require_amount("a period's length", seconds, positive=True)
        if not any(rate for rate, _ in self.periods):
            raise InputError("a schedule needs a period with a rate above 0")

    def count_by(self, time: float) -> float:
        """The mean number of arrivals up to a time."""
        seconds, counts = self._knots()
        cycles, rest = divmod(time, seconds[-1])
        return float(cycles * counts[-1] + np.interp(rest, seconds, counts))

    def time_of(self, arrivals: Array) -> Array:
        """The first times at which `count_by` reaches these values."""
        seconds, counts = self._knots()
        cycles = np.ceil(arrivals / counts[-1]) - 1
        rest = np.clip(arrivals - cycles * counts[-1], 1e-300, counts[-1])
        period = counts.searchsorted(rest) - 1
        rates = np.array([rate for rate, _ in self.periods])
        into = (rest - counts[period]) / rates[period]
        return np.asarray(cycles * seconds[-1] + seconds[period] + into)

    def _knots(self) -> tuple[Array, Array]:
        rates, lengths = np.array([(0.0, 0.0), *self.periods]).T
        return np.cumsum(lengths), np.cumsum(rates * lengths)


@dataclass(frozen=True)
class _AtRate:
    rate: float | Schedule = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.rate, Schedule):
            require_amount("rate", self.rate, positive=True)


class Regular(_AtRate):
    """Evenly spaced arrivals. The first comes after one gap."""

    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        counts = np.arange(start + 1.0, start + n + 1.0)
        return self.rate.time_of(counts) if isinstance(self.rate, Schedule) else counts / self.rate


class Poisson(_AtRate):
    """Arrivals with independent exponential gaps."""

    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        counts = rng().standard_exponential(n).cumsum()
        if isinstance(self.rate, Schedule):
            return self.rate.time_of(self.rate.count_by(last) + counts)
        return np.asarray(last + counts / self.rate)


class Timestamps:
    """Recorded arrival times. The stream ends with them."""

    def __init__(self, seconds: Any):
        self.seconds = np.asarray(seconds, float)
        steps = np.diff(self.seconds, prepend=0.0)
        bad = ~(steps >= 0) | np.isinf(steps)
        if bad.any():
            row = bad.argmax()
            fault = "runs backwards" if steps[row] < 0 else "is missing"
            raise InputError(f"the time of row {row + 1} {fault}: {self.seconds[row]}")

    def __repr__(self) -> str:
        return f"<Timestamps of {len(self.seconds):,} arrivals>"

    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        return self.seconds[start : start + n]
