"""A record for each selection, from the element's arrival to its response."""

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NamedTuple

from poolstream.sim.trace.log import Event, EventLog
from poolstream.sim.trace.stays import Stay, stays_of

if TYPE_CHECKING:
    import pandas as pd

_ROUNDING = 1e-9

_COLUMNS = {
    "agent": object,
    "ticket": int,
    "position": int,
    "item": object,
    "feed": object,
    "score": float,
    "bar": float,
    "arrived": float,
    "selected": float,
    "started": float,
    "answered": float,
    "oracle": object,
    "staff": object,
    "price": float,
    "response": object,
    "kept": bool,
    "fate": object,
}


class SelectionRecord(NamedTuple):
    """One selection, as it stood when its agent's run ended.

    Attributes:
        event: Its `select` event.
        stays: Its stay at each oracle that it reached.
        is_kept: Whether the agent kept it, as it does all but tentative ones.
        answered: When the agent got its response, if it did.
    """

    event: Event
    stays: list[Stay]
    is_kept: bool
    answered: float | None

    @property
    def arrived(self) -> float:
        """When its element came."""
        return self.event.time - (self.event.age or 0.0)

    @property
    def fate(self) -> str:
        """How it ended: "answered", why it got no response, or "open" if the run ended first."""
        if self.answered is not None:
            return "answered"
        return str(self.stays[-1].fate or "open")


def selections_of(trace: EventLog, *agents: str) -> list[SelectionRecord]:
    """The selections of some agents, in the order in which they were made."""
    # A run that is still going on is known up to the latest event.
    ends = dict.fromkeys(agents, max((event.time for event in trace), default=0.0))
    ends |= {event.actor: event.time for event in trace.of("end") if event.actor in ends}
    kept = {(event.actor, event.ticket) for event in trace.of("keep")}
    stays: dict[tuple[str, int | None], list[Stay]] = defaultdict(list)
    for stay in stays_of(trace, *agents):
        stays[stay.agent, stay.ticket].append(stay)
    selections = []
    for event in trace.of("select"):
        if event.actor in ends:
            key = (event.actor, event.ticket)
            last = stays[key][-1]
            is_done = last.finished <= ends[event.actor] * (1 + _ROUNDING)
            answered = last.finished if is_done and not (last.fate or last.is_lost) else None
            selections.append(SelectionRecord(event, stays[key], key in kept, answered))
    return selections


def picked_items(trace: EventLog, agent: str) -> list[int | str]:
    """The items in an agent's output: those that it kept and that were answered."""
    picks = [s for s in selections_of(trace, agent) if s.is_kept and s.answered is not None]
    return [pick.event.item for pick in picks if pick.event.item is not None]


def selections_frame(trace: EventLog) -> "pd.DataFrame":
    """A row for each selection of each agent, by the time at which it was made."""
    import pandas as pd

    rows = [_row(each) for each in selections_of(trace, *trace.agents)]
    frame = pd.DataFrame(rows, columns=list(_COLUMNS), dtype=object).astype(_COLUMNS)
    typed = frame.infer_objects()
    if frame["item"].isna().any():  # Beside a missing one, whole numbers would become floats.
        typed["item"] = frame["item"]
    return typed


def _row(selection: SelectionRecord) -> dict[str, Any]:
    event = selection.event
    last = selection.stays[-1]
    return {
        "agent": event.actor,
        "ticket": event.ticket,
        "position": event.element,
        "item": event.item,
        "feed": event.feed,
        "score": event.detail or event.score,  # JSON lacks infinity, so that is kept as text.
        "bar": event.bar,
        "arrived": selection.arrived,
        "selected": event.time,
        "started": last.started,
        "answered": selection.answered,
        "oracle": last.oracle,
        "staff": last.staff,
        "price": math.fsum(stay.price for stay in selection.stays),
        "response": None if selection.answered is None else last.response,
        "kept": selection.is_kept,
        "fate": selection.fate,
    }
