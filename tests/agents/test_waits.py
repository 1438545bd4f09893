"""Geometric waits: their law, their journals, and lookahead's use of them.

The law of their picks is in test_contract.
"""

import sqlite3
from contextlib import closing
from functools import partial
from itertools import islice

import numpy as np
import pytest
from scipy import integrate, stats

from poolstream.agents import InputError, Live, Lookahead, Notes, Swap, UtilityRule, theory
from poolstream.agents.errors import ProtocolError
from poolstream.agents.scoring import contest
from poolstream.scenarios.planning.forecast import largest_pool
from poolstream.sim import Foresight, Oracle, Poisson, Sampler, Table, check_causality, simulate
from poolstream.sim.demo import highest, uniform
from poolstream.sim.oracle.queue import Queue
from tests.agents import broken
from tests.agents.test_costs import ADAPTIVE, runs, waits
from tests.drivers import elements, feed
from tests.problems import LEVEL, TIED, is_near, p_value


def positions(run):
    return [event.element for event in run.trace.of("select")]


@pytest.mark.parametrize(("m", "done", "t"), [(6, 1, 9), (6, 5, 400), (100, 9, 1600), (500, 29, 7)])
def test_the_law_of_a_wait_matches_an_integral_by_scipy(m, done, t):
    mass = stats.beta(m - done + 1, done)

    def survival(x):
        return mass.pdf(x) * (1 - x / (m - done)) ** t

    expected, _ = integrate.quad(survival, 0, 1, points=[0.01, mass.mean()], epsabs=0)
    assert theory.swap_wait_survival(m, t, done) == pytest.approx(expected, rel=1e-7)
    assert theory.swap_wait_truncated_mean(m, 10**12, done) == pytest.approx(m, rel=1e-7)


def test_the_longest_wait_is_the_first_that_is_rare_enough():
    for batch in (1, 3):
        longest = theory.swap_longest_wait(50, 10, 1e-6, batch)
        bounds = [theory.patience_distance(50, 10, t, batch) for t in (longest - 1, longest)]
        assert bounds[0] > 1e-6 >= bounds[1]
        assert Swap(highest, 50, 10, batch).with_default_patience().patience == longest
    with pytest.raises(InputError, match="no round"):
        theory.swap_wait_survival(5, 1, done=5)


def test_the_law_of_a_run_has_the_moments_of_the_closed_forms():
    rng = np.random.default_rng(0)
    totals = 12 + sum(map(rng.geometric, theory.swap_chances(12, 7, rng, 200_000)))
    assert is_near(totals, theory.swap_mean(12, 7))
    assert is_near((totals - 96.0) ** 2, theory.swap_deviation(12, 7) ** 2)
    assert not is_near((totals - 96.0) ** 2, 7 * 12 * 11)


@pytest.mark.parametrize("rule", [highest, ADAPTIVE], ids=["fixed", "adaptive"])
def test_whole_runs_have_the_law_that_theory_gives(rule):
    rng = np.random.default_rng(0)
    expected = 8 + sum(map(rng.geometric, theory.swap_chances(8, 6, rng, 20_000)))
    observed = [run.observed for run in runs(Swap(rule, 8, 6), 500)]
    assert stats.ks_2samp(observed, expected).pvalue > LEVEL
    assert stats.ks_2samp(observed, 1.2 * expected).pvalue < LEVEL


def test_a_wait_tells_nothing_of_its_pick():
    results = runs(Swap(highest, 10, 1), 600)
    picks = [run.output[0][0] for run in results]
    assert stats.spearmanr(picks, [run.observed for run in results]).pvalue > LEVEL


def test_a_batch_keeps_its_own_law():
    first = [positions(run)[0] + 1 - 8 for run in runs(Swap(highest, 8, 2, batch=2), 800)]
    beyond = int(np.sum(np.array(first) > 12))
    assert stats.binomtest(beyond, 800, theory.swap_wait_survival(8, 12, batch=2)).pvalue > LEVEL
    assert stats.binomtest(beyond, 800, theory.swap_wait_survival(8, 12)).pvalue < LEVEL


@pytest.fixture
def few_contestants(monkeypatch):
    monkeypatch.setattr(theory, "contestants", partial(min, 2))
    theory.swap_longest_wait.cache_clear()
    yield
    theory.swap_longest_wait.cache_clear()


@pytest.mark.usefixtures("few_contestants")
@pytest.mark.slow
def test_a_pool_of_which_only_the_best_compete_gives_the_pools_law_and_its_own_waits():
    agent = Swap(TIED.rule, 5, 3)
    results = runs(agent, 1000, TIED.stream)
    assert p_value(TIED.law(5, 3), (run.output for run in results)) > LEVEL
    check_causality(agent, TIED.stream)
    long = int(np.sum(waits(Swap(ADAPTIVE, 30, 1), 2000)[:, 0] > 150))
    assert stats.binomtest(long, 2000, theory.swap_wait_survival(30, 150)).pvalue > LEVEL
    assert stats.binomtest(long, 2000, (29 / 30) ** 150).pvalue < LEVEL


@pytest.mark.slow
def test_the_law_of_a_run_allows_for_contestants_that_last(monkeypatch):
    """Under scores that never change, a run's waits are long or short together."""
    with monkeypatch.context() as patch:
        patch.setattr(theory, "contestants", partial(min, 12))
        lengths = [run.observed for run in runs(Swap(highest, 600, 12), 1500)]
        allowed = theory.swap_run_quantile(600, 12, 0.9)
        assert np.std(lengths) < theory.swap_deviation(600, 12)
    theory.swap_longest_wait.cache_clear()
    monkeypatch.setattr(theory, "contestants", int)
    ignored = theory.swap_run_quantile(600, 12, 0.9)
    for limit, holds in ((allowed, True), (ignored, False)):
        beyond = int(np.sum(np.array(lengths) > limit))
        assert (stats.binomtest(beyond, 1500, 0.1, "greater").pvalue > LEVEL) == holds


@pytest.mark.usefixtures("few_contestants")
def test_a_contest_changes_no_element_of_the_stream_and_cuts_no_later_one_short():
    """Each chunk has longer words than the one before."""
    drawn = []

    def draw(rng, n):
        words = np.array([f"{x:.{n // 64}f}" for x in rng.random(n)])
        drawn.append((words, words.copy()))
        return words, np.zeros(n)

    scored = set()

    def score(words):
        scored.update(words.tolist())
        return words.astype(float)

    simulate(Swap(UtilityRule(lambda history: score), 100, 20), Sampler(draw))
    assert all(np.array_equal(now, first) for now, first in drawn)
    assert scored <= {word for _, words in drawn for word in words.tolist()}


def jittery(history):
    """Its scores differ in their last bits with the size of the block."""
    centre = history[-1][0] if history else 3
    return lambda xs: -abs(xs - centre - 0.3) * (1 + 1e-12 * (len(xs) % 7))


@pytest.mark.parametrize("pool_size", [150, 1100])
@pytest.mark.parametrize("skips_copies", [False, True])
@pytest.mark.parametrize("values", [3, 10**9])
def test_blocks_change_nothing_in_a_large_pool(pool_size, skips_copies, values):
    stream = Sampler(lambda rng, n: (rng.integers(values, size=n), np.zeros(n)))
    agent = Swap(UtilityRule(jittery, skips_copies), pool_size, 4)
    for seed in range(2):
        usual = positions(simulate(agent, stream, seed=seed))
        assert positions(simulate(agent, stream, seed=seed, scan_block=3)) == usual


@pytest.mark.parametrize("jitter", [1e-5, np.inf])
def test_most_live_offers_are_scored_by_one_model_alone(jitter):
    calls = []

    def fit(history):
        score = ADAPTIVE.train(history, 0)
        return lambda xs: calls.append(len(xs)) or score(xs)

    rule = UtilityRule(fit)
    object.__setattr__(rule, "jitter", jitter)
    live = feed(Live(Swap(rule, 200, 12)), elements(uniform, 0))
    assert len(calls) < 3 * live.progress.offered  # The first round's also checks each element.


def test_the_check_of_blocks_rejects_a_contest_that_forgets_them(monkeypatch):
    monkeypatch.setattr(contest, "Seating", broken.SeatingThatForgetsWhatWentBy)
    with pytest.raises(ProtocolError, match="one element at a time"):
        check_causality(Swap(highest, 10, 5), uniform)


def test_a_caller_may_reuse_the_record_that_it_offers():
    def fit(history):
        score = ADAPTIVE.train([(x["value"], y) for x, y in history], 0)
        return lambda xs: score(np.array([x["value"] for x in xs]))

    def reused(pairs):
        record = {}
        for x, y in pairs:
            record["value"] = x
            yield record, y

    live = feed(Live(Swap(UtilityRule(fit), 30, 8), 1), reused(elements(uniform, 1)))
    expected = positions(simulate(Swap(ADAPTIVE, 30, 8), uniform, seed=1))
    assert [ticket.position for ticket in live.selections] == expected


def steps_in(path):
    """The bytes of a journal's steps."""
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT total(length(record)) FROM steps").fetchone()[0]


def by_labels(history):
    centre = (sum(y * (place + 1) for place, (_, y) in enumerate(history)) * 0.37) % 1
    return lambda xs: -abs(xs - centre)


@pytest.mark.parametrize(("lag", "hold"), [(1, 0), (3, 0), (2, 4), (1, 20)])
def test_a_journal_forgets_earlier_rounds_and_replays_corrected_labels(lag, hold, tmp_path):
    agent = Swap(UtilityRule(by_labels, skips_copies=True), 25, 14, lag=lag)
    path = tmp_path / "job"
    kinds = set()

    def run(reopen):
        live = reopen(None)
        for time, (x, _) in enumerate(islice(elements(uniform, 2), 2000)):
            live.offer(x, time=time)
            for ticket in live.open_tickets:
                live.respond(ticket, 1)
                if ticket % 3 == 0:
                    live.correct(ticket - 2, 2)
            if live.done:
                break
            if time % 11 == 0:
                live = reopen(live)
        return [ticket.position for ticket in live.selections], live.notes

    def from_file(live):
        if live:
            live.close()
            with closing(sqlite3.connect(path)) as database:
                kinds.update(kind for (kind,) in database.execute("SELECT kind FROM steps"))
        return Live(agent, journal=path, hold=hold, on_drift=None)

    steady = run(lambda live: live or Live(agent, hold=hold, on_drift=None))
    assert (len(steady[0]), steady[1]) == (14, [])
    assert run(from_file) == steady
    assert "checkpoint" in kinds


def test_a_journal_stays_at_a_few_pools(tmp_path):
    path = tmp_path / "job"
    xs = np.random.default_rng(0).random(20_000)
    sizes = []
    with Live(Swap(ADAPTIVE, 200, 30), journal=path) as live:
        while not live.done:
            for ticket in live.offer_many(xs[live.progress.offered :][:200]).values():
                live.respond(ticket, 0)
            sizes.append(steps_in(path))
    assert np.median(sizes) < 6 * sizes[0]
    assert max(sizes) < 12 * sizes[0]


def test_a_wait_that_never_ends_keeps_a_bounded_journal_and_can_be_reopened(tmp_path):
    path = tmp_path / "job"
    options = {"wait_forever": True, "on_drift": None}
    falling = -np.arange(10_000.0)
    rising = np.arange(100.0)
    sizes = []
    for part in np.split(falling, 20):
        with Live(Swap(highest, 10, 1), journal=path, **options) as live:
            live.offer_many(part)
        sizes.append(steps_in(path))
    assert max(sizes[10:]) < 1.5 * max(sizes[:5])
    steady = Live(Swap(highest, 10, 1), **options)
    steady.offer_many(falling)
    with Live(Swap(highest, 10, 1), journal=path, **options) as live:
        assert live.offer_many(rising) == steady.offer_many(rising) != {}
        assert live.notes == []


@pytest.mark.parametrize("block", [1, 30])
def test_patience_may_be_lowered_in_the_middle_of_a_wait(block, tmp_path):
    with Live(Swap(highest, 10, 1), journal=tmp_path / "job", on_drift=None) as live:
        for part in np.split(-np.arange(90.0), 90 // block):
            live.offer_many(part)
    for _ in range(2):
        with Live(Swap(highest, 10, 1, patience=35), journal=tmp_path / "job") as live:
            assert live.notes == [Notes.RELAXED]
            live.offer(-100.0)
    with Live(Swap(highest, 10, 1, patience=35), journal=tmp_path / "job") as live:
        assert live.offer(-2.5) == 1


@pytest.mark.parametrize(("hold", "deadline"), [(0, 600), (1e6, 300)])
def test_the_largest_pool_finishes_in_99_runs_of_100_and_a_larger_one_does_not(hold, deadline):
    oracle = Oracle(1, 20.0, 0.5)
    size = largest_pool(Swap(highest, 5, 3), 1, Queue(oracle), hold, deadline)
    world = {"arrivals": Poisson(1), "oracle": oracle, "hold": hold, "deadline": deadline}
    for pool_size, fits in ((size, True), (round(1.4 * size), False)):
        late = sum(not run.finished for run in runs(Swap(highest, pool_size, 3), 400, **world))
        assert (stats.binomtest(late, 400, 0.01, alternative="greater").pvalue > LEVEL) == fits
    assert largest_pool(Swap(highest, 5, 3), 1, Queue(oracle), hold, 50) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "foresight", [Foresight(elements=0), Foresight(elements=2), Foresight(seconds=2.5)], ids=str
)
def test_lookahead_is_exact_wherever_the_channel_ends(foresight):
    world = {"foresight": foresight, "arrivals": Poisson(1), "oracle": Oracle(1, 2.0, 0.8)}
    results = runs(Lookahead(TIED.rule, 4, 3), 1000, TIED.stream, **world)
    assert p_value(TIED.law(4, 3), (run.output for run in results)) > LEVEL


def test_lookahead_reads_a_finite_table_to_its_end():
    for seed in range(20):
        xs = np.random.default_rng(seed).random(100)
        run = simulate(Lookahead(highest, 50, 8), Table(xs, xs, in_order=True))
        assert len(run.output) == 8 or run.observed == 100
        assert run.output[0][0] == xs[:50].max()


@pytest.mark.parametrize("reach", [None, 15])
def test_a_useless_forecast_costs_lookahead_time_but_gives_it_no_bad_picks(reach):
    def noise(xs, leads, rng):
        return 3 * rng.random(len(xs))

    world = {"foresight": Foresight(elements=reach, forecast=noise)}
    results = runs(Lookahead(highest, 30, 4), 60, **world)
    assert all(run.finished and run.why_not_exact for run in results)
    assert np.mean([x for run in results for x, _ in run.output]) > 0.8
    for run in results:
        assert [event.score for event in run.trace.of("select")] == [x for x, _ in run.output]
