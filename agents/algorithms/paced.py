"""Paced: take an element if fewer better ones are expected than there are picks left."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents.algorithms.horizon import TOP, HorizonAgent, Pacer
from poolstream.agents.elements import Array
from poolstream.agents.protocol import Outlook
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import BOTTOM, Bar
from poolstream.agents.scoring.seen import Places


@dataclass(frozen=True)
class Paced(HorizonAgent):
    """Spend exactly the budget by the horizon, knowing nothing of the distribution. Not exact.

    Of the t elements seen so far, b beat the one in hand. With r to come and k picks left, it takes
    that one if r (b + 3/4) / (t + 1) < k. See `HorizonAgent` for the horizon, labels and copies.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> run = simulate(Paced(highest, pool_size=100, budget=8), uniform)
    >>> run.selected, run.observed <= 100
    (8, True)
    """

    def pacer(self, learning: Learning) -> Pacer:
        return _ByRank(self, learning)


class _ByRank(Pacer):
    """The bar is the lowest place among the elements seen that is worth a pick."""

    def bar(self, outlook: Outlook, ahead: int) -> Bar:
        ranking = self.seen.ranking()
        chance = chance_of_better(weight_above(ranking.weights), self.seen.count + ahead)
        is_wanted = outlook.after(ahead).elements * chance < outlook.picks
        return with_ties_alike(lowest_wanted(ranking, is_wanted), ranking)


def weight_above(weights: Array) -> Array:
    """For weights in falling order of place, the sum before each, and last the sum of all."""
    return np.append(0.0, weights.cumsum())


def chance_of_better(better: Array, known: float) -> Array:
    """The chance that an unseen element beats one that is below `better` of `known` elements.

    Its mean has 1 in place of 3/4. Waiting is worth less to an agent that knows only ranks, and the
    smaller number allows for that.
    """
    return (better + 0.75) / (known + 1)


def lowest_wanted(ranking: Places, is_wanted: Array) -> Bar:
    """The bar, from whether each place is wanted, and last a place below them all."""
    if is_wanted.all():
        return BOTTOM
    if not is_wanted.any():
        return TOP
    return ranking.place(int(np.count_nonzero(is_wanted)) - 1)


def with_ties_alike(bar: Bar, ranking: Places) -> Bar:
    """Move a bar that divides equal scores, so that it wants all of them if it wanted half.

    Otherwise it spends picks on the common value, which it could as well take at the end. Ties at
    the top stay divided: none is worth waiting for, and a rule may need their labels to learn.
    """
    is_tied = ranking.scores == bar.score
    if not is_tied.any() or is_tied[0]:
        return bar
    is_wanted = (
        np.average(ranking.tags[is_tied] >= bar.tag, weights=ranking.weights[is_tied]) >= 0.5
    )
    return Bar(bar.score, BOTTOM.tag if is_wanted else TOP.tag)
