"""No agent gets more picks than its budget, on either driver."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from poolstream.agents import Agent, Await, Decider, Keep, Live, Notes, Observe, Select
from poolstream.agents.elements import NO_LABEL
from poolstream.agents.rules import Uncertainty
from poolstream.scenarios import Study
from poolstream.sim import Oracle, Process, Sampler, simulate
from poolstream.sim.demo import highest, uniform


class Greedy(Agent):
    def start(self, rng):
        for _ in range(5 * self.budget):
            yield Observe()
            yield Select()


class KeepsAll(Agent):
    def start(self, rng):
        for _ in range(5 * self.budget):
            yield Observe()
            yield Keep((yield Select(tentative=True)))


class TriesAgain(Agent):
    def start(self, rng):
        accepted = 0
        while accepted < self.budget:
            yield Observe()
            (response,) = yield Await([(yield Select())])
            accepted += response is not NO_LABEL


@pytest.mark.parametrize("kind", [Greedy, KeepsAll])
def test_a_simulated_agent_is_stopped_at_its_budget(kind):
    run = simulate(kind(highest, 10, 4), uniform)
    assert len(run.output) == 4
    assert Notes.OVER_BUDGET in run.notes


def test_a_live_agent_is_stopped_there_too_also_after_a_restart(tmp_path):
    for xs in np.arange(30.0).reshape(10, 3):
        with Live(Greedy(highest, 10, 4), journal=tmp_path / "journal", on_warning=None) as live:
            for x in xs:
                if not live.done:
                    live.offer(x)
            picks = [ticket.x for ticket in live.selections]
    assert picks == [0, 1, 2, 3]


def test_a_pick_that_was_declined_may_be_made_again():
    run = simulate(TriesAgain(highest, 50, 10), uniform, oracle=Oracle(decline=0.5))
    assert (len(run.output), run.notes) == (10, [Notes.WENT_BEYOND])
    assert run.selected > 10


def test_a_process_is_left_to_itself_and_its_run_says_so():
    def greedy(env, port):
        for _ in range(5):
            yield port.observe()
            port.select()

    run = simulate(Process(highest, 10, 4, greedy), uniform)
    assert (len(run.output), run.notes) == (5, [Notes.WENT_BEYOND])


def test_a_process_that_does_not_count_its_acceptances_is_told_so():
    def three_offers(env, port):
        for _ in range(3):
            yield port.observe()
            yield port.wait([port.select()])

    process = Process(highest, 10, 3, three_offers)
    run = simulate(process, uniform, oracle=Oracle(decline=1), count_acceptances=True)
    assert "must count acceptances itself" in run.notes[0]


def test_a_study_recommends_no_agent_that_goes_beyond_the_budget():
    study = Study("offers", agents=["first", TriesAgain], decline=0.5, runs=20)
    verdict = study.results(jobs=1).verdict
    assert "first (random picks)" in verdict[0]
    assert "TriesAgain leads, but with more picks than the budget." in verdict


def test_the_spot_checks_go_on_after_the_agent_is_stopped():
    stream = Sampler(lambda rng, n: (xs := rng.normal(size=(n, 1)), xs[:, 0] > 0))
    agent = Greedy(Uncertainty(LogisticRegression()), 100, 10)
    run = simulate(agent, stream, period=100, periods=3, spot_checks=0.4)
    assert (run.selected, sum(bool(ticket.check) for ticket in run.tickets)) == (30, 12)


class TopShare(Agent):
    def start(self, rng):
        bar = 1 - self.budget / self.pool_size
        for _ in range(self.budget):
            yield Observe(where=lambda block: block.xs > bar)
            yield Select()


class TopSharePolicy:
    def __init__(self, pool_size, budget):
        self.bar = 1 - budget / pool_size

    def decide(self, x):
        return x > self.bar

    def learn(self, x, y):
        pass


class WarmsUp:
    def __init__(self, budget):
        self.seen = 0

    def decide(self, x):
        self.seen += 1
        return self.seen > 50

    def learn(self, x, y):
        pass


COUNTED = {"oracle": Oracle(decline=0.5), "count_acceptances": True}


@pytest.mark.parametrize("periods", [{}, {"period": 1000, "periods": 2}])
@pytest.mark.parametrize(
    "agent", [TopShare(highest, 100, 10), Decider(highest, 100, 10, TopSharePolicy)]
)
def test_an_agent_sees_its_own_sizes_while_acceptances_are_counted(agent, periods):
    run = simulate(agent, uniform, **COUNTED, **periods)
    assert (len(run.output), run.notes) == (10 * periods.get("periods", 1), [])
    assert run.selected > len(run.output)
    assert min(ticket.x for ticket in run.tickets) > 0.9


def test_a_policy_keeps_its_memory_and_goes_on_past_its_pool_size():
    run = simulate(Decider(highest, 10, 10, WarmsUp), uniform, **COUNTED)
    assert run.observed == 50 + run.selected > 60
    assert (len(run.output), run.notes) == (10, [])


def test_without_an_end_the_outlook_has_the_acceptances_that_are_still_needed():
    told = []

    class Listens:
        def decide(self, x, outlook):
            told.append(outlook.picks)
            return True

        def learn(self, x, y):
            pass

    run = simulate(Decider(highest, 100, 10, Listens), uniform, **COUNTED)
    accepted = np.cumsum([0, *(ticket.answered for ticket in run.tickets)])
    assert told == list(10 - accepted[:-1])


def test_an_agent_that_counts_acceptances_itself_is_within_such_a_budget():
    run = simulate(TriesAgain(highest, 10, 10), uniform, **COUNTED)
    assert (len(run.output), run.notes) == (10, [])


def test_an_agent_that_is_always_declined_gives_up():
    run = simulate(
        TopShare(highest, 4, 2), uniform, oracle=Oracle(decline=1), count_acceptances=True
    )
    assert (run.selected, run.notes) == (200, [Notes.RAN_OUT])


def test_an_agent_that_ranks_a_pool_goes_on_through_that_pool():
    class Ranks(Agent):
        setting = "pool"

        def start(self, rng):
            pool = yield Observe(self.pool_size)
            for offset in np.argsort(-pool.xs)[: self.budget]:
                yield Select(pool.index[offset])

    run = simulate(Ranks(highest, 60, 10), uniform, horizon=60, **COUNTED)
    assert run.finished
    assert run.selected > len(run.output) == 10
