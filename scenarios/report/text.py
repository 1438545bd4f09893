"""A report as text, for a terminal or `print`. Users' text is never read as markup."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table

from poolstream.agents.text import visible
from poolstream.scenarios.report.record import Report, TextTable

WIDTH = 100
_HEIGHT = 40
"""The columns and lines of a screen."""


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
        for table in (report.full_table or report.table, *report.details):
            self.show(table)
        for label, sentences in report.verdicts:
            self.say([""])
            self._list(f"Verdict for {label}", sentences)
        recommendation, *reasons = report.conclusion.sentences
        self.say([""])
        self._list(report.lead + recommendation, reasons)
        if report.steps:
            self.say([""])
        for purpose, line in report.steps:
            self.say([f"To {purpose} it:"], "bold")
            self._console.print(f"  {visible(line)}", soft_wrap=True)  # It must not be wrapped.
        if report.differences:
            self._list("The deployed job differs from the simulated one:", report.differences)

    def _list(self, heading: str, lines: Sequence[str]) -> None:
        self.say([heading], "bold")
        self.say(f"- {line}" for line in lines)


def spare_lines(report: Report) -> int:
    """Count the lines of a screen that a report leaves free. Below 0, it does not fit."""
    text = io.StringIO()
    Screen(text).report(report)
    return _HEIGHT - sum(math.ceil(len(line) / WIDTH) or 1 for line in text.getvalue().splitlines())
