"""A label for every row of a table, from a live run's model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.elements import as_array
from poolstream.agents.live import RunState
from poolstream.agents.scoring.copies import value_keys
from poolstream.scenarios.live.options import is_stored_pool
from poolstream.scenarios.live.tables import Rows
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.schema import Schema

_ROWS_AT_ONCE = 2000


def predictions(
    state: RunState, schema: Schema, model: Any, rows: Rows, progress: Callable[[int, int], None]
) -> pd.DataFrame:
    """Each row's id and label, the label's probability, and whether a person or the model gave it.

    A row of a stored pool keeps the label that it, or a row with its features, was given.
    """
    labels = [(schema.features_of(x), y) for x, y in state.labels]
    xs = rows.elements(schema, like=plain(labels[-1][0]))
    predicted = []
    probabilities = []
    for start in range(0, len(xs), _ROWS_AT_ONCE):
        some = xs[start : start + _ROWS_AT_ONCE]
        predicted += model.predict(some).tolist()
        if hasattr(model, "predict_proba"):
            probabilities += model.predict_proba(some).max(axis=1).round(4).tolist()
        progress(len(predicted), len(xs))
    given: dict[Any, set[Any]] = {}
    if is_stored_pool(state):
        for key, (_, y) in zip(value_keys(as_array([x for x, _ in labels])), labels, strict=True):
            given.setdefault(key, set()).add(y)
    table = pd.DataFrame({"id": rows.ids(rows.id_column(schema))}, dtype=object)
    is_given = np.zeros(len(xs), bool)
    for place, key in enumerate(value_keys(as_array(xs)) if given else ()):
        if len(given.get(key, ())) == 1:
            (predicted[place],) = given[key]
            is_given[place] = True
    table["label"] = pd.Series(predicted, dtype=object)
    if probabilities:
        table["probability"] = np.where(is_given, np.nan, probabilities)
    table["source"] = np.where(is_given, "given", "model")
    return table
