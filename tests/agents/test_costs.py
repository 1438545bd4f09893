"""The theory against values computed elsewhere, and measured costs against the theory."""

import numpy as np
import pytest
from scipy import stats

from poolstream.agents import (
    BlackBoxRule,
    General,
    Lookahead,
    Notes,
    Secretary,
    Swap,
    UtilityRule,
    Wait,
    theory,
)
from poolstream.sim import Oracle, Table, analyse, simulate
from poolstream.sim.demo import highest, uniform
from tests.problems import LEVEL, REFERENCE, TIED, free, is_near


def wandering(history):
    centre = (history[-1][0] + 0.37) % 1 if history else 0.5
    return lambda xs: -np.abs(xs - centre)


ADAPTIVE = UtilityRule(wandering)


def runs(agent, count, stream=uniform, **world):
    return [simulate(agent, stream, seed=seed, **world) for seed in range(count)]


def waits(agent, count, stream=uniform):
    rounds = np.array(
        [[r.observed for r in analyse(run.trace).rounds] for run in runs(agent, count, stream)]
    )
    rounds[:, 0] -= agent.pool_size
    return rounds


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (theory.swap_mean(100, 10), 1100),
        (theory.swap_mean(5, 4, 2), 15),
        (theory.swap_wait_survival(6, 18), (5 / 6) ** 18),
        (theory.swap_wait_survival(6, 18, done=5), 6 * 5 / (24 * 23)),
        (theory.swap_wait_survival(6, 18, batch=2), 6 * 5 * 4 / (24 * 23 * 22)),
        (theory.swap_wait_truncated_mean(100, 1000, done=99), 90.99181073703366),
        ([theory.swap_wait_quantile(100, p) for p in (0.5, 0.95, 0.99)], [69, 299, 459]),
        ([theory.swap_wait_quantile(100, p, done=99) for p in (0.5, 0.95, 0.99)], [42, 346, 896]),
        (theory.swap_black_box_bound(12, 4), 2796),
        (theory.general_bound(12, 4), 26016),
        (
            [theory.lookahead_mean(*sizes) for sizes in ((1, 1), (4, 3), (12, 12), (100, 10))],
            [1, 7.125, 78, 500.7826498074645],
        ),
        (theory.ordered_lower_bound(20, 5), 119),
        (
            [theory.success_probability(5, cutoff) for cutoff in range(1, 6)],
            [1 / 5, 5 / 12, 13 / 30, 7 / 20, 1 / 5],
        ),
        (theory.success_select_ratio(100, 38), 0.5889567916073699),
        ([theory.classic_cutoff(n) for n in (1, 5, 8, 20, 100)], [1, 3, 4, 8, 38]),
        (theory.secretary_cost(12, 12, 5), (346.0917825970057, 19.227321255389207)),
        (theory.secretary_cost(100, 10, 38), (2695.1070263907704, 16.979174266261854)),
        (theory.secretary_cost(100, 10, 100), (100_000, 10)),
        (theory.theorem12_lower_bound(104, 8), 8 / 32 * 15),
        (theory.theorem13_lower_bound(67, 4), 4 / 256 * 32),
        (Swap(highest, 100, 10).default_cap(), 1_100_000),
    ],
)
def test_closed_forms(value, expected):
    assert value == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("rule", "stream"), [(ADAPTIVE, uniform), (TIED.rule, TIED.stream)])
@pytest.mark.slow
def test_every_round_of_swap_has_the_wait_law(rule, stream):
    edges = [0, 1, 3, 6, 12, 24]
    for done, column in enumerate(waits(Swap(rule, 6, 3), 1000, stream).T):
        survival = [*(theory.swap_wait_survival(6, t, done) for t in edges), 0]
        counts = np.histogram(column, [*np.add(edges, 0.5), np.inf])[0]
        assert stats.chisquare(counts, -1000 * np.diff(survival)).pvalue > LEVEL


@pytest.mark.slow
def test_swap_needs_1100_elements_and_seldom_over_2100():
    totals = [run.observed for run in runs(Swap(ADAPTIVE, 100, 10), 600)]
    assert is_near(totals, 1100)
    assert not is_near(totals, 1200)
    assert theory.swap_run_quantile(100, 10, 0.99) < 2100
    late = sum(total >= 2100 for total in totals)
    assert stats.binomtest(late, 600, 0.01, alternative="greater").pvalue > LEVEL


@pytest.mark.parametrize(
    ("agent", "count", "observed", "selected"),
    [
        (Secretary(ADAPTIVE, 100, 10), 200, 2695.107, 16.979),
        (Secretary(ADAPTIVE, 100, 10, "precog"), 150, 1000, 10),
        (Secretary(ADAPTIVE, 20, 5, "last"), 60, 2000, 5),
        (Lookahead(ADAPTIVE, 100, 10), 400, 500.783, 10),
        (Lookahead(ADAPTIVE, 100, 10, 200), 200, 500.7, 10),
        (Swap(highest, 20, 5, batch=5), 600, 40, 5),
        (General(highest, 4, 1), 400, 16, 1),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.slow
def test_mean_costs(agent, count, observed, selected):
    results = runs(agent, count)
    assert is_near([run.observed for run in results], observed)
    assert not is_near([run.observed for run in results], 1.3 * observed)
    assert is_near([run.selected for run in results], selected)


@pytest.mark.slow
def test_each_longer_reach_saves_elements():
    none, half, whole = (
        [run.observed for run in runs(Lookahead(ADAPTIVE, 20, 5, reach), 800)]
        for reach in (0, 10, 20)
    )
    for more, fewer in ((none, half), (half, whole)):
        assert stats.mannwhitneyu(more, fewer, alternative="greater").pvalue < LEVEL


def test_wait_needs_the_inverse_of_each_picks_probability():
    results = runs(Wait(REFERENCE.rule, 4, 3), 800, REFERENCE.stream)
    assert is_near([run.observed for run in results], 16.63286)


def test_a_batchs_labels_are_out_together():
    oracle = Oracle(annotators=3, label_time=10_000)
    one, three = (simulate(Swap(highest, 20, 6, batch), uniform, oracle=oracle) for batch in (1, 3))
    assert (one.duration // 10_000, three.duration // 10_000) == (6, 2)


def test_patience_changes_only_the_runs_that_say_so_and_those_are_rare():
    exact, patient = runs(Swap(ADAPTIVE, 10, 3), 400), runs(Swap(ADAPTIVE, 10, 3, patience=30), 400)
    relaxed = [run.notes == [Notes.RELAXED] for run in patient]
    assert all(
        a.output == b.output for a, b, odd in zip(exact, patient, relaxed, strict=True) if not odd
    )
    bound = theory.patience_distance(10, 3, 30)
    assert any(relaxed)
    assert stats.binomtest(sum(relaxed), 400, bound, alternative="greater").pvalue > LEVEL


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("black_box", [False, True])
def test_patience_ends_a_run_on_a_stream_that_only_drifts(direction, black_box):
    top = BlackBoxRule(lambda pool, picked, rng: max(free(pool, picked), key=pool.__getitem__))
    rule = top if black_box else highest
    stream = Table(direction * np.arange(1000.0), np.zeros(1000), in_order=True)
    run = simulate(Swap(rule, 20, 5, patience=10), stream)
    assert (run.finished, run.selected, run.notes) == (True, 5, [Notes.RELAXED])
    assert not simulate(Swap(rule, 20, 5), stream).finished
