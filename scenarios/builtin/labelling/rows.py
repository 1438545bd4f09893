"""A table's rows as the elements of a stream, in each form that a rule or a model may want."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poolstream.agents.elements import Array, as_array, identities
from poolstream.agents.errors import InputError
from poolstream.agents.rules import Embedder, Standardise
from poolstream.agents.rules.models.fields import category_code
from poolstream.scenarios.builtin.labelling.holdout import Groups
from poolstream.scenarios.builtin.recording import ReplayOptions
from poolstream.scenarios.job import standardise
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.dataset import Dataset
from poolstream.scenarios.readers.roles import FEW_IDS, ID_NAME, id_column
from poolstream.scenarios.scenario import digest
from poolstream.scenarios.schema import LeftOut, Task
from poolstream.sim import Table

_MANY_FRACTIONS = 10
_MANY_WHOLE_NUMBERS = 100


class Representation(NamedTuple):
    """The elements, the table of those that are streamed, and how to prepare them for a model."""

    xs: Array
    table: Table
    prepare: Standardise


class TableRows:
    """The rows of a table, followed by those of two optional others.

    Args:
        data: The rows to stream and to judge by.
        known: Rows whose labels every run starts with.
        embedder: Turns texts into vectors.
        unlabelled: Rows that a rule may study. The attribute of this name has their numbers.
        group: The column whose rows stay together. None looks for one, and "" takes none.
    """

    def __init__(
        self,
        data: Dataset,
        known: Dataset | None,
        embedder: Embedder | None,
        unlabelled: Dataset | None = None,
        group: str | None = None,
    ):
        self.data = data
        self.telltales: dict[bytes, dict[str, float]] = {}  # Slow to find, so cells share them.
        self.last_learner: tuple[object, Any] = (None, None)  # With all that it was made from.
        self._known = known
        self._embedder = embedder
        self._unlabelled = unlabelled
        self._group = group
        self.labels = data.labels
        self._values = data.values
        self._vectors = dict(data.vectors)
        for more in filter(None, [known, unlabelled]):
            self.labels = np.concatenate([self.labels, more.labels])
            self._values = pd.concat([self._values, more.values], ignore_index=True)
            for name, vector in self._vectors.items():
                self._vectors[name] = np.vstack([vector, more.vectors[name]])
        end = len(self.labels)
        self.unlabelled = range(end - len(unlabelled.labels) if unlabelled else end, end)
        self.is_lone_text = len(data.texts) == data.values.shape[1] == 1 and not data.vectors
        self._is_sparse = any(map(sparse.issparse, data.vectors.values()))
        if self._is_sparse and data.values.shape[1]:
            raise InputError("sparse features cannot be used beside other columns")
        parts = [self._values, self.labels] if self._values.shape[1] else [self.labels]
        for vector in self._vectors.values():
            parts += _dense_parts(vector)
        self.fingerprint = digest(*parts)
        if embedder is not None:
            if not data.texts:
                raise InputError(f"embed has no effect, as {data.name} has no column of text")
            embedder.learn(self._values[data.texts].fillna("").to_numpy().ravel("F"))

    @cached_property
    def arrays(self) -> Representation:
        """Numbers, with a code for each string; or the texts or sparse rows, if that is all."""
        plain = Standardise(embed=self._embedder)
        if self.is_lone_text:
            return self._represented(self._values.iloc[:, 0].fillna("").tolist(), plain)
        if self._is_sparse:
            return self._represented(next(iter(self._vectors.values())), plain)
        columns = []
        words = {}
        coded = []
        for place, (name, cells) in enumerate(self._values.items()):
            if cells.dtype != object:
                columns.append(cells.to_numpy(float))
                continue
            places, strings = pd.factorize(cells)
            if name in self.data.texts:
                codes = np.arange(len(strings), dtype=float).tolist()
                words[place] = dict(zip(codes, strings, strict=True))
            else:
                codes = list(map(category_code, strings))
            columns.append(np.append(codes, np.nan)[places])
            coded.append(place)
        runs = []
        start = len(columns)
        for vector in self._vectors.values():
            runs.append(range(start, start + vector.shape[1]))
            start += vector.shape[1]
        matrix = np.column_stack([*columns, *self._vectors.values()])
        prepare = Standardise(
            categorical=coded, vectors=runs, words=words, text=list(words), embed=self._embedder
        )
        return self._represented(matrix, prepare)

    @cached_property
    def records(self) -> Representation:
        """A dict for each row, unless the rows are sparse."""
        if self._is_sparse:
            return self.arrays
        frame = self._values.copy()
        for name in self.data.texts:
            frame[name] = frame[name].fillna("")
        for name, vector in self._vectors.items():
            frame[name] = list(vector)
        return self._represented(frame, standardise(self.data.schema, self._embedder))

    @cached_property
    def items(self) -> Array | None:
        """For each labelled row, the first that is the same item, if the table can tell.

        A text or a vector tells items apart by itself, and so do enough continuous columns.
        """
        values = self._values[: self.unlabelled.start]
        texts = self.data.texts
        continuous = [name for name, cells in values.items() if _is_continuous(cells)]
        if not (texts or self._vectors or continuous or _is_fine(values)):
            return None
        keys: list[Any] = identities(self.arrays.xs[: len(values)])
        combinations = math.prod(values[continuous].nunique().tolist())
        if texts or (combinations >= 100 * len(values) and not self._vectors):
            telling = values[texts or continuous]
            hashes = pd.util.hash_pandas_object(telling, index=False).tolist()
            for row in np.flatnonzero(telling.notna().any(axis=1)):
                keys[row] = hashes[row]
        first: dict[Any, int] = {}
        return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])

    @cached_property
    def groups(self) -> Groups | None:
        """The rows that stay on one side of a split. A row with no value is a group of its own."""
        name = _usual_group(self.data) if self._group is None else self._group
        if not name:
            return None
        name = self.data.sheet.find(name)
        keys: list[str | None] = []
        for table in filter(None, [self.data, self._known]):
            if name in table.sheet.frame:
                keys += ColumnReader(table.sheet).words(name, as_written=True).tolist()
        first: dict[Any, int] = {}
        firsts = [first.setdefault(key or row, row) for row, key in enumerate(keys)]
        return Groups(name, np.array(firsts))

    def timestamps(self, options: ReplayOptions) -> pd.Series | None:
        """Each row's time in seconds, if this is a replay and the table has times."""
        stamps = (name for name, why in self.data.left_out.items() if why is LeftOut.TIMESTAMP)
        return options.times_in(ColumnReader(self.data.sheet), stamps)

    def in_order(self, options: ReplayOptions) -> "TableRows":
        """The rows with the oldest first, if this is a replay."""
        data = self.data
        seconds = self.timestamps(options)
        if seconds is None or (order := options.order_by(seconds)) is None:
            return self
        ordered = replace(
            data,
            values=data.values.iloc[order],
            labels=data.labels[order],
            vectors={name: vector[order] for name, vector in data.vectors.items()},
            sheet=replace(data.sheet, frame=data.sheet.frame.iloc[order]),
            places=data.places[order],
            remarks=[*data.remarks, f"The rows were sorted by {seconds.name!r}, oldest first."],
        )
        return TableRows(ordered, self._known, self._embedder, self._unlabelled, self._group)

    @cached_property
    def _names(self) -> list[Any]:
        """What traces call each row: its id, or else its place in the user's table, from 0."""
        data = self.data
        names: list[Any] = data.places.tolist()
        if column := id_column(ColumnReader(data.sheet), data.left_out):
            names = data.sheet.frame[column].tolist()
        # The rows of the other tables are never streamed.
        return names + [None] * (len(self.labels) - len(names))

    def _represented(self, values: Any, prepare: Standardise) -> Representation:
        xs = as_array(values)
        return Representation(xs, Table(xs, self.labels, names=self._names), prepare)


def _usual_group(data: Dataset) -> str | None:
    """The first column that is named like an id, is no feature, and has many values that repeat."""
    reader = ColumnReader(data.sheet)
    others = {data.target, *data.schema.columns, *data.sheet.bookkeeping}
    for name in data.sheet.frame:
        if name in others or not ID_NAME.search(name):
            continue
        ids = reader.words(name, as_written=True)
        if not FEW_IDS < ids.nunique() <= 0.9 * ids.count():
            continue
        # Grouping by the class's own id would hold out whole classes.
        if data.task is Task.REGRESSION or ids.groupby(data.labels).nunique().max() > 1:
            return str(name)
    return None


def _dense_parts(vector: Any) -> list[Array]:
    return [vector.data, vector.indices, vector.indptr] if sparse.issparse(vector) else [vector]


def _is_fine(values: pd.DataFrame) -> bool:
    """Whether a row with a chance twin would be one in 10,000, were the columns independent."""
    chance_of_twin = float(len(values))
    for _, cells in values.items():
        chance_of_twin *= (cells.value_counts(normalize=True, dropna=False) ** 2).sum()
    return bool(chance_of_twin < 1e-4)


def _is_continuous(cells: pd.Series) -> bool:
    if cells.dtype.kind not in "iuf":
        return False
    values = cells.dropna().unique()
    return len(values) > (_MANY_FRACTIONS if (values % 1).any() else _MANY_WHOLE_NUMBERS)
