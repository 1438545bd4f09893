"""The model of a queue that plans and deadlines reckon with, against closed forms and real runs."""

import numpy as np
import pytest
import simpy

from poolstream.agents import Paced
from poolstream.sim import HOUR, Feed, Oracle, Poisson, Staff, World
from poolstream.sim.demo import highest, uniform
from poolstream.sim.oracle.queue import Queue, latest_picks


def room(capacity):
    return simpy.Resource(simpy.Environment(), capacity)


@pytest.mark.parametrize(
    ("people", "places", "rounds"),
    [(4, 1, [1, 2, 3, 4, 5]), (4, 2, [1, 1, 2, 2, 3]), (2, 9, [1, 1, 2, 2, 3])],
)
def test_the_fewer_of_people_and_places_set_the_pace_in_both_directions(people, places, rounds):
    queue = Queue(Oracle(people, label_time=10), needs=room(places))
    assert list(100 - latest_picks([queue], end=100, picks=5)) == [10 * n for n in rounds]
    queue.open(most=5, runs=1, resources={})
    answers = [queue.answer(np.zeros(1), np.random.default_rng(0)).item() for _ in rounds]
    assert answers == [10 * n for n in rounds]


def test_stages_that_need_one_place_take_turns_and_others_overlap():
    shared = room(1)
    stage = Oracle(label_time=10)
    together = [Queue(stage, needs=shared), Queue(stage, needs=shared)]
    apart = [Queue(stage, needs=room(1)), Queue(stage, needs=room(1))]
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
