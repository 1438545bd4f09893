"""Printing to the terminal. Users' text is never read as markup."""

import json
import math
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from time import monotonic
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TimeElapsedColumn,
    TimeRemainingColumn,
)
from rich.table import Table

from poolstream.agents.text import visible
from poolstream.scenarios.report.record import TextTable

_WIDTH = 100


def _console() -> Console:
    console = Console(markup=False, highlight=False, emoji=False)
    if not sys.stdout.isatty():
        console.width = 200
    return console


def say(lines: Iterable[str], style: str | None = None) -> None:
    """Print each line as a wrapped paragraph, or as an item if it starts with a dash."""
    console = _console()
    for line in lines:
        text = textwrap.fill(
            visible(line),
            min(console.width, _WIDTH),
            subsequent_indent="  " if line.startswith("- ") else "",
            break_long_words=False,
            break_on_hyphens=False,
        )
        console.print(text, style=style, soft_wrap=True)


def show(table: TextTable) -> None:
    """Print a table, with its title and its notes."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for number, column in enumerate(table.columns):
        grid.add_column(
            visible(column), justify="left" if number < table.words else "right", overflow="fold"
        )
    for row in table.rows:
        grid.add_row(*map(visible, row))
    say(["", table.title], "bold")
    _console().print(grid)
    say(table.notes, "dim")


def show_json(value: Any) -> None:
    """Print a value as strict JSON."""
    print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def working(what: str) -> Iterator[Callable[[int, int | None], None]]:
    """Show a progress bar on a terminal, and anywhere a word on how long a long job will take.

    Whatever users' code prints goes to standard error.
    """
    console = Console(stderr=True)
    columns = (what, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with redirect_stdout(sys.stderr), bar:
        task = bar.add_task(what, total=None)
        forecast = Forecast(what, tell)

        def progress(done: int, total: int | None) -> None:
            bar.update(task, completed=done, total=total)
            forecast.hear(done, total, monotonic())

        yield progress


def tell(line: str) -> None:
    """Print a word on the work in hand, which is no part of the result."""
    print(visible(line), file=sys.stderr, flush=True)


class Forecast:
    """Says once how long the rest will take, if that is over a minute.

    Timing starts at the first result, which has also waited for the workers to start.
    """

    def __init__(self, what: str, say: Callable[[str], None]):
        self._what = what
        self._say = say
        self._first: tuple[int, float] | None = None
        self._is_said = False

    def hear(self, done: int, total: int | None, now: float) -> None:
        """Take note that so many are done at this time."""
        self._first = self._first or (done, now)
        before, then = self._first
        if self._is_said or total is None or done - before < 4 or now - then < 5:
            return
        left = (total - done) * (now - then) / (done - before)
        if left > 60:
            self._is_said = True
            minutes = math.ceil(left / 60)
            self._say(f"The other {total - done:,} {self._what} will take about {minutes:,} min.")
