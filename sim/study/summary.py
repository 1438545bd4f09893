"""What a column of runs shows: its mean and quantiles, and how it compares with another."""

import enum
import math
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from poolstream.agents import InputError
from poolstream.agents.elements import Array
from poolstream.agents.estimate import ClippedMean, Estimator, Interval, MeanLowerBound, Quantile
from poolstream.sim.study.confidence import FIXED, Confidence

LEAST_RUNS = 80
"""The runs that it takes to say that one agent does as well as another.

A kind of run that comes once in twenty is still unseen after that many in under 2% of studies.
"""

TITLES = {
    "selected": "{labels} asked for",
    "observed": "{elements} observed",
    "missed": "{elements} missed",
    "duration": "time",
    "wait": "wait in the queue",
    "service_level": "service level",
    "annotator_use": "{annotator} use",
}
"""What tables and figures call a run's costs, as templates for `Words.format`."""

_ENDLESS = 1e200
"""Stands for the cost of a run that met its cap, since an estimator takes no infinite value."""

_FIRST_RUNS = 10
"""These runs fix the usual margin, so that it stays the same as a study goes on."""

_MARGIN = 0.02
"""The usual margin is at most this share of an outcome's range, or else this share of its size."""

_LARGEST_MARGIN = 0.05
"""However much runs differ by chance, a loss of this share of an outcome's size matters."""


class Unit(enum.StrEnum):
    """How a metric is shown."""

    PLAIN = "plain"
    SHARE = "share"
    SECONDS = "seconds"
    MONEY = "money"


@dataclass(frozen=True)
class Comparison:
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
    """The sample's own figures, and intervals by what they are for."""

    mean: float
    median: float
    p5: float
    p95: float
    min: float
    max: float
    intervals: dict[str, Interval]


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

    def margin(self, values: Array, others: Sequence[Array]) -> float:
        """Return a loss that should not matter, judged by the first runs.

        For a share that is a tenth of the way to perfect, from 0.1 to 2 points. Otherwise it is 2%
        of the outcome, or a third of the difference that chance makes to one run if that is more,
        up to 5%. An outcome's zero may be far off, as in kelvins. So the 2% are at most the largest
        such difference among the `others` that it is compared with.
        """
        first = values[:_FIRST_RUNS]
        if self.limit is not None and self.unit is Unit.SHARE:
            perfect = self.limit if self.higher_is_better else self.low
            left = abs(perfect - first.mean())
            size = np.clip(left / 10, _MARGIN / 20, _MARGIN)
        else:
            widest = max(other.std() for other in others)
            size = min(_MARGIN * abs(first.mean()), widest or math.inf)
            chance = min(first.std() / 3, _LARGEST_MARGIN * np.abs(first).mean())
            size = max(size, chance)
            size = size or _MARGIN * ((self.limit or 1) - self.low)
        return float(f"{size:.2g}")

    def summarise(
        self, values: Array, capped: Array | None = None, confidence: Confidence = FIXED
    ) -> Summary:
        """Describe the values of all runs.

        A cost comes with the runs that were `capped`. If it can exceed its limit, its variance may
        be infinite, so it gets the intervals that hold even then. A capped run counts as its value
        at their lower ends, and as endless at their upper ends.
        """
        if capped is None or self.bounded or self.limit is None:
            intervals = {"mean": self.interval(values, confidence)}
        else:
            worst = np.where(capped, self.limit, values)
            endless = np.where(capped, _ENDLESS, values)
            intervals = {
                f"mean of min({self.name}, {self.limit:g})": _between(
                    ClippedMean(self.limit, self.low), values, worst
                ),
                "mean": _between(MeanLowerBound(self.low), values, values),
                "median": _between(Quantile(0.5, self.low), values, endless),
                "p95": _between(Quantile(0.95, self.low), values, endless),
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


def _between(estimator: Estimator, least: Array, most: Array) -> Interval:
    """Return a fresh estimator's interval, for values that are only known to lie between two."""
    upper_end = deepcopy(estimator)
    estimator.update(least)
    upper_end.update(most)
    upper = upper_end.interval.upper
    return Interval(estimator.interval.lower, upper if upper < _ENDLESS else math.inf)
