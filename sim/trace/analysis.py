"""Counts and timing, from a trace alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.sim.oracle.shifts import Shifts
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.trace.events import Event, Trace


class Round(NamedTuple):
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
    service: float
    staff: str | None
    price: float
    fate: Fate | None


class Person(NamedTuple):
    oracle: str
    number: int
    name: str
    shifts: Shifts


@dataclass(frozen=True)
class Analysis:
    """One agent's run. Times are in seconds.

    A wait for responses counts as `labelling` while someone works on the one that came last, and
    otherwise as `queueing`. `annotator_use` is the share of the staff's time on duty that went to
    this agent's selections, and `staff_use` the same for each person. `learned_at` gives the times
    at which kept selections were answered, and `ages` how long each selected element had waited.
    `fates` counts selections without a response, and `departed` the elements that left unselected
    at the end of their hold.
    """

    rounds: list[Round]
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
    """`agent` may be left out if the trace has only one."""
    if agent is None and len(trace.agents) == 1:
        (agent,) = trace.agents
    if agent is None or not trace.of("end", agent):
        raise InputError(f"name an agent that has ended, one of {trace.agents}")
    began, (end, *_) = trace.of("start", agent)[0].time, trace.of("end", agent)
    waits, labels = trace.of("wait", agent), labels_of(trace, agent)
    labelling = sum(b - a for wait in waits for a, b in worked_on(wait, labels))
    kept = {event.ticket for event in trace.of("keep", agent)}
    rounds, desks = _rounds(trace, agent, kept), desks_of(trace, agent)
    people = [person for desk in desks for person in people_of(trace, desk.actor)]
    visits = list(_visits(trace, agent, people, end.time))
    duty = {person.name: person.shifts.seconds(began, end.time) for person in people}
    busy = _busy(visits, people)
    # People who were never needed are not listed, and are always on duty.
    unlisted = sum(desk.count or 1 for desk in desks) - len(people)
    capacity = sum(duty.values()) + unlisted * (end.time - began)
    return Analysis(
        rounds=rounds,
        observed=sum(r.observed for r in rounds),
        missed=sum(r.missed for r in rounds),
        selected=sum(r.selected for r in rounds),
        discarded=sum(r.discarded for r in rounds),
        duration=end.time - began,
        watching=sum(event.end - event.time for event in trace.of("watch", agent)),
        queueing=max(sum(wait.end - wait.time for wait in waits) - labelling, 0.0),
        labelling=labelling,
        thinking=sum(min(e.end, end.time) - e.time for e in trace.of("think", agent)),
        annotator_use=min(sum(busy.values()) / capacity, 1.0) if capacity else 0.0,
        staff_use={name: busy[name] / time if time else 0.0 for name, time in duty.items()},
        money=math.fsum(visit.price for visit in visits),
        learned_at=sorted(t - began for t in _answered_at(visits, labels, kept, end.time)),
        ages=[event.age or 0.0 for event in trace.of("select", agent)],
        visits=visits,
        fates=dict(Counter(visit.fate for visit in visits if visit.fate)),
        departed=end.count,
    )


def labels_of(trace: Trace, agent: str) -> dict[int | None, list[Event]]:
    """The work that was done for an agent, by ticket."""
    labels = defaultdict(list)
    for event in trace.of("label"):
        if event.peer == agent:
            labels[event.ticket].append(event)
    return labels


def worked_on(wait: Event, labels: dict[int | None, list[Event]]) -> list[tuple[float, float]]:
    """The parts of a wait in which someone worked on the response that came last."""
    spans = ((max(e.time, wait.time), min(e.end, wait.end)) for e in labels.get(wait.ticket, ()))
    return [(start, end) for start, end in spans if start < end]


def desks_of(trace: Trace, agent: str) -> list[Event]:
    """The `oracle` events of an agent's oracles."""
    names = [event.peer for event in trace.of("link", agent) if event.detail == "selections"]
    return [trace.of("oracle", name)[0] for name in names]


def people_of(trace: Trace, oracle: str) -> list[Person]:
    """An oracle's staff, or those of its annotators who did any work."""
    given = {event.count: event.detail for event in trace.of("staff", oracle)}
    numbers = sorted({n or 0 for n in given or (e.count for e in trace.of("label", oracle))})
    others = {event.detail for event in trace.of("staff") if event.actor != oracle}
    role = trace.words("annotator") if oracle == "oracle" else oracle
    spans = defaultdict(list)
    for shift in trace.of("shift", oracle):
        spans[shift.count].append((shift.lower or 0.0, shift.upper or 0.0))
    people = []
    for number in numbers:
        name = given.get(number)
        name = f"{role} {name or number}" if name is None or name in others else name
        shifts = Shifts(tuple(spans[number])) if number in spans else Shifts()
        people.append(Person(oracle, number, name, shifts))
    return people


def queue_length(trace: Trace, oracle: str = "oracle") -> tuple[Array, Array]:
    """Times, and from each of them on the number of selections waiting for an annotator."""
    changes, queued = Counter[float](), set()
    for e in trace:
        key = (e.actor if e.kind == "select" else e.peer), e.ticket
        if (e.kind, e.peer) == ("select", oracle) or (e.kind, e.actor) == ("refer", oracle):
            queued.add(key)
            changes[e.time] += 1
        elif e.kind in ("label", "drop") and key in queued:
            queued.remove(key)
            changes[e.time] -= 1
    times = sorted(changes)
    return np.array(times), np.cumsum([changes[time] for time in times], dtype=int)


def _visits(trace: Trace, agent: str, people: list[Person], ended: float) -> Iterator[Visit]:
    prices = {desk.actor: desk.value or 0.0 for desk in trace.of("oracle")}
    names = {(person.oracle, person.number): person.name for person in people}
    visits: dict[int, list[Visit]] = defaultdict(list)
    for e in trace:
        if e.kind == "end" and e.actor == agent:
            break
        if e.ticket is None or agent != (e.actor if e.kind == "select" else e.peer):
            continue
        own, oracle = visits[e.ticket], (e.peer if e.kind == "select" else e.actor) or ""
        if e.kind in ("select", "refer"):
            waited = max(ended - e.time, 0.0)
            own.append(Visit(e.ticket, oracle, e.time, waited, 0.0, None, prices[oracle], None))
        elif e.kind == "label":
            own[-1] = own[-1]._replace(
                wait=e.time - own[-1].arrived,
                service=max(min(e.end, ended) - e.time, 0.0),
                staff=names[oracle, e.count or 0],
                price=prices[oracle] if e.value is None else e.value,
            )
        elif e.kind == "drop":
            if own[-1].staff is None:
                own[-1] = own[-1]._replace(wait=e.time - own[-1].arrived, price=0.0)
            own[-1] = own[-1]._replace(fate=Fate(e.detail or ""))
    return (visit for own in visits.values() for visit in own)


def _busy(visits: list[Visit], people: list[Person]) -> dict[str, float]:
    """Each person's time at work while on duty."""
    shifts, busy = {p.name: p.shifts for p in people}, dict.fromkeys((p.name for p in people), 0.0)
    for visit in visits:
        if visit.staff is not None:
            began = visit.arrived + visit.wait
            busy[visit.staff] += shifts[visit.staff].seconds(began, began + visit.service)
    return busy


def _answered_at(
    visits: list[Visit], labels: dict[int | None, list[Event]], kept: set[int | None], ended: float
) -> Iterator[float]:
    for ticket, last in {visit.ticket: visit for visit in visits}.items():
        is_served = ticket in kept and last.staff is not None and last.fate is None
        if is_served and (time := labels[ticket][-1].end) <= ended * (1 + 1e-9):
            yield time


def _rounds(trace: Trace, agent: str, kept: set[int | None]) -> list[Round]:
    counts: Counter[tuple[int, str]] = Counter()
    for event in trace:
        if event.actor == agent and event.round and event.kind in ("watch", "miss", "select"):
            counts[event.round, event.kind] += 1 if event.count is None else event.count
            counts[event.round, "discard"] += event.kind == "select" and event.ticket not in kept
    last = max((number for number, _ in counts), default=0)
    kinds = ("watch", "miss", "select", "discard")
    return [Round(n, *(counts[n, kind] for kind in kinds)) for n in range(1, last + 1)]
