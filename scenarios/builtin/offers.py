"""Offers: n items come one by one, each with a value, and q are taken, as in hiring or bidding.

An element is a row of two numbers: the value, and a serial number that keeps equal offers from
being taken for copies. The response is the value.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from poolstream.agents import InputError, UtilityRule
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import Score
from poolstream.agents.seeds import generator
from poolstream.scenarios import values as v
from poolstream.scenarios.builtin.recording import (
    Recording,
    follows_clock,
    order_in_time,
    recording_of,
)
from poolstream.scenarios.options import option
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.roles import ID_NAME, id_column, unfit
from poolstream.scenarios.readers.sheet import read_sheet
from poolstream.scenarios.report.wording import number
from poolstream.scenarios.scenario import Scenario, Trial, digest
from poolstream.scenarios.schema import LeftOut
from poolstream.scenarios.settings import Settings
from poolstream.sim import Feed, Sampler, Table, Timestamps, Words, World
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.source.actor import Source

_USUAL_LEAD = 10
"""`forecast_error` is the error so many offers ahead."""

_PLAIN_NAMES = {"normal": "norm", "exponential": "expon", "lognormal": "lognorm"}
_BY_CENTRE_AND_SPREAD = ("norm", "laplace", "logistic")
_EXAMPLES = {
    "uniform": "uniform(loc=10, scale=20), for 10 to 30: scale is the width",
    "expon": "expon(scale=40), for a mean of 40",
    "gamma": "gamma(2, scale=20), for a shape of 2 and a mean of 2 times 20",
    "lognorm": "lognorm(0.5, scale=40), for a median of 40 and a sigma of 0.5",
}


def _distribution(value: Any) -> Any:
    """A frozen scipy distribution, from itself or from text such as "norm(100, 15)"."""
    if hasattr(value, "rvs"):
        return value
    written = re.fullmatch(r"\s*(\w+)\s*(?:\(([^()]*)\))?\s*", str(value).lower()[:2000])
    if written is None:
        raise InputError(f"{value!r:.60} is not a distribution; write it like norm(100, 15)")
    name = _PLAIN_NAMES.get(written[1], written[1])
    family = v.scipy_family(name)
    arguments = v.several(v.text)(written[2] or "")
    if name == "lognorm" and not arguments:
        arguments = ["1"]
    try:
        positional = [float(argument) for argument in arguments if "=" not in argument]
        pairs = [argument.split("=") for argument in arguments if "=" in argument]
        frozen = family(*positional, **{key.strip(): float(text) for key, text in pairs})
    except (TypeError, ValueError):
        raise InputError(f"write {name} like {_example(family)}") from None
    # scipy takes the 40 of expon(40) for a shift, and the 30 of uniform(10, 30) for a width.
    shift_and_scale = positional[family.numargs :]
    is_unshifted = len(shift_and_scale) == 2 and shift_and_scale[0] == 0
    if shift_and_scale and not is_unshifted and name not in _BY_CENTRE_AND_SPREAD:
        raise InputError(f"scipy may misread {value!r}; write it like {_example(family)}")
    return frozen


def _example(family: Any) -> str:
    """How to write a distribution of a family, for a message."""
    parts = [f"{shape}=NUMBER" for shape in re.findall(r"\w+", family.shapes or "")]
    parts.append("loc=SHIFT")
    if hasattr(family, "pdf"):
        parts.append("scale=SCALE")
    return _EXAMPLES.get(family.name, f"{family.name}({', '.join(parts)})")


def _values(value: Any) -> Any:
    """A distribution with a mean, kept as it was written."""
    with np.errstate(all="ignore"):
        mean = _distribution(value).mean()
    if not abs(mean) < 1e15:
        raise InputError(f"{value!r:.60} is invalid, or has no mean under 1e15 in size")
    return value


@dataclass(frozen=True, eq=False)
class OffersSource(Format):
    """Where the offers' values come from, and their order."""

    values: Any = option(
        "uniform", _values, "The offers' values, a scipy distribution such as 'norm(100, 15)'."
    )
    data: Any = option(None, v.thing, "A table with a row for each offer, in place of values.")
    target: str | None = option(None, v.text, "Its column of values, by name or number from 1.")
    replay: bool = option(False, v.flag, "Stream each row once, in file order. Not i.i.d.")
    time_column: str | None = option(
        None, v.text, "A replay's timestamps, if not the first found; '' for none."
    )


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


class OfferedValues(NamedTuple):
    """A file's values, their rows' ids or places, what messages call them, remarks and times."""

    values: Array
    items: list[Any]
    name: str
    remarks: list[str]
    recording: Recording | None


def _time_column(reader: ColumnReader, names: list[str], source: OffersSource) -> str | None:
    """Which of some columns has the times of a replay, if any does."""
    if source.time_column and not source.replay:
        raise InputError("time_column is for a replay; add replay")
    if source.time_column:
        return reader.sheet.find(source.time_column)
    if not source.replay or source.time_column == "":
        return None
    return next((name for name in names if unfit(reader, name) is LeftOut.TIMESTAMP), None)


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
        if source.data is None:
            source.require_only("values", why="there is no data file")
            return None
        if "values" in source.changed():
            raise InputError("give values or data, not both")
        sheet = read_sheet(source.data, source, source.target)
        names = list(sheet.frame.columns)
        if source.target is None and len(names) > 1:
            raise InputError(f"give the column of values as target: {v.first_few(names, 30)}")
        column = sheet.find(source.target or names[0])
        cells = ColumnReader(sheet).numbers(column)
        values = cells.dropna().to_numpy(float)
        if not len(values):
            raise InputError(f"the column {column!r} of {sheet.name} has no values")
        remarks = list(sheet.remarks)
        if len(values) < len(cells):
            remarks.append(f"Left out: {v.counted(len(cells) - len(values), 'row')} with no value.")
        items = np.flatnonzero(cells.notna())
        sheet = sheet.rows(cells.notna())
        reader = ColumnReader(sheet)
        names.remove(column)
        if ids := id_column(reader, filter(ID_NAME.search, names)):
            items = sheet.frame[ids].to_numpy(object)
        recording = None
        if stamps := _time_column(reader, names, source):
            seconds = reader.seconds(stamps).rename(stamps)
            order = order_in_time(seconds, may_sort=bool(source.time_column))
            if order is not None:
                seconds, values, items = seconds.iloc[order], values[order], items[order]
                remarks.append(f"The rows were sorted by {stamps!r}, oldest first.")
            recording = recording_of(sheet, seconds)
        name = f"{column!r} in {sheet.name}"
        return OfferedValues(values, items.tolist(), name, remarks, recording)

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

    def _as_recorded(self, recording: Recording, rng: np.random.Generator) -> tuple[float, Feed]:
        """The clock's start, and the rows from one that leaves room for a run, if any does.

        With periods, a run begins where that row's period does.
        """
        s = self.settings
        times = recording.start + recording.times
        starts = times[: len(times) - (s.horizon or 1) + 1]
        seconds = s.deadline or 0
        if s.period:
            starts = np.unique(starts - starts % WEEK % s.period)
            seconds = s.period * s.periods
        end = times[-1] + recording.times[-1] / max(len(times) - 1, 1)  # After a usual gap.
        fitting = starts[(starts >= times[0]) & (starts + seconds <= end)]
        start = rng.choice(fitting) if len(fitting) else starts[0]
        first = times.searchsorted(start)
        # The earlier rows never arrive, but an agent that knows the distribution knows them too.
        stream = self._table.subset(np.roll(np.arange(len(times)), -first), in_order=True)
        arrivals = Timestamps(times[first:] - start, self.rate, timetable=recording.is_timetable)
        return (float(start % WEEK) if follows_clock(s) else 0.0), Feed(stream, arrivals)

    def _use_distribution(self) -> Array:
        """Returns a sample of it."""
        self._law = _distribution(self.settings.values)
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
            if changed := {"rate", "arrivals"}.intersection(self.settings.changed()):
                raise InputError(
                    f"{min(changed)} has no effect, as rows arrive at the times in"
                    f" {recording.name!r}. To leave those out, give --time-column ''"
                )
            self.rate = recording.rate
            self.fingerprint += digest(recording.times)
            known = "know that timetable" if recording.is_timetable else "must estimate the traffic"
            self.about.append(f"{recording.about} Agents {known}.")
        return values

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
