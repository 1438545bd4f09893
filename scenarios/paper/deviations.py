"""Gavaldà's section 3: how far a sum ever strays. Every chance here is computed, not sampled."""

import math

import numpy as np
from scipy import special, stats

from poolstream.agents.elements import Array
from poolstream.scenarios.paper.evidence import (
    at_least,
    at_most,
    out_of_reach,
    refuted,
)
from poolstream.scenarios.paper.experiment import ClaimRow, Experiment, Findings
from poolstream.scenarios.paper.random_walks import (
    DELTA,
    ever_deviates,
    ever_outside,
    log_log,
    log_term,
    trials,
)

_LAMBDA = 1.25
_C = math.log(_LAMBDA) ** _LAMBDA / (4 * special.zeta(_LAMBDA))
"""The c that Theorem 4's proof gives."""

_WINDOW = "in [100, 10,000]"
_FIRST = 100
_TRIALS = trials(10_000)


def _crossed_in_window(allowed: Array) -> float:
    """Return the chance that a fair coin's count strays further than `allowed` in the window."""
    return float(ever_deviates(0.5, allowed, _FIRST)[-1])


def theorem3(experiment: Experiment) -> Findings:
    """The law of the iterated logarithm."""
    variance = _TRIALS * log_log(_TRIALS) / 2
    below = _crossed_in_window(np.sqrt(variance / 2))
    above = _crossed_in_window(np.sqrt(variance * 2))
    yield ClaimRow(
        "Theorem 3",
        f"crossings at lambda = 1/2 and 2, {_WINDOW}",
        out_of_reach("endless; finitely many", f"chances {below:.2f}; {above:.2f}"),
        "It speaks of the limit, on which no finite stretch bears. Its two cases are printed the"
        " wrong way round.",
    )


def theorem4(experiment: Experiment) -> Findings:
    """A bound for a fixed n gives one for all n. Here that is Hoeffding's, for a fair coin."""
    n = np.maximum(trials(experiment.horizon), 2)
    fixed = np.sqrt(np.log(2 * np.log(n) ** _LAMBDA / (_C * DELTA)) / (2 * _LAMBDA * n))
    theta = _LAMBDA * fixed + np.sqrt(0.5 / n)
    chance = ever_deviates(0.5, theta * n, first=2)[-1]
    yield ClaimRow("Theorem 4", f"theta is ever crossed, to {len(n):,}", at_most(DELTA, chance))


def theorem5(experiment: Experiment) -> Findings:
    """A smaller bound is crossed. Here: a fair coin's exact quantile, lambda = 0.9 and c = 1."""
    n = np.maximum(_TRIALS, _FIRST)
    tosses = np.round(0.9 * n)
    quantile = stats.binom.isf(DELTA / np.log(n) / 2, tosses, 0.5) - 1 - tosses / 2
    # The term at (1 - lambda) n adds about a third, so two thirds meets the condition on theta.
    yield ClaimRow(
        "Theorem 5",
        f"a smaller theta is crossed {_WINDOW}",
        at_least(DELTA, _crossed_in_window(2 / 3 * quantile)),
        "This is one case, with N = 100 and d = 2. No run reaches every N.",
    )


def lemma6(experiment: Experiment) -> Findings:
    """The tail of a sum's maximum is at most twice a shifted tail of its last value."""
    n = 400
    ratios = []
    for p in (0.1, 0.5):
        spread = math.sqrt(n * p * (1 - p))
        for x in spread * np.array([0.5, 1, 2, 3, 4]):
            ever = ever_outside(p, least=0, most=np.ceil(p * trials(n) + x) - 1)[-1]
            at_end = stats.binom.sf(math.ceil(n * p + x - math.sqrt(2) * spread) - 1, n, p)
            ratios.append(ever / (2 * at_end))
    yield ClaimRow("Lemma 6", "the maximum's tail, over its bound", at_most(1, ratios))


def lemma7(experiment: Experiment) -> Findings:
    """One of many rare events B_k is likely enough, but only if each is likelier than printed."""
    alpha = 10
    k = np.arange(100, 100 * alpha + 1)
    printed = _chance_of_any(DELTA / (2 * k * (alpha - 1)))
    yield ClaimRow("Lemma 7", "some B_k occurs; alpha=10", refuted(at_least(DELTA, printed)))
    corrected = _chance_of_any(2 * DELTA / (k * math.log(alpha)))
    yield ClaimRow(
        "Lemma 7", "it does if P(B_k) = 2 delta/(k ln alpha)", at_least(DELTA, corrected)
    )


def _chance_of_any(chances: Array) -> float:
    """Return the chance that at least one of some independent events occurs."""
    return float(1 - np.prod(1 - chances))


def bernstein(experiment: Experiment) -> Findings:
    """Bernstein's inequality bounds a binomial tail, and so does its closed form."""
    p, n, beta = np.meshgrid([0.001, 0.1, 0.5], [10, 100, 10_000], [1, 3, 10])
    variance = p * (1 - p)
    eps = np.sqrt(2 * beta * variance / n)
    bound = 2 * np.exp(-(eps**2) * n / (2 * (variance + eps / 3)))
    yield ClaimRow(
        "Lemma 8", "a tail, over Bernstein's bound", at_most(1, _tail(p, n, eps) / bound)
    )
    gamma = 2
    eps = np.maximum(math.sqrt(gamma) * eps, gamma / (gamma - 1) * 2 * beta / (3 * n))
    bound = 2 * np.exp(-beta)
    yield ClaimRow("Lemma 9", "a tail, over the closed form", at_most(1, _tail(p, n, eps) / bound))


def _tail(p: Array, n: Array, eps: Array) -> Array:
    """Return P(|S_n - pn| > eps n), where S_n is binomial."""
    below = stats.binom.cdf(np.ceil(n * (p - eps)) - 1, n, p)
    return np.asarray(below + stats.binom.sf(n * (p + eps), n, p))


def theorem10(experiment: Experiment) -> Findings:
    """Equation (4) holds at all times as printed, with c = ln(2 / Theorem 4's c)."""
    n = trials(experiment.horizon)
    log = log_term(n) + math.log(2 / _C)
    chances = []
    for p in (0.5, 0.01):
        root = np.sqrt(2 * _LAMBDA * (1 - p) * log / (p * n))
        linear = _LAMBDA / (_LAMBDA - 1) * 2 * log / (3 * p * n)
        eps = np.maximum(root, linear) + np.sqrt(2 * p * (1 - p) / n)
        chances.append(ever_deviates(p, eps * p * n, first=2)[-1])
    yield ClaimRow(
        "Theorem 10", f"equation (4) is ever crossed, to {len(n):,}", at_most(DELTA, chances)
    )


def binomial_lower_bounds(experiment: Experiment) -> Findings:
    """Lemma 11 bounds a binomial tail from below, and Lemma 19 nearly bounds one of its terms."""
    n = 10_000
    p, eps = np.meshgrid([0.1, 0.5], [0, 0.01, 0.02, 0.05, 0.1])
    successes = np.round((1 + eps) * p * n)
    ratios = _lemma11_bound(n, p, eps) / stats.binom.sf(successes - 1, n, p)
    yield ClaimRow("Lemma 11", "its floor, over a tail; lambda=0.9", at_most(1, ratios))
    ratios = _lemma19_bound(n, p, eps) / stats.binom.pmf(successes, n, p)
    yield ClaimRow(
        "Lemma 19",
        "its floor, over one count's chance",
        refuted(at_most(1, ratios)),
        "Its proof drops the error of Stirling's formula, so it holds only up to a factor near 1.",
    )


def _lemma11_bound(n: int, p: Array, eps: Array) -> Array:
    shifted = eps + np.sqrt(2 * math.pi * (1 - p) / (p * n))
    exponent: Array = shifted**2 * p * n / (2 * 0.9 * (1 - p))
    return np.exp(-exponent)


def _lemma19_bound(n: int, p: Array, eps: Array) -> Array:
    q = 1 - p
    cubic = (p**2 / (2 * q**2) - (2 * math.log(2) - 1.5)) * eps**3 * p * n
    exponent = eps**2 * p * n / (2 * q) + cubic
    return np.asarray(np.exp(-exponent) / np.sqrt(2 * math.pi * p * q * n))


def theorem12(experiment: Experiment) -> Findings:
    """With lambda below 1, a bound at the rate of the iterated logarithm is crossed."""
    variance = _TRIALS * log_term(_TRIALS) / 2
    chance = _crossed_in_window(np.sqrt(0.8 * variance))
    yield ClaimRow("Theorem 12", f"lambda = 0.8 is crossed {_WINDOW}", at_least(DELTA, chance))
    chance = _crossed_in_window(np.sqrt(0.99 * variance))
    yield ClaimRow(
        "Theorem 12",
        "so is lambda = 0.99, in some [N, N^d]",
        out_of_reach(f">= {DELTA}", f"{chance:.2g} at d = 2"),
        "Both rows take a fair coin and c = 0. As lambda nears 1 or c grows, d grows past any run.",
    )
