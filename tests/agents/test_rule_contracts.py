"""Rules that misbehave, and scores that differ in their last bits."""

from functools import partial

import numpy as np
import pytest

from poolstream.agents import (
    BlackBoxRule,
    General,
    InputError,
    Lookahead,
    Pool,
    RuleError,
    Secretary,
    Swap,
    UtilityRule,
)
from poolstream.agents.rule import TableScore
from poolstream.sim import Sampler, Table, simulate
from poolstream.sim.demo import highest, uniform
from tests.problems import free


@pytest.mark.parametrize("kind", [Pool, Swap, General])
@pytest.mark.parametrize(
    ("slot", "message"),
    [
        (0, "slot 0 twice"),
        (-1, "slot -1 of a pool of 4"),
        (99, "slot 99"),
        (None, "slot number"),
        (1.0, "slot number"),
    ],
)
def test_a_bad_pick_names_the_rule(kind, slot, message):
    def careless(pool, picked, rng):
        return slot

    with pytest.raises(RuleError, match=f"'careless'.*{message}"):
        simulate(kind(BlackBoxRule(careless), 4, 2), uniform)


@pytest.mark.parametrize("kind", [Pool, Swap, Secretary, Lookahead])
@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda xs: xs * np.nan, "NaN score"),
        (lambda xs: xs[:, None], "shape"),
        (lambda xs: 1.0, "shape"),
        (lambda xs: ["high"] * len(xs), "not numbers"),
        (None, "score function"),
    ],
)
def test_a_bad_score_names_the_rule(kind, score, message):
    def careless(history):
        return score

    with pytest.raises(RuleError, match=f"'careless'.*{message}"):
        simulate(kind(UtilityRule(careless), 10, 2), uniform)


def test_a_bare_function_is_no_rule():
    with pytest.raises(InputError, match="UtilityRule or BlackBoxRule"):
        Swap(lambda history: None, 4, 2)


def test_a_rules_own_error_comes_out_as_it_is():
    class Odd(Exception):
        def __init__(self, *, code):
            super().__init__(f"code {code}")

    def fit(history):
        raise Odd(code=7)

    with pytest.raises(Odd, match="code 7"):
        simulate(Swap(UtilityRule(fit), 4, 2), uniform)


@pytest.mark.parametrize("kind", [Swap, Secretary, Lookahead, General])
def test_a_model_refitted_in_place_is_caught(kind):
    model = {}

    def fit(history):
        model["centre"] = len(history) / 3
        return lambda xs: -np.abs(xs - model["centre"])

    with pytest.raises(RuleError, match="refitting one in place"):
        simulate(kind(UtilityRule(fit), 5, 3), uniform)


@pytest.mark.parametrize("kind", [Pool, Swap, Secretary, Lookahead])
@pytest.mark.parametrize("score", [lambda xs: xs - xs.mean(), lambda xs: xs / xs.max()])
def test_a_score_that_depends_on_the_other_candidates_is_caught(kind, score):
    with pytest.raises(RuleError, match="other candidates"):
        simulate(kind(UtilityRule(lambda history: score), 20, 1), uniform)


def test_a_black_box_with_randomness_of_its_own_is_caught():
    own = np.random.default_rng(0)
    rule = BlackBoxRule(lambda pool, picked, rng: own.choice(free(pool, picked)))
    with pytest.raises(RuleError, match="picked differently"):
        simulate(Swap(rule, 12, 4), uniform)


def test_a_score_may_change_its_argument():
    def score(xs):
        xs *= 2
        return xs

    spoiling = UtilityRule(lambda history: score)
    assert (
        simulate(Swap(spoiling, 20, 4), uniform).output
        == simulate(Swap(highest, 20, 4), uniform).output
    )


def test_infinite_scores_are_ordinary():
    rule = UtilityRule(lambda history: lambda xs: np.where(xs > 0.8, np.inf, -np.inf))
    assert all(
        simulate(kind(rule, 6, 6), uniform).finished for kind in (Swap, Secretary, Lookahead)
    )


@pytest.mark.parametrize("kind", [Swap, Secretary, Lookahead])
@pytest.mark.parametrize("as_table", [True, False])
def test_thirty_rows_never_hang_a_run_though_scores_depend_on_the_batch_size(kind, as_table):
    rows = np.random.default_rng(0).random((30, 2))
    sampler = Sampler(lambda rng, n: (rows[rng.integers(30, size=n)], np.zeros(n)))
    stream = Table(rows, np.zeros(30)) if as_table else sampler

    def rule(noise):
        return UtilityRule(lambda h: lambda xs: xs[:, len(h) % 2] * (1 + noise * (len(xs) % 5 - 2)))

    for seed in range(15):
        steady, shaky = (simulate(kind(rule(e), 60, 6), stream, seed=seed) for e in (0, 1e-15))
        assert shaky.finished
        assert shaky.trace == steady.trace


def test_a_round_scores_each_row_that_it_sees_once_and_no_other():
    scored = []

    def fit(history):
        scored.append([])
        mine = scored[-1]
        return lambda xs: mine.extend(xs.tolist()) or xs

    simulate(Swap(UtilityRule(fit), 50, 1), Table(np.arange(200_000), np.zeros(200_000)))
    (rows,) = scored
    assert len(rows) - 1 == len(set(rows)) < 2000  # One row is scored again, to check the rule.


class HighestOfTable(TableScore):
    def __init__(self, is_kept, sizes):
        self.is_kept = is_kept
        self.sizes = sizes

    def __call__(self, xs):
        self.sizes.append(len(xs))
        return xs

    def keeps(self, catalogue):
        return self.is_kept

    def of_rows(self, catalogue, rows):
        return catalogue[rows]

    of_part = of_rows

    def keys(self, catalogue):
        return catalogue.tolist()


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_score_of_a_table_is_checked_too(is_kept):
    table = Table(np.array([1, 2, np.nan]), np.zeros(3))
    with pytest.raises(RuleError, match="NaN score for nan"):
        simulate(Swap(UtilityRule(lambda history: HighestOfTable(is_kept, [])), 40, 2), table)


@pytest.mark.parametrize("is_kept", [False, True])
@pytest.mark.parametrize("skips_copies", [False, True])
def test_a_score_of_a_table_gives_the_same_run_without_calls_on_its_rows(skips_copies, is_kept):
    sizes = []
    table = Table(np.arange(30), np.zeros(30))
    rule = UtilityRule(lambda history: HighestOfTable(is_kept, sizes), skips_copies)
    whole = simulate(Swap(rule, 40, 8), table)
    by_rows = simulate(Swap(UtilityRule(highest.fit, skips_copies), 40, 8), table)
    assert (whole.output, whole.observed) == (by_rows.output, by_rows.observed)
    assert set(sizes) == {1}  # One row is scored again, to check the rule.


SCORED = []


def rounded(xs):
    SCORED.append(len(xs))
    return xs.round(2)


@pytest.mark.parametrize("kind", [Swap, Lookahead])
@pytest.mark.parametrize("fit", [lambda history: rounded, lambda history: lambda xs: rounded(xs)])
def test_a_rule_that_does_not_learn_is_spared_its_earlier_rounds_and_picks_the_same(kind, fit):
    def calls_and_output(fit):
        SCORED.clear()
        output = simulate(kind(UtilityRule(fit), 200, 100), uniform, seed=1).output
        return len(SCORED), output

    few, output = calls_and_output(fit)
    many, expected = calls_and_output(lambda history: partial(rounded))
    assert output == expected
    assert few < many / 3


@pytest.mark.parametrize(
    "fit",
    [
        lambda history: lambda xs: xs * (-1) ** len(history),
        lambda history: lambda xs, sign=(-1) ** len(history): xs * sign,  # noqa: B008
        lambda history: lambda xs, *, sign=(-1) ** len(history): xs * sign,  # noqa: B008
    ],
)
def test_a_function_that_has_captured_something_keeps_every_round(fit):
    runs = [
        simulate(Swap(UtilityRule(each), 12, 10), uniform, seed=1)
        for each in (fit, lambda history: partial(fit(history)))
    ]
    assert runs[0].output == runs[1].output
