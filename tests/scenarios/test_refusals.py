"""Studies that cannot work are refused at once, and metric functions score as their scorers do."""

import json

import pandas as pd
import pytest
from sklearn import metrics

from poolstream.agents import InputError
from poolstream.scenarios import Study

SMALL = {"model": "logistic", "agents": "first", "pool_size": 20, "budget": 12, "jobs": 1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare iris --hold 1d --label-time 1h --rate 1000/s -q 5", "spans 86,400,000"),
        ("compare iris -m 10000000 --agents pool", "give -m 3000000 at most"),
        ("compare iris -m 20 -q 9 --model svm --outcome neg_log_loss", "needs probabilities"),
        ("compare iris --outcome sklearn.metrics:log_loss", "use neg_log_loss"),
        ("compare iris --outcome positives_found", "--positive to name one"),
        ("compare words.csv --target y --raw", "take only numbers, and not 'colour'"),
        ("run theorem6 --period 1h --periods 2", "period"),
    ],
)
def test_it_is_refused_in_a_few_words(cli, line, message):
    colours = ["red", "green", "blue"] * 10
    pd.DataFrame({"colour": colours, "size": range(30), "y": [0, 1] * 15}).to_csv("words.csv")
    output = cli(line, "--runs", 1, "--jobs", 1, status=2).output
    assert message in output
    assert len(output) < 300


@pytest.mark.parametrize("positive", ["benign", "malignant"])
@pytest.mark.parametrize("name", ["roc_auc", "average_precision", "f1", "recall"])
def test_a_metric_function_scores_as_its_scorer_does(name, positive):
    outcome = {"named": name, "function": getattr(metrics, f"{name}_score")}
    runs = Study(data="breast-cancer", outcome=outcome, positive=positive, **SMALL).run(runs=2)
    assert runs["function"].tolist() == pytest.approx(runs["named"].tolist())


def test_a_slow_black_box_is_told_of_before_any_run():
    def slow(pool, picked, rng):
        sum(range(50_000))
        return len(picked)

    (cell,) = Study(data="iris", rule=slow, agents="pool,swap", pool_size=3000, budget=60).cells
    words = cell.slowness().split()
    sizes = {"pool_size": words[words.index("-m") + 1], "budget": words[words.index("-q") + 1]}
    assert int(sizes["budget"]) <= int(sizes["pool_size"]) < 3000
    assert Study(data="iris", rule=slow, agents="pool,swap", **sizes).cells[0].slowness() is None


def test_a_saved_model_is_used_and_a_strangers_needs_trust(cli, tmp_path):
    import joblib
    from sklearn.dummy import DummyClassifier

    joblib.dump(DummyClassifier(), "saved.joblib")
    line = "compare iris --model saved.joblib -m 20 -q 9 --agents pool --runs 2 --jobs 1 --json"
    found = json.loads(cli(line, "--out", "study").stdout)
    assert found["agents"]["pool"]["accuracy"]["mean"] < 0.5
    assert "--trust" in cli("replay study", status=2).output
    assert "finished" in cli("replay study --trust").stdout
    with pytest.raises(InputError, match="cannot load"):
        Study(model=tmp_path / "absent.pkl")
