"""The simulator's driver of an episode: it turns requests into messages to the other actors."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import simpy

from poolstream.agents.agent import Agent, Setting
from poolstream.agents.elements import Elements
from poolstream.agents.ledger import Ticket
from poolstream.agents.protocol import (
    Attempt,
    Keep,
    Note,
    Outlook,
    Peek,
    Remark,
    Sample,
    Select,
)
from poolstream.sim.actor import SLACK, Request
from poolstream.sim.agent.observing import Observer
from poolstream.sim.agent.outlook import Prospects, offers_for
from poolstream.sim.agent.responses import OracleLink
from poolstream.sim.lookahead import Glance, LookaheadChannel
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.source.actor import Source
from poolstream.sim.trace.recording import Recorder


class SimulatedDriver(Observer):
    """A `Driver` whose requests that take time return SimPy events.

    Attributes:
        route: The oracles that selections pass, in turn.
        prospects: What the agent may know of the time ahead.
        acceptances: How many it needs, if its budget counts only those.
    """

    prospects: Prospects
    acceptances: int | None = None

    def __init__(
        self,
        env: simpy.Environment,
        agent: Agent,
        source: Source,
        desks: Sequence[Desk],
        recorder: Recorder,
        cap: int,
        lookahead: LookaheadChannel | None,
    ):
        super().__init__(env, source, recorder, cap, stores=agent.setting is Setting.POOL)
        self.route: Sequence[Desk] = tuple(desks)
        self.oracle_link = OracleLink(env, recorder, desks)
        self._lookahead = lookahead

    @property
    def now(self) -> float:
        return self.env.now

    def peek(self, request: Peek) -> Request:
        if self._lookahead is None:
            raise self.episode.fault(
                'peeked, but has no lookahead channel; give it setting = "precognitive"'
            )
        self.catch_up()
        event = Request(self.env, withdraw=lambda request: None)

        def reply(found: Elements, count: int, edge: float) -> None:
            self.recorder.peek(self.now, edge, count)
            event.succeed(found)

        glance = Glance(request, self._ledger.position, self._end_of_reach, self.deadline, reply)
        self._lookahead.inbox.put(glance)
        return event

    @property
    def _end_of_reach(self) -> int:
        """The first position that the agent's own reach, or its cap, keeps out of its sight."""
        reach = self.episode.agent.reach
        most = self.elements_left if reach is None else min(self.elements_left, reach)
        return self._ledger.position + most

    def wait(self, tickets: Sequence[int]) -> Request:
        return self.oracle_link.wait(tickets)

    def outlook(self, picks: int) -> Outlook | None:
        if self.acceptances is not None:
            accepted = len(self.oracle_link.accepted)
            picks = offers_for(self.acceptances - accepted, self.route[0].oracle)
        self.catch_up()
        position = self._ledger.position
        in_sight = None
        if self._lookahead is not None:
            in_sight = partial(self._lookahead.count_by, start=position, stop=self._end_of_reach)
        return self.prospects.outlook(self.now, position, picks, in_sight)

    def sample(self, request: Sample) -> Elements:
        return self.prospects.sample(self.now, request.n, np.random.default_rng(request.seed))

    def selected(self, ticket: Ticket, request: Select) -> None:
        position = ticket.position
        chunk = self.chunk_of(position)
        now = self.env.now
        age = now - chunk.time_of(position)
        if age <= now * SLACK:
            age = 0.0
        elif request.scores is not None and self.recorder.trace.wants_scores:
            self.sample_held(request.scores)
        item = chunk.items.item(position - chunk.start)
        feed = chunk.feeds.item(position - chunk.start)
        self.recorder.select(now, self.route[0].name, ticket, request, age, item, feed)
        self.oracle_link.send(ticket, chunk, self.route, is_taken=not self.source.take(position))
        if not request.tentative:
            self.oracle_link.keep(ticket.ticket)

    def notice(self, request: Remark) -> None:
        match request:
            case Keep(ticket):
                self.recorder.keep(self.now, ticket)
                self.oracle_link.keep(ticket)
            case Note(text):
                self.recorder.note(self.now, text)
            case Attempt():
                self.recorder.attempt(self.now)

    def stop(self) -> None:
        """Cancel every open request."""
        self.stop_observing()
        self.oracle_link.stop(self.now)
