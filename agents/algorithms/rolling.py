"""Rolling: paced, with the elements in sight counted one by one."""

import math
from dataclasses import dataclass

import numpy as np

from poolstream.agents.agent import Setting
from poolstream.agents.algorithms.horizon import HorizonAgent, Pacer
from poolstream.agents.algorithms.paced import (
    chance_of_better,
    lowest_wanted,
    weight_above,
    with_ties_alike,
)
from poolstream.agents.elements import NOTHING, Array, Elements
from poolstream.agents.errors import require_count
from poolstream.agents.protocol import Outlook, Peek, Step
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import Bar
from poolstream.agents.scoring.seen import ranked
from poolstream.agents.scoring.track_record import TrackRecord

_CAUTION = 0.3
"""With most of the horizon in sight, it wants this much room among the picks left."""

_SWELL = 5
"""By how many standard deviations of a Poisson count a wait allows for the sight to grow."""


@dataclass(frozen=True)
class Rolling(HorizonAgent):
    """Spend exactly the budget by the horizon, with a view of what is coming. Not exact.

    It takes an element if the better ones in sight, and those expected beyond, are fewer than the
    picks left. With nothing in sight it has `Paced`'s bar. With the whole horizon in sight, and
    scores that do not change, it makes the best picks possible.

    It compares forecasts with what came, and trusts them only as far as they have earned.

    Args:
        reach: The most elements ahead that it looks. None is as far as its channel reaches.

    >>> from poolstream.agents import Pool
    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> runs = [simulate(kind(highest, 100, 8), uniform) for kind in (Rolling, Pool)]
    >>> sorted(runs[0].output) == sorted(runs[1].output)
    True
    """

    reach: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reach is not None:
            require_count("reach", self.reach, least=0)

    @property
    def setting(self) -> Setting:
        return Setting.PRECOGNITIVE

    def pacer(self, learning: Learning) -> Pacer:
        return _WithSight(self, learning)


class _WithSight(Pacer):
    """The bar is the lowest place, among the elements seen or in sight, that is worth a pick."""

    def __init__(self, agent: Rolling, learning: Learning):
        super().__init__(agent, learning)
        self._sight = NOTHING
        self._possible = np.empty((0, 1))  # A row of equally likely scores for each in sight.
        self._record = TrackRecord()

    def look(self, outlook: Outlook) -> Step[None]:
        self._check_forecasts()
        count = int(outlook.elements)
        if self.agent.reach is not None:
            count = min(count, self.agent.reach)
        self._sight = NOTHING
        if count > 0:
            self._sight = yield Peek(count)
        scores = self.scorer.scores(self._sight)
        if not len(scores) or self._record.is_perfect:
            is_takeable = self._is_takeable(self._sight, scores)
            self._possible = np.where(is_takeable, scores, -np.inf)[:, None]
        else:  # Equal forecasts are no sign of equal elements.
            self._possible = self._record.possible_scores(scores)

    def bar(self, outlook: Outlook, ahead: int) -> Bar:
        seen = self.seen.ranking()
        possible = self._possible[ahead:]
        draws = possible.shape[1]
        ranking = ranked(
            scores=np.append(seen.scores, possible),
            tags=np.append(seen.tags, self._sight.tags[ahead:].repeat(draws)),
            weights=np.append(seen.weights, np.full(possible.size, 1 / draws)),
        )
        weights = ranking.weights
        better_in_sight = weight_above(weights * (ranking.offsets >= len(seen.scores)))
        in_sight: float = len(self._sight)
        if ahead:  # With a reach in time, more may come into sight during a wait than go by.
            in_sight += _SWELL * math.sqrt(in_sight + 1)
        beyond = max(outlook.after(ahead).elements - in_sight, 0)
        chance = chance_of_better(weight_above(weights), self.seen.count + ahead + in_sight)
        room = _CAUTION * len(possible) / max(outlook.elements, 1)
        is_wanted = better_in_sight + beyond * chance < outlook.picks - room
        bar = lowest_wanted(ranking, is_wanted)
        return with_ties_alike(bar, ranking) if beyond else bar

    def _is_takeable(self, sight: Elements, scores: Array) -> Array:
        """Copies of picks are not, and of equal elements only one is."""
        is_takeable = self.seen.bought.new(sight.keys)
        if len(np.unique(scores)) < len(scores):
            last = {key: offset for offset, key in enumerate(sight.keys)}
            is_takeable &= np.isin(np.arange(len(sight)), list(last.values()))
        return is_takeable

    def _check_forecasts(self) -> None:
        """Note how the elements that were in sight have turned out."""
        seen = self.seen
        _, in_sight, in_seen = np.intersect1d(
            self._sight.index, seen.elements.index, assume_unique=True, return_indices=True
        )
        self._record.add(self.scorer.scores(self._sight[in_sight]), seen.scores[in_seen])
