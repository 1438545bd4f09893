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
from poolstream.scenarios.studies.grid import level_names, setting_text
from poolstream.scenarios.studies.records import (
    FRESH,
    Asked,
    CellRecord,
    Manifest,
    PeriodPoint,
    RandomPoint,
    Replications,
    RunRecord,
)
from poolstream.sim.agent.exactness import LIMITED, claim
from poolstream.sim.estimate import Interval
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Metric, Summary, Unit

_LIMITS = ("deadline", "period", "max_elements", "time_limit")


def mean_by_key(tables: Iterable[dict[str, Any]]) -> dict[str, float]:
    """Average a table of figures from each run. A figure that a run lacks counts as 0."""
    return dict(pd.DataFrame(tables).fillna(0).mean().items())


class AgentRuns:
    """One agent's runs in the cell that `record` describes.

    Attributes:
        traits: The agent's part of the record.
        title: What a verdict calls it where it tells the user to run it.
        offline: With a horizon, the runs of the stored pool in its cell.
    """

    def __init__(self, agent: str, record: CellRecord, runs: list[RunRecord], asked: Asked):
        self.agent = agent
        self.title = agent
        self.record = record
        self.runs = runs
        self.asked = asked
        self.confidence = asked.confidence
        self.traits = record.agents[agent]
        self.has_guarantee = self.traits.guarantee is not Guarantee.NONE
        self.theory = None if record.drift else self.traits.theory
        self.offline: AgentRuns | None = None

    def values(self, name: str | None = None) -> Array:
        """Return an outcome or a cost in each run; by default the headline outcome."""
        name = name or self.headline.name
        return np.array([run.value(name) for run in self.runs], float)

    def mean(self, name: str | None = None) -> float:
        """Return the mean of `values`."""
        return float(self.values(name).mean())

    def interval(self, name: str | None = None) -> Interval:
        """Return the interval for that mean."""
        metric = self.metrics[name] if name else self.headline
        return metric.interval(self.values(name), self.confidence)

    @property
    def ratio(self) -> float | None:
        """Its mean outcome over the offline pool's, if there is one and that is clearly above 0."""
        if not self.offline:
            return None
        if self.offline.values().min() <= 0 and self.offline.interval().lower <= 0:
            return None
        return self.mean() / self.offline.mean()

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
        """Its outcomes, and the costs whose names no outcome has."""
        costs = [cost for cost in self.traits.metrics if cost.name not in self.runs[0].outcomes]
        return {metric.name: metric for metric in self.outcomes + costs}

    def capped(self, name: str) -> Array | None:
        """Mark the runs whose true cost is unknown, as the cap ended them. None for an outcome."""
        if name in self.runs[0].outcomes:
            return None
        return np.array([run.reason is Ending.CAP for run in self.runs])

    def summary(self, name: str) -> Summary:
        """Return the figures and the intervals of an outcome or a cost."""
        return self.metrics[name].summarise(self.values(name), self.capped(name), self.confidence)

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """A row for each period, from 1, with the mean `picks` and `labels` of a run.

        `checks` counts the spot checks of all runs, and `quality` is their mean. `alarms` is the
        share of runs that raised one.
        """
        rows = [(n, *point) for run in self.runs for n, point in enumerate(run.periods, start=1)]
        points = pd.DataFrame(rows, columns=["period", *PeriodPoint._fields], dtype=float)
        points["quality"] *= points["checks"]
        points["alarms"] = points["alarms"].clip(upper=1)
        table = points.astype({"period": int, "checks": int}).groupby("period").sum()
        table["quality"] /= table["checks"]
        table[["picks", "labels", "alarms"]] /= len(self.runs)
        return table.reset_index()

    @property
    def reasons(self) -> Counter[str]:
        """How many runs ended unfinished, for each reason."""
        return Counter(run.reason for run in self.runs if run.reason and not run.finished)

    @property
    def stuck_at(self) -> str | None:
        """What ended most of its runs with no result, if anything did.

        A run that meets its deadline or the stream's end with some picks made still has a result.
        """
        has_result = (Ending.DEADLINE, Ending.STREAM)
        ends = Counter(
            run.reason
            for run in self.runs
            if not (run.finished or (run.reason in has_result and run.kept))
        )
        if 2 * ends.total() <= len(self.runs):
            return None
        return ends.most_common(1)[0][0]

    @property
    def is_useless(self) -> bool:
        """Whether it fails to beat a constant guess, on average or in most runs."""
        guess = self.record.data.get("constant_guess")
        if guess is None or "useless" not in self.metrics:
            return False
        return bool(self.mean() <= guess or self.mean("useless") > 0.5)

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
        levels: The values of its swept settings, as text.
        searched: The runs that made this cell a plan's finalist. They may have been lucky, so
            `runs` has its confirmation runs instead.
    """

    record: CellRecord
    runs: list[RunRecord]
    asked: Asked
    levels: dict[str, str]
    searched: list[RunRecord] = field(default_factory=list)

    @cached_property
    def agents(self) -> dict[str, AgentRuns]:
        """Each agent's runs, by its name."""
        agents = {}
        for name in self.record.agents:
            runs = [run for run in self.runs if run.agent == name]
            agents[name] = AgentRuns(name, self.record, runs, self.asked)
        pools = [own for own in agents.values() if own.traits.role is Role.REFERENCE]
        if pools and self.record.settings.get("horizon"):
            for own in agents.values():
                own.offline = pools[0]
        return agents

    @property
    def replications(self) -> int:
        """How many runs each agent has."""
        return len(self.runs) // len(self.record.agents)

    @property
    def headline(self) -> Metric:
        """The outcome that verdicts are about."""
        return next(iter(self.agents.values())).headline

    @cached_property
    def random_curve(self) -> list[RandomPoint]:
        """The mean of random picks, at the numbers of labels that all replications reached."""
        points = pd.DataFrame(
            [point for run in self.runs for point in run.random_curve], columns=RandomPoint._fields
        )
        by_labels = points.groupby("labels")
        means = by_labels.mean()[by_labels.size() == self.replications]
        return [RandomPoint(*point) for point in means.itertuples()]

    @cached_property
    def random_outcomes(self) -> Array:
        """Their outcomes, with a row for each replication and a column for each such number."""
        counts = {point.labels for point in self.random_curve}
        curves = [run.random_curve for run in self.runs if run.random_curve]
        return np.array([[at.headline for at in curve if at.labels in counts] for curve in curves])

    def values(self, agent: str, name: str) -> Array:
        """Return an outcome or a cost in each run of an agent."""
        return self.agents[agent].values(name)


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
        records = self.manifest.cells
        levels = level_names([record.parameters for record in records])
        for number, record in enumerate(records):
            runs = self._until_gap(number, 0)
            cell = CellRuns(record, runs, self.manifest.effort, levels[number])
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
        first = next(iter(self.started[0].agents.values()))
        frame.attrs = {
            "outcome": first.headline.name,
            "lower_is_better": [each.name for each in first.outcomes if not each.higher_is_better],
            "shares": [name for name, each in first.metrics.items() if each.unit is Unit.SHARE],
            "times": [name for name, each in first.metrics.items() if each.unit is Unit.SECONDS],
            "is_anytime": first.confidence.is_anytime,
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
            if name in record.unused and name not in record.parameters:
                continue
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
