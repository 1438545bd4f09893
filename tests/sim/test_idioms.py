"""Users' own SimPy beside ours, exclusive sources, and what each run says of its exactness."""

import numpy as np
import pandas as pd
import pytest
import simpy
from scipy import stats

from poolstream.agents import First, InputError, Lookahead, Pool, ProtocolError, Secretary, Swap
from poolstream.sim import (
    Fate,
    Feed,
    Foresight,
    LabelNoise,
    Oracle,
    Poisson,
    Process,
    Staff,
    Table,
    Timestamps,
    World,
    analyse,
    simulate,
)
from poolstream.sim.demo import highest, uniform


def at(position):
    return lambda block: block.index == position


def run_process(behaviour, **world):
    """Element i arrives at time i + 1. What the process logs, and its run."""
    log = []
    agent = Process(highest, 5, 1, lambda env, port: behaviour(env, port, log))
    run = simulate(agent, uniform, oracle=Oracle(label_time=10), **world)
    return log, run


def test_a_request_that_timed_out_gives_way_to_the_next():
    def behaviour(env, port, log):
        request = port.observe(where=at(7))
        log.append(request in (yield request | env.timeout(5.5)))
        log.append((yield port.observe()).index.item())
        yield env.timeout(10.5)
        log.append(request.triggered)

    log, run = run_process(behaviour)
    assert (log, run.observed, run.missed) == ([False, 5, False], 6, 10)


def test_a_request_can_be_waited_for_again():
    def behaviour(env, port, log):
        request = port.observe(where=at(7))
        while not request.triggered:
            yield request | env.timeout(3)
            log.append(env.now)

    assert run_process(behaviour)[0] == [3, 6, 8]


def test_leaving_a_with_block_stops_the_watching():
    def behaviour(env, port, log):
        with port.observe(where=at(50)) as request:
            yield request | env.timeout(3.5)
        yield env.timeout(4)

    _, run = run_process(behaviour)
    assert (run.observed, run.missed, analyse(run.trace).watching) == (3, 4, 3.5)


def test_waiting_and_watching_combine():
    def behaviour(env, port, log):
        yield port.observe()
        label = port.wait([port.select()])
        yield label | port.observe(where=at(3))
        log.append(env.now)
        yield port.wait([1]) & port.observe(where=at(5))
        log.append(env.now)
        late, early = port.observe(where=at(20)), port.observe(where=at(14))
        log.append(list((yield late | early)) == [early])
        port.select()

    log, run = run_process(behaviour)
    assert (log, [e.element for e in run.trace.of("select")]) == ([4, 11, True], [0, 14])
    assert (run.observed, run.missed) == (11, 13)


def interrupted(agent, label_time=0):
    world = World()
    port = world.agent(agent, world.source(Feed(uniform)), world.oracle(Oracle(1, label_time)))

    def manager(env):
        yield env.timeout(4.5)
        port.process.interrupt("hurry")

    world.env.process(manager(world.env))
    return world.run()[agent.name]


def test_an_interrupt_can_be_caught_and_otherwise_ends_the_run():
    def hurried(env, port):
        try:
            yield port.observe(where=at(99))
        except simpy.Interrupt:
            yield port.observe()
        port.select()

    assert interrupted(Process(highest, 5, 1, hurried)).trace.of("select")[0].element == 4
    run = interrupted(Swap(highest, 50, 2))
    assert (run.reason, run.duration, run.observed) == ("interrupt", 4.5, 4)
    assert interrupted(Pool(highest, 3, 2), label_time=9).duration == 4.5


def test_staff_share_a_users_resource_and_the_users_environment_still_ends():
    env = simpy.Environment()
    world, room = World(env=env), simpy.Resource(env)

    def cleaner():
        with room.request() as turn:
            yield turn
            yield env.timeout(100)

    env.process(cleaner())
    desk = world.oracle(
        Oracle(label_time=10, staff=[Staff(shift="00:00-08:00", count=2)]), needs=room
    )
    port = world.agent(First(highest, 2, 2), world.source(Feed(uniform)), desk)
    env.run()
    assert [visit.wait for visit in analyse(port.run.trace).visits] == [99, 108]


def test_a_process_that_waits_for_nothing_is_named():
    def stuck(env, port):
        yield env.event()

    with pytest.raises(ProtocolError, match="'stuck' waits for something that can never happen"):
        simulate(Process(highest, 1, 1, stuck), uniform)


def test_a_process_can_choose_its_oracle():
    def choosy(env, port):
        yield port.observe()
        port.select(oracle="oracle 2")

    run = simulate(
        Process(highest, 1, 1, choosy), uniform, oracle=[Oracle(price=1), Oracle(price=5)]
    )
    assert run.money == 5


def hires(*agents, **source):
    world = World()
    shared, desk = world.source(Feed(uniform), exclusive=True, **source), world.oracle()
    for name, agent in zip("ab", agents, strict=True):
        world.agent(agent, shared, desk, name=name)
    return list(world.run().values())


@pytest.mark.parametrize("hold", [0, 30])
@pytest.mark.parametrize("kind", [First, Swap, Secretary])
def test_two_agents_on_an_exclusive_source_hire_different_candidates(kind, hold):
    first, second = hires(kind(highest, 10, 3), kind(highest, 10, 3), hold=hold)
    assert len({*first.output, *second.output}) == 6
    assert "other agents take elements from the same source" in second.why_not_exact


def test_a_stored_element_that_another_agent_took_gets_no_response():
    _, late = hires(First(highest, 9, 9), Pool(highest, 4, 2), hold=0)
    assert not late.fates  # It never saw what the first took.
    early, late = hires(Pool(highest, 4, 2), Pool(highest, 5, 5))
    assert list(late.fates.values()) == [Fate.TAKEN] * len(late.fates) != []
    assert {*early.output}.isdisjoint(late.output)
    with pytest.raises(InputError, match="cannot see ahead"):
        hires(First(highest, 1, 1), Lookahead(highest, 4, 2))


NOISE = LabelNoise(0.1, [0, 1])


@pytest.mark.parametrize(
    ("world", "reason"),
    [
        ({"hold": stats.expon(), "think": 3, "oracle": Oracle(decline=lambda x: x / 2)}, None),
        ({"oracle": Oracle(respond=NOISE, staff=[Staff(label_time=1), Staff(shift="9-17")])}, None),
        ({"oracle": Oracle(staff=[Staff(respond=NOISE), Staff()])}, "differ in skill"),
        ({"oracle": Oracle(max_wait=5)}, "depends on the queue"),
        ({"hold": lambda x, rng: x}, "depends on the element"),
        ({"deadline": 1e9}, "within P(unfinished)"),
        ({"hold": 5, "oracle": Oracle(1, lambda x, rng: x)}, "how long a label takes"),
        ({"stream": Table(np.arange(99) % 4, np.zeros(99), in_order=True)}, "comes once"),
        ({"agent": First(highest, 4, 2)}, "not exact"),
    ],
)
def test_a_run_says_whether_it_is_exact(world, reason):
    usual = {"agent": Swap(highest, 4, 2), "stream": uniform, "arrivals": Poisson(1)}
    run = simulate(**usual | world)
    assert run.exact == (reason is None)
    assert [reason in why for why in run.why_not_exact] == ([True] if reason else [])


def test_an_agent_that_starts_late_has_missed_what_came_before():
    world = World()
    source = world.source(Feed(uniform))
    world.env.run(until=5.5)
    world.agent(First(highest, 2, 2), source, world.oracle())
    (run,) = world.run().values()
    assert [event.element for event in run.trace.of("select")] == [5, 6]
    assert (run.missed, run.duration) == (5, 1.5)


def test_a_process_may_add_an_agent_while_the_world_runs():
    world = World()
    source = world.source(Feed(uniform))
    desk = world.oracle()
    world.agent(First(highest, 20, 20), source, desk)

    def later():
        yield world.env.timeout(10.5)
        world.agent(Pool(highest, 50, 2), source, desk)

    world.env.process(later())
    late = world.run(time_limit=60)["pool"]
    assert (late.finished, late.missed, late.observed) == (True, 10, 50)
    assert not late.exact


def behind_a_busy_room(**oracle):
    """The room is taken for the first two hours, and the one shift is the first hour of a day."""
    world = World()
    room = simpy.Resource(world.env)

    def cleaner():
        with room.request() as turn:
            yield turn
            yield world.env.timeout(7200)

    world.env.process(cleaner())
    desk = world.oracle(Oracle(staff=[Staff("a", "00:00-01:00", 60)], **oracle), needs=room)
    world.agent(First(highest, 2, 2), world.source(Feed(uniform)), desk)
    return world.run()["first"]


def test_work_that_waited_for_a_resource_begins_on_duty_and_in_its_turn():
    assert behind_a_busy_room().trace.selections()["started"].tolist() == [86400, 86460]


def test_a_selection_may_leave_while_it_waits_for_a_resource():
    run = behind_a_busy_room(max_wait=1800)
    assert run.fates == {1: Fate.LEFT, 2: Fate.LEFT}
    assert run.wait == pytest.approx(1800)


def test_recorded_times_may_be_time_deltas_and_may_not_be_dates():
    dates = pd.Series(pd.date_range("2024-01-01", periods=3, freq="min"))
    deltas = dates - dates[0]
    for form in (deltas, deltas.to_numpy(), deltas.tolist(), deltas.astype("timedelta64[s]")):
        assert Timestamps(form).seconds.tolist() == [0, 60, 120]
    for form in (dates, dates.to_numpy(), dates.tolist(), dates.dt.tz_localize("UTC")):
        with pytest.raises(InputError, match="Subtract the moment"):
            Timestamps(form)


def test_times_that_are_not_seconds_are_refused():
    deltas = np.array([60, 120], "timedelta64[s]")
    for unit in (deltas, deltas.astype("timedelta64[ns]")):
        with pytest.raises(InputError, match="label_time must be"):
            Oracle(label_time=unit)
        with pytest.raises(InputError, match="deadline must be"):
            simulate(First(highest, 5, 1), uniform, deadline=unit[0])
    with pytest.raises(InputError, match="one column of seconds"):
        Timestamps(["2024-01-01 09:00"])
    world = World()
    with pytest.raises(InputError, match="not a Store"):
        world.oracle(needs=simpy.Store(world.env))


def test_a_monitor_that_has_acted_stops_a_later_agent_at_once():
    world = World()
    source = world.source(Feed(uniform))
    desk = world.oracle()
    world.monitor(lambda: 0.5, every=60, until=lambda estimator: estimator.count >= 2)
    world.agent(First(highest, 500, 500), source, desk)
    world.run()
    world.agent(Pool(highest, 5, 5), source, desk)
    late = world.run()["pool"]
    assert (late.reason, late.selected) == ("precise enough", 0)


def test_a_pause_ends_with_its_period():
    oracle = Oracle(label_time=10)
    run = simulate(Swap(highest, 5, 5), uniform, oracle=oracle, think=100, period=60, periods=3)
    found = analyse(run.trace)
    assert [event.end for event in run.trace.of("think")][:2] == [60, 120]
    assert found.watching + found.labelling + found.thinking == pytest.approx(run.duration)


def test_a_forecast_that_edits_records_leaves_the_true_ones_alone():
    def careless(xs, leads, rng):
        for x in xs:
            x["v"] += 1
        return xs

    def takes_the_next(env, port):
        yield port.peek(1)
        yield port.observe()
        port.select()

    table = Table([{"v": 1}], ["y"])
    agent = Process(highest, 1, 1, takes_the_next)
    run = simulate(agent, table, foresight=Foresight(forecast=careless))
    assert run.output == [({"v": 1}, "y")]


def test_a_run_that_is_going_on_cannot_be_analysed():
    world = World()
    world.agent(First(highest, 20, 20), world.source(Feed(uniform)), world.oracle())
    world.env.run(until=5)
    with pytest.raises(InputError, match="'first' has not ended yet"):
        analyse(world.trace)


def test_an_interrupt_ends_a_run_that_only_waits_for_its_last_responses():
    run = interrupted(First(highest, 2, 2), label_time=100)
    assert (run.reason, run.selected, run.output) == ("interrupt", 2, [])
