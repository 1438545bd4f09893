import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

from poolstream.agents import InputError
from poolstream.scenarios import Study
from poolstream.scenarios.models import MODELS
from poolstream.scenarios.report.verdict import verdict
from poolstream.sim.study import audit
from tests.problems import is_near

REFERENCE = {"data": "digits", "rate": "5/s", "label_time": "40s", "annotators": 3, "jobs": 1}
SMALL = {"pool_size": 12, "budget": 5, "agents": "swap", "jobs": 1}
IRIS = load_iris(as_frame=True).frame


def rows(settings, runs):
    (experiment,) = Study(**settings).experiments
    return pd.DataFrame([row for i in range(runs) for row in experiment.replicate(i, curves=False)])


def test_the_reference_job():
    runs = rows(REFERENCE | {"agents": "pool,swap,secretary,quantile,first"}, 8).set_index("agent")
    assert (runs.loc["swap", "selected"] == 30).all()
    assert is_near(runs.loc["secretary", "selected"], 51.5)
    assert is_near(runs.loc["secretary", "observed"], 40_704)
    for agent, accuracy in {"pool": 0.793, "swap": 0.793, "quantile": 0.802, "first": 0.72}.items():
        assert is_near(runs.loc[agent, "accuracy"], accuracy)
    for agent, minutes in {"pool": 21.7, "quantile": 22, "first": 7}.items():
        assert is_near(runs.loc[agent, "duration"] / 60, minutes)


def test_a_small_pool_with_batches_finishes_the_reference_job_in_twelve_minutes():
    runs = rows(REFERENCE | {"agents": "swap", "pool_size": 70, "batch": 3}, 20)
    assert is_near(runs["duration"] / 60, 12)


def test_the_audit_tells_the_filter_from_the_pool_on_digits():
    (experiment,) = Study(**REFERENCE, agents="quantile").experiments
    found = audit(experiment.agents["quantile"], experiment.trial(0).stream, pairs=200)
    assert "score rank" in found.feature


@pytest.mark.parametrize("model", MODELS)
def test_every_named_model_takes_categories_gaps_and_text_labels(model):
    rng = np.random.default_rng(0)
    kind = rng.choice(["yes", "no"], 200)
    frame = pd.DataFrame({"hint": kind, "noise": rng.choice([1.5, np.nan, 2], 200), "kind": kind})
    runs = Study(data=frame, target="kind", model=model, **SMALL | {"budget": 10}).run(runs=2)
    assert runs["accuracy"].min() > 0.7


def test_held_out_rows_never_reach_the_rule():
    seen = set()

    def spy(history):
        return lambda xs: seen.update(xs[:, 0]) or xs[:, 0]

    frame = pd.DataFrame({"x": np.arange(30) + 0.5, "y": np.arange(30) % 2})
    Study(data=frame, target="y", rule=spy, **SMALL | {"pool_size": 900}).run(runs=1)
    assert len(seen) == 20


def test_noise_and_a_starting_set_move_the_accuracy():
    variants = {"plain": {}, "noisy": {"label_noise": "60%"}, "started": {"initial_labels": 40}}
    runs = Study(data="iris", variants=variants, **SMALL | {"agents": "first"}).run(runs=10)
    means = runs.groupby("variant")["accuracy"].mean()
    assert means["noisy"] < means["plain"] < means["started"]


def test_a_trained_model_picks_from_the_first_round():
    model = LogisticRegression(max_iter=500).fit(IRIS.drop(columns="target"), IRIS["target"])
    run = Study(
        data=IRIS, target="target", model=model, trained=True, **SMALL | {"pool_size": 200}
    ).replay(0)
    assert model.predict_proba(pd.DataFrame([x for x, _ in run.output])).max() < 0.8


@pytest.mark.parametrize(
    "settings",
    [
        {"data": "messages"},
        {"data": "river:Phishing"},
        {"data": "iris", "rule": "skactiveml:CoreSet"},
        {"data": "river:Phishing", "model": "river.naive_bayes:GaussianNB"},
    ],
)
def test_text_and_other_libraries(settings):
    assert Study(**settings | SMALL).run(runs=1)["kept"].tolist() == [5]


def test_several_sources_arrive_at_their_own_rates():
    frame = IRIS.assign(site=np.where(IRIS["target"] == 0, "north", "south"))
    sources = {"source_column": "site", "source_rates": "north=9/s, south=1/s"}
    run = Study(data=frame, target="target", agents="first", budget=500, **sources).replay(0)
    assert is_near([y == 0 for _, y in run.output], 0.9)


def timed(seconds):
    return IRIS.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("model", ["logistic", "naive-bayes"])
def test_a_replay_sorted_by_class_says_what_drift_did(model):
    settings = SMALL | {"agents": "pool,swap", "model": model, "replay": True}
    (cell,) = (
        Study(data=timed(60 * np.arange(150)), target="target", **settings).results(runs=25).cells
    )
    lines = verdict(cell)
    assert lines[0].startswith("Exactness is not promised")
    assert "pool's accuracy moved by -" in lines[1]
    assert not cell.summaries["swap"]["exact"]
    assert (cell.column("pool", "duration") % 60 == 0).all()


@pytest.mark.parametrize(("third", "message"), [(1, "row 3.*earlier"), (np.nan, "row 3.*missing")])
def test_bad_timestamps_name_their_row(third, message):
    with pytest.raises(InputError, match=message):
        Study(data=timed([0, 2, third, *range(3, 150)]), target="target", replay=True)


def test_the_wine_tables_late_classes_keep_their_labels(shared_data):
    study = Study(
        data=shared_data / "winequality-white.csv",
        target="quality",
        replay=True,
        agents="quantile",
        budget=12,
        pool_size=1500,
    )
    assert {y for _, y in study.replay(0).output} <= set(range(3, 10))
