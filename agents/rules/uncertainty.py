"""Rules that pick what a classifier is least sure of."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import InputError
from poolstream.agents.rule import Score, Utility
from poolstream.agents.rules.learner import Fitted, Learner
from poolstream.agents.rules.needs import vet_class


def margin(values: Array) -> Array:
    ranked = np.sort(values, axis=1)
    return np.asarray(ranked[:, -2] - ranked[:, -1])


def least_confident(probabilities: Array) -> Array:
    return np.asarray(1 - probabilities.max(axis=1))


def entropy(probabilities: Array) -> Array:
    logs = np.log(np.where(probabilities > 0, probabilities, 1))
    return np.asarray(-(probabilities * logs).sum(axis=1))


MEASURES = {"margin": margin, "least-confident": least_confident, "entropy": entropy}
"""From a row of class probabilities for each element to its score; higher is less sure."""


def tied(xs: Array) -> Array:
    """The score of a cold start. Tags then decide, which is a uniform pick."""
    return np.zeros(len(xs))


class _OverModel(Utility):
    jitter = math.inf  # A last bit can change a tree's leaf or a nearest neighbour.
    learner: Learner

    def train(self, history: list[Pair], seed: int) -> Score:
        fitted = self.learner.fit(history, seed)
        return tied if fitted is None else lambda xs: self._score(fitted, xs)

    def vet_elements(self, xs: Array) -> None:
        self.learner.vet(xs)

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        vet_class(y, [*earlier, *(label for _, label in self.learner.known)])

    def _score(self, fitted: Fitted, xs: Array) -> ArrayLike:
        raise NotImplementedError


class Uncertainty(_OverModel):
    """Margin, least-confident or entropy sampling, over a classifier, a pipeline or a `Learner`.

    Until the model can be fitted, picks are uniform. A model without probabilities can use the
    margin of its decision function.

    >>> from sklearn.linear_model import LogisticRegression
    >>> score = Uncertainty(LogisticRegression()).train([(0.0, "no"), (1.0, "yes")], seed=0)
    >>> int(score(np.array([0.1, 0.5, 0.8])).argmax())
    1
    """

    def __init__(self, model: Any, measure: str = "margin"):
        from sklearn.base import is_regressor

        if measure not in MEASURES:
            raise InputError(f"unknown rule {measure!r}; choose from {', '.join(MEASURES)}")
        self.learner = model if isinstance(model, Learner) else Learner(model)
        self.measure = measure
        model = self.learner.model
        if is_regressor(model):
            raise InputError(f"the {measure} rule needs a classifier, not {type(model).__name__}")
        self._probable = hasattr(model, "predict_proba")
        if not self._probable and not (measure == "margin" and hasattr(model, "decision_function")):
            raise InputError(
                f"the {measure} rule needs probabilities, and {type(model).__name__} has no"
                " predict_proba. Use the margin rule, or wrap it in CalibratedClassifierCV"
            )

    @property
    def name(self) -> str:
        return self.measure

    def _score(self, fitted: Fitted, xs: Array) -> Array:
        if self._probable:
            return MEASURES[self.measure](fitted.probabilities(xs))
        decisions = np.asarray(fitted.model.decision_function(fitted.transform(xs)))
        return -np.abs(decisions) if decisions.ndim == 1 else margin(decisions)


@dataclass(frozen=True)
class ScoreFunction(_OverModel):
    """A bare `function(fitted_model, X) -> scores`, such as those of modAL.uncertainty.

    Higher is better, except with `lower_is_better`, which is the default for `classifier_margin`.
    """

    function: Callable[[Any, Any], ArrayLike]
    model: Any
    lower_is_better: bool | None = None

    def __post_init__(self) -> None:
        learner = self.model if isinstance(self.model, Learner) else Learner(self.model)
        object.__setattr__(self, "learner", learner)

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", "score")

    def _score(self, fitted: Fitted, xs: Array) -> Array:
        scores = self.function(fitted.model, fitted.transform(xs))
        if isinstance(scores, tuple):
            raise InputError(
                f"{self.name} returns picks, not a score for each element. With modAL, use a"
                " measure such as classifier_margin rather than margin_sampling"
            )
        flip = (
            self.name == "classifier_margin"
            if self.lower_is_better is None
            else self.lower_is_better
        )
        return -np.asarray(scores) if flip else np.asarray(scores)
