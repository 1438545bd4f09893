"""What every emulator of a utility rule tracks: the elements that are still possible."""

import math

import numpy as np

from poolstream.agents.elements import Array, Elements
from poolstream.agents.protocol import Predicate, Step
from poolstream.agents.rule import Utility
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import Bar, Scorer

_SCORES_AT_ONCE = 1 << 15
_ROWS_A_CALL = 50
"""A call of a model costs about as much as scoring this many more rows in one."""


class Region(Learning):
    """The paper's X_i: the elements that lose to every earlier pick under that pick's scores.

    Given the picks so far, the rest of a pool is an i.i.d. sample of this region.
    """

    def __init__(self, rule: Utility, rng: np.random.Generator, reference: Array | None = None):
        super().__init__(rule, rng, reference)
        self._cuts: list[tuple[Scorer, Bar]] = []
        self._bands = np.empty((16, 2))
        self._table: _Ceilings | None = None

    def refit(self, labels: int) -> Step[Scorer | None]:
        scorer = yield from super().refit(labels)
        if self._cuts:
            self._cuts[-1][0].verify()
        return scorer

    def cut(self, scorer: Scorer, bar: Bar) -> None:
        """Leave out everything that ranks above a pick."""
        if len(self._cuts) == len(self._bands):
            self._bands = np.concatenate([self._bands, self._bands])
        self._bands[len(self._cuts)] = scorer.band(bar.score)
        self._cuts.append((scorer, bar))

    @property
    def where(self) -> Predicate | None:
        return self.contains if self._cuts else None

    def contains(self, block: Elements) -> Array:
        """A block meets every earlier scorer, so in a long run this is most of the arithmetic."""
        cuts = self._cuts
        if block.rows is not None and len(block.catalogue) <= _ROWS_A_CALL * len(cuts):
            if self._table is None or not self._table.suits(block.catalogue, len(cuts)):
                self._table = _Ceilings(block.catalogue, cuts)
            ceilings = self._table.after(cuts)[block.rows]
            members, unknown = block.tags <= ceilings, np.isnan(ceilings)
            if unknown.any():
                members[unknown] = ~_beats_any(cuts, block[unknown])
            return np.asarray(members)
        if block.rows is not None or self.rule.jitter == math.inf or self.rule.skips_copies:
            return ~_beats_any(cuts, block)
        inside = None
        step = _SCORES_AT_ONCE // len(block) + 1
        for first in range(0, len(cuts), step):
            some = slice(first, min(first + step, len(cuts)))
            # Comparing all scores at once leaves one call a scorer. Only near-ties need more.
            scores = np.array([scorer.function(block.xs) for scorer, _ in cuts[some]], float)
            losing = _clearly_below(scores, self._bands[some], len(block))
            if losing is None:
                losing = ~_beats_any(cuts[some], block)
            inside = losing if inside is None else inside & losing
        return np.ones(len(block), bool) if inside is None else inside

    def above(self, scorer: Scorer, bar: Bar) -> Predicate:
        """Members that beat a bar. The bar is tested first, since few elements pass it."""

        def where(block: Elements) -> Array:
            passes = scorer.beats(block, bar)
            few = passes.nonzero()[0]
            if len(few) and self._cuts:
                passes[few] = self.contains(block if len(few) == len(passes) else block[few])
            return passes

        return where


class _Ceilings:
    """The region on a table: the highest tag with which each row is in it, or NaN if not known.

    Each scorer is called once, on all the rows that the run had met, where a block would call every
    earlier scorer in each round.
    """

    def __init__(self, catalogue: Array, cuts: list[tuple[Scorer, Bar]]):
        rows = np.flatnonzero(sum(scorer.rows_scored(catalogue) for scorer, _ in cuts))
        self._rows = Elements(catalogue, np.zeros(len(rows)), rows, rows)
        self._ceilings = np.full(len(catalogue), np.nan)
        self._ceilings[rows] = 1
        self._applied, self._made_at = 0, len(cuts)

    def suits(self, catalogue: Array, cuts: int) -> bool:
        """As a run grows it meets more rows, and starts these afresh."""
        return self._rows.catalogue is catalogue and cuts < 4 * self._made_at

    def after(self, cuts: list[tuple[Scorer, Bar]]) -> Array:
        rows = self._rows.index
        for scorer, bar in cuts[self._applied :]:
            scores = scorer.scores(self._rows)
            own = np.where(scores < bar.score, 1, np.where(scores > bar.score, -1, bar.tag))
            self._ceilings[rows] = np.minimum(self._ceilings[rows], own)
        self._applied = len(cuts)
        return self._ceilings


def _clearly_below(scores: Array, bands: Array, size: int) -> Array | None:
    """Which columns lie under every band; None if a near-tie, a NaN or a bad shape matters."""
    if scores.shape != (len(bands), size):
        return None
    inside: Array = np.logical_and.reduce(scores < bands[:, :1])
    if np.count_nonzero(inside) < size:
        outside = scores.take((~inside).nonzero()[0], axis=1)
        if np.count_nonzero(np.logical_or.reduce(outside > bands[:, 1:])) < outside.shape[1]:
            return None
    return inside


def _beats_any(cuts: list[tuple[Scorer, Bar]], block: Elements) -> Array:
    outside = np.zeros(len(block), bool)
    for scorer, bar in cuts:
        outside |= scorer.beats(block, bar)
        if np.count_nonzero(outside) == len(outside):
            break
    return outside
