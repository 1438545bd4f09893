"""A study's intervals, against the true means of six kinds of outcome."""

import math

import numpy as np
import pytest
from scipy import stats

from poolstream.sim.estimate import Betting, Interval
from poolstream.sim.study.confidence import ANYTIME, FIXED, Confidence
from poolstream.sim.study.matching import picks_to_match
from poolstream.sim.study.summary import LEAST_RUNS, Metric, Unit

MOST_MISSES = 0.06
ANY = Metric("outcome")
ACCURACY = Metric("accuracy", limit=1, unit=Unit.SHARE)
LOOKS = np.unique(np.geomspace(LEAST_RUNS, 1000, 53).round().astype(int))  # Every 5%.


def collapsing(chance):
    def draw(rng, size):
        return rng.normal(0.85, 0.02, size) - 0.35 * (rng.random(size) < chance)

    return draw, 0.85 - 0.35 * chance


KINDS = {
    "normal": (lambda rng, size: rng.normal(0.8, 0.03, size), 0.8),
    "skewed": (lambda rng, size: rng.lognormal(0, 1, size), math.exp(0.5)),
    "20% collapse": collapsing(0.2),
    "10% collapse": collapsing(0.1),
    "5% collapse": collapsing(0.05),
    "5% succeed": (lambda rng, size: 1.0 * (rng.random(size) < 0.05), 0.05),
}


def studies(kind, count, runs):
    draw, truth = KINDS[kind]
    return draw(np.random.default_rng(0), (count, runs)), truth


def misses(intervals, truth):
    lower, upper = np.transpose(intervals)
    return np.mean((lower > truth) | (upper < truth))


def student(samples, factor=None):
    runs = samples.shape[-1]
    reach = (factor or stats.t.ppf(0.975, runs - 1)) * stats.sem(samples, axis=-1)
    return samples.mean(axis=-1) - reach, samples.mean(axis=-1) + reach


def clipped(values):
    """An interval for the mean of later runs, clipped to limits that the first ten fix."""
    low, high = values[:10].mean() + np.array([-3, 3]) * values[:10].std(ddof=1)
    estimator = Betting(low, high)
    estimator.update(np.clip(values[10:], low, high))
    return estimator.interval


def ever_misses(ends, samples, truth):
    """The shares of studies in which a look lies above the truth, and below it."""
    lower, upper = np.transpose([ends(samples[:, :look]) for look in LOOKS], (1, 0, 2))
    return (lower > truth).any(axis=0), (upper < truth).any(axis=0)


@pytest.mark.parametrize("runs", [2, 3, 5])
def test_very_few_normal_runs_have_an_interval_that_holds_too(runs):
    samples, truth = studies("normal", 10_000, runs)
    assert misses(np.transpose(FIXED.ends(samples)), truth) <= MOST_MISSES


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("runs", [100, 300, 1000])
def test_the_interval_holds_the_true_mean_and_the_printed_one(kind, runs):
    samples, truth = studies(kind, 3000, runs)
    intervals = [ANY.interval(values) for values in samples]
    assert misses(intervals, truth) <= MOST_MISSES
    assert misses(intervals, [values.mean() for values in samples]) == 0


@pytest.mark.parametrize("kind", ["skewed", "10% collapse", "5% collapse", "5% succeed"])
def test_a_plain_students_interval_misses_too_often(kind):
    samples, truth = studies(kind, 10_000, 100)
    assert misses(np.transpose(student(samples)), truth) > MOST_MISSES


@pytest.mark.parametrize("kind", ["10% collapse", "5% collapse"])
def test_a_clipped_interval_misses_too_often(kind):
    samples, truth = studies(kind, 100, 100)
    assert misses([clipped(values) for values in samples], truth) > 3 * MOST_MISSES


@pytest.mark.parametrize("runs", [100, 1000])
def test_it_is_little_wider_than_students(runs):
    samples, _ = studies("normal", 3000, runs)
    ratios = np.ptp(FIXED.ends(samples), axis=0) / np.ptp(student(samples), axis=0)
    assert 1 < ratios.mean() < np.quantile(ratios, 0.99) <= 1.25


@pytest.mark.parametrize("confidence", [FIXED, ANYTIME])
def test_each_end_is_that_of_a_sample_with_one_more_extreme_run(confidence):
    (values,), _ = studies("skewed", 1, 99)
    factor = confidence.standard_errors(100)
    lower, _ = student(np.append(values, values.min()), factor)
    _, upper = student(np.append(values, values.max()), factor)
    assert confidence.of_mean(values) == pytest.approx((lower, upper))


def test_the_factors_are_students_and_half_as_much_again():
    assert FIXED.standard_errors(100) == pytest.approx(1.984217)
    assert ANYTIME.standard_errors(100) / 1.984217 == pytest.approx(1.53, abs=0.005)


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_study_that_stops_when_it_likes_is_seldom_wrong(kind):
    """Take the values as gains, or as losses, whose mean is just the margin.

    "Does as well" is then wrong whenever the end on that side passes the truth.
    """
    samples, truth = studies(kind, 4000, 1000)
    above, below = ever_misses(ANYTIME.ends, samples, truth)
    assert (above | below).mean() <= MOST_MISSES
    above, below = ever_misses(student, samples[:500], truth)
    assert max(above.mean(), below.mean()) > 2 * MOST_MISSES


def wrongly_as_well(first, second, margin, looks):
    def is_ever(ours, theirs):
        comparisons = (ACCURACY.compare(ours[:n], theirs[:n], ANYTIME) for n in looks)
        return any(comparison.does_as_well(margin) for comparison in comparisons)

    return np.mean(list(map(is_ever, first, second)))


def test_an_agent_that_collapses_now_and_then_seldom_does_as_well(monkeypatch):
    first, truth = studies("5% collapse", 1000, 200)
    second = np.full_like(first, 0.85)
    looks = range(20, 201, 20)
    assert wrongly_as_well(first, second, 0.85 - truth, looks) <= MOST_MISSES
    assert wrongly_as_well(first[:100], second[:100], 0.06, looks) > 0.9
    monkeypatch.setattr("poolstream.sim.study.summary.LEAST_RUNS", 20)
    assert wrongly_as_well(first[:200], second[:200], 0.85 - truth, looks) > 2 * MOST_MISSES


def test_a_rare_failure_is_allowed_for_before_it_is_seen():
    first = 1.0 * (np.random.default_rng(0).random((500, 200)) > 0.02)
    assert first[:, :LEAST_RUNS].all(axis=1).mean() > 2 * MOST_MISSES
    assert wrongly_as_well(first, np.ones_like(first), 0.02, range(80, 201, 20)) <= MOST_MISSES


def test_a_shared_level_covers_all_the_comparisons():
    samples = np.random.default_rng(0).normal(size=(2000, 10, 100))

    def any_miss(confidence):
        lower, upper = confidence.ends(samples)
        return ((lower > 0) | (upper < 0)).any(axis=1).mean()

    assert any_miss(FIXED.shared_by(10)) <= 0.05 < any_miss(FIXED) / 3


@pytest.mark.parametrize("confidence", [FIXED, ANYTIME])
@pytest.mark.parametrize("value", [0.1, -7.0, 3e12])
def test_a_constant_has_an_interval_of_no_width(confidence, value):
    values = np.full(100, value)
    lower, upper = ANY.summarise(values, confidence=confidence).intervals["mean"]
    assert lower <= values.mean() <= upper
    assert (lower, upper) == pytest.approx((value, value), rel=1e-12)
    assert ANY.compare(values, values, confidence).does_as_well(1e-9)


def test_intervals_keep_to_the_range_and_to_the_direction():
    assert ACCURACY.interval(np.array([0.5])) == (0, 1)
    assert ANY.interval(np.array([0.5])) == (-math.inf, math.inf)
    assert ACCURACY.interval(np.array([0.99, 1, 0.9])).upper == 1
    assert Metric("wait", unit=Unit.SECONDS).interval(np.zeros(50)) == (0, 0)
    errors = np.linspace(2, 3, 20)
    comparison = Metric("error", higher_is_better=False).compare(errors, 2 * errors)
    assert 0 < comparison.interval.lower < comparison.mean == pytest.approx(2.5)


@pytest.mark.parametrize("runs", [1, 24, 100])
def test_a_shares_interval_is_clopper_and_pearsons(runs):
    for hits in range(runs + 1):
        events = np.arange(runs) < hits
        interval = Confidence(0.1).of_share(events)
        assert ANY.interval(1.0 * events, Confidence(0.1)) == interval
        exact = stats.binomtest(hits, runs).proportion_ci(0.9)
        assert interval == pytest.approx(tuple(exact), abs=1e-9)
    assert FIXED.of_share([]) == (0, 1)


def test_a_shares_anytime_interval_is_the_beta_binomial_one():
    assert ANYTIME.of_share(np.arange(100) < 50) == pytest.approx((0.341115, 0.658885), abs=1e-6)


COUNTS = [10, 20, 40, 60, 80, 120, 160]


def match(rng, worth, metric=ANY, sign=1):
    """An agent that is worth so many random picks, in runs that differ much but are paired."""
    luck = rng.normal(0, 0.2, 100)
    curves = 0.1 * np.log(COUNTS) + luck[:, None] + rng.normal(0, 0.05, (100, len(COUNTS)))
    outcomes = 0.1 * math.log(worth) + luck + rng.normal(0, 0.05, 100)
    return picks_to_match(metric, sign * outcomes, COUNTS, sign * curves)


def test_the_random_picks_that_match_an_agent_have_an_interval():
    rng = np.random.default_rng(0)
    matches = [match(rng, 69.9) for _ in range(200)]
    intervals = [found.interval for found in matches]
    assert misses(intervals, 70) <= MOST_MISSES
    assert misses(intervals, [found.picks for found in matches]) == 0
    assert misses(intervals, 50) > 0.9
    assert misses(intervals, 100) > 0.9


def test_a_match_beyond_the_curve_is_open_on_that_side():
    rng = np.random.default_rng(0)
    assert match(rng, 1000) == (math.inf, Interval(161, math.inf))
    assert match(rng, 2) == (10, Interval(0, 10))
    lower, upper = match(rng, 70, Metric("error", higher_is_better=False), sign=-1).interval
    assert 50 < lower < 70 < upper < 100


def test_no_saving_is_shown_where_more_picks_do_not_help():
    curves = np.random.default_rng(0).normal(size=(100, len(COUNTS)))
    assert picks_to_match(ANY, curves[:, 2], COUNTS, curves).interval == (0, math.inf)
