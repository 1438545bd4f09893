"""The rule that looks for the elements of one class."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import InputError
from poolstream.agents.rule import SMALL_SHARE, ColdStart, Knowledge, Score
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.uncertainty import OverModel, lacks_margin, tied

_REFERENCE = 1000
"""More than other rules take, since the words of a rare class are rare too."""

_SEARCH = {"blend": (0.6, 0.4, 0), "noise": 4.0}
"""A blend's settings for a search, whose picks are mostly near misses and would choose badly."""


class Positive(OverModel):
    """Pick what is likeliest to be of the positive class.

    Picks are uniform until that class and another have a label. Copies of earlier picks rank last.
    A blend studies a reference sample, and ranks with a smooth kernel unless it was given settings.

    Args:
        model: A classifier, a pipeline or a `Learner`.
        positive: The class, or its name in any case. By default the rarest among the first labels.

    >>> from sklearn.linear_model import LogisticRegression
    >>> score = Positive(LogisticRegression(), "yes").train([(0.0, "no"), (1.0, "yes")], seed=0)
    >>> int(score(np.array([0.1, 0.5, 0.8])).argmax())
    2
    """

    def __init__(self, model: Any, positive: Any = None):
        super().__init__(model, "positive")
        self.positive = positive
        if self.learner.is_regression or lacks_margin(self.learner.model):
            raise InputError(
                "the positive rule needs a classifier with probabilities or a decision function,"
                f" not {self.learner.model_name}"
            )
        if positive is None and self.learner.trained:
            raise InputError("with a trained model, the positive rule must be told its class")
        self._finder = self.learner
        if self.learner.studies_unlabelled:
            self.reference = _REFERENCE
            self.reference_share = SMALL_SHARE
            model = self.learner.copy(seed=0)
            if model.blend is None and model.noise is None:
                model.set_params(**_SEARCH)
            self._finder = replace(self.learner, model=model)

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        labels = [y for _, y in [*self.known, *history]]
        cold = super().cold_start(history)
        if cold or self.learner.trained or self._column(sorted(set(labels)), labels) is not None:
            return cold
        return ColdStart()

    def train_on(self, knowledge: Knowledge) -> Score:
        fitted = self._finder.fit(knowledge.history, knowledge.seed, knowledge.reference)
        if fitted is None:
            return tied
        classes = fitted.classes.tolist()
        column = self._column(classes, [y for _, y in [*self.known, *knowledge.history]])
        if column is None and self.learner.trained:
            raise InputError(f"the model knows the classes {classes}, and not {self.positive!r}")
        return tied if column is None else partial(_likelihood, fitted, column)

    def _column(self, classes: list[Any], labels: list[Any]) -> int | None:
        """The place of the positive class among the classes, if it is one of them."""
        if self.positive is None:
            # Later labels do not count, as the rule's own finds would make its class common.
            until_two = next((i + 1 for i, y in enumerate(labels) if y != labels[0]), 0)
            counts = Counter(labels[: max(until_two, len(self.known))])
            seen = [y for y in classes if counts[y]]
            return classes.index(min(reversed(seen), key=counts.__getitem__))
        if self.positive in classes:
            return classes.index(self.positive)
        names = list(map(_name, classes))
        return names.index(_name(self.positive)) if _name(self.positive) in names else None


def _name(label: Any) -> str:
    return str(label).casefold().removesuffix(".0")


def _likelihood(fitted: Fitted, column: int, xs: Array) -> Any:
    if hasattr(fitted.model, "predict_proba"):
        return fitted.stream_probabilities(xs)[:, column]
    decisions = fitted.model.decision_function(fitted.transform(xs))
    if decisions.ndim == 1:
        decisions = np.column_stack([-decisions, decisions])
    return decisions[:, column]
