"""`poolstream status`: where a live run stands."""

import math
import time
from collections import Counter
from typing import Any

import click

from poolstream.agents import read_journal
from poolstream.agents.episodes.chain import tickets_in_period
from poolstream.agents.ledger import abridged
from poolstream.agents.live import RunState, State
from poolstream.agents.live.state import Awaited
from poolstream.scenarios.cli.flags import as_json
from poolstream.scenarios.cli.screen import say, show, show_json
from poolstream.scenarios.live.options import count_picks, is_stored_pool
from poolstream.scenarios.live.periods import moment, period_records, positive_class
from poolstream.scenarios.live.values import as_text, plain
from poolstream.scenarios.report import wording
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.values import counted, written_duration

_LISTED = 20
_PERIODS = 7
_DURATIONS = ("period", "hold", "expire")


@click.command()
@click.argument("journal")
@as_json
def command(journal: str, as_json: bool) -> None:
    """It needs no rule, and works while the run goes on."""
    state = read_journal(journal)
    status = _status(state)
    if as_json:
        show_json(plain(status))
        return
    say(_lines(status, str(state.quality)))
    if status["periods"]:
        show(_period_table(status))
    say(_open_lines(status["open"]))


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
    settings = state.settings
    budget: int | None = settings["budget"] + state.chain.extra
    offered = cursor.offered
    if is_stored_pool(state):  # It is offered only its picks.
        offered = state.about.get("table", {}).get("rows", offered)
        given = state.about.get("options", {}).get("budget")
        budget = None if given is None else int(float(given))
        picks = count_picks(ledger.tickets)
        settings = {"agent": settings["agent"], "seed": settings["seed"]}
        owed = list(ledger.open)
        what = "labels" if owed else "select"
    ended = state.about.get("ended", {})  # An estimate needs the rule, so `select` leaves its last.
    elements_left = None
    if ended.get("offered") == offered and not period:
        elements_left = ended["elements_left"]
    return {
        "format": state.version,
        "settings": settings,
        "offered": offered,
        "elements_left": elements_left,
        "last_seen": cursor.now,
        "budget": budget,
        "picks": picks,
        "renews": renews,
        "tickets": {str(each): states[each] for each in State},
        "labels": len(state.labels),
        "quality": state.quality._asdict(),
        "alarms": [alarm._asdict() for alarm in state.alarms],
        "positive": positive_class(state),
        "periods": period_records(state, last=_PERIODS),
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


def _lines(status: dict[str, Any], quality: str) -> list[str]:
    settings = []
    for name, value in status["settings"].items():
        if name in _DURATIONS and value < math.inf:
            value = written_duration(value)
        if value is not None:
            settings.append(f"{name}={value}")
    limit = "" if status["budget"] is None else f" of {status['budget']:,}"
    budget = f"{status['picks']:,}{limit} picks made"
    if status["renews"] is not None:
        budget += f" in the period that ends at {moment(status['renews'])}"
    elements = f"{status['offered']:,}"
    if status["last_seen"] is not None:
        elements += f", up to {moment(status['last_seen'])}"
    if status["elements_left"]:
        elements += f"; about {status['elements_left']:,.0f} more are needed"
    counts = ", ".join(f"{count:,} {state}" for state, count in status["tickets"].items())
    lines = [
        f"Run:      {', '.join(settings)}",
        f"Elements: {elements}",
        f"Budget:   {budget}",
        f"Tickets:  {counts}",
        f"Labels:   {status['labels']:,}",
        f"Wait:     {_wait(status['wait'])}",
    ]
    if "spot_checks" in status["settings"] or status["quality"]["count"]:
        lines.append(f"Quality:  {quality}")
    for alarm in status["alarms"]:
        lines.append(
            f"Alarm:    quality had dropped by {moment(alarm['time'])}. Fits leave out the labels"
            f" before ticket {alarm['since']}"
        )
    return lines + [f"Note:     {note}" for note in status["notes"]]


def _period_table(status: dict[str, Any]) -> TextTable:
    columns = ["period from", "picks", "labels", "spot checks", status["quality"]["measure"]]
    if status["positive"] is not None:
        columns.insert(3, f"positives ({status['positive']})")
    rows = []
    for period in status["periods"]:
        quality = period["quality"]
        counts = [period["picks"], period["labels"], period["positives"], quality["count"]]
        mean = (
            "" if quality["mean"] is None else wording.quality(quality["measure"], quality["mean"])
        )
        shown = [f"{count:,}" for count in counts if count is not None]
        rows.append([moment(period["start"]), *shown, mean])
    return TextTable("The last periods", columns, rows, notes=[])


def _open_lines(tickets: list[dict[str, Any]]) -> list[str]:
    lines = []
    for ticket in tickets[:_LISTED]:
        line = f"Open:     ticket {ticket['ticket']}"
        if ticket["id"] is not None:
            line += f", id {ticket['id']}"
        if ticket["seconds"] is not None:
            line += f", {wording.time(ticket['seconds'])} old"
        shown = " ".join(as_text(ticket["x"])[:60].split())
        lines.append(f"{line}: {shown}")
    if len(tickets) > _LISTED:
        lines.append(f"Open:     {len(tickets) - _LISTED:,} more; --json lists them all")
    return lines


def _wait(wait: dict[str, Any]) -> str:
    what = {
        "nothing": "none; the run is done",
        "restart": "for the run to read its journal",
        "period": "for the next period",
        "select": "for `poolstream select` to issue more tickets",
        "elements": "for the next pick",
        "labels": f"for the labels of tickets {abridged(wait['tickets'])}",
    }[wait["for"]]
    if wait["for"] not in ("elements", "labels"):
        return what
    lasted = "" if wait["seconds"] is None else f"{wording.time(wait['seconds'])} and "
    stalled = ". The run has stalled: answer or skip them" if wait["stalled"] else ""
    return f"{what}, {lasted}{counted(wait['elements'], 'element')} so far{stalled}"
