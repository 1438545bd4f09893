"""What a labelling job's elements and labels are, and how text is read as them.

A table and a stream each settle a `Schema` by the same rules. A study, a journal and an exported
model each store theirs, so that later input is read as the first was.
"""

import enum
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Self

import pandas as pd

from poolstream.agents import InputError
from poolstream.agents.live.element_type import NUMBERS, TEXT
from poolstream.scenarios.readers.spelling import (
    COMPACT_TIME,
    MISSING,
    gist,
    missing_numbers,
    read_list,
    read_number,
)


class Task(enum.StrEnum):
    """What a model predicts."""

    CLASSIFICATION = "classification"
    REGRESSION = "regression"


class Content(enum.StrEnum):
    """What a column holds. `WORDS` have not been told apart as `CATEGORIES` or `TEXT`."""

    EMPTY = "nothing"
    NUMBERS = "numbers"
    TIMES = "times"
    LISTS = "lists"
    WORDS = "words"
    CATEGORIES = "categories"
    TEXT = "text"


class LeftOut(enum.StrEnum):
    """Why a column is not used, in the words that the output gives."""

    EMPTY = "empty"
    TIMESTAMP = "a timestamp"
    DATE_PART = "part of a date"
    ID = "an id"
    TEXT = "text"
    SPARSE = "mostly missing"
    IGNORED = "ignored"
    BOOKKEEPING = "the annotation tool's bookkeeping"
    LIST = "lists that are not of numbers"


@dataclass(frozen=True)
class Column:
    """How one column of a table, or one field of a record, is read.

    Attributes:
        content: What it holds.
        unit: What follows its numbers, such as "kg".
        as_written: Whether every spelling is a category of its own, and so is every number.
        spellings: The usual spelling of its commonest categories.
    """

    content: Content = Content.EMPTY
    unit: str = ""
    as_written: bool = False
    spellings: Sequence[str] = ()

    @cached_property
    def by_gist(self) -> dict[str, str]:
        """The usual spelling of each category, by its `gist`."""
        return {gist(word): word for word in self.spellings}


AS_WRITTEN = Column(Content.CATEGORIES, as_written=True)
_UNKNOWN = Column()
_NUMBERS = {int, float}


@dataclass(frozen=True)
class Schema:
    """The columns, the classes and the number format of a job.

    Attributes:
        columns: By name. In any other field, text that spells a number is that number.
        left_out: The columns that are no features, and why.
        features: The only columns that are features, if the user named them.
        shape: What a stream's elements are, such as "a record" or "text".
        task: None if it is not known.
        classes: The labels that are known to occur.
        classes_as_written: Whether "Spam" and "spam" are two classes.
        decimal: The decimal mark, if it is known.
        missing: The spellings of a missing value, if not the usual ones.
        day_first: Whether 01/02/2024 is in February.

    >>> schema = Schema({"weight": Column(Content.NUMBERS, unit="kg")}, classes=["Spam"])
    >>> schema.parse({"weight": "12,5 kg"}), schema.parse_label("spam")
    ({'weight': 12.5}, 'Spam')
    """

    columns: Mapping[Any, Column] = field(default_factory=dict)
    left_out: Mapping[str, LeftOut] = field(default_factory=dict)
    features: Sequence[str] | None = None
    shape: str | None = None
    task: Task | None = None
    classes: Sequence[Any] = ()
    classes_as_written: bool = False
    decimal: str | None = None
    missing: Sequence[str] | None = None
    day_first: bool | None = None

    def record(self) -> Any:
        """The schema as plain JSON data."""
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """The schema that gave this `record`."""
        columns = {}
        for name, column in record["columns"].items():
            columns[name] = replace(Column(**column), content=Content(column["content"]))
        task = record["task"] and Task(record["task"])
        return replace(cls(**record), columns=columns, task=task)

    def names(self, content: Content) -> list[Any]:
        """The columns that hold this."""
        return [name for name, column in self.columns.items() if column.content is content]

    def with_fields(self, fields: Mapping[Any, str | None]) -> Self:
        """With any other fields that a live run has met, given as `Live.fields` gives them."""
        known = {TEXT: Column(Content.WORDS), NUMBERS: Column(Content.NUMBERS)}
        met = {name: known[kind] for name, kind in fields.items() if kind in known}
        return replace(self, columns={**met, **self.columns})

    def with_categories(self, names: Collection[Any]) -> Self:
        """With these columns taken as written, but for any that have been read as numbers."""
        numeric = self.names(Content.NUMBERS)
        categories = {name: AS_WRITTEN for name in names if name not in numeric}
        return replace(self, columns={**self.columns, **categories})

    def with_labels(self, labels: Iterable[Any]) -> Self:
        """With these labels among its classes."""
        return replace(self, classes=distinct([*self.classes, *labels]))

    def parse(self, x: Any) -> Any:
        """An element with its text read as a table's cells are. It keeps all its fields."""
        if isinstance(x, dict):
            if self._numeric.issuperset(x) and _NUMBERS.issuperset(map(type, x.values())):
                return x
            return {name: self._field(name, value) for name, value in self._flat(x).items()}
        if isinstance(x, list):
            return self._entries(x)
        return x

    def features_of(self, x: Any) -> Any:
        """An element without the fields that are no features."""
        if not isinstance(x, dict):
            return x
        x = self._flat(x)
        if self.features is not None:
            x = {name: x.get(name) for name in self.features}
        return {name: value for name, value in x.items() if name not in self.left_out}

    def parse_features(self, x: Any) -> Any:
        """What an exported model gets of an element as it was written.

        Where a named feature is absent, it sees so, and sees any field that may be that renamed.
        """
        features = self.features_of(x)
        if isinstance(x, dict) and features.keys() - (given := self._flat(x)).keys():
            others = {*self.columns, *self.left_out} - features.keys()
            features = {name: value for name, value in given.items() if name not in others}
        return self.parse(features)

    def parse_label(self, y: Any) -> Any:
        """The label that a person's text stands for. Any other value stands for itself.

        A class such as 0.5 is kept as text, and so a number may stand for that too.
        """
        if type(y) in _NUMBERS:
            codes = [c for c in self.classes if isinstance(c, str) and read_number(c, ".") == y]
            return codes[0] if len(codes) == 1 else y
        if not isinstance(y, str) or y in self.classes:
            return y
        word = y.strip()
        if self.has_numeric_labels:
            number = self._number(word)
            if number is None:
                raise InputError(f"{y!r:.60} is not a number, as this run's labels are")
            return number if self.task is Task.REGRESSION else whole(number)
        if self.classes_as_written:
            return word
        usual = {gist(str(label)): label for label in self.classes}
        if self.classes and isinstance(self.classes[0], bool):
            usual |= {"true": True, "false": False}
        return usual.get(gist(word), word)

    @property
    def has_numeric_labels(self) -> bool:
        """Whether labels are known to be numbers."""
        if self.task is Task.REGRESSION:
            return True
        return bool(self.classes) and not isinstance(self.classes[0], str | bool)

    def _flat(self, record: dict[Any, Any]) -> dict[Any, Any]:
        """A record with the nested fields that are columns, such as `meta.source`, at its top."""
        if not self._nested:
            return record
        nested = {name: record[name] for name in record if name in self._nested}
        rest = {name: record[name] for name in record if name not in nested}
        return rest | dict(flattened(nested))

    @cached_property
    def _nested(self) -> set[str]:
        names = map(str, [*self.columns, *self.left_out])
        return {name.partition(".")[0] for name in names if "." in name}

    @cached_property
    def _numeric(self) -> set[Any]:
        """The fields in which every number stands for itself."""
        return set() if self._missing_numbers else set(self.names(Content.NUMBERS))

    def _field(self, name: Any, value: Any) -> Any:
        column = self.columns.get(name, _UNKNOWN)
        if type(value) in _NUMBERS:
            if value in self._missing_numbers:
                return None
            if column.content is Content.NUMBERS:
                return value
        if isinstance(value, list):
            entries = self._entries(value)
            return entries if all(isinstance(entry, Real) for entry in entries) else value
        if column.as_written and isinstance(value, int | float) and value == value:
            return str(whole(value))
        if column.content is Content.TIMES and re.fullmatch(COMPACT_TIME, str(value)):
            value = str(value)
        if not isinstance(value, str):
            return value
        cell = value.strip()
        if cell.casefold() in self._missing:
            return None
        if column.content is Content.TIMES:
            return self._seconds(name, cell)
        if column.content is Content.LISTS:
            return read_list(cell) or value
        if column.content not in (Content.NUMBERS, Content.EMPTY):
            return column.by_gist.get(gist(cell), value) if column.spellings else value
        number = self._number(cell.removesuffix(column.unit).strip())
        if number is not None:
            return None if number in self._missing_numbers else whole(number)
        if column.content is Content.NUMBERS:
            raise InputError(
                f"field {name!r} holds numbers, and {value!r:.60} is none. If it is a category,"
                " give --categorical"
            )
        return value

    def _entries(self, values: list[Any]) -> list[Any]:
        if _NUMBERS.issuperset(map(type, values)):
            return values
        entries = []
        for value in values:
            entry = self._field(None, value) if isinstance(value, str) else value
            entries.append(math.nan if entry is None else entry)
        return entries

    @cached_property
    def _missing(self) -> Collection[str]:
        if self.missing is None:
            return MISSING
        return {"", *map(str.casefold, self.missing)}

    @cached_property
    def _missing_numbers(self) -> Collection[float | None]:
        return missing_numbers(self.missing)

    def _number(self, cell: str) -> float | None:
        number = read_number(cell, self.decimal or ".")
        if self.decimal is not None or "," not in cell:
            return number
        with_comma = read_number(cell, ",")
        if number is None:
            return with_comma
        if with_comma is not None:
            raise InputError(f"{cell!r:.60} could be two numbers; give --decimal , or --decimal .")
        return number

    def _seconds(self, name: Any, cell: str) -> float:
        day_first = bool(self.day_first) and not cell[:4].isdecimal()
        moment = pd.to_datetime(cell, utc=True, format="mixed", dayfirst=day_first, errors="coerce")
        if pd.isna(moment):
            raise InputError(f"field {name!r} holds times, and {cell!r:.60} is none")
        return float(moment.timestamp())


def flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A record's fields. Those of a nested record get names such as `meta.source`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def whole(number: float) -> float:
    """A number as an int, if it is exactly one."""
    if isinstance(number, float) and number.is_integer() and abs(number) < 2**53:
        return int(number)
    return number


def has_fractions(labels: Iterable[Any]) -> bool:
    """Whether any of some labels is a number that is not whole, and so cannot be a class."""
    return any(isinstance(y, float) and y % 1 for y in labels)


def distinct(labels: Iterable[Any]) -> list[Any]:
    """The different classes among some labels, in order of their first appearance."""
    return list(dict.fromkeys(y for y in labels if isinstance(y, str | Real)))
