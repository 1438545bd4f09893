"""Data to learn from: its labels, its features, and what was left out and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.elements import Array, as_pandas
from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.arrays import (
    ARRAY_KINDS,
    Matrix,
    as_labels,
    as_matrix,
    read_arrays,
)
from poolstream.scenarios.readers.columns import CATEGORICAL_REMEDY, ColumnReader, is_untyped
from poolstream.scenarios.readers.files import File, Kind, opened, read_file
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import read_labels, unlabelled, with_single_labels
from poolstream.scenarios.readers.roles import left_out_columns, settle_column
from poolstream.scenarios.readers.sheet import Sheet, from_typed, read_sheet
from poolstream.scenarios.readers.spelling import read_list
from poolstream.scenarios.readers.typed import TypedTable, is_list
from poolstream.scenarios.schema import AS_WRITTEN, Column, Content, LeftOut, Schema, Task

_MIN_ROWS = 10
_MATRIX = "X"
_TEXT = "text"


@dataclass(frozen=True)
class Dataset:
    """The labelled rows of a table.

    Attributes:
        values: A column for each scalar feature: floats, or strings with None where one is
            missing. Texts come last.
        vectors: The other features, each as a matrix with a row for each row.
        sheet: The same rows as they were written.
        unlabelled: How many rows had no label.
        places: Where each row is in the table, from 0.
        remarks: Sentences for the user.
        scaled: Whether the values need no preparation for a model.
    """

    name: str
    target: str
    values: pd.DataFrame
    labels: Array
    schema: Schema
    vectors: dict[str, Matrix]
    sheet: Sheet
    unlabelled: int
    places: Array
    remarks: Sequence[str]
    scaled: bool = False

    @property
    def task(self) -> Task:
        """Whether the labels are classes or quantities."""
        return self.schema.task or Task.CLASSIFICATION

    @property
    def left_out(self) -> Mapping[str, LeftOut]:
        """The columns that are no features, and why."""
        return self.schema.left_out

    @property
    def texts(self) -> list[str]:
        """The features that are free text."""
        return self.schema.names(Content.TEXT)


def read_labelled(
    data: Any, format: Format, target: str | None, labels: str | None = None
) -> Sheet:
    """The features and labels in a path, a data frame or a pair (X, y), as one sheet.

    X is an array, a sparse matrix, a data frame or a list of texts. `labels` is the file of labels
    for a file of arrays: a .npy, or a table whose column `target` holds them.
    """
    data = opened(data)
    if isinstance(data, File) and data.kind in ARRAY_KINDS:
        xs, ys = read_arrays(data)
        if labels is not None:
            return _paired(data.name, xs, _label_file(read_file(labels), format, target))
        if ys is None:
            raise InputError(f"{data.name} holds no labels; give their file with --labels")
        return _paired(data.name, xs, _bare_labels(data.name, ys, format, target))
    if labels is not None:
        raise InputError("--labels is for features in a .npy or .npz file; a table takes --target")
    if isinstance(data, File | pd.DataFrame):
        return read_sheet(data, format, target)
    if not isinstance(data, tuple) or len(data) != 2:
        raise InputError(f"data must be a path, a data frame or a pair (X, y), not {data!r:.60}")
    xs, ys = map(as_pandas, data)
    return _paired("(X, y)", xs, _bare_labels("y", ys, format, target))


def make_dataset(
    sheet: Sheet,
    target: str | None,
    *,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    task: str | None = None,
) -> Dataset:
    """The labelled rows of `sheet`. Columns are given by name, or by number from 1.

    `target` holds the labels, and may be None if the format says which column does. `features`
    are the columns to use; without them, all that are fit and not in `ignore` are used. Columns in
    `categorical`, which may include the target, are taken as they are written. `task` is
    "classification" or "regression"; without it, the labels decide.
    """
    # Beside an array, the other columns of the file of labels are used only if they are named.
    features = features or list(sheet.vectors)
    remarks = list(sheet.remarks)
    if target is None and sheet.target is not None and not sheet.vectors:
        remarks.append(f"The labels are in {sheet.target!r}; --target changes that.")
    target = sheet.find_target(target)
    forced = [sheet.find(name) for name in categorical]
    sheet = with_single_labels(sheet, target)
    has_label = ~unlabelled(sheet, target)
    labelled = sheet.rows(has_label)
    rows = len(labelled.frame)
    if rows < _MIN_ROWS:
        raise InputError(f"{sheet.name} has {rows} labelled rows; {_MIN_ROWS} are needed")
    reader = ColumnReader(labelled)
    labels, task = read_labels(reader, target, as_written=target in forced, task=task)
    names, left_out = _choose_features(reader, target, features, ignore, forced)
    columns = {}
    for name in names:
        if name in sheet.vectors:
            columns[name] = Column(Content.LISTS)
        elif name in forced:
            columns[name] = AS_WRITTEN
        else:
            columns[name] = settle_column(reader, name)
    classes = []
    if task is Task.CLASSIFICATION:
        classes = pd.unique(labels).tolist()
    schema = Schema(
        columns,
        left_out,
        features=names if features else None,
        task=task,
        classes=classes,
        classes_as_written=target in forced,
        decimal=reader.decimal,
        missing=sheet.format.missing,
        day_first=sheet.format.day_first,
    )
    vectors = {name: read_vector(labelled, name) for name in schema.names(Content.LISTS)}
    scalars = [name for name in names if name not in vectors]
    scalars.sort(key=lambda name: columns[name].content is Content.TEXT)
    values = {name: read_feature(reader, name, as_written=name in forced) for name in scalars}
    return Dataset(
        name=Path(sheet.name).name,
        target=target,
        values=pd.DataFrame(values, labelled.frame.index, copy=False),
        labels=labels,
        schema=schema,
        vectors=vectors,
        sheet=labelled,
        unlabelled=len(sheet.frame) - rows,
        places=np.flatnonzero(has_label),
        remarks=[*remarks, *reader.remarks],
    )


def _choose_features(
    reader: ColumnReader,
    target: str,
    features: Sequence[str],
    ignore: Sequence[str],
    forced: list[str],
) -> tuple[list[str], dict[str, LeftOut]]:
    sheet = reader.sheet
    chosen = [name if name in sheet.vectors else sheet.find(name) for name in features]
    if target in chosen:
        raise InputError(f"the target {target!r} cannot also be a feature")
    kept = [target, *forced]
    if chosen:
        kept = list(sheet.frame)
    left_out = left_out_columns(reader, kept, ignored=list(map(sheet.find, ignore)))
    candidates = dict.fromkeys(chosen or sheet.frame)
    names = [name for name in candidates if name != target and name not in left_out]
    if not names:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in left_out.items())
        raise InputError(f"{sheet.name} has no features ({why}). Name some with --features")
    return names, left_out


def read_feature(reader: ColumnReader, name: str, *, as_written: bool) -> pd.Series:
    """A column as floats or as strings. With `as_written` it is strings, whatever they spell."""
    if as_written or reader.content(name) is Content.WORDS:
        return reader.words(name, as_written=as_written)
    if reader.content(name) is Content.TIMES:
        return reader.seconds(name)
    return reader.numbers(name, CATEGORICAL_REMEDY.format(name))


def read_vector(sheet: Sheet, name: str) -> Matrix:
    """A column of equally long lists, as a matrix."""
    if name in sheet.vectors:
        return sheet.vectors[name]
    cells = sheet.frame[name]
    if is_untyped(cells):
        cells = cells.astype(object).map(read_list)
    sizes = cells[cells.map(is_list)].map(len).reindex(cells.index, fill_value=0)
    usual = sizes[sizes > 0].mode().max()
    fault = f"is not a list of {usual} numbers, as the others are"
    sheet.refuse(name, sizes != usual, f"{fault}. Correct it, or give --ignore {name!r}")
    # Arrow gives a list of lists as an array of arrays, which NumPy stacks only from a list.
    rows = cells.tolist()
    if is_list(next(iter(rows[0]))):
        rows = list(map(list, rows))
    return as_matrix(f"{sheet.name}, column {name!r}", rows)


def _label_file(file: File, format: Format, target: str | None) -> Sheet:
    """The sheet that a file of labels holds, with its `target` set."""
    if file.kind is Kind.NPY:
        return _bare_labels(file.name, read_arrays(file)[0], format, target)
    sheet = read_sheet(file, format, target)
    if target is None and sheet.frame.shape[1] == 1:
        target = "1"
    return replace(sheet, target=sheet.find_target(target))


def _bare_labels(name: str, ys: Any, format: Format, target: str | None) -> Sheet:
    """A sheet of one column, which is named `target`, or as the labels are, or else y."""
    labels = as_labels(name, ys)
    if not isinstance(labels.name, str):
        labels.name = "y"
    column = target or labels.name
    return from_typed(name, TypedTable(labels.to_frame(column), column), format)


def _paired(name: str, xs: Any, labels: Sheet) -> Sheet:
    """Features that come apart from their labels, in one sheet with them."""
    features = _as_table(xs)
    if features is None:
        features = as_matrix(name, xs)
    rows = features.shape[0]
    if rows != len(labels.frame):
        raise InputError(
            f"{name} has {rows:,} rows of features, and {labels.name} has"
            f" {len(labels.frame):,} labels"
        )
    if not isinstance(features, pd.DataFrame):
        return replace(labels, name=name, vectors={_MATRIX: features})
    frame = from_typed(name, TypedTable(features), labels.format).frame.set_axis(labels.frame.index)
    texts = []
    if features is not xs and list(frame) == [_TEXT]:
        texts = [_TEXT]
    column = labels.find_target(None)
    if column in frame:
        raise InputError(f"{name} has a feature named {column!r}, as its labels are")
    frame[column] = labels.frame[column]
    return replace(labels, name=name, frame=frame, texts=texts, stored=None)


def _as_table(xs: Any) -> pd.DataFrame | None:
    """Features that are not one matrix of numbers: a frame, records, texts or mixed columns."""
    if isinstance(xs, pd.DataFrame):
        return xs
    if isinstance(xs, np.ndarray):
        if xs.dtype.names:
            return pd.DataFrame(xs)
        if xs.ndim not in (1, 2):
            return None
    elif not isinstance(xs, list | tuple | pd.Series):
        return None
    first: Any = next((x for x in xs if x is not None), None)
    if isinstance(first, str):
        return pd.DataFrame({_TEXT: list(xs)}, dtype=object)
    if isinstance(first, dict) or (is_list(first) and any(isinstance(x, str) for x in first)):
        return pd.DataFrame(list(xs), dtype=object)
    return None
