"""Passing over the elements that a journal has had, when the input starts again from the top."""

from typing import Any

from poolstream.agents import InputError, Live
from poolstream.agents.elements import as_array, identities
from poolstream.agents.errors import PoolstreamError
from poolstream.agents.ledger import Id
from poolstream.agents.live import Ticket
from poolstream.agents.live.recent import REMEMBERED, RecentIds


class CatchUp:
    """Counts the input's elements up to where the run stands.

    `input` is "restarts", "continues", or None if the user has not said which.
    """

    def __init__(self, live: Live, input: str | None):
        self._live = live
        self._had = live.progress.offered
        self._restarts = input == "restarts"
        self.is_in_doubt = input is None and self._had > 0
        self._passed = 0
        self._ids = RecentIds()

    @property
    def is_behind(self) -> bool:
        """Whether the next element is one that the run has had."""
        return self._restarts and self._passed < self._had

    def require_new(self, x: Any) -> None:
        """Stop the command if the input's first element is also the run's."""
        self.is_in_doubt = False
        if identities(as_array([x])) == identities(as_array([self._live.first_element])):
            raise PoolstreamError(
                f"the journal has had {self._had:,} elements, and this input begins with the same"
                " one. Give --input restarts to skip them, or --input continues"
            )

    def pass_over(self, x: Any, id: Id | None) -> int | None:
        """The position that an element had. It is None if its id had come before."""
        if id is not None:
            ticket = ticket_with_id(self._live, id)
            if id in self._ids or (ticket is not None and ticket.position < self._passed):
                return None
        self._live.vet(x)
        if id is not None:
            self._ids.add(self._passed, [id])
            self._ids.forget(self._passed - REMEMBERED)
        self._passed += 1
        return self._passed - 1


def ticket_with_id(live: Live, id: Id | None) -> Ticket | None:
    """The ticket of the element with this id, if that was selected."""
    try:
        return None if id is None else live.ticket(live.ticket_of(id))
    except InputError:
        return None
