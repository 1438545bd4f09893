"""Journals of format 1, which release 0.1.0 wrote: a header, a cursor, and a record a line.

Its records are the steps of one episode, in the form that later formats still give them.
"""

import json
from contextlib import suppress
from pathlib import Path

from poolstream.agents.elements import item
from poolstream.agents.episodes.chain import ChainState
from poolstream.agents.episodes.episode import EpisodeStart
from poolstream.agents.errors import InputError, JournalError
from poolstream.agents.live.element_type import require_plain
from poolstream.agents.live.journal.codec import dump_record, load_record
from poolstream.agents.live.state import Record, RunState

_FIELDS = {
    "elements": ("index", "xs"),
    "mark": ("values",),
    "attempt": ("observed", "rng"),
    "select": ("ticket", "element"),
    "response": ("ticket", "y"),
}
_SIGNS_OF_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def read_format1(path: Path, *, salvage: bool) -> RunState:
    """The file does not say which selections were kept. Until a replay does, the first are."""
    *lines, _torn = path.read_bytes().split(b"\n")
    state = RunState(_settings(path, lines), version=1)
    try:
        cursor = json.loads(lines[1])
        records = [_record(line.decode()) for line in lines[2:]]
        _take_steps(state, records)
        lost = cursor["synced"] - sum(len(line) + 1 for line in lines)
        reached = [record["offered"] for record in records]
        state.ledger.observed = max([0 if lost > 0 else cursor["offered"], *reached])
    except _SIGNS_OF_DAMAGE as error:
        raise JournalError(f"{path} is damaged ({error}); it is left as it is") from None
    if lost > 0 and not salvage:
        raise JournalError(
            f"{path} was cut short: {lost} bytes of selections or labels are gone. Restore a whole"
            " copy, or use salvage to go on from its last whole record, which may buy those labels"
            " again"
        )
    return state


def _settings(path: Path, lines: list[bytes]) -> Record:
    try:
        header: Record = json.loads(lines[0])
        is_known = header.pop("format") == "poolstream-journal" and "budget" in header
    except _SIGNS_OF_DAMAGE:
        is_known = False
    if not is_known:
        raise JournalError(f"{path} is not a poolstream journal, or has lost its header")
    version = header.pop("version", None)
    if version != 1:
        raise JournalError(f"{path} has journal format {version}, which this release cannot read")
    return header


def _record(line: str) -> Record:
    """0.1.0 took in elements that are nested too deeply to read. The replay will stop at those."""
    try:
        plain: Record = json.loads(line)
        if plain.keys() != {"kind", "offered", *_FIELDS[plain["kind"]]}:
            raise ValueError(f"a record has the fields {list(plain)}")
        record = plain if plain["kind"] == "attempt" else load_record(line)
        dump_record(record)
    except RecursionError:
        return {"kind": "unreadable", "offered": 0}
    return record


def _take_steps(state: RunState, records: list[Record]) -> None:
    ledger = state.ledger
    shown: Record = {}
    for record in records:
        state.memory.steps.append((record["kind"], dump_record(record)))
        if record["kind"] == "elements":
            shown = record
            position = shown["index"][0]
            with suppress(InputError):
                state.element_type = state.element_type.after(
                    shown["xs"], position, require_plain, vectors=False
                )
                if position == 0:
                    state.first = shown["xs"][:1]
        elif record["kind"] == "select":
            x = item(shown["xs"], shown["index"].index(record["element"]))
            ledger.issue(record["element"], x, time=None)
        elif record["kind"] == "response":
            ledger.answer(record["ticket"], record["y"])
    budget = state.settings["budget"]
    ledger.kept = [ticket.ticket for ticket in ledger.tickets[:budget]]
    state.chain = ChainState(episodes=1, running=EpisodeStart(number=0, budget=budget))
