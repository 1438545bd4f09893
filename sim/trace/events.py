"""The record of a simulation, and its file format. docs/formats.md lists the kinds of event."""

import json
import math
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, get_type_hints

from poolstream.agents.errors import InputError
from poolstream.sim.trace.words import Words

if TYPE_CHECKING:
    import pandas as pd

_FORMAT = "poolstream-trace"
VERSION = 2

_LEFT_OUT = (None, math.inf, -math.inf)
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

    def given(self) -> dict[str, Any]:
        """The fields that have a value, by name."""
        return {name: value for name, value in self._asdict().items() if value not in _LEFT_OUT}


class Trace:
    """Events in the order in which they were recorded. There is one per decision, not element.

    If it `wants_scores`, each wait also leaves a sample of the scores that passed.
    """

    wants_scores = False

    def __init__(self, events: Iterable[Event] = ()):
        self.events = list(events)

    def __iter__(self) -> Iterator[Event]:
        return iter(self.events)

    def __len__(self) -> int:
        return len(self.events)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.steps() == other.steps()

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} events>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, (self.events,)

    def log(self, time: float, actor: str, kind: str, **fields: Any) -> None:
        """Add an event that takes no time."""
        self.events.append(Event(time, time, actor, kind, **fields))

    def steps(self) -> list[Event]:
        """What equal traces share: the events without their scores, whose last bits may vary."""
        return [event._replace(score=None, bar=None) for event in self]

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

    def to_frame(self) -> "pd.DataFrame":
        """A row for each event."""
        import pandas as pd

        return pd.DataFrame(self.events, columns=Event._fields)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON Lines, which `pandas.read_json(path, lines=True)` reads."""
        with open(path, "w", encoding="utf-8") as file:
            header = {"kind": "header", "format": _FORMAT, "version": VERSION, "count": len(self)}
            print(json.dumps(header), file=file)
            for event in self.events:
                print(json.dumps(event.given(), default=lambda number: number.item()), file=file)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Trace":
        """Read what `save` wrote, in this release or an earlier one."""
        lines = [line for line in Path(path).read_bytes().splitlines() if line.strip()]
        try:
            header = json.loads(lines[0])
            known = header["format"] == _FORMAT
            version = header["version"]
            count = header["count"]
        except (ValueError, LookupError, TypeError):
            known = False
        if not known:
            raise InputError(f"{path} is not a poolstream trace")
        if version not in (1, VERSION):
            raise InputError(
                f"{path} has trace format {version}; this release reads 1 to {VERSION}"
            )
        if len(lines) - 1 != count:
            raise InputError(f"{path} holds {len(lines) - 1} of its {count} events")
        return cls(_event(path, number, line) for number, line in enumerate(lines[1:], 2))


_TYPES = get_type_hints(Event)


def _event(path: object, number: int, line: bytes) -> Event:
    try:
        fields = json.loads(line)
        for key, value in fields.items():
            as_float = isinstance(value, int) and isinstance(0.0, _TYPES[key])
            if not as_float and not isinstance(value, _TYPES[key]):
                raise ValueError(f"{key} is {value!r}")
        if fields["kind"] == "estimate":
            fields = {"lower": -math.inf, "upper": math.inf} | fields
        return Event(**fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path}, line {number}: not a trace event ({error})") from None
