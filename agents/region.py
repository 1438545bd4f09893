"""What every emulator of a utility rule tracks: the history, and the elements still possible."""

import numpy as np

from poolstream.agents.elements import Array, Elements, Pair
from poolstream.agents.protocol import Predicate
from poolstream.agents.rule import Utility
from poolstream.agents.scorer import Bar, Scorer
from poolstream.agents.seeds import draw_seed


class Region:
    """The paper's X_i: the elements that lose to every earlier pick under that pick's scores.

    Given the picks so far, the rest of a pool is an i.i.d. sample of this region.
    """

    def __init__(self, rule: Utility, rng: np.random.Generator):
        self.history: list[Pair] = []
        self._rule = rule
        self._seed = draw_seed(rng)
        self._cuts: list[tuple[Scorer, Bar]] = []

    def refit(self) -> Scorer | None:
        """The next round's scorer, or None if the rule stops."""
        scorer = Scorer.fit(self._rule, self.history, self._seed)
        if self._cuts:
            self._cuts[-1][0].verify()
        return scorer

    def cut(self, scorer: Scorer, bar: Bar) -> None:
        """Leave out everything that ranks above a pick."""
        self._cuts.append((scorer, bar))

    @property
    def where(self) -> Predicate | None:
        return self.contains if self._cuts else None

    def contains(self, block: Elements) -> Array:
        outside = np.zeros(len(block), bool)
        for scorer, bar in self._cuts:
            outside |= scorer.beats(block, bar)
            if np.count_nonzero(outside) == len(outside):
                break
        return ~outside

    def above(self, scorer: Scorer, bar: Bar) -> Predicate:
        """Members that beat a bar. The bar is tested first, since few elements pass it."""

        def where(block: Elements) -> Array:
            passes = scorer.beats(block, bar)
            if self._cuts and np.count_nonzero(passes):
                few = passes.nonzero()[0]
                passes[few] = self.contains(block[few])
            return passes

        return where
