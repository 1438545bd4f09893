"""No row is bought twice, and what that does to batches."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pytest
from river import naive_bayes
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from poolstream.agents import First, Live, Notes, Pool, QuantileFilter, Swap, UtilityRule
from poolstream.agents.algorithms import AGENTS, swap
from poolstream.agents.elements import as_array, value_keys
from poolstream.agents.rules import Learner, RiverRule, ScoreFunction, Uncertainty, skactiveml_rule
from poolstream.agents.scoring.copies import Copies
from poolstream.sim import Sampler, Table, analyse, simulate
from poolstream.sim.demo import highest, uniform
from tests.agents import broken
from tests.drivers import elements, feed, instant, live_slow, slow
from tests.problems import LEVEL, is_near, p_value

XS, YS = (values[::5] for values in load_iris(return_X_y=True))
TABLE = Table(XS, YS)
KNOWN = [(x.tolist(), y) for x, y in zip(XS[::8], YS[::8], strict=True)]
MODEL = GaussianNB(var_smoothing=0.1)
HIGHEST = UtilityRule(highest.fit, skips_copies=True)


def rows(pairs):
    return [tuple(x) for x, _ in pairs]


def require_new(pairs, count):
    assert len(set(rows(pairs)) - set(rows(KNOWN))) == len(pairs) == count


@pytest.mark.parametrize("name", [n for n in AGENTS if n not in ("general", "secretary-last")])
def test_no_agent_keeps_a_row_twice_or_one_that_was_known(name):
    kind, fixed = AGENTS[name]
    agent = kind(Uncertainty(Learner(MODEL, known=KNOWN)), 60, 12, **fixed)
    for seed in range(3):
        run = simulate(agent, TABLE, seed=seed)
        require_new(run.output, 12)
        assert not run.notes


@pytest.mark.parametrize(
    "rule",
    [
        Uncertainty(Learner(MODEL, known=KNOWN)),
        ScoreFunction(lambda model, X: X[:, 0], Learner(MODEL, known=KNOWN)),
        RiverRule(naive_bayes.GaussianNB(), known=KNOWN),
        skactiveml_rule("UncertaintySampling", Learner(MODEL, known=KNOWN), classes=[0, 1, 2]),
    ],
    ids=lambda rule: type(rule).__name__,
)
@pytest.mark.parametrize("kind", [Pool, Swap, QuantileFilter])
def test_a_batch_holds_distinct_rows_on_both_drivers(rule, kind):
    agent = kind(rule, 60, 12, batch=5)
    run = simulate(agent, TABLE)
    require_new(run.output, 12)
    if kind is not Pool and isinstance(rule, Uncertainty | RiverRule):
        assert rows(feed(Live(agent), elements(TABLE, 0)).output) == rows(run.output)


def test_a_ready_made_black_box_skips_copies():
    rule = skactiveml_rule(
        "UncertaintySampling", Learner(MODEL, known=KNOWN), classes=[0, 1, 2], utility=False
    )
    require_new(simulate(Pool(rule, 90, 8), TABLE).output, 8)


@pytest.mark.parametrize("kind", [First, QuantileFilter])
def test_the_baselines_skip_copies_whatever_the_rule(kind):
    for seed in range(10):
        output = simulate(
            kind(highest, 60, 8), Table(np.arange(12), np.zeros(12)), seed=seed
        ).output
        assert len(set(output)) == 8


def test_a_users_own_rule_may_still_buy_copies():
    output = simulate(Swap(highest, 60, 3, batch=3), Table(np.arange(4), np.zeros(4))).output
    assert output == [(3, 0)] * 3


@pytest.mark.parametrize("batch", [1, 3])
def test_swap_with_patience_relaxes_to_new_elements(batch):
    table = Table(np.arange(40), np.zeros(40))
    runs = [simulate(Swap(HIGHEST, 40, 12, batch, patience=6), table, seed=s) for s in range(20)]
    assert all(run.notes and len(set(run.output)) == 12 for run in runs)


@pytest.mark.parametrize(
    "agent",
    [
        First(HIGHEST, 20, 7),
        *(
            kind(HIGHEST, 20, 7, batch)
            for kind in (Pool, Swap, QuantileFilter)
            for batch in (1, 2, 5)
        ),
    ],
    ids=lambda agent: f"{agent.name}-{agent.batch}",
)
def test_when_new_elements_run_out_copies_are_bought_and_the_run_says_so(agent):
    for seed in range(10):
        run = simulate(agent, Table(np.arange(2), np.zeros(2)), seed=seed)
        assert (run.finished, len(run.output), run.notes) == (True, 7, [Notes.COPIED])
        assert {x for x, _ in run.output} == {0, 1}


def test_copies_are_equal_by_value():
    bought = Copies([np.array([1, 0]), np.array([np.nan, 2], np.float32)])
    assert bought.new(value_keys(np.array([[1, -0.0], [-np.nan, 2], [1, 2]]))).tolist() == [
        False,
        False,
        True,
    ]
    records = as_array([{"b": "x", "a": -1.0}, {"a": -2, "b": "x"}])
    assert Copies([{"a": -1, "b": "x"}]).new(value_keys(records)).tolist() == [False, True]


@pytest.mark.parametrize("kind", [Pool, Swap, First, QuantileFilter])
@pytest.mark.parametrize("sequence", [list, np.array])
def test_copies_of_sequences_of_unequal_length_are_skipped(kind, sequence):
    xs = as_array([sequence(range(length)) for length in range(8)])
    shortest = UtilityRule(lambda history: lambda xs: [-len(x) for x in xs], skips_copies=True)
    run = simulate(kind(shortest, 60, 6), Table(xs, np.zeros(8)))
    assert len({len(x) for x, _ in run.output}) == 6
    assert not run.notes


def test_where_nothing_repeats_skipping_changes_no_step_of_swap():
    for seed in range(20):
        plain, skipping = (Swap(rule, 12, 7, batch=3) for rule in (highest, HIGHEST))
        assert (
            simulate(plain, uniform, seed=seed).trace
            == simulate(skipping, uniform, seed=seed).trace
        )


def turning(history):
    """Untied scores, whose order the first batch decides."""
    centre = (sum(x for x, _ in history) % 10) + 0.3 if history else 9.3
    return lambda xs: -np.abs(xs - centre)


def batch_law(masses, pool_size, budget, batch):
    """The pool's law. With untied scores it depends only on which values the pool holds."""
    law = defaultdict(float)
    subsets = lambda of, least: (  # noqa: E731
        part for size in range(least, len(of) + 1) for part in combinations(of, size)
    )
    for held in subsets(range(len(masses)), budget):
        history, left = [], list(held)
        while len(history) < budget:
            score = turning(history)
            left.sort(key=score, reverse=True)
            history, left = history + [(x, 0) for x in left[:batch]], left[batch:]
        law[tuple(history)] += sum(
            (-1) ** (len(held) - len(part)) * sum(masses[x] for x in part) ** pool_size
            for part in subsets(held, 1)
        )
    return law


def batch_p_value(kind, masses, sizes, drive, runs):
    stream = Sampler(lambda rng, n: (rng.choice(len(masses), n, p=masses), np.zeros(n, int)))
    agent = kind(UtilityRule(turning, skips_copies=True), *sizes)
    return p_value(batch_law(masses, *sizes), (drive(agent, stream, s) for s in range(runs)))


EQUAL = [0.1] * 10


@pytest.mark.parametrize(
    ("kind", "drive"), [(Pool, instant), (Swap, instant), (Swap, slow), (Swap, live_slow)]
)
@pytest.mark.slow
def test_batches_of_equally_likely_untied_rows_have_the_pools_law(kind, drive):
    assert batch_p_value(kind, EQUAL, (13, 4, 2), drive, 1500) > LEVEL


@pytest.mark.parametrize(
    "batch",
    [
        broken.BatchThatTakesTheRunnerUpsValue,
        broken.BatchThatRepeatsItsOwnPicks,
        broken.BatchThatLeavesCopiesInThePool,
    ],
)
@pytest.mark.slow
def test_the_same_check_rejects_broken_batches(batch, monkeypatch):
    monkeypatch.setattr(swap, "_DistinctBatch", batch)
    assert batch_p_value(Swap, EQUAL, (13, 4, 2), instant, 1500) < LEVEL


@pytest.mark.slow
def test_batches_of_unequal_rows_are_not_exact_and_are_not_called_so():
    masses = [0.1] * 5 + [0.02, 0.02, 0.02, 0.04, 0.4]
    assert batch_p_value(Pool, masses, (16, 2, 2), instant, 3000) > LEVEL
    assert batch_p_value(Swap, masses, (16, 2, 2), instant, 3000) < LEVEL
    agent = Swap(HIGHEST, 16, 2, batch=2)
    assert (agent.exact, agent.guarantee) == (False, "exact unless elements repeat")


def test_a_batch_of_distinct_rows_still_costs_one_pool():
    table = Table(np.arange(100), np.zeros(100))
    runs = [simulate(Swap(HIGHEST, 80, 20, batch=10), table, seed=seed) for seed in range(300)]
    assert is_near([run.observed for run in runs], 240)
    assert not is_near([run.observed for run in runs], 220)
    assert all(analyse(run.trace).selected == 20 for run in runs)
