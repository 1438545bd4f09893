"""Sabato and Hess's algorithms: each has the pool's law, at the cost that the paper gives."""

import math
from itertools import permutations

import numpy as np

from poolstream.agents import General, NoWait, Secretary, Wait, theory
from poolstream.scenarios.paper import small_problem
from poolstream.scenarios.paper.evidence import holds, mean_is, mean_is_at_most
from poolstream.scenarios.paper.experiment import ClaimRow, Experiment, Findings
from poolstream.sim.demo import highest


def wait(experiment: Experiment) -> Findings:
    """Algorithm 1 waits for each of the pool's picks to come again."""
    yield ClaimRow("Algorithm 1", "wait is exact", experiment.exactness(Wait))
    cost = 4.0
    for output, chance in small_problem.pool_law(pool_size=4, budget=3).items():
        cost += chance * sum(1 / small_problem.CHANCES[x] for x, _ in output)
    agent = Wait(small_problem.rule, pool_size=4, budget=3)
    observed = experiment.observed(agent, 1000, small_problem.stream)
    yield ClaimRow("Algorithm 1", "it needs m + E sum 1/P(x) elements", mean_is(cost, observed))


def nowait(experiment: Experiment) -> Findings:
    """Algorithm 2 buys a response for the whole pool."""
    yield ClaimRow("Algorithm 2", "nowait is exact", experiment.exactness(NoWait))
    runs = experiment.runs(NoWait(highest, pool_size=20, budget=5), 30)
    yield ClaimRow(
        "Algorithm 2", "it selects all m = 20", mean_is(20, [run.selected for run in runs])
    )


def general(experiment: Experiment) -> Findings:
    """Algorithm 3 redraws the pool until the rule picks the newest element."""
    yield ClaimRow("Theorem 3", "general is exact", experiment.exactness(General))
    observed = experiment.observed(General(highest, pool_size=4, budget=1), 1000)
    yield ClaimRow("Theorem 4", "one pick needs m^2 elements; m=4", mean_is(16, observed))
    agent = General(small_problem.rule, pool_size=4, budget=3)
    observed = experiment.observed(agent, 1000, small_problem.stream)
    yield ClaimRow(
        "Theorem 4",
        "its bound, cut at 1,000; m=4, q=3",
        mean_is_at_most(theory.general_bound(4, 3), np.minimum(observed, 1000)),
    )


def secretary(experiment: Experiment) -> Findings:
    """The secretary's chance of success is as corrected, and Algorithm 6 is exact."""
    wins = []
    for order in permutations(range(8)):
        records = (x for x in order[3:] if x > max(order[:3]))
        wins.append(next(records, None) == 7)
    measured = np.mean(wins)
    predicted = theory.success_probability(8, cutoff=4)
    yield ClaimRow(
        "Section 5.2.1",
        "p_s, corrected; n=8, M=4",
        holds(f"{predicted:.5f}", f"{measured:.5f}", math.isclose(predicted, measured)),
    )
    for strategy in ("classic", "last", "precog"):
        evidence = experiment.exactness(Secretary, strategy=strategy)
        yield ClaimRow("Theorem 10", f"secretary, {strategy}, is exact", evidence)


def secretary_costs(experiment: Experiment) -> Findings:
    """Each secretary strategy observes and selects as many elements as Theorem 11 says."""
    for strategy, count in (("classic", 600), ("last", 150), ("precog", 600)):
        agent = Secretary(highest, pool_size=20, budget=5, strategy=strategy)
        runs = experiment.runs(agent, count)
        yield ClaimRow(
            "Theorem 11",
            f"{strategy}: mq/p_s elements; m=20, q=5",
            mean_is(agent.cost().observed, [run.observed for run in runs]),
        )
        yield ClaimRow(
            "Theorem 11",
            f"{strategy}: q/sr selections",
            mean_is(agent.cost().selected, [run.selected for run in runs]),
        )
