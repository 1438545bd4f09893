"""Why each element was taken: its score, against the bar that it had to beat."""

from bisect import bisect_left
from collections import defaultdict

import numpy as np
from matplotlib.axes import Axes

from poolstream.agents import InputError
from poolstream.sim import Trace
from poolstream.sim.plots.style import GREY, axes, colour, legend
from poolstream.sim.trace.events import require_trace

_MOST_PICKS = 6


def scores(trace: Trace, agent: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the scores that pass under the bar until one is taken, for a run's first few waits.

    The passing ones are in the traces of `replay`, and of `simulate(..., scores=True)`.
    """
    require_trace(trace)
    agent = agent or trace.agents[0]
    picks = [event for event in trace.of("select", agent) if event.score is not None]
    if not picks:
        raise InputError(f"the trace has no scores of {agent}")
    ax = axes(ax)
    times = [pick.time for pick in picks]
    taken = {pick.element for pick in picks}
    passed = defaultdict(list)  # The scores since the pick before, by each pick's place.
    bars = defaultdict(list)
    for event in trace.of("score", agent):
        if event.element not in taken:
            place = bisect_left(times, event.time)
            passed[place].append(event.score or 0)
            bars[place].append(event.bar)
    # Ties, as in a cold start, would show nothing.
    waits = [n for n, pick in enumerate(picks) if len(set(passed[n])) > 2 and not pick.age]
    shown = (waits or range(len(picks)))[:_MOST_PICKS]
    key = {}
    for place, number in enumerate(shown):
        pick = picks[number]
        strip = (place - 0.4, place + 0.4)
        if waits:
            xs = np.linspace(*strip, len(passed[number]), endpoint=False)
            (dots,) = ax.plot(xs, passed[number], ".", color=GREY, markersize=4)
            key[trace.words.format("{elements} that passed (a sample)")] = dots
        if waits and any(bar is not None for bar in bars[number]):
            heights = np.array([*bars[number], pick.bar], float)
            (key["the bar"],) = ax.step([*xs, strip[1]], heights, "k", where="mid", linewidth=1)
        elif pick.bar is not None:  # Each of swap's single picks beats a pool that keeps changing.
            name = "the best that it beat" if waits else "the bar"
            (key[name],) = ax.plot(strip[1], pick.bar, "_", color="black", ms=14)
        (key["taken"],) = ax.plot(strip[1], pick.score or 0, "o", color=colour(agent), markersize=8)
    ax.set_xticks(range(len(shown)), [str(picks[number].ticket) for number in shown])
    ax.set(xlabel="selection", ylabel="the rule's score")
    legend(ax, key)
    return ax
