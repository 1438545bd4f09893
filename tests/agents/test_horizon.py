"""Paced, rolling, dynamic and Kleinberg's algorithm, against plain scripts and closed forms."""

import math
from functools import partial
from itertools import permutations, product

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from poolstream.agents import (
    Dynamic,
    InputError,
    Kleinberg,
    Live,
    Paced,
    Pool,
    Rolling,
    UtilityRule,
    read_journal,
)
from poolstream.agents.algorithms import dynamic, kleinberg
from poolstream.agents.algorithms.horizon import Pacer
from poolstream.agents.rules import Learner, Uncertainty
from poolstream.agents.scoring import seen
from poolstream.agents.seeds import generator
from poolstream.sim import (
    Feed,
    Foresight,
    Oracle,
    Poisson,
    Regular,
    Sampler,
    Schedule,
    Staff,
    Table,
    Timestamps,
    World,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from tests.drivers import SLOW
from tests.sim.plain_model import PlainAgent, PlainWorld, require_same

KINDS = [Paced, Rolling, Dynamic, Kleinberg]
DAY = 86400
MOVING = UtilityRule(lambda history: lambda xs: -abs(xs - (0.37 * len(history)) % 1))


def listed(values):
    return Table(values, values, in_order=True)


def positions(run):
    return [event.element for event in run.trace.of("select")]


def total(run):
    return sum(x for x, _ in run.output)


def plain_picks(values, budget, reach):
    """The rule of docs/horizon.md, one element at a time. Each may have a reach of its own."""
    picks = []
    for i, (x, in_sight) in enumerate(np.broadcast(values, reach)):
        left = budget - len(picks)
        to_come = len(values) - 1 - i
        sight = values[i + 1 : i + 1 + in_sight]
        known = values[: i + 1 + in_sight]
        chance = (np.sum(known > x) + 0.75) / (len(known) + 1)
        better = np.sum(sight > x) + (to_come - len(sight)) * chance
        if left and (left > to_come or better < left - 0.3 * len(sight) / to_come):
            picks.append(i)
    return picks


@pytest.mark.parametrize(("size", "budget"), [(100, 8), (30, 1), (12, 12), (600, 20)])
@pytest.mark.parametrize("reach", [None, 0, 3, 25])
def test_long_waits_give_the_picks_of_a_plain_loop(size, budget, reach):
    agent = Paced(highest, size, budget) if reach is None else Rolling(highest, size, budget, reach)
    for seed in range(5):
        values = np.random.default_rng(seed).lognormal(size=size)
        run = simulate(agent, listed(values), horizon=size)
        assert positions(run) == plain_picks(values, budget, reach or 0)


def test_they_do_so_with_a_reach_in_time_whose_count_varies():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        values = rng.random(100)
        times = rng.exponential(size=100).cumsum()
        in_sight = times.searchsorted(times + 10, "right") - np.arange(1, 101)
        world = {"arrivals": Timestamps(times), "foresight": Foresight(seconds=10)}
        run = simulate(Rolling(highest, 100, 8), listed(values), horizon=100, **world)
        assert positions(run) == plain_picks(values, 8, in_sight)


@pytest.mark.parametrize("order", [np.array, np.sort, lambda values: np.sort(values)[::-1]])
@pytest.mark.parametrize("hold", [0, 5])
def test_with_all_in_sight_rolling_takes_the_best_in_any_order(order, hold):
    for seed in range(10):
        values = order(np.random.default_rng(seed).normal(size=60))
        run = simulate(Rolling(highest, 60, 7), listed(values), horizon=60, hold=hold)
        assert sorted(x for x, _ in run.output) == sorted(values)[-7:]


def ratio(agent, runs, **world):
    size = agent.pool_size
    got = sum(total(simulate(agent, uniform, seed=s, horizon=size, **world)) for s in range(runs))
    pool = Pool(highest, size, agent.budget)
    return got / sum(total(simulate(pool, uniform, seed=s)) for s in range(runs))


@pytest.mark.slow
def test_forecasts_that_are_noise_do_rolling_little_harm():
    """Believing them, it would pass everything until it had to pick, and do far worse."""
    sight = Foresight(elements=50, forecast=lambda xs, leads, rng: xs + rng.normal(0, 5, len(xs)))
    assert 0.93 < ratio(Rolling(highest, 100, 8), 40, foresight=sight) < 0.985


@pytest.mark.parametrize(
    ("forecast", "least"),
    [
        (lambda xs, leads, rng: xs.round(1), 0.985),
        (lambda xs, leads, rng: np.full(len(xs), 0.5), 0.9),
        (lambda xs, leads, rng: 0.5 + 0.9**leads * (xs - 0.5), 0.9),
    ],
    ids=["rounded", "constant", "fading"],
)
def test_forecasts_that_are_alike_do_not_make_rolling_take_anything(forecast, least):
    """Random picks get 0.52, and paced 0.97."""
    assert ratio(Rolling(highest, 100, 8), 20, foresight=Foresight(forecast=forecast)) > least


def test_one_forecast_that_was_too_high_does_not_make_rolling_take_a_poor_element():
    def forecast(xs, leads, rng):
        return xs + 2 * (xs == 0.1)

    values = np.append(0.1, np.random.default_rng(0).uniform(0.2, 1, 99))
    sight = Foresight(elements=10, forecast=forecast)
    run = simulate(Rolling(highest, 100, 8), listed(values), horizon=100, foresight=sight)
    assert min(x for x, _ in run.output) > 0.7


@pytest.mark.parametrize("end", [{"horizon": 100}, {"deadline": 100}])
def test_dynamic_does_not_wait_for_a_feed_that_comes_after_the_end(end):
    rich = Sampler(lambda rng, n: (10 + rng.random(n), np.zeros(n)))
    feeds = [Feed(uniform, Poisson(1)), Feed(rich, Poisson(Schedule([(0, 1000), (1, 1000)])))]
    totals = []
    for seed in range(10):
        world = World(seed)
        world.horizon = end.get("horizon")
        actors = world.source(*feeds), world.oracle()
        world.agent(Dynamic(highest, 100, 4), *actors, deadline=end.get("deadline"))
        totals.append(total(world.run()["dynamic"]))
    assert np.mean(totals) > 3.5


def chance_of_the_best(size):
    orders = list(permutations(range(size)))
    runs = (simulate(Kleinberg(highest, size, 1), listed(order), horizon=size) for order in orders)
    return sum(total(run) == size - 1 for run in runs) / len(orders)


def test_with_one_pick_kleinberg_is_the_classical_rule(monkeypatch):
    assert chance_of_the_best(5) == pytest.approx(13 / 30)
    (_, taking) = kleinberg.phases(100, 1, rng=None)
    passed = taking.start
    assert passed / 100 * sum(1 / i for i in range(passed, 100)) == pytest.approx(0.371042779)
    monkeypatch.setattr(math, "e", 2 * math.e)
    assert chance_of_the_best(5) == pytest.approx(5 / 12)


def test_kleinberg_follows_its_recursion():
    def plain(values, phases, budget):
        picks = []
        for i, x in enumerate(values):
            start, rank, quota = [phase for phase in phases if phase.start <= i][-1]
            is_wanted = len(picks) < quota and np.sum(values[:start] > x) < rank
            if is_wanted or budget - len(picks) >= len(values) - i:
                picks.append(i)
        return picks

    for seed in range(10):
        rng = np.random.default_rng(seed)
        values, phases = rng.random(80), kleinberg.phases(80, 9, rng)
        assert [(p.rank, p.quota) for p in phases] == [(1, 0), (1, 1), (1, 2), (2, 4), (4, 9)]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(kleinberg, "phases", lambda *_, phases=phases: phases)
            run = simulate(Kleinberg(highest, 80, 9), listed(values), horizon=80)
        assert positions(run) == plain(values, phases, 9)


def moser(draws):
    """The value of one pick among so many uniform draws."""
    value = 0.0
    for _ in range(draws):
        value = (1 + value**2) / 2
    return value


GRID = np.linspace(0, 1, 20_001)


def least_values_taken():
    """The least value that dynamic takes with 1, 2, 3 and 10 to come, found by bisection."""
    found = []
    for to_come in (1, 2, 3, 10):
        low, high = 0.0, 1.0
        agent = Dynamic(highest, to_come + 1, 1, sample=GRID)
        for _ in range(12):
            middle = (low + high) / 2
            if Live(agent).offer(middle):
                high = middle
            else:
                low = middle
        found.append(high)
    return found


def test_dynamic_has_mosers_values_for_uniform_draws(monkeypatch):
    published = pytest.approx([0.5, 0.625, 0.6953, 0.8611], abs=5e-4)
    assert least_values_taken() == published
    thresholds = dynamic.Thresholds(GRID, picks=1)
    for draws in (100, 5000):
        assert 1 - thresholds.at(draws, 1) == pytest.approx(1 - moser(draws), rel=0.07)
    monkeypatch.setattr(dynamic, "_MOST_PICKS", 0)  # The plain quantile is not optimal.
    assert least_values_taken() != published


def test_dynamic_attains_the_optimum_of_a_small_problem():
    """Every sequence of three values, with serial numbers so that none is a copy."""
    support, size, budget = (0.0, 1.0, 5.0), 4, 2

    def best(left, picks):
        if picks in (0, left):
            return picks * np.mean(support)
        return np.mean([max(x + best(left - 1, picks - 1), best(left - 1, picks)) for x in support])

    rule = UtilityRule(lambda history: lambda xs: xs[:, 0])
    agent = Dynamic(rule, size, budget, sample=[[x, -1] for x in support])
    tables = (Table(np.c_[xs, range(size)], xs, in_order=True) for xs in product(support, repeat=4))
    sums = [sum(y for _, y in simulate(agent, table).output) for table in tables]
    assert np.mean(sums) == pytest.approx(best(size, budget))


def test_dynamic_needs_a_sample_to_run_live():
    with pytest.raises(InputError, match="needs a `sample`"):
        Live(Dynamic(highest, 10, 2))


NIGHTS = Poisson(Schedule([(2, 100), (0, 150)]))
WORLDS = {
    "slow labels": {"horizon": 80, "oracle": Oracle(1, 50.0)},
    "slow fits": {"horizon": 200, "oracle": SLOW, "think": 3},
    "hold": {"horizon": 80, "oracle": SLOW, "hold": 20},
    "deadline": {"deadline": 200, "arrivals": Poisson(2), "oracle": Oracle(2, 20.0, 0.5)},
    "quiet end": {"deadline": 480, "arrivals": NIGHTS, "oracle": SLOW},
    "two stages": {"deadline": 300, "oracle": [Oracle(1, 10.0), Oracle(2, 40.0)]},
    "early shift": {
        "deadline": DAY,
        "arrivals": Poisson(1 / 200),
        "oracle": Oracle(staff=[Staff(shift="09:00-12:00", label_time=1200)]),
    },
    "recorded times": {"deadline": 300, "arrivals": Timestamps(np.arange(1000) * 3.0)},
    "declines": {"horizon": 300, "oracle": Oracle(decline=0.3), "count_acceptances": True},
}


# Kleinberg's algorithm leaves picks to the last elements, which may decline.
@pytest.mark.parametrize(
    ("kind", "world"), [case for case in product(KINDS, WORLDS) if case != (Kleinberg, "declines")]
)
def test_the_budget_is_spent_and_labelled_by_the_end(kind, world):
    for seed in range(3):
        run = simulate(kind(MOVING, 500, 6), uniform, seed=seed, **WORLDS[world])
        assert run.finished
        assert len(run.output) == 6


@pytest.mark.parametrize("world", ["deadline", "quiet end", "early shift", "declines"])
def test_paced_uses_the_time_that_it_has(world):
    runs = [simulate(Paced(highest, 10, 6), uniform, seed=s, **WORLDS[world]) for s in range(10)]
    assert np.mean([x for run in runs for x, _ in run.output]) > 0.9


def test_a_deadline_on_regular_arrivals_is_a_horizon():
    agent = Paced(highest, 10, 5)
    timed = simulate(agent, uniform, arrivals=Regular(2), deadline=53, oracle=Oracle(5, 3.0))
    assert positions(timed) == positions(simulate(agent, uniform, horizon=100))


@pytest.mark.parametrize(
    ("agent", "foresight"),
    [
        (Paced(highest, 400, 20), None),
        (Rolling(highest, 400, 20), Foresight(seconds=20)),
        (Rolling(highest, 400, 20), Foresight(elements=20)),
        (Rolling(highest, 400, 20, reach=20), Foresight()),
    ],
)
def test_the_outlook_tells_nothing_of_arrival_times_out_of_sight(agent, foresight):
    past = np.arange(171.0)
    futures = [171 + np.arange(3000) * gap for gap in (0.1, 50)]
    runs = [
        simulate(
            agent,
            uniform,
            arrivals=Timestamps(np.append(past, future)),
            deadline=300,
            foresight=foresight,
        )
        for future in futures
    ]
    early = [[position for position in positions(run) if position < 150] for run in runs]
    assert early[0] == early[1] != []


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize("end", [{"deadline": DAY}, {"period": DAY, "periods": 3}])
@pytest.mark.parametrize("sight", [{}, {"seconds": DAY}, {"elements": 80}])
def test_rolling_takes_a_days_best_if_it_sees_the_whole_day(sight, end, is_recorded):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        values = rng.random(400)
        times = rng.exponential(DAY / 30, 400).cumsum()
        arrivals = Timestamps(times)
        if not is_recorded:
            arrivals = Poisson(30 / DAY)
            times = arrivals.times(partial(generator, seed, "arrivals"), 0, 256, 0)
        world = {"arrivals": arrivals, "foresight": Foresight(**sight), **end}
        run = simulate(Rolling(highest, 30, 3), listed(values), seed=seed, **world)
        days = [values[np.flatnonzero(times // DAY == day)] for day in range(end.get("periods", 1))]
        assert {x for x, _ in run.output} == {x for day in days for x in np.sort(day)[-3:]}


@pytest.mark.parametrize("kind", KINDS)
def test_a_run_with_a_horizon_equals_that_of_the_plain_model(kind):
    agent = kind(MOVING, 60, 6)
    run = simulate(agent, uniform, arrivals=Poisson(1), oracle=SLOW, horizon=60)
    plain = PlainWorld(Feed(uniform, Poisson(1)), {"oracle": SLOW}, 0, horizon=60)
    require_same(run, PlainAgent(plain, agent))


def test_each_fit_has_the_labels_that_are_back_even_if_an_earlier_one_is_not():
    fits = []

    def fit(history, pending):
        fits.append(([y for _, y in history], len(pending)))
        return lambda xs: xs

    live = Live(Paced(UtilityRule(fit), 200, 10), period=200)
    for time, x in enumerate(np.random.default_rng(0).random(200)):
        if (ticket := live.offer(x, time=time)) and ticket > 1:
            live.respond(ticket, ticket)
    assert len(live.selections) == 10
    assert fits[-1] == (list(range(2, 10)), 1)


def test_a_reference_sample_leaves_room_for_the_picks():
    sizes = []

    def fit(history, reference):
        sizes.append(len(reference))
        return lambda xs: xs

    run = simulate(Paced(UtilityRule(fit), 100, 8), uniform, horizon=100)
    assert (len(run.output), sizes[0]) == (8, 25)
    simulate(Paced(UtilityRule(fit), 100, 20), uniform, horizon=1000)
    assert sizes[-1] == 300


def test_a_hold_lets_paced_pick_better_and_still_at_an_even_pace():
    def merit(run):
        return np.mean([abs(x - (0.37 * i) % 1) for i, (x, _) in enumerate(run.output)])

    agent = Paced(MOVING, 400, 20)
    plain, held = (simulate(agent, uniform, horizon=400, hold=hold) for hold in (0, 200))
    assert merit(held) < merit(plain) / 2
    assert 8 <= sum(event.time <= 200 for event in held.trace.of("select")) <= 12


def test_a_bounded_sample_still_finds_the_top_of_a_long_stream():
    run = simulate(Paced(highest, 10, 10), uniform, horizon=300_000)
    assert np.median([1 - x for x, _ in run.output]) < 30 / 300_000


def test_copies_are_passed_until_the_horizon_forces_them():
    dice = Sampler(lambda rng, n: (rng.integers(6, size=n), np.zeros(n)))
    for kind in (Paced, Rolling, Dynamic):  # Kleinberg's leaves picks to the very last elements.
        few, many = (simulate(kind(highest, 80, q), dice, horizon=80) for q in (3, 8))
        assert len({x for x, _ in few.output}) == 3
        assert (len({x for x, _ in many.output}), len(many.output)) == (6, 8)


def office_days(rng, sizes):
    """Arrivals from 09:00 to 17:00, most of them early."""
    for day, size in enumerate(sizes):
        for hour in np.sort(9 + 8 * rng.beta(1.2, 2.5, size)):
            yield day * DAY + 3600 * hour, rng.random()


def by_day(live):
    days = {}
    for ticket in live.selections:
        days.setdefault(int(ticket.time // DAY), []).append(ticket.x)
    return list(days.values())


def test_live_paced_learns_the_size_and_the_shape_of_a_day():
    live = Live(Paced(highest, 100, 10), period=DAY)
    for time, x in office_days(np.random.default_rng(0), [1000, 1000, 1000, 400, 2000]):
        live.offer(x, time=time)
    days = by_day(live)
    assert [len(picks) for picks in days] == [10] * 5
    assert min(np.mean(picks) for picks in days[1:]) > 0.95


@pytest.mark.parametrize("at_once", [False, True])
def test_live_paced_takes_a_daily_batch(at_once):
    live = Live(Paced(highest, 300, 5), period=DAY)
    for day, xs in enumerate(np.random.default_rng(0).random((3, 300))):
        if at_once:
            live.offer_many(xs, time=day * DAY + 3600 * (9 + day))
        else:
            for x in xs:
                live.offer(x, time=day * DAY + 3600 * 9)
    assert [len(picks) for picks in by_day(live)] == [5] * 3
    assert np.mean(by_day(live)) > 0.9


@pytest.mark.parametrize(
    ("agent", "hold"),
    [
        (Paced(MOVING, 60, 6), 0),
        (Paced(MOVING, 60, 6), 3600),
        (Kleinberg(MOVING, 60, 6), 0),
        (Dynamic(MOVING, 60, 6, sample=GRID[::100]), 0),
    ],
)
@pytest.mark.parametrize("checkpoints", [False, True])
def test_reopening_a_journal_gives_the_undisturbed_run(
    agent, hold, checkpoints, tmp_path, monkeypatch
):
    if checkpoints:
        monkeypatch.setattr("poolstream.agents.live.stepper._CHECKPOINT_AFTER", 0)
        monkeypatch.setattr(seen, "NEWEST", 10)
    terms = {"period": DAY, "hold": hold, "on_select": lambda ticket: None}
    steady = Live(agent, **terms)
    arrivals = list(office_days(np.random.default_rng(1), [60, 80]))
    for first in range(0, len(arrivals), 7):
        with Live(agent, journal=tmp_path / "journal", **terms) as live:
            for run in (live, steady):
                for time, x in arrivals[first : first + 4]:
                    run.offer(x, time=time)
                for ticket in list(run.open_tickets)[-1:]:
                    run.respond(ticket, 1)
                for time, x in arrivals[first + 4 : first + 7]:
                    run.offer(x, time=time)
            assert (live.selections, live.notes) == (steady.selections, steady.notes)
    assert len(steady.selections) == 12


def test_the_journal_does_not_grow_with_the_stream(tmp_path):
    path, rng, sizes = tmp_path / "journal", np.random.default_rng(0), []
    for part in range(2):
        with Live(Paced(highest, 100_000, 20), journal=path, period=1000) as live:
            for time in range(500 * part, 500 * part + 500):
                live.offer_many(rng.random(100), time=time)
        sizes.append(path.stat().st_size)
    assert len(read_journal(path).tickets) == 20
    assert max(sizes) < 500_000


@pytest.mark.parametrize("kind", [Paced, Rolling, Dynamic])
def test_a_held_element_that_came_while_the_agent_thought_can_be_taken(kind):
    values = np.random.default_rng(0).random(40)
    world = {"horizon": 40, "hold": math.inf, "think": 5}
    if kind is Rolling:
        world["foresight"] = Foresight(elements=0)
    options = {"sample": values.copy()} if kind is Dynamic else {}
    agent = kind(highest, 40, 4, **options)
    missed = simulate(agent, listed(values), **world).trace.of("miss")[0].element
    values[missed + 1] = 100
    assert missed + 1 in positions(simulate(agent, listed(values), **world))


@pytest.mark.parametrize("kind", [Paced, Rolling])
def test_poor_elements_that_stay_longer_do_not_lower_the_bar(kind):
    agent = kind(highest, 100, 8, **({"reach": 10} if kind is Rolling else {}))

    def value(hold):
        world = {"oracle": Oracle(label_time=100), "hold": hold}
        return sum(total(simulate(agent, uniform, seed=seed, **world)) for seed in range(20))

    assert value(lambda x, rng: 200 if x < 0.6 else 0) > 0.97 * value(0)


@pytest.mark.parametrize("kind", [Paced, Dynamic, partial(Rolling, reach=5)])
def test_a_rule_that_learns_keeps_pace_though_nothing_beats_the_early_elements(kind):
    """The first pick comes among rising scores, and then they fall for good."""
    values = np.append(np.arange(60) + 1000.0, np.arange(940, 0, -1))
    rule = UtilityRule(lambda history: lambda xs: xs + len(history))
    run = simulate(kind(rule, 1000, 20), Table(values, values, in_order=True), horizon=1000)
    assert len(run.output) == 20
    assert max(np.array(positions(run)) - 50 * np.arange(20)) <= 150


def test_a_fixed_model_is_not_hurried():
    """It is least sure at 0, and the twenty elements nearest to that come last."""
    values = np.append(np.arange(3.0, 13, 0.01)[:980], np.arange(20) / 100)[:, None]
    model = LogisticRegression().fit([[-1], [1]], [0, 1])
    rule = Uncertainty(Learner(model, trained=True))
    table = Table(values, np.arange(1000) % 2, in_order=True)
    run = simulate(Paced(rule, 1000, 20), table, horizon=1000)
    assert min(positions(run)) > 970


def test_under_a_deadline_recorded_times_may_come_with_a_rate_to_expect():
    def last_pick(**known):
        arrivals = Timestamps(np.arange(5000.0), **known)
        return max(
            positions(simulate(Paced(highest, 50, 8), uniform, arrivals=arrivals, deadline=2000))
        )

    assert last_pick() < 50
    assert last_pick(rate=1) > 1000
    assert last_pick(rate=0.001) == last_pick()


def test_a_deadline_long_after_the_last_recorded_time_leaves_no_pick_unmade():
    arrivals = Timestamps(np.arange(300.0), rate=1)
    assert simulate(Paced(highest, 50, 8), uniform, arrivals=arrivals, deadline=DAY).selected == 8


def test_keeping_pace_takes_few_requests(monkeypatch):
    waits = []
    watch = Pacer.watch
    monkeypatch.setattr(Pacer, "watch", lambda *a, **k: waits.append(1) or watch(*a, **k))
    rule = UtilityRule(lambda history: lambda xs: np.sin(1000 * xs + len(history)))
    for seed in range(5):
        assert simulate(Paced(rule, 100_000, 20), uniform, seed=seed).selected == 20
    assert len(waits) < 5 * 200


def test_a_guess_at_traffic_does_not_override_a_horizon_that_comes_first():
    times = np.append([0, 60, 120], 2.5 * DAY + 100.0 * np.arange(5000))
    world = {"arrivals": Timestamps(times, rate=len(times) / times[-1]), "horizon": 400}
    free, limited = (
        simulate(Paced(highest, 400, 10), uniform, deadline=d, **world) for d in (None, 4 * DAY)
    )
    assert positions(limited) == positions(free)


def test_live_paced_counts_on_traffic_that_has_kept_to_a_timetable():
    """One element comes a day, and it takes two a week. Once, a day is missing."""
    xs = np.random.default_rng(0).random(7 * 200)
    live = Live(Paced(highest, 7, 2), period=7 * DAY, on_warning=None)
    for day, x in enumerate(xs):
        if day != 7 * 100 + 2:
            live.offer(x, time=day * DAY)
    weeks = [ticket.time // (7 * DAY) for ticket in live.selections]
    assert weeks == [week for week in range(200) for _ in range(2)]
    for week in range(3, 100):
        taken = [ticket.position % 7 for ticket in live.selections[2 * week :][:2]]
        assert taken == plain_picks(xs[7 * week :][:7], 2, 0)


@pytest.mark.parametrize("stragglers", [[], [17.9]])
def test_live_paced_spends_the_budget_of_a_weekly_half_day(stragglers):
    live = Live(Paced(highest, 300, 10), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    for day in range(28):
        closes = 12 if day % 7 == 5 else 18
        for hour in sorted([*rng.uniform(9, closes, 30 * (closes - 9)), *stragglers]):
            live.offer(rng.random(), time=day * DAY + 3600 * hour)
    days = by_day(live)
    assert [len(picks) for picks in days[14:]] == [10] * 14
    assert min(np.mean(picks) for picks in days[14:]) > 0.8
    late = {ticket.time // DAY for ticket in live.selections if ticket.time % DAY > 13 * 3600}
    assert late >= {day for day in range(7, 28) if day % 7 != 5}


@pytest.mark.parametrize(
    ("short", "last", "period"),
    [({3}, 10, DAY), ({12}, 19, DAY), (range(14), 19, DAY), ({5, 12}, 19, 3600)],
    ids=["a first week's outage", "a later outage", "longer hours", "seven hours are no week"],
)
def test_only_a_weekly_half_day_hurries_the_picks(short, last, period):
    live = Live(Paced(highest, 300, 10), period=period, on_warning=None)
    rng = np.random.default_rng(0)
    for day in range(last + 1):
        closes = 11 if day in short else 18
        for hour in np.sort(rng.uniform(9, closes, 30 * (closes - 9))):
            live.offer(rng.random(), time=(day + hour / 24) * period)
    assert live.selections[-1].time > (last + 12 / 24) * period


def nightly(sizes, hours_late, hours_long=0.01, starts=(1,)):
    """The picks of each day, if jobs that start at some hours bring its elements."""
    live = Live(Paced(highest, 300, 10), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    for day, size in enumerate(sizes):
        for start in starts:
            began = start + rng.uniform(0, hours_late)
            for hour in began + np.sort(rng.uniform(0, hours_long, size)):
                live.offer(rng.random(), time=day * DAY + 3600 * hour)
    return [[t.x for t in live.selections if t.time // DAY == day] for day in range(len(sizes))]


@pytest.mark.parametrize(
    "job",
    [{"hours_late": 2}, {"hours_late": 7, "hours_long": 2}, {"hours_late": 1, "starts": (2, 14)}],
    ids=["at once", "over two hours", "twice a day"],
)
def test_a_nightly_job_may_run_early_or_late(job):
    days = nightly([300 + day % 5 for day in range(14)], **job)
    assert [len(picks) for picks in days[7:]] == [10] * 7
    assert np.mean(days[7:]) > 0.9


@pytest.mark.parametrize("hours_early", [1, 3])
def test_a_punctual_job_that_is_early_for_once_is_not_taken_for_a_flood(hours_early):
    live = Live(Paced(highest, 300, 10), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    for day, start in enumerate([5] * 7 + [5 - hours_early]):
        for hour in start + np.sort(rng.uniform(0, 2, 300)):
            live.offer(rng.random(), time=day * DAY + 3600 * hour)
    assert live.periods()[-1].picks == 10


def test_a_backlog_at_the_start_is_no_nightly_job():
    live = Live(Paced(highest, 300, 10), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    live.offer_many(rng.random(5000), time=9 * 3600)
    for hour in np.sort(rng.uniform(9, 17, 300)):
        live.offer(rng.random(), time=DAY + 3600 * hour)
    assert live.periods()[-1].picks == 10


def test_a_rush_hour_that_shifts_is_no_nightly_job():
    live = Live(Paced(highest, 300, 10), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    for day, size in enumerate([400] * 5 + [120]):
        rush = rng.normal(8 + 4 * (day % 3), 2, size // 2)
        for hour in np.sort([*rush, *rng.uniform(0, 24, size // 2)]):
            live.offer(rng.random(), time=day * DAY + 3600 * hour)
    assert live.periods()[-1].picks == 10


def test_a_nightly_job_spends_the_budget_of_its_small_weekends():
    days = nightly([40 if day % 7 > 4 else 400 for day in range(28)], hours_late=2)
    assert [len(picks) for picks in days[14:]] == [10] * 14
    assert np.mean(days[14:19] + days[21:26]) > 0.9


def test_two_failed_nights_do_not_hurry_the_next():
    days = nightly([3 if day in (7, 8) else 300 + day for day in range(14)], hours_late=2)
    assert np.mean(days[9:]) > 0.9


def test_the_hours_before_a_gap_of_over_a_week_are_forgotten():
    live = Live(Paced(highest, 300, 10), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    for day in [*range(14), 24, 25]:
        for hour in np.sort(rng.uniform(9, 18, 270) if day < 14 else rng.uniform(2, 8, 180)):
            live.offer(rng.random(), time=day * DAY + 3600 * hour)
    assert live.periods()[-1].picks == 10


def test_two_quiet_days_are_no_timetable_for_a_busy_one():
    live = Live(Paced(highest, 100, 5), period=DAY, on_warning=None)
    rng = np.random.default_rng(0)
    for day in range(29):
        hours = np.arange(5) if day % 7 > 4 else np.append(np.arange(5), np.linspace(9, 17, 100))
        for hour in hours:
            live.offer(rng.random(), time=day * DAY + 3600 * hour)
    late = {ticket.time // DAY for ticket in live.selections if ticket.time % DAY > 9 * 3600}
    assert late >= {7, 14, 21, 28}


def test_a_deadline_just_after_the_expected_horizon_is_kept_with_slow_labels():
    for seed in range(20):
        times = np.random.default_rng(seed).exponential(1, 300).cumsum()
        world = {"arrivals": Timestamps(times, rate=1), "oracle": Oracle(label_time=5)}
        assert simulate(
            Paced(highest, 100, 8), uniform, horizon=100, deadline=105, **world
        ).finished
