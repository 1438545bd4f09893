"""What `compare`, `run` and `plan` share: making runs that can resume, and printing a report."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from poolstream.scenarios.cli.screen import say, show_json, tell, working
from poolstream.scenarios.report.export import has_more_runs
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.report.text import Screen
from poolstream.scenarios.studies.loading import RunFailed
from poolstream.scenarios.studies.study import Study


@contextmanager
def resumable(out: object) -> Iterator[None]:
    """Tell a user whose runs are stopped that those in the folder `out` are kept."""
    try:
        yield
    except (KeyboardInterrupt, RunFailed) as stop:
        if out:
            stop.add_note(f"Finished runs are kept in {out}, and the same command resumes")
            if isinstance(stop, RunFailed):
                stop.add_note("`poolstream replay` repeats the failed run with its traceback")
        raise


def perform(make: Callable[[], Study], *, as_json: bool, detail: bool) -> None:
    """Make a study, run it and print it."""
    with working("runs") as progress:
        study = make()
        if warning := next(filter(None, (cell.slowness() for cell in study.cells)), None):
            tell(warning)
        with resumable(study.effort.out):
            results = study.results(progress)
    show_report(results.report(in_full=detail), as_json=as_json)
    if study.effort.out and not as_json:
        say([f"runs.csv, report.html and run.html are in {study.effort.out}"])
        if has_more_runs(Path(study.effort.out), sum(len(cell.runs) for cell in results.cells)):
            say(["Those files rest on more runs than this. Give a larger --runs to use them all."])


def show_report(report: Report, *, as_json: bool) -> None:
    """Print a study's or a plan's report."""
    if as_json:
        show_json(report.as_json())
    else:
        Screen(sys.stdout).report(report)
