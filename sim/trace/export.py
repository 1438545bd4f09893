"""Traces as Chrome trace-event JSON, which Perfetto opens."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from poolstream.sim.trace.analysis import queue_length
from poolstream.sim.trace.events import Event, Trace

_SPANS = ("watch", "wait", "think", "label")
_INSTANTS = ("select", "keep", "peek", "drop", "note", "end")
_MICROSECONDS = 1e6


def save_chrome_trace(trace: Trace, path: str | PathLike[str]) -> None:
    """A track for each agent and annotator, and a counter for each queue and monitor."""
    tracks: dict[str, int] = {}
    entries: list[dict[str, Any]] = []
    for event in trace:
        if event.kind in _SPANS + _INSTANTS:
            track = f"{event.actor} {event.count}" if event.kind == "label" else event.actor
            entries.append(_slice(event, tracks.setdefault(track, len(tracks) + 1)))
        elif event.kind == "estimate":
            values = {"estimate": event.value}
            entries.append(_counter(event.actor, event.time, values))
    for oracle in trace.of("oracle"):
        for time, length in zip(*queue_length(trace, oracle.actor), strict=True):
            entries.append(_counter(f"{oracle.actor} queue", time, {"waiting": int(length)}))
    names = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": number, "args": {"name": track}}
        for track, number in tracks.items()
    ]
    Path(path).write_text(json.dumps({"traceEvents": names + entries}), encoding="utf-8")


def _slice(event: Event, track: int) -> dict[str, Any]:
    # Whole microseconds, since spans that overlap by a rounding error are dropped by viewers.
    start, end = round(event.time * _MICROSECONDS), round(event.end * _MICROSECONDS)
    details = {k: v for k, v in list(event._asdict().items())[4:] if v is not None}
    shape = {"ph": "X", "dur": end - start} if event.kind in _SPANS else {"ph": "i", "s": "t"}
    return {"name": event.kind, "pid": 1, "tid": track, "ts": start, "args": details, **shape}


def _counter(name: str, time: float, values: dict[str, Any]) -> dict[str, Any]:
    return {"ph": "C", "name": name, "pid": 1, "ts": round(time * _MICROSECONDS), "args": values}
