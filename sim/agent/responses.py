"""An agent's link to its oracles: the jobs that it has sent, and its waits for their responses."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import simpy

from poolstream.agents.elements import NO_LABEL
from poolstream.agents.ledger import Ticket
from poolstream.sim.agent.request import Request
from poolstream.sim.oracle.account import Account, Statement
from poolstream.sim.oracle.actor import Desk, Submission
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.source.chunks import Chunk
from poolstream.sim.trace.recording import Recorder


class _OpenWait(NamedTuple):
    tickets: Sequence[int]
    unanswered: set[int]
    is_for_any: bool


class OracleLink:
    """`fates` says, by ticket, why a selection got no response."""

    def __init__(self, env: simpy.Environment, recorder: Recorder, desks: Sequence[Desk]):
        self.fates: dict[int, Fate] = {}
        self._env = env
        self._recorder = recorder
        self._ledger = recorder.ledger
        self._account = Account(recorder.name, desks, env.now)
        self._waits: dict[Request, _OpenWait] = {}
        self._is_closed = False

    def send(self, ticket: Ticket, chunk: Chunk, desks: Sequence[Desk], *, is_taken: bool) -> None:
        """Send a selection to the first of some oracles, unless another agent has taken it."""
        first, *later = desks
        job = Submission(self._recorder.name, ticket, chunk, reply=self._answered, later=later)
        self._account.submissions.append(job)
        if is_taken:
            first.drop(job, Fate.TAKEN)
        else:
            first.submit(job)

    def wait(self, tickets: Sequence[int], *, for_any: bool = False) -> Request:
        """An event that fires with the responses, once all are there or `for_any` one."""
        for earlier in [event for event in self._waits if event.is_abandoned]:
            self._end(earlier)
        event = Request(self._env, self._end)
        unanswered = self._ledger.unanswered(tickets)
        if not unanswered or (for_any and len(unanswered) < len(tickets)):
            event.succeed(self._ledger.responses(tickets))
        else:
            self._waits[event] = _OpenWait(tickets, set(unanswered), for_any)
        return event

    def stop(self, now: float) -> None:
        """Cancel every wait."""
        for event in list(self._waits):
            self._end(event, now)

    def close(self, now: float) -> Statement:
        """Stop, ignore later responses, and say what the jobs cost."""
        self.stop(now)
        self._is_closed = True
        return self._account.close(now)

    def _end(self, event: Request, now: float | None = None) -> None:
        wait = self._waits.pop(event, None)
        if wait is not None:
            now = self._env.now if now is None else now
            self._recorder.wait(event.asked, now, max(wait.unanswered))

    def _answered(self, ticket: Ticket, y: Any) -> None:
        if self._is_closed:
            return
        number = ticket.ticket
        if isinstance(y, Fate):
            self.fates[number] = y
            y = NO_LABEL
        self._ledger.answer(number, y)
        for event, wait in list(self._waits.items()):
            if number in wait.unanswered:
                wait.unanswered.remove(number)
                if wait.is_for_any or not wait.unanswered:
                    del self._waits[event]
                    self._recorder.wait(event.asked, self._env.now, number)
                    event.succeed(self._ledger.responses(wait.tickets))
