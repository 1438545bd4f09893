"""The rules of the simulated world."""

import gc
import weakref
from dataclasses import dataclass

import numpy as np
import pytest
import simpy
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from poolstream.agents import (
    Agent,
    Await,
    Decider,
    First,
    InputError,
    Lookahead,
    Observe,
    Peek,
    Pool,
    ProtocolError,
    Secretary,
    Select,
    Setting,
    Swap,
    Wait,
)
from poolstream.sim import (
    Feed,
    LabelNoise,
    Oracle,
    Poisson,
    Process,
    Regular,
    Sampler,
    Schedule,
    Table,
    Timestamps,
    World,
    analyse,
    check_causality,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from poolstream.sim.estimate import Quantile
from poolstream.sim.source.chunks import chunks
from tests.agents.test_contract import AGENTS
from tests.problems import LEVEL, TIED, is_near
from tests.sim.plain_model import PlainAgent, PlainWorld, require_same


def scripted(steps, setting=Setting.STREAM, budget=1):
    @dataclass(frozen=True)
    class Script(Agent):
        def start(self, rng):
            return steps()

    Script.setting = setting
    return Script(highest, max(budget, 5), budget)


def endless():
    while True:
        yield Observe()
        yield Await([(yield Select())])


def times(feeds, count):
    drawn, found = chunks(feeds, 0), []
    while sum(len(chunk.times) for chunk in found) < count:
        found.append(next(drawn))
    return (np.concatenate([getattr(c, name) for c in found])[:count] for name in ("times", "ys"))


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize(
    ("arrivals", "oracle"),
    [(Regular(), Oracle()), (Regular(), Oracle(1, 3.0)), (Poisson(9), Oracle(2, 20.0, 0.5))],
    ids=["instant", "simultaneous", "random"],
)
def test_the_trace_equals_that_of_a_model_with_an_event_for_every_element(name, arrivals, oracle):
    agent = AGENTS[name](TIED.rule, 5, 3)
    for seed in range(3):
        run = simulate(agent, TIED.stream, seed=seed, arrivals=arrivals, oracle=oracle)
        plain = PlainWorld(Feed(TIED.stream, arrivals), {"oracle": oracle}, seed)
        require_same(run, PlainAgent(plain, agent))


def late():
    yield Observe(2)
    yield Select(0)


def after_waiting():
    yield Observe()
    ticket = yield Select()
    yield Observe()
    yield Await([ticket])
    yield Select()


def twice():
    yield Observe()
    yield Select()
    yield Select()


def requesting(request):
    def steps():
        yield request

    return steps


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (scripted(late), "element 0 too late"),
        (scripted(after_waiting), "element 1 too late"),
        (scripted(twice), "element 0 twice"),
        (scripted(requesting(Select())), "no element in hand"),
        (scripted(requesting(Peek(1))), "no lookahead channel"),
        (scripted(requesting(Await([4]))), "no ticket 4"),
        (scripted(requesting("next")), "not a request"),
    ],
)
def test_the_port_enforces_the_setting_and_names_the_agent(agent, message):
    with pytest.raises(ProtocolError, match=f"agent 'script' .*{message}"):
        simulate(agent, uniform, oracle=Oracle(label_time=5))


def test_a_fault_after_the_match_is_never_met():
    def picky(block):
        if (block.index > 5).any():
            raise ZeroDivisionError
        return block.index == wanted

    agent, wanted = scripted(requesting(Observe(where=picky))), 5
    assert simulate(agent, uniform).observed == 6
    wanted = 6
    with pytest.raises(ZeroDivisionError):
        simulate(agent, uniform)


def test_a_predicate_that_uses_the_future_fails_the_causality_check():
    cheat = scripted(requesting(Observe(where=lambda block: block.xs == block.xs.max())))
    with pytest.raises(ProtocolError, match=r"'script'.*later elements"):
        check_causality(cheat, uniform)


@pytest.mark.parametrize(
    ("gap", "label_time", "deadline", "counts"),
    [
        (1, 1, 24, (24, 0, 23)),
        (0.1, 0.1, 1, (10, 0, 9)),
        (0.1, 0.1, 2, (20, 0, 19)),
        (0.1, 0.3, 1, (4, 6, 3)),
    ],
)
def test_everything_at_the_deadline_counts(gap, label_time, deadline, counts):
    oracle = Oracle(label_time=label_time)
    run = simulate(
        scripted(endless, budget=99),
        uniform,
        arrivals=Regular(1 / gap),
        oracle=oracle,
        deadline=deadline,
    )
    assert (run.observed, run.missed, len(run.output)) == counts
    assert (run.reason, run.duration, run.open_tickets) == ("deadline", deadline, [run.selected])


@given(
    name=st.sampled_from(list(AGENTS)),
    seed=st.integers(0, 2**40),
    arrivals=st.sampled_from([Regular(10), Poisson(300), Poisson(Schedule([(0, 2), (50, 1)]))]),
    oracle=st.builds(
        Oracle,
        st.integers(1, 3),
        st.sampled_from([0, 0.1, 2]),
        st.sampled_from([0, 1]),
        st.just(0.5),
    ),
    deadline=st.none() | st.floats(0.01, 20),
    cap=st.none() | st.integers(1, 60),
)
def test_the_books_balance_and_the_trace_gives_the_runs_own_figures(
    name, seed, arrivals, oracle, deadline, cap
):
    agent = AGENTS[name](TIED.rule, 4, 3)
    run = simulate(
        agent,
        TIED.stream,
        seed=seed,
        arrivals=arrivals,
        oracle=oracle,
        deadline=deadline,
        max_elements=cap,
    )
    drawn, arrived = chunks([Feed(TIED.stream, arrivals)], seed), np.zeros(1)
    while arrived[-1] <= run.duration:
        arrived = np.append(arrived, next(drawn).times)
    before, by = (int(np.sum(arrived[1:] < run.duration * f)) for f in (1 - 1e-9, 1 + 1e-9))
    assert before <= run.observed + run.missed <= by
    assert run.selected == len(run.bought) + len(run.open_tickets)
    assert run.observed <= (cap or np.inf)
    assert run.duration <= (deadline or np.inf) * (1 + 1e-9)
    found = analyse(run.trace)
    for figure in ("observed", "missed", "selected", "duration", "money"):
        assert getattr(found, figure) == getattr(run, figure)
    assert found.watching + found.queueing + found.labelling == pytest.approx(run.duration)
    assert len(found.learned_at) == len(run.output)


def test_a_run_that_meets_its_cap_is_kept_as_unfinished():
    run = simulate(Wait(highest, 10, 2), uniform)
    assert (run.finished, run.reason, run.observed, run.output) == (False, "cap", 10**6, [])


def test_memory_and_events_do_not_grow_with_the_stream():
    world = World()
    source = world.source(Feed(uniform))
    world.agent(Wait(highest, 10, 2), source, world.oracle(), max_elements=3_000_000)
    world.run()
    assert len(source.buffer.chunks) <= 3
    assert len(world.trace) < 10


def test_label_times_have_the_stated_mean_and_spread():
    run = simulate(First(highest, 3000, 3000), uniform, oracle=Oracle(50, 40.0, 0.5))
    sigma = np.sqrt(np.log(1.25))
    law = stats.lognorm(sigma, scale=40 / np.sqrt(1.25))
    assert (law.mean(), law.std()) == pytest.approx((40, 20))
    assert stats.kstest([e.end - e.time for e in run.trace.of("label")], law.cdf).pvalue > LEVEL


def test_label_noise_gives_another_class_at_the_stated_rate():
    table, oracle = Table([0.0], ["a"]), Oracle(respond=LabelNoise(0.3, "abc"))
    labels = [y for _, y in simulate(First(highest, 2000, 2000), table, oracle=oracle).output]
    assert stats.chisquare([labels.count(y) for y in "abc"], [1400, 300, 300]).pvalue > LEVEL


def test_poisson_gaps_are_exponential_across_chunks():
    arrivals, _ = times([Feed(uniform, Poisson(5))], 5000)
    assert stats.kstest(np.diff(arrivals), "expon", (0, 0.2)).pvalue > LEVEL


def test_a_rate_can_vary_and_pause():
    cycle = Schedule([(2, 1), (0, 5), (1, 2)])
    assert next(times([Feed(uniform, Regular(cycle))], 6)).tolist() == [0.5, 1, 7, 8, 8.5, 9]
    counts = np.histogram(next(times([Feed(uniform, Poisson(cycle))], 4000)) % 8, [0, 1, 6, 8])[0]
    assert counts[1] == 0
    assert stats.binomtest(int(counts[0]), 4000).pvalue > LEVEL


def test_several_sources_merge_by_time():
    feeds = [Feed(Table([0.0], [0]), Poisson(3)), Feed(Table([1.0], [1]), Poisson(1))]
    arrivals, origins = times(feeds, 4000)
    assert stats.kstest(np.diff(arrivals), "expon", (0, 0.25)).pvalue > LEVEL
    assert is_near(origins, 0.25)


def test_a_replay_uses_its_timestamps_and_ends():
    table = Table([5, 6, 7], ["a", "b", "c"], in_order=True)
    run = simulate(First(highest, 9, 9), table, arrivals=Timestamps([0, 0, 2.5]))
    assert [event.time for event in run.trace.of("select")] == [0, 0, 2.5]
    assert (run.reason, [x for x, _ in run.output]) == ("end of stream", [5, 6, 7])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Timestamps([0, 2, 1]), "row 3 runs backwards"),
        (lambda: Timestamps([0, np.nan, 1]), "row 2 is missing"),
        (lambda: Oracle(label_time=np.nan), "label_time"),
        (lambda: Oracle(annotators=0), "annotators"),
        (lambda: Poisson(0), "rate"),
        (lambda: Table([1, 2], [0]), "2 rows and 1 responses"),
        (lambda: simulate(First(highest, 1, 1), uniform, deadline=np.nan), "deadline"),
        (
            lambda: simulate(First(highest, 1, 1), Sampler(lambda rng, n: ([1], [1]))),
            "sampler gave",
        ),
    ],
)
def test_bad_settings_are_refused_by_name(make, message):
    with pytest.raises(InputError, match=message):
        make()


def shared(*agents, annotators=1, **options):
    world = World(**options)
    source, oracle = (
        world.source(Feed(uniform, Regular(200))),
        world.oracle(Oracle(annotators, 10.0)),
    )
    for agent in agents:
        world.agent(agent, source, oracle)
    return world


def test_agents_that_share_an_oracle_compete_for_it():
    agents = First(highest, 4, 4), Pool(highest, 4, 2)
    assert shared(*agents).run()["pool"].duration == pytest.approx(60, abs=0.1)
    assert shared(*agents, annotators=9).run()["pool"].duration == pytest.approx(20, abs=0.1)


def test_an_agent_is_unaffected_by_others_on_its_source():
    swap, secretary = Swap(highest, 300, 4), Secretary(highest, 500, 3)
    alone, together = (
        shared(*agents, annotators=9).run()["swap"] for agents in ([swap], [secretary, swap])
    )
    assert (alone.output, alone.observed, alone.missed) == (
        together.output,
        together.observed,
        together.missed,
    )


def test_foresight_cannot_leak_through_a_shared_queue():
    agents = Swap(highest, 5, 2), Lookahead(highest, 5, 2)
    for order in (agents, agents[::-1]):
        with pytest.raises(InputError, match=r"'lookahead' shares .* 'swap'"):
            shared(*order)
    assert shared(*agents, allow_leak=True).graph.has_edge("foresight of lookahead", "lookahead")


def test_a_users_process_runs_in_the_users_environment():
    def sleepy(env, port):
        for _ in range(port.agent.budget):
            yield port.observe(where=lambda block: block.xs > 0.5)
            yield port.wait([port.select()])
            yield env.timeout(3.5)

    env = simpy.Environment(100)
    world = World(env=env)
    port = world.agent(Process(highest, 5, 3, sleepy), world.source(Feed(uniform)), world.oracle())
    env.run()
    assert all(x > 0.5 for x, _ in port.run.output)
    assert (len(port.run.output), port.run.missed, port.run.duration) == (3, 9, env.now - 100)


def test_a_process_that_sleeps_past_its_deadline_ends_there():
    def oversleeper(env, port):
        yield env.timeout(50)
        yield port.observe()

    run = simulate(Process(highest, 1, 1, oversleeper), uniform, deadline=10)
    assert (run.reason, run.duration, run.missed) == ("deadline", 10, 10)


def test_a_decide_and_learn_object_starts_afresh_in_each_run():
    class Records:
        best = 0.0

        def decide(self, x):
            return x > self.best

        def learn(self, x, y):
            self.best = x

    agent = Decider(highest, 9, 3, Records())
    run = simulate(agent, uniform)
    assert [x for x, _ in run.output] == sorted({x for x, _ in run.output})
    assert run == simulate(agent, uniform)


def test_a_monitor_writes_an_anytime_estimate_to_the_trace():
    world = World()
    oracle = world.oracle()
    world.agent(First(highest, 200, 200), world.source(Feed(uniform)), oracle)
    world.monitor(lambda x, y: y, on=oracle)
    world.monitor(lambda: 0.25, every=10, name="timer")
    (run,) = world.run().values()
    estimates = run.trace.of("estimate", "monitor")
    assert (len(estimates), estimates[-1].value) == (200, np.mean([y for _, y in run.output]))
    assert all(e.lower <= 0.5 <= e.upper for e in estimates)
    assert estimates[-1].upper - estimates[-1].lower < 0.25
    assert [e.time for e in run.trace.of("estimate", "timer")][:2] == [10, 20]


def test_a_monitor_records_the_quantity_that_its_interval_is_for():
    world = World()
    oracle = world.oracle()
    world.agent(First(highest, 200, 200), world.source(Feed(uniform)), oracle)
    world.monitor(lambda x, y: x, on=oracle, estimator=Quantile(0.9))
    (run,) = world.run().values()
    last = run.trace.of("estimate")[-1]
    assert last.value == np.quantile([x for x, _ in run.output], 0.9)
    assert last.lower <= last.value <= last.upper


def test_a_dropped_run_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        trace = weakref.ref(simulate(Swap(highest, 20, 4), uniform).trace)
        assert trace() is None
    finally:
        gc.enable()


def test_a_simulations_stream_is_freed_when_it_ends():
    drawn = []

    def draw(rng, n):
        xs = rng.random(n)
        drawn.append(weakref.ref(xs))
        return xs, np.zeros(n)

    gc.disable()
    try:
        simulate(Swap(highest, 200, 4), Sampler(draw))
        assert [xs() for xs in drawn] == [None] * len(drawn)
    finally:
        gc.enable()
