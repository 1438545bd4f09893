"""A live run's tickets, and all that became of them. None of this needs the rule."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.ledger import Selection
from poolstream.agents.scoring.history import NO_LABEL, labelled

Id = str | int


class State(enum.StrEnum):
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


@dataclass(slots=True)
class Ticket(Selection):
    """A selection of a live run. `answered` says whether it has a label, and `y` is the latest."""

    id: Id | None = None
    state: State = State.OPEN
    time: float | None = field(default=None, compare=False)
    answers: tuple[Answer, ...] = field(default=(), compare=False, repr=False)

    def response(self, answers: float = float("inf")) -> Any:
        """What a rule is told of it, once the run has had so many answers."""
        return next((a.y for a in reversed(self.answers) if a.number <= answers), NO_LABEL)

    def state_after(self, y: Any) -> State | None:
        """The state that a label or a skip leads to. None if it changes nothing."""
        if y is NO_LABEL:
            return State.SKIPPED if self.state in (State.OPEN, State.EXPIRED) else None
        if not self.answered:
            return State.ANSWERED
        return None if np.array_equal(y, self.y) else State.CORRECTED


class Book:
    """`kept` lists the tickets of the output, in order. `known` are labels from before the run."""

    def __init__(self, known: Sequence[Pair] = ()):
        self.known = list(known)
        self.tickets: list[Ticket] = []
        self.kept: list[int] = []
        self.open: dict[int, Ticket] = {}
        self.answers = 0
        self._by_id: dict[str, Ticket] = {}

    def issue(self, ticket: Ticket) -> None:
        self.tickets.append(ticket)
        self.open[ticket.ticket] = ticket
        if ticket.id is not None:
            self._by_id[str(ticket.id)] = ticket

    def settle(self, answer: Answer) -> None:
        ticket = self.tickets[answer.ticket - 1]
        ticket.state, ticket.answered = answer.state, answer.y is not NO_LABEL
        ticket.y = answer.y if ticket.answered else None
        ticket.answers += (answer,)
        self.open.pop(ticket.ticket, None)
        self.answers = answer.number

    def find(self, ticket: Any) -> Ticket:
        is_number = hasattr(ticket, "__index__") and not isinstance(ticket, bool)
        if not is_number or not 1 <= ticket <= len(self.tickets):
            raise InputError(f"unknown ticket {ticket!r:.60}; open: {few(list(self.open))}")
        found: Ticket = self.tickets[ticket - 1]
        return found

    def with_id(self, id: Id) -> Ticket | None:
        """17 and "17" are one id, since a spreadsheet cannot tell them apart."""
        return self._by_id.get(str(id))

    def history(self, tickets: int, answers: int) -> list[Pair]:
        """What an episode starts from, if it began after so many tickets and answers."""
        return [*self.known, *((t.x, t.response(answers)) for t in self.tickets[:tickets])]

    def labels(self) -> list[Pair]:
        """Every label that stands, kept or not."""
        return labelled(self.history(len(self.tickets), self.answers))

    def output(self) -> list[Pair]:
        kept = (self.tickets[number - 1] for number in self.kept)
        return [(ticket.x, ticket.y) for ticket in kept if ticket.answered]


def few(tickets: Sequence[int]) -> str:
    """A list of tickets for a message."""
    if len(tickets) <= 12:
        return str(list(tickets))
    return f"{str(list(tickets[:10]))[:-1]}, ...], {len(tickets):,} in all"
