"""`poolstream tickets`: a live run's open tickets, as a spreadsheet."""

from pathlib import Path

import click

from poolstream.agents import InputError, read_journal
from poolstream.agents.live import State
from poolstream.scenarios.cli.screen import say
from poolstream.scenarios.live.sheets import is_spent_sheet, ticket_table
from poolstream.scenarios.report.export import write_csv
from poolstream.scenarios.values import counted


@click.command()
@click.argument("journal")
@click.option("--out", required=True, metavar="FILE", help="The CSV file to write.")
@click.option("--expired", is_flag=True, help="List expired tickets too.")
def command(journal: str, out: str, expired: bool) -> None:
    """Fill in its column `label`, or `skip`, and give the file to `poolstream label`."""
    state = read_journal(journal)
    path = Path(out)
    if path.suffix.lower() != ".csv" or not path.parent.is_dir():
        raise InputError(f"{out} must be a .csv file in an existing folder")
    if path.exists() and not is_spent_sheet(state, path):
        raise InputError(
            f"{path} holds something that the journal does not. Give its labels to"
            " `poolstream label` first, or write to another file"
        )
    states = (State.OPEN, State.EXPIRED) if expired else (State.OPEN,)
    tickets = [ticket for ticket in state.tickets if ticket.state in states]
    write_csv(ticket_table(state, tickets), path)
    say([f"Wrote {counted(len(tickets), 'ticket')} to {out}."])
