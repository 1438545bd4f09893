"""Where elements and their responses come from."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from poolstream.agents.elements import Array, as_array, as_pandas, identities
from poolstream.agents.errors import InputError


class Draw(NamedTuple):
    """Values and responses. With `rows`, `values` is a catalogue that they point into."""

    values: Array
    ys: Array
    rows: Array | None = None


class Stream(Protocol):
    """What a feed needs of its stream."""

    def take(self, rng: np.random.Generator, start: int, n: int) -> Draw:
        """The `n` elements from position `start`; fewer only where the stream ends."""


@dataclass(frozen=True)
class Sampler:
    """An i.i.d. stream from `draw(rng, n) -> (xs, ys)`, two arrays of length n."""

    draw: Callable[[np.random.Generator, int], tuple[Any, Any]]

    def take(self, rng: np.random.Generator, start: int, n: int) -> Draw:
        drawn = self.draw(rng, n)
        if not isinstance(drawn, tuple | list) or len(drawn) != 2:
            raise InputError("a sampler must return two arrays, (xs, ys)")
        xs, ys = map(as_array, drawn)
        if xs.shape[:1] != (n,) or ys.shape[:1] != (n,):
            raise InputError(f"asked for {n} elements, the sampler gave {xs.shape} and {ys.shape}")
        return Draw(xs.copy(), ys.copy())  # The sampler may fill the same buffers again.


class Table:
    """A table as a distribution: rows drawn independently, with replacement.

    It keeps a copy of the arrays, so later changes to them do not reach it.

    Args:
        xs: The elements, one to a row. A data frame's rows reach rules as dicts.
        ys: Their responses.
        in_order: Each row comes once, in the table's order. No agent is exact on such a stream.
        names: What traces call each row, such as its id. By default that is its number, from 0.
    """

    def __init__(self, xs: Any, ys: Any, *, in_order: bool = False, names: Any = None):
        if hasattr(ys, "columns"):
            ys = np.asarray(as_pandas(ys))
        values = as_array(xs).copy()
        values.setflags(write=False)
        self._ys = as_array(ys).copy()
        if self._ys.shape[1:] == (1,):
            self._ys = self._ys[:, 0]
        if len(values) != len(self._ys) or not len(values):
            raise InputError(f"a table of {len(values)} rows and {len(self._ys)} responses")
        self.names = np.arange(len(values))
        if names is not None:
            self.names = np.fromiter(names, object)
        if len(self.names) != len(values):
            raise InputError(f"a table of {len(values)} rows and {len(self.names)} names")
        # Equal rows all point to the first of them.
        first: dict[Hashable, int] = {}
        rows = map(first.setdefault, identities(values), range(len(values)))
        self._rows = np.fromiter(rows, np.intp)
        self._catalogue = values
        self.in_order = in_order

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows{', in order' if self.in_order else ''}>"

    def __len__(self) -> int:
        return len(self._rows)

    def distinct_in(self, draws: int) -> float:
        """The mean number of distinct values among so many draws."""
        shares = np.unique(self._rows, return_counts=True)[1] / len(self)
        return float((1 - (1 - shares) ** draws).sum())

    def subset(self, rows: Array, *, in_order: bool = False) -> Self:
        """Some of the rows, without copying their values."""
        part = copy.copy(self)
        part._rows = self._rows[rows]
        part._ys = self._ys[rows]
        part.names = self.names[rows]
        part.in_order = in_order
        return part

    def take(self, rng: np.random.Generator, start: int, n: int) -> Draw:
        return self.rows(self.choose(rng, start, n))

    def choose(self, rng: np.random.Generator, start: int, n: int) -> slice | Array:
        """Which rows the `n` elements from position `start` are."""
        return slice(start, start + n) if self.in_order else rng.integers(len(self), size=n)

    def rows(self, which: slice | Array) -> Draw:
        """Some rows as elements."""
        return Draw(self._catalogue, self._ys[which], self._rows[which])
