"""River's models as rules, and its datasets as tables."""

import copy
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rule import Score, Utility
from poolstream.agents.rules.needs import vet_class
from poolstream.agents.rules.uncertainty import MEASURES, tied

MAX_ROWS = 2_000_000


@dataclass(frozen=True)
class RiverRule(Utility):
    """Uncertainty sampling over a River classifier. Elements are dicts.

    River learns in place, so each round teaches the whole history to a new copy of `model`, which
    may be trained already.
    """

    model: Any
    measure: str = "margin"
    known: Sequence[Pair] = ()

    jitter = math.inf

    def __post_init__(self) -> None:
        if self.measure not in MEASURES:
            raise InputError(f"a River model takes the rules {', '.join(MEASURES)}")
        if not hasattr(self.model, "predict_proba_one"):
            raise InputError(f"{type(self.model).__name__} is not a River classifier")
        steps = self.model.steps.values() if hasattr(self.model, "steps") else [self.model]
        for step in steps:
            if getattr(step, "seed", 0) is None:
                raise InputError(f"give {type(step).__name__} a seed, so that runs can be repeated")

    @property
    def name(self) -> str:
        return self.measure

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        vet_class(y, earlier)

    def fitted(self, history: Sequence[Pair]) -> Any:
        model = copy.deepcopy(self.model)
        for x, y in [*self.known, *history]:
            model.learn_one(_record(x), y)
        return model

    def train(self, history: list[Pair], seed: int) -> Score:
        model = self.fitted(history)

        def score(xs: Array) -> Array:
            # An untrained model gives {}, and others leave out the classes that they rule out.
            rows = [sorted(model.predict_proba_one(_record(x)).values()) for x in xs]
            width = max(map(len, rows))
            if not width:
                return tied(xs)
            padded = [[0.0] * (max(width, 2) - len(row)) + row for row in rows]
            return MEASURES[self.measure](np.array(padded))

        return score

    def accuracy(self, history: Sequence[Pair], seed: int, xs: Array, ys: Array) -> float:
        model = self.fitted(history)
        return float(
            np.mean([model.predict_one(_record(x)) == y for x, y in zip(xs, ys, strict=True)])
        )


def river_table(dataset: Iterable[tuple[dict[Any, Any], Any]]) -> tuple[Array, Array]:
    """The (xs, ys) of a River dataset, for `Table`. A remote dataset downloads when it is read."""
    pairs = list(islice(dataset, MAX_ROWS + 1))
    if len(pairs) > MAX_ROWS:
        raise InputError(f"the dataset has over {MAX_ROWS:,} rows; pass dataset.take(n)")
    return as_array([x for x, _ in pairs]), as_array([y for _, y in pairs])


def _record(x: Any) -> Any:
    """River marks a missing value by leaving its key out."""
    if isinstance(x, str):
        return x
    fields = x if isinstance(x, dict) else dict(enumerate(np.ravel(x).tolist()))
    return {key: value for key, value in fields.items() if value is not None and value == value}
