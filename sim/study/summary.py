"""What a column of runs shows, with intervals that hold whenever the study is stopped."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array
from poolstream.sim.estimate import (
    BetaBinomial,
    Betting,
    Estimator,
    Interval,
    MeanLowerBound,
    Quantile,
)

GAIN_CLIP = 0.25
"""The share of a metric's range at which one run's gain is clipped.

An interval for the plain mean must allow for an unseen run that loses the whole range, which alone
makes it 11 points of accuracy wide at 100 runs.
"""


class Gain(NamedTuple):
    """The sample's `mean`, and the `interval` for the mean of gains clipped at `clip`."""

    mean: float
    interval: Interval
    clip: float
    clipped_mean: float
    clipped_runs: int


@dataclass(frozen=True)
class Metric:
    """A quantity of at least 0. Its `limit` is fixed before any run is seen.

    If it is `bounded`, no value exceeds the limit. Otherwise a mean has no finite upper bound,
    and the two-sided interval is for the mean of min(value, limit).
    """

    name: str
    limit: float = 1.0
    bounded: bool = True
    higher_is_better: bool = True

    @property
    def estimand(self) -> str:
        return "mean" if self.bounded else f"mean of min({self.name}, {self.limit:g})"

    def interval(self, values: Array, capped: Array | None = None) -> Interval:
        """A capped run counts as its value at the lower end, and as the limit at the upper."""
        clipped = np.minimum(values, self.limit)
        interval = _fed(Betting(0, self.limit), clipped)
        if self.bounded or capped is None or not capped.any():
            return interval
        worst = _fed(Betting(0, self.limit), np.where(capped, self.limit, clipped))
        return Interval(interval.lower, worst.upper)

    def gain(self, first: Array, second: Array) -> Gain:
        """How much better the first of paired runs does."""
        gains = first - second if self.higher_is_better else second - first
        clip = GAIN_CLIP * self.limit
        clipped = np.clip(gains, -clip, clip)
        interval, cut = _fed(Betting(-clip, clip), clipped), int((clipped != gains).sum())
        return Gain(float(gains.mean()), interval, clip, float(clipped.mean()), cut)

    def summarise(self, values: Array, capped: Array) -> dict[str, Any]:
        """The sample's own figures, and intervals by what they are for. None is infinity."""
        p5, median, p95 = np.quantile(values, [0.05, 0.5, 0.95]).tolist()
        intervals = {self.estimand: self.interval(values, capped)}
        if not self.bounded:
            intervals["mean"] = _fed(MeanLowerBound(), values)
            intervals["median"] = _quantile(0.5, values, capped)
            intervals["p95"] = _quantile(0.95, values, capped)
        return {
            "mean": float(values.mean()),
            "median": median,
            "p5": p5,
            "p95": p95,
            "min": float(values.min()),
            "max": float(values.max()),
            "intervals": {name: as_json(interval) for name, interval in intervals.items()},
        }


def chance(events: ArrayLike) -> Interval:
    """The interval for a probability."""
    return _fed(BetaBinomial(), events)


def as_json(interval: Interval) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in interval]


def _fed(estimator: Estimator, values: ArrayLike) -> Interval:
    estimator.update(values)
    return estimator.interval


def _quantile(level: float, values: Array, capped: Array) -> Interval:
    lower = _fed(Quantile(level), values).lower
    endless = np.finfo(float).max / len(values) / 2
    upper = _fed(Quantile(level), np.where(capped, endless, values)).upper
    return Interval(lower, math.inf if upper >= endless else upper)
