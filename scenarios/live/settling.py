"""Settling a live run's schema from its table or its first elements, as a study's is settled."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from poolstream.agents import InputError
from poolstream.scenarios.live.options import LiveJobOptions, field_names
from poolstream.scenarios.models import MODELS, REGRESSORS
from poolstream.scenarios.readers.columns import ColumnReader, is_untyped
from poolstream.scenarios.readers.grid import TEXT
from poolstream.scenarios.readers.labels import read_labels
from poolstream.scenarios.readers.roles import left_out_columns, settle_column
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.readers.spelling import MISSING, looks_like_number
from poolstream.scenarios.readers.typed import typed_column
from poolstream.scenarios.schema import (
    AS_WRITTEN,
    Content,
    Schema,
    Task,
    distinct,
    flattened,
    has_fractions,
)
from poolstream.scenarios.values import suggestion

_RECORD = "a record"
_ENOUGH = 100
"""Fewer values than this do not show whether a field's values repeat."""
_MOST_FIELDS = 1000
"""Of more fields, as in a bag of words, only the commonest are looked at."""
_FEW_LABELS = 5
"""So few different labels are classes in any table."""
_CLASS_SPAN = 100
"""Whole numbers that lie this close may well be classes, however seldom they repeat."""
_REPEATS = 5
"""With so many labels for each value, their frequencies tell a count from classes."""
_HIGHEST_GRADE = 10
"""Whole numbers up to this, such as digits or grades, are classes in a whole table too."""
_AMPLE = 20
"""With so many labels for each value, a table would show few values that they lack."""

ASK_FOR_TASK = (
    "the labels look like a quantity, and would be taken as classes. Give --task regression, or"
    " --task classification"
)


def shape_of(x: Any) -> str:
    """What an element is, as far as all of a stream's elements must agree."""
    if isinstance(x, dict):
        return _RECORD
    if not isinstance(x, list):
        return "text" if isinstance(x, str) else "a number"
    if all(map(_is_number_or_missing, x)):
        return f"a list of {len(x)} numbers"
    return "a list"


def settle_schema(sample: Sequence[Any], options: LiveJobOptions) -> Schema:
    """The schema of most of some elements, of which there is at least one."""
    shapes = Counter(map(shape_of, reversed(sample)))  # In a tie, the first is the odd one.
    ((shape, _),) = shapes.most_common(1)
    if shape != _RECORD:
        if options.features or options.ignore:
            raise InputError(f"features and ignore name a record's fields, and x is {shape}")
        return Schema(shape=shape)
    records = [dict(flattened(x)) for x in sample if isinstance(x, dict)]
    fields = Counter(name for record in records for name in record)
    named = field_names(options.features or (), fields)
    names = dict.fromkeys([*dict(fields.most_common(_MOST_FIELDS)), *(fields.keys() & named)])
    sheet = Sheet("the input", _frame(records, names), options)
    return settle_columns(sheet, options, enough=_ENOUGH)


def settle_columns(sheet: Sheet, options: LiveJobOptions, enough: int = 0) -> Schema:
    """The schema of a table's rows as records. A column of under `enough` values shows little."""
    names = list(sheet.frame)
    features = field_names(options.features or (), names)
    for name in features:
        if name not in names:
            raise InputError(f"{sheet.name} has no field {name!r}; {suggestion(name, names)}")
    reader = ColumnReader(sheet)
    decimal = reader.decimal
    reader.decimal = decimal or "."  # A number that is in doubt is refused when it is read.
    categorical = field_names(options.categorical, names)
    unwanted = field_names(options.unwanted, names)
    ignored = [name for name in names if name in unwanted or (features and name not in features)]
    left_out = left_out_columns(reader, [*features, *categorical], ignored, enough)
    if len(left_out) == len(names) > 0:
        if unwanted:
            raise InputError("the elements have no features. Name some with --features")
        left_out = {}
    columns = {}
    for name, cells in sheet.frame.items():
        if name in categorical or (name in left_out and is_untyped(cells)):
            columns[name] = AS_WRITTEN
        elif name in left_out or reader.content(name) is Content.EMPTY:
            continue
        elif reader.content(name) is Content.WORDS and len(reader.present(name)) < enough:
            # From few values, text cannot be told from categories. Each fit judges for itself.
            columns[name] = replace(settle_column(reader, name), content=Content.WORDS)
        else:
            columns[name] = settle_column(reader, name)
    return Schema(columns, left_out, shape=_RECORD, decimal=decimal)


def task_of_labels(labels: Sequence[Any], options: LiveJobOptions, schema: Schema) -> Task | None:
    """The schema's task. If it has none, regression once the labels look like a quantity."""
    if schema.task is not None:
        return schema.task
    if has_fractions(labels) or is_task_in_doubt(labels, options, schema):
        return Task.REGRESSION
    return None


def remark_on_task(labels: Sequence[Any], task: Task, schema: Schema) -> list[str]:
    """What to tell a user who has not said whether labels that are numbers are classes."""
    if schema.task is not None:
        return []
    if task is Task.REGRESSION and has_fractions(labels):
        return ["The labels are taken as a quantity. Classes need --task from the first call."]
    if task is Task.REGRESSION:
        return ["The labels are taken as a quantity; --task classification changes that."]
    if len(distinct(labels)) > 2 and not isinstance(labels[0], str):
        return ["The labels are taken as classes; --task regression changes that."]
    return []


def require_settled_task(labels: Sequence[Any], options: LiveJobOptions, schema: Schema) -> None:
    """Picks can do with a guess between a count and numbered classes, but predictions cannot."""
    if not _is_task_open(labels, options, schema) or not all(isinstance(y, Real) for y in labels):
        return
    count = len(distinct(labels))
    if max(labels) > _HIGHEST_GRADE and len(labels) < _AMPLE * count:
        raise InputError(
            f"{count} different numbers in {len(labels):,} labels could be classes or a quantity."
            " Give --task classification, or --task regression"
        )


def is_task_in_doubt(labels: Sequence[Any], options: LiveJobOptions, schema: Schema) -> bool:
    """Whether a table would take these labels for a quantity, and no option says what they are."""
    if not _is_task_open(labels, options, schema):
        return False
    records = [{"y": y} for y in labels if isinstance(y, str | Real)]
    reader = ColumnReader(Sheet("the labels", _frame(records, ["y"]), options))
    reader.decimal = reader.decimal or "."
    try:
        values, task = read_labels(reader, "y", as_written=False)
    except InputError:
        return False
    if task is Task.CLASSIFICATION:
        return False
    are_whole = (values % 1 == 0).all()
    are_close = values.max() - values.min() <= _CLASS_SPAN
    are_few = len(values) < _REPEATS * len(set(values))
    return not (are_whole and are_close and are_few)


def _is_task_open(labels: Sequence[Any], options: LiveJobOptions, schema: Schema) -> bool:
    """Whether no option says what the labels are, and they are varied enough for a quantity."""
    either = MODELS.keys() & REGRESSORS.keys()
    if options.task or options.model not in (None, *either):
        return False
    if schema.task is Task.REGRESSION or schema.classes or schema.classes_as_written:
        return False
    return len(distinct(labels)) > _FEW_LABELS


def _is_number_or_missing(entry: Any) -> bool:
    if isinstance(entry, str):
        return entry.strip().casefold() in MISSING or looks_like_number(entry.strip())
    return entry is None or isinstance(entry, Real)


def _frame(records: list[dict[str, Any]], names: Iterable[str]) -> pd.DataFrame:
    """A field that has any string is text, as in a CSV file."""
    columns = {}
    for name in names:
        values = [record.get(name) for record in records]
        types = set(map(type, values))
        cells = pd.Series(values, dtype=object)
        if list in types:
            columns[name] = cells
        elif str in types:
            columns[name] = typed_column(cells).astype(TEXT).fillna("")
        else:
            columns[name] = cells.astype(float)
    return pd.DataFrame(columns)
