"""Data to learn from: its labels, its features, and what was left out and why."""

import os
from collections.abc import Sequence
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
from poolstream.scenarios.readers.columns import CATEGORICAL_REMEDY, Columns, Content
from poolstream.scenarios.readers.files import Kind, read_file
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import Task, read_labels, unlabelled, with_single_labels
from poolstream.scenarios.readers.roles import LeftOut, is_free_text, unfit
from poolstream.scenarios.readers.sheet import Sheet, from_typed, read_sheet
from poolstream.scenarios.readers.typed import TypedTable, is_list
from poolstream.scenarios.values import first_few

__all__ = ["Dataset", "Task", "make_dataset", "read_dataset"]

MIN_ROWS = 10
_MATRIX = "X"
_TEXT = "text"


@dataclass(frozen=True)
class Dataset:
    """The labelled rows of a table.

    `values` has a column for each scalar feature: floats, or strings with None where one is
    missing. `texts` names those that are free text, which come last. Each of `vectors` is one
    feature, as a matrix with a row for each row. `remarks` are sentences for the user.
    """

    name: str
    target: str
    values: pd.DataFrame
    labels: Array
    sheet: Sheet | None = None
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    unlabelled: int = 0
    scaled: bool = False
    remarks: Sequence[str] = ()
    texts: list[str] = field(default_factory=list)
    vectors: dict[str, Matrix] = field(default_factory=dict)
    task: Task = Task.CLASSIFICATION

    @property
    def categorical(self) -> list[int]:
        """The positions in `values` of categories: the columns of strings that are not `texts`."""
        columns = enumerate(self.values.dtypes.items())
        return [i for i, (name, dtype) in columns if dtype.kind == "O" and name not in self.texts]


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
    labelled = sheet.rows(~unlabelled(sheet, target))
    rows, columns = len(labelled.frame), Columns(labelled)
    if rows < MIN_ROWS:
        raise InputError(f"{sheet.name} has {rows} labelled rows; {MIN_ROWS} are needed")
    labels, task = read_labels(
        columns, target, as_written=target in forced, task=None if task is None else Task(task)
    )
    names, left_out = _choose_features(columns, target, features or (), ignore, forced)
    vectors = {
        name: read_vector(labelled, name)
        for name in names
        if name in sheet.vectors or (name not in forced and columns.kind(name) is Content.LISTS)
    }
    scalars = [name for name in names if name not in vectors]
    texts = [name for name in scalars if name not in forced and is_free_text(columns, name)]
    scalars.sort(key=texts.__contains__)
    values = {name: read_feature(columns, name, name in forced) for name in scalars}
    return Dataset(
        name=Path(sheet.name).name,
        target=target,
        values=pd.DataFrame(values, labelled.frame.index, copy=False),
        labels=labels,
        sheet=labelled,
        left_out=left_out,
        unlabelled=len(sheet.frame) - rows,
        remarks=[*remarks, *columns.remarks],
        texts=texts,
        vectors=vectors,
        task=task,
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
    columns: Columns, target: str, features: Sequence[str], ignore: Sequence[str], forced: list[str]
) -> tuple[list[str], dict[str, LeftOut]]:
    sheet = columns.sheet
    chosen = [name if name in sheet.vectors else sheet.find(name) for name in features]
    if target in chosen:
        raise InputError(f"the target {target!r} cannot also be a feature")
    left_out = {sheet.find(name): LeftOut.IGNORED for name in ignore}
    for name in sheet.frame.columns.drop([target, *forced, *left_out]):
        if not chosen and (reason := unfit(columns, name, CATEGORICAL_REMEDY.format(name))):
            left_out[name] = reason
    candidates = dict.fromkeys(chosen or sheet.frame.columns)
    names = [name for name in candidates if name != target and name not in left_out]
    if not names:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in left_out.items())
        raise InputError(f"{sheet.name} has no features ({why}). Name some with --features")
    return names, left_out


def read_feature(columns: Columns, name: str, categorical: bool) -> pd.Series:
    kind = Content.WORDS if categorical else columns.kind(name)
    if kind is Content.TIMES:
        return columns.seconds(name)
    if kind is Content.WORDS:
        return columns.words(name, as_written=categorical)
    return columns.numbers(name, CATEGORICAL_REMEDY.format(name))


def read_vector(sheet: Sheet, name: str) -> Matrix:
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
    # Arrow gives a list of lists as an array of arrays.
    rows = [
        list(cell) if getattr(cell, "dtype", None) == np.dtype(object) else cell for cell in cells
    ]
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
