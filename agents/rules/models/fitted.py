"""One fit of a model, in the user's own labels whatever the model wants."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial, update_wrapper
from typing import Any, Self

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import RuleError
from poolstream.agents.rules.models.features import Transform
from poolstream.agents.rules.models.labels import fit_classifier
from poolstream.agents.rules.models.layout import Layout, RecordLayout
from poolstream.agents.rules.models.parts import estimator_type
from poolstream.agents.rules.models.threads import one_thread

_WORTH_THREADS = 5000
"""A fit to so many labels keeps the threads of BLAS."""

_warned: set[tuple[str, int]] = set()


@contextmanager
def few_labels(count: int = 0) -> Iterator[None]:
    """A study makes thousands of fits. Show each warning once, and two not at all.

    Those two come with nearly every fit to a handful of rows. scikit-activeml turns a failed fit
    into a warning and random predictions, so that warning is turned back into an error.
    Unless the `count` of labels is large, the work gets one thread.
    """
    from sklearn.exceptions import ConvergenceWarning

    threads = one_thread() if count < _WORTH_THREADS else nullcontext()
    with threads, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        warnings.filterwarnings("error", ".*could not be fitted")
        yield
    for warning in caught:
        place = (warning.filename, warning.lineno)
        if place not in _warned:
            _warned.add(place)
            warnings.warn_explicit(warning.message, warning.category, *place)


class AsEstimator:
    """What makes a fitted model, which has `predict` and `classes`, a scikit-learn estimator.

    It is no `BaseEstimator`, as importing scikit-learn would add a second to every command.
    """

    model: Any
    layout: Layout

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        tags = utils.Tags("classifier", utils.TargetTags(required=True))
        tags.input_tags = utils.InputTags(sparse=True, allow_nan=True)
        if estimator_type(self.model) == "regressor":
            return replace(tags, estimator_type="regressor", regressor_tags=utils.RegressorTags())
        return replace(tags, classifier_tags=utils.ClassifierTags())

    def __sklearn_is_fitted__(self) -> bool:
        return True

    @property
    def feature_names_in_(self) -> Array:
        """The columns that it learned from, if they had names."""
        names = list(self.layout.kinds) if isinstance(self.layout, RecordLayout) else []
        if not any(isinstance(name, str) for name in names):
            raise AttributeError("the model learned from elements without named columns")
        return np.array(names, object)

    def predict(self, xs: Any) -> Array:
        """A label for each element."""
        raise NotImplementedError

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on these elements, or for a regressor its r²."""
        from sklearn.metrics import accuracy_score, r2_score

        metric = r2_score if estimator_type(self) == "regressor" else accuracy_score
        return float(metric(y, self.predict(X), sample_weight=sample_weight))


@dataclass(eq=False)
class Fitted(AsEstimator):
    """A fitted model with its preparation. It pickles, and predicts from elements as they come.

    Args:
        model: The library's own model.
        transform: Turns elements into the model's input.
        layout: That of the elements that it learned from.
        _labels: The label of each class number, if the model was fitted to numbers.
    """

    model: Any
    transform: Transform
    layout: Layout
    _labels: Array | None = None
    _is_softmax = False

    @property
    def classes(self) -> Array:
        """The labels that it knows, in the order of the columns of `probabilities`."""
        return np.asarray(self.model.classes_ if self._labels is None else self._labels)

    classes_ = classes

    def __sklearn_clone__(self) -> Self:
        return replace(self)  # `fit` replaces the model, and changes nothing that they share.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The settings of the library's own model."""
        return self.model.get_params(deep) if hasattr(self.model, "get_params") else {}

    def set_params(self, **params: Any) -> Self:
        """Change those, for the next `fit`."""
        self.model = deepcopy(self.model).set_params(**params)  # Its clones share the model.
        return self

    @property
    def predict_proba(self) -> Any:
        """`probabilities`, under scikit-learn's name, if the model has them."""
        return update_wrapper(partial(self.probabilities), self.model.predict_proba)

    @property
    def decision_function(self) -> Any:
        """The model's own, if it has one, for elements as they come."""
        method = self.model.decision_function
        return update_wrapper(lambda xs: method(self.inputs(xs)), method)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a new copy of the model to other labels, behind the same preparation."""
        from sklearn.base import clone

        make = partial(clone, self.model, safe=False)
        self._is_softmax = False
        if estimator_type(self) == "regressor":
            self.model = make().fit(self.inputs(X), y)
        else:
            self.model, self._labels = fit_classifier(make, self.inputs(X), np.asarray(y))
        return self

    def inputs(self, xs: Any) -> Any:
        """Elements as the library's own model takes them."""
        return self.transform(self.layout.read(xs))

    def predict(self, xs: Any) -> Array:
        values = self.layout.read(xs)
        predicted = np.asarray(self.model.predict(self.transform(values)))
        name = type(self.model).__name__
        if predicted.size != len(values):
            raise RuleError(
                f"{name} gave predictions of shape {predicted.shape} for {len(values)} elements;"
                " it must give one each"
            )
        if self._labels is None:
            return predicted.ravel()
        if not np.isin(predicted, range(len(self._labels))).all():
            raise RuleError(f"{name} predicts classes that it was not given")
        return self._labels[predicted.ravel().astype(np.intp)]

    def probabilities(self, xs: Any) -> Array:
        """A row for each element, and a column for each of `classes`."""
        return self.stream_probabilities(self.layout.read(xs))

    @one_thread()
    def stream_probabilities(self, xs: Array) -> Array:
        """The same for elements of the stream that it learned from, which need no check."""
        inputs = self.transform(xs)
        if self._is_softmax and isinstance(inputs, np.ndarray):
            return self._softmax(inputs)
        return np.asarray(self.model.predict_proba(inputs))

    def check(self, xs: Array) -> None:
        """Raise unless the model can score these elements. Some fit too few rows, and then fail."""
        from sklearn.linear_model import LogisticRegression

        model = self.model
        inputs = self.transform(xs)
        methods = ("predict_proba", "decision_function", "predict")
        method = next(name for name in methods if hasattr(model, name))
        given = np.asarray(getattr(model, method)(inputs))
        if given.dtype.kind == "f" and np.isnan(given).any():
            raise ValueError(f"{type(model).__name__}.{method} gives NaN")
        if method == "predict_proba" and len(given[0]) != len(getattr(model, "classes_", given[0])):
            raise ValueError(f"{type(model).__name__} is set up for classes that have not come")
        # A logistic model's predict_proba spends nine tenths of a small call checking its input.
        if type(model) is LogisticRegression and isinstance(inputs, np.ndarray):
            self._is_softmax = inputs.dtype.kind == "f" and np.allclose(
                self._softmax(inputs), given, atol=1e-15
            )

    def _softmax(self, inputs: Array) -> Array:
        logits = inputs @ self.model.coef_.T + self.model.intercept_
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))
