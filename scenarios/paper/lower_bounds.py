"""Gavaldà's section 5: no correct estimator is much narrower. Chances are computed, not sampled."""

import math

import numpy as np
from scipy import stats

from poolstream.agents.elements import Array
from poolstream.scenarios.paper.evidence import at_least, out_of_reach
from poolstream.scenarios.paper.experiment import Chart, ClaimRow, Experiment, Findings
from poolstream.scenarios.paper.random_walks import (
    DELTA,
    CountedFrequency,
    ever_outside,
    log_term,
    trials,
)

_P = 0.1
_LAMBDA = 0.5
_FIRST = 1000
_LAST = 30_000


def theorem16(experiment: Experiment) -> Findings:
    """A correct estimator's eps is often enough above eps_min, the floor of Definition 15."""
    least = DELTA ** math.sqrt(_LAMBDA) - DELTA ** (4 * _LAMBDA) - 2 * DELTA
    yield ClaimRow(
        "Theorem 16",
        f"eps >= eps_min at t = 10^5; p={_P}",
        at_least(least, _chance_above_eps_min(_P)),
    )
    yield ClaimRow(
        "Theorem 16",
        "the same at p=0.99, for large t",
        out_of_reach(f">= {least:.2g}", f"{_chance_above_eps_min(0.99):.2g} at t = 10^5"),
        "Both rows take Theorem 13's estimator and lambda = 1/2. eps_min lacks a factor sqrt(1-p),"
        " so near p = 1 a correct estimator stays below it until t is beyond any run.",
    )


def _chance_above_eps_min(p: float) -> float:
    """Return the chance that the frequency estimator's eps is at least eps_min at trial 10^5."""
    n = 10**5
    estimator = CountedFrequency()
    law = stats.binom(n, p)
    counts = np.arange(law.ppf(1e-12), law.isf(1e-12) + 1)
    eps = [estimator.at(count, n).relative_error for count in counts]
    eps_min = np.sqrt(2 * _LAMBDA * math.log(1 / DELTA) / counts)
    return float(law.pmf(counts) @ (eps >= eps_min))


def too_narrow(experiment: Experiment) -> Findings:
    """The sample mean errs too often, if it is given an eps that the paper forbids."""
    fixed = _ever_wrong(0.9 * math.log(1 / DELTA))
    yield ClaimRow("Corollary 17", "eps_min errs; lambda=0.9", at_least(DELTA, fixed[-1]))
    log = log_term(trials(_LAST), DELTA / 8)
    half = _ever_wrong(0.5 * log)
    yield ClaimRow("Theorem 18", "its eps errs; lambda=0.5", at_least(DELTA, half[-1]))
    close = _ever_wrong(0.9 * log)
    yield ClaimRow(
        "Theorem 18",
        "it errs at lambda=0.9, in the end",
        out_of_reach(f">= {DELTA}", f"{close[-1]:.2g} by {_LAST:,}"),
        f"These rows and Corollary 17's try the sample mean at p={_P}, on trials {_FIRST:,} to"
        f" {_LAST:,}. The statements cover every estimate, which no run can.",
    )
    looks = np.geomspace(_FIRST, _LAST, 100).round().astype(int)
    yield Chart(
        name="floors",
        title=f"Gavaldà's lower bounds: estimators that are too narrow, at p = {_P}",
        x_label="trials",
        y_label=f"chance of an error since trial {_FIRST:,}",
        xs=looks,
        lines={
            "Corollary 17, lambda = 0.9": fixed[looks - 1],
            "Theorem 18, lambda = 0.5": half[looks - 1],
            "Theorem 18, lambda = 0.9": close[looks - 1],
        },
        guides={"delta": DELTA},
        caption="The chances are exact, for the sample mean. The paper says that each passes delta"
        " in the end. Two do so here; at lambda = 0.9 Theorem 18's is far too slow to show.",
    )


def _ever_wrong(level: Array | float) -> Array:
    """Return the chance of an error by each trial, if eps = sqrt(2 level / S_n).

    Early trials, where any such formula errs, do not count.
    """
    n = trials(_LAST)
    expected = _P * n
    reach = np.sqrt(2 * level) * expected
    least = most = expected
    for _ in range(50):  # The two roots of |S - pn| = eps pn next to pn, or 0 if none is below.
        least = np.maximum(expected - reach / np.sqrt(least), 1e-9)
        most = expected + reach / np.sqrt(most)
    return ever_outside(_P, least, most, _FIRST)
