"""What `--out` writes beside the stored runs: `runs.csv` and `report.html`."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from poolstream.agents.text import visible
from poolstream.scenarios.report import tables
from poolstream.scenarios.report.conclusion import conclude
from poolstream.scenarios.report.details import ABOUT_FIGURES, agent_tables
from poolstream.scenarios.report.reproduce import command
from poolstream.scenarios.report.verdict import verdict
from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.studies.results import CellResults, Results
from poolstream.scenarios.studies.store import write_whole
from poolstream.sim import Run

Example = Callable[[int], tuple[Scenario, Run]]

FORMULA_START = re.compile(r"[\s\ufeff]*[=+\-@\t\uff1d\uff0b\uff0d\uff20]")
"""What a spreadsheet may run: a sign after any white space, also in its full-width form."""


def export(results: Results, folder: Path, example: Example | None) -> None:
    """`example` gives a run of a cell to draw. Files that cover more runs are left alone."""
    frame, path = results.frame().drop(columns="curve"), folder / "runs.csv"
    if (folder / "report.html").exists() and _rows_in(path) > len(frame):
        return
    write_csv(frame, path)
    write_whole(folder / "report.html", _page(results, example))


def _rows_in(path: Path) -> int:
    try:
        return len(pd.read_csv(path, usecols=["run"]))
    except (OSError, ValueError):
        return 0


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table that is safe to open in a spreadsheet."""
    write_whole(path, csv_text(frame))


def csv_text(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        text = visible(cell)
        return f"'{text}" if FORMULA_START.match(text) else text

    words = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{name: cells.map(as_text) for name, cells in words.items()})
    text: str = safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
    return text


def _page(results: Results, example: Example | None) -> str:
    from poolstream.scenarios.report import figures
    from poolstream.scenarios.report.page import render

    found, cells = conclude(results), results.cells
    leading, more = figures.of_study(results)
    if example is not None:
        scenario, run = example(cells.index(found.cell))
        title = f"One run of {run.agent}" + (f" ({found.cell.label})" if results.swept else "")
        leading += figures.of_scenario(scenario, run)
        more += figures.of_trace(run.trace, title)
    return render(
        leading,
        more,
        title=f"poolstream: {results.manifest.scenario}",
        introduction=tables.introduction(results, in_full=True),
        context=[*found.cell.record.about[:1], f"Simulated: {tables.settings(found.cell.record)}"],
        recommendation=found.recommendation,
        summary=[*found.saving, found.certainty, *found.outlook],
        findings=found.findings,
        steps={},
        overview=tables.overview(results),
        verdicts=[(cell.label, verdict(cell)) for cell in cells if results.swept],
        details=agent_tables(results),
        assumptions=assumptions(cells[0]),
        command=command(results),
        versions=results.manifest.versions,
    )


def assumptions(cell: CellResults) -> list[str]:
    drift, words = cell.record.drift, cell.record.words
    stream = words(
        "Elements are drawn independently from the data, with replacement. Exact agents have"
        " the pool rule's output law only on such a stream."
    )
    return [
        f"The stream is not i.i.d., since {drift}. No agent is exact on it." if drift else stream,
        words("A response never depends on earlier picks. Annotators serve their queue in order."),
        "In a replication all agents get the same stream. Unfinished runs are counted too.",
        ABOUT_FIGURES,
        "Intervals cover the simulation's randomness, not how well the data stands for production.",
    ]
