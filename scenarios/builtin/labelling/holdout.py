"""Splitting a table into rows to stream and rows to judge by, with no leak between them."""

from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.values import counted

_MAX_HELD_OUT = 10_000
_STRETCHES = 4
_GUARD = 0.1
"""The share of a held-out stretch, at each end, that is neither streamed nor judged."""

_TRIES = 100


class Split(NamedTuple):
    """Row numbers. The streamed ones are in random order."""

    held: Array
    streamed: Array


class Holdout:
    """Draws splits of a table's rows.

    Args:
        rows: How many there are.
        share: About how many of them to hold out.
        items: For each row, the first that is the same item, whose copies stay on one side. Entries
            past `rows` are of rows with known labels. None parts rows freely.
        rare: Marks the rows of a rare class, of which each side gets its share.
        in_time: Whether rows are in time order, so that neighbours must not be parted either.
    """

    def __init__(
        self, rows: int, share: float, items: Array | None, rare: Array | None, *, in_time: bool
    ):
        self.size = min(max(round(share * rows), 1), _MAX_HELD_OUT)
        self._rare = rare
        self._in_time = in_time
        self._items = np.arange(rows) if items is None else items[:rows]
        # A value that so many rows share is a common case, not one item that was entered again.
        copies = np.bincount(self._items)[self._items]
        common = copies > max(self.size / 2, np.median(copies))
        self._items = np.where(common, np.arange(rows), self._items)
        self._counts = np.bincount(self._items, minlength=rows)
        self.originals = np.flatnonzero(self._counts)
        self.repeats = rows - len(self.originals)
        self._known = np.isin(np.arange(rows), [] if items is None else items[rows:])
        self.remarks = []
        if in_time:
            self.remarks.append("They are stretches of time, whose ends are not judged.")
        if self.repeats:
            self.remarks.append(
                f"The table has {counted(self.repeats, 'repeated row')}. No row is judged if a copy"
                " of it is streamed."
            )
        if common.any():
            self.remarks.append(
                f"{common.sum():,} other rows are so alike that they are taken for a common case,"
                " and fall on both sides."
            )

    def split(self, rng: np.random.Generator) -> Split:
        """One replication's split."""
        order = rng.permutation(len(self._items))
        for _ in range(_TRIES if self._in_time else 1):
            held, kept_back = self._stretches(rng) if self._in_time else self._groups(order)
            rare = np.ones(len(held), bool) if self._rare is None else self._rare
            if rare[held].any() and rare[~kept_back].any():
                return Split(order[held[order]], order[~kept_back[order]])
        if self._rare is not None:
            raise InputError("the rare class has too few distinct rows to both stream and judge")
        raise InputError("the rows repeat so much that none can be held out apart from its copies")

    def _groups(self, order: Array) -> tuple[Array, Array]:
        originals = order[(self._counts[order] > 0) & ~self._known[order]]
        if self._rare is None:
            chosen = self._enough(originals, self.size)
        else:
            rare = self._rare[originals]
            wanted = max(round(self.size * self._rare.mean()), 1)
            of_rare = self._enough(originals[rare][:-1], wanted)
            of_others = self._enough(originals[~rare], self.size - wanted)
            chosen = np.concatenate([of_rare, of_others])
        held = np.isin(self._items, chosen)
        return held, held

    def _enough(self, originals: Array, rows: int) -> Array:
        return originals[: np.cumsum(self._counts[originals]).searchsorted(rows) + 1]

    def _stretches(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Stretches at even gaps round the table, from a random start that favours no row."""
        rows = np.arange(len(self._items))
        periods = np.array_split(rows, np.clip(self.size // 10, 1, _STRETCHES))
        lengths = map(len, np.array_split(rows[: self.size], len(periods)))
        held = np.zeros(len(rows), bool)
        kept_back = np.zeros(len(rows), bool)
        start = rng.integers(len(rows))
        for period, length in zip(periods, lengths, strict=True):
            stretch = (period[:length] + start) % len(rows)
            guard = min(int(np.ceil(_GUARD * length)), (length - 1) // 2)
            kept_back[stretch] = True
            held[stretch[guard : length - guard]] = True
        seen = np.isin(self._items, self._items[~kept_back]) | self._known[self._items]
        return held & ~seen, kept_back
