"""A run over time, with a horizontal lane for each actor."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch

from poolstream.sim.plots.style import GREY, axes, colour, legend, plain, symbol, time_unit
from poolstream.sim.trace.analysis import Person, labels_of, people_of, queue_length, worked_on
from poolstream.sim.trace.arrival_rates import arrived
from poolstream.sim.trace.events import Event, Trace

_LABELLING = "#DDDDDD"
_QUEUEING = "#999999"
_THINKING = "#F0E442"
_ON_DUTY = "#E3EFD9"
_NO_RESPONSE = "#CC3311"
_MOST_PEOPLE = 8
"""An oracle with more people than this has one lane for them all."""

_PURPOSES = {
    "reference": ("taking the reference", 0.75),
    "pool": ("filling the pool", 0.45),
    "": ("watching", 0.0),
}
"""For each purpose of watching: the legend's text, and how much paler than the agent it is."""

_Span = tuple[float, float]


def timeline(trace: Trace, ax: Axes | None = None) -> Axes:
    """Draw what each agent watched, selected and waited for, and each oracle's queue and people."""
    lanes = _Lanes(trace, axes(ax))
    for source in dict.fromkeys(e.actor for e in trace.of("link") if e.detail == "elements"):
        lanes.source(source)
    for agent in trace.agents:
        lanes.agent(agent)
    for oracle in trace.of("oracle"):
        lanes.queue(oracle.actor)
        lanes.staff(oracle.actor)
    return lanes.finish()


class _Lanes:
    """Draws lanes from the top down. The first is centred on a height of -1, the next on -2."""

    def __init__(self, trace: Trace, ax: Axes):
        self.trace = trace
        self.ax = ax
        self.words = trace.words
        self.end = max(event.time for event in trace.of("end") or trace.events)
        self.unit, label = time_unit(self.end)
        ax.set_xlabel(label)
        self.names: list[str] = []
        self.key: dict[str, Any] = {}

    def source(self, source: str) -> None:
        """Add a lane with the number of elements that have arrived."""
        times, counts = arrived(self.trace, source)
        total = counts.max()
        name = self.words.format("{source}\n({total:,.0f} {elements})", source=source, total=total)
        heights = self._add_lane(name) - 0.4 + 0.8 * counts / max(total, 1)
        (line,) = self.ax.plot(times / self.unit, heights, color=GREY)
        self.key[self.words.format("{elements} arrived")] = line

    def agent(self, agent: str) -> None:
        """Add a lane with what an agent was doing, and its selections above that."""
        trace = self.trace
        y = self._add_lane(agent)
        hue = colour(agent)
        for purpose, (name, paler) in _PURPOSES.items():
            if len(trace.agents) > 1:
                name = f"{agent} {name}"
            watches = [e for e in trace.of("watch", agent) if (e.detail or "") == purpose]
            self._bars(name, _spans(watches), y, _paler(hue, paler))
        self._waits(agent, y)
        self._bars("thinking", _spans(trace.of("think", agent)), y, _THINKING)
        peeks = _spans(trace.of("peek", agent))
        self._bars("lookahead window", peeks, y - 0.33, _paler(hue, 0.6), height=0.14)
        self._marks("a new attempt", trace.of("attempt", agent), y - 0.3, "black", marker="|")
        self._marks("a new period", trace.of("period", agent), y - 0.3, "black", marker="^")
        self._selections(agent, y + 0.33)

    def queue(self, oracle: str) -> None:
        """Add a lane with the length of an oracle's queue, if it ever had one."""
        times, lengths = queue_length(self.trace, oracle)
        longest = int(lengths.max(initial=0))
        if not longest:
            return
        name = "queue" if oracle == "oracle" else f"{oracle} queue"
        floor = self._add_lane(f"{name}\n(longest: {longest})") - 0.4
        steps = np.append(times, self.end) / self.unit
        tops = floor + 0.8 * np.append(lengths, lengths[-1]) / longest
        self.ax.fill_between(steps, floor, tops, step="post", color=_QUEUEING, linewidth=0)

    def staff(self, oracle: str) -> None:
        """Add lanes with the shifts and the work of an oracle's people, if labels took any time."""
        labels = [label for label in self.trace.of("label", oracle) if label.end > label.time]
        if not labels:
            return
        people = people_of(self.trace, oracle)
        if len(people) > _MOST_PEOPLE:
            name = self.words.format("{count} {annotators}", count=len(people))
            self._people(name, people, labels)
        else:
            for person in people:
                self._people(person.name, [person], labels)

    def finish(self) -> Axes:
        """Name the lanes, set the limits and add the legend."""
        ax = self.ax
        ax.set_yticks(-np.arange(1, len(self.names) + 1), map(plain, self.names))
        ax.set_ylim(-len(self.names) - 0.6, -0.3)
        start = self.trace.events[0].time
        stop = 1.02 * self.end - 0.02 * start
        ax.set_xlim(start / self.unit, stop / self.unit or 1)
        ax.tick_params(axis="y", length=0)
        legend(ax, self.key)
        return ax

    def _waits(self, agent: str, y: float) -> None:
        """Split each wait for responses into time in the queue and time being worked on."""
        labels = labels_of(self.trace, agent)
        queued: list[_Span] = []
        served: list[_Span] = []
        for wait in self.trace.of("wait", agent):
            work = worked_on(wait, labels)
            edges = [wait.time, *np.ravel(work), wait.end]
            queued += zip(edges[::2], edges[1::2], strict=True)
            served += work
        self._bars(self.words.format("waiting for {an_annotator}"), queued, y, _QUEUEING)
        self._bars(self.words.format("waiting for {a_label}"), served, y, _LABELLING)

    def _selections(self, agent: str, y: float) -> None:
        selections = self.trace.of("select", agent)
        hue = colour(agent)
        kept = {event.ticket for event in self.trace.of("keep", agent)}
        dropped = {event.ticket for event in self.trace.of("drop") if event.peer == agent}
        discarded = {event.ticket for event in selections} - kept
        for name, tickets, ink, marker in (
            ("selection kept", kept - dropped, hue, "v"),
            ("selection discarded", discarded, hue, "x"),
            ("no response", dropped, _NO_RESPONSE, "1"),
        ):
            self._marks(name, [e for e in selections if e.ticket in tickets], y, ink, marker)
        holds = [(e.time - e.age, e.time) for e in selections if e.age]
        if holds:
            heights = y - 0.58 - 0.04 * (np.arange(len(holds)) % 6)
            self.ax.hlines(heights, *np.transpose(holds) / self.unit, color=hue, linewidth=0.6)
            name = self.words.format("how long {a_pick} was held")
            self.key[name] = symbol(hue, linestyle="-", linewidth=0.6)

    def _people(self, name: str, people: list[Person], labels: list[Event]) -> None:
        y = self._add_lane(name)
        for shifts in {person.shifts for person in people if not person.shifts.is_always}:
            self._bars("on duty", shifts.between(0, self.end), y, _ON_DUTY, height=0.7)
        numbers = {person.number for person in people}
        for agent in dict.fromkeys(label.peer or "" for label in labels):
            work = _spans(e for e in labels if e.peer == agent and e.count in numbers)
            darker = 0.55 * np.array(to_rgb(colour(agent)))
            self._bars(f"working for {agent}", work, y, darker, height=0.3)

    def _add_lane(self, name: str) -> int:
        """Start a lane, and return the height of its centre."""
        self.names.append(name)
        return -len(self.names)

    def _bars(
        self, name: str, spans: Iterable[_Span], y: float, hue: Any, height: float = 0.4
    ) -> None:
        """A span that is too short to see is drawn wider, and a long one ends with a small gap."""
        least = self.end / 500
        boxes = []
        for start, stop in spans:
            width = stop - start
            if width <= 0:
                continue
            if width > 4 * least:
                width -= least
            boxes.append((start / self.unit, max(width, least) / self.unit))
        if boxes:
            self.ax.broken_barh(boxes, (y - height / 2, height), facecolor=hue, linewidth=0)
            self.key.setdefault(name, Patch(color=hue))

    def _marks(self, name: str, events: list[Event], y: float, hue: str, marker: str) -> None:
        times = [event.time / self.unit for event in events]
        if times:
            (marks,) = self.ax.plot(
                times, [y] * len(times), color=hue, marker=marker, linestyle="", markersize=5
            )
            self.key.setdefault(name, marks)


def _spans(events: Iterable[Event]) -> list[_Span]:
    return [(event.time, event.end) for event in events]


def _paler(hue: str, share: float) -> Any:
    """Mix a share of white into a colour."""
    return np.array(to_rgb(hue)) * (1 - share) + share
