"""What release 0.1.0 stored opens whole, and is never mixed with runs that would now differ."""

import json
import shutil

import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC

from poolstream.agents import (
    First,
    Live,
    LiveWarning,
    Notes,
    Secretary,
    Swap,
    read_journal,
)
from poolstream.agents.rules import Uncertainty
from poolstream.scenarios import Results
from tests.conftest import ROOT
from tests.stored_jobs import EVERY_AGENT, UTILITY

STORED = ROOT / "tests" / "stored"
BAYES = Uncertainty(GaussianNB(var_smoothing=0.1))
JOURNALS = {
    "swap": (Swap(BAYES, 12, 8, batch=2), [11, 4, 7, 7, 8], {6: 8}),
    "secretary": (Secretary(BAYES, 9, 7), [11, 8, 10, 9, 6, 1, 9], {}),
    "svm": (Swap(Uncertainty(SVC(kernel="linear")), 20, 9), [4, 3, 2, 0, 5, 1], {7: 6}),
    "first": (First(BAYES, 12, 9), [0, 10, 8, 7, 7, 9], {7: 11}),
}
"""The agent of each journal, and the output and open tickets that 0.1.0 showed for it."""


def row(position):
    x = (position * position * 7 + position * 3 + position // 5) % 13
    return [float(x), float(x * 5 % 7)], "abc"[x % 3]


@pytest.mark.parametrize("name", JOURNALS)
def test_a_journal_opens_whole_and_buys_no_more_copies(name, tmp_path):
    agent, output, owed = JOURNALS[name]
    path = shutil.copy(STORED / f"journal-1-{name}.jsonl", tmp_path)
    with Live(agent, journal=path, on_warning=None) as live:
        assert [x[0] for x, _ in live.output] == output
        assert {ticket: x[0] for ticket, x in live.open_tickets.items()} == owed
        assert Notes.DISAGREED in live.notes
        before = len(live.selections)
    while True:  # It is reopened at every step.
        with Live(agent, journal=path, on_drift=None) as live:
            for ticket in live.open_tickets:
                live.respond(ticket, row(live.selections[ticket - 1].position)[1])
            if live.done:
                break
            live.offer(row(live.progress.offered)[0])
    xs = [selection.x[0] for selection in live.selections]
    assert len(live.output) == agent.budget
    assert len(set(xs)) == len(set(xs[:before])) + len(xs[before:])


SHOWN = json.loads((STORED / "journals-1" / "shown.json").read_text())
"""What 0.1.0 showed for each journal, and the output with which it went on to the `end`."""


@pytest.mark.parametrize("name", EVERY_AGENT)
def test_every_agents_journal_is_migrated_and_goes_on_to_the_end(name, tmp_path):
    agent, shown, original = EVERY_AGENT[name], SHOWN[name], STORED / "journals-1" / f"{name}.jsonl"
    path = shutil.copy(original, tmp_path / "job")
    before = read_journal(path)
    assert [ticket.position for ticket in before.tickets] == shown["positions"]
    with Live(agent, journal=path, on_warning=None) as live:
        assert (live.selections, live.progress.offered) == (before.tickets, shown["offered"])
        assert (list(map(list, live.output)), list(live.open_tickets)) == (
            shown["output"],
            shown["open"],
        )
    assert (tmp_path / "job.format1").read_bytes() == original.read_bytes()
    assert read_journal(path).version == 4
    with Live(agent, journal=path, on_drift=None) as live:
        while not live.done:
            for ticket, x in live.open_tickets.items():
                live.respond(ticket, x % 2)
            live.offer(int(row(live.progress.offered)[0][0]) % 6)
    assert len(live.output) == agent.budget
    if name not in ("quantile", "first"):  # These two now pass over copies.
        same = len(shown["positions"]) if name == "swap" else None  # Its later waits are geometric.
        assert list(map(list, live.output))[:same] == shown["end"][:same]
        assert live.notes == [Notes.DISAGREED] * (name == "swap")  # It was stopped in a wait.


def test_a_journal_of_format_2_resumes(tmp_path):
    path = shutil.copy(STORED / "journal-2.sqlite", tmp_path)
    with pytest.warns(LiveWarning, match="An earlier release wrote it") as warned:
        live = Live(Swap(UTILITY, 6, 3), journal=path, period=100, expire=30, hold=2)
    assert "rule" not in str(warned[0].message)
    with live:
        states = [(ticket.id, ticket.state) for ticket in live.selections]
        assert (states, live.notes) == (
            [
                ("n3", "corrected"),
                ("n5", "skipped"),
                ("n20", "expired"),
                ("n106", "answered"),
                ("n110", "open"),
            ],
            [Notes.DISAGREED],
        )
        assert live.offer(1, id="n3") is None
        assert live.progress.offered == 111


def test_a_study_that_bought_copies_opens_but_is_neither_extended_nor_replayed(cli, tmp_path):
    folder = shutil.copytree(STORED / "study-1-copies", tmp_path / "old")
    before = [(folder / name).read_bytes() for name in ("study.json", "runs.jsonl")]
    assert len(Results.load(folder).frame()) == 6
    shown = cli("run old --jobs 1").stdout
    assert shown.startswith("These runs were made by release 0.1.0")
    assert "distinct rows" not in shown
    for line in ("run old --runs 4 --jobs 1", "replay old --agent pool"):
        assert "release 0.1.0" in cli(line, status=2).stderr
    assert before == [(folder / name).read_bytes() for name in ("study.json", "runs.jsonl")]


def test_a_study_that_no_fix_touches_replays_but_is_not_extended(cli, tmp_path):
    folder = shutil.copytree(STORED / "study-1-unchanged", tmp_path / "old")
    before = (folder / "runs.jsonl").read_bytes()
    assert "Run 1 of pool: finished" in cli("replay old --run 1 --agent pool").stdout
    assert "run 0 of swap now gives" in cli("replay old --run 0 --agent swap", status=2).stderr
    for line in ("run old", "run theorem12 --agents pool,swap -m 20 -q 2 --out old"):
        assert "cannot be extended" in cli(line, "--runs", 5, "--jobs", 1, status=2).stderr
    assert (folder / "runs.jsonl").read_bytes() == before


def test_a_study_whose_data_is_gone_still_shows(cli, tmp_path):
    shutil.copytree(STORED / "study-1", tmp_path / "old")
    assert "Means over 2 runs" in cli("run old --detail").stdout
    assert "frontier.png" in cli("plot old").stdout
