"""A journal's file and those beside it. None is ever written through a link."""

import os
import sqlite3
import stat
from pathlib import Path

from poolstream.agents.errors import JournalError

StrPath = str | os.PathLike[str]

_WRITTEN_IN_PLACE = ("-wal", "-shm", "-journal", ".lock", ".count")
_RECEIVED = """SELECT tickets + answers
+ coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'inbox'), 0) FROM cursor"""


def side(path: Path, suffix: str) -> Path:
    """The file whose name is the journal's with a suffix."""
    return path.with_name(path.name + suffix)


def connect(path: Path, mode: str) -> sqlite3.Connection:
    """Only SQLite may open the file: closing any other handle would drop this process's locks."""
    path = path.resolve()
    require_no_links(path)
    is_read_only = mode == "ro" and not os.access(path.parent, os.W_OK)
    is_frozen = is_read_only and not side(path, "-wal").exists()
    address = f"{path.as_uri()}?mode={mode}&immutable={int(is_frozen)}"
    return sqlite3.connect(
        address, timeout=30, isolation_level=None, check_same_thread=False, uri=True
    )


def require_no_links(path: Path) -> None:
    """Refuse a journal if using it would write to some other file."""
    for suffix in _WRITTEN_IN_PLACE:
        file = side(path, suffix)
        try:
            status = file.lstat()
        except FileNotFoundError:
            continue
        if status.st_nlink > 1 or not stat.S_ISREG(status.st_mode):
            raise JournalError(
                f"{file} is a link or no plain file, and using the journal would write to it."
                " Remove it, or put a copy in its place"
            )


def sync_folder(path: Path) -> None:
    """Make a new name survive a power cut. Windows neither allows nor needs it."""
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def count_received(database: sqlite3.Connection) -> int:
    """How many tickets and labels a journal has ever been given."""
    return int(database.execute(_RECEIVED).fetchone()[0])


def move_log_into_file(database: sqlite3.Connection, path: Path) -> None:
    """Copy SQLite's log into the main file, which then has every ticket and label by itself.

    An open reader can prevent that. `NAME.count` then says how many there are, so that the loss
    of the log is noticed.
    """
    ((is_busy, logged, copied),) = database.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    count_file = side(path, ".count")
    count_file.unlink(missing_ok=True)
    if is_busy or copied < logged:
        count_file.write_text(str(count_received(database)))


def count_expected(path: Path) -> int:
    """What `move_log_into_file` last noted, or 0."""
    try:
        return int(side(path, ".count").read_text())
    except (FileNotFoundError, ValueError):
        return 0
