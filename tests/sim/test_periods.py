"""Periods, and responses that never come, in the simulator."""

from collections import Counter
from itertools import count

import numpy as np
import pytest
from scipy import stats

from poolstream.agents import (
    Await,
    First,
    InputError,
    Live,
    Observe,
    Paced,
    QuantileFilter,
    Secretary,
    Select,
    Swap,
    UtilityRule,
)
from poolstream.agents.protocol import Notes
from poolstream.scenarios import Study
from poolstream.sim import DECLINED, Oracle, Poisson, Table, Timestamps, analyse, simulate
from poolstream.sim.demo import highest, uniform
from tests.agents.test_costs import ADAPTIVE
from tests.drivers import elements, feed_timed
from tests.problems import LEVEL, TIED, p_value


def picks_by_period(run, period):
    return Counter(int(event.time // period) for event in run.trace.of("select"))


def test_each_period_spends_its_budget_and_starts_from_all_labels_so_far():
    seen = []

    def fit(history):
        seen.append(len(history))
        return lambda xs: xs

    world = {"period": 5000, "periods": 3, "oracle": Oracle(1, 10.0)}
    run = simulate(Swap(UtilityRule(fit), 10, 2), uniform, **world)
    assert (seen, picks_by_period(run, 5000)) == ([*range(6)], {0: 2, 1: 2, 2: 2})


def test_a_period_does_not_wait_for_labels_that_are_still_out():
    seen = []

    def fit(history):
        seen.append(len(history))
        return lambda xs: xs

    world = {"period": 100, "periods": 3, "oracle": Oracle(9, 120.0), "hold": 50}
    run = simulate(Swap(UtilityRule(fit), 5, 2, lag=2), uniform, **world)
    assert (seen, len(run.output)) == ([0, 0, 0, 0, 2, 2], 6)


def test_under_drift_a_wait_ends_with_its_period():
    falling = Table(-np.arange(5000.0), np.zeros(5000), in_order=True)
    run = simulate(Swap(highest, 5, 2), falling, period=100, periods=4)
    assert (run.finished, run.duration, run.selected) == (True, 400, 0)
    assert "a period ended before its budget was spent" in run.why_not_exact


@pytest.mark.parametrize("agent", [Swap(ADAPTIVE, 8, 3), QuantileFilter(ADAPTIVE, 8, 3)])
def test_both_drivers_make_the_same_picks(agent):
    for seed in range(5):
        run = simulate(agent, uniform, seed=seed, period=40.25, periods=3)
        live = Live(agent, seed, period=40.25, wait_forever=True, on_drift=None)
        feed_timed(live, zip(range(1, 121), elements(uniform, seed), strict=False), lambda: 0)
        assert [s.position for s in live.selections] == [e.element for e in run.trace.of("select")]


def test_a_study_runs_periods_and_drops_an_agent_that_buys_spare_labels():
    study = Study(data="iris", pool_size=10, budget=3, period="1d", periods=4)
    runs = study.run(runs=1, jobs=1)
    assert (set(runs["kept"]), "secretary" in set(runs["agent"])) == ({12}, False)
    with pytest.raises(InputError, match="cannot keep to a period's budget"):
        simulate(Secretary(highest, 20, 3), uniform, period=9, periods=2)


def accepting_law(problem, chances, pool_size, budget):
    """The pool rule goes on until `budget` picks have accepted, and never sees the others."""
    law = Counter()

    def extend(pool, history, chance):
        if len(history) == budget or not pool:
            law[tuple(history)] += chance
            return
        x = max(pool, key=lambda x: problem.fit(history)(np.array([x]))[0])
        rest = list(pool)
        rest.remove(x)
        yes, positive = chances[x], float(problem.positive[x])
        extend(rest, history, chance * (1 - yes))
        for y, odds in ((0, 1 - positive), (1, positive)):
            extend(rest, [*history, (x, y)], chance * yes * odds)

    for pool in np.ndindex(*[len(chances)] * pool_size):
        extend(pool, [], float(np.prod([problem.masses[x] for x in pool])))
    return {output: chance for output, chance in law.items() if chance}


@pytest.mark.parametrize(("counts", "hold"), [(True, 0), (True, "random"), (False, 0)])
@pytest.mark.slow
def test_declines_and_a_budget_of_acceptances_keep_the_pools_law(counts, hold):
    chances, seeds = (0.9, 0.5, 0.3), count()
    world = {
        "oracle": Oracle(2, 3.0, 0.8, decline=lambda x: 1 - chances[x]),
        "arrivals": Poisson(1),
        "hold": hold and stats.expon(scale=3),
        "count_acceptances": counts,
    }
    agent, stream = Swap(TIED.rule, 4, 2), TIED.stream
    outputs = (simulate(agent, stream, seed=next(seeds), **world).output for _ in range(1000))
    assert (p_value(accepting_law(TIED, chances, 4, 2), outputs) > LEVEL) == counts


@pytest.mark.parametrize("hold", [0, 10])
def test_with_instant_labels_paced_makes_the_same_picks_on_both_drivers(hold):
    """A live caller can answer only after the agent has asked what is back."""

    def farthest(history):
        known = np.array([0.0, *(y for _, y in history)])
        return lambda xs: np.abs(xs[:, None] - known).min(axis=1)

    agent = Paced(UtilityRule(farthest), 60, 6)
    times = np.arange(300) + 0.5
    for seed in range(5):
        xs, ys = np.random.default_rng(seed).random((2, 300))
        world = {"arrivals": Timestamps(times), "hold": hold, "period": 100, "periods": 3}
        run = simulate(agent, Table(xs, ys, in_order=True), seed=seed, **world)
        live = Live(agent, seed, hold=hold, period=100)
        for x, time in zip(xs, times, strict=True):
            live.offer(x, time=time)
            while picks := list(live.new_picks()):
                for pick in picks:
                    live.respond(pick.ticket, ys[pick.position], time=time)
        assert [s.position for s in live.selections] == [t.position for t in run.tickets]


def test_a_pause_ends_with_the_last_period():
    class Slow(Swap):
        def start(self, rng):
            yield Observe()
            yield Select()
            yield Observe()
            yield Await([(yield Select())])

    times = iter([500, 1])
    oracle = Oracle(annotators=2, label_time=lambda rng, x: next(times))
    run = simulate(Slow(highest, 2, 2), uniform, oracle=oracle, think=1000, period=100, periods=1)
    timing = analyse(run.trace)
    assert timing.thinking == pytest.approx(97)
    assert timing.watching + timing.labelling + timing.thinking == pytest.approx(run.duration)


@pytest.mark.parametrize("refused", [None, 0, 1])
def test_offers_that_are_out_at_a_periods_end_leave_it_unspent_only_if_refused(refused):
    """Each period's two offers are answered during the next."""
    answers = count()

    def respond(x, y, rng):
        return DECLINED if refused is not None and next(answers) == 2 * refused else y

    oracle = Oracle(annotators=4, label_time=15, spread=0, respond=respond)
    world = {"oracle": oracle, "count_acceptances": True, "period": 10, "periods": 2}
    run = simulate(First(highest, 10, 2), uniform, **world)
    assert len(run.output) == (4 if refused is None else 3)
    assert (Notes.UNSPENT in run.notes) == (refused is not None)
    assert len(run.trace.of("note")) == (refused is not None)
