"""All that the page shows as time goes by, as tables that its script only looks up and adds up.

A table is a dict of columns. Each row lasts from `start` to `stop`, in seconds; a table with no
`stop` holds moments. The script shows the rows that cover the present, or that are in view.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import Any

from poolstream.agents.text import visible
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.plots.activities import (
    Activity,
    Mark,
    activities,
    name_of,
    response_of,
    score_of,
    team_colour,
    time_span,
)
from poolstream.sim.trace.arrival_rates import arrived
from poolstream.sim.trace.events import Event, Trace
from poolstream.sim.trace.selections import SelectionRecord, selections_of
from poolstream.sim.trace.stays import Person, Stay, people_of, stays_of

Columns = dict[str, list[Any]]

_TIMERS = {
    "watching": ("watching", [Activity.REFERENCE, Activity.POOL, Activity.WATCHING]),
    "queueing": (Activity.QUEUEING.label, [Activity.QUEUEING]),
    "labelling": (Activity.LABELLING.label, [Activity.LABELLING]),
    "thinking": (Activity.THINKING.label, [Activity.THINKING]),
}
"""By its name in `Analysis`, each running time's label, and the activities that it adds up."""

_PALE = 0.4
_ROUNDING = 1e-12
_NEVER = 1e300
"""Stands for infinity, which JSON lacks."""


def agent_script(trace: Trace, agent: str) -> dict[str, Any]:
    """What one agent does, sees and has counted."""
    words = trace.words
    element = words.format("{element}")
    selections = selections_of(trace, agent)
    links = [link for link in trace.of("link") if link.peer == agent]
    source = next(link.actor for link in links if link.detail == "elements")
    times, counts = arrived(trace, source)
    ends = trace.of("end", agent)
    notes = trace.of("note", agent)
    doings = activities(trace, agent)
    return {
        "name": visible(agent),
        "colour": team_colour(trace, agent),
        "route": _route(trace, agent, links),
        "start": trace.of("start", agent)[0].time,
        "stop": ends[0].time if ends else _NEVER,
        "ending": _ending(ends),
        "arrivals": {"times": _rounded(times), "counts": _rounded(counts)},
        "hold": _hold(trace, source),
        "reach": _reach(trace, links),
        "activities": {
            activity.name: {
                "colour": activity.colour,
                "sentence": words.format(activity.sentence),
                "spans": _table(["start", "stop"], (piece[:2] for piece in pieces)),
            }
            for activity, pieces in doings.items()
        },
        "passing": _table(["start", "score"], _passing(trace, agent, selections)),
        "bars": _table(["start", "stop", "bar", "opacity"], _bars(trace, agent)),
        "peeks": _table(["start", "stop"], ((e.time, e.end) for e in trace.of("peek", agent))),
        "selections": _table(
            ["start", "stop", "score", "colour", "shape", "name", "why"],
            (_selection_row(selection, element) for selection in selections),
        ),
        "notes": _table(["start", "text"], ((e.time, visible(e.detail)) for e in notes)),
        "counters": _counters(trace, agent, selections),
        "timers": [
            {"key": key, "label": words.format(label), "parts": [part.name for part in parts]}
            for key, (label, parts) in _TIMERS.items()
            if any(doings[part] for part in parts)
        ],
    }


def desk_scripts(trace: Trace) -> Iterable[dict[str, Any]]:
    """For each oracle, its people's shifts and its selections' stays."""
    numbers = {agent: number for number, agent in enumerate(trace.agents)}
    stays = stays_of(trace)
    span = time_span(trace)
    for desk in trace.of("oracle"):
        own = [stay for stay in stays if stay.oracle == desk.actor]
        people = people_of(trace, desk.actor)
        title = desk.actor
        if title == "oracle":
            title = trace.words.format("{Annotators}")
        yield {
            "name": title,
            "is_instant": bool(own) and all(_left(stay) == stay.arrived for stay in own),
            "unneeded": (desk.count or 1) - len(people),
            "people": [{"name": person.name, "duty": _duty(person, *span)} for person in people],
            "stays": _table(
                ["start", "dequeued", "stop", "agent", "ticket", "staff", "ending"],
                (_stay_row(stay, numbers[stay.agent]) for stay in own),
            ),
        }


def _table(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Columns:
    columns = list(zip(*rows, strict=True)) or [()] * len(names)
    return {name: _rounded(column) for name, column in zip(names, columns, strict=True)}


def _rounded(cells: Iterable[Any]) -> list[Any]:
    """Numbers take most of a long page. The script's `NUDGE` allows for this rounding."""
    return [float(f"{cell:.11g}") if isinstance(cell, float) else cell for cell in cells]


def _route(trace: Trace, agent: str, links: list[Event]) -> str:
    """One sentence on the actors that an agent is linked to."""
    senders = {link.detail: link.actor for link in links}
    source = senders["elements"]
    parts = [trace.words.format("Gets {elements} from “{source}”", source=source)]
    if channel := senders.get("lookahead"):
        through = "a lookahead channel" if channel == source else f"“{channel}”"
        parts.append(f"sees coming ones through {through}")
    desks = [f"“{link.peer}”" for link in trace.of("link", agent)]
    parts.append(f"and sends those that it selects to {', then '.join(desks)}.")
    return ", ".join(parts)


def _ending(ends: list[Event]) -> str:
    if not ends or ends[0].detail == "finished":
        return "Finished."
    return f"Ended: {ends[0].detail}."


def _hold(trace: Trace, source: str) -> dict[str, Any] | None:
    for hold in trace.of("hold", source):
        label = "held: can still be selected"
        if hold.detail != "fixed":
            label = "held, on average"
        return {"seconds": min(hold.value or _NEVER, _NEVER), "label": label}
    return None


def _reach(trace: Trace, links: list[Event]) -> dict[str, float] | None:
    """How far the agent's lookahead channel sees, if it has one and that has a limit."""
    channels = {link.actor for link in links if link.detail == "lookahead"}
    for link in trace.of("link"):
        if link.peer in channels and link.detail == "future":
            limits = {"elements": link.count, "seconds": link.value}
            return {unit: most for unit, most in limits.items() if most is not None} or None
    return None


def _passing(
    trace: Trace, agent: str, selections: list[SelectionRecord]
) -> Iterable[tuple[Any, ...]]:
    """The time and the score of elements that went by, or were held until selected."""
    scores = {event.element: (event.time, event.score) for event in trace.of("score", agent)}
    for each in selections:
        if each.event.age and each.event.score is not None:
            scores[each.event.element] = (each.arrived, each.event.score)
    return scores.values()


def _bars(trace: Trace, agent: str) -> list[list[Any]]:
    """The bar over time, as a start, a stop, a height and an opacity for each step.

    A sampled score's bar stood since the sample before it. A held selection's is shown until the
    next bar, or until the agent watches again. Any other selection's reaches back over its wait,
    and is pale, since other elements of that wait may have met other bars.
    """
    watches = trace.of("watch", agent)
    starts = [watch.time for watch in watches] + [_NEVER]
    steps: list[list[Any]] = []
    last_score = last_bar = -math.inf
    events = trace.of("score", agent) + trace.of("select", agent)
    for event in sorted(events, key=lambda event: event.time):
        since = last_bar
        if event.kind == "score":
            since = max(last_score, last_bar)
            last_score = event.time
        if event.bar is None:
            continue
        last_bar = start = stop = event.time
        later = bisect_left(starts, event.time * (1 - _ROUNDING))
        if event.age:
            stop = max(starts[later], start)
        elif later and watches[later - 1].detail is None:
            start = max(starts[later - 1], since)
        opacity = _PALE if event.kind == "select" and start < event.time else 1
        if steps:
            steps[-1][1] = min(steps[-1][1], start)
            if steps[-1][1:] == [start, event.bar, opacity]:
                start = steps.pop()[0]
        steps.append([start, stop, event.bar, opacity])
    return steps


def _selection_row(selection: SelectionRecord, element: str) -> tuple[Any, ...]:
    event = selection.event
    mark = Mark.of(selection)
    name = visible(name_of(event, element))
    look = (mark.colour, mark.shape)
    return selection.arrived, event.time, event.score, *look, name, score_of(event)


def _duty(person: Person, start: float, end: float) -> Columns | None:
    """A person's shifts, or None for one who is always on duty."""
    if person.shifts.is_always:
        return None
    return _table(["start", "stop"], person.shifts.between(start, end + WEEK))


def _left(stay: Stay) -> float:
    """When a selection was no longer in the queue or in anyone's hands."""
    return stay.dropped if stay.staff is None else stay.finished


def _stay_row(stay: Stay, agent: int) -> tuple[Any, ...]:
    ending = visible(stay.fate or response_of(stay) or "answered")
    times = (stay.arrived, min(stay.dequeued, _NEVER), min(_left(stay), _NEVER))
    return *times, agent, stay.ticket, stay.staff, ending


def _counters(trace: Trace, agent: str, selections: list[SelectionRecord]) -> list[dict[str, Any]]:
    """The running counts. Each adds up the `amount` of its rows, by default 1 each."""
    counters = []

    def add(key: str, label: str, rows: Columns) -> None:
        counters.append({"key": key, "label": trace.words.format(label), "rows": rows})

    for key, label, kind in (("observed", "seen", "watch"), ("missed", "missed", "miss")):
        spans = ((e.time, e.end, e.count) for e in trace.of(kind, agent))
        add(key, "{elements} " + label, _table(["start", "stop", "amount"], spans))
    add("selected", "selected", {"start": _rounded(each.event.time for each in selections)})
    if not all(each.is_kept for each in selections):
        add("kept", "kept", {"start": _rounded(keep.time for keep in trace.of("keep", agent))})
    answers = [each.answered for each in selections if each.is_kept and each.answered is not None]
    add("learned", "{picks} so far", {"start": _rounded(answers)})
    stays = [stay for each in selections for stay in each.stays]
    if drops := [stay.dropped for stay in stays if stay.fate]:
        add("unanswered", "no response", {"start": _rounded(drops)})
    wages = [(e.time, e.end, e.value) for e in trace.of("wages") if e.peer == agent]
    if charges := [*_charges(stays), *wages]:
        add("money", "cost", _table(["start", "stop", "amount"], charges))
    return counters


def _charges(stays: list[Stay]) -> Iterable[tuple[float, float, float]]:
    """Changes in the cost. The oracle's price is owed in the queue, and settled on leaving it."""
    for stay in stays:
        if stay.quoted:
            yield stay.arrived, stay.arrived, stay.quoted
        if stay.price != stay.quoted:
            yield stay.dequeued, stay.dequeued, stay.price - stay.quoted
