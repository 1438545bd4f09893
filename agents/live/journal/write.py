"""Writing a journal: an SQLite database that follows a run's state, a transaction for each call.

Tickets and answers are only ever added. Steps belong to the running episode, and go when it ends.
Each transaction first checks that this writer is still the journal's `owner`. So a second writer
that gets past the lock file stops the first before that can acknowledge anything more.
"""

import math
import operator
import os
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from poolstream.agents.elements import NO_LABEL, Pair
from poolstream.agents.errors import JournalError
from poolstream.agents.ledger import Ledger
from poolstream.agents.live.journal.codec import dump_record, dumps
from poolstream.agents.live.journal.files import (
    StrPath,
    connect,
    move_log_into_file,
    side,
    sync_folder,
)
from poolstream.agents.live.journal.read import load_whole, read_inbox, reading
from poolstream.agents.live.journal.schema import (
    Statement,
    creation,
    has_checksums,
    insertion,
    with_checksum,
)
from poolstream.agents.live.state import Cursor, EpisodeMemory, Record, RunState

_MOVE_CURSOR = """UPDATE cursor SET offered = ?, observed = ?, now = ?, is_callers_clock = ?,
tickets = ?, answers = ?, checksum = ? WHERE owner = ?"""

_DROP_FAILED_ATTEMPT = """DELETE FROM steps WHERE kind != 'response' AND number >= (
SELECT CASE kind WHEN 'attempt' THEN number END FROM steps WHERE kind IN ('attempt', 'select')
ORDER BY number DESC LIMIT 1)"""


class _Written(NamedTuple):
    """Enough of a state to tell later what has changed. The defaults are an empty journal's.

    The first so many tickets of the output are `settled`, and `kept` has the running episode's.
    """

    facts: dict[str, Record]
    cursor: Cursor = Cursor()
    settled: int = 0
    kept: Sequence[int] = ()
    memory: EpisodeMemory | None = None


class Journal:
    """The writer of a journal. Opening one takes it over from any earlier writer.

    Args:
        path: A journal of the current format.
        on_close: Releases the lock file.
    """

    def __init__(self, path: Path, on_close: Callable[[], None]):
        self._path = path
        self._on_close = on_close
        self._owner = uuid.uuid4().hex
        self._process = os.getpid()
        self._file = path.stat()
        self._written = _Written({})
        self._last_taken = 0
        try:
            self._database = connect(path, "rw")
            self._database.execute("UPDATE cursor SET owner = ?", [self._owner])
            self._database.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise JournalError(f"cannot write to {path}: {error}") from None

    @property
    def is_forked(self) -> bool:
        """Whether it was opened by the parent of this process."""
        return os.getpid() != self._process

    def load(self) -> RunState:
        """The state as of the last commit. Later commits write its changes."""
        self._database.rollback()
        self._last_taken = 0
        with reading(self._path) as database:
            state = load_whole(database)
        self._written = _summary(state)
        return state

    def take_inbox(self) -> list[Pair]:
        """Each (ticket, y) that another process has left. The next commit removes them."""
        inbox = read_inbox(self._database)
        self._last_taken = max(inbox, default=0)
        return list(inbox.values())

    def commit(self, state: RunState) -> None:
        """Write what has changed. New tickets, answers and budget are forced to disk."""
        before = self._written
        now = _summary(state)
        changes = list(_changes(state, before, now))
        if self._last_taken:
            changes.append(("DELETE FROM inbox WHERE number <= ?", [self._last_taken]))
        if changes or now.cursor != before.cursor:
            is_urgent = (
                now.cursor.tickets > before.cursor.tickets
                or now.cursor.answers > before.cursor.answers
                or now.facts["plan"]["extra"] > before.facts["plan"]["extra"]
            )
            self._execute([*changes, *_trimming(state)], now.cursor, is_urgent=is_urgent)
        state.memory.steps.clear()
        state.reservoir.changed.clear()
        self._last_taken = 0
        self._written = now

    def close(self) -> None:
        """Let another run have the journal."""
        self._database.close()
        self._on_close()

    def _execute(self, changes: list[Statement], cursor: Cursor, *, is_urgent: bool) -> None:
        database = self._database
        _, *cells = with_checksum("cursor", (None, *cursor))
        try:
            if is_urgent:
                self._require_in_place()
                database.execute("PRAGMA synchronous = FULL")
            database.execute("BEGIN IMMEDIATE")
            if not database.execute(_MOVE_CURSOR, (*cells, self._owner)).rowcount:
                raise JournalError(f"another run has taken over {self._path}")
            for statement in changes:
                database.execute(*statement)
            database.execute("COMMIT")
            if is_urgent:
                move_log_into_file(database, self._path)
                database.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise JournalError(f"could not write to {self._path}: {error}") from None
        finally:
            with suppress(sqlite3.Error):
                database.rollback()

    def _require_in_place(self) -> None:
        if not (self._path.exists() and os.path.samestat(self._path.stat(), self._file)):
            raise JournalError(f"{self._path} was moved, deleted or replaced")


def rewrite(path: Path, state: RunState, inbox: Iterable[Pair] = ()) -> None:
    """Make a database hold a state in the current format, in one transaction."""
    whole = _summary(state)
    statements = [*creation(), insertion("cursor", "", *whole.cursor)]
    statements += _changes(state, _Written({}), whole)
    statements += [insertion("inbox", None, ticket, _stored(y)) for ticket, y in inbox]
    try:
        with closing(connect(path, "rwc")) as database:
            database.execute("PRAGMA journal_mode = WAL").fetchall()
            _commit_to_disk(database, path, statements)
    except sqlite3.Error as error:
        raise JournalError(f"cannot write to {path}: {error}") from None


def create(path: Path, state: RunState) -> None:
    """Put a whole journal in place at once."""
    draft = side(path, ".draft")
    for suffix in ("", "-journal", "-wal", "-shm"):
        side(draft, suffix).unlink(missing_ok=True)
    rewrite(draft, state)
    if path.exists():
        draft.chmod(path.stat().st_mode)
    # Those of an earlier file would be applied to this one.
    for suffix in ("-wal", "-shm", ".count"):
        side(path, suffix).unlink(missing_ok=True)
    draft.replace(path)
    sync_folder(path)


def post(path: StrPath, answers: Iterable[Pair]) -> None:
    """Leave each (ticket, y) in a journal's inbox, whether or not its run is going on."""
    path = Path(path).resolve()
    rows = [(None, int(ticket), _stored(y)) for ticket, y in answers]
    # With a reader open, closing the writer cannot remove the log of a run that is going on.
    with reading(path) as reader, closing(connect(path, "rw")) as database:
        statements = [insertion("inbox", *row) for row in rows]
        if not has_checksums(reader):  # A run of an older release may have it open.
            statements = [("INSERT INTO inbox VALUES (?, ?, ?)", row) for row in rows]
        reader.execute("COMMIT")
        _commit_to_disk(database, path, statements)


def _commit_to_disk(database: sqlite3.Connection, path: Path, statements: list[Statement]) -> None:
    database.execute("PRAGMA synchronous = FULL")
    database.execute("PRAGMA wal_autocheckpoint = 0")  # It would not hold the write lock.
    database.execute("BEGIN IMMEDIATE")
    for statement in statements:
        database.execute(*statement)
    database.execute("COMMIT")
    move_log_into_file(database, path)


def _summary(state: RunState) -> _Written:
    ledger = state.ledger
    plan = dict(vars(state.chain))
    facts = {
        "run": {"name": state.name},
        "settings": state.settings,
        "known": {"pairs": ledger.known},
        "first": {"xs": state.first},
        "about": state.about,
        "versions": state.versions,
        "form": vars(state.element_type),
        "notes": {"texts": list(ledger.notes)},
        "reference": {"reference": plan.pop("reference")},
        "plan": plan,
        "studied": {"count": state.reservoir.count},
        "wait": dict(vars(state.wait)),
        "traffic": dict(vars(state.traffic)),
    }
    settled = state.chain.running.kept if state.chain.running else len(ledger.kept)
    return _Written(facts, state.cursor, settled, ledger.kept[settled:], state.memory)


def _changes(state: RunState, before: _Written, now: _Written) -> Iterator[Statement]:
    for name, fact in now.facts.items():
        old = before.facts.get(name)
        if old is None or _differs(name, fact, old):
            yield insertion("facts", name, dump_record(fact))
    if (
        now.cursor.tickets > before.cursor.tickets
        or now.kept != before.kept
        or now.settled != before.settled
    ):
        yield from _ticket_changes(state.ledger, before)
    answers = state.ledger.answers[before.cursor.answers :]
    for number, ticket, new_state, y, time, source in answers:
        yield insertion("answers", number, ticket, str(new_state), _stored(y), time, source)
    yield from _step_changes(state.memory, before)

    def is_new(block: Sequence[Any]) -> bool:
        return bool(block[0] >= before.cursor.offered)

    for position, time, values in takewhile(is_new, reversed(state.memory.held)):
        yield insertion("held", position, time, dumps(values))
    for position, ids in takewhile(is_new, reversed(state.ids.blocks)):
        yield insertion("ids", position, dumps(ids))
    for slot in state.reservoir.changed:
        yield insertion("sample", slot, dumps(state.reservoir.slots[slot]))


def _trimming(state: RunState) -> Iterator[Statement]:
    """Held elements and ids come at one end, and go at the other."""
    held = state.memory.held
    ids = state.ids.blocks
    yield "DELETE FROM held WHERE position < ?", [held[0].position if held else math.inf]
    yield "DELETE FROM ids WHERE position < ?", [ids[0][0] if ids else math.inf]


def _differs(name: str, fact: Record, old: Record) -> bool:
    """Arrays have no plain equality, so the facts that hold one replace it when they change."""
    if name in ("first", "traffic", "reference"):
        return any(map(operator.is_not, fact.values(), old.values()))
    return fact != old


def _ticket_changes(ledger: Ledger, before: _Written) -> Iterator[Statement]:
    """New tickets, and those whose place in the output has changed."""
    ranks = dict(zip(ledger.kept[before.settled :], count(before.settled)))
    earlier = dict(zip(before.kept, count(before.settled)))
    moved = {number for number, _ in ranks.items() ^ earlier.items()}
    for number in moved.union(range(before.cursor.tickets + 1, len(ledger.tickets) + 1)):
        ticket = ledger.find(number)
        cells = (ticket.ticket, ticket.position, dumps(ticket.id), ticket.time, dumps(ticket.x))
        yield insertion("tickets", *cells, ranks.get(number))
        if ticket.check:
            yield insertion("checks", number, dump_record(ticket.check._asdict()))


def _step_changes(memory: EpisodeMemory, before: _Written) -> Iterator[Statement]:
    if memory is not before.memory:
        yield "DELETE FROM steps", ()
    for kind, text in memory.steps:
        if kind == "attempt":
            yield _DROP_FAILED_ATTEMPT, ()
        elif kind == "checkpoint":
            yield "DELETE FROM steps WHERE kind != 'response'", ()
        yield insertion("steps", None, kind, text)


def _stored(y: Any) -> str | None:
    return None if y is NO_LABEL else dumps(y)
