"""What an agent was doing and what it selected, in the colours and words of every view of a run."""

import re
from collections import defaultdict
from typing import NamedTuple

from poolstream.sim import Event, Trace
from poolstream.sim.trace.analysis import waits_of
from poolstream.sim.trace.selections import SelectionRecord, selections_of
from poolstream.sim.trace.stays import Stay

_TEAM_COLOURS = ("#E69F00", "#882255", "#999933", "#332288", "#D55E00", "#44AA99", "#661100")


class Look(NamedTuple):
    """How one kind of thing is drawn in an actor's lane, which is one unit high.

    Attributes:
        label: Its entry in the legend, as a template for `Words.format`.
        sentence: For an activity, what the page says meanwhile. It is a template too.
        shape: "bar", or one of Bokeh's markers.
        y: How far it lies above the lane's centre.
    """

    label: str
    colour: str
    sentence: str = ""
    shape: str = "bar"
    y: float = 0.0
    height: float = 0.4


LOOKS = {
    "reference": Look(
        "taking the reference",
        "#A6DBA0",
        "Taking its reference: it studies {elements}, and selects none yet.",
    ),
    "pool": Look(
        "filling the pool",
        "#3A9A5B",
        "Filling its pool: it gathers {elements} to compare, and selects none yet.",
    ),
    "watching": Look("watching", "#3F7FC1", "Watching for {an_element} to select."),
    "queueing": Look(
        "waiting for {an_annotator}",
        "#808080",
        "Waiting for {an_annotator} to be free, while {elements} go by.",
    ),
    "labelling": Look(
        "waiting for {a_label}", "#CCCCCC", "Waiting for {a_label}, while {elements} go by."
    ),
    "thinking": Look("thinking", "#F0E442", "Thinking about the {labels} that it got."),
    "peek": Look("lookahead window", "#CC79A7", y=-0.29, height=0.12),
    "held": Look("held until selected", "#7B5EA7", y=-0.41, height=0.06),
    "attempt": Look("a new attempt", "#555555", shape="y", y=-0.32),
    "period": Look("a new period", "#555555", shape="triangle", y=-0.32),
    "kept": Look("selection kept", "#000000", shape="inverted_triangle", y=0.28),
    "discarded": Look("selection discarded", "#000000", shape="x", y=0.44),
    "unanswered": Look("no response", "#CC3311", shape="diamond", y=0.44),
}

_KINDS = {
    "watch": "watching",
    "think": "thinking",
    "peek": "peek",
    "attempt": "attempt",
    "period": "period",
}
"""The look of each kind of event that is drawn as it is."""


class Piece(NamedTuple):
    """A stretch of time in seconds, or a moment, and what to say of it."""

    start: float
    stop: float
    text: str = ""


def pieces_of(trace: Trace, agent: str) -> dict[str, list[Piece]]:
    """All that an agent did, by its name in `LOOKS` and in their order."""
    found = defaultdict[str, list[Piece]](list)
    elements = trace.words.format("{elements}")
    for kind, usual in _KINDS.items():
        for event in trace.of(kind, agent):
            name = event.detail if event.detail in ("reference", "pool") else usual
            text = f"{event.count:,} {elements}" if event.count else ""
            found[name].append(Piece(event.time, event.end, text))
    selections = selections_of(trace, agent)
    lost = {each.event.ticket: each.stays[-1] for each in selections if each.stays[-1].is_lost}
    for wait, worked in waits_of(trace, agent):
        text = f"selection {wait.ticket}"
        queued_from = wait.time
        for start, stop in worked:
            found["queueing"].append(Piece(queued_from, start, text))
            found["labelling"].append(Piece(start, stop, text))
            queued_from = stop
        is_lost = wait.ticket in lost and lost[wait.ticket].finished < wait.end
        found["labelling" if is_lost else "queueing"].append(Piece(queued_from, wait.end, text))
    element = trace.words.format("{element}")
    for each in selections:
        story = _story_of(each, element)
        found["held"].append(Piece(each.arrived, each.event.time, story))
        found[mark_of(each)].append(Piece(each.event.time, each.event.time, story))
    return {
        name: [piece for piece in found[name] if piece.stop > piece.start or look.shape != "bar"]
        for name, look in LOOKS.items()
    }


def mark_of(selection: SelectionRecord) -> str:
    """The name in `LOOKS` for what became of a selection."""
    if selection.stays[-1].fate is not None:
        return "unanswered"
    return "kept" if selection.is_kept else "discarded"


def team_colour(trace: Trace, agent: str) -> str:
    """The colour of the work that is done for an agent, which no activity has."""
    return _TEAM_COLOURS[trace.agents.index(agent) % len(_TEAM_COLOURS)]


def name_of(event: Event, element: str) -> str:
    """What to call the element of an event: its item, or else # and its position in the stream.

    `element` is the world's word for one.
    """
    if event.item is None:
        return f"{element} #{event.element}"
    name = str(event.item)
    return f"{element} {name}" if name.isdigit() else name


def score_of(event: Event) -> str:
    """An event's score and bar in brackets, to follow a name. Empty if it has no score."""
    if event.score is None:
        return ""
    if event.bar is None:
        return f" (score {_figure(event.score)})"
    return f" (score {_figure(event.score)}, bar {_figure(event.bar)})"


def _figure(value: float) -> str:
    """Four digits, or all those of a sum of money.

    >>> _figure(0.123456), _figure(438_900.0), _figure(1.5e20)
    ('0.1235', '438,900', '1.5e+20')
    """
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def response_of(stay: Stay) -> str:
    """A response as it is, unless it is a number with many decimals. Empty if there is none."""
    text = stay.response or ""
    if re.fullmatch(r"-?\d+\.\d{10,}", text):
        return f"{float(text):.6g}"
    return text


def _story_of(selection: SelectionRecord, element: str) -> str:
    """A selection in one line: what it was, and what became of it."""
    event = selection.event
    last = selection.stays[-1]
    ending = selection.fate
    if selection.answered is not None:
        ending = f"answered by {last.staff}"
        if response := response_of(last):
            ending += f": {response}"
    return f"selection {event.ticket}, {name_of(event, element)}{score_of(event)}; {ending}"


def time_span(trace: Trace) -> tuple[float, float]:
    """When a trace begins, and when its last agent ends."""
    ends = trace.of("end")
    if len(ends) < len(trace.agents):
        ends = trace.events
    return trace.events[0].time, max(event.time for event in ends or trace.events)
