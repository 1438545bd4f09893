"""One run of an agent's generator. Its requests are checked and served here, for both drivers."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from poolstream.agents.agent import Agent, Setting
from poolstream.agents.elements import NO_LABEL, NOTHING, Elements, Pair, join
from poolstream.agents.episodes.reference import SeenSample
from poolstream.agents.episodes.watch import Watch
from poolstream.agents.errors import ProtocolError
from poolstream.agents.ledger import Ledger, Ticket
from poolstream.agents.protocol import (
    Attempt,
    Await,
    Checkpoint,
    Held,
    Keep,
    Note,
    Notes,
    Observe,
    Outlook,
    Peek,
    Recall,
    Refit,
    Remaining,
    Remark,
    Sample,
    Select,
    Steps,
    Unanswered,
)


class Driver(Protocol):
    """What the simulator or a live run does for an episode.

    `observe`, `peek` and `wait` take time. What they return is the driver's own affair, and it
    sends the agent the reply once that is there.
    """

    @property
    def now(self) -> float | None:
        """The time, in seconds."""

    def observe(self, request: Observe) -> Any:
        """Begin to watch the stream. The elements then go to `Episode.show` too."""

    def peek(self, request: Peek) -> Any:
        """Read the lookahead channel."""

    def wait(self, tickets: Sequence[int]) -> Any:
        """Begin to wait for responses, of which some are still out."""

    def held(self, oldest: int) -> Any:
        """The reply to `Held`, without the positions before `oldest`."""

    def recall(self, request: Recall) -> Elements:
        """The reply to `Recall`."""

    def outlook(self, picks: int) -> Outlook | None:
        """The reply to `Remaining`."""

    def sample(self, request: Sample) -> Elements:
        """The reply to `Sample`."""

    def find_held(self, position: int) -> Elements:
        """One element if it is still held, and otherwise none."""

    def selected(self, ticket: Ticket, request: Select) -> None:
        """Send a new ticket to whoever answers it."""

    def notice(self, request: Remark) -> None:
        """Record a request that has no reply."""


class EpisodeStart(NamedTuple):
    """An episode's `number` from 0, its `budget`, and the ledger's counts when it began.

    The budget includes its spot `checks`. The oldest entries of the history may be `left_out`.
    """

    number: int
    budget: int
    offered: int = 0
    observed: int = 0
    tickets: int = 0
    answers: int = 0
    kept: int = 0
    checks: int = 0
    left_out: int = 0


class Finish(NamedTuple):
    """The generator has returned, perhaps with the `order` of its output."""

    order: Sequence[int] | None = None


class Episode:
    """A driver calls `next_request` and `serve` in turn, until the episode `has_ended`.

    Args:
        agent: The agent, with this episode's budget.
        start: Where it begins. No element from before that can be selected.
        history: The (x, y) that it starts from. A label replaced in it counts from the next fit.
        rng: The agent's randomness.
        ledger: The run's ledger.
        driver: The driver.
        is_capped: Whether it is stopped when it asks for more labels than its budget.
        seen: Gets the elements that it is shown whatever their values, if they are of use.

    Attributes:
        checked: The positions of its spot checks.
        whole_watch: The agent's request to observe, while spot checks cut that into parts.
    """

    def __init__(
        self,
        agent: Agent,
        start: EpisodeStart,
        history: list[Pair],
        rng: np.random.Generator,
        ledger: Ledger,
        driver: Driver,
        *,
        is_capped: bool,
        seen: SeenSample | None,
    ):
        self.agent = agent
        self.start = start
        self.history = history
        self.rng = rng
        self.ledger = ledger
        self.has_ended = False
        self.steps: Steps | None = None
        self.seen = seen
        self.checked: list[int] = []
        self.whole_watch: Watch | None = None
        self._is_unfiltered = False
        self._driver = driver
        self._is_capped = is_capped
        self._in_hand = NOTHING
        self._positions: set[int] = set()
        # A live caller answers a ticket only once the agent waits or watches again. With periods,
        # which both drivers have, an instant oracle must look no quicker than that.
        self._just_issued: set[int] = set()

    @property
    def kept(self) -> list[int]:
        """The tickets that this episode has kept."""
        return self.ledger.kept[self.start.kept :]

    @property
    def selected(self) -> int:
        """How many selections this episode has made."""
        return len(self.ledger.tickets) - self.start.tickets

    @property
    def picks(self) -> list[Ticket]:
        """Those that the agent has kept, which the spot checks are not."""
        kept = map(self.ledger.find, self.kept)
        return [ticket for ticket in kept if not ticket.check]

    def follow(self, steps: Steps) -> None:
        """Take the requests from one of the agent's generators."""
        self.steps = steps

    def next_request(self, reply: Any) -> object:
        """Give the agent a reply, and run it to its next request. This touches only the agent."""
        if self.steps is None:
            self.follow(self.agent.start(self.rng))
        assert self.steps is not None
        try:
            return self.steps.send(reply)
        except StopIteration as end:
            return Finish(end.value)

    def serve(self, request: object) -> Any:
        """The reply to a request, or what the driver returns for one that takes time."""
        match request:
            case Observe():
                self._is_unfiltered = request.where is None and request.wake is None
                return self._driver.observe(request)
            case Select():
                return self._select(request)
            case Await(tickets):
                self.require_own(tickets)
                self._just_issued.difference_update(tickets)
                if self.ledger.unanswered(tickets):
                    return self._driver.wait(tickets)
                return self.ledger.responses(tickets)
            case Peek():
                return self._driver.peek(request)
            case Held():
                return self._driver.held(oldest=self.start.offered)
            case Recall(start=start):
                return self._driver.recall(replace(request, start=max(start, self.start.offered)))
            case Unanswered(tickets):
                self.require_own(tickets)
                return [t for t in tickets if t in self.ledger.open or t in self._just_issued]
            case Remaining(picks):
                if picks < 1:
                    raise self.fault("asked what remains for fewer than one pick")
                return self._driver.outlook(picks)
            case Sample():
                return self._driver.sample(request)
            case Keep():
                self._keep(request)
            case Note(text):
                self.ledger.note(text)
                self._driver.notice(request)
            case Attempt():
                self.seen = None  # A journal drops failed attempts, and a replay must see the same.
                self._driver.notice(request)
            case Refit() | Checkpoint():
                self._driver.notice(request)
            case Finish(order):
                self._finish(order)
            case _:
                raise self.fault(f"yielded {request!r:.60}, which is not a request")
        return None

    def show(self, elements: Elements) -> None:
        """Record what the agent was just given. Only a pool agent keeps what it had before."""
        if self.seen is not None and self._is_unfiltered:
            self.seen.add(elements)
        if self.agent.setting is Setting.POOL:
            elements = join([self._in_hand, elements])
        self._in_hand = elements
        self._just_issued.clear()

    def require_own(self, tickets: Sequence[int]) -> None:
        """Raise unless this episode was given each of the tickets."""
        own = range(self.start.tickets + 1, len(self.ledger.tickets) + 1)
        for ticket in tickets:
            if ticket not in own:
                raise self.fault(f"has no ticket {ticket!r}")

    def fault(self, what: str) -> ProtocolError:
        """The error for something that the agent did."""
        return ProtocolError(f"agent {self.agent.name!r} {what}")

    def _select(self, request: Select) -> int | None:
        is_spent = self._is_capped and self.selected - len(self.checked) >= self.agent.budget
        if is_spent and not request.check:
            self._stop(Notes.OVERSPENT)
            return None
        if request.element is not None:
            position = int(request.element)
        elif len(self._in_hand):
            position = self._in_hand.index.item(-1)
        else:
            raise self.fault("selected with no element in hand")
        x = self._selectable(position)
        if not (request.tentative or request.check or self._may_pick()):
            return None
        self._positions.add(position)
        ticket = self.ledger.issue(position, x, self._driver.now, request.check)
        if self._is_capped:
            self._just_issued.add(ticket.ticket)
        if not request.tentative:
            self.ledger.kept.append(ticket.ticket)
        self._driver.selected(ticket, request)
        return ticket.ticket

    def _selectable(self, position: int) -> Any:
        """The value of an element, if the agent's setting lets it select that."""
        if position in self._positions:
            raise self.fault(f"selected element {position} twice")
        held = self._driver.find_held(position)
        if len(held) and position >= self.start.offered:
            return held.x(0)
        latest = self.ledger.position - 1
        if position < latest and self.agent.setting is not Setting.POOL:
            raise self.fault(f"selected element {position} too late: the stream is at {latest}")
        in_hand = self._in_hand
        offset = bisect_left(in_hand.index, position)
        if offset == len(in_hand) or in_hand.index.item(offset) != position:
            raise self.fault(f"selected element {position}, which it has not observed")
        return in_hand.x(offset)

    def _keep(self, request: Keep) -> None:
        ticket = request.ticket
        self.require_own([ticket])
        if ticket in self.kept:
            raise self.fault(f"kept ticket {ticket} twice")
        if self._may_pick():
            self.ledger.kept.append(ticket)
            self._driver.notice(request)

    def _may_pick(self) -> bool:
        """End the episode at a pick beyond the budget, unless it replaces one that got no label."""
        budget = self.agent.budget
        if len(self.ledger.kept) - self.start.kept - len(self.checked) < budget:
            return True
        if self.agent.is_held_to_budget and sum(map(_has_stood, self.picks)) >= budget:
            self._stop(Notes.OVER_BUDGET)
            return False
        if Notes.WENT_BEYOND not in self.ledger.notes:
            self.serve(Note(Notes.WENT_BEYOND))
        return True

    def _stop(self, why: Notes) -> None:
        self.serve(Note(why))
        self.has_ended = True

    def _finish(self, order: Sequence[int] | None) -> None:
        if order is not None:
            if sorted(order) != sorted(self.kept):
                raise self.fault(f"returned tickets {list(order)} but kept {self.kept}")
            self.ledger.kept[self.start.kept :] = order
        self.has_ended = True


def _has_stood(pick: Ticket) -> bool:
    """Whether it was never skipped, refused or given up. A later label does not change that."""
    return all(answer.y is not NO_LABEL for answer in pick.answers)
