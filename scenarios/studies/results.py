"""A study's runs and what they show. A stored study needs nothing else, not even its data."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from itertools import count, takewhile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.agent import Cost, Guarantee, Role
from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.agents.theory import Bounds
from poolstream.scenarios.studies.records import (
    FRESH,
    Asked,
    CellRecord,
    Manifest,
    Replications,
    RunRecord,
)
from poolstream.scenarios.studies.store import read_manifest, read_replications
from poolstream.scenarios.values import suggestion
from poolstream.sim.agent.exactness import LIMITED, claim
from poolstream.sim.estimate import Interval
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Metric, Summary, Unit, chance

_DURATIONS = ("hold", "label_time", "deadline", "think", "max_wait", "expiry", "period")
_LIMITS = ("deadline", "period", "max_elements", "time_limit")


@dataclass(frozen=True)
class AgentSummary:
    """One agent's runs in one cell. `reasons` and `notes` count runs; the last five are means."""

    runs: int
    unfinished: int
    chance_of_finishing: Interval
    reasons: dict[str, int]
    notes: dict[str, int]
    theory: Cost | None
    seconds: Bounds | None
    metrics: dict[str, Summary]
    all_labels: dict[str, float]
    without_model: float | None
    laps: float | None
    lost: dict[str, float]
    staff_use: dict[str, float]


@dataclass(frozen=True)
class Precision:
    """The precision that was asked for, in which metrics, and whether every cell reached it."""

    precision: float
    metrics: list[str]
    reached: bool


def values_of(runs: Sequence[RunRecord], name: str) -> Array:
    """An outcome or a cost in each run."""
    return np.array([run.value(name) for run in runs], float)


def is_limited(settings: Mapping[str, Any], runs: Sequence[RunRecord]) -> bool:
    """Whether a limit can cut such runs short, or has done so."""
    if any(settings.get(name) for name in _LIMITS):
        return True
    return any(run.was_cut_short or LIMITED in (run.why_not_exact or ()) for run in runs)


@dataclass(frozen=True)
class CellResults:
    """One combination of settings, and its runs in order.

    A plan's finalist has its confirmation `runs`. Those that won it the search are `searched`, and
    are left out of summaries, since they may have been lucky.
    """

    record: CellRecord
    runs: list[RunRecord]
    asked: Asked = field(default_factory=Asked)
    searched: list[RunRecord] = field(default_factory=list)

    @property
    def levels(self) -> dict[str, str]:
        """The settings that set it apart, as text."""
        return {
            key: _text(value) + ("s" if key in _DURATIONS and isinstance(value, float) else "")
            for key, value in self.record.parameters.items()
        }

    @property
    def label(self) -> str:
        return ", ".join(f"{key}={text}" for key, text in self.levels.items())

    @property
    def replications(self) -> int:
        return len(self.runs) // len(self.record.agents)

    @cached_property
    def outcomes(self) -> list[Metric]:
        """The headline first. A range that release 0.1.0 assumed is dropped if it was wrong."""
        declared = {metric.name: metric for metric in self.record.outcomes}
        metrics = [declared.get(name, Metric(name)) for name in self.runs[0].outcomes]
        return [
            metric
            if metric.holds(values_of(self.runs, metric.name))
            else replace(metric, limit=None)
            for metric in metrics
        ]

    @property
    def headline(self) -> Metric:
        return self.outcomes[0]

    @cached_property
    def margin(self) -> float:
        """The loss of outcome that does not matter."""
        outcome, given = self.headline, self.asked.margin
        if given is not None and outcome.unit is Unit.SHARE and given >= 1:
            raise InputError(f"margin: {outcome.name} is a share, so write it like {given:g}%")
        return given or outcome.margin(self.values(self.main_agent, outcome.name))

    def caveats(self, agent: str) -> list[str]:
        """What in the world, besides drift and limits, costs an agent its guarantee."""
        return self.record.agents[agent].caveats

    def guarantee(self, agent: str) -> Guarantee:
        """An agent's, if no limit cuts its runs short. Reports show its `claim`."""
        return self.record.agents[agent].guarantee

    def is_limited(self, agent: str) -> bool:
        """Whether a limit weakens a guarantee that the agent has."""
        has_guarantee = self.guarantee(agent) is not Guarantee.NONE
        return has_guarantee and is_limited(self.record.settings, self.of(agent))

    def claim(self, agent: str) -> str:
        """What may be said of the law of an agent's output, such as "exact"."""
        return claim(self.guarantee(agent), is_limited=self.is_limited(agent))

    def with_role(self, *roles: Role) -> list[str]:
        """The agents that have these roles, in the order of the roles."""
        agents = self.record.agents
        return [name for role in roles for name, agent in agents.items() if agent.role is role]

    @property
    def main_agent(self) -> str:
        return main_agent(self.record)

    def metrics(self, agent: str) -> dict[str, Metric]:
        metrics = [*self.outcomes, *self.record.agents[agent].metrics]
        return {metric.name: metric for metric in metrics}

    def of(self, agent: str) -> list[RunRecord]:
        return [run for run in self.runs if run.agent == agent]

    def values(self, agent: str, name: str) -> Array:
        return values_of(self.of(agent), name)

    def is_precise(self, precision: float, names: list[str]) -> bool:
        """Whether every agent's interval is that narrow, relatively, for each of these metrics."""
        for agent in self.record.agents:
            metrics = self.metrics(agent)
            for name in names:
                if name not in metrics:
                    raise InputError(
                        f"metrics: unknown metric {name!r}; {suggestion(name, metrics)}"
                    )
                values, limit = self.values(agent, name), metrics[name].limit
                capped, metric = self._capped(agent, name), metrics[name]
                _, interval = (
                    metric.estimate(values) if capped is None else metric.on_range(values, capped)
                )
                # Nothing is ever precise relative to a mean of 0, so there the width is absolute.
                absolute = limit and not values.any() and interval.upper <= precision * limit
                if interval.precision > precision and not absolute:
                    return False
        return True

    @cached_property
    def summaries(self) -> dict[str, AgentSummary]:
        return {agent: self._summarise(agent) for agent in self.record.agents}

    def _capped(self, agent: str, name: str) -> Array | None:
        """The runs whose true cost is unknown, since the element cap ended them."""
        if name in self.runs[0].outcomes:
            return None
        return np.array([run.reason is Ending.CAP for run in self.of(agent)])

    def _summarise(self, agent: str) -> AgentSummary:
        runs = self.of(agent)
        return AgentSummary(
            runs=len(runs),
            unfinished=sum(not run.finished for run in runs),
            chance_of_finishing=chance([run.finished for run in runs]),
            reasons=Counter(run.reason.value for run in runs if run.reason),
            notes=Counter(note for run in runs for note in run.notes),
            theory=None if self.record.drift else self.record.agents[agent].theory,
            seconds=None if self.record.drift else self.record.agents[agent].seconds,
            metrics={
                name: metric.summarise(values_of(runs, name), self._capped(agent, name))
                for name, metric in self.metrics(agent).items()
            },
            all_labels={
                name: float(np.mean([run.all_labels[name] for run in runs]))
                for name in runs[0].all_labels
            },
            without_model=_mean([run.without_model for run in runs]),
            laps=_mean([run.laps for run in runs]),
            lost=_means([run.lost for run in runs]),
            staff_use=_means([run.staff_use for run in runs]),
        )


def main_agent(cell: CellRecord) -> str:
    """The agent that a comparison is about: the first on a stream that is not a baseline."""
    order = [Role.EMULATOR, Role.OTHER, Role.RIVAL, Role.RANDOM, Role.REFERENCE]
    return min(cell.agents, key=lambda name: order.index(cell.agents[name].role))


class Results:
    """A study's runs, by cell. Get one from `Study.results` or `Results.load`.

    Args:
        manifest: The study.
        done: The replications that were made.
        runs: How many of each cell's to take; by default all up to the first that is missing.
            Runs after a gap are left out, since those that finish early are the cheap ones.
    """

    def __init__(self, manifest: Manifest, done: Replications, runs: list[int] | None = None):
        self.manifest = manifest
        self.cells = []
        for number, record in enumerate(manifest.cells):
            made = _until_gap(done, number, range(runs[number]) if runs else count())
            if confirmed := _until_gap(done, number, count(FRESH)):
                self.cells.append(CellResults(record, confirmed, manifest.effort, searched=made))
            else:
                self.cells.append(CellResults(record, made, manifest.effort))
        self.precision: Precision | None = None

    def __repr__(self) -> str:
        agents, runs = list(self.cells[0].record.agents), max(c.replications for c in self.cells)
        cells = f"{len(self.cells)} cells, " if self.swept else ""
        return f"<Results of {self.manifest.scenario}: {cells}{runs:,} runs of {', '.join(agents)}>"

    def _repr_html_(self) -> str:
        from poolstream.scenarios.report.notebook import of_results

        return of_results(self)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Results":
        """The study stored in a folder. This loads no data and no code."""
        manifest = read_manifest(Path(folder))
        results = cls(manifest, read_replications(Path(folder), manifest))
        if not any(cell.runs for cell in results.cells):
            raise InputError(f"the study in {folder} has no runs yet")
        return results

    def frame(self) -> pd.DataFrame:
        """A row for each run of each agent, with the settings that it ran under.

        A plan's rows have a `stage`, "search" or "confirmation".
        Its `attrs` have the headline `outcome`, and what else plots need for their labels.
        """
        rows = []
        for number, cell in enumerate(self.cells):
            record = cell.record
            for run in [*cell.searched, *cell.runs]:
                settings = record.settings | record.parameters | record.agents[run.agent].settings
                row = {"cell": number, **run.columns()}
                if self.manifest.is_plan:
                    row["stage"] = "confirmation" if run.run >= FRESH else "search"
                for key, value in settings.items():
                    shown = _text(value) if isinstance(value, list | dict) else value
                    row[f"setting_{key}" if key in row else key] = shown
                rows.append(row)
        frame, first = pd.DataFrame(rows), next(cell for cell in self.cells if cell.runs)
        frame.attrs = {
            "outcome": first.headline.name,
            "lower_is_better": [m.name for m in first.outcomes if not m.higher_is_better],
            "shares": [m.name for m in first.outcomes if m.unit is Unit.SHARE],
            "words": asdict(first.record.words),
            "currency": first.asked.currency,
        }
        runs = [run for cell in self.cells for run in [*cell.searched, *cell.runs]]
        return frame.fillna({f"lost_{cause}": 0 for run in runs for cause in run.lost})

    @property
    def swept(self) -> list[str]:
        """The settings that differ between cells."""
        return list(dict.fromkeys(key for cell in self.cells for key in cell.record.parameters))


def _until_gap(done: Replications, cell: int, indices: Iterable[int]) -> list[RunRecord]:
    keys = takewhile(done.__contains__, ((cell, index) for index in indices))
    return [run for key in keys for run in done[key]]


def _mean(values: list[Any]) -> float | None:
    return None if None in values else float(np.mean(values))


def _means(tables: Sequence[Mapping[str, float]]) -> dict[str, float]:
    keys = dict.fromkeys(key for table in tables for key in table)
    return {key: float(np.mean([table.get(key, 0) for table in tables])) for key in keys}


def _text(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return ",".join(value)
    if isinstance(value, float):
        return f"{value:g}"
    return value if isinstance(value, str) else json.dumps(value)
