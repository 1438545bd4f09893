"""The settings that every scenario has, and those of a study's effort."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from poolstream.agents import InputError
from poolstream.scenarios import values as v
from poolstream.scenarios.options import Options, Use, key_of, option
from poolstream.sim import Foresight, Poisson, Regular, Schedule
from poolstream.sim.lookahead import Forecast
from poolstream.sim.oracle.shifts import Shifts
from poolstream.sim.source.arrivals import Arrivals

_MAX_POOL = 10**7
_MAX_REFERENCE = 20_000
_MAX_RUNS = 10**6
_MAX_STAFF = 1000


def _shift(value: Any) -> Any:
    """A shift or a list of them, checked and kept as written."""
    Shifts.parse(value if isinstance(value, list | tuple) else v.text(value))
    return value


@dataclass(frozen=True, eq=False)
class StaffEntry(Options):
    """One `[[staff]]` table. What it leaves out is as the scenario has it."""

    name: str | None = option(None, v.text, "What reports call them.")
    count: int = option(1, v.whole(1, _MAX_STAFF), "How many such people there are.")
    shift: Any = option(None, _shift, "Such as 'Mon-Fri 09:00-17:00'. Time 0 is Monday, 00:00.")
    label_time: Any = option(None, v.times, "Their time for one selection.")
    label_spread: float | None = option(None, v.at_most(100, v.amount), "Its spread.")
    label_cost: float | None = option(None, v.amount, "Their price for one.")
    hourly_wage: float | None = option(None, v.amount, "Their pay for an hour on duty.")
    label_noise: float | None = option(None, v.share, "The chance that their label is wrong.")
    label_loss: float | None = option(None, v.share, "The chance that it never comes.")


def _staff(value: Any) -> list[dict[str, Any]]:
    """The options that each `[[staff]]` table sets. On the command line, tables are TOML."""
    if isinstance(value, str):
        value = tomllib.loads(f"staff = {value[:100_000]}")["staff"]
    if isinstance(value, Mapping):
        value = [value]
    if not isinstance(value, list | tuple) or not all(isinstance(t, Mapping) for t in value):
        raise InputError('give tables, such as [{shift = "09:00-17:00", label_time = "1h"}]')
    if not 0 < len(value) <= _MAX_STAFF:
        raise InputError(f"list from 1 to {_MAX_STAFF:,}; with none, nobody is ever on duty")
    staff = []
    for table in value:
        entry = vars(StaffEntry.parse({key_of(key): table[key] for key in table}))
        staff.append({key: entry[key] for key in entry if entry[key] is not None})
    return staff


def _reach(value: Any) -> int | str:
    """A bare number counts elements. A duration is kept as text, so that the two stay apart."""
    if hasattr(value, "total_seconds"):
        return f"{v.duration(value)}s"
    if isinstance(value, str) and re.search(r"[a-z]\s*$|:", value, re.IGNORECASE):
        try:
            v.duration(value)
        except InputError as error:
            raise InputError(f"{error}, or give a number of elements") from None
        return value.strip()
    return v.whole(0)(value)


def _of_world(default: Any, parse: Callable[[Any], Any], help: str) -> Any:
    """An option that shapes the source or the oracle."""
    return option(default, parse, help, use=Use.WORLD)


@dataclass(frozen=True, eq=False)
class Settings(Options):
    """What decides the result of a run."""

    agents: list[Any] = option(
        "pool,swap,secretary,quantile,first",
        v.several(v.thing),
        "Agents to run, by name or as module:object.",
        use=Use.CODE,
    )
    pool_size: int = option(500, v.whole(0, _MAX_POOL), "Elements in the pool, m.", "-m")
    budget: int = option(30, v.whole(0, _MAX_POOL), "Picks to make, q.", "-q")
    batch: int = option(
        1, v.whole(1), "Picks between refits, for pool, swap and quantile.", use=Use.LAW
    )
    lag: int = option(
        1, v.whole(1), "A pick does not wait for the labels of the lag - 1 before it.", use=Use.LAW
    )
    reference: int | None = option(
        None,
        v.whole(0, _MAX_REFERENCE),
        "Unlabelled elements that a rule may study before the pool; 300 for rules that want them.",
        use=Use.LAW,
    )
    hold: Any = _of_world("0s", v.times, "How long an element stays selectable after it arrives.")
    patience: int | None = option(
        None, v.whole(1), "Elements after which swap lowers its demands.", use=Use.AGENT
    )
    horizon: int | None = option(
        None, v.whole(1, _MAX_POOL), "Exactly so many elements come, and agents know it."
    )
    reach: int | str | None = option(
        None,
        _reach,
        "How far precognitive agents see, in elements or time: 200 or 2h.",
        use=Use.AGENT,
    )
    think: Any = option(
        "0s", v.times, "The time that an agent takes over labels that it waited for."
    )
    count_acceptances: bool = option(
        False, v.flag, "The budget counts only selections that get a response."
    )
    rate: v.Rate = _of_world("1/s", v.rate, "Arrival rate: 5/s, or '5/s for 8h, 1/s for 16h'.")
    arrivals: str = _of_world("poisson", v.choice("poisson", "regular"), "poisson or regular.")
    label_time: Any = _of_world(
        "0s", v.times, "Time to answer one selection: a mean, or like 'gamma(2, scale=20s)'."
    )
    label_spread: float = _of_world(
        0.5,
        v.at_most(100, v.amount),
        "Coefficient of variation of lognormal label times; 0 makes them fixed.",
    )
    annotators: int = _of_world(1, v.whole(1), "Selections that can be answered at once.")
    staff: list[dict[str, Any]] | None = _of_world(
        None, _staff, "In place of annotators, people with shifts, speeds, prices and skills."
    )
    label_cost: float = _of_world(0, v.amount, "Price of one selection.")
    hourly_wage: float = _of_world(0, v.amount, "Each person's pay for an hour on duty.")
    answer_within: float | None = option(
        None, v.positive(v.duration), "Report service_level, the share answered in this time."
    )
    decline: float = _of_world(0, v.share, "The chance that a selection is declined, at no cost.")
    max_wait: Any = _of_world(None, v.times, "How long a selection stays in the queue.")
    label_loss: float = _of_world(
        0, v.share, "The chance that a label is paid for and never comes."
    )
    expiry: float | None = _of_world(
        None, v.positive(v.duration), "How long after a selection its label is given up."
    )
    period: float | None = option(
        None, v.positive(v.duration), "The budget renews after this long."
    )
    periods: int | None = option(None, v.whole(1, 10**5), "How many periods a run lasts.")
    spot_checks: float | None = option(
        None, v.share, "The share of the budget that is picked at random, to measure the model."
    )
    deadline: float | None = option(None, v.positive(v.duration), "End a run at this time.")
    max_elements: int | None = option(
        None, v.whole(1), "End a run after this many elements; else 1000 times the prediction."
    )
    time_limit: float | None = option(
        None, v.positive(v.duration), "End a run after this much real time, as when its rule hangs."
    )
    shared: bool = option(False, v.flag, "Agents share one source and compete for the annotators.")
    exclusive: bool = _of_world(False, v.flag, "With shared, what one takes is gone for the rest.")
    allow_leak: bool = option(False, v.flag, "Let a precognitive agent share with stream agents.")
    seed: int = option(0, v.whole(0), "The seed of everything.")

    def __post_init__(self) -> None:
        if not self.agents:
            raise InputError("agents: the list is empty")
        if self.staff and self.annotators > 1:
            raise InputError("give staff or annotators, not both; staff take a count")
        if (self.period is None) != (self.periods is None):
            raise InputError("give both period, its length, and periods, how many to run")
        if self.exclusive and not self.shared:
            raise InputError("exclusive has no effect unless the agents share a source; add shared")

    def foresight(self, forecast: Forecast | None = None) -> Foresight:
        """What the lookahead channel shows."""
        if isinstance(self.reach, str):
            return Foresight(seconds=v.duration(self.reach), forecast=forecast)
        return Foresight(elements=self.reach, forecast=forecast)


def arrivals_at(rate: v.Rate, settings: Settings) -> Arrivals:
    """Poisson or regular arrivals, as the settings say, at a steady or a varying rate."""
    kind = Poisson if settings.arrivals == "poisson" else Regular
    return kind(Schedule(rate) if isinstance(rate, list) else rate)


@dataclass(frozen=True, eq=False)
class Effort(Options):
    """How many runs to make, where, and how to show them. None of it changes a run."""

    runs: int | None = option(
        None, v.whole(1, _MAX_RUNS), "Replications; 100, or more in quick scenarios."
    )
    precision: float | None = option(
        None, v.positive(v.share), "Instead of runs, replicate until this precise: 5%."
    )
    metrics: list[str] | None = option(
        None, v.several(v.text), "The metrics that must be precise; by default the outcome."
    )
    max_runs: int = option(
        10_000, v.whole(1, _MAX_RUNS), "The most runs for precision or until_clear."
    )
    until_clear: bool = option(
        False, v.flag, "Instead of runs, replicate until the verdict is settled."
    )
    margin: float | None = option(
        None,
        v.positive(v.difference),
        "The loss of outcome that does not matter, such as 1 point; by default what suits.",
    )
    currency: str = option("$", v.text, "What money is shown in.")
    jobs: int | None = option(None, v.whole(1, 1024), "Worker processes; by default one a core.")
    cluster: str | None = option(None, v.text, "Address of a Dask scheduler to run on.")
    out: str | None = option(None, v.thing, "Folder for the runs and the report. It resumes.")

    def __post_init__(self) -> None:
        if self.runs is not None and self.precision is not None:
            raise InputError("give runs or precision, not both; max_runs limits the second")
        if self.until_clear and (self.runs is not None or self.precision is not None):
            raise InputError("until_clear decides the number of runs; max_runs limits it")
        if self.metrics and self.precision is None:
            raise InputError("metrics says what must be precise; give precision too")
