"""Judging the model that some labels give, by held-out rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import InputError
from poolstream.agents.rule import required_parameters
from poolstream.agents.rules import Learner, RiverRule
from poolstream.agents.rules.models.fitted import few_labels
from poolstream.scenarios.builtin.labelling.estimators import Fixed, Model, as_estimator
from poolstream.scenarios.values import suggestion
from poolstream.sim.study.summary import Metric, Unit

_RARE = 0.1
_DOMINANT = 0.6
_USELESS = 0.05
"""A model is useless if it gets under this share of the way from a constant guess to perfect."""

_SHARES = ("accuracy", "balanced_accuracy", "top_k_accuracy", "average_precision", "roc_auc")
_SHARES_BY_CLASS = ("f1", "precision", "recall", "jaccard", "roc_auc")


class Outcomes:
    """What a labelling study measures. The first of `metrics` is the headline.

    Args:
        labels: All of the table's.
        scorers: By name, a scikit-learn scorer's name or the user's own; None for what suits.
        positive: The class of interest, of two. By default a rare one, or else the greater.
        budget: The picks in a run.
        numeric: Whether this is regression.
    """

    def __init__(
        self,
        labels: Array,
        scorers: Mapping[str, Any] | None,
        positive: str | None,
        *,
        budget: int,
        numeric: bool,
    ):
        self.guess = Fixed.constant(labels.tolist(), numeric=numeric)
        counts = Counter() if numeric else Counter(labels.tolist())
        self.shares = {label: count / len(labels) for label, count in counts.most_common()}
        self.classes = sorted(self.shares)
        self.has_rare = len(self.classes) == 2 and min(self.shares.values()) < _RARE
        self.positive = self._positive(positive)
        self.why = None
        if scorers is None:
            name, self.why = self._suited()
            scorers = {name: name}
        self.chosen = list(scorers)
        if self.classes and "accuracy" not in scorers:
            scorers = {**scorers, "accuracy": "accuracy"}
        self._scorers = dict(scorers)
        self.metrics = [_metric(name, scorer) for name, scorer in scorers.items()]
        if self.has_rare:
            self.metrics.append(Metric("positives_found", max(budget, 1), bounded=False))
        self.metrics.append(Metric("useless", 1, higher_is_better=False, unit=Unit.SHARE))

    def score(self, name: str, model: Model, xs: Array, ys: Array) -> float:
        """scikit-learn's own scorers get classes as numbers, with the positive one as 1."""
        scorer = self._scorers[name]
        order = self.classes
        names = self.classes
        if isinstance(scorer, str):
            if scorer == "accuracy" and order:  # The usual outcome, without 1 ms of checks.
                return float(np.mean(model.predict(xs) == ys))
            order = sorted(order, key=lambda label: label == self.positive)
            scorer = get_scorer(scorer)
            names = list(range(len(order)))
            if order:
                numbers = {label: number for number, label in enumerate(order)}
                ys = np.array([numbers[y] for y in ys.tolist()])
        elif len(required_parameters(scorer)) == 2:  # A metric, of (y_true, y_pred).
            scorer = make_scorer(scorer)
        with few_labels():
            return float(scorer(as_estimator(model, order, names), xs, ys))

    def of_guess(self, xs: Array, ys: Array) -> float:
        """The headline of a constant guess."""
        return self.score(self.metrics[0].name, self.guess, xs, ys)

    def _positive(self, given: str | None) -> Any:
        if len(self.classes) != 2:
            if given is not None:
                raise InputError("positive has no effect, as the target has not just two classes")
            return None
        if given is None:
            return list(self.shares)[-1] if self.has_rare else self.classes[-1]
        by_name = {str(label).casefold(): label for label in self.classes}
        if given.casefold() not in by_name:
            raise InputError(f"positive: no class {given!r}; {suggestion(given, by_name)}")
        return by_name[given.casefold()]

    def _suited(self) -> tuple[str, str | None]:
        if not self.classes:
            return "r2", "this is regression"
        if self.has_rare:
            return "average_precision", "one class is rare"
        if len(self.classes) > 2 and max(self.shares.values()) >= _DOMINANT:
            return "balanced_accuracy", "one class dominates"
        return "accuracy", None


def _metric(name: str, scorer: Any) -> Metric:
    if not isinstance(scorer, str):
        if not callable(scorer):
            raise InputError(f"outcome: {scorer!r:.60} is neither a scorer nor a metric function")
        return Metric(name)
    if scorer not in get_scorer_names():
        raise InputError(f"unknown outcome {scorer!r}; {suggestion(scorer, get_scorer_names())}")
    is_share = scorer in _SHARES or scorer.startswith(_SHARES_BY_CLASS)
    return Metric(name, limit=1, unit=Unit.SHARE) if is_share else Metric(name)


@dataclass(frozen=True)
class Judge:
    """Fits `learner` to an output with `seed`, and scores it on the held-out `xs` and `ys`."""

    outcomes: Outcomes
    learner: Learner | RiverRule
    seed: int
    xs: Array
    ys: Array

    def __call__(self, output: list[Pair]) -> dict[str, float]:
        outcomes = self.outcomes
        model: Model | None = self.learner.fit(output, self.seed)
        if model is None:
            self._require_fit(output)
            model = self._guess(output)
        names = [m.name for m in outcomes.metrics if m.name not in ("positives_found", "useless")]
        found = {name: outcomes.score(name, model, self.xs, self.ys) for name in names}
        if outcomes.has_rare:
            found["positives_found"] = sum(y == outcomes.positive for _, y in output)
        return found | {"useless": found[names[0]] < self._least_useful}

    def _require_fit(self, output: list[Pair]) -> None:
        """A model that fails with the held-out rows too is broken, and not just short of labels."""
        cold_start = self.learner.cold_start(output)
        if cold_start is not None and cold_start.complaint:
            held_out = list(zip(self.xs, self.ys, strict=True))
            self.learner.require_fit(output + held_out, self.seed)

    def _guess(self, output: list[Pair]) -> Fixed:
        """Without a model, the prediction is the commonest label so far, or their mean."""
        labels = [y for _, y in [*self.learner.known, *output]]
        if not labels:
            return self.outcomes.guess
        return Fixed.constant(labels, numeric=not self.outcomes.classes)

    @cached_property
    def _least_useful(self) -> float:
        outcomes = self.outcomes
        name = outcomes.metrics[0].name
        guess = outcomes.of_guess(self.xs, self.ys)
        perfect = outcomes.score(name, Fixed.perfect(self.ys, outcomes.classes), self.xs, self.ys)
        return guess + _USELESS * (perfect - guess)
