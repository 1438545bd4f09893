"""A bounded sample of the elements that an agent has seen, ranked by the current scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, join
from poolstream.agents.last import Last
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.scorer import BOTTOM, Bar, Scorer

NEWEST = 1000
"""How many of the newest elements are kept, whatever they score."""


class Places(NamedTuple):
    """Some places, the best first, each of which stands for `weights` elements.

    `offsets` says where each was before they were sorted.
    """

    scores: Array
    tags: Array
    weights: Array
    offsets: Array

    def place(self, rank: int) -> Bar:
        """One of the places, from 0 for the best."""
        return Bar(self.scores.item(rank), self.tags.item(rank))


def ranked(scores: Array, tags: Array, weights: Array) -> Places:
    """Sort some places by score, and then by tag."""
    order = scores.argsort()[::-1]
    falling = scores[order]
    if (falling[1:] == falling[:-1]).any():  # Only ties need the slower sort.
        order = np.lexsort((tags, scores))[::-1]
    return Places(falling, tags[order], weights[order], order)


class Seen:
    """The newest elements, and the best of the older ones for as long as the scores stay the same.

    A copy of a pick cannot be taken, so it ranks last. A pick keeps its place until the scores
    change, and then ranks last too, since a model is sure of what it has learned.

    Args:
        bought: The values that were bought already. Picks are added to it.
        best: How many of the best to keep.

    Attributes:
        elements: The sample, in the order of the stream.
        scores: Their scores. Any change to the sample replaces this array.
        count: How many elements the sample stands for.
        picks: The positions of the picks.
        changed_at: The last position that was seen before the scores last changed.
    """

    def __init__(self, bought: Copies, best: int):
        self.bought = bought
        self.elements = NOTHING
        self.scores = np.empty(0)
        self.count = 0
        self.picks: list[int] = []
        self.changed_at = -1
        self._best = best
        self._is_new = np.empty(0, bool)
        self._is_copy = np.empty(0, bool)  # A pick is neither.
        self._hashes = np.empty(0, int)
        self._ranking: Last[Places] = Last()

    def state(self) -> list[Any]:
        """What a checkpoint stores."""
        return [self._best, self.elements, self.scores, self.count, self.picks, self.changed_at]

    @classmethod
    def restored(cls, bought: Copies, state: Sequence[Any]) -> Self:
        """The sample that had this `state`."""
        best, *rest = state
        seen = cls(bought, best)
        seen.elements, seen.scores, seen.count, seen.picks, seen.changed_at = rest
        seen._hashes = _hashes(seen.elements)
        seen._is_new = bought.new(seen.elements.keys)
        seen._is_copy = ~seen._is_new & ~np.isin(seen.elements.index, seen.picks)
        return seen

    @property
    def last_position(self) -> int:
        """The position of the newest element, or -1."""
        return int(self.elements.index.max(initial=-1))

    @property
    def share_new(self) -> float:
        """The share of the sample that is not copies of picks."""
        return 1 - int(np.count_nonzero(self._is_copy)) / max(len(self.elements), 1)

    def add(self, block: Elements, scorer: Scorer) -> bool:
        """Take in some newer elements, and say whether any of them is not a copy."""
        is_new = self.bought.new(block.keys)
        self.elements = join([self.elements, block])
        self.scores = np.append(self.scores, np.where(is_new, scorer.scores(block), -np.inf))
        self._is_new = np.append(self._is_new, is_new)
        self._is_copy = np.append(self._is_copy, ~is_new)
        self._hashes = np.append(self._hashes, _hashes(block))
        self.count += len(block)
        if len(self.elements) > NEWEST + 2 * self._best:
            stays = self._newest()
            stays[self.ranking().offsets[: self._best]] = True
            self._keep(stays)
        return bool(is_new.any())

    def took(self, pick: Elements) -> None:
        """Record a selection."""
        self.picks.append(pick.index.item(0))
        self.bought.add(pick.x(0))
        alike = np.flatnonzero(self._hashes == _hashes(pick))
        equal = alike[~self.bought.new(self.elements[alike].keys)]
        self._is_copy[equal] |= self._is_new[equal]
        self._is_copy &= self.elements.index != self.picks[-1]
        self._is_new[equal] = False
        self.scores = np.where(self._is_copy, -np.inf, self.scores)

    def take_oldest(self, count: int) -> Elements:
        """Remove some elements from the sample."""
        oldest = self.elements[:count]
        self._keep(np.arange(len(self.elements)) >= count)
        self.count -= count
        return oldest

    def rescore(self, scorer: Scorer) -> None:
        """Follow a refit. The best under other scores would be a biased sample, so those go."""
        scores = np.where(self._is_new, scorer.scores(self.elements), -np.inf)
        if np.allclose(scores[self._is_new], self.scores[self._is_new], atol=0):
            self.scores = np.where(self._is_new, scores, self.scores)
            return
        self.scores = scores
        self.changed_at = self.last_position
        self._keep(self._newest())
        self.count = len(self.elements)

    def ranking(self) -> Places:
        """The best stand for themselves, and the others share the rest of the count."""
        return self._ranking.of(self.scores, self._ranked)

    def best_of(self, positions: Sequence[int], bar: Bar) -> tuple[Elements, Bar]:
        """The best new element at one of some positions and its place, unless it is below a bar."""
        ranking = self.ranking()
        is_wanted = self._is_new[ranking.offsets] & (ranking.scores >= bar.score)
        for rank in np.flatnonzero(is_wanted).tolist():
            offset = ranking.offsets.item(rank)
            if self.elements.index.item(offset) in positions and ranking.place(rank) >= bar:
                return self.elements[offset : offset + 1], ranking.place(rank)
        return NOTHING, BOTTOM

    def _ranked(self, scores: Array) -> Places:
        size = len(scores)
        ranking = ranked(scores, self.elements.tags, np.ones(size))
        if self.count > size:
            ranking.weights[self._best :] = (self.count - self._best) / (size - self._best)
        return ranking

    def _newest(self) -> Array:
        return np.arange(len(self.elements)) >= len(self.elements) - NEWEST

    def _keep(self, stays: Array) -> None:
        self.elements = self.elements[stays]
        self.scores = self.scores[stays]
        self._is_new = self._is_new[stays]
        self._is_copy = self._is_copy[stays]
        self._hashes = self._hashes[stays]


def _hashes(block: Elements) -> Array:
    """Equal elements have equal hashes, so few must be compared with a new pick."""
    return np.fromiter(map(hash, block.keys), int)
