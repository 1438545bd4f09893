"""Comparisons of a prediction with measurements. The statistical tests are for a fixed size."""

import enum
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from poolstream.scenarios.report.wording import number

LEVEL = 1e-4
"""The chance that one true claim is called into doubt."""


class Verdict(enum.StrEnum):
    """What a measurement says of a prediction."""

    AGREES = "agrees"
    DISAGREES = "DISAGREES"
    OUT_OF_REACH = "small cases cannot show it"
    MISPRINT = "false as printed"


class Evidence(NamedTuple):
    """A prediction and a measurement as they are printed, and whether they fit."""

    predicted: str
    measured: str
    verdict: Verdict


def holds(predicted: str, measured: str, agrees: bool) -> Evidence:
    """Judge a statement that we hold to be true."""
    return Evidence(predicted, measured, Verdict.AGREES if agrees else Verdict.DISAGREES)


def refuted(found: Evidence) -> Evidence:
    """Judge a statement that we hold to be false. If it agrees, that disagrees with us."""
    fails = found.verdict is Verdict.DISAGREES
    return found._replace(verdict=Verdict.MISPRINT if fails else Verdict.DISAGREES)


def out_of_reach(predicted: str, measured: str) -> Evidence:
    """Record a statement that no run of a feasible size could contradict."""
    return Evidence(predicted, measured, Verdict.OUT_OF_REACH)


def at_most(bound: float, values: ArrayLike) -> Evidence:
    """Compare a computed value, or the largest of several, with its upper bound."""
    most = np.max(values)
    return holds(f"<= {bound:.2g}", f"{most:.5g}" if most > 1 else f"{most:.3g}", most <= bound)


def at_least(bound: float, value: float) -> Evidence:
    """Compare a computed value with its lower bound."""
    return holds(f">= {bound:.2g}", f"{value:.3g}", value >= bound)


def mean_is(predicted: float, values: ArrayLike) -> Evidence:
    """Test a mean. This is for light tails only.

    A fault may add a heavy tail, whose spread would excuse any mean. So that disagrees too.
    """
    is_near = abs(_excess(predicted, values)) <= 1
    is_precise = stats.sem(values) <= abs(predicted) / 2
    return holds(number(predicted), _with_error(values), is_near and is_precise)


def mean_is_at_most(bound: float, values: ArrayLike) -> Evidence:
    """Test an upper bound on a mean. It agrees unless the mean is clearly higher."""
    is_near = mean_is(bound, values).verdict is Verdict.AGREES
    return holds(
        f"<= {number(bound)}", _with_error(values), is_near or stats.tmean(values) <= bound
    )


def mean_is_below(bound: float, values: ArrayLike) -> Evidence:
    """Test a strict upper bound on a mean. It agrees only if the mean is clearly lower."""
    return holds(f"< {number(bound)}", _with_error(values), _excess(bound, values) < -1)


def geometric_mean_is(predicted: float, waits: list[int]) -> Evidence:
    """Test the mean of geometric waits. The test is exact, so it needs only a few of them."""
    if not waits:
        return holds(number(predicted), "no such wait", agrees=False)
    total = stats.nbinom(len(waits), 1 / predicted, loc=len(waits))
    p_value = 2 * min(total.cdf(sum(waits)), total.sf(sum(waits) - 1))
    mean = stats.tmean(waits)
    error = mean / math.sqrt(len(waits))
    return holds(number(predicted), f"{number(mean)} ± {number(error)}", p_value > LEVEL)


def chance_is(predicted: float, events: ArrayLike) -> Evidence:
    """Test a probability, given whether the event happened in each run."""
    test = stats.binomtest(np.count_nonzero(events), np.size(events), predicted)
    return holds(f"{predicted:.3f}", f"{test.statistic:.3f}", test.pvalue > LEVEL)


def law_is(law: Mapping[Any, float], outputs: list[Any]) -> Evidence:
    """Test a distribution by chi-squared, with the rare outputs in one cell."""
    counts = Counter(outputs)
    runs = len(outputs)
    common = [output for output, chance in law.items() if chance * runs >= 10]
    seen = [counts[output] for output in common]
    expected = [law[output] * runs for output in common]
    p_value = stats.chisquare([*seen, runs - sum(seen)], [*expected, runs - sum(expected)]).pvalue
    if counts.keys() - law.keys():  # Some output is impossible under the law.
        p_value = 0.0
    return holds("the enumerated law", f"p = {p_value:.2g} in {runs:,} runs", p_value > LEVEL)


def _excess(predicted: float, values: ArrayLike) -> float:
    """Return how far the mean is above a prediction, as a multiple of what chance allows.

    This is Student's t over its critical value, with Hall's correction for skew. Costs are skewed,
    and without the correction 60 runs raise ten times the false alarms that they should.
    """
    difference = stats.tmean(values) - predicted
    error = stats.sem(values)
    if not error:
        if abs(difference) < 1e-9:
            return 0.0
        return math.copysign(math.inf, difference)
    t = difference / error
    skew = stats.skew(values) / math.sqrt(np.size(values))
    corrected = t + skew * t**2 / 3 + skew**2 * t**3 / 27 + skew / 6
    return float(corrected / stats.t.isf(LEVEL / 2, np.size(values) - 1))


def _with_error(values: ArrayLike) -> str:
    mean = number(stats.tmean(values))
    if error := stats.sem(values):
        return f"{mean} ± {number(error)}"
    return mean
