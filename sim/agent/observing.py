"""The source's side of a port: which elements an agent sees, misses and may select."""

import math
from bisect import bisect_right
from collections.abc import Callable

import simpy

from poolstream.agents.elements import NOTHING, Elements
from poolstream.agents.episodes.watch import Watch, recalled
from poolstream.agents.protocol import Observe, Recall
from poolstream.sim.actor import SLACK
from poolstream.sim.agent.request import Request
from poolstream.sim.run import Ending
from poolstream.sim.source.actor import Present, Scan, Source
from poolstream.sim.source.chunks import Span
from poolstream.sim.trace.recording import Recorder
from poolstream.sim.trace.score_sample import Passing


class Attention:
    """An element is observed if it arrives while some request to observe is open.

    `give_up` is called when a request can never be met. With `stores`, all that was observed can
    still be selected.
    """

    def __init__(
        self,
        env: simpy.Environment,
        source: Source,
        log: Recorder,
        cap: int,
        give_up: Callable[[Ending], None],
        *,
        stores: bool,
    ):
        self.deadline = math.inf
        self._env, self._source, self._log, self._ledger = env, source, log, log.ledger
        self._cap, self._give_up, self._stores = cap, give_up, stores
        self._rank = source.join()
        self._attended = env.now
        self._chunks: list[Span] = []
        self._scans: dict[Scan, Request] = {}

    def ask(self, request: Observe, *, peek: bool = False) -> Request:
        self.catch_up()
        if self._scans:
            self._scans_end(lambda event: event.is_abandoned)
        self._attended, position = self._env.now, self._ledger.position
        limit = position + self._cap - self._ledger.observed
        if peek and request.within is not None:
            limit = position + request.within
        deadline = math.inf if peek else self.deadline
        scan = Scan(Watch(request), position, limit, deadline, self._scanned, self._rank, peek)
        scan.keeps_chunks = self._stores
        if request.scores is not None and self._log.wants_scores:
            scan.passing = Passing(request.scores, position)
        event = self._scans[scan] = Request(self._env, self._withdraw)
        self._source.inbox.put(scan)
        return event

    def held(self) -> range | Present | None:
        if self._source.hold is None:
            return None
        self.catch_up()
        return self._source.held(self._ledger.position)

    def recall(self, request: Recall) -> Elements:
        held = self.held()
        return (
            recalled(request, self._source.newest_first(held, request.start)) if held else NOTHING
        )

    def find(self, position: int) -> tuple[Span, Elements] | None:
        """An element and its chunk, if the source still holds it."""
        if self._source.hold is None or not 0 <= position < self._ledger.position:
            return None
        return self._source.find(position)

    def chunk_of(self, position: int) -> Span:
        """For an element that the agent has in hand."""
        return self._chunks[bisect_right(self._chunks, position, key=lambda chunk: chunk.stop)]

    def catch_up(self, now: float | None = None, before: float | None = None) -> None:
        """Count the elements that have arrived, up to those of this instant or of `before`."""
        now = self._env.now if now is None else now
        before = now * (1 - SLACK) if before is None else before
        if before > self._attended:
            position = self._ledger.position
            count = self._source.position_at(before, position) - position
            if self._scans:
                purpose = next(iter(self._scans)).watch.request.purpose
                self._log.watch(self._attended, now, count, purpose)
            elif count:
                self._log.miss(self._attended, now, count)
            self._attended = now

    def stop(self) -> None:
        """Cancel every open request."""
        if self._scans:
            self.catch_up()
            self._scans_end(lambda _: True)

    def close(self) -> None:
        """Stop for good."""
        self.stop()
        del self._give_up  # It refers to the port; see `Port._close`.

    def _withdraw(self, request: Request) -> None:
        if self._scans:
            self.catch_up()
            self._scans_end(lambda event: event is request)

    def _scans_end(self, which: Callable[[Request], bool]) -> None:
        for scan, event in list(self._scans.items()):
            if which(event):
                scan.is_cancelled = True
                del self._scans[scan]

    def _scanned(self, scan: Scan, reason: Ending | None) -> None:
        event, now = self._scans.pop(scan, None), self._env.now
        if event is None:
            return
        if scan.peek:
            edge = (
                self._source.time_of(scan.visited[-1], scan.position - 1) if scan.visited else now
            )
            self._log.peek(now, edge, scan.watch.seen)
        else:
            count = max(scan.position - self._ledger.position, 0)
            self._log.watch(self._attended, now, count, scan.watch.request.purpose)
            if scan.passing is not None:
                self._log.scores(scan.passing)
            self._attended = now
        if reason is not None:
            self._give_up(reason)
            return
        elements = scan.watch.reply()
        if not scan.peek:
            self._ledger.show(elements)
            self._chunks = self._chunks + scan.visited if self._stores else scan.visited
        event.succeed(elements)
