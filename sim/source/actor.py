"""The source actor. It answers requests by scanning ahead, so events grow with chunks.

It holds the chunks that have not wholly gone by. A scan stops at the end of a chunk until the
clock gets there, so that is two chunks at most, besides what peeks have reached and the hold
keeps. An exclusive source cannot scan ahead, since another agent may take any element, and so
spends events on each.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np
import simpy

from poolstream.agents.elements import Array, Elements, item
from poolstream.agents.episodes.watch import Watch
from poolstream.sim.actor import SLACK, Behaviour, spawn
from poolstream.sim.channel import Channel
from poolstream.sim.run import Ending
from poolstream.sim.source.chunks import Feed, Span
from poolstream.sim.times import Times
from poolstream.sim.trace.score_sample import Passing

SMALLEST_SCAN = 32
_stop = attrgetter("stop")


@dataclass(slots=True, eq=False)
class Scan:
    """A message to the source: advance `watch` from `position`, then call `reply`.

    `reply` gets the reason why the request cannot be met, or None. A scan never passes position
    `limit` or time `deadline`; at the deadline the port closes itself.
    On an exclusive source, agents of lower `rank` see an element first.
    """

    watch: Watch
    position: int
    limit: float
    deadline: float
    reply: Callable[["Scan", Ending | None], None]
    rank: int
    visited: list[Span] = field(default_factory=list)
    keeps_chunks: bool = False
    is_cancelled: bool = False
    passing: Passing | None = None


class Present:
    """The `positions` before `stop` that can be selected, where they are not a range."""

    def __init__(self, positions: Array, stop: int):
        self.positions, self.stop = positions, stop

    def __len__(self) -> int:
        return len(self.positions)

    def __contains__(self, position: object) -> bool:
        return position in self.positions


class _Turn(simpy.Event):
    """Fires at this instant, after all else that does, and after turns of a lower rank."""

    def __init__(self, env: simpy.Environment, rank: int):
        super().__init__(env)
        self._ok, self._value = True, None
        env.schedule(self, simpy.events.EventPriority(simpy.events.NORMAL + 1 + rank))


class Source:
    def __init__(
        self,
        env: simpy.Environment,
        name: str,
        feeds: Sequence[Feed],
        chunks: Iterator[Span],
        scan_block: int | None,
        hold: Times | None,
        is_exclusive: bool,
    ):
        self.name, self.feeds, self.hold, self.is_exclusive = name, feeds, hold, is_exclusive
        self.agents = 0
        self._taken: set[int] = set()
        self._arrivals: dict[int, simpy.Timeout] = {}
        self.inbox: Channel[Scan] = Channel(env)
        self._env = env
        self._origin = env.now
        self._chunks = chunks
        self._held: list[Span] = []
        self._drawn = 0
        self._scan_block = scan_block
        spawn(env, self._serve())

    def __repr__(self) -> str:
        return f"<Source {self.name!r}: {self._drawn:,} elements drawn>"

    def join(self) -> int:
        """The rank of a new agent."""
        self.agents += 1
        return self.agents - 1

    def take(self, position: int) -> bool:
        """Whether an element that an agent selects is there for it."""
        is_there = position not in self._taken
        if self.is_exclusive:
            self._taken.add(position)
        return is_there

    def position_at(self, time: float, position: int) -> int:
        """The first element from `position` on that arrives at `time` or later."""
        time -= self._origin
        while (chunk := self.chunk_from(position)) is not None:
            position = max(position, chunk.start)
            if chunk.times.item(position - chunk.start) >= time:
                return position
            position = chunk.start + int(chunk.times.searchsorted(time))
            if position < chunk.stop:
                return position
        return self._drawn

    def time_of(self, chunk: Span, position: int) -> float:
        return float(self._origin + chunk.times.item(position - chunk.start))

    def held(self, start: int, stop: int) -> range | Present:
        """The positions from `start` to before `stop` that can still be selected."""
        assert self.hold is not None
        now = self._env.now * (1 - SLACK)
        if self.hold.fixed is not None and not self._taken:
            first = max(self.position_at(now - self.hold.fixed, 0), start)
            return range(min(first, stop), stop)
        here = [c.elements.index[self._leaves(c) >= now - self._origin] for c in self._held]
        positions = np.concatenate([[stop], *here])
        if self._taken:
            positions = positions[~np.isin(positions, list(self._taken))]
        return Present(positions[(positions >= start) & (positions < stop)], stop)

    def newest_first(self, held: range | Present) -> Iterator[Elements]:
        """Blocks of the elements at some held positions."""
        for chunk in self._held[::-1]:
            stop = min(held.stop, chunk.stop)
            if isinstance(held, Present):
                positions = held.positions[
                    (held.positions >= chunk.start) & (held.positions < stop)
                ]
                yield chunk.elements[positions - chunk.start]
            elif (first := max(chunk.start, held.start)) < stop:
                yield chunk.elements[first - chunk.start : stop - chunk.start]

    def find(self, position: int) -> tuple[Span, Elements] | None:
        """An element that has arrived and its chunk, unless its hold is over."""
        chunk = self.chunk_from(position)
        if chunk is None or (offset := position - chunk.start) < 0:
            return None
        is_held = self._leaves(chunk).item(offset) >= self._env.now * (1 - SLACK) - self._origin
        return (chunk, chunk.elements[offset : offset + 1]) if is_held else None

    def departed(self, stop: int, selected: Iterable[int]) -> int | None:
        """How many elements before `stop` left unselected at the end of their hold."""
        if self.hold is None:
            return None
        held = self.held(0, stop)
        return stop - len(held) - sum(p < stop and p not in held for p in {*selected, *self._taken})

    def _leaves(self, chunk: Span) -> Array:
        return chunk.times[-1:] if chunk.leaves is None else chunk.leaves

    def _serve(self) -> Behaviour:
        while True:
            self._scan((yield self.inbox.get()))

    def _scan(self, scan: Scan) -> None:
        watch = scan.watch
        while not (watch.done or scan.is_cancelled):
            if scan.position >= scan.limit:
                return self._reply(scan, Ending.CAP)
            chunk = self.chunk_from(scan.position)
            if chunk is None:
                return self._reply(scan, Ending.STREAM)
            stop = int(min(chunk.stop, scan.limit))
            if scan.deadline < self.time_of(chunk, stop - 1):
                stop = self.position_at(math.nextafter(scan.deadline, math.inf), scan.position)
                if stop == scan.position:
                    return None
            if not scan.keeps_chunks:
                scan.visited.clear()
            scan.visited.append(chunk)
            if self.is_exclusive:
                return self._queue_for(scan, chunk)
            scan.position = self.advance(watch, chunk, scan.position, stop, scan.passing)
            if not watch.done:
                self._arrival(scan).callbacks.append(lambda _: self._scan(scan))
                return None
        return None if scan.is_cancelled else self._reply(scan, None)

    def _queue_for(self, scan: Scan, chunk: Span) -> None:
        """Show a scan its next element once that has come, unless it is taken by then."""
        position = scan.position

        def show(_: object) -> None:
            self._arrivals.pop(position, None)
            if position in self._taken:
                scan.position += scan.watch.skip(1)
            elif not scan.is_cancelled:
                scan.position = self.advance(
                    scan.watch, chunk, position, position + 1, scan.passing
                )
            if scan.watch.done:
                scan.reply(scan, None)
            else:
                self._scan(scan)

        # Scans share one event, since rounding could put their own in any order.
        if position not in self._arrivals or self._arrivals[position].processed:
            delay = max(self.time_of(chunk, position) - self._env.now, 0.0)
            self._arrivals[position] = self._env.timeout(delay)
        self._arrivals[position].callbacks.append(
            lambda _: _Turn(self._env, scan.rank).callbacks.append(show)
        )

    def advance(
        self, watch: Watch, chunk: Span, position: int, stop: int, passing: Passing | None = None
    ) -> int:
        """Show a watch a chunk's elements from `position` to at most `stop`. Returns the next."""
        request = watch.request
        while position < stop and not watch.done:
            # Growing with the wait bounds the work spent past the match by the work before it.
            size = self._scan_block or max(
                request.n + request.n // 16, request.expect, watch.seen, SMALLEST_SCAN
            )
            offset = position - chunk.start
            block = chunk.elements[offset : min(offset + size, stop - chunk.start)]
            used = watch.advance(block)
            position += used
            if passing is not None:
                passing.add(block[:used], self._origin + chunk.times[offset : offset + used])
        return position

    def _reply(self, scan: Scan, reason: Ending | None) -> None:
        if reason:
            scan.reply(scan, reason)
        else:
            self._arrival(scan).callbacks.append(lambda _: scan.reply(scan, None))

    def _arrival(self, scan: Scan) -> simpy.Timeout:
        """The moment at which the last element scanned arrives."""
        time = self.time_of(scan.visited[-1], scan.position - 1)
        return simpy.Timeout(self._env, max(time - self._env.now, 0.0))

    def chunk_from(self, position: int) -> Span | None:
        """The first chunk still held that ends after a position; None past the stream's end."""
        held = self._held
        while position >= self._drawn:
            chunk = next(self._chunks, None)
            if chunk is None:
                return None
            past = self._env.now * (1 - 4 * SLACK) - self._origin
            while held and self._leaves(held[0]).max() < past:
                del held[0]
            held.append(chunk)
            self._drawn = chunk.stop
        return held[bisect_right(held, position, key=_stop)]


def with_holds(chunks: Iterator[Span], hold: Times, rng: np.random.Generator) -> Iterator[Span]:
    """The chunks, with the time at which each element leaves."""
    for chunk in chunks:
        n, xs = len(chunk.times), chunk.elements.xs
        if hold.is_by_element:
            chunk.leaves = chunk.times + [hold.draw(rng, item(xs, offset)) for offset in range(n)]
        else:
            chunk.leaves = chunk.times + hold.draw_many(rng, n)
        yield chunk
