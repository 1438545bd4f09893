"""Elements and responses as strict JSON, and back to equal values. Nothing is ever pickled."""

import datetime
import json
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from poolstream.agents.elements import NO_LABEL, Elements, SparseRow
from poolstream.agents.errors import InputError

_COLLECTIONS: dict[str, Any] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_AS_THEY_ARE = frozenset({str, int, bool, type(None)})
_MOST_TEXT_BYTES = 2**28
_WRITER = json.JSONEncoder(separators=(",", ":"), allow_nan=False)


def dumps(value: Any) -> str:
    """A value as JSON."""
    return _WRITER.encode(encode(value))


def loads(text: str) -> Any:
    """The value that `dumps` wrote."""
    return decode(json.loads(text))


def dump_record(record: dict[str, Any]) -> str:
    """A record's own fields are plain keys."""
    return _WRITER.encode({key: encode(value) for key, value in record.items()})


def load_record(text: str) -> dict[str, Any]:
    """The record that `dump_record` wrote."""
    return {key: decode(value) for key, value in json.loads(text).items()}


def encode(value: Any) -> Any:
    """Lists and scalars stay as they are. Anything else is an object with one key, its type."""
    kind = type(value)
    if kind in _AS_THEY_ARE or (kind is float and math.isfinite(value)):
        return value
    if isinstance(value, dict):
        return {"dict": list(zip(_encode_all(value), _encode_all(value.values()), strict=True))}
    if isinstance(value, np.generic) and value.dtype.kind in "biufU":
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, int | float | str):
        return value
    if isinstance(value, list):
        return _encode_all(value)
    if isinstance(value, np.ndarray) and _is_storable(value.dtype, value.size):
        return {"array": [value.dtype.str, value.shape, _encode_all(value.ravel().tolist())]}
    if isinstance(value, Elements):
        return {"elements": encode([value.values, value.tags, value.index])}
    if isinstance(value, SparseRow):
        return {"sparse": encode([value.columns, value.values, value.width])}
    if value is NO_LABEL:
        return {"none": None}
    if type(value).__name__ in ("Timestamp", "NaTType"):
        return {"timestamp": value.isoformat()}
    if isinstance(value, datetime.date):
        name = "datetime" if isinstance(value, datetime.datetime) else "date"
        return {name: value.isoformat()}
    for name, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            return {name: _encode_all(value)}
    raise InputError(
        f"a journal cannot store {getattr(value, 'dtype', type(value).__name__)} values. It takes"
        " numbers, text and dates, and arrays, lists, tuples, sets and dicts of them"
    )


def _encode_all(values: Collection[Any]) -> list[Any]:
    kinds = set(map(type, values))
    if kinds <= _AS_THEY_ARE or (kinds == {float} and math.isfinite(sum(values))):
        return list(values)
    return list(map(encode, values))


def _is_storable(dtype: np.dtype[Any], size: int) -> bool:
    """A type of text can be of any width, so a few bytes of JSON could ask for all memory."""
    if dtype.kind == "U":
        return dtype.itemsize * max(size, 1) <= _MOST_TEXT_BYTES
    return dtype.kind in "biufO"


def decode(data: Any) -> Any:
    """The value that `encode` was given."""
    if isinstance(data, list):
        return [decode(entry) for entry in data]
    if not isinstance(data, dict):
        return data
    ((kind, content),) = data.items()
    if kind == "array":
        dtype, shape, entries = content
        if not _is_storable(np.dtype(dtype), len(entries)):
            raise ValueError(f"an array has the type {dtype!r:.40}")
        return np.fromiter(decode(entries), dtype, len(entries)).reshape(shape)
    if kind == "float":
        return float(content)
    if kind == "elements":
        return Elements(*decode(content))
    if kind == "sparse":
        return SparseRow(*decode(content))
    if kind == "none":
        return NO_LABEL
    if kind == "dict":
        return dict(decode(content))
    if kind == "timestamp":
        import pandas as pd

        return pd.Timestamp(content)
    if kind in ("date", "datetime"):
        return (datetime.date if kind == "date" else datetime.datetime).fromisoformat(content)
    return _COLLECTIONS[kind](decode(content))
