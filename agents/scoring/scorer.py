"""One round's scores, as a strict order on elements: by score, then by tag.

Equal elements must get equal scores, or a run can wait for ever for an element that beats its own
copy. Models do not give that: a row's score differs in its last bits between a batch and a single
call. So a table's rows are scored once each, and other elements near a threshold take the score
that their value got first.
"""

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, identities
from poolstream.agents.errors import RuleError
from poolstream.agents.rule import STOP, Knowledge, Score, Utility
from poolstream.agents.scoring.copies import Copies, value_keys

MEMO_LIMIT = 4096
"""Values remembered in a round besides ranked ones. It keeps memory apart from stream length."""


class Bar(NamedTuple):
    """A place in the order."""

    score: float
    tag: float


BOTTOM = Bar(-math.inf, -1.0)


class Scorer:
    def __init__(self, rule: Utility, score: Score, bought: Copies | None = None):
        self._rule = rule
        self._bought = bought
        self.function = score
        self._memo: dict[Hashable, float] = {}
        self._catalogue: Array | None = None
        self._row_scores = self._row_known = NOTHING.tags
        self._witness: tuple[Elements, float] | None = None

    @classmethod
    def fit(
        cls, rule: Utility, knowledge: Knowledge, bought: Copies | None = None
    ) -> "Scorer | None":
        """The scorer for one round, or None if the rule stops there.

        A caller that has the set of the starting labels and the picks may give it as `bought`.
        """
        if rule.skips_copies and bought is None:
            labelled = (x for x, _ in [*rule.known, *knowledge.history])
            bought = Copies([*labelled, *knowledge.pending])
        score = rule.train_on(knowledge)
        if score is STOP:
            return None
        if not callable(score):
            raise RuleError(f"rule {rule.name!r} must return a score function, not {score!r}")
        return cls(rule, score, bought)

    def scores(self, block: Elements) -> Array:
        rows = block.rows
        if not len(block.tags):
            return np.empty(0)
        if rows is None:
            return self._call(block.xs)
        if self._catalogue is not block.catalogue:
            self._catalogue = block.catalogue
            self._row_scores = np.empty(len(block.catalogue))
            self._row_known = np.zeros(len(block.catalogue), bool)
            self._take_whole(block.catalogue)
        new = rows[~self._row_known[rows]]
        if len(new):
            new.sort()  # With the next line, `np.unique` in a sixth of its time.
            new = new[np.append(True, new[1:] != new[:-1])]
            self._row_scores[new] = self._call(block.catalogue[new])
            self._row_known[new] = True
        return self._row_scores[rows]

    def rows_scored(self, catalogue: Array) -> Array:
        """Which rows of a table it has been asked about."""
        return self._row_known if self._catalogue is catalogue else np.zeros(len(catalogue), bool)

    def beats(self, block: Elements, bar: Bar) -> Array:
        """Which elements rank above the bar."""
        scores = self.scores(block)
        floor, ceiling = self.band(bar.score)
        if len(scores) == 1 and scores.item() < floor:  # As for most offers to a live run.
            return np.zeros(1, bool)
        above = scores >= floor
        passing = above.nonzero()[0]
        if len(passing) and len(close := passing[scores[passing] <= ceiling]):
            near = block[close]
            settled = np.array(self._settle(near, scores[close], len(self._memo) < MEMO_LIMIT))
            above[close] = np.where(settled == bar.score, near.tags > bar.tag, settled > bar.score)
        return above

    def top(self, block: Elements, count: int) -> tuple[list[int], list[Bar]]:
        """The offsets and places of the best `count` elements, best first."""
        scores = self.scores(block)
        if self._witness is None and len(scores):
            self._witness = block[:1], scores.item(0)
            if len(scores) > 1:
                self.verify()
        offsets: Sequence[int] = range(len(scores))
        if len(scores) > count:
            floor, _ = self.band(_nth_highest(scores, count))
            contenders = (scores >= floor).nonzero()[0]
            block, scores, offsets = block[contenders], scores[contenders], contenders.tolist()
        places = map(Bar, self._settle(block, scores, True), block.tags.tolist())
        ranked = sorted(zip(places, offsets, strict=True), reverse=True)[:count]
        return [offset for _, offset in ranked], [bar for bar, _ in ranked]

    def place(self, element: Elements) -> Bar:
        """That of a block of one."""
        (score,) = self._settle(element, self.scores(element), True)
        return Bar(score, element.tags.item(0))

    def top_distinct(self, block: Elements, count: int) -> tuple[list[int], list[Bar]]:
        """As `top`, for the best element of each value. Copies of earlier picks are left out."""
        best: dict[Hashable, tuple[int, Bar]] = {}
        ranked = 0
        while len(best) < count and ranked < len(block):
            ranked = 2 * max(ranked, count)
            offsets, bars = self.top(block, ranked)
            keys = value_keys(block[np.array(offsets)].xs)
            for key, offset, bar in zip(keys, offsets, bars, strict=True):
                if bar.score > -math.inf and len(best) < count:
                    best.setdefault(key, (offset, bar))
        return [offset for offset, _ in best.values()], [bar for _, bar in best.values()]

    def band(self, score: float) -> tuple[float, float]:
        """The scores that may be this one, but for the rule's jitter."""
        if self._catalogue is not None or not math.isfinite(score):
            return score, score
        margin = self._rule.jitter * (abs(score) + 0.1)
        return score - margin, score + margin

    def verify(self) -> None:
        """Check that the first element ranked still scores the same, now on its own."""
        if self._witness is None or self._rule.jitter == math.inf:
            return
        element, before = self._witness
        now = self._call(element.xs).item()
        if not math.isclose(now, before, rel_tol=1e-3, abs_tol=1e-5):
            raise RuleError(
                f"rule {self._rule.name!r} scored one element {before:.6g} and then {now:.6g}."
                " Fit a new model each round rather than refitting one in place, and use a"
                " BlackBoxRule if a score is random or depends on the other candidates"
            )

    def _take_whole(self, catalogue: Array) -> None:
        """A function with `of_table` may score a whole table faster than some of its rows."""
        scores = None
        if hasattr(self.function, "of_table"):
            with suppress(Exception):  # The stream may never bring the row that is at fault.
                scores = self.function.of_table(catalogue)
        if scores is not None and not np.isnan(scores).any():
            self._row_scores[:], self._row_known[:] = scores, True
            if self._bought:
                self._row_scores[~self._bought.new(catalogue)] = -math.inf

    def _settle(self, block: Elements, scores: Array, remember: bool) -> list[float]:
        given: list[float] = scores.tolist()
        if block.rows is not None:
            return given
        look_up = self._memo.setdefault if remember else self._memo.get
        return list(map(look_up, identities(block.catalogue), given))

    def _call(self, xs: Array) -> Array:
        if not self._bought:
            return self._raw(xs)
        return np.where(self._bought.new(xs), self._raw(xs), -math.inf)

    def _raw(self, xs: Array) -> Array:
        result = self.function(xs)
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


def _nth_highest(scores: Array, n: int) -> float:
    if n > 2:
        return float(np.partition(scores, -n)[-n])
    best = scores.argmax()
    if n == 2:
        scores = scores.copy()
        scores[best] = -math.inf
        best = scores.argmax()
    return float(scores.item(best))
