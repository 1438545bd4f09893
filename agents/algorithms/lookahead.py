"""Lookahead: swap's virtual pool, filled as far as possible with elements that are still ahead."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import Cost, LaggingAgent, Setting
from poolstream.agents.elements import NOTHING, Elements, join
from poolstream.agents.errors import require_count
from poolstream.agents.protocol import Observe, Peek, Predicate, Select, Step, Steps
from poolstream.agents.scoring.contest import Contest, Limits, Outcome
from poolstream.agents.scoring.region import Region
from poolstream.agents.scoring.scorer import BOTTOM, Scorer, runner_up
from poolstream.agents.seeds import Tape, draw_seed, generator


@dataclass(frozen=True)
class Lookahead(LaggingAgent):
    """Emulate a utility rule exactly with q selections, seeing `reach` elements ahead.

    Each round's pool is the visible members of the region, padded with members that it has
    observed. If its best is still ahead, select that. Otherwise wait as swap does. The mean cost
    falls from m(q+1) - 1 at reach 0 to about m q / 2 from reach m on. The proof is in
    docs/proofs.md, and holds wherever the channel cuts the view short.

    What it foresees may be a forecast. So it selects an element only if that, as it really comes,
    beats the members that have gone by, and it keeps nothing that it has only foreseen.

    Args:
        reach: How many elements ahead it looks. None is as far as the channel shows.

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
        tape = Tape(generator(draw_seed(rng), "contests"))
        passed = NOTHING
        for done, (_, labels) in enumerate(self.rounds()):
            scorer = yield from region.refit(labels)
            if scorer is None:
                break
            passed = yield from self._round(region, scorer, tape, passed, self.pool_size - done)
        return None

    def _round(
        self, region: Region, scorer: Scorer, tape: Tape, passed: Elements, size: int
    ) -> Step[Elements]:
        """Select the best of a pool of this size. Return those of the rest that have gone by."""
        in_hand = -1
        ahead = yield from self._visible(region.where, size)
        while (missing := size - len(passed) - len(ahead)) > 0:
            more = yield Observe(missing, region.where, purpose="pool", scores=scorer.scores)
            passed = join([passed, more])
            in_hand = more.index.item(-1)
            ahead = yield from self._visible(region.where, size)
        passed = passed[: size - len(ahead)]  # A choice by score would bias the pool.
        slots, foreseen = scorer.top(join([passed, ahead]), 2)
        coming = slots[0] - len(passed) + 1
        if coming > 0:
            passed = join([passed, (yield from self._let_come(ahead[:coming], region, scorer))])
            in_hand = ahead.index.item(coming - 1)
            ahead = ahead[coming:]
        slots, _ = scorer.top(passed, 1)
        if slots and self._is_in_hand(passed.index.item(slots[0]), in_hand):
            pick = passed[slots[0] : slots[0] + 1]
            outcome = Outcome(pick, passed.without(slots), runner_up(foreseen, picks=1).score)
            # A pick that falls short of its forecast must not cut off all that lies between.
            least_cut = foreseen[0]
        else:
            pool = join([passed, (yield from self._let_come(ahead, region, scorer))])
            outcome = yield from self._wait(region, scorer, pool, tape)
            least_cut = BOTTOM
        place = scorer.place(outcome.pick)
        ticket = yield Select(score=place.score, bar=outcome.bar, scores=scorer.scores)
        region.add(outcome.pick.x(0), ticket)
        region.cut(scorer, max(place, least_cut))
        return outcome.rest

    def _visible(self, where: Predicate | None, size: int) -> Step[Elements]:
        if self.reach == 0:
            return NOTHING
        ahead: Elements = yield Peek(size, where, within=self.reach)
        return ahead

    def _let_come(self, foreseen: Elements, region: Region, scorer: Scorer) -> Step[Elements]:
        """Observe some foreseen members. Return those that really are members, as they came."""
        if not len(foreseen):
            return NOTHING
        last = foreseen.index.item(-1)
        came: Elements = yield Observe(
            len(foreseen),
            where=lambda block: np.isin(block.index, foreseen.index) | (block.index > last),
            until=lambda block: block.index >= last,
            scores=scorer.scores,
        )
        return came if region.where is None else came[region.where(came)]

    def _is_in_hand(self, position: int, in_hand: int) -> bool:
        """Only the element that was just observed can be selected."""
        return position == in_hand

    def _wait(self, region: Region, scorer: Scorer, pool: Elements, tape: Tape) -> Step[Outcome]:
        """Wait for a fresh element, in place of a best member that has gone by."""
        if not len(pool):  # A forecast can be wrong about every member.
            return Outcome((yield Observe(where=region.where)), NOTHING)
        contest = Contest(scorer, region.where, tape, number=len(region.xs))
        return (yield from contest.wait(pool, Limits(mean=self.pool_size)))
