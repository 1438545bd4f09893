"""Gavaldà's section 4: the estimators hold at all times, and what that costs.

As in the paper, eps is an estimator's bound on its relative error, and delta is the chance that the
bound ever fails.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import stats

from poolstream.agents.elements import Array
from poolstream.agents.estimate import (
    Estimator,
    FrequencyEstimator,
    StoppingRule,
    ThreePhaseEstimator,
    UnionBound,
)
from poolstream.agents.estimate.gavalda import LAMBDA
from poolstream.agents.seeds import generator
from poolstream.scenarios.paper.evidence import LEVEL, at_most, holds, refuted
from poolstream.scenarios.paper.experiment import Chart, ClaimRow, Experiment, Findings
from poolstream.scenarios.paper.random_walks import (
    DELTA,
    CountedFrequency,
    CountedUnion,
    FromCounts,
    ever_deviates,
    ever_outside,
    ever_wrong,
    log_log,
    log_term,
    trials,
)

_RARE_CHANCE = 1e-4
_EARLY_TRIALS = 2000
_LOW_VARIANCE = stats.beta(10, 30)


def equation7(experiment: Experiment) -> Findings:
    """Equation (7) fails as printed where successes are rare, and our correction does not."""
    deltas = [1e-6, 1e-5, 1e-4, 1e-3, 1e-2, DELTA]
    printed = {c: [_printed_failure(delta, c) for delta in deltas] for c in (3, 10)}
    yield ClaimRow(
        "Theorem 13",
        "equation (7) errs; p=0.0001, c=10",
        refuted(at_most(1e-3, printed[10][3])),
        "Equation (7) bounds the error relative to the estimate, so an early first success breaks"
        " it. The later rows use this project's correction.",
    )
    corrected = [
        ever_wrong(CountedFrequency(delta=delta), _RARE_CHANCE, _EARLY_TRIALS)[-1]
        for delta in deltas
    ]
    yield ClaimRow("Theorem 13", "corrected, it errs in the same case", at_most(1e-3, corrected[3]))
    yield Chart(
        name="equation7",
        title="Gavaldà's equation (7) as printed, when one trial in 10,000 succeeds",
        x_label="delta: the chance of an error that was asked for",
        y_label=f"chance of an error in {_EARLY_TRIALS:,} trials",
        xs=deltas,
        lines={
            "corrected": corrected,
            "as printed, c = 3": printed[3],
            "as printed, c = 10": printed[10],
        },
        guides={"delta": deltas},
        caption="A correct estimator stays under the dotted line. The chances are exact. The"
        " printed formula has lambda = 1.5, and only its errors on the high side are counted.",
    )


def _printed_failure(delta: float, c: float) -> float:
    """Return the chance that an early estimate is above (1 + eps) p, with equation (7)'s eps."""
    lam = 1.5
    n = trials(_EARLY_TRIALS)[:, None]
    log = log_term(n, delta) + c
    mean = np.arange(1, 50) / n
    eps = _printed_eps(mean, alpha=2 * lam * log / n, beta=lam / (lam - 1) * 2 * log / (3 * n))
    most_successes = (mean <= (1 + eps) * _RARE_CHANCE).sum(axis=1)
    return float(ever_outside(_RARE_CHANCE, least=0, most=most_successes)[-1])


def _printed_eps(mean: Array, alpha: Array, beta: Array) -> Array:
    """Equation (7)."""
    root = (alpha + np.sqrt(alpha**2 + 4 * mean * alpha)) / 2
    return np.asarray(np.maximum(root, beta) / mean)


def coverage(experiment: Experiment) -> Findings:
    """The frequency estimator ever errs with a chance of at most delta."""
    last = experiment.horizon
    wrong = {p: ever_wrong(CountedFrequency(), p, last) for p in (0.5, 0.01)}
    for p, chances in wrong.items():
        yield ClaimRow(
            "Theorem 13", f"it ever errs, to {last:,}; p={p}", at_most(DELTA, chances[-1])
        )
    ordinary = ever_deviates(0.5, stats.norm.isf(DELTA / 2) * np.sqrt(trials(last)) / 2)
    looks = np.unique(np.geomspace(100, last, 100).astype(int))
    yield Chart(
        name="coverage",
        title="Gavaldà's Theorem 13: the chance of having been wrong at any trial so far",
        x_label="trials",
        y_label="chance of an error so far",
        xs=looks,
        lines={
            "Gavaldà, p = 0.5": wrong[0.5][looks - 1],
            "Gavaldà, p = 0.01": wrong[0.01][looks - 1],
            "an ordinary 95% interval, p = 0.5": ordinary[looks - 1],
        },
        guides={"delta": DELTA},
        caption="Each is read after every trial, and the chances are exact. Gavaldà's estimator"
        " spends little of its delta, which is why it is wider than this project's default.",
    )


def rate(experiment: Experiment) -> Findings:
    """Its eps falls at the rate of the iterated logarithm, and the union bound's does not.

    The check starts at a million trials, where terms of order 1/n have faded from both bounds.
    """
    sizes = 10.0 ** np.arange(6, 17)
    ours = _eps_over_rate(CountedFrequency(), sizes)
    yield ClaimRow(
        "Theorem 13",
        "eps over the ln ln rate, n = 10^6 to 10^16",
        holds("does not grow", f"{ours[0]:.2f} to {ours[-1]:.2f}", max(ours) <= ours[0]),
    )
    union = _eps_over_rate(CountedUnion(), sizes)
    yield ClaimRow(
        "Section 3.1",
        "the same for the union bound",
        holds("grows", f"{union[0]:.2f} to {union[-1]:.2f}", all(np.diff(union) > 0)),
    )
    doubling = _eps_over_rate(CountedFrequency(lam=2), sizes)
    yield Chart(
        name="rate",
        title="The iterated-logarithm rate against the union bound, at p = 0.1",
        x_label="trials, n",
        y_label="eps, as a multiple of the rate",
        xs=sizes,
        lines={
            f"Gavaldà, lambda = {LAMBDA}": ours,
            "Gavaldà, lambda = 2": doubling,
            "union bound": union,
        },
        guides={"the rate": 1},
        caption="The rate is sqrt(2 (1-p) (ln(1/delta) + ln ln n) / (pn)). Each point is the worst"
        " from n to 2n, at a sample mean of p. Gavaldà's multiple tends to lambda, but only as"
        " ln ln n outgrows the constants.",
        log="x",
    )


def _eps_over_rate(estimator: FromCounts, sizes: Array) -> Array:
    """Return the worst ratio from each size to its double, which takes in an epoch's start."""
    p = 0.1
    n = np.outer(sizes, np.geomspace(1, 2, 200)).round()
    eps = [[estimator.at(p * count, int(count)).relative_error for count in row] for row in n]
    best_rate = np.sqrt(2 * (1 - p) * log_term(n) / (p * n))
    return np.asarray(np.max(eps / best_rate, axis=1))


def price(experiment: Experiment) -> Findings:
    """Being right at all times takes about ln ln n times the trials of being right once."""
    goals = np.array([0.2, 0.1, 0.05, 0.02])
    runs = []
    for seed in experiment.seeds(20, least=3):
        values = generator(seed, "trials").random(4 * 10**6) < 0.1
        once = [_trials_until(StoppingRule(eps=goal), values, goal) for goal in goals]
        runs.append([once])
        for estimator in (FrequencyEstimator(), UnionBound()):
            runs[-1].append([_trials_until(estimator, values, goal) for goal in goals])
    one_shot, anytime, union = np.mean(runs, axis=0)
    ratios = anytime / one_shot
    limits = log_log(anytime)
    yield ClaimRow(
        "Section 2",
        "trials to 2%, over a one-shot's; p=0.1",
        holds(
            f"1 to ln ln n = {limits[-1]:.2f}", f"{ratios[-1]:.2f}", 1 < ratios[-1] <= limits[-1]
        ),
        'The one-shot estimator is Dagum, Karp, Luby and Ross\'s. The paper says "about log log",'
        " and this row takes the constant to be 1.",
    )
    yield Chart(
        name="price",
        title="The price of being right at all times, at p = 0.1",
        x_label="relative error to reach (%)",
        y_label="trials, as a multiple of the one-shot's",
        xs=100 * goals,
        lines={"Gavaldà": ratios, "union bound": union / one_shot},
        guides={"ln ln n": limits, "one-shot": 1},
        caption=f"Means of {len(runs)} streams. The one-shot rule, Dagum, Karp, Luby and Ross's,"
        f" must know the error first, and takes from {one_shot[0]:,.0f} to {one_shot[-1]:,.0f}"
        " trials.",
        log="x",
    )


def _trials_until(estimator: Estimator, values: Array, goal: float) -> int:
    """Feed an estimator further values, 1% more at a time, until its eps meets a goal."""
    while estimator.relative_error > goal * (1 + 1e-9) and estimator.count < len(values):
        estimator.update(values[estimator.count : int(1.01 * estimator.count) + 1])
    return estimator.count


def three_phase_coverage(experiment: Experiment) -> Findings:
    """The three-phase estimator seldom errs, when read at each trial to 100 and each 5% more."""
    looks = np.union1d(np.arange(1, 100), np.geomspace(100, 50_000, 128).astype(int))
    seeds = experiment.seeds(300)
    truth = _LOW_VARIANCE.mean()
    wrong = 0
    for seed in seeds:
        readings = _readings(ThreePhaseEstimator(), seed, looks)
        wrong += any(abs(estimate - truth) > eps * truth for estimate, eps in readings)
    test = stats.binomtest(wrong, len(seeds), DELTA, alternative="greater")
    yield ClaimRow(
        "Theorem 14",
        f"it errs in {len(looks)} looks; Beta(10, 30)",
        holds(f"<= {DELTA}", f"{wrong} of {len(seeds):,} streams", test.pvalue > LEVEL),
    )


def three_phase_gain(experiment: Experiment) -> Findings:
    """At a low variance, the three-phase estimator is narrower than the frequency estimator."""
    looks = np.geomspace(100, 10**6, 500).round().astype(int)
    seeds = experiment.seeds(20, least=3)

    def mean_eps(kind: type[Estimator]) -> Array:
        streams = [[eps for _, eps in _readings(kind(), seed, looks)] for seed in seeds]
        return np.asarray(np.mean(streams, axis=0))

    frequency = mean_eps(FrequencyEstimator)
    three_phase = mean_eps(ThreePhaseEstimator)
    ratio = three_phase[-1] / frequency[-1]
    mean = _LOW_VARIANCE.mean()
    ideal = _LOW_VARIANCE.std() / math.sqrt(mean * (1 - mean))
    worst = LAMBDA * ideal
    yield ClaimRow(
        "Theorem 14",
        "its eps over Theorem 13's, at n = 10^6",
        holds(f"{ideal:.3f} to {worst:.3f}", f"{ratio:.3f}", ideal <= ratio <= worst),
        "The gain should be the standard deviation over a coin's of the same mean, within lambda.",
    )
    yield Chart(
        name="three-phase",
        title="Gavaldà's Theorem 14: the gain from a low variance, on Beta(10, 30)",
        x_label="trials",
        y_label="eps: the bound on the relative error",
        xs=looks,
        lines={"frequency estimator": frequency, "three-phase estimator": three_phase},
        guides={"the first, scaled to the true standard deviation": ideal * frequency},
        caption=f"Means of {len(seeds)} streams. The two agree until phase 2 bounds the variance"
        " below a coin's. The steps are the ends of epochs.",
    )


def _readings(estimator: Estimator, seed: int, looks: Array) -> Iterator[tuple[float, float]]:
    """Yield the estimate and its eps at each look along one stream of low variance."""
    values = _LOW_VARIANCE.rvs(looks[-1], random_state=generator(seed, "trials"))
    for part in np.split(values, looks[:-1]):
        estimator.update(part)
        yield estimator.pair
