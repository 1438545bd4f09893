"""A year of daily periods against its first month, and a long quantile filter against a short one.

python -m tests.benchmarks.lasting [year] [quantile]

Memory and the time to reopen are measured in a new process, once its libraries are loaded. "The
labels and their fit" are what is spent in reading the journal's tickets, and in `Scorer.fit`, which
fits the model to the labels and bars copies of their elements.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from poolstream.agents import Live, QuantileFilter, Swap, UtilityRule
from poolstream.agents.live.journal import read as contents
from poolstream.agents.protocol import Notes
from poolstream.agents.rules import Learner, Standardise, Uncertainty
from poolstream.agents.scoring.scorer import Scorer
from poolstream.scenarios.models import logistic
from tests.benchmarks.timing import report

DAY, DAYS, BLOCK, BLOCKS = 86400, 365, 100, 274
LOST, CORRECTED = 0.05, 0.02
MIDDAY = 90
"""The block of the day at which a journal is copied, so that it holds a running episode."""

OF_THE_LABELS = [(contents, "_load_tickets"), (contents, "_load_answers"), (Scorer, "fit")]


def opened(kind, path):
    if kind == "quantile":
        rule = UtilityRule(lambda history: lambda xs: xs)
        return Live(QuantileFilter(rule, 10**6, 1000), journal=path)
    agent = Swap(Uncertainty(Learner(logistic(), Standardise())), 500, 30)
    return Live(agent, journal=path, period=DAY, expire=3600, on_drift=None, on_warning=None)


def year(folder):
    """Ten features, of which the two that matter turn through a quarter of a circle."""
    rng, owed, wrong, began = np.random.default_rng(0), {}, {}, time.process_time()
    with opened("year", folder / "job") as live:
        for day in range(DAYS):
            weights = np.array([np.cos(day / 232), np.sin(day / 232), *np.zeros(8)])
            for block in range(BLOCKS):
                xs, first = rng.normal(size=(BLOCK, 10)), (day * BLOCKS + block) * BLOCK
                now, ids = (day + block / BLOCKS) * DAY, range(first, first + BLOCK)
                picks = live.offer_many(xs, ids=ids, time=now)
                if wrong and rng.random() < 0.1:
                    live.correct(*wrong.popitem())
                while owed:
                    ticket, y = owed.popitem()
                    if is_wrong := rng.random() < CORRECTED / (1 - LOST):
                        wrong[ticket] = y
                    live.respond(ticket, 1 - y if is_wrong else y)
                for offset, ticket in picks.items():
                    if rng.random() >= LOST:
                        owed[ticket] = int(xs[offset] @ weights > 0)
                if day + 1 in (30, DAYS) and block == MIDDAY:
                    _copy(folder / "job", folder / f"day{day + 1}")
        states = [ticket.state for ticket in live.selections]
        shares = {state: states.count(state) / len(states) for state in ("expired", "corrected")}
        print(
            f"{live.progress.offered:,} elements and {len(states):,} tickets in"
            f" {time.process_time() - began:.0f} CPU s; {shares['expired']:.1%} expired and"
            f" {shares['corrected']:.1%} corrected"
        )
    _compare("period 365 over 30", "year", folder / "day365", folder / "day30")


def quantile(folder):
    rng = np.random.default_rng(0)
    with opened("quantile", folder / "filter") as live:
        for block in range(1, 10_001):
            for ticket in live.offer_many(rng.random(100)).values():
                live.respond(ticket, 0)
            if block in (1000, 10_000):
                _copy(folder / "filter", folder / f"filter{block}")
    paths = folder / "filter10000", folder / "filter1000"
    _compare("quantile filter, 10^6 over 10^5 elements", "quantile", *paths)


def _copy(journal, copy):
    """Another process copies it, since closing the file here would drop SQLite's locks."""
    code = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).backup(sqlite3.connect(sys.argv[2]))"
    subprocess.run([sys.executable, "-c", code, journal, copy], check=True)


def _compare(what, kind, late, early):
    def measured(path):
        command = [sys.executable, "-m", __spec__.name, "--reopen", kind, path]
        return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)

    after, before = measured(late), measured(early)
    for name, unit in (("reopening", "s"), ("memory", "MB")):
        (whole, labels), (whole_then, labels_then) = after[name], before[name]
        detail = f"{whole:.3g} against {whole_then:.3g} {unit}"
        report(f"{what}: {name}, all told", whole / whole_then, detail=detail)
        if kind == "year":
            rest, rest_then = whole - labels, whole_then - labels_then
            detail = f"{rest:.3g} against {rest_then:.3g} {unit}"
            report(
                "    without the labels and their fit", rest / rest_then, at_most=2, detail=detail
            )
    sizes = [path.stat().st_size / 1e6 for path in (late, early)]
    report(f"{what}: file", sizes[0] / sizes[1], detail=f"{sizes[0]:.3g} against {sizes[1]:.3g} MB")


def _reopen(kind, path):
    def measured(meter):
        """What a reopened run has cost, and how much of that went on its labels and their fit."""
        spent = 0

        def metered(function):
            def call(*arguments):
                nonlocal spent
                before, result = meter(), function(*arguments)
                spent += meter() - before
                return result

            return call

        copy = shutil.copy(path, f"{path}.copy")
        with ExitStack() as stack:
            for owner, name in OF_THE_LABELS:
                stack.enter_context(patch.object(owner, name, metered(getattr(owner, name))))
            start = meter()
            with opened(kind, copy) as live:
                whole = meter() - start
                assert Notes.DISAGREED not in live.notes
        return whole, spent

    times = min((measured(time.process_time) for _ in range(4)), key=lambda pair: pair[0] - pair[1])
    tracemalloc.start()
    memory = measured(lambda: tracemalloc.get_traced_memory()[0] / 1e6)
    print(json.dumps({"reopening": times, "memory": memory}))


if __name__ == "__main__":
    import sklearn.linear_model  # noqa: F401  Loaded first, so that its threads are limited too.

    with threadpool_limits(1):
        if sys.argv[1:2] == ["--reopen"]:
            _reopen(*sys.argv[2:])
        else:
            with tempfile.TemporaryDirectory() as place:
                for name in sys.argv[1:] or ("year", "quantile"):
                    {"year": year, "quantile": quantile}[name](Path(place))
