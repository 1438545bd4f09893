"""What `compare`, `run` and `plan` share: making runs that can resume, and printing a report."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import click

from poolstream.agents.text import visible
from poolstream.scenarios.cli.screen import say, show, show_json, working
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.report.study_report import study_report
from poolstream.scenarios.studies.loading import RunFailed
from poolstream.scenarios.studies.results import Results
from poolstream.scenarios.studies.study import Study

_MOST_ROWS = 8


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
        with resumable(study.effort.out):
            results = study.results(progress)
    present(results, as_json=as_json, detail=detail)
    if study.effort.out and not as_json:
        say([f"runs.csv and report.html are in {study.effort.out}"])


def present(results: Results, *, as_json: bool, detail: bool) -> None:
    """Print a study, on one screen unless its `detail` is wanted."""
    report = study_report(results, in_full=detail, most_rows=None if detail else _MOST_ROWS)
    show_report(report, as_json=as_json)


def show_report(report: Report, *, as_json: bool) -> None:
    """Print a study's or a plan's report."""
    if as_json:
        show_json(report.as_json())
        return
    say(report.introduction)
    for table in (report.table, *report.details):
        show(table)
    for label, findings in report.verdicts:
        _show_list(f"Verdict for {label}", findings)
    _show_list(report.lead + report.recommendation, report.reasons)
    for purpose, line in report.steps:
        say(["", f"To {purpose} it:"], "bold")
        click.echo(f"  {visible(line)}")  # A command must not be wrapped.
    if report.differences:
        _show_list("The deployed job differs from the simulated one:", list(report.differences))


def _show_list(heading: str, lines: list[str]) -> None:
    say(["", heading], "bold")
    say(f"- {line}" for line in lines)
