"""Lookahead: swap's virtual pool, filled as far as possible with elements that are still ahead."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import Cost, LaggingAgent, Setting
from poolstream.agents.elements import NOTHING, Elements, join
from poolstream.agents.errors import require_count
from poolstream.agents.protocol import (
    Observe,
    Peek,
    Predicate,
    Select,
    Step,
    Steps,
    observe_at,
)
from poolstream.agents.scoring.region import Region
from poolstream.agents.scoring.scorer import Bar, Scorer, runner_up


@dataclass(frozen=True)
class Lookahead(LaggingAgent):
    """Emulate a utility rule exactly with q selections, seeing `reach` elements ahead.

    Each round's pool is the visible members of the region, padded with passed members of the last
    pool. If its best is still ahead, select that. Otherwise wait as swap does. The mean cost falls
    from m(q+1) - 1 at reach 0 to about m q / 2 from reach m on. The proof is in docs/proofs.md.

    Args:
        reach: How many elements ahead it sees. None is unlimited.

    >>> from poolstream.sim.demo import highest
    >>> round(Lookahead(highest, pool_size=100, budget=10).cost().observed)
    501
    """

    reach: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.utility()
        if self.reach is not None:
            require_count("reach", self.reach, least=0)

    @property
    def setting(self) -> Setting:
        return Setting.PRECOGNITIVE

    @property
    def exact(self) -> bool:
        return True

    def cost(self) -> Cost:
        mean = theory.lookahead_mean(self.pool_size, self.budget, self.reach)
        if self.reach == 0:
            return Cost(self.reference_size + mean, self.budget)
        return Cost(self.reference_size + mean, self.budget, "about")

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        region = Region(self.utility(), rng, reference)
        pool = NOTHING
        if self._out_of_sight:
            pool = yield Observe(self._out_of_sight, purpose="pool")
        for done, (_, labels) in enumerate(self.rounds()):
            scorer = yield from region.refit(labels)
            if scorer is None:
                break
            size = self.pool_size - done
            ahead = yield from self._visible(region.where, size)
            # The earliest members have passed. A choice by score would bias the pool.
            padding = pool[: size - len(ahead)]
            pool = join([padding, ahead])
            if not len(pool):  # A finite stream has run out.
                pool = yield Observe(size, region.where)
            slots, places = scorer.top(pool, 2)
            best = slots[0]
            bar = runner_up(places, picks=1)
            if best >= len(padding):
                pick = yield from observe_at(pool.index.item(best), expect=2 * self.pool_size)
            elif self._is_in_hand(best, done):
                pick = pool[best : best + 1]
            else:
                pick = yield self._wait(region, scorer, bar)
            place = scorer.place(pick)
            ticket = yield Select(score=place.score, bar=bar.score)
            region.add(pick.x(0), ticket)
            region.cut(scorer, place)
            pool = pool.without([best])
        return None

    @property
    def _out_of_sight(self) -> int:
        """How many elements of the first pool must pass before the rest are within reach."""
        if self.reach is None:
            return 0
        return max(self.pool_size - self.reach, 0)

    def _visible(self, where: Predicate | None, size: int) -> Step[Elements]:
        if self.reach == 0:
            return NOTHING
        ahead: Elements = yield Peek(size, where, within=self.reach)
        return ahead

    def _is_in_hand(self, slot: int, done: int) -> bool:
        """In the first round, the element that was just observed can still be selected."""
        return done == 0 and slot == self._out_of_sight - 1

    def _wait(self, region: Region, scorer: Scorer, bar: Bar) -> Observe:
        """The request for a fresh element to replace a best member that has passed."""
        where = region.above(scorer, bar)
        return Observe(where=where, expect=2 * self.pool_size, scores=scorer.scores)
