"""Getting hold of a journal: its lock, the check of its settings, and migration or salvage."""

import os
import shutil
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from itertools import count
from pathlib import Path

from poolstream.agents.errors import JournalError
from poolstream.agents.live.journal.codec import dumps
from poolstream.agents.live.journal.files import StrPath, require_no_links, side, sync_folder
from poolstream.agents.live.journal.format1 import read_format1
from poolstream.agents.live.journal.read import (
    Damaged,
    NotSQLite,
    load_whole,
    read_inbox,
    reading,
    salvaged,
)
from poolstream.agents.live.journal.replay import replay_apart
from poolstream.agents.live.journal.schema import VERSION
from poolstream.agents.live.journal.write import Journal, create, rewrite
from poolstream.agents.live.settings import LiveSettings
from poolstream.agents.live.state import EpisodeMemory, Record, RunState
from poolstream.agents.scoring.history import continued

_NOT_IN_FORMAT_1 = ("lag", "reference", "hold")


def open_journal(
    given: StrPath, settings: LiveSettings, new: RunState, *, salvage: bool
) -> Journal:
    """Lock the journal at a path, in the current format. If there is none, it begins as `new`."""
    from filelock import FileLock, Timeout

    path = Path(given).resolve()
    if not path.parent.is_dir() or path.is_dir():
        raise JournalError(f"{given} is not a file in an existing folder")
    require_no_links(path)
    lock = FileLock(side(path, ".lock"), blocking=False, thread_local=False)
    with ExitStack() as on_failure:
        try:
            on_failure.enter_context(lock)
        except Timeout:
            raise JournalError(f"{given} is in use by another run; close that one first") from None
        if path.exists():
            _make_current(path, settings, new, salvage=salvage)
        else:
            create(path, new)
        journal = Journal(path, on_close=lock.release)
        on_failure.pop_all()
    return journal


def _make_current(path: Path, settings: LiveSettings, new: RunState, *, salvage: bool) -> None:
    try:
        with reading(path) as database:
            old = load_whole(database)
            inbox = read_inbox(database)
    except NotSQLite:
        old = read_format1(path, salvage=salvage)
        old.settings |= {key: new.settings[key] for key in _NOT_IN_FORMAT_1 if key in new.settings}
        _require_alike(path, old, new)
        _settle_output(old, settings)
        _keep_copy(path, ".format1")
        create(path, old)
    except Damaged:
        if not salvage:
            raise
        old = salvaged(path, new.settings)
        old.ledger.known = old.ledger.known or new.ledger.known
        _require_alike(path, old, new)
        _keep_copy(path, ".damaged")
        create(path, old)
    else:
        _require_alike(path, old, new)
        if old.version < VERSION:
            rewrite(path, old, inbox.values())


def _require_alike(path: Path, old: RunState, new: RunState) -> None:
    then = old.settings
    now = new.settings
    for key in now | then:
        if then.get(key) != now.get(key) and not _may_change(key, then, now):
            raise JournalError(
                f"{path} was written with {key}={then.get(key)!r}, not {now.get(key)!r}"
            )
    if new.ledger.known and dumps(new.ledger.known) != dumps(old.ledger.known):
        raise JournalError(f"{path} began with other starting labels; leave them out to resume it")


def _may_change(key: str, then: Record, now: Record) -> bool:
    """A run cannot give up its periods, nor without them any of its budget."""
    if key == "period":
        return "period" in now
    if key == "budget":
        return bool("period" in now or now["budget"] > then["budget"])
    if key == "pool_size":  # With nothing but spot checks, the agent never reads a pool.
        return bool(then.get("spot_checks") == now.get("spot_checks") == 1)
    return key in ("patience", "expire", "spot_checks", "precision", "estimator")


def _settle_output(old: RunState, settings: LiveSettings) -> None:
    """Find which selections of format 1 were kept, and in what order. Its rules bought copies."""
    rule = continued(settings.agent.rule, [])
    rule.skips_copies = False
    agent = replace(settings.agent, rule=rule)
    then = replace(settings, agent=agent, period=None, wait_forever=not agent.relaxes)
    trial = copy(old)
    trial.settings = {}
    trial.memory = EpisodeMemory(old.memory.steps)
    assert old.chain.running is not None
    try:
        stepper = replay_apart(then.episodes(old.ledger, old.chain), old.chain.running, trial)
    except Exception:  # The rule has changed too, so the guess of `read_format1` stands.
        return
    again = stepper.episode.ledger
    old.ledger.kept = [ticket for ticket in again.kept if ticket <= len(old.tickets)]
    old.ledger.observed = again.observed
    old.ledger.missed = again.missed


def _keep_copy(path: Path, suffix: str) -> None:
    """No earlier copy is overwritten."""
    names = (side(path, f"{suffix}.{n}" if n > 1 else suffix) for n in count(1))
    kept = next(name for name in names if not _is_taken(name))
    draft = side(path, ".draft")
    draft.unlink(missing_ok=True)
    with path.open("rb") as source, draft.open("xb") as file:
        shutil.copymode(path, draft)
        shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(kept)
    if side(path, "-wal").exists():
        shutil.copy(side(path, "-wal"), side(kept, "-wal"))
    sync_folder(path)


def _is_taken(name: Path) -> bool:
    return os.path.lexists(name) or os.path.lexists(side(name, "-wal"))
