"""Wages, priorities, waits and service levels, against closed forms and sums done by hand."""

import math

import numpy as np
import pytest
import simpy
from scipy import stats

from poolstream.agents import First, InputError, Swap
from poolstream.sim import (
    DAY,
    HOUR,
    Feed,
    Oracle,
    Poisson,
    Regular,
    Staff,
    Trace,
    World,
    analyse,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from tests.problems import is_near

HOURLY = Regular(1 / HOUR)


def first(picks):
    return First(highest, picks, picks)


def queues(oracle):
    """Runs in which selections come as a Poisson process, one a second."""
    options = {"arrivals": Poisson(1), "oracle": oracle}
    return [simulate(first(1500), uniform, seed=seed, **options) for seed in range(12)]


def test_wages_are_paid_for_each_person_beside_the_price():
    oracle = Oracle(annotators=4, label_time=HOUR / 2, price=2, hourly_wage=10)
    run = simulate(first(3), uniform, arrivals=HOURLY, oracle=oracle)
    assert run.duration == 3.5 * HOUR
    assert run.money == pytest.approx(4 * 3.5 * 10 + 3 * 2)


def test_wages_are_paid_on_duty_and_up_to_the_deadline(tmp_path):
    staff = [
        Staff("day", "Mon-Fri 09:00-17:00", hourly_wage=30, count=2),
        Staff("night", "22:00-06:00"),
        Staff("volunteer", hourly_wage=0),
    ]
    oracle = Oracle(label_time=60, staff=staff, hourly_wage=20)
    run = simulate(first(500), uniform, arrivals=HOURLY, oracle=oracle, deadline=5.5 * DAY)
    assert run.money == pytest.approx(2 * 5 * 8 * 30 + (5 * 8 + 6) * 20)
    rates = {round(e.value / (e.end - e.time) * HOUR, 6) for e in run.trace.of("wages")}
    assert rates == {2 * 30, 20}
    run.trace.save(tmp_path / "run.jsonl")
    assert analyse(Trace.load(tmp_path / "run.jsonl")).money == run.money


def test_a_long_runs_wages_are_one_event():
    oracle = Oracle(staff=[Staff(shift="00:00-08:00", hourly_wage=1)])
    run = simulate(first(10), uniform, arrivals=Regular(1 / (100 * DAY)), oracle=oracle)
    (event,) = run.trace.of("wages")
    assert event.value == run.money == pytest.approx(8 * 1000)


def test_agents_split_the_wages_of_the_hours_in_which_they_run():
    world = World(env=simpy.Environment(DAY))
    source = world.source(Feed(uniform, HOURLY))
    desk = world.oracle(Oracle(hourly_wage=12))
    world.oracle(Oracle(hourly_wage=1000), name="unused")
    world.agent(first(2), source, desk, name="short")
    world.agent(first(5), source, [desk, desk], name="long")
    world.env.run(until=DAY + 1.5 * HOUR)
    world.agent(first(2), world.source(Feed(uniform, HOURLY), name="later"), desk, name="late")
    runs = world.run()
    money = {name: run.money for name, run in runs.items()}
    assert money == pytest.approx({"short": 9 + 2, "long": 9 + 2 + 9 + 18, "late": 2 + 9})
    assert money == {name: analyse(world.trace, name).money for name in runs}


@pytest.mark.slow
def test_waits_with_priorities_are_those_of_a_non_preemptive_m_m_1():
    """Cobham: class k waits R / ((1 - s[k-1]) (1 - s[k])), where s[k] is the load down to it."""
    service = 0.7
    runs = queues(Oracle(label_time=stats.expon(scale=service), priority=lambda x: int(3 * x)))
    residual = service**2
    for rank in range(3):
        waits = []
        for run in runs:
            classes = np.array([int(3 * x) for x, _ in run.output])
            waits.append(np.array(run.queue_times)[100:][classes[100:] == 2 - rank].mean())
        expected = residual / (1 - service * rank / 3) / (1 - service * (rank + 1) / 3)
        assert is_near(waits, expected)
        if rank != 1:
            assert not is_near(waits, residual / (1 - service))
    assert is_near([run.wait for run in runs], residual / (1 - service))


@pytest.mark.slow
def test_the_service_level_is_that_of_m_m_1():
    runs = queues(Oracle(label_time=stats.expon(scale=0.5)))
    assert is_near([run.wait for run in runs], 0.5)
    assert is_near([run.service_level(1) for run in runs], 1 - math.exp(-1))


def test_the_highest_priority_goes_next_and_the_oldest_among_equals():
    oracle = Oracle(label_time=100, priority=lambda x: x > 0.5)
    run = simulate(first(20), uniform, oracle=oracle)
    waiting = sorted(range(2, 21), key=lambda ticket: not run.output[ticket - 1][1])
    assert [event.ticket for event in run.trace.of("label")] == [1, *waiting]
    assert waiting != sorted(waiting)


def test_a_response_at_the_very_limit_is_in_time():
    run = simulate(first(50), uniform, arrivals=Regular(1 / 0.7), oracle=Oracle(label_time=0.1))
    assert max(run.response_times) > 0.1
    assert (run.service_level(0.1), run.service_level(0.0999), run.wait) == (1, 0, 0)


@pytest.mark.parametrize("trouble", [{"decline": 0.3}, {"loss": 0.3}, {"max_wait": 5}])
def test_a_selection_with_no_response_is_not_in_time(trouble):
    run = simulate(first(40), uniform, oracle=Oracle(label_time=2, **trouble))
    assert 0 < run.service_level(DAY) == len(run.output) / 40 < 1


def test_selections_that_a_deadline_leaves_open_have_waited_until_then():
    run = simulate(first(3), uniform, oracle=Oracle(label_time=10), deadline=15)
    assert run.queue_times == pytest.approx([0, 9, 12])
    assert run.response_times == [10, math.inf, math.inf]
    idle = simulate(first(3), uniform, deadline=0.5)
    assert (idle.wait, idle.service_level(1)) == (0, 1)


@pytest.mark.parametrize("seed", range(10))
def test_a_run_and_its_trace_agree_on_waits_and_money(seed):
    world = World(seed)
    source = world.source(Feed(uniform, Poisson(1)))
    room = simpy.Resource(world.env)
    screen = Oracle(2, 3, 1, price=1, hourly_wage=7, decline=0.1, max_wait=9, priority=abs)
    experts = Oracle(label_time=4, spread=1, price=5, hourly_wage=50, loss=0.1, expiry=20)
    desks = [world.oracle(screen, needs=room), world.oracle(experts, name="experts")]
    world.agent(first(30), source, desks, deadline=28)
    world.agent(Swap(highest, 20, 5), source, desks)
    for name, run in world.run().items():
        found = analyse(world.trace, name)
        assert found.money == pytest.approx(run.money)
        assert sum(visit.wait for visit in found.visits) == pytest.approx(run.wait * run.selected)
    assert any(visit.wait for visit in analyse(world.trace, "first").visits)


def test_a_priority_costs_exactness_only_with_a_hold():
    def why_not(hold, priority):
        oracle = Oracle(label_time=5, priority=priority)
        return simulate(Swap(highest, 20, 4), uniform, oracle=oracle, hold=hold).why_not_exact

    assert why_not(0, abs) == why_not(30, None) == []
    assert "the queue's order depends on the elements" in why_not(30, abs)[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"hourly_wage": -1}, "hourly_wage must be"),
        ({"staff": [Staff(hourly_wage=math.nan)]}, "hourly_wage must be"),
        ({"priority": 3}, "priority must be a function"),
        ({"priority": lambda x: math.nan}, "priority must give one number"),
        ({"priority": lambda x: "high"}, "priority must give one number"),
    ],
)
def test_bad_wages_and_priorities_are_refused(arguments, cause):
    with pytest.raises(InputError, match=cause):
        simulate(first(3), uniform, oracle=Oracle(label_time=5, **arguments))


@pytest.mark.parametrize(("deadline", "money"), [(None, 30), (2.5 * HOUR, 25)])
def test_wages_are_paid_to_the_end_of_the_last_period(deadline, money):
    oracle = Oracle(label_time=60, hourly_wage=10)
    run = simulate(
        First(highest, 10, 2), uniform, oracle=oracle, period=HOUR, periods=3, deadline=deadline
    )
    assert (run.finished, run.selected, run.money) == (True, 6, pytest.approx(money))
