"""Reading a journal. That needs no rule, and works while its run goes on."""

import math
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from poolstream.agents.elements import NO_LABEL, Pair
from poolstream.agents.episodes.chain import ChainState
from poolstream.agents.episodes.episode import EpisodeStart
from poolstream.agents.episodes.traffic import Traffic
from poolstream.agents.errors import JournalError
from poolstream.agents.ledger import Check, State
from poolstream.agents.live.clock import Clock
from poolstream.agents.live.element_type import ElementType
from poolstream.agents.live.journal.codec import dump_record, load_record, loads
from poolstream.agents.live.journal.files import (
    StrPath,
    connect_to_read,
    count_expected,
    count_received,
)
from poolstream.agents.live.journal.format1 import read_format1
from poolstream.agents.live.journal.schema import (
    APPLICATION,
    TABLES,
    VERSION,
    read_rows,
    version_of,
)
from poolstream.agents.live.recent import HeldBlock
from poolstream.agents.live.state import Awaited, CurrentWait, Cursor, Record, RunState

_SIGNS_OF_DAMAGE = (
    sqlite3.Error,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)
_PROGRAMS = "SELECT type, lower(tbl_name) FROM sqlite_master WHERE type IN ('view', 'trigger')"


class NotSQLite(JournalError):
    """The file may be a journal of format 1."""


class Damaged(JournalError):
    """Salvage may get something out of the file."""


def read_journal(path: StrPath) -> RunState:
    """A journal of any format, with the labels in its inbox applied. The file is not changed."""
    if not Path(path).is_file():
        raise JournalError(f"there is no journal {os.fspath(path)}")
    try:
        with reading(Path(path)) as database:
            state = load(database)
            _apply_inbox(database, state)
    except NotSQLite:
        return read_format1(Path(path), salvage=False)
    return state


@contextmanager
def reading(path: Path, *, lenient: bool = False) -> Iterator[sqlite3.Connection]:
    """One unchanging view of a journal of format 2 or later. Unless `lenient`, it must be whole."""
    expected = count_expected(path.resolve())
    try:
        if not path.stat().st_size:  # SQLite would delete the log of an empty file.
            raise ValueError("it is empty; delete it if no run has used it")
        with closing(connect_to_read(path, lenient=lenient)) as database:
            database.execute("BEGIN")
            _require_known_format(database, path)
            if not lenient:
                _require_whole(database, path, expected)
            yield database
    except _SIGNS_OF_DAMAGE as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            raise NotSQLite(f"{path} is not a poolstream journal") from None
        if code and not code.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise JournalError(f"cannot read {path}: {error}") from None
        raise Damaged(
            f"{path} was cut short or damaged ({error}), and is left as it is. Restore a whole"
            " copy, or use salvage to go on from what can be read, which may buy labels again"
        ) from None


def load(database: sqlite3.Connection) -> RunState:
    """The state, without what serves only to resume the run."""
    state = RunState({}, version=version_of(database))
    _load_facts(database, state)
    cursor = _load_cursor(database, state)
    _load_tickets(database, state)
    _load_answers(database, state)
    if cursor != state.cursor:
        raise ValueError("some tickets or labels are gone")
    if state.version > 3:
        _load_checks(database, state)
        state.reservoir.slots = {slot: loads(x) for slot, x in read_rows(database, "sample")}
    return state


def load_whole(database: sqlite3.Connection) -> RunState:
    """The state from which the run can be resumed."""
    state = load(database)
    steps = [(kind, text) for _, kind, text in read_rows(database, "steps")]
    if state.version == 2 and state.chain.running is not None:
        steps = [_renumbered(text, state.chain.running.tickets) for _, text in steps]
    state.memory.steps = steps
    held = state.memory.held
    for position, time, values in read_rows(database, "held"):
        _require_numbers(counts=[position], times=[time])
        held.append(HeldBlock(position, time, loads(values)))
    if held and held[0].position + sum(len(block.values) for block in held) > state.cursor.offered:
        held.clear()  # Format 2 kept the whole of a block in which the rule had refused an element.
    for position, ids in read_rows(database, "ids"):
        state.ids.add(position, loads(ids))
    return state


def read_inbox(database: sqlite3.Connection) -> dict[int, Pair]:
    """Each (ticket, y) that another process has left for the run, by its number."""
    rows = read_rows(database, "inbox")
    return {number: (ticket, _label(text)) for number, ticket, text in rows}


def salvaged(path: Path, settings: Record) -> RunState:
    """The tickets and labels before the first damage in each table."""
    state = RunState(settings)
    with suppress(Damaged), reading(path, lenient=True) as database:
        for read in (
            _load_facts,
            _load_cursor,
            _load_tickets,
            _load_answers,
            _load_checks,
            _apply_inbox,
        ):
            with suppress(*_SIGNS_OF_DAMAGE):
                read(database, state)
    state.chain.running = None
    state.chain.stopped = False
    ledger = state.ledger
    ledger.note("the journal was salvaged, and the run went on with a new pool")
    for ticket in ledger.tickets:
        ledger.missed += max(ticket.position + 1 - ledger.position, 0)
    return state


def _require_known_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
        raise JournalError(f"{path} is not a poolstream journal")
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if not 2 <= found <= VERSION:
        raise JournalError(f"{path} has journal format {found}; this release reads up to {VERSION}")
    for kind, table in database.execute(_PROGRAMS).fetchall():
        if table in TABLES:  # It could run for ever.
            raise JournalError(f"{path} has a {kind} for its {table}, which no journal has")


def _require_whole(database: sqlite3.Connection, path: Path, expected: int) -> None:
    if path.stat().st_size % 512:
        raise ValueError("it ends within a page")
    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise ValueError("SQLite finds its pages inconsistent")
    lost = expected - count_received(database)
    if lost > 0:
        raise ValueError(f"{lost} tickets or labels were in {path.name}-wal, and are gone")


def _require_numbers(*, counts: Iterable[object], times: Iterable[Any]) -> None:
    """Format 2 has no checksums, and SQLite takes any value in any column."""
    if not all(isinstance(count, int) for count in counts):
        raise ValueError("a count is not a whole number")
    if not all(time is None or math.isfinite(time) for time in times):
        raise ValueError("a time is not a number")


def _label(text: str | None) -> object:
    return NO_LABEL if text is None else loads(text)


def _load_facts(database: sqlite3.Connection, state: RunState) -> None:
    facts = {name: load_record(record) for name, record in read_rows(database, "facts")}
    settings = facts["settings"]
    wait = CurrentWait(**facts["wait"])
    chain = ChainState(**facts["plan"], **facts.get("reference", {}))
    counts = [settings["budget"], wait.offered, wait.observed, wait.issued, *wait.tickets]
    counts += [chain.episodes, chain.extra, *(chain.running or ())]
    _require_numbers(counts=counts, times=[settings.get("period"), wait.since, chain.period])
    state.settings = settings
    state.name = facts["run"]["name"]
    state.ledger.known = [(x, y) for x, y in facts["known"]["pairs"]]
    state.ledger.notes = list(facts["notes"]["texts"])
    state.first = facts["first"]["xs"]
    state.about = facts["about"]
    state.versions = facts["versions"]
    state.element_type = ElementType(**facts["form"])
    state.wait = replace(wait, what=Awaited(wait.what))
    state.traffic = Traffic(**facts.get("traffic", {}))
    state.reservoir.count = int(facts.get("studied", {}).get("count", 0))
    chain.running = chain.running and EpisodeStart(*chain.running)
    state.chain = chain


def _load_cursor(database: sqlite3.Connection, state: RunState) -> Cursor:
    ((_, *cells),) = read_rows(database, "cursor")
    cursor = Cursor(*cells)
    _require_numbers(counts=[cursor.offered, cursor.observed], times=[cursor.now])
    state.ledger.observed = cursor.observed
    state.ledger.missed = cursor.offered - cursor.observed
    state.clock = Clock(cursor.now, bool(cursor.is_callers_clock))
    return cursor


def _load_tickets(database: sqlite3.Connection, state: RunState) -> None:
    ledger = state.ledger
    ranked = []
    try:
        for number, position, id, time, x, rank in read_rows(database, "tickets"):
            if number != len(ledger.tickets) + 1:
                raise ValueError("some tickets or labels are gone")
            _require_numbers(counts=[position, rank or 0], times=[time])
            ledger.identify(ledger.issue(position, loads(x), time), loads(id))
            if rank is not None:
                ranked.append((rank, number))
    finally:
        ledger.kept = [number for _, number in sorted(ranked)]


def _load_answers(database: sqlite3.Connection, state: RunState) -> None:
    for _, ticket, new_state, y, time, source in read_rows(database, "answers"):
        _require_numbers(counts=[ticket], times=[time])
        if ticket <= len(state.tickets):
            state.ledger.answer(ticket, _label(y), State(new_state), time, source)


def _load_checks(database: sqlite3.Connection, state: RunState) -> None:
    for ticket, record in read_rows(database, "checks"):
        state.tickets[ticket - 1].check = Check(**load_record(record))


def _apply_inbox(database: sqlite3.Connection, state: RunState) -> None:
    for ticket, y in read_inbox(database).values():
        if new_state := state.ledger.find(ticket).state_after(y):
            state.ledger.answer(ticket, y, new_state)


def _renumbered(text: str, earlier: int) -> tuple[str, str]:
    """A step of format 2, where each episode numbered its tickets from 1 after `earlier` ones."""
    record = load_record(text)
    if "ticket" in record:
        record["ticket"] += earlier
    if record["kind"] == "checkpoint" and earlier:  # The agent's own state has tickets in it.
        record["kind"] = "unreadable"
    return record["kind"], dump_record(record)
