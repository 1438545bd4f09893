"""One agent's part of the trace."""

import math

import numpy as np

from poolstream.agents.ledger import Ledger, Ticket
from poolstream.agents.protocol import Select
from poolstream.sim.trace.events import Trace
from poolstream.sim.trace.log import Event, new_event
from poolstream.sim.trace.score_sample import ScoreSample

_MOST_ATTEMPTS = 300
"""Later attempts leave no event, as there can be millions."""

_SCORES_A_STRIDE = 2000
"""With each so many scores that an agent has left in the trace, it samples half as many."""


class Recorder:
    """Writes an agent's events. Round i is the work towards its i-th kept selection.

    Elements that go by are counted in the ledger by the call that writes their event, so a run and
    its trace cannot disagree.

    Requests that follow each other with nothing between make one `watch` event, so an agent that
    looks at elements one by one still leaves a short trace.
    """

    def __init__(self, trace: Trace, ledger: Ledger, name: str, setting: str, now: float):
        self.trace = trace
        self.ledger = ledger
        self.name = name
        self._round = 1
        self._last_watch: int | None = None
        """Where the last event is in the trace, if it is a watch that may grow."""
        self._last_pause: int | None = None
        self._attempts = 0
        self._scores = 0
        trace.log(now, name, "start", detail=setting)

    @property
    def score_stride(self) -> int:
        """The next request's sample has the score of at most one in so many elements."""
        return 1 << self._scores // _SCORES_A_STRIDE

    def watch(self, began: float, now: float, count: int, purpose: str | None) -> None:
        """The agent observed `count` elements."""
        first = self.ledger.position
        self._round = len(self.ledger.kept) + 1
        self.ledger.observed += count
        events = self.trace.events
        if self._last_watch is not None:
            last = events[self._last_watch]
            if last.end == began and last.detail == purpose:
                events[self._last_watch] = last._replace(end=now, count=(last.count or 0) + count)
                return
        self._add(self._passage(began, now, "watch", first, count, purpose))
        self._last_watch = len(events) - 1

    def miss(self, began: float, now: float, count: int) -> None:
        """`count` elements went by while the agent did not watch."""
        self._add(self._passage(began, now, "miss", self.ledger.position, count))
        self.ledger.missed += count

    def peek(self, now: float, edge: float, count: int) -> None:
        """The agent read `count` coming elements, of which the last arrives at `edge`."""
        self._round = len(self.ledger.kept) + 1
        self._add(self._passage(now, edge, "peek", self.ledger.position, count))

    def scores(self, sample: ScoreSample) -> None:
        """Some of the scores that the agent has just observed."""
        for time, position, score, bar in sample:
            fields = {"element": position, "score": score, "bar": _finite(bar)}
            self.trace.log(time, self.name, "score", round=self._round, **fields)
            self._scores += 1

    def end_pause(self, now: float) -> None:
        """A period ended, and any pause with it."""
        events = self.trace.events
        if self._last_pause is not None and events[self._last_pause].end > now:
            events[self._last_pause] = events[self._last_pause]._replace(end=now)

    def period(self, now: float) -> None:
        """A period began."""
        self._add(new_event(now, now, self.name, "period", round=len(self.ledger.kept) + 1))

    def attempt(self, now: float) -> None:
        """The agent began another attempt at a pick."""
        self._attempts += 1
        if self._attempts <= _MOST_ATTEMPTS:
            self.trace.log(now, self.name, "attempt", round=len(self.ledger.kept) + 1)

    def select(
        self,
        now: float,
        oracle: str,
        selection: Ticket,
        request: Select,
        age: float,
        item: object,
        feed: int,
    ) -> None:
        """The agent selected an element that had been held for `age` seconds.

        `item` is the element's name or row, if it has one, and `feed` the number of its feed.
        """
        self._round = len(self.ledger.kept) + request.tentative
        event = new_event(
            time=now,
            end=now,
            actor=self.name,
            kind="select",
            peer=oracle,
            round=self._round,
            element=selection.position,
            ticket=selection.ticket,
            detail=str(request.score) if request.score in (math.inf, -math.inf) else None,
            score=_finite(request.score),
            bar=_finite(request.bar),
            age=age,
            item=_number_or_text(item),
            feed=feed,
        )
        self._add(event)
        if not request.tentative:
            self.keep(now, selection.ticket)

    def keep(self, now: float, ticket: int) -> None:
        """A selection joined the output."""
        kept = len(self.ledger.kept)
        self._add(new_event(now, now, self.name, "keep", round=kept, ticket=ticket))

    def wait(self, began: float, now: float, ticket: int) -> None:
        """The agent waited for responses, of which `ticket` came last."""
        if now > began:
            self._add(new_event(began, now, self.name, "wait", round=self._round, ticket=ticket))

    def note(self, now: float, text: str) -> None:
        """The agent made a remark about its run."""
        self._add(new_event(now, now, self.name, "note", round=self._round, detail=text))

    def think(self, now: float, seconds: float) -> None:
        """The agent begins a pause."""
        self._last_pause = len(self.trace.events)
        self._add(new_event(now, now + seconds, self.name, "think", round=self._round))

    def end(self, now: float, reason: str | None, departed: int | None) -> None:
        """The run ended, with `departed` elements gone unselected from the hold."""
        self.trace.log(now, self.name, "end", count=departed, detail=reason or "finished")

    def _passage(
        self, time: float, end: float, kind: str, first: int, count: int, detail: str | None = None
    ) -> Event:
        """An event about `count` elements from position `first`."""
        return new_event(time, end, self.name, kind, None, self._round, first, count, detail=detail)

    def _add(self, event: Event) -> None:
        self._last_watch = None
        self.trace.events.append(event)


def _number_or_text(item: object) -> int | str | None:
    if item is None:
        return None
    return int(item) if isinstance(item, (int, np.integer)) else str(item)


def _finite(number: float | None) -> float | None:
    return None if number is None or not math.isfinite(number) else number
