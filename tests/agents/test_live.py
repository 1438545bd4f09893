import inspect
import queue
import threading
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from poolstream.agents import (
    DriftWarning,
    First,
    InputError,
    Live,
    Lookahead,
    Pool,
    RuleError,
    Secretary,
    Swap,
    UtilityRule,
)
from poolstream.sim import Oracle, simulate
from poolstream.sim.demo import highest, uniform
from tests.conftest import python
from tests.drivers import elements, feed
from tests.problems import LEVEL


def test_importing_it_loads_only_numpy():
    code = """
import sys
before = set(sys.modules)
from poolstream.agents import Live
print(*sorted({m.split(".")[0] for m in set(sys.modules) - before} - sys.stdlib_module_names))
"""
    loaded = {name for name in python(code).split() if not name.startswith(("_", "cython"))}
    assert loaded - {"poolstream"} == {"numpy"}


@pytest.mark.parametrize("kind", [Pool, Lookahead])
def test_agents_that_need_storage_or_foresight_are_refused(kind):
    with pytest.raises(InputError, match="use swap"):
        Live(kind(highest, 5, 2))


def test_unknown_and_repeated_tickets_are_refused_and_change_nothing():
    live = Live(First(highest, 2, 2))
    assert [live.offer(0.1), live.offer(0.2), live.offer(0.3)] == [1, 2, None]
    live.respond(2, "b")
    for ticket, message in ((2, "already"), (3, "unknown"), (None, "unknown"), (True, "unknown")):
        with pytest.raises(InputError, match=message):
            live.respond(ticket, "x")
    assert (live.done, live.open_tickets) == (False, {1: 0.1})
    live.respond(1, "a")
    assert (live.done, live.output) == (True, [(0.1, "a"), (0.2, "b")])


def test_elements_that_come_while_a_label_is_out_are_missed_as_in_the_simulator():
    agent = Swap(highest, 10, 3)
    run, live, due = simulate(agent, uniform, oracle=Oracle(label_time=4)), Live(agent), {}
    for position, (x, y) in enumerate(elements(uniform, 0)):
        if position in due:
            live.respond(*due[position])
        if live.done:
            break
        if ticket := live.offer(x):
            due[position + 4] = ticket, y
    assert (live.output, live.progress.missed) == (run.output, run.missed)


def test_a_block_gives_the_picks_of_single_offers():
    agent, xs = Swap(highest, 20, 4, batch=4), np.random.default_rng(0).random(500)
    single, blocks = Live(agent), Live(agent)
    expected = {i: ticket for i, x in enumerate(xs) if (ticket := single.offer(x))}
    found = {
        s + i: t for s in range(0, 500, 7) for i, t in blocks.offer_many(xs[s : s + 7]).items()
    }
    assert len(expected) == 4
    assert (found, blocks.progress.missed) == (expected, single.progress.missed)
    assert blocks.offer_many([]) == {}


@pytest.mark.parametrize(
    ("agent", "drift"),
    [
        (Swap(highest, 3, 2), -1),
        (Swap(highest, 3, 2, patience=7), -1),
        (Secretary(highest, 3, 2), 1),
    ],
)
@pytest.mark.slow
def test_single_offers_and_blocks_of_one_have_the_same_counts_alarms_and_times(agent, drift):
    drifting = [0.1, 0.3, 0.2, *(drift * np.arange(1, 13_001) + np.random.default_rng(0).random())]

    def story(offer):
        told, heard = [], []
        live = Live(agent, on_drift=lambda text: heard.append((len(told), text)))
        for n, x in enumerate(drifting):
            if ticket := offer(live, float(x), n - 3 * (n % 2)):
                live.respond(ticket, 0)
            told.append((ticket, live.progress.observed, live.progress.elements_left))
        return told, heard, [(t.position, t.time) for t in live.selections], live.notes

    singly = story(lambda live, x, at: live.offer(x, time=at))
    assert singly == story(lambda live, x, at: live.offer_many([x], time=at).get(0))
    assert singly[1], "no alarm sounded"


def test_responses_may_come_from_other_threads():
    live = Live(Swap(highest, 30, 12, batch=3), on_drift=None, on_warning=None)
    tickets = queue.Queue()

    def annotate():
        while (job := tickets.get()) is not None:
            live.respond(*job)

    annotators = [threading.Thread(target=annotate) for _ in range(3)]
    for thread in annotators:
        thread.start()
    for x, _ in islice(elements(uniform, 0), 5_000_000):
        if ticket := live.offer(x):
            tickets.put((ticket, -x))
        if live.done:
            break
    for _ in annotators:
        tickets.put(None)
    for thread in annotators:
        thread.join()
    assert len(live.output) == 12
    assert all(y == -x for x, y in live.output)


FORMS = {
    "number": (lambda v: v, lambda xs: xs),
    "array": (lambda v: np.array([v, 1.0]), lambda xs: xs[:, 0]),
    "list": (lambda v: [v, 1], lambda xs: xs[:, 0]),
    "dict": (lambda v: {"v": v, "k": "a"}, lambda xs: [x["v"] for x in xs]),
    "row": (lambda v: pd.Series({"v": v, "k": "a"}), lambda xs: [x["v"] for x in xs]),
    "mixed": (lambda v: (v, *["a"] * int(1 + 3 * v)), lambda xs: [x[0] for x in xs]),
    "dated": (
        lambda v: {"v": v, "on": pd.Timestamp(1), "off": pd.NaT},
        lambda xs: [x["v"] * x["on"].nanosecond for x in xs],
    ),
    "text": (lambda v: f"is {v}", lambda xs: [float(x[3:]) for x in xs]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_element_gives_the_same_picks_and_survives_the_journal(form, tmp_path):
    wrap, score = FORMS[form]
    agent = Swap(UtilityRule(lambda history: score), 8, 3)
    with Live(agent, journal=tmp_path / "j") as live:
        feed(live, ((wrap(x), y) for x, y in elements(uniform, 0)))
    expected = [
        event.element for event in simulate(Swap(highest, 8, 3), uniform).trace.of("select")
    ]
    assert [selection.position for selection in live.selections] == expected
    with Live(agent, journal=tmp_path / "j") as again:
        assert repr(again.output) == repr(live.output)


@pytest.mark.parametrize("form", ["array", "dict"])
def test_a_reused_buffer_does_not_change_the_pool(form):
    score = (lambda xs: xs[:, 0]) if form == "array" else (lambda xs: [x["v"][0] for x in xs])
    buffer = np.zeros(1)

    def positions(array):
        live = Live(Swap(UtilityRule(lambda history: score), 8, 4))
        for buffer[0] in np.random.default_rng(0).random(400):
            if ticket := live.offer(array() if form == "array" else {"v": array()}):
                live.respond(ticket, 0)
        assert live.done
        return [ticket.position for ticket in live.selections]

    assert positions(lambda: buffer) == positions(buffer.copy)


@pytest.mark.parametrize("bad", [float("nan"), "word", [1.0, 2.0]])
@pytest.mark.parametrize("when", [0, 3, 9])
def test_a_bad_element_is_refused_and_costs_nothing_else(bad, when):
    agent, pairs = Swap(highest, 8, 3), elements(uniform, 0)
    live = feed(Live(agent), islice(pairs, when))
    with pytest.raises((InputError, RuleError)):
        live.offer(bad)
    assert feed(live, pairs).output == simulate(agent, uniform).output


def test_a_block_that_fails_half_way_says_how_far_it_got(tmp_path):
    with Live(Swap(highest, 3, 2, batch=2), journal=tmp_path / "j") as live:
        live.offer_many([0.1, 0.2, 0.3])
        with pytest.raises(RuleError) as refusal:
            live.offer_many([0.9, 0.0, np.nan, 0.8])
    assert "first 2 elements were taken" in refusal.value.__notes__[0]
    with Live(live.agent, journal=tmp_path / "j") as again:
        assert (again.progress.offered, again.open_tickets) == (5, {1: 0.9})


def test_a_field_cannot_turn_from_numbers_to_text():
    live = Live(First(UtilityRule(lambda h: lambda xs: np.zeros(len(xs))), 5, 5))
    live.offer({"age": 3})
    with pytest.raises(InputError, match="'age' is 'three'"):
        live.offer({"age": "three"})


def test_an_implausible_wait_warns_once_and_names_patience():
    live = Live(Swap(highest, 10, 2), wait_forever=True)
    with pytest.warns(DriftWarning, match="patience") as warned:
        feed(live, ((-x, None) for x in range(1000)))
    assert [warning.filename for warning in warned] == [inspect.getfile(feed)]


@pytest.mark.slow
def test_an_iid_stream_raises_the_alarm_in_about_one_run_of_a_hundred():
    alarms = []
    for seed in range(2000):
        live = Live(Swap(highest, 5, 2), seed, wait_forever=True, on_drift=alarms.append)
        feed(live, elements(uniform, seed))
    assert stats.binomtest(len(alarms), 2000, 0.01).pvalue > LEVEL  # None at all gives 4e-9.


@pytest.mark.parametrize(("batch", "expected"), [(1, [40, 36, 30, 30]), (2, [30, 26, 20, 45])])
def test_only_a_batchs_expected_wait_grows_while_nothing_comes(batch, expected):
    live = Live(Swap(highest, 10, 3, batch), on_drift=None)
    left = [live.progress.elements_left]
    for block in (np.arange(4.0), np.arange(6.0), -np.ones(25)):
        live.offer_many(block)
        left.append(live.progress.elements_left)
    assert left == expected
    assert live.progress.seconds_left > 0
