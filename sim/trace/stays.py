"""What happened at the oracles, read from a trace: who worked there, and on which selections."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from poolstream.sim.oracle.shifts import Shifts
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.trace.log import EventLog


class Person(NamedTuple):
    """One of an oracle's people, who are numbered from 1."""

    oracle: str
    number: int
    name: str
    shifts: Shifts


@dataclass(slots=True)
class Stay:
    """One selection at one oracle. Times are in seconds, and infinite for what never happened.

    Attributes:
        quoted: The oracle's price, which is owed while the selection queues.
        price: What it cost, or is owed.
        started: When `staff` began to work on it, if anyone did.
        finished: When that work ends, which may be after the run has.
        dropped: When it ended with no response, for the reason in `fate`.
        is_lost: Whether its response was lost, which the agent learns only at the expiry.
    """

    agent: str
    ticket: int
    oracle: str
    arrived: float
    quoted: float
    price: float
    staff: str | None = None
    started: float | None = None
    finished: float = math.inf
    response: str | None = None
    dropped: float = math.inf
    fate: Fate | None = None
    is_lost: bool = False

    @property
    def dequeued(self) -> float:
        """When it left the queue, to be worked on or for good."""
        return self.dropped if self.started is None else self.started


def stays_of(trace: EventLog, *agents: str) -> list[Stay]:
    """All stays in the order of arrival, or some agents' as they stood when their runs ended."""
    running = set(agents)
    prices = {desk.actor: desk.value or 0.0 for desk in trace.of("oracle")}
    people = [person for oracle in prices for person in people_of(trace, oracle)]
    names = {(person.oracle, person.number): person.name for person in people}
    stays = []
    latest: dict[tuple[str, int], Stay] = {}
    for event in trace:
        if event.kind == "end":
            running.discard(event.actor)
        if event.ticket is None or event.peer is None:
            continue
        selector = event.peer
        oracle = event.actor
        if event.kind == "select":
            selector = event.actor
            oracle = event.peer
        if agents and selector not in running:
            continue
        if event.kind in ("select", "refer"):
            price = prices[oracle]
            stays.append(Stay(selector, event.ticket, oracle, event.time, price, price))
            latest[selector, event.ticket] = stays[-1]
            continue
        stay = latest[selector, event.ticket]
        if event.kind == "label":
            stay.staff = names[oracle, event.count or 0]
            stay.started = event.time
            stay.finished = event.end
            stay.response = event.response
            if event.value is not None:
                stay.price = event.value
        elif event.kind == "loss":
            stay.is_lost = True
        elif event.kind == "drop":
            stay.dropped = event.time
            stay.fate = Fate(event.detail or "")
            if stay.started is None:
                stay.price = 0.0
    return stays


def people_of(trace: EventLog, oracle: str) -> list[Person]:
    """An oracle's staff, or those of its annotators who did any work."""
    given = {event.count: event.detail for event in trace.of("staff", oracle)}
    mentions = trace.of("staff", oracle) or trace.of("label", oracle)
    elsewhere = {event.detail for event in trace.of("staff") if event.actor != oracle}
    role = trace.words.format("{annotator}") if oracle == "oracle" else oracle
    spans = defaultdict(list)
    for shift in trace.of("shift", oracle):
        spans[shift.count].append((shift.lower or 0.0, shift.upper or 0.0))
    people = []
    for number in sorted({event.count or 0 for event in mentions}):
        name = given.get(number)
        if name is None or name in elsewhere:
            name = f"{role} {name or number}"
        shifts = Shifts(tuple(spans[number]) or Shifts.spans)
        people.append(Person(oracle, number, name, shifts))
    return people
