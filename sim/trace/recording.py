"""One agent's part of the trace."""

import math

from poolstream.agents.ledger import Ledger, Ticket
from poolstream.agents.protocol import Select
from poolstream.sim.trace.events import Event, Trace
from poolstream.sim.trace.score_sample import Passing

MOST_ATTEMPTS = 300
"""Later attempts leave no event, as there can be millions."""

MOST_SCORED_ROUNDS = 40


class Recorder:
    """Writes an agent's events. Round i is the work towards its i-th kept selection.

    Elements that go by are counted in the ledger by the call that writes their event, so a run and
    its trace cannot disagree.

    Requests that follow each other with nothing between make one `watch` event, so an agent that
    looks at elements one by one still leaves a short trace.
    """

    def __init__(self, trace: Trace, ledger: Ledger, name: str, setting: str, now: float):
        self.trace, self.ledger = trace, ledger
        self.name = name
        self._round = 1
        self._watching: int | None = None
        self._attempts = 0
        trace.add(Event(now, now, name, "start", detail=setting))

    def watch(self, began: float, now: float, count: int, purpose: str | None) -> None:
        first, self._round = self.ledger.position, len(self.ledger.kept) + 1
        self.ledger.observed += count
        events = self.trace.events
        last = None if self._watching is None else events[self._watching]
        if self._watching is not None and last and (last.end, last.detail) == (began, purpose):
            events[self._watching] = last._replace(end=now, count=(last.count or 0) + count)
        else:
            self._add(
                Event(
                    began, now, self.name, "watch", None, self._round, first, count, detail=purpose
                )
            )
            self._watching = len(events) - 1

    def peek(self, now: float, edge: float, count: int) -> None:
        first, self._round = self.ledger.position, len(self.ledger.kept) + 1
        self._add(Event(now, edge, self.name, "peek", None, self._round, first, count))

    @property
    def wants_scores(self) -> bool:
        return self.trace.wants_scores and len(self.ledger.kept) < MOST_SCORED_ROUNDS

    def scores(self, passing: Passing) -> None:
        for time, position, score in passing:
            self.trace.add(
                Event(time, time, self.name, "score", None, self._round, position, score=score)
            )

    def period(self, now: float) -> None:
        self._add(Event(now, now, self.name, "period", round=len(self.ledger.kept) + 1))

    def attempt(self, now: float) -> None:
        self._attempts += 1
        if self._attempts <= MOST_ATTEMPTS:
            self.trace.add(Event(now, now, self.name, "attempt", round=len(self.ledger.kept) + 1))

    def select(
        self, now: float, oracle: str, selection: Ticket, request: Select, age: float
    ) -> None:
        self._round = number = len(self.ledger.kept) + request.tentative
        where, ticket = (now, now, self.name, "select", oracle, number), selection.ticket
        score, bar = _finite(request.score), _finite(request.bar)
        self._add(Event(*where, selection.position, None, ticket, score=score, bar=bar, age=age))
        if not request.tentative:
            self.keep(now, ticket)

    def keep(self, now: float, ticket: int) -> None:
        self._add(Event(now, now, self.name, "keep", round=len(self.ledger.kept), ticket=ticket))

    def wait(self, began: float, now: float, ticket: int) -> None:
        """A wait for responses, of which `ticket` came last."""
        if now > began:
            self._add(Event(began, now, self.name, "wait", round=self._round, ticket=ticket))

    def miss(self, began: float, now: float, count: int) -> None:
        first = self.ledger.position
        self.ledger.missed += count
        self._add(Event(began, now, self.name, "miss", None, self._round, first, count))

    def note(self, now: float, text: str) -> None:
        self._add(Event(now, now, self.name, "note", round=self._round, detail=text))

    def think(self, now: float, seconds: float) -> None:
        self._add(Event(now, now + seconds, self.name, "think", round=self._round))

    def end(self, now: float, reason: str | None, departed: int | None) -> None:
        self._add(Event(now, now, self.name, "end", count=departed, detail=reason or "finished"))

    def _add(self, event: Event) -> None:
        self._watching = None
        self.trace.add(event)


def _finite(number: float | None) -> float | None:
    return None if number is None or math.isinf(number) else number
