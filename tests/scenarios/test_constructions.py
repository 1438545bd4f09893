"""Sabato and Hess's constructions, and the tools that the papers' checks rest on."""

from functools import cache
from itertools import product

import numpy as np
import pytest
from scipy import stats

from poolstream.agents import InputError, theory
from poolstream.agents.rules import VersionSpace
from poolstream.scenarios import Study
from poolstream.scenarios.paper import evidence, random_walks, small_problem
from poolstream.scenarios.paper.paths import Example1
from poolstream.scenarios.paper.permutations import decode
from poolstream.scenarios.paper.thresholds import fewest_labels, thresholds
from tests.problems import LEVEL, REFERENCE, is_near


def costs(agent, count, **settings):
    (cell,) = Study("theorem7", agents=agent, **settings).cells
    return np.array([cell.replay(i)[agent].observed for i in range(count)])


@pytest.mark.parametrize(
    ("agent", "count", "mean"),
    [
        ("foreseer", 600, theory.theorem7_mean(12, 4)),
        ("swap", 250, theory.theorem6_swap_mean(12, 4)),
        ("general", 20, 21_614),
    ],
)
@pytest.mark.slow
def test_the_costs_of_theorem_6s_construction(agent, count, mean):
    observed = costs(agent, count)
    assert is_near(observed, mean)
    assert not is_near(observed, 3 * mean)


def test_permutations_decode_uniformly():
    prefixes = [tuple(decode((i + 0.5) / 60, 5, 3)) for i in range(60)]
    assert len(set(prefixes)) == 60


@pytest.mark.parametrize(("bits", "window", "size"), [(4, 2, 7), (6, 3, 19), (8, 3, 27)])
def test_example_1_tells_all_its_hypotheses_apart_in_q_labels(bits, window, size):
    example = Example1(bits, window)
    histories = set()
    for hypothesis in range(2**bits):
        labels = example.labels(hypothesis)
        history = []
        while (symbol := example.next_symbol(history)) >= 0:
            history.append((symbol, labels[symbol]))
        assert [1 - y for _, y in history] == [hypothesis >> k & 1 for k in range(bits)]
        histories.add(tuple(history))
    assert (len(example.elements), len(histories)) == (size, 2**bits)


def test_theorem_12_turns_after_a_positive_response():
    run = Study("theorem12", agents="in-order", positive=3).replay(0)
    assert [x + 1 for x, _ in run.output] == [1, 2, 3, 11, 12, 13, 14, 15]


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("theorem6", (4, 3)), ("theorem9", (24, 6)), ("theorem12", (30, 8)), ("theorem13", (20, 4))],
)
def test_constructions_refuse_sizes_that_break_them(name, sizes):
    with pytest.raises(InputError, match="construction needs"):
        Study(name, pool_size=sizes[0], budget=sizes[1])


def test_the_papers_checks_can_disagree():
    law = small_problem.pool_law(4, 2)
    assert law == pytest.approx({output: float(p) for output, p in REFERENCE.law(4, 2).items()})
    values = np.random.default_rng(0).random(2000)
    wrong = [
        evidence.law_is(law, list(law) * 40),
        evidence.mean_is(0.55, values),
        evidence.mean_is_at_most(0.45, values),
        evidence.mean_is(0.5, [*values, 10**6]),
        evidence.mean_is_below(0.505, values),
        evidence.geometric_mean_is(100, [200] * 50),
        evidence.geometric_mean_is(100, [50] * 50),
        evidence.geometric_mean_is(100, []),
        evidence.chance_is(0.56, values < 0.5),
    ]
    assert {found.verdict for found in wrong} == {evidence.Verdict.DISAGREES}


@pytest.mark.parametrize(
    ("m", "q", "foresight", "swap"), [(8, 3, 28, 63), (12, 4, 59, 588), (16, 5, 101, 5980)]
)
def test_the_gaps_closed_forms_match_means_simulated_elsewhere(m, q, foresight, swap):
    assert theory.theorem7_mean(m, q) == pytest.approx(foresight, rel=0.03)
    assert theory.theorem6_swap_mean(m, q) == pytest.approx(swap, rel=0.03)


def test_skewed_costs_raise_no_more_false_alarms_than_the_level(monkeypatch):
    """A plain t-test raises about 3% here."""
    monkeypatch.setattr(evidence, "LEVEL", 0.01)
    samples = np.random.default_rng(0).exponential(size=(2000, 20))
    alarms = sum(
        evidence.mean_is(1, sample).verdict is evidence.Verdict.DISAGREES for sample in samples
    )
    assert stats.binomtest(alarms, 2000, 0.01, alternative="greater").pvalue > LEVEL


def test_the_fewest_labels_are_those_of_a_search_over_all_learners():
    rule = VersionSpace(thresholds(10), 0.15)

    @cache
    def total(history):
        if rule.certified(list(history)):
            return 0
        alive = rule.hypotheses[rule.survivors(list(history))]
        informative = np.flatnonzero(alive.any(axis=0) & ~alive.all(axis=0)).tolist()
        return len(alive) + min(
            total(history | {(x, False)}) + total(history | {(x, True)}) for x in informative
        )

    assert fewest_labels(10, 0.15) == total(frozenset()) / 11


def chance_of_paths(p, length, is_counted):
    paths = map(np.array, product([0, 1], repeat=length))
    return sum(p ** x.sum() * (1 - p) ** (length - x.sum()) for x in paths if is_counted(x))


@pytest.mark.parametrize(("allowed", "first"), [(0.1, 1), (0.9, 1), (0.9, 6), (1.7, 1)])
def test_the_chance_of_a_deviation_is_that_of_all_paths(allowed, first):
    n = random_walks.trials(10)

    def deviates(path):
        return (abs(path.cumsum() - 0.33 * n) > allowed * n**0.3)[first - 1 :].any()

    exact = chance_of_paths(0.33, 10, deviates)
    assert random_walks.ever_deviates(0.33, allowed * n**0.3, first)[-1] == pytest.approx(exact)


def test_an_estimators_chance_of_an_error_is_that_of_all_paths():
    class Narrow(random_walks.CountedFrequency):
        def _terms(self, delta):
            return self.count**-0.5, 0.0

    def errs(path):
        estimator = Narrow()
        for value in path.tolist():
            estimator.update(value)
            estimate, eps = estimator.pair
            if estimate > (1 + eps) * 0.4 or estimator.interval.upper < 0.4:
                return True
        return False

    assert (
        0
        < random_walks.ever_wrong(Narrow(), 0.4, 9)[-1]
        == pytest.approx(chance_of_paths(0.4, 9, errs))
    )
