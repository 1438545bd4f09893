"""A study's runs, grouped by cell and by agent. They need neither the study's data nor its code."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.agent import Guarantee, Role
from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.studies.grid import level_names, setting_text
from poolstream.scenarios.studies.records import (
    FRESH,
    Asked,
    CellRecord,
    Manifest,
    PeriodPoint,
    Replications,
    RunRecord,
)
from poolstream.scenarios.values import suggestion
from poolstream.sim.agent.exactness import LIMITED, claim
from poolstream.sim.estimate import Interval
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Metric, Summary

_LIMITS = ("deadline", "period", "max_elements", "time_limit")


def mean_by_key(tables: Iterable[dict[str, Any]]) -> dict[str, float]:
    """Average a table of figures from each run. A figure that a run lacks counts as 0."""
    return dict(pd.DataFrame(tables).fillna(0).mean().items())


class AgentRuns:
    """One agent's runs in a cell.

    Attributes:
        title: What tells it from other options of the same agent, in a plan.
        traits: The agent's part of the cell's `record`.
        say: Fills a template with the scenario's words; see `Words.format`.
    """

    def __init__(self, agent: str, cell: "CellRuns"):
        self.agent = agent
        self.title = agent
        self.cell = cell
        self.runs = [run for run in cell.runs if run.agent == agent]
        self.record = cell.record
        self.asked = cell.asked
        self.confidence = cell.asked.confidence
        self.say = cell.record.words.format
        self.traits = cell.record.agents[agent]
        self.is_random = self.traits.role is Role.RANDOM
        self.has_guarantee = self.traits.guarantee is not Guarantee.NONE
        self.theory = None if cell.record.drift else self.traits.theory

    def values(self, name: str | None = None) -> Array:
        """Return an outcome or a cost in each run; by default the headline outcome."""
        name = name or self.headline.name
        return np.array([run.value(name) for run in self.runs], float)

    def mean(self, name: str | None = None) -> float:
        """Return the mean of `values`."""
        return float(self.values(name).mean())

    def interval(self) -> Interval:
        """Return the interval for the mean headline outcome."""
        return self.headline.interval(self.values(), self.confidence)

    @property
    def company(self) -> list["AgentRuns"]:
        """These runs, and those of its cell's agents. A plan's cell may have none."""
        return [self, *(own for own in self.cell.agents.values() if own.runs)]

    @property
    def kept(self) -> float:
        """The mean number of picks in a run's output."""
        return float(np.mean([run.kept for run in self.runs]))

    @property
    def cuts(self) -> list[bool]:
        """For each run, whether a limit cut it short."""
        return [run.was_cut_short for run in self.runs]

    @property
    def ratio(self) -> float | None:
        """Its mean outcome over the offline pool's, if there is one and that is clearly above 0."""
        pool = self.cell.offline
        if not pool or (pool.values().min() <= 0 and pool.interval().lower <= 0):
            return None
        return self.mean() / pool.mean()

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

    def summary(self, name: str) -> Summary:
        """Return the figures and the intervals of an outcome or a cost."""
        capped = None
        if name not in self.runs[0].outcomes:  # The true cost of a run that met its cap is unknown.
            capped = np.array([run.reason is Ending.CAP for run in self.runs])
        return self.metrics[name].summarise(self.values(name), capped, self.confidence)

    def is_precise(self, name: str, precision: float) -> bool:
        """Say whether the interval of an outcome or a cost is narrow enough."""
        if name not in self.metrics:
            raise InputError(f"metrics: unknown metric {name!r}; {suggestion(name, self.metrics)}")
        limit = self.metrics[name].limit
        interval, *_ = self.summary(name).intervals.values()  # A cost's is of its clipped mean.
        # Nothing is ever precise relative to a mean of 0, so there the width is absolute.
        if limit and not self.values(name).any() and interval.upper <= precision * limit:
            return True
        return interval.precision <= precision

    @cached_property
    def by_period(self) -> pd.DataFrame:
        """A row for each period, from 1, with the mean `picks` and `labels` of a run.

        `checks` counts the spot checks of all runs, and `quality` is their mean, with an interval
        from `lower` to `upper`. `alarms` is the share of runs that raised one.
        """
        rows = [(n, *point) for run in self.runs for n, point in enumerate(run.periods, start=1)]
        points = pd.DataFrame(rows, columns=["period", *PeriodPoint._fields], dtype=float)
        points["quality"] *= points["checks"]
        points["alarms"] = points["alarms"].clip(upper=1)
        periods = points.fillna(0).astype({"period": int, "checks": int}).groupby("period")
        table = periods.sum()
        table["quality"] /= table["checks"]
        table[["picks", "labels", "alarms"]] /= len(self.runs)
        ends = [self.confidence.of_ratio(own["quality"], own["checks"]) for _, own in periods]
        table[["lower", "upper"]] = np.reshape(ends, (-1, 2)).clip(0)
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
        return any(run.unanswered for run in self.runs)

    @property
    def whole_budget(self) -> int:
        """The picks that a run may make, over all its periods."""
        settings = self.record.settings
        return int(settings["budget"] * (settings.get("periods") or 1))

    @property
    def buys_spares(self) -> bool:
        """Whether it gets more labels than its budget, as one does that discards some."""
        return any(run.costs.selected - run.unanswered > self.whole_budget for run in self.runs)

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
    number: int = 0
    levels: dict[str, str] = field(default_factory=dict)
    searched: list[RunRecord] = field(default_factory=list)

    @cached_property
    def agents(self) -> dict[str, AgentRuns]:
        """Each agent's runs, by its name."""
        return {name: AgentRuns(name, self) for name in self.record.agents}

    @property
    def pools(self) -> list[AgentRuns]:
        """The runs of the stored pool, if it is among the agents."""
        return [own for own in self.agents.values() if own.traits.role is Role.REFERENCE]

    @property
    def offline(self) -> AgentRuns | None:
        """With a horizon, the runs of the stored pool, unless a limit or rivals held it back."""
        if not self.record.settings.get("horizon") or self.record.settings.get("exclusive"):
            return None
        return next((own for own in self.pools if not any(own.cuts)), None)

    @property
    def replications(self) -> int:
        """How many runs each agent has."""
        return len(self.runs) // len(self.record.agents)

    @property
    def headline(self) -> Metric:
        """The outcome that verdicts are about."""
        return next(iter(self.agents.values())).headline

    @property
    def precise_metrics(self) -> list[str]:
        """Those that must be precise, if a precision was asked for."""
        return self.asked.metrics or [self.headline.name]

    def is_precise(self, precision: float) -> bool:
        """Say whether every agent's intervals of those are narrow enough."""
        return all(
            own.is_precise(name, precision)
            for own in self.agents.values()
            for name in self.precise_metrics
        )

    @cached_property
    def random_curves(self) -> Array:
        """For each replication, its `RandomPoint` at each number of labels that all reached."""
        curves = [run.random_curve for run in self.runs[:: len(self.agents)]]
        counts = Counter(point.labels for curve in curves for point in curve)
        return np.array(
            [[point for point in curve if counts[point.labels] == len(curves)] for curve in curves]
        )


@dataclass(eq=False, repr=False)
class StudyRuns:
    """The replications that are `done` of the study that `manifest` describes."""

    manifest: Manifest
    done: Replications

    @cached_property
    def cells(self) -> list[CellRuns]:
        """All of its cells, in order."""
        cells = []
        records = self.manifest.cells
        levels = level_names([record.parameters for record in records])
        for number, record in enumerate(records):
            runs = self._until_gap(number, 0)
            cell = CellRuns(record, runs, self.manifest.effort, number, levels[number])
            if confirmed := self._until_gap(number, FRESH):
                cell = replace(cell, runs=confirmed, searched=runs)
            cells.append(cell)
        return cells

    @property
    def started(self) -> list[CellRuns]:
        """The cells that have runs."""
        return [cell for cell in self.cells if cell.runs]

    @property
    def precision(self) -> dict[str, Any] | None:
        """Any `precision` that was asked for, in which `metrics`, and whether it was `reached`."""
        precision = self.manifest.effort.precision
        if not precision:
            return None
        return {
            "precision": precision,
            "metrics": self.started[0].precise_metrics,
            "reached": all(cell.is_precise(precision) for cell in self.started),
        }

    def frame(self) -> pd.DataFrame:
        """Return a row for each run of each agent, with the settings that it ran under.

        A plan's rows have a `stage`, "search" or "confirmation". The frame's `attrs` have the
        headline `outcome`, and what else plots need for their labels and intervals.
        """
        runs = [(cell, run) for cell in self.cells for run in cell.searched + cell.runs]
        frame = pd.DataFrame(self._row(cell, run) for cell, run in runs)
        frame = frame.fillna({f"lost_{cause}": 0 for _, run in runs for cause in run.lost})
        first = next(iter(self.started[0].agents.values()))
        frame.attrs = {
            "outcome": first.headline.name,
            "metrics": {name: asdict(metric) for name, metric in first.metrics.items()},
            "is_anytime": first.confidence.is_anytime,
            "words": asdict(first.record.words),
            "currency": first.asked.currency,
        }
        return frame

    def _row(self, cell: CellRuns, run: RunRecord) -> dict[str, Any]:
        row = {"cell": cell.number} | run.columns()
        if self.manifest.is_plan:
            row["stage"] = "confirmation" if run.run >= FRESH else "search"
        record = cell.record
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


def setting_column(setting: str, frame: pd.DataFrame) -> str:
    """Return a setting's column in a frame of runs, where an outcome may have taken its name."""
    return f"setting_{setting}" if f"setting_{setting}" in frame else setting
