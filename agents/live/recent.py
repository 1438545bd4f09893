"""What a live run remembers of its elements: those that are held, their ids, and a sample.

The first two keep blocks in the stream's order, each led by the position of its first element.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Array, as_array, item, own_copy
from poolstream.agents.ledger import Id
from poolstream.agents.rule import UNLABELLED
from poolstream.agents.seeds import Tags

REMEMBERED = 100_000
"""How many elements back ids are kept. Those of selected and held elements are kept regardless."""


class HeldBlock(NamedTuple):
    """Elements that arrived at one `time`."""

    position: int
    time: float
    values: Array


class HeldElements(deque[HeldBlock]):
    """The elements that can still be selected. Their positions have no gaps."""

    def drop_before(self, time: float) -> None:
        """Let the elements go that arrived before a time."""
        while self and self[0].time < time:
            self.popleft()

    def positions(self, stop: int) -> range:
        """Those before `stop`."""
        return range(min(self[0].position, stop) if self else stop, stop)


class RecentIds:
    """The ids of recent elements, by which a second delivery is known."""

    def __init__(self) -> None:
        self.blocks: deque[tuple[int, Sequence[Id | None]]] = deque()
        self._seen: set[str] = set()

    def __contains__(self, id: Id) -> bool:
        return str(id) in self._seen

    def add(self, position: int, ids: Sequence[Id | None]) -> None:
        """Remember the ids of the elements from a position on."""
        self.blocks.append((position, ids))
        self._seen.update(str(id) for id in ids if id is not None)

    def at(self, position: int) -> Id | None:
        """The id of one element, if it had one."""
        for first, ids in reversed(self.blocks):
            if first <= position:
                return ids[position - first] if position < first + len(ids) else None
        return None

    def forget(self, before: int) -> None:
        """Drop the blocks that lie wholly before a position."""
        while self.blocks:
            first, ids = self.blocks[0]
            if first + len(ids) > before:
                return
            self.blocks.popleft()
            self._seen.difference_update(str(id) for id in ids if id is not None)


class Reservoir:
    """A uniform sample of at most `UNLABELLED` of the elements so far (Vitter's algorithm R).

    Attributes:
        slots: The elements, by their place in the sample.
        count: How many elements from outside the stream it has been given.
        changed: The slots that the journal has yet to write.
    """

    def __init__(self) -> None:
        self.slots: dict[int, Any] = {}
        self.count = 0
        self.changed: set[int] = set()

    def add(self, position: int, values: Array, draws: Tags) -> None:
        """Consider the elements from a position on. The `draws` for each depend on that alone."""
        uniform, numbers = draws.at(self.count + position, len(values))
        slots = np.where(numbers < UNLABELLED, numbers, uniform * (numbers + 1))
        for offset in (slots < UNLABELLED).nonzero()[0]:
            slot = int(slots[offset])
            self.slots[slot] = item(own_copy(values[offset : offset + 1]), 0)
            self.changed.add(slot)

    def elements(self) -> Array:
        """The sample."""
        return as_array([self.slots[slot] for slot in sorted(self.slots)])
