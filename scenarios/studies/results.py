"""A study's results, as a script or a notebook gets them."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Self

from poolstream.agents import InputError
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.report.reported import Reported
from poolstream.scenarios.report.study_report import study_report
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.studies.store import read_manifest, read_replications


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

    def report(self, *, in_full: bool = False) -> Report:
        """Make its report. `in_full` gives the whole table, and every figure of each agent."""
        return study_report(self, self.live_cells, in_full=in_full)

    def __getstate__(self) -> dict[str, object]:
        """A pickle holds only the runs, since live cells may have code that cannot be pickled."""
        return {"manifest": self.manifest, "done": self.done, "precision": self.precision}

    def __repr__(self) -> str:
        agents = ", ".join(self.cells[0].agents)
        runs = max(cell.replications for cell in self.cells)
        cells = f"{len(self.cells)} cells, " if self.swept else ""
        return f"<Results of {self.manifest.scenario}: {cells}{runs:,} runs of {agents}>"
