"""The model behind a rule, fitted to a run's labels."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from poolstream.agents.elements import Array, Pair, as_array, item
from poolstream.agents.rule import Rule
from poolstream.agents.seeds import model_seed

FITTING = threading.RLock()
"""Fits take turns, since each changes the whole process's warning filters while it runs."""


def learner_of(rule: Rule) -> Any:
    """What fits the rule's model, or None if the rule is a bare function."""
    from poolstream.agents.rules import Learner, RiverRule

    learner = getattr(rule, "learner", rule)
    return learner if isinstance(learner, Learner | RiverRule) else None


def studies_unlabelled(rule: Rule) -> bool:
    """Whether the rule's model learns from unlabelled elements too."""
    return getattr(learner_of(rule), "studies_unlabelled", False)


def is_fixed(rule: Rule) -> bool:
    """Whether the rule's model came trained, and learns no more."""
    learner = learner_of(rule)
    return getattr(learner, "trained", False) and not hasattr(learner.model, "partial_fit")


def require_fit(rule: Rule, labels: Sequence[Pair], seed: int) -> None:
    """Raise the model's own error, if the rule has one that has never taken its labels."""
    learner = learner_of(rule)
    if learner is not None:
        with FITTING:
            learner.require_fit(labels, model_seed(seed))


class Fitter:
    """Fits a rule's model with a learner of its own, so that it shares nothing with a round's."""

    def __init__(self, rule: Rule, seed: int):
        self._rule = rule
        self._learner = replace(learner_of(rule))
        self._seed = model_seed(seed)
        self._features_of = getattr(rule, "features_of", lambda x: x)

    def fit(self, labels: Sequence[Pair], unlabelled: Sequence[Any] = ()) -> Any:
        """The model, or None while the labels are too few."""
        labels = [(self._features_of(x), y) for x, y in labels]
        with FITTING:
            if len(unlabelled) and studies_unlabelled(self._rule):
                return self._learner.fit(labels, self._seed, self._features(unlabelled))
            return self._learner.fit(labels, self._seed)

    def predict(self, model: Any, x: Any) -> Any:
        """What a model from `fit` says of one element; None if there is no model."""
        if model is None:
            return None
        return item(model.predict(self._features([x])), 0)

    def _features(self, xs: Sequence[Any]) -> Array:
        return as_array([self._features_of(x) for x in xs])
