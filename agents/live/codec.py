"""Elements and responses as JSON, and back to equal values. Nothing is ever pickled."""

import datetime
from typing import Any

import numpy as np

from poolstream.agents.errors import InputError

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}


def encode(value: Any) -> Any:
    """Lists and scalars stay as they are. Anything else is an object with one key, its type."""
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list):
        return [encode(entry) for entry in value]
    if isinstance(value, np.ndarray) and value.dtype.kind in "biufUO":
        return {"array": [value.dtype.str, value.shape, encode(value.ravel().tolist())]}
    if isinstance(value, dict):
        return {"dict": [[encode(key), encode(entry)] for key, entry in value.items()]}
    if type(value).__name__ in ("Timestamp", "NaTType"):
        return {"timestamp": value.isoformat()}
    if isinstance(value, datetime.date):
        kind = "datetime" if isinstance(value, datetime.datetime) else "date"
        return {kind: value.isoformat()}
    for name, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            return {name: [encode(entry) for entry in value]}
    raise InputError(
        f"a journal cannot store {getattr(value, 'dtype', type(value).__name__)} values. It takes"
        " numbers, text and dates, and arrays, lists, tuples, sets and dicts of them"
    )


def decode(data: Any) -> Any:
    if isinstance(data, list):
        return [decode(entry) for entry in data]
    if not isinstance(data, dict):
        return data
    ((kind, content),) = data.items()
    if kind == "array":
        dtype, shape, entries = content
        return np.fromiter(decode(entries), dtype, len(entries)).reshape(shape)
    if kind == "dict":
        return dict(decode(content))
    if kind == "timestamp":
        import pandas as pd

        return pd.Timestamp(content)
    if kind in ("date", "datetime"):
        return (datetime.date if kind == "date" else datetime.datetime).fromisoformat(content)
    return _COLLECTIONS[kind](decode(content))
