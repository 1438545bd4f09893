"""The model of a queue that plans and deadlines reckon with, against closed forms and real runs."""

import numpy as np
import pytest
import simpy

from poolstream.agents import Paced
from poolstream.sim import HOUR, Feed, Oracle, Poisson, Staff, World
from poolstream.sim.demo import highest, uniform
from poolstream.sim.oracle.queue import Queue, Room, latest_picks, queues_of


@pytest.mark.parametrize(
    ("people", "places", "rounds"),
    [(4, 1, [1, 2, 3, 4, 5]), (4, 2, [1, 1, 2, 2, 3]), (2, 9, [1, 1, 2, 2, 3])],
)
def test_the_fewer_of_people_and_places_set_the_pace_in_both_directions(people, places, rounds):
    queue = Queue(Oracle(people, label_time=10), needs=Room(places))
    assert list(100 - latest_picks([queue], end=100, picks=5)) == [10 * n for n in rounds]
    queue.open(most=5, runs=1, resources={})
    answers = [queue.answer(np.zeros(1), np.random.default_rng(0)).item() for _ in rounds]
    assert answers == [10 * n for n in rounds]


def test_stages_that_need_one_place_take_turns_and_others_overlap():
    world = World()
    shared, other = simpy.Resource(world.env), simpy.Resource(world.env)
    stage = Oracle(label_time=10)
    needs = {"a": shared, "b": shared, "c": other}
    desks = [world.oracle(stage, name=name, needs=needs[name]) for name in needs]
    together, apart = queues_of(desks[:2], feeds=[]), queues_of(desks[1:], feeds=[])
    assert list(latest_picks(together, end=100, picks=3)) == [80, 60, 40]
    assert list(latest_picks(apart, end=100, picks=3)) == [80, 70, 60]


def test_the_last_work_of_a_shift_need_only_begin_in_it():
    queue = Queue(Oracle(staff=[Staff(shift="09:00-17:00", label_time=HOUR)]))
    latest = latest_picks([queue], end=23 * HOUR, picks=2)
    assert list(latest) == [17 * HOUR - 1, 16 * HOUR - 1]


@pytest.mark.parametrize(("people", "places", "stages"), [(4, 1, 1), (4, 2, 2), (1, 3, 3)])
def test_paced_is_on_time_where_people_wait_for_a_resource(people, places, stages):
    """The reserve is for the slowest 0.3% of runs, so 3 late in 60 have a chance under 0.001."""
    late = 0
    for seed in range(60):
        world = World(seed)
        needs = simpy.Resource(world.env, places)
        oracle = Oracle(people, label_time=20, spread=0.3)
        desks = [world.oracle(oracle, name=f"stage {n}", needs=needs) for n in range(stages)]
        source = world.source(Feed(uniform, Poisson(1)))
        world.agent(Paced(highest, 100, 12), source, desks, deadline=400)
        late += len(world.run()["paced"].output) < 12
    assert late < 3


def hours_due(deadline, picks, **oracle):
    return list(latest_picks([Queue(Oracle(**oracle))], deadline * HOUR, picks).round(-2) / HOUR)


@pytest.mark.parametrize("second", ["13:00-17:00", "16:00-17:00", "Sun 09:00-17:00"])
def test_one_more_person_makes_no_pick_due_a_day_earlier(second):
    first = "09:00-13:00" if second.startswith("13") else "09:00-17:00"
    alone = hours_due(17, 12, label_time=HOUR / 2, staff=[Staff(shift="09:00-17:00")])
    both = hours_due(17, 12, label_time=HOUR / 2, staff=[Staff(shift=first), Staff(shift=second)])
    assert alone == [16.5 - n / 2 for n in range(12)]
    assert all(0 <= later - earlier <= 1 for earlier, later in zip(alone, both, strict=True))


@pytest.mark.parametrize("order", [1, -1])
def test_the_last_pick_may_go_to_the_slowest_person(order):
    staff = [Staff(label_time=300), Staff(label_time=HOUR)][::order]
    assert hours_due(8, 3, staff=staff) == [7, 7, 7]


def test_no_more_time_is_kept_than_a_selection_can_last():
    assert hours_due(8, 3, label_time=5 * HOUR, expiry=HOUR) == [7, 6, 5]


@pytest.mark.parametrize("limit", ["max_wait", "expiry"])
def test_no_pick_is_due_so_late_that_it_would_leave_the_queue(limit):
    assert hours_due(8, 4, label_time=HOUR, **{limit: 1.5 * HOUR}) == [7, 6, 5, 4]


def test_a_resource_with_a_place_for_everyone_hurries_no_pick():
    stage = Oracle(2, label_time=10)
    with_room = latest_picks([Queue(stage, needs=needs) for needs in [Room(6)] * 3], 1000, 30)
    assert list(with_room) == list(latest_picks([Queue(stage) for _ in range(3)], 1000, 30))


def test_people_who_share_one_place_take_turns():
    oracle = Oracle(staff=[Staff(label_time=1), Staff(label_time=10)])
    assert list(latest_picks([Queue(oracle, needs=Room(1))], 100, 4)) == [90, 89, 79, 78]
