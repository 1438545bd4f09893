"""Renewing a virtual pool from elements that are still held, without biasing it.

A single pick's wait tells nothing of its rivals' values, once their ages are forgotten. A batch's
wait is longer when the pool's runner-up is higher. After that, whatever the clock decides says
something of the pool's scores, so it must decide nothing about those members. docs/proofs.md has
the argument.
"""

from collections.abc import Container
from typing import Any, Self

from poolstream.agents import theory
from poolstream.agents.elements import Elements, join
from poolstream.agents.protocol import Held, Note, Notes, Observe, Predicate, Recall, Step
from poolstream.agents.scoring.scorer import Scorer


class Renewal:
    """Which members of swap's pool may be selected as they are, and how new ones join it.

    Args:
        held: The reply to `Held` once the first pool is complete.
        pool_size: The size of that pool.
        patience: Swap's patience, which also limits the wait for a new pool.
    """

    def __init__(self, held: range | None, pool_size: int, patience: int | None):
        self.has_hold = held is not None
        if held is None:
            held = range(0)
        self._span = len(held)
        self._unseen = held.stop  # The first position that neither the pool nor a wait has read.
        self._held: Container[int] = ()
        self._oldest = 0
        self._starts_afresh = self._span >= theory.AFRESH * pool_size
        self._within = patience and max(patience, 10 * pool_size)
        self._is_stale = False  # Whether held members alone may not renew the pool.

    def may_select(self, position: int) -> bool:
        """Whether a member of the pool may be selected as it is."""
        return position >= self._oldest and position in self._held

    def holds_best(self, pool: Elements, scorer: Scorer) -> bool:
        """Whether a pool's best member may be selected as it is."""
        if not self.has_hold:
            return False
        (slot,), _ = scorer.top(pool, 1)
        return self.may_select(pool.index.item(slot))

    def state(self) -> dict[str, Any]:
        """What a checkpoint stores, at the start of a wait."""
        return {
            "held": [self._unseen - self._span, self._unseen] if self.has_hold else None,
            "is_stale": self._is_stale,
        }

    @classmethod
    def restored(cls, state: dict[str, Any], pool_size: int, patience: int | None) -> Self:
        """The renewal that had this `state`, as far as it matters after that wait."""
        renewal = cls(state["held"] and range(*state["held"]), pool_size, patience)
        renewal._is_stale = state["is_stale"]
        return renewal

    def waited(self, pick: Elements, *, tells_of_pool: bool = True) -> None:
        """A wait has ended with this element. Every earlier one counts as gone."""
        self._unseen = pick.index.item(-1) + 1
        self._oldest = self._unseen
        # With a long hold, a new pool gives several picks for the price of one more wait.
        self._is_stale |= tells_of_pool or self._starts_afresh

    def renewed(self, pool: Elements, where: Predicate | None) -> Step[Elements]:
        """A pool of the same size, whose newest members are as new as they may be.

        `where` passes the elements that the rest of a pool could hold.
        """
        if not self._is_stale:
            members = yield Recall(len(pool), where, self._unseen)
        elif self._starts_afresh:
            members = yield from self._whole_pool(len(pool), where)
        else:
            members = yield from self._fixed_number(where)
        held = yield Held()
        self._held = held
        self._unseen = held.stop
        return join([pool, members])[-len(pool) :]

    def look(self) -> Step[None]:
        """Update `may_select` for a pool that is never renewed."""
        self._held = ()
        if self.has_hold and not self._is_stale:
            self._held = yield Held()

    def _fixed_number(self, where: Predicate | None) -> Step[Elements]:
        """The members among as many new elements as the hold first spanned, however many came."""
        self._oldest = self._unseen
        fresh: Elements = yield Recall(self._span, start=self._unseen)
        if len(fresh) < self._span:
            more = yield Observe(self._span - len(fresh), purpose="pool")
            fresh = join([fresh, more])
        return fresh if where is None else fresh[where(fresh)]

    def _whole_pool(self, size: int, where: Predicate | None) -> Step[Elements]:
        """Enough new members to replace the pool, unless patience runs out."""
        self._oldest = self._unseen
        members: Elements = yield Recall(size, where, self._unseen)
        if len(members) < size:
            more = yield Observe(size - len(members), where, within=self._within, purpose="pool")
            members = join([members, more])
        self._is_stale = len(members) < size
        if self._is_stale:
            yield Note(Notes.RELAXED)
        return members
