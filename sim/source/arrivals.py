"""When elements arrive. Times are in seconds, and rates in elements a second."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError, is_number, require_amount

LazyGenerator = Callable[[], np.random.Generator]
"""Gives the generator of a feed's arrivals, which is made only if they are random."""


class Arrivals(Protocol):
    """What a feed needs of its arrivals."""

    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        """The times of the `n` elements from position `start`; `last` is the one before."""


@dataclass(frozen=True)
class Schedule:
    """A rate that varies: (rate, seconds) for each period of a cycle that repeats."""

    periods: Sequence[Sequence[float]]

    def __post_init__(self) -> None:
        for rate, seconds in self.periods:
            require_amount("a period's rate", rate)
            require_amount("a period's length", seconds, positive=True)
        if not any(rate for rate, _ in self.periods):
            raise InputError("a schedule needs a period with a rate above 0")

    @property
    def mean_rate(self) -> float:
        """Arrivals a second, on average over a cycle."""
        seconds, counts = self.knots()
        return float(counts[-1] / seconds[-1])

    def count_by(self, time: float) -> float:
        """The mean number of arrivals up to a time."""
        seconds, counts = self.knots()
        cycles, rest = divmod(time, seconds[-1])
        return float(cycles * counts[-1] + np.interp(rest, seconds, counts))

    def time_of(self, arrivals: Array) -> Array:
        """The first times at which `count_by` reaches these values."""
        seconds, counts = self.knots()
        cycles = np.ceil(arrivals / counts[-1]) - 1
        rest = np.clip(arrivals - cycles * counts[-1], 1e-300, counts[-1])
        period = counts.searchsorted(rest) - 1
        rates = np.array([rate for rate, _ in self.periods])
        into = (rest - counts[period]) / rates[period]
        return np.asarray(cycles * seconds[-1] + seconds[period] + into)

    def knots(self) -> tuple[Array, Array]:
        """The times in a cycle at which the rate changes, from 0, and the mean arrivals by each."""
        rates, lengths = np.array([(0.0, 0.0), *self.periods]).T
        return np.cumsum(lengths), np.cumsum(rates * lengths)


@dataclass(frozen=True)
class AtRate:
    """Endless arrivals at a steady rate, or on a `Schedule`."""

    rate: float | Schedule = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.rate, Schedule):
            require_amount("rate", self.rate, positive=True)

    def count_by(self, time: float) -> float:
        """The mean number of arrivals up to a time."""
        if isinstance(self.rate, Schedule):
            return self.rate.count_by(time)
        return time * self.rate

    def time_of(self, counts: Array) -> Array:
        """The first times at which `count_by` reaches these values."""
        if isinstance(self.rate, Schedule):
            return self.rate.time_of(counts)
        return counts / self.rate


class Regular(AtRate):
    """Evenly spaced arrivals. The first comes after one gap."""

    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        return self.time_of(np.arange(start + 1.0, start + n + 1.0))


class Poisson(AtRate):
    """Arrivals with independent exponential gaps."""

    def times(self, rng: LazyGenerator, start: int, n: int, last: float) -> Array:
        counts = rng().standard_exponential(n).cumsum()
        if isinstance(self.rate, Schedule):
            return self.time_of(self.count_by(last) + counts)
        return last + self.time_of(counts)


ONE_A_SECOND = Regular()


class Timestamps:
    """Recorded arrival times, as seconds or as time deltas. The stream ends with them.

    Under a deadline, agents begin by expecting a pool of them. Given a `rate`, they expect as many
    as that brings if those are more, and know how many there are in all. If the times are a
    `timetable`, such as trading days or appointments, agents know them in advance.
    """

    def __init__(self, seconds: Any, rate: float | None = None, *, timetable: bool = False):
        if rate is not None:
            require_amount("rate", rate, positive=True)
        self.expected_rate = rate
        self.is_timetable = timetable
        self.seconds = _in_seconds(seconds)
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

    def count_by(self, time: float) -> float:
        """The number of arrivals up to and at a time."""
        return float(self.seconds.searchsorted(time, "right"))


def _in_seconds(times: Any) -> Array:
    if not is_number(next(iter(times), 0)):  # Plain numbers need not load pandas.
        import pandas as pd

        kind = pd.api.types.infer_dtype(times)
        if kind.startswith("date"):
            raise InputError("Timestamps takes no dates. Subtract the moment that is to be time 0")
        if kind.startswith("timedelta"):
            times = pd.to_timedelta(np.asarray(times)).total_seconds()
    try:
        return np.asarray(times, float).reshape(len(times))
    except (TypeError, ValueError):
        raise InputError("Timestamps takes one column of seconds or of time deltas") from None
