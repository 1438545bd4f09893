"""The simulator and the live driver make the same picks."""

import heapq
from dataclasses import dataclass
from functools import partial
from itertools import count, islice

import numpy as np
import pytest

from poolstream.agents import (
    Agent,
    BlackBoxRule,
    Decider,
    First,
    General,
    Live,
    NoWait,
    Observe,
    Paced,
    QuantileFilter,
    Secretary,
    Select,
    Swap,
    UtilityRule,
)
from poolstream.agents.rules import Cover
from poolstream.sim import DECLINED, Oracle, Timestamps, simulate
from poolstream.sim.demo import highest, uniform
from tests.daily import Centres, learning
from tests.drivers import elements, feed_timed

LENGTH = 240


def fit(history):
    centre = sum(y + x for x, y in history) % 1
    return lambda xs: -abs(xs - centre)


def choose(pool, picked, rng):
    free = [slot for slot in range(len(pool)) if slot not in dict(picked)]
    return max(free, key=lambda slot: pool[slot] + rng.random() / 2)


class Rising:
    bar = 0.5

    def decide(self, x):
        return x > self.bar

    def learn(self, x, y):
        self.bar = x - 0.2


def random_job(rng):
    """An agent, the options that both drivers take, and how its labels come."""
    rule = UtilityRule(fit)
    box = BlackBoxRule(choose)
    lag = int(rng.integers(1, 4))
    batch = int(rng.integers(1, 3))
    agents = [
        Swap(rule, 8, 4, lag=lag, batch=batch),
        Swap(rule, 8, 4, lag=lag, patience=6),
        Swap(box, 4, 2),
        QuantileFilter(rule, 16, 4, lag=lag, batch=batch),
        First(rule, 8, 4),
        Decider(rule, 8, 4, Rising()),
        General(box, 3, 2),
        Secretary(rule, 4, 2, "last"),
        Secretary(rule, 6, 3),
        NoWait(rule, 5, 2),
    ]
    agent = agents[rng.integers(len(agents))]
    periods = [None] if agent.name in ("secretary", "nowait") else [None, 7.3, 30, 45.7]
    options = {"hold": rng.choice([0, 3.3, 25.1]).item(), "period": rng.choice(periods)}
    labels = {"delay": rng.choice([0, 2.17, 11.41]).item(), "expiry": None}
    if rng.random() < 0.6:
        labels["expiry"] = rng.choice([12.83, 19.19]).item()
    return agent, options, labels


class RoundedCover(Cover):
    """On a line, different elements can have equal cover. Its last bits depend on the block."""

    def train_on(self, knowledge):
        score = super().train_on(knowledge)
        return lambda xs: np.round(score(xs), 9)


def checked_job(rng):
    """The same with spot checks, which need a rule that has a model."""
    _, options, labels = random_job(rng)
    rule = learning()
    lag = int(rng.integers(1, 4))
    agents = [
        Swap(rule, 8, 5, lag=lag),
        Swap(RoundedCover(Centres()), 6, 5, reference=7),
        Paced(rule, 30, 6, lag=lag),
        Paced(RoundedCover(Centres()), 30, 6, reference=12),
        QuantileFilter(rule, 16, 5, lag=lag),
        First(rule, 8, 5),
        Decider(rule, 8, 5, Rising()),
        Secretary(rule, 5, 4, "last"),
    ]
    agent = agents[rng.integers(len(agents))]
    if agent.name == "secretary":
        options["period"] = None
    return agent, {"spot_checks": rng.choice([0.2, 0.5, 1]).item(), **options}, labels


def is_lost(x):
    return int(x * 1000) % 4 == 0


def simulated(agent, seed, times, options, delay, expiry):
    """A lost label never comes if tickets expire, and is declined otherwise."""

    def respond(x, y, rng):
        return DECLINED if is_lost(x) else y

    def label_time(x, rng):
        return 1e9 if expiry and is_lost(x) else delay

    oracle = Oracle(annotators=999, label_time=label_time, respond=respond, expiry=expiry)
    periods = options["period"] and int(times[-1] // options["period"]) + 1
    run = simulate(
        agent,
        uniform,
        seed=seed,
        arrivals=Timestamps(times),
        oracle=oracle,
        periods=periods,
        **options,
    )
    selections = zip(run.trace.of("select"), run.tickets, strict=True)
    return [(e.element, round(e.time, 6), t.check) for e, t in selections if e.time <= times[-1]]


def live_run(agent, seed, times, options, delay, expiry, journal=None):
    """With a journal, it is reopened after every third call."""
    options = {"expire": expiry, "on_drift": None, "on_warning": None, **options}
    opened = partial(Live, agent, seed, journal, wait_forever=not agent.relaxes, **options)
    live = opened()
    xs, ys = zip(*islice(elements(uniform, seed), len(times)), strict=True)
    live.poll(time=0)
    # At one instant, responses come before an element.
    calls = [(time, 1, position) for position, time in enumerate(times)]
    if options.get("spot_checks") and options["period"]:  # The simulator has a timer.
        turns = np.arange(1, times[-1] // options["period"] + 1) * options["period"]
        calls = sorted(calls + [(time * (1 + 1e-14), -1, 0) for time in turns.tolist()])
    issued = 0
    for call in count():
        time, is_element, number = heapq.heappop(calls)
        if is_element < 0:
            live.poll(time=time)
        elif is_element:
            live.offer(xs[number], time=time)
        elif not is_lost(live.ticket(number).x):
            live.respond(number, ys[live.ticket(number).position], time=time)
        elif expiry:
            live.poll(time=time)
        else:
            live.skip(number, time=time)
        for ticket in live.selections_after(issued):
            issued += 1
            wait = expiry if expiry and is_lost(ticket.x) else delay
            if time + wait <= times[-1]:
                heapq.heappush(calls, (time + wait, 0, ticket.ticket))
        if journal and call % 3 == 0:
            live.close()
            live = opened()
        if not calls:
            live.close()
            return [(t.position, round(t.time, 6), t.check) for t in live.selections]
    return None


@pytest.mark.parametrize(
    "seed", [*range(60), *(pytest.param(n, marks=pytest.mark.slow) for n in range(60, 400))]
)
@pytest.mark.parametrize("job", [random_job, checked_job])
def test_any_mix_of_agent_hold_period_lag_expiry_and_lost_labels_gives_equal_picks(
    job, seed, tmp_path
):
    rng = np.random.default_rng(seed)
    agent, options, labels = job(rng)
    gaps = rng.exponential(size=LENGTH) if seed % 3 else np.ones(LENGTH)
    times = gaps.cumsum().tolist()
    journal = tmp_path / "job" if seed % 20 == 0 else None
    expected = simulated(agent, seed, times, options, **labels)
    assert live_run(agent, seed, times, options, **labels, journal=journal) == expected


def test_neither_driver_picks_an_element_of_the_last_period():
    agent = QuantileFilter(highest, 60, 15)
    options = {"hold": 100.5, "period": 150.25}
    for seed in range(5):
        run = simulate(agent, uniform, seed=seed, periods=3, **options)
        live = Live(agent, seed, **options)
        feed_timed(live, zip(range(1, 451), elements(uniform, seed), strict=False), lambda: 0)
        assert [t.position for t in live.selections] == [e.element for e in run.trace.of("select")]


def test_the_simulator_holds_any_agent_to_a_periods_budget():
    @dataclass(frozen=True)
    class Greedy(Agent):
        def start(self, rng):
            while True:
                yield Observe()
                yield Select()

    assert simulate(Greedy(highest, 5, 2), uniform, period=10.5, periods=3).selected == 6


@pytest.mark.parametrize("spot_checks", [0, 0.2])
def test_paced_agrees_from_the_first_element_of_a_thin_streams_period(spot_checks):
    agent = Paced(learning(), 30, 10)
    options = {"period": 30, "spot_checks": spot_checks}
    for seed in range(12):
        times = np.random.default_rng(seed).exponential(size=240).cumsum().tolist()
        job = (agent, seed, times, options, 0, None)
        assert live_run(*job) == simulated(*job)
