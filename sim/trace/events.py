"""The record of a simulation, its tables and its file format."""

import json
import math
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from poolstream.agents.errors import InputError
from poolstream.sim.trace.log import Event, EventLog, new_event
from poolstream.sim.trace.selections import selections_frame

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Event", "Trace", "require_trace"]

_FORMAT = "poolstream-trace"
VERSION = 3


class Trace(EventLog):
    """Events in the order in which they were recorded. There is one per decision, not element.

    If it `wants_scores`, each wait also leaves a sample of the scores that passed.
    """

    wants_scores = False

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Trace) and self.steps() == other.steps()

    def __repr__(self) -> str:
        return f"<Trace of {len(self)} events>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Trace, (self.events,)

    def steps(self) -> list[Event]:
        """What equal traces share: the events without their scores, whose last bits may vary."""
        return [event._replace(score=None, bar=None) for event in self]

    def to_frame(self) -> "pd.DataFrame":
        """A row for each event."""
        import pandas as pd

        return pd.DataFrame(self.events, columns=Event._fields)

    def selections(self) -> "pd.DataFrame":
        """A row for each selection: which item it was, when it was answered, by whom, and so on.

        docs/traces.md lists the columns.
        """
        return selections_frame(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write JSON Lines, which `pandas.read_json(path, lines=True)` reads."""
        with open(path, "w", encoding="utf-8") as file:
            header = {"kind": "header", "format": _FORMAT, "version": VERSION, "count": len(self)}
            print(json.dumps(header), file=file)
            encoder = json.JSONEncoder(default=lambda number: number.item())
            file.writelines(encoder.encode(event.given()) + "\n" for event in self.events)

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
        if version not in range(1, VERSION + 1):
            raise InputError(
                f"{path} has trace format {version}; this release reads 1 to {VERSION}"
            )
        if len(lines) - 1 != count:
            raise InputError(f"{path} holds {len(lines) - 1} of its {count} events")
        return cls(_event(path, number, line) for number, line in enumerate(lines[1:], 2))


def require_trace(given: object) -> None:
    """Raise for a run, or whatever else is given in the place of its trace."""
    if not isinstance(given, Trace):
        raise InputError(f"this needs a trace, such as run.trace, not a {type(given).__name__}")


_TYPES = get_type_hints(Event)


def _event(path: object, number: int, line: bytes) -> Event:
    try:
        fields = json.loads(line.decode())
        for key, value in fields.items():
            if isinstance(value, _TYPES[key]):
                continue
            if not (isinstance(value, int) and isinstance(0.0, _TYPES[key])):
                raise ValueError(f"{key} is {value!r}")
        if fields["kind"] == "estimate":
            fields = {"lower": -math.inf, "upper": math.inf} | fields
        return new_event(**fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(f"{path}, line {number}: not a trace event ({error})") from None
