"""Events, and the list of them that actors write to. docs/formats.md lists the kinds of event."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from poolstream.sim.trace.words import Words

_INFINITE = (math.inf, -math.inf)
"""JSON has no infinity. An estimate's interval that lacks an end has none."""


class Event(NamedTuple):
    """Something that an actor did from `time` to `end`. Its `kind` says what the rest mean."""

    time: float
    end: float
    actor: str
    kind: str
    peer: str | None = None
    round: int | None = None
    element: int | None = None
    count: int | None = None  # type: ignore[assignment]
    ticket: int | None = None
    value: float | None = None
    lower: float | None = None
    upper: float | None = None
    detail: str | None = None
    score: float | None = None
    bar: float | None = None
    age: float | None = None
    response: str | None = None
    item: int | str | None = None
    feed: int | None = None

    def given(self) -> dict[str, Any]:
        """The fields that have a value, by name."""
        given = [pair for pair in zip(self._fields, self, strict=True) if pair[1] is not None]
        return {name: value for name, value in given if value not in _INFINITE}


new_event: Callable[..., Event] = partial(Event.__new__, Event)
"""The same as calling `Event`, in half the time where there are keywords."""


class EventLog:
    """Events in the order in which they were recorded."""

    def __init__(self, events: Iterable[Event] = ()):
        self.events = list(events)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def log(self, time: float, actor: str, kind: str, **fields: Any) -> None:
        """Add an event that takes no time."""
        self.events.append(new_event(time, time, actor, kind, **fields))

    def of(self, kind: str, actor: str | None = None) -> list[Event]:
        """The events of one kind, by one actor or by all."""
        return [e for e in self.events if e.kind == kind and actor in (None, e.actor)]

    @property
    def agents(self) -> list[str]:
        """The names of its agents, in the order in which they started."""
        return [event.actor for event in self.of("start")]

    @property
    def words(self) -> Words:
        """What its world calls things."""
        given = {event.actor: event.detail or "" for event in self.of("word")}
        return Words(**{thing: given[thing] for thing in vars(Words()) if thing in given})
