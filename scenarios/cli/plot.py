"""`poolstream plot`: draw a stored study, a saved trace or a live run's journal."""

import re
from collections.abc import Iterable
from pathlib import Path

import click

from poolstream.agents import InputError, read_journal
from poolstream.scenarios.cli.flags import trust
from poolstream.scenarios.cli.screen import say
from poolstream.scenarios.live.figures import journal_figures
from poolstream.scenarios.report import figures
from poolstream.scenarios.studies.results import Results
from poolstream.scenarios.studies.store import require_no_link, write_whole
from poolstream.scenarios.studies.study import Study
from poolstream.sim import Trace, plots, save_chrome_trace

_PICTURES = (".png", ".jpg", ".jpeg", ".svg", ".pdf")


@click.command()
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="A folder for the pictures; a .png, .svg or .pdf file for the main one; or an .html file"
    " for a trace's page.",
)
@click.option(
    "--chrome",
    type=click.Path(path_type=Path),
    help="Write a trace as Chrome trace-event JSON, for Perfetto.",
)
@click.option(
    "--format",
    type=click.Choice(["png", "pdf", "svg"], case_sensitive=False),
    default="png",
    show_default=True,
    help="Of the pictures in a folder.",
)
@click.option(
    "--with-run", is_flag=True, help="Draw a study's typical run too, which needs its data."
)
@trust
def command(
    source: Path, out: Path | None, chrome: Path | None, format: str, with_run: bool, trust: bool
) -> None:
    """SOURCE is a study's folder, a trace or a journal. Pictures go beside it, or to --out.

    A trace also gets run.html, a page on which the run can be played.
    """
    suffix = out.suffix.lower() if out else ""
    trace = None
    if not (source.is_dir() or (source.is_file() and _is_journal(source))):
        trace = Trace.load(source)
    elif chrome or suffix == ".html":
        wanted = "--chrome" if chrome else "a page"
        raise InputError(f"{wanted} needs a trace; `poolstream replay --trace` saves one")
    if chrome and trace is not None:
        require_new(chrome)
        save_chrome_trace(trace, chrome)
        say([str(chrome)])
        if not out:
            return
    if not out:
        out = source / "figures" if source.is_dir() else source.with_name(f"{source.stem}-figures")
        require_no_link(out)
    if source.is_dir():
        results = Results.load(source)
        if with_run:
            results.live_cells = Study.from_folder(source, trust=trust).cells
        save(results.report().figures(), out, format)
    elif trace is None:
        save(journal_figures(read_journal(source)), out, format)
    elif suffix == ".html":
        require_new(out)
        _save_page(trace, source, out)
    else:
        save(figures.of_trace(trace), out, format)
        if suffix not in _PICTURES and trace.agents:
            _save_page(trace, source, out / "run.html")


def require_new(path: Path) -> None:
    """Refuse to write over a file that the user has named, or into a folder that is not there."""
    if path.exists():
        raise InputError(f"{path} exists already")
    if not path.parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")


def _is_journal(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(6) == b"SQLite"


def _save_page(trace: Trace, source: Path, path: Path) -> None:
    write_whole(path, plots.page(trace, title=source.name).html)
    say([str(path)])


def save(pictures: Iterable[figures.Picture], out: Path, format: str = "png") -> None:
    """Write all the pictures into a folder, or the first into a file."""
    if out.suffix.lower() in _PICTURES:
        require_new(out)
        out.write_bytes(next(iter(pictures)).file(out.suffix[1:].lower()))
        say([str(out)])
        return
    out.mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        name = re.sub(r"[^\w-]", "_", picture.name)  # Part of it is read from the study.
        path = out / f"{name}.{format}"
        write_whole(path, picture.file(format))
        say([str(path)])
