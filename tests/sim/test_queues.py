"""Staff and their queues, against closed forms, Ciw, and a plain model."""

import math
from dataclasses import replace

import ciw
import numpy as np
import pytest
import simpy
from scipy import stats

from poolstream.agents import First, InputError, Paced, QuantileFilter, Rolling, Swap, UtilityRule
from poolstream.sim import (
    DAY,
    DECLINED,
    HOUR,
    Fate,
    Feed,
    Foresight,
    LabelNoise,
    Oracle,
    Poisson,
    Staff,
    World,
    analyse,
    queue_length,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from poolstream.sim.oracle.shifts import Shifts
from tests.problems import LEVEL, TIED, is_near
from tests.sim.plain_model import PlainAgent, PlainWorld, require_same

SEEDS, CUSTOMERS, WARM = range(12), 1200, 100


def visits(oracle, rate=1.0):
    """For each seed, what became of a Poisson stream of selections."""
    agent = First(highest, CUSTOMERS, CUSTOMERS)
    runs = (simulate(agent, uniform, seed=s, arrivals=Poisson(rate), oracle=oracle) for s in SEEDS)
    return [analyse(run.trace).visits[WARM:] for run in runs]


def means(runs, measure):
    return [np.mean([measure(visit) for visit in run]) for run in runs]


def birth_and_death(servers, service, patience=math.inf):
    """The mean wait, at one arrival a second. By Little's law it is the queue's mean length."""
    present = np.arange(400)
    waiting = np.maximum(present - servers, 0)
    leaving = np.minimum(present, servers) / service + waiting / patience
    chances = np.append(1, np.cumprod(1 / leaving[1:]))
    return chances @ waiting / chances.sum()


def test_waits_are_those_of_m_m_c():
    waits = means(visits(Oracle(3, stats.expon(scale=2))), lambda visit: visit.wait)
    assert birth_and_death(3, 2) == pytest.approx(8 / 9)  # Erlang's C formula.
    assert is_near(waits, 8 / 9)
    assert not is_near(waits, birth_and_death(4, 2))


@pytest.mark.parametrize(
    ("label_time", "second_moment"),
    [(0.5, 0.25), ([0.1, 0.1, 1.3], 0.57), (stats.uniform(0, 1), 1 / 3), (lambda x, _: x, 1 / 3)],
    ids=["fixed", "sample", "scipy", "by element"],
)
@pytest.mark.slow
def test_waits_are_those_of_m_g_1(label_time, second_moment):
    waits = means(visits(Oracle(1, label_time)), lambda visit: visit.wait)
    assert is_near(waits, second_moment / (2 * (1 - 0.5)))  # Pollaczek and Khinchine.
    assert not is_near(waits, 0.75 * second_moment)


def test_waits_and_losses_are_those_of_m_m_c_with_abandonment():
    runs = visits(Oracle(2, stats.expon(scale=2.5), max_wait=stats.expon(scale=4)))
    wait = birth_and_death(2, 2.5, patience=4)
    assert is_near(means(runs, lambda visit: visit.wait), wait)
    assert is_near(left := means(runs, lambda visit: visit.fate is Fate.LEFT), wait / 4)
    assert not is_near(left, birth_and_death(2, 2.5, patience=2) / 2)


def with_ciw(seed, hours=(9, 13, 17)):
    """In hours. Ciw brings in new servers at each change of shift."""
    ciw.seed(seed)
    shifts = ciw.Schedule(numbers_of_servers=[0, 2, 1, 0], shift_end_dates=[*hours, 24])
    network = ciw.create_network(
        arrival_distributions=[ciw.dists.Exponential(1)],
        service_distributions=[ciw.dists.Exponential(1.5)],
        reneging_time_distributions=[ciw.dists.Exponential(1 / 6)],
        number_of_servers=[shifts],
    )
    simulation = ciw.Simulation(network)
    simulation.simulate_until_max_time(CUSTOMERS + 100)
    records = [r for r in simulation.get_all_records() if WARM < r.id_number <= CUSTOMERS]
    return np.mean([(r.waiting_time, r.record_type == "renege") for r in records], axis=0)


def test_shifts_and_abandonment_agree_with_ciw():
    staff = [Staff("early", "09:00-13:00", count=2), Staff("late", "13:00-17:00")]
    times, patience = stats.expon(scale=HOUR / 1.5), stats.expon(scale=6 * HOUR)
    runs = visits(Oracle(label_time=times, staff=staff, max_wait=patience), 1 / HOUR)
    ours = np.transpose([means(runs, lambda v: v.wait / HOUR), means(runs, lambda v: bool(v.fate))])
    assert stats.ttest_ind(ours, [with_ciw(seed) for seed in SEEDS]).pvalue.min() > LEVEL
    longer = [with_ciw(seed, (8, 13, 18)) for seed in SEEDS]
    assert stats.ttest_ind(ours, longer).pvalue.max() < LEVEL


NURSES = [
    Staff("day", "09:00-17:00", 2 * HOUR, respond=LabelNoise(0.3, [0, 1])),
    Staff("night", "22:00-06:00", 3 * HOUR),
    Staff("late", "12:00-23:00"),
]
WARD = Oracle(label_time=HOUR, spread=0.5, staff=NURSES, decline=0.2, max_wait=2.3 * HOUR, loss=0.1)
SCREEN = Oracle(2, 600.0, 0.5, refer=lambda x, y: x != 1)
FIXED = UtilityRule(lambda history: lambda xs: np.array([1, 2, 0])[xs])
FEED = Feed(TIED.stream, Poisson(1 / HOUR))


def stay(x, rng=None):
    return (1 + 3 * x) * HOUR


@pytest.mark.parametrize("agent", [Swap(FIXED, 8, 4, lag=2), QuantileFilter(FIXED, 8, 3, lag=2)])
@pytest.mark.parametrize("hold", [None, stay, 5 * HOUR])
@pytest.mark.parametrize("exclusive", [False, True])
def test_traces_equal_the_plain_models_with_every_feature_on(agent, hold, exclusive):
    oracles, fates = {"screen": SCREEN, "ward": WARD}, set()
    for seed in range(6):
        world = World(seed)
        source = world.source(FEED, hold=hold or 0, exclusive=exclusive)
        desks = [world.oracle(oracle, name=name) for name, oracle in oracles.items()]
        stays = (lambda x: hold) if isinstance(hold, float) else hold
        plain, twins = PlainWorld(FEED, oracles, seed, hold=stays, exclusive=exclusive), []
        for each in [First(FIXED, 9, 3), agent] if exclusive else [agent]:
            world.agent(each, source, desks, think=1000)
            twins.append(PlainAgent(plain, each, think=1000))
        pairs = zip(world.run().values(), twins, strict=True)
        for run, twin in sorted(pairs, key=lambda pair: pair[0].duration):
            require_same(run, twin)
            found = analyse(run.trace, run.agent)
            spent = found.watching + found.queueing + found.labelling + found.thinking
            assert spent == pytest.approx(run.duration)
            fates |= {*run.fates.values()}
    assert len(fates) >= 2


def test_a_budget_of_acceptances_equals_the_plain_models():
    agent = Swap(FIXED, 30, 4, lag=3)
    for seed in range(8):
        world = {"arrivals": FEED.arrivals, "oracle": WARD, "count_acceptances": True}
        run = simulate(agent, TIED.stream, seed=seed, **world)
        plain = PlainWorld(FEED, {"oracle": WARD}, seed)
        require_same(run, PlainAgent(plain, replace(agent, budget=30), wanted=4))
        assert len(run.output) == 4 == run.selected - len(run.fates)


def test_each_wait_service_price_and_persons_use():
    staff = [Staff("a", "00:00-02:00", 1.5 * HOUR, price=3), Staff("b", "Mon 03:00-04:00", price=5)]
    oracle = Oracle(label_time=HOUR / 2, price=1, staff=staff, max_wait=4 * HOUR)
    run = simulate(First(highest, 6, 6), uniform, oracle=oracle)
    found = analyse(run.trace)
    assert [(v.staff, round(v.wait / HOUR, 2), v.service / HOUR, v.fate) for v in found.visits] == [
        ("a", 0, 1.5, None),
        ("a", 1.5, 1.5, None),  # It runs past the shift.
        ("b", 3, 0.5, None),
        ("b", 3.5, 0.5, None),
        *[(None, 4, 0, Fate.LEFT)] * 2,
    ]
    assert found.staff_use == pytest.approx({"a": 1, "b": 1}, abs=1e-3)
    assert (run.money, found.money, found.fates) == (16, 16, {Fate.LEFT: 2})
    assert queue_length(run.trace)[1][[-3, -1]].tolist() == [2, 0]
    assert len(run.output) == len(found.learned_at) == 4


def test_elements_that_leave_are_counted():
    run = simulate(Swap(highest, 10, 2), uniform, hold=3.5)
    gone = set(range(int(run.duration) - 4)) - {e.element for e in run.trace.of("select")}
    assert analyse(run.trace).departed == len(gone) > 0


def test_a_screen_turns_some_away_and_a_model_refers_only_some():
    screen = Oracle(price=1, respond=lambda x, y, rng: y if x > 0.5 else DECLINED)
    model = Oracle(respond=lambda x, y, rng: "model", refer=lambda x, y: x > 0.8)
    people = Oracle(price=10, respond=lambda x, y, rng: "person")
    agent, stages = First(highest, 20, 20), [screen, model, people]
    run = simulate(agent, uniform, oracle=stages, count_acceptances=True)
    assert len(run.output) == 20 < run.selected
    assert all(x > 0.5 and y == ("person" if x > 0.8 else "model") for x, y in run.output)
    checked = sum(y == "person" for _, y in run.output)
    assert run.money == analyse(run.trace).money == run.selected + 10 * checked


@pytest.mark.parametrize(("expiry", "duration"), [(None, 11), (60, 61)])
def test_a_response_that_never_comes_stops_nothing(expiry, duration):
    oracle = Oracle(label_time=10, price=2, loss=1, expiry=expiry)
    run = simulate(First(highest, 1, 1), uniform, oracle=oracle)
    assert (run.finished, run.output, run.money) == (True, [], 2)
    assert run.duration == pytest.approx(duration)


def test_when_everyone_declines_the_run_ends_and_says_so():
    run = simulate(Swap(highest, 6, 2), uniform, oracle=Oracle(decline=1), count_acceptances=True)
    assert (run.selected, run.output, run.money) == (6, [], 0)
    assert run.notes == ["offers ran out before enough were accepted"]


@pytest.mark.parametrize(
    ("written", "hours", "after_saturday_noon"),
    [
        ("09:00-17:00", 56, 5 * 24 + 12),
        ("Mon-Fri 9am to 5pm", 40, 7 * 24 + 9),
        ("weekdays 09:00 \N{EN DASH} 12:00, 13:00-17:30; Sun 22:00-02:00", 41.5, 6 * 24 + 22),
        (["Tue, Thursday 00:00-24:00", "Sat-Mon 23:00-23:30"], 49.5, 5 * 24 + 23),
    ],
)
def test_shifts_as_people_write_them(written, hours, after_saturday_noon):
    shifts = Shifts.parse(written)
    assert shifts.seconds(3 * DAY, 17 * DAY) == 2 * hours * HOUR
    assert sum(end - start for start, end in shifts.between(3 * DAY, 10 * DAY)) == hours * HOUR
    assert shifts.next_on_duty(5.5 * DAY) == after_saturday_noon * HOUR


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"staff": []}, "nobody is ever on duty"),
        ({"staff": [Staff(shift="")]}, "nobody is ever on duty"),
        ({"staff": [Staff(count=0)]}, "count"),
        ({"staff": [Staff(shift="09:00-09:00")]}, "is empty"),
        ({"staff": [Staff(shift="09:00-13:00, 12:00-17:00")]}, "overlaps itself on Monday"),
        ({"staff": [Staff(shift="Sun 22:00-06:00; Mon 05:00-07:00")]}, "overlaps"),
        ({"staff": [Staff(shift="9-5")]}, "24-hour clock"),
        ({"staff": [Staff(shift="09:00-25:00")]}, "not a time of day"),
        ({"staff": [Staff(shift="09:00-17:00 Mon")]}, "days with no hours"),
        ({"staff": [Staff(shift="mornings")]}, "not a day"),
        ({"staff": [Staff("a"), Staff("a")]}, "named 'a'"),
        ({"staff": [Staff()], "annotators": 2}, "not both"),
        ({"label_time": stats.norm(1, 5)}, "often below 0"),
        ({"label_time": []}, "label_time must be"),
        ({"max_wait": [3, -1]}, "max_wait must be"),
        ({"decline": 30}, "from 0 to 1"),
    ],
)
def test_staff_that_make_no_sense_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Oracle(**options)


@pytest.mark.parametrize("rival", [Paced, Rolling])
def test_agents_that_select_at_one_instant_are_served_first_equally_often(rival):
    """Rolling with nothing in sight picks as paced does, but takes more steps of SimPy's."""
    firsts = []
    for seed in range(15):
        world = World(seed, allow_leak=True)
        world.horizon = 100
        actors = world.source(Feed(uniform)), world.oracle(Oracle(label_time=0.1))
        world.agent(Paced(highest, 100, 8), *actors)
        sight = {"foresight": Foresight(elements=0)} if rival is Rolling else {}
        world.agent(rival(highest, 100, 8), *actors, name="rival", **sight)
        world.run()
        started = world.trace.selections().pivot(index="position", columns="agent")["started"]
        firsts += (started["rival"] < started["paced"]).tolist()
    assert len(firsts) == 15 * 8
    assert stats.binomtest(sum(firsts), len(firsts)).pvalue > LEVEL


def test_so_they_are_at_oracles_of_their_own_that_need_one_room():
    firsts = []
    for seed in range(40):
        world = World(seed)
        room = simpy.Resource(world.env)
        source = world.source(Feed(uniform))
        for name in "ab":
            desk = world.oracle(Oracle(label_time=10), name=f"desk {name}", needs=room)
            world.agent(First(highest, 1, 1), source, desk, name=name)
        firsts.append(world.run()["a"].wait == 0)
    assert stats.binomtest(sum(firsts), len(firsts)).pvalue > LEVEL
