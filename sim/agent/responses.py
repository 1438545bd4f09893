"""The oracles' side of a port: an agent's jobs, and its waits for their responses."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import simpy

from poolstream.agents.ledger import Selection
from poolstream.agents.scoring.history import NO_LABEL
from poolstream.sim.agent.request import Request
from poolstream.sim.oracle.actor import Desk, Job
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.source.chunks import Span
from poolstream.sim.trace.recording import Recorder


class _Wait(NamedTuple):
    tickets: Sequence[int]
    open: set[int]
    is_for_any: bool


class Tickets:
    """`fates` says, by ticket, why a selection got no response."""

    def __init__(self, env: simpy.Environment, log: Recorder):
        self.fates: dict[int, Fate] = {}
        self._env, self._log, self._ledger = env, log, log.ledger
        self._jobs: list[Job] = []
        self._waits: dict[Request, _Wait] = {}
        self._is_closed = False

    def send(
        self, selection: Selection, chunk: Span, desks: Sequence[Desk], *, is_gone: bool
    ) -> None:
        job = Job(self._ledger.name, selection, chunk, self._answered, desks[1:])
        self._jobs.append(job)
        if is_gone:
            desks[0].drop(job, Fate.TAKEN)
        else:
            desks[0].submit(job)

    def wait(self, tickets: Sequence[int], *, is_for_any: bool = False) -> Request:
        if self._waits:
            for earlier in [event for event in self._waits if event.is_abandoned]:
                self._end(earlier)
        event, unanswered = Request(self._env, self._end), self._ledger.unanswered(tickets)
        if unanswered and not (is_for_any and len(unanswered) < len(tickets)):
            self._waits[event] = _Wait(tickets, set(unanswered), is_for_any)
        else:
            event.succeed(self._ledger.responses(tickets))
        return event

    def stop(self, now: float) -> None:
        """Cancel every wait."""
        for event in list(self._waits):
            self._end(event, now)

    def close(self, now: float) -> float:
        """Stop, ignore later responses, and say what the jobs cost."""
        self.stop(now)
        self._is_closed = True
        jobs, self._jobs = self._jobs, []  # They refer back here; see `Port._close`.
        return math.fsum(job.paid + job.owed for job in jobs)

    def _end(self, event: Request, now: float | None = None) -> None:
        if (wait := self._waits.pop(event, None)) is not None:
            self._log.wait(event.asked, self._env.now if now is None else now, max(wait.open))

    def _answered(self, selection: Selection, y: Any) -> None:
        if self._is_closed:
            return
        ticket = selection.ticket
        if isinstance(y, Fate):
            self.fates[ticket], y = y, NO_LABEL
        self._ledger.answer(ticket, y)
        for event, wait in list(self._waits.items()):
            if ticket in wait.open:
                wait.open.remove(ticket)
                if wait.is_for_any or not wait.open:
                    del self._waits[event]
                    self._log.wait(event.asked, self._env.now, ticket)
                    event.succeed(self._ledger.responses(wait.tickets))
