"""One fit of a model, in the user's own labels whatever the model wants."""

import copy
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import RuleError
from poolstream.agents.rules.models.features import Dense, Flattened, Transform
from poolstream.agents.rules.models.layout import Layout, Records
from poolstream.agents.rules.models.parts import frozen_parts, parts_of

_CHECKED_ROWS = 4
_warned: set[tuple[str, int]] = set()


@contextmanager
def few_labels() -> Iterator[None]:
    """A study makes thousands of fits. Show each warning once, and two not at all.

    Those two come with nearly every fit to a handful of rows. scikit-activeml turns a failed fit
    into a warning and random predictions, so that warning is turned back into an error.
    """
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        warnings.filterwarnings("error", ".*could not be fitted")
        yield
    for warning in caught:
        if (place := (warning.filename, warning.lineno)) not in _warned:
            _warned.add(place)
            warnings.warn_explicit(warning.message, warning.category, *place)


def fit_classifier(make: Callable[[], Any], inputs: Any, ys: Array) -> tuple[Any, Array | None]:
    """A new model, fitted, and the label that each class number stands for if it was given those.

    Labels go in as they are where the model takes them, since its settings may name them. One that
    refuses them, or keeps no `classes_`, gets numbers from 0.
    """
    labels, numbers = np.unique(ys, return_inverse=True)
    model = _weighing(make(), {label: label for label in labels.tolist()})
    are_numbers = labels.dtype.kind in "iu" and np.array_equal(labels, np.arange(len(labels)))
    is_frozen = any(hasattr(part, "classes_") for part in frozen_parts(model))
    try:
        model.fit(inputs, ys)
    except Exception:
        if are_numbers or is_frozen:
            raise
    else:
        known = np.asarray(getattr(model, "classes_", ())).tolist()
        if are_numbers or set(labels.tolist()) <= set(known):
            return model, None
        if is_frozen:
            raise RuleError(f"the frozen model knows the classes {known}, not {labels.tolist()}")
    model = _weighing(make(), {label: number for number, label in enumerate(labels.tolist())})
    model.fit(inputs, numbers)
    return model, labels


def _weighing(model: Any, given_as: dict[Any, Any]) -> Any:
    """Make each `class_weight` name just the classes so far, as the model gets them."""
    is_text = isinstance(next(iter(given_as)), str)
    for part in parts_of(model):
        weights = vars(part).get("class_weight")
        if isinstance(weights, dict) and all(isinstance(k, str) == is_text for k in weights):
            part.class_weight = {own: weights.get(label, 1) for label, own in given_as.items()}
    return model


class Fitted:
    """A model that no longer changes. It pickles, and predicts from elements as they come.

    Args:
        model: The library's own model.
        transform: Turns elements into the model's input.
        layout: That of the elements that it learned from.
        labels: The label of each class number, if the model was fitted to numbers.
    """

    def __init__(
        self, model: Any, transform: Transform, layout: Layout, labels: Array | None = None
    ):
        self.model = model
        self.transform = transform
        self.layout = layout
        self._labels = labels
        self._is_softmax = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "layout" not in state:
            self.layout = _implied_layout(self.transform)

    @property
    def classes(self) -> Array:
        return np.asarray(self.model.classes_ if self._labels is None else self._labels)

    def predict(self, xs: Any) -> Array:
        """A label for each element."""
        values = self.layout.read(xs)
        predicted = np.asarray(self.model.predict(self.transform(values)))
        if predicted.size != len(values):
            raise RuleError(
                f"{type(self.model).__name__} gave predictions of shape {predicted.shape}"
                f" for {len(values)} elements; it must give one each"
            )
        if self._labels is None:
            return predicted.ravel()
        if not np.isin(predicted, np.arange(len(self._labels))).all():
            raise RuleError(f"{type(self.model).__name__} predicts classes that it was not given")
        return np.asarray(self._labels[predicted.ravel().astype(np.intp)])

    def probabilities(self, xs: Any) -> Array:
        """A row for each element, and a column for each of `classes`."""
        return self.stream_probabilities(self.layout.read(xs))

    def stream_probabilities(self, xs: Array) -> Array:
        """The same for elements of the stream that it learned from, which need no check."""
        inputs = self.transform(xs)
        if self._is_softmax and isinstance(inputs, np.ndarray):
            return _softmax(self.model, inputs)
        return np.asarray(self.model.predict_proba(inputs))

    def margins(self, xs: Array) -> Array:
        """By how much each element's leading class leads the next, by the decision function."""
        model, inputs = last_step(self.model, self.transform(xs))
        if (pairwise := _pairwise(model, inputs)) is not None:
            return _lead_in_duel(pairwise, len(model.classes_))
        decisions = np.asarray(model.decision_function(inputs))
        if decisions.ndim == 1 or decisions.shape[1] == 1:
            return np.asarray(np.abs(decisions.ravel()))
        ranked = np.sort(decisions, axis=1)
        return np.asarray(ranked[:, -1] - ranked[:, -2])

    def check(self, xs: Array) -> None:
        """Raise unless the model can score these elements. Some fit too few rows, and then fail."""
        from sklearn.linear_model import LogisticRegression

        model, inputs = self.model, self.transform(xs[:_CHECKED_ROWS])
        name = next(
            m for m in ("predict_proba", "decision_function", "predict") if hasattr(model, m)
        )
        given = np.asarray(getattr(model, name)(inputs))
        if given.dtype.kind == "f" and np.isnan(given).any():
            raise ValueError(f"{type(model).__name__}.{name} gives NaN")
        if name == "predict_proba" and given.shape[1] != len(getattr(model, "classes_", given[0])):
            raise ValueError(f"{type(model).__name__} is set up for classes that have not come")
        # The default model's predict_proba spends nine tenths of a small call checking its input.
        if type(model) is LogisticRegression and isinstance(inputs, np.ndarray):
            self._is_softmax = inputs.dtype.kind == "f" and np.allclose(
                _softmax(model, inputs), given, rtol=1e-5, atol=1e-15
            )


def _implied_layout(transform: Any) -> Layout:
    """The layout of a stored model that has none, as far as its transform shows it."""
    while isinstance(transform, Dense | Flattened):
        transform = transform.transform
    if hasattr(transform, "layout"):
        layout: Layout = transform.layout()
        return layout
    columns = getattr(transform, "keywords", {}).get("columns")
    return Layout() if columns is None else Records(dict.fromkeys(columns), takes_arrays=True)


def _softmax(model: Any, inputs: Array) -> Array:
    logits = inputs @ model.coef_.T + model.intercept_
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def last_step(model: Any, inputs: Any) -> tuple[Any, Any]:
    """The model that decides, inside any pipelines, searches and freezes, and its input."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        return last_step(model.estimator, inputs)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            inputs = step.transform(inputs) if hasattr(step, "transform") else inputs
        return last_step(model.steps[-1][1], inputs)
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_, inputs)
    return model, inputs


def _pairwise(model: Any, inputs: Any) -> Array | None:
    """For a model that sets each class against each other, how far each pair's first leads.

    The decision function of such a model is a count of votes, which says little of doubt.
    """
    from sklearn.multiclass import OneVsOneClassifier
    from sklearn.svm import SVC, NuSVC

    if not isinstance(model, SVC | NuSVC | OneVsOneClassifier) or len(model.classes_) < 3:
        return None
    if isinstance(model, OneVsOneClassifier):
        if not hasattr(model.estimators_[0], "decision_function"):
            chances = [duel.predict_proba(inputs) for duel in model.estimators_]
            return np.column_stack([p[:, 0] - p[:, 1] for p in chances])
        return -np.column_stack([duel.decision_function(inputs) for duel in model.estimators_])
    duels = copy.copy(model)
    duels.decision_function_shape = "ovo"
    return np.asarray(duels.decision_function(inputs))


def _lead_in_duel(pairwise: Array, classes: int) -> Array:
    """The margin between the two classes with most votes. Summed leads break ties, as in SVC."""
    first, second = np.array(list(combinations(range(classes), 2))).T
    is_first, is_second = np.eye(classes)[first], np.eye(classes)[second]
    votes = (pairwise >= 0) @ is_first + (pairwise < 0) @ is_second
    leads = pairwise @ (is_first - is_second)
    leaders = np.lexsort((leads, votes))[:, -2:]
    duel = np.zeros((classes, classes), np.intp)
    duel[first, second] = duel[second, first] = np.arange(len(first))
    return np.asarray(np.abs(pairwise[np.arange(len(pairwise)), duel[*leaders.T]]))
