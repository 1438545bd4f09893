"""The oracle actor: a queue, and a process for each person who answers from it.

Nothing here runs on a timer while the queue is empty, so an environment with shifts still ends.
"""

import heapq
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence, Sized
from dataclasses import dataclass
from functools import cache
from numbers import Real
from typing import Any

import numpy as np
import simpy

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.ledger import Ticket
from poolstream.agents.seeds import generator
from poolstream.sim.actor import SLACK, Behaviour, Channel, spawn, when
from poolstream.sim.oracle.payroll import Payroll
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.oracle.staff import Fate, Oracle, Team, require_chance
from poolstream.sim.source.chunks import AnswerKey, Chunk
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
    is_closed: bool = False
    waiting_since: float = math.inf
    waited: float = 0.0

    def stop_waiting(self, now: float) -> None:
        """End its wait, if it is in one."""
        if now > self.waiting_since:
            self.waited += now - self.waiting_since
        self.waiting_since = math.inf


class _Crew:
    """A team at work.

    Attributes:
        label_time: Draws the seconds that one of them takes over an element.
        idle: The inbox of each who has no work, after a number that says who has waited longest.
    """

    def __init__(self, team: Team, label_time: Callable[[Any], float]):
        self.team = team
        self.label_time = label_time
        self.idle: deque[tuple[int, Channel[Submission]]] = deque()
        self._duty = (0.0, 0.0)

    def next_on_duty(self, now: float) -> float:
        """The first moment of duty from now on."""
        if now >= self._duty[1]:
            self._duty = next(self.team.shifts.between(now, now + 2 * WEEK))
        return max(self._duty[0], now)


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
        # A heap of (-priority, order of arrival, job). Those who leave stay until they are on top.
        self._queue: list[tuple[float, int, Submission]] = []
        self._order = itertools.count()
        self._crews = [_Crew(team, self._label_time(team)) for team in oracle.teams]
        self._hired = 0
        self._next_shift = math.inf
        self._is_instant = oracle.teams[0].times.fixed == 0
        if oracle.staff or oracle.expiry or needs:
            self._is_instant = False
        self._patience = None
        if oracle.patience:
            self._patience = oracle.patience.drawer(self._rng("patience"), ahead=_TIMES_AHEAD)
        self._log("oracle", count=oracle.size, value=oracle.price)
        if oracle.staff:
            for crew in self._crews:
                self._hire_staff(crew)

    def __repr__(self) -> str:
        waiting = sum(job.queued_at is self for _, _, job in self._queue)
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
        if self._is_instant:  # Work that takes no time needs no queue, and no events.
            crew = self._crews[0]
            _, y = self._begin(job, crew, number=1)
            self._complete(job, crew.team, y)
            return
        job.queued_at = self
        job.owed = oracle.price
        job.waiting_since = self._env.now
        heapq.heappush(self._queue, (-self._priority_of(x), next(self._order), job))
        self._assign()
        if self._patience and job.queued_at is self:
            self._after(self._patience(x), self._leave, job)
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
        if not isinstance(priority, (float, Real, np.bool_)) or math.isnan(priority):
            raise InputError(f"priority must give one number for an element, not {priority!r:.60}")
        return float(priority)

    def _label_time(self, team: Team) -> Callable[[Any], float]:
        """Teams share a generator, so they can draw ahead only if there is one team."""
        fixed = team.times.fixed
        if fixed is not None:
            return lambda x: fixed
        ahead = _TIMES_AHEAD if len(self.oracle.teams) == 1 else 1
        return team.times.drawer(self._rng("times"), ahead=ahead)

    def _assign(self) -> None:
        """Give the queue's first submissions to those on duty who have been idle longest."""
        queue = self._queue
        while queue:
            _, _, job = queue[0]
            if job.queued_at is self:
                crew = self._free_crew()
                if crew is None:
                    return
                job.queued_at = None
                _, inbox = crew.idle.popleft()
                inbox.put(job)
            heapq.heappop(queue)

    def _free_crew(self) -> _Crew | None:
        """The crew of whoever works next. If all are off duty, look again at the next shift."""
        if self.oracle.staff is None:  # They are hired as needed, since there may be very many.
            crew = self._crews[0]
            if not crew.idle and self._hired < self.oracle.annotators:
                self._hire(crew)
            return crew if crew.idle else None
        free = [crew for crew in self._crews if crew.idle]
        if not free:
            return None
        now = self._env.now * (1 + SLACK)
        first = min(free, key=lambda crew: (crew.next_on_duty(now), crew.idle[0][0]))
        start = first.next_on_duty(now)
        if start == now:
            return first
        if start < self._next_shift or self._next_shift <= now:
            self._next_shift = start
            when(self._env.timeout(start - self._env.now), self._assign)
        return None

    def _hire(self, crew: _Crew) -> None:
        self._hired += 1
        inbox: Channel[Submission] = Channel(self._env)
        crew.idle.append((next(self._order), inbox))
        spawn(self._env, self._work(crew, self._hired, inbox))

    def _hire_staff(self, crew: _Crew) -> None:
        team = crew.team
        for index in range(team.size):
            name = team.name
            if name and team.size > 1:
                name = f"{name} {index + 1}"
            self._hire(crew)
            self._log("staff", count=self._hired, value=team.price, detail=name)
            if not team.shifts.is_always:
                for start, end in team.shifts.spans:
                    self._log("shift", count=self._hired, lower=start, upper=end)

    def _work(self, crew: _Crew, number: int, inbox: Channel[Submission]) -> Behaviour:
        """The process of the person with this number."""
        while True:
            job = yield inbox.get()
            if self.needs is not None:
                turn = self.needs.request()
                yield turn
            if not job.is_closed:
                delay, y = self._begin(job, crew, number)
                if delay:
                    yield simpy.Timeout(self._env, delay)
                self._complete(job, crew.team, y)
            if self.needs is not None:
                self.needs.release(turn)
            crew.idle.append((next(self._order), inbox))
            self._assign()

    def _begin(self, job: Submission, crew: _Crew, number: int) -> tuple[float, Any]:
        """Start the work on a selection. Return the seconds that it takes, and its response."""
        team = crew.team
        selection = job.selection
        y = self._key.response(job.chunk, selection.position)
        delay = crew.label_time(selection.x)
        if team.respond is not None:
            y = team.respond(selection.x, y, self._rng("responses"))
        now = self._env.now
        label = new_event(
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
        return delay, y

    def _complete(self, job: Submission, team: Team, y: Any) -> None:
        """End the work on a selection, whose response may still be lost or be a refusal."""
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
