"""Renewing a virtual pool from elements that are still held, without biasing it.

A wait's length depends on the pool's runner-up. After a wait, therefore, whatever the clock decides
says something of the pool's scores: which members are still held, and with lag also how many new
elements came while a label was out. So from then on the clock decides nothing about those members.
docs/proofs.md has the argument.
"""

from collections.abc import Container

from poolstream.agents import theory
from poolstream.agents.elements import Elements, join
from poolstream.agents.protocol import Held, Note, Notes, Observe, Predicate, Recall, Step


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
        self._has_waited = False

    def may_select(self, position: int) -> bool:
        """Whether a member of the pool may be selected as it is."""
        return position >= self._oldest and position in self._held

    def waited(self, pick: Elements) -> None:
        """A wait has ended with this element. None that it inspected may be used."""
        self._has_waited = True
        self._unseen = pick.index.item(-1) + 1

    def renewed(self, pool: Elements, where: Predicate | None) -> Step[Elements]:
        """A pool of the same size, whose newest members are as new as they may be.

        `where` passes the elements that the rest of a pool could hold.
        """
        self._oldest = self._unseen if self._has_waited else 0
        if not self._has_waited:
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
        if self.has_hold and not self._has_waited:
            self._held = yield Held()

    def _fixed_number(self, where: Predicate | None) -> Step[Elements]:
        """The members among as many new elements as the hold first spanned, however many came."""
        fresh: Elements = yield Recall(self._span, start=self._unseen)
        if len(fresh) < self._span:
            more = yield Observe(self._span - len(fresh), purpose="pool")
            fresh = join([fresh, more])
        return fresh if where is None else fresh[where(fresh)]

    def _whole_pool(self, size: int, where: Predicate | None) -> Step[Elements]:
        """Enough new members to replace the pool, unless patience runs out."""
        members: Elements = yield Recall(size, where, self._unseen)
        if len(members) < size:
            more = yield Observe(size - len(members), where, within=self._within, purpose="pool")
            members = join([members, more])
        self._has_waited = len(members) < size
        if self._has_waited:
            yield Note(Notes.RELAXED)
        return members
