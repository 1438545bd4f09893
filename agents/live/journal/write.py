"""Writing a journal of format 3: an SQLite database, changed by one transaction for each call.

Tickets and answers are only ever added. Steps belong to the running episode, and go when it ends.
Each transaction first checks that this writer is still the journal's `owner`. So a second writer
that gets past the lock file stops the first before that can acknowledge anything more.
docs/formats.md lists the tables.
"""

import json
import os
import sqlite3
import uuid
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

from poolstream.agents.elements import Array
from poolstream.agents.errors import JournalError
from poolstream.agents.live.journal.codec import dump_record, dumps
from poolstream.agents.live.journal.files import move_log_into_file, side, sync_folder
from poolstream.agents.live.journal.read import (
    Contents,
    Letter,
    StrPath,
    connect,
    inbox,
    reading,
)
from poolstream.agents.live.journal.schema import (
    APPLICATION,
    TABLES,
    VERSION,
    add_checksums,
    has_checksums,
    with_checksum,
    write_row,
)
from poolstream.agents.live.tickets import Answer, Id, Ticket
from poolstream.agents.scoring.history import NO_LABEL

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
{"".join(f"CREATE TABLE {name} ({columns}, checksum);" for name, columns in TABLES.items())}
INSERT INTO cursor (owner) VALUES ('');
"""
_MOVE = """UPDATE cursor SET offered = ?, observed = ?, now = ?, is_callers_clock = ?, tickets = ?,
answers = ?, checksum = ? WHERE owner = ?"""
_DROP_FAILED_ATTEMPT = """DELETE FROM steps WHERE kind != 'response' AND number >= (
SELECT CASE kind WHEN 'attempt' THEN number END FROM steps WHERE kind IN ('attempt', 'select')
ORDER BY number DESC LIMIT 1)"""


class Journal:
    """Changes wait in memory for `commit`. Opening one takes it over from any earlier writer."""

    def __init__(self, path: Path):
        self.path, self._owner = path, uuid.uuid4().hex
        self._process, self._file = os.getpid(), path.stat()
        self._changes: list[tuple[str, Sequence[Any]]] = []
        self._is_urgent = False
        self._committed: tuple[Any, ...] = ()
        try:
            self._database = connect(path, "rw")
            self._database.execute("BEGIN IMMEDIATE")
            add_checksums(self._database)
            self._database.execute("UPDATE cursor SET owner = ?", [self._owner])
            self._database.execute("COMMIT")
            self._database.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise JournalError(f"cannot write to {path}: {error}") from None

    @property
    def is_forked(self) -> bool:
        return os.getpid() != self._process

    def put(self, name: str, fact: Any) -> None:
        """Replace a fact, which is a record or a dataclass."""
        if not isinstance(fact, dict):
            fact = {field.name: getattr(fact, field.name) for field in fields(fact)}
        self._put_row("facts", name, dump_record(fact))

    def put_ticket(self, ticket: Ticket, rank: int | None = None) -> None:
        """Add a ticket, or change its place in the output."""
        row = ticket.ticket, ticket.position, dumps(ticket.id), ticket.time, dumps(ticket.x)
        self._put_row("tickets", *row, rank)
        self.hasten()

    def add_answer(self, answer: Answer) -> None:
        number, ticket, state, y, time, source = answer
        self._put_row("answers", number, ticket, str(state), _stored(y), time, source)
        self.hasten()

    def add_step(self, kind: str, text: str) -> None:
        if kind == "attempt":
            self._change(_DROP_FAILED_ATTEMPT)
        elif kind == "checkpoint":
            self._change("DELETE FROM steps WHERE kind != 'response'")
        self._put_row("steps", None, kind, text)

    def end_episode(self) -> None:
        self._change("DELETE FROM steps")
        self.drop_held()

    def drop_held(self) -> None:
        self._change("DELETE FROM held")

    def add_held(self, position: int, time: float, xs: Array, oldest: int) -> None:
        self._change("DELETE FROM held WHERE position < ?", oldest)
        self._put_row("held", position, time, dumps(xs))

    def add_ids(self, position: int, ids: Sequence[Id | None], oldest: int) -> None:
        self._change("DELETE FROM ids WHERE position < ?", oldest)
        self._put_row("ids", position, dumps(list(ids)))

    def letters(self) -> list[Letter]:
        """What is in the inbox. It is emptied by the next commit."""
        letters = inbox(self._database)
        if letters:
            self._change("DELETE FROM inbox WHERE number <= ?", letters[-1].number)
        return letters

    def hasten(self) -> None:
        """Force the next commit to disk."""
        self._is_urgent = True

    def commit(self, contents: Contents) -> None:
        cursor, book, database = contents.cursor, contents.book, self._database
        row = (cursor.offered, cursor.observed, cursor.now, int(cursor.is_callers_clock))
        counts = (*row, len(book.tickets), book.answers)
        if not self._changes and counts == self._committed:
            return
        try:
            if self._is_urgent:
                self._require_in_place()
                database.execute("PRAGMA synchronous = FULL")
            database.execute("BEGIN IMMEDIATE")
            moved = with_checksum("cursor", (None, *counts))[1:]
            if not database.execute(_MOVE, (*moved, self._owner)).rowcount:
                raise JournalError(f"another run has taken over {self.path}")
            for statement, values in self._changes:
                database.execute(statement, values)
            database.execute("COMMIT")
            if self._is_urgent:
                move_log_into_file(database, self.path)
                database.execute("PRAGMA synchronous = NORMAL")
        except sqlite3.Error as error:
            raise JournalError(f"could not write to {self.path}: {error}") from None
        finally:
            self.discard()
        self._committed = counts

    def discard(self) -> None:
        """Forget the changes since the last commit."""
        self._changes, self._is_urgent, self._committed = [], False, ()
        with suppress(sqlite3.Error):
            self._database.rollback()

    def close(self) -> None:
        self._database.close()

    def _change(self, statement: str, *values: Any) -> None:
        self._changes.append((statement, values))

    def _put_row(self, table: str, *cells: Any) -> None:
        row = with_checksum(table, cells)
        self._change(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)

    def _require_in_place(self) -> None:
        if not (self.path.exists() and os.path.samestat(self.path.stat(), self._file)):
            raise JournalError(f"{self.path} was moved, deleted or replaced")


def create(path: Path, contents: Contents) -> None:
    """Put a whole journal in place at once."""
    draft = side(path, ".draft")
    for suffix in ("", "-journal", "-wal", "-shm"):
        side(draft, suffix).unlink(missing_ok=True)
    try:
        with closing(connect(draft, "rwc")) as database:
            database.executescript(f"PRAGMA synchronous = OFF; BEGIN; {_SCHEMA} COMMIT;")
            database.execute("PRAGMA journal_mode = WAL").fetchall()
    except sqlite3.Error as error:
        raise JournalError(f"cannot create {path}: {error}") from None
    with closing(Journal(draft)) as journal:
        _fill(journal, contents)
    if path.exists():
        draft.chmod(path.stat().st_mode)
    # Those of an earlier file would be applied to this one.
    for suffix in ("-wal", "-shm", ".count"):
        side(path, suffix).unlink(missing_ok=True)
    draft.replace(path)
    sync_folder(path)


def post(path: StrPath, letters: Iterable[tuple[int, Any]]) -> None:
    """Leave each (ticket, y) in a journal's inbox, whether or not its run is going on."""
    rows = [(int(ticket), _stored(y)) for ticket, y in letters]
    # With a reader open, closing the writer cannot remove the log of a run that is going on.
    with reading(Path(path)) as reader, closing(connect(Path(path), "rw")) as database:
        reader.execute("COMMIT")
        database.execute("PRAGMA synchronous = FULL")
        database.execute("BEGIN IMMEDIATE")
        for row in rows:
            if has_checksums(database):
                write_row(database, "inbox", (None, *row))
            else:  # A run of an older release may have it open.
                database.execute("INSERT INTO inbox VALUES (NULL, ?, ?)", row)
        database.execute("COMMIT")
        move_log_into_file(database, Path(path).resolve())


def _fill(journal: Journal, contents: Contents) -> None:
    book = contents.book
    journal.put("run", {"name": contents.name})
    journal.put("notes", {"texts": contents.notes})
    for name in ("settings", "versions", "plan", "wait", "form", "about"):
        journal.put(name, getattr(contents, name))
    journal.put("first", {"xs": contents.first})
    journal.put("known", {"pairs": book.known})
    for ticket in book.tickets:
        journal.put_ticket(ticket)
        for answer in ticket.answers:
            journal.add_answer(answer)
    for rank, number in enumerate(book.kept):
        journal.put_ticket(book.find(number), rank)
    for text in contents.steps:
        journal.add_step(json.loads(text)["kind"], text)
    journal.hasten()
    journal.commit(contents)


def _stored(y: Any) -> str | None:
    return None if y is NO_LABEL else dumps(y)
