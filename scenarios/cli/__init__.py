"""The command line. A command's module is imported when it runs, so `--help` is quick."""

import atexit
import gc
import importlib
import inspect
import io
import os
import sys
from typing import Any

import click

COMMANDS = {
    "compare": "Compare agents on a table: outcome, labels, elements, time and money.",
    "run": "Run a scenario by name or from a TOML file, with sweeps and variants.",
    "plan": "Find the agent, pool size and batch that suit a deadline or a budget.",
    "audit": "Test whether agents' picks have the pool's law.",
    "replay": "Repeat one run of a stored study, and save its trace.",
    "plot": "Draw a stored study, a saved trace or a live run's journal.",
    "select": "Pick what to label, from a table or a live stream of JSON Lines.",
    "status": "Show a live run's counts, open tickets and current wait.",
    "tickets": "Write a live run's open tickets as a spreadsheet.",
    "label": "Give a live run the labels in a spreadsheet.",
    "export": "Write a live run's labelled rows, a model fitted to them, and its predictions.",
    "estimate": "Estimate a mean, with an interval that holds whenever you stop.",
    "paper": "Check the claims of Sabato and Hess, and of Gavaldà.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        command.name = cmd_name
        details = inspect.getdoc(command.callback)
        command.help = "\n\n".join(filter(None, [COMMANDS[cmd_name], details]))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        from poolstream.agents.errors import PoolstreamError
        from poolstream.agents.text import visible

        for stream in (sys.stdout, sys.stderr):  # Its encoding may lack some of the user's letters.
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(141)
        except (PoolstreamError, OSError) as error:
            message = ". ".join([str(error), *getattr(error, "__notes__", [])])
            click.echo(f"Error: {visible(message)}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt as stop:
            message = ". ".join(["Interrupted", *getattr(stop, "__notes__", [])])
            click.echo(visible(message), err=True)
            ctx.exit(130)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="poolstream")
def main() -> None:
    """Simulate and run pool-based selection rules on streams."""
    atexit.register(gc.freeze)  # A last collection would look through every loaded library.
