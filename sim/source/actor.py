"""The source actor. It answers requests by scanning ahead, so events grow with chunks.

A scan stops at the end of a chunk until the clock gets there. It goes one element at a time on an
exclusive source, where another agent may take any element, and if its request has a `wake`.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import simpy

from poolstream.agents.episodes.watch import Watch
from poolstream.agents.seeds import generator
from poolstream.sim.actor import SLACK, Behaviour, Channel, Request, Turn, spawn
from poolstream.sim.run import Ending
from poolstream.sim.source.buffer import ChunkBuffer
from poolstream.sim.source.chunks import AnswerKey, Chunk, Feed, chunks, ending_at
from poolstream.sim.source.hold import Hold, with_holds
from poolstream.sim.times import Times
from poolstream.sim.trace.score_sample import ScoreSample

_USUAL_BLOCK = 32


class Scan(Request):
    """A message to the source: show `watch` the elements from `position` on, then call `reply`.

    Args:
        env: The simulation.
        withdraw: Is called if the agent cancels it.
        watch: The state of the agent's request.
        position: The next element to show. The source moves it on.
        limit: The position at which the request fails.
        deadline: No later element is shown, and no reply comes, as the port closes itself then.
        reply: Gets the scan, and the reason why it cannot be met or None.

    Attributes:
        chunks: The chunk of the last element shown, or with `keeps_chunks` those of all.
        rank: On an exclusive source, agents of lower rank see an element first.
        sample: Gets the elements that were shown, if the trace wants their scores.
    """

    def __init__(
        self,
        env: simpy.Environment,
        withdraw: Callable[["Scan"], None],
        watch: Watch,
        position: int,
        limit: int,
        deadline: float,
        reply: Callable[["Scan", Ending | None], None],
    ):
        Request.__init__(self, env, withdraw)
        self.watch = watch
        self.position = position
        self.limit = limit
        self.deadline = deadline
        self.reply = reply
        self.chunks: list[Chunk] = []
        self.keeps_chunks = False
        self.rank = 0
        self.sample: ScoreSample | None = None
        self.is_cancelled = False


class Source:
    """Feeds at work in a world; see `World.source`.

    Attributes:
        inbox: Where agents send their scans.
        hold: How long an element stays selectable, or None if only the latest is.
        horizon: How many elements will come, if agents know that.
        buffer: The elements that it has drawn.
        held_elements: Those of them that can still be selected.
        agents: How many agents watch it.
        origin: The time from which its arrivals are counted.
    """

    def __init__(
        self,
        env: simpy.Environment,
        name: str,
        feeds: Sequence[Feed],
        key: AnswerKey,
        seed: int,
        hold: Times,
        is_exclusive: bool,
        scan_block: int | None,
        horizon: int | None,
    ):
        self.horizon = horizon
        self.name = name
        self.feeds = feeds
        self.hold = None if hold.fixed == 0 else hold
        self.is_exclusive = is_exclusive
        self.agents = 0
        self.origin = env.now
        self.inbox: Channel[Scan] = Channel(env)
        self._env = env
        self._scan_block = scan_block
        self._arrivals: dict[int, simpy.Timeout] = {}
        self.buffer = ChunkBuffer(env, self._draw(key, seed, hold, origin=env.now))
        self.held_elements = Hold(env, self.buffer, hold.fixed)
        spawn(env, self._serve())

    def __repr__(self) -> str:
        return f"<Source {self.name!r}: {self.buffer.drawn:,} elements drawn>"

    def join(self) -> int:
        """Count a new agent, and give its rank."""
        self.agents += 1
        return self.agents - 1

    def take(self, position: int) -> bool:
        """Whether an element that an agent selects is there for it."""
        taken = self.held_elements.taken
        is_there = position not in taken
        if self.is_exclusive:
            taken.add(position)
        return is_there

    def block_size(self, watch: Watch) -> int:
        """How many elements to show a request next.

        Growing with the wait bounds the work spent past the match by the work before it.
        """
        request = watch.request
        if self._scan_block:
            return self._scan_block
        if request.where is None:
            return request.n
        smallest = min(4 * request.expect or _USUAL_BLOCK, _USUAL_BLOCK)
        return max(request.n + request.n // 16, request.expect, watch.seen, smallest)

    def _draw(self, key: AnswerKey, seed: int, hold: Times, origin: float) -> Iterator[Chunk]:
        """The stream without its responses, and with its times counted from `origin`."""
        prefix = "" if self.name == "source" else f"{self.name} "
        longest = math.inf if hold.fixed is None else hold.fixed

        def past() -> float:
            return max(self._env.now * (1 - 4 * SLACK) - origin - longest, 0.0)

        drawn = chunks(self.feeds, seed, prefix, past)
        if self.horizon is not None:
            drawn = ending_at(self.horizon, chunks(self.feeds, seed, prefix))
        if self.hold:
            drawn = with_holds(drawn, hold, generator(seed, f"{prefix}holds"))
        for chunk in drawn:
            key.withhold(chunk)
            if origin:
                chunk.times = origin + chunk.times
                chunk.leaves = origin + chunk.leaves
            yield chunk

    def _serve(self) -> Behaviour:
        while True:
            # A variable for the scan would keep a finished run in memory.
            self._scan((yield self.inbox.get()))

    def _scan(self, scan: Scan) -> None:
        """Take a scan as far as it can go at once, and go on when the clock has got there."""
        if scan.is_cancelled:
            return
        if scan.position >= scan.limit:
            scan.reply(scan, Ending.CAP)
            return
        chunk = self.buffer.chunk_from(scan.position)
        if chunk is None:
            scan.reply(scan, Ending.STREAM)
            return
        stop = min(chunk.stop, scan.limit)
        if scan.deadline < math.inf and scan.deadline < chunk.time_of(stop - 1):
            stop = self.buffer.position_at(math.nextafter(scan.deadline, math.inf), scan.position)
            if stop == scan.position:
                return
        if not scan.keeps_chunks:
            scan.chunks.clear()
        scan.chunks.append(chunk)
        if self.is_exclusive or scan.watch.request.wake is not None:
            spawn(self._env, self._one_by_one(scan, chunk, stop))
        else:
            self._advance(scan, chunk, stop)
            self._arrival(chunk, scan.position - 1).callbacks.append(lambda _: self._go_on(scan))

    def _go_on(self, scan: Scan) -> None:
        if scan.watch.done:
            scan.reply(scan, None)
        else:
            self._scan(scan)

    def _advance(self, scan: Scan, chunk: Chunk, stop: int) -> None:
        """Show a scan a chunk's elements, up to at most the position `stop`."""
        watch = scan.watch
        while scan.position < stop and not watch.done:
            offset = scan.position - chunk.start
            size = min(self.block_size(watch), stop - scan.position)
            block = chunk.elements[offset : offset + size]
            used = watch.advance(block)
            scan.position += used
            if scan.sample is not None:
                scan.sample.add(block[:used], chunk.times[offset : offset + used])

    def _one_by_one(self, scan: Scan, chunk: Chunk, stop: int) -> Behaviour:
        """Show a scan each element once it has come, unless it is taken or `wake` refuses it."""
        wake = scan.watch.request.wake
        taken = self.held_elements.taken
        while scan.position < stop and not scan.watch.done:
            position = scan.position
            if self.is_exclusive:
                # Scans share one event, since rounding could put their own in any order.
                if position not in self._arrivals:
                    self._arrivals[position] = self._arrival(chunk, position)
                yield self._arrivals[position]
                self._arrivals.pop(position, None)
                yield Turn(self._env, scan.rank)
            else:
                yield self._arrival(chunk, position)
            if scan.is_cancelled:
                return
            if position in taken or (wake and not wake(chunk.elements.x(position - chunk.start))):
                scan.position += scan.watch.skip(1)
            else:
                self._advance(scan, chunk, position + 1)
        self._go_on(scan)

    def _arrival(self, chunk: Chunk, position: int) -> simpy.Timeout:
        delay = chunk.times.item(position - chunk.start) - self._env.now
        return simpy.Timeout(self._env, delay if delay > 0 else 0.0)
