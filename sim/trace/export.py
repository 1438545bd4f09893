"""Traces as Chrome trace-event JSON, which Perfetto opens."""

import json
import math
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any

from poolstream.sim.trace.analysis import queue_length
from poolstream.sim.trace.events import Event, Trace, require_trace
from poolstream.sim.trace.stays import people_of

_SPANS = ("watch", "wait", "think", "label")
_INSTANTS = ("select", "keep", "peek", "drop", "note", "end")
_MICROSECONDS = 1e6


def save_chrome_trace(trace: Trace, path: str | PathLike[str]) -> None:
    """A track for each agent and annotator, and a counter for each queue and monitor.

    Viewers drop spans that overlap, so an agent that does two things at once has a second track.
    """
    require_trace(trace)
    people = [person for desk in trace.of("oracle") for person in people_of(trace, desk.actor)]
    staff = {(person.oracle, person.number): person.name for person in people}
    tracks: dict[tuple[str, str, int], int] = {}
    busy_until: dict[tuple[str, str, int], float] = {}
    entries = []
    for event in sorted(trace, key=attrgetter("time")):
        if event.kind in _SPANS + _INSTANTS:
            entry = _slice(event)
            name = staff[event.actor, event.count or 0] if event.kind == "label" else event.actor
            track = (event.actor, name, 0)
            while entry.get("dur") and busy_until.get(track, -math.inf) > entry["ts"]:
                track = (event.actor, name, track[2] + 1)
            if entry.get("dur"):
                busy_until[track] = entry["ts"] + entry["dur"]
            entries.append(entry | {"tid": tracks.setdefault(track, len(tracks) + 1)})
        elif event.kind == "estimate":
            entries.append(_entry("C", event.actor, event.time, estimate=event.value))
    for oracle in trace.of("oracle"):
        for time, length in zip(*queue_length(trace, oracle.actor), strict=True):
            entries.append(_entry("C", f"{oracle.actor} queue", time, waiting=int(length)))
    names = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": name}}
        for (_, name, _), number in tracks.items()
    ]
    Path(path).write_text(json.dumps({"traceEvents": names + entries}), encoding="utf-8")


def _slice(event: Event) -> dict[str, Any]:
    details = dict(list(event.given().items())[4:])  # All but its times, actor and kind.
    entry = _entry("i", event.kind, event.time, **details)
    if event.kind in _SPANS:
        return entry | {"ph": "X", "dur": round(event.end * _MICROSECONDS) - entry["ts"]}
    return entry | {"s": "t"}


def _entry(phase: str, name: str, time: float, **values: Any) -> dict[str, Any]:
    # Whole microseconds, since spans that overlap by a rounding error are dropped by viewers.
    return {"ph": phase, "name": name, "pid": 1, "ts": round(time * _MICROSECONDS), "args": values}
