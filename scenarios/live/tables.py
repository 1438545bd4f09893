"""The rows of a table as a live run's elements: to pick from, start from, study or predict for."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from poolstream.agents import InputError
from poolstream.agents.elements import Pair
from poolstream.agents.ledger import Id
from poolstream.scenarios.job import DataOptions
from poolstream.scenarios.live.sheets import OWN_COLUMNS, column_named, column_of, read_unquoted
from poolstream.scenarios.live.values import as_text, plain
from poolstream.scenarios.readers.arrays import ARRAY_KINDS, as_matrix, read_arrays
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.files import File, Kind, read_file
from poolstream.scenarios.readers.labels import labels_in
from poolstream.scenarios.readers.roles import id_column
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.readers.times import seconds_in
from poolstream.scenarios.schema import Content, LeftOut, Schema, whole
from poolstream.scenarios.values import first_few

_MOST_DENSE_CELLS = 10**8


class Rows:
    """A table in a file.

    Attributes:
        target: Its column of labels, if it has one.
        sheet: Its other columns.
        may_be_lines: Whether its x and y may be an element and its label, as on a pipe.
    """

    def __init__(self, path: str, options: DataOptions):
        self.path = path
        file = read_file(path)
        sheet = _read(file, options)
        self.may_be_lines = file.kind is Kind.JSON and {"x", "y"} <= set(sheet.frame)
        named = column_named(sheet, options.target) if options.target else None
        if options.target and options.target.isdecimal():
            named = sheet.find(options.target)
        self.target = named or sheet.target or column_named(sheet, "label")
        self._absent = None if named else options.target
        self._whole = sheet
        self.sheet = replace(sheet, frame=sheet.frame.drop(columns=self.target or []))
        self._reader = ColumnReader(self.sheet)

    def __len__(self) -> int:
        return len(self.sheet.frame)

    def require_named_target(self) -> None:
        """Raise if the options name a column of labels that the table lacks."""
        if self._absent:
            self._whole.find(self._absent)

    def labels(self, schema: Schema) -> dict[int, Any]:
        """The label of each row that has one, by its place from 0."""
        if self.target is None:
            return {}
        labels = labels_in(self._whole, self.target, schema)
        places = self.sheet.frame.index.get_indexer(list(labels))
        return dict(zip(places.tolist(), labels.values(), strict=True))

    def is_mostly_empty(self, column: str) -> bool:
        """Whether a column has a value in under half of the rows."""
        return len(self._reader.present(column)) < len(self) / 2

    def id_column(self, schema: Schema) -> str | None:
        """A column that is no feature and names each row."""
        return id_column(self._reader, schema.left_out)

    def ids(self, column: str | None) -> list[Id]:
        """The values of an `id_column`. Without one, the rows' places from 0."""
        if column is None:
            return list(range(len(self)))
        name = self.sheet.find(column)
        ids = pd.Series(self._as_written(name), self.sheet.frame.index, object)
        is_unclear = ids.isna() | ids.duplicated()
        self.sheet.refuse(name, is_unclear, "is empty or comes twice, and must be the row's own id")
        return list(ids)

    def names(self, schema: Schema) -> Sequence[Id | None]:
        """What predictions call each row. A column `id` serves even if the run never had one."""
        column = column_named(self.sheet, "id")
        return self._as_written(column) if column else self.ids(self.id_column(schema))

    def seconds(self, column: str | None, schema: Schema) -> list[float] | None:
        """The times in a column, by default the first of timestamps. None if there is none."""
        stamps = [name for name, why in schema.left_out.items() if why == LeftOut.TIMESTAMP]
        times = seconds_in(self._reader, column, stamps)
        if times is None:
            return None
        self.sheet.refuse(str(times.name), times.isna(), "is missing, or is not a time")
        return list(times)

    def records(self, schema: Schema) -> list[dict[str, Any]]:
        """Each row with its features and, for whoever labels it, the columns that are left out."""
        features = schema.features_of(dict.fromkeys(schema.columns))
        columns = self._columns(schema, features)
        for name in schema.left_out.keys() & set(self.sheet.frame):
            if name.casefold() != "id":
                columns[name] = self._as_written(name)
        place = {name: place for place, name in enumerate(self.sheet.frame)}
        names = sorted(columns, key=lambda name: place.get(name, 0))
        return _as_records({name: columns[name] for name in names}, schema)

    def elements(self, schema: Schema, like: Any) -> list[Any]:
        """Each row in the form of `like`, which is the features of one of the run's elements."""
        if isinstance(like, dict):
            return _as_records(self._columns(schema, like), schema)
        return list(map(schema.parse, self._bare_elements(like)))

    def _columns(self, schema: Schema, like: dict[str, Any]) -> dict[str, list[Any]]:
        """A record's fields are found by name."""
        columns = {}
        for field, example in like.items():
            headings = (column_of(field), field, f"x.{field}")  # The last is from `select`'s lines.
            name = next((name for name in headings if name in self.sheet.frame), field)
            content = schema.columns[field].content if field in schema.columns else None
            if example is None or content is Content.CATEGORIES:
                example = _EXAMPLES.get(content)
            columns[field] = self._values(self.sheet.find(name), example)
        return columns

    def _bare_elements(self, like: Any) -> list[Any]:
        """Elements that are the table's one column, or lists of its columns in order."""
        apart: Collection[str] = {*OWN_COLUMNS, *self.sheet.bookkeeping}
        names = [name for name in self.sheet.frame.columns if name not in apart]
        if "x" in names:
            return self._values("x", like)
        examples = like if isinstance(like, list) else [like]
        if len(names) != len(examples):
            raise InputError(
                f"the stream's elements have {len(examples)} values, and {self.sheet.name} has"
                f" these beside its labels: {first_few(names, 30)}. Name the column of elements x,"
                " or remove the others"
            )
        columns = list(map(self._values, names, examples))
        if isinstance(like, list):
            return list(map(list, zip(*columns, strict=True)))
        return columns[0]

    def _values(self, name: str, example: Any) -> list[Any]:
        """A column's cells, each of the type of an example, or None."""
        reader = self._reader
        if isinstance(example, list | dict):
            self.sheet.refuse(name, self.sheet.frame[name].isna(), "is missing, and must be a list")
            try:
                return list(map(_as_list, self.sheet.frame[name]))
            except (ValueError, TypeError, RecursionError):
                raise InputError(f"{self.sheet.name}: column {name!r} must hold lists") from None
        content = reader.content(name)
        if isinstance(example, str | bool) or (example is None and content is not Content.NUMBERS):
            words: list[Any] = reader.words(name, as_written=True).tolist()
            if isinstance(example, bool):
                return [word and word.casefold() in ("true", "1", "yes") for word in words]
            return words
        if content is Content.TIMES:
            numbers = reader.seconds(name)
        else:
            numbers = reader.numbers(name, ", as it is in the run's other elements")
        return [whole(number) if number == number else None for number in numbers.tolist()]

    def _as_written(self, name: str) -> list[str | None]:
        cells = self._reader.present(name)
        texts = dict(zip(cells.index, map(as_text, map(whole, cells.tolist())), strict=True))
        return list(map(texts.get, self.sheet.frame.index))


_EXAMPLES: dict[Content | None, Any] = {
    Content.NUMBERS: 0,
    Content.TIMES: 0,
    Content.LISTS: [],
    Content.WORDS: "",
    Content.CATEGORIES: "",
    Content.TEXT: "",
}
"""A value of the type that each kind of column gives."""


def read_starting(options: DataOptions, schema: Schema, like: Any) -> list[Pair]:
    """The labelled rows of `initial_file`, in the form of `like`."""
    rows = Rows(options.initial_file, options)
    if rows.target is None:
        rows.sheet.find_target(options.target)  # It raises, and lists the columns.
    labels = rows.labels(schema)
    if not labels:
        raise InputError(f"{rows.sheet.name} has no labelled row")
    xs = rows.elements(schema, like)
    return [(xs[place], y) for place, y in labels.items()]


def _read(file: File, options: DataOptions) -> Sheet:
    """An array's rows are the lists of one column, x."""
    if file.kind not in ARRAY_KINDS:
        return read_unquoted(file, options, options.target or "label")
    matrix = as_matrix(file.name, read_arrays(file)[0])
    if hasattr(matrix, "toarray"):
        if matrix.shape[0] * matrix.shape[1] > _MOST_DENSE_CELLS:
            raise InputError(f"{file.name} is too wide: a live run stores every cell of a row")
        matrix = matrix.toarray()
    frame = pd.DataFrame({"x": matrix.tolist()}, index=range(1, len(matrix) + 1))
    return Sheet(file.name, frame, options, unit="row")


def _as_records(columns: dict[str, list[Any]], schema: Schema) -> list[dict[str, Any]]:
    rows = zip(*columns.values(), strict=True)
    return [schema.parse(dict(zip(columns, row, strict=True))) for row in rows]


def _as_list(cell: Any) -> Any:
    return json.loads(cell) if isinstance(cell, str) else plain(list(cell))
