"""The ratios in docs/horizon.md: `python -m tests.benchmarks.horizon`."""

from itertools import islice

import numpy as np
from scipy import stats

from poolstream.agents import Dynamic, First, Kleinberg, Paced, Rolling
from poolstream.sim import Sampler, simulate
from poolstream.sim.demo import highest
from tests.drivers import elements

LAWS = {"Uniform": stats.uniform(), "Exponential": stats.expon(), "Lognormal": stats.lognorm(1)}


def picked(agent, runs, stream):
    """The positions of each run's picks."""
    played = (simulate(agent, stream, seed=seed, horizon=agent.pool_size) for seed in range(runs))
    return np.array([[event.element for event in run.trace.of("select")] for run in played])


def stream_of(law):
    """Every law has the same ranks at the same seed."""
    return Sampler(lambda rng, n: (law.ppf(rng.random(n)), np.zeros(n)))


def rows(size, budget, runs):
    """Agents that use only ranks pick the same positions under every law, and so run once."""
    ranks = Sampler(lambda rng, n: (rng.random(n), np.zeros(n)))
    shares = np.array([[x for x, _ in islice(elements(ranks, s), size)] for s in range(runs)])
    agents = {
        "first": First(highest, size, budget),
        "kleinberg": Kleinberg(highest, size, budget),
        "paced": Paced(highest, size, budget),
        **{f"{p}%": Rolling(highest, size, budget, reach=size * p // 100) for p in (10, 25, 50)},
    }
    picks = {name: picked(agent, runs, ranks) for name, agent in agents.items()}
    for name, law in LAWS.items():
        picks["dynamic"] = picked(Dynamic(highest, size, budget), runs, stream_of(law))
        values = law.ppf(shares)
        best = np.sort(values)[:, -budget:].sum(axis=1)
        cells = []
        for agent, positions in picks.items():
            got = np.take_along_axis(values, positions, axis=1).sum(axis=1)
            ratio = got.mean() / best.mean()
            error = stats.sem(got - ratio * best) / best.mean()
            cells.append(f"{agent} {ratio:.3f} ({error:.4f})")
        print(name, size, budget, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    rows(100, 8, runs=1000)
    rows(1000, 30, runs=100)
