"""Algorithms with one step wrong, which the tests of their laws must reject."""

import numpy as np

from poolstream.agents import General, Lookahead, NoWait, Pool, Secretary, Swap, Wait
from poolstream.agents.agent import Round
from poolstream.agents.algorithms.swap import _Batch, _DistinctBatch
from poolstream.agents.scoring.contest import Seating
from poolstream.agents.scoring.held_pool import Renewal
from poolstream.agents.scoring.region import Region


class PoolOfOneMore(Pool):
    def start(self, rng):
        return Pool(self.rule, self.pool_size + 1, self.budget).start(rng)


class PoolThatReadsNoLabel(Pool):
    def rounds(self):
        return (Round(picks, labels=0) for picks, _ in super().rounds())


class IgnoresLag:
    def rounds(self):
        return [Round(1, labels=done) for done in range(self.budget)]


class PoolWithoutLag(IgnoresLag, Pool):
    pass


class SwapWithoutLag(IgnoresLag, Swap):
    pass


class LookaheadWithoutLag(IgnoresLag, Lookahead):
    pass


class SwapThatStudiesItsPool(Swap):
    def _by_score(self, run, pool):
        """It studies the pool's commonest value."""
        run.region.reference = np.bincount(pool.xs).argmax(keepdims=True)
        return super()._by_score(run, pool)


class SwapThatFavoursLowValues(Swap):
    def _fits(self, picker, pool, known, slot, fresh):
        return fresh.tags[0] > fresh.x(0) / 3 and super()._fits(picker, pool, known, slot, fresh)


class RegionThatIsNeverCut(Region):
    def cut(self, scorer, bar):
        pass


class SeatingThatUsesTagsAsCoins(Seating):
    """A candidate takes the leader's seat if its tag is below 1/n."""

    def wins(self, block):
        wins = np.zeros(len(block), bool)
        for offset, tag in enumerate(block.tags):
            seat = (self.leader + int(self._size * tag)) % self._size
            self._seats = np.append(self._seats[: self._waiting], seat)
            (wins[offset],) = super().wins(block[offset : offset + 1])
            if wins[offset]:
                break
        return wins


class SeatingThatForgetsWhatWentBy(Seating):
    def _admit(self, blocks):
        self._seats = self._seats[self._waiting :]
        super()._admit(blocks[-1:])


class SeatingThatRefusesTheLeadersSeat(Seating):
    def _is_won(self, entrants, holders, seat):
        return seat != self.leader and super()._is_won(entrants, holders, seat)


class BatchThatMustBeatTheBest(_Batch):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        if len(self.places) > self.size:
            self.bar = self.places[0]


class BatchInOrderOfArrival(_Batch):
    def in_order(self):
        return self.picks


class BatchThatTakesTheRunnerUpsValue(_DistinctBatch):
    def substitutes(self):
        return self.bought().only_new(_Batch.substitutes(self))


class BatchThatRepeatsItsOwnPicks(_DistinctBatch):
    def bought(self, more=()):
        return self.region.bought(more)


class BatchThatLeavesCopiesInThePool(_DistinctBatch):
    rest_of_pool = _Batch.rest_of_pool


class RenewalThatKeepsOldMembers(Renewal):
    def waited(self, pick, **options):
        super().waited(pick, **options)
        self._oldest = 0
        self._is_stale = False


class SecretaryThatKeepsAnyRecord(Secretary):
    def _is_beaten(self, scorer, place, rest):
        return False


class SecretaryThatSettlesForTheLast(Secretary):
    def _is_record(self, place, record):
        return True


class SecretaryThatForeseesOutsideTheRegion(Secretary):
    def _foresee(self, scorer, where, size):
        return super()._foresee(scorer, None, size)


class LookaheadOutsideTheRegion(Lookahead):
    def _visible(self, where, size):
        return super()._visible(None, size)


class LookaheadWithoutRivals(Lookahead):
    def _wait(self, region, scorer, pool, tape):
        return super()._wait(region, scorer, pool[:1], tape)


class LookaheadThatMistakesWhatIsInHand(Lookahead):
    def _is_in_hand(self, position, in_hand):
        return position == in_hand - 1


class GeneralThatAcceptsAnySlot(General):
    def _picks_newest(self, slot, slots):
        return slot is not None


class WaitForTheFirstSlot(Wait):
    def _select_copy(self, pool, slot):
        return super()._select_copy(pool, 0)


class NoWaitWithOneResponse(NoWait):
    def _keep(self, tickets, responses, slot):
        yield from super()._keep(tickets, responses, slot)
        return responses[0]
