"""The driver's work with the source: which elements an agent sees, misses and may select."""

import math
from bisect import bisect_right
from collections.abc import Callable
from operator import attrgetter

import simpy

from poolstream.agents.elements import NOTHING, Array, Elements
from poolstream.agents.episodes.episode import Episode
from poolstream.agents.episodes.watch import Watch, recalled
from poolstream.agents.protocol import Observe, Recall
from poolstream.sim.actor import SLACK
from poolstream.sim.run import Ending
from poolstream.sim.source.actor import Scan, Source
from poolstream.sim.source.chunks import Chunk
from poolstream.sim.source.hold import Positions
from poolstream.sim.trace.recording import Recorder
from poolstream.sim.trace.score_sample import ScoreSample

_stop = attrgetter("stop")


class Observer:
    """An element is observed if it arrives while some request to observe is open.

    Args:
        env: The simulation.
        source: Where the elements come from.
        recorder: Counts the elements in the ledger, and writes them to the trace.
        cap: The most elements that the agent may observe.
        stores: Whether all that was observed can still be selected, as by a pool agent.

    Attributes:
        episode: The episode that it serves.
        give_up: Ends the run, when a request can never be met.
        deadline: The time after which it observes nothing.
    """

    episode: Episode
    give_up: Callable[[Ending], None]

    def __init__(
        self, env: simpy.Environment, source: Source, recorder: Recorder, cap: int, *, stores: bool
    ):
        self.deadline = math.inf
        self.env = env
        self.source = source
        self.recorder = recorder
        self._ledger = recorder.ledger
        self._cap = cap
        self._stores = stores
        self._rank = source.join()
        self._counted_until = env.now
        self._sampled_until = 0
        self._chunks: list[Chunk] = []
        self._open: list[Scan] = []
        if env.now and (earlier := source.buffer.position_at(env.now * (1 - SLACK), 0)):
            recorder.miss(env.now, env.now, earlier)

    @property
    def elements_left(self) -> int:
        """How many more elements the agent may observe."""
        return self._cap - self._ledger.observed

    def observe(self, request: Observe) -> Scan:
        """Send a request to the source. The scan fires unless the request fails."""
        self.catch_up()
        for earlier in list(self._open):
            if earlier.is_abandoned:
                self._withdraw(earlier)
        position = self._ledger.position
        limit = position + self.elements_left
        watch = Watch(request)
        scan = Scan(self.env, self._withdraw, watch, position, limit, self.deadline, self._scanned)
        scan.rank = self._rank
        scan.keeps_chunks = self._stores
        if request.scores is not None and self.recorder.trace.wants_scores:
            scan.sample = ScoreSample(
                request.scores, position, request.bar, stride=self.recorder.score_stride
            )
        self._counted_until = scan.asked
        self._open.append(scan)
        self.source.inbox.put(scan)
        return scan

    def held(self, oldest: int) -> range | Positions | None:
        """The positions from `oldest` on that can be selected; None if the source holds nothing."""
        if self.source.hold is None:
            return None
        self.catch_up()
        return self.source.held_elements.positions(oldest, self._ledger.position)

    def recall(self, request: Recall) -> Elements:
        """The newest held elements that pass a request's test."""
        held = self.held(request.start)
        return recalled(request, self.source.held_elements.newest_first(held)) if held else NOTHING

    def find_held(self, position: int) -> Elements:
        """One element if the source still holds it, and otherwise none."""
        self.catch_up()
        if self.source.hold is None or not 0 <= position < self._ledger.position:
            return NOTHING
        chunk = self.source.held_elements.find(position)
        if chunk is None:
            return NOTHING
        offset = position - chunk.start
        return chunk.elements[offset : offset + 1]

    def sample_held(self, scores: Callable[[Elements], Array]) -> None:
        """Give the trace some scores of the held elements that came since it last got any."""
        first = self._sampled_until
        self._sampled_until = self._ledger.position
        sample = ScoreSample(scores, first, stride=self.recorder.score_stride)
        for chunk in self.source.buffer.chunks:
            positions = chunk.elements.index
            is_new = (positions >= first) & (positions < self._sampled_until)
            is_wanted = is_new & (chunk.leaves >= self.env.now)
            if is_wanted.any():
                sample.add(chunk.elements[is_wanted], chunk.times[is_wanted])
        self.recorder.scores(sample)

    def chunk_of(self, position: int) -> Chunk:
        """The chunk of an element that is held, or that the agent has in hand."""
        if self.source.hold is not None and (chunk := self.source.held_elements.find(position)):
            return chunk
        return self._chunks[bisect_right(self._chunks, position, key=_stop)]

    def catch_up(self, now: float | None = None, before: float | None = None) -> None:
        """Count the elements that came `before` a time; by default, before this instant."""
        if now is None:
            now = self.env.now
        if before is None:
            before = now * (1 - SLACK)
        if before <= self._counted_until:
            return
        position = self._ledger.position
        count = self.source.buffer.position_at(before, position) - position
        if self._open:
            purpose = self._open[0].watch.request.purpose
            self.recorder.watch(self._counted_until, now, count, purpose)
        elif count:
            self.recorder.miss(self._counted_until, now, count)
        self._counted_until = now

    def stop_observing(self) -> None:
        """Cancel every open request to observe."""
        for scan in list(self._open):
            self._withdraw(scan)

    def _withdraw(self, scan: Scan) -> None:
        if scan in self._open:
            self.catch_up()
            scan.is_cancelled = True
            self._open.remove(scan)

    def _scanned(self, scan: Scan, failure: Ending | None) -> None:
        if scan.is_cancelled:
            return
        self._open.remove(scan)
        now = self.env.now
        count = max(scan.position - self._ledger.position, 0)
        self.recorder.watch(self._counted_until, now, count, scan.watch.request.purpose)
        if scan.sample is not None:
            self.recorder.scores(scan.sample)
        self._counted_until = now
        if failure is not None:
            self.give_up(failure)
            return
        elements = scan.watch.reply()
        self.episode.show(elements)
        self._chunks = self._chunks + scan.chunks if self._stores else scan.chunks
        scan.succeed(elements)
