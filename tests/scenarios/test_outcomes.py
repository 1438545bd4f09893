"""A trial has any number of named outcomes, of any sign."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import PoolstreamError
from poolstream.scenarios import (
    Metric,
    Options,
    Results,
    Scenario,
    Settings,
    Study,
    Trial,
    option,
    plan,
)
from poolstream.scenarios.report.json_form import as_json
from poolstream.sim.demo import highest, uniform

JOB = {"agents": "swap,first", "pool_size": 20, "budget": 5, "jobs": 1}


def total(output):
    return sum(x for x, _ in output)


def judged_by(outcome, declared=()):
    trial = Trial(highest, uniform, outcome)
    return type("Own", (Scenario,), {"outcome": declared, "trial": lambda self, seed: trial})


@pytest.mark.parametrize("shift", [0, -100])
def test_an_outcome_needs_no_range(shift):
    scenario = judged_by(lambda output: total(output) + shift, Metric("total"))
    results = Study(scenario, **JOB).results(runs=60)
    ((lower, upper),) = as_json(results)["agents"]["swap"]["total"]["intervals"].values()
    mean = sum(range(16, 21)) / 21 + shift  # The top 5 of 20 uniforms.
    assert mean - 0.4 < lower < mean < upper < mean + 0.4
    assert "swap beats random picks" in " ".join(results.verdict)


@pytest.mark.parametrize(
    "outcome",
    [
        {"reach": total, "loss": lambda output: -len(output)},
        lambda output: {"reach": total(output), "loss": -len(output)},
    ],
    ids=["functions by name", "numbers by name"],
)
def test_several_outcomes_are_stored_and_reported_apart_from_settings(outcome, tmp_path):
    results = Study(judged_by(outcome), out=tmp_path, **JOB).results(runs=3)
    for frame in (Results.load(tmp_path).frame(), pd.read_csv(tmp_path / "runs.csv")):
        assert frame["reach"].between(1, 5).all()
        assert (frame["loss"].tolist(), frame["setting_reach"].isna().all()) == ([-5] * 6, True)
    swap = json.loads(json.dumps(as_json(results), allow_nan=False))["agents"]["swap"]
    lower, upper = swap["reach"]["intervals"]["mean"]
    assert swap["loss"]["mean"] == -5
    assert lower < swap["reach"]["mean"] < upper


def test_the_first_declared_outcome_is_the_headline_of_a_study_and_a_plan():
    scenario = judged_by(
        {"count": len, "total": total},
        [Metric("total", higher_is_better=False), Metric("count", 5)],
    )
    verdict = Study(scenario, **JOB).results(runs=40).verdict
    assert verdict[0].startswith("Use first")
    assert "swap does worse than random picks (a loss of " in " ".join(verdict)
    assert plan(scenario, runs=12, **JOB).recommended.agent == "first"


@pytest.mark.parametrize(
    ("outcome", "declared", "message"),
    [
        (total, Metric("total", limit=1), "run 0 .* outside its declared range of 0 to 1"),
        (lambda output: -1, Metric("cost", 5, bounded=False), "run 0 .* outside"),
        (lambda output: np.nan, (), "run 0 .* not a finite number"),
        ({"money": total}, (), "every study reports 'money'"),
        ({"total": total}, Metric("totl"), "'totl' is declared"),
        (lambda output: {str(output[0][0]): 1}, (), "other outcomes"),
    ],
)
def test_a_bad_outcome_is_refused_at_the_first_run(outcome, declared, message):
    with pytest.raises(PoolstreamError, match=message):
        Study(judged_by(outcome, declared), **JOB).run(runs=10_000)


def test_data_is_loaded_once_for_all_cells_that_name_the_same():
    loads = []

    @dataclass(frozen=True, eq=False)
    class Source(Options):
        scale: float = option(1, float, "What to multiply by.")

    @dataclass(frozen=True, eq=False)
    class Own(Source, Settings):
        pass

    class Scaled(Scenario):
        options, reads = Own, Source

        @classmethod
        def load(cls, source):
            loads.append(source.scale)
            return source.scale

        def trial(self, seed):
            return Trial(highest, uniform, {"size": lambda output: self.data * len(output)})

    runs = Study(Scaled, sweep={"scale": [1, -2], "annotators": [1, 2]}, **JOB).run(runs=1)
    assert (loads, runs["size"].tolist()) == ([1, -2], [5] * 4 + [-10] * 4)
