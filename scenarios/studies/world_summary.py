"""What a scenario's world is like, read off the actors that it built.

Forecasts, the theory and reports all ask this, so they follow a scenario's own actors too.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from poolstream.scenarios.scenario import Actors
from poolstream.sim.agent.exactness import is_steady
from poolstream.sim.oracle.queue import queues_of
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.source.arrivals import AtRate
from poolstream.sim.source.samples import typical
from poolstream.sim.times import Times

_STARTS = 10


class WorldSummary:
    """Times that depend on the element are replaced by samples of them.

    `start_of` gives the time at which the run with an index begins.

    Attributes:
        rate: The mean arrivals a second.
        given_hold: The hold as the scenario gave it.
        held: The elements that the hold spans.
        queues: The theory's model of each oracle.
        is_steady: Whether all arrivals are Poisson, at a rate that never changes.
        staff: The most people that any one oracle has.
        price: The most that one selection can cost.
        seconds_a_label: The mean time that one selection takes, if time off duty is counted in.
        has_hidden_queue: Whether selections may wait where the theory of a run's time cannot see:
            at a later stage, or for others who use a resource.
        is_simple: Whether it has what the theory of time assumes.
    """

    def __init__(self, actors: Actors, rate: float | None, start_of: Callable[[int], float]):
        self._start_of = start_of
        source = actors.source
        self.feeds = list(source.feeds)
        self.rate = rate or sum(feed.mean_rate for feed in source.feeds)
        self.is_exclusive = source.is_exclusive
        hold = source.hold or Times("hold", 0)
        self.given_hold = hold.law
        self.hold = typical(hold, self.feeds)
        self.held = self.rate * (self.hold.mean or 0)
        self.queues = queues_of(actors.desks, self.feeds)
        first = self.queues[0].oracle
        self.has_hidden_queue = len(self.queues) > 1 or self.queues[0].needs is not None
        self.is_steady = all(map(is_steady, self.feeds))
        self.staff = max(queue.oracle.size for queue in self.queues)
        stages = [queue.teams for queue in self.queues]
        self.has_shifts = not all(team.shifts.is_always for teams in stages for team in teams)
        self.price = sum(max(team.price for team in teams) for teams in stages)
        self.seconds_a_label = 0.0
        for teams in stages:
            each = [(team.times.mean or 0) * WEEK / team.shifts.seconds(0, WEEK) for team in teams]
            self.seconds_a_label += float(np.mean(each))
        has_extras = (
            first.staff or first.decline or first.patience or first.expiry or first.priority
        )
        self.is_simple = (
            self.is_steady
            and self.hold.fixed is not None
            and not (self.has_hidden_queue or has_extras)
        )

    def wages(self, start: float, end: float) -> float:
        """Return what all staff are paid for their time on duty between two moments."""
        return sum(queue.oracle.wages(start, end) for queue in self.queues)

    @cached_property
    def starts(self) -> list[float]:
        """When the first few runs begin, if that matters to the staff."""
        return [self._start_of(index) for index in range(_STARTS)] if self.has_shifts else [0]

    def rate_by(self, seconds: float) -> float:
        """Return the mean arrivals a second in a run of some length."""
        schedules = [feed.arrivals for feed in self.feeds if isinstance(feed.arrivals, AtRate)]
        if len(schedules) < len(self.feeds) or not 0 < seconds < math.inf:
            return self.rate
        return sum(arrivals.count_by(seconds) for arrivals in schedules) / seconds

    def labels_in(self, start: float, end: float) -> float:
        """Estimate the most selections that the first oracle can answer between two moments."""
        total = 0.0
        for team in self.queues[0].teams:
            if not team.times.mean:
                return math.inf
            each = team.shifts.seconds(start, end) / team.times.mean
            if not team.shifts.is_always:  # Each shift may end with one label in overtime.
                each += len(list(team.shifts.between(start, end)))
            total += team.size * each
        return total
