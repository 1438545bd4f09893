"""Fitted models, and stand-ins for them, in the form that scikit-learn's scorers ask."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from poolstream.agents.elements import Array
from poolstream.agents.rules.adapters.river import FittedRiver
from poolstream.agents.rules.models.fitted import Fitted


@dataclass(frozen=True)
class Fixed:
    """Gives set answers: one row of them for every element, or a row for each held-out one."""

    predictions: Array
    chances: Any = None
    classes: Any = None

    @classmethod
    def constant(cls, labels: list[Any], *, numeric: bool) -> "Fixed":
        """It predicts the mean or the commonest of `labels`. A class's chance is its share."""
        if numeric:
            return cls(np.array([np.mean(labels)]))
        classes, counts = zip(*Counter(labels).most_common(), strict=True)
        return cls(np.array(classes[:1]), np.divide([counts], len(labels)), np.array(classes))

    @classmethod
    def perfect(cls, ys: Array, classes: list[Any]) -> "Fixed":
        """It is sure of the true label of each held-out row."""
        return cls(ys, (ys[:, None] == np.array(classes, object)) * 1.0, np.array(classes))

    def predict(self, xs: Any) -> Array:
        """A label for each element."""
        return np.resize(self.predictions, len(xs))

    def probabilities(self, xs: Any) -> Array:
        """A row for each element, and a column for each class."""
        return np.resize(self.chances, (len(xs), len(self.classes)))


Model = Fitted | FittedRiver | Fixed


def as_estimator(model: Model, labels: list[Any], names: list[Any]) -> Any:
    """An estimator that calls all `labels`, seen or not, by `names`; without any, a regressor."""
    if not labels:
        return _Regressor(model)
    if isinstance(model, Fitted) and not hasattr(model.model, "predict_proba"):
        return _Deciding(model, labels, names)
    return _Probable(model, labels, names)


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, model: Model):
        self.model = model

    def predict(self, X: Any) -> Array:
        return self.model.predict(X)


class _Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(self, model: Any, labels: list[Any], names: list[Any]):
        self.model = model
        self.labels = labels
        self.names = names
        self.classes_ = np.array(names)

    def predict(self, X: Any) -> Array:
        places = {label: place for place, label in enumerate(self.labels)}
        # A River model that has learned nothing predicts None.
        return np.asarray(self.classes_[[places.get(y, 0) for y in self.model.predict(X).tolist()]])

    def _spread_out(self, columns: Array, unseen: float) -> Array:
        """A column for every label, from those for the model's own classes."""
        full = np.full((len(columns), len(self.labels)), unseen)
        for label, column in zip(self.model.classes.tolist(), columns.T, strict=True):
            if label in self.labels:  # A trained model may know classes that the table lacks.
                full[:, self.labels.index(label)] = column
        return full


class _Probable(_Classifier):
    def predict_proba(self, X: Any) -> Array:
        chances = self._spread_out(self.model.probabilities(X), 0.0)
        chances[~chances.any(axis=1)] = 1
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))


class _Deciding(_Classifier):
    def decision_function(self, X: Any) -> Array:
        scores = np.asarray(self.model.model.decision_function(self.model.transform(X)))
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores])
        full = self._spread_out(scores, scores.min() - 1)
        return full[:, 1] if len(self.labels) == 2 else full
