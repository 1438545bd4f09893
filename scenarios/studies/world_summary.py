"""What a scenario's world is like, read off the actors that it built.

Forecasts, the theory and reports all ask this, so they follow a scenario's own actors too.
"""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from poolstream.agents.elements import item
from poolstream.agents.errors import InputError
from poolstream.scenarios.options import Use
from poolstream.scenarios.scenario import Actors, Scenario
from poolstream.scenarios.settings import Settings
from poolstream.sim import Feed, Oracle, Poisson, Regular, Schedule, World
from poolstream.sim.agent.exactness import is_steady
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.oracle.staff import Team
from poolstream.sim.times import Law, Times

_SAMPLE = 200


@dataclass(frozen=True)
class Stage:
    """`teams` are those of each oracle. Times that depend on the element are samples of them.

    `own_hold` is the hold as it was given.
    """

    feeds: list[Feed]
    hold: Times
    own_hold: Law
    oracles: list[Oracle]
    teams: list[list[Team]]
    patience: Times | None
    is_exclusive: bool
    rate: float

    @classmethod
    def of(cls, actors: Actors, rate: float | None) -> "Stage":
        source, rng = actors.source, np.random.default_rng(0)

        def typical(times: Times) -> Times:
            if not times.is_by_element:
                return times
            values, ys, rows = source.feeds[0].stream.take(rng, 0, _SAMPLE)
            xs = [item(values, row) for row in (range(len(ys)) if rows is None else rows)]
            return Times("sample", [times.draw(rng, x) for x in xs], may_be_endless=True)

        oracles = [desk.oracle for desk in actors.desks]
        return cls(
            feeds=list(source.feeds),
            hold=typical(source.hold or Times("hold", 0)),
            own_hold=source.hold.law if source.hold else 0,
            oracles=oracles,
            teams=[[t._replace(times=typical(t.times)) for t in each.teams] for each in oracles],
            patience=oracles[0].patience and typical(oracles[0].patience),
            is_exclusive=source.is_exclusive,
            rate=rate or sum(map(_rate_of, source.feeds)),
        )

    @property
    def held(self) -> float:
        """The elements that the hold spans."""
        return self.rate * (self.hold.mean or 0)

    @property
    def staff(self) -> int:
        """The most people that any one oracle has."""
        return max(oracle.size for oracle in self.oracles)

    @property
    def has_shifts(self) -> bool:
        return not all(team.shifts.is_always for teams in self.teams for team in teams)

    @property
    def price(self) -> float:
        """The most that one selection can cost."""
        return sum(max(team.price for team in teams) for teams in self.teams)

    @property
    def seconds_a_label(self) -> float:
        """The mean time that one selection takes, if time off duty is counted in."""
        return sum(
            float(np.mean([(t.times.mean or 0) * WEEK / t.shifts.seconds(0, WEEK) for t in teams]))
            for teams in self.teams
        )

    @property
    def is_simple(self) -> bool:
        """Whether it has what the theory of time assumes."""
        first, *later = self.oracles
        has_more = any([later, first.staff, first.decline, first.patience, first.expiry])
        return all(map(is_steady, self.feeds)) and not has_more and self.hold.fixed is not None

    def labels_by(self, deadline: float) -> float:
        """About the most selections that the first oracle can answer in a time."""
        return sum(
            team.size * (team.shifts.seconds(0, deadline) / mean + _shifts_begun(team, deadline))
            if (mean := team.times.mean)
            else np.inf
            for team in self.teams[0]
        )


def _shifts_begun(team: Team, deadline: float) -> int:
    """Each may end with one label in overtime."""
    return 0 if team.shifts.is_always else len(list(team.shifts.between(0, deadline)))


def _rate_of(feed: Feed) -> float:
    if not isinstance(feed.arrivals, Poisson | Regular):
        times = feed.arrivals.times(np.random.default_rng, 0, 10 * _SAMPLE, 0.0)
        return len(times) / max(float(times.max(initial=0)), 1e-9)
    if isinstance(rate := feed.arrivals.rate, Schedule):
        cycle = sum(seconds for _, seconds in rate.periods)
        return rate.count_by(cycle) / cycle
    return rate


def require_used(kind: type[Scenario], settings: Settings, data: Any) -> None:
    """Refuse a setting of the world that a scenario's own `build_world` never looks at."""
    changed, read = settings.changed(Use.WORLD), set[str]()
    if kind.build_world is Scenario.build_world or not changed:
        return

    def watched(self: Settings, name: str) -> Any:
        read.add(name)
        return object.__getattribute__(self, name)

    spy = copy.copy(settings)
    object.__setattr__(spy, "__class__", type("Spy", (type(spy),), {"__getattribute__": watched}))
    scenario = kind.make(spy, data)
    scenario.build_world(World(), scenario.trial(0))
    if unused := [name for name in changed if name not in read]:
        raise InputError(f"{unused[0]} has no effect, as {kind.__name__} builds its own actors")
