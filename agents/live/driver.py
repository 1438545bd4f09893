"""`Live`: the agent that was simulated, on a real stream."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from time import monotonic
from typing import Any, Self

import numpy as np

from poolstream.agents.agent import Agent
from poolstream.agents.elements import NO_LABEL, Array, Pair, item
from poolstream.agents.errors import InputError, require_count
from poolstream.agents.ledger import Id, State, Ticket
from poolstream.agents.live.announcer import Announcer, Listener, warn, warn_of_drift
from poolstream.agents.live.journal.files import StrPath
from poolstream.agents.live.journal.opening import open_journal
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.model import fit_model, learner_of, require_fit
from poolstream.agents.live.progress import Pace, Progress
from poolstream.agents.live.run import LiveRun, News
from poolstream.agents.live.settings import LiveSettings
from poolstream.agents.live.state import Awaited, RunState
from poolstream.agents.live.transactions import Transactions
from poolstream.agents.live.validation import Validator, as_values, checked_id

_INBOX_SECONDS = 0.5
"""Offers look this often for labels that another process has left in the journal."""


class Live:
    """Offer elements as they come, and respond to tickets in any order, from any thread.

    Args:
        agent: Any stream agent.
        seed: With the same seed and elements, it makes the simulator's picks.
        journal: A file for every step. An existing one resumes its run; see `open_tickets` and
            `progress.offered`.
        hold: The seconds for which an element stays selectable. A pick may then be of an earlier
            element, in any call; `new_picks` and `on_select` give them all.
        period: The seconds after which the budget renews, for ever.
        expiry: The seconds after which the run stops waiting for a ticket's label.
        expire: Another spelling of `expiry`.
        known: The (x, y) to start from. The journal keeps them.
        wait_forever: Never give up exactness, though under drift a wait may then not end.
        background: Make every fit on a thread of its own. Picks then depend on how long fits take.
        on_select: Gets each new `Ticket`, once it is in the journal.
        on_drift: Gets a message when a wait becomes implausible. None turns that off.
        on_warning: Gets any other message, such as that the run has stalled.
        salvage: Go on from a journal that was cut short, though labels may be bought again.

    >>> from poolstream.agents import Swap, UtilityRule
    >>> live = Live(Swap(UtilityRule(lambda history: lambda xs: xs), pool_size=3, budget=1))
    >>> [live.offer(x) for x in (0.2, 0.7, 0.5, 0.1, 0.9)]
    [None, None, None, None, 1]
    >>> live.respond(1, "yes")
    >>> live.done, live.output
    (True, [(0.9, 'yes')])
    """

    def __init__(
        self,
        agent: Agent,
        seed: int = 0,
        journal: StrPath | None = None,
        *,
        hold: float = 0,
        period: float | None = None,
        expiry: float | None = None,
        expire: float | None = None,
        known: Iterable[Pair] = (),
        wait_forever: bool = False,
        background: bool = False,
        on_select: Callable[[Ticket], None] | None = None,
        on_drift: Listener = warn_of_drift,
        on_warning: Listener = warn,
        salvage: bool = False,
    ):
        self.agent = agent
        if expiry is not None and expire is not None:
            raise InputError("give expiry or expire, not both")
        expiry = expire if expiry is None else expiry
        self._settings = LiveSettings(agent, seed, hold, period, expiry, wait_forever)
        self._inline = not background
        self._model: tuple[int, Any] = (-1, None)
        self._inbox_read = -math.inf
        is_stored = journal is not None
        self._validator = Validator(agent.rule, seed, is_stored=is_stored)
        new = RunState(self._settings.record())
        self._validator.add_starting_labels(new, list(known))
        store: Journal | RunState = new
        if journal is not None:
            store = open_journal(journal, self._settings, new, salvage=salvage)
        make_run = partial(LiveRun, self._settings, validator=self._validator, is_stored=is_stored)
        self._transactions = Transactions(make_run, store, background=background)
        try:
            self._pace = Pace(self._run)
            self._announcer = Announcer(self._run.ledger, on_select, on_drift, on_warning)
            self._transactions.after_commit = self._announcer.announce
            self._transactions.change(self._read_inbox)
        except BaseException:
            self.close()
            raise

    def offer(self, x: Any, *, id: Id | None = None, time: float | None = None) -> int | None:
        """A ticket if this element is selected now, and None if not.

        An element whose `id` has come before is ignored. `time` is its arrival in seconds, by
        default the clock's.
        """
        values = np.array([x]) if type(x) is float else as_values([x])
        return self._take(values, None if id is None else [id], time).get(0)

    def offer_many(
        self, xs: Any, *, ids: Iterable[Id | None] | None = None, time: float | None = None
    ) -> dict[int, int]:
        """The tickets for a block of elements, by offset in the block.

        The block arrives at once: elements after a selection whose response is needed are missed.
        """
        return self._take(as_values(xs), ids, time)

    def new_picks(self) -> Iterator[Ticket]:
        """Each pick that this method has not given before, whichever call made it.

        That includes picks that are made during the loop, and on resuming a journal the tickets
        that are still open.
        """
        self._announcer.may_remind = False
        while True:
            with self._transactions.lock:
                if not self._announcer.untaken:
                    return
                pick = self._run.ledger.find(self._announcer.untaken.popleft())
            yield pick

    def respond(self, ticket: int, y: Any, *, time: float | None = None) -> None:
        """Give the label of a ticket that has none, even if it was skipped or has expired.

        Any refit runs in this call, and holds up no other thread's offers. `time` is by default
        the clock's, or the last offer's if that gave one.
        """
        self._answer(ticket, y, time, require=_require_unanswered)

    def skip(self, ticket: int, *, time: float | None = None) -> None:
        """Go on without a ticket's label. It still counts against the budget."""
        self._answer(ticket, NO_LABEL, time, require=_require_unanswered)

    def correct(self, ticket: int, y: Any, *, time: float | None = None) -> None:
        """Replace a ticket's label, from the next fit on."""
        self._answer(ticket, y, time, require=_require_answered)

    def deliver(self, ticket: int, y: Any, source: str) -> None:
        """Respond, correct, or with `NO_LABEL` skip, as the ticket's state requires.

        `source` names this delivery, such as an annotation and its version. It counts once.
        """

        def act(run: LiveRun) -> None:
            self._read_inbox(run)
            found = run.ledger.find(ticket)
            if all(answer.source != source for answer in found.answers):
                run.validate_label(found, y)
                run.tick_for_import(None, inline=False)
                run.deliver(found, y, source)
                run.advance(inline=False)

        self._transactions.change(act)

    def expire(self, ticket: int) -> None:
        """Stop waiting for an open ticket at once, as if its time were up."""

        def act(run: LiveRun) -> None:
            self._read_inbox(run)
            found = run.ledger.find(ticket)
            run.tick_for_import(None, inline=False)
            if found.state is State.OPEN:
                run.answer(found, NO_LABEL, State.EXPIRED)
                run.advance(inline=False)

        self._transactions.change(act)

    def extend(self, picks: int) -> None:
        """Add to the budget of the run, or of the current period."""
        require_count("picks", picks)

        def act(run: LiveRun) -> None:
            run.tick(None, inline=False)
            run.episodes.extend(int(picks))
            run.advance(inline=False)

        self._transactions.change(act)

    def poll(self, *, time: float | None = None) -> None:
        """Let time pass without an element: expire tickets, read the inbox, and report a stall."""
        at = self.checked_time(time)

        def act(run: LiveRun) -> None:
            if at is not None:
                run.check_clock(at)
            run.tick(at, inline=False)
            self._read_inbox(run, at)

        self._transactions.change(act)

    def vet(self, x: Any) -> None:
        """Raise if `offer` would refuse this element as malformed. It takes no position."""
        with self._transactions.lock:
            state = self._run.state
            self._validator.elements(state.element_type, as_values([x]), state.ledger.position)

    def checked_time(self, time: float | None) -> float | None:
        """Raise for a time that `offer` would refuse."""
        return self._settings.checked_time(time)

    def describe(self, about: Mapping[str, Any]) -> None:
        """Keep some facts of your own in the journal, as `read_journal(path).about`."""
        self._transactions.change(lambda run: run.describe(dict(about)))

    def ticket_of(self, id: Id) -> int:
        """The ticket of the selected element with this id."""
        with self._transactions.lock:
            ticket = self._run.ledger.with_id(id)
        if ticket is None:
            raise InputError(f"no selected element has the id {id!r:.60}")
        return ticket.ticket

    def ticket(self, ticket: int) -> Ticket:
        """One ticket, with its element, id, state and label."""
        with self._transactions.lock:
            return self._run.ledger.find(ticket)

    @property
    def model(self) -> Any:
        """The rule's model, fitted to `labels`; None while those are too few.

        It pickles, and its `predict` takes elements as `offer_many` does.
        """
        learner = learner_of(self.agent.rule)
        if learner is None:
            raise InputError(f"the rule {self.agent.rule.name!r} has no model; fit one to `labels`")
        with self._transactions.lock:
            answers = len(self._run.ledger.answers)
            fitted_after, model = self._model
            if fitted_after == answers:
                return model
            labels = self._run.ledger.labels()
        model = fit_model(learner, labels, self._settings.seed)
        self._model = (answers, model)
        return model

    @property
    def labels(self) -> list[Pair]:
        """The starting labels, and the latest (x, y) of every ticket that has one, kept or not."""
        with self._transactions.lock:
            return self._run.ledger.labels()

    @property
    def name(self) -> str:
        """Unique to this run, and kept by its journal."""
        return self._run.state.name

    @property
    def held(self) -> range:
        """The positions of the elements that could still be selected after the last call."""
        with self._transactions.lock:
            return self._run.held

    @property
    def halted(self) -> str | None:
        """Why the run takes no more elements or responses, if it does not."""
        return self._transactions.halted

    @property
    def done(self) -> bool:
        """Whether the budget is spent, and no kept selection open. With a period, never."""
        with self._transactions.lock:
            return self._run.state.wait.what is Awaited.NOTHING

    @property
    def output(self) -> list[Pair]:
        """The kept (x, y) that have a label; each finished episode's in the pool rule's order."""
        with self._transactions.lock:
            return self._run.ledger.output()

    @property
    def selections(self) -> list[Ticket]:
        """Every selection, discarded ones included, with its ticket, position, id and state."""
        with self._transactions.lock:
            self._announcer.unseen = []
            return list(self._run.ledger.tickets)

    def selections_after(self, ticket: int) -> list[Ticket]:
        """Those with higher tickets, oldest first."""
        self._announcer.may_remind = False
        with self._transactions.lock:
            return self._run.ledger.tickets[ticket:]

    @property
    def open_tickets(self) -> dict[int, Any]:
        """The elements that still need a response, by ticket."""
        self._announcer.may_remind = False
        with self._transactions.lock:
            return {number: ticket.x for number, ticket in self._run.ledger.open.items()}

    @property
    def first_element(self) -> Any:
        """The run's first element, or None."""
        first = self._run.state.first
        return None if first is None else item(first, 0)

    @property
    def fields(self) -> Mapping[Any, str | None]:
        """The fields of the records so far, each with its kind, such as "text" or "numbers"."""
        return self._run.state.element_type.fields

    @property
    def notes(self) -> list[str]:
        """What the agent has to say, such as that its patience ran out."""
        with self._transactions.lock:
            return list(dict.fromkeys([*self._run.ledger.notes, *self._run.remarks()]))

    @property
    def progress(self) -> Progress:
        """The run's counts, what is left of it, and what it waits for."""
        with self._transactions.lock:
            return self._pace.progress(self._run)

    def wait_for_fits(self) -> None:
        """Return once no fit is running in the background."""
        self._transactions.wait_for_fits()

    def close(self) -> None:
        """Release the journal."""
        self._transactions.close()

    def __repr__(self) -> str:
        ledger = self._run.ledger
        counts = f"{ledger.position:,} offered, {len(ledger.tickets):,} selected"
        return f"<Live {self.agent.name}: {counts}, {len(ledger.open):,} open>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _run(self) -> LiveRun:
        return self._transactions.run

    def _take(self, values: Array, given: Iterable[Any] | None, time: Any) -> dict[int, int]:
        at = self.checked_time(time)
        ids = None if given is None else [checked_id(id) for id in given]
        if ids is not None and len(ids) != len(values):
            raise InputError(f"there are {len(values)} elements and {len(ids)} ids")
        if self._announcer.unseen:
            self._announcer.remind(self._run.ledger)

        def act(run: LiveRun) -> dict[int, int]:
            if self._transactions.journal and monotonic() > self._inbox_read + _INBOX_SECONDS:
                self._read_inbox(run, at, inline=self._inline)
            start = run.ledger.position
            issued = len(run.ledger.tickets)
            offsets = range(len(values)) if ids is None else _first_deliveries(run, ids)
            if ids is not None and offsets:
                run.take(values[offsets], [ids[i] for i in offsets], at, inline=self._inline)
            elif offsets:
                run.take(values, None, at, inline=self._inline)
            tickets = {}
            for ticket in run.ledger.tickets[issued:]:
                if ticket.position >= start:
                    tickets[offsets[ticket.position - start]] = ticket.ticket
            self._announcer.returned = tickets.values()
            return tickets

        return self._transactions.change(act)

    def _answer(self, number: int, y: Any, time: Any, require: Callable[[Ticket], None]) -> None:
        at = self.checked_time(time)

        def act(run: LiveRun) -> None:
            self._read_inbox(run, at)
            ticket = run.ledger.find(number)
            require(ticket)
            run.validate_label(ticket, y)
            run.tick(at, inline=False)
            run.deliver(ticket, y)
            run.advance(inline=False)

        self._transactions.change(act)
        if self.done:
            require_fit(self.agent.rule, self.labels, self._settings.seed)

    def _read_inbox(self, run: LiveRun, at: float | None = None, *, inline: bool = False) -> None:
        self._inbox_read = monotonic()
        journal = self._transactions.journal
        imported = journal.take_inbox() if journal else []
        if not imported:
            return
        run.tick_for_import(at, inline=False)
        for number, y in imported:
            try:
                ticket = run.ledger.find(number)
                run.validate_label(ticket, y)
            except Exception as error:
                message = f"the imported label {y!r} of ticket {number} was refused: {error}"
                run.ledger.note(message)
                run.news.append(News(message))
            else:
                run.deliver(ticket, y)
        run.advance(inline=inline)


def _first_deliveries(run: LiveRun, ids: list[Id | None]) -> list[int]:
    """The offsets of the elements that have not come before."""
    offsets = []
    seen = set()
    for offset, id in enumerate(ids):
        if id is None:
            offsets.append(offset)
        elif not run.has_had(id) and str(id) not in seen:
            offsets.append(offset)
            seen.add(str(id))
    return offsets


def _require_unanswered(ticket: Ticket) -> None:
    if ticket.answered:
        raise InputError(
            f"ticket {ticket.ticket} already has the response {ticket.y!r}; only a correction"
            " changes it"
        )


def _require_answered(ticket: Ticket) -> None:
    if not ticket.answered:
        state = "has expired" if ticket.state is State.EXPIRED else f"is {ticket.state}"
        raise InputError(f"ticket {ticket.ticket} {state}, and has no label to correct")
