"""How a journal uses SQLite, and what becomes of files that no run wrote."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from poolstream.agents import First, InputError, JournalError, Live, read_journal
from poolstream.agents.live.journal import files
from poolstream.agents.live.journal.write import post
from poolstream.scenarios import Results
from poolstream.sim.demo import highest

AGENT = First(highest, 50, 50)
STORED = Path(__file__).parents[1] / "stored"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n"


@pytest.fixture
def path(tmp_path):
    with Live(AGENT, journal=tmp_path / "job") as live:
        live.respond(live.offer(0.25), "a")
        live.offer(0.5)
    return tmp_path / "job"


@pytest.fixture
def unchecked(tmp_path):
    """A journal of format 2, which has no checksums."""
    return shutil.copy(STORED / "journal-2.sqlite", tmp_path / "old")


def change(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_reading_a_stopped_journal_leaves_its_folder_as_it_was(path):
    before = contents(path.parent)
    assert "job-wal" not in before
    assert read_journal(path).labels == [(0.25, "a")]
    assert contents(path.parent) == before


def test_posting_to_a_stopped_journal_leaves_no_log(path):
    before = contents(path.parent).keys()
    post(path, [(2, "b")])
    assert contents(path.parent).keys() == before
    assert read_journal(path).labels == [(0.25, "a"), (0.5, "b")]


def test_a_user_who_may_not_write_is_refused_and_leaves_no_log(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # Root may write anything.
    before = contents(path.parent)
    with pytest.raises(JournalError, match="permission denied"):
        post(path, [(2, "b")])
    assert contents(path.parent) == before


def test_a_run_that_writes_while_a_stopped_journal_is_copied_is_seen(path, monkeypatch):
    os.utime(path, (0, 0))
    interruptions = [lambda: post(path, [(2, "b")])]

    class Interrupted(sqlite3.Connection):
        def backup(self, target):
            super().backup(target)
            if interruptions:
                interruptions.pop()()

    use(Interrupted, monkeypatch)
    assert read_journal(path).labels == [(0.25, "a"), (0.5, "b")]


def use(factory, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda *a, **k: connect(*a, **k, factory=factory))


def test_writers_flush_the_disks_cache(path):
    with closing(files.connect(path, "rw")) as database:
        assert database.execute("PRAGMA fullfsync").fetchone() == (1,)


def test_nobody_can_commit_during_a_checkpoint(path, monkeypatch):
    rival = sqlite3.connect(path, timeout=0, isolation_level=None)
    checkpoints = []

    class Watched(sqlite3.Connection):
        def execute(self, statement, *values):
            if "wal_checkpoint" in statement:
                with pytest.raises(sqlite3.OperationalError, match="locked"):
                    rival.execute("BEGIN IMMEDIATE")
                checkpoints.append(statement)
            return super().execute(statement, *values)

    use(Watched, monkeypatch)
    with closing(rival), Live(AGENT, journal=path) as live:
        checkpoints.clear()
        post(path, [(2, "b")])
        live.offer(0.75)
        assert len(checkpoints) >= 2
        assert not files.side(path, ".count").exists()  # They were complete.


@pytest.mark.parametrize(
    "script",
    [
        f"DROP TABLE cursor; CREATE VIEW Cursor AS {ENDLESS}",
        f"DROP TABLE facts; CREATE VIEW facts AS {ENDLESS}",
        f"CREATE TRIGGER t AFTER UPDATE ON cursor BEGIN {ENDLESS}; END",
    ],
)
def test_a_view_or_a_trigger_is_never_run(script, path):
    change(path, script)
    with pytest.raises(JournalError, match="which no journal has"):
        read_journal(path)
    with pytest.raises(JournalError, match="which no journal has"):
        Live(AGENT, journal=path, salvage=True)


def test_a_view_of_the_users_own_does_no_harm(path):
    change(path, "CREATE VIEW mine AS SELECT y FROM answers")
    assert read_journal(path).labels == [(0.25, "a")]


@pytest.mark.parametrize(
    "x",
    [
        json.dumps({"array": ["U500000000", [100], [""] * 100]}),
        json.dumps({"array": ["(100000,100000)f8", [1], [0]]}),
        json.dumps({"array": ["V2000000000", [1], [0]]}),
        json.dumps({"array": ["i1", [1], [10**30]]}),
        "[" * 5000 + "]" * 5000,
    ],
    ids=["text", "nested type", "bytes", "overflow", "deep"],
)
def test_an_element_that_no_run_wrote_is_refused(x, unchecked):
    change(unchecked, f"UPDATE tickets SET x = '{x}'")
    with pytest.raises(JournalError, match="damaged"):
        read_journal(unchecked)


def test_an_array_that_could_not_be_read_is_not_written(path):
    wide = np.broadcast_to(np.array("a", "U100000"), [1000])
    with Live(AGENT, journal=path) as live, pytest.raises(InputError, match="cannot store"):
        live.respond(2, wide)


@pytest.mark.parametrize("value", ["'soon'", "x'00'", "9e999"])
@pytest.mark.parametrize(
    "cell",
    ["cursor.now", "cursor.offered", "tickets.time", "tickets.position", "answers.time"],
)
def test_a_count_or_a_time_must_be_a_number(cell, value, unchecked):
    table, column = cell.split(".")
    change(unchecked, f"UPDATE {table} SET {column} = {value}")
    with pytest.raises(JournalError, match="damaged"):
        read_journal(unchecked)


@pytest.mark.parametrize("field", ["settings.budget", "wait.since", "wait.offered", "plan.extra"])
def test_so_must_one_among_the_facts(field, unchecked):
    name, key = field.split(".")
    record = f"json_set(record, '$.{key}', 'soon')"
    change(unchecked, f"UPDATE facts SET record = {record} WHERE name = '{name}'")
    with pytest.raises(JournalError, match="damaged"):
        read_journal(unchecked)


@pytest.mark.parametrize("name", ["runs.jsonl", "study.json"])
def test_a_study_does_not_read_from_a_device(name, tmp_path):
    folder = shutil.copytree(STORED / "ca87eb6" / "study", tmp_path / "study")
    (folder / name).unlink()
    (folder / name).symlink_to("/dev/zero")
    with pytest.raises(InputError, match="not a plain file"):
        Results.load(folder)
