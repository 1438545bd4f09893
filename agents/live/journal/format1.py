"""Journals of format 1, which release 0.1.0 wrote: a header, a cursor, and a record a line.

Its records are the steps of one episode, in the form that format 2 still gives them.
"""

import json
from contextlib import suppress
from pathlib import Path

from poolstream.agents.elements import item
from poolstream.agents.errors import InputError, JournalError
from poolstream.agents.live.journal.codec import dump_record, load_record
from poolstream.agents.live.journal.read import Contents, Record, require_version
from poolstream.agents.live.state import Episode, Plan
from poolstream.agents.live.tickets import Answer, State, Ticket

_FIELDS = {
    "elements": ("index", "xs"),
    "mark": ("values",),
    "attempt": ("observed", "rng"),
    "select": ("ticket", "element"),
    "response": ("ticket", "y"),
}


def read_format1(path: Path, *, salvage: bool) -> Contents:
    """The file does not say which selections were kept. Until a replay does, the first are."""
    *lines, _torn = path.read_bytes().split(b"\n")
    contents = Contents(_settings(path, lines[0] if lines else b""), version=1)
    try:
        cursor = json.loads(lines[1])
        contents.steps = [line.decode() for line in lines[2:]]
        records = list(map(_record, contents.steps))
        lost = cursor["synced"] - sum(len(line) + 1 for line in lines)
        ends = [0 if lost > 0 else cursor["offered"], *(record["offered"] for record in records)]
        _take(contents, records, max(ends))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise JournalError(f"{path} is damaged ({error}); it is left as it is") from None
    if lost > 0 and not salvage:
        raise JournalError(
            f"{path} was cut short: {lost} bytes of selections or labels are gone. Restore a whole"
            " copy, or use salvage to go on from its last whole record, which may buy those labels"
            " again"
        )
    return contents


def _settings(path: Path, line: bytes) -> Record:
    try:
        header: Record = json.loads(line)
        is_known = header.pop("format") == "poolstream-journal" and "budget" in header
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        is_known = False
    if not is_known:
        raise JournalError(f"{path} is not a poolstream journal, or has lost its header")
    require_version(path, header.pop("version", None), (1,))
    return header


def _record(line: str) -> Record:
    """0.1.0 took in elements that are nested too deeply to read. The replay will stop at those."""
    try:
        plain = json.loads(line)
        if plain.keys() != {"kind", "offered", *_FIELDS[plain["kind"]]}:
            raise ValueError(f"a record has the fields {list(plain)}")
        return load_record(line) if plain["kind"] != "attempt" else dict(plain)
    except RecursionError:
        return {"kind": "unreadable", "offered": 0}


def _take(contents: Contents, records: list[Record], offered: int) -> None:
    book, budget, shown = contents.book, contents.settings["budget"], Record()
    for place, record in enumerate(records):
        if record["kind"] in ("attempt", "unreadable"):
            contents.steps[place] = dump_record(record)
        elif record["kind"] == "elements":
            shown = record
            with suppress(InputError):
                xs, position = record["xs"], record["index"][0]
                contents.form = contents.form.after(xs, position, vectors=False)
                contents.first = xs[:1] if position == 0 else contents.first
        elif record["kind"] == "select":
            x = item(shown["xs"], shown["index"].index(record["element"]))
            book.issue(Ticket(record["ticket"], record["element"], x))
        elif record["kind"] == "response":
            book.settle(Answer(book.answers + 1, record["ticket"], State.ANSWERED, record["y"]))
    book.kept = [ticket.ticket for ticket in book.tickets[:budget]]
    contents.cursor.offered = contents.cursor.observed = offered
    contents.plan = Plan(episodes=1, running=Episode(0, budget))
