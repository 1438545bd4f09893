"""The lookahead channel, through which a precognitive agent reads the coming elements."""

import math
from typing import NamedTuple

from poolstream.agents.elements import Elements
from poolstream.agents.episodes.watch import Watch
from poolstream.agents.protocol import Observe, Peek
from poolstream.sim.run import Ending
from poolstream.sim.source.actor import Source


class Glimpse(NamedTuple):
    """What one peek found.

    Attributes:
        elements: Those that passed its test.
        count: How many elements it read.
        edge: When the last of those will arrive.
        failure: Why it can never be met, if it cannot.
    """

    elements: Elements
    count: int  # type: ignore[assignment]
    edge: float | None
    failure: Ending | None


class LookaheadChannel:
    """Reads ahead in one source, at most `reach` elements if that is given. It takes no time."""

    def __init__(self, source: Source, reach: int | None):
        self.reach = reach
        self._source = source

    def is_past_reach(self, request: Peek) -> bool:
        """Whether a request could read further than the channel reaches."""
        span = request.within or math.inf
        if request.where is None:
            span = min(request.n, span)
        return self.reach is not None and span > self.reach

    def read(self, request: Peek, position: int, most: int) -> Glimpse:
        """Serve a request from a position on. Without its own limit, it fails after `most`."""
        watch = Watch(Observe(request.n, request.where, within=request.within))
        limit = position + (request.within or most)
        edge = None
        failure = None
        while not watch.done:
            chunk = self._source.buffer.chunk_from(position)
            if position >= limit:
                failure = Ending.CAP
                break
            if chunk is None:
                failure = Ending.STREAM if request.within is None else None
                break
            position = self._source.advance(watch, chunk, position, min(chunk.stop, limit))
            edge = chunk.time_of(position - 1)
        return Glimpse(watch.reply(), watch.seen, edge, failure)
