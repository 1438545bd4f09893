"""The tables of a journal. From format 3 on, each row ends with a checksum of its other cells."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from typing import Any

APPLICATION = 0x706F6F6C
VERSION = 4
TABLES = {
    "facts": "name TEXT PRIMARY KEY, record TEXT",
    "cursor": "owner, offered, observed, now, is_callers_clock, tickets, answers",
    "tickets": "ticket INTEGER PRIMARY KEY, position, id TEXT, time, x TEXT, rank",
    "answers": "number INTEGER PRIMARY KEY, ticket, state, y TEXT, time, source",
    "inbox": "number INTEGER PRIMARY KEY AUTOINCREMENT, ticket, y TEXT",
    "steps": "number INTEGER PRIMARY KEY, kind, record TEXT",
    "held": "position INTEGER PRIMARY KEY, time, xs TEXT",
    "ids": "position INTEGER PRIMARY KEY, ids TEXT",
    "checks": "ticket INTEGER PRIMARY KEY, record TEXT",
    "sample": "slot INTEGER PRIMARY KEY, x TEXT",
}
_UNCHECKED_KEY = ("cursor", "inbox", "steps")
"""The first cell of these is not in the checksum. It is the owner, or a number from SQLite."""

Cells = Sequence[Any]
Statement = tuple[str, Cells]


def creation() -> Iterator[Statement]:
    """The statements that make an empty journal, in place of any that is there."""
    yield f"PRAGMA application_id = {APPLICATION}", ()
    yield f"PRAGMA user_version = {VERSION}", ()
    for table, columns in TABLES.items():
        yield f"DROP TABLE IF EXISTS {table}", ()
        yield f"CREATE TABLE {table} ({columns}, checksum)", ()


def insertion(table: str, *cells: Any) -> Statement:
    """The statement that adds a row, in place of any with the same key."""
    row = with_checksum(table, cells)
    return f"REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row


def with_checksum(table: str, row: Cells) -> Cells:
    """A row as it is stored. Its cells must be None, int, float or str."""
    cells = row[1:] if table in _UNCHECKED_KEY else row
    return (*row, zlib.crc32(ascii(tuple(cells)).encode()))


def has_checksums(database: sqlite3.Connection) -> bool:
    """The version number is not asked, since one flipped bit would turn 3 into 2."""
    return len(database.execute("SELECT * FROM facts LIMIT 0").description) > 2


def version_of(database: sqlite3.Connection) -> int:
    """The format, by the tables themselves."""
    if not has_checksums(database):
        return 2
    is_newest = database.execute("SELECT 1 FROM sqlite_master WHERE name IN ('checks', 'sample')")
    return VERSION if is_newest.fetchone() else 3


def read_rows(database: sqlite3.Connection, table: str) -> Iterator[Cells]:
    """A table's rows in order, without their checksums. A changed row raises `ValueError`."""
    is_checked = has_checksums(database)
    for row in database.execute(f"SELECT * FROM {table} ORDER BY rowid"):
        if not is_checked:
            yield row
        elif with_checksum(table, row[:-1]) == row:
            yield row[:-1]
        else:
            raise ValueError(f"a row of its {table} has changed")
