"""Speed at larger sizes.

python -m tests.benchmarks.sizes FOLDER [budget] [missed] [rules] [tenfold]

FOLDER holds the banking77 files that docs/rules.md names.
"""

import sys
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from sklearn.datasets import make_classification
from sklearn.metrics import euclidean_distances
from threadpoolctl import threadpool_limits

from poolstream.agents import Swap
from poolstream.agents.seeds import generator
from poolstream.scenarios import Study
from poolstream.scenarios.models import logistic
from poolstream.sim import Oracle, Poisson, simulate
from poolstream.sim.demo import uniform
from tests.benchmarks.rules import banking77
from tests.benchmarks.speed import cheap, runs_of
from tests.benchmarks.timing import cpu, ratio, report

MARGIN = {"rule": "margin", "model": "logistic"}


def budget(_):
    found = ratio(
        runs_of(Swap(cheap, 2000, 1000), 2), runs_of(Swap(cheap, 2000, 30), 60), repeats=3
    )
    report("swap's time an element, q=1,000 over q=30", found[0], at_most=10)

    def on_digits(q, runs):
        (cell,) = Study(agents="swap", pool_size=2000, budget=q, **MARGIN).cells
        records = (cell.replicate(index, curves=False)[0] for index in range(runs))
        return lambda: sum(record.costs.observed for record in records)

    large, small = cpu(on_digits(1000, 1)), cpu(on_digits(30, 30))
    detail = f"{1e6 * large:.1f} against {1e6 * small:.1f} us"
    report("  on digits, with logistic regression", large / small, at_most=10, detail=detail)


def missed(_):
    def runs(label_time):
        world = {"arrivals": Poisson(1), "oracle": Oracle(1, label_time)}
        agent = Swap(cheap, 500, 30)
        return lambda: len([simulate(agent, uniform, seed=seed, **world) for seed in range(30)])

    found, many, few = ratio(runs(3e6), runs(30.0))
    detail = f"{1e3 * many:.1f} against {1e3 * few:.1f} ms"
    report("a run missing 3e6 elements a label, over 30", found, at_most=2, detail=detail)


def rules(folder):
    _cover()
    _margin(banking77(folder))


def _cover():
    (cell,) = Study(agents="pool", rule="cover", model="logistic", lag=4).cells
    trial = cell.trial(0)
    values, _, rows = trial.stream.take(generator(0, "bare"), 0, 800)
    reference, pool = values[rows[:300]], values[np.unique(rows[300:])]
    xs, ys = map(np.array, zip(*cell.replay(0)["pool"].output, strict=True))

    def bare():
        """Each round's fit, its predictions and its distances."""
        for done in range(30):
            if len(set(ys[: max(done - 3, 0)])) > 1:
                logistic().fit(xs[: done - 3], ys[: done - 3]).predict_proba(
                    np.vstack([reference, pool])
                )
            euclidean_distances(pool, reference)
            euclidean_distances(np.vstack([reference, pool]), xs[: max(done, 1)])
        return 1

    found, ours, theirs = ratio(lambda: len(cell.replicate(0, curves=False)), bare)
    detail = f"{1e3 * ours:.0f} against {1e3 * theirs:.0f} ms"
    report("a pool run with cover, over its fits and distances", found, at_most=1.5, detail=detail)


def _margin(data):
    from skactiveml.classifier import SklearnClassifier
    from skactiveml.pool import UncertaintySampling

    (cell,) = Study(agents="pool", pool_size=1500, budget=300, batch=30, **MARGIN, **data).cells
    trial = cell.trial(0)
    values, labels, rows = trial.stream.take(generator(0, "peer"), 0, 1500)
    xs = trial.rule.learner.prepare(values[rows])(values[rows])
    classes, codes = np.unique(labels, return_inverse=True)

    def peer():
        known, model = (
            np.full(len(xs), np.nan),
            SklearnClassifier(logistic(), classes=range(len(classes))),
        )
        for seed in range(10):
            new = UncertaintySampling("margin_sampling", random_state=seed).query(
                xs, known, model, batch_size=30
            )
            known[new] = codes[new]
        return 1

    def ours():
        return simulate(
            cell.entrants[0].agent(cell.trial(0).rule, cell.settings), trial.stream
        ).finished

    found, theirs, own = ratio(peer, ours)
    detail = f"{own:.2f} against {theirs:.2f} s"
    report("banking77 pool run: times scikit-activeml's loop", found, at_least=1.5, detail=detail)


def _table(rows=3000, columns=30, classes=4):
    shape = {"n_informative": 10, "n_classes": classes, "random_state": 0}
    return {"data": make_classification(rows, columns, **shape)}


def tenfold(_):
    """Loading, and three replications of swap and first."""
    cases = {
        "rows": lambda n: _table(rows=30_000 * n),
        "columns": lambda n: _table(columns=100 * n),
        "classes": lambda n: _table(classes=8 * n),
        "edges": lambda n: {
            "scenario": "promotion",
            "data": nx.gnm_random_graph(5000 * n, 25_000 * n, 0),
        },
        "periods": lambda n: {
            "scenario": "trial",
            "agents": "quantile",
            "period": "2w",
            "periods": 5 * n,
        },
    }
    for name, case in cases.items():
        usual, large = (partial(_studied, case(n)) for n in (1, 10))
        memory = _peak(large) / _peak(usual)
        found = ratio(large, usual, repeats=1)[0]
        report(f"time with ten times the {name}", found, at_most=12, detail=f"memory {memory:.1f}")


def _studied(settings):
    Study(**{"agents": "swap,first"} | settings).run(runs=3, jobs=1)
    return 1


def _peak(work):
    tracemalloc.start()
    work()
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return most


if __name__ == "__main__":
    parts = {part.__name__: part for part in (budget, missed, rules, tenfold)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in sys.argv[2:] or parts:
            parts[name](Path(sys.argv[1]))
