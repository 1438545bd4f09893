"""All that the page shows as time goes by, as tables that its script only looks up and adds up.

A table is a dict of columns. Each row lasts from `start` to `stop`, in seconds; a table with no
`stop` holds moments. The script shows the rows that cover the present, or that are in view.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from poolstream.agents.text import visible
from poolstream.sim import Fate, Trace
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.plots.activities import (
    LOOKS,
    mark_of,
    name_of,
    pieces_of,
    response_of,
    score_of,
    team_colour,
    time_span,
)
from poolstream.sim.trace.arrival_rates import arrived
from poolstream.sim.trace.selections import SelectionRecord, selections_of
from poolstream.sim.trace.stays import Person, Stay, people_of, stays_of

Columns = dict[str, list[Any]]

_NEVER = 1e300
"""Stands for infinity, which JSON lacks."""


def agent_script(trace: Trace, agent: str) -> dict[str, Any]:
    """What one agent does, sees and has counted."""
    words = trace.words
    element = words.format("{element}")
    selections = selections_of(trace, agent)
    senders = {link.detail: link.actor for link in trace.of("link") if link.peer == agent}
    source = senders["elements"]
    times, counts = arrived(trace, source)
    ends = trace.of("end", agent)
    ending = ends[0].detail if ends else "finished"
    notes = trace.of("note", agent)
    pieces = pieces_of(trace, agent)
    timers = {key: pieces[key] for key in ("watching", "queueing", "labelling", "thinking")}
    timers["watching"] = pieces["reference"] + pieces["pool"] + pieces["watching"]
    return {
        "name": visible(agent),
        "colour": team_colour(trace, agent),
        "start": trace.of("start", agent)[0].time,
        "stop": ends[0].time if ends else _NEVER,
        "ending": "Finished." if ending == "finished" else f"Ended: {ending}.",
        "arrivals": {"times": _rounded(times), "counts": _rounded(counts)},
        "hold": _hold(trace, source),
        "reach": _reach(trace, senders.get("lookahead")),
        "activities": [
            {
                "colour": look.colour,
                "sentence": words.format(look.sentence),
                "spans": _spans(pieces[name]),
            }
            for name, look in LOOKS.items()
            if look.sentence
        ],
        "passing": _table(["start", "score"], _passing(trace, agent, selections)),
        "bars": _table(["start", "stop", "bar"], _bars(trace, agent)),
        "peeks": _spans(pieces["peek"]),
        "selections": _table(
            ["start", "stop", "score", "colour", "shape", "name", "why"],
            (_selection_row(selection, element) for selection in selections),
        ),
        "notes": _table(["start", "text"], ((e.time, visible(e.detail)) for e in notes)),
        "counters": _counters(trace, agent, selections),
        "timers": [
            {"key": key, "label": words.format(LOOKS[key].label), "rows": _spans(spent)}
            for key, spent in timers.items()
            if spent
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


def _spans(spans: Iterable[Sequence[Any]]) -> Columns:
    return _table(["start", "stop"], (span[:2] for span in spans))


def _rounded(cells: Iterable[Any]) -> list[Any]:
    """Numbers take most of a long page. The script's `NUDGE` allows for this rounding."""
    return [float(f"{cell:.11g}") if isinstance(cell, float) else cell for cell in cells]


def _hold(trace: Trace, source: str) -> float | None:
    """The mean seconds for which a source holds an element, if it does."""
    return next((min(hold.value or _NEVER, _NEVER) for hold in trace.of("hold", source)), None)


def _reach(trace: Trace, channel: str | None) -> dict[str, float] | None:
    """How far a lookahead channel sees, if there is one and it has a limit."""
    for link in trace.of("link"):
        if link.peer == channel and link.detail == "future":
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
    """The start, the stop and the height of each step of the bar.

    A bar is shown since the score before it, or a score's since the watch began. It may move, so
    with no score before it a selection's bar lasts no time.
    """
    events = [event for kind in ("score", "select", "watch") for event in trace.of(kind, agent)]
    steps: list[list[Any]] = []
    for before, event in pairwise(sorted(events, key=lambda event: event.time)):
        if event.bar is None:
            continue
        is_known = "score" in (before.kind, event.kind) and not event.age
        start = before.time if is_known else event.time
        if steps and steps[-1][1:] == [start, event.bar]:
            start = steps.pop()[0]
        steps.append([start, event.time, event.bar])
    return steps


def _selection_row(selection: SelectionRecord, element: str) -> tuple[Any, ...]:
    event = selection.event
    look = LOOKS[mark_of(selection)]
    name = visible(name_of(event, element))
    return (
        selection.arrived,
        event.time,
        event.score,
        look.colour,
        look.shape,
        name,
        score_of(event),
    )


def _duty(person: Person, start: float, end: float) -> Columns | None:
    """A person's shifts, or None for one who is always on duty."""
    if person.shifts.is_always:
        return None
    return _spans(person.shifts.between(start, end + WEEK))


def _left(stay: Stay) -> float:
    """When a selection was no longer in the queue or in anyone's hands."""
    return stay.dropped if stay.staff is None else stay.finished


def _stay_row(stay: Stay, agent: int) -> tuple[Any, ...]:
    fate = Fate.LOST if stay.is_lost else stay.fate
    ending = visible(fate or response_of(stay) or "answered")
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
