"""Telling the user of new picks and of trouble, once they are in the journal."""

import inspect
import warnings
from collections import deque
from collections.abc import Callable, Container
from functools import partial

from poolstream.agents.ledger import Ledger, Ticket, abridged
from poolstream.agents.live.run import LiveRun

Listener = Callable[[str], None] | None


class LiveWarning(UserWarning):
    """A live run needs attention, or has had to take a new pool."""


class DriftWarning(LiveWarning):
    """A wait has lasted longer than an i.i.d. stream makes plausible."""


def _warn(category: type[Warning], message: str) -> None:
    """The warning names the caller's line."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level += 1
        frame = frame.f_back
    warnings.warn(message, category, stacklevel=level)


warn = partial(_warn, LiveWarning)
warn_of_drift = partial(_warn, DriftWarning)


class Announcer:
    """Calls the user's listeners; see `Live`.

    Attributes:
        untaken: The tickets that `Live.new_picks` has yet to give.
        returned: The tickets that the current offer returns.
        unseen: The tickets that have not reached the user in any way.
        may_remind: False once the user has shown a way to get every pick.
    """

    def __init__(
        self,
        ledger: Ledger,
        on_select: Callable[[Ticket], None] | None,
        on_drift: Listener,
        on_warning: Listener,
    ):
        self.untaken = deque(ledger.open)
        self.returned: Container[int] = ()
        self.unseen: list[int] = []
        self.may_remind = on_select is None
        self._announced = len(ledger.tickets)
        self._on_select = on_select
        self._on_drift = on_drift
        self._on_warning = on_warning

    def announce(self, run: LiveRun) -> None:
        """Pass on what has happened since the last call."""
        while run.news:
            message, is_drift = run.news.pop(0)
            listener = self._on_drift if is_drift else self._on_warning
            if listener is not None:
                listener(message)
        while self._announced < len(run.ledger.tickets):
            ticket = run.ledger.tickets[self._announced]
            self._announced += 1
            self.untaken.append(ticket.ticket)
            if self.may_remind and ticket.ticket not in self.returned:
                self.unseen.append(ticket.ticket)
            if self._on_select is not None:
                self._on_select(ticket)

    def remind(self, ledger: Ledger) -> None:
        """Warn, once in a run, if some picks have reached nobody."""
        owed = ledger.unanswered(self.unseen)
        self.unseen = []
        if owed and self.may_remind and self._on_warning is not None:
            self.may_remind = False
            self._on_warning(
                f"nobody has taken tickets {abridged(owed)}, which are for earlier elements, and"
                " the run needs their labels. With a hold, follow each offer with"
                " `for pick in live.new_picks()`, or give on_select"
            )
