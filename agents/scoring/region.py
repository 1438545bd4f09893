"""What every emulator of a utility rule tracks: the elements that are still possible."""

import numpy as np

from poolstream.agents.elements import Array, Elements
from poolstream.agents.protocol import Predicate, Step
from poolstream.agents.rule import Utility
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import Bar, Scorer


class Region(Learning):
    """The paper's X_i: the elements that lose to every earlier pick under that pick's scores.

    Given the picks so far, the rest of a pool is an i.i.d. sample of this region.
    """

    def __init__(self, rule: Utility, rng: np.random.Generator, reference: Array | None = None):
        super().__init__(rule, rng, reference)
        self._cuts: list[tuple[Scorer, Bar]] = []

    def refit(self, labels: int) -> Step[Scorer | None]:
        """Also check that the new fit has left the last round's scores as they were."""
        scorer = yield from super().refit(labels)
        if self._cuts:
            previous, _ = self._cuts[-1]
            previous.verify()
        return scorer

    def cut(self, scorer: Scorer, bar: Bar) -> None:
        """Leave out everything that ranks above a pick."""
        self._cuts.append((scorer, bar))

    @property
    def where(self) -> Predicate | None:
        """The test for members, or None while every element is one."""
        return self._contains if self._cuts else None

    def above(self, scorer: Scorer, bar: Bar) -> Predicate:
        """The test for members that beat a bar. The bar comes first, since few elements pass it."""

        def where(block: Elements) -> Array:
            passes = scorer.beats(block, bar)
            few = passes.nonzero()[0]
            if len(few):
                passes[few] = self._contains(block[few])
            return passes

        return where

    def _contains(self, block: Elements) -> Array:
        inside = np.ones(len(block), bool)
        for scorer, bar in self._cuts:
            inside &= ~scorer.beats(block, bar)
            if not np.count_nonzero(inside):
                break
        return inside
