"""Renewing a virtual pool from elements that are still held, without biasing it.

A wait's length depends on the pool's runner-up. After a wait, therefore, whatever the clock decides
says something of the pool's scores: which members are still held, and with lag also how many new
elements came while a label was out. So from then on the clock decides nothing about those members.
docs/proofs.md has the argument.
"""

from collections.abc import Container

from poolstream.agents import theory
from poolstream.agents.elements import NOTHING, Elements, join
from poolstream.agents.protocol import RELAXED, Held, Note, Observe, Predicate, Recall, Step


class Renewal:
    """`held` is the reply to `Held` once the first pool is complete."""

    def __init__(self, held: range | None, pool_size: int, patience: int | None):
        self._held: Container[int] = ()
        self._oldest = 0
        self.has_hold = held is not None
        self._span, self._unseen = (0, 0) if held is None else (len(held), held.stop)
        self._starts_afresh = self._span >= theory.AFRESH * pool_size
        self._within = patience and max(patience, 10 * pool_size)
        self._has_waited = False

    def may_select(self, position: int) -> bool:
        """Whether a member of the pool may be selected as it is."""
        return position >= self._oldest and position in self._held

    def waited(self, pick: Elements) -> None:
        """A wait has ended with this element. None that it inspected may be used."""
        self._has_waited, self._unseen = True, pick.index.item(-1) + 1

    def renewed(self, pool: Elements, where: Predicate | None) -> Step[Elements]:
        """A pool of the same size, whose newest members are as new as they may be.

        `where` passes the elements that the rest of a pool could hold.
        """
        if self._has_waited and not self._starts_afresh:
            fresh, oldest = yield from self._fixed_number()
            members = fresh if where is None else fresh[where(fresh)]
        else:
            members = yield Recall(len(pool), where, self._unseen)
            oldest = 0
            if self._has_waited:
                members, oldest = yield from self._whole(members, len(pool), where)
        self._held = held = yield Held()
        self._unseen, self._oldest = held.stop, oldest
        return join([pool, members])[-len(pool) :]

    def look(self) -> Step[None]:
        """Update `may_select` for a pool that is never renewed."""
        is_open = self.has_hold and not self._has_waited
        self._held = (yield Held()) if is_open else ()

    def _fixed_number(self) -> Step[tuple[Elements, int]]:
        """As many new elements as the hold first spanned, however many have come."""
        fresh = yield Recall(self._span, None, self._unseen)
        if len(fresh) < self._span:
            fresh = join([fresh, (yield Observe(self._span - len(fresh), purpose="pool"))])
        return fresh, self._unseen

    def _whole(
        self, members: Elements, size: int, where: Predicate | None
    ) -> Step[tuple[Elements, int]]:
        """Enough new members to replace the pool, and the first position that is not of the old."""
        more = NOTHING
        if len(members) < size:
            more = yield Observe(size - len(members), where, within=self._within, purpose="pool")
        self._has_waited = len(members) + len(more) < size
        if self._has_waited:
            yield Note(RELAXED)
        return join([members, more]), self._unseen
