"""Splitting a table into rows to stream and rows to judge by, with no leak between them."""

from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.builtin.labelling.stretches import Stretches

_MAX_HELD_OUT = 10_000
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
            periods where that can be done, since a part of one could not spend its budget.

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
        self._of_periods = None if periods is None else Stretches.of_periods(periods, self.size)
        if self._of_periods:
            self.size = self._of_periods.size
        self._of_rows = Stretches(np.ones(rows, int), self.size)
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
        tries = [self._of_periods] * _TRIES if self._of_periods else []
        tries += [self._of_rows] * (_TRIES if self._in_time or self._groups else 1)
        for stretches in tries:
            held, kept_back = self._draw(order, stretches, rng)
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

    def _draw(
        self, order: Array, stretches: Stretches, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Masks of the rows to judge by, and of all those that are kept out of the stream."""
        if self._in_time and not self._groups:
            return stretches.draw(rng)
        held = self._whole_units(order)
        if not self._in_time:
            return held, held
        inside, whole = stretches.draw(rng)
        return held & inside, held | whole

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
