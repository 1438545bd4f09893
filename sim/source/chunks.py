"""Drawing a stream in chunks, and merging several streams by time.

The chunk sizes are part of what a seed means: changing them changes every result.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from poolstream.agents.elements import Array, Elements, item, join
from poolstream.agents.errors import InputError
from poolstream.agents.seeds import Tape, generator
from poolstream.sim.source.arrivals import ONE_A_SECOND, Arrivals, AtRate, Schedule
from poolstream.sim.source.random_access import times_after
from poolstream.sim.source.streams import Sampler, Stream, Table

_FIRST_CHUNK = 256
_LARGEST_CHUNK = 8192

_UNNAMED = np.broadcast_to(np.array(None), _LARGEST_CHUNK)
_FIRST_FEED = np.broadcast_to(1, _LARGEST_CHUNK)

RANDOM_ACCESS_FROM = 65_000
"""From this position on, a chunk of an endless stream can be drawn without those before it."""


@dataclass(frozen=True)
class Feed:
    """A stream and the times at which it arrives."""

    stream: Stream
    arrivals: Arrivals = ONE_A_SECOND

    def __post_init__(self) -> None:
        if isinstance(self.stream, np.ndarray) or not hasattr(self.stream, "take"):
            raise InputError("the stream must be a Sampler(draw) or a Table(xs, ys)")
        if not hasattr(self.arrivals, "times"):
            raise InputError("arrivals must be Regular(rate), Poisson(rate) or Timestamps(seconds)")

    @property
    def mean_rate(self) -> float:
        """Its arrivals a second. Those that have no stated rate are judged by the first ones."""
        if not isinstance(self.arrivals, AtRate):
            times = self.arrivals.times(lambda: np.random.default_rng(0), 0, 2000, 0.0)
            return len(times) / max(float(times.max(initial=0)), 1e-9)
        rate = self.arrivals.rate
        return rate.mean_rate if isinstance(rate, Schedule) else rate


class Chunk:
    """The elements from position `start` to before `stop`.

    Attributes:
        ys: Their responses, until an `AnswerKey` takes them.
        times: When they arrive.
        leaves: The last times at which they can be selected.
        last_to_leave: The offset of the greatest of those.
        feeds: The number of each one's feed, from 1.
        items: What each one is called, if it is a table's row; see `Table`.
    """

    def __init__(
        self, start: int, elements: Elements, ys: Array, times: Array, feeds: Array, items: Array
    ):
        self.start = start
        self.stop = start + len(times)
        self.elements = elements
        self.ys = ys
        self.times = self.leaves = times
        self.last_to_leave = -1
        self.feeds = feeds
        self.items = items

    def __getitem__(self, part: slice) -> "Chunk":
        """Some of the elements, counted from the same start."""
        fields = (self.ys, self.times, self.feeds, self.items)
        return Chunk(self.start, self.elements[part], *(field[part] for field in fields))

    def time_of(self, position: int) -> float:
        """When one of its elements arrives."""
        return float(self.times.item(position - self.start))

    def has_left_before(self, time: float) -> bool:
        """Whether none of its elements can be selected from that time on."""
        return bool(self.leaves.item(self.last_to_leave) < time)


class AnswerKey:
    """The responses to a world's elements. Only oracles read it, so no agent sees one for free.

    A chunk's responses are kept for as long as anything refers to the chunk.
    """

    def __init__(self) -> None:
        self._responses: WeakKeyDictionary[Chunk, Array] = WeakKeyDictionary()

    def withhold(self, chunk: Chunk) -> None:
        """Take the responses out of a chunk."""
        self._responses[chunk] = chunk.ys
        del chunk.ys

    def response(self, chunk: Chunk, position: int) -> Any:
        """The response to the element at a position."""
        return item(self._responses[chunk], position - chunk.start)


def chunks(
    feeds: Sequence[Feed], seed: int, prefix: str = "", past: Callable[[], float] = lambda: 0.0
) -> Iterator[Chunk]:
    """The stream of some feeds, whose generators are named with `prefix`.

    Nobody can see or select an element that came before the time `past()`, so a single feed may
    leave out the chunks that end before it.
    """
    if len(feeds) == 1:
        return _drawn(feeds[0], seed, prefix, past)
    return _merged([chunks([feed], seed, f"{prefix}feed {i} ") for i, feed in enumerate(feeds)])


def _drawn(feed: Feed, seed: int, prefix: str, past: Callable[[], float]) -> Iterator[Chunk]:
    element_rng = generator(seed, prefix + "elements")
    tag_rng = generator(seed, prefix + "tags")
    arrival_rng = cache(lambda: generator(seed, prefix + "arrivals"))
    start = 0
    size = _FIRST_CHUNK
    last = 0.0
    while len(times := feed.arrivals.times(arrival_rng, start, size, last)):
        chunk = _chunk(feed.stream, start, times, element_rng, tag_rng)
        if chunk.stop == start:
            return
        start = chunk.stop
        size = min(2 * size, _LARGEST_CHUNK)
        last = chunk.times.item(-1)
        yield chunk
        if start >= RANDOM_ACCESS_FROM and isinstance(feed.arrivals, AtRate) and _is_endless(feed):
            # A tag is the same as if all had been drawn, which is how a live run finds it too.
            draws = Tape(element_rng)
            tags = Tape(tag_rng)
            for first, times in times_after(feed.arrivals, arrival_rng, start, size, last, past):
                yield _chunk(feed.stream, first, times, draws.track(first), tags.at(first - start))


def _chunk(
    stream: Stream, start: int, times: Array, rng: np.random.Generator, tags: np.random.Generator
) -> Chunk:
    """An element for each of the times, or fewer where the stream ends."""
    items = _UNNAMED
    if isinstance(stream, Table):
        which = stream.choose(rng, start, len(times))
        values, ys, rows = stream.rows(which)
        items = stream.names[which]
    else:
        values, ys, rows = stream.take(rng, start, len(times))
    n = len(ys)
    elements = Elements(values, tags.random(n), np.arange(start, start + n), rows)
    return Chunk(start, elements, ys, times[:n], _FIRST_FEED[:n], items[:n])


def ending_at(horizon: int, drawn: Iterator[Chunk]) -> Iterator[Chunk]:
    """Exactly the first `horizon` elements of a stream."""
    count = 0
    for chunk in drawn:
        yield chunk[: horizon - chunk.start]
        count = chunk.stop
        if count >= horizon:
            return
    raise InputError(f"the horizon is {horizon:,}, but the stream has only {count:,} elements")


def _is_endless(feed: Feed) -> bool:
    stream = feed.stream
    return isinstance(stream, Sampler) or (isinstance(stream, Table) and not stream.in_order)


def _merged(feeds: list[Iterator[Chunk]]) -> Iterator[Chunk]:
    """Arrivals of all feeds by time. At equal times the earlier feed goes first."""
    pending = {feed: chunk for feed in feeds if (chunk := next(feed, None))}
    numbers = {feed: number for number, feed in enumerate(feeds, start=1)}
    shapes = [chunk.elements.catalogue.shape[1:] for chunk in pending.values()]
    if len(set(shapes)) > 1:
        raise InputError(f"the feeds of a source need elements of one shape, not {shapes}")
    start = 0
    while pending:
        drawn_until = min(chunk.times[-1] for chunk in pending.values())
        due = []
        for feed, chunk in list(pending.items()):
            n = int(chunk.times.searchsorted(drawn_until, "right"))
            due.append(chunk[:n])
            due[-1].feeds = np.full(n, numbers[feed])
            if n < len(chunk.times):
                pending[feed] = chunk[n:]
            elif following := next(feed, None):
                pending[feed] = following
            else:
                del pending[feed]
        times = np.concatenate([part.times for part in due])
        ys = _unconverted([part.ys for part in due])
        order = times.argsort(kind="stable")
        elements = join([part.elements for part in due])[order]
        elements.index = np.arange(start, start + len(order))
        numbered = np.concatenate([part.feeds for part in due])
        items = np.concatenate([part.items.astype(object) for part in due])
        yield Chunk(start, elements, ys[order], times[order], numbered[order], items[order])
        start += len(order)


def _unconverted(parts: list[Array]) -> Array:
    """Responses as one array. numpy alone would turn one feed's into the type of another's."""
    if len({(part.dtype, part.shape[1:]) for part in parts}) == 1:
        return np.concatenate(parts)
    each = (item(part, offset) for part in parts for offset in range(len(part)))
    return np.fromiter(each, object)
