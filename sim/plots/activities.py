"""What an agent was doing and what it selected, in the colours and words of every view of a run."""

import enum
import re
from typing import NamedTuple

from poolstream.sim.trace.analysis import labels_of, worked_on
from poolstream.sim.trace.events import Event, Trace
from poolstream.sim.trace.selections import SelectionRecord
from poolstream.sim.trace.stays import Stay

_TEAM_COLOURS = ("#E69F00", "#882255", "#999933", "#332288", "#D55E00", "#44AA99", "#661100")


class Activity(enum.Enum):
    """What an agent spends time on. `label` and `sentence` are templates for `Words.format`."""

    REFERENCE = (
        "#A6DBA0",
        "taking the reference",
        "Taking its reference: it studies {elements}, and selects none yet.",
    )
    POOL = (
        "#3A9A5B",
        "filling the pool",
        "Filling its pool: it gathers {elements} to compare, and selects none yet.",
    )
    WATCHING = ("#3F7FC1", "watching", "Watching for {an_element} to select.")
    QUEUEING = (
        "#808080",
        "waiting for {an_annotator}",
        "Waiting for {an_annotator} to be free, while {elements} go by.",
    )
    LABELLING = (
        "#CCCCCC",
        "waiting for {a_label}",
        "Waiting for {a_label}, while {elements} go by.",
    )
    THINKING = ("#F0E442", "thinking", "Thinking about the {labels} that it got.")

    def __init__(self, colour: str, label: str, sentence: str):
        self.colour = colour
        self.label = label
        self.sentence = sentence


class Mark(enum.Enum):
    """How a selection is drawn. `shape` is one of Bokeh's markers."""

    KEPT = ("#000000", "selection kept", "inverted_triangle")
    DISCARDED = ("#000000", "selection discarded", "x")
    UNANSWERED = ("#CC3311", "no response", "diamond")

    def __init__(self, colour: str, label: str, shape: str):
        self.colour = colour
        self.label = label
        self.shape = shape

    @classmethod
    def of(cls, selection: SelectionRecord) -> "Mark":
        """The mark for what became of a selection."""
        if selection.stays[-1].fate is not None:
            return cls.UNANSWERED
        return cls.KEPT if selection.is_kept else cls.DISCARDED


class Piece(NamedTuple):
    """A stretch of time in seconds, and what to say of it."""

    start: float
    stop: float
    text: str = ""


_PURPOSES: dict[str | None, Activity] = {"reference": Activity.REFERENCE, "pool": Activity.POOL}


def activities(trace: Trace, agent: str) -> dict[Activity, list[Piece]]:
    """The stretches of time that an agent spent on each activity."""
    found: dict[Activity, list[Piece]] = {activity: [] for activity in Activity}
    seen = trace.words.format("{elements} seen")
    for watch in trace.of("watch", agent):
        activity = _PURPOSES.get(watch.detail, Activity.WATCHING)
        found[activity].append(Piece(watch.time, watch.end, f"{seen}: {watch.count:,}"))
    labels = labels_of(trace, agent)
    for wait in trace.of("wait", agent):
        text = f"selection {wait.ticket}"
        queued_from = wait.time
        for start, stop in worked_on(wait, labels):
            found[Activity.QUEUEING].append(Piece(queued_from, start, text))
            found[Activity.LABELLING].append(Piece(start, stop, text))
            queued_from = stop
        found[Activity.QUEUEING].append(Piece(queued_from, wait.end, text))
    found[Activity.THINKING] = [Piece(e.time, e.end) for e in trace.of("think", agent)]
    return {
        activity: [piece for piece in pieces if piece.stop > piece.start]
        for activity, pieces in found.items()
    }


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
        return f" (score {event.score:.4g})"
    return f" (score {event.score:.4g}, bar {event.bar:.4g})"


def response_of(stay: Stay) -> str:
    """A response as it is, unless it is a number with many decimals. Empty if there is none."""
    text = stay.response or ""
    if re.fullmatch(r"-?\d+\.\d{10,}", text):
        return f"{float(text):.6g}"
    return text


def story_of(selection: SelectionRecord, element: str) -> str:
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
