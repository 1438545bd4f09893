"""The rule that looks for the elements of one class."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, item
from poolstream.agents.errors import InputError
from poolstream.agents.rule import REFERENCE, SMALL_SHARE, ColdStart, Knowledge, Score
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.space import sample
from poolstream.agents.rules.uncertainty import OverModel, lacks_margin, tied
from poolstream.agents.scoring.copies import Copies

_PRESUMED = 100


class Positive(OverModel):
    """Pick what is likeliest to be of the positive class.

    Picks are uniform until that class and another have a label. Copies of earlier picks rank last.

    A blend also takes up to 100 elements of a reference sample as negatives. Most of them are, and
    they show it what the stream is like, which the picks do not.

    Args:
        model: A classifier, a pipeline or a `Learner`.
        positive: The class, or its name in any case. By default the one with the fewest labels.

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
        if self.learner.studies_unlabelled:
            self.reference = REFERENCE
            self.reference_share = SMALL_SHARE

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        labels = [y for _, y in [*self.known, *history]]
        cold = super().cold_start(history)
        if cold or self.learner.trained or self._column(sorted(set(labels)), labels) is not None:
            return cold
        return ColdStart()

    def train_on(self, knowledge: Knowledge) -> Score:
        history, seed, _, reference = knowledge
        pairs = [*self.known, *history]
        if reference is not None and self.learner.studies_unlabelled:
            if self.cold_start(history):
                return tied
            history = self._presumed(pairs, reference) + history
        fitted = self.learner.fit(history, seed, reference)
        if fitted is None:
            return tied
        classes = fitted.classes.tolist()
        column = self._column(classes, [y for _, y in pairs])
        if column is None and self.learner.trained:
            raise InputError(f"the model knows the classes {classes}, and not {self.positive!r}")
        return tied if column is None else partial(_likelihood, fitted, column)

    def _presumed(self, pairs: list[Pair], reference: Array) -> list[Pair]:
        """Some of the reference that has no label, given the commonest of the other classes."""
        labels = [y for _, y in pairs]
        classes = sorted(set(labels))
        column = self._column(classes, labels)
        negative = max((y for i, y in enumerate(classes) if i != column), key=labels.count)
        some = reference[sample(len(reference), _PRESUMED)]
        is_new = Copies(x for x, _ in pairs).new(some)
        return [(item(some, offset), negative) for offset in np.flatnonzero(is_new)]

    def _column(self, classes: list[Any], labels: list[Any]) -> int | None:
        """The place of the positive class among the classes, if it is one of them."""
        if self.positive is None:
            counts = Counter(labels)
            return classes.index(min(reversed(classes), key=counts.__getitem__))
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
