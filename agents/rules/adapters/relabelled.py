"""A user's classifier behind the class numbers that scikit-activeml is given."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from poolstream.agents.elements import Array
from poolstream.agents.rules.models.labels import fit_classifier


class Relabelled(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`make` gives a new model, and `labels`, in order, the label of each class number."""

    def __init__(self, make: Callable[[], Any], labels: list[Any]):
        self.make = make
        self.labels = labels

    def __sklearn_clone__(self) -> "Relabelled":
        return Relabelled(self.make, self.labels)

    def fit(self, X: Array, y: Array, sample_weight: None = None) -> Self:
        """Some strategies pass `sample_weight`, which is None unless they were given one."""
        labels = np.array(self.labels)
        self.model_, renumbered = fit_classifier(self.make, X, labels[y.astype(np.intp)])
        seen = self.model_.classes_ if renumbered is None else renumbered
        self.classes_ = labels.searchsorted(seen)
        return self

    def predict_proba(self, X: Array) -> Any:
        """A column for each class number in `classes_`."""
        return self.model_.predict_proba(X)

    def predict(self, X: Array) -> Any:
        """The likeliest class number for each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
