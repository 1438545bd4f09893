import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import click

from poolstream.agents import read_journal
from poolstream.agents.episodes.chain import period_of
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


def _status(contents: RunState) -> dict[str, Any]:
    cursor, wait, book = contents.cursor, contents.wait, contents.ledger
    now = cursor.now if cursor.is_callers_clock else time.time()

    def age(since: float | None) -> float | None:
        return None if now is None or since is None else max(now - since, 0)

    period, picks, renews = contents.settings.get("period"), len(book.kept), None
    if period and contents.chain.period is not None:
        times = (ticket.time for ticket in book.tickets if ticket.time is not None)
        picks = sum(period_of(at, period) == contents.chain.period for at in times)
        renews = (contents.chain.period + 1) * period
    states = Counter(ticket.state for ticket in book.tickets)
    owed = [ticket for ticket in wait.tickets if ticket in book.open]
    what = "restart" if contents.version == 1 else str(wait.what)
    return {
        "format": contents.version,
        "settings": contents.settings,
        "offered": cursor.offered,
        "last_seen": cursor.now,
        "budget": contents.settings["budget"] + contents.chain.extra,
        "picks": picks,
        "renews": renews,
        "tickets": {str(state): states[state] for state in State},
        "labels": len(contents.labels),
        "wait": {
            "for": "restart" if wait.what is Awaited.LABELS and not owed else what,
            "tickets": owed,
            "seconds": age(wait.since),
            "elements": cursor.offered - wait.offered,
            "stalled": wait.stalled and bool(owed),
        },
        "open": [
            {"ticket": t.ticket, "id": t.id, "seconds": age(t.time), "x": t.x}
            for t in book.open.values()
        ],
        "notes": contents.notes,
    }


def _lines(status: dict[str, Any]) -> list[str]:
    settings = ", ".join(f"{k}={v}" for k, v in status["settings"].items() if v is not None)
    budget = f"{status['picks']:,} of {status['budget']:,} picks made"
    if status["renews"] is not None:
        budget += f" in the period that ends at {_moment(status['renews'])}"
    seen = "" if status["last_seen"] is None else f", up to {_moment(status['last_seen'])}"
    counts = ", ".join(f"{count:,} {state}" for state, count in status["tickets"].items())
    lines = [
        f"Run:      {settings}",
        f"Elements: {status['offered']:,}{seen}",
        f"Budget:   {budget}",
        f"Tickets:  {counts}",
        f"Labels:   {status['labels']:,}",
        f"Wait:     {_wait(status['wait'])}",
        *(f"Note:     {note}" for note in status["notes"]),
    ]
    for ticket in status["open"][:_LISTED]:
        id = "" if ticket["id"] is None else f", id {ticket['id']}"
        age = "" if ticket["seconds"] is None else f", {_span(ticket['seconds'])} old"
        shown = " ".join(as_text(ticket["x"])[:60].split())
        lines.append(f"Open:     ticket {ticket['ticket']}{id}{age}: {shown}")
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
