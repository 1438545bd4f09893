"""The options that every scenario shares."""

from dataclasses import dataclass
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.scenarios import values as v
from poolstream.scenarios.options import Options, option
from poolstream.sim.arrivals import Arrivals, Poisson, Regular, Schedule

MAX_POOL = 10**7
MAX_RUNS = 10**6


@dataclass(frozen=True, eq=False)
class Settings(Options):
    """What decides the result of a run."""

    agents: list[Any] = option(
        "pool,swap,secretary,quantile,first",
        v.several(v.thing),
        "Agents to run, by name or as module:object.",
    )
    pool_size: int = option(500, v.whole(0, MAX_POOL), "Elements in the pool, m.", "-m")
    budget: int = option(30, v.whole(0, MAX_POOL), "Picks to make, q.", "-q")
    batch: int = option(1, v.whole(1), "Picks between refits, for pool, swap and quantile.")
    patience: int | None = option(None, v.whole(1), "Elements after which swap lowers its demands.")
    reach: int | None = option(None, v.whole(0), "Elements that lookahead sees; else unlimited.")
    rate: v.Rate = option("1/s", v.rate, "Arrival rate: 5/s, or '5/s for 8h, 1/s for 16h'.")
    arrivals: str = option("poisson", v.choice("poisson", "regular"), "poisson or regular.")
    label_time: float = option("0s", v.duration, "Mean time to answer one selection.")
    label_spread: float = option(
        0.5, v.amount, "Coefficient of variation of lognormal label times; 0 makes them fixed."
    )
    annotators: int = option(1, v.whole(1), "Selections that can be answered at once.")
    label_cost: float = option(0, v.amount, "Price of one selection.")
    deadline: float | None = option(None, v.positive(v.duration), "End a run at this time.")
    max_elements: int | None = option(
        None, v.whole(1), "End a run after this many elements; else 1000 times the prediction."
    )
    shared: bool = option(False, v.flag, "Agents share one source and compete for the annotators.")
    allow_leak: bool = option(False, v.flag, "Let a precognitive agent share with stream agents.")
    seed: int = option(0, v.whole(0), "The seed of everything.")

    def __post_init__(self) -> None:
        if not self.agents:
            raise InputError("agents: the list is empty")


def arrivals_at(rate: v.Rate, settings: Settings) -> Arrivals:
    speed = Schedule([(a, b) for a, b in rate]) if isinstance(rate, list) else rate
    return Poisson(speed) if settings.arrivals == "poisson" else Regular(speed)


@dataclass(frozen=True, eq=False)
class Effort(Options):
    """How many runs to make and where. None of it changes a run."""

    runs: int | None = option(None, v.whole(1, MAX_RUNS), "Replications; by default 100.")
    precision: float | None = option(
        None, v.positive(v.share), "Instead of runs, replicate until this precise: 5%."
    )
    metrics: list[str] | None = option(
        None, v.several(v.text), "The metrics that must be precise; by default the outcome."
    )
    max_runs: int = option(10_000, v.whole(1, MAX_RUNS), "The most runs to spend on precision.")
    jobs: int | None = option(None, v.whole(1, 1024), "Worker processes; by default one a core.")
    cluster: str | None = option(None, v.text, "Address of a Dask scheduler to run on.")
    out: str | None = option(None, v.thing, "Folder for the runs and the report. It resumes.")

    def __post_init__(self) -> None:
        if self.runs is not None and self.precision is not None:
            raise InputError("give runs or precision, not both; max_runs limits the second")


@dataclass(frozen=True, eq=False)
class Format(Options):
    """What settles an ambiguous file."""

    separator: str | None = option(None, v.text, "The file's separator, such as ';' or tab.")
    decimal: str | None = option(None, v.choice(".", ","), "The decimal mark, '.' or ','.")
    header: bool | None = option(None, v.flag, "Whether the file has a header.")
    sheet: str | None = option(None, v.text, "The sheet of a workbook.")
    missing: list[str] | None = option(
        None, v.several(v.text), "Spellings of a missing value, in place of the usual ones."
    )
    day_first: bool | None = option(None, v.flag, "Whether 01/02/2024 is in February.")
