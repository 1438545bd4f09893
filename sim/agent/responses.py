"""An agent's link to its oracles: what it has sent them, what that cost, and its waits."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import simpy

from poolstream.agents.elements import NO_LABEL
from poolstream.agents.ledger import Ticket
from poolstream.agents.protocol import Notes
from poolstream.sim.actor import Request
from poolstream.sim.oracle.actor import Desk, Submission
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.source.chunks import Chunk
from poolstream.sim.trace.recording import Recorder


class _OpenWait(NamedTuple):
    tickets: Sequence[int]
    unanswered: set[int]
    is_for_any: bool = False


class OracleLink:
    """It is open for the length of an agent's run.

    `Run` explains `fates`, and `queue_times` and `response_times`, which are complete once it is
    closed. Of the kept tickets of this episode, `accepted` holds those that have a response or may
    get one, and `undecided` those that are still out. `decisive` are those on which an earlier
    period's budget of acceptances depends.
    """

    def __init__(self, env: simpy.Environment, recorder: Recorder, desks: Sequence[Desk]):
        self.fates: dict[int, Fate] = {}
        self.accepted: set[int] = set()
        self.undecided: set[int] = set()
        self.decisive: set[int] = set()
        self.queue_times: list[float] = []
        self.response_times: list[float] = []
        self._env = env
        self._recorder = recorder
        self._ledger = recorder.ledger
        self._amounts: list[float] = []
        self._jobs: dict[int, Submission] = {}
        self._waits: dict[Request, _OpenWait] = {}
        self._desks = list(dict.fromkeys(desks))  # A selection may pass one oracle twice.
        for desk in self._desks:
            desk.payroll.join(recorder.name, env.now)
            desk.lots.agents.add(recorder.name)

    def send(self, ticket: Ticket, chunk: Chunk, desks: Sequence[Desk], *, is_taken: bool) -> None:
        """Send a selection to the first of some oracles, unless another agent has taken it."""
        job = Submission(self._recorder.name, ticket, chunk, self._answered, desks[1:])
        self._jobs[ticket.ticket] = job
        self.queue_times.append(0.0)
        self.response_times.append(math.inf)
        if is_taken:
            desks[0].drop(job, Fate.TAKEN)
        else:
            desks[0].submit(job)

    def keep(self, ticket: int) -> None:
        """Note that a selection has joined the output."""
        if ticket not in self.fates:
            self.accepted.add(ticket)
        if ticket in self._jobs:
            self.undecided.add(ticket)

    def wait(self, tickets: Sequence[int]) -> Request:
        """An event that fires with the responses, once all are there."""
        for earlier in list(self._waits):
            if earlier.is_abandoned:
                self._end(earlier)
        event = Request(self._env, self._end)
        unanswered = self._ledger.unanswered(tickets)
        if not unanswered:
            event.succeed(self._ledger.responses(tickets))
        else:
            self._waits[event] = _OpenWait(tickets, set(unanswered))
        return event

    def next_decision(self) -> Request:
        """An event that fires once one of the `undecided` tickets is answered or refused."""
        event = Request(self._env, self._end)
        self._waits[event] = _OpenWait((), self.undecided, is_for_any=True)
        return event

    def stop(self, now: float) -> None:
        """Cancel every wait."""
        for event in list(self._waits):
            self._end(event, now)

    def close(self, now: float) -> float:
        """Stop, and ignore later responses. Return the prices plus the agent's share of wages."""
        self.stop(now)
        for number, job in list(self._jobs.items()):
            job.stop_waiting(now)
            self._settle(number)
        for desk in self._desks:
            self._amounts += desk.payroll.leave(self._recorder.name, now)
        return math.fsum(self._amounts)

    def _end(self, event: Request, now: float | None = None) -> None:
        wait = self._waits.pop(event, None)
        if wait is not None:
            now = self._env.now if now is None else now
            self._recorder.wait(event.asked, now, max(wait.unanswered))

    def _settle(self, number: int) -> None:
        """Note what a submission has cost, and forget it."""
        job = self._jobs.pop(number)
        self._amounts.append(job.paid + job.owed)
        self.queue_times[number - 1] = job.waited

    def _answered(self, ticket: Ticket, y: Any) -> None:
        number = ticket.ticket
        if number not in self._jobs:
            return
        self._settle(number)
        now = self._env.now
        if isinstance(y, Fate):
            self.fates[number] = y
            self.accepted.discard(number)
            if number in self.decisive and Notes.UNSPENT not in self._ledger.notes:
                self._ledger.note(Notes.UNSPENT)
                self._recorder.note(now, Notes.UNSPENT)
            y = NO_LABEL
        else:
            self.response_times[number - 1] = now - (ticket.time or 0.0)
        self._ledger.answer(number, y)
        for event, wait in list(self._waits.items()):
            if number in wait.unanswered:
                wait.unanswered.remove(number)
                if wait.is_for_any or not wait.unanswered:
                    del self._waits[event]
                    self._recorder.wait(event.asked, now, number)
                    event.succeed(self._ledger.responses(wait.tickets))
        self.undecided.discard(number)
