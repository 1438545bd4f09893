"""Lookahead: swap's virtual pool, filled as far as possible with elements that are still ahead."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import Cost, LaggingAgent, Setting
from poolstream.agents.elements import NOTHING, Array, Elements, join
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
from poolstream.agents.scoring.scorer import BOTTOM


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
        return Cost(
            self.reference_size + mean, self.budget, "exactly" if self.reach == 0 else "about"
        )

    def start(self, rng: np.random.Generator) -> Steps:
        region = Region(self.utility(), rng, (yield from self.observe_reference()))
        blind = 0 if self.reach is None else max(self.pool_size - self.reach, 0)
        pool = (yield Observe(blind, purpose="pool")) if blind else NOTHING
        in_hand = blind - 1  # In the first round, the element just observed can still be taken.
        for done, (_, labels) in enumerate(self.rounds()):
            scorer = yield from region.refit(labels)
            if scorer is None:
                break
            size = self.pool_size - done
            ahead = yield from self._visible(_knowing(region, pool), size)
            # The earliest members have passed. A choice by score would bias the pool.
            padding = pool[: size - len(ahead)]
            pool = join([padding, ahead])
            if not len(pool):  # A finite stream has run out.
                pool = yield Observe(size, region.where)
            (best, *_), (_, *others) = scorer.top(pool, 2)
            bar = others[0] if others else BOTTOM
            if best >= len(padding):
                pick = yield from observe_at(pool.index.item(best), 2 * self.pool_size)
            elif best == in_hand:
                pick = pool[best : best + 1]
            else:
                where = region.above(scorer, bar)
                pick = yield Observe(where=where, expect=2 * self.pool_size, scores=scorer.scores)
            place = scorer.place(pick)
            region.add(pick.x(0), (yield Select(score=place.score, bar=bar.score)))
            region.cut(scorer, place)
            pool, in_hand = pool.without([best]), -1
        return None

    def _visible(self, where: Predicate | None, size: int) -> Step[Elements]:
        if self.reach == 0:
            return NOTHING
        ahead: Elements = yield Peek(size, where, self.reach)
        return ahead


def _knowing(region: Region, pool: Elements) -> Predicate | None:
    """The region's test, which passes what is left of the last pool without scoring it again."""
    if region.where is None or not len(pool):
        return region.where

    def where(block: Elements) -> Array:
        first, last = block.index.item(0), pool.index.item(-1)
        if last < first:
            return region.contains(block)
        # What is still ahead of that pool holds every member up to its end.
        mask, seen = np.zeros(len(block), bool), last + 1 - first
        known = pool.index[pool.index.searchsorted(first) :] - first
        mask[known[known < len(block)]] = True
        if seen < len(block):
            mask[seen:] = region.contains(block[seen:])
        return mask

    return where
