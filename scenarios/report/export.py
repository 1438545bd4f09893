"""What `--out` writes beside the stored runs: `runs.csv`, `report.html` and `run.html`."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from poolstream.agents.text import visible
from poolstream.scenarios.report import page
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.studies.store import write_whole

FORMULA_START = re.compile(r"[\s\ufeff]*[=+\-@\t\uff1d\uff0b\uff0d\uff20]")
"""What a spreadsheet may run: a sign after any white space, also in its full-width form."""

_NEGATIVE = re.compile(r"-(0|[1-9][0-9]*)(\.[0-9]+)?(e-[0-9]+)?")


def export(folder: Path, runs: pd.DataFrame, report: Report, command: str) -> None:
    """Write the files. `command` reproduces them."""
    write_csv(runs.drop(columns="curve"), folder / "runs.csv")
    if report.run_page:
        write_whole(folder / "run.html", report.run_page())
    write_whole(folder / "report.html", page.render(report, command))


def has_more_runs(folder: Path, rows: int) -> bool:
    """Say whether the folder has a table and a report already, with more rows than this."""
    try:
        written = pd.read_csv(folder / "runs.csv", usecols=["run"])
    except (OSError, ValueError):
        return False
    return len(written) > rows and (folder / "report.html").exists()


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write a table that is safe to open in a spreadsheet."""
    write_whole(path, csv_text(frame))


def csv_text(frame: pd.DataFrame) -> str:
    """Make a CSV in which text that a spreadsheet would run has a leading apostrophe."""
    words = frame.select_dtypes(exclude=["number", "bool"])
    safe = frame.assign(**{name: cells.map(_as_text) for name, cells in words.items()})
    return str(safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n"))


def _as_text(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = visible(cell)
    if FORMULA_START.match(text) and not _NEGATIVE.fullmatch(text):
        return f"'{text}"
    return text
