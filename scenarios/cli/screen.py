"""Printing to the terminal. Users' text is never read as markup."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from itertools import count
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
from poolstream.scenarios.report.wording import time

_FIRST_PAUSE = 3.0
"""The seconds before the first word on progress. Later pauses are longer."""

_LONGEST_PAUSE = 30.0

_QUICK = 20
"""So many seconds of work need no estimate."""

_STEADY = 8
"""So many results show the pace without the first one."""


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
def working(what: str, at_most: float | None = None) -> Iterator[Callable[[int, int | None], None]]:
    """Show a progress bar on a terminal, and anywhere a word on how long a long job will take.

    `at_most` is the seconds that it should take, if earlier work tells. Whatever users' code prints
    goes to standard error.
    """
    console = Console(stderr=True)
    columns = (what, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task(what, total=None)
    forecast = Forecast(what)
    ended = threading.Event()

    def progress(done: int, total: int | None) -> None:
        bar.update(task, completed=done, total=total)
        forecast.hear(done, total, monotonic())

    def keep_telling() -> None:
        pause = _FIRST_PAUSE
        for look in count(1):
            if ended.wait(pause):
                return
            if line := forecast.line(monotonic()):
                tell(line)
                pause = min(3 * pause, _LONGEST_PAUSE)
            elif look == 2 and not forecast.has_begun and at_most is None:
                tell("Still at work, with no estimate of the time yet.")

    if at_most is not None and at_most >= _QUICK:
        tell(f"The {what} may take up to {time(at_most)}.")
    with redirect_stdout(sys.stderr), bar:
        threading.Thread(target=keep_telling, daemon=True).start()
        try:
            yield progress
        finally:
            ended.set()


def tell(line: str) -> None:
    """Print a word on the work in hand, which is no part of the result."""
    print(visible(line), file=sys.stderr, flush=True)


class Forecast:
    """Estimates how long the rest of some work will take, from its pace so far."""

    def __init__(self, what: str):
        self._what = what
        self._first: list[tuple[int, float]] = []  # The start, and the first result.
        self._done = 0
        self._total = 0
        self._is_long = False

    @property
    def has_begun(self) -> bool:
        """Whether it has heard of the work."""
        return bool(self._first)

    def hear(self, done: int, total: int | None, now: float) -> None:
        """Take note that so many are done at this time."""
        if not self._first or (len(self._first) == 1 and done > self._done):
            self._first.append((done, now))
        self._done = done
        self._total = total or 0

    def line(self, now: float) -> str | None:
        """Say how far the work is, unless it has only just begun or has always looked quick."""
        if not self.has_begun or now - self._first[0][1] < _FIRST_PAUSE / 2:
            return None
        before, then = self._first[-1]
        if self._done - before < _STEADY:  # Else leave out the time that workers took to start.
            before, then = self._first[0]
        left = (self._total - self._done) * (now - then) / max(self._done - before, 1)
        so_far = f"{self._done:,} of {self._total:,} {self._what} are done."
        if left < _QUICK:  # The last ones may be the slowest, as a plan's finalists are.
            return so_far if self._is_long and self._done < self._total else None
        self._is_long = True
        if not self._done:
            return f"{so_far} At this pace, one core would need over {time(left)}."
        if self._done - before < _STEADY:  # The time so far is mostly that of getting started.
            return so_far if before else f"{so_far} The rest may take up to {time(left)}."
        return f"{so_far} The rest will take about {time(left)}."
