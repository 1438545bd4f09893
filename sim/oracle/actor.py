"""The oracle actor: a queue, and a process for each person who answers from it.

Only this module holds responses. A source gets its elements through an `AnswerKey`, without them.
Nothing here runs on a timer while the queue is empty, so an environment with shifts still ends.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence, Sized
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import simpy

from poolstream.agents.elements import Array, Pair, item
from poolstream.agents.ledger import Ticket
from poolstream.agents.seeds import generator
from poolstream.sim.actor import SLACK, Behaviour, spawn
from poolstream.sim.channel import Channel
from poolstream.sim.oracle.staff import Fate, Oracle, Team, require_chance
from poolstream.sim.source.chunks import Chunk, Span
from poolstream.sim.trace.events import Event, Trace

_SIMPLE = (str, int, float, np.generic, type(None))


class AnswerKey:
    """The responses to a world's elements, each kept for as long as its element can be selected."""

    def __init__(self) -> None:
        self._responses: WeakKeyDictionary[Span, Array] = WeakKeyDictionary()

    def withhold(self, chunks: Iterator[Chunk]) -> Iterator[Span]:
        for chunk in chunks:
            span = Span(chunk.start, chunk.stop, chunk.elements, chunk.times)
            self._responses[span] = chunk.ys
            yield span

    def response(self, span: Span, position: int) -> Any:
        return item(self._responses[span], position - span.start)


@dataclass(slots=True, eq=False)
class Job:
    """A message to the oracle: a selection, and the part of the stream that it came from.

    `reply` gets the response or a `Fate`, once. `later` are the desks that it may be referred to.
    `owed` is the price of the work that it is queueing for.
    """

    agent: str
    selection: Ticket
    span: Span
    reply: Callable[[Ticket, Any], None]
    later: Sequence["Desk"] = ()
    paid: float = 0.0
    owed: float = 0.0
    queued_at: "Desk | None" = None
    is_closed: bool = False


class _Person(NamedTuple):
    number: int
    team: Team
    inbox: Channel[Job]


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
        needs: simpy.Resource | None = None,
    ):
        self.name, self.oracle = name, oracle
        self.listeners: list[Channel[Pair]] = []
        self._env, self._key, self._seed, self._trace, self._needs = env, key, seed, trace, needs
        self._queue: deque[Job] = deque()
        self._idle: list[_Person] = []
        self._generators: dict[str, np.random.Generator] = {}
        self._hired, self._alarm = 0, float("inf")
        is_instant = oracle.teams[0].times.fixed == 0 and not (
            oracle.staff or oracle.expiry or needs
        )
        self._at_once = _Person(1, oracle.teams[0], Channel(env)) if is_instant else None
        self._log("oracle", count=oracle.size, value=oracle.price)
        for team in oracle.teams if oracle.staff else ():
            for place in range(1, team.size + 1):
                self._enrol(team, f"{team.name} {place}" if team.size > 1 else team.name)

    def __repr__(self) -> str:
        waiting = sum(job.queued_at is self for job in self._queue)
        return f"<Oracle {self.name!r}: staff of {self.oracle.size:,}, {waiting:,} waiting>"

    def submit(self, job: Job) -> None:
        oracle, x = self.oracle, job.selection.x
        if oracle.decline and self._is_declined(x):
            self.drop(job, Fate.DECLINED)
            return
        if self._at_once is not None:  # Work that takes no time needs no queue, and no events.
            next(self._serve(self._at_once, job), None)
            return
        job.queued_at, job.owed = self, oracle.price
        self._queue.append(job)
        self._assign()
        if oracle.patience is not None and job.queued_at is self:
            wait = oracle.patience.draw(self._rng("patience"), x)
            self._after(wait, lambda: self._leave(job))
        if oracle.expiry is not None:
            self._after(oracle.expiry, lambda: self.drop(job, Fate.EXPIRED))

    def drop(self, job: Job, fate: Fate) -> None:
        """End a job that is still open, with no response."""
        if not job.is_closed:
            job.is_closed, job.queued_at, job.owed = True, None, 0.0
            self._log("drop", peer=job.agent, ticket=job.selection.ticket, detail=fate.value)
            job.reply(job.selection, fate)

    def _leave(self, job: Job) -> None:
        if job.queued_at is self:
            self.drop(job, Fate.LEFT)

    def _is_declined(self, x: Any) -> bool:
        decline = self.oracle.decline
        chance = decline(x) if callable(decline) else decline
        require_chance("decline", chance)
        return self._rng("declines").random() < chance

    def _assign(self) -> None:
        """Give the oldest jobs to those on duty who have been idle longest."""
        queue = self._queue
        while queue:
            if queue[0].queued_at is self:
                person = self._free_person()
                if person is None:
                    return
                queue[0].queued_at = None
                person.inbox.put(queue[0])
            queue.popleft()

    def _free_person(self) -> _Person | None:
        if self.oracle.staff is None:  # They are hired as needed, since there may be very many.
            if not self._idle and self._hired < self.oracle.annotators:
                self._hire(self.oracle.teams[0])
            return self._idle.pop(0) if self._idle else None
        now = self._env.now * (1 + SLACK)
        starts = [float(person.team.shifts.next_on_duty(now)) for person in self._idle]
        if now in starts:
            return self._idle.pop(starts.index(now))
        if starts and (min(starts) < self._alarm or self._alarm <= now):
            self._alarm = min(starts)
            self._env.timeout(self._alarm - self._env.now).callbacks.append(
                lambda _: self._assign()
            )
        return None

    def _hire(self, team: Team) -> None:
        self._hired += 1
        self._idle.append(_Person(self._hired, team, Channel(self._env)))
        spawn(self._env, self._work(self._idle[-1]))

    def _enrol(self, team: Team, name: str | None) -> None:
        self._hire(team)
        self._log("staff", count=self._hired, value=team.price, detail=team.name and name)
        for start, end in () if team.shifts.is_always else team.shifts.spans:
            self._log("shift", count=self._hired, lower=start, upper=end)

    def _work(self, person: _Person) -> Behaviour:
        while True:
            job = yield person.inbox.get()
            if self._needs is None:
                yield from self._serve(person, job)
            else:
                with self._needs.request() as turn:
                    yield turn
                    if not job.is_closed:
                        yield from self._serve(person, job)
            self._idle.append(person)
            self._assign()

    def _serve(self, person: _Person, job: Job) -> Behaviour:
        env, team, selection = self._env, person.team, job.selection
        y, delay = self._key.response(job.span, selection.position), team.times.fixed
        if delay is None:
            delay = team.times.draw(self._rng("times"), selection.x)
        if team.respond is not None:
            y = team.respond(selection.x, y, self._rng("responses"))
        now, work = env.now, (person.number, selection.ticket, team.price)
        what = (now, now + delay, self.name, "label", job.agent, None, None)
        self._trace.add(Event(*what, *work, response=_in_brief(y)))
        job.paid, job.owed = job.paid + team.price, 0.0
        if delay:
            yield env.timeout(delay)
        if team.loss and self._rng("losses").random() < team.loss:
            if self.oracle.expiry is None:
                self.drop(job, Fate.LOST)
        elif isinstance(y, Fate):
            self.drop(job, y)
        elif not job.is_closed:
            self._answer(job, y)

    def _answer(self, job: Job, y: Any) -> None:
        refer, selection = self.oracle.refer, job.selection
        if job.later and (refer is None or refer(selection.x, y)):
            following, *job.later = job.later
            following._log("refer", peer=job.agent, ticket=selection.ticket)
            following.submit(job)
        else:
            job.is_closed = True
            job.reply(selection, y)
        for listener in self.listeners:
            listener.put((selection.x, y))

    def _after(self, seconds: float, action: Callable[[], None]) -> None:
        """Whatever else happens at that instant comes first."""
        if seconds < float("inf"):
            delay = seconds + (self._env.now + seconds) * 2 * SLACK
            self._env.timeout(delay).callbacks.append(lambda _: action())

    def _rng(self, purpose: str) -> np.random.Generator:
        if purpose not in self._generators:
            self._generators[purpose] = generator(self._seed, f"{self.name} {purpose}")
        return self._generators[purpose]

    def _log(self, kind: str, **details: Any) -> None:
        self._trace.add(Event(self._env.now, self._env.now, self.name, kind, **details))


def _in_brief(y: Any) -> str:
    """A response for the trace, which must stay small."""
    if isinstance(y, _SIMPLE):
        return str(y)[:60]
    return (
        f"{len(y)} items"
        if isinstance(y, Sized) and getattr(y, "shape", None) != ()
        else type(y).__name__
    )
