"""Counts and timing, from a trace alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.trace.events import Event, Trace, require_trace
from poolstream.sim.trace.selections import selections_of
from poolstream.sim.trace.stays import Person, Stay, people_of, stays_of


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
    require_trace(trace)
    if agent is None and len(trace.agents) == 1:
        (agent,) = trace.agents
    if agent is None or agent not in trace.agents:
        raise InputError(f"name one of the trace's agents, {trace.agents}")
    if not trace.of("end", agent):
        raise InputError(f"the run of {agent!r} has not ended yet")
    began = trace.of("start", agent)[0].time
    end = trace.of("end", agent)[0]
    duration = end.time - began
    labelling = sum(stop - start for _, parts in waits_of(trace, agent) for start, stop in parts)
    rounds = _rounds(trace, agent)
    desks = [trace.of("oracle", link.peer)[0] for link in trace.of("link", agent)]
    people = [person for desk in desks for person in people_of(trace, desk.actor)]
    selections = selections_of(trace, agent)
    visits = [_visit(stay, end.time) for selection in selections for stay in selection.stays]
    answers = [each.answered for each in selections if each.is_kept and each.answered is not None]
    wages = [event.value or 0.0 for event in trace.of("wages") if event.peer == agent]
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
        queueing=max(_length(trace.of("wait", agent)) - labelling, 0.0),
        labelling=labelling,
        thinking=_length(trace.of("think", agent), end.time),
        annotator_use=min(_share(sum(busy.values()), capacity), 1.0),
        staff_use={name: _share(busy[name], duty[name]) for name in duty},
        money=math.fsum([*(visit.price for visit in visits), *wages]),
        learned_at=sorted(time - began for time in answers),
        ages=[event.age or 0.0 for event in trace.of("select", agent)],
        visits=visits,
        fates=dict(Counter(visit.fate for visit in visits if visit.fate)),
        departed=end.count,
    )


def waits_of(trace: Trace, agent: str) -> Iterator[tuple[Event, list[tuple[float, float]]]]:
    """Each wait, and the parts of it in which someone worked on the response that came last."""
    labels = defaultdict(list)
    for event in trace.of("label"):
        labels[event.peer, event.ticket].append(event)
    for wait in trace.of("wait", agent):
        parts = []
        for label in labels[agent, wait.ticket]:
            start = max(label.time, wait.time)
            stop = min(label.end, wait.end)
            if start < stop:
                parts.append((start, stop))
        yield wait, parts


def queue_length(trace: Trace, oracle: str | None = None) -> tuple[Array, Array]:
    """Times, and from each of them on the number of selections waiting for an annotator.

    `oracle` may be left out if the trace has only one, or for the one that was given no name.
    """
    require_trace(trace)
    oracles = [desk.actor for desk in trace.of("oracle")]
    if oracle is None:
        oracle = oracles[0] if len(oracles) == 1 else "oracle"
    if oracle not in oracles:
        raise InputError(f"name an oracle, one of {oracles}")
    changes = Counter[float]()
    for stay in stays_of(trace):
        if stay.oracle == oracle:
            changes[stay.arrived] += 1
            if stay.dequeued < math.inf:
                changes[stay.dequeued] -= 1
    times = sorted(changes)
    return np.array(times), np.cumsum([changes[time] for time in times], dtype=int)


def _visit(stay: Stay, ended: float) -> Visit:
    """A stay, in a run that `ended` at some time."""
    service = 0.0
    if stay.started is not None:
        service = max(min(stay.finished, ended) - stay.started, 0.0)
    wait = stay.dequeued - stay.arrived
    if wait == math.inf:
        wait = max(ended - stay.arrived, 0.0)
    return Visit(
        ticket=stay.ticket,
        oracle=stay.oracle,
        arrived=stay.arrived,
        wait=wait,
        service=service,
        staff=stay.staff,
        price=stay.price,
        fate=stay.fate,
    )


def _time_at_work(people: list[Person], visits: list[Visit]) -> dict[str, float]:
    """The seconds that each person worked while on duty."""
    shifts = {person.name: person.shifts for person in people}
    busy = dict.fromkeys(shifts, 0.0)
    for visit in visits:
        if visit.staff is not None:
            began = visit.arrived + visit.wait
            busy[visit.staff] += shifts[visit.staff].seconds(began, began + visit.service)
    return busy


def _rounds(trace: Trace, agent: str) -> list[RoundCounts]:
    kept = {event.ticket for event in trace.of("keep", agent)}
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
