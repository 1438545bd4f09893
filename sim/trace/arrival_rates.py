"""How a source's arrivals are spread over time, kept in a trace in a few events.

Agents' events give the exact count of arrivals at some moments. Between those, the count follows
each feed's mean arrivals by a time, which `pace` events give as knots of a line that may repeat.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.source.arrivals import Arrivals, AtRate, Schedule, Timestamps
from poolstream.sim.source.chunks import Feed
from poolstream.sim.times import Times
from poolstream.sim.trace.events import Event, Trace

_GAPS = 60
"""Of recorded arrival times, this many of the longest gaps are kept."""


def log_rates(trace: Trace, now: float, source: str, feeds: Sequence[Feed]) -> None:
    """Write the `pace` events of a source, unless its rate never changes."""
    if all(isinstance(getattr(feed.arrivals, "rate", None), (float, int)) for feed in feeds):
        return
    for number, feed in enumerate(feeds, start=1):
        kind = "once" if isinstance(feed.arrivals, Timestamps) else "cycle"
        for time, count in _knots(feed.arrivals):
            trace.log(now, source, "pace", count=number, value=count, lower=time, detail=kind)


def log_hold(trace: Trace, now: float, source: str, hold: Times) -> None:
    """Write the `hold` event of a source, if its elements stay for a time whose mean is known."""
    if hold.mean:
        kind = "varies" if hold.fixed is None else "fixed"
        trace.log(now, source, "hold", value=hold.mean, detail=kind)


def _knots(arrivals: Arrivals) -> Any:
    """Pairs of a time and the mean arrivals by then."""
    if isinstance(arrivals, Timestamps) and len(arrivals.seconds):
        gaps = np.diff(arrivals.seconds, prepend=0)
        long = np.flatnonzero(gaps > 3 * gaps.mean())
        after = long[gaps[long].argsort()[-_GAPS:]]
        before = np.maximum(after - 1, 0)
        kept = np.unique([*before, *after, len(gaps) - 1])
        return np.transpose([arrivals.seconds[kept], kept + 1]).tolist()
    if not isinstance(arrivals, AtRate):
        return []
    if isinstance(arrivals.rate, Schedule):
        return np.transpose(arrivals.rate.knots())[1:].tolist()
    return [(1.0, float(arrivals.rate))]


def arrived(trace: Trace, source: str) -> tuple[Array, Array]:
    """Times, and how many elements had arrived by each."""
    agents = {event.peer for event in trace.of("link", source)}
    known = [(trace.events[0].time, 0)]
    for event in trace.of("watch") + trace.of("miss"):
        if event.actor in agents:
            known.append((event.end, (event.element or 0) + (event.count or 0)))
    for event in trace.of("score") + trace.of("select"):
        if event.actor in agents:
            known.append((event.time - (event.age or 0.0), (event.element or 0) + 1))
    times, counts = np.array(sorted(known), float).T
    counts = np.maximum.accumulate(counts)
    knots = trace.of("pace", source)
    if not knots:
        return times, counts
    fine = np.union1d(times, np.linspace(times[0], times[-1], 2000))
    expected = np.zeros_like(fine)
    for feed in {knot.count for knot in knots}:
        own = [knot for knot in knots if knot.count == feed]
        expected += _expected(own, fine - knots[0].time)
    return fine, np.interp(expected, np.interp(times, fine, expected), counts)


def _expected(knots: list[Event], times: Array) -> Array:
    """One feed's mean arrivals by each of the times."""
    points = [(knot.lower, knot.value) for knot in knots]
    seconds, counts = np.array([(0, 0), *points], float).T
    cycles = np.zeros_like(times)
    if knots[0].detail == "cycle":
        cycles, times = np.divmod(times, seconds[-1])
    return np.asarray(cycles * counts[-1] + np.interp(times, seconds, counts))
