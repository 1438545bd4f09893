"""`poolstream select`: a labelling job on a table, or on a live stream of JSON Lines."""

import gc
import io
import sys
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import IO, Any

import click

from poolstream.agents import InputError, read_journal
from poolstream.agents.errors import JournalError
from poolstream.agents.live import RunState
from poolstream.scenarios.cli.flags import flags, given
from poolstream.scenarios.cli.screen import tell, working
from poolstream.scenarios.live.options import (
    POOL,
    SIZES,
    SelectOptions,
    is_stored_pool,
    require_table,
    with_stored_options,
)
from poolstream.scenarios.live.stored_pool import PoolJob
from poolstream.scenarios.live.stream import StreamJob
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.loading import explained

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
"""With Python's few hundred, the collector would look through each waiting line many times."""


@click.command()
@click.argument("file", required=False)
@flags(Settings, only=SIZES)
@flags(SelectOptions)
@click.option("--expire", metavar="X", help="The same as --expiry.")
@click.option("--trust", is_flag=True, help="Let the journal load the code that it names.")
def command(file: str | None, expire: str | None, trust: bool, **flagged: Any) -> None:
    """FILE is a table, whose rows are picked in batches. For a table, --batch is 10 by default, and
    -q has no limit. With --period, --spot-checks or a stream's --agent, its rows stream. Without a
    FILE, standard input is the stream:

    \b
    Lines in:   {"x": ELEMENT}  or  {"ticket": 1, "y": LABEL}  or  {"ticket": 1, "skip": true}
    Lines out:  {"ticket": 1, "position": 512, "x": ELEMENT}  and at last  {"done": true, ...}"""
    options = given({"expiry": expire}) | given(flagged)
    asked = dict(options)
    usual_agent = None if file is None or options.keys() & {"period", "spot_checks"} else POOL
    if file is not None and _is_pool(options.get("agent", usual_agent)):
        options.setdefault("journal", str(Path(file).with_suffix(".journal")))
    state = _stored_run(options)
    if state is not None:
        options = with_stored_options(state, options, names=flagged, trust=trust)
        if is_stored_pool(state):
            file = file or state.about.get("table", {}).get("file")
    require_table(asked, [file, options.get("initial_file"), options.get("reference_file")])
    output: IO[str] = sys.stdout
    is_pool = _is_pool(options.get("agent", usual_agent))
    with redirect_stdout(sys.stderr), explained("select stopped"), ExitStack() as stack:
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        if not is_pool:
            status = StreamJob(options, state, tell, stack).run(file, output, working)
        elif file is None:
            raise InputError("a pool needs a table: poolstream select FILE. On a stream, use swap")
        else:
            if output.isatty():  # A person reads the sheet of tickets instead.
                output = io.StringIO()
            status = PoolJob(options, state, tell, stack).run(file, output, working)
    if status:
        raise SystemExit(status)


def _is_pool(agent: str | None) -> bool:
    return str(agent).lower() == POOL


def _stored_run(options: dict[str, Any]) -> RunState | None:
    """What the journal holds. None if there is none yet, or if it must be salvaged."""
    if not Path(options.get("journal", "")).is_file():
        return None
    try:
        return read_journal(options["journal"])
    except JournalError:
        if not options.get("salvage"):
            raise
        return None
