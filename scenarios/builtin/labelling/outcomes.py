"""Judging the model that some labels give, by held-out rows."""

import inspect
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import InputError
from poolstream.agents.last import Last
from poolstream.agents.rule import required_parameters
from poolstream.agents.rules import Learner, RiverRule
from poolstream.agents.rules.models.fitted import Fitted, few_labels
from poolstream.agents.rules.models.layout import Layout
from poolstream.agents.rules.models.space import Placed
from poolstream.scenarios.builtin.labelling.estimators import Fixed, Model, as_estimator
from poolstream.scenarios.values import suggestion
from poolstream.sim.study.summary import Metric, Unit

FOUND = "positives_found"
"""The one outcome that counts picks, and needs no model."""

_RARE = 0.1
_DOMINANT = 0.6
_USELESS = 0.05
"""A model is useless if it gets under this share of the way from a constant guess to perfect."""

_SHARES = ("accuracy", "balanced_accuracy", "top_k_accuracy", "average_precision", "roc_auc")
_SHARES_BY_CLASS = ("f1", "precision", "recall", "jaccard", "roc_auc")
_SCORES = ("y_score", "y_prob", "y_proba")
"""A metric whose second parameter has such a name ranks by scores, and wants no hard labels."""


class Outcomes:
    """What a labelling study measures. The first of `metrics` is the headline.

    Args:
        labels: All of the table's.
        scorers: By name, a scikit-learn scorer's name or the user's own; None for what suits.
        positive: The class of interest. Of two it is by default a rare one, or else the greater.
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
        if self.has_rare or positive is not None:
            scorers = {**scorers, FOUND: FOUND}
        if FOUND in scorers and self.positive is None:
            raise InputError(f"{FOUND} needs classes, and --positive to name one of them")
        self.scorers = dict(scorers)
        self.metrics = [_metric(name, scorer, budget) for name, scorer in scorers.items()]
        self.metrics.append(Metric("useless", 1, higher_is_better=False, unit=Unit.SHARE))

    def score(self, name: str, model: Model, xs: Array, ys: Array) -> float:
        """Score a model by one outcome. It finds no positives, as only picks do."""
        scorer = self.scorers[name]
        if scorer == FOUND:
            return 0.0
        if scorer == "accuracy" and self.classes:  # The usual outcome, without 1 ms of checks.
            return float(np.mean(model.predict(xs) == ys))
        absent = set(self.classes) - set(ys.tolist())
        scorer, takes_numbers = self._as_scorer(scorer)
        order = self.classes
        names = self.classes
        if takes_numbers and order:
            order = sorted(order, key=lambda label: label == self.positive)
            names = list(range(len(order)))
            numbers = {label: number for number, label in enumerate(order)}
            ys = np.array([numbers[y] for y in ys.tolist()])
        estimator = as_estimator(model, order, names)
        try:
            with few_labels():
                return float(scorer(estimator, xs, ys))
        except ValueError:
            if not absent:
                raise
            raise InputError(
                f"{name} needs every class among the held-out rows, and {min(absent)!r} is too rare"
                " for that. Remove its rows, or choose another --outcome"
            ) from None
        except AttributeError as error:
            if "predict_proba" not in str(error):
                raise
            raise InputError(
                f"the outcome {name} needs probabilities, and the model gives none. Choose another,"
                " or wrap it in CalibratedClassifierCV"
            ) from None

    def of_guess(self, xs: Array, ys: Array) -> float:
        """The headline of a constant guess."""
        return self.score(self.metrics[0].name, self.guess, xs, ys)

    def _as_scorer(self, given: Any) -> tuple[Any, bool]:
        """Also whether it gets the classes as numbers, with the positive one last."""
        if isinstance(given, str):
            return get_scorer(given), True
        required = required_parameters(given)
        if len(required) != 2:
            return given, False
        if self.classes and required[1] in _SCORES:
            return make_scorer(given, response_method=("predict_proba", "decision_function")), True
        if len(self.classes) == 2 and "pos_label" in inspect.signature(given).parameters:
            return make_scorer(given, pos_label=self.positive), False
        return make_scorer(given), False

    def _positive(self, given: str | None) -> Any:
        if given is None:
            if len(self.classes) != 2:
                return None
            return list(self.shares)[-1] if self.has_rare else self.classes[-1]
        if not self.classes:
            raise InputError("positive has no effect, as this is regression")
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


def _metric(name: str, scorer: Any, budget: int) -> Metric:
    if scorer == FOUND:
        return Metric(name, max(budget, 1), bounded=False)
    known = [*get_scorer_names(), FOUND]
    if not isinstance(scorer, str):
        if not callable(scorer):
            raise InputError(f"outcome: {scorer!r:.60} is neither a scorer nor a metric function")
        negated = f"neg_{getattr(scorer, '__name__', '')}".replace("score_loss", "score")
        if negated in known:
            raise InputError(f"outcome: {name} is a loss, and higher must be better; use {negated}")
        return Metric(name)
    if scorer not in known:
        raise InputError(f"unknown outcome {scorer!r}; {suggestion(scorer, known)}")
    is_share = scorer in _SHARES or scorer.startswith(_SHARES_BY_CLASS)
    return Metric(name, limit=1, unit=Unit.SHARE) if is_share else Metric(name)


@dataclass(frozen=True)
class Judge:
    """Fits `learner` to an output with `seed`, and scores it on the held-out `xs` and `ys`.

    A model that can learn from `unlabelled` elements gets the same ones for every output.
    """

    outcomes: Outcomes
    learner: Learner | RiverRule
    seed: int
    xs: Array
    ys: Array
    unlabelled: Array | None = None
    _placed: Last[Any] = field(default_factory=Last, init=False, repr=False, compare=False)

    def __call__(self, output: list[Pair]) -> dict[str, float]:
        outcomes = self.outcomes
        model: Model | None
        if isinstance(self.learner, Learner):
            model = self.learner.fit(output, self.seed, self.unlabelled)
            if model is not None and self.learner.studies_unlabelled:
                model = self._with_prepared_rows(model)
        else:
            model = self.learner.fit(output, self.seed)
        if model is None:
            self._require_fit(output)
            model = self._guess(output)
        found = {name: outcomes.score(name, model, self.xs, self.ys) for name in outcomes.scorers}
        if FOUND in found:
            found[FOUND] = sum(y == outcomes.positive for _, y in output)
        return found | {"useless": found[outcomes.metrics[0].name] < self._least_useful}

    def _with_prepared_rows(self, model: Fitted) -> Fitted:
        """A blend's fits share one geometry, so the held-out rows need to be placed only once."""
        points = self._placed.of(
            model.model.space_, lambda space: space.place(model.inputs(self.xs))
        )

        def transform(xs: Array) -> Any:
            return Placed(points) if xs is self.xs else model.inputs(xs)

        return replace(model, transform=transform, layout=Layout())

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
        if name == FOUND:
            return 1
        guess = outcomes.of_guess(self.xs, self.ys)
        perfect = outcomes.score(name, Fixed.perfect(self.ys, outcomes.classes), self.xs, self.ys)
        return guess + _USELESS * (perfect - guess)
