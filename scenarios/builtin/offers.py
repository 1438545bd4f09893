"""Offers: n items come one by one, each with a value, and q are taken, as in hiring or bidding.

An element is a row of two numbers: the value, and a serial number that keeps equal offers from
being taken for copies. The response is the value.
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from poolstream.agents import InputError, UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score
from poolstream.agents.seeds import generator
from poolstream.scenarios import values as v
from poolstream.scenarios.builtin.offered import (
    OfferedValues,
    OffersSource,
    distribution,
    read_offered,
)
from poolstream.scenarios.builtin.recording import Recording, follows_clock
from poolstream.scenarios.options import option
from poolstream.scenarios.report.wording import number
from poolstream.scenarios.scenario import Scenario, Trial, digest
from poolstream.scenarios.settings import Settings
from poolstream.sim import Feed, Sampler, Table, Timestamps, Words, World
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.source.actor import Source

_USUAL_LEAD = 10
"""`forecast_error` is the error so many offers ahead."""


@dataclass(frozen=True, eq=False)
class OffersSettings(OffersSource, Settings):
    """The offers, and how well they are foreseen."""

    defaults: ClassVar = {
        "agents": "pool,rolling,dynamic,paced,kleinberg,first",
        "pool_size": 100,
        "budget": 8,
        "reach": 10,
    }
    forecast_error: float = option(
        0,
        v.at_most(1000, v.amount),
        "A forecast's error 10 offers ahead, in standard deviations of the values.",
    )

    def __post_init__(self) -> None:
        """Where no end is given, as many offers come as the pool holds."""
        if not (self.horizon or self.deadline or self.period):
            object.__setattr__(self, "horizon", self.pool_size)
        super().__post_init__()


def highest_value(history: list[Pair]) -> Score:
    """The rule: an offer scores its value."""
    return lambda offers: offers[:, 0]


def _outcome(taken: list[Pair]) -> dict[str, float]:
    return {"value": math.fsum(value for _, value in taken)}


class Offers(Scenario):
    """The outcome, `value`, is the sum of the values taken."""

    options = OffersSettings
    reads = OffersSource
    runs = 300
    words = Words("offers", "buyers", "purchases", "picks")

    @classmethod
    def load(cls, source: OffersSource) -> OfferedValues | None:
        return read_offered(source)

    def __init__(self, settings: OffersSettings, data: OfferedValues | None):
        super().__init__(settings, data)
        typical = self._use_distribution() if data is None else self._use_file(data)
        self._error = settings.forecast_error * float(typical.std())
        if typical.min() < 0:
            self.about = [*self.about, "Agents make all their picks, even of values below 0."]

    def trial(self, seed: int) -> Trial:
        rule = UtilityRule(highest_value)
        forecast = self._forecast if self._error else None
        if self.data is None:
            return Trial(rule, Sampler(self._draw), _outcome, forecast=forecast)
        rng = generator(seed, "order")
        rows = len(self._table)
        if self.data.recording:
            start, feed = self._as_recorded(self.data.recording, rng)
            return Trial(rule, feed.stream, _outcome, feeds=[feed], start=start, forecast=forecast)
        order = rng.permutation(rows)
        if self.settings.replay:
            first = rng.integers(rows - (self.settings.horizon or 1) + 1)
            order = np.roll(np.arange(rows), -first)  # Only a horizon ends before the last row.
        stream = self._table.subset(order, in_order=True)
        return Trial(rule, stream, _outcome, rows=rows, forecast=forecast)

    def usual_source(self, world: World, trial: Trial) -> Source:
        world.horizon = world.horizon or trial.rows  # Agents know where a file with no times ends.
        return super().usual_source(world, trial)

    def _starts_in(self, recording: Recording) -> tuple[Array, Array]:
        """The times at which a run may begin, and its first row at each.

        They leave room for the run, if any does. With periods, they are where those begin.
        """
        s = self.settings
        times = recording.clock
        rows = np.arange(len(times) - (s.horizon or 1) + 1)
        starts = times[rows]
        seconds = s.deadline or 0
        if s.period:
            starts = np.unique(starts - starts % WEEK % s.period)
            rows = times.searchsorted(starts)
            seconds = s.period * s.periods
        end = times[-1] + recording.times[-1] / max(len(times) - 1, 1)  # After a usual gap.
        fits = (starts >= times[0]) & (starts + seconds <= end)
        return (starts[fits], rows[fits]) if fits.any() else (starts[:1], rows[:1])

    def _as_recorded(self, recording: Recording, rng: np.random.Generator) -> tuple[float, Feed]:
        """The clock's start, and the rows from then on."""
        times = recording.clock
        chosen = rng.integers(len(self._starts))
        start = self._starts[chosen]
        first = self._first_rows[chosen]
        # The earlier rows never arrive, but an agent that knows the distribution knows them too.
        stream = self._table.subset(np.roll(np.arange(len(times)), -first), in_order=True)
        arrivals = Timestamps(times[first:] - start, self.rate, timetable=recording.is_timetable)
        in_week = float(start % WEEK) if follows_clock(self.settings) else 0.0
        return in_week, Feed(stream, arrivals)

    def _use_distribution(self) -> Array:
        """Returns a sample of it."""
        self._law = distribution(self.settings.values)
        sample = np.asarray(self._law.rvs(size=10_000, random_state=0), float)
        low, high = np.quantile(sample, [0.05, 0.95])
        self.about = [
            f"Generated offers with a mean value of {number(self._law.mean())};"
            f" nine in ten are from {number(low)} to {number(high)}."
        ]
        return sample

    def _use_file(self, data: OfferedValues) -> Array:
        """Returns its values."""
        values, items, name, remarks, recording = data
        horizon = self.settings.horizon
        if horizon is not None and horizon > len(values):
            raise InputError(
                f"{name} has {v.counted(len(values), 'value')}, fewer than the horizon of"
                f" {horizon:,}; give a horizon of at most {len(values):,}"
            )
        offers = np.column_stack([values, np.arange(len(values))])
        self._table = Table(offers, values, names=items)
        self.fingerprint = digest(values)
        self.facts = {"name": name, "rows": len(values)}
        order = "in random order"
        if self.settings.replay:
            order = "in file order, from a random row"
            self.drift = "the table is replayed in file order"
        self.about = [f"{name}: {v.counted(len(values), 'offer')}, {order}.", *remarks]
        if recording:
            self._use_times(recording)
        return values

    def _use_times(self, recording: Recording) -> None:
        if changed := {"rate", "arrivals"}.intersection(self.settings.changed()):
            raise InputError(
                f"{min(changed)} has no effect, as rows arrive at the times in"
                f" {recording.name!r}. To leave those out, give --time-column ''"
            )
        self.rate = recording.rate
        self.fingerprint += digest(recording.times)
        self._starts, self._first_rows = self._starts_in(recording)
        known = "know those in advance" if recording.is_timetable else "must estimate the traffic"
        self.about = [*self.about, f"{recording.about} Agents {known}."]

    def _draw(self, rng: np.random.Generator, n: int) -> tuple[Array, Array]:
        values = np.asarray(self._law.rvs(size=n, random_state=rng), float)
        return np.column_stack([values, rng.integers(2**53, size=n)]), values

    def _forecast(self, offers: Array, leads: Array, rng: np.random.Generator) -> Array:
        """Normal errors, whose variance grows in step with the lead, as a random walk's does."""
        if self.settings.foresight().seconds is not None:
            leads = leads * (self.rate or v.mean_rate(self.settings.rate))
        foreseen = offers.copy()
        foreseen[:, 0] += rng.normal(0, self._error * np.sqrt(leads / _USUAL_LEAD))
        return foreseen
