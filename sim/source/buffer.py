"""The part of a stream that a source has at hand."""

import sys
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter

import simpy

from poolstream.sim.actor import SLACK
from poolstream.sim.source.chunks import Chunk

_stop = attrgetter("stop")


class ChunkBuffer:
    """Draws chunks when they are needed, and forgets those whose elements have all left.

    So it has two chunks at most, besides what peeks have reached and what the hold keeps.

    Attributes:
        chunks: Those that it has, oldest first.
        drawn: The position after the last element that it has drawn.
    """

    def __init__(self, env: simpy.Environment, coming: Iterator[Chunk]):
        self.chunks: list[Chunk] = []
        self.drawn = 0
        self._env = env
        self._coming = coming

    def chunk_from(self, position: int) -> Chunk | None:
        """The first chunk at hand that ends after a position; None past the stream's end."""
        chunks = self.chunks
        while position >= self.drawn:
            chunk = next(self._coming, None)
            if chunk is None:
                return None
            while chunks and chunks[0].has_left_before(self._env.now * (1 - 4 * SLACK)):
                del chunks[0]
            chunks.append(chunk)
            self.drawn = chunk.stop
        return chunks[bisect_right(chunks, position, key=_stop)]

    def close(self) -> None:
        """End the stream, and free its memory. Actors refer to each other, and are freed late."""
        self.chunks.clear()
        self._coming = iter(())

    def position_at(self, time: float, position: int, most: int = sys.maxsize) -> int:
        """The first element from `position` on that arrives at `time` or later, or else `most`."""
        while position < most and (chunk := self.chunk_from(position)):
            position = max(position, chunk.start)
            if chunk.times.item(position - chunk.start) < time:
                position = chunk.start + int(chunk.times.searchsorted(time))
            if position < chunk.stop:
                return min(position, most)
        return min(self.drawn, most)
