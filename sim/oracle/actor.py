"""The oracle actor: a queue, and a process for each person who answers from it.

Nothing here runs on a timer while the queue is empty, so an environment with shifts still ends.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np
import simpy

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.ledger import Ticket
from poolstream.agents.seeds import generator
from poolstream.sim.actor import SLACK, Behaviour, Channel, spawn, when
from poolstream.sim.oracle.lots import Lots
from poolstream.sim.oracle.payroll import Payroll
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.oracle.staff import Fate, Oracle, Team, require_chance
from poolstream.sim.source.chunks import AnswerKey, Chunk
from poolstream.sim.times import Times
from poolstream.sim.trace.events import Trace
from poolstream.sim.trace.log import new_event

_TIMES_AHEAD = 1024
"""So many label times are drawn at once, since scipy is slow to draw one."""


@dataclass(slots=True, eq=False)
class Submission:
    """A message to the oracle: a selection, and the chunk of the stream that it came from.

    Args:
        reply: Gets the response or a `Fate`, once. The submission `is_closed` after that.
        later: The desks that it may be referred to.
        paid: The price of the work that has begun on it.
        owed: The price of the work that it is queueing for.
        queued_at: The desk in whose queue it waits.
        place: Its place in that queue, by priority and then by arrival.
        waiting_since: When it reached the desk at which work on it has yet to begin.
        waited: The seconds of its waits that are over.
    """

    agent: str
    selection: Ticket
    chunk: Chunk
    reply: Callable[[Ticket, Any], None]
    later: Sequence["Desk"] = ()
    paid: float = 0.0
    owed: float = 0.0
    queued_at: "Desk | None" = None
    place: tuple[float, int] = (0.0, 0)
    is_closed: bool = False
    waiting_since: float = math.inf
    waited: float = 0.0

    def stop_waiting(self, now: float) -> None:
        """End its wait, if it is in one."""
        if now > self.waiting_since:
            self.waited += now - self.waiting_since
        self.waiting_since = math.inf


@dataclass(slots=True, eq=False)
class _Worker:
    """One of an oracle's people. `label_time` draws the seconds that they take over an element."""

    number: int
    team: Team
    label_time: Callable[[Any], float]
    inbox: Channel[Submission]
    duty: tuple[float, float] = (0.0, 0.0)

    def next_on_duty(self, now: float) -> float:
        """The first moment of duty from now on."""
        if now >= self.duty[1]:
            self.duty = next(self.team.shifts.between(now, now + 2 * WEEK))
        return max(self.duty[0], now)

    def is_on_duty(self, now: float) -> bool:
        return self.next_on_duty(now) == now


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
        self.lots = Lots(env, partial(self._rng, "ties"))
        self._listeners: list[Channel[Pair]] = []
        self._order = itertools.count()
        # Three heaps. A job that leaves the queue stays in it until it is on top.
        self._queue: list[tuple[tuple[float, int], Submission]] = []
        self._idle: list[tuple[int, _Worker]] = []  # Longest idle first.
        self._off_duty: list[tuple[float, int, _Worker]] = []  # By the start of their next shift.
        self._label_times = self._drawers()
        self._hired = 0
        self._next_shift = math.inf
        self._instant = None  # Work that takes no time needs no queue, and no process.
        if oracle.teams[0].times.fixed == 0 and not (oracle.staff or oracle.expiry or needs):
            self._instant = self._new_worker(oracle.teams[0])
        self._patience = None
        if oracle.patience:
            self._patience = oracle.patience.drawer(self._rng("patience"), ahead=_TIMES_AHEAD)
        self._log("oracle", count=oracle.size, value=oracle.price)
        if oracle.staff:
            for team in oracle.teams:
                self._hire_staff(team)

    def __repr__(self) -> str:
        waiting = sum(job.queued_at is self for _, job in self._queue)
        return f"<Oracle {self.name!r}: staff of {self.oracle.size:,}, {waiting:,} waiting>"

    def subscribe(self) -> Channel[Pair]:
        """A channel that gets the element and the response of each answer from now on."""
        self._listeners.append(Channel(self._env))
        return self._listeners[-1]

    def submit(self, job: Submission) -> None:
        """Take in a selection. Unless it is declined, it joins the queue."""
        oracle = self.oracle
        if oracle.decline and self._is_declined(job.selection.x):
            self.drop(job, Fate.DECLINED)
            return
        if self._instant:
            _, y = self._begin(job, self._instant)
            self._complete(job, self._instant.team, y)
            return
        job.queued_at = self
        job.owed = oracle.price
        job.waiting_since = self._env.now
        if len(self.lots.agents) > 1:
            self.lots.in_turn(job.agent, partial(self._enqueue, job))
        else:
            self._enqueue(job)

    def drop(self, job: Submission, fate: Fate) -> None:
        """End a submission that is still open, with no response."""
        if not job.is_closed:
            job.is_closed = True
            job.queued_at = None
            job.owed = 0.0
            job.stop_waiting(self._env.now)
            self._log("drop", peer=job.agent, ticket=job.selection.ticket, detail=fate.value)
            job.reply(job.selection, fate)

    def _enqueue(self, job: Submission) -> None:
        x = job.selection.x
        job.place = (-self._priority_of(x), next(self._order))
        heapq.heappush(self._queue, (job.place, job))
        self._assign()
        if self._patience and job.queued_at is self:
            self._after(self._patience(x), self._leave, job)
        if self.oracle.expiry:
            self._after(self.oracle.expiry, self.drop, job, Fate.EXPIRED)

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
        if not isinstance(priority, (float, Real, np.bool_)) or math.isnan(priority):
            raise InputError(f"priority must give one number for an element, not {priority!r:.60}")
        return float(priority)

    def _drawers(self) -> dict[Times, Callable[[Any], float]]:
        """A function for each law of label times. They share a generator, so several take turns."""
        laws = {team.times for team in self.oracle.teams if team.times.fixed is None}
        ahead = _TIMES_AHEAD if len(laws) == 1 else 1
        return {times: times.drawer(self._rng("times"), ahead=ahead) for times in laws}

    def _assign(self) -> None:
        """Give the queue's first submissions to those on duty who have been idle longest."""
        queue = self._queue
        while queue:
            _, job = queue[0]
            if job.queued_at is self:
                worker = self._free_worker()
                if worker is None:
                    return
                if self.needs is None:  # Otherwise it waits on, until the resource is free.
                    job.queued_at = None
                worker.inbox.put(job)
            heapq.heappop(queue)

    def _free_worker(self) -> _Worker | None:
        """Take someone who is idle and on duty, or else look again when the next shift starts."""
        if self.oracle.staff is None:  # They are hired as needed, since there may be very many.
            if not self._idle and self._hired < self.oracle.annotators:
                self._hire(self.oracle.teams[0])
            return heapq.heappop(self._idle)[1] if self._idle else None
        now = self._env.now * (1 + SLACK)
        while self._off_duty and self._off_duty[0][0] <= now:
            _, order, worker = heapq.heappop(self._off_duty)
            heapq.heappush(self._idle, (order, worker))
        while self._idle:
            order, worker = heapq.heappop(self._idle)
            start = worker.next_on_duty(now)
            if start == now:
                return worker
            heapq.heappush(self._off_duty, (start, order, worker))
        if self._off_duty and not now < self._next_shift <= self._off_duty[0][0]:
            self._next_shift = self._off_duty[0][0]
            when(self._env.timeout(self._next_shift - self._env.now), self._assign)
        return None

    def _new_worker(self, team: Team) -> _Worker:
        self._hired += 1
        label_time = self._label_times.get(team.times, lambda x: team.times.law)
        return _Worker(self._hired, team, label_time, Channel(self._env))

    def _hire(self, team: Team) -> None:
        worker = self._new_worker(team)
        heapq.heappush(self._idle, (next(self._order), worker))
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
            if self.needs is not None:
                turn = self.needs.request()
                yield turn
            if job.queued_at is self and not worker.is_on_duty(self._env.now * (1 + SLACK)):
                heapq.heappush(self._queue, (job.place, job))
            elif not job.is_closed:
                job.queued_at = None
                delay, y = self._begin(job, worker)
                if delay:
                    yield simpy.Timeout(self._env, delay)
                self._complete(job, worker.team, y)
            if self.needs is not None:
                self.needs.release(turn)
            heapq.heappush(self._idle, (next(self._order), worker))
            self._assign()

    def _begin(self, job: Submission, worker: _Worker) -> tuple[float, Any]:
        """Start the work on a selection. Return the seconds that it takes, and its response."""
        team = worker.team
        selection = job.selection
        y = self._key.response(job.chunk, selection.position)
        delay = worker.label_time(selection.x)
        if team.respond is not None:
            y = team.respond(selection.x, y, self._rng("responses"))
        now = self._env.now
        label = new_event(
            time=now,
            end=now + delay,
            actor=self.name,
            kind="label",
            peer=job.agent,
            count=worker.number,
            ticket=selection.ticket,
            value=team.price,
            response=_in_brief(y),
        )
        self.trace.events.append(label)
        job.paid += team.price
        job.owed = 0.0
        job.stop_waiting(now)
        return delay, y

    def _complete(self, job: Submission, team: Team, y: Any) -> None:
        """End the work on a selection, whose response may still be lost or be a refusal."""
        if team.loss and self._rng("losses").random() < team.loss:
            if self.oracle.expiry is None:
                self.drop(job, Fate.LOST)
            elif not job.is_closed:  # The agent waits on, until the expiry.
                self._log("loss", peer=job.agent, ticket=job.selection.ticket)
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
        return "1 item" if len(y) == 1 else f"{len(y)} items"
    return type(y).__name__
