"""Emulation by repeated secretary problems (Sabato and Hess, Algorithms 5 and 6)."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import Agent, Cost, Setting
from poolstream.agents.elements import Elements
from poolstream.agents.errors import InputError
from poolstream.agents.protocol import (
    Attempt,
    Keep,
    Observe,
    Peek,
    Predicate,
    Select,
    Step,
    Steps,
    observe_at,
)
from poolstream.agents.scoring.region import Region
from poolstream.agents.scoring.scorer import BOTTOM, Bar, Scorer


class _Winner(NamedTuple):
    """A selection that turned out to be the best of its pool."""

    element: Elements
    place: Bar
    ticket: int


@dataclass(frozen=True)
class Secretary(Agent):
    """Emulate a utility rule exactly, at the price of selections that are then discarded.

    Round i tries to select the best of m-i+1 fresh members of the region, until it succeeds.
    `strategy` says how: "classic" (about e m q elements, 1.72 q selections), "last" (q m^2, q),
    a cutoff M between them, or "precog", which reads the lookahead channel (m q, q).

    >>> from poolstream.sim.demo import highest
    >>> cost = Secretary(highest, pool_size=100, budget=10).cost()
    >>> round(cost.observed), round(cost.selected)
    (2695, 17)
    """

    strategy: str | int = "classic"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.utility()
        strategy = self.strategy
        is_cutoff = isinstance(strategy, Integral) and 1 <= int(strategy) <= self.pool_size
        if not is_cutoff and strategy not in ("classic", "last", "precog"):
            raise InputError(
                "strategy must be 'classic', 'last', 'precog' or a cutoff from 1 to"
                f" {self.pool_size}, not {strategy!r}"
            )

    @property
    def name(self) -> str:
        return "secretary" if self.strategy == "classic" else f"secretary-{self.strategy}"

    @property
    def setting(self) -> Setting:
        return Setting.PRECOGNITIVE if self.strategy == "precog" else Setting.STREAM

    @property
    def exact(self) -> bool:
        return True

    @property
    def cutoff(self) -> int:
        """M: the first of the m places at which the strategy may select."""
        if self.strategy == "classic":
            return theory.classic_cutoff(self.pool_size)
        return self.pool_size if isinstance(self.strategy, str) else self.strategy

    def cost(self) -> Cost:
        if self.strategy == "precog":
            return Cost(self.reference_size + self.pool_size * self.budget, self.budget)
        observed, selected = theory.secretary_cost(self.pool_size, self.budget, self.cutoff)
        return Cost(self.reference_size + observed, selected)

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        region = Region(self.utility(), rng, reference)
        for done in range(self.budget):
            scorer = yield from region.refit(done)
            if scorer is None:
                break
            size = self.pool_size - done
            winner = None
            if self.strategy == "precog":
                winner = yield from self._foresee(scorer, region.where, size)
            while winner is None:
                yield Attempt()
                # Algorithm 5 pads with dummies at random places; this many real ones precede M.
                early = rng.hypergeometric(self.cutoff - 1, self.pool_size - self.cutoff + 1, size)
                winner = yield from self._attempt(scorer, region.where, size, early)
            yield Keep(winner.ticket)
            region.add(winner.element.x(0), winner.ticket)
            region.cut(scorer, winner.place)
        return None

    def _attempt(
        self, scorer: Scorer, where: Predicate | None, size: int, early: int
    ) -> Step[_Winner | None]:
        """Pass `early` members, select the next record, and see whether it stays the best."""
        record = BOTTOM
        if early:
            passed = yield Observe(early, where, scores=scorer.scores)
            _, (record,) = scorer.top(passed, 1)
        if early == size:
            return None
        until = partial(scorer.beats, bar=record)
        seen = yield Observe(
            size - early, where, until, mark=(record.score,), scores=scorer.scores, bar=record.score
        )
        candidate = seen[-1:]
        place = scorer.place(candidate)
        if not self._is_record(place, record):
            return None
        ticket = yield Select(tentative=True, score=place.score, bar=record.score)
        left = size - early - len(seen)
        if left:
            rest = yield Observe(left, where, mark=(place.score,), scores=scorer.scores)
            if self._is_beaten(scorer, place, rest):
                return None
        return _Winner(candidate, place, ticket)

    def _is_record(self, place: Bar, record: Bar) -> bool:
        return place > record

    def _is_beaten(self, scorer: Scorer, place: Bar, rest: Elements) -> bool:
        return bool(scorer.beats(rest, place).any())

    def _foresee(self, scorer: Scorer, where: Predicate | None, size: int) -> Step[_Winner | None]:
        """Read the coming members, select the best, and let the others go by.

        If too few are in sight, none is scored, and the round falls back on the strategy "last".
        """
        window = yield Peek(size, where)
        if len(window) < size:
            return None
        (best,), (place,) = scorer.top(window, 1)
        element = yield from observe_at(
            window.index.item(best), expect=2 * size, scores=scorer.scores
        )
        ticket = yield Select(tentative=True, score=place.score)
        if best < size - 1:
            yield from observe_at(window.index.item(-1), expect=2 * size, scores=scorer.scores)
        return _Winner(element, place, ticket)
