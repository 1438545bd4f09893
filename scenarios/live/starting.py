"""A table of labels that a live run starts from, as elements like those of its stream."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from poolstream.agents import InputError
from poolstream.agents.elements import Pair
from poolstream.scenarios.live.sheets import OWN_COLUMNS, column_of, labels_in, unquoted
from poolstream.scenarios.live.values import typed
from poolstream.scenarios.readers.columns import Columns, Content
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import Task, with_single_labels
from poolstream.scenarios.readers.sheet import Sheet, read_sheet
from poolstream.scenarios.values import first_few


def read_starting(
    path: str,
    format: Format,
    target: str | None,
    task: Task,
    like: Any,
    categorical: Collection[str],
    classes: Sequence[Any] = (),
) -> list[Pair]:
    """`like` is an element of the stream, and labels are spelled as the `classes` so far.

    A record's fields are found by name.
    """
    sheet = read_sheet(path, format, target or "label")
    if target is None and sheet.target is None and "label" not in sheet.frame.columns:
        names = first_few(list(sheet.frame.columns), 30)
        raise InputError(f"{sheet.name} needs --target, the column of labels: one of {names}")
    name = sheet.find(target or sheet.target or "label")
    sheet = with_single_labels(sheet, name)
    labels = labels_in(sheet, name, list(classes), task)
    if not labels:
        raise InputError(f"{sheet.name} has no labelled row")
    sheet = sheet.rows(sheet.frame.index.isin(labels))
    xs = _elements(sheet, name, typed(like, {}, categorical), categorical)
    return list(zip(xs, labels.values(), strict=True))


def _elements(sheet: Sheet, target: str, like: Any, categorical: Collection[str]) -> list[Any]:
    columns = Columns(sheet)
    if isinstance(like, dict):
        named = {
            key: _values(columns, _find(sheet, key), value, key in categorical)
            for key, value in like.items()
        }
        return [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]
    apart = {target, *OWN_COLUMNS, *sheet.bookkeeping}
    names = [name for name in sheet.frame.columns if name not in apart]
    if "x" in names or (len(names) == 1 and not isinstance(like, list)):
        return _values(columns, "x" if "x" in names else names[0], like, False)
    if isinstance(like, list) and len(names) == len(like):
        values = [_values(columns, n, value, False) for n, value in zip(names, like, strict=True)]
        return [typed(list(row), {}, ()) for row in zip(*values, strict=True)]
    raise InputError(
        f"the stream's elements have {len(like) if isinstance(like, list) else 1} values, and"
        f" {sheet.name} has these beside its labels: {first_few(names, 30)}. Name the column of"
        " elements x, or remove the others"
    )


def _find(sheet: Sheet, key: str) -> str:
    return sheet.find(column_of(key) if column_of(key) in sheet.frame.columns else key)


def _values(columns: Columns, name: str, like: Any, is_category: bool) -> list[Any]:
    cells = columns.sheet.frame[name]
    if isinstance(like, list | dict):
        try:
            return [json.loads(c) if isinstance(c, str) else list(c) for c in cells]
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{columns.sheet.name}: column {name!r} must hold lists") from None
    is_number = like is not None or columns.kind(name) is Content.NUMBERS
    if is_number and not is_category and not isinstance(like, str | bool):
        numbers = columns.numbers(name, ", as it is in the stream").tolist()
        return [number if number == number else None for number in numbers]
    words = columns.words(name, as_written=True).tolist()
    if isinstance(like, bool):
        return [word and word.casefold() in ("true", "1", "yes") for word in words]
    return [word and unquoted(word) for word in words]
