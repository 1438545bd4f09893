"""Getting hold of a journal: its lock, the check of its settings, and migration or salvage."""

import os
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from poolstream.agents.errors import JournalError
from poolstream.agents.live.journal.codec import dumps
from poolstream.agents.live.journal.files import require_no_links, side, sync_folder
from poolstream.agents.live.journal.format1 import read_format1
from poolstream.agents.live.journal.read import (
    Contents,
    Damaged,
    NotSQLite,
    Record,
    StrPath,
    inbox,
    load,
    reading,
    salvaged,
)
from poolstream.agents.live.journal.replay import replayed
from poolstream.agents.live.journal.write import Journal, create
from poolstream.agents.live.settings import Terms
from poolstream.agents.live.validation import Intake
from poolstream.agents.scoring.history import continued

_MAY_CHANGE = ("budget", "patience", "period", "expire")
_NOT_IN_FORMAT_1 = ("lag", "reference", "hold")


def take_lock(given: StrPath) -> tuple[Path, Any]:
    from filelock import FileLock, Timeout

    path = Path(given).resolve()
    if not path.parent.is_dir() or path.is_dir():
        raise JournalError(f"{given} is not a file in an existing folder")
    require_no_links(path)
    lock = FileLock(side(path, ".lock"), blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise JournalError(f"{given} is in use by another run; close that one first") from None
    return path, lock


def open_journal(path: Path, terms: Terms, new: Contents, *, salvage: bool) -> Journal:
    """The journal at `path`, in the current format. If there is none, it begins as `new`."""
    if not path.exists():
        create(path, new)
        return Journal(path)
    try:
        with reading(path) as database:
            old = load(database, whole=True)
            inbox(database)
        _require_alike(path, old, new)
    except NotSQLite:
        old = read_format1(path, salvage=salvage)
        old.settings |= {key: new.settings[key] for key in _NOT_IN_FORMAT_1 if key in new.settings}
        _require_alike(path, old, new)
        _settle_output(old, terms)
        _keep_copy(path, ".format1")
        create(path, old)
    except Damaged:
        if not salvage:
            raise
        rest = salvaged(path, new.settings)
        rest.book.known = rest.book.known or new.book.known
        _require_alike(path, rest, new)
        _keep_copy(path, ".damaged")
        create(path, rest)
    return Journal(path)


def _require_alike(path: Path, old: Contents, new: Contents) -> None:
    then, now = old.settings, new.settings
    for key in dict.fromkeys([*now, *then]):
        if then.get(key) != now.get(key) and not _may_change(key, then, now):
            raise JournalError(
                f"{path} was written with {key}={then.get(key)!r}, not {now.get(key)!r}"
            )
    if new.book.known and dumps(new.book.known) != dumps(old.book.known):
        raise JournalError(f"{path} began with other starting labels; leave them out to resume it")


def _may_change(key: str, then: Record, now: Record) -> bool:
    """A run cannot give up its periods, nor without them any of its budget."""
    if key == "period":
        return "period" in now
    if key == "budget":
        return bool("period" in now or now["budget"] > then["budget"])
    return key in _MAY_CHANGE


def _settle_output(old: Contents, terms: Terms) -> None:
    """Find which selections 0.1.0 kept, and in what order. Its rules all bought copies."""
    rule = continued(terms.agent.rule, [])
    rule.skips_copies = False
    then = replace(terms, agent=replace(terms.agent, rule=rule), hold=0)
    then = replace(then, wait_forever=not getattr(terms.agent, "patience", None))
    try:
        machine = replayed(then, old, Intake(terms.agent.rule, terms.seed, stored=True), None)
    except Exception:  # The rule has changed too, so the guess of `read_format1` stands.
        return
    old.book.kept = [ticket for ticket in machine.ledger.kept if ticket <= len(old.tickets)]
    old.cursor.observed = machine.ledger.observed


def _keep_copy(path: Path, suffix: str) -> None:
    """No earlier copy is overwritten."""
    names = (side(path, f"{suffix}.{n}" if n > 1 else suffix) for n in count(1))
    copy = next(name for name in names if not _is_taken(name))
    draft = side(path, ".draft")
    draft.unlink(missing_ok=True)
    with path.open("rb") as source, draft.open("xb") as file:
        shutil.copymode(path, draft)
        shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(copy)
    if side(path, "-wal").exists():
        shutil.copy(side(path, "-wal"), side(copy, "-wal"))
    sync_folder(path)


def _is_taken(name: Path) -> bool:
    return os.path.lexists(name) or os.path.lexists(side(name, "-wal"))
