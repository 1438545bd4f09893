"""What a column of runs shows: its mean and quantiles, and how it compares with another."""

import enum
import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.sim.estimate import (
    BetaBinomial,
    Betting,
    ClippedMean,
    Estimator,
    Interval,
    MeanLowerBound,
    Quantile,
)
from poolstream.sim.study.confidence import FIXED, Confidence

LEAST_RUNS = 80
"""The runs that it takes to say that one agent does as well as another.

A kind of run that comes once in twenty is still unseen after that many in under 2% of studies.
"""

GAIN_CLIP = 0.25
"""The share of a metric's range at which one run's gain is clipped, until a pilot fixes limits.

An interval for the plain mean must allow for an unseen run that loses the whole range, which alone
makes it 11 points of accuracy wide at 100 runs.
"""


PILOT_RUNS = 10
"""The first runs of a study, its "pilot", fix the limits at which later runs are clipped."""

_PILOT_WIDTH = 3
"""An outcome is clipped this many standard deviations from its first runs' mean."""

MANY_CLIPPED = 0.1
"""Where more than this share of runs is clipped, the interval on the full range is shown too."""

_MARGIN = 0.02
"""The usual margin is at most this share of an outcome's range, or else this share of its size."""


class Unit(enum.StrEnum):
    """How a metric is shown."""

    PLAIN = "plain"
    SHARE = "share"
    SECONDS = "seconds"
    MONEY = "money"


class Clipped(NamedTuple):
    """The values that an interval rests on, within limits that were fixed before they were seen."""

    values: Array
    low: float
    high: float

    def interval(self, delta: float = 0.05) -> Interval:
        """Return the interval for their mean."""
        return _fed(Betting(self.low, self.high, delta), self.values)

    def cuts(self, values: Array) -> int:
        """Count the values that lie outside the limits."""
        return int(((values < self.low) | (values > self.high)).sum())


class Gain(NamedTuple):
    """How much better one agent did than another, over paired runs.

    `mean` and `deviation` are the sample's. The `interval` is for the mean of gains that are
    clipped to `limits`, as `clipped_runs` of them were.
    """

    mean: float
    interval: Interval
    limits: Interval
    clipped_mean: float
    clipped_runs: int
    deviation: float
    runs: int


class Comparison(NamedTuple):
    """How much better one agent did than another, over paired runs. A loss is negative.

    `mean` and `deviation` are the sample's, and the `interval` is for the true mean.
    """

    mean: float
    interval: Interval
    deviation: float
    runs: int

    def does_as_well(self, margin: float) -> bool:
        """Say whether the runs show that the first agent loses less than `margin`."""
        return self.runs >= LEAST_RUNS and self.interval.lower > -margin


@dataclass(frozen=True)
class Summary:
    """The sample's own figures, and intervals by what they are for. The first is the `estimand`."""

    mean: float
    median: float
    p5: float
    p95: float
    min: float
    max: float
    intervals: dict[str, Interval]

    @property
    def estimand(self) -> str:
        """What the main interval is for."""
        return next(iter(self.intervals))


_UNKNOWN = Interval(-math.inf, math.inf)


@dataclass(frozen=True)
class Metric:
    """A quantity that is measured in each run.

    Args:
        name: Its column, and its key in JSON.
        limit: The top of its range. Without one, it may have any value.
        bounded: Whether no value exceeds the limit. If one may, the limit only gives its scale.
        higher_is_better: Which way a gain lies.
        low: The bottom of its range, if it has a limit.
        unit: How it is shown.
    """

    name: str
    limit: float | None = None
    bounded: bool = True
    higher_is_better: bool = True
    low: float = 0.0
    unit: Unit = Unit.PLAIN

    def __post_init__(self) -> None:
        if self.limit is not None and not -math.inf < self.low < self.limit < math.inf:
            raise InputError(f"the range of {self.name!r} must run upwards, and be finite")

    @property
    def range(self) -> Interval:
        """The least and the most that a value can be."""
        if self.limit is None:
            return Interval(-math.inf, math.inf)
        return Interval(self.low, self.limit if self.bounded else math.inf)

    def holds(self, values: Array) -> bool:
        """Say whether the values lie in its range."""
        return bool(self.range.lower <= values.min() and values.max() <= self.range.upper)

    def checked(self, value: Any) -> float:
        """Return a run's value, which must be a finite number in its range."""
        number = float(value)
        if not math.isfinite(number):
            raise InputError(f"the outcome {self.name!r} is {number}, not a finite number")
        if not self.holds(np.array([number])):
            raise InputError(
                f"the outcome {self.name!r} is {number:g}, outside its declared range of"
                f" {self.low:g} to {self.range.upper:g}. Widen that, or declare none"
            )
        return number

    def interval(self, values: Array, confidence: Confidence = FIXED) -> Interval:
        """Return the interval for the mean. It is exact if each run is a success or a failure."""
        if self._is_binary(values):
            interval = confidence.of_share(values)
        else:
            interval = confidence.of_mean(values)
        return _within(interval, self.range, around=float(values.mean()))

    def compare(self, first: Array, second: Array, confidence: Confidence = FIXED) -> Comparison:
        """Measure how much better the first of paired runs does."""
        gains = first - second if self.higher_is_better else second - first
        mean = float(gains.mean())
        extremes = None
        if self._is_binary(first) and self._is_binary(second):
            extremes = Interval(-1, 1)  # Either may fail alone, even if that has not been seen.
        most = self.range.upper - self.range.lower
        interval = _within(confidence.of_mean(gains, extremes), Interval(-most, most), around=mean)
        deviation = float(gains.std(ddof=1)) if len(gains) > 1 else math.inf
        return Comparison(mean, interval, deviation, runs=len(gains))

    def clipped_interval(self, values: Array, capped: Array) -> Interval:
        """Return the anytime interval for the mean of min(cost, limit).

        A capped run counts as its value at the lower end, and as the limit at the upper.
        """
        assert self.limit is not None
        worst = np.where(capped, self.limit, values)
        lower = _fed(ClippedMean(self.limit, self.low), values).lower
        upper = _fed(ClippedMean(self.limit, self.low), worst).upper
        return Interval(lower, upper)

    def within_pilot(self, values: Array) -> Clipped | None:
        """Clip the later runs to limits that the first fix. None until those have a spread."""
        if self.limit is None:
            return _after_pilot(values, _UNKNOWN)
        top = self.limit if self.bounded else math.inf
        return _after_pilot(values, Interval(self.low, top))

    def on_range(self, values: Array, capped: Array | None = None) -> tuple[str, Interval]:
        """Return what the interval on its declared range is for, and that interval.

        A capped run counts as its value at the lower end, and as the limit at the upper.
        """
        if self.limit is None:
            return "mean", _UNKNOWN
        clipped = Clipped(np.minimum(values, self.limit), self.low, self.limit)
        if self.bounded:
            return "mean", clipped.interval()
        lower, upper = clipped.interval()
        if capped is not None and capped.any():
            worst = clipped._replace(values=np.where(capped, self.limit, clipped.values))
            upper = worst.interval().upper
        return f"mean of min({self.name}, {self.limit:g})", Interval(lower, upper)

    def estimate(self, values: Array) -> tuple[str, Interval]:
        """Return what the interval is for, and the interval: in the pilot's limits, if any."""
        clipped = self.within_pilot(values)
        if clipped is None:
            return self.on_range(values)
        name = f"mean of clip({self.name}, {clipped.low:.4g}, {clipped.high:.4g})"
        return name, clipped.interval()

    def gain(self, first: Array, second: Array, delta: float = 0.05) -> Gain:
        """Measure how much better the first of paired runs does."""
        gains = first - second if self.higher_is_better else second - first
        mean = float(gains.mean())
        runs = len(gains)
        deviation = float(gains.std(ddof=1)) if runs > 1 else math.inf
        most = math.inf if self.limit is None else self.limit - self.low
        possible = Interval(-most, most) if self.bounded else _UNKNOWN
        clipped = _after_pilot(gains, possible)
        if clipped is None and self.limit is not None:
            most *= GAIN_CLIP
            clipped = Clipped(np.clip(gains, -most, most), -most, most)
        if clipped is None:
            return Gain(mean, _UNKNOWN, _UNKNOWN, mean, 0, deviation, runs)
        return Gain(
            mean,
            interval=clipped.interval(delta),
            limits=Interval(clipped.low, clipped.high),
            clipped_mean=float(np.clip(gains, clipped.low, clipped.high).mean()),
            clipped_runs=clipped.cuts(gains),
            deviation=deviation,
            runs=runs,
        )

    def margin(self, values: Array) -> float:
        """Return a loss that should not matter, judged by the first runs.

        For a share that is a tenth of the way to perfect, from 0.1 to 2 points. Otherwise it is 2%
        of the outcome, or a third of the difference that chance makes to one run if that is more.
        """
        pilot = values[:PILOT_RUNS]
        if self.limit is not None and self.unit is Unit.SHARE:
            perfect = self.limit if self.higher_is_better else self.low
            left = abs(perfect - pilot.mean())
            size = np.clip(left / 10, _MARGIN / 20, _MARGIN)
        else:
            size = max(_MARGIN * abs(pilot.mean()), pilot.std() / 3)
            size = size or _MARGIN * ((self.limit or 1) - self.low)
        return float(f"{size:.2g}")

    def summarise(
        self, values: Array, capped: Array | None = None, confidence: Confidence = FIXED
    ) -> Summary:
        """Describe the values of all runs.

        A cost comes with the runs that were `capped`. If it can exceed its limit, its variance may
        be infinite, so it gets the intervals that hold even then.
        """
        if capped is None or self.bounded or self.limit is None:
            intervals = {"mean": self.interval(values, confidence)}
        else:
            clipped = f"mean of min({self.name}, {self.limit:g})"
            intervals = {
                clipped: self.clipped_interval(values, capped),
                "mean": _fed(MeanLowerBound(self.low), values),
                "median": _quantile(0.5, self.low, values, capped),
                "p95": _quantile(0.95, self.low, values, capped),
            }
        p5, median, p95 = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
        return Summary(
            mean=float(values.mean()),
            median=median,
            p5=p5,
            p95=p95,
            min=float(values.min()),
            max=float(values.max()),
            intervals=intervals,
        )

    def _is_binary(self, values: Array) -> bool:
        """Say whether the values look like successes and failures, and not like amounts."""
        is_amount = self.unit in (Unit.SECONDS, Unit.MONEY)
        return not is_amount and bool(((values == 0) | (values == 1)).all())


def _within(interval: Interval, possible: Interval, around: float) -> Interval:
    """Cut an interval to what is possible. It keeps a mean that rounding has put just outside."""
    lower = max(interval.lower, possible.lower)
    upper = min(interval.upper, possible.upper)
    return Interval(float(min(lower, around)), float(max(upper, around)))


def _after_pilot(values: Array, possible: Interval) -> Clipped | None:
    """The pilot is the first ten runs, or goes on to the first that differs from them."""
    differing = np.flatnonzero(values != values[0])
    if not len(differing):
        return None
    size = max(PILOT_RUNS, differing[0] + 1)
    if size >= len(values):
        return None
    centre = values[:size].mean()
    reach = _PILOT_WIDTH * values[:size].std(ddof=1)
    low = float(max(centre - reach, possible.lower))
    high = float(min(centre + reach, possible.upper))
    if not low < high:
        return None
    return Clipped(np.clip(values[size:], low, high), low, high)


def chance(events: ArrayLike) -> Interval:
    """Return the interval for a probability, given whether the event happened in each run."""
    return _fed(BetaBinomial(), events)


def as_json(interval: Interval) -> list[float | None]:
    """Return an interval's ends, with None for an infinite one."""
    return [end if math.isfinite(end) else None for end in interval]


def _fed(estimator: Estimator, values: ArrayLike) -> Interval:
    estimator.update(values)
    return estimator.interval


def _quantile(level: float, low: float, values: Array, capped: Array) -> Interval:
    """A capped run counts as its value at the lower end, and as endless at the upper."""
    lower = _fed(Quantile(level, low), values).lower
    endless = np.finfo(float).max / len(values) / 2
    upper = _fed(Quantile(level, low), np.where(capped, endless, values)).upper
    if upper >= endless:
        upper = math.inf
    return Interval(lower, upper)
