"""`poolstream plot`: draw a stored study or a saved trace."""

import re
from collections.abc import Iterable
from pathlib import Path

import click

from poolstream.agents import InputError
from poolstream.scenarios.cli.screen import say
from poolstream.scenarios.report import figures
from poolstream.scenarios.studies.results import Results
from poolstream.scenarios.studies.store import require_no_link, write_whole
from poolstream.sim import Trace, save_chrome_trace


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A folder for the pictures, or a .png, .svg or .pdf file for the main one.",
)
@click.option(
    "--chrome",
    type=click.Path(path_type=Path),
    help="Write a trace as Chrome trace-event JSON, for Perfetto.",
)
def command(source: Path, out: Path | None, chrome: Path | None) -> None:
    """SOURCE is a study's folder or a trace. Pictures go beside it unless --out is given."""
    if source.is_dir():
        if chrome:
            raise InputError("--chrome needs a trace; `poolstream replay --trace` saves one")
        save(figures.of_study(Results.load(source)), out or _own(source / "figures"))
        return
    trace = Trace.load(source)
    if chrome:
        if chrome.exists():
            raise InputError(f"{chrome} exists already")
        save_chrome_trace(trace, chrome)
        say([str(chrome)])
    if out or not chrome:
        save(figures.of_trace(trace), out or _own(source.with_name(f"{source.stem}-figures")))


def _own(folder: Path) -> Path:
    require_no_link(folder)
    return folder


def save(pictures: Iterable[figures.Picture], out: Path) -> None:
    """Write all the pictures into a folder, or the first into a file."""
    if out.suffix.lower() in (".png", ".jpg", ".jpeg", ".svg", ".pdf"):
        if out.exists():
            raise InputError(f"{out} exists already")
        next(iter(pictures)).figure().savefig(out)
        say([str(out)])
        return
    out.mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        name = re.sub(r"[^\w-]", "_", picture.name)  # Part of it is read from the study.
        path = out / f"{name}.png"
        write_whole(path, picture.png())
        say([str(path)])
