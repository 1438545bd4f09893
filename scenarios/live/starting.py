"""A table of labels that a live run starts from, as elements like those of its stream."""

import json
from typing import Any

from poolstream.agents import InputError
from poolstream.agents.elements import Pair
from poolstream.scenarios.job import DataOptions
from poolstream.scenarios.live.sheets import OWN_COLUMNS, column_of, read_unquoted
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.labels import labelled_rows
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.schema import Content, Schema
from poolstream.scenarios.values import first_few


def read_starting(options: DataOptions, schema: Schema, like: Any) -> list[Pair]:
    """The rows of `initial_file`. `like` is the features of one of the stream's elements."""
    sheet = read_unquoted(options.initial_file, options, options.target or "label")
    target = options.target or sheet.target
    if target is None and "label" not in sheet.frame.columns:
        names = first_few(list(sheet.frame.columns), 30)
        raise InputError(f"{sheet.name} needs --target, the column of labels: one of {names}")
    target = sheet.find(target or "label")
    sheet, labels = labelled_rows(sheet, target, schema)
    if isinstance(like, dict):
        xs = _records(sheet, schema, like)
    else:
        xs = _bare_elements(sheet, target, like)
    return list(zip(map(schema.parse, xs), labels.values(), strict=True))


def _records(sheet: Sheet, schema: Schema, like: dict[str, Any]) -> list[Any]:
    """A record's fields are found by name."""
    reader = ColumnReader(sheet)
    columns = []
    for field, example in like.items():
        name = sheet.find(column_of(field) if column_of(field) in sheet.frame.columns else field)
        is_category = field in schema.names(Content.CATEGORIES)
        columns.append(_values(reader, name, "" if is_category else example))
    return [dict(zip(like, row, strict=True)) for row in zip(*columns, strict=True)]


def _bare_elements(sheet: Sheet, target: str, like: Any) -> list[Any]:
    """Elements that are the table's one column, or lists of its columns in order."""
    reader = ColumnReader(sheet)
    apart = {target, *OWN_COLUMNS, *sheet.bookkeeping}
    names = [name for name in sheet.frame.columns if name not in apart]
    if "x" in names:
        return _values(reader, "x", like)
    examples = like if isinstance(like, list) else [like]
    if len(names) != len(examples):
        raise InputError(
            f"the stream's elements have {len(examples)} values, and {sheet.name} has these beside"
            f" its labels: {first_few(names, 30)}. Name the column of elements x, or remove the"
            " others"
        )
    columns = [_values(reader, *pair) for pair in zip(names, examples, strict=True)]
    if isinstance(like, list):
        return list(map(list, zip(*columns, strict=True)))
    return columns[0]


def _values(reader: ColumnReader, name: str, example: Any) -> list[Any]:
    """A column's cells, each of the type of an example from the stream, or None."""
    if isinstance(example, list | dict):
        try:
            cells = reader.sheet.frame[name]
            return [json.loads(cell) if isinstance(cell, str) else list(cell) for cell in cells]
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{reader.sheet.name}: column {name!r} must hold lists") from None
    content = reader.content(name)
    if isinstance(example, str | bool) or (example is None and content is not Content.NUMBERS):
        words: list[Any] = reader.words(name, as_written=True).tolist()
        if isinstance(example, bool):
            return [word and word.casefold() in ("true", "1", "yes") for word in words]
        return words
    if content is Content.TIMES:
        numbers = reader.seconds(name)
    else:
        numbers = reader.numbers(name, ", as it is in the stream")
    return [number if number == number else None for number in numbers.tolist()]
