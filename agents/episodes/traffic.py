"""How many elements a period has yet to bring, estimated from those that have come.

The last few periods give the traffic's shape, and the current one's traffic so far its level. Times
are in periods here, so that each period begins at a whole number.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.protocol import Outlook

_SLOTS = 96
"""Arrivals are counted in so many equal parts of a period: quarter hours of a day."""

_PERIODS = 7
"""How many earlier periods give the usual traffic. Twice as many are remembered."""

_DAY = 86_400

_PRIOR = 5
"""The elements that it takes to outweigh a guess at the level."""

_SURE_SHARE = 0.7
"""Picks are made in time even if only this share of the expected elements comes."""

_USUAL_SHARE = 0.85
"""The same, once an earlier period has shown the traffic."""

_BURST_SLOTS = 10
"""Short bursts fill at most so many slots: two hours of a day, or two jobs of an hour."""

_OFF_TIME = 0.05
"""A period is off its time if so much of its traffic, beyond chance, is ahead or behind."""


def enough_for(picks: Array | int) -> Array:
    """A Poisson mean that brings at least so many elements, in all but about 1 run of 3,000."""
    return np.asarray(picks + 3.3 * np.sqrt(picks) + 4)


def slot_of(times: Array) -> Array:
    """The numbers of the slots that some times lie in."""
    return np.asarray(np.floor(times * _SLOTS))


@dataclass
class Traffic:
    """A journal stores this. It changes only when an element is the first of its slot.

    Attributes:
        began: When the first element came.
        marks: A row for each slot that had elements: its number, and the position of its first.
            The array is replaced, never changed.
    """

    began: float | None = None
    marks: Array = field(default_factory=lambda: np.empty((0, 2), int))

    def record(self, time: float, position: int) -> None:
        """Note that the element at a position has come."""
        slot = math.floor(time * _SLOTS)
        slots = self.marks[:, 0]
        if len(slots) and slots[-1] == slot:
            return
        oldest = (math.floor(time) - _PERIODS) * _SLOTS
        kept = self.marks[(oldest - _PERIODS * _SLOTS <= slots) & (slots < slot)]
        if not len(kept) or kept[-1, 0] < oldest:
            self.began = time
        self.marks = np.vstack([kept, [slot, position]])

    def outlook(
        self, time: float, position: int, picks: int, *, guess: int, length: float
    ) -> Outlook:
        """What is left of a period of `length` seconds. `guess` is the first one's size."""
        remembered = self._counts(time, position)
        counts = remembered[_PERIODS:]
        slot = math.floor(time * _SLOTS) % _SLOTS
        if (usual := self._timetable(time, counts, slot)) is not None:
            return Outlook.exactly(int(usual.sum() - counts[-1].sum()), picks)
        if counts[:-1].any():
            earlier, known_from = self._earlier(time, counts)
            if _are_erratic(earlier):  # Only the count tells what is left, so a period is one slot.
                earlier = earlier.sum(axis=1, keepdims=True)
                remembered = remembered.sum(axis=1, keepdims=True)
                slot = 0
            elements = _to_come(earlier.mean(axis=0), remembered[-1], known_from, slot)
            if length == _DAY:
                elements = min(elements, _by_short_weekday(remembered, slot))
            # More caution would leave the end of a quiet period without picks, day after day.
            needed = picks + 2 * math.sqrt(picks) + 2
            return Outlook(elements, spare=_USUAL_SHARE * elements - needed, picks=picks)
        seen = int(counts.sum())
        began = time if self.began is None else max(self.began, math.floor(time))
        rate = (seen + _PRIOR) / (max(time - began, 0) + _PRIOR / guess)
        elements = rate * (1 - time % 1)
        outlook = Outlook(elements, _SURE_SHARE * elements - float(enough_for(picks)), picks)
        if seen > guess:
            return outlook
        return outlook.sooner(Outlook.exactly(guess - seen, picks))

    def _counts(self, time: float, position: int) -> Array:
        """The arrivals in each slot, with a row for each period. The current one is last."""
        slots = self.marks[:, 0] - (math.floor(time) - 2 * _PERIODS) * _SLOTS
        arrivals = np.diff(self.marks[:, 1], append=position)
        size = (2 * _PERIODS + 1) * _SLOTS
        is_kept = (slots >= 0) & (slots < size)
        counts = np.bincount(slots[is_kept], arrivals[is_kept], minlength=size)
        return counts.reshape(-1, _SLOTS)

    def _first_row(self, time: float) -> int:
        """Which row of the counts is the run's first period. Below 0, that is forgotten."""
        return math.floor(self.began or 0) - math.floor(time) + _PERIODS

    def _timetable(self, time: float, counts: Array, slot: int) -> Array | None:
        """The counts of all earlier periods, if those are equal and this one has kept to them.

        Periods without elements are left out, and so is the first, which was seen only in part.
        """
        earlier = counts[max(self._first_row(time) + 1, 0) : -1]
        earlier = earlier[earlier.any(axis=1)]
        if len(earlier) < 2 or (earlier != earlier[0]).any():
            return None
        usual: Array = earlier[0]
        current = counts[-1]
        has_kept = (current[:slot] == usual[:slot]).all() and current[slot] <= usual[slot]
        return usual if has_kept else None

    def _earlier(self, time: float, counts: Array) -> tuple[Array, int]:
        """The counts of the periods that show the usual traffic, and the slot from which they do.

        The run's first period was seen only in part, so it serves only until there is more.
        """
        assert self.began is not None
        is_usable = counts[:-1].sum(axis=1) > 0
        first_row = self._first_row(time)
        known_from = 0
        if first_row >= 0 and is_usable[first_row + 1 :].any():
            is_usable[first_row] = False
        elif first_row >= 0:
            known_from = math.floor(self.began % 1 * _SLOTS)
        return counts[:-1][is_usable], known_from


def _are_erratic(counts: Array) -> bool:
    """Whether most of some periods had short bursts at varying times, as a nightly job may."""
    sizes = counts.sum(axis=1)
    shares = counts / sizes[:, None]
    is_short = np.sort(shares)[:, -_BURST_SLOTS:].sum(axis=1) > 0.98
    reached = shares.cumsum(axis=1) - shares / 2
    off_time = (shares * abs(reached - np.median(reached, axis=0))).sum(axis=1)
    is_off_time = off_time > _OFF_TIME + 0.5 / np.sqrt(sizes)
    return bool(np.mean(is_short & is_off_time) >= 0.5)


def _by_short_weekday(counts: Array, slot: int) -> float:
    """What this weekday has yet to bring, if that was clearly less than the others in both weeks.

    Otherwise it is infinite. An outage shows in only one week, and new hours on every day.
    """
    rests = []
    for week in np.split(counts[:-1], 2):
        if not week[0].any():
            return math.inf
        own = _to_come(week[0], counts[-1], 0, slot)
        usual = _to_come(week[week.any(axis=1)].mean(axis=0), counts[-1], 0, slot)
        if own >= usual - 2 * math.sqrt(usual):
            return math.inf
        rests.append(own)
    return sum(rests) / 2


def _to_come(shape: Array, current: Array, known_from: int, slot: int) -> float:
    """The rest of a period's traffic, at the level that the current one has had up to a slot.

    What comes before the usual traffic begins is taken for a part of that which is early.
    """
    first = int((shape > 0).argmax())
    early = max(current[known_from:first].sum() - _PRIOR, 0)
    expected = shape[first:slot].sum()
    surplus = current[first:slot].sum() - expected
    # A level that followed mere noise would move spot checks towards the period's start.
    by_chance = (expected + 1) / max(surplus**2, expected + 1)
    level = 1 + (1 - by_chance) * surplus / (expected + _PRIOR + 0.02 * shape.sum())
    rest_of_slot = max(level * shape[slot] - current[slot], 0)
    return float(max(rest_of_slot + level * shape[slot + 1 :].sum() - early, 0))
