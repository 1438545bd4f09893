"""River's models as rules, and its datasets as tables."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, SparseRow, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rule import Score, Utility
from poolstream.agents.rules.models.fitted import AsEstimator
from poolstream.agents.rules.models.labels import vet_classes
from poolstream.agents.rules.models.layout import Layout, layout_of
from poolstream.agents.rules.models.parts import seeded
from poolstream.agents.rules.uncertainty import MEASURES, tied

_MOST_ROWS = 2_000_000


@dataclass
class FittedRiver(AsEstimator):
    """A River model that learns no more. `labels` gives the label for each of its own classes."""

    model: Any
    labels: dict[Any, Any]
    layout: Layout

    @property
    def classes(self) -> Array:
        """The labels, in the order of the columns of `probabilities`."""
        return np.array(list(self.labels.values()))

    def predict(self, xs: Any) -> Array:
        """A label for each element; None where the model has learned nothing."""
        predicted = (self.model.predict_one(_record(x)) for x in self.layout.read(xs))
        return as_array([self.labels.get(own, own) for own in predicted])

    def probabilities(self, xs: Any) -> Array:
        """A row for each element, and a column for each of `classes`."""
        rows = (self.model.predict_proba_one(_record(x)) for x in self.layout.read(xs))
        return np.array([[row.get(own, 0.0) for own in self.labels] for row in rows])

    classes_ = classes
    predict_proba = probabilities

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank_model, (_river_release(),), vars(self)


def _blank_model(release: str) -> FittedRiver:
    """The first step in loading a stored model. Pickles name this function.

    River cannot read the models of its other releases, and misreads some of them.
    """
    if release != _river_release():
        raise InputError(
            f"this model was stored with River {release}, which River {_river_release()} cannot"
            f" read. Install 'river=={release}.*', or export the model again"
        )
    return object.__new__(FittedRiver)


def _river_release() -> str:
    import river

    major, minor, *_ = river.__version__.split(".")
    return f"{major}.{minor}"


@dataclass(frozen=True)
class RiverRule(Utility):
    """Uncertainty sampling over a River classifier. Copies of earlier picks rank last.

    River learns in place, so each round teaches the whole history to a new copy of the model, with
    its unset seeds filled in. Elements reach it as dicts, or as text.

    Args:
        model: A classifier or a pipeline, which may be trained already.
        measure: "margin", "least-confident" or "entropy".
        known: A starting set of (x, y).
        classes: All labels, if they are known. A binary model takes the greater as True.
    """

    model: Any
    measure: str = "margin"
    known: Sequence[Pair] = ()
    classes: Sequence[Any] = ()

    jitter = math.inf
    skips_copies = True

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise InputError(f"a River model takes the rules {', '.join(MEASURES)}")
        if not hasattr(self.model, "_multiclass"):
            raise InputError(f"{self.model!s:.60} is not a River classifier")
        self._labels([])

    @property
    def name(self) -> str:
        return self.measure

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        self._labels([*earlier, y])

    def label_limits(self) -> dict[str, Any]:
        if self.model._multiclass:
            return {"task": "classification"}
        declared = np.array(self.classes).tolist()
        return {"task": "classification", "most_classes": 2, "declared": declared}

    def fit(self, history: Sequence[Pair], seed: int) -> FittedRiver:
        """The model after a history."""
        pairs = [*self.known, *history]
        labels = self._labels([y for _, y in history])
        own = {label: its_own for its_own, label in reversed(labels.items())}
        model = seeded(copy.deepcopy(self.model), seed)
        for x, y in pairs:
            model.learn_one(_record(x), own[y])
        layout = layout_of(as_array([x for x, _ in pairs])) if pairs else Layout()
        return FittedRiver(model, labels, layout)

    def require_fit(self, history: Sequence[Pair], seed: int) -> None:
        """There is nothing to check, since `fit` raises every error."""

    def train(self, history: list[Pair], seed: int) -> Score:
        model = self.fit(history, seed).model

        def score(xs: Array) -> Array:
            # An untrained model gives {}, and others leave out the classes that they rule out.
            try:
                rows = [sorted(model.predict_proba_one(_record(x)).values()) for x in xs]
            except NotImplementedError:
                raise InputError(f"the River model {model!s:.60} gives no probabilities") from None
            if not any(rows):
                return tied(xs)
            width = max(2, *map(len, rows))
            padded = [[0.0] * (width - len(row)) + row for row in rows]
            return MEASURES[self.measure](np.array(padded))

        return score

    def _labels(self, ys: list[Any]) -> dict[Any, Any]:
        """The label for each of the model's own classes. A binary model knows False and True."""
        ys = [*self.classes, *(y for _, y in self.known), *ys]
        vet_classes(ys)
        classes = sorted(set(ys))
        if self.model._multiclass:
            return {label: label for label in classes}
        if len(classes) > 2:
            raise InputError(
                f"the River model {self.model!s:.60} is binary, and there are {len(classes)}"
                " classes. Wrap it in river.multiclass.OneVsRestClassifier"
            )
        if set(classes) <= {0, 1}:
            return {False: False, True: True} | {bool(label): label for label in classes}
        return {False: classes[0], True: classes[-1]}


def river_table(dataset: Iterable[tuple[dict[Any, Any], Any]]) -> tuple[Array, Array]:
    """The (xs, ys) of a River dataset, for `Table`. A remote dataset downloads when it is read."""
    pairs = list(islice(dataset, _MOST_ROWS + 1))
    if len(pairs) > _MOST_ROWS:
        raise InputError(f"the dataset has over {_MOST_ROWS:,} rows; pass dataset.take(n)")
    return as_array([x for x, _ in pairs]), as_array([y for _, y in pairs])


def _record(x: Any) -> Any:
    """River marks a missing value by leaving its key out."""
    if isinstance(x, str):
        return x
    if isinstance(x, SparseRow):
        return dict(zip(x.columns, x.values, strict=True))
    fields = x if isinstance(x, dict) else dict(enumerate(np.ravel(x).tolist()))
    return {key: value for key, value in fields.items() if value is not None and value == value}
