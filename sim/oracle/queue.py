"""A model of an oracle's queue, in many runs at once.

Run forwards, it tells a plan how long labels take. Run backwards from a deadline, it tells an agent
when each pick is due.
"""

import math
from collections.abc import Sequence

import numpy as np
import simpy

from poolstream.agents.elements import Array
from poolstream.sim.oracle.shifts import WEEK, Shifts
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.source.chunks import Feed
from poolstream.sim.source.samples import typical

_WORST_SHARE = 0.003
"""Labels are given as long as they take on average in this share of runs, the slowest."""

_RUNS = 8000
_WORK = 4_000_000
"""A deadline is worked back so many times, or fewer if runs x picks x people would exceed this."""


class Queue:
    """It knows of no other agent, and of no other use of the resource that its people need.

    Attributes:
        teams: The oracle's, with samples in place of times that depend on the feeds' elements.
    """

    def __init__(
        self, oracle: Oracle, feeds: Sequence[Feed] = (), needs: simpy.Resource | None = None
    ):
        self.oracle = oracle
        self.needs = needs
        self.teams = [team._replace(times=typical(team.times, feeds)) for team in oracle.teams]
        self._patience = oracle.patience and typical(oracle.patience, feeds)

    def open(self, most: int, runs: int, resources: dict[simpy.Resource, Array]) -> None:
        """Start runs of at most so many selections. Queues that share `resources` take turns."""
        self._people = [_all_free(min(team.size, most), runs) for team in self.teams]
        self._places = None
        if self.needs is not None:
            places = _all_free(int(min(self.needs.capacity, most * self.oracle.size)), runs)
            self._places = resources.setdefault(self.needs, places)

    def answer(self, now: Array, rng: np.random.Generator) -> Array:
        """Return when selections that are made at these times are done with."""
        leaves = now + np.inf
        if self._patience:
            leaves = now + self._patience.draw_many(rng, len(now))
        if not callable(self.oracle.decline):
            leaves[rng.random(len(now)) < self.oracle.decline] = -np.inf
        done = self._serve(now, leaves, rng, is_backwards=False)
        return np.asarray(np.clip(done, now, now + (self.oracle.expiry or np.inf)))

    def begin(self, end: Array, rng: np.random.Generator) -> Array:
        """Return when work must begin to be done by these times. Ask for the last work first."""
        return -self._serve(-end, end + np.inf, rng, is_backwards=True)

    def _serve(
        self, ready: Array, leaves: Array, rng: np.random.Generator, *, is_backwards: bool
    ) -> Array:
        """When one selection in each run is done, or else `leaves` the queue.

        Only the beginning of work must lie in a shift, and on the backward clock that is its end.
        """
        if self._places is not None:
            ready = np.maximum(ready, self._places[0])
        rosters = [_mirrored(team.shifts) if is_backwards else team.shifts for team in self.teams]
        frees = [np.maximum(ready, people[0]) for people in self._people]
        starts = [shifts.next_on_duty(free) for shifts, free in zip(rosters, frees, strict=True)]
        soonest = np.min(starts, axis=0)
        is_served = soonest <= leaves
        is_waiting = is_served.copy()
        done = leaves.copy()
        for number, team in enumerate(self.teams):
            own = is_waiting & (starts[number] == soonest)
            is_waiting &= ~own
            lengths = team.times.draw_many(rng, int(own.sum()))
            if is_backwards:
                done[own] = rosters[number].next_on_duty(frees[number][own] + lengths)
            else:
                done[own] = soonest[own] + lengths
            _occupy(self._people[number], own, until=done)
        if self._places is not None:
            _occupy(self._places, is_served, until=done)
        return done


def latest_picks(queues: Sequence[Queue], end: float, picks: int) -> Array:
    """When to make the last pick, the one before it and so on, to have all labels by the `end`."""
    rng = np.random.default_rng(0)
    people = min(max(queue.oracle.size for queue in queues), picks)
    runs = int(np.clip(_WORK / (picks * people), 50, _RUNS))
    if all(team.times.fixed is not None for queue in queues for team in queue.teams):
        runs = 1
    resources: dict[simpy.Resource, Array] = {}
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
    later = np.where(runs, until, free[0])
    np.maximum(free[:-1], np.minimum(later, free[1:]), out=free[:-1])
    free[-1] = np.maximum(free[-1], later)


def _mirrored(shifts: Shifts) -> Shifts:
    """The same hours on the backward clock, each a second short, as a shift's end is off duty."""
    if shifts.is_always:
        return shifts
    return Shifts(tuple((WEEK - end + 1, WEEK - start) for start, end in reversed(shifts.spans)))
