"""This project's claims for swap and lookahead, which docs/proofs.md proves."""

import numpy as np
from scipy import stats

from poolstream.agents import Lookahead, Secretary, Swap, Wait, theory
from poolstream.scenarios.paper.evidence import (
    LEVEL,
    chance_is,
    holds,
    mean_is,
    mean_is_below,
)
from poolstream.scenarios.paper.experiment import Chart, ClaimRow, Experiment, Findings, positions
from poolstream.sim import Table
from poolstream.sim.demo import highest


def swap(experiment: Experiment) -> Findings:
    """Swap is exact, and the length W of each wait has the distribution that theory gives."""
    yield ClaimRow("poolstream", "swap is exact", experiment.exactness(Swap))
    runs = experiment.runs(Swap(highest, pool_size=20, budget=5), 1000)
    waits = np.diff([positions(run) for run in runs], prepend=20)
    yield ClaimRow("poolstream", "its mean wait is m; m=20", mean_is(20, waits.mean(axis=1)))
    last = theory.swap_wait_survival(20, 60, done=4)
    yield ClaimRow("poolstream", "P(W > 60) in round 5", chance_is(last, waits[:, -1] > 60))


def tail(experiment: Experiment) -> Findings:
    """A whole run of swap has the tail that theory gives, far below the secretary algorithm's."""
    limit = theory.swap_run_quantile(100, 10, 0.99)
    ours = np.array(experiment.observed(Swap(highest, pool_size=100, budget=10), 1000))
    yield ClaimRow(
        "poolstream",
        f"P(a run is over {limit:,}); m=100, q=10",
        chance_is(0.01, ours > limit),
    )
    theirs = np.array(experiment.observed(Secretary(highest, pool_size=100, budget=10), 300))
    counts = [np.bincount(runs > limit, minlength=2) for runs in (ours, theirs)]
    is_lighter = stats.fisher_exact(counts, alternative="greater").pvalue < LEVEL
    yield ClaimRow(
        "poolstream",
        "the secretary algorithm's runs are longer",
        holds("> swap's", f"{np.mean(theirs > limit):.3f} over {limit:,}", is_lighter),
    )
    elements = np.arange(0, max(ours.max(), theirs.max()), 25)
    yield Chart(
        name="tail",
        title="The tail of a whole run, at m=100 and q=10",
        x_label="elements observed",
        y_label="share of runs that observe more",
        xs=elements,
        lines={
            "swap": stats.ecdf(ours).sf.evaluate(elements),
            "secretary": stats.ecdf(theirs).sf.evaluate(elements),
        },
        guides={"one run in 100": 0.01},
        caption=f"Both are exact. Theory has 99% of swap's runs within {limit:,} elements.",
        log="y",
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
