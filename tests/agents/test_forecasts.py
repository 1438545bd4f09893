"""What rolling makes of forecasts, against taking the best of them; and paced's ties and feeds."""

import numpy as np
import pytest

from poolstream.agents import Paced, Rolling, UtilityRule
from poolstream.agents.scoring.track_record import TrackRecord
from poolstream.sim import Feed, Foresight, Poisson, Table, Timestamps, World, simulate
from poolstream.sim.demo import highest, uniform

BY_VALUE = UtilityRule(lambda history: lambda xs: xs[:, 0])


def taken(kind, values, budget, forecasts=None, seed=0):
    """The values that an agent takes. Each has a serial number, so that none is a copy."""
    size = len(values)
    table = Table(np.column_stack([values, np.arange(size)]), values, in_order=True)
    options = {}
    if forecasts is not None:

        def forecast(xs, leads, rng):
            return np.column_stack([forecasts[xs[:, 1].astype(int)], xs[:, 1]])

        options = {"foresight": Foresight(forecast=forecast)}
    run = simulate(kind(BY_VALUE, size, budget), table, horizon=size, seed=seed, **options)
    return [y for _, y in run.output]


def test_a_quiet_start_does_not_discredit_a_noisy_forecast_of_a_rise():
    rng = np.random.default_rng(0)
    values = np.exp(-(((np.arange(300) - 150) / 40) ** 2))
    rolling, plain = [], []
    for _ in range(20):
        forecasts = rng.normal(values, 0.3)
        rolling += taken(Rolling, values, 8, forecasts)
        plain += list(values[forecasts.argsort()[-8:]])
    assert np.mean(rolling) > np.mean(plain)


def test_a_spike_that_has_passed_does_not_make_an_accurate_forecast_seem_faded():
    rng = np.random.default_rng(0)
    values = rng.random(200)
    values[5] = 50
    picks = taken(Rolling, values, 8, rng.normal(values, 1e-3))
    assert sum(picks) == pytest.approx(np.sort(values)[-8:].sum(), abs=0.01)


def test_an_error_that_drifts_is_not_taken_for_the_level_of_independent_values():
    rng = np.random.default_rng(0)
    values = rng.normal(size=1000)
    forecasts = values + 3 * np.sin(np.arange(1000) / 20)
    record = TrackRecord()
    record.add(forecasts[:500], values[:500])
    predicted = record.possible_scores(forecasts[500:]).mean(axis=1)
    assert np.mean((predicted - values[500:]) ** 2) < 1.5  # The drift alone has 4.5.


@pytest.mark.parametrize("seed", range(5))
def test_no_pick_goes_to_the_common_value_while_better_ones_may_come(seed):
    values = np.zeros(200)
    values[[0, 100, 150, 160, 170, 180]] = 1
    assert sum(taken(Paced, values, 8, seed=seed)) == 5  # The first has nothing to rank against.


def test_a_rule_whose_scores_are_all_equal_still_spreads_its_picks():
    alike = UtilityRule(lambda history: lambda xs: np.zeros(len(xs)))
    run = simulate(Paced(alike, 1000, 20), uniform, horizon=1000)
    assert 5 <= sum(event.element < 500 for event in run.trace.of("select")) <= 15


@pytest.mark.parametrize("slow", [Timestamps([10, 20, 30], rate=0.05), Poisson(0.05)])
@pytest.mark.parametrize("order", [1, -1])
def test_the_traffic_to_expect_is_that_of_all_feeds(slow, order):
    times = np.random.default_rng(0).exponential(0.25, 2000).cumsum()
    feeds = [Feed(uniform, slow), Feed(uniform, Timestamps(times, rate=4))][::order]
    world = World(0)
    world.agent(Paced(highest, 20, 8), world.source(*feeds), world.oracle(), deadline=100)
    run = world.run()["paced"]
    assert run.finished
    assert run.observed > 200
