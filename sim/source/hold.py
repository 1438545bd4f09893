"""The hold: elements stay selectable for a time after they arrive."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import simpy

from poolstream.agents.elements import NOTHING, Array, Elements
from poolstream.sim.actor import SLACK
from poolstream.sim.source.buffer import ChunkBuffer
from poolstream.sim.source.chunks import Chunk
from poolstream.sim.times import Times


def with_holds(chunks: Iterator[Chunk], hold: Times, rng: np.random.Generator) -> Iterator[Chunk]:
    """The chunks, with the time at which each element leaves."""
    for chunk in chunks:
        n = len(chunk.times)
        if hold.is_by_element:
            xs = map(chunk.elements.x, range(n))
            chunk.leaves = chunk.times + [hold.draw(rng, x) for x in xs]
        else:
            chunk.leaves = chunk.times + hold.draw_many(rng, n)
        chunk.last_to_leave = int(chunk.leaves.argmax())
        yield chunk


@dataclass(eq=False)
class Positions:
    """Some `positions` before `stop`, in order. It stands for a `range` where they have gaps."""

    positions: Array
    stop: int

    def __len__(self) -> int:
        return len(self.positions)

    def __contains__(self, position: int) -> bool:
        offset = self.positions.searchsorted(position)
        return bool(offset < len(self.positions) and self.positions[offset] == position)


class Hold:
    """Which of a source's elements have not left yet.

    Args:
        env: The simulation.
        buffer: The source's elements.
        seconds: How long every element stays, or None if that varies.

    Attributes:
        taken: The positions that agents have selected, if the source is exclusive.
    """

    def __init__(self, env: simpy.Environment, buffer: ChunkBuffer, seconds: float | None):
        self.taken: set[int] = set()
        self._env = env
        self._buffer = buffer
        self._seconds = seconds

    def positions(self, start: int, stop: int) -> range | Positions:
        """The positions from `start` to before `stop` that can still be selected."""
        now = self._env.now * (1 - SLACK)
        if self._seconds is not None and not self.taken:
            first = max(self._buffer.position_at(now - self._seconds, 0), start)
            return range(min(first, stop), stop)
        staying = [chunk.elements.index[chunk.leaves >= now] for chunk in self._buffer.chunks]
        positions = _between(np.concatenate([NOTHING.index, *staying]), start, stop)
        if self.taken:
            is_taken = np.fromiter(map(self.taken.__contains__, positions.tolist()), bool)
            positions = positions[~is_taken]
        return Positions(positions, stop)

    def newest_first(self, held: range | Positions) -> Iterator[Elements]:
        """Blocks of the elements at some held positions."""
        for chunk in self._buffer.chunks[::-1]:
            stop = min(held.stop, chunk.stop)
            if isinstance(held, Positions):
                yield chunk.elements[_between(held.positions, chunk.start, stop) - chunk.start]
            elif (first := max(chunk.start, held.start)) < stop:
                yield chunk.elements[first - chunk.start : stop - chunk.start]

    def find(self, position: int) -> Chunk | None:
        """The chunk of an element that has arrived, unless the element has left."""
        chunk = self._buffer.chunk_from(position)
        if chunk is None or position < chunk.start:
            return None
        if chunk.leaves.item(position - chunk.start) < self._env.now * (1 - SLACK):
            return None
        return chunk

    def departed(self, stop: int, selected: Iterable[int]) -> int | None:
        """How many elements before `stop` left unselected. None if there is no hold."""
        if self._seconds == 0:
            return None
        held = self.positions(0, stop)
        chosen = self.taken.union(selected)
        chosen_and_gone = sum(position < stop and position not in held for position in chosen)
        return stop - len(held) - chosen_and_gone


def _between(positions: Array, start: int, stop: int) -> Array:
    return positions[positions.searchsorted(start) : positions.searchsorted(stop)]
