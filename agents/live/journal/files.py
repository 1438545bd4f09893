"""A journal's file and those beside it. None is ever written through a link."""

import os
import sqlite3
import stat
from contextlib import closing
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
    """Open a journal to write, in one of SQLite's modes: "rw", or "rwc" to create it."""
    path = path.resolve()
    require_no_links(path)
    if path.exists() and not os.access(path, os.W_OK):  # SQLite would open it to read instead.
        raise JournalError(f"cannot write to {path}: permission denied")
    database = _open(path, f"mode={mode}")
    database.execute("PRAGMA fullfsync = ON")  # On macOS, a plain fsync stops at the disk's cache.
    return database


def connect_to_read(path: Path, *, lenient: bool) -> sqlite3.Connection:
    """Open a journal through its log, or if it has none, a copy of it in memory.

    SQLite would make a log in the reader's name and leave it, which locks the owner out. The copy
    is taken without locks, so it counts only if no run has begun to write meanwhile.

    With `lenient`, SQLite reads a file that is shorter than its header says.
    """
    path = path.resolve()
    require_no_links(path)
    log = side(path, "-wal")
    leniency = f"PRAGMA writable_schema = {lenient}"
    while not log.exists():
        modified = path.stat().st_mtime_ns
        copy = sqlite3.connect(":memory:", isolation_level=None)
        with closing(_open(path, "mode=ro&immutable=1")) as database:
            database.execute(leniency)
            database.backup(copy)
        if path.stat().st_mtime_ns == modified and not log.exists():
            database = copy
            break
        copy.close()
    else:
        database = _open(path, "mode=ro")
    database.execute(leniency)
    return database


def _open(path: Path, options: str) -> sqlite3.Connection:
    """Only SQLite may open the file: closing any other handle would drop this process's locks."""
    address = f"{path.as_uri()}?{options}"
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

    A second connection keeps writers out meanwhile. Before SQLite 3.51.3, a commit that restarts
    the log during a checkpoint can be lost: its "WAL-reset bug".
    """
    with closing(_open(path, "mode=rw")) as write_lock:
        write_lock.execute("BEGIN IMMEDIATE")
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
