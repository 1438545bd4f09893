"""The default rule and model beside others: python -m tests.benchmarks.rules FOLDER [PART] [RUNS]

PART is `tables` (the default), `digits`, `larger`, `quantities`, `positives` or `growth`. FOLDER
holds the public files that docs/rules.md names. Jobs whose file is not there are skipped.
"""

import sys
import time
import tracemalloc
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from skactiveml.pool import MaxHerding
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification, make_friedman1
from sklearn.semi_supervised import LabelSpreading

from poolstream.agents.rules import KernelBlend
from poolstream.agents.seeds import generator
from poolstream.scenarios import Study
from poolstream.scenarios.models import logistic

SMALL = {"pool_size": 500, "budget": 30, "lag": 4, "reference": 300}
VECTORS = {"pool_size": 1500, "budget": 300, "batch": 50, "reference": 500}
RARE = {"pool_size": 3000, "budget": 200, "batch": 20, "reference": 500}
UCI = ["letter", "page-blocks", "vehicle", "kr-vs-kp", "soybean"]
UCI += ["pendigits", "spambase", "waveform5000", "splice", "ionosphere"]


def jobs(folder):
    """Sixteen tables. The blend's constants were tuned on the first, the third, and so on."""
    return {
        "digits": {"data": "digits"},
        "ImageSegments": {"data": "river:ImageSegments"},
        "Phishing": {"data": "river:Phishing"},
        "mushroom": {"data": folder / "agaricus-lepiota.data", "target": "1"},
        "breast-cancer": {"data": "breast-cancer"},
        "wine-quality": {
            "data": folder / "winequality-white.csv",
            "target": "quality",
            "task": "classification",
        },
    } | {name: {"data": folder / "uci" / f"{name}.arff.gz"} for name in UCI}


def cell(options, agents):
    (only,) = Study(agents=agents, **options).cells
    return only


def outcomes(cell, index, name=None):
    """One outcome of each agent's run, by default the headline."""
    records = cell.replicate(index, curves=False)
    return [record.outcomes[name or next(iter(record.outcomes))] for record in records]


def peers(trial, xs, ys, seed):
    """The accuracies of two other methods that get the rows as a stored pool."""
    judge = trial.outcome
    transform = judge.learner.prepare(xs)
    pool = transform(xs)
    held_out = transform(judge.xs)
    classes, codes = np.unique(ys, return_inverse=True)
    budget = SMALL["budget"]

    centres = KMeans(budget, random_state=seed).fit_transform(pool).argmin(axis=0)
    known = np.full(len(pool), -1)
    known[centres] = codes[centres]
    spreading = LabelSpreading(kernel="knn", alpha=0.9, max_iter=100).fit(pool, known)

    herded = MaxHerding(random_state=seed).query(
        pool, np.full(len(pool), np.nan), batch_size=budget
    )
    found = [np.mean(classes[spreading.predict(held_out)] == judge.ys)]
    if len(set(codes[herded])) == 1:
        return [*found, np.mean(ys[herded[0]] == judge.ys)]
    return [*found, logistic().fit(pool[herded], ys[herded]).score(held_out, judge.ys)]


def on_a_table(data):
    options = data | SMALL | {"outcome": "accuracy", "rule": "cover"}
    plain = cell(options | {"model": "logistic"}, "first,pool")
    blended = cell(options, "first,pool")

    def run(index):
        trial = blended.trial(index)
        size = SMALL["pool_size"] + SMALL["reference"]
        values, ys, rows = trial.stream.take(generator(index, "pool"), 0, size)
        picks = blended.replay(index)
        from_few = replace(trial.outcome, unlabelled=values[rows])(picks["pool"].output)
        ours = [trial.outcome(picks[agent].output)["accuracy"] for agent in ("first", "pool")]
        rows, firsts = np.unique(rows, return_index=True)
        others = peers(trial, values[rows], ys[firsts], index)
        return [*outcomes(plain, index), *others, ours[0], from_few["accuracy"], ours[1]]

    return run


def beside(options, agents, others, name=None):
    """The outcome of a job with each of some other options, and then as it is."""
    cells = [cell(options | other, agents) for other in [*others, {}]]
    return lambda index: [value for each in cells for value in outcomes(each, index, name)]


def show(columns, named, measure, runs, scale=100):
    """Print a table of means and standard errors, and return the means."""
    print("| Job |", " | ".join(columns), "|")
    means = []
    for name, options in named.items():
        if isinstance(options["data"], Path) and not options["data"].exists():
            continue
        found = scale * np.array(list(map(measure(options), range(runs))))
        errors = found.std(axis=0, ddof=1) / np.sqrt(runs)
        means.append(found.mean(axis=0))
        cells = (f"{mean:.1f} ± {error:.1f}" for mean, error in zip(means[-1], errors, strict=True))
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    return np.array(means)


def tables(folder, runs=20):
    columns = ["Random, logistic", "Cover, logistic", "k-means, LabelSpreading"]
    columns += ["MaxHerding, logistic", "Random, blend", "Cover, blend of 800", "Cover, blend"]
    means = show(columns, jobs(folder), on_a_table, runs)
    for name, part in {"Mean": means, "Not tuned on": means[1::2]}.items():
        print(f"| {name} |", " | ".join(f"{mean:.1f}" for mean in part.mean(axis=0)), "|")


def banking77(folder):
    vectors = folder / "banking77_test_minilm.npy"
    return {"data": vectors, "labels": folder / "banking77_test.csv", "target": "category"}


def larger(folder, runs=8):
    texts = folder / "banking77_test.csv"
    named = {
        "banking77, vectors": banking77(folder) | VECTORS,
        "banking77, text": {"data": texts, "target": "category"} | VECTORS,
        "mammography": {"data": folder / "mammography_1pct.csv", "target": "y"} | RARE,
    }
    others = [{"rule": "cover", "model": "logistic"}]
    show(["Cover, logistic", "Cover, blend"], named, lambda job: beside(job, "pool", others), runs)


def quantities(folder, runs=10):
    xs, ys = make_friedman1(3000, noise=1, random_state=0)
    housing = folder / "california_housing.csv.gz"
    named = {
        "housing": {"data": housing, "target": "median_house_value"},
        "abalone": {"data": folder / "abalone.csv", "target": "9", "task": "regression"},
        "diabetes": {"data": "diabetes"},
        "Friedman": {"data": pd.DataFrame(xs).add_prefix("x").assign(y=ys), "target": "y"},
    }
    sizes = {"pool_size": 500, "budget": 60, "batch": 4, "outcome": "r2"}
    others = [{"rule": "spread", "model": "linear"}]
    columns = ["Random, linear", "Spread, linear", "Random, blend", "Cover, blend"]
    show(columns, named, lambda job: beside(job | sizes, "first,pool", others), runs)


def digits(folder, runs=200):
    """The README's job, with no option for the rule or the model."""
    job = cell({"pool_size": 100, "budget": 30, "lag": 4, "hold": "2min"}, "swap")

    def run(index):
        (record,) = job.replicate(index, curves=False)
        return [100 * record.outcomes["accuracy"], record.costs.duration / 60]

    show(["Accuracy", "Minutes"], {"digits": {"data": "digits"}}, lambda _: run, runs, scale=1)


def positives(folder, runs=10):
    job = {"data": folder / "kitchenham.csv.gz", "target": "label_included", "rule": "positive"}
    job |= {"features": ["title", "abstract"], "initial_per_class": 1, "holdout": 0.01}
    job |= {"pool_size": 10_000, "budget": 100, "batch": 10}
    show(
        ["Positive, blend"],
        {"kitchenham": job},
        lambda job: beside(job, "pool", [], name="positives_found"),
        runs,
        scale=1,
    )


def growth(folder):
    xs, ys = make_classification(103_000, 64, n_informative=20, n_classes=10, random_state=0)
    print("| Labels | Unlabelled | Seconds | MB |")
    for labels, unlabelled in [(300, 1000), (3000, 1000), (300, 100_000), (3000, 100_000)]:
        tracemalloc.start()
        began = time.process_time()
        KernelBlend().fit(xs[:labels], ys[:labels], unlabelled=xs[-unlabelled:])
        seconds = time.process_time() - began
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        print(f"| {labels:,} | {unlabelled:,} | {seconds:.2f} | {peak / 1e6:.0f} |")


if __name__ == "__main__":
    folder, *rest = sys.argv[1:]
    parts = {
        part.__name__: part for part in (tables, digits, larger, quantities, positives, growth)
    }
    with warnings.catch_warnings(action="ignore"):
        parts[rest[0] if rest else "tables"](Path(folder), *map(int, rest[1:]))
