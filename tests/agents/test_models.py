"""Rules over scikit-learn models, and the learner of Theorem 15."""

import pickle
import warnings
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_digits, load_iris
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import LogisticRegression, RidgeClassifierCV, SGDClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit, StratifiedKFold
from sklearn.multiclass import OneVsOneClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from poolstream.agents import STOP, InputError, Live, Pool, QuantileFilter, Swap
from poolstream.agents.elements import as_array
from poolstream.agents.errors import PoolstreamError
from poolstream.agents.rules import Learner, Standardise, Uncertainty, VersionSpace
from poolstream.agents.rules.models.inputs import reads_raw
from poolstream.scenarios import Study
from poolstream.scenarios.studies.loading import RunFailed
from poolstream.sim import Table, simulate
from tests.drivers import elements, feed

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


def digits(count):
    xs, ys = load_digits(return_X_y=True)
    return list(zip(xs[:count] / 16, ys[:count].tolist(), strict=True)), xs[900:] / 16, ys[900:]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(Nystroem(random_state=0), LogisticRegression()),
        make_pipeline(RBFSampler(gamma=0.1, random_state=0), LogisticRegression()),
        RidgeClassifierCV(),
        GridSearchCV(GaussianNB(), {"var_smoothing": [0.1]}, cv=ShuffleSplit(2, random_state=0)),
    ],
    ids=["Nystroem", "RBFSampler", "RidgeClassifierCV", "GridSearchCV"],
)
def test_no_label_is_dropped_for_the_sake_of_a_parameters_name(model):
    history, xs, ys = digits(40)
    predicted = Learner(model).fit(history, 0).predict(xs)
    direct = model.fit(*map(np.array, zip(*history, strict=True)))
    assert predicted.tolist() == direct.predict(xs).tolist()
    assert np.mean(predicted == ys) > 0.2  # With no model it is 0.1.


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        (KNeighborsClassifier(7), "n_neighbors"),
        (make_pipeline(LinearDiscriminantAnalysis(n_components=2), GaussianNB()), "samples"),
        (CalibratedClassifierCV(GaussianNB(), cv=3), "fold"),
    ],
)
def test_picks_made_without_a_model_are_counted_and_explained(model, complaint):
    agent = Pool(Uncertainty(model), 40, 14)
    run = simulate(agent, Table(XS, YS))

    def fails(labels):
        xs, ys = np.array([x for x, _ in labels]), [y for _, y in labels]
        try:
            with warnings.catch_warnings(action="ignore"):
                return (
                    len(set(ys)) < 2 or np.isnan(clone(model).fit(xs, ys).predict_proba(xs)).any()
                )
        except ValueError:
            return True

    assert len(agent.cold_starts(run.output)) == sum(fails(run.output[:n]) for n in range(14)) > 2
    assert complaint in run.notes[0]


def test_a_model_that_needs_a_class_that_has_not_come_waits_for_it():
    learner = Learner(GaussianNB(priors=[0.2, 0.3, 0.5]))
    assert learner.fit(HISTORY[:10], 0) is None
    assert learner.fit(HISTORY, 0) is not None


def test_an_error_that_more_labels_would_not_end_is_raised():
    history = [(np.append(x, np.nan), y) for x, y in HISTORY]
    with pytest.raises(ValueError, match="NaN"):
        Learner(LogisticRegression()).fit(history, 0)


class Broken(GaussianNB):
    def fit(self, X, y):
        raise ValueError("out of order")


@pytest.mark.parametrize("driver", ["simulated", "live"])
def test_a_model_that_never_fits_is_warned_of_and_then_an_error(driver):
    model = type(f"Broken_{driver}", (Broken,), {})()  # A process gives each warning once.
    agent = Swap(Uncertainty(model), 100, 70)
    table = Table(XS, YS)
    run = partial(simulate, agent, table)
    if driver == "live":
        run = partial(feed, Live(agent), elements(table, 0))
    warns = pytest.warns(UserWarning, match="no model.*out of order")
    with warns, pytest.raises(ValueError, match="out of order"):
        run()


def test_a_short_live_run_ends_in_the_error_and_keeps_its_labels():
    live = Live(Swap(Uncertainty(Broken()), 20, 6))
    with pytest.raises(PoolstreamError, match=r"never fitted.*out of order"):
        feed(live, elements(Table(XS, YS), 0))
    assert len(live.labels) == 6


def test_a_study_of_a_model_that_never_fits_is_an_error():
    study = Study(data="iris", model=Broken(), agents="swap", pool_size=20, budget=6)
    with pytest.raises(RunFailed, match="out of order"):
        study.run(runs=1, jobs=1)


def test_a_rare_class_may_hold_a_model_up_however_many_labels_there_are():
    learner = Learner(CalibratedClassifierCV(GaussianNB(), cv=5))
    history = list(zip(XS[:102], YS[:102], strict=True))
    assert learner.fit(history, 0) is None
    assert "fold" in learner.cold_start(history).complaint
    learner.require_fit(history, 0)


def test_warmup_gives_a_model_time_for_the_labels_that_it_needs():
    history = list(zip(XS[:80], YS[:80], strict=True))
    with pytest.raises(ValueError, match="n_neighbors"):
        Learner(KNeighborsClassifier(90)).fit(history, 0)
    assert Learner(KNeighborsClassifier(90), warmup=50).fit(history, 0) is None


def test_a_fit_can_be_required_of_a_model_that_has_had_none():
    Learner(Broken()).require_fit(HISTORY[:3], 0)  # One class is too few to try.
    with pytest.raises(PoolstreamError, match="out of order"):
        Learner(Broken()).require_fit(HISTORY, 0)


@pytest.mark.parametrize(
    ("first", "is_raw"),
    [
        (OneHotEncoder(), True),
        (make_union(TfidfVectorizer(), HashingVectorizer()), True),
        (ColumnTransformer([]), True),
        (SimpleImputer(), False),
        (StandardScaler(), False),
        ("passthrough", False),
    ],
)
def test_a_pipeline_that_encodes_words_gets_the_columns_as_they_are(first, is_raw):
    assert reads_raw(make_pipeline(first, LogisticRegression())) is is_raw


def test_a_field_is_text_or_a_category_as_it_is_declared():
    xs = as_array([{"note": "red hat"}, {"note": "red cap"}, {"note": "red cap"}])
    assert Standardise()(xs)(xs).shape[1] == 2
    assert Standardise(text=["note"])(xs)(xs).shape[1] == 3
    assert Standardise()(xs[:2])(xs).shape[1] == 3
    assert Standardise(categorical=["note"])(xs[:2])(xs).shape[1] == 2


def test_settings_that_name_labels_keep_their_meaning():
    model = LogisticRegression(class_weight={1: 50})
    fitted = Learner(model).fit([(XS[row], CODES[row] + 1) for row in range(0, 150, 10)], 0)
    assert fitted.probabilities(XS) == pytest.approx(
        model.fit(XS[::10], CODES[::10] + 1).predict_proba(XS)
    )


@pytest.mark.parametrize("calibrated", [False, True])
def test_a_frozen_model_keeps_its_own_labels(calibrated):
    model = FrozenEstimator(LogisticRegression(max_iter=500).fit(XS, CODES + 1))
    model = CalibratedClassifierCV(model, cv=2) if calibrated else model
    fitted = Learner(model).fit([(XS[row], CODES[row] + 1) for row in range(0, 150, 10)], 0)
    assert fitted.predict(XS).tolist() == model.fit(XS[::10], CODES[::10] + 1).predict(XS).tolist()
    assert simulate(Swap(Uncertainty(model), 20, 9), Table(XS, CODES + 1)).finished


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svm: svm,
        lambda svm: svm.set_params(decision_function_shape="ovo"),
        lambda svm: make_pipeline("passthrough", svm),
        lambda svm: GridSearchCV(svm, {"C": [1]}, cv=2),
        OneVsOneClassifier,
    ],
    ids=["alone", "ovo", "pipeline", "search", "OneVsOne"],
)
def test_the_margin_of_a_multiclass_svm_is_that_between_its_two_leading_classes(wrap):
    scores = Uncertainty(wrap(SVC(kernel="linear"))).train(HISTORY, 0)(XS)
    leaders = SVC(kernel="linear").fit(XS[::10], CODES[::10]).decision_function(XS).argsort()[:, 1:]
    for pair in np.unique(np.sort(leaders), axis=0):
        taught, rows = np.isin(CODES[::10], pair), (np.sort(leaders) == pair).all(axis=1)
        duel = SVC(kernel="linear").fit(XS[::10][taught], CODES[::10][taught])
        assert scores[rows] == pytest.approx(-np.abs(duel.decision_function(XS[rows])), abs=0.01)


def test_the_logistic_shortcut_is_not_taken_where_it_would_differ(monkeypatch):
    """Before scikit-learn 1.8, some solvers set each class against the rest."""
    monkeypatch.setattr(LogisticRegression, "predict_proba", LogisticRegression._predict_proba_lr)
    fitted = Learner(LogisticRegression()).fit(HISTORY, 0)
    assert fitted.probabilities(XS).tolist() == fitted.model.predict_proba(XS).tolist()


def test_images_keep_their_shape_for_a_model_that_takes_it():
    images, shapes = XS.reshape(-1, 2, 2), set()
    spy = FunctionTransformer(lambda X: shapes.add(X.shape[1:]) or X.reshape(len(X), -1))
    shaped, flat = (
        simulate(Swap(Uncertainty(model), 20, 6), Table(images, YS))
        for model in (make_pipeline(spy, GaussianNB()), GaussianNB())
    )
    assert (shapes, shaped.trace) == ({(2, 2)}, flat.trace)


@pytest.mark.parametrize("model", [GaussianNB(), LogisticRegression()])
def test_sparse_rows_give_the_picks_of_dense_ones(model):
    agent, matrix = Swap(Uncertainty(model), 10, 6), sparse.csr_matrix(XS)
    dense = simulate(agent, Table(XS, YS))
    assert simulate(agent, Table(matrix, YS)).trace == dense.trace
    rows = ((sparse.csr_matrix([x]), y) for x, y in elements(Table(XS, YS), 0))
    assert [y for _, y in feed(Live(agent), rows).output] == [y for _, y in dense.output]


def test_multi_label_responses_are_refused_by_name():
    agent = Swap(Uncertainty(GaussianNB()), 10, 4)
    for ys in (np.eye(3)[CODES], [{y} for y in YS], [[y] * (1 + i % 2) for i, y in enumerate(YS)]):
        with pytest.raises(InputError, match="multi-label"):
            simulate(agent, Table(XS, ys))


@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(),
        make_pipeline(SimpleImputer(), GaussianNB()),
        make_pipeline(FunctionTransformer(np.nan_to_num), GaussianNB()),
        make_pipeline(StandardScaler(), XGBClassifier()),
        GridSearchCV(DecisionTreeClassifier(), {}),
    ],
)
def test_live_lets_gaps_in_for_a_model_that_takes_them(model):
    assert Live(Swap(Uncertainty(model), 10, 4)).offer([np.nan, 1.0]) is None


def test_live_is_not_misled_about_gaps_by_the_names_of_a_models_parts():
    model = make_pipeline(FunctionTransformer(), GaussianNB())
    with pytest.raises(InputError, match="missing"):
        Live(Swap(Uncertainty(model), 10, 4)).offer({"a": None, "b": 1.0})


@pytest.mark.parametrize("xs", [XS, [f"word{i % 7} {y}" for i, y in enumerate(YS)]])
def test_a_fit_behind_the_standard_preparation_pickles(xs):
    history = list(zip(xs[::10], YS[::10], strict=True))
    fitted = Learner(LogisticRegression(), Standardise()).fit(history, 0)
    assert np.mean(pickle.loads(pickle.dumps(fitted)).predict(xs) == YS) > 0.8


@pytest.mark.parametrize(
    ("make", "labels"),
    [(LogisticRegression, CODES), (partial(LGBMClassifier, verbose=-1, min_child_samples=2), YS)],
)
def test_the_weight_of_a_class_that_has_not_come_falls_on_no_other(make, labels):
    history = list(zip(XS[50::5], labels[50::5].tolist(), strict=True))
    weighted, plain = (Learner(make(class_weight=w)) for w in ({labels.tolist()[0]: 50}, None))
    assert weighted.fit(history, 0).probabilities(XS) == pytest.approx(
        plain.fit(history, 0).probabilities(XS)
    )


@pytest.mark.parametrize(
    "model",
    [
        CatBoostClassifier(2, ignored_features=[0], verbose=False, allow_writing_files=False),
        make_pipeline(FrozenEstimator(PCA(2).fit(XS)), XGBClassifier(n_estimators=2)),
        XGBClassifier(n_estimators=2, objective="multi:softprob", num_class=3),
    ],
    ids=["cannot be cloned", "frozen features", "told its classes"],
)
def test_boosters_with_unusual_settings_run(model):
    learner = Learner(model)
    run = simulate(Pool(Uncertainty(learner), 40, 16), Table(XS, YS))
    assert set(learner.fit(run.output, 0).predict(XS)) <= set(YS)
