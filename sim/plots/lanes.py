"""The timeline of a run as plain shapes, which the still picture and the page both draw."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim import Trace, queue_length
from poolstream.sim.plots.activities import LOOKS, Look, Piece, pieces_of, team_colour, time_span
from poolstream.sim.trace.arrival_rates import arrived
from poolstream.sim.trace.stays import Person, Stay, people_of, stays_of

_ON_DUTY = Look("on duty", "#F3EBD8", height=0.7)
_MOST_PEOPLE = 8
"""An oracle with more people than this has one lane for them all."""


class Lane(NamedTuple):
    """One actor's shapes, in layers. Or it is filled up to `shares` of its height, at `times`."""

    name: str
    layers: Sequence[tuple[Look, list[Piece]]] = ()
    times: Array = np.empty(0)
    shares: Array = np.empty(0)


def lanes_of(traces: list[Trace]) -> list[Lane]:
    """A lane for each source of the longest run, and then for the other actors of each run."""
    longest = max(traces, key=lambda trace: time_span(trace)[1])
    sources = dict.fromkeys(link.actor for link in longest.of("link") if link.detail == "elements")
    lanes = [_source_lane(longest, source) for source in sources]
    if len(traces) > 1:
        lanes = [lane._replace(name=f"{longest.agents[0]}: {lane.name}") for lane in lanes]
    for trace in traces:
        lanes += [_agent_lane(trace, agent) for agent in trace.agents]
        whose = f"{', '.join(trace.agents)}: " if len(traces) > 1 else ""
        lanes += [lane._replace(name=whose + lane.name) for lane in _oracle_lanes(trace)]
    return lanes


def _source_lane(trace: Trace, source: str) -> Lane:
    """The number of elements that have arrived."""
    times, counts = arrived(trace, source)
    total = counts.max()
    name = trace.words.format(
        "{source}\n({total:,.0f} {elements} came)", source=source, total=total
    )
    return Lane(name, times=times, shares=counts / max(total, 1))


def _oracle_lanes(trace: Trace) -> Iterator[Lane]:
    """For each oracle, its queue if it ever had one, and its people if their work takes time."""
    stays = stays_of(trace)
    for oracle in (event.actor for event in trace.of("oracle")):
        times, lengths = queue_length(trace, oracle)
        if longest := lengths.max(initial=0):
            name = f"{oracle} queue\n(longest: {longest:.0f})".replace("oracle queue", "queue")
            corners = np.append(times, max(time_span(trace)[1], times[-1])).repeat(2)[1:-1]
            yield Lane(name, times=corners, shares=lengths.repeat(2) / longest)
        work = [s for s in stays if s.oracle == oracle and s.dequeued < s.finished < np.inf]
        people = people_of(trace, oracle) if work else []
        if len(people) > _MOST_PEOPLE:
            name = trace.words.format("{count} {annotators}", count=len(people))
            yield _staff_lane(trace, name, people, work)
        else:
            yield from (_staff_lane(trace, person.name, [person], work) for person in people)


def _agent_lane(trace: Trace, agent: str) -> Lane:
    layers = []
    for name, pieces in pieces_of(trace, agent).items():
        if pieces:
            look = LOOKS[name]
            layers.append((look._replace(label=trace.words.format(look.label)), pieces))
    return Lane(agent, layers)


def _staff_lane(trace: Trace, name: str, people: list[Person], work: list[Stay]) -> Lane:
    """The shifts of some people, and their work for each agent."""
    layers = []
    for shifts in {person.shifts for person in people if not person.shifts.is_always}:
        layers.append((_ON_DUTY, [Piece(*span) for span in shifts.between(*time_span(trace))]))
    names = {person.name for person in people}
    for agent in trace.agents:
        pieces = [
            Piece(stay.dequeued, stay.finished, f"selection {stay.ticket}")
            for stay in work
            if stay.agent == agent and stay.staff in names
        ]
        label = f"working for {agent}" if len(trace.agents) > 1 else "at work"
        layers.append((Look(label, team_colour(trace, agent), height=0.3), pieces))
    return Lane(name, layers)
