"""Printing to the terminal. Users' text is never read as markup."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from poolstream.agents.text import visible
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.text import Screen


def say(lines: Iterable[str], style: str | None = None) -> None:
    """Print each line as a wrapped paragraph, or as an item if it starts with a dash."""
    Screen(sys.stdout).say(lines, style)


def show(table: TextTable) -> None:
    """Print a table, with its title and its notes."""
    Screen(sys.stdout).show(table)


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
