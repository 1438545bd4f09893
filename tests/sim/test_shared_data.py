"""Elements and responses reach each agent as the user gave them."""

import numpy as np
import pytest

from poolstream.agents import Decider, First, InputError, Pool, UtilityRule
from poolstream.sim import Feed, Sampler, Table, World, simulate
from poolstream.sim.demo import highest


def merged(*tables):
    world = World()
    source = world.source(*(Feed(table) for table in tables))
    world.agent(First(highest, 4, 4), source, world.oracle())
    return world.run()["first"].output


@pytest.mark.parametrize(
    ("first", "second"), [(True, 2), (2**60 + 1, 0.5), (np.str_("cat"), 3), ([1, 2], [1, 2, 3])]
)
def test_merged_feeds_keep_their_own_responses(first, second):
    ours = Table([0, 1], np.array([first] * 2), in_order=True)
    theirs = Table([2, 3], np.array([second] * 2), in_order=True)
    got = [repr(np.asarray(y).tolist()) for _, y in merged(ours, theirs)]
    assert got == [repr(np.asarray(y).tolist()) for y in (first, second, first, second)]


def test_feeds_of_different_widths_are_refused():
    with pytest.raises(InputError, match=r"one shape, not \[\(2,\), \(3,\)\]"):
        merged(Table(np.eye(2), [0, 1]), Table(np.eye(3), [0, 1, 2]))


class Popping:
    def decide(self, x):
        return x.pop("price") > 5

    def learn(self, x, y):
        pass


def doubling(history):
    def score(xs):
        for x in xs:
            x["price"] *= 2
        return [x["price"] for x in xs]

    return score


@pytest.mark.parametrize(
    "agent", [Decider(highest, 9, 3, Popping), Pool(UtilityRule(doubling), 9, 3)]
)
def test_code_that_changes_a_record_leaves_the_table_as_it_was(agent):
    table = Table([{"price": price} for price in range(10)], range(10))
    for seed in range(3):
        output = simulate(agent, table, seed=seed).output
        assert [x for x, _ in output] == [{"price": y} for _, y in output]


def test_what_lies_inside_a_record_is_copied_too():
    class Meddling:
        def decide(self, x):
            x["tags"].append("seen")
            x["vector"] *= 2
            x["meta"]["seen"] = True
            return True

        def learn(self, x, y):
            pass

    row = {"tags": [], "vector": np.ones(1), "meta": {}}
    simulate(Decider(highest, 3, 3, Meddling), Table([row], [0]))
    assert row == {"tags": [], "vector": 1, "meta": {}}


def test_a_sampler_may_fill_the_same_buffer_again():
    buffer = np.empty(10_000)

    def draw(rng, n):
        xs = rng.random(out=buffer[:n])
        return xs, xs.copy()

    output = simulate(Pool(highest, 2000, 5), Sampler(draw)).output
    assert [x for x, _ in output] == [y for _, y in output]
