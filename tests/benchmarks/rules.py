"""The rules side by side on eight jobs: python -m tests.benchmarks.rules FOLDER [JOB ...]

FOLDER holds the public files that docs/rules.md names. Jobs whose file is not there are skipped.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from skactiveml import pool as strategies
from skactiveml.classifier import SklearnClassifier

from poolstream.agents.seeds import generator
from poolstream.scenarios import Study
from poolstream.scenarios.models import logistic
from poolstream.scenarios.studies.judging import Replication
from poolstream.sim.study.workers import Workers

SMALL = {"pool_size": 500, "budget": 30, "batch": 1}, {"lag": 4, "reference": 300}, 60
VECTORS = {"pool_size": 1500, "budget": 300, "batch": 50}, {"reference": 500}, 8
RARE = {"pool_size": 3000, "budget": 200, "batch": 20}, {"reference": 500}, 20
PEERS = {
    "TypiClust": None,
    "MaxHerding": None,
    "Badge": "clf",
    "Clue": "estimator",
    "DropQuery": "clf",
}
"""Pool strategies of scikit-activeml, and the name of each one's model."""


def jobs(folder):
    banking = {
        "data": folder / "banking77_test_minilm.npy",
        "labels": folder / "banking77_test.csv",
    }
    return {
        "digits": ({"data": "digits"}, *SMALL),
        "ImageSegments": ({"data": "river:ImageSegments"}, *SMALL),
        "mushroom": ({"data": folder / "agaricus-lepiota.data", "target": "1"}, *SMALL),
        "Phishing": ({"data": "river:Phishing"}, *SMALL),
        "breast-cancer": ({"data": "breast-cancer"}, *SMALL),
        "wine-quality": ({"data": folder / "winequality-white.csv", "target": "quality"}, *SMALL),
        "banking77": (banking | {"target": "category"}, *VECTORS),
        "mammography": ({"data": folder / "mammography_1pct.csv", "target": "y"}, *RARE),
    }


def peer(name, cell, index, elements):
    """A strategy in its own loop, on a stored pool as large as cover's pool and reference together.

    One that needs no labels makes all its picks at once, which suits it best. The others
    spread a batch out by clustering, and so get batches of at least 10.
    """
    trial, s = cell.trial(index), cell.settings
    values, ys, rows = trial.stream.take(generator(index, "pool"), 0, elements)
    rows, firsts = np.unique(rows, return_index=True)
    xs, ys = values[rows], ys[firsts]
    features = trial.rule.learner.prepare(xs)(xs)
    classes, codes = np.unique(ys, return_inverse=True)
    known, picks = np.full(len(xs), np.nan), []
    while len(picks) < s.budget:
        seed = 1000 * index + len(picks)
        model = SklearnClassifier(logistic(), classes=range(len(classes)), random_state=seed)
        options = (
            {PEERS[name]: model, "batch_size": max(s.batch, 10)}
            if PEERS[name]
            else {"batch_size": s.budget}
        )
        with warnings.catch_warnings(action="ignore"):
            new = getattr(strategies, name)(random_state=seed).query(features, known, **options)
        known[new] = codes[new]
        picks += np.asarray(new).tolist()
    with warnings.catch_warnings(action="ignore"):
        replication = Replication(cell.scenario, cell.settings, index)
        return replication.headline([(xs[i], ys.item(i)) for i in picks])


def measure(data, sizes, covering, runs):
    (plain,) = Study(agents="first,pool", reference=covering["reference"], **data, **sizes).cells
    (cover,) = Study(agents="pool,quantile", rule="cover", **data, **sizes, **covering).cells

    def run(index):
        records = [*plain.replicate(index, curves=False), *cover.replicate(index, curves=False)]
        ours = [next(iter(record.outcomes.values())) for record in records]
        elements = sizes["pool_size"] + covering["reference"]
        return [*ours, *(peer(name, plain, index, elements) for name in PEERS)]

    with Workers(run) as workers:
        return 100 * np.array([row for _, row in workers.each(range(runs))])


if __name__ == "__main__":
    folder, *wanted = sys.argv[1:]
    print("| Job |", " | ".join(["Random", "Margin", "Cover", "Filter, cover", *PEERS]), "|")
    for name, (data, *rest) in jobs(Path(folder)).items():
        is_there = isinstance(data["data"], str) or data["data"].exists()
        if is_there and name in (wanted or [name]):
            found = measure(data, *rest)
            errors = found.std(axis=0, ddof=1) / np.sqrt(len(found))
            cells = (f"{m:.1f} ± {e:.1f}" for m, e in zip(found.mean(axis=0), errors, strict=True))
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
