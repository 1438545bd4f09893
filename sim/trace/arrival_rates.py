"""How a source's arrivals are spread over time, kept in a trace in a few events.

Agents' events give the exact count of arrivals at some moments. Between those, the count follows
each feed's pace: its mean arrivals by a time, as knots of a line that may repeat.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.source.arrivals import Poisson, Regular, Schedule, Timestamps
from poolstream.sim.source.chunks import Feed
from poolstream.sim.trace.events import Event, Trace

_GAPS = 60
"""Of recorded arrival times, this many of the longest gaps are kept."""


def pace_events(source: str, feeds: Sequence[Feed], now: float) -> Iterator[Event]:
    """None for a source whose rate never changes."""
    if all(isinstance(getattr(feed.arrivals, "rate", None), (float, int)) for feed in feeds):
        return
    for number, feed in enumerate(feeds, 1):
        kind = "once" if isinstance(feed.arrivals, Timestamps) else "cycle"
        for time, count in zip(*_knots(feed), strict=True):
            yield Event(
                now, now, source, "pace", count=number, value=count, lower=time, detail=kind
            )


def _knots(feed: Feed) -> tuple[list[float], list[float]]:
    arrivals = feed.arrivals
    if isinstance(arrivals, Timestamps) and len(times := arrivals.seconds):
        gaps = np.diff(times, prepend=0)
        long = np.flatnonzero(gaps > 3 * gaps.mean())
        after = long[gaps[long].argsort()[-_GAPS:]]
        kept = np.unique([*after, *np.maximum(after - 1, 0), len(times) - 1]).astype(int)
        return times[kept].tolist(), (kept + 1.0).tolist()
    if not isinstance(arrivals, Poisson | Regular):
        return [], []
    periods = arrivals.rate.periods if isinstance(arrivals.rate, Schedule) else [(arrivals.rate, 1)]
    rates, lengths = np.array(periods, float).T
    return lengths.cumsum().tolist(), (rates * lengths).cumsum().tolist()


def arrived(trace: Trace, source: str) -> tuple[Array, Array]:
    """Times, and how many elements had arrived by each."""
    agents = {event.peer for event in trace.of("link", source)}
    spans = [e for e in trace if e.kind in ("watch", "miss") and e.actor in agents]
    known = sorted((e.end, (e.element or 0) + (e.count or 0)) for e in spans)
    times, counts = np.array([(trace.events[0].time, 0), *known], float).T
    counts, knots = np.maximum.accumulate(counts), trace.of("pace", source)
    if not knots:
        return times, counts
    fine = np.union1d(times, np.linspace(times[0], times[-1], 2000))
    expected = sum(
        _expected([knot for knot in knots if knot.count == feed], fine - knots[0].time)
        for feed in {knot.count for knot in knots}
    )
    return fine, np.asarray(np.interp(expected, np.interp(times, fine, expected), counts))


def _expected(knots: list[Event], times: Array) -> Array:
    seconds, counts = np.array([(0, 0), *((knot.lower, knot.value) for knot in knots)], float).T
    cycles, rest = np.divmod(times, seconds[-1]) if knots[0].detail == "cycle" else (0, times)
    return np.asarray(cycles * counts[-1] + np.interp(rest, seconds, counts))
