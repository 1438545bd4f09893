"""How many random picks match an agent's mean outcome. Less its own picks, that is its saving."""

import math
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.estimate import Interval
from poolstream.sim.study.confidence import FIXED, Confidence
from poolstream.sim.study.summary import Metric

_STEPS = 200
"""The most numbers of picks that are tried, besides those that were measured."""


class Match(NamedTuple):
    """The fewest random picks whose mean outcome reaches the agent's, and an interval for that.

    `picks` and the upper end are infinite if they lie beyond the curve. The lower end is 0 if the
    curve's first point may already be enough.
    """

    picks: float
    interval: Interval


def picks_to_match(
    metric: Metric,
    outcomes: Array,
    counts: Array,
    curves: Array,
    confidence: Confidence = FIXED,
) -> Match:
    """Compare an agent with each number of random picks, run by run.

    The interval begins at the first number that is not clearly too few, and ends after the last
    that is not clearly enough. Each end rests on one comparison being right, so the chance of a
    miss need not be shared among them.

    Args:
        metric: The outcome.
        outcomes: The agent's outcome in each run.
        counts: The rising numbers of random picks at which the outcome was measured. Between them
            it is taken as linear in the logarithm of the number.
        curves: The outcome of random picks, with a row for each run and a column for each count.
        confidence: What the interval promises.
    """
    steps = np.geomspace(counts[0], counts[-1], _STEPS).round()
    tried = np.union1d(steps, counts)
    filled = np.array([np.interp(np.log(tried), np.log(counts), curve) for curve in curves])
    comparisons = [metric.compare(column, outcomes, confidence) for column in filled.T]
    means = np.array([comparison.mean for comparison in comparisons])
    lowers, uppers = np.transpose([comparison.interval for comparison in comparisons])

    picks = tried[means >= 0].min(initial=math.inf)
    too_few = np.logical_and.accumulate(uppers < 0)
    enough = np.logical_and.accumulate(lowers[::-1] >= 0)[::-1]
    lower = (tried[too_few] + 1).max(initial=0)
    upper = tried[enough].min(initial=math.inf)
    return Match(float(picks), Interval(float(lower), float(upper)))
