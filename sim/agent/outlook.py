"""What a simulated agent may know of the time ahead, as one that is deployed could.

That is the horizon, the clock, the schedule of arrivals and the staff's speed. Of the arrival times
themselves it knows those that have passed, and those that its lookahead channel shows.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cached_property, reduce

import numpy as np

from poolstream.agents.elements import Array, Elements
from poolstream.agents.episodes.traffic import Traffic, enough_for
from poolstream.agents.protocol import Outlook
from poolstream.sim.actor import SLACK
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.oracle.queue import latest_picks, queues_of
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.source.actor import Source
from poolstream.sim.source.arrivals import AtRate, Regular, Timestamps
from poolstream.sim.source.chunks import Feed
from poolstream.sim.source.samples import sample_of

InSight = Callable[[Array], tuple[Array, bool]]
"""Counts the elements in sight by some times; see `LookaheadChannel.count_by`."""

_SPANS = np.geomspace(1e-6, 1e12, 4000)
"""The seconds that a horizon may take, in steps of 1%."""


class Prospects:
    """Answers one agent's `Remaining` and `Sample` requests.

    Args:
        source: Its source.
        desks: The oracles that its selections pass, in turn.
        guess: The elements to expect in a period, until recorded arrivals have shown better.
        start: When it starts.
        deadline: The seconds from then by which its labels must be back.
        period: The seconds after which its budget renews.
    """

    def __init__(
        self,
        source: Source,
        desks: Sequence[Desk],
        *,
        guess: int,
        start: float,
        deadline: float | None,
        period: float | None,
    ):
        self._source = source
        self._desks = desks
        self._guess = guess
        self._start = start
        self._deadline = deadline
        self._period = period
        self._latest_picks = np.empty(0)  # With one pick left, with two, and so on.
        self._counts_by_then = np.empty(0)
        self._traffic = Traffic()
        self._recorded = 0

    def outlook(
        self, now: float, position: int, picks: int, in_sight: InSight | None = None
    ) -> Outlook | None:
        """What is left before the nearest end, if there is any end."""
        outlooks = []
        if self._source.horizon is not None:
            outlooks.append(Outlook.exactly(self._source.horizon - position, picks))
        if self._deadline is not None or self._period is not None:
            expected = None
            feeds = self._source.feeds
            if all(isinstance(feed.arrivals, AtRate) or _is_known(feed) for feed in feeds):
                expected = self._by_schedule(now, position, picks)
            elif self._period or self._may_meet_deadline_first(picks):
                expected = self._by_traffic(now, position, picks)
            if expected is not None:
                outlooks.append(self._with_sight(expected, now, in_sight) if in_sight else expected)
        return reduce(Outlook.sooner, outlooks) if outlooks else None

    def sample(self, now: float, size: int, rng: np.random.Generator) -> Elements:
        """Draws from the feeds, mixed as their schedules mix them up to the nearest end."""
        return sample_of(self._source.feeds, size, rng, weights=self._to_come(now))

    def _to_come(self, now: float) -> list[float]:
        """Each feed's mean arrivals before the nearest end. Empty if unknown, or with one feed."""
        feeds = self._source.feeds
        schedules = [feed.arrivals for feed in feeds if isinstance(feed.arrivals, AtRate)]
        if len(feeds) == 1 or len(schedules) < len(feeds):
            return []
        end = min(self._last_moment_of_period(now), self._start + (self._deadline or math.inf))
        if self._source.horizon is not None:
            times = now + _SPANS
            step = bisect_left(times[:-1], float(self._source.horizon), key=self._count_by)
            end = min(end, times[step])
        if end == math.inf:
            return []
        origin = self._source.origin
        return [each.count_by(end - origin) - each.count_by(now - origin) for each in schedules]

    def _may_meet_deadline_first(self, picks: int) -> bool:
        """A guess at recorded traffic must not override a horizon that should come far sooner."""
        horizon = self._source.horizon
        rates = list(map(_stated_rate, self._source.feeds))
        if horizon is None or not all(rates):
            return horizon is None
        return bool(sum(rates) * (self._latest(picks).item(0) - self._start) < 2 * horizon)

    @cached_property
    def _first_guess(self) -> int:
        """The elements to expect in the first period, or by the deadline."""
        feeds = self._source.feeds
        rates = np.array([_stated_rate(feed) for feed in feeds])
        if self._period or not (self._deadline and rates.any()):
            return self._guess
        rows = np.array([_rows(feed) for feed in feeds])
        expected = math.ceil(np.minimum(rates * self._deadline, rows).sum())
        return int(min(max(expected, self._guess), rows.sum()))

    def _with_sight(self, expected: Outlook, now: float, in_sight: InSight) -> Outlook:
        """Elements in sight are sure to come, so they need no allowance for bad luck."""
        due = np.full(expected.picks, self._last_moment_of_period(now))
        if self._deadline is not None:
            due = np.minimum(due, self._latest(expected.picks))
        counts, is_all = in_sight(due)
        sure = _outlook_of(counts, needed=np.arange(1, expected.picks + 1))
        if is_all:
            return sure
        elements = max(expected.elements, sure.elements)
        return Outlook(elements, spare=max(expected.spare, sure.spare), picks=expected.picks)

    def _last_moment_of_period(self, now: float) -> float:
        if self._period is None:
            return math.inf
        return (math.floor(now * (1 + SLACK) / self._period) + 1) * self._period * (1 - 4 * SLACK)

    def _by_schedule(self, now: float, position: int, picks: int) -> Outlook:
        """Each of the picks left has a time by which it is due, and needs elements by then."""
        counts = np.full(picks, math.inf)
        if self._deadline is not None:
            latest = self._latest(picks)
            if len(self._counts_by_then) < picks:
                self._counts_by_then = np.array([self._count_by(time) for time in latest[::-1]])
            counts = self._counts_by_then[:picks][::-1]
        if self._period is not None:
            counts = np.minimum(counts, self._count_by(self._last_moment_of_period(now)))
        needed: Array = np.arange(1, picks + 1)
        if all(map(_is_known, self._source.feeds)):  # More may come at this very moment.
            return _outlook_of(np.maximum(counts - position, 0), needed)
        return _outlook_of(np.maximum(counts - self._count_by(now), 0), enough_for(needed))

    def _by_traffic(self, now: float, position: int, picks: int) -> Outlook:
        """Estimate as a live run does. Without periods, the time to the deadline is one period."""
        length = self._period or self._deadline
        assert length is not None
        origin = 0.0 if self._period else self._start
        times = self._past_times(now, position)
        for number, time in enumerate(times.tolist(), start=self._recorded):
            self._traffic.record((time - origin) / length, number)
        self._recorded = position
        phase = (now * (1 + SLACK) - origin) / length
        guess = self._first_guess
        outlook = self._traffic.outlook(phase, position, picks, guess=guess, length=length)
        if self._deadline is None:
            return outlook
        rate = outlook.elements / (length * (1 - phase % 1))
        counts = rate * np.maximum(self._latest(picks) - now, 0)
        spare = (counts / 2 - enough_for(np.arange(1, picks + 1))).min()
        return outlook.sooner(Outlook(counts.item(-1), float(spare), picks))

    def _past_times(self, now: float, position: int) -> Array:
        """When the elements came that have not been counted yet."""
        first, *others = self._source.feeds
        if isinstance(first.arrivals, Timestamps) and not others:
            past: Array = first.arrivals.seconds[self._recorded : position]
            return past + self._source.origin
        return np.full(position - self._recorded, now)

    def _latest(self, picks: int) -> Array:
        """The time by which each of the picks left is due, the next one first."""
        assert self._deadline is not None
        if len(self._latest_picks) < picks:
            queues = queues_of(self._desks, self._source.feeds)
            self._latest_picks = latest_picks(queues, self._start + self._deadline, picks)
        return self._latest_picks[:picks][::-1]

    def _count_by(self, time: float) -> float:
        """The mean number of arrivals up to and at a time."""
        time = max(time * (1 + SLACK) - self._source.origin, 0.0)
        count = 0.0
        for feed in self._source.feeds:
            assert isinstance(feed.arrivals, AtRate | Timestamps)
            mean = feed.arrivals.count_by(time)
            count += math.floor(mean) if _is_known(feed) else mean
        return count


def _is_known(feed: Feed) -> bool:
    """Whether agents know in advance just when its elements come."""
    return isinstance(feed.arrivals, Regular) or getattr(feed.arrivals, "is_timetable", False)


def _stated_rate(feed: Feed) -> float:
    """The mean rate that agents are told of, or 0."""
    if isinstance(feed.arrivals, AtRate):
        return feed.mean_rate
    return getattr(feed.arrivals, "expected_rate", None) or 0


def _rows(feed: Feed) -> float:
    """The most elements that its arrivals can bring."""
    return len(feed.arrivals.seconds) if isinstance(feed.arrivals, Timestamps) else math.inf


def _outlook_of(counts: Array, needed: Array) -> Outlook:
    """From how many elements come by the time that each pick is due, and how many it needs."""
    picks = len(counts)
    # The best bar for j picks among r elements lets about (j + 1) / r of them through.
    elements = float((counts * ((picks + 1) / np.arange(2, picks + 2))).min())
    return Outlook(elements, spare=float((counts - needed).min()), picks=picks)


def offers_for(acceptances: int, oracle: Oracle) -> int:
    """How many offers it takes, on average, to get so many accepted. It is at least one."""
    return max(math.ceil(acceptances / accepted_share(oracle)), 1)


def accepted_share(oracle: Oracle) -> float:
    """The share of selections that are not declined, as far as that is known. It is never 0."""
    return 1.0 if callable(oracle.decline) else 1 - min(oracle.decline, 0.99)
