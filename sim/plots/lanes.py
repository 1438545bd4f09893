"""The timeline of a run as plain shapes, which the still picture and the page both draw.

Each actor has a lane, one unit high. Heights are from the lane's centre, and times in seconds.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.plots.activities import (
    Mark,
    Piece,
    activities,
    name_of,
    story_of,
    team_colour,
    time_span,
)
from poolstream.sim.trace.analysis import queue_length
from poolstream.sim.trace.arrival_rates import arrived
from poolstream.sim.trace.events import Trace
from poolstream.sim.trace.selections import selections_of
from poolstream.sim.trace.stays import Person, Stay, people_of, stays_of

LOOKAHEAD = "#CC79A7"
HELD = "#7B5EA7"
_ON_DUTY = "#F3EBD8"
_MOST_PEOPLE = 8
"""An oracle with more people than this has one lane for them all."""


class Layer(NamedTuple):
    """Shapes that share an entry in the legend. `shape` is "bar", or one of Bokeh's markers."""

    label: str
    colour: str
    pieces: list[Piece]
    y: float = 0.0
    height: float = 0.4
    shape: str = "bar"


@dataclass
class Lane:
    """One actor's shapes. A lane may instead be filled up to `shares` of its height, at `times`."""

    name: str
    layers: list[Layer] = field(default_factory=list)
    times: Array = field(default_factory=lambda: np.empty(0))
    shares: Array = field(default_factory=lambda: np.empty(0))

    def __post_init__(self) -> None:
        self.layers = [layer for layer in self.layers if layer.pieces]


def source_lanes(trace: Trace) -> Iterator[Lane]:
    """For each source, the number of elements that have arrived."""
    for source in dict.fromkeys(e.actor for e in trace.of("link") if e.detail == "elements"):
        times, counts = arrived(trace, source)
        total = counts.max()
        template = "{source}\n({total:,.0f} {elements} came)"
        name = trace.words.format(template, source=source, total=total)
        yield Lane(name, times=times, shares=counts / max(total, 1))


def actor_lanes(trace: Trace) -> Iterator[Lane]:
    """A lane for each agent, and then for each oracle's queue and people."""
    for agent in trace.agents:
        yield _agent_lane(trace, agent)
    stays = stays_of(trace)
    for oracle in trace.of("oracle"):
        yield from _queue_lane(trace, oracle.actor)
        work = [s for s in stays if s.oracle == oracle.actor and s.dequeued < s.finished < np.inf]
        people = people_of(trace, oracle.actor)
        if len(people) > _MOST_PEOPLE and work:
            name = trace.words.format("{count} {annotators}", count=len(people))
            yield _staff_lane(trace, name, people, work)
        elif work:
            for person in people:
                yield _staff_lane(trace, person.name, [person], work)


def _agent_lane(trace: Trace, agent: str) -> Lane:
    """What an agent was doing, with its selections above that, and its window and holds below."""
    words = trace.words
    layers = [
        Layer(words.format(activity.label), activity.colour, pieces)
        for activity, pieces in activities(trace, agent).items()
    ]
    ahead = words.format("{elements} seen ahead")
    peeks = [Piece(e.time, e.end, f"{ahead}: {e.count:,}") for e in trace.of("peek", agent)]
    layers.append(Layer("lookahead window", LOOKAHEAD, peeks, y=-0.29, height=0.12))

    element = words.format("{element}")
    selections = selections_of(trace, agent)
    holds = [
        Piece(each.arrived, each.event.time, name_of(each.event, element))
        for each in selections
        if each.event.age
    ]
    layers.append(Layer("held until selected", HELD, holds, y=-0.41, height=0.06))
    for kind, shape in (("attempt", "y"), ("period", "triangle")):
        moments = [Piece(event.time, event.time) for event in trace.of(kind, agent)]
        layers.append(Layer(f"a new {kind}", "#555555", moments, y=-0.32, shape=shape))
    for mark in Mark:
        marked = [
            Piece(each.event.time, each.event.time, story_of(each, element))
            for each in selections
            if Mark.of(each) is mark
        ]
        layers.append(Layer(mark.label, mark.colour, marked, y=0.33, shape=mark.shape))
    return Lane(agent, layers)


def _queue_lane(trace: Trace, oracle: str) -> Iterator[Lane]:
    """The length of an oracle's queue, if it ever had one."""
    times, lengths = queue_length(trace, oracle)
    longest = int(lengths.max(initial=0))
    if not longest:
        return
    name = "queue" if oracle == "oracle" else f"{oracle} queue"
    _, end = time_span(trace)
    corners = np.append(times, max(end, times[-1])).repeat(2)[1:-1]
    yield Lane(f"{name}\n(longest: {longest})", times=corners, shares=lengths.repeat(2) / longest)


def _staff_lane(trace: Trace, name: str, people: list[Person], work: list[Stay]) -> Lane:
    """The shifts of some people, and their work for each agent."""
    layers = []
    for shifts in {person.shifts for person in people if not person.shifts.is_always}:
        duty = [Piece(start, stop) for start, stop in shifts.between(*time_span(trace))]
        layers.append(Layer("on duty", _ON_DUTY, duty, height=0.7))
    names = {person.name for person in people}
    agents = trace.agents
    for agent in agents:
        pieces = [
            Piece(stay.dequeued, stay.finished, f"selection {stay.ticket}")
            for stay in work
            if stay.agent == agent and stay.staff in names
        ]
        label = f"working for {agent}" if len(agents) > 1 else "at work"
        layers.append(Layer(label, team_colour(trace, agent), pieces, height=0.3))
    return Lane(name, layers)
