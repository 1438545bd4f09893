"""This project's claims for swap and lookahead, which docs/proofs.md proves."""

import numpy as np

from poolstream.agents import Lookahead, Swap, Wait, theory
from poolstream.scenarios.paper.evidence import ClaimRow, chance_is, holds, mean_is, mean_is_below
from poolstream.scenarios.paper.experiment import Experiment, Findings, positions
from poolstream.sim import Table
from poolstream.sim.demo import highest


def swap(experiment: Experiment) -> Findings:
    """Swap is exact, and the length W of each wait has the distribution that theory gives."""
    yield ClaimRow("poolstream", "swap is exact", experiment.exactness(Swap))
    runs = experiment.runs(Swap(highest, pool_size=20, budget=5), 1000)
    waits = np.diff([positions(run) for run in runs], prepend=20)
    yield ClaimRow(
        "poolstream",
        "its mean wait, cut at 200; m=20",
        mean_is(theory.swap_wait_truncated_mean(20, 200), np.minimum(waits, 200).mean(axis=1)),
    )
    yield ClaimRow(
        "poolstream", "P(W > 60)", chance_is(theory.swap_wait_survival(20, 60), waits[:, -1] > 60)
    )


def lookahead(experiment: Experiment) -> Findings:
    """Lookahead is exact at any reach, and halves swap's cost."""
    yield ClaimRow("poolstream", "lookahead is exact", experiment.exactness(Lookahead))
    yield ClaimRow(
        "poolstream", "lookahead is exact at reach 2", experiment.exactness(Lookahead, reach=2)
    )
    observed = experiment.observed(Lookahead(highest, pool_size=20, budget=5), 1000)
    yield ClaimRow(
        "poolstream",
        "it needs about mq/2; m=20, q=5",
        mean_is(theory.lookahead_mean(20, 5), observed),
    )


def ordered_bound(experiment: Experiment) -> Findings:
    """The lower bound for agents that pick in order is attained, and needs untied scores."""
    earliest = min(experiment.observed(Lookahead(highest, pool_size=4, budget=1, reach=0), 1000))
    yield ClaimRow(
        "poolstream",
        "at reach 0 its earliest pick is element m=4",
        holds("4", str(earliest), earliest == 4),
    )
    ratings = Table(np.arange(5), np.zeros(5))
    observed = experiment.observed(Wait(highest, pool_size=20, budget=5), 1000, ratings)
    yield ClaimRow(
        "poolstream",
        "with ties, wait beats m(q+1) - 1; m=20, q=5",
        mean_is_below(theory.ordered_lower_bound(20, 5), observed),
    )
