"""What a study knows of itself and of each run. These are what its folder stores."""

import platform
from dataclasses import asdict, dataclass, field, fields
from importlib import metadata
from typing import Any, NamedTuple

from poolstream.agents.agent import Cost, Guarantee, Role, Setting
from poolstream.agents.episodes.chain import UNSPENT
from poolstream.agents.theory import Bounds
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.grid import is_described
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Metric
from poolstream.sim.trace.words import Words

REVISION = 3
"""Raised when a release changes what some runs do. 0.1.0 is 1."""

_ORIGINS = {
    1: (
        "These runs were made by release 0.1.0, in which an element could be bought twice, and any"
        " held-out rows could leak."
    ),
    2: (
        "These runs were made by an earlier release, in which the quantile filter's bar sank,"
        " regression depended on the target's unit, and agents that shared a queue could be"
        " wrongly called exact."
    ),
}
_LIBRARIES = ("poolstream", "numpy", "scipy", "scikit-learn", "pandas", "simpy", "networkx")


@dataclass(frozen=True)
class Costs:
    """The fields of `Run` and `Analysis` that have these names."""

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


@dataclass(frozen=True)
class Control:
    """The same run on an i.i.d. stream."""

    outcomes: dict[str, float]
    observed: int
    finished: bool


class CurvePoint(NamedTuple):
    labels: int
    seconds: float
    headline: float


class RandomPoint(NamedTuple):
    labels: int
    seconds: float
    money: float
    headline: float


@dataclass(frozen=True)
class RunRecord:
    """One agent's run. `outcomes` begins with the headline; `all_labels` counts discarded ones.

    `lost` counts what got no response or left, by cause. A replication's first record has the
    `random_curve`, of random picks up to several times the budget, and the processor seconds of
    `effort` that the replication took.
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
    random_curve: list[RandomPoint] = field(default_factory=list)
    effort: float | None = field(default=None, compare=False)

    @property
    def finished(self) -> bool:
        return self.reason is None

    @property
    def was_cut_short(self) -> bool:
        """Whether the run, or any of its periods, ended unfinished."""
        return not self.finished or UNSPENT in (self.why_not_exact or ())

    def value(self, name: str) -> float:
        """An outcome or a cost."""
        return self.outcomes[name] if name in self.outcomes else getattr(self.costs, name)

    def columns(self) -> dict[str, Any]:
        """The run as a row of a table."""
        row = {
            "run": self.run,
            "run_seed": self.run_seed,
            "agent": self.agent,
            "finished": self.finished,
            "reason": self.reason and self.reason.value,
            "notes": "; ".join(self.notes),
            **self.outcomes,
            **{f"{name}_all_labels": value for name, value in self.all_labels.items()},
            "kept": self.kept,
            **asdict(self.costs),
        }
        optional = {"without_model": self.without_model, "laps": self.laps}
        row |= {name: value for name, value in optional.items() if value is not None}
        if self.why_not_exact is not None:
            row |= {"exact": not self.why_not_exact, "why_not_exact": "; ".join(self.why_not_exact)}
        row |= {f"lost_{cause}": count for cause, count in self.lost.items()}
        if self.control is not None:
            row |= {f"control_{name}": value for name, value in self.control.outcomes.items()}
            row["control_observed"] = self.control.observed
            row["control_finished"] = self.control.finished
        return row | {"curve": [list(point) for point in self.curve]}


RESERVED = {
    *(f.name for f in fields(Costs)),
    *("cell", "run", "run_seed", "agent", "finished", "reason", "notes", "kept", "curve", "laps"),
    *("without_model", "runs", "unfinished", "chance_of_finishing", "reasons", "exact", "theory"),
    *(
        "guarantee",
        "role",
        "settings",
        "why_not_exact",
        "staff_use",
        "random_labels",
        "random_picks",
    ),
}
"""Columns and JSON keys that every study has, which no outcome can be named."""


@dataclass(frozen=True)
class AgentRecord:
    """`settings` holds what the agent took of those meant for agents, such as `batch`.

    `seconds` is what the theory says of the mean time, and `caveats` what in the world costs the
    agent its guarantee.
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

    `parameters` are the settings that set it apart, and `outcomes` those that were declared.
    `world` describes its actors.
    """

    parameters: dict[str, Any]
    settings: dict[str, Any]
    fingerprint: str
    data: dict[str, Any]
    about: list[str]
    drift: str | None
    own_arrivals: bool
    outcomes: list[Metric]
    agents: dict[str, AgentRecord]
    world: list[str] | None = None
    words: Words = field(default_factory=Words)

    def common(self) -> Settings:
        """The settings that every scenario has. One that was a Python object has its default."""
        stored = {name: self.settings.get(name) for name in Settings.declared()}
        return Settings.parse(
            {k: x for k, x in stored.items() if k == "agents" or not is_described(x)}
        )


@dataclass(frozen=True)
class Asked:
    """How many runs were first asked for, and how to show them; see `Effort`."""

    runs: int | None = None
    precision: float | None = None
    metrics: list[str] | None = None
    max_runs: int | None = None
    until_clear: bool = False
    margin: float | None = None
    currency: str = "$"


def versions() -> dict[str, str]:
    installed = {name: next(iter(metadata.distributions(name=name)), None) for name in _LIBRARIES}
    found = {name: package.version for name, package in installed.items() if package}
    return {"python": platform.python_version(), **found}


@dataclass(frozen=True)
class Manifest:
    """A study's record of itself.

    `given` holds the settings as the user gave them, and `folders` where the code that they name
    lies. If it `has_objects`, some were Python objects, which are only described. The cells of
    a plan are its options.
    """

    scenario: str
    given: dict[str, Any]
    folders: list[str]
    has_objects: bool
    cells: list[CellRecord]
    effort: Asked = Asked()
    is_plan: bool = False
    revision: int = REVISION
    versions: dict[str, str] = field(default_factory=versions)

    @property
    def is_earlier(self) -> bool:
        return self.revision != REVISION

    @property
    def origin(self) -> str:
        """How the release that made its runs differed from this one, if `is_earlier`."""
        return _ORIGINS.get(self.revision, "These runs were made by another release.")


Key = tuple[int, int]
"""A replication: its cell, and its run."""

FRESH = 10**9
"""A plan's confirmation runs have indices from here, which no search reaches."""

Replications = dict[Key, list[RunRecord]]
