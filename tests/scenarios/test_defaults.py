"""The default rule and model, what they study without labels, and what stored studies keep."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris

from poolstream.agents.rules import Cover, Learner
from poolstream.scenarios import Results, Study
from tests.conftest import ROOT

STORED = ROOT / "tests" / "stored"
SMALL = {"pool_size": 20, "budget": 5, "agents": "pool", "jobs": 1}
NUMBERED = pd.DataFrame({"x": np.arange(90) + 0.5, "y": np.arange(90) // 45})


@pytest.mark.parametrize(
    ("given", "rule", "model"),
    [
        ({"data": "iris"}, "cover", "blend"),
        ({"data": "diabetes"}, "cover", "blend"),
        ({"data": "iris", "model": "svm"}, "cover", "svm"),
        ({"data": "iris", "rule": "entropy"}, "entropy", "blend"),
        ({"model": "river.naive_bayes:GaussianNB"}, "margin", "river.naive_bayes:GaussianNB"),
    ],
)
def test_the_default_is_cover_wherever_it_can_run(given, rule, model):
    (row,) = Study(**SMALL | given).run(runs=1).itertuples()
    assert (row.rule, row.model, row.kept) == (rule, model, 5)


@pytest.mark.parametrize(
    ("given", "size"),
    [
        ({}, 300),
        ({"pool_size": 20, "budget": 5}, 10),
        ({"pool_size": 20, "budget": 5, "model": "logistic"}, 10),
        ({"horizon": 200}, 20),
        ({"deadline": "10min", "rate": "2/s"}, 120),
        ({"period": "1h", "periods": 2, "rate": "400/h"}, 40),
        ({"replay": True, "data": NUMBERED, "target": "y"}, 6),
        ({"horizon": 200, "reference": 70}, 70),
    ],
)
def test_a_default_reference_takes_little_of_a_small_job(given, size):
    job = {"data": "iris", "agents": "pool", "pool_size": 100, "budget": 30}
    (cell,) = Study(**job | given).cells
    assert cell.agents["pool"].reference_size == size


def test_all_final_models_study_the_same_draws_and_no_held_out_row(monkeypatch):
    studied = []
    fit = Learner.fit

    def spy(self, history, seed, reference=None):
        if len(reference) >= 2000:
            studied.append(reference.ravel().tolist())
        return fit(self, history, seed, reference)

    monkeypatch.setattr(Learner, "fit", spy)
    job = SMALL | {"agents": "pool,swap,first", "reference_file": NUMBERED[["x"]]}
    (cell,) = Study(data=NUMBERED, target="y", **job).cells
    cell.replicate(0, curves=False)
    held = set(cell.trial(0).outcome.xs.ravel())
    assert len(held) == 30
    assert studied == [studied[0]] * 3
    assert set(studied[0]) == set(NUMBERED["x"]) - held
    assert "the same 2,000 unlabelled draws" in " ".join(cell.about)


def test_a_reference_file_is_studied_and_takes_no_time(tmp_path, monkeypatch):
    studied = []
    train_on = Cover.train_on

    def spy(self, knowledge):
        studied.append(len(knowledge.reference))
        return train_on(self, knowledge)

    monkeypatch.setattr(Cover, "train_on", spy)
    frame = load_iris(as_frame=True).frame
    (frame.drop(columns="target")[::2] + 0.01).to_csv(tmp_path / "rows.csv", index=False)
    study = Study(data=frame, target="target", reference_file=tmp_path / "rows.csv", **SMALL)
    assert study.replay(0).observed == 20
    assert studied == [75] * 5


def test_the_positive_rule_finds_a_class_and_the_verdict_follows_that(cli):
    line = "compare wine -m 60 -q 8 --rule positive --positive class_2 --outcome positives_found"
    more = "--initial-per-class 1 --agents swap,first --runs 6 --jobs 1 --json"
    found = json.loads(cli(f"{line} {more}").stdout)
    means = {name: own["positives_found"]["mean"] for name, own in found["agents"].items()}
    assert means["swap"] > 7 > 4 > means["first"]
    assert found["recommendation"]["agent"] == "swap"


@pytest.mark.parametrize("name", ["study", "plan"])
def test_an_earlier_study_keeps_the_rule_and_the_model_that_it_had(name, tmp_path):
    folder = shutil.copytree(STORED / "ca87eb6" / name, tmp_path / name)
    study = Study.from_folder(folder)
    stored = json.loads((folder / "study.json").read_text())["cells"]
    for cell, old in zip(study.cells, stored, strict=True):
        rule = cell.trial(0).rule
        assert (rule.name, rule.learner.model_name) == (
            old["settings"]["rule"],
            "LogisticRegression",
        )
        for agent in {"pool", "swap"} & cell.agents.keys():
            took = old["agents"][agent]["settings"]
            assert cell.agents[agent].reference_size == (took["reference"] or 0)
    runs = Results.load(folder).frame().query("agent == 'pool'")
    assert not study.replay(int(runs["run"].iloc[0]), "pool", int(runs["cell"].iloc[0])).notes
