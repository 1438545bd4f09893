"""Data to learn from: its labels, its features, and what was left out and why."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.arrays import (
    ARRAY_KINDS,
    Matrix,
    as_labels,
    as_matrix,
    read_arrays,
)
from poolstream.scenarios.readers.columns import CATEGORICAL_REMEDY, ColumnReader
from poolstream.scenarios.readers.files import Kind, read_file
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import read_labels, unlabelled, with_single_labels
from poolstream.scenarios.readers.roles import left_out_columns, settle_column
from poolstream.scenarios.readers.sheet import Sheet, from_typed, read_sheet
from poolstream.scenarios.readers.typed import TypedTable, is_list
from poolstream.scenarios.schema import AS_WRITTEN, Column, Content, LeftOut, Schema, Task
from poolstream.scenarios.values import first_few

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
        sheet: The same rows as they were written, unless the table is built in.
        unlabelled: How many rows had no label.
        places: Where each row is in the table, from 0. None for a table that is built in.
        scaled: Whether the values need no preparation for a model.
        remarks: Sentences for the user.
    """

    name: str
    target: str
    values: pd.DataFrame
    labels: Array
    schema: Schema = field(default_factory=Schema)
    vectors: dict[str, Matrix] = field(default_factory=dict)
    sheet: Sheet | None = None
    unlabelled: int = 0
    places: Array | None = None
    scaled: bool = False
    remarks: Sequence[str] = ()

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


def read_dataset(
    data: Any,
    format: Format,
    *,
    target: str | None = None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    labels: str | os.PathLike[str] | None = None,
    task: Task | str | None = None,
) -> Dataset:
    """Read a path, a data frame, or a pair (X, y).

    X is an array, a sparse matrix, a data frame or a list of texts. `format` settles an ambiguous
    file. `labels` is the file of labels for a file of arrays: a .npy, or a table whose column
    `target` holds them. The other parameters are those of `make_dataset`.
    """
    file = read_file(os.fspath(data)) if isinstance(data, str | os.PathLike) else None
    if file is not None and file.kind in ARRAY_KINDS:
        xs, ys = read_arrays(file)
        if labels is not None:
            ys = _label_file(labels, format, target)
        elif ys is None:
            raise InputError(f"{file.name} holds no labels; give their file with --labels")
        sheet = _paired(file.name, xs, ys, format, target)
    elif labels is not None:
        raise InputError("--labels is for features in a .npy or .npz file; a table takes --target")
    elif isinstance(data, tuple):
        if len(data) != 2:
            raise InputError(f"data must be a pair (X, y), not {len(data)} things")
        sheet = _paired("(X, y)", data[0], data[1], format, target)
    elif file is not None or isinstance(data, pd.DataFrame):
        sheet = read_sheet(file or data, format, target)
    else:
        raise InputError(f"data must be a path, a data frame or (X, y), not {type(data).__name__}")
    if sheet.vectors and not features:  # Other columns beside the labels are used only if named.
        features = list(sheet.vectors)
    return make_dataset(sheet, target, features, ignore, categorical, task)


def make_dataset(
    sheet: Sheet,
    target: str | None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    task: Task | str | None = None,
) -> Dataset:
    """The labelled rows of `sheet`. Columns are given by name, or by number from 1.

    `target` holds the labels, and may be None if the format says which column does. `features`
    are the columns to use; without them, all that are fit and not in `ignore` are used. Columns in
    `categorical`, which may include the target, are taken as they are written. `task` is
    "classification" or "regression"; without it, the labels decide.
    """
    if task is not None and task not in list(Task):
        raise InputError(f"task must be classification or regression, not {task!r}")
    remarks = list(sheet.remarks)
    if target is None and sheet.target is not None and not sheet.vectors:
        remarks.append(f"The labels are in {sheet.target!r}; --target changes that.")
    target = _target(sheet, target)
    forced = [sheet.find(name) for name in categorical]
    sheet = with_single_labels(sheet, target)
    has_label = ~unlabelled(sheet, target)
    labelled = sheet.rows(has_label)
    rows = len(labelled.frame)
    if rows < _MIN_ROWS:
        raise InputError(f"{sheet.name} has {rows} labelled rows; {_MIN_ROWS} are needed")
    reader = ColumnReader(labelled)
    given_task = Task(task) if task else None
    labels, task = read_labels(reader, target, as_written=target in forced, task=given_task)
    names, left_out = _choose_features(reader, target, features or (), ignore, forced)
    columns = {}
    for name in names:
        if name in sheet.vectors:
            columns[name] = Column(Content.LISTS)
        else:
            columns[name] = AS_WRITTEN if name in forced else settle_column(reader, name)
    schema = Schema(
        columns,
        left_out,
        features=names if features else None,
        task=task,
        classes=pd.unique(labels).tolist() if task is Task.CLASSIFICATION else (),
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


def _target(sheet: Sheet, given: str | None) -> str:
    name = sheet.target if given is None else given
    if name is None:
        names = [name for name in sheet.frame.columns if name not in sheet.vectors]
        raise InputError(
            f"{sheet.name} needs --target, the column of labels: one of {first_few(names, 30)}"
        )
    return sheet.find(name)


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
    kept = list(sheet.frame) if chosen else [target, *forced]
    left_out = left_out_columns(reader, kept, ignored=list(map(sheet.find, ignore)))
    candidates = dict.fromkeys(chosen or sheet.frame.columns)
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
    sizes = pd.Series([len(cell) if is_list(cell) else 0 for cell in cells], cells.index)
    usual = sizes[sizes > 0].mode().max()
    if (sizes != usual).any():
        raise InputError(
            f"{sheet.quote(name, (sizes != usual).idxmax())} is not a list of {usual} numbers, as"
            f" the others are. Correct it, or give --ignore {name!r}"
        )
    rows = []
    for cell in cells:
        # Arrow gives a list of lists as an array of arrays.
        is_nested = isinstance(cell, np.ndarray) and cell.dtype == object
        rows.append(list(cell) if is_nested else cell)
    return as_matrix(f"{sheet.name}, column {name!r}", rows)


def _label_file(path: str | os.PathLike[str], format: Format, target: str | None) -> Any:
    """An array of labels, or the sheet that holds them."""
    file = read_file(os.fspath(path))
    if file.kind is Kind.NPY:
        return read_arrays(file)[0]
    sheet = read_sheet(file, format, target)
    if sheet.frame.shape[1] == 1:
        return replace(sheet, target=sheet.frame.columns[0])
    return replace(sheet, target=_target(sheet, target))


def _paired(name: str, xs: Any, ys: Any, format: Format, target: str | None) -> Sheet:
    """Features and labels that come apart, as one sheet. Bare labels are named `target`, or y."""
    if isinstance(ys, Sheet):
        sheet = ys
    else:
        labels = as_labels(name, ys)
        column = target or (labels.name if isinstance(labels.name, str) else "y")
        sheet = from_typed(name, TypedTable(labels.to_frame(column), column), format)
    table = _as_table(xs)
    features = as_matrix(name, xs) if table is None else table
    rows = features.shape[0]
    if rows != len(sheet.frame):
        where = f"{sheet.name} has" if isinstance(ys, Sheet) else "there are"
        raise InputError(
            f"{name} has {rows:,} rows of features, and {where} {len(sheet.frame):,} labels"
        )
    if table is None:
        return replace(sheet, name=name, vectors={_MATRIX: features})
    frame = from_typed(name, TypedTable(table), format).frame.set_axis(sheet.frame.index)
    column = _target(sheet, target)
    if column in frame:
        raise InputError(f"{name} has a feature named {column!r}, as its labels are")
    texts = [] if isinstance(xs, pd.DataFrame) or list(frame) != [_TEXT] else [_TEXT]
    frame[column] = sheet.frame[column]
    return replace(sheet, name=name, frame=frame, texts=texts, stored=None)


def _as_table(xs: Any) -> pd.DataFrame | None:
    """Features that are not one matrix of numbers: a frame, records, texts or mixed columns."""
    if isinstance(xs, pd.DataFrame):
        return xs
    if sparse.issparse(xs) or not isinstance(xs, list | tuple | np.ndarray | pd.Series):
        return None
    if isinstance(xs, np.ndarray) and xs.dtype.names:
        return pd.DataFrame(xs)
    if isinstance(xs, np.ndarray) and (xs.dtype.kind not in "OU" or xs.ndim not in (1, 2)):
        return None
    first: Any = next((x for x in xs if x is not None), None)
    if isinstance(first, str):
        return pd.DataFrame({_TEXT: list(xs)}, dtype=object)
    if isinstance(first, dict) or (is_list(first) and any(isinstance(x, str) for x in first)):
        return pd.DataFrame(list(xs), dtype=object)
    return None
