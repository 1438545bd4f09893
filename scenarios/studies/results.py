"""A study's results and their report, as a command, a script or a notebook gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from poolstream.agents import InputError
from poolstream.scenarios.report import phrases, tables
from poolstream.scenarios.report.details import agent_table
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.report.reported import Reported
from poolstream.scenarios.report.text import fitted
from poolstream.scenarios.report.verdict import conclude
from poolstream.scenarios.report.wording import counted_in, time
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.records import CellRecord
from poolstream.scenarios.studies.runs import StudyRuns, setting_column
from poolstream.scenarios.studies.store import read_manifest, read_replications
from poolstream.scenarios.studies.sweep import Sweep, rows_along
from poolstream.sim import Run

_DETAILED_CELLS = 12
_OF_PLAN = "These are a plan's finalists. Its `plan` command repeats its advice."
_ASSUMPTIONS = (
    "{Elements} are drawn independently from the data, with replacement. Exact agents have the pool"
    " rule's output law only on such a stream.",
    "A response never depends on earlier {picks}.",
    "In a replication all agents get the same stream. Runs that were cut short count as they"
    " stood.",
    "Intervals cover the simulation's randomness, not how well the data stands for production.",
)


@dataclass(eq=False, repr=False)
class Results(StudyRuns, Reported):
    """A study's runs. Get one from `Study.results` or `Results.load`.

    Attributes:
        live_cells: The study's cells, if it is at hand. The figures then show one run too.
    """

    live_cells: Sequence[Cell] = ()

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open the study or the plan that a folder holds. This loads no data and no code."""
        folder = Path(folder)
        manifest = read_manifest(folder)
        results = cls(manifest, read_replications(folder, manifest))
        if not results.started:
            raise InputError(f"the study in {folder} has no runs yet")
        return results

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds only the runs, since live cells may have code that cannot be pickled."""
        return {"manifest": self.manifest, "done": self.done}

    def __repr__(self) -> str:
        return f"<Results of {self.manifest.scenario}: {len(self.done):,} replications>"

    @cached_property
    def sweep(self) -> Sweep:
        """The cells that have runs, as one ranking. Those of a plan are its finalists."""
        return Sweep([cell for cell in self.started if cell.searched] or self.started)

    def frame(self) -> pd.DataFrame:
        """Its `attrs` also have each swept setting's `takers`, and its numbers as `written`."""
        frame = super().frame()
        frame.attrs |= {"takers": {}, "written": {}}
        for name in self.started[0].levels:
            column = setting_column(name, frame)
            frame.attrs["takers"][column] = list(rows_along(self.started, name))
            frame.attrs["written"][column] = {
                cell.record.parameters[name]: cell.levels[name]
                for cell in self.cells
                if isinstance(cell.record.parameters[name], float)
            }
        return frame

    def report(self, *, in_full: bool = False) -> Report:
        """Make its report. `in_full` gives the whole table, and every figure of each agent."""
        sweep = self.sweep
        choice = sweep.ranking.choice
        assumptions = [*map(choice.say, _ASSUMPTIONS), phrases.about_intervals(choice)]
        if drift := choice.record.drift:
            assumptions[0] = f"The stream is not i.i.d., since {drift}. No agent is exact on it."
        detailed = sweep.cells[:_DETAILED_CELLS] if in_full else ()
        report = Report(
            title=f"poolstream: {self.manifest.scenario}",
            introduction=self._introduction(),
            table=tables.overview(sweep, in_full=in_full),
            lead="Verdict: ",
            verdict=[_OF_PLAN] if self.manifest.is_plan else conclude(sweep),
            details=[agent_table(own) for cell in detailed for own in cell.agents.values()],
            assumptions=assumptions,
            versions=self.manifest.versions,
            figures=self._pictures,
            as_json=partial(as_json, self),
            as_frame=partial(tables.as_frame, sweep),
            run_page=self._run_page if self.live_cells else None,
        )
        return report if in_full else fitted(report)

    def _introduction(self) -> list[str]:
        """The data, and last the settings that all cells share."""
        manifest = self.manifest
        lines = list(dict.fromkeys(line for cell in manifest.cells for line in cell.about))
        if manifest.origin:
            lines.insert(0, manifest.origin)
        if goal := self.precision:
            end = "not reached within max_runs; the intervals still hold"
            lines.append(
                f"A precision of {100 * goal['precision']:g}% in {', '.join(goal['metrics'])} was"
                f" {'reached' if goal['reached'] else end}."
            )
        first, *others = dict.fromkeys(map(_settings, manifest.cells))
        return [*lines, f"In the first cell: {first}" if others else first]

    @cached_property
    def _typical_runs(self) -> dict[str, Run]:
        """Each agent's run, where the choice came nearest its median outcome and time."""
        choice = self.sweep.ranking.choice
        ranks = pd.DataFrame({"outcome": choice.values(), "time": choice.values("duration")}).rank()
        index = int(((ranks - ranks.median()) ** 2).sum(axis=1).argmin())
        return self.live_cells[choice.cell.number].replay(choice.runs[index].run)

    def _pictures(self) -> list[Any]:
        from poolstream.scenarios.report import figures

        pictures = figures.of_study(self.frame(), self.sweep)
        if self.live_cells:
            choice = self.sweep.ranking.choice
            run = self._typical_runs[choice.agent]
            pictures[2:2] = figures.of_scenario(self.live_cells[choice.cell.number].scenario, run)
            pictures += figures.of_trace(run.trace, f"A typical run of {run.agent}")
        return pictures

    def _run_page(self) -> str:
        from poolstream.sim.plots import page

        traces = [run.trace for run in self._typical_runs.values()]
        return page(*traces, title="A typical run, with one stream for all agents").html


def _settings(cell: CellRecord) -> str:
    common = cell.common()
    picks = counted_in(cell.words, common.budget, "pick")
    if common.batch > 1:
        picks += f" in batches of {common.batch}"
    if common.pool_size != common.horizon:
        picks += f" from a pool of {common.pool_size}"
    staff = counted_in(cell.words, common.annotators, "annotator")
    world = cell.world or [f"{time(common.label_time)} a label, {staff}"]  # Format 1 has none.
    parts = [picks, *world]
    if common.deadline:
        parts.append(f"deadline {time(common.deadline)}")
    return "; ".join([*parts, f"seed {common.seed}."])
