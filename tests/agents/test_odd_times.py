"""Wrong clock readings, downtime, and picks of held elements that nobody takes."""

import time
from collections import Counter

import numpy as np
import pytest

from poolstream.agents import First, InputError, Live, LiveWarning, QuantileFilter, Swap
from poolstream.sim.demo import highest

START = 1_800_000_000
YEAR = 365 * 86400


def picks_by_period(agent, error_at, monkeypatch, clock, journal=None):
    """Ten periods of 200 elements. `error_at(n)` is added to the n-th reading."""
    heard = []
    picks = Counter()
    options = {"period": 200, "expire": 50, "on_drift": None, "on_warning": heard.append}
    live = Live(agent, journal=journal, **options)
    for n, x in enumerate(np.random.default_rng(0).random(2000)):
        reading = START + n + error_at(n)
        monkeypatch.setattr(time, "time", lambda reading=reading: reading)
        if ticket := live.offer(x, time=reading if clock == "caller" else None):
            picks[n // 200] += 1
            live.respond(ticket, 0)
        if journal and error_at(n):
            live.close()
            live = Live(agent, journal=journal, **options)
    live.close()
    return [picks[period] for period in range(10)], " ".join(heard)


@pytest.mark.parametrize("clock", ["caller", "machine"])
@pytest.mark.parametrize("wrong", [[0], [450], range(450, 470)], ids=["first", "one", "twenty"])
@pytest.mark.parametrize("agent", [First(highest, 6, 2), QuantileFilter(highest, 6, 2)])
def test_times_a_year_ahead_freeze_nothing_and_are_reported(agent, wrong, clock, monkeypatch):
    picks, heard = picks_by_period(agent, lambda n: YEAR * (n in wrong), monkeypatch, clock)
    assert picks[3:] == [2] * 7
    assert "set back" in heard


def test_a_journal_that_ends_on_a_wrong_time_goes_on(monkeypatch, tmp_path):
    agent = First(highest, 6, 2)
    picks, _ = picks_by_period(
        agent, lambda n: YEAR * (n == 450), monkeypatch, "caller", tmp_path / "j"
    )
    assert picks[3:] == [2] * 7


def test_one_time_far_behind_changes_nothing(monkeypatch):
    agent = First(highest, 6, 2)
    picks, _ = picks_by_period(agent, lambda n: -YEAR * (n == 450), monkeypatch, "caller")
    assert picks == [2] * 10


def test_real_downtime_renews_the_budget_at_once(monkeypatch):
    agent = First(highest, 6, 2)
    picks, heard = picks_by_period(agent, lambda n: YEAR * (n >= 450), monkeypatch, "machine")
    assert picks == [2, 2, 4, *[2] * 7]
    assert heard == "157,679 periods went by without an element or a pick"


def test_a_ticket_from_a_wrong_time_still_expires():
    live = Live(First(highest, 5, 2), expire=10, on_warning=None)
    live.offer(0.1, time=START + YEAR)
    live.offer(0.2, time=START)
    live.poll(time=START + 11)
    assert [ticket.state for ticket in live.selections] == ["expired", "expired"]


def test_an_odd_time_keeps_no_element_held():
    live = Live(Swap(highest, 500, 2), hold=10)
    live.offer(0.5, time=START)
    with pytest.raises(InputError, match="milliseconds"):
        live.offer(0.5, time=START * 1000)
    live.offer(0.5, time=START + YEAR)
    with pytest.warns(LiveWarning, match="set back"):
        [live.offer(0.5, time=START + n) for n in range(100)]
    assert len(live.held) == 11


@pytest.mark.parametrize("clock", ["caller", "machine"])
def test_after_downtime_an_imported_label_picks_no_element_that_is_gone(clock, cli, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: START)
    options = {"journal": "j", "hold": 120}
    with Live(Swap(highest, 3, 2), **options) as live:
        live.offer_many([0.2, 0.9, 0.5], time=START if clock == "caller" else None)
    with open("back.csv", "w") as sheet:
        sheet.write("ticket,label\n1,yes\n")
    cli("label j back.csv")
    monkeypatch.setattr(time, "time", lambda: START + 3 * 86400)
    with Live(live.agent, **options) as live:
        assert [(ticket.x, ticket.y) for ticket in live.selections] == [(0.9, "yes")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("hold", [0, 3, 100])
@pytest.mark.parametrize("lag", [1, 3])
def test_the_manuals_loop_sees_every_pick_once(hold, lag):
    live = Live(Swap(highest, 10, 5, lag=lag), hold=hold, on_drift=None)
    seen = []
    for n, x in enumerate(np.random.default_rng(0).random(2000)):
        live.offer(x, time=n)
        for pick in live.new_picks():
            seen.append(pick.ticket)
            live.respond(pick.ticket, pick.x > 0.5)
    assert (seen, live.done) == ([1, 2, 3, 4, 5], True)


def test_the_manuals_loop_gets_the_open_tickets_after_a_restart(tmp_path):
    with Live(First(highest, 5, 3), journal=tmp_path / "j") as live:
        live.offer_many([0.1, 0.2])
        live.respond(1, "a")
    with Live(live.agent, journal=tmp_path / "j") as live:
        live.offer(0.3)
        assert [pick.ticket for pick in live.new_picks()] == [2, 3]


def test_a_pick_that_nobody_has_taken_is_reported_at_the_next_offer():
    live = Live(Swap(highest, 3, 2), hold=120)
    assert [live.offer(x) for x in (0.2, 0.9, 0.5)] == [None] * 3
    with pytest.warns(LiveWarning, match=r"tickets \[1\].*new_picks"):
        live.offer(0.1)
