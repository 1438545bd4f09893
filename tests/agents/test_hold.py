"""Lag and hold: what they cost, and what each driver enforces. Their laws are in test_contract."""

import tracemalloc
from itertools import count, islice

import numpy as np
import pytest

from poolstream.agents import (
    Await,
    Held,
    Live,
    Observe,
    Pool,
    ProtocolError,
    QuantileFilter,
    Recall,
    Select,
    Swap,
    UtilityRule,
)
from poolstream.sim import Oracle, Poisson, analyse, simulate
from poolstream.sim.demo import highest, uniform
from tests.agents.test_costs import ADAPTIVE
from tests.drivers import elements, feed_timed
from tests.problems import is_near
from tests.sim.test_world import scripted

TEAM = Oracle(3, 40.0, 0.5)


def test_a_plain_rule_sees_only_the_answered_history_and_annotators_stay_busy():
    seen = []

    def fit(history):
        seen.append(len(history))
        return lambda xs: xs

    lagging = simulate(Pool(UtilityRule(fit), 10, 6, lag=3), uniform, oracle=Oracle(3, 100.0))
    assert seen == [0, 0, 0, 1, 2, 3]
    assert lagging.duration == 10 + 200


def selecting(position):
    def steps():
        yield Observe(10)
        yield Select(position)

    return scripted(steps)


def test_the_port_lets_an_element_be_selected_only_while_it_is_held():
    run = simulate(selecting(6), uniform, hold=3)
    assert analyse(run.trace).ages == [3]
    with pytest.raises(ProtocolError, match="too late"):
        simulate(selecting(5), uniform, hold=3)
    with pytest.raises(ProtocolError):
        simulate(selecting(10), uniform, hold=3)


def test_an_element_that_went_by_unwatched_is_held_too():
    found = []

    def steps():
        yield Observe()
        yield Await([(yield Select())])
        found.extend([(yield Held()), (yield Recall(2)).index.tolist()])
        yield Select(8)

    simulate(scripted(steps), uniform, oracle=Oracle(1, 9.5), hold=3)
    assert found == [range(7, 10), [8, 9]]


def test_memory_follows_the_hold_and_not_the_stream():
    def peak(length):
        def steps():
            yield Observe(where=lambda block: block.index >= length)
            yield Select(length - 900)

        tracemalloc.start()
        simulate(scripted(steps), uniform, hold=1000, max_elements=10**8)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(8_000_000) < 1.5 * peak(1_000_000)


@pytest.mark.parametrize("kind", [Swap, QuantileFilter])
def test_no_pick_is_older_than_the_hold_and_a_hold_saves_time(kind):
    def runs(hold):
        world = {"arrivals": Poisson(1), "oracle": Oracle(1, 30.0, 0.5), "hold": hold}
        return [simulate(kind(ADAPTIVE, 60, 5), uniform, seed=s, **world) for s in range(60)]

    held, plain = runs(80), runs(0)
    assert 40 < max(age for run in held for age in analyse(run.trace).ages) <= 80
    assert np.median([r.duration for r in held]) < 0.9 * np.median([r.duration for r in plain])


@pytest.mark.parametrize("lag", [1, 4])
@pytest.mark.parametrize("hold", [0, 10, 35, 1e9])
@pytest.mark.slow
def test_elements_and_time_lie_within_the_theory(lag, hold):
    agent = Swap(ADAPTIVE, 40, 8, lag=lag)
    world = {"arrivals": Poisson(1), "oracle": TEAM, "hold": hold}
    runs = [simulate(agent, uniform, seed=seed, **world) for seed in range(200)]
    least, most = agent.seconds(1, 40, 3, hold)
    seconds, observed = ([getattr(run, name) for run in runs] for name in ("duration", "observed"))
    if hold == 1e9:
        assert set(observed) == {40}
        assert lag > 1 or is_near(seconds, least)
    elif (lag, hold) == (1, 0):
        assert least == most == 40 * 9 + 8 * 40
        assert is_near(seconds, least)
    else:
        assert least < np.mean(seconds) < most
    if hold:
        assert np.mean(observed) < agent.cost_with_hold(hold).observed
    assert agent.cost_with_hold(np.inf) == (40, 8, "exactly")


def test_live_picks_of_held_elements_are_announced_in_the_call_that_makes_them():
    picks = []
    live = Live(Swap(highest, 4, 3, lag=2), hold=10, on_select=picks.append)
    assert [live.offer(x, time=t) for t, x in enumerate([0.2, 0.9, 0.5, 0.1])] == [None] * 4
    assert [pick.x for pick in picks] == [0.9, 0.5]
    live.respond(1, "a", time=4)
    assert live.open_tickets == {2: 0.5, 3: 0.2} == {pick.ticket: pick.x for pick in picks[1:]}


@pytest.mark.parametrize("hold", [4, 15])
def test_held_elements_survive_a_restart_at_every_step(hold, tmp_path):
    agent, pairs = Swap(ADAPTIVE, 12, 5, lag=2), list(islice(elements(uniform, 3), 600))

    def run(reopen):
        live = reopen(None)
        for time, (x, _) in enumerate(pairs):
            live.offer(x, time=time)
            if time % 7 == 0 and live.open_tickets:
                (live := reopen(live)).respond(min(live.open_tickets), 1)
            if (live := reopen(live)).done:
                break
        return [selection.position for selection in live.selections]

    def from_file(live):
        if live:
            live.close()
        return Live(agent, journal=tmp_path / "job", hold=hold, on_drift=None)

    steady = run(lambda live: live or Live(agent, hold=hold, on_drift=None))
    assert len(steady) == 5
    assert run(from_file) == steady


def test_a_journal_keeps_only_what_is_held(tmp_path):
    def size(name, length):
        with Live(Swap(highest, 5, 2), journal=tmp_path / name, hold=50, on_warning=None) as live:
            arrivals = islice(zip(count(), elements(uniform, 0)), length)
            feed_timed(live, arrivals, delay=lambda: np.inf)
        return sum(path.stat().st_size for path in tmp_path.glob(f"{name}*"))

    assert size("long", 10_000) < size("short", 1000) + 20_000
