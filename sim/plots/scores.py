"""Why each element was taken: its score, against the bar that it had to beat."""

from collections import defaultdict

from matplotlib.axes import Axes

from poolstream.agents.errors import InputError
from poolstream.sim.plots.style import GREY, axes, colour, legend, plain
from poolstream.sim.trace.events import Trace

_MOST_PICKS = 6


def scores(trace: Trace, agent: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw the scores that pass under the bar until one is taken, for a run's first few waits.

    The passing ones are in the traces of `replay`, and of `simulate(..., scores=True)`.
    """
    agent = agent or trace.agents[0]
    picks = [event for event in trace.of("select", agent) if event.score is not None]
    if not picks:
        raise InputError(f"the trace has no scores of {agent}")
    ax = axes(ax)
    passed = defaultdict(list)
    for event in trace.of("score", agent):
        passed[event.round].append(event)
    # Ties, as in a cold start, would show nothing.
    waits = [
        pick for pick in picks if not pick.age and len({e.score for e in passed[pick.round]}) > 2
    ]
    untied = [pick for pick in picks if pick.score != pick.bar]
    shown = (waits or untied or picks)[:_MOST_PICKS]
    key = {}
    names = []
    for left, pick in enumerate(shown):  # Each pick has a strip from `left` to 0.8 further on.
        name = plain(trace.words.format("{pick} {number}", number=pick.round))
        seen = [e for e in passed[pick.round] if e.element != pick.element and not pick.age]
        taken_at = left + 0.4
        if seen:
            first = min(e.element or 0 for e in [*seen, pick])
            length = (pick.element or 0) - first
            xs = [left + 0.8 * ((e.element or 0) - first) / max(length, 1) for e in seen]
            (dots,) = ax.plot(xs, [e.score or 0 for e in seen], ".", color=GREY, markersize=4)
            key[trace.words.format("{elements} that passed (a sample)")] = dots
            taken_at = left + 0.8
            name += f"\nafter {length:,}"
        elif pick.age:
            name += "\nwas held"
        names.append(name)
        if pick.bar is not None:
            (key["the bar"],) = ax.plot([left, left + 0.8], [pick.bar] * 2, color="black", lw=1)
        (key["taken"],) = ax.plot(taken_at, pick.score or 0, "o", color=colour(agent), markersize=8)
    ax.set_xticks([left + 0.4 for left in range(len(shown))], names)
    ax.set_ylabel("the rule's score")
    legend(ax, key)
    return ax
