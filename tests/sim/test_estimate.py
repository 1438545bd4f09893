"""Estimators against values computed elsewhere, and their coverage at all times."""

import copy
import json
import math
from functools import partial

import numpy as np
import pytest
from scipy import stats

from poolstream.agents import InputError
from poolstream.agents.estimate import (
    Auto,
    BetaBinomial,
    Betting,
    ClippedMean,
    DriftingMean,
    FrequencyEstimator,
    Hoeffding,
    MeanLowerBound,
    Quantile,
    StoppingRule,
    ThreePhaseEstimator,
    TwoSampleTest,
    UnionBound,
)
from poolstream.agents.estimate.histogram import Histogram
from poolstream.sim.study.summary import Metric
from tests.problems import LEVEL

BOUNDED = [
    Auto,
    BetaBinomial,
    Betting,
    DriftingMean,
    FrequencyEstimator,
    ThreePhaseEstimator,
    UnionBound,
    StoppingRule,
    partial(Hoeffding, size=50),
]
ALL = [*BOUNDED, MeanLowerBound, Quantile, partial(ClippedMean, 1)]


def fed(estimator, values):
    estimator.update(values)
    return estimator


def coins(successes, n):
    return np.arange(n) < successes


def sawtooth(n):
    return 0.1 + (37 * np.arange(1, n + 1) % 101) / 400


@pytest.mark.parametrize(
    ("successes", "n", "lower", "upper", "eps"),
    [
        (0, 1, 0, 1, 1),
        (1, 2, 0, 1, math.inf),
        (0, 100, 0, 0.21519841458878353, 1),
        (1, 100, 0, 0.2295305791794119, math.inf),
        (100, 100, 0.7848015854112165, 1, 0.27420741572027385),
        (100, 1000, 0.06215128825759712, 0.15521189913834066, 0.6089771073695549),
        (100, 10_000, 0.006163940502808741, 0.01594456166209668, 0.6223388261848521),
        (500_000, 10**6, 0.497593768963202, 0.502406231036798, 0.004835733859392288),
    ],
)
def test_the_frequency_estimator(successes, n, lower, upper, eps):
    estimator = fed(FrequencyEstimator(), coins(successes, n))
    assert (*estimator.interval, *estimator.pair) == pytest.approx(
        (lower, upper, successes / n, eps)
    )


@pytest.mark.parametrize(
    ("kinds", "values", "interval"),
    [
        ([BetaBinomial, Auto], coins(1, 2), (0, 1)),
        ([BetaBinomial, Auto], coins(0, 100), (0, 0.06379676539131651)),
        ([BetaBinomial, Auto], coins(1, 100), (0, 0.08676732922392429)),
        ([BetaBinomial, Auto], coins(100, 100), (0.9362032346086835, 1)),
        ([BetaBinomial, Auto], coins(100, 1000), (0.07294575077982872, 0.13141337208138565)),
        ([BetaBinomial, Auto], coins(500_000, 10**6), (0.4980059033501263, 0.5019940966501011)),
        ([Betting, Auto], sawtooth(100), (0.20336579726077614, 0.2706179987394719)),
        ([Betting, Auto], sawtooth(1000), (0.21718769098387103, 0.2325394601326809)),
        ([Betting, Auto], sawtooth(10**5), (0.22414877688384244, 0.22580827035600304)),
        ([ThreePhaseEstimator], sawtooth(100), (0.07534075557849428, 0.48526090578327097)),
        ([ThreePhaseEstimator], sawtooth(1000), (0.16755064883880594, 0.2946701397319793)),
        ([ThreePhaseEstimator], sawtooth(10**4), (0.21545043786428827, 0.23454306213571088)),
        ([ThreePhaseEstimator], sawtooth(10**5), (0.22348699443687553, 0.2265140055631204)),
        ([ThreePhaseEstimator], np.full(10**4, 0.3), (0.2904536878643246, 0.3095463121357471)),
    ],
)
def test_reference_intervals_on_any_range(kinds, values, interval):
    for kind in kinds:
        assert fed(kind(), values).interval == pytest.approx(interval, abs=1e-8)
        scaled = fed(kind(-2, 6), 8.0 * values - 2).interval
        assert scaled == pytest.approx(8 * np.array(interval) - 2, abs=1e-7)


def test_lambda_sets_the_epochs_and_their_shares_of_delta():
    # At lambda = 2, trial 1,000 lies in the tenth epoch, which ends at 1,023. zeta(2) = pi^2 / 6.
    log = math.log(2 * (math.pi**2 / 6) * 10**2 / 0.05)
    for end in fed(FrequencyEstimator(lam=2), coins(300, 1000)).interval:
        allowed = math.sqrt(2 * 1023 * log * end * (1 - end)) + log / 3
        assert abs(300 - 1000 * end) == pytest.approx(allowed)


def test_a_smaller_lambda_bounds_the_variance_later_and_more_tightly():
    def variance_paid_for(lam, n):
        """Over the true one, which is 1/16."""
        values = np.resize([0.25, 0.25, 0.25, 0.75, 0.75, 0.25, 0.75, 0.75], n)
        narrow = fed(ThreePhaseEstimator(lam=lam), values).interval
        wide = fed(FrequencyEstimator(delta=0.04, lam=lam), values).interval
        return 4 * ((narrow.upper - 0.5) / (wide.upper - 0.5)) ** 2

    assert 1 < variance_paid_for(1.05, 10**6) < 1.06 < 1.3 < variance_paid_for(1.5, 10**6) < 1.5
    assert variance_paid_for(1.05, 10**4) > 2 * variance_paid_for(1.5, 10**4)


def test_the_command_takes_lambda(cli):
    line = "estimate --json --method gavalda --lambda"
    values = "0\n1\n" * 50
    shown = json.loads(cli(line, 2, input=values).stdout)
    assert shown["upper"] == fed(FrequencyEstimator(lam=2), coins(50, 100)).interval.upper
    assert "above 1" in cli(line, 1, input=values, status=2).output
    assert "is for --method" in cli("estimate --lambda 2", input=values, status=2).output


def test_the_baselines():
    assert StoppingRule().threshold == pytest.approx(4452.420533166816)
    rule = fed(StoppingRule(), np.full(9000, 0.5))
    assert (rule.done, rule.estimate) == (True, pytest.approx(4452.420533166816 / 8905))
    assert rule.relative_error == pytest.approx(0.05)
    assert fed(Hoeffding(size=1000), coins(500, 999)).interval == (0, 1)
    assert fed(Hoeffding(size=1000), coins(500, 5000)).interval == pytest.approx(
        (0.4571, 0.5429), abs=1e-4
    )
    assert fed(UnionBound(), coins(5000, 10**4)).interval.upper == pytest.approx(0.5339, abs=1e-4)


@pytest.mark.parametrize(
    ("level", "n", "ranks"),
    [
        (0.5, 100, (34, 67)),
        (0.5, 10**4, (4832, 5169)),
        (0.95, 100, (87, 101)),
        (0.95, 1000, (927, 970)),
    ],
)
def test_quantile_ranks(level, n, ranks):
    estimator = fed(Quantile(level), np.arange(n, 0, -1))
    assert estimator.ranks == ranks
    assert estimator.interval == (ranks[0], math.inf if ranks[1] > n else ranks[1])


def test_the_two_sample_wealth():
    test = TwoSampleTest(["x"])
    for i in range(1, 201):
        test.update((37 * i % 101) / 101, ((53 * i % 103) / 103) ** 2)
    assert (math.exp(test.log_wealth), test.rejected_at) == (pytest.approx(55789.34228294185), 88)


def test_the_two_sample_test_names_the_feature_and_allows_coupled_pairs():
    rng = np.random.default_rng(0)
    test = TwoSampleTest(["noise", "signal"])
    for _ in range(600):
        test.update(rng.normal(size=2), rng.normal(size=2) * [1, 2])
    assert test.rejected_at
    assert test.leading_feature == "signal (spread)"
    alarms = 0
    for path in rng.random((40, 200)):
        test = TwoSampleTest(["x"])
        for x in path:
            test.update(x, (x + 0.3) % 1)
        alarms += test.rejected_at is not None
    assert stats.binomtest(alarms, 40, 0.05, alternative="greater").pvalue > LEVEL


LAWS = {
    "coin": lambda rng, n: rng.random(n) < 0.1,
    "beta": lambda rng, n: rng.beta(2, 6, n),
    "mostly ends": lambda rng, n: rng.choice([0, 0.5, 1], n, p=[0.6, 0.02, 0.38]),
    "heavy": lambda rng, n: rng.pareto(2, n),
}


def misses(make, draw, truth):
    """The p-value that at most a fifth of paths, each looked at 20 times, ever miss."""
    rng = np.random.default_rng(0)
    missed = 0
    for _ in range(150):
        estimator = make(delta=0.2)
        ever = False
        for part in np.split(draw(rng, 600), np.geomspace(2, 500, 19).astype(int)):
            lower, upper = fed(estimator, part).interval
            ever |= not lower <= truth <= upper
        missed += ever
    return stats.binomtest(missed, 150, 0.2, alternative="greater").pvalue


@pytest.mark.parametrize(
    ("make", "law", "truth"),
    [
        *(
            (kind, "coin", 0.1)
            for kind in (BetaBinomial, FrequencyEstimator, UnionBound, DriftingMean)
        ),
        *((kind, "beta", 0.25) for kind in (Betting, ThreePhaseEstimator)),
        (partial(FrequencyEstimator, lam=3), "coin", 0.1),
        (partial(ThreePhaseEstimator, lam=1.01), "beta", 0.25),
        (Auto, "mostly ends", 0.39),
        (MeanLowerBound, "heavy", 1),
        (partial(Quantile, 0.75), "heavy", 1),
        (partial(ClippedMean, 3), "heavy", 0.75),
    ],
)
@pytest.mark.slow
def test_coverage_at_all_times(make, law, truth):
    assert misses(make, LAWS[law], truth) > LEVEL


def test_the_same_check_rejects_an_ordinary_interval():
    class Ordinary(BetaBinomial):
        def _scaled_interval(self):
            radius = stats.norm.isf(self.delta / 2) * math.sqrt(0.09 / self.count)
            return self.mean - radius, self.mean + radius

    assert misses(Ordinary, LAWS["coin"], 0.1) < LEVEL


@pytest.mark.parametrize("kind", ALL)
def test_one_at_a_time_equals_any_batches(kind):
    values = np.append(coins(20, 31), np.random.default_rng(0).random(3000))
    single = kind()
    batched = kind()
    for value in values.tolist():
        single.update(value)
    for part in np.split(values, [0, 7, 40, 41, 1500]):
        batched.update(part)
    assert (single.count, single.mean) == pytest.approx((batched.count, batched.mean))
    assert single.interval == pytest.approx(batched.interval)


STREAMS = {
    "narrow": lambda rng: rng.beta(10, 30, 300),
    "coin": lambda rng: 1.0 * (rng.random(300) < 0.1),
    "tiny": lambda rng: rng.random(300) ** 40,
    "constant": lambda rng: np.full(300, 0.3),
    "jump": lambda rng: np.repeat([0.001, 1, 0], 100),
}


@pytest.mark.parametrize("name", STREAMS)
@pytest.mark.parametrize(("start", "every", "delta"), [(0, 1, 0.05), (0, 7, 0.9), (10**5, 1, 1e-9)])
def test_an_interval_that_is_followed_is_the_one_solved_afresh(name, start, every, delta):
    values = STREAMS[name](np.random.default_rng(0))
    followed, unread = (fed(Betting(delta=delta), np.resize(values, start)) for _ in range(2))
    for i, value in enumerate(values.tolist()):
        followed.update(value)
        unread.update(value)
        if i % every == 0:
            lower, upper = followed.interval
            if i % 5 == 0:
                afresh = copy.deepcopy(unread).interval
                slack = 1e-7 * (upper - lower)
                assert -1e-12 < afresh.lower - lower < slack
                assert -1e-12 < upper - afresh.upper < slack


def test_following_an_interval_seldom_reads_the_histogram(monkeypatch):
    reads = []
    read = Histogram.arrays
    monkeypatch.setattr(Histogram, "arrays", lambda self: reads.append(1) or read(self))
    estimator = Betting()
    for value in np.random.default_rng(0).beta(10, 30, 1000).tolist():
        assert fed(estimator, value).interval.lower < 0.25
    assert 0 < len(reads) < 200


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("value", [0, 1e-300, 0.3, 1 - 1e-16, 1])
@pytest.mark.parametrize("n", [0, 1, 2, 5000])
def test_degenerate_samples_give_a_sound_interval(kind, value, n):
    estimator = fed(kind(), np.full(n, value))
    lower, upper = estimator.interval
    assert 0 <= lower <= value <= upper <= estimator.high
    assert estimator.relative_error >= 0


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize("bad", [math.nan, -0.1, [0.5, math.nan], "many"])
def test_bad_values_are_refused_and_change_nothing(kind, bad):
    estimator = fed(kind(), 0.5)
    with pytest.raises(InputError, match="number"):
        estimator.update(bad)
    assert (estimator.count, estimator.mean) == (1, 0.5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: fed(Betting(), 1.2),
        lambda: Betting(1, 0),
        lambda: Betting(0, math.inf),
        lambda: Betting(delta=0),
        *(partial(ThreePhaseEstimator, lam=lam) for lam in (1, math.nan, math.inf)),
    ],
)
def test_bad_ranges_are_refused(make):
    with pytest.raises(InputError):
        make()


def test_capped_runs_leave_the_upper_ends_open():
    values = np.arange(1.0, 201)
    capped = np.arange(200) >= 80
    free, cut = (
        Metric("cost", 1000, bounded=False).summarise(values, c).intervals
        for c in (capped & False, capped)
    )
    assert (free["median"][1] < 200, cut["median"]) == (True, (free["median"][0], np.inf))
    assert cut["mean of min(cost, 1000)"][1] > 600 > free["mean of min(cost, 1000)"][1]
    assert cut["mean"] == (free["mean"][0], np.inf)
