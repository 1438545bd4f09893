"""One round's scores, as a strict order on elements: by score, then by tag.

Equal elements must get equal scores, or a run can wait for ever for an element that beats its own
copy. Models do not give that: a row's score differs in its last bits between a batch and a single
call. So a table's rows are scored once each, and other elements near a threshold take the score
that their value got first.
"""

import math
from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, Pair, identities
from poolstream.agents.errors import RuleError
from poolstream.agents.rule import STOP, Score, Utility

MEMO_LIMIT = 4096
"""Values remembered in a round besides ranked ones. It keeps memory apart from stream length."""


class Bar(NamedTuple):
    """A place in the order."""

    score: float
    tag: float


BOTTOM = Bar(-math.inf, -1.0)


class Scorer:
    def __init__(self, rule: Utility, score: Score):
        self._rule = rule
        self._score = score
        self._memo: dict[Hashable, float] = {}
        self._catalogue: Array | None = None
        self._row_scores = self._row_known = NOTHING.tags
        self._witness: tuple[Elements, list[Bar]] | None = None

    @classmethod
    def fit(cls, rule: Utility, history: list[Pair], seed: int) -> "Scorer | None":
        """The scorer after a history, or None if the rule stops there."""
        score = rule.train(list(history), seed)
        if score is STOP:
            return None
        if not callable(score):
            raise RuleError(f"rule {rule.name!r} must return a score function, not {score!r}")
        return cls(rule, score)

    def scores(self, block: Elements) -> Array:
        rows = block.rows
        if rows is None:
            return self._call(block.xs)
        if self._catalogue is not block.catalogue:
            self._catalogue = block.catalogue
            self._row_scores = np.empty(len(block.catalogue))
            self._row_known = np.zeros(len(block.catalogue), bool)
        new = rows[~self._row_known[rows]]
        if len(new):
            new = np.unique(new)
            self._row_scores[new] = self._call(block.catalogue[new])
            self._row_known[new] = True
        return self._row_scores[rows]

    def beats(self, block: Elements, bar: Bar) -> Array:
        """Which elements rank above the bar."""
        scores = self.scores(block)
        margin = self._margin(block, bar.score)
        above = scores >= bar.score - margin
        if not np.count_nonzero(above):
            return above
        close = (above & (scores <= bar.score + margin)).nonzero()[0]
        if len(close):
            near = block[close]
            settled = self._settle(near, scores[close], len(self._memo) < MEMO_LIMIT)
            above[close] = np.where(settled == bar.score, near.tags > bar.tag, settled > bar.score)
        return above

    def top(self, block: Elements, count: int) -> tuple[list[int], list[Bar]]:
        """The offsets and places of the best `count` elements, best first."""
        scores = self.scores(block)
        last = max(len(scores) - count, 0)
        lowest = np.partition(scores, last).item(last)
        contenders = (scores >= lowest - self._margin(block, lowest)).nonzero()[0]
        near = block[contenders]
        settled = self._settle(near, scores[contenders], True)
        order = np.lexsort((near.tags, settled))[: -count - 1 : -1]
        bars = list(map(Bar, settled[order].tolist(), near.tags[order].tolist()))
        if self._witness is None:
            self._witness = near[order], bars
        return contenders[order].tolist(), bars

    def verify(self) -> None:
        """Check that the first elements ranked still score the same, now on their own."""
        if self._witness is None or self._rule.jitter == math.inf:
            return
        block, bars = self._witness
        for now, (before, _) in zip(self._call(block.xs).tolist(), bars, strict=True):
            if not math.isclose(now, before, rel_tol=1e-3, abs_tol=1e-5):
                raise RuleError(
                    f"rule {self._rule.name!r} scored one element {before:.6g} and then {now:.6g}."
                    " Fit a new model each round rather than refitting one in place, and use a"
                    " BlackBoxRule if a score is random or depends on the other candidates"
                )

    def _margin(self, block: Elements, score: float) -> float:
        if block.rows is not None or not math.isfinite(score):
            return 0.0
        return self._rule.jitter * (abs(score) + 0.1)

    def _settle(self, block: Elements, scores: Array, remember: bool) -> Array:
        if block.rows is not None:
            return scores
        look_up = self._memo.setdefault if remember else self._memo.get
        return np.array(list(map(look_up, identities(block.xs), scores.tolist())))

    def _call(self, xs: Array) -> Array:
        result = self._score(xs)
        try:
            scores = np.asarray(result, float)
        except (TypeError, ValueError):
            raise RuleError(f"rule {self._rule.name!r} gave scores that are not numbers") from None
        if scores.shape != (len(xs),):
            raise RuleError(
                f"rule {self._rule.name!r} gave scores of shape {scores.shape}"
                f" for {len(xs)} elements; it must give one score each"
            )
        worst = scores.argmax()  # The first NaN, if there is one.
        if math.isnan(scores.item(worst)):
            raise RuleError(f"rule {self._rule.name!r} gave a NaN score for {xs[worst]!s:.80}")
        return scores
