"""What a run has seen, selected and been told. Each run has one ledger, on either driver.

Every count that a run reports is read from it. Tickets and answers are only ever added, so a
journal follows a ledger by writing what is new.
"""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import NO_LABEL, Pair, labelled
from poolstream.agents.errors import InputError

Id = str | int


class State(enum.StrEnum):
    """What has become of a ticket."""

    OPEN = "open"
    ANSWERED = "answered"
    SKIPPED = "skipped"
    EXPIRED = "expired"
    CORRECTED = "corrected"


class Answer(NamedTuple):
    """One change of a ticket's state. A run's answers are numbered from 1.

    `y` is `NO_LABEL` unless the state has a label. `source` names the delivery that it came in.
    """

    number: int
    ticket: int
    state: State
    y: Any
    time: float | None = None
    source: str | None = None


class Check(NamedTuple):
    """A spot check: what the model said of the element, or None if there was no model yet."""

    prediction: Any


@dataclass(slots=True)
class Ticket:
    """One selection: the element `x` at a `position` of the stream, selected at a `time`.

    `ticket` is its number. `answered` says whether it has a label, and `y` is the latest.
    `check` is None unless it is a spot check.
    """

    ticket: int
    position: int
    x: Any
    y: Any = None
    answered: bool = False
    id: Id | None = None
    state: State = State.OPEN
    time: float | None = field(default=None, compare=False)
    check: Check | None = field(default=None, repr=False)
    answers: tuple[Answer, ...] = field(default=(), compare=False, repr=False)

    def response(self, as_of: float = math.inf) -> Any:
        """Its label or `NO_LABEL`, as it stood once the run had had `as_of` answers."""
        for answer in reversed(self.answers):
            if answer.number <= as_of:
                return answer.y
        return NO_LABEL

    def state_after(self, y: Any) -> State | None:
        """The state that a label or `NO_LABEL` leads to. None if it changes nothing."""
        if y is NO_LABEL:
            return State.SKIPPED if self.state in (State.OPEN, State.EXPIRED) else None
        if not self.answered:
            return State.ANSWERED
        return None if np.array_equal(y, self.y) else State.CORRECTED


class Ledger:
    """Tickets are numbered from 1 through the whole run, so each is true in a condition.

    Attributes:
        known: Labels from before the run.
        observed: The elements that went by while the agent watched.
        missed: Those that went by while it did not.
        kept: The tickets of the output, in order.
        open: The tickets that still need an answer, oldest first.
        ys: The latest label of each ticket that has one.
        notes: What the user should know of the run.
    """

    def __init__(self, known: Sequence[Pair] = ()):
        self.known = list(known)
        self.observed = 0
        self.missed = 0
        self.tickets: list[Ticket] = []
        self.answers: list[Answer] = []
        self.kept: list[int] = []
        self.open: dict[int, Ticket] = {}
        self.ys: dict[int, Any] = {}
        self.notes: list[str] = []
        self._by_id: dict[str, Ticket] = {}
        self._pairs: list[Pair] = []

    @property
    def position(self) -> int:
        """How many elements have gone by, which is the position of the next."""
        return self.observed + self.missed

    def issue(
        self, position: int, x: Any, time: float | None, check: Check | None = None
    ) -> Ticket:
        """A new open ticket."""
        ticket = Ticket(len(self.tickets) + 1, position, x, time=time, check=check)
        self.tickets.append(ticket)
        self._pairs.append((x, NO_LABEL))
        self.open[ticket.ticket] = ticket
        return ticket

    def identify(self, ticket: Ticket, id: Id | None) -> None:
        """Record the id with which a ticket's element was offered."""
        if id is not None:
            ticket.id = id
            self._by_id[str(id)] = ticket

    def answer(
        self,
        number: int,
        y: Any,
        state: State | None = None,
        time: float | None = None,
        source: str | None = None,
    ) -> None:
        """Record a label or `NO_LABEL`. By default the ticket is then answered or skipped."""
        ticket = self.tickets[number - 1]
        ticket.answered = y is not NO_LABEL
        ticket.y = y if ticket.answered else None
        ticket.state = state or (State.ANSWERED if ticket.answered else State.SKIPPED)
        answer = Answer(len(self.answers) + 1, number, ticket.state, y, time, source)
        ticket.answers += (answer,)
        self.answers.append(answer)
        self.open.pop(number, None)
        self._pairs[number - 1] = (ticket.x, y)
        if ticket.answered:
            self.ys[number] = y

    def note(self, text: str) -> None:
        """Add a note, unless it is there."""
        if text not in self.notes:
            self.notes.append(text)

    def find(self, number: Any) -> Ticket:
        """The ticket with a number that a user gave."""
        is_number = hasattr(number, "__index__") and not isinstance(number, bool)
        if not is_number or not 1 <= number <= len(self.tickets):
            raise InputError(f"unknown ticket {number!r:.60}; open: {abridged(list(self.open))}")
        ticket: Ticket = self.tickets[number - 1]
        return ticket

    def with_id(self, id: Id) -> Ticket | None:
        """17 and "17" are one id, since a spreadsheet cannot tell them apart."""
        return self._by_id.get(str(id))

    def unanswered(self, numbers: Sequence[int]) -> list[int]:
        """Those of some tickets that are still open."""
        return [number for number in numbers if number in self.open]

    def responses(self, numbers: Sequence[int]) -> list[Any]:
        """The label of each of some tickets, or `NO_LABEL`."""
        tickets = [self.tickets[number - 1] for number in numbers]
        return [ticket.y if ticket.answered else NO_LABEL for ticket in tickets]

    def history(self, tickets: int, answers: int) -> list[Pair]:
        """The starting labels and the (x, y) of the first `tickets`, after so many `answers`."""
        picks = self._pairs[:tickets]
        for answer in self.answers[answers:]:
            if answer.ticket <= tickets:
                ticket = self.tickets[answer.ticket - 1]
                picks[answer.ticket - 1] = (ticket.x, ticket.response(as_of=answers))
        return self.known + picks

    def rewound(self, tickets: int, answers: int, kept: int) -> "Ledger":
        """A ledger with only the first so many of each. It shares those tickets with this one."""
        earlier = Ledger(self.known)
        earlier.tickets = self.tickets[:tickets]
        earlier.answers = self.answers[:answers]
        earlier.kept = self.kept[:kept]
        earlier._pairs = self.history(tickets, answers)[len(self.known) :]
        return earlier

    def labels(self) -> list[Pair]:
        """The starting labels, and the latest (x, y) of every ticket that has a label."""
        return labelled(self.known + self._pairs)

    def output(self, *, with_checks: bool = True) -> list[Pair]:
        """The (x, y) of the kept tickets that have a label."""
        kept = [self.tickets[number - 1] for number in self.kept]
        return [(t.x, t.y) for t in kept if t.answered and (with_checks or not t.check)]


def period_of(time: float, period: float) -> int:
    """Periods begin at multiples of their length, so days of Unix time begin at midnight UTC."""
    return math.floor(time / period)


def abridged(tickets: Sequence[int]) -> str:
    """A list of tickets that is short enough for a message."""
    if len(tickets) <= 12:
        return str(list(tickets))
    first = ", ".join(map(str, tickets[:10]))
    return f"[{first}, ...], {len(tickets):,} in all"
