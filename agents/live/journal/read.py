"""All that a journal holds, read without the rule, and also while its run goes on."""

import os
import platform
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import JournalError
from poolstream.agents.live.element_type import Form
from poolstream.agents.live.journal.codec import load_record, loads
from poolstream.agents.live.journal.files import (
    count_expected,
    count_received,
    require_no_links,
    side,
)
from poolstream.agents.live.journal.schema import APPLICATION, VERSION, has_checksums, read_rows
from poolstream.agents.live.state import Awaited, Cursor, Episode, Plan, Wait
from poolstream.agents.live.tickets import Answer, Book, Id, State, Ticket
from poolstream.agents.scoring.history import NO_LABEL

Record = dict[str, Any]
StrPath = str | os.PathLike[str]


class Letter(NamedTuple):
    """A label or a skip that another process left for the run."""

    number: int
    ticket: int
    y: Any


@dataclass
class Contents:
    """`name` is unique to the run. `steps`, `held` and `ids` serve only to resume it."""

    settings: Record
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    book: Book = field(default_factory=Book)
    cursor: Cursor = field(default_factory=Cursor)
    plan: Plan = field(default_factory=Plan)
    wait: Wait = field(default_factory=Wait)
    form: Form = field(default_factory=Form)
    notes: list[str] = field(default_factory=list)
    first: Array | None = None
    about: Record = field(default_factory=dict)
    versions: Record = field(default_factory=dict)
    version: int = VERSION
    steps: list[str] = field(default_factory=list)
    held: list[tuple[int, float, Array]] = field(default_factory=list)
    ids: list[tuple[int, list[Id | None]]] = field(default_factory=list)

    @property
    def tickets(self) -> list[Ticket]:
        return self.book.tickets

    @property
    def labels(self) -> list[Pair]:
        """The starting labels, and the latest label of each ticket that has one."""
        return self.book.labels()


class NotSQLite(JournalError):
    """The file may be a journal of format 1."""


class Damaged(JournalError):
    """Salvage may get something out of the file."""


@cache
def library_versions() -> Record:
    """Those whose changes may change a replay."""
    from importlib import metadata

    versions = {"python": platform.python_version()}
    for name in ("poolstream", "numpy", "scipy", "scikit-learn"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def read_journal(path: StrPath) -> Contents:
    """A journal of any format, with the labels in its inbox applied. The file is not changed."""
    from poolstream.agents.live.journal.format1 import read_format1

    if not Path(path).is_file():
        raise JournalError(f"there is no journal {os.fspath(path)}")
    try:
        with reading(Path(path)) as database:
            contents, letters = load(database, whole=False), inbox(database)
    except NotSQLite:
        return read_format1(Path(path), salvage=False)
    _apply_inbox(contents.book, letters)
    return contents


def _apply_inbox(book: Book, letters: list[Letter]) -> None:
    for _, ticket, y in letters:
        if state := book.find(ticket).state_after(y):
            book.settle(Answer(book.answers + 1, ticket, state, y))


def connect(path: Path, mode: str) -> sqlite3.Connection:
    """Only SQLite may open the file: closing any other handle would drop this process's locks."""
    path = path.resolve()
    require_no_links(path)
    is_frozen = mode == "ro" and not os.access(path.parent, os.W_OK)
    is_frozen = is_frozen and not side(path, "-wal").exists()
    address = f"{path.as_uri()}?mode={mode}&immutable={int(is_frozen)}"
    return sqlite3.connect(
        address, timeout=30, isolation_level=None, check_same_thread=False, uri=True
    )


@contextmanager
def reading(path: Path, *, lenient: bool = False) -> Iterator[sqlite3.Connection]:
    """One unchanging view of a journal of format 2 or 3. Unless `lenient`, it must be whole."""
    expected = count_expected(path.resolve())
    try:
        if not path.stat().st_size:  # SQLite would delete the log of an empty file.
            raise ValueError("it is empty; delete it if no run has used it")
        with closing(connect(path, "ro")) as database:
            if lenient:  # SQLite then reads a file that is shorter than its header says.
                database.execute("PRAGMA writable_schema = ON")
            database.execute("BEGIN")
            if database.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
                raise JournalError(f"{path} is not a poolstream journal")
            require_version(path, database.execute("PRAGMA user_version").fetchone()[0], (2, 3))
            if not lenient:
                _require_whole(database, path, expected)
            yield database
    except (sqlite3.Error, ValueError, LookupError, TypeError, AttributeError) as error:
        code = getattr(error, "sqlite_errorname", "")
        if code == "SQLITE_NOTADB":
            raise NotSQLite(f"{path} is not a poolstream journal") from None
        if code and not code.startswith(("SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise JournalError(f"cannot read {path}: {error}") from None
        raise Damaged(
            f"{path} was cut short or damaged ({error}), and is left as it is. Restore a whole"
            " copy, or use salvage to go on from what can be read, which may buy labels again"
        ) from None


def _require_whole(database: sqlite3.Connection, path: Path, expected: int) -> None:
    if path.stat().st_size % 512:
        raise ValueError("it ends within a page")
    if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise ValueError("SQLite finds its pages inconsistent")
    lost = expected - count_received(database)
    if lost > 0:
        raise ValueError(f"{lost} tickets or labels were in {path.name}-wal, and are gone")


def require_version(path: Path, found: Any, wanted: tuple[int, ...]) -> None:
    if found not in wanted:
        raise JournalError(f"{path} has journal format {found}; this release reads up to {VERSION}")


def inbox(database: sqlite3.Connection) -> list[Letter]:
    rows = read_rows(database, "inbox")
    return [Letter(number, ticket, _label(y)) for number, ticket, y in rows]


def load_facts(database: sqlite3.Connection) -> Contents:
    """The contents without their tickets, which are only counted."""
    contents = Contents({}, version=VERSION if has_checksums(database) else 2)
    _load_facts(database, contents)
    counting = "SELECT (SELECT count(*) FROM tickets), (SELECT count(*) FROM answers)"
    if _load_cursor(database, contents) != database.execute(counting).fetchone():
        raise ValueError("some tickets or labels are gone")
    return contents


def load(database: sqlite3.Connection, *, whole: bool) -> Contents:
    """Unless `whole`, what serves only to resume the run is left out."""
    contents = load_facts(database)
    _load_tickets(database, contents.book)
    _load_answers(database, contents.book)
    if whole:
        contents.steps = [text for _, _, text in read_rows(database, "steps")]
        held = read_rows(database, "held")
        contents.held = [(position, time, loads(xs)) for position, time, xs in held]
        contents.ids = [(at, loads(ids)) for at, ids in read_rows(database, "ids")]
    return contents


def salvaged(path: Path, settings: Record) -> Contents:
    """The tickets and labels before the first damage in each table."""
    contents = Contents(settings)
    book, damage = contents.book, (sqlite3.Error, ValueError, LookupError, TypeError)
    with suppress(Damaged), reading(path, lenient=True) as database:
        for read in (_load_facts, _load_cursor):
            with suppress(*damage):
                read(database, contents)
        with suppress(*damage):
            _load_tickets(database, book)
        with suppress(*damage):
            _load_answers(database, book)
        with suppress(*damage):
            _apply_inbox(book, inbox(database))
    contents.plan.running, contents.plan.stopped = None, False
    contents.notes.append("the journal was salvaged, and the run went on with a new pool")
    positions = [ticket.position + 1 for ticket in book.tickets]
    contents.cursor.offered = max([contents.cursor.offered, *positions])
    return contents


def _label(text: str | None) -> Any:
    return NO_LABEL if text is None else loads(text)


def _load_facts(database: sqlite3.Connection, contents: Contents) -> None:
    facts = {name: load_record(record) for name, record in read_rows(database, "facts")}
    contents.settings, contents.name = facts["settings"], facts["run"]["name"]
    contents.book.known, contents.notes = facts["known"]["pairs"], facts["notes"]["texts"]
    contents.first, contents.about = facts["first"]["xs"], facts["about"]
    contents.versions = facts["versions"]
    contents.plan, contents.wait = Plan(**facts["plan"]), Wait(**facts["wait"])
    contents.form, contents.wait.what = Form(**facts["form"]), Awaited(contents.wait.what)
    if contents.plan.running is not None:
        contents.plan.running = Episode(*contents.plan.running)


def _load_cursor(database: sqlite3.Connection, contents: Contents) -> tuple[int, int]:
    ((_, offered, observed, now, is_callers, tickets, answers),) = read_rows(database, "cursor")
    contents.cursor = Cursor(offered, observed, now, bool(is_callers))
    return tickets, answers


def _load_tickets(database: sqlite3.Connection, book: Book) -> None:
    ranked = []
    try:
        for number, position, id, time, x, rank in read_rows(database, "tickets"):
            book.issue(Ticket(number, position, loads(x), id=loads(id), time=time))
            if rank is not None:
                ranked.append((rank, number))
    finally:
        book.kept = [number for _, number in sorted(ranked)]


def _load_answers(database: sqlite3.Connection, book: Book) -> None:
    for number, ticket, state, y, time, source in read_rows(database, "answers"):
        if ticket <= len(book.tickets):
            book.settle(Answer(number, ticket, State(state), _label(y), time, source))
