"""A study's runs, grouped by cell and by agent. They need neither the study's data nor its code."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import KW_ONLY, asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from poolstream.agents.agent import Guarantee, Role
from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.studies.records import (
    FRESH,
    CellRecord,
    Manifest,
    RandomPoint,
    Replications,
    RunRecord,
    setting_text,
)
from poolstream.sim.agent.exactness import LIMITED, claim
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Gain, Metric, Summary, Unit

_LIMITS = ("deadline", "period", "max_elements", "time_limit")


def mean_by_key(tables: Iterable[dict[str, Any]]) -> dict[str, float]:
    """Average a table of figures from each run. A figure that a run lacks counts as 0."""
    return dict(pd.DataFrame(tables).fillna(0).mean().items())


class AgentRuns:
    """One agent's runs in the cell that `record` describes. `traits` is the agent's part of it."""

    def __init__(self, agent: str, record: CellRecord, runs: list[RunRecord]):
        self.agent = agent
        self.record = record
        self.runs = runs
        self.traits = record.agents[agent]
        self.has_guarantee = self.traits.guarantee is not Guarantee.NONE
        self.theory = None if record.drift else self.traits.theory

    def values(self, name: str | None = None) -> Array:
        """Return an outcome or a cost in each run; by default the headline outcome."""
        name = name or self.headline.name
        return np.array([run.value(name) for run in self.runs], float)

    def mean(self, name: str | None = None) -> float:
        """Return the mean of `values`."""
        return float(self.values(name).mean())

    def gain_over(self, other: "AgentRuns") -> Gain:
        """Measure how much better its headline outcome is, run by run."""
        return self.headline.gain(self.values(), other.values())

    @cached_property
    def outcomes(self) -> list[Metric]:
        """The headline first. A range that release 0.1.0 assumed is dropped if it was wrong."""
        declared = {metric.name: metric for metric in self.record.outcomes}
        metrics = []
        for name in self.runs[0].outcomes:
            metric = declared.get(name, Metric(name))
            if not metric.holds(self.values(name)):
                metric = replace(metric, limit=None)
            metrics.append(metric)
        return metrics

    @property
    def headline(self) -> Metric:
        """The outcome that verdicts are about."""
        return self.outcomes[0]

    @property
    def merit(self) -> float:
        """The mean headline outcome, with the sign that makes more better."""
        return self.mean() if self.headline.higher_is_better else -self.mean()

    @property
    def metrics(self) -> dict[str, Metric]:
        """Its outcomes and its costs, by name."""
        return {metric.name: metric for metric in self.outcomes + self.traits.metrics}

    def capped(self, name: str) -> Array | None:
        """Mark the runs whose true cost is unknown, as the cap ended them. None for an outcome."""
        if name in self.runs[0].outcomes:
            return None
        return np.array([run.reason is Ending.CAP for run in self.runs])

    def summary(self, name: str) -> Summary:
        """Return the figures and the intervals of an outcome or a cost."""
        return self.metrics[name].summarise(self.values(name), self.capped(name))

    @property
    def reasons(self) -> Counter[str]:
        """How many runs ended unfinished, for each reason."""
        return Counter(run.reason for run in self.runs if run.reason)

    @property
    def notes(self) -> Counter[str]:
        """How many runs have each note."""
        return Counter(note for run in self.runs for note in run.notes)

    @property
    def has_losses(self) -> bool:
        """Whether any selection got no response."""
        return any(run.lost.keys() - {"departed"} for run in self.runs)

    @property
    def is_limited(self) -> bool:
        """Whether it has a guarantee, which a limit weakens as it can cut runs short."""
        is_set = any(self.record.settings.get(name) for name in _LIMITS)
        is_met = any(run.was_cut_short or LIMITED in (run.why_not_exact or ()) for run in self.runs)
        return self.has_guarantee and (is_set or is_met)

    @property
    def claim(self) -> str:
        """What may be said of the law of its output, such as "exact"."""
        return claim(self.traits.guarantee, is_limited=self.is_limited)


@dataclass(eq=False)
class CellRuns:
    """One combination of settings, and its runs in order.

    Attributes:
        given_margin: The margin, if the user set it.
        searched: The runs that made this cell a plan's finalist. They may have been lucky, so
            `runs` has its confirmation runs instead.
    """

    record: CellRecord
    runs: list[RunRecord]
    given_margin: float | None
    searched: list[RunRecord] = field(default_factory=list)

    @cached_property
    def agents(self) -> dict[str, AgentRuns]:
        """Each agent's runs, by its name."""
        agents = {}
        for name in self.record.agents:
            runs = [run for run in self.runs if run.agent == name]
            agents[name] = AgentRuns(name, self.record, runs)
        return agents

    @property
    def main(self) -> AgentRuns:
        """The runs of the agent that a comparison is about."""
        return self.agents[self.record.main_agent]

    @property
    def replications(self) -> int:
        """How many runs each agent has."""
        return len(self.main.runs)

    @property
    def headline(self) -> Metric:
        """The outcome that verdicts are about."""
        return self.main.headline

    @cached_property
    def margin(self) -> float:
        """The loss of outcome that does not matter."""
        outcome = self.headline
        given = self.given_margin
        if given and given >= 1 and outcome.unit is Unit.SHARE:
            raise InputError(f"margin: {outcome.name} is a share, so write it like {given:g}%")
        return given or outcome.margin(self.main.values())

    @cached_property
    def random_curve(self) -> list[RandomPoint]:
        """The mean of random picks, at the numbers of labels that all replications reached."""
        points = pd.DataFrame(
            [point for run in self.runs for point in run.random_curve], columns=RandomPoint._fields
        )
        by_labels = points.groupby("labels")
        means = by_labels.mean()[by_labels.size() == self.replications]
        return [RandomPoint(*point) for point in means.itertuples()]

    def values(self, agent: str, name: str) -> Array:
        """Return an outcome or a cost in each run of an agent."""
        return self.agents[agent].values(name)

    def with_role(self, *roles: Role) -> list[AgentRuns]:
        """Return the agents that have these roles, in the order of the roles."""
        return [own for role in roles for own in self.agents.values() if own.traits.role is role]


class Precision(NamedTuple):
    """The precision that was asked for, in which metrics, and whether every cell reached it."""

    precision: float
    metrics: list[str]
    reached: bool


@dataclass(eq=False, repr=False)
class StudyRuns:
    """The replications that are `done` of the study that `manifest` describes."""

    manifest: Manifest
    done: Replications
    _: KW_ONLY
    precision: Precision | None = None

    @cached_property
    def cells(self) -> list[CellRuns]:
        """All of its cells, in order."""
        cells = []
        for number, record in enumerate(self.manifest.cells):
            cell = CellRuns(record, self._until_gap(number, 0), self.manifest.effort.margin)
            if confirmed := self._until_gap(number, FRESH):
                cell = replace(cell, runs=confirmed, searched=cell.runs)
            cells.append(cell)
        return cells

    @property
    def started(self) -> list[CellRuns]:
        """The cells that have runs."""
        return [cell for cell in self.cells if cell.runs]

    @property
    def swept(self) -> list[str]:
        """The settings that differ between cells. Every cell has a value for each."""
        return list(self.manifest.cells[0].parameters)

    def frame(self) -> pd.DataFrame:
        """Return a row for each run of each agent, with the settings that it ran under.

        A plan's rows have a `stage`, "search" or "confirmation". The frame's `attrs` have the
        headline `outcome`, and what else plots need for their labels.
        """
        rows = []
        losses: dict[str, int] = {}
        for number, cell in enumerate(self.cells):
            for run in cell.searched + cell.runs:
                rows.append(self._row(number, run))
                losses |= {f"lost_{cause}": 0 for cause in run.lost}
        frame = pd.DataFrame(rows).fillna(losses)
        first = self.started[0].main
        frame.attrs = {
            "outcome": first.headline.name,
            "lower_is_better": [each.name for each in first.outcomes if not each.higher_is_better],
            "shares": [each.name for each in first.outcomes if each.unit is Unit.SHARE],
            "words": asdict(first.record.words),
            "currency": self.manifest.effort.currency,
        }
        return frame

    def _row(self, cell: int, run: RunRecord) -> dict[str, Any]:
        row = {"cell": cell} | run.columns()
        if self.manifest.is_plan:
            row["stage"] = "confirmation" if run.run >= FRESH else "search"
        record = self.manifest.cells[cell]
        settings = record.settings | record.parameters | record.agents[run.agent].settings
        for name, value in settings.items():
            if name in row:
                name = f"setting_{name}"
            if isinstance(value, list | dict):
                value = setting_text(value)
            row[name] = value
        return row

    def _until_gap(self, cell: int, index: int) -> list[RunRecord]:
        """Runs after a gap are left out, since those that finish early are the cheap ones."""
        runs = []
        while (cell, index) in self.done:
            runs += self.done[cell, index]
            index += 1
        return runs
