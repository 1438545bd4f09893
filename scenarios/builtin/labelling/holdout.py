"""Splitting a table into rows to stream and rows to judge by, with no leak between them."""

from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError

_MAX_HELD_OUT = 10_000
_STRETCHES = 4
_GUARD = 0.1
"""The share of a held-out stretch, at each end, that is neither streamed nor judged."""

_TRIES = 100


class Split(NamedTuple):
    """Row numbers. The streamed ones are in random order."""

    held: Array
    streamed: Array


class Groups(NamedTuple):
    """The column whose values group the rows, and for each row the first of its group."""

    column: str
    firsts: Array


class Holdout:
    """Draws splits of a table's rows.

    Args:
        rows: How many there are.
        share: About how many of them to hold out.
        items: For each row, the first that is the same item, whose copies stay on one side. Entries
            past `rows` are of rows with known labels. None parts rows freely.
        rare: Marks the rows of a rare class, of which each side gets its share.
        in_time: Whether rows are in time order, so that neighbours must not be parted either.
        groups: Rows that stay on one side, such as a patient's. It has entries as `items` has.
        periods: For rows in time order, the number of each one's period. Stretches are then whole
            periods, if the share is half of one or more: a part of one could not spend its budget.

    Attributes:
        items: As given, but rows that are a common case are each an item of their own.
        originals: The first row of each item.
        remarks: Sentences for the user.
    """

    def __init__(
        self,
        rows: int,
        share: float,
        items: Array | None,
        rare: Array | None,
        *,
        in_time: bool,
        groups: Groups | None = None,
        periods: Array | None = None,
    ):
        self.size = min(max(round(share * rows), 1), _MAX_HELD_OUT)
        self._rare = rare
        self._in_time = in_time
        self._groups = groups
        numbers = np.arange(rows)
        if items is None:
            items = numbers
        # A value that so many rows share is a common case, not one item that was entered again.
        copies = np.bincount(items[:rows])[items[:rows]]
        common = copies > max(self.size / 2, np.median(copies))
        self.items = np.where(common, numbers, items[:rows])
        self.originals = np.unique(self.items)
        self._is_known = np.isin(numbers, items[rows:])
        # Whole units are held out. They are the groups, or else the items.
        self._units = self.items
        self._may_hold = ~self._is_known
        self._in_rare_unit = rare
        self.remarks = []
        if groups is not None:
            self._units = groups.firsts[:rows]
            self._may_hold = ~np.isin(numbers, groups.firsts[rows:])
            if rare is not None:
                self._in_rare_unit = np.isin(self._units, self._units[rare])
            self.remarks.append(
                f"Rows that share {groups.column!r} stay on one side, in"
                f" {len(np.unique(self._units)):,} groups. --group changes that."
            )
        self._counts = np.bincount(self._units, minlength=rows)
        # Stretches are made of whole slots. They are the periods, or else the rows.
        self._slots = numbers
        self._held_slots = self.size
        if periods is not None:
            distinct, slots = np.unique(periods, return_inverse=True)
            held = round(len(distinct) * self.size / rows)
            if 0 < held < len(distinct) - 1:
                self._slots = slots
                self._held_slots = held
                self.size = round(rows * held / len(distinct))
        if in_time:
            self.remarks.append(
                "Held-out rows are in stretches of time, whose ends are not judged."
            )
        if common.any():
            self.remarks.append(
                f"{common.sum():,} other rows are so alike that they are taken for a common case,"
                " and fall on both sides."
            )

    def split(self, rng: np.random.Generator) -> Split:
        """One replication's split."""
        order = rng.permutation(len(self.items))
        rare = np.ones(len(order), bool) if self._rare is None else self._rare
        for _ in range(_TRIES if self._in_time or self._groups else 1):
            held, kept_back = self._draw(order, rng)
            is_seen = self._is_known.copy()
            is_seen[self.items[~kept_back]] = True
            held = held & ~is_seen[self.items]
            if rare[held].any() and rare[~kept_back].any():
                return Split(order[held[order]], order[~kept_back[order]])
            if self._groups:
                rng.shuffle(order)
        if self._groups:
            raise InputError(
                f"{self._groups.column!r} has too few groups to both stream and judge. Give another"
                " --group, or --group '' for none"
            )
        if self._rare is not None:
            raise InputError("the rare class has too few distinct rows to both stream and judge")
        raise InputError("the rows repeat so much that none can be held out apart from its copies")

    def _draw(self, order: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Masks of the rows to judge by, and of all those that are kept out of the stream."""
        if self._in_time and not self._groups:
            return self._stretches(rng)
        held = self._whole_units(order)
        if not self._in_time:
            return held, held
        inside, stretches = self._stretches(rng)
        return held & inside, held | stretches

    def _whole_units(self, order: Array) -> Array:
        firsts = order[(self._counts[order] > 0) & self._may_hold[order]]
        if self._in_rare_unit is None:
            return np.isin(self._units, self._enough(firsts, self.size))
        rare = self._in_rare_unit[firsts]
        wanted = max(round(self.size * self._in_rare_unit.mean()), 1)
        of_rare = self._enough(firsts[rare][:-1], wanted)
        of_others = self._enough(firsts[~rare], self.size - wanted)
        return np.isin(self._units, np.concatenate([of_rare, of_others]))

    def _enough(self, firsts: Array, rows: int) -> Array:
        return firsts[: np.cumsum(self._counts[firsts]).searchsorted(rows) + 1]

    def _stretches(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Stretches at even gaps round the table, from a random start that favours no row."""
        rows = np.arange(len(self.items))
        slots = np.arange(self._slots[-1] + 1)
        count = np.clip(self.size // 10, 1, min(_STRETCHES, self._held_slots))
        lengths = map(len, np.array_split(slots[: self._held_slots], count))
        held = np.zeros(len(rows), bool)
        kept_back = np.zeros(len(rows), bool)
        start = rng.integers(len(slots))
        for part, length in zip(np.array_split(slots, count), lengths, strict=True):
            own = (part[:length] + start) % len(slots)
            from_first = np.roll(rows, -self._slots.searchsorted(own[0]))
            stretch = from_first[: np.isin(self._slots, own).sum()]
            guard = min(int(np.ceil(_GUARD * len(stretch))), (len(stretch) - 1) // 2)
            kept_back[stretch] = True
            held[stretch[guard : len(stretch) - guard]] = True
        return held, kept_back
