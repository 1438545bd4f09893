"""Waiting for a fresh element that has the law of a pool's best.

Each new member of the region takes a random seat in the pool, and is picked if it is then the
pool's best. That happens with chance 1/n whatever came before, so the wait is geometric.
docs/proofs.md has the argument.

The pool's best member, the leader, stays unless a newcomer beats it or takes its seat. So other
candidates are set aside, and are tested against the region and seated later, many at a time. The
result depends neither on when that is, nor on how the stream is cut into blocks.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, join
from poolstream.agents.protocol import Checkpoint, Observe, Predicate, Step
from poolstream.agents.scoring.scorer import Scorer, ranked_score
from poolstream.agents.seeds import Tape

_LONGEST = 32
"""A wait without patience makes a new request after so many pools, which bounds its memory."""

_SMALLEST_BLOCK = 64

_ROUNDS = 2**32
"""More than the rounds of any run, so that each request has its own track of the tape."""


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
    elements, scores = zip(*parts, strict=True)
    return _Scored(join(elements), np.concatenate(scores))


class Contest:
    """One round's wait.

    Args:
        scorer: The round's order.
        where: The test for members of the region, or None if every element is one.
        tape: The run's randomness for contests.
        number: The round's number.
        most: Only so many of the pool's best compete, with the candidates that beat all the others.
            The pick is as exact, but the wait and the order of the rest then tell of their scores.
            The rest is written over the pool, so nothing else may share its arrays.
    """

    def __init__(
        self,
        scorer: Scorer,
        where: Predicate | None,
        tape: Tape,
        number: int,
        most: int | None = None,
    ):
        self._scorer = scorer
        self._where = where
        self._tape = tape
        self._number = number
        self._most = most

    def wait(
        self,
        pool: Elements,
        limits: Limits,
        requests: int = 0,
        checkpoint: Callable[[Elements, int], Checkpoint] | None = None,
    ) -> Step[Outcome]:
        """Watch the stream until an element wins, or until patience runs out.

        The pool holds independent draws from the region. `checkpoint` gets the pool and the
        `requests` made so far, from which another call can go on.
        """
        while True:
            if checkpoint is not None:
                yield checkpoint(pool, requests)
            rng = self._tape.track(self._number + requests * _ROUNDS)
            outcome = yield from self._watch(pool, limits, rng, is_first=not requests)
            if len(outcome.pick) or limits.patience is not None:
                return outcome
            pool = outcome.rest
            requests += 1

    def _watch(
        self, pool: Elements, limits: Limits, rng: np.random.Generator, *, is_first: bool
    ) -> Step[Outcome]:
        """Make one request."""
        scorer = self._scorer
        members = _Scored(pool, scorer.scores(pool))
        qualifies = None
        if self._most is not None and len(pool) > self._most:
            floor, slots = scorer.split(*members, count=self._most)
            qualifies = partial(scorer.beats, bar=floor)
        else:
            # The caller may know which part of the pool holds its best, so the order is drawn anew.
            slots = rng.permutation(len(pool))
        seating = Seating(scorer, self._where, members.part(slots), rng)
        yield Observe(
            limits.patience or max(_LONGEST * limits.mean, 2 * (limits.overdue or 0)),
            where=qualifies,
            until=seating.wins,
            within=limits.patience,
            expect=max(2 * limits.mean, _SMALLEST_BLOCK),
            overdue=limits.overdue if is_first else None,
            mark=(seating.leader, seating.bar.score),
            scores=scorer.scores,
        )
        outcome = seating.outcome()
        if qualifies is None:
            return outcome
        return outcome._replace(rest=_replaced(pool, slots, outcome.rest))


class Seating:
    """A pool in which each new member takes a random seat.

    Attributes:
        leader: The seat of the best member.
        bar: That member's place.
    """

    def __init__(
        self, scorer: Scorer, where: Predicate | None, pool: _Scored, rng: np.random.Generator
    ):
        self._scorer = scorer
        self._where = where
        self._rng = rng
        self._seated = pool
        self._size = len(pool.scores)
        self._pick = NOTHING
        self._set_aside: list[_Scored] = []
        self._waiting = 0  # How many candidates are set aside.
        self._seats = np.empty(0, int)  # Their seats, and then those of some that are to come.
        self._find_leader(pool)

    def wins(self, block: Elements) -> Array:
        """Mark the first winner among the next candidates.

        Nothing of the block is kept until it is all scored, so it may be shown again after an
        error.
        """
        candidates = _Scored(block.detached(), self._scorer.scores(block))
        if len(self._challengers(candidates, self._seats_of(block))):
            self._admit([*self._set_aside, candidates])
        else:
            self._set_aside.append(candidates)
            self._waiting += len(block)
        winner = self._pick.index.item() if len(self._pick) else -1
        wins: Array = block.index == winner
        return wins

    def outcome(self) -> Outcome:
        """The winner, if there was one, and the others."""
        if self._set_aside:
            self._admit(self._set_aside)
        rest, scores = self._seated
        return Outcome(self._pick, rest, bar=ranked_score(scores, 1))

    def _seats_of(self, block: Elements) -> Array:
        """The seats of the next candidates. They are independent of the elements' tags."""
        end = self._waiting + len(block)
        if end > len(self._seats):
            draws = self._rng.random(end + self._size)
            self._seats = np.concatenate([self._seats, (self._size * draws).astype(int)])
        return self._seats[self._waiting : end]

    def _challengers(self, candidates: _Scored, seats: Array) -> Array:
        """The offsets of the candidates that beat the leader, or have its seat."""
        beats = self._scorer.beats(candidates.elements, self.bar, candidates.scores)
        is_challenger: Array = beats | (seats == self.leader)
        return is_challenger.nonzero()[0]

    def _admit(self, blocks: list[_Scored]) -> None:
        """Seat the members among these candidates, up to the first winner."""
        size = self._size
        entrants = _joined([self._seated, *blocks])
        seats = self._seats[: len(entrants.scores) - size]
        later_seats = self._seats[len(seats) :]
        if self._where is not None:
            inside = self._where(entrants.elements[size:])
            if np.count_nonzero(inside) < len(seats):
                entrants = entrants.part(np.append(np.ones(size, bool), inside))
                seats = seats[inside]
        holders = np.arange(size)  # The entrant in each seat.
        first = size  # The next entrant, whose seat is the first of `seats`.
        while len(seats):
            challengers = self._challengers(entrants.part(slice(first, None)), seats)
            count = challengers.item(0) + 1 if len(challengers) else len(seats)
            # Of several who take one seat, the latest keeps it.
            np.maximum.at(holders, seats[:count], np.arange(first, first + count))
            first += count
            if len(challengers) and self._is_won(entrants, holders, seats.item(count - 1)):
                self._pick = entrants.elements[first - 1 : first]
                holders = holders[holders != first - 1]
                break
            seats = seats[count:]
        self._seated = entrants.part(holders)
        self._set_aside = []
        self._waiting = 0
        self._seats = later_seats

    def _is_won(self, entrants: _Scored, holders: Array, seat: int) -> bool:
        """Whether the challenger that has just taken this seat is the best."""
        if seat != self.leader:
            return True
        self._find_leader(entrants.part(holders))
        return seat == self.leader

    def _find_leader(self, seated: _Scored) -> None:
        (self.leader,), (self.bar,) = self._scorer.top(seated.elements, 1, scores=seated.scores)


def _replaced(pool: Elements, slots: Array, new: Elements) -> Elements:
    """Put new elements in some of a pool's slots, which are in order. One may be left to drop."""
    if new.catalogue.dtype != pool.catalogue.dtype or (new.rows is None) != (pool.rows is None):
        pool = join([pool, new])[: len(pool)]  # They need a wider type.
    for old, fresh in zip(_columns(pool), _columns(new), strict=True):
        old[slots[-1]] = old[-1]
        old[slots[: len(new)]] = fresh
    return pool[: len(pool) - len(slots) + len(new)]


def _columns(block: Elements) -> list[Array]:
    return [block.tags, block.index, block.catalogue if block.rows is None else block.rows]
