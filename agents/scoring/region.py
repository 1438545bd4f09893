"""What every emulator of a utility rule tracks: the elements that are still possible."""

from bisect import bisect_right
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from poolstream.agents.elements import Array, Elements, as_array
from poolstream.agents.errors import RuleError
from poolstream.agents.last import Last
from poolstream.agents.protocol import Predicate, Step
from poolstream.agents.rule import Utility
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import Bar, Scorer, ranked_score


class _Cut(NamedTuple):
    """What ranks above a `bar` is left out. No element that scores under `safe` does.

    Cuts have a `number`, from 1.
    """

    scorer: Scorer
    bar: Bar
    safe: float
    number: int


class _Ceilings:
    """For each row of a table, the greatest tag with which it passes the cuts that it has met.

    A block is spared the cuts that all its rows have met. Otherwise a run's work would grow with
    the budget times the length of its stream.
    """

    def __init__(self, catalogue: Array):
        self._tags = np.full(len(catalogue), np.inf)
        self._met = np.zeros(len(catalogue), int)

    def members(self, block: Elements, cuts: list[_Cut]) -> Array:
        """Which of the elements pass all the cuts."""
        left = block[block.tags <= self._tags[block.rows]]
        if len(left) and cuts:
            self._meet(left, cuts)
        return block.tags <= self._tags[block.rows]

    def _meet(self, block: Elements, cuts: list[_Cut]) -> None:
        """Every cut gets the same block, so that their scores can share work on it."""
        tags = self._tags
        rows = np.asarray(block.rows)
        first = bisect_right(cuts, self._met[rows].min(), key=attrgetter("number"))
        for scorer, bar, _, _ in cuts[first:]:
            scores = scorer.scores(block)
            if ranked_score(scores, 1) >= bar.score:
                tied = rows[scores == bar.score]
                tags[tied] = np.minimum(tags[tied], bar.tag)
                tags[rows[scores > bar.score]] = -np.inf
                if tags[rows].max() < 0:
                    break
        self._met[rows] = cuts[-1].number


class Region(Learning):
    """The paper's X_i: the elements that lose to every earlier pick under that pick's scores.

    Given the picks so far, the rest of a pool is an i.i.d. sample of this region.
    """

    def __init__(self, rule: Utility, rng: np.random.Generator, reference: Array | None = None):
        super().__init__(rule, rng, reference)
        self._cuts: list[_Cut] = []
        self._bars: list[Bar] = []
        self._ceilings: Last[_Ceilings] = Last()
        # For each fit, the picks before it, and by place the labels that were new or corrected.
        self._fits: list[tuple[int, dict[int, Any]]] = []

    def refit(self, labels: int) -> Step[Scorer | None]:
        """Also check that the new fit has left the last round's scores as they were."""
        before = self._ys
        scorer = yield from super().refit(labels)
        changes = {
            place: y
            for place, y in enumerate(self._ys)
            if place >= len(before) or y is not before[place]
        }
        self._fits.append((len(self.xs), changes))
        if self._cuts:
            self._cuts[-1].scorer.verify()
        return scorer

    def history(self) -> list[Any]:
        """What a checkpoint stores, between a round's fit and its picks."""
        bars = [list(bar) for bar in self._bars]
        return [self.xs, self.tickets, self._seed, self.reference, self._fits, bars]

    @classmethod
    def rebuilt(cls, rule: Utility, history: list[Any]) -> tuple[Self, Scorer]:
        """Make every fit of a `history` again. Return the region, and the last fit's scorer."""
        region = cls(rule, np.random.default_rng(0))
        xs, tickets, region._seed, region.reference, region._fits, bars = history
        ys: dict[int, Any] = {}
        scorers: list[Scorer] = []
        for picks, changes in region._fits:
            done = len(region.xs)
            for x, ticket in zip(xs[done:picks], tickets[done:picks], strict=True):
                region.add(x, ticket)
            if scorers:
                bar = Bar(*bars[len(scorers) - 1])
                scorers[-1].remember(as_array(xs[done:picks]), bar.score)
                region.cut(scorers[-1], bar)
            ys |= changes
            region._ys = list(ys.values())
            scorer = region._train(labels=len(ys))
            if scorer is None:
                raise RuleError(f"rule {rule.name!r} stopped where it had gone on before")
            scorers.append(scorer)
        return region, scorers[-1]

    def cut(self, scorer: Scorer, bar: Bar) -> None:
        """Leave out everything that ranks above a pick.

        A lower cut in the same order replaces the last. So the work for a rule that does not learn
        grows with the budget, and not with its square.
        """
        self._bars.append(bar)
        if self._cuts and bar <= self._cuts[-1].bar and scorer.is_like(self._cuts[-1].scorer):
            self._cuts.pop()
        safe = bar.score - scorer.margin(bar.score)
        self._cuts.append(_Cut(scorer, bar, safe, number=len(self._bars)))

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
        if block.rows is not None:
            return self._ceilings.of(block.catalogue, _Ceilings).members(block, self._cuts)
        inside = np.ones(len(block), bool)
        for scorer, bar, safe, _ in self._cuts:
            scores = scorer.scores(block)
            # Most cuts leave out nothing of a small block, and this is the quickest way to see it.
            if ranked_score(scores, 1) >= safe:
                inside &= ~scorer.beats(block, bar, scores)
                if not np.count_nonzero(inside):
                    break
        return inside
