"""Elements and labels as they stand in JSON. Text in a field is read as a table's cell is."""

import datetime
import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import SparseRow, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.live.element_type import NUMBERS, TEXT
from poolstream.scenarios.readers.spelling import BLANK, MISSING, gist, read_number


def typed(x: Any, kinds: Mapping[Any, str | None], categorical: Collection[str]) -> Any:
    """A quoted number is a number, unless `kinds` says that its field has held text."""
    if isinstance(x, dict):
        return {key: _field(value, kinds.get(key), key in categorical) for key, value in x.items()}
    if isinstance(x, list):
        return _entries(x)
    return x


def _field(value: Any, kind: str | None, is_category: bool) -> Any:
    if isinstance(value, list):
        entries = _entries(value)
        return entries if all(isinstance(entry, Real) for entry in entries) else value
    if is_category and kind != NUMBERS and isinstance(value, int | float) and value == value:
        return str(_whole(value))
    if not isinstance(value, str):
        return value
    cell = value.strip()
    if cell.casefold() in MISSING:
        return None
    number = None if kind == TEXT or (is_category and kind is None) else read_number(cell, ".")
    return value if number is None else _whole(number)


def _entries(values: list[Any]) -> list[Any]:
    read = (_field(v, None, False) if isinstance(v, str) else v for v in values)
    return [math.nan if value is None else value for value in read]


def _whole(number: float) -> float:
    is_whole = isinstance(number, float) and number.is_integer() and abs(number) < 2**53
    return int(number) if is_whole else number


@dataclass(frozen=True)
class PipeModel:
    """A fitted model that reads elements as `poolstream select` did."""

    fitted: Any
    kinds: Mapping[Any, str | None]
    categorical: Collection[str]

    @property
    def classes(self) -> Any:
        return self.fitted.classes

    def predict(self, xs: Any) -> Any:
        return self.fitted.predict(self._read(xs))

    def probabilities(self, xs: Any) -> Any:
        return self.fitted.probabilities(self._read(xs))

    def _read(self, xs: Any) -> Any:
        if isinstance(xs, str | Mapping):
            xs = [xs]
        if hasattr(xs, "columns") and not self.kinds:
            return xs  # A model of lists takes a data frame's columns in order.
        values = as_array(xs)
        if values.dtype.kind not in "OU":
            return values
        return as_array([typed(x, self.kinds, self.categorical) for x in values.tolist()])


def is_blank(y: Any) -> bool:
    return y is None or y != y or (isinstance(y, str) and y.strip().casefold() in BLANK)


def as_label(word: str, classes: Sequence[Any], *, is_regression: bool) -> Any:
    """The label that a person's text stands for, among the run's `classes` so far."""
    number = read_number(word.strip(), ".")
    if is_regression or any(isinstance(y, Real) and not isinstance(y, bool) for y in classes):
        if number is None:
            raise InputError(f"{word!r:.60} is not a number, as this run's labels are")
        return number if is_regression else _whole(number)
    if word in classes:
        return word
    usual = {gist(str(label)): label for label in classes}
    if classes and isinstance(classes[0], bool):
        usual |= {"true": True, "false": False}
    return usual.get(gist(word.strip()), word.strip())


def distinct(labels: Sequence[Any]) -> list[Any]:
    return list(dict.fromkeys(y for y in labels if isinstance(y, str | Real)))


def plain(value: Any) -> Any:
    """A value for strict JSON, in which null stands for any number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, SparseRow):
        value = dict(zip(value.columns, value.values, strict=True))
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(entry) for entry in value]
    return value.isoformat() if isinstance(value, datetime.date) else value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(plain(value), ensure_ascii=False)
