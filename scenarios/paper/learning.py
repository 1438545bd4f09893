"""Sabato and Hess's Theorems 12, 13, 15 and 16: what utility rules and active learners must pay."""

import math
from bisect import bisect_left

import numpy as np

from poolstream.agents import Swap, theory
from poolstream.agents.elements import Array
from poolstream.agents.rules import VersionSpace
from poolstream.agents.seeds import generator
from poolstream.scenarios.paper.evidence import (
    chance_is,
    holds,
    mean_is,
    mean_is_at_most,
    mean_is_below,
    out_of_reach,
)
from poolstream.scenarios.paper.experiment import ClaimRow, Experiment, Findings
from poolstream.scenarios.paper.paths import Example1
from poolstream.scenarios.paper.thresholds import fewest_labels, thresholds
from poolstream.scenarios.report.wording import number
from poolstream.sim import Table, simulate

_BELOW_Q = "These sizes meet the theorem's conditions, but its bound is below q, so says nothing."
_POINTS = 128
_EPS = 0.02


def theorem12(experiment: Experiment) -> Findings:
    """The lower bound for utility rules, where the picks' order matters."""
    bound = theory.theorem12_lower_bound(104, 8)
    yield from _path_claims(experiment, 12, m=104, q=8, symbols=15, bound=bound)


def theorem13(experiment: Experiment) -> Findings:
    """The lower bound for utility rules, on a binary tree."""
    bound = theory.theorem13_lower_bound(67, 4)
    yield from _path_claims(experiment, 13, m=67, q=4, symbols=32, bound=bound)


def theorem16(experiment: Experiment) -> Findings:
    """The lower bound for active learning, on the hypotheses of Example 1."""
    example = Example1(bits=8, window=3)
    distinct = len({example.labels(hypothesis).tobytes() for hypothesis in range(256)})
    yield ClaimRow(
        "Example 1", "2^q hypotheses, corrected; q=8", holds("256", str(distinct), distinct == 256)
    )
    yield from _path_claims(
        experiment,
        16,
        m=641,
        q=16,
        symbols=111,
        bound=theory.theorem16_lower_bound(641, 16),
        count=200,
        note="This run, at q=16 and without padding, lies outside the theorem's conditions: q > 22"
        " and m >= 8 q^2 ln(2q).",
    )


def _path_claims(
    experiment: Experiment,
    theorem: int,
    *,
    m: int,
    q: int,
    symbols: int,
    bound: float,
    count: int = 500,
    note: str = _BELOW_Q,
) -> Findings:
    """Check one of the scenarios of `paths.py`, whose default sizes are m, q and `symbols`."""
    source = f"Theorem {theorem}"
    scenario = f"theorem{theorem}"
    # The chance that a pool holds all q symbols of the path, by inclusion and exclusion.
    chance = sum((-1) ** k * math.comb(q, k) * (1 - k / symbols) ** m for k in range(q + 1))
    followed = experiment.measure("success", scenario, "pool", count)
    yield ClaimRow(source, f"a pool of {m} follows the path", chance_is(chance, followed))
    observed = experiment.measure("observed", scenario, "in-order", count)
    yield ClaimRow(source, "waiting in order needs qn", mean_is(q * symbols, observed))
    observed = experiment.measure("observed", scenario, "lookahead", count // 4)
    evidence = out_of_reach(f">= {number(bound)}", f"lookahead: {number(observed.mean())}")
    yield ClaimRow(source, "no agent beats the bound", evidence, note)


def theorem15(experiment: Experiment) -> Findings:
    """Swap learns a threshold. The pool and the budget are ample, so that every run certifies."""
    rule = VersionSpace(thresholds(_POINTS), _EPS)
    agent = Swap(rule, pool_size=500, budget=_POINTS)
    worst = 0.0
    labels = []
    random_labels = []
    for seed in experiment.seeds(400):
        rng = generator(seed, "truth")
        truth = rule.hypotheses[rng.integers(_POINTS + 1)]
        output = simulate(agent, Table(np.arange(_POINTS), truth), seed=seed).output
        errors = (rule.hypotheses[rule.survivors(output)] != truth).mean(axis=1)
        worst = max(worst, *errors)
        labels.append(len(output))
        random_labels.append(_labels_at_random(rule, truth, rng))
    yield ClaimRow(
        "Theorem 15",
        "a certified error is below 2 eps",
        holds(f"< {2 * _EPS:g}", f"{worst:.3f} at most", worst < 2 * _EPS),
    )
    best = fewest_labels(_POINTS, _EPS)
    yield ClaimRow(
        "Theorem 15",
        f"labels <= ln|H| times the optimum of {number(best)}",
        mean_is_at_most(math.log(_POINTS + 1) * best, labels),
        "The theorem gives no constant, and this row takes it to be 1. The optimum is the least"
        " mean of any learner that may ask for any point.",
    )
    yield ClaimRow(
        "Theorem 15",
        f"labels, less the {number(float(np.mean(random_labels)))} of random picks",
        mean_is_below(0, np.subtract(labels, random_labels)),
    )


def _labels_at_random(rule: VersionSpace, truth: Array, rng: np.random.Generator) -> int:
    """Return how many distinct points, in a random order, it takes to certify the error."""
    history = [(x, truth[x]) for x in rng.permutation(len(truth)).tolist()]
    return bisect_left(range(len(history)), True, key=lambda n: rule.certified(history[:n]))
