"""`poolstream label`: the labels in a spreadsheet, given to a live run."""

from typing import Any

import click

from poolstream.agents import InputError, read_journal
from poolstream.agents.live.journal.write import post
from poolstream.scenarios.cli.flags import flags
from poolstream.scenarios.cli.screen import say
from poolstream.scenarios.live.sheets import read_labels
from poolstream.scenarios.readers.format import Format


@click.command()
@click.argument("journal")
@click.argument("file")
@click.option("--correct", is_flag=True, help="Let the file replace labels that differ.")
@flags(Format)
def command(journal: str, file: str, correct: bool, **options: Any) -> None:
    """FILE is a table with the columns `ticket` or `id`, and `label`, and perhaps `skip`. A run
    that is going on takes them within a second, and any other when it is resumed."""
    state = read_journal(journal)
    if state.version == 1:
        raise InputError(f"{journal} is of format 1; resume its run once, which converts it")
    try:
        answers, remarks = read_labels(state, file, Format.parse(options), correct=correct)
    except InputError as error:
        error.add_note("Nothing was taken")
        raise
    post(journal, answers.items())
    say(remarks)
