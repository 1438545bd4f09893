"""The lookahead channel and the horizon."""

from dataclasses import dataclass

import numpy as np
import pytest

from poolstream.agents import (
    Agent,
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
    Swap,
)
from poolstream.scenarios import Settings
from poolstream.sim import (
    Feed,
    Foresight,
    Poisson,
    Process,
    Regular,
    Sampler,
    Table,
    World,
    check_causality,
    simulate,
)
from poolstream.sim.demo import highest, uniform
from tests.problems import LEVEL, TIED, p_value

COUNTING = Table(np.arange(1000.0), np.zeros(1000), in_order=True)


def replies(*requests, stream=COUNTING, **world):
    """What a precognitive agent of a user's gets for each request."""
    found = []

    @dataclass(frozen=True)
    class Own(Agent):
        setting = "precognitive"

        def start(self, rng):
            for request in requests:
                found.append((yield request))

    simulate(Own(highest, 5, 1), stream, **world)
    return found


def noisy(xs, leads, rng):
    return xs + leads * rng.normal(size=len(xs))


@pytest.mark.parametrize(
    ("world", "last"),
    [
        ({"foresight": Foresight(elements=7)}, 9),
        ({"foresight": Foresight(elements=0)}, 2),
        ({"foresight": Foresight(seconds=4)}, 6),
        ({"foresight": Foresight(seconds=4), "arrivals": Regular(2)}, 10),
        ({"foresight": Foresight(elements=2, seconds=4)}, 4),
        ({"horizon": 12}, 11),
        ({"max_elements": 10}, 9),
        ({"deadline": 8}, 7),
        ({"stream": Table(np.arange(10.0), np.zeros(10), in_order=True)}, 9),
    ],
)
def test_no_agent_and_no_test_of_its_sees_past_the_reach_or_the_end(world, last):
    shown = []

    def spy(block):
        shown.extend(block.xs)
        return block.xs >= 0

    _, plain, searched = replies(Observe(3), Peek(500), Peek(500, spy), **world)
    assert list(plain.xs) == list(searched.xs) == shown == list(range(3, last + 1))


def test_the_reach_moves_on_with_the_stream():
    _, first, _, second = replies(
        Observe(1), Peek(9), Observe(300), Peek(9), foresight=Foresight(elements=2)
    )
    assert (list(first.index), list(second.index)) == ([1, 2], [301, 302])


def test_an_observing_test_sees_nothing_past_the_horizon():
    shown = []
    replies(Observe(where=lambda block: shown.extend(block.xs) or block.xs < 0), horizon=300)
    assert max(shown) == 299


def test_it_tells_arrival_times_and_feeds():
    found = []

    def watcher(env, port):
        ahead = yield port.peek(40)
        for x, time, feed in zip(ahead.xs, ahead.times, ahead.feeds, strict=True):
            came = yield port.observe()
            found.append((came.x(0) == x == feed, env.now == pytest.approx(time)))

    world = World()
    feeds = [Feed(Table([number], [0]), Poisson(1)) for number in (1, 2)]
    agent = Process(highest, 1, 1, watcher, setting="precognitive")
    world.agent(agent, world.source(*feeds), world.oracle())
    world.run()
    assert found == [(True, True)] * 40


def test_a_forecast_is_drawn_once_and_hides_the_truth_until_it_comes():
    shown = []

    def spy(block):
        shown.extend(block.xs)
        return np.ones(len(block), bool)

    first, again, came, later = replies(
        Peek(600), Peek(600, spy), Observe(300), Peek(300), foresight=Foresight(forecast=noisy)
    )
    assert list(first.xs) == list(again.xs) == shown[:600]
    assert list(later.xs) == list(first.xs[300:])
    assert list(came.xs) == list(range(300))
    assert not np.isin([*shown, *first.catalogue], np.arange(1000.0)).any()
    errors = (first.xs - first.index) / (first.index + 1)
    assert np.std(errors) == pytest.approx(1, abs=0.12)  # Four standard errors.


def test_leads_are_in_seconds_where_the_reach_is():
    sight = Foresight(seconds=1, forecast=lambda xs, leads, rng: leads)
    _, ahead = replies(Observe(2), Peek(9), foresight=sight, arrivals=Regular(4))
    assert list(ahead.xs) == [0.25, 0.5, 0.75, 1]


def test_a_run_on_a_forecast_is_not_exact():
    agent = Lookahead(highest, 10, 2)
    assert simulate(agent, uniform, foresight=Foresight(seconds=5)).exact
    run = simulate(agent, uniform, foresight=Foresight(forecast=noisy))
    assert run.why_not_exact == ["what it foresees may differ from what comes"]
    assert simulate(Swap(highest, 10, 2), uniform, foresight=Foresight(forecast=noisy)).exact


def test_check_causality_covers_the_channel():
    def searching(test):
        @dataclass(frozen=True)
        class Searcher(Agent):
            setting = "precognitive"

            def start(self, rng):
                for _ in range(4):
                    ahead = yield Peek(1, test)
                    yield Observe(where=lambda block, ahead=ahead: block.index >= ahead.index[0])
                    yield Select()

        return Searcher(highest, 5, 4)

    sight = Foresight(forecast=noisy)
    check_causality(searching(lambda block: block.xs > 3), uniform, foresight=sight)
    with pytest.raises(ProtocolError, match="one element at a time"):
        check_causality(searching(lambda block: block.xs == block.xs.max()), uniform)


def test_the_channel_is_an_actor_of_the_graph():
    world = World()
    world.agent(Lookahead(highest, 5, 2), world.source(Feed(uniform)), world.oracle())
    graph = world.graph
    (channel,) = [name for name, role in graph.nodes(data="role") if role == "lookahead"]
    assert (list(graph.pred[channel]), list(graph.succ[channel])) == (["source"], ["lookahead"])


def test_the_precognitive_secretary_stays_exact_where_its_sight_is_short():
    agent = Secretary(TIED.rule, 4, 2, "precog")
    sight = Foresight(elements=4)
    runs = [simulate(agent, TIED.stream, seed=seed, foresight=sight) for seed in range(1500)]
    assert sum(bool(run.trace.of("attempt")) for run in runs) > 300
    assert p_value(TIED.law(4, 2), (run.output for run in runs)) > LEVEL


def test_a_process_sees_ahead_if_it_is_given_foresight_or_says_so():
    def best_of_five(env, port):
        ahead = yield port.peek(5)
        yield port.observe(int(ahead.xs.argmax()) + 1)
        port.select()

    with pytest.raises(ProtocolError, match='setting = "precognitive"'):
        simulate(Process(highest, 5, 1, best_of_five), uniform)
    best = simulate(Pool(highest, 5, 1), uniform).output
    given = simulate(Process(highest, 5, 1, best_of_five), uniform, foresight=Foresight(5))
    best_of_five.setting = "precognitive"
    assert given.output == simulate(Process(highest, 5, 1, best_of_five), uniform).output == best


def test_a_decide_class_can_see_ahead_and_draw_at_random():
    class Peak:
        def decide(self, x, ahead):
            return x > ahead.xs.max(initial=0)

        def learn(self, x, y):
            pass

    class Coin:
        def __init__(self, rng):
            self.rng = rng

        def decide(self, x):
            return self.rng.random() < 0.1

        def learn(self, x, y):
            pass

    best = simulate(Pool(highest, 50, 1), uniform).output
    assert simulate(Decider(highest, 50, 1, Peak), uniform, horizon=50).output == best
    picks = [simulate(Decider(highest, 9, 9, Coin), COUNTING, seed=s).output for s in (0, 0, 1)]
    assert picks[0] == picks[1] != picks[2]


def test_the_stream_ends_at_the_horizon():
    assert simulate(Pool(highest, 100, 8), uniform, horizon=100).exact
    assert simulate(First(highest, 100, 8), uniform, horizon=100).finished
    run = simulate(Swap(highest, 100, 8), uniform, horizon=100)
    assert (run.reason, run.observed, run.selected) == ("end of stream", 100, 0)
    assert not simulate(Swap(highest, 3, 1), uniform, horizon=1000).exact


def test_what_cannot_be_is_refused():
    with pytest.raises(InputError, match="only 1,000 elements"):
        simulate(Pool(highest, 2000, 1), COUNTING, horizon=2000)
    for wrong in (lambda xs, leads, rng: xs[:1], lambda xs, leads, rng: 0.5):
        with pytest.raises(InputError, match="shape"):
            replies(Peek(3), foresight=Foresight(forecast=wrong))
    with pytest.raises(InputError, match="pool, stream or precognitive"):
        type("Odd", (Agent,), {"setting": "psychic"})


@pytest.mark.parametrize(
    ("reach", "sight"),
    [("200", (200, None)), (200, (200, None)), ("2h", (None, 7200)), ("0:01:30", (None, 90))],
)
def test_a_reach_is_in_elements_or_in_time(reach, sight):
    foresight = Settings.parse({"reach": reach}).foresight()
    assert (foresight.elements, foresight.seconds) == sight


def test_an_empty_view_has_the_shape_of_the_elements():
    shapes = []

    class Looks:
        def decide(self, x, ahead):
            shapes.append(ahead.xs.shape)
            return False

        def learn(self, x, y):
            pass

    pairs = Sampler(lambda rng, n: (rng.random((n, 2)), np.zeros(n)))
    simulate(Decider(highest, 3, 1, Looks), pairs, horizon=3)
    assert shapes == [(2, 2), (1, 2), (0, 2)]


def test_a_first_peek_that_shows_nothing_has_the_shape_of_the_elements():
    pairs = Sampler(lambda rng, n: (rng.random((n, 2)), np.zeros(n)))
    (ahead,) = replies(Peek(5), stream=pairs, foresight=Foresight(elements=0))
    assert ahead.xs.shape == (0, 2)


def test_forecasts_stand_while_the_sight_moves_on_an_element_at_a_time():
    sight = Foresight(elements=40, forecast=noisy)
    found = replies(*[Peek(40), Observe()] * 600, foresight=sight)
    first_seen = {}
    for position, ahead in enumerate(found[::2]):
        assert ahead.index.tolist() == list(range(position, position + 40))
        for index, x in zip(ahead.index, ahead.xs, strict=True):
            assert first_seen.setdefault(index, x) == x != index
