"""`poolstream status`: where a live run stands."""

import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import click

from poolstream.agents import read_journal
from poolstream.agents.episodes.chain import tickets_in_period
from poolstream.agents.ledger import abridged
from poolstream.agents.live import RunState, State
from poolstream.agents.live.state import Awaited
from poolstream.scenarios.cli.flags import as_json
from poolstream.scenarios.cli.screen import say, show_json
from poolstream.scenarios.live.values import as_text, plain

_LISTED = 20


@click.command()
@click.argument("journal")
@as_json
def command(journal: str, as_json: bool) -> None:
    """It needs no rule, and works while the run goes on."""
    status = _status(read_journal(journal))
    if as_json:
        show_json(plain(status))
    else:
        say(_lines(status))


def _status(state: RunState) -> dict[str, Any]:
    cursor = state.cursor
    wait = state.wait
    ledger = state.ledger
    now = cursor.now if cursor.is_callers_clock else time.time()

    def age(since: float | None) -> float | None:
        return None if now is None or since is None else max(now - since, 0)

    period = state.settings.get("period")
    picks = len(ledger.kept)
    renews = None
    if period and state.chain.period is not None:
        picks = len(tickets_in_period(ledger, period, state.chain.period))
        renews = (state.chain.period + 1) * period
    states = Counter(ticket.state for ticket in ledger.tickets)
    owed = [ticket for ticket in wait.tickets if ticket in ledger.open]
    what = str(wait.what)
    if state.version == 1 or (wait.what is Awaited.LABELS and not owed):
        what = "restart"
    return {
        "format": state.version,
        "settings": state.settings,
        "offered": cursor.offered,
        "last_seen": cursor.now,
        "budget": state.settings["budget"] + state.chain.extra,
        "picks": picks,
        "renews": renews,
        "tickets": {str(each): states[each] for each in State},
        "labels": len(state.labels),
        "wait": {
            "for": what,
            "tickets": owed,
            "seconds": age(wait.since),
            "elements": cursor.offered - wait.offered,
            "stalled": wait.stalled and bool(owed),
        },
        "open": [
            {"ticket": t.ticket, "id": t.id, "seconds": age(t.time), "x": t.x}
            for t in ledger.open.values()
        ],
        "notes": state.notes,
    }


def _lines(status: dict[str, Any]) -> list[str]:
    settings = ", ".join(f"{k}={v}" for k, v in status["settings"].items() if v is not None)
    budget = f"{status['picks']:,} of {status['budget']:,} picks made"
    if status["renews"] is not None:
        budget += f" in the period that ends at {_moment(status['renews'])}"
    elements = f"{status['offered']:,}"
    if status["last_seen"] is not None:
        elements += f", up to {_moment(status['last_seen'])}"
    counts = ", ".join(f"{count:,} {state}" for state, count in status["tickets"].items())
    lines = [
        f"Run:      {settings}",
        f"Elements: {elements}",
        f"Budget:   {budget}",
        f"Tickets:  {counts}",
        f"Labels:   {status['labels']:,}",
        f"Wait:     {_wait(status['wait'])}",
        *(f"Note:     {note}" for note in status["notes"]),
    ]
    for ticket in status["open"][:_LISTED]:
        line = f"Open:     ticket {ticket['ticket']}"
        if ticket["id"] is not None:
            line += f", id {ticket['id']}"
        if ticket["seconds"] is not None:
            line += f", {_span(ticket['seconds'])} old"
        shown = " ".join(as_text(ticket["x"])[:60].split())
        lines.append(f"{line}: {shown}")
    if len(status["open"]) > _LISTED:
        lines.append(f"Open:     {len(status['open']) - _LISTED:,} more; --json lists them all")
    return lines


def _wait(wait: dict[str, Any]) -> str:
    what = {
        "nothing": "none; the run is done",
        "restart": "for the run to read its journal",
        "period": "for the next period",
        "elements": "for the next pick",
        "labels": f"for the labels of tickets {abridged(wait['tickets'])}",
    }[wait["for"]]
    if wait["for"] not in ("elements", "labels"):
        return what
    lasted = "" if wait["seconds"] is None else f"{_span(wait['seconds'])} and "
    stalled = ". The run has stalled: answer or skip them" if wait["stalled"] else ""
    return f"{what}, {lasted}{wait['elements']:,} elements so far{stalled}"


def _span(seconds: float) -> str:
    for size, unit in ((86400, "days"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} s"


def _moment(seconds: float) -> str:
    """A date, if the run's clock looks like Unix time."""
    if 1e9 < seconds < 1e10:
        return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"time {seconds:,.0f}"
