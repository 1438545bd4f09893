"""What every model promises: through poolstream it does what it does when fitted directly."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from river import (
    ensemble,
    forest,
    linear_model,
    multiclass,
    naive_bayes,
    neighbors,
    preprocessing,
    tree,
)
from skactiveml.classifier import MixtureModelClassifier, ParzenWindowClassifier, SklearnClassifier
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.mixture import BayesianGaussianMixture
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import all_estimators, get_tags
from xgboost import XGBClassifier

from poolstream.agents import InputError, Pool
from poolstream.agents.rules import KernelBlend, Learner, RiverRule, Uncertainty
from poolstream.sim import Table, simulate

pytestmark = pytest.mark.filterwarnings("ignore")

XS, CODES = load_iris(return_X_y=True)
SEED = 7
LABELS = {
    "text": np.array(["None", "mild", "severe"], object),
    "from 1": np.array([1, 2, 3]),
    "gaps": np.array([-1, 4, 10]),
    "from 0": np.array([0, 1, 2]),
}
EARLY = np.random.default_rng(0).permutation([*range(0, 50, 3), *range(100, 150, 3)])
ROWS = [*EARLY, *range(50, 100, 3)]
"""The middle class comes late."""

_MEMBERS = [("a", GaussianNB()), ("b", SGDClassifier())]
_WRAPPERS = ("FixedThreshold", "OneVsOne", "OneVsRest", "OutputCode", "SelfTraining")
_ARGUMENTS = {f"{name}Classifier": {"estimator": GaussianNB()} for name in _WRAPPERS} | {
    "TunedThresholdClassifierCV": {"estimator": GaussianNB(), "thresholds": 3, "cv": 2},
    "StackingClassifier": {"estimators": _MEMBERS, "cv": 2},
    "VotingClassifier": {"estimators": _MEMBERS},
    "CategoricalNB": {"min_categories": 10},
    "RadiusNeighborsClassifier": {"radius": 9},
}
_QUICKER = {"n_estimators": 3, "max_iter": 20, "Cs": 2}
_MULTI_LABEL = ("ClassifierChain", "MultiOutputClassifier")


def _sklearn(name, kind):
    model = kind(**_ARGUMENTS.get(name, {}))
    return model.set_params(**{k: v for k, v in _QUICKER.items() if k in model.get_params()})


class Plain:
    """Neither scikit-learn's base class nor `classes_`, and it needs classes from 0."""

    def fit(self, X, y):
        self.centres = np.array([X[y == k].mean(axis=0) for k in range(y.max() + 1)])

    def predict_proba(self, X):
        odds = np.exp(-((X[:, None] - self.centres) ** 2).sum(axis=2))
        return odds / odds.sum(axis=1, keepdims=True)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


MODELS = {
    name: _sklearn(name, kind)
    for name, kind in all_estimators("classifier")
    if name not in _MULTI_LABEL
} | {
    "Nystroem": make_pipeline(Nystroem(), LogisticRegression()),
    "RBFSampler": make_pipeline(RBFSampler(), LogisticRegression()),
    "PCA": make_pipeline(StandardScaler(), PCA(3), RandomForestClassifier(3)),
    "GridSearchCV": GridSearchCV(SGDClassifier(), {"alpha": [0.01, 1]}, cv=ShuffleSplit(2)),
    "XGBoost": XGBClassifier(n_estimators=3, subsample=0.7, n_jobs=1),
    "LightGBM": LGBMClassifier(n_estimators=3, min_child_samples=2, verbose=-1, n_jobs=1),
    "CatBoost": CatBoostClassifier(3, verbose=False, allow_writing_files=False, thread_count=1),
    "Parzen": ParzenWindowClassifier(),
    "Mixture": MixtureModelClassifier(BayesianGaussianMixture(n_components=3)),
    "SklearnClassifier": SklearnClassifier(GaussianNB()),
    "Plain": Plain(),
    "KernelBlend": KernelBlend(),
}
NEED_NUMBERS = ("XGBoost", "Plain")
NEED_NO_TEXT = ("Parzen", "Mixture", "SklearnClassifier")
every_model = pytest.mark.parametrize("name", MODELS)


def is_binary(model):
    return hasattr(model, "__sklearn_tags__") and not get_tags(model).classifier_tags.multi_class


def fitted_directly(name, xs, ys):
    """The model's predictions for all rows, as a user would get them by hand."""
    model = clone(MODELS[name], safe=False)
    if name == "GridSearchCV":
        model.cv.random_state = SEED
    if name not in ("Plain", "CatBoost"):
        unset = [k for k, v in model.get_params().items() if "random_state" in k and v is None]
        model.set_params(**dict.fromkeys(unset, SEED))
    if name in NEED_NUMBERS or (name in NEED_NO_TEXT and ys.dtype == object):
        classes, numbers = np.unique(ys, return_inverse=True)
        model.fit(xs, numbers)
        return classes[model.predict(XS).astype(int)]
    model.fit(xs, ys)
    return np.ravel(model.predict(XS))


@every_model
@pytest.mark.parametrize("labels", LABELS)
def test_predictions_are_those_of_the_model_fitted_directly(name, labels):
    if labels == "gaps" and name in (
        "LabelPropagation",
        "LabelSpreading",
        "SelfTrainingClassifier",
    ):
        ys = np.array([0, 4, 10])[CODES]  # To them, -1 means unlabelled.
    else:
        ys = LABELS[labels][CODES]
    learner = Learner(MODELS[name])
    for rows in [EARLY] if is_binary(MODELS[name]) else [EARLY, ROWS]:
        fitted = learner.fit([(XS[row], ys[row]) for row in rows], SEED)
        stored = pickle.dumps(fitted)
        expected = fitted_directly(name, XS[rows], ys[rows]).tolist()
        assert fitted.predict(XS).tolist() == expected
        assert pickle.loads(stored).predict(XS).tolist() == expected


def can_pick(model):
    scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return scores or not hasattr(model, "predict")


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if can_pick(model)])
def test_a_run_gets_through_a_cold_start_and_repeats(name):
    rows = EARLY if is_binary(MODELS[name]) else ROWS
    table = Table(XS[rows], LABELS["text"][CODES[rows]])
    run, again = (simulate(Pool(Uncertainty(MODELS[name]), 60, 15, 3), table) for _ in range(2))
    assert len({tuple(x) for x, _ in run.output}) == 15
    assert run.trace == again.trace


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if is_binary(model)])
def test_a_binary_model_refuses_three_classes(name):
    with pytest.raises(ValueError, match="binary"):
        Learner(MODELS[name]).fit([(XS[row], CODES[row]) for row in ROWS], SEED)


RIVER = {
    "logistic": lambda: preprocessing.StandardScaler() | linear_model.LogisticRegression(),
    "ALMA": lambda: preprocessing.StandardScaler() | linear_model.ALMAClassifier(),
    "passive-aggressive": linear_model.PAClassifier,
    "softmax": lambda: preprocessing.StandardScaler() | linear_model.SoftmaxRegression(),
    "one-against-rest": lambda: multiclass.OneVsRestClassifier(linear_model.LogisticRegression()),
    "naive Bayes": naive_bayes.GaussianNB,
    "tree": tree.HoeffdingTreeClassifier,
    "neighbours": lambda: neighbors.KNNClassifier(engine=neighbors.LazySearch()),
    "forest": lambda: forest.ARFClassifier(3, seed=1),
    "Mondrian": lambda: forest.AMFClassifier(3, seed=1),
}


@pytest.mark.parametrize("name", RIVER)
@pytest.mark.parametrize("labels", LABELS)
def test_a_river_models_predictions_are_those_of_the_model_taught_directly(name, labels):
    model, ys = RIVER[name](), LABELS[labels][CODES]
    rows, (low, _, high) = ROWS if model._multiclass else EARLY, LABELS[labels]
    fitted = RiverRule(model).fit([(XS[row], ys[row]) for row in rows], SEED)
    direct, records = copy.deepcopy(model), [dict(enumerate(x.tolist())) for x in XS]
    for row in rows:
        direct.learn_one(records[row], ys[row] if model._multiclass else ys[row] == high)
    expected = [direct.predict_one(record) for record in records]
    if not model._multiclass:
        expected = [high if positive else low for positive in expected]
    assert pickle.loads(pickle.dumps(fitted)).predict(XS).tolist() == expected
    assert len(set(expected)) > 1 or name == "one-against-rest"  # It learns only the last class.


def test_a_binary_river_model_refuses_three_classes():
    with pytest.raises(InputError, match="binary, and there are 3 classes"):
        RiverRule(linear_model.LogisticRegression(), classes=[1, 2, 3])
    with pytest.raises(InputError, match="binary"):
        RiverRule(linear_model.LogisticRegression()).vet_response("c", ["a", "b"])


@pytest.mark.parametrize(
    "make",
    [
        lambda: forest.ARFClassifier(3),
        lambda: preprocessing.StandardScaler() | forest.AMFClassifier(3),
        lambda: ensemble.BaggingClassifier(forest.AMFClassifier(2), n_models=2, seed=1),
    ],
    ids=["alone", "in a pipeline", "nested"],
)
def test_unseeded_river_models_repeat(make):
    history = [(XS[row], CODES[row]) for row in ROWS]
    first, again, other = (RiverRule(make()).train(history, seed)(XS) for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_trained_model_learns_on_alike_each_time():
    with warnings.catch_warnings(action="ignore"):
        model = SGDClassifier(loss="log_loss", max_iter=2).fit(XS, CODES)
    history = [(XS[row], CODES[row]) for row in ROWS]
    first, again = (Learner(model, trained=True).fit(history, SEED).model for _ in range(2))
    assert first.coef_.tolist() == again.coef_.tolist() != model.coef_.tolist()
    assert model.random_state is None
