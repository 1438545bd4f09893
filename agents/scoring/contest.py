"""Waiting for a fresh element that has the law of a pool's best.

Keep the pool, and every member of the region that goes by. Each new member meets n - 1 rivals,
drawn at random from those that are kept, and is picked if it beats them all. That happens with
chance 1/n whatever came before, so the wait is geometric. docs/proofs.md has the argument.

The rivals are never drawn for a candidate that loses. One coin decides for each candidate, and the
winner's rivals are drawn afterwards, from the members below it. So the result depends neither on
how the stream is cut into blocks, nor on when an element is tested for membership.
"""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, join
from poolstream.agents.protocol import Checkpoint, Observe, Predicate, Step
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import Tape

_LONGEST = 32
"""A wait without patience thins what it keeps after so many pools, which bounds its memory."""

_SMALLEST_BLOCK = 64

_ROUNDS = 2**32
"""The tape's tracks below this number hold each round's coins, and the others its draws."""


class Limits(NamedTuple):
    """A wait's `mean` length, and the lengths at which it is `overdue` and its `patience` ends."""

    mean: int
    overdue: int | None = None
    patience: int | None = None


class Outcome(NamedTuple):
    """The `pick`, which is the element just observed, and the `rest` of its pool.

    `bar` is the best score of that rest. If patience ran out there is no pick, and the rest is a
    whole pool.
    """

    pick: Elements
    rest: Elements
    bar: float = -math.inf


class _Scored(NamedTuple):
    """Some `elements` and their `scores`."""

    elements: Elements
    scores: Array

    def part(self, which: slice | Array) -> "_Scored":
        return _Scored(self.elements[which], self.scores[which])


def _joined(parts: list[_Scored]) -> _Scored:
    if len(parts) == 1:
        return parts[0]
    elements, scores = zip(*parts, strict=True)
    return _Scored(join(elements), np.concatenate(scores))


class _Hurdles(NamedTuple):
    """For the candidates from number `first` on, their `coins`, and places that they must beat.

    A hurdle is the place of a kept member, as `scores` and `tags`. A candidate below it has too
    many members above it to win with its coin. `margin` is how far jitter may move those scores.
    """

    first: int
    coins: Array
    scores: Array
    tags: Array
    margin: float


class Contest:
    """One round's wait.

    Args:
        scorer: The round's order.
        where: The test for members of the region, or None if every element is one.
        pool: Independent draws from the region.
        tape: The run's randomness for contests.
        number: The round's number, which names its track of that tape.
        most: Only so many of the pool's best compete, with the candidates that beat all the others.
            The pick is as exact, but the wait then tells a little of the pool's scores.
    """

    def __init__(
        self,
        scorer: Scorer,
        where: Predicate | None,
        pool: Elements,
        tape: Tape,
        number: int,
        most: int | None = None,
    ):
        self._scorer = scorer
        self._where = where
        self._tape = tape
        self._number = number
        self._qualifies: Predicate | None = None
        self._whole = NOTHING  # The pool, if only those in some `_slots` of it compete.
        members = _Scored(pool, scorer.scores(pool))
        scorer.note_first(*members)
        if most is not None and len(pool) > most:
            floor, self._slots = scorer.split(*members, count=most)
            self._qualifies = partial(scorer.beats, bar=floor)
            self._whole = pool
            members = members.part(self._slots)
        self._rivals = max(len(members.scores) - 1, 0)
        self._shown = 0
        self._outcome: Outcome | None = None
        self._start_from(members)

    def wait(
        self,
        limits: Limits,
        shown: int = 0,
        checkpoint: Callable[[int], Checkpoint] | None = None,
    ) -> Step[Outcome]:
        """Watch the stream until an element wins, or until patience runs out.

        `checkpoint` gets the candidates `shown`. From those and `pool`, a new contest can go on.
        """
        self._shown = shown
        while True:
            if checkpoint is not None:
                yield checkpoint(self._shown)
            yield Observe(
                limits.patience or max(_LONGEST * limits.mean, 2 * (limits.overdue or 0)),
                where=self._qualifies,
                until=self._wins,
                within=limits.patience,
                expect=max(2 * limits.mean, _SMALLEST_BLOCK),
                overdue=None if self._shown else limits.overdue,
                mark=(self._rivals, float(self._members.scores.max(initial=-math.inf))),
                scores=self._scorer.scores,
            )
            if self._outcome is not None:
                return self._outcome
            self._test_untested()
            sample = self._draw(np.arange(self._most), self._rivals + 1)
            self._start_from(self._members.part(sample))
            if limits.patience is not None:
                return Outcome(NOTHING, self.pool)

    @property
    def pool(self) -> Elements:
        """The whole pool, between requests."""
        return self._pool_with(self._members.elements)

    def _pool_with(self, members: Elements) -> Elements:
        """The pool, with these members in place of those that competed."""
        if not len(self._whole):
            return members
        return _replaced(self._whole, self._slots, members)

    def _start_from(self, members: _Scored) -> None:
        self._keep(members)
        self._hurdles = _Hurdles(self._shown, NOTHING.tags, NOTHING.tags, NOTHING.tags, margin=0)

    def _wins(self, block: Elements) -> Array:
        """Mark the first winner among the next candidates. If there is none, keep them.

        Nothing of the block is kept until it is all scored, so it may be shown again after an
        error.
        """
        size = len(block)
        if self._shown + size > self._hurdles.first + len(self._hurdles.coins):
            self._test_untested()
            self._hurdles = self._next_hurdles(size + 2 * self._most)
        wins = np.zeros(size, bool)
        candidates = _Scored(_copied(block), self._scorer.scores(block))
        hopeful = self._hopeful(candidates)
        if not len(hopeful):
            # The region is tested later, since one call for many elements costs less than many.
            self._untested.append(candidates)
            self._most += size
            self._shown += size
            return wins
        members, inside = self._with_members_of([*self._untested, candidates])
        inside = inside[-size:]
        coins = self._coins(block)
        for offset in hopeful[inside[hopeful]].tolist():
            kept = len(members.scores) - int(np.count_nonzero(inside[offset:]))
            beaten = self._beaten(members, kept)
            if coins.item(offset) < self._chance(kept - len(beaten), kept):
                self._shown += offset + 1
                rivals = members.part(self._draw_rivals(beaten))
                self._outcome = Outcome(
                    pick=members.elements[kept : kept + 1],
                    rest=self._pool_with(rivals.elements),
                    bar=float(rivals.scores.max(initial=-math.inf)),
                )
                wins[offset] = True
                return wins
        self._keep(members)
        self._shown += size
        return wins

    def _next_hurdles(self, count: int) -> _Hurdles:
        """Toss the coins of the next candidates. They are independent of the elements' tags.

        If each member is left out of the rivals with chance s, a candidate that has a members above
        it wins with a chance of at most s ** a. So a coin says how many may be above.
        """
        rng = self._tape.track(self._number)
        rng.bit_generator.advance(self._shown)  # type: ignore[attr-defined]
        coins = rng.random(count)
        scores = self._members.scores
        if self._rivals:
            kept = np.arange(self._most, self._most + count, dtype=float)
            allowed = np.log(coins + 1e-300) / np.log1p(-self._rivals / kept)
            ranks = np.minimum(allowed, len(scores)).astype(int)
        else:
            ranks = np.full(count, len(scores))
        best = self._members
        if (needed := ranks.item(ranks.argmax()) + 1) < len(scores):
            best = best.part((scores >= np.partition(scores, -needed).item(-needed)).nonzero()[0])
        leaders, tags = self._scorer.ladder(*best)
        largest = max(map(abs, filter(math.isfinite, leaders.tolist())), default=0.0)
        margin = min(self._scorer.margin(largest), 1e300)  # An infinite score less it is not NaN.
        return _Hurdles(self._shown, coins, leaders[ranks], tags[ranks], margin)

    def _hopeful(self, candidates: _Scored) -> Array:
        """The offsets of those that clear their hurdles."""
        elements, scores = candidates
        hurdles = self._hurdles
        start = self._shown - hurdles.first
        least = hurdles.scores[start : start + len(scores)]
        offsets = (scores >= least - hurdles.margin).nonzero()[0]
        if len(offsets):
            near = elements[offsets]
            settled = self._scorer.settled(near, scores[offsets])
            least = least[offsets]
            wins_tie = near.tags >= hurdles.tags[start + offsets]
            offsets = offsets[np.where(settled == least, wins_tie, settled > least)]
        return offsets

    def _beaten(self, members: _Scored, kept: int) -> Array:
        """The offsets of those among the first `kept` members that lose to the next."""
        (place,) = self._scorer.places(*members.part(slice(kept, kept + 1)))
        elements, scores = members.part(slice(kept))
        return (~self._scorer.beats(elements, place, scores)).nonzero()[0]

    def _chance(self, above: int, kept: int) -> float:
        """The chance that rivals drawn from `kept` members include none of those `above`."""
        spare = kept - self._rivals
        if above > spare:
            return 0.0
        ways = math.lgamma(kept - above + 1) - math.lgamma(spare - above + 1)
        return math.exp(ways - (math.lgamma(kept + 1) - math.lgamma(spare + 1)))

    def _test_untested(self) -> None:
        if self._untested:
            members, _ = self._with_members_of(self._untested)
            self._keep(members)

    def _with_members_of(self, blocks: list[_Scored]) -> tuple[_Scored, Array]:
        """The kept members with those of some blocks, and a mask of the latter."""
        new = _joined(blocks)
        if self._where is None:
            inside = np.ones(len(new.scores), bool)
        else:
            inside = self._where(new.elements)
            new = new.part(inside)
        return _joined([self._members, new]), inside

    def _keep(self, members: _Scored) -> None:
        self._members = members
        self._untested: list[_Scored] = []
        self._most = len(members.scores)  # The members, if every untested element is one.

    def _coins(self, block: Elements) -> Array:
        return self._hurdles.coins[self._shown - self._hurdles.first :][: len(block)]

    def _draw_rivals(self, beaten: Array) -> Array:
        """Their order is random too, since their ages would tell of their scores."""
        return self._draw(beaten, self._rivals)

    def _draw(self, offsets: Array, count: int) -> Array:
        """Some of the offsets, in a random order."""
        rng = self._tape.track(self._number + (self._shown + 1) * _ROUNDS)
        return rng.permutation(offsets)[:count]


def _replaced(pool: Elements, slots: Array, new: Elements) -> Elements:
    """A pool with new elements in some slots, which are in order. One slot may be left to drop.

    It is several times as fast as taking the other slots and joining them with the new.
    """
    both = join([pool, new])  # Its arrays are copies, so they may be changed.
    size = len(pool) - len(slots) + len(new)
    targets = slots[: len(new)]
    for array in (both.tags, both.index, both.catalogue if both.rows is None else both.rows):
        array[slots[-1]] = array[len(pool) - 1]
        array[targets] = array[len(pool) :]
    return both[:size]


def _copied(block: Elements) -> Elements:
    """A live caller may reuse what a dict holds."""
    if block.rows is None and block.catalogue.dtype == object:
        return deepcopy(block)
    return block
