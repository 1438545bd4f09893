"""Drawing a stream in chunks, and merging several streams by time.

The chunk sizes are part of what a seed means: changing them changes every result.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array, Elements, join
from poolstream.agents.errors import InputError
from poolstream.agents.seeds import Tape, generator
from poolstream.sim.source.arrivals import Arrivals, Poisson, Regular
from poolstream.sim.source.random_access import far_times
from poolstream.sim.source.streams import Sampler, Stream, Table

FIRST_CHUNK = 256
LARGEST_CHUNK = 8192
FAR = 65_000
"""Chunks from this position on need none before them; see `far`."""


@dataclass(frozen=True)
class Feed:
    """A stream and the times at which it arrives."""

    stream: Stream
    arrivals: Arrivals = field(default_factory=Regular)

    def __post_init__(self) -> None:
        if isinstance(self.stream, np.ndarray) or not hasattr(self.stream, "take"):
            raise InputError("the stream must be a Sampler(draw) or a Table(xs, ys)")
        if not hasattr(self.arrivals, "times"):
            raise InputError("arrivals must be Regular(rate), Poisson(rate) or Timestamps(seconds)")


@dataclass(eq=False)
class Span:
    """A chunk as sources and ports have it, without its responses.

    `leaves` are the last times at which its elements can be selected, if there is a hold.
    """

    start: int
    stop: int
    elements: Elements
    times: Array
    leaves: Array | None = None


class Chunk(NamedTuple):
    """The elements from position `start` to before `stop`, their responses and arrival times."""

    start: int
    stop: int
    elements: Elements
    ys: Array
    times: Array


def _start_of_time() -> float:
    return 0.0


def chunks(
    feeds: Sequence[Feed], seed: int, prefix: str = "", past: Callable[[], float] = _start_of_time
) -> Iterator[Chunk]:
    """Chunks of one feed that end before the time `past()` may be left out."""
    if len(feeds) == 1:
        return _drawn(feeds[0], seed, prefix, past)
    each = enumerate(feeds)
    return _merged([_drawn(feed, seed, f"{prefix}feed {i} ", _start_of_time) for i, feed in each])


def _drawn(feed: Feed, seed: int, prefix: str, past: Callable[[], float]) -> Iterator[Chunk]:
    elements, tags = generator(seed, prefix + "elements"), generator(seed, prefix + "tags")
    made: list[np.random.Generator] = []

    def clock() -> np.random.Generator:
        if not made:
            made.append(generator(seed, prefix + "arrivals"))
        return made[0]

    start, size, last = 0, FIRST_CHUNK, 0.0
    while len(times := feed.arrivals.times(clock, start, size, last)):
        values, ys, rows = feed.stream.take(elements, start, len(times))
        n = len(ys)
        if not n:
            return
        block = Elements(values, tags.random(n), np.arange(start, start + n), rows)
        yield Chunk(start, start + n, block, ys, times[:n])
        start, size, last = start + n, min(2 * size, LARGEST_CHUNK), times.item(n - 1)
        if start >= FAR and isinstance(feed.arrivals, Poisson | Regular) and _is_endless(feed):
            # A tag is the same as if all had been drawn, which is how a live run finds it too.
            draws, ties = Tape(elements), Tape(tags)
            for first, times in far_times(feed.arrivals, clock, start, size, last, past):
                values, ys, rows = feed.stream.take(draws.track(first), first, size)
                index = np.arange(first, first + size)
                block = Elements(values, ties.at(first - start).random(size), index, rows)
                yield Chunk(first, first + size, block, ys, times)


def _is_endless(feed: Feed) -> bool:
    stream = feed.stream
    return isinstance(stream, Sampler) or (isinstance(stream, Table) and not stream.in_order)


def _merged(feeds: list[Iterator[Chunk]]) -> Iterator[Chunk]:
    """Arrivals of all feeds by time. At equal times the earlier feed goes first."""
    pending = {feed: chunk for feed in feeds if (chunk := next(feed, None))}
    start = 0
    while pending:
        horizon = min(chunk.times[-1] for chunk in pending.values())
        due = []
        for feed, chunk in list(pending.items()):
            n = int(chunk.times.searchsorted(horizon, "right"))
            due.append(_part(chunk, slice(n)))
            rest = _part(chunk, slice(n, None)) if n < len(chunk.times) else next(feed, None)
            if rest is None:
                del pending[feed]
            else:
                pending[feed] = rest
        times = np.concatenate([part.times for part in due])
        order = times.argsort(kind="stable")
        elements = join([part.elements for part in due])[order]
        elements.index = np.arange(start, start + len(order))
        ys = np.concatenate([part.ys for part in due])
        yield Chunk(start, start + len(order), elements, ys[order], times[order])
        start += len(order)


def _part(chunk: Chunk, which: slice) -> Chunk:
    return Chunk(0, 0, chunk.elements[which], chunk.ys[which], chunk.times[which])
