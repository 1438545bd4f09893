"""The layout of the elements that a model learned from, and reading other input in that layout.

A model that is given another layout seldom raises: it finds every feature missing, and predicts
one class. So input that can mean only one thing is converted, and the rest is refused.
Exported models name these classes.
"""

import re
import textwrap
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, SparseRow, as_array, as_matrix, as_pandas
from poolstream.agents.errors import InputError
from poolstream.agents.rules.models.features import as_record, columns_of

SEQUENCES = (list, tuple, np.ndarray)


class Layout:
    """Elements of any kind, which reach the model as they are."""

    parse: Callable[[Any], Any] | None = None
    """If set, it first reads each dict, list or string, as the job's own input was read."""

    def read(self, xs: Any) -> Array:
        """The elements in `xs`, in this layout. One string or one dict is one element."""
        if isinstance(xs, str | Mapping):
            xs = [xs]
        values = as_array(xs)
        if not len(values):
            raise InputError("there are no elements to predict for")
        if self.parse is not None and values.dtype.kind in "OU":
            values = as_array([self.parse(x) for x in values.tolist()])
        return self._converted(values)

    def _converted(self, xs: Array) -> Array:
        return xs


class TextLayout(Layout):
    """Bare strings."""

    def _converted(self, xs: Array) -> Array:
        texts = []
        for x in xs.tolist():
            cells = list(as_record(x).values()) if isinstance(x, (dict, *SEQUENCES)) else [x]
            if len(cells) != 1 or not isinstance(cells[0], str):
                raise InputError(f"the model learned from bare strings, and got {_described(x)}")
            texts.append(cells[0])
        return as_array(texts)


@dataclass
class NumberLayout(Layout):
    """Rows of `width` numbers, without names."""

    width: int
    is_sparse: bool = False

    def read(self, xs: Any) -> Array:
        """A data frame's columns are taken in their order."""
        if hasattr(xs, "columns"):
            xs = np.asarray(as_pandas(xs))
        return super().read(xs)

    def _converted(self, xs: Array) -> Array:
        from scipy import sparse

        first = xs[0]
        wrong = InputError(
            f"the model learned from rows of {self.width} numbers, and got {_described(first)}"
        )
        if isinstance(first, SparseRow):
            if first.width != self.width:
                raise wrong
            if self.is_sparse:
                return xs
            return np.asarray(as_matrix(xs).toarray())
        if xs.dtype.kind not in "biuf":
            try:
                xs = np.array(xs.tolist(), float)
            except (TypeError, ValueError):
                raise wrong from None
        if xs[0].size != self.width:
            raise wrong
        if self.is_sparse:
            return as_array(sparse.csr_array(xs.reshape(len(xs), -1)))
        return xs


@dataclass
class RecordLayout(Layout):
    """Dicts, or lists whose places are their columns.

    Args:
        kinds: What each column held: "number", "string" or "vector"; None if mixed or not known.
        optional: The columns that some records left out; None if that is not known.
        takes_arrays: Whether the model also takes rows of numbers, in the columns' order.
    """

    kinds: Mapping[Any, str | None]
    optional: Collection[Any] | None = None
    takes_arrays: bool = False

    def read(self, xs: Any) -> Array:
        """The columns of a file without a header may also come without names, in their order."""
        is_headerless = all(re.fullmatch(r"column \d+", str(column)) for column in self.kinds)
        if is_headerless and not isinstance(xs, str | Mapping):
            xs = [self._named_by_place(x) for x in as_array(xs).tolist()]
        return super().read(xs)

    def _named_by_place(self, x: Any) -> Any:
        cells = as_record(x) if isinstance(x, (dict, *SEQUENCES)) else {}
        if len(cells) != len(self.kinds) or not all(isinstance(place, int) for place in cells):
            return x
        columns = sorted(self.kinds, key=lambda column: int(column.removeprefix("column ")))
        return dict(zip(columns, map(cells.get, sorted(cells)), strict=True))

    def _converted(self, xs: Array) -> Array:
        if self.takes_arrays and xs.dtype.kind in "biuf":
            return xs
        are_places = all(isinstance(column, int) for column in self.kinds)
        if are_places and isinstance(xs[0], SEQUENCES):
            self._require_columns(list(map(as_record, xs)))
            return xs
        records = list(map(self._named, xs.tolist()))
        self._require_columns(records)
        return as_array([{key: self._cell(key, x[key]) for key in x} for x in records])

    def _named(self, x: Any) -> dict[Any, Any]:
        """A bare value as a record, if there is only one column that it can belong to."""
        if isinstance(x, dict):
            return x
        if len(self.kinds) == 1:
            ((column, kind),) = self.kinds.items()
            is_wrapped = kind != "vector" and isinstance(x, SEQUENCES) and len(x) == 1
            value = x[0] if is_wrapped else x
            if kind is None or _kind(value) in (kind, None):
                return {column: value}
        raise self._refusal(f"got {_described(x)}. Give dicts or a data frame with those names")

    def _require_columns(self, records: list[dict[Any, Any]]) -> None:
        """A record may leave out a value. A column that is renamed or dropped is refused."""
        given = {column for record in records for column in record}
        absent = self.kinds.keys() - given - set(self.optional or ())
        unknown = given - self.kinds.keys()
        is_dropped = len(records) > 1 and self.optional is not None
        if given == unknown or (absent and (unknown or is_dropped)):
            found = f", but has {_listed(unknown)}" if unknown else ""
            raise self._refusal(
                f"the input lacks {_listed(absent or self.kinds)}{found}."
                " Use the same names, with None for a missing value"
            )

    def _cell(self, column: Any, value: Any) -> Any:
        """A quoted number is a number, in a column of numbers."""
        kind = self.kinds.get(column)
        if kind is None or _kind(value) in (kind, None):
            return value
        if kind == "string" and _kind(value) == "number":
            return value
        if kind == "number" and isinstance(value, str):
            with suppress(ValueError):
                return float(value)
        raise self._refusal(f"{column!r} must hold a {kind}, not {value!r:.60}")

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"the model learned from the columns {_listed(self.kinds)}, and {cause}")


def layout_of(xs: Array) -> Layout:
    """The layout of the elements that a model learns from."""
    if xs.dtype.kind in "biuf":
        return NumberLayout(xs[0].size)
    if isinstance(xs[0], SparseRow):
        return NumberLayout(xs[0].width, is_sparse=True)
    if all(isinstance(x, str) for x in xs):
        return TextLayout()
    if not all(isinstance(x, dict | list | tuple) for x in xs):
        return Layout()
    columns = columns_of(xs)
    kinds = {}
    for column, values in columns.items():
        found = set(map(_kind, values)) - {None}
        kinds[column] = found.pop() if len(found) == 1 else None
    optional = {column for column, values in columns.items() if len(values) < len(xs)}
    return RecordLayout(kinds, optional)


def _kind(value: Any) -> str | None:
    """None for a missing value, or one of any other type."""
    if isinstance(value, str):
        return "string"
    if isinstance(value, float | int | Real | np.bool_):
        return "number" if value == value else None
    return "vector" if isinstance(value, SEQUENCES) else None


def _described(x: Any) -> str:
    if isinstance(x, dict):
        return f"the columns {_listed(x)}"
    if isinstance(x, SparseRow):
        return f"rows of {x.width} values"
    if isinstance(x, SEQUENCES):
        return f"rows of {np.array(x, object).size} values"
    return f"the bare value {x!s:.60}"


def _listed(columns: Collection[Any]) -> str:
    return textwrap.shorten(", ".join(sorted(map(repr, columns))), width=400)
