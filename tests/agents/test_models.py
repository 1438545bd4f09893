"""Rules over scikit-learn models, and the learner of Theorem 15."""

import pickle
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from poolstream.agents import STOP, InputError, Live, Pool, QuantileFilter, Swap
from poolstream.agents.elements import as_array
from poolstream.agents.rules import Learner, Standardise, Uncertainty, VersionSpace
from poolstream.sim import Table, simulate
from tests.drivers import elements

XS, CODES = load_iris(return_X_y=True)
YS = np.array(["None", "mild", "severe"])[CODES]
HISTORY = list(zip(XS[::10], YS[::10], strict=True))


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        GaussianNB(),
        KNeighborsClassifier(),
        DecisionTreeClassifier(),
        SVC(),
        SGDClassifier(),
        LinearDiscriminantAnalysis(),
        CalibratedClassifierCV(LinearSVC(), cv=StratifiedKFold(2)),
        QuadraticDiscriminantAnalysis(reg_param=0.1),
        make_pipeline(PCA(3), LogisticRegression()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_classifier_gets_through_a_cold_start_and_late_classes(model):
    run = simulate(Swap(Uncertainty(model), 20, 9), Table(XS, YS))
    assert run.finished
    assert {y for _, y in run.output} <= set(YS)
    by_class = Table(XS, YS, in_order=True)
    assert simulate(QuantileFilter(Uncertainty(model), 30, 12), by_class).selected > 6


@pytest.mark.parametrize("classes", [2, 3])
def test_the_measures_are_those_of_the_models_own_probabilities(classes):
    history = HISTORY[: 5 * classes]
    model = LogisticRegression().fit(*map(np.array, zip(*history, strict=True)))
    p = np.sort(model.predict_proba(XS))
    expected = {
        "margin": p[:, -2] - p[:, -1],
        "least-confident": 1 - p[:, -1],
        "entropy": -(p * np.log(p)).sum(axis=1),
    }
    for measure, scores in expected.items():
        assert Uncertainty(model, measure).train(history, 0)(XS) == pytest.approx(scores)


def test_one_row_with_two_labels_is_still_a_cold_start():
    score = Uncertainty(GaussianNB()).train([(XS[0], "a"), (XS[0], "b")], 0)
    assert not score(XS).any()


def test_a_model_without_probabilities_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"entropy rule needs probabilities.*margin"):
        Uncertainty(SVC(), "entropy")


def test_a_fit_error_is_raised():
    with pytest.raises(ValueError, match="solver"):
        simulate(Pool(Uncertainty(LogisticRegression(solver="none")), 30, 8), Table(XS, YS))


def test_an_agent_still_pickles_after_a_run():
    agent = Swap(Uncertainty(Learner(LogisticRegression(), Standardise())), 10, 5)
    run = simulate(agent, Table(XS, YS))
    assert simulate(pickle.loads(pickle.dumps(agent)), Table(XS, YS)).trace == run.trace


def test_an_unseeded_forest_inside_a_pipeline_repeats():
    def run():
        model = make_pipeline(StandardScaler(), RandomForestClassifier(3))
        return simulate(Swap(Uncertainty(model), 20, 6), Table(XS, YS))

    assert run().trace == run().trace


def test_a_pipeline_gets_a_frames_columns_by_name():
    frame = pd.DataFrame({"size": XS[:, 2], "kind": np.where(XS[:, 1] > 3, "wide", "slim")})
    columns = [
        ("k", OneHotEncoder(handle_unknown="ignore"), ["kind"]),
        ("s", StandardScaler(), ["size"]),
    ]
    rule = Uncertainty(make_pipeline(ColumnTransformer(columns), LogisticRegression()))
    run = simulate(Swap(rule, 10, 4), Table(frame, pd.Series(YS)))
    assert run.finished
    assert run.output[0][0].keys() == {"size", "kind"}


def test_preparation_learns_from_the_labelled_rows_alone():
    known = np.array([[1.0, 7], [3, 8], [np.nan, np.nan]])
    encoded = Standardise(categorical=[1])(known)(np.array([[5.0, 8], [np.nan, 9], [2, np.nan]]))
    assert encoded.tolist() == [[3, 0, 0, 1], [0, 0, 0, 0], [0, 1, 0, 0]]
    records = as_array([{"n": 1.0, "c": "x"}, {"n": 3.0, "c": "y"}])
    assert Standardise()(records)(as_array([{"n": 5}, {"c": "z", "n": None}])).tolist() == [
        [3, 0, 0],
        [0, 0, 0],
    ]


def test_a_starting_set_and_a_trained_model_skip_the_cold_start():
    expected = Uncertainty(LogisticRegression()).train(HISTORY, 0)(XS)
    started = Uncertainty(Learner(LogisticRegression(), known=HISTORY))
    trained = Uncertainty(Learner(LogisticRegression().fit(XS[::10], YS[::10]), trained=True))
    assert started.train([], 0)(XS) == pytest.approx(expected)
    assert trained.train(HISTORY[:2], 0)(XS) == pytest.approx(expected)
    with pytest.raises(InputError, match="not been fitted"):
        Learner(LogisticRegression(), trained=True)


def test_a_trained_model_learns_on_in_a_copy():
    model = GaussianNB().fit(XS[::10], YS[::10])
    fitted = Learner(model, trained=True).fit(HISTORY[:3], 0)
    assert (model.class_count_.sum(), fitted.model.class_count_.sum()) == (15, 18)


def test_live_refuses_what_would_break_a_later_fit_before_it_is_recorded(tmp_path):
    agent = Swap(Uncertainty(LogisticRegression()), 10, 6)
    with Live(agent, journal=tmp_path / "j") as live:
        with pytest.raises(InputError, match="missing"):
            live.offer([np.nan, 1, 1, 1])
        for x, y in elements(Table(XS, CODES), 0):
            if ticket := live.offer(x):
                for bad in (None, np.nan, 0.5, [1], *["one"] * (ticket > 1)):
                    with pytest.raises(InputError):
                        live.respond(ticket, bad)
                live.respond(ticket, y)
            if live.done:
                break
    expected = simulate(agent, Table(XS, CODES)).output
    with Live(agent, journal=tmp_path / "j") as again:
        assert repr(again.output) == repr(expected)


def test_the_order_of_a_dicts_keys_does_not_matter():
    score = Uncertainty(LogisticRegression()).train(
        [({"a": 0, "b": 1}, 0), ({"a": 2, "b": 0}, 1)], 0
    )
    assert score(as_array([{"b": 0.2, "a": 0.3}])) == score(as_array([{"a": 0.3, "b": 0.2}]))


def test_a_models_warning_is_shown_once():
    class Fussy(GaussianNB):
        def fit(self, X, y):
            warnings.warn("old-fashioned", FutureWarning, stacklevel=1)
            return super().fit(X, y)

    with pytest.warns(FutureWarning) as shown:
        simulate(Pool(Uncertainty(Fussy()), 30, 9), Table(XS, YS))
    assert len(shown) == 1


def test_the_version_space_scores_the_worst_drop_in_far_pairs():
    hypotheses = np.random.default_rng(0).integers(3, size=(30, 6))
    marginal = np.array([0.3, 0.3, 0.1, 0.1, 0.1, 0.1])
    rule, history = VersionSpace(hypotheses, 0.25, marginal), [(0, hypotheses[0, 0])]

    def far_pairs(labels):
        alive = [i for i, h in enumerate(hypotheses) if all(h[x] == y for x, y in labels)]
        apart = lambda a, b: marginal @ (hypotheses[a] != hypotheses[b]) > 0.5 - 1e-9  # noqa: E731
        return {(a, b) for a in alive for b in alive if a < b and apart(a, b)}

    edges = far_pairs(history)
    drops = [
        min(len(edges) - len(far_pairs([*history, (x, y)])) for y in range(3)) for x in range(6)
    ]
    assert rule.train(history, 0)(np.arange(6)).tolist() == drops
    assert nx.utils.edges_equal(rule.graph(history).edges, edges)
    assert rule.train(list(enumerate(hypotheses[0])), 0) is STOP
