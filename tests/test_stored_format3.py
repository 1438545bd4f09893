"""Journals of format 3 open whole, and go on."""

import json
import shutil

import pytest

from poolstream.agents import Live, Paced, Swap, read_journal
from tests import stored_jobs as jobs
from tests.conftest import ROOT

STORED = ROOT / "tests" / "stored" / "journals-3"
SHOWN = json.loads((STORED / "shown.json").read_text())


@pytest.mark.parametrize("agent", [Paced(jobs.UTILITY, 100, 4), Swap(jobs.UTILITY, 6, 4)])
def test_a_journal_opens_whole_and_goes_on(agent, tmp_path):
    shown = SHOWN[agent.name]
    path = shutil.copy(STORED / f"{agent.name}.journal", tmp_path)
    stored = read_journal(path)
    assert (stored.version, jobs.summary(stored.tickets)) == (3, shown["tickets"])
    assert sum(period.picks for period in stored.periods()) == len(shown["tickets"])
    with Live(agent, journal=path, **jobs.live_options(agent.name)) as live:
        assert live.progress.offered == shown["offered"]
        while live.progress.offered < 200:
            jobs.step(live)
    tickets = jobs.summary(read_journal(path).tickets)
    assert len(tickets) == len(shown["end"])
    same = len(shown["tickets"]) if agent.name == "paced" else None  # Its pace is set otherwise.
    assert tickets[:same] == shown["end"][:same]
