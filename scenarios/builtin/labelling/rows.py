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
from poolstream.agents.rules.models.preparation import category_code, may_be_text
from poolstream.scenarios.readers.dataset import Dataset
from poolstream.scenarios.scenario import digest
from poolstream.sim import Table

_MANY_FRACTIONS, _MANY_WHOLE_NUMBERS = 10, 100


class Form(NamedTuple):
    """The elements, the table of those that are streamed, and how to prepare them for a model."""

    xs: Array
    table: Table
    prepare: Standardise


class Rows:
    """The rows of `data`, then those of `known`, whose labels every run starts with."""

    def __init__(self, data: Dataset, known: Dataset | None, embedder: Embedder | None):
        self.data, self._embedder = data, embedder
        self._values, self._vectors, self.labels = data.values, data.vectors, data.labels
        if known is not None:
            self._values = pd.concat([data.values, known.values], ignore_index=True)
            self._vectors = {k: np.vstack([v, known.vectors[k]]) for k, v in data.vectors.items()}
            self.labels = np.concatenate([data.labels, known.labels])
        self._has_rich_features = bool(data.texts or data.vectors)
        self.is_lone_text = len(data.texts) == data.values.shape[1] == 1 and not data.vectors
        self._is_sparse = any(map(sparse.issparse, data.vectors.values()))
        if self._is_sparse and data.values.shape[1]:
            raise InputError("sparse features cannot be used beside other columns")
        parts = [part for v in self._vectors.values() for part in _dense_parts(v)]
        scalars = [self._values] if self._values.shape[1] else []
        self.fingerprint = digest(*scalars, self.labels, *parts)
        if embedder is not None:
            if not data.texts:
                raise InputError(f"embed has no effect, as {data.name} has no column of text")
            embedder.learn(text for name in data.texts for text in self._values[name].fillna(""))

    def arrays(self, forced: list[str]) -> Form:
        """Numbers, with a code for each string; or the texts or sparse rows, if that is all.

        Columns in `forced` are categories, whatever they look like.
        """
        xs, table, prepare = self._arrays
        names = list(self._values.columns)
        words = {
            place: words for place, words in prepare.words.items() if names[place] not in forced
        }
        return Form(xs, table, replace(prepare, words=words))

    def records(self, forced: list[str]) -> Form:
        """A dict for each row."""
        return Form(*self._records, Standardise(forced, embed=self._embedder))

    @cached_property
    def items(self) -> Array | None:
        """For each row, the first that is the same item. None if the table is too coarse to tell.

        A text or a vector tells items apart by itself, and so do enough continuous columns.
        """
        values = self._values
        continuous = [name for name, cells in values.items() if _is_continuous(cells)]
        if not (self._has_rich_features or continuous or _is_fine(values)):
            return None
        keys: list[Any] = identities(self._arrays.xs)
        telling = math.prod(values[continuous].nunique().tolist()) >= 100 * len(values)
        if self.data.texts or (telling and not self._vectors):
            own = values[self.data.texts or continuous]
            hashes = pd.util.hash_pandas_object(own, index=False).tolist()
            blank = own.isna().all(axis=1)
            keys = [key if b else h for key, h, b in zip(keys, hashes, blank, strict=True)]
        first: dict[Any, int] = {}
        return np.fromiter(map(first.setdefault, keys, range(len(keys))), np.intp)

    @cached_property
    def _arrays(self) -> Form:
        data, plain = self.data, Standardise(embed=self._embedder)
        if self.is_lone_text:
            return Form(*self._tabled(self._values.iloc[:, 0].fillna("").tolist()), plain)
        if self._is_sparse:
            return Form(*self._tabled(next(iter(self._vectors.values()))), plain)
        columns, words, coded = [], {}, []
        for place, (name, cells) in enumerate(self._values.items()):
            if cells.dtype != object:
                columns.append(cells.to_numpy(float))
                continue
            places, strings = pd.factorize(cells)
            codes = [
                float(i) if name in data.texts else category_code(s) for i, s in enumerate(strings)
            ]
            columns.append(np.append(codes, np.nan)[places])
            coded.append(place)
            if any(map(may_be_text, strings)):
                words[place] = dict(zip(codes, strings, strict=True))
        runs, start = [], len(columns)
        for vector in self._vectors.values():
            runs.append(range(start, start := start + vector.shape[1]))
        matrix = np.column_stack([*columns, *self._vectors.values()])
        return Form(*self._tabled(matrix), Standardise(coded, runs, words, self._embedder))

    @cached_property
    def _records(self) -> tuple[Array, Table]:
        if self._is_sparse:
            return self._arrays[:2]
        frame = self._values.copy()
        for name in self.data.texts:
            frame[name] = frame[name].fillna("")
        for name, vector in self._vectors.items():
            frame[name] = list(vector)
        return self._tabled(frame)

    def _tabled(self, values: Any) -> tuple[Array, Table]:
        xs = as_array(values)
        return xs, Table(xs, self.labels)


def _dense_parts(vector: Any) -> list[Array]:
    return [vector.data, vector.indices, vector.indptr] if sparse.issparse(vector) else [vector]


def _is_fine(values: pd.DataFrame) -> bool:
    """Whether a row with a chance twin would be one in 10,000, were the columns independent."""
    matches = (
        (cells.value_counts(normalize=True, dropna=False) ** 2).sum() for _, cells in values.items()
    )
    return bool(math.prod(matches) * len(values) < 1e-4)


def _is_continuous(cells: pd.Series) -> bool:
    if cells.dtype.kind not in "iuf":
        return False
    values = cells.dropna().unique()
    return len(values) > (_MANY_FRACTIONS if (values % 1).any() else _MANY_WHOLE_NUMBERS)
