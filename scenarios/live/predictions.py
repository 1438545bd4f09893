"""A label for every row of a table, from a live run's model."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.live import RunState
from poolstream.scenarios.live.on_features import feature_keys
from poolstream.scenarios.live.options import is_stored_pool
from poolstream.scenarios.live.tables import Rows
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.schema import Schema

_ROWS_AT_ONCE = 2000
_TELLING_ROWS = 100


def predictions(
    state: RunState, schema: Schema, model: Any, rows: Rows, progress: Callable[[int, int], None]
) -> pd.DataFrame:
    """Each row's id, its label with the probability, and whether a person or the model gave it."""
    x, _ = state.labels[-1]
    xs = rows.elements(schema, like=plain(schema.features_of(x)))
    predicted = []
    probabilities = []
    for start in range(0, len(xs), _ROWS_AT_ONCE):
        some = xs[start : start + _ROWS_AT_ONCE]
        predicted += model.predict(some).tolist()
        if hasattr(model, "predict_proba"):
            probabilities += model.predict_proba(some).max(axis=1).round(4).tolist()
        progress(len(predicted), len(xs))
    is_given = np.zeros(len(xs), bool)
    if is_stored_pool(state):
        for place, y in _given_labels(state, schema, rows, xs).items():
            predicted[place] = y
            is_given[place] = True
    table = pd.DataFrame({"id": _ids(state, schema, rows, xs)}, dtype=object)
    table["label"] = pd.Series(predicted, dtype=object)
    if probabilities:
        table["probability"] = np.where(is_given, np.nan, probabilities)
    table["source"] = np.where(is_given, "given", "model")
    return table


def remark_on_one_class(table: pd.DataFrame) -> list[str]:
    """Say so if the model's predictions are a constant guess."""
    predicted = table["label"][table["source"] == "model"]
    if len(predicted) < _TELLING_ROWS or predicted.nunique() > 1 or "probability" not in table:
        return []
    return [
        f"Warning: the model calls every row {predicted.iloc[0]!r:.60}. Label more rows; if a class"
        " is rare, `select --rule positive` looks for it."
    ]


def _ids(state: RunState, schema: Schema, rows: Rows, xs: list[Any]) -> Sequence[Any]:
    """A table without ids that streamed after another keeps the numbers that its tickets have."""
    names = rows.names(schema)
    if is_stored_pool(state) or names != list(range(len(xs))):
        return names
    for start in dict.fromkeys(state.about.get("table", {}).values()):
        by_id: dict[Any, Any] = dict(enumerate(xs, start))
        picks = [ticket for ticket in state.tickets if ticket.id in by_id]
        now = feature_keys(schema, (by_id[ticket.id] for ticket in picks))
        if picks and now == feature_keys(schema, (ticket.x for ticket in picks)):
            return list(by_id)
    return names


def _given_labels(state: RunState, schema: Schema, rows: Rows, xs: list[Any]) -> dict[int, Any]:
    """By place, the journal's one label for a row's features, or else that in the pool's table."""
    ys = [y for _, y in state.labels]
    given = {}
    if os.path.abspath(rows.path) == state.about["table"]["file"]:
        given = rows.labels(schema.with_labels(ys))
    by_key: dict[Any, set[Any]] = {}
    for key, y in zip(feature_keys(schema, (x for x, _ in state.labels)), ys, strict=True):
        by_key.setdefault(key, set()).add(y)
    for place, key in enumerate(feature_keys(schema, xs)):
        if len(by_key.get(key, ())) == 1:
            (given[place],) = by_key[key]
    return given
