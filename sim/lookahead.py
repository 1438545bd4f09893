"""The lookahead channel: the actor from which a precognitive agent learns what is coming.

It shows nothing past its reach, or past the end of the stream or of the agent's run.
"""

import math
import sys
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import simpy

from poolstream.agents.elements import NOTHING, Array, Elements, as_array, join, own_copy
from poolstream.agents.episodes.watch import Watch
from poolstream.agents.errors import InputError, require_amount, require_count
from poolstream.agents.protocol import Observe, Peek
from poolstream.sim.actor import SLACK, Behaviour, Channel, spawn
from poolstream.sim.source.actor import Source

Forecast = Callable[[Array, Array, np.random.Generator], Any]

_FORECAST_AT_ONCE = 256
"""A search forecasts so many elements at a time, whatever blocks its test is shown."""

_MOST_COUNTED = 50_000
"""Elements are drawn to be counted, and beyond so many their mean number does as well."""


@dataclass(frozen=True)
class Foresight:
    """What a lookahead channel shows. By default that is the whole future, as it will be.

    Args:
        elements: How many elements ahead it reaches.
        seconds: How far ahead in time it reaches. With both, the nearer limit holds.
        forecast: `forecast(xs, leads, rng)` returns the xs as they are foreseen. A lead says how
            far ahead an element is: in seconds if `seconds` is given, and otherwise in elements,
            from 1. Each element is forecast once, when it is first seen. So looking again neither
            draws a second error nor gives the truth away.
    """

    elements: int | None = None
    seconds: float | None = None
    forecast: Forecast | None = None

    def __post_init__(self) -> None:
        if self.elements is not None:
            require_count("a reach in elements", self.elements, least=0)
        if self.seconds is not None:
            require_amount("a reach in seconds", self.seconds)
        if self.forecast is not None and not callable(self.forecast):
            raise InputError("forecast must be a function (xs, leads, rng)")


class Foreseen(Elements):
    """Coming elements, with the `times` at which they arrive and the numbers of their `feeds`."""

    __slots__ = ("feeds", "times")

    def __init__(self, elements: Elements, times: Array, feeds: Array):
        super().__init__(elements.catalogue, elements.tags, elements.index, elements.rows)
        self.times = times
        self.feeds = feeds

    def __getitem__(self, which: slice | Array) -> "Foreseen":
        return Foreseen(super().__getitem__(which), self.times[which], self.feeds[which])


class Glance(NamedTuple):
    """A message to the channel: serve a request with the elements from position `start` on.

    Args:
        request: The agent's request.
        start: The position of the next element to arrive.
        stop: The position at which the agent's run must end, or its own reach does.
        deadline: The time at which its run ends.
        reply: Gets what was found, how many elements were read, and when the last of them arrives.
    """

    request: Peek
    start: int
    stop: int
    deadline: float
    reply: Callable[[Foreseen, int, float], None]


class LookaheadChannel:
    """Reads ahead in a source for one agent, which sends to its `inbox`. That takes no time."""

    def __init__(
        self, env: simpy.Environment, source: Source, foresight: Foresight, rng: np.random.Generator
    ):
        self.inbox: Channel[Glance] = Channel(env)
        self._env = env
        self._source = source
        self._foresight = foresight
        self._rng = rng
        self._forecasts: deque[Foreseen] = deque()
        spawn(env, self._serve())

    def count_by(self, times: Array, start: int, stop: int) -> tuple[Array, bool]:
        """How many elements from `start` to before `stop` are in sight by each of some times.

        The times are in order. It also says whether those are all that will come by the last.
        """
        buffer = self._source.buffer
        stop = min(stop, start + self._most_ahead, start + _MOST_COUNTED)
        edges = np.minimum(times * (1 + SLACK), self._latest_in_sight)
        # In a period, all picks are due at one time.
        distinct, which = np.unique(edges, return_inverse=True)
        ends = [buffer.position_at(edge, start, stop) for edge in distinct.tolist()]
        is_all = times[-1] <= self._latest_in_sight and ends[-1] < stop
        return np.array(ends)[which] - start, bool(is_all)

    @property
    def _most_ahead(self) -> int:
        return sys.maxsize if self._foresight.elements is None else self._foresight.elements

    @property
    def _latest_in_sight(self) -> float:
        seconds = math.inf if self._foresight.seconds is None else self._foresight.seconds
        return (self._env.now + seconds) * (1 + SLACK)

    def _serve(self) -> Behaviour:
        while True:
            # A variable for the message would keep a finished run in memory.
            self._read((yield self.inbox.get()))

    def _read(self, glance: Glance) -> None:
        request = glance.request
        watch = Watch(Observe(request.n, request.where))
        stop = glance.stop
        enough = request.n if request.where is None else None
        for limit in (self._most_ahead, request.within, enough):
            if limit is not None:
                stop = min(stop, glance.start + limit)
        latest = min(glance.deadline, self._latest_in_sight)
        position = glance.start
        edge = self._env.now
        while position < stop and not watch.done:
            block = self._coming(position, stop, latest)
            if not len(block):
                break
            if self._foresight.forecast is not None:
                block = self._as_foreseen(block, self._foresight.forecast, glance.start)
            used = watch.advance(block[: self._source.block_size(watch)])
            position += used
            edge = block.times.item(used - 1)
        found = _joined(watch.kept) if watch.kept else self._nothing()
        glance.reply(found, watch.seen, edge)

    def _nothing(self) -> Foreseen:
        """An empty block, which still has the shape of the elements."""
        nothing = _joined([])
        chunk = self._source.buffer.chunk_from(0)
        if chunk is None:
            return nothing
        return Foreseen(chunk.elements[nothing.index], nothing.times, nothing.feeds)

    def _coming(self, position: int, stop: int, latest: float) -> Foreseen:
        """The true elements of one chunk, from a position to before `stop` and up to a time."""
        chunk = self._source.buffer.chunk_from(position)
        if chunk is None:
            return _joined([])
        in_time = int(chunk.times.searchsorted(latest, "right"))
        part = slice(position - chunk.start, min(stop - chunk.start, in_time))
        return Foreseen(chunk.elements[part], chunk.times[part], chunk.feeds[part])

    def _as_foreseen(self, true: Foreseen, forecast: Forecast, start: int) -> Foreseen:
        """The first of some elements as they were first foreseen. `start` is the next to arrive."""
        while self._forecasts and self._forecasts[0].index[-1] < start:
            self._forecasts.popleft()
        position = true.index.item(0)
        for earlier in self._forecasts:
            if position <= earlier.index[-1]:
                return earlier[position - earlier.index.item(0) :][: len(true)]
        true = true[:_FORECAST_AT_ONCE]
        leads = true.index - start + 1
        if self._foresight.seconds is not None:
            leads = np.maximum(true.times - self._env.now, 0)
        given = forecast(own_copy(true.values), leads, self._rng)
        xs = as_array(np.asarray(given) if np.isscalar(given) else given)
        if xs.shape != true.values.shape:
            raise InputError(f"a forecast of elements of shape {true.values.shape} has {xs.shape}")
        foreseen = Foreseen(Elements(xs, true.tags, true.index), true.times, true.feeds)
        self._remember(foreseen)
        return foreseen

    def _remember(self, foreseen: Foreseen) -> None:
        """Each peek may add only an element or two, and reads a few long blocks far quicker."""
        if self._forecasts and len(self._forecasts[-1]) < _FORECAST_AT_ONCE:
            foreseen = _joined([self._forecasts.pop(), foreseen])
        self._forecasts.append(foreseen)


def _joined(blocks: Sequence[Any]) -> Foreseen:
    """Copies, since a view of a chunk would lead an agent to the elements beyond it."""
    elements = join(blocks)[np.arange(sum(map(len, blocks)))]
    times = np.concatenate([NOTHING.tags, *(block.times for block in blocks)])
    feeds = np.concatenate([NOTHING.index, *(block.feeds for block in blocks)])
    return Foreseen(elements, times, feeds)
