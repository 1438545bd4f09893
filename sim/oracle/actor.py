"""The oracle actor: a queue, and a process for each person who answers from it.

Nothing here runs on a timer while the queue is empty, so an environment with shifts still ends.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import simpy

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.ledger import Ticket
from poolstream.agents.seeds import generator
from poolstream.sim.actor import SLACK, Behaviour, Channel, spawn, when
from poolstream.sim.oracle.payroll import Payroll
from poolstream.sim.oracle.staff import Fate, Oracle, Team, require_chance
from poolstream.sim.source.chunks import AnswerKey, Chunk
from poolstream.sim.trace.events import Event, Trace


@dataclass(slots=True, eq=False)
class Submission:
    """A message to the oracle: a selection, and the chunk of the stream that it came from.

    Args:
        reply: Gets the response or a `Fate`, once. The submission `is_closed` after that.
        later: The desks that it may be referred to.
        paid: The price of the work that has begun on it.
        owed: The price of the work that it is queueing for.
        queued_at: The desk in whose queue it waits.
        waiting_since: When it reached the desk at which work on it has yet to begin.
        waited: The seconds of its waits that are over.
        response_time: The seconds from its selection to its final response, once that has come.
    """

    agent: str
    selection: Ticket
    chunk: Chunk
    reply: Callable[[Ticket, Any], None]
    later: Sequence["Desk"] = ()
    paid: float = 0.0
    owed: float = 0.0
    queued_at: "Desk | None" = None
    is_closed: bool = False
    waiting_since: float = math.inf
    waited: float = 0.0
    response_time: float = math.inf

    def stop_waiting(self, now: float) -> None:
        """End its wait, if it is in one."""
        self.waited += max(now - self.waiting_since, 0.0)
        self.waiting_since = math.inf


class _Place(NamedTuple):
    """A place in the queue. The least is served first."""

    minus_priority: float
    arrival: int
    job: Submission


class _Worker(NamedTuple):
    number: int
    team: Team
    inbox: Channel[Submission]


class Desk:
    """An `Oracle` at work in a world. Its people are numbered from 1, in the order of the staff."""

    def __init__(
        self,
        env: simpy.Environment,
        name: str,
        oracle: Oracle,
        key: AnswerKey,
        seed: int,
        trace: Trace,
        needs: simpy.Resource | None,
    ):
        self.name = name
        self.oracle = oracle
        self.needs = needs
        self.payroll = Payroll(name, oracle, trace)
        self._env = env
        self._key = key
        self.trace = trace
        self._rng = cache(lambda purpose: generator(seed, f"{name} {purpose}"))
        self._listeners: list[Channel[Pair]] = []
        self._queue: list[_Place] = []  # A heap. Those who leave stay until they reach its top.
        self._arrivals = itertools.count()
        self._idle: list[_Worker] = []
        self._hired = 0
        self._next_shift = math.inf
        self._log("oracle", count=oracle.size, value=oracle.price)
        if oracle.staff:
            for team in oracle.teams:
                self._hire_staff(team)

    def __repr__(self) -> str:
        waiting = sum(place.job.queued_at is self for place in self._queue)
        return f"<Oracle {self.name!r}: staff of {self.oracle.size:,}, {waiting:,} waiting>"

    def subscribe(self) -> Channel[Pair]:
        """A channel that gets the element and the response of each answer from now on."""
        self._listeners.append(Channel(self._env))
        return self._listeners[-1]

    def submit(self, job: Submission) -> None:
        """Take in a selection. Unless it is declined, it joins the queue."""
        oracle = self.oracle
        x = job.selection.x
        if oracle.decline and self._is_declined(x):
            self.drop(job, Fate.DECLINED)
            return
        team = oracle.teams[0]
        if team.times.fixed == 0 and not (oracle.staff or oracle.expiry or self.needs):
            # Work that takes no time needs no queue, and no events.
            next(self._serve(job, team, number=1), None)
            return
        job.queued_at = self
        job.owed = oracle.price
        job.waiting_since = self._env.now
        heapq.heappush(self._queue, _Place(-self._priority_of(x), next(self._arrivals), job))
        self._assign()
        if oracle.patience and job.queued_at is self:
            self._after(oracle.patience.draw(self._rng("patience"), x), self._leave, job)
        if oracle.expiry:
            self._after(oracle.expiry, self.drop, job, Fate.EXPIRED)

    def drop(self, job: Submission, fate: Fate) -> None:
        """End a submission that is still open, with no response."""
        if not job.is_closed:
            job.is_closed = True
            job.queued_at = None
            job.owed = 0.0
            job.stop_waiting(self._env.now)
            self._log("drop", peer=job.agent, ticket=job.selection.ticket, detail=fate.value)
            job.reply(job.selection, fate)

    def _leave(self, job: Submission) -> None:
        if job.queued_at is self:
            self.drop(job, Fate.LEFT)

    def _is_declined(self, x: Any) -> bool:
        chance = self.oracle.decline
        if callable(chance):
            chance = chance(x)
        require_chance("decline", chance)
        return self._rng("declines").random() < chance

    def _priority_of(self, x: Any) -> float:
        if self.oracle.priority is None:
            return 0.0
        priority = self.oracle.priority(x)
        if not isinstance(priority, Real | np.bool_) or math.isnan(priority):
            raise InputError(f"priority must give one number for an element, not {priority!r:.60}")
        return float(priority)

    def _assign(self) -> None:
        """Give the queue's first submissions to those on duty who have been idle longest."""
        while self._queue:
            job = self._queue[0].job
            if job.queued_at is self:
                worker = self._free_worker()
                if worker is None:
                    return
                job.queued_at = None
                worker.inbox.put(job)
            heapq.heappop(self._queue)

    def _free_worker(self) -> _Worker | None:
        """Take someone who is idle and on duty, or else look again when the next shift starts."""
        if self.oracle.staff is None:  # They are hired as needed, since there may be very many.
            if not self._idle and self._hired < self.oracle.annotators:
                self._hire(self.oracle.teams[0])
            return self._idle.pop(0) if self._idle else None
        now = self._env.now * (1 + SLACK)
        starts = [float(worker.team.shifts.next_on_duty(now)) for worker in self._idle]
        if now in starts:
            return self._idle.pop(starts.index(now))
        if starts and (min(starts) < self._next_shift or self._next_shift <= now):
            self._next_shift = min(starts)
            when(self._env.timeout(self._next_shift - self._env.now), self._assign)
        return None

    def _hire(self, team: Team) -> None:
        self._hired += 1
        worker = _Worker(self._hired, team, Channel(self._env))
        self._idle.append(worker)
        spawn(self._env, self._work(worker))

    def _hire_staff(self, team: Team) -> None:
        for index in range(team.size):
            name = team.name
            if name and team.size > 1:
                name = f"{name} {index + 1}"
            self._hire(team)
            self._log("staff", count=self._hired, value=team.price, detail=name)
            if not team.shifts.is_always:
                for start, end in team.shifts.spans:
                    self._log("shift", count=self._hired, lower=start, upper=end)

    def _work(self, worker: _Worker) -> Behaviour:
        while True:
            job = yield worker.inbox.get()
            if self.needs is None:
                yield from self._serve(job, worker.team, worker.number)
            else:
                with self.needs.request() as turn:
                    yield turn
                    if not job.is_closed:
                        yield from self._serve(job, worker.team, worker.number)
            self._idle.append(worker)
            self._assign()

    def _serve(self, job: Submission, team: Team, number: int) -> Behaviour:
        """The work on one selection, by the person with this number."""
        selection = job.selection
        y = self._key.response(job.chunk, selection.position)
        delay = team.times.fixed
        if delay is None:
            delay = team.times.draw(self._rng("times"), selection.x)
        if team.respond is not None:
            y = team.respond(selection.x, y, self._rng("responses"))
        now = self._env.now
        label = Event(
            time=now,
            end=now + delay,
            actor=self.name,
            kind="label",
            peer=job.agent,
            count=number,
            ticket=selection.ticket,
            value=team.price,
            response=_in_brief(y),
        )
        self.trace.events.append(label)
        job.paid += team.price
        job.owed = 0.0
        job.stop_waiting(now)
        if delay:
            yield self._env.timeout(delay)
        if team.loss and self._rng("losses").random() < team.loss:
            if self.oracle.expiry is None:
                self.drop(job, Fate.LOST)
        elif isinstance(y, Fate):
            self.drop(job, y)
        elif not job.is_closed:
            self._answer(job, y)

    def _answer(self, job: Submission, y: Any) -> None:
        """Pass a submission to its next desk, or reply to its agent."""
        refer = self.oracle.refer
        selection = job.selection
        if job.later and (refer is None or refer(selection.x, y)):
            following, *job.later = job.later
            following._log("refer", peer=job.agent, ticket=selection.ticket)
            following.submit(job)
        else:
            job.is_closed = True
            job.response_time = self._env.now - (selection.time or 0.0)
            job.reply(selection, y)
        for listener in self._listeners:
            listener.put((selection.x, y))

    def _after(self, seconds: float, action: Callable[..., None], *arguments: Any) -> None:
        """Act after a time. Whatever else happens at that instant comes first."""
        if seconds < math.inf:
            delay = seconds + (self._env.now + seconds) * 2 * SLACK
            when(self._env.timeout(delay), action, *arguments)

    def _log(self, kind: str, **fields: Any) -> None:
        self.trace.log(self._env.now, self.name, kind, **fields)


def _in_brief(y: Any) -> str:
    """A response for the trace, which must stay small."""
    if y is None or isinstance(y, (str, int, float, np.generic)):
        return str(y)[:60]
    if isinstance(y, Sized) and getattr(y, "shape", None) != ():
        return f"{len(y)} items"
    return type(y).__name__
