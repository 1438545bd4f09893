"""One round's scores, as a strict order on elements: by score, then by tag.

Equal elements must get equal scores, or a run can wait for ever for an element that beats its own
copy. Models do not give that: a row's score differs in its last bits between a batch and a single
call. So a table's rows are scored once each, and other elements near a threshold take the score
that their value got first.
"""

import math
from collections.abc import Hashable
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Array, Elements, untagged
from poolstream.agents.errors import RuleError
from poolstream.agents.rule import STOP, Knowledge, Score, TableScore, Utility
from poolstream.agents.scoring.copies import Copies

_MEMO_LIMIT = 4096
"""Values remembered in a round besides ranked ones. It keeps memory apart from stream length."""

_FEW_CALLS = 3
"""After so many calls in a round, it is cheaper to score the rest of a small table at once."""


class Bar(NamedTuple):
    """A place in the order."""

    score: float
    tag: float


BOTTOM = Bar(-math.inf, -1.0)
"""The place that every element beats."""


class Scorer:
    """Ranks elements by a rule's score function, and checks what that returns.

    Args:
        rule: The rule that made the function.
        function: From an array of elements to their scores.
        bought: Values that rank below all others, if the rule skips copies.
    """

    def __init__(self, rule: Utility, function: Score, bought: Copies | None = None):
        self._rule = rule
        self._function = function
        self._bought = bought or None
        self._memo: dict[Hashable, float] = {}
        self._catalogue: Array | None = None
        self._row_scores = np.empty(0)  # NaN for the catalogue's rows that are not scored yet.
        self._table_calls = 0
        self._first_ranked: tuple[Elements, float] | None = None

    @classmethod
    def fit(
        cls, rule: Utility, knowledge: Knowledge, bought: Copies | None = None
    ) -> "Scorer | None":
        """Train the rule for one round. Return None if it stops there.

        A caller that has the set of the starting labels and the picks may give it as `bought`.
        """
        if rule.skips_copies and bought is None:
            labelled = [x for x, _ in [*rule.known, *knowledge.history]]
            bought = Copies([*labelled, *knowledge.pending])
        score = rule.train_on(knowledge)
        if score is STOP:
            return None
        if not callable(score):
            raise RuleError(f"rule {rule.name!r} must return a score function, not {score!r}")
        return cls(rule, score, bought)

    def is_like(self, other: "Scorer") -> bool:
        """Whether two rounds are sure to give every element the same score."""
        return not self._rule.skips_copies and _essence(self._function) is _essence(other._function)

    def scores(self, block: Elements) -> Array:
        """A score for each element."""
        if block.rows is None:
            return self._of_block(block)
        if self._catalogue is not block.catalogue:
            self._catalogue = block.catalogue
            self._row_scores = np.full(len(block.catalogue), np.nan)
        unscored = np.isnan(self._row_scores[block.rows]).nonzero()[0]
        if len(unscored):
            rows, firsts = np.unique(block.rows[unscored], return_index=True)
            self._score_rows(block, rows, offsets=unscored[firsts])
        return self._row_scores[block.rows]

    def _of_block(self, block: Elements) -> Array:
        """Ask the rule, whether or not it has scored these elements before."""
        xs = block.values if self._rule.reads_only else block.xs
        if not len(xs):
            return np.empty(0)
        scores = self._checked(self._function(xs), xs, np.arange(len(xs)))
        if self._bought is None:
            return scores
        return np.where(self._bought.new(block.keys), scores, -math.inf)

    def _checked(self, result: Any, xs: Array, rows: Array) -> Array:
        """What the rule returned for some rows of `xs`, if that is a number for each."""
        try:
            scores = np.asarray(result, float)
        except (TypeError, ValueError):
            raise RuleError(f"rule {self._rule.name!r} gave scores that are not numbers") from None
        if scores.shape != rows.shape:
            raise RuleError(
                f"rule {self._rule.name!r} gave scores of shape {scores.shape}"
                f" for {len(rows)} elements; it must give one score each"
            )
        worst = scores.argmax()  # The first NaN, if there is one.
        if math.isnan(scores.item(worst)):
            x = xs[rows[worst]]
            raise RuleError(f"rule {self._rule.name!r} gave a NaN score for {x!s:.80}")
        return scores

    def beats(self, block: Elements, bar: Bar, scores: Array | None = None) -> Array:
        """Which elements rank above the bar. A caller that has their `scores` may give them."""
        if scores is None:
            scores = self.scores(block)
        margin = self.margin(bar.score)
        above = scores >= bar.score - margin
        if not np.count_nonzero(above):
            return above
        close = (above & (scores <= bar.score + margin)).nonzero()[0]
        if len(close):
            near = _part(block, close)
            has_room = len(self._memo) < _MEMO_LIMIT
            settled = np.array(self._settle(near, scores[close], remember=has_room))
            above[close] = np.where(settled == bar.score, near.tags > bar.tag, settled > bar.score)
        return above

    def top(
        self, block: Elements, count: int, scores: Array | None = None
    ) -> tuple[list[int], list[Bar]]:
        """The offsets and places of the best `count` elements, best first."""
        if scores is None:
            scores = self.scores(block)
        self._note_first(block, scores)
        least = ranked_score(scores, count)
        offsets = (scores >= least - self.margin(least)).nonzero()[0]
        places = self.places(_part(block, offsets), scores[offsets])
        ranked = sorted(zip(places, offsets.tolist(), strict=True), reverse=True)[:count]
        return [offset for _, offset in ranked], [bar for bar, _ in ranked]

    def split(self, block: Elements, scores: Array, count: int) -> tuple[Bar, Array]:
        """The place of the element that follows the best `count`, and the offsets of those."""
        score = ranked_score(scores, count + 1)
        margin = self.margin(score)
        offsets = (scores >= score - margin).nonzero()[0]
        is_above = scores[offsets] > score + margin
        close = (~is_above).nonzero()[0]
        places = self.places(_part(block, offsets[close]), scores[offsets[close]])
        ranked = sorted(zip(places, close.tolist(), strict=True), reverse=True)
        missing = count - np.count_nonzero(is_above)
        is_above[[among for _, among in ranked[:missing]]] = True
        floor, _ = ranked[missing]
        return floor, offsets[is_above]

    def top_distinct(self, block: Elements, count: int) -> tuple[list[int], list[Bar]]:
        """As `top`, for the best element of each value. Copies of earlier picks are left out."""
        best: dict[Hashable, tuple[int, Bar]] = {}
        ranked = 0
        while len(best) < count and ranked < len(block):
            ranked = 2 * max(ranked, count)
            offsets, bars = self.top(block, ranked)
            keys = block[np.array(offsets)].keys
            for key, offset, bar in zip(keys, offsets, bars, strict=True):
                if bar.score > -math.inf and len(best) < count:
                    best.setdefault(key, (offset, bar))
        return [offset for offset, _ in best.values()], [bar for _, bar in best.values()]

    def places(self, block: Elements, scores: Array) -> list[Bar]:
        """The place of each element, given its score."""
        return list(map(Bar, self._settle(block, scores), block.tags.tolist()))

    def place(self, element: Elements) -> Bar:
        """The place of the one element in a block."""
        (place,) = self.places(element, self.scores(element))
        return place

    def remember(self, xs: Array, score: float) -> None:
        """Give exactly this score to those of the values that get it up to jitter."""
        block = untagged(xs)
        for key, own in zip(block.keys, self._of_block(block).tolist(), strict=True):
            if abs(own - score) <= self.margin(score):
                self._memo[key] = score

    def margin(self, score: float) -> float:
        """How far from this score another call may put the same element."""
        if self._catalogue is not None or not math.isfinite(score):
            return 0
        return self._rule.jitter * (abs(score) + 0.1)

    def _note_first(self, block: Elements, scores: Array) -> None:
        """Keep an element of the first block that is ranked, for `verify`."""
        if self._first_ranked is None and len(scores):
            # A slice would keep every round's pool in memory.
            self._first_ranked = (block[np.array([0])], scores.item(0))
            if len(scores) > 1:
                self.verify()

    def verify(self) -> None:
        """Check that the first element ranked still scores the same, now on its own."""
        if self._first_ranked is None or self._rule.jitter == math.inf:
            return
        element, before = self._first_ranked
        now = self._of_block(element).item()
        if not math.isclose(now, before, rel_tol=1e-3, abs_tol=1e-5):
            raise RuleError(
                f"rule {self._rule.name!r} scored one element {before:.6g} and then {now:.6g}."
                " Fit a new model each round rather than refitting one in place, and use a"
                " BlackBoxRule if a score is random or depends on the other candidates"
            )

    def _score_rows(self, block: Elements, rows: Array, offsets: Array) -> None:
        """Fill in the scores of the rows at a block's offsets. A `TableScore` may do others too."""
        function = self._function
        catalogue = block.catalogue
        if not isinstance(function, TableScore):
            self._row_scores[rows] = self._of_block(block[offsets])
            return
        if function.keeps(catalogue):
            self._table_calls += 1
            if self._table_calls > _FEW_CALLS:
                rows = np.flatnonzero(np.isnan(self._row_scores))
            result = function.of_rows(catalogue, rows)
            keys = map(function.keys(catalogue).__getitem__, rows.tolist())
        else:
            result = function.of_part(block.values, offsets)
            keys = map(block.keys.__getitem__, offsets.tolist())
        self._row_scores[rows] = self._checked(result, catalogue, rows)
        if self._bought:
            self._row_scores[rows[~self._bought.new(keys)]] = -math.inf

    def _settle(self, block: Elements, scores: Array, *, remember: bool = True) -> list[float]:
        """Replace each score by the one that its element's value got first."""
        given: list[float] = scores.tolist()
        if block.rows is not None or not given:
            return given
        look_up = self._memo.setdefault if remember else self._memo.get
        return list(map(look_up, block.keys, given))


def _essence(function: Score) -> object:
    """What decides a function's results. One that has captured nothing is no more than its code."""
    if not isinstance(function, FunctionType):
        return function
    has_captured = function.__closure__ or function.__defaults__ or function.__kwdefaults__
    return function if has_captured else function.__code__


def _part(block: Elements, offsets: Array) -> Elements:
    """The elements at some rising offsets. If those are all, the block keeps the keys it has."""
    return block if len(offsets) == len(block) else block[offsets]


def ranked_score(scores: Array, rank: int) -> float:
    """The score of some rank, from 1 for the best. It is minus infinity if there are too few."""
    if len(scores) < rank:
        return -math.inf
    if rank == 1:
        return float(scores.item(scores.argmax()))
    return float(np.partition(scores, -rank).item(-rank))


def runner_up(places: list[Bar], picks: int) -> Bar:
    """Among places in falling order, the best that is left after some picks."""
    return places[picks] if picks < len(places) else BOTTOM
