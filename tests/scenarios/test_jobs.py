"""Rare classes, regression, text and vectors, each against plain scikit-learn on the same picks."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes, load_digits, make_classification
from sklearn.ensemble import BaggingRegressor, GradientBoostingRegressor, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from poolstream.agents import InputError, Live, PoolstreamError, Swap
from poolstream.agents.elements import as_array
from poolstream.agents.rules import Learner, Spread, Standardise, skactiveml_rule
from poolstream.scenarios import Study
from poolstream.scenarios.datasets import messages
from poolstream.scenarios.models import REGRESSORS, logistic
from poolstream.sim import Table, simulate
from tests.drivers import elements, feed

JOB = {"target": "y", "agents": "pool", "pool_size": 200, "budget": 30, "batch": 10, "jobs": 1}
LOGISTIC = JOB | {"rule": "margin", "model": "logistic"}
TEXTS, TOPICS = messages(600)
DIABETES = load_diabetes(return_X_y=True)


def table(weights, labels):
    xs, ys = make_classification(
        900,
        5,
        n_informative=4,
        n_redundant=0,
        n_classes=len(labels),
        weights=weights,
        random_state=0,
    )
    return pd.DataFrame(xs).add_prefix("f").assign(y=np.array(labels)[ys])


def by_hand(study, model):
    """The model fitted to run 0's picks, the rows that judge it, and the run's record."""
    judge = study.cells[0].trial(0).outcome
    xs, ys = zip(*study.replay(0).output, strict=True)
    return model.fit(list(xs), ys), judge.xs, judge.ys, study.run(runs=1).iloc[0]


@pytest.mark.parametrize(
    ("frame", "headline"),
    [
        (table([0.95], ["no", "yes"]), "average_precision"),
        (table([0.8, 0.1], ["a", "b", "c"]), "balanced_accuracy"),
        (table([0.8], ["no", "yes"]), "accuracy"),
        (table(None, ["a", "b", "c"]), "accuracy"),
        (pd.DataFrame(DIABETES[0]).assign(y=DIABETES[1]), "r2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_default_outcome_suits_the_data(frame, headline):
    (cell,) = Study(data=frame, **JOB).results(runs=1).cells
    assert cell.headline.name == cell.record.settings["outcome"][0] == headline
    assert ("accuracy" in cell.runs[0].outcomes) == (headline != "r2")


@pytest.mark.parametrize("labels", [["fine", "alarm"], [1, 0], [False, True]])
@pytest.mark.parametrize("model", [logistic(), SVC()], ids=["probable", "deciding"])
def test_a_rare_class_is_the_positive_one_whatever_it_is_called(labels, model):
    outcome = "average_precision,f1,roc_auc"
    study = Study(
        data=table([0.93], labels),
        model=model,
        outcome=outcome,
        initial_per_class=0,
        **JOB | {"rule": "margin", "budget": 90},
    )
    fitted, xs, ys, row = by_hand(study, make_pipeline(StandardScaler(), model))
    rare = labels[1]
    scores = fitted.decision_function(xs) * (1 if fitted.classes_[1] == rare else -1)
    assert row["average_precision"] == pytest.approx(
        metrics.average_precision_score(ys == rare, scores)
    )
    assert row["roc_auc"] == pytest.approx(metrics.roc_auc_score(ys == rare, scores))
    assert row["f1"] == pytest.approx(metrics.f1_score(ys == rare, fitted.predict(xs) == rare))
    assert row["positives_found"] == sum(y == rare for _, y in study.replay(0).output) > 0


def test_noise_with_a_rare_class_is_shown_as_useless(cli, tmp_path):
    xs = np.random.default_rng(0).random(2000)
    pd.DataFrame({"a": xs, "y": np.arange(2000) % 20 == 0}).astype(float).to_csv(
        "t.csv", index=False
    )
    line = "compare t.csv --target y -m 10 -q 4 --agents first --runs 20 --jobs 1"
    shown, found = cli(line).stdout, json.loads(cli(f"{line} --json").stdout)
    assert "1 5.0%" in shown
    assert (
        "Judged by average_precision, as one class is rare. A constant guess scores 5.0%" in shown
    )
    first = found["agents"]["first"]
    assert first["accuracy"]["mean"] > 0.8 > 0.1 > first["average_precision"]["mean"]
    assert first["useless"]["mean"] > 0.8


def test_classes_that_were_never_bought_count_against_a_model():
    study = Study(
        data=table([0.9, 0.09], ["a", "b", "c"]),
        outcome="balanced_accuracy,neg_log_loss",
        **LOGISTIC | {"budget": 10},
    )
    fitted, xs, ys, row = by_hand(study, make_pipeline(StandardScaler(), logistic()))
    assert list(fitted.classes_) == ["a", "b"]
    chances = np.c_[fitted.predict_proba(xs), np.zeros(len(xs))]
    assert row["neg_log_loss"] == pytest.approx(-metrics.log_loss(ys, chances))
    assert row["balanced_accuracy"] == metrics.balanced_accuracy_score(ys, fitted.predict(xs))


def test_a_users_own_outcomes_get_the_labels_as_they_are(cli, tmp_path):
    (tmp_path / "own_scores.py").write_text(
        "from sklearn.metrics import f1_score, make_scorer\n"
        "def hits(y_true, y_pred):\n    return ((y_true == 'yes') & (y_pred == 'yes')).sum()\n"
        "f1_yes = make_scorer(f1_score, pos_label='yes')\n"
    )
    table([0.6], ["no", "yes"]).to_csv("t.csv", index=False)
    line = "compare t.csv --target y -m 40 -q 12 --agents pool,first --runs 2 --jobs 1 --json"
    found = json.loads(cli(f"{line} --outcome own_scores:hits,own_scores:f1_yes,f1").stdout)
    pool = found["agents"]["pool"]
    assert pool["f1_yes"]["mean"] == pool["f1"]["mean"] < 1 < pool["hits"]["mean"]
    assert "points" not in " ".join(found["verdict"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"outcome": "acuracy"}, "did you mean 'accuracy'"),
        ({"outcome": "f1"}, "f1 does not suit"),
        ({"positive": "d"}, "no class 'd'"),
        ({"rule": "spread"}, "needs a regressor"),
        ({"embed": "some/model"}, "no column of text"),
    ],
)
def test_what_does_not_suit_the_table_is_refused_before_any_run(changes, message):
    with pytest.raises(PoolstreamError, match=message):
        Study(data=table(None, ["a", "b", "c"]), **JOB | changes)


def test_a_run_can_start_from_some_of_each_class():
    seen = []

    def spy(history):
        seen.append([y for _, y in history])
        return lambda xs: xs[:, 0]

    study = Study(data=table([0.95], ["no", "yes"]), rule=spy, initial_per_class=2, **JOB)
    assert len(study.replay(0).output) == 30
    assert seen[0] == ["no", "no", "yes", "yes"]


def test_a_run_can_start_from_a_file_of_labels_which_are_neither_bought_nor_judged(tmp_path):
    frame = pd.DataFrame({"text": TEXTS, "size": np.arange(600) % 7, "y": TOPICS})
    known = frame[:200].assign(y=frame["y"][:200].str.upper())[["y", "size", "text"]]
    known.to_csv(tmp_path / "known.csv", index=False)
    study = Study(data=frame, initial_file=tmp_path / "known.csv", records=True, **JOB)
    trial, texts = study.cells[0].trial(0), set(known["text"])
    assert [y for _, y in trial.rule.known] == TOPICS[:200]
    assert texts.isdisjoint(x["text"] for x in trial.outcome.xs)
    assert texts.isdisjoint(x["text"] for x, _ in study.replay(0).output)
    known.assign(y="other").to_csv(tmp_path / "known.csv", index=False)
    with pytest.raises(InputError, match=r"line 2.*'other' is no class"):
        Study(data=frame, initial_file=tmp_path / "known.csv", **JOB)


def test_regression_agrees_with_scikit_learn_and_its_rule_beats_random_picks():
    job = {"rule": "spread", "model": "linear", "pool_size": 200, "budget": 15, "jobs": 1}
    study = Study(data="diabetes", agents="pool,first", **job)
    judge = study.cells[0].trial(0).outcome
    xs, ys = zip(*study.replay(0, "pool").output, strict=True)
    fitted = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), BayesianRidge()), transformer=StandardScaler()
    ).fit(xs, ys)
    runs = study.run(runs=30)
    assert runs["r2"][0] == pytest.approx(fitted.score(judge.xs, judge.ys))
    means = runs.groupby("agent")["r2"].mean()
    assert means["pool"] > means["first"] + 0.05


@pytest.mark.parametrize("model", REGRESSORS)
def test_every_named_regressor_runs(model):
    runs = Study(data="diabetes", model=model, **JOB | {"target": None}).run(runs=1)
    assert runs["r2"][0] > 0


def test_the_spread_is_the_models_own():
    history, xs = list(zip(*(part[:20] for part in DIABETES), strict=True)), DIABETES[0]
    fit = lambda model: model.fit(xs[:20], DIABETES[1][:20])  # noqa: E731
    linear = make_pipeline(StandardScaler(), BayesianRidge())
    assert Spread(linear).train(history, 0)(xs) == pytest.approx(
        fit(linear).predict(xs, return_std=True)[1]
    )
    forest = RandomForestRegressor(4, random_state=0)
    trees = [tree.predict(xs) for tree in fit(forest).estimators_]
    assert Spread(forest).train(history, 0)(xs) == pytest.approx(np.std(trees, axis=0))
    assert Spread(BaggingRegressor(Ridge(), 3, max_features=4)).train(history, 0)(xs).min() > 0
    with pytest.raises(InputError, match="BaggingRegressor"):
        Spread(GradientBoostingRegressor())


def test_regression_picks_alike_in_the_simulator_and_live():
    agent, stream = Swap(Spread(Learner(BayesianRidge(), Standardise())), 20, 6), Table(*DIABETES)
    live = feed(Live(agent), elements(stream, 0))
    assert repr(live.output) == repr(simulate(agent, stream).output)
    for bad in ("tall", np.nan, True):
        with pytest.raises(InputError, match="finite number"):
            agent.rule.vet_response(bad, [])


def test_select_takes_numbers_as_labels(cli):
    pairs = zip(np.tile(DIABETES[0], (9, 1)).tolist(), np.tile(DIABETES[1] / 7, 9), strict=True)
    lines = "\n".join(json.dumps({"x": x, "y": y}) for x, y in pairs)
    last = cli("select -m 10 -q 5 --task regression", input=lines).stdout.splitlines()[-1]
    assert len(json.loads(last)["output"]) == 5


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("GreedySamplingX", None),
        ("GreedySamplingTarget", Ridge()),
        ("ExpectedModelChangeMaximization", Ridge()),
        ("ExpectedModelVarianceReduction", BayesianRidge()),
        ("QueryByCommittee", RandomForestRegressor(3)),
    ],
)
def test_scikit_activemls_regression_strategies_run_through_swap(name, model):
    run = simulate(Swap(skactiveml_rule(name, model), 5, 3), Table(*DIABETES))
    assert (run.finished, len({y for _, y in run.output})) == (True, 3)


def test_a_count_can_be_taken_either_way_and_the_output_says_which(cli):
    sizes = np.random.default_rng(0).gamma(9, size=1500)
    pd.DataFrame({"size": sizes, "y": (1.3 * sizes).astype(int)}).to_csv("t.csv", index=False)
    line = "compare t.csv --target y -m 10 -q 4 --agents first --runs 1 --jobs 1"
    assert "so this is regression; --task classification" in " ".join(cli(line).stdout.split())
    assert "classes of 'y'" in cli(f"{line} --task classification").stdout


def test_a_lone_text_agrees_with_scikit_learn():
    study = Study(data=pd.DataFrame({"text": TEXTS, "y": TOPICS}), **LOGISTIC)
    fitted, xs, ys, row = by_hand(study, make_pipeline(TfidfVectorizer(), logistic()))
    assert row["accuracy"] == fitted.score(xs, ys) > 0.7


@pytest.mark.parametrize("model", ["logistic", "naive-bayes"])
def test_text_is_text_beside_anything(model):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": TEXTS, "b": messages(600, 1)[0], "y": TOPICS})
    frame = frame.assign(size=rng.random(600), desk=rng.choice(["north", "south"], 600))
    study = Study(data=frame, model=model, **JOB | {"rule": "margin", "budget": 90})
    assert (
        "Features: a, b (2, each a text); size (number); desk (category)." in study.cells[0].about
    )
    assert study.run(runs=1)["accuracy"][0] > 0.7  # The commonest class has 0.5.


def test_a_live_dict_gets_what_the_tables_row_got():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.random(600), "text": TEXTS, "y": TOPICS})
    frame["town"] = rng.choice(["New York", "Oslo", None], 600)
    frame["vector"] = rng.random((600, 3)).tolist()
    (cell,) = Study(data=frame, **LOGISTIC).cells
    rows, records = cell.scenario._xs, as_array(frame.drop(columns="y"))
    in_table = cell.trial(0).rule.learner.fit(list(zip(rows[:60], TOPICS, strict=False)), 0)
    live = Learner(logistic(), Standardise()).fit(list(zip(records[:60], TOPICS, strict=False)), 0)
    assert live.probabilities(records) == pytest.approx(in_table.probabilities(rows), abs=1e-6)


def test_select_reads_the_text_in_a_dict(cli):
    def picks(wrap):
        texts, topics = messages(3000)
        lines = (json.dumps({"x": wrap(x), "y": y}) for x, y in zip(texts, topics, strict=True))
        shown = cli("select -m 20 -q 8", input="\n".join(lines)).stdout.splitlines()
        return [json.loads(line)["position"] for line in shown[:-1]]

    assert picks(lambda text: {"text": text}) == picks(lambda text: text)


def test_a_vector_is_one_feature_in_every_form_that_it_comes_in(tmp_path):
    xs, ys = load_digits(return_X_y=True)
    np.save(tmp_path / "x.npy", xs)
    np.save(tmp_path / "y.npy", ys)
    pd.DataFrame({"v": xs.tolist(), "y": ys}).to_parquet(tmp_path / "t.parquet")
    job = LOGISTIC | {"budget": 100, "batch": 50, "target": None}
    forms = [
        {"data": (xs, ys), "out": tmp_path / "out"},
        {"data": tmp_path / "x.npy", "labels": tmp_path / "y.npy"},
        {"data": tmp_path / "t.parquet", "target": "y"},
        {"data": (1000 * xs, ys)},
    ]
    first, *others = (Study(**job | form).run(runs=1)["accuracy"][0] for form in forms)
    assert others == [first] * 3
    assert first > 0.85
    assert Study(**job, data=(sparse.csr_array(xs), ys)).run(runs=1)["accuracy"][0] > 0.85
    assert (tmp_path / "out" / "study.json").stat().st_size < 20_000


def test_a_vector_is_scaled_as_a_whole():
    known = np.array([[0.0, 0, 0], [2, 8, 6]])
    assert Standardise(vectors=[range(1, 3)])(known)(known[1:]).tolist() == [
        pytest.approx([1, 3 * 0.8, 3 * 0.6])
    ]


@pytest.mark.parametrize(
    "leak",
    [
        lambda y: y.map({"a": 1.5, "b": 9.5, "c": 4.5}),
        lambda y: y.str.upper() + "-queue",
        lambda y: [f"case {i} was filed as {label * 3}" for i, label in enumerate(y)],
    ],
    ids=["number", "category", "text"],
)
def test_a_feature_that_gives_the_label_away_is_flagged(leak):
    frame = table(None, ["a", "b", "c"])
    frame = frame.assign(later=leak(frame["y"]), y=frame["y"] * 3)
    (cell,) = Study(data=frame, **JOB).cells
    assert cell.scenario.facts["give_the_label_away"] == ["later"]
    assert any("'later' all but gives the label away" in line for line in cell.about)


@pytest.mark.parametrize(
    ("name", "target", "headline"),
    [
        ("banking77_test.csv", "category", "accuracy"),
        ("mammography_1pct.csv", "y", "average_precision"),
        ("abalone.csv", "9", "r2"),
    ],
)
def test_the_public_jobs_need_only_a_target(shared_data, name, target, headline):
    (cell,) = (
        Study(data=shared_data / name, target=target, agents="quantile", pool_size=50, budget=8)
        .results(runs=1, jobs=1)
        .cells
    )
    assert (cell.headline.name, cell.record.data["give_the_label_away"]) == (headline, [])
