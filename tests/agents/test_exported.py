"""An exported model as a scikit-learn estimator, and as the model of another job."""

import pickle

import numpy as np
import pytest
from river.naive_bayes import GaussianNB
from sklearn.base import is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, log_loss, r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from poolstream.agents import InputError, Knowledge
from poolstream.agents.elements import as_array
from poolstream.agents.rules import (
    Cover,
    KernelBlend,
    KernelBlendRegressor,
    Learner,
    RiverRule,
    Spread,
    Standardise,
    Uncertainty,
)

WINE = load_wine(as_frame=True).frame.sample(frac=1, random_state=0)
FRAME = WINE.drop(columns="target").assign(shade=np.where(WINE.hue > 1, "pale", "dark"))
RECORDS = as_array(FRAME)
NAMES = np.array(["a", "b", "c"])[WINE.target]


def exported(model, ys=NAMES):
    fitted = Learner(model, Standardise()).fit(list(zip(RECORDS[:40], ys[:40], strict=True)), 0)
    return pickle.loads(pickle.dumps(fitted))


@pytest.mark.parametrize("kind", [KernelBlend, LogisticRegression])
def test_scikit_learns_tools_take_a_classifier(kind):
    model = exported(kind())
    chances = model.predict_proba(FRAME)
    assert is_classifier(model)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.feature_names_in_.tolist() == FRAME.columns.tolist()
    assert model.score(FRAME, NAMES) == np.mean(model.predict(FRAME) == NAMES) > 0.9
    assert get_scorer("neg_log_loss")(model, FRAME, NAMES) == -log_loss(NAMES, chances)
    assert cross_val_score(model, FRAME, NAMES, cv=2).min() > 0.9
    assert permutation_importance(model, FRAME, NAMES, n_repeats=1).importances.max() > 0
    calibrated = CalibratedClassifierCV(FrozenEstimator(model), cv=2).fit(FRAME, NAMES)
    assert calibrated.score(FRAME, NAMES) > 0.9
    assert np.array_equal(model.predict_proba(FRAME), chances)


def test_a_search_tunes_its_model_and_leaves_it_as_it_was():
    model = exported(LogisticRegression(C=2))
    search = GridSearchCV(make_pipeline(model), {"fitted__C": [1e-6, 1]}, cv=2).fit(FRAME, NAMES)
    poor, good = search.cv_results_["mean_test_score"]
    assert poor < 0.5 < 0.9 < good
    assert search.best_estimator_.get_params()["fitted__C"] == 1
    assert model.get_params()["C"] == 2


def test_the_columns_of_a_file_without_a_header_need_no_names():
    unnamed = FRAME.set_axis(range(1, 15), axis=1)
    named = FRAME.set_axis([f"column {place}" for place in range(2, 16)], axis=1)
    history = list(zip(as_array(named)[:40], NAMES[:40], strict=True))
    model = Learner(KernelBlend(), Standardise()).fit(history, 0)
    for rows in (unnamed, unnamed.iloc[:, ::-1], unnamed.to_numpy(), unnamed.to_numpy().tolist()):
        assert np.array_equal(model.predict_proba(rows), model.predict_proba(named))
    for rows in (unnamed.iloc[:, 1:], FRAME):
        with pytest.raises(InputError, match="learned from the columns 'column 10'"):
            model.predict(rows)


def test_it_has_only_the_methods_that_its_model_has():
    regressor = exported(KernelBlendRegressor(), WINE.proline.to_numpy())
    assert is_regressor(regressor)
    assert regressor.score(FRAME, WINE.proline) == r2_score(WINE.proline, regressor.predict(FRAME))
    assert not hasattr(regressor, "classes_")
    assert not hasattr(regressor, "predict_proba")
    svm = exported(SVC())
    assert not hasattr(svm, "predict_proba")
    assert get_scorer("top_k_accuracy")(svm, FRAME, NAMES) > 0.9


def test_a_river_model_is_scored_too():
    numbers = FRAME.drop(columns="shade")
    model = RiverRule(GaussianNB()).fit(list(zip(as_array(numbers), NAMES, strict=True)), 0)
    assert model.score(numbers, NAMES) > 0.9
    assert -0.3 < get_scorer("neg_log_loss")(model, numbers, NAMES) < 0


@pytest.mark.parametrize("kind", [KernelBlend, SVC])
def test_a_trained_one_picks_as_it_is(kind):
    saved = exported(kind())
    learner = Learner(saved, trained=True)
    assert np.array_equal(learner.fit([], 0).predict(FRAME), saved.predict(FRAME))
    fresh = Uncertainty(Learner(kind(), Standardise()))
    expected = fresh.train(list(zip(RECORDS[:40], NAMES[:40], strict=True)), 0)(RECORDS)
    assert Uncertainty(learner).train([], 0)(RECORDS) == pytest.approx(expected)
    assert np.ptp(Cover(learner).train_on(Knowledge([], 0, (), RECORDS[:50]))(RECORDS)) > 0


def test_a_trained_regressor_gives_its_spread():
    saved = exported(KernelBlendRegressor(), WINE.proline.to_numpy())
    _, spreads = saved.model.predict(saved.inputs(FRAME), return_std=True)
    assert Spread(Learner(saved, trained=True)).train([], 0)(RECORDS) == pytest.approx(spreads)


def test_otherwise_a_new_copy_is_fitted():
    history = list(zip(RECORDS[50:80], NAMES[50:80], strict=True))
    again = Learner(exported(KernelBlend()), Standardise()).fit(history, 0)
    fresh = Learner(KernelBlend(), Standardise()).fit(history, 0)
    assert np.array_equal(again.predict_proba(FRAME), fresh.predict_proba(FRAME))
    assert Learner(exported(KernelBlend())).fit(history, 0).score(FRAME, NAMES) > 0.85
