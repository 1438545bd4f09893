"""Elements that are offered in blocks, each with its own time, fare as they do one by one."""

import numpy as np
import pytest

from poolstream.agents import InputError, Live, Paced, QuantileFilter, Swap, read_journal
from poolstream.agents.rules import KernelBlend, Uncertainty
from poolstream.sim.demo import highest
from tests.daily import learning


def answer(live):
    """Each third label never comes."""
    for pick in live.new_picks():
        if pick.ticket % 3:
            live.respond(pick.ticket, int(pick.x > 0.5))


def summary(live):
    tickets = [(t.position, t.id, t.time, t.state, t.check) for t in live.selections]
    return tickets, live.progress.observed, live.progress.missed, live.notes


@pytest.mark.parametrize("kind", [Paced, Swap, QuantileFilter])
@pytest.mark.parametrize(
    "options",
    [{"period": 5000, "spot_checks": 0.3}, {"period": 300, "hold": 4}, {"spot_checks": 0.5}],
)
def test_picks_do_not_depend_on_how_the_stream_is_cut(kind, options, tmp_path):
    rng = np.random.default_rng(0)
    xs = rng.random(900).tolist()
    ids = [n - 3 if n % 17 == 16 else n for n in range(900)]
    times = (rng.exponential(size=900).cumsum() + 4500 - 2 * (rng.random(900) < 0.05)).tolist()
    options = {"expiry": 25, "on_warning": None, "on_drift": None, **options}
    singly = Live(kind(learning(), 30, 7), **options)
    for x, id, time in zip(xs, ids, times, strict=True):
        singly.offer(x, id=id, time=time)
        answer(singly)
    with Live(singly.agent, journal=tmp_path / "j", **options) as live:
        done = calls = 0
        while done < 900:
            done += live.offer_until_pick(xs[done:], ids=ids[done:], times=times[done:])
            calls += 1
            answer(live)
    assert len(live.selections) >= 7
    assert calls < 600 or "hold" in options
    with Live(singly.agent, journal=tmp_path / "j", **options) as reopened:
        assert summary(reopened) == summary(live) == summary(singly)


def test_a_block_stops_before_a_bad_element_which_is_then_refused_alone():
    live = Live(Swap(highest, 100, 1))
    xs = [0.1] * 9 + ["text", 0.2]
    done = 0
    while done < 9:
        done += live.offer_until_pick(xs[done:])
    with pytest.raises(InputError, match="str"):
        live.offer_until_pick(xs[done:])
    assert (done, live.progress.offered) == (9, 9)


def test_offer_many_gives_the_tickets_of_a_block_with_times():
    live = Live(Swap(highest, 2, 1), period=10, on_warning=None)
    xs = [0.1, 0.2, 0.3, 0.9, 0.1, 0.2, 0.0, 0.5]
    assert live.offer_many(xs, times=[0, 1, 2, 3, 10, 11, 12, 13]) == {2: 1, 7: 2}
    assert [ticket.time for ticket in live.selections] == [2, 13]
    with pytest.raises(InputError, match="2 elements and 1 times"):
        live.offer_many([0.1, 0.2], times=[20])


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("times", [None, [1, 2, 3]])
def test_offer_many_takes_any_data_frame(library, times, tmp_path):
    frame = pytest.importorskip(library).DataFrame({"size": [1.5, 2, 3], "colour": list("rgb")})
    with Live(Paced(Uncertainty(KernelBlend()), 99, 2), journal=tmp_path / "j") as live:
        live.offer_many(frame, ids=frame["colour"], times=times)
    assert read_journal(tmp_path / "j").sample[1] == {"size": 2, "colour": "g"}
