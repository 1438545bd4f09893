"""Damage to a journal is noticed, and using a journal changes no other file."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress

import numpy as np
import pytest

from poolstream.agents import First, JournalError, Live, read_journal
from poolstream.sim.demo import highest

AGENT = First(highest, 50, 50)


@pytest.fixture
def path(tmp_path):
    with Live(AGENT, journal=tmp_path / "job", known=[(2.5, "start")]) as live:
        for n in range(20):
            live.respond(live.offer(n / 7, id=f"e{n}"), f"label {n}")
        live.offer(5.5)
    return tmp_path / "job"


def shown(contents):
    tickets = [(t.position, t.id, t.time, t.x, t.state, t.y) for t in contents.tickets]
    return tickets, contents.labels, contents.settings


def test_no_flipped_bit_changes_a_ticket_or_a_label_in_silence(path, tmp_path):
    data = path.read_bytes()
    expected = shown(read_journal(path))
    used = np.flatnonzero(np.frombuffer(data, np.uint8))
    rng = np.random.default_rng(0)
    refused = 0
    for number, offset in enumerate(rng.choice(used, 600)):
        damaged = bytearray(data)
        damaged[offset] ^= 1 << rng.integers(8)
        copy = tmp_path / f"copy{number}"
        copy.write_bytes(damaged)
        try:
            assert shown(read_journal(copy)) == expected
        except JournalError:
            refused += 1
    assert refused > 100


def test_a_changed_label_is_refused_until_salvaged(path):
    path.write_bytes(path.read_bytes().replace(b"label 17", b"label 16"))
    with pytest.raises(JournalError, match="damaged"):
        Live(AGENT, journal=path)
    with Live(AGENT, journal=path, salvage=True) as live:
        assert [y for _, y in live.output] == [f"label {n}" for n in range(17)]


def test_a_journal_cut_to_nothing_does_not_start_again(path):
    path.write_bytes(b"")
    for read in (read_journal, lambda path: Live(AGENT, journal=path)):
        with pytest.raises(JournalError, match="empty"):
            read(path)
    with Live(AGENT, journal=path, salvage=True) as live:
        assert "salvaged" in live.notes[0]


def test_the_loss_of_a_log_that_a_reader_kept_open_is_noticed(tmp_path):
    folder = tmp_path / "run"
    folder.mkdir()
    with (
        Live(AGENT, journal=folder / "job") as live,
        closing(sqlite3.connect(folder / "job", isolation_level=None)) as reader,
    ):
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM tickets").fetchall()
        for n in range(20):
            live.respond(live.offer(n / 7), "a")
        whole = shutil.copytree(folder, tmp_path / "whole")
        crashed = shutil.copytree(folder, tmp_path / "crashed")
    assert len(read_journal(whole / "job").labels) == 20
    assert len(read_journal(folder / "job").labels) == 20
    for name in ("job-wal", "job-shm"):
        (crashed / name).unlink()
    with pytest.raises(JournalError, match="40 tickets or labels"):
        Live(AGENT, journal=crashed / "job")
    Live(AGENT, journal=crashed / "job", salvage=True).close()
    assert read_journal(crashed / "job").tickets == []


@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize(
    "suffix", ["-shm", "-wal", "-journal", ".lock", ".count", ".draft", ".damaged", ".damaged-wal"]
)
def test_nothing_is_written_through_a_link(link, suffix, path, tmp_path):
    other = tmp_path / "other"
    other.write_text("precious")
    path.write_bytes(path.read_bytes()[:-5])
    (tmp_path / "job-wal").write_bytes(b"")
    (tmp_path / f"job{suffix}").unlink(missing_ok=True)
    link(other, tmp_path / f"job{suffix}")
    with pytest.raises(JournalError):
        read_journal(path)
    with suppress(JournalError):
        Live(AGENT, journal=path, salvage=True).close()
    assert other.read_text() == "precious"


def test_sqlite_gets_its_options_by_name_as_python_3_15_demands(tmp_path, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda database, /, **more: connect(database, **more))
    with Live(AGENT, journal=tmp_path / "job") as live:
        live.respond(live.offer(0.5), "a")
    assert read_journal(tmp_path / "job").labels == [(0.5, "a")]
