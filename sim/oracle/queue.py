"""A model of an oracle's queue, in many runs at once.

Run forwards, it tells a plan how long labels take. Run backwards from a deadline, it tells an agent
when each pick is due.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import Array
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.oracle.shifts import WEEK, Shifts
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.source.chunks import Feed
from poolstream.sim.source.samples import typical
from poolstream.sim.times import Times

_WORST_SHARE = 0.003
"""Labels are given as long as they take on average in this share of runs, the slowest."""

_RUNS = 8000
_WORK = 4_000_000
"""A deadline is worked back so many times, or fewer if runs x picks x people would exceed this."""

_FOR_EVER = Times("max_wait", math.inf, may_be_endless=True)


@dataclass(frozen=True, eq=False)
class Room:
    """Stands in for a SimPy resource, which belongs to one world and cannot be sent to workers."""

    capacity: float


class _Bid(NamedTuple):
    """When one of a team's `people` could start a selection in each run, and be done with it."""

    people: Array
    start: Array
    done: Array


class Queue:
    """It knows of no other agent, and of no other use of the resource that its people need.

    Attributes:
        teams: The oracle's, with samples in place of times that depend on the feeds' elements.
        patience: Likewise, how long a selection stays in the queue.
    """

    def __init__(self, oracle: Oracle, feeds: Sequence[Feed] = (), needs: Room | None = None):
        self.oracle = oracle
        self.needs = needs
        self.teams = [team._replace(times=typical(team.times, feeds)) for team in oracle.teams]
        self.patience = typical(oracle.patience or _FOR_EVER, feeds)
        self._expiry = oracle.expiry or math.inf

    def open(self, most: int, runs: int, resources: dict[Room, Array]) -> None:
        """Start runs of at most so many selections. Queues that share `resources` take turns."""
        quickest_first = sorted(self.teams, key=lambda team: team.times.mean or 0)
        self._people = [(team, _all_free(min(team.size, most), runs)) for team in quickest_first]
        self._places = None
        if self.needs is not None:
            places = _all_free(int(min(self.needs.capacity, most * self.oracle.size)), runs)
            self._places = resources.setdefault(self.needs, places)

    def answer(self, now: Array, rng: np.random.Generator) -> Array:
        """Return when selections that are made at these times are done with.

        It is hopeful: the quickest get the first work.
        """
        leaves = now + self.patience.draw_many(rng, len(now))
        if not callable(self.oracle.decline):
            leaves[rng.random(len(now)) < self.oracle.decline] = -np.inf
        bids = []
        for team, people in self._people:
            start = team.shifts.next_on_duty(self._first_free(people, now))
            bids.append(_Bid(people, start, start + team.times.draw_many(rng, len(now))))
        return np.asarray(np.clip(self._award(bids, leaves), now, now + self._expiry))

    def begin(self, end: Array, rng: np.random.Generator) -> Array:
        """Return when work must begin to be done by these times. Ask for the last work first.

        It is cautious: the slowest get the last work, and none leaves the queue unanswered. The
        clock runs backwards. Only the beginning of work must lie in a shift, and that comes last.
        """
        now = -end
        bids = []
        for team, people in reversed(self._people):
            length = np.minimum(team.times.draw_many(rng, len(now)), self._expiry)
            free = self._first_free(people, now)
            done = _mirrored(team.shifts).next_on_duty(free + length)
            off_duty = done - (free + length)
            bids.append(_Bid(people, free + off_duty, done))
        return -self._award(bids, leaves=now + np.inf)

    def _first_free(self, people: Array, now: Array) -> Array:
        """When one of some people is next free, and a place in any resource too."""
        free = np.maximum(now, people[0])
        return np.asarray(free if self._places is None else np.maximum(free, self._places[0]))

    def _award(self, bids: list[_Bid], leaves: Array) -> Array:
        """Give out some work, unless it `leaves` before. Return when it is done.

        Of those who can start first, whoever has been idle longest gets it.
        """
        soonest = np.min([bid.start for bid in bids], axis=0)
        idle_since = [np.where(bid.start == soonest, bid.people[0], np.inf) for bid in bids]
        longest = np.min(idle_since, axis=0)
        is_served = soonest <= leaves
        is_waiting = is_served
        done = leaves
        for bid, since in zip(bids, idle_since, strict=True):
            wins = is_waiting & (since == longest)
            is_waiting = is_waiting & ~wins
            done = np.where(wins, bid.done, done)
            _occupy(bid.people, wins, until=done)
        if (places := self._places) is not None:
            # It takes the place that was freed last. Other stages may have earlier work to come.
            places[1:] = np.where(is_served & (places[1:] <= soonest), places[:-1], places[1:])
            _occupy(places, is_served, until=done)
        return done


def queues_of(desks: Sequence[Desk], feeds: Sequence[Feed]) -> list[Queue]:
    """A model of each desk. Those that need the same resource share a room."""
    rooms = {desk.needs: Room(desk.needs.capacity) for desk in desks if desk.needs}
    return [Queue(desk.oracle, feeds, rooms[desk.needs] if desk.needs else None) for desk in desks]


def latest_picks(queues: Sequence[Queue], end: float, picks: int) -> Array:
    """When to make the last pick, the one before it and so on, to have all labels by the `end`."""
    rng = np.random.default_rng(0)
    people = min(max(queue.oracle.size for queue in queues), picks)
    runs = int(np.clip(_WORK / (picks * people), 50, _RUNS))
    if all(team.times.fixed is not None for queue in queues for team in queue.teams):
        runs = 1
    resources: dict[Room, Array] = {}
    for queue in queues:
        queue.open(picks, runs, resources)
    times = np.full((picks, runs), float(end))
    for pick in range(picks):
        for queue in reversed(queues):
            times[pick] = queue.begin(times[pick], rng)
    slowest = np.sort(np.minimum.accumulate(times))[:, : math.ceil(_WORST_SHARE * runs)]
    return np.asarray(slowest.mean(axis=1))


def _all_free(size: int, runs: int) -> Array:
    """When each of some people, or places, is next free: a column for each run, soonest first."""
    return np.full((size, runs), -np.inf)


def _occupy(free: Array, runs: Array, until: Array) -> None:
    """Keep the one who is free soonest busy in some runs, and keep each column in order."""
    later = np.where(runs, np.maximum(until, free[0]), free[0])
    np.maximum(free[:-1], np.minimum(later, free[1:]), out=free[:-1])
    free[-1] = np.maximum(free[-1], later)


def _mirrored(shifts: Shifts) -> Shifts:
    """The same hours on the backward clock, each a second short, as a shift's end is off duty."""
    if shifts.is_always:
        return shifts
    return Shifts(tuple((WEEK - end + 1, WEEK - start) for start, end in reversed(shifts.spans)))
