"""A target column as classes, or as numbers to predict."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.columns import CATEGORICAL_REMEDY, ColumnReader, is_untyped
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.readers.spelling import BLANK, looks_like_number
from poolstream.scenarios.readers.typed import is_list, typed_column
from poolstream.scenarios.schema import Schema, Task, has_fractions, whole

_FEW_CLASSES = 20
_MANY_CLASSES = 100
_COMMONEST = 1000
_FEW_NUMBERS = 5
_LIST_MARKS = re.compile(r"""^\{"choices":|[\[\]{}"']""")


def with_single_labels(sheet: Sheet, target: str) -> Sheet:
    """The sheet with its `target` taken out of any lists, which may hold one label or none."""
    cells = sheet.frame[target]
    if cells.dtype != object:
        return sheet
    labels = []
    for line, cell in cells.items():
        if is_list(cell) and len(cell) > 1:
            _refuse_several(sheet, target, line)
        labels.append(next(iter(cell), None) if is_list(cell) else cell)
    frame = sheet.frame.copy()
    frame[target] = typed_column(pd.Series(labels, cells.index, object))
    if frame[target].dtype == object:
        _refuse_several(sheet, target, frame[target].first_valid_index())
    return replace(sheet, frame=frame)


def unlabelled(sheet: Sheet, target: str) -> pd.Series:
    """Among words, "None" or "-" may well be a class, so fewer spellings count as missing."""
    cells = sheet.frame[target]
    absent = ColumnReader(sheet).present(target).reindex(cells.index).isna()
    if not absent.any() or not is_untyped(cells) or sheet.format.missing is not None:
        return absent
    if _are_numbers(cells[~absent]) and cells[~absent].nunique() > 1:
        return absent
    folded = cells[absent].str.lower()
    remedy = "Give --missing NA if it is missing, or --missing '' if it is a class"
    sheet.refuse(target, folded == "na", f"could be a class or a missing label. {remedy}")
    return folded.isin(BLANK).reindex(cells.index, fill_value=False)


def labels_in(sheet: Sheet, target: str, schema: Schema) -> dict[int, Any]:
    """The label in each row that has one, by line, spelled and typed as the schema's classes."""
    sheet = with_single_labels(sheet, target)
    cells = sheet.frame[target]
    is_class = cells.astype(str).isin([y for y in schema.classes if isinstance(y, str)])
    is_blank = unlabelled(sheet.rows(~is_class), target).reindex(cells.index, fill_value=False)
    filled = ~is_blank.to_numpy(bool)
    if not filled.any():
        return {}
    reader = ColumnReader(sheet.rows(filled))
    words = reader.words(target, as_written=schema.classes_as_written, all_present=True)
    if not schema.classes and {word.casefold() for word in words} <= {"true", "false"}:
        schema = schema.with_labels([False, True])
    are_first_numbers = not schema.classes and _begin_as_numbers(words, schema)
    if not (schema.has_numeric_labels or are_first_numbers):
        return {line: schema.parse_label(word) for line, word in words.items()}
    reader.decimal = ColumnReader(sheet).decimal  # The other rows' numbers help to tell it.
    why = ", as this run's labels are"
    if not schema.has_numeric_labels:
        why = ", as most labels are. If they are classes, give `select` --task classification"
    numbers = reader.numbers(target, why, required=True)
    if schema.task is Task.REGRESSION:
        return dict(numbers.items())
    is_fraction = numbers % 1 > 0
    if schema.task is Task.CLASSIFICATION:
        sheet.refuse(target, is_fraction, "is not a class")
    elif numbers.nunique() <= _FEW_CLASSES and not has_fractions(schema.classes):
        _require_no_codes(sheet, target, words[is_fraction & words.str.fullmatch(r"\d+\.\d+")])
    return {line: whole(number) for line, number in numbers.items()}


def _require_no_codes(sheet: Sheet, target: str, fractions: pd.Series) -> None:
    """Refuse fractions that differ only in their last zeros, such as 1.1 and 1.10."""
    first: dict[str, str] = {}
    for line, word in fractions.items():
        other = first.setdefault(word.rstrip("0"), word)
        if word != other:
            raise InputError(
                f"{sheet.quote(target, line)} and {other!r:.60} could be one number or two classes."
                " Give `select` --task regression, or --task classification before its first label"
            )


def read_labels(
    reader: ColumnReader, target: str, *, as_written: bool, task: str | None = None
) -> tuple[Array, Task]:
    """The column `target`, and its task, which the values decide unless `task` is given.

    `as_written` makes each spelling a class.
    """
    cells = reader.sheet.frame[target]
    if as_written and task == Task.REGRESSION:
        raise InputError(f"the target {target!r} cannot be both categorical and a regression's")
    numeric = cells.dtype.kind in "iuf" or (is_untyped(cells) and _are_numbers(cells))
    numeric = numeric and not as_written
    if task is None and numeric:
        task = _choose_task(reader, target)
    task = Task(task or Task.CLASSIFICATION)
    if task is Task.REGRESSION:
        values = reader.numbers(target, ", which a regression needs", required=True)
        if values.nunique() < 2:
            raise InputError(f"the target {target!r} has a single value, {values.iloc[0]:g}")
        return values.to_numpy(float, copy=True), task
    if cells.dtype.kind == "b":
        labels = cells.to_numpy(bool)
    elif cells.dtype == "category" and cells.cat.categories.dtype.kind in "iu":
        labels = cells.to_numpy(np.int64)
    elif numeric:
        labels = _numbered(reader, target)
    else:
        labels = reader.words(target, as_written=as_written, all_present=True).to_numpy(object)
        if not as_written:
            _require_single_tags(reader.sheet, target, labels)
    classes = pd.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(f"the target {target!r} has a single class, {classes[0]!r}")
    if _too_many(len(classes), len(labels)):
        raise InputError(
            f"the target {target!r} has {len(classes):,} different values in {len(labels):,} rows:"
            " it looks continuous, or like an id, rather than like classes"
        )
    return np.asarray(labels), task


def _begin_as_numbers(words: pd.Series, schema: Schema) -> bool:
    """Whether a run's first labels are numbers. Among many different ones, a word is a typo."""
    numbers = list(filter(_is_number, words))
    if schema.task is Task.CLASSIFICATION or schema.classes_as_written:
        # Codes such as 1.1 and 1.10 are text, as in a table. A single fraction may be a slip.
        fractions = words[words.str.contains(r"\.\d*[1-9]")]
        return len(numbers) == len(words) and fractions.nunique() < 2
    is_mostly = len(set(numbers)) > _FEW_NUMBERS and len(numbers) >= 0.8 * len(words)
    return is_mostly or len(numbers) == len(words)


def _too_many(classes: int, rows: int) -> bool:
    return classes > max(rows / 2, 5)


def _is_number(cell: str) -> bool:
    """Codes like 007 are words."""
    return looks_like_number(cell) and not re.match(r"0\d", cell)


def _are_numbers(cells: pd.Series) -> bool:
    """Whether nearly all are, so that a stray word is an error and not a class."""
    counts = cells.value_counts().iloc[:_COMMONEST]
    numbers = sum(count for cell, count in counts.items() if _is_number(cell))
    return bool(numbers >= 0.95 * counts.sum())


def _choose_task(reader: ColumnReader, target: str) -> Task:
    numbers = reader.numbers(target, CATEGORICAL_REMEDY.format(target)).to_numpy()
    values, counts = np.unique(numbers, return_counts=True)
    are_whole = bool((values % 1 == 0).all())
    if are_whole and len(values) == len(numbers) == values[-1] - values[0] + 1:
        raise InputError(
            f"the target {target!r} numbers the rows, like an id. If it is a quantity, give"
            " --task regression"
        )
    if _too_many(len(values), len(numbers)):
        task = Task.REGRESSION
        remark = "so this is regression"
    elif len(values) > _FEW_CLASSES and (not are_whole or _counts_something(values, counts)):
        task = Task.REGRESSION
        remark = (
            "spread like a measurement, so this is regression; --task classification changes that"
        )
    else:
        task = Task.CLASSIFICATION
        remark = "taken as classes; --task regression changes that"
    if len(values) > 2:
        reader.remarks.append(
            f"The target {target!r} has {len(values):,} different numbers, {remark}."
        )
    return task


def _counts_something(values: Array, counts: Array) -> bool:
    """Neighbouring values of a count are about as frequent, and class numbers are in no order."""
    gappy = values[-1] - values[0] >= 1.1 * len(values)
    if counts.mean() < 5 or (gappy and len(values) > _MANY_CLASSES):
        return True
    sizes = np.log(counts)
    return bool(counts.max() >= 3 * counts.min() and np.mean(np.diff(sizes) ** 2) < sizes.var())


def _numbered(reader: ColumnReader, target: str) -> Array:
    """Classes that are numbers: integers if they are all whole, and otherwise text."""
    numbers = reader.numbers(target, CATEGORICAL_REMEDY.format(target))
    are_whole = (numbers % 1 == 0).all()
    if are_whole and numbers.abs().max() < 2**53:
        return np.asarray(numbers, np.int64)
    # Floats would merge long numbers with their neighbours, and 1.1 with 1.10.
    written = np.asarray(reader.sheet.frame[target].astype(str), object)
    with suppress(ValueError, OverflowError):
        return written.astype(np.int64)
    if are_whole or len(set(written)) > numbers.nunique():
        return written
    return np.asarray(numbers.astype(str), object)


def _require_single_tags(sheet: Sheet, target: str, labels: Array) -> None:
    """A class is a set of tags if its parts are classes too, or come in another order."""
    tags = {}
    for label in pd.unique(labels):
        bare = _LIST_MARKS.sub("", label)
        tags[label] = tuple(map(str.strip, re.findall(r"[^|;,#+]+", bare)))
    alone = {parts[0] for parts in tags.values() if len(parts) == 1}
    orders: dict[frozenset[str], tuple[str, ...]] = {}
    for label, parts in tags.items():
        if len(set(parts)) < 2:
            continue
        reordered = orders.setdefault(frozenset(parts), parts) != parts
        # Some tools join sorted tags by #, which has no other use after a class.
        is_joined = alone.issuperset(parts) or ("#" in label and alone & {*parts})
        if reordered or is_joined or label.startswith(('["', "['", '{"choices"')):
            remedy = f". To take each combination as a class, give --categorical {target!r}"
            _refuse_several(sheet, target, sheet.frame.index[labels == label][0], remedy)


def _refuse_several(sheet: Sheet, target: str, line: object, remedy: str = "") -> NoReturn:
    raise InputError(
        f"{sheet.quote(target, line)} is several labels. The data is multi-label, and each row"
        f" needs one label{remedy}"
    )
