"""Rules that pick what a classifier is least sure of."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import InputError
from poolstream.agents.rule import ColdStart, Knowledge, Score, Utility
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.learner import Learner
from poolstream.agents.rules.models.margins import decision_margins, margin
from poolstream.agents.rules.models.parts import estimator_type


def _least_confident(probabilities: Array) -> Array:
    return np.asarray(1 - probabilities.max(axis=1))


def _entropy(probabilities: Array) -> Array:
    from scipy.special import entr

    return np.asarray(entr(probabilities).sum(axis=1))


MEASURES = {"margin": margin, "least-confident": _least_confident, "entropy": _entropy}
"""From a row of class probabilities for each element to its score; higher is less sure."""


def tied(xs: Array) -> Array:
    """The score of a cold start. Tags then decide, which is a uniform pick."""
    return np.zeros(len(xs))


def lacks_margin(model: Any) -> bool:
    """Whether a classifier gives only labels. Some show their methods only once they are fitted."""
    has_scores = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
    return hasattr(model, "predict") and not has_scores


class OverModel(Utility):
    """A rule that scores by a model, refitted each round. Subclasses write `_score`."""

    jitter = math.inf  # A last bit can change a tree's leaf or a nearest neighbour.
    skips_copies = True
    reference: int | None = 0

    def __init__(self, model: Any, name: str):
        self.learner = model if isinstance(model, Learner) else Learner(model)
        self.known = self.learner.known
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    def train(self, history: list[Pair], seed: int) -> Score:
        return self.train_on(Knowledge(history, seed))

    def train_on(self, knowledge: Knowledge) -> Score:
        fitted = self.learner.fit(knowledge.history, knowledge.seed, knowledge.reference)
        if fitted is None:
            return tied
        return lambda xs: self._score(fitted, xs)

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        return self.learner.cold_start(history)

    def vet_elements(self, xs: Array) -> None:
        self.learner.vet(xs)

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        self.learner.vet_label(y, earlier)

    def label_limits(self) -> dict[str, Any]:
        return self.learner.label_limits()

    def _score(self, fitted: Fitted, xs: Array) -> ArrayLike:
        raise NotImplementedError


class Uncertainty(OverModel):
    """Margin, least-confident or entropy sampling.

    Until the model can be fitted, picks are uniform. Copies of earlier picks rank last.

    Args:
        model: A classifier, a pipeline or a `Learner`.
        measure: "margin", "least-confident" or "entropy". Without probabilities, the margin is that
            of the model's decision function.

    >>> from sklearn.linear_model import LogisticRegression
    >>> score = Uncertainty(LogisticRegression()).train([(0.0, "no"), (1.0, "yes")], seed=0)
    >>> int(score(np.array([0.1, 0.5, 0.8])).argmax())
    1
    """

    def __init__(self, model: Any, measure: str = "margin"):
        if measure not in MEASURES:
            raise InputError(f"unknown rule {measure!r}; choose from {', '.join(MEASURES)}")
        super().__init__(model, measure)
        model = self.learner.model
        if estimator_type(model) not in ("classifier", None):
            raise InputError(f"the {measure} rule needs a classifier, not {type(model).__name__}")
        if hasattr(model, "predict"):  # Otherwise it shows its methods only once it is fitted.
            self._require_scores(model)

    def _score(self, fitted: Fitted, xs: Array) -> ArrayLike:
        if hasattr(fitted.model, "predict_proba"):
            return MEASURES[self.name](fitted.stream_probabilities(xs))
        self._require_scores(fitted.model)
        return -decision_margins(fitted.model, fitted.transform(xs))

    def _require_scores(self, model: Any) -> None:
        decides = self.name == "margin" and hasattr(model, "decision_function")
        if not (decides or hasattr(model, "predict_proba")):
            remedy = ". Use the margin rule, or wrap it in CalibratedClassifierCV"
            raise InputError(
                f"the {self.name} rule needs probabilities, and {type(model).__name__} has no"
                f" predict_proba{remedy if hasattr(model, 'decision_function') else ''}"
            )


class ScoreFunction(OverModel):
    """A rule from a bare function, such as those of modAL.uncertainty.

    Args:
        function: From the fitted model and its input X to a score for each row.
        model: A model or a `Learner`.
        lower_is_better: By default True only for modAL's `classifier_margin`.
    """

    def __init__(
        self,
        function: Callable[[Any, Any], ArrayLike],
        model: Any,
        lower_is_better: bool | None = None,
    ):
        super().__init__(model, getattr(function, "__name__", "score"))
        if lower_is_better is None:
            lower_is_better = self.name == "classifier_margin"
        self._function = function
        self._sign = -1 if lower_is_better else 1

    def _score(self, fitted: Fitted, xs: Array) -> ArrayLike:
        scores = self._function(fitted.model, fitted.transform(xs))
        if isinstance(scores, tuple):
            raise InputError(
                f"{self.name} returns picks, not a score for each element. With modAL, use a"
                " measure such as classifier_margin rather than margin_sampling"
            )
        return np.asarray(np.multiply(self._sign, scores))
