"""A daily budget of 20 labels under drift, against random picks with the last 50 labels.

python -m tests.benchmarks.daily ELEC.CSV [order] [flip] [alarm] [--runs N] [--rows N] [--days N]

ELEC.CSV is Harries's electricity table as normalised for MOA, with the class last. The run has
`select --period`'s defaults, and each day's labels come back at its end. Each evening its model
is scored on the next day's rows. The baseline is a logistic regression, and uses no poolstream.
"""

import argparse

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from poolstream.agents import Live, Paced
from poolstream.agents.episodes.quality import Scorecard
from poolstream.agents.ledger import Check, Ledger
from poolstream.agents.rules import Cover, KernelBlend, Learner, Standardise
from tests.benchmarks.timing import report

DAY = 86400
BUDGET = 20
WINDOW = 50
FLIP = 20


def ours(xs, ys, seed):
    """The accuracy on each day from the second, and the days on which an alarm was raised."""
    agent = Paced(Cover(Learner(KernelBlend(), Standardise())), 500, BUDGET)
    live = Live(agent, seed, period=DAY, spot_checks=0.2, on_drift=None, on_warning=None)
    days, rows = ys.shape
    scores = []
    for day in range(days - 1):
        live.offer_many(xs[day], times=(day + np.arange(rows) / rows) * DAY)
        for pick in live.new_picks():
            live.respond(pick.ticket, ys.item(pick.position))
        model = live.model
        scores.append(0.5 if model is None else np.mean(model.predict(xs[day + 1]) == ys[day + 1]))
    return np.array(scores), [int(alarm.time // DAY) for alarm in live.alarms]


def baseline(xs, ys, seed):
    """The same accuracies for random picks, with the last `WINDOW` labels."""
    rng = np.random.default_rng(seed)
    days, rows = ys.shape
    picks = []
    scores = []
    for day in range(days - 1):
        picks += [(day, row) for row in np.sort(rng.choice(rows, BUDGET, replace=False))]
        last = tuple(np.transpose(picks[-WINDOW:]))
        predicted = ys[last][0]
        if len(set(ys[last])) > 1:
            model = make_pipeline(StandardScaler(), LogisticRegression()).fit(xs[last], ys[last])
            predicted = model.predict(xs[day + 1])
        scores.append(np.mean(predicted == ys[day + 1]))
    return np.array(scores)


def by_day(table, days, rows):
    part = table[: days * rows].reshape(days, rows, -1)
    return part[..., :-1], part[..., -1].astype(int)


def order(table, options):
    xs, ys = by_day(table, options.days + 1, options.rows)
    found = [100 * ours(xs, ys, seed)[0].mean() for seed in range(options.runs)]
    plain = [100 * baseline(xs, ys, seed).mean() for seed in range(10)]
    detail = f"{np.round(found, 1)}% against {np.mean(plain):.1f}% (10 runs)"
    gain = np.mean(found) - np.mean(plain)
    report("in file order: points over the baseline", gain, at_least=0, detail=detail)


def flip(table, options):
    losses = []
    for seed in range(options.runs):
        xs, ys = by_day(np.random.default_rng(seed).permutation(table), 40, options.rows)
        ys[FLIP:] = 1 - ys[FLIP:]
        scores, alarms = ours(xs, ys, seed)
        plain = baseline(xs, ys, seed)
        before, after = 100 * scores[9:19].mean(), 100 * scores[29:39].mean()
        losses.append(before - after)
        print(
            f"days 10 to 19: {before:.1f}%, days 30 to 39: {after:.1f}% (baseline"
            f" {100 * plain[29:39].mean():.1f}%), alarms on days {alarms}",
            flush=True,
        )
    report("labels flipped on day 20: points lost", np.mean(losses), at_most=3)


def alarm(table, options):
    """The alarm alone, on 160 checks that miss at a steady rate."""
    rng = np.random.default_rng(0)
    for rate in (0.05, 0.25, 0.5):
        rung = 0
        for _ in range(1000):
            ledger = Ledger()
            for is_miss in (rng.random(160) < rate).tolist():
                ledger.answer(ledger.issue(0, 0, 0, Check(False)).ticket, is_miss)
            rung += bool(Scorecard(ledger, {}).alarms)
        report(f"no change, error rate {rate}: % of 40 days with an alarm", rung / 10, at_most=2)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    parser.add_argument("parts", nargs="*", default=["order", "flip", "alarm"])
    for name, default in (("runs", 3), ("rows", 400), ("days", 40)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    with threadpool_limits(1):
        for part in given.parts:
            run = {"order": order, "flip": flip, "alarm": alarm}[part]
            run(pd.read_csv(given.file).to_numpy(float), given)
