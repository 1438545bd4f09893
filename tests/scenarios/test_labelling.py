import os

import cloudpickle
import numpy as np
import pandas as pd
import pytest
import river.feature_extraction
import river.linear_model
import river.naive_bayes
import river.preprocessing
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifierCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

from poolstream.agents import InputError
from poolstream.scenarios import Study
from poolstream.scenarios.models import MODELS
from poolstream.scenarios.report.json_form import as_json
from poolstream.sim.study import audit
from tests.conftest import python
from tests.problems import is_near

REFERENCE = {"data": "digits", "rate": "5/s", "label_time": "40s", "annotators": 3, "jobs": 1}
REFERENCE |= {"rule": "margin", "model": "logistic"}
SMALL = {"pool_size": 12, "budget": 5, "agents": "swap", "jobs": 1}
IRIS = load_iris(as_frame=True).frame


def rows(settings, runs):
    (cell,) = Study(**settings).cells
    return pd.DataFrame(
        [run.columns() for i in range(runs) for run in cell.replicate(i, curves=False)]
    )


@pytest.mark.slow
def test_the_reference_job():
    counts = {"pool,swap,quantile,first": 16, "secretary": 6}
    runs = pd.concat(rows(REFERENCE | {"agents": a}, n) for a, n in counts.items()).set_index(
        "agent"
    )
    assert (runs.loc["swap", "selected"] == 30).all()
    assert is_near(runs.loc["secretary", "selected"], 51.5)
    assert is_near(runs.loc["secretary", "observed"], 40_704)
    for agent, accuracy in {"pool": 0.793, "swap": 0.793, "quantile": 0.802, "first": 0.72}.items():
        assert is_near(runs.loc[agent, "accuracy"], accuracy)
        assert is_near(runs.loc[agent, "accuracy"], 0.72) == (agent == "first")
    for agent, minutes in {"pool": 21.7, "quantile": 22, "first": 7}.items():
        assert is_near(runs.loc[agent, "duration"] / 60, minutes)


def test_a_small_pool_with_batches_finishes_the_reference_job_in_twelve_minutes():
    runs = rows(REFERENCE | {"agents": "swap", "pool_size": 70, "batch": 3}, 20)
    assert is_near(runs["duration"] / 60, 12)


@pytest.mark.slow
def test_the_audit_tells_the_filter_from_the_pool_on_digits():
    (cell,) = Study(**REFERENCE, agents="quantile").cells
    found = audit(cell.agents["quantile"], cell.trial(0).stream, pairs=200)
    assert "score rank" in found.feature


@pytest.mark.parametrize("model", MODELS)
def test_every_named_model_takes_categories_gaps_and_text_labels(model):
    rng = np.random.default_rng(0)
    kind = rng.choice(["yes", "no"], 200)
    frame = pd.DataFrame({"hint": kind, "noise": rng.choice([1.5, np.nan, 2], 200), "kind": kind})
    job = SMALL | {"model": model, "rule": "margin", "budget": 10}
    runs = Study(data=frame, target="kind", **job).run(runs=2)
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
    frame = IRIS.sample(9000, replace=True, random_state=0)
    frame["site"] = np.where(frame["target"] == 0, "north", "south")
    frame["weight"] = np.random.default_rng(0).random(len(frame))
    sources = {"source_column": "site", "source_rates": "north=9/s, south=1/s"}
    run = Study(data=frame, target="target", agents="first", budget=200, **sources).replay(0)
    assert is_near([y == 0 for _, y in run.output], 0.9)


def timed(seconds):
    return IRIS.assign(time=pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"))


@pytest.mark.parametrize("model", ["logistic", "naive-bayes"])
def test_a_replay_sorted_by_class_says_what_drift_did(model):
    settings = SMALL | {"agents": "pool,swap", "model": model, "replay": True}
    results = Study(data=timed(60 * np.arange(150)), target="target", **settings).results(runs=25)
    (cell,) = results.cells
    verdict = " ".join(as_json(results)["verdict"])
    assert "Exactness is not promised" in verdict
    assert "pool's accuracy shows a loss of" in verdict
    assert cell.record.agents["swap"].guarantee == "not exact"
    assert (cell.agents["pool"].values("duration") % 60 == 0).all()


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


def judged_directly(study, model):
    """The accuracy of the model fitted by hand to run 0's picks, on the rows never streamed."""
    (cell,) = study.cells
    streamed = cell.trial(0).stream.take(np.random.default_rng(0), 0, 20_000)
    seen = set(map(tuple, streamed.values[streamed.rows]))
    held = IRIS[[tuple(row) not in seen for row in IRIS.to_numpy()[:, :4]]].to_numpy()
    xs, ys = map(np.array, zip(*study.replay(0).output, strict=True))
    classes, numbers = np.unique(ys, return_inverse=True)
    scale = StandardScaler().fit(xs)
    predicted = model.fit(scale.transform(xs), numbers).predict(scale.transform(held[:, :4]))
    return np.mean(classes[predicted.ravel()] == held[:, 4] + 1)


@pytest.mark.parametrize(
    "model",
    [
        CatBoostClassifier(5, verbose=False, allow_writing_files=False, thread_count=1),
        XGBClassifier(n_estimators=5, n_jobs=1),
        LGBMClassifier(n_estimators=5, min_child_samples=2, verbose=-1, n_jobs=1),
        StackingClassifier([("a", GaussianNB())], cv=2),
        RidgeClassifierCV(),
    ],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.filterwarnings("ignore")
def test_a_studys_accuracy_is_that_of_the_model_fitted_directly(model):
    frame = IRIS.assign(target=IRIS["target"] + 1)
    sizes = {"pool_size": 60, "budget": 24, "batch": 8}
    study = Study(data=frame, target="target", model=model, **SMALL | sizes)
    (accuracy,) = study.run(runs=1)["accuracy"]
    assert accuracy == pytest.approx(judged_directly(study, clone(model)))
    assert accuracy > 0.55


def test_a_binary_river_model_does_as_well_with_any_two_labels():
    two = IRIS[IRIS["target"] > 0]
    model = river.preprocessing.StandardScaler() | river.linear_model.LogisticRegression()
    first, *others = (
        Study(data=two.assign(target=labels), target="target", model=model, **SMALL)
        .run(runs=3)["accuracy"]
        .tolist()
        for labels in (two["target"] - 1, two["target"], two["target"].map({1: "a", 2: "b"}))
    )
    assert others == [first, first]
    assert np.mean(first) > 0.6


@pytest.mark.parametrize(
    "model",
    [
        river.feature_extraction.TFIDF(on="message") | river.naive_bayes.MultinomialNB(),
        river.feature_extraction.TFIDF() | river.naive_bayes.MultinomialNB(),
        make_pipeline(make_column_transformer((CountVectorizer(), "message")), MultinomialNB()),
        GridSearchCV(
            make_pipeline(CountVectorizer(), MultinomialNB()),
            {"multinomialnb__alpha": [1]},
            cv=KFold(2),
        ),
    ],
    ids=["River by name", "River", "by name", "in a search"],
)
@pytest.mark.slow
def test_a_model_that_reads_text_itself_gets_it_in_the_form_that_it_expects(model):
    settings = SMALL | {"agents": "first", "pool_size": 60, "budget": 60}
    assert Study(data="messages", model=model, **settings).run(runs=1)["accuracy"][0] > 0.6


class Initials(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return X.map(lambda word: ord(word[0])).to_numpy()


@pytest.mark.parametrize(
    ("first", "raw"), [(Initials(), True), (DictVectorizer(sparse=False), False)]
)
def test_an_encoder_gets_the_words_by_its_tags_or_with_raw(first, raw):
    frame = pd.DataFrame({"hint": ["yes", "no"] * 20, "y": [1, 0] * 20})
    model = make_pipeline(first, GaussianNB())
    study = Study(data=frame, target="y", model=model, raw=raw, **SMALL)
    assert study.run(runs=1)["accuracy"][0] == 1


def test_a_frozen_model_gets_the_features_that_it_was_trained_on():
    model = LogisticRegression(max_iter=500).fit(IRIS.drop(columns="target"), IRIS["target"])
    study = Study(data=IRIS, target="target", model=FrozenEstimator(model), **SMALL)
    assert study.run(runs=1)["accuracy"][0] > 0.9


def test_a_regressor_is_not_judged_by_accuracy():
    with pytest.raises(InputError, match="Ridge is a regressor, and classification needs"):
        Study(data="iris", model=Ridge(), rule=lambda model, X: model.predict(X))


def test_a_study_counts_picks_without_a_model_and_says_how_few_rows_a_pool_holds(cli):
    line = "compare iris --model knn --rule margin --warmup 6 -q 8 --agents pool"
    shown = cli(line, "--runs", 2, "--jobs", 1, "--detail").stdout
    assert "6 picks a run were random" in shown
    assert "A pool of 500 holds about 99 distinct rows" in shown


def test_the_banking_vectors_gain_from_distinct_picks(shared_data):
    frame = pd.DataFrame(np.load(shared_data / "banking77_test_minilm.npy").astype(float))
    frame["intent"] = pd.read_csv(shared_data / "banking77_test.csv")["category"]
    sizes = {"pool_size": 1500, "budget": 300, "batch": 50, "rule": "margin", "model": "logistic"}
    study = Study(data=frame, target="intent", agents="pool,swap,quantile,first", **sizes)
    for agent in ("pool", "swap", "quantile", "first"):
        assert len({x.tobytes() for x, _ in study.replay(0, agent).bought}) == 300


def test_models_that_refuse_standardised_columns_get_what_they_take():
    job = SMALL | {
        "data": IRIS,
        "target": "target",
        "agents": "first",
        "pool_size": 40,
        "budget": 40,
    }
    assert Study(model=MultinomialNB(), **job).run(runs=1)["accuracy"][0] > 0.3
    by_name = FunctionTransformer(lambda frame: np.log(frame[["petal width (cm)"]]))
    study = Study(model=make_pipeline(by_name, GaussianNB()), raw=True, **job)
    assert study.run(runs=1)["accuracy"][0] > 0.7


def test_cells_share_what_the_final_model_studies_and_get_what_they_would_alone():
    job = {"data": "wine", "agents": "first", "pool_size": 20, "runs": 2, "jobs": 1}
    study = Study(sweep={"budget": [4, 6], "initial_labels": [0, 3]}, **job)
    learners = [study.cells[cell].trial(0).outcome.learner for cell in (0, 2, 1)]
    assert learners[0] is learners[1] is not learners[2]
    for (budget, initial), runs in study.run().groupby(["budget", "initial_labels"]):
        alone = Study(budget=budget, initial_labels=initial, **job).run()
        assert runs["accuracy"].tolist() == alone["accuracy"].tolist()


def test_a_table_with_its_newest_row_first_is_replayed_oldest_first():
    xs = np.random.default_rng(0).random(90)
    times = pd.date_range("2024-01-03", periods=90, freq="min")
    table = pd.DataFrame({"when": times, "x": xs, "y": xs > 0.5})
    job = {"target": "y", "replay": True, "agents": "first", "budget": 4, "runs": 2, "jobs": 1}
    forward, backward = (Study(data=rows, **job) for rows in (table, table[::-1]))
    assert "The rows were sorted by 'when', oldest first." in backward.cells[0].about
    columns = ["accuracy", "duration"]
    assert backward.run()[columns].equals(forward.run()[columns])


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_a_worker_with_another_hash_seed_shares_that_model_too(hash_seed, tmp_path):
    frame = load_iris(as_frame=True).frame
    (cell,) = Study(data=frame, target="target", agents="first", pool_size=20, budget=4).cells
    (tmp_path / "sent").write_bytes(cloudpickle.dumps((cell, cell.trial(0).outcome.learner)))
    worker = (
        "import pickle\n"
        "cell, learner = pickle.load(open('sent', 'rb'))\n"
        "print(cell.trial(0).outcome.learner is learner)"
    )
    env = os.environ | {"PYTHONHASHSEED": hash_seed}
    assert python(worker, cwd=tmp_path, env=env).strip() == "True"
