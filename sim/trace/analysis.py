"""Counts and timing, from a trace alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.sim.oracle.shifts import Shifts
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.trace.events import Event, Trace

_Labels = dict[int | None, list[Event]]

_ARRIVALS = ("select", "refer")
"""The kinds of event by which a selection reaches an oracle."""


class RoundCounts(NamedTuple):
    """The elements and selections on the way to one kept selection."""

    number: int
    observed: int
    missed: int
    selected: int
    discarded: int


class Visit(NamedTuple):
    """One selection at one oracle. Times are in seconds, and stop at the end of the run.

    `staff` is who served it, if anyone did, and `fate` why it ended here without a response.
    """

    ticket: int
    oracle: str
    arrived: float
    wait: float
    service: float = 0.0
    staff: str | None = None
    price: float = 0.0
    fate: Fate | None = None


class Person(NamedTuple):
    """One of an oracle's people, who are numbered from 1."""

    oracle: str
    number: int
    name: str
    shifts: Shifts


@dataclass(frozen=True)
class Analysis:
    """One agent's run. Times are in seconds.

    Attributes:
        watching: The time in which it observed.
        labelling: The time in which it waited while someone worked on the response that came last.
        queueing: The rest of its waits for responses.
        annotator_use: The share of the staff's time on duty that went to its selections.
        staff_use: The same for each person.
        learned_at: When its kept selections were answered.
        ages: How long each selected element had been held.
        fates: How many selections got no response, for each reason.
        departed: How many elements left unselected at the end of their hold.
    """

    rounds: list[RoundCounts]
    observed: int
    missed: int
    selected: int
    discarded: int
    duration: float
    watching: float
    queueing: float
    labelling: float
    thinking: float
    annotator_use: float
    staff_use: dict[str, float]
    money: float
    learned_at: list[float]
    ages: list[float]
    visits: list[Visit]
    fates: dict[Fate, int]
    departed: int | None


def analyse(trace: Trace, agent: str | None = None) -> Analysis:
    """Count and time one agent's run. `agent` may be left out if the trace has only one."""
    if agent is None and len(trace.agents) == 1:
        (agent,) = trace.agents
    if agent is None or not trace.of("end", agent):
        raise InputError(f"name an agent that has ended, one of {trace.agents}")
    began = trace.of("start", agent)[0].time
    end = trace.of("end", agent)[0]
    duration = end.time - began
    waits = trace.of("wait", agent)
    labels = labels_of(trace, agent)
    labelling = sum(stop - start for wait in waits for start, stop in worked_on(wait, labels))
    kept = {event.ticket for event in trace.of("keep", agent)}
    rounds = _rounds(trace, agent, kept)
    desks = [trace.of("oracle", link.peer)[0] for link in trace.of("link", agent)]
    people = [person for desk in desks for person in people_of(trace, desk.actor)]
    visits = _visits(trace, agent, people, end.time)
    duty = {person.name: person.shifts.seconds(began, end.time) for person in people}
    busy = _time_at_work(people, visits)
    # People who were never needed are not listed, and are always on duty.
    unlisted = sum(desk.count or 1 for desk in desks) - len(people)
    capacity = sum(duty.values()) + unlisted * duration
    return Analysis(
        rounds=rounds,
        observed=sum(counts.observed for counts in rounds),
        missed=sum(counts.missed for counts in rounds),
        selected=sum(counts.selected for counts in rounds),
        discarded=sum(counts.discarded for counts in rounds),
        duration=duration,
        watching=_length(trace.of("watch", agent)),
        queueing=max(_length(waits) - labelling, 0.0),
        labelling=labelling,
        thinking=_length(trace.of("think", agent), end.time),
        annotator_use=min(_share(sum(busy.values()), capacity), 1.0),
        staff_use={name: _share(busy[name], duty[name]) for name in duty},
        money=math.fsum(visit.price for visit in visits),
        learned_at=sorted(time - began for time in _answered_at(visits, labels, kept, end.time)),
        ages=[event.age or 0.0 for event in trace.of("select", agent)],
        visits=visits,
        fates=dict(Counter(visit.fate for visit in visits if visit.fate)),
        departed=end.count,
    )


def labels_of(trace: Trace, agent: str) -> _Labels:
    """The work that was done for an agent, by ticket."""
    labels = defaultdict(list)
    for event in trace.of("label"):
        if event.peer == agent:
            labels[event.ticket].append(event)
    return labels


def worked_on(wait: Event, labels: _Labels) -> list[tuple[float, float]]:
    """The parts of a wait in which someone worked on the response that came last."""
    parts = []
    for label in labels.get(wait.ticket, ()):
        start = max(label.time, wait.time)
        stop = min(label.end, wait.end)
        if start < stop:
            parts.append((start, stop))
    return parts


def people_of(trace: Trace, oracle: str) -> list[Person]:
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


def queue_length(trace: Trace, oracle: str = "oracle") -> tuple[Array, Array]:
    """Times, and from each of them on the number of selections waiting for an annotator."""
    changes = Counter[float]()
    queued = set()
    for event in trace:
        agent, desk = _agent_and_oracle(event)
        selection = (agent, event.ticket)
        if event.kind in _ARRIVALS and desk == oracle:
            queued.add(selection)
            changes[event.time] += 1
        elif event.kind in ("label", "drop") and selection in queued:
            queued.remove(selection)
            changes[event.time] -= 1
    times = sorted(changes)
    return np.array(times), np.cumsum([changes[time] for time in times], dtype=int)


def _agent_and_oracle(event: Event) -> tuple[Any, Any]:
    """The two parties to an event about a selection."""
    if event.kind == "select":
        return event.actor, event.peer
    return event.peer, event.actor


def _visits(trace: Trace, agent: str, people: list[Person], ended: float) -> list[Visit]:
    prices = {desk.actor: desk.value or 0.0 for desk in trace.of("oracle")}
    names = {(person.oracle, person.number): person.name for person in people}
    by_ticket: dict[int, list[Visit]] = defaultdict(list)
    for event in trace:
        if event.kind == "end" and event.actor == agent:
            break
        selector, oracle = _agent_and_oracle(event)
        if event.ticket is None or selector != agent:
            continue
        visits = by_ticket[event.ticket]
        if event.kind in _ARRIVALS:
            wait = max(ended - event.time, 0.0)
            visits.append(Visit(event.ticket, oracle, event.time, wait, price=prices[oracle]))
            continue
        visit = visits.pop()
        wait = event.time - visit.arrived
        if event.kind == "label":
            visit = visit._replace(
                wait=wait,
                service=max(min(event.end, ended) - event.time, 0.0),
                staff=names[oracle, event.count or 0],
                price=visit.price if event.value is None else event.value,
            )
        elif event.kind == "drop":
            visit = visit._replace(fate=Fate(event.detail or ""))
            if visit.staff is None:
                visit = visit._replace(wait=wait, price=0.0)
        visits.append(visit)
    return [visit for visits in by_ticket.values() for visit in visits]


def _time_at_work(people: list[Person], visits: list[Visit]) -> dict[str, float]:
    """The seconds that each person worked while on duty."""
    shifts = {person.name: person.shifts for person in people}
    busy = dict.fromkeys(shifts, 0.0)
    for visit in visits:
        if visit.staff is not None:
            began = visit.arrived + visit.wait
            busy[visit.staff] += shifts[visit.staff].seconds(began, began + visit.service)
    return busy


def _answered_at(
    visits: list[Visit], labels: _Labels, kept: set[int | None], ended: float
) -> Iterator[float]:
    last_visits = {visit.ticket: visit for visit in visits}
    for ticket, visit in last_visits.items():
        if ticket in kept and visit.staff is not None and visit.fate is None:
            time = labels[ticket][-1].end
            if time <= ended * (1 + 1e-9):
                yield time


def _rounds(trace: Trace, agent: str, kept: set[int | None]) -> list[RoundCounts]:
    counts: dict[int, Counter[str]] = defaultdict(Counter)
    for event in trace:
        if event.actor != agent or not event.round:
            continue
        if event.kind in ("watch", "miss"):
            counts[event.round][event.kind] += event.count or 0
        elif event.kind == "select":
            counts[event.round]["select"] += 1
            counts[event.round]["discard"] += event.ticket not in kept
    rounds = []
    for number in range(1, max(counts, default=0) + 1):
        own = counts[number]
        rounds.append(RoundCounts(number, own["watch"], own["miss"], own["select"], own["discard"]))
    return rounds


def _length(events: list[Event], until: float = math.inf) -> float:
    """The time that some events take, up to a moment."""
    return sum(min(event.end, until) - event.time for event in events)


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
