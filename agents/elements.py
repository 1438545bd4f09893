"""Blocks of stream elements, as agents and predicates see them."""

import enum
import operator
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from poolstream.agents.errors import InputError

Array = NDArray[Any]
Pair = tuple[Any, Any]
_CONTAINERS = {dict, list, np.ndarray}
_SCALARS = {str, int, float, bool, type(None)}


class NoLabel(enum.Enum):
    """The type of `NO_LABEL`."""

    NO_LABEL = "none"


NO_LABEL: Final = NoLabel.NO_LABEL
"""The response of a pick that has no label. It teaches nothing, and bars copies of its element."""


def labelled(pairs: Iterable[Pair]) -> list[Pair]:
    """The (x, y) that have a label."""
    return [pair for pair in pairs if pair[1] is not NO_LABEL]


class Elements:
    """Some elements of a stream, without their responses.

    `tags` are uniform numbers that break ties, and `index` gives positions in the stream, from 0.
    Elements of a table carry `rows` into a shared catalogue of distinct values, which lets a
    scorer score each row once.
    """

    __slots__ = ("_keys", "_read_only", "_values", "index", "rows", "tags")

    def __init__(self, values: Array, tags: Array, index: Array, rows: Array | None = None):
        self._values = values
        self.tags = tags
        self.index = index
        self.rows = rows
        self._keys: list[Hashable] | None = None
        self._read_only: Array | None = None

    def __len__(self) -> int:
        return len(self.tags)

    def __getitem__(self, which: slice | Array) -> "Elements":
        if self.rows is None:
            return Elements(self._values[which], self.tags[which], self.index[which])
        return Elements(self._values, self.tags[which], self.index[which], self.rows[which])

    @property
    def xs(self) -> Array:
        """The values, as a copy that the caller may keep or change."""
        if self._values.dtype.kind == "O" and self._values.ndim == 1:
            return np.fromiter(map(_unshared, self.values), object, len(self))
        if self.rows is None:
            return self._values.copy()
        return self._values[self.rows]

    @property
    def values(self) -> Array:
        """The values, as one and the same read-only array each time."""
        if self._read_only is None:
            self._read_only = self._values[slice(None) if self.rows is None else self.rows]
            self._read_only.setflags(write=False)
        return self._read_only

    @property
    def catalogue(self) -> Array:
        """The values that `rows` points into; without rows, the values themselves, not copied."""
        return self._values

    @property
    def keys(self) -> list[Hashable]:
        """Their `value_keys`. They are kept, since the scorers of many rounds may ask for them."""
        if self._keys is None:
            self._keys = value_keys(self.values)
        return self._keys

    def x(self, offset: int) -> Any:
        """The value of one element."""
        if self.rows is None:
            return item(self._values, offset)
        return item(self._values, self.rows[offset])

    def without(self, offsets: Sequence[int]) -> "Elements":
        """The others, in order."""
        stays = np.ones(len(self), bool)
        stays[list(offsets)] = False
        return self[stays]

    def detached(self) -> "Elements":
        """The same elements, safe from a live caller who reuses what a dict or a list holds."""
        if self.rows is None and self._values.dtype == object:
            return Elements(own_copy(self._values), self.tags, self.index)
        return self


@dataclass(frozen=True)
class SparseRow:
    """One row of a sparse matrix, as an element: its columns and their values, and the width."""

    columns: tuple[int, ...]
    values: tuple[float, ...]
    width: int


def as_matrix(rows: Array) -> Any:
    """Sparse rows as one scipy matrix."""
    from scipy import sparse

    columns = np.fromiter(chain.from_iterable(row.columns for row in rows), np.int32)
    values = np.fromiter(chain.from_iterable(row.values for row in rows), float)
    lengths = [len(row.columns) for row in rows]
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    return sparse.csr_array((values, columns, starts), (len(rows), rows[0].width))


def _sparse_rows(matrix: Any) -> list[SparseRow]:
    matrix = matrix.reshape(-1, matrix.shape[-1]).tocsr(copy=True)
    matrix.sum_duplicates()  # So that equal rows are stored alike.
    matrix.eliminate_zeros()
    columns = matrix.indices.tolist()
    values = matrix.data.tolist()
    return [
        SparseRow(tuple(columns[start:stop]), tuple(values[start:stop]), matrix.shape[1])
        for start, stop in pairwise(matrix.indptr.tolist())
    ]


NOTHING = Elements(np.empty(0), np.empty(0), np.empty(0, np.int64))


def untagged(values: Array) -> Elements:
    """Some values as a block that is only to be scored."""
    zeros = np.zeros(len(values))
    return Elements(values, tags=zeros, index=zeros)


def join(blocks: Sequence[Elements]) -> Elements:
    """Some blocks as one, in order."""
    blocks = [block for block in blocks if len(block.tags)]
    if not blocks:
        return NOTHING
    if len(blocks) == 1:
        return blocks[0]
    tags = np.concatenate([block.tags for block in blocks])
    index = np.concatenate([block.index for block in blocks])
    catalogue = blocks[0].catalogue
    rows = [b.rows for b in blocks if b.rows is not None and b.catalogue is catalogue]
    if len(rows) == len(blocks):
        return Elements(catalogue, tags, index, np.concatenate(rows))
    values = [block.catalogue if block.rows is None else block.values for block in blocks]
    return Elements(np.concatenate(values), tags, index)


def item(values: Array, offset: int | np.integer[Any]) -> Any:
    """One entry of an array: a plain Python value, or a row that holds no view of the rest."""
    if values.ndim > 1 or values.dtype.kind in "VMm":
        return values[offset].copy()
    return _unshared(values.item(int(offset)))


def _unshared(value: Any) -> Any:
    """A table's records serve every agent and run, and users' code often pops or scales a field."""
    kind = type(value)
    if kind is dict and not is_flat(value):
        return {name: _unshared(field) for name, field in value.items()}
    return value.copy() if kind in _CONTAINERS else value


def own_copy(values: Array) -> Array:
    """Values that stay as they are, though the caller may reuse what a dict or a list holds."""
    copy = values.copy()
    if values.dtype == object:
        for offset, value in enumerate(values):
            copy[offset] = dict(value) if is_flat(value) else deepcopy(value)
    return copy


def is_flat(value: Any) -> bool:
    """Whether it is a dict of nothing but single values."""
    return type(value) is dict and _SCALARS.issuperset(map(type, value.values()))


def as_pandas(values: Any) -> Any:
    """A data frame or a series of any library as one of pandas. Anything else stays as it is.

    The data comes through Arrow's stream interface, which polars, DuckDB and pyarrow all offer.
    """
    if not hasattr(values, "__arrow_c_stream__") or hasattr(values, "iloc"):
        return values
    import pyarrow as pa

    column = pa.chunked_array(values)
    if pa.types.is_struct(column.type):
        return pa.table(column).to_pandas(integer_object_nulls=True)
    return column.to_pandas(integer_object_nulls=True)


def as_array(values: Any) -> Array:
    """Values with one element each along the first axis. A data frame's rows become dicts."""
    if isinstance(values, np.ndarray):
        return values
    if hasattr(values, "toarray"):
        values = _sparse_rows(values)
    values = as_pandas(values)
    if hasattr(values, "columns"):
        values = values.to_dict("records")
    values = [_as_element(value) for value in values]
    if not any(isinstance(value, str | dict) for value in values):
        with suppress(ValueError):  # Ragged.
            array = np.array(values)
            # numpy would make text of the numbers in a list that also has text.
            if array.dtype.kind not in "OU" or isinstance(values[0], np.ndarray):
                return array
    return np.fromiter(values, object, len(values))


def _as_element(value: Any) -> Any:
    """One element in plain form: text as a str, a record as a dict, a sparse row as such."""
    if type(value) is dict:  # The usual element is spared the slower tests below.
        return dict(value)
    if isinstance(value, np.str_):
        return str(value)
    if hasattr(value, "toarray"):
        row, *others = _sparse_rows(value)
        if others:
            raise InputError(f"an element is one row, not a sparse matrix of {1 + len(others)}")
        return row
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "to_dict"):
        return value.to_dict()
    if hasattr(value, "_asdict"):
        return value._asdict()
    return value


def identities(xs: Array) -> list[Hashable]:
    """A hashable key for each element, equal for equal elements."""
    if xs.dtype.kind in "OUT":
        return [_frozen(x) for x in xs.tolist()]
    if xs.ndim == 1 and xs.dtype.kind in "biuf":
        return [None if x != x else x for x in xs.tolist()]
    flat = np.ascontiguousarray(xs).reshape(len(xs), -1)
    keys: list[Hashable] = flat.view(f"V{flat.itemsize * flat.shape[1]}").ravel().tolist()
    return keys


def are_equal(first: Any, second: Any) -> bool:
    """Whether two elements have the same key in `identities`."""
    return first is second or identities(as_array([first])) == identities(as_array([second]))


def value_keys(xs: Array) -> list[Hashable]:
    """A key for each element, equal for equal elements whatever type their numbers have."""
    if not xs.size:
        return [()] * len(xs)
    if xs.ndim == 1 and xs.dtype == object:
        return _object_keys(xs)
    if xs.ndim == 1 or xs.dtype.kind not in "biuf":
        return identities(xs)
    numbers = xs.astype(float) + 0.0  # Adding 0 makes -0 the same as 0.
    numbers[np.isnan(numbers)] = np.nan
    # A wide row is held as a 64-bit hash.
    return list(map(hash, identities(numbers)))


def _object_keys(xs: Array) -> list[Hashable]:
    """A sequence among others of another length must get the key that it gets alone, as a row."""
    keys = identities(xs)
    for offset, x in enumerate(xs):
        if isinstance(x, list | tuple | np.ndarray):
            alone = as_array([x])
            if alone.dtype != object:
                (keys[offset],) = value_keys(alone)
    return keys


def _are_plain(values: Collection[Any]) -> bool:
    """Whether all are their own keys, as scalars other than NaN are."""
    return _SCALARS.issuperset(map(type, values)) and all(map(operator.eq, values, values))


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        if _are_plain(value.values()):
            return frozenset(value.items())
        return frozenset((key, _frozen(field)) for key, field in value.items())
    if isinstance(value, np.ndarray):
        if value.dtype != object:
            return value.tobytes()
        return _frozen(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(value if _are_plain(value) else map(_frozen, value))
    if isinstance(value, float) and value != value:
        return None
    return value if isinstance(value, Hashable) else repr(value)
