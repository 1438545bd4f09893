"""An agent's only way into the world. It enforces the setting, and writes the trace."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import simpy

from poolstream.agents import protocol
from poolstream.agents.agent import Agent, Setting
from poolstream.agents.elements import Elements, Pair
from poolstream.agents.protocol import (
    RELAXED,
    Attempt,
    Await,
    Held,
    Keep,
    Note,
    Observe,
    Peek,
    Predicate,
    Recall,
    Select,
)
from poolstream.agents.scoring.history import NO_LABEL
from poolstream.sim.actor import SLACK
from poolstream.sim.agent.exactness import caveats
from poolstream.sim.agent.observing import Attention
from poolstream.sim.agent.request import Request
from poolstream.sim.agent.responses import Tickets
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.run import Ending, Run
from poolstream.sim.source.actor import Present, Source
from poolstream.sim.trace.recording import Recorder


class Limits(NamedTuple):
    """A run observes at most `elements`, and everything up to and at `seconds` counts."""

    elements: int
    seconds: float | None


class RunEnded(Exception):
    """Ends a user's process that uses its port after the deadline."""


class Port:
    """`observe`, `wait` and `peek` return requests to yield; the others take no time.

    Requests combine with `|` and `&`, and several may be open. One that nothing waits for any more
    is cancelled by the next of its kind. When a run ends early, open requests never fire, and
    `closed` does. `process` is the agent's, which may be interrupted.
    """

    process: simpy.Process

    def __init__(
        self,
        env: simpy.Environment,
        agent: Agent,
        rng: np.random.Generator,
        source: Source,
        desks: Sequence[Desk],
        recorder: Recorder,
        limits: Limits,
    ):
        self.env, self.agent, self.rng = env, agent, rng
        self.closed = env.event()
        self.source, self.desks = source, desks
        self.doubts: list[str] = []
        """Reasons against exactness that only the world or the driver can see."""
        self._log, self._ledger, self._began = recorder, recorder.ledger, env.now
        stores = agent.setting is Setting.POOL
        self._attention = Attention(
            env, source, recorder, limits.elements, self._give_up, stores=stores
        )
        self._tickets = Tickets(env, recorder)
        if limits.seconds is not None:
            end = env.now + limits.seconds
            self._attention.deadline = last = end * (1 + SLACK)
            alarm = env.timeout(end * (1 + 2 * SLACK) - env.now)
            alarm.callbacks.append(lambda _: self._close(Ending.DEADLINE, end, last))

    def __repr__(self) -> str:
        ledger, state = self._ledger, "ended" if self.closed.triggered else "running"
        counts = f"{ledger.observed:,} observed, {len(ledger.selections):,} selected"
        return f"<Port of {ledger.name}, {state}: {counts}>"

    @property
    def run(self) -> Run:
        """The result, once `closed` has fired."""
        run: Run = self.closed.value  # type: ignore[assignment]
        return run

    def unanswered(self, tickets: Sequence[int]) -> list[int]:
        return self._ledger.unanswered(tickets)

    @property
    def kept(self) -> list[int]:
        """The tickets of the selections that it has kept."""
        return self._ledger.kept

    @property
    def fates(self) -> dict[int, Fate]:
        """By ticket, why a selection got no response."""
        return self._tickets.fates

    def history(self) -> list[Pair]:
        """The (x, y) of every selection, with `NO_LABEL` for a response that there is not."""
        return [(s.x, s.y if s.answered else NO_LABEL) for s in self._ledger.selections.values()]

    def begin_period(self) -> None:
        self._attention.catch_up()
        self._log.period(self.env.now)

    @property
    def caveats(self) -> list[str]:
        """What in this world keeps even an exact agent from the pool's law."""
        oracles = [desk.oracle for desk in self.desks]
        return [*caveats(self.agent, self.source, oracles), *self.doubts]

    def observe(
        self, n: int = 1, where: Predicate | None = None, until: Predicate | None = None
    ) -> Request:
        self._require_open()
        return self._attention.ask(Observe(n, where, until))

    def select(self, element: int | None = None, *, oracle: str | None = None) -> int:
        """A ticket. The selection goes to the agent's first oracle, or to the one that is named."""
        names = [desk.name for desk in self.desks]
        if oracle is not None and oracle not in names:
            raise self._ledger.fault(f"has no oracle {oracle!r}, only {names}")
        return self._select(Select(element), self.desks[names.index(oracle or names[0]) :])

    def wait(self, tickets: Sequence[int], *, for_any: bool = False) -> Request:
        """Its value lists the responses, with `NO_LABEL` for those that there are not."""
        self._require_open()
        return self._tickets.wait(tickets, is_for_any=for_any)

    def peek(self, n: int, where: Predicate | None = None, within: int | None = None) -> Request:
        if self.agent.setting is not Setting.PRECOGNITIVE:
            raise self._ledger.fault("peeked, but has no lookahead channel")
        span = (within or math.inf) if where else min(n, within or n)
        reach = getattr(self.agent, "reach", None)
        if reach is not None and span > reach:
            raise self._ledger.fault(f"peeked {span} ahead, past its reach of {reach}")
        self._require_open()
        return self._attention.ask(Observe(n, where, within=within), peek=True)

    def held(self) -> range | Present | None:
        """The positions that can still be selected; None on a stream that holds nothing."""
        return self._attention.held()

    def recall(self, n: int, where: Predicate | None = None, start: int = 0) -> Elements:
        """The newest `n` held elements that pass `where`, from position `start` on."""
        return self._attention.recall(Recall(n, where, start))

    def think(self, seconds: float) -> simpy.Timeout:
        """A timeout that the trace records."""
        self._require_open()
        self._log.think(self.env.now, seconds)
        return self.env.timeout(seconds)

    def send(self, request: protocol.Request) -> Any:
        """Any request of the protocol. The result is an event if the reply takes time."""
        match request:
            case Observe():
                self._require_open()
                return self._attention.ask(request)
            case Select():
                return self._select(request, self.desks)
            case Await(tickets):
                is_there = not (self.closed.triggered or self._ledger.unanswered(tickets))
                return self._ledger.responses(tickets) if is_there else self.wait(tickets)
            case Peek(n, where, within):
                return self.peek(n, where, within)
            case Held():
                return self.held()
            case Recall():
                return self._attention.recall(request)
            case Keep(ticket):
                self._ledger.keep(ticket)
                self._log.keep(self.env.now, ticket)
            case Note(text):
                self._ledger.note(text)
                self._log.note(self.env.now, text)
            case Attempt():
                if type(request) is Attempt:  # Its subclasses are hints to the live driver.
                    self._log.attempt(self.env.now)
            case _:
                raise self._ledger.fault(f"yielded {request!r:.60}, which is not a request")
        return None

    def finish(self, order: Sequence[int] | None = None, reason: Ending | None = None) -> None:
        """End the run once the selections that it kept are answered."""
        self._ledger.reorder(order)
        self._attention.stop()
        self._tickets.stop(self.env.now)

        def close(_: object = None) -> None:
            self._close(reason, self.env.now, self.env.now * (1 - SLACK))

        if self.unanswered(self.kept) and not self.closed.triggered:
            self.wait(self._ledger.kept).callbacks.append(close)
        else:
            close()

    def cut_off(self, reason: Ending) -> None:
        """End the run as it stands, without waiting for responses."""
        self._close(reason, self.env.now, self.env.now * (1 - SLACK))

    def _give_up(self, reason: Ending) -> None:
        self.finish(reason=reason)

    def _require_open(self) -> None:
        if self.closed.triggered:
            raise RunEnded

    def _select(self, request: Select, desks: Sequence[Desk]) -> int:
        self._require_open()
        self._attention.catch_up()
        now, position = self.env.now, self._ledger.named(request)
        if found := self._attention.find(position):
            chunk, selection = found[0], self._ledger.select(request, found[1])
        else:
            selection = self._ledger.select(request)
            chunk = self._attention.chunk_of(position)
        age = now - self.source.time_of(chunk, position)
        age = age if age > now * SLACK else 0.0
        self._log.select(now, desks[0].name, selection, request, age)
        self._tickets.send(selection, chunk, desks, is_gone=not self.source.take(position))
        return selection.ticket

    def _answered(self, tickets: Sequence[int]) -> Sequence[int]:
        """Without those that ended with no response."""
        fates = self._tickets.fates
        return [ticket for ticket in tickets if ticket not in fates] if fates else tickets

    def _close(self, reason: Ending | None, now: float, before: float) -> None:
        """It leaves the port in no cycle of references, so a dropped run is freed at once."""
        if self.closed.triggered:
            return
        money = self._tickets.close(now)
        self._attention.catch_up(now, before)
        self._attention.close()
        ledger, tickets = self._ledger, list(self._ledger.selections)
        selected = (selection.position for selection in ledger.selections.values())
        self._log.end(now, reason, self.source.departed(ledger.position, selected))
        output = ledger.pairs(self._answered(ledger.kept))
        run = Run(
            agent=ledger.name,
            output=output,
            bought=ledger.pairs(self._answered(tickets)),
            observed=ledger.observed,
            missed=ledger.missed,
            selected=len(tickets),
            duration=float(now - self._began),
            money=money,
            reason=reason,
            notes=[*ledger.notes, *self.agent.remarks(output)],
            open_tickets=ledger.unanswered(tickets),
            trace=self._log.trace,
            fates=self._tickets.fates,
            why_not_exact=self._why_not_exact(reason),
        )
        self.closed.succeed(run)

    def _why_not_exact(self, reason: Ending | None) -> list[str]:
        reasons = [] if self.agent.exact else [f"the agent is {self.agent.guarantee}"]
        if RELAXED in self._ledger.notes:
            reasons = ["patience ran out"]
        return [*reasons, *self.caveats, *(["the run is unfinished"] if reason else [])]
