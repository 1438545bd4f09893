"""A table's rows as the elements of a stream, in each form that a rule or a model may want."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from poolstream.agents.elements import Array, as_array, identities
from poolstream.agents.errors import InputError
from poolstream.agents.rules import Embedder, Standardise
from poolstream.agents.rules.models.fields import category_code
from poolstream.scenarios.job import standardise
from poolstream.scenarios.readers.dataset import Dataset
from poolstream.scenarios.scenario import digest
from poolstream.scenarios.schema import LeftOut
from poolstream.sim import Table

_MANY_FRACTIONS = 10
_MANY_WHOLE_NUMBERS = 100


class Representation(NamedTuple):
    """The elements, the table of those that are streamed, and how to prepare them for a model."""

    xs: Array
    table: Table
    prepare: Standardise


class TableRows:
    """The rows of `data`, then those of `known`, whose labels every run starts with."""

    def __init__(self, data: Dataset, known: Dataset | None, embedder: Embedder | None):
        self.data = data
        self.labels = data.labels
        self._embedder = embedder
        self._values = data.values
        self._vectors = dict(data.vectors)
        if known is not None:
            self.labels = np.concatenate([data.labels, known.labels])
            self._values = pd.concat([data.values, known.values], ignore_index=True)
            for name, vector in data.vectors.items():
                self._vectors[name] = np.vstack([vector, known.vectors[name]])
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
        """For each row, the first that is the same item. None if the table is too coarse to tell.

        A text or a vector tells items apart by itself, and so do enough continuous columns.
        """
        values = self._values
        texts = self.data.texts
        continuous = [name for name, cells in values.items() if _is_continuous(cells)]
        if not (texts or self._vectors or continuous or _is_fine(values)):
            return None
        keys: list[Any] = identities(self.arrays.xs)
        combinations = math.prod(values[continuous].nunique().tolist())
        if texts or (combinations >= 100 * len(values) and not self._vectors):
            telling = values[texts or continuous]
            hashes = pd.util.hash_pandas_object(telling, index=False).tolist()
            for row in np.flatnonzero(telling.notna().any(axis=1)):
                keys[row] = hashes[row]
        first: dict[Any, int] = {}
        return np.array([first.setdefault(key, row) for row, key in enumerate(keys)])

    def _names(self) -> list[Any]:
        """What traces call each row: its id, or else its place in the user's table, from 0."""
        data = self.data
        names: list[Any] = data.places.tolist()
        for column, why in data.left_out.items():
            if why is LeftOut.ID:
                ids = data.sheet.frame[column]
                if ids.is_unique and ids.notna().all():
                    names = ids.tolist()
                    break
        # Rows whose labels are known from the start are never streamed.
        return names + [None] * (len(self.labels) - len(names))

    def _represented(self, values: Any, prepare: Standardise) -> Representation:
        xs = as_array(values)
        return Representation(xs, Table(xs, self.labels, names=self._names()), prepare)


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
