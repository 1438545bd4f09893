"""A report as text, for a terminal or `print`. Users' text is never read as markup."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table

from poolstream.agents.text import visible
from poolstream.scenarios.report.record import Report, TextTable

WIDTH = 100
_HEIGHT = 39
"""The columns and lines of a screen, less the line on which a command names its files."""


class Screen:
    """Writes to a terminal, or to any other file."""

    def __init__(self, file: IO[str]):
        self._console = Console(
            file=file, markup=False, highlight=False, emoji=False, force_jupyter=False
        )
        if not file.isatty():
            self._console.width = 200

    def say(self, lines: Iterable[str], style: str | None = None) -> None:
        """Print each line as a wrapped paragraph, or as an item if it starts with a dash."""
        for line in lines:
            text = textwrap.fill(
                visible(line),
                min(self._console.width, WIDTH),
                subsequent_indent="  " if line.startswith("- ") else "",
                break_long_words=False,
                break_on_hyphens=False,
            )
            self._console.print(text, style=style, soft_wrap=True)

    def show(self, table: TextTable) -> None:
        """Print a table, with its title and its notes."""
        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for number, column in enumerate(table.columns):
            grid.add_column(
                visible(column),
                justify="left" if number < table.words else "right",
                overflow="fold",
            )
        for row in table.rows:
            grid.add_row(*map(visible, row))
        self.say(["", table.title], "bold")
        self._console.print(grid)
        self.say(table.notes, "dim")

    def report(self, report: Report) -> None:
        """Print a study's or a plan's report."""
        self.say(report.introduction)
        for table in (report.table, *report.details):
            self.show(table)
        recommendation, *reasons = report.verdict
        self.say([""])
        self._list(report.lead + recommendation, reasons)
        for purpose, line in report.steps:
            self.say([f"To {purpose} it:"], "bold")
            self._console.print(f"  {visible(line)}", soft_wrap=True)  # It must not be wrapped.
        if report.differences:
            self._list("The deployed job differs from the simulated one:", report.differences)

    def _list(self, heading: str, lines: Sequence[str]) -> None:
        self.say([heading], "bold")
        self.say(f"- {line}" for line in lines)


def excess(report: Report) -> int:
    """Count the lines by which a report is too long for a screen. Up to 0, it fits."""
    text = io.StringIO()
    Screen(text).report(report)
    return sum(math.ceil(len(line) / WIDTH) or 1 for line in text.getvalue().splitlines()) - _HEIGHT


def fitted(report: Report) -> Report:
    """Shorten a report that is too long: to one paragraph of introduction, then by spare rows."""
    if excess(report) > 0:
        report = replace(report, introduction=[" ".join(report.introduction)])
    return replace(report, table=report.table.shortened(by=excess(report)))
