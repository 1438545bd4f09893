"""A plan's theory follows the world's own clock, rates and prices, and so refuses nothing good."""

import numpy as np
import pandas as pd
import pytest

from poolstream.agents import InputError
from poolstream.scenarios import plan

QUICK = {"runs": 40, "jobs": 1}
WEEKDAYS = {"shift": "Mon-Fri 09:00-17:00", "hourly_wage": 20}


def test_a_replay_begins_at_its_own_time_of_the_week():
    times = pd.date_range("2024-01-03 09:00", periods=480, freq="min")
    table = pd.DataFrame({"time": times, "price": np.random.default_rng(0).random(480)})
    job = {"data": table, "target": "price", "replay": True, "label_time": "5min"}
    job |= {"staff": [WEEKDAYS], "deadline": "8h", "budget": 10, "agents": "paced"}
    best = plan("offers", **job, money=100, **QUICK).recommended
    assert best.meets_limits
    assert (best.settings.budget, best.settings.deadline) == (10, 5 * 3600)


def test_someone_who_is_never_on_duty_does_not_set_the_price():
    staff = [{"label_cost": 1}, {"shift": "Sat-Sun 09:00-17:00", "label_cost": 10}]
    job = {"rate": "1/min", "label_time": "5min", "deadline": "8h", "agents": "first"}
    best = plan("offers", **job, staff=staff, money=20, **QUICK).recommended
    assert (best.settings.budget, best.mean("money")) == (20, 20)


def test_dear_staff_who_do_the_work_still_limit_the_budget():
    staff = [{"label_cost": 10}, {"shift": "Sat-Sun 09:00-17:00", "label_cost": 1}]
    best = plan("offers", staff=staff, money=50, agents="first", **QUICK).recommended
    assert (best.settings.budget, best.mean("money")) == (5, 50)


def test_the_rate_after_the_deadline_changes_nothing():
    job = {"deadline": "1h", "budget": 10, "label_time": "1min", "agents": "paced,swap"}
    rates = ["2/min", "2/min for 1h, 0/min for 23h"]
    steady, burst = (plan("offers", **job, rate=rate, runs=4, jobs=1) for rate in rates)
    assert {each.title for each in burst.candidates} == {each.title for each in steady.candidates}


def test_declined_selections_cost_nothing():
    job = {"label_cost": 1, "money": 20, "decline": 0.5, "agents": "first"}
    best = plan("offers", **job, **QUICK).recommended
    assert best.meets_limits
    assert best.settings.budget > 20


def test_a_few_declines_do_not_cut_the_budget_that_is_paid_for():
    job = {"label_cost": 1, "money": 50, "decline": 0.02, "agents": "first"}
    assert plan("offers", **job, **QUICK).recommended.settings.budget >= 50


def test_the_budget_is_all_that_the_staff_can_answer_and_so_is_the_pools():
    """Ten minutes each fit 47 times into 8 hours less the wait for a first offer."""
    job = {"deadline": "8h", "rate": "2/min", "label_time": "10min", "label_spread": 0}
    found = plan("offers", **job, agents="first", **QUICK)
    assert found.recommended.settings.budget == found.reference.settings.budget == 47


def test_a_thin_stream_sets_the_budget_by_its_poisson_law():
    """Of 40 offers expected, at least 27 come in 98.8% of runs, and 25 in 99.6%."""
    best = plan("offers", deadline="2h", rate="20/h", budget=100, agents="first", **QUICK)
    assert best.recommended.meets_limits
    assert best.recommended.settings.budget >= 24


def test_labels_may_wait_for_monday_if_the_budget_is_spent():
    times = pd.date_range("2024-01-05", periods=5 * 96, freq="15min")
    table = pd.DataFrame({"time": times, "price": np.random.default_rng(0).random(len(times))})
    job = {"data": table, "target": "price", "replay": True, "label_time": "5min", "budget": 3}
    job |= {"staff": [WEEKDAYS], "period": "1d", "periods": 3, "agents": "paced"}
    assert plan("offers", **job, **QUICK).recommended.meets_limits


def test_the_money_is_that_of_the_dearest_period():
    job = {"rate": "5/h", "period": "1d", "periods": 7, "budget": 3, "staff": [WEEKDAYS]}
    with pytest.raises(InputError, match="no agent meets these limits"):
        plan("offers", **job, money=159, agents="first", **QUICK)
    assert plan("offers", **job, money=160, agents="first", **QUICK).recommended.meets_limits


@pytest.mark.slow
def test_a_budget_that_just_fails_gives_way_to_the_next_and_gains_name_both():
    """Two people answer 8 in two hours in about 94% of runs, and 7 in 99%."""
    job = {"deadline": "2h", "rate": "1/min", "label_time": "20min", "annotators": 2, "budget": 8}
    found = plan(
        "offers", **job, reach="30min", agents="rolling,paced", confidence=0.95, jobs=1, runs=300
    )
    assert (found.recommended.agent, found.recommended.settings.budget) == ("paced", 7)
    (storage,) = (line for line in found.verdict if line.startswith("With storage"))
    assert "with a budget of 8 against 7" in storage


def test_it_says_so_if_no_selection_is_answered():
    job = {"deadline": "8h", "rate": "1/min", "label_time": "2h", "expiry": "1min", "budget": 3}
    found = plan("offers", **job, agents="first", **QUICK)
    assert any("first got an answer to only 0.0 of" in line for line in found.verdict)
