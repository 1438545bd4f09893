"""A live run over weeks: periods, the states of tickets, ids, the model, and long waits."""

import pickle
import threading
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import BayesianRidge, LogisticRegression

from poolstream.agents import (
    NO_LABEL,
    Agent,
    DriftWarning,
    First,
    General,
    InputError,
    JournalError,
    Live,
    LiveWarning,
    NoWait,
    Observe,
    PoolstreamError,
    QuantileFilter,
    Secretary,
    Select,
    Swap,
    UtilityRule,
    read_journal,
    theory,
)
from poolstream.agents.protocol import Notes
from poolstream.agents.rules import Learner, Spread, Standardise, Uncertainty
from poolstream.sim import Table, simulate
from poolstream.sim.demo import highest, uniform
from tests.drivers import elements, feed
from tests.problems import LEVEL, RANDOMISED, TIED, p_value

ANY = UtilityRule(lambda history: lambda xs: np.zeros(len(xs)))


def spy():
    """A rule, and the labels that each of its fits was given."""
    seen = []

    def fit(history):
        seen.append([y for _, y in history])
        return lambda xs: xs

    return UtilityRule(fit), seen


def until_pick(live, time=None, seed=0):
    rng = np.random.default_rng([seed, live.progress.offered])
    return next(t for x in rng.random(10_000) if (t := live.offer(x, time=time)))


@pytest.mark.parametrize("hold", [0, 25])
@pytest.mark.parametrize(
    "agent",
    [
        Swap(highest, 8, 4),
        Swap(highest, 8, 4, lag=3),
        QuantileFilter(highest, 20, 4),
        First(highest, 8, 4),
    ],
    ids=["swap", "lag", "quantile", "first"],
)
def test_the_budget_renews_and_is_never_exceeded(agent, hold):
    rng, picked = np.random.default_rng(0), Counter()
    live = Live(
        agent,
        period=150,
        expire=20,
        hold=hold,
        on_drift=None,
        on_select=lambda _: picked.update([now // 150]),
    )
    for now in [*range(1500), *range(3000, 3300)]:
        live.offer(rng.random(), time=now)
        for ticket in live.open_tickets:
            if ticket % 5 and rng.random() < 0.3:
                live.respond(ticket, 1)
    assert (len(picked), max(picked.values()), live.done) == (12, 4, False)
    assert {ticket.state for ticket in live.selections[4:-4:5]} == {"expired"}


def test_a_later_period_has_the_pools_law_given_its_history():
    def output(seed):
        live, pairs = (
            Live(Swap(rule, 4, 2), seed, period=1, wait_forever=True, on_drift=None),
            elements(TIED.stream, seed),
        )
        for time in (0, 1):
            for x, y in pairs:
                if ticket := live.offer(x, time=time):
                    live.respond(ticket, y)
                if not live.progress.left:
                    break
        return live.output[2:]

    rule = UtilityRule(lambda history: TIED.fit(history[2:] if len(history) >= 2 else history))
    assert p_value(TIED.law(4, 2), map(output, range(600))) > LEVEL


def test_a_period_starts_from_all_labels_without_waiting_for_those_still_out():
    rule, seen = spy()
    live = Live(Swap(rule, 5, 3), period=10, known=[(0.5, "old")], on_drift=None)
    live.respond(until_pick(live, 0), "a")
    late = until_pick(live, 1)
    third = until_pick(live, 10)
    assert seen[-1] == ["old", "a"]
    live.respond(late, "late")
    live.correct(1, "A")
    live.respond(third, "c")
    assert seen[-1] == ["old", "A", "c"]
    until_pick(live, 20)
    assert seen[-1] == ["old", "A", "late", "c"]


def test_a_restart_gives_a_period_no_more_budget(tmp_path):
    for rule, budget, made in ((highest, 2, 2), (highest, 2, 2), (ANY, 3, 3), (ANY, 1, 3)):
        with Live(First(rule, 5, budget), journal=tmp_path / "j", period=10) as live:
            for x in np.random.default_rng(budget).random(9):
                if ticket := live.offer(x, time=5):
                    live.respond(ticket, 0)
            assert len(live.selections) == made
    with pytest.raises(JournalError, match="period=10"):
        Live(live.agent, journal=tmp_path / "j")


def test_no_agent_can_exceed_a_periods_budget():
    @dataclass(frozen=True)
    class Greedy(Agent):
        def start(self, rng):
            while True:
                yield Observe()
                yield Select(tentative=True)

    live = Live(Greedy(highest, 5, 2), period=10)
    assert [live.offer(0.5, time=t) for t in (0, 1, 2, 3, 10)] == [1, 2, None, None, 3]
    with pytest.raises(InputError, match="period's budget"):
        Live(NoWait(highest, 5, 2), period=10)


def test_bad_times_are_refused_or_reported():
    live = Live(First(highest, 5, 2), period=60)
    for time in (1.8e12, np.nan, "noon", 10**400):
        with pytest.raises(InputError, match="seconds"):
            live.offer(0.5, time=time)
    live.offer(0.5, time=9000)
    with pytest.raises(InputError, match="no time"):
        live.offer(0.5)
    with pytest.warns(LiveWarning, match="set back"):
        live.offer(0.6, time=5)


def test_a_finished_run_can_be_given_more_budget(tmp_path):
    (rule, seen), pairs = spy(), elements(uniform, 0)
    with Live(Swap(rule, 5, 2), journal=tmp_path / "j", on_drift=None) as live:
        first = feed(live, pairs).output
        live.extend(7)  # More than a pool holds.
        assert not live.done
    with Live(live.agent, journal=tmp_path / "j", on_drift=None) as live:
        assert (len(feed(live, pairs).output), live.output[:2], len(seen[-1])) == (9, first, 8)
    with Live(Swap(rule, 5, 3), journal=tmp_path / "j", on_drift=None) as live:
        assert len(feed(live, pairs).output) == 10


def test_tickets_go_through_their_states(tmp_path):
    with Live(First(highest, 9, 6), journal=tmp_path / "j", expire=10) as live:
        for time in range(6):
            live.offer(time / 10, id=f"e{time}", time=time)
        live.respond(live.ticket_of("e0"), "a")
        live.respond(2, "b")
        live.correct(2, "B")
        live.skip(3)
        live.poll(time=14)
        live.respond(4, "late")
        for refused, message in (
            (lambda: live.skip(1), "already has"),
            (lambda: live.correct(3, "c"), "is skipped"),
            (lambda: live.ticket_of("e9"), "no selected element"),
        ):
            with pytest.raises(InputError, match=message):
                refused()
    tickets = read_journal(tmp_path / "j").tickets
    assert tickets == live.selections
    assert [t.state for t in tickets] == [
        "answered",
        "corrected",
        "skipped",
        "answered",
        "expired",
        "open",
    ]
    assert live.output == [(0, "a"), (0.1, "B"), (0.3, "late")]


@pytest.mark.parametrize(
    "agent",
    [
        Swap(TIED.rule, 5, 3),
        Swap(RANDOMISED.rule, 4, 3),
        General(RANDOMISED.rule, 4, 3),
        Secretary(TIED.rule, 5, 3),
        NoWait(TIED.rule, 5, 3),
    ],
    ids=lambda agent: agent.name,
)
def test_a_skipped_ticket_holds_nothing_up(agent):
    live = Live(agent, on_drift=None)
    for x, y in islice(elements(TIED.stream, 0), 5000):
        if ticket := live.offer(x):
            live.skip(ticket) if ticket == 1 else live.respond(ticket, y)
        if live.done:
            break
    assert (live.done, live.progress.kept) == (True, 3)
    assert len(live.labels) == len(live.selections) - 1


def test_a_correction_counts_from_the_next_fit():
    rule, seen = spy()
    live = Live(Swap(rule, 6, 4), on_drift=None)
    live.respond(until_pick(live), "wrong")
    live.correct(1, "right")
    live.respond(until_pick(live), "b")
    assert seen[-2:] == [["wrong"], ["right", "b"]]


def test_a_delivery_counts_once_even_after_a_later_correction():
    live = Live(First(highest, 2, 1))
    live.respond(live.offer(0.5), "a")
    for y, source in (("a", "v1"), (NO_LABEL, "v2"), ("b", "v3"), ("a", "v1")):
        live.deliver(1, y, source)
    assert live.output == [(0.5, "b")]


@pytest.mark.parametrize(("count", "time"), [(1001, 0), (1, 3601)])
def test_a_stall_is_reported_once(count, time):
    live = Live(Swap(highest, 5, 3))
    until_pick(live, 0)
    live.offer_many(np.zeros(1000 if time else 0), time=0)
    assert not live.progress.stalled
    with pytest.warns(LiveWarning, match=r"stalled.*tickets \[1\]") as warned:
        [live.offer_many(np.zeros(count), time=time) for _ in range(3)]
    progress = live.progress
    assert (len(warned), progress.stalled, progress.waiting_for, progress.seconds_left) == (
        1,
        True,
        (1,),
        None,
    )
    live.skip(1)
    assert not live.progress.stalled


def test_an_id_that_comes_twice_counts_once_across_restarts(tmp_path):
    agent, xs = Swap(highest, 10, 4, batch=4), np.random.default_rng(0).random(300)
    steady = Live(agent)
    steady.offer_many(xs, ids=range(300))
    for start in range(0, 300, 50):
        with Live(agent, journal=tmp_path / "j") as live:
            ids = [i for i in range(max(start - 30, 0), start + 50) for _ in (0, 1)]
            for offset, ticket in live.offer_many(xs[ids], ids=ids).items():
                assert live.ticket_of(ids[offset]) == ticket
            assert live.offer(1.0, id=str(start)) is None
    assert (live.selections, live.progress.offered) == (steady.selections, 300)
    assert [ticket.id for ticket in live.selections] == [t.position for t in steady.selections]


def test_only_recent_and_selected_ids_are_kept(monkeypatch):
    monkeypatch.setattr("poolstream.agents.live.run.REMEMBERED", 5)
    live, ids = Live(First(highest, 2, 1)), [uuid.UUID(int=n) for n in range(20)]
    for id in [*ids, ids[0], ids[17], ids[3]]:
        live.offer(0.5, id=id)
    assert live.progress.offered == 21


def test_by_default_a_wait_relaxes_where_one_iid_run_in_a_million_would():
    live, limit = Live(Swap(highest, 10, 2)), theory.swap_longest_wait(10, 2, chance=1e-6)
    with pytest.warns(DriftWarning, match="drifted"):
        live.offer_many(-np.arange(10.0 + limit - 1))
    assert not live.notes
    with pytest.warns(DriftWarning, match="not exact"):
        live.offer(-1000.0)
    with pytest.warns(DriftWarning):
        feed(live, ((-x, None) for x in range(1001, 9000)))
    assert (live.done, live.notes) == (True, [Notes.RELAXED])


def test_an_agent_that_cannot_relax_takes_a_new_pool():
    live = Live(Secretary(highest, 3, 2), on_drift=None)
    feed(live, [(x, 0) for x in (0.1, 0.3, 0.2)])
    assert live.progress.kept == 1
    rising = 1 + np.random.default_rng(0).random(30_000)  # None of it loses to the first pick.
    for block in rising.reshape(-1, 100):
        live.offer_many(block)
        for ticket in live.open_tickets:
            live.respond(ticket, 0)
    assert (live.done, live.notes) == (True, [Notes.OVERDUE])


def test_the_model_is_a_plain_fit_to_the_labels_so_far_and_pickles():
    rng = np.random.default_rng(0)
    xs = rng.normal(size=(900, 3))
    ys, known = np.where(xs[:, 0] > 0, "up", "down"), [(xs[0], "up")]
    live = Live(Swap(Uncertainty(LogisticRegression()), 12, 8), known=known)
    assert live.model is None
    feed(live, zip(xs[1:], ys[1:].tolist(), strict=True))
    before = live.model.probabilities(xs)
    live.correct(2, "sideways")
    plain = LogisticRegression().fit(
        *map(list, zip(*known, *((t.x, t.y) for t in live.selections), strict=True))
    )
    model = pickle.loads(pickle.dumps(live.model))
    assert np.allclose(model.probabilities(xs), plain.predict_proba(xs))
    assert before.shape == (900, 2)
    with pytest.raises(InputError, match="no model"):
        _ = Live(Swap(highest, 5, 2)).model


class Gate:
    """A rule whose fits wait until they are let through, once it is shut."""

    def __init__(self):
        self.entered, self.open = threading.Event(), threading.Event()
        self.open.set()
        self.rule = UtilityRule(self.fit)

    def fit(self, history):
        if not self.open.is_set():
            self.entered.set()
            assert self.open.wait(20)
        return lambda xs: xs


def test_a_refit_holds_up_no_offer_and_the_journal_replays_it(tmp_path):
    gate = Gate()
    with Live(Swap(gate.rule, 5, 3), journal=tmp_path / "j", on_drift=None) as live:
        ticket = until_pick(live)
        gate.open.clear()
        thread = threading.Thread(target=live.respond, args=(ticket, "a"))
        thread.start()
        assert gate.entered.wait(20)
        assert (live.offer_many(np.ones(7)), live.progress.missed) == ({}, 7)
        live.correct(ticket, "b")
        gate.open.set()
        thread.join()
        until_pick(live)
    with Live(live.agent, journal=tmp_path / "j") as again:
        assert (again.progress.missed, again.selections, again.notes) == (7, live.selections, [])


def test_in_the_background_no_fit_runs_in_an_offer(tmp_path):
    gate = Gate()
    agent, terms = Swap(gate.rule, 5, 3, lag=2), {"journal": tmp_path / "j", "on_drift": None}
    with Live(agent, background=True, **terms) as live:
        gate.open.clear()
        live.offer_many([0.1, 0.5, 0.3, 0.2, 0.4])
        assert gate.entered.wait(20)
        assert (live.offer(0.9), live.progress.missed) == (None, 1)
        gate.open.set()
        live.wait_for_fits()
        assert live.offer(0.9) == 1
        live.wait_for_fits()
        assert live.offer(0.8) == 2
    with Live(agent, **terms) as again:
        assert (again.progress.missed, again.selections, again.notes) == (1, live.selections, [])


def test_reading_a_run_in_the_middle_of_a_change_disturbs_nothing(tmp_path):
    def fit(history):
        for run in runs:
            with ThreadPoolExecutor() as other:
                other.submit(lambda run=run: (run.name, run.fields)).result(20)
            assert run.progress.selected == len(history)
        return lambda xs: xs

    runs, expected = [], simulate(Swap(highest, 5, 3), uniform).output
    with Live(Swap(UtilityRule(fit), 5, 3), journal=tmp_path / "j") as live:
        runs.append(live)
        assert feed(live, elements(uniform, 0)).output == expected
    assert read_journal(tmp_path / "j").tickets == live.selections


def test_a_callback_that_raises_loses_no_pick():
    def refuse(ticket):
        if ticket.ticket == 1:
            raise ConnectionError

    live = Live(Swap(highest, 3, 2, lag=2), hold=9, on_select=refuse)
    with pytest.raises(ConnectionError):
        live.offer_many([0.1, 0.3, 0.2], time=0)
    assert live.open_tickets == {1: 0.3, 2: 0.2}


def test_a_background_fit_that_fails_stops_the_run():
    live = Live(Swap(UtilityRule(lambda h: 1 / 0 if h else lambda xs: xs), 2, 2), background=True)
    live.offer_many([0.1, 0.2])
    live.wait_for_fits()
    live.respond(live.offer(0.3), "a")
    live.wait_for_fits()
    with pytest.raises(PoolstreamError, match="ZeroDivisionError"):
        live.offer(0.1)


def nested(depth, wrap):
    value = 1
    for _ in range(depth):
        value = wrap(value)
    return value


@pytest.mark.parametrize(
    "bad",
    [nested(200, lambda v: {"a": v}), {"a": nested(900, lambda v: [v])}, {"a": 10**400}],
    ids=["dicts", "lists", "digits"],
)
def test_what_would_lock_a_journal_is_refused_as_element_or_label(bad, tmp_path):
    with Live(First(ANY, 3, 2), journal=tmp_path / "j") as live:
        for give in (live.offer, lambda y: live.respond(live.offer({"a": 1}), y)):
            with pytest.raises(InputError, match=r"nested|too large"):
                give(bad)
    assert len(read_journal(tmp_path / "j").tickets) == 1


def test_a_renamed_field_is_refused_but_a_missing_one_and_new_words_are_not(tmp_path):
    with Live(Swap(ANY, 50, 2), journal=tmp_path / "j") as live:
        live.offer_many([{"age": n, "town": "a"} for n in range(4)])
    with Live(live.agent, journal=tmp_path / "j") as live:
        with pytest.raises(InputError, match=r"'Age'.*'age'.*renamed"):
            live.offer({"Age": 3, "town": "a"})
        live.offer_many([{"age": 3, "town": "a", "extra": 1}, {"age": 3}])
    Live(live.agent).offer_many([*({"the": 1, f"word{n}": 1} for n in range(9)), {"other": 1}])


def test_a_vector_of_another_length_is_refused():
    live = Live(Swap(Uncertainty(Learner(LogisticRegression(), Standardise())), 9, 3))
    live.offer({"v": [1.0, 2.0]})
    with pytest.raises(InputError, match="lists of 2 numbers"):
        live.offer({"v": [1.0]})


@pytest.mark.parametrize("odd", ["a title", {"age": "years"}])
def test_an_element_unlike_the_first_is_always_refused_aloud(odd):
    live = Live(Swap(ANY, 5, 2))
    live.offer(odd)
    for _ in range(9):
        with pytest.raises(InputError, match="first"):
            live.offer({"age": 1})


def test_a_blank_label_closes_no_ticket():
    live = Live(First(Uncertainty(LogisticRegression()), 3, 2))
    with pytest.raises(InputError, match="blank"):
        live.respond(live.offer(0.5), " ")
    assert live.open_tickets == {1: 0.5}


def test_a_regression_runs_live_as_it_simulates():
    xs = np.random.default_rng(0).random((80, 2))
    agent, table = Swap(Spread(BayesianRidge()), 8, 4), Table(xs, xs.sum(axis=1))
    live = feed(Live(agent), elements(table, 0))
    assert [y for _, y in live.output] == [y for _, y in simulate(agent, table).output]


def test_a_hopeless_run_is_refused_without_advice_that_live_cannot_take():
    with pytest.raises(InputError, match=r"pool that fits$"):
        Live(General(highest, 100, 10))


def test_sparse_rows_and_missing_numbers_survive_the_journal(tmp_path):
    with Live(First(ANY, 3, 2), journal=tmp_path / "j") as live:
        live.respond(live.offer(sparse.csr_array([[0, 2.5, 0]])), -np.inf)
    assert read_journal(tmp_path / "j").labels == live.labels
