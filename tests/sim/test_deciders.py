"""A `decide` policy is asked about each element once, in order, and when that element arrives."""

import pytest

from poolstream.agents import Decider
from poolstream.scenarios import Study
from poolstream.sim import Feed, Oracle, Table, World, simulate
from poolstream.sim.demo import highest

COUNTING = Table(range(1000), range(1000), in_order=True)


def asked(wanted, *, label_time=0, exclusive=False, **options):
    """Element i arrives at time i + 1. The (element, time) of each call, and the run."""
    world = World()
    calls = []

    class Policy:
        def decide(self, x):
            calls.append((x, world.env.now))
            return wanted(x)

        def learn(self, x, y):
            pass

    source = world.source(Feed(COUNTING), exclusive=exclusive)
    desk = world.oracle(Oracle(label_time=label_time))
    world.agent(Decider(highest, 3, 3, Policy), source, desk, **options)
    return calls, world.run()["Policy"]


@pytest.mark.parametrize("exclusive", [False, True])
def test_it_is_asked_on_arrival_across_chunks_and_not_while_it_waits(exclusive):
    calls, run = asked(lambda x: x in (0, 255, 800), label_time=10, exclusive=exclusive)
    watched = [0, *range(10, 256), *range(265, 801)]
    assert calls == [(x, x + 1) for x in watched]
    assert [x for x, _ in run.output] == [0, 255, 800]
    assert run.observed == len(watched)


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({"deadline": 40.5}, 40),
        ({"max_elements": 300}, 300),
        ({"period": 20.25, "periods": 3}, 60),
        ({}, 1000),
    ],
)
def test_it_is_asked_about_nothing_past_the_end(options, count):
    calls, run = asked(lambda x: False, **options)
    assert [x for x, _ in calls] == list(range(count))
    assert run.observed == count


def test_its_error_comes_out_whole():
    class Refusal(Exception):
        def __init__(self, element, why):
            super().__init__(f"{element}: {why}")

    def refuse(x):
        raise Refusal(x, "no")

    with pytest.raises(Refusal, match="0: no"):
        asked(refuse)


def test_with_a_lag_it_picks_on_while_responses_are_out():
    class Everything:
        def decide(self, x):
            return True

        def learn(self, x, y):
            learned.append((x, y))

    learned = []
    agent = Decider(highest, 5, 5, Everything, lag=3)
    run = simulate(agent, COUNTING, oracle=Oracle(annotators=5, label_time=10.5))
    assert learned == run.output == [(x, x) for x in (0, 1, 2, 11, 12)]


def test_one_that_reads_its_horizon_never_waits_and_learns_what_is_back():
    class EveryTenth:
        labels = 0

        def decide(self, x, outlook):
            known[x] = self.labels
            return x % 10 == 0

        def learn(self, x, y):
            self.labels += 1

    known = {}
    oracle = Oracle(annotators=5, label_time=24.5)
    run = simulate(Decider(highest, 50, 5, EveryTenth), COUNTING, oracle=oracle, horizon=50)
    assert [x for x, _ in run.output] == [0, 10, 20, 30, 40]
    assert [known[x] for x in (20, 30, 40)] == [0, 1, 2]


def test_a_study_gives_it_the_lag_of_the_built_in_agents():
    class Everything:
        def decide(self, x):
            return True

        def learn(self, x, y):
            pass

    job = {"label_time": 20, "annotators": 8, "lag": 8, "runs": 2, "jobs": 1}
    runs = Study("offers", agents=[Everything], **job).run()
    assert list(runs["kept"]) == [8, 8]
