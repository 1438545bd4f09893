"""`poolstream replay`: repeat one run of a stored study."""

from pathlib import Path

import click

from poolstream.agents import InputError
from poolstream.scenarios.cli.flags import given, trust
from poolstream.scenarios.cli.plot import require_new
from poolstream.scenarios.cli.screen import say, show, working
from poolstream.scenarios.report.export import write_csv
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.wording import time
from poolstream.scenarios.studies.store import read_manifest, read_replications
from poolstream.scenarios.studies.study import Study
from poolstream.sim import analyse


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option("--run", "index", default=0, show_default=True, help="The run, as in runs.csv.")
@click.option("--agent", help="By default the first on a stream that is not a baseline.")
@click.option("--cell", default=0, show_default=True, help="The cell of a sweep, as in runs.csv.")
@click.option("--trace", type=click.Path(path_type=Path), help="A new file for the trace.")
@click.option("--picks", type=click.Path(path_type=Path), help="A new CSV file of the selections.")
@click.option(
    "--page",
    type=click.Path(path_type=Path),
    help="A new HTML file that plays the run, with all agents side by side unless one is named.",
)
@click.option("--data", help="Where the study's data file is now, if it has moved.")
@trust
def command(
    folder: Path,
    index: int,
    agent: str | None,
    cell: int,
    trace: Path | None,
    picks: Path | None,
    page: Path | None,
    data: str | None,
    trust: bool,
) -> None:
    """An error in the run is shown with its traceback."""
    paths = [path for path in (trace, picks, page) if path]
    for path in paths:
        require_new(path)
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--trace, --picks and --page each need a file of their own")
    seconds = _seconds_taken(folder, cell, index)
    with working("replay", at_most=seconds and 2 * seconds):  # It is made again to be checked.
        study = Study.from_folder(folder, trust=trust, **given({"data": data}))
        run = study.replay(index, agent, cell)
    saved = []  # Files come first, since printing stops if a pipe is closed.
    if trace:
        run.trace.save(trace)
        saved.append(f"The trace is in {trace}")
    if picks:
        write_csv(run.trace.selections(), picks)
        saved.append(f"The selections are in {picks}")
    if page:
        from poolstream.sim import plots

        with working("page", at_most=seconds):
            runs = [run] if agent else study.cells[cell].replay(index).values()
            plots.page(*(each.trace for each in runs), title=f"Run {index}").save(page)
        saved.append(f"The page is {page}")
    timing = analyse(run.trace, run.agent)
    parts = (
        f"{time(timing.watching)} watching, {time(timing.queueing)} queueing,"
        f" {time(timing.labelling)} labelling"
    )
    end = f"{run.reason or 'finished'} after {time(run.duration)}"
    title = f"Run {index} of {run.agent}: {end} ({parts})"
    columns = ["round", "observed", "missed", "selected", "discarded"]
    rows = [[f"{count:,}" for count in counts] for counts in timing.rounds]
    show(TextTable(title, columns, rows, run.notes))
    say(saved)


def _seconds_taken(folder: Path, cell: int, index: int) -> float | None:
    """The processor time of a replication with all its agents, if the study has stored that."""
    stored = read_replications(folder, read_manifest(folder)).get((cell, index))
    return stored[0].effort if stored else None
