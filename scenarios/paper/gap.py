"""Sabato and Hess's Theorems 6, 7 and 9: what a stream must pay, and what foresight saves."""

import numpy as np
from scipy import stats

from poolstream.agents import Pool, Swap, theory
from poolstream.agents.estimate import TwoSampleTest
from poolstream.agents.seeds import generator
from poolstream.scenarios.paper.evidence import (
    LEVEL,
    chance_is,
    geometric_mean_is,
    holds,
    mean_is,
    out_of_reach,
)
from poolstream.scenarios.paper.experiment import Chart, ClaimRow, Experiment, Findings, positions
from poolstream.scenarios.paper.permutations import (
    KIND_CHANCES,
    Foreseer,
    is_mixed,
    theorem6_rule,
    theorem6_stream,
    theorem9_stream,
)
from poolstream.sim import simulate

_BUDGETS = (2, 3, 4, 5)
_OUTSIDE_CONDITIONS = (
    "These runs lie outside the conditions of Theorems 6 and 7, which need a large q and m >="
    f" 16 q^2 ln(4q) + 1: {theory.theorem6_least_pool(2)} at q=2, and"
    f" {theory.theorem6_least_pool(5):,} at q=5. They show one agent's growth, not that every"
    " stream agent must share it."
)
_LEAST_OF_EACH_KIND = [6, 1, 6, 1, 1]
"""A good pool of 24 for Theorem 9 holds 6 of each base, one of each permutation, and a star."""


def good_pools(experiment: Experiment) -> Findings:
    """One of Theorem 6's pools is good, holding just one permutation, with a constant chance."""
    good = experiment.measure("success", "theorem6", "pool", 1000)
    yield ClaimRow("Theorem 6", "a pool is good; m=8", chance_is((7 / 8) ** 7, good))


def growth(experiment: Experiment) -> Findings:
    """The paper's headline: on the same pools, a stream's cost soars with q and foresight's not."""
    m = 16
    stream = theorem6_stream(m)
    swap = []
    for q in _BUDGETS:
        runs = experiment.runs(Swap(theorem6_rule(q), m, q), 300, stream)
        swap.append([run.observed for run in runs])
        last_waits = [run.observed - positions(run)[-2] for run in runs if is_mixed(run.output)]
        yield ClaimRow(
            "Theorem 6",
            f"swap's wait for the permutation; m={m}, q={q}",
            geometric_mean_is(theory.theorem6_last_wait(m, q), last_waits),
        )
    bound = theory.theorem6_lower_bound(m, q)
    yield ClaimRow(
        "Theorem 6",
        f"streams need exp(q) elements; q={q}",
        out_of_reach(f">= {bound:.1g}", f"swap: {np.mean(swap[-1]):,.0f}"),
        _OUTSIDE_CONDITIONS,
    )
    foresight = [
        experiment.observed(Foreseer(theorem6_rule(q), m, q), 1500, stream) for q in _BUDGETS
    ]
    for place in (0, -1):
        q = _BUDGETS[place]
        yield ClaimRow(
            "Theorem 7",
            f"foresight stays under m^2; m={m}, q={q}",
            mean_is(theory.theorem7_mean(m, q), foresight[place]),
        )
    yield Chart(
        name="gap",
        title=f"Sabato and Hess's gap: a stream against foresight, with a pool of {m}",
        x_label="budget, q (labels)",
        y_label="mean elements observed",
        xs=_BUDGETS,
        lines={"swap": np.mean(swap, axis=1), "foresight": np.mean(foresight, axis=1)},
        guides={
            "swap, theory": [theory.theorem6_swap_mean(m, q) for q in _BUDGETS],
            "foresight, theory": [theory.theorem7_mean(m, q) for q in _BUDGETS],
        },
        errors=[stats.sem(swap, axis=1), stats.sem(foresight, axis=1)],
        caption=f"Bars are standard errors. Every response is 0. {_OUTSIDE_CONDITIONS}",
        log="y",
    )


def foresight_cost(experiment: Experiment) -> Findings:
    """A good pool costs m^2 + 1. The smallest pool has the least spread, so it best shows the 1."""
    agent = Foreseer(theorem6_rule(budget=2), pool_size=3, budget=2)
    runs = experiment.runs(agent, 12_000, theorem6_stream(pool_size=3))
    observed = [run.observed for run in runs if is_mixed(run.output)]
    yield ClaimRow("Theorem 7", "a good pool costs m^2 + 1, not m^2; m=3", mean_is(10, observed))


def foresight_law(experiment: Experiment) -> Findings:
    """The picks of Theorem 7's agent cannot be told from the pool's."""
    stream = theorem6_stream(pool_size=12, positives=0.3)
    rule = theorem6_rule(budget=4)
    test = TwoSampleTest(["pick 1", "pick 2", "pick 3", "pick 4"], alpha=LEVEL)
    seeds = experiment.seeds(4000)
    for even, odd in zip(seeds[::2], seeds[1::2], strict=False):
        pool = simulate(Pool(rule, pool_size=12, budget=4), stream, seed=even)
        foreseer = simulate(Foreseer(rule, pool_size=12, budget=4), stream, seed=odd)
        test.update([x for x, _ in pool.output], [x for x, _ in foreseer.output])
    measured = f"p = {test.p_value:.2g} in {test.count:,} pairs"
    yield ClaimRow(
        "Theorem 7", "its agent is exact", holds("the pool's law", measured, not test.rejected_at)
    )


def two_permutations(experiment: Experiment) -> Findings:
    """On Theorem 9's pools, which hold two permutations, foresight does not help."""
    good = []
    for seed in experiment.seeds(3000):
        pool = theorem9_stream.take(generator(seed, "pool"), 0, 24).values
        good.append(all(np.bincount(pool.astype(int), minlength=5) >= _LEAST_OF_EACH_KIND))
    yield ClaimRow("Theorem 9", "a pool is good; m=24", chance_is(_chance_of_a_good_pool(), good))
    observed = experiment.measure("observed", "theorem9", "swap", 60)
    bound = theory.theorem9_lower_bound(24, 8)
    yield ClaimRow(
        "Theorem 9",
        "foresight needs exp(q) too; m=24, q=8",
        out_of_reach(f">= {bound:.1g}", f"swap: {observed.mean():,.0f}"),
        "The theorem needs a large q, and its proof needs nearly every pool to be good. This run"
        " has neither.",
    )


def _chance_of_a_good_pool() -> float:
    # Beyond the least of each kind, 9 elements are left to share out among the five.
    spare = np.array([counts for counts in np.ndindex((10,) * 5) if sum(counts) == 9])
    return float(stats.multinomial.pmf(spare + _LEAST_OF_EACH_KIND, 24, KIND_CHANCES).sum())
