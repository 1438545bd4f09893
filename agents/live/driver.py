"""`Live`: the agent that was simulated, on a real stream."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from functools import partial
from typing import Any, Self

from poolstream.agents.agent import Agent
from poolstream.agents.elements import NO_LABEL, Pair, item
from poolstream.agents.episodes.model import Fitter, learner_of, require_fit
from poolstream.agents.episodes.quality import Alarm, PeriodSummary, Quality
from poolstream.agents.episodes.spot_checks import SpotChecks, spot_checks_for
from poolstream.agents.errors import InputError, require_count
from poolstream.agents.ledger import Id, State, Ticket
from poolstream.agents.live.announcer import Announcer, Listener, warn, warn_of_drift
from poolstream.agents.live.journal.files import StrPath
from poolstream.agents.live.journal.opening import open_journal
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.progress import Pace, Progress
from poolstream.agents.live.run import LiveRun
from poolstream.agents.live.settings import LiveSettings
from poolstream.agents.live.state import Awaited, RunState
from poolstream.agents.live.transactions import Transactions
from poolstream.agents.live.validation import Validator, as_values, checked_id

_MOST_AT_ONCE = 1024
"""The most elements that `offer_until_pick` checks in one call, since it may not get to them."""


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
        spot_checks: The share of the budget that goes to random elements, to measure the model's
            `quality`; or `SpotChecks`, which can also stop at a precision.
        expiry: The seconds after which the run stops waiting for a ticket's label.
        expire: Another spelling of `expiry`.
        known: The (x, y) to start from. The journal keeps them.
        wait_forever: Never give up exactness, though under drift a wait may then not end.
        background: Make every fit on a thread of its own. Picks then depend on how long fits take.
        on_select: Gets each new `Ticket`, once it is in the journal.
        on_drift: Gets a message when a wait becomes implausible, or the model worse.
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
        spot_checks: float | SpotChecks = 0,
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
        checks = spot_checks_for(agent, spot_checks)
        self._settings = LiveSettings(agent, seed, hold, period, expiry, wait_forever, checks)
        self._model: tuple[object, Any] = (None, None)
        validator = Validator(agent.rule, seed, is_stored=journal is not None)
        new = RunState(self._settings.record())
        validator.add_starting_labels(new, list(known))
        store: Journal | RunState = new
        if journal is not None:
            store = open_journal(journal, self._settings, new, salvage=salvage)
        make_run = partial(LiveRun, self._settings, validator)
        self._transactions = Transactions(make_run, store, background=background)
        self._lock = self._transactions.lock
        try:
            self._pace = Pace(self._run)
            self._announcer = Announcer(self._run.ledger, on_select, on_drift, on_warning)
            self._transactions.after_commit = self._announcer.announce
            self._transactions.change(LiveRun.advance)
        except BaseException:
            self.close()
            raise

    def offer(self, x: Any, *, id: Id | None = None, time: float | None = None) -> int | None:
        """A ticket if this element is selected now, and None if not.

        An element whose `id` has come before is ignored. `time` is its arrival in seconds, by
        default the clock's.
        """
        return self.offer_many([x], ids=None if id is None else [id], time=time).get(0)

    def offer_many(
        self,
        xs: Any,
        *,
        ids: Iterable[Id | None] | None = None,
        time: float | None = None,
        times: Iterable[float] | None = None,
    ) -> dict[int, int]:
        """The tickets for a block of elements, by offset in the block.

        The block arrives at one `time`, or each element at its own of `times`. Elements after a
        selection whose response is needed are missed.
        """
        values = as_values(xs)
        names = None if ids is None else list(map(checked_id, ids))
        readings = None if times is None else list(times)
        _require_one_each(values, ids=names, times=readings)
        if readings is None:
            at = self.checked_time(time)
            return self._offer(lambda run: run.take_at_once(values, names, at), at)[1]
        if time is not None:
            raise InputError("give time or times, not both")
        tickets: dict[int, int] = {}
        done = 0
        while done < len(values):
            part = slice(done, done + _MOST_AT_ONCE)
            used, picked = self._offer_singly(values[part], names and names[part], readings[part])
            tickets |= {done + offset: ticket for offset, ticket in picked.items()}
            done += used
        return tickets

    def offer_until_pick(
        self,
        xs: Sequence[Any],
        *,
        ids: Sequence[Id | None] | None = None,
        times: Sequence[float] | None = None,
    ) -> int:
        """As `offer` for each of the first few elements, but faster. Return how many those were.

        It never goes past a pick, or past the start of a wait for labels. It refuses only the first
        element, and stops before a later one that is bad.
        """
        _require_one_each(xs, ids=ids, times=times)
        return self._offer_singly(xs, ids, times)[0] if len(xs) else 0

    def study(self, xs: Any) -> None:
        """Add elements that are not offered to the sample that `model` learns from."""
        self._transactions.change(lambda run: run.study(as_values(xs)))

    def has_had(self, id: Id) -> bool:
        """Whether an element with this id has come before, and would be ignored."""
        with self._lock:
            return self._run.has_had(id)

    def new_picks(self) -> Iterator[Ticket]:
        """Each pick that this method has not given before, whichever call made it.

        That includes picks that are made during the loop, and on resuming a journal the tickets
        that are still open.
        """
        self._announcer.may_remind = False
        while True:
            with self._lock:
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
        self._transactions.change(lambda run: run.deliver_once(ticket, y, source))

    def expire(self, ticket: int) -> None:
        """Stop waiting for an open ticket at once, as if its time were up."""
        self._transactions.change(lambda run: run.expire(ticket))

    def extend(self, picks: int) -> None:
        """Add to the budget of the run, or of the current period."""
        require_count("picks", picks)

        def act(run: LiveRun) -> None:
            run.tick(None)
            run.episodes.extend(int(picks))

        self._transactions.change(act)

    def poll(self, *, time: float | None = None) -> None:
        """Let time pass without an element: expire tickets, read the inbox, and report a stall."""
        at = self.checked_time(time)
        self._transactions.change(lambda run: run.read_clock(at), at)

    def vet(self, x: Any) -> None:
        """Raise if `offer` would refuse this element as malformed. It takes no position."""
        with self._lock:
            self._run.vet(as_values([x]))

    def checked_time(self, time: float | None) -> float | None:
        """Raise for a time that `offer` would refuse."""
        return self._settings.checked_time(time)

    def describe(self, about: Mapping[str, Any]) -> None:
        """Keep some facts of your own in the journal, as `read_journal(path).about`."""
        self._transactions.change(lambda run: run.describe(dict(about)))

    def ticket_of(self, id: Id) -> int:
        """The ticket of the selected element with this id."""
        ticket = self.ticket_with(id)
        if ticket is None:
            raise InputError(f"no selected element has the id {id!r:.60}")
        return ticket.ticket

    def ticket_with(self, id: Id | None) -> Ticket | None:
        """The whole of that ticket, or None if there is none."""
        with self._lock:
            return None if id is None else self._run.ledger.with_id(id)

    def ticket(self, ticket: int) -> Ticket:
        """One ticket, with its element, id, state and label."""
        with self._lock:
            return self._run.ledger.find(ticket)

    @property
    def model(self) -> Any:
        """The rule's model, fitted to `current_labels`; None while those are too few.

        It pickles, and its `predict` takes elements as `offer_many` does.
        """
        rule = self.agent.rule
        if learner_of(rule) is None:
            raise InputError(f"the rule {rule.name!r} has no model; fit one to `labels`")
        with self._lock:
            state = self._run.state
            sampled = state.ledger.position + state.reservoir.count if state.reservoir.slots else 0
            # More unlabelled elements are worth a fit each time that their number doubles.
            stage = (len(state.ledger.answers), sampled.bit_length())
            fitted_at, model = self._model
            if fitted_at == stage:
                return model
            labels = self.current_labels
            sample = state.sample
        unlabelled = [*(x for x, _ in labels), *sample]
        model = Fitter(rule, self._settings.seed).fit(labels, unlabelled)
        self._model = (stage, model)
        return model

    @property
    def quality(self) -> Quality:
        """How good the model is, by the spot checks since the last alarm."""
        with self._lock:
            return self._run.episodes.scorecard.quality

    @property
    def alarms(self) -> list[Alarm]:
        """Each time that the spot checks showed the model to have become worse."""
        with self._lock:
            return self._run.episodes.scorecard.alarms

    def periods(self, last: int = 1000) -> list[PeriodSummary]:
        """The picks, labels and quality of each of the `last` periods, up to the current one."""
        with self._lock:
            return self._run.state.periods(last)

    @property
    def current_labels(self) -> list[Pair]:
        """Those of the `labels` that fits use: all but those from before an alarm."""
        with self._lock:
            return self._run.episodes.scorecard.current_labels

    @property
    def labels(self) -> list[Pair]:
        """The starting labels, and the latest (x, y) of every ticket that has one, kept or not."""
        with self._lock:
            return self._run.ledger.labels()

    @property
    def name(self) -> str:
        """Unique to this run, and kept by its journal."""
        return self._run.state.name

    @property
    def held(self) -> range:
        """The positions of the elements that could still be selected after the last call."""
        with self._lock:
            return self._run.held

    @property
    def halted(self) -> str | None:
        """Why the run takes no more elements or responses, if it does not."""
        return self._transactions.halted

    @property
    def done(self) -> bool:
        """Whether the picks are over, and no kept selection is open.

        With a period, only spot checks that have reached their precision end the picks.
        """
        with self._lock:
            return self._run.state.wait.what is Awaited.NOTHING

    @property
    def output(self) -> list[Pair]:
        """The kept (x, y) that have a label; each finished episode's in the pool rule's order."""
        with self._lock:
            return self._run.ledger.output()

    @property
    def selections(self) -> list[Ticket]:
        """Every selection, discarded ones included, with its ticket, position, id and state."""
        with self._lock:
            self._announcer.unseen = []
            return list(self._run.ledger.tickets)

    def selections_after(self, ticket: int) -> list[Ticket]:
        """Those with higher tickets, oldest first."""
        self._announcer.may_remind = False
        with self._lock:
            return self._run.ledger.tickets[ticket:]

    @property
    def open_tickets(self) -> dict[int, Any]:
        """The elements that still need a response, by ticket."""
        self._announcer.may_remind = False
        with self._lock:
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
        with self._lock:
            return list(dict.fromkeys([*self._run.ledger.notes, *self._run.remarks()]))

    @property
    def progress(self) -> Progress:
        """The run's counts, what is left of it, and what it waits for."""
        with self._lock:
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

    def _offer(
        self, take: Callable[[LiveRun], Sequence[int]], at: float | None
    ) -> tuple[int, dict[int, int]]:
        """How many elements `take` took, and their tickets. It gives their offsets in the block."""
        self._announcer.remind(self._run.ledger)

        def act(run: LiveRun) -> tuple[int, dict[int, int]]:
            start = run.ledger.position
            issued = len(run.ledger.tickets)
            offsets = take(run)
            tickets = {}
            for ticket in run.ledger.tickets[issued:]:
                if ticket.position >= start:
                    tickets[offsets[ticket.position - start]] = ticket.ticket
            self._announcer.returned = tickets.values()
            return len(offsets), tickets

        return self._transactions.change(act, at, is_offer=True)

    def _offer_singly(self, xs: Any, ids: Any, times: Any) -> tuple[int, dict[int, int]]:
        """An element that has come before is used up too, though it is not taken."""
        issued = len(self._run.ledger.tickets)
        taken, tickets = self._offer(
            lambda run: range(run.take_singly(xs[:_MOST_AT_ONCE], ids, times, issued)),
            at=None if times is None else self.checked_time(times[0]),
        )
        return max(taken, 1), tickets

    def _answer(self, number: int, y: Any, time: Any, require: Callable[[Ticket], None]) -> None:
        at = self.checked_time(time)

        def act(run: LiveRun) -> None:
            ticket = run.ledger.find(number)
            require(ticket)
            run.validate_label(ticket, y)
            run.tick(at)
            run.deliver(ticket, y)

        self._transactions.change(act, at)
        if self.done:
            require_fit(self.agent.rule, self.labels, self._settings.seed)


def _require_one_each(xs: Sized, **lists: Sized | None) -> None:
    for name, given in lists.items():
        if given is not None and len(given) != len(xs):
            raise InputError(f"there are {len(xs)} elements and {len(given)} {name}")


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
