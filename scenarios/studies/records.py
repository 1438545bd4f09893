"""What a study knows of itself and of each run. These are what its folder stores."""

import platform
from dataclasses import asdict, dataclass, field, fields
from importlib import metadata
from typing import Any, NamedTuple

from poolstream.agents.agent import Cost, Guarantee, Role, Setting
from poolstream.agents.protocol import Notes
from poolstream.agents.theory import Bounds
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.grid import is_described
from poolstream.sim import Words
from poolstream.sim.run import Ending
from poolstream.sim.study.confidence import ANYTIME, FIXED, Confidence
from poolstream.sim.study.summary import Metric

REVISION = 3
"""Raised when a release changes what some runs do. 0.1.0 is 1."""

FRESH = 10**9
"""A plan's confirmation runs have indices from here, which no search reaches."""

COMPARED = ("duration", "money", "wait", "service_level")
"""What tables and verdicts set beside the outcome."""

_ORIGINS = {
    1: (
        "These runs were made by release 0.1.0, in which an element could be bought twice, and any"
        " held-out rows could leak."
    ),
    2: (
        "These runs were made by an earlier release, in which the quantile filter's bar sank,"
        " regression depended on the target's unit, shifts followed UTC, a replay held out parts of"
        " periods and could have its column of times as a feature, and agents that shared a queue"
        " could be wrongly called exact."
    ),
}
_LIBRARIES = ("poolstream", "numpy", "scipy", "scikit-learn", "pandas", "simpy", "networkx")
_MAIN_ROLES = (Role.EMULATOR, Role.OTHER, Role.RIVAL, Role.RANDOM, Role.REFERENCE)


@dataclass(frozen=True)
class Costs:
    """What a run cost. `Run` and `Analysis` explain the fields. None was not measured."""

    selected: int
    money: float
    observed: int
    missed: int
    duration: float
    watching: float
    queueing: float
    labelling: float
    annotator_use: float
    thinking: float = 0.0
    wait: float | None = None
    service_level: float | None = None


@dataclass(frozen=True)
class Control:
    """The same run on an i.i.d. stream."""

    outcomes: dict[str, float]
    observed: int
    finished: bool


class CurvePoint(NamedTuple):
    """An agent's headline outcome after its first so many labels."""

    labels: int
    seconds: float
    headline: float


class RandomPoint(NamedTuple):
    """What so many random picks cost, and their headline outcome."""

    labels: int
    seconds: float
    money: float
    headline: float


class PeriodPoint(NamedTuple):
    """One period's picks, the labels and spot checks that are back, their mean, and its alarms."""

    picks: int
    labels: int
    checks: int
    quality: float | None
    alarms: int


@dataclass(frozen=True)
class RunRecord:
    """One agent's run.

    Attributes:
        outcomes: By name. The first is the headline, which verdicts are about.
        all_labels: The outcomes if discarded labels count too.
        without_model: The picks that were random, since the rule had no model yet.
        laps: How many times the stream went round its table.
        lost: The selections that got no response and the elements that left, by cause.
        items: The names of its picks, in a scenario that has names for them.
        random_curve: Random picks up to several times the budget. Only the first record of a
            replication has this, and the processor seconds of `effort` that the replication took.
    """

    run: int
    run_seed: int
    agent: str
    reason: Ending | None
    notes: list[str]
    kept: int
    outcomes: dict[str, float]
    all_labels: dict[str, float]
    costs: Costs
    without_model: int | None = None
    laps: float | None = None
    control: Control | None = None
    curve: list[CurvePoint] = field(default_factory=list)
    why_not_exact: list[str] | None = None
    lost: dict[str, int] = field(default_factory=dict)
    staff_use: dict[str, float] = field(default_factory=dict)
    items: list[str] = field(default_factory=list)
    random_curve: list[RandomPoint] = field(default_factory=list)
    periods: list[PeriodPoint] = field(default_factory=list)
    effort: float | None = field(default=None, compare=False)

    @property
    def finished(self) -> bool:
        """Whether it came to its own end, or a monitor ended it."""
        return self.reason is None or self.reason.is_normal

    @property
    def unanswered(self) -> int:
        """How many selections got no response. Elements that departed were never selected."""
        return sum(count for cause, count in self.lost.items() if cause != "departed")

    @property
    def was_cut_short(self) -> bool:
        """Whether the run, or any of its periods, ended unfinished."""
        return not self.finished or Notes.UNSPENT in (self.why_not_exact or ())

    def value(self, name: str) -> float:
        """Return an outcome or a cost."""
        return self.outcomes[name] if name in self.outcomes else getattr(self.costs, name)

    def extras(self) -> dict[str, float]:
        """Return the figures that are neither outcomes nor costs, by their columns' names."""
        found = {f"{name}_all_labels": value for name, value in self.all_labels.items()}
        for name in ("without_model", "laps"):
            if getattr(self, name) is not None:
                found[name] = getattr(self, name)
        return found | {f"lost_{cause}": count for cause, count in self.lost.items()}

    def columns(self) -> dict[str, Any]:
        """Return the run as a row of a table."""
        measured = {name: cost for name, cost in asdict(self.costs).items() if cost is not None}
        row = {
            "run": self.run,
            "run_seed": self.run_seed,
            "agent": self.agent,
            "finished": self.finished,
            "reason": self.reason and self.reason.value,
            "notes": "; ".join(self.notes),
            **self.outcomes,
            "kept": self.kept,
            **{name: measured[name] for name in measured if name not in self.outcomes},
            **self.extras(),
        }
        if self.why_not_exact is not None:
            row["exact"] = not self.why_not_exact
            row["why_not_exact"] = "; ".join(self.why_not_exact)
        if self.control:
            row |= {f"control_{name}": value for name, value in self.control.outcomes.items()}
            row["control_observed"] = self.control.observed
            row["control_finished"] = self.control.finished
        row["curve"] = [list(point) for point in self.curve]
        return row


Key = tuple[int, int]
"""Names a replication by the number of its cell and its own number."""

Replications = dict[Key, list[RunRecord]]
"""Each replication has a record for each agent."""

RESERVED = {
    *(cost.name for cost in fields(Costs) if cost.default is not None),
    *("cell", "run", "run_seed", "agent", "finished", "reason", "notes", "kept", "curve", "laps"),
    *("without_model", "runs", "unfinished", "chance_of_finishing", "reasons", "exact", "theory"),
    *("guarantee", "role", "settings", "why_not_exact", "staff_use"),
    *("random_labels", "random_picks"),
}
"""Columns and JSON keys that every study has, which no outcome can be named."""


@dataclass(frozen=True)
class AgentRecord:
    """What is known of an agent in a cell before any run.

    Attributes:
        guarantee: What it has in this world, if no limit cuts its runs short.
        settings: What it took of the settings that are meant for agents, such as `batch`.
        theory: The predicted elements and selections.
        metrics: Its costs, with the ranges that their intervals use.
        seconds: The predicted mean time.
        caveats: What in the world, besides drift and limits, costs it its guarantee.
    """

    role: Role
    guarantee: Guarantee
    setting: Setting
    settings: dict[str, Any]
    theory: Cost | None
    metrics: list[Metric]
    seconds: Bounds | None = None
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class CellRecord:
    """All that is needed to summarise a cell's runs without its data.

    Attributes:
        parameters: The settings that set it apart from the other cells.
        data: The scenario's facts.
        outcomes: Those that the scenario declared.
        world: A phrase for each part of the world.
        largest_pools: By agent, the largest pool that meets the deadline in 99% of runs, if any.
        unused: The settings that its world did not read.
    """

    parameters: dict[str, Any]
    settings: dict[str, Any]
    fingerprint: str
    data: dict[str, Any]
    about: list[str]
    drift: str | None
    outcomes: list[Metric]
    agents: dict[str, AgentRecord]
    world: list[str] | None = None
    words: Words = field(default_factory=Words)
    largest_pools: dict[str, int | None] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)

    @property
    def main_agent(self) -> str:
        """The first agent on a stream that is not a baseline, which a replay is of by default."""
        return min(self.agents, key=lambda name: _MAIN_ROLES.index(self.agents[name].role))

    def common(self) -> Settings:
        """Return the settings that every scenario has. A Python object gives way to the default."""
        stored = {}
        for name in Settings.declared():
            if name == "agents" or not is_described(self.settings.get(name)):
                stored[name] = self.settings.get(name)
        return Settings.parse(stored)


@dataclass(frozen=True)
class Asked:
    """The part of `Effort` that is stored. A folder may not say where or how its study runs."""

    runs: int | None = None
    precision: float | None = None
    metrics: list[str] | None = None
    max_runs: int | None = None
    until_clear: bool = False
    margin: float | None = None
    currency: str = "$"

    @property
    def confidence(self) -> Confidence:
        """What intervals promise. A study that decides when to stop needs anytime ones."""
        return ANYTIME if self.until_clear or self.precision else FIXED

    @property
    def for_show(self) -> dict[str, Any]:
        """Those that shape only the report, unless they have their defaults."""
        given = {"margin": self.margin, "currency": self.currency}
        return {name: value for name, value in given.items() if value not in (None, "$")}


def _versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in _LIBRARIES:
        for package in metadata.distributions(name=name):
            found.setdefault(name, package.version)
    return found


@dataclass(frozen=True)
class Manifest:
    """A study's record of itself. A plan is stored as a study with a cell for each option.

    Attributes:
        given: The settings as the user gave them. Python objects are only described.
        folders: Where the code that they name lies.
    """

    scenario: str
    given: dict[str, Any]
    folders: list[str]
    cells: list[CellRecord]
    effort: Asked = Asked()
    is_plan: bool = False
    revision: int = REVISION
    versions: dict[str, str] = field(default_factory=_versions)

    @property
    def origin(self) -> str | None:
        """How the release that made its runs differed from this one, if it did."""
        if self.revision == REVISION:
            return None
        return _ORIGINS.get(self.revision, "These runs were made by another release.")
