"""Studies whose outcomes are drawn from known laws, so that thousands cost little."""

from dataclasses import replace
from functools import cache

import numpy as np

from poolstream.scenarios import Metric, Results, Scenario, Study, Trial
from poolstream.scenarios.studies.records import Asked
from poolstream.scenarios.studies.runner import replicate_until_answered
from poolstream.sim.demo import highest, uniform
from poolstream.sim.study.summary import Unit

SECONDS = {"first": 2, "pool": 20, "lookahead": 30, "quantile": 45, "swap": 65, "secretary": 200}


class Scored(Scenario):
    outcome = Metric("score", limit=1, unit=Unit.SHARE)

    def trial(self, seed):
        return Trial(highest, uniform, lambda output: 0.5)


@cache
def one_run(agents):
    return Study(Scored, agents=agents, pool_size=20, budget=2, runs=1, jobs=1).results()


class MadeUp:
    """Stands in for a `Runner`. Each law is a function `(rng, n)` of an agent's outcomes."""

    def __init__(self, laws, seed=0, **asked):
        real = one_run(",".join(laws))
        self.manifest = replace(real.manifest, effort=Asked(**asked))
        self.done = {}
        self._rng = np.random.default_rng(seed)
        self._laws = laws
        self._runs = [
            replace(run, costs=replace(run.costs, duration=SECONDS[run.agent]), random_curve=[])
            for run in real.done[0, 0]
        ]

    def fill(self, cells, indices):
        new = indices[len(self.done) :]
        drawn = {name: law(self._rng, len(new)).clip(0, 1) for name, law in self._laws.items()}
        for place, index in enumerate(new):
            self.done[0, index] = [
                replace(run, run=index, outcomes={"score": drawn[run.agent][place]})
                for run in self._runs
            ]


def fixed(laws, runs, seed=0, margin=None):
    runner = MadeUp(laws, seed, margin=margin)
    runner.fill([0], range(runs))
    return Results(runner.manifest, runner.done)


def until_clear(laws, seed=0, margin=None, max_runs=3000):
    runner = MadeUp(laws, seed, margin=margin, until_clear=True)
    replicate_until_answered(runner, max_runs)
    return Results(runner.manifest, runner.done)


def normal(mean, deviation=0.01):
    return lambda rng, n: rng.normal(mean, deviation, n)


def collapsing(share, mean=0.8, loss=0.35, deviation=0.02):
    return lambda rng, n: rng.normal(mean, deviation, n) - loss * (rng.random(n) < share)


KINDS = {
    "normal": (normal(0.8, 0.04), 0.8),
    "skewed": (lambda rng, n: rng.lognormal(0, 1, n) / 1000, np.exp(0.5) / 1000),
    "20% collapse": (collapsing(0.2), 0.8 - 0.35 * 0.2),
    "10% collapse": (collapsing(0.1), 0.8 - 0.35 * 0.1),
    "5% collapse": (collapsing(0.05), 0.8 - 0.35 * 0.05),
    "5% succeed": (lambda rng, n: 1.0 * (rng.random(n) < 0.05), 0.05),
}
"""Kinds of outcome, each with its mean."""
