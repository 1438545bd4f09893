"""A study's results, as a script or a notebook gets them."""

from os import PathLike
from pathlib import Path
from typing import Self

from poolstream.agents import InputError
from poolstream.scenarios.report import page
from poolstream.scenarios.report.study_report import study_report
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.studies.store import read_manifest, read_replications


class Results(StudyRuns):
    """A study's runs. Get one from `Study.results` or `Results.load`."""

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Open the study or the plan that a folder holds. This loads no data and no code."""
        folder = Path(folder)
        manifest = read_manifest(folder)
        results = cls(manifest, read_replications(folder, manifest))
        if not results.started:
            raise InputError(f"the study in {folder} has no runs yet")
        return results

    def __repr__(self) -> str:
        agents = ", ".join(self.cells[0].agents)
        runs = max(cell.replications for cell in self.cells)
        cells = f"{len(self.cells)} cells, " if self.swept else ""
        return f"<Results of {self.manifest.scenario}: {cells}{runs:,} runs of {agents}>"

    def _repr_html_(self) -> str:
        return page.for_notebook(study_report(self))
