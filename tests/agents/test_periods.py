"""The episodes that both drivers make."""

import numpy as np
import pytest

from poolstream.agents import (
    BlackBox,
    Decider,
    First,
    InputError,
    NoWait,
    Pool,
    QuantileFilter,
    Secretary,
    Swap,
    UtilityRule,
)
from poolstream.agents.elements import NO_LABEL
from poolstream.agents.episodes.chain import require_period
from poolstream.agents.seeds import episode_seed
from poolstream.sim import Sampler, simulate
from poolstream.sim.demo import highest

EARLIER = [(9, "a"), (8, NO_LABEL)]


def draw(rng, n):
    xs = rng.integers(10, size=n)
    return xs, np.array([NO_LABEL if x == 7 else "b" for x in xs], object)


@pytest.mark.parametrize("kind", [Pool, Swap, QuantileFilter, Secretary, First])
def test_a_lost_label_teaches_nothing_and_its_element_is_not_picked_again(kind):
    seen = []

    def fit(history):
        seen.append(history)
        return lambda xs: xs

    agent = kind(UtilityRule(fit, skips_copies=True), 60, 3).after(EARLIER)
    run = simulate(agent, Sampler(draw))
    labelled = [x for x, _ in run.output]
    assert len(set(labelled) - {8, 9}) == len(labelled) >= 2
    assert len(run.trace.of("keep")) == 3
    assert all(
        history[0] == (9, "a") and NO_LABEL not in dict(history).values() for history in seen
    )
    assert seen or kind is First


def test_a_black_box_sees_neither_lost_picks_nor_their_copies():
    class Highest(BlackBox):
        skips_copies = True

        def pick(self, pool, picked, rng):
            assert all(y == ("a" if pool[slot] == 9 else "b") for slot, y in picked)
            return int(np.where(np.isin(pool, [pool[s] for s, _ in picked]), -1, pool).argmax())

    run = simulate(Pool(Highest(), 60, 3).after(EARLIER), Sampler(draw))
    assert run.output == [(6, "b"), (5, "b")]
    assert run.selected == 3


def test_a_policy_learns_the_earlier_labels_and_no_lost_one():
    learned = []

    class Policy:
        def decide(self, x):
            return x == 7

        def learn(self, x, y):
            learned.append((x, y))

    simulate(Decider(highest, 5, 2, Policy()).after(EARLIER), Sampler(draw))
    assert learned == [(9, "a")]


def test_episodes_have_their_own_seeds():
    assert episode_seed(5, 0) == 5
    assert len({episode_seed(seed, episode) for seed in range(9) for episode in range(9)}) == 81


def test_agents_that_discard_labels_cannot_keep_to_a_budget():
    require_period(Secretary(highest, 20, 5, "last"), 60)
    for kind in (Secretary, NoWait):
        with pytest.raises(InputError, match="period's budget"):
            require_period(kind(highest, 20, 5), 60)
