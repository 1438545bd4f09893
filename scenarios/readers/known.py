"""Rows in a file of their own, read as another table's rows were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents import InputError
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.dataset import Dataset, read_feature, read_vector
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import labels_in
from poolstream.scenarios.readers.sheet import Sheet, read_sheet
from poolstream.scenarios.readers.spelling import usual_spellings
from poolstream.scenarios.schema import Task
from poolstream.scenarios.values import first_few


def read_known(source: Any, format: Format, like: Dataset) -> Dataset:
    """The labelled rows of a path or a data frame, which needs the columns that `like` uses."""
    sheet = read_sheet(source, replace(format, sheet=None), like.target)
    target = sheet.find(like.target)
    labels = labels_in(sheet, target, like.schema)
    if not labels:
        raise InputError(f"{sheet.name} has no labelled row")
    for line, label in labels.items():
        if like.task is Task.CLASSIFICATION and label not in like.schema.classes:
            raise InputError(
                f"{sheet.quote(target, line)} is no class of {like.name}, which has"
                f" {first_few(like.schema.classes, 12)}"
            )
    return _read_like(like, sheet.rows(sheet.frame.index.isin(labels)), list(labels.values()))


def read_unlabelled(source: Any, format: Format, like: Dataset) -> Dataset:
    """The same for rows that need no labels. Each gets the first label of `like`, as a filler."""
    sheet = read_sheet(source, replace(format, sheet=None), next(iter(like.schema.columns)))
    return _read_like(like, sheet, [like.labels[0]] * len(sheet.frame))


def _read_like(like: Dataset, sheet: Sheet, labels: list[Any]) -> Dataset:
    reader = ColumnReader(sheet)
    values = pd.DataFrame(index=sheet.frame.index)
    for name, theirs in like.values.items():
        are_words = theirs.dtype == object
        cells = read_feature(reader, sheet.find(name), as_written=are_words)
        if cells.dtype != theirs.dtype:
            raise InputError(f"{sheet.name}: column {name!r} must hold numbers, as in {like.name}")
        values[name] = _spelled_like(cells, theirs) if are_words else cells
    vectors = {}
    for name, theirs in like.vectors.items():
        vectors[name] = read_vector(sheet, sheet.find(name))
        if vectors[name].shape[1] != theirs.shape[1]:
            raise InputError(f"{sheet.name} has vectors of another length than {like.name}")
    ys = np.array(labels, like.labels.dtype)
    return replace(like, values=values, vectors=vectors, labels=ys, sheet=sheet)


def _spelled_like(cells: pd.Series, theirs: pd.Series) -> pd.Series:
    usual = usual_spellings([*theirs.dropna().unique(), *cells.dropna()])
    is_new = cells.notna() & ~cells.isin(theirs)
    return cells.mask(is_new, cells.map(usual))
