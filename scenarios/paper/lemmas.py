"""Sabato and Hess's lemmas, computed on small cases."""

import math

import numpy as np
from scipy import stats

from poolstream.agents.elements import Array
from poolstream.agents.rules import VersionSpace
from poolstream.agents.seeds import generator
from poolstream.scenarios.paper.evidence import at_least, at_most, refuted
from poolstream.scenarios.paper.experiment import ClaimRow, Experiment, Findings

_OPEN_MARGIN = 0.35
"""A majority is still open while its chance is within this much of a half."""


def lemma2(experiment: Experiment) -> Findings:
    """Whatever finds a rare success with a fair chance must wait long on average."""
    least = min(
        _least_wait(alpha, p) / (alpha**2 / (4 * p))
        for alpha in np.linspace(0.1, 0.9, 9)
        for p in alpha**4 / np.array([2.01, 10, 100])
    )
    yield ClaimRow("Lemma 2", "the best E[I], over a^2/4p", at_least(1, least))


def _least_wait(alpha: float, p: float) -> float:
    """Return E[I] for the best I: the first success if it comes early enough, and else 0."""
    early = np.arange(1, math.floor(math.log1p(-alpha) / math.log1p(-p)) + 1)
    return float(early @ stats.geom.pmf(early, p))


def lemma5(experiment: Experiment) -> Findings:
    """Few permutations lie near a given one. The lemma's last claim is false."""
    near = _near_entries(distance=10)
    yield ClaimRow(
        "Lemma 5", "|Phi| <= (4d/l)^t; t = 1, l = 1000", at_most(0.04, near.mean(axis=1))
    )
    share = near[near[:, 500]].any(axis=0).mean()
    yield ClaimRow("Lemma 5", "|L| <= (8d/l)^2t", refuted(at_most(0.0064, share)))


def _near_entries(distance: int) -> Array:
    """Return Phi(Z) for each rank of Z among 1,000, as a row of booleans.

    With t = t' = 1 a permutation is its first entry, and Phi(Z) the entries within d of Z's rank.
    """
    return np.abs(np.arange(1, 1001) - np.arange(0.5, 1000)[:, None]) < distance


def lemma8(experiment: Experiment) -> Findings:
    """After half of 10,001 tosses of a fair coin, the majority is usually still in doubt."""
    heads = np.arange(5001)
    majority = stats.binom.sf(5000 - heads, 5001, 0.5)
    is_open = np.abs(majority - 0.5) <= _OPEN_MARGIN
    chance = stats.binom.pmf(heads[is_open], 5000, 0.5).sum()
    yield ClaimRow("Lemma 8", "a majority is still open half way", at_least(0.68, chance))


def lemma14(experiment: Experiment) -> Findings:
    """A label cuts no more pairs of hypotheses when it comes later, on random classes."""
    rng = generator(experiment.seed, "classes")
    classes = len(experiment.seeds(100))
    violations = 0
    for _ in range(classes):
        space = VersionSpace(rng.integers(2, size=(24, 8)), eps=0.15)
        *labels, new = [(x, space.hypotheses[0, x]) for x in rng.permutation(8)[:4].tolist()]
        early, late = [
            space.graph(known).size() - space.graph([*known, new]).size()
            for known in (labels[:1], labels)
        ]
        violations += not early >= late >= 0
    yield ClaimRow(
        "Lemma 14", f"f is monotone and submodular; violations in {classes}", at_most(0, violations)
    )
