"""`Live`: the agent that was simulated, on a real stream."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from numbers import Integral, Real
from time import monotonic
from typing import Any, Self

from poolstream.agents.agent import Agent
from poolstream.agents.elements import Array, Pair, item
from poolstream.agents.errors import InputError, require_count
from poolstream.agents.live.element_type import require_plain
from poolstream.agents.live.ids import checked_id
from poolstream.agents.live.journal.codec import encode
from poolstream.agents.live.journal.read import Contents, StrPath
from poolstream.agents.live.model import fit_model, learner_of
from poolstream.agents.live.progress import Listener, Progress, progress_of, warn, warn_of_drift
from poolstream.agents.live.run import Run
from poolstream.agents.live.settings import Terms
from poolstream.agents.live.state import Awaited
from poolstream.agents.live.tickets import Id, State, Ticket, few
from poolstream.agents.live.transactions import Guard
from poolstream.agents.live.validation import Intake
from poolstream.agents.scoring.history import NO_LABEL

_INBOX_SECONDS = 0.5
_LATEST = 1e11
"""Unix time in the year 5138, or in milliseconds in 1973."""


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
        expire: The seconds after which the run stops waiting for a ticket's label.
        known: The (x, y) to start from. The journal keeps them.
        wait_forever: Never give up exactness, though under drift a wait may then not end.
        background: Make every fit on a thread of its own. Picks then depend on how long fits take.
        on_select: Gets each new `Ticket`, once it is in the journal.
        on_drift: Gets a message when a wait becomes implausible. None turns that off.
        on_warning: Gets any other message, such as that the run has stalled.
        salvage: Go on from a journal that was cut short, though labels may be bought again.

    >>> from poolstream.agents import Swap, UtilityRule
    >>> live = Live(Swap(UtilityRule(lambda history: lambda xs: xs), pool_size=3, budget=1))
    >>> [live.offer(x) for x in (0.2, 0.9, 0.5, 0.4, 0.7)]
    [None, None, None, None, 1]
    >>> live.respond(1, "yes")
    >>> live.done, live.output
    (True, [(0.7, 'yes')])
    """

    def __init__(
        self,
        agent: Agent,
        seed: int = 0,
        journal: StrPath | None = None,
        *,
        hold: float = 0,
        period: float | None = None,
        expire: float | None = None,
        known: Iterable[Pair] = (),
        wait_forever: bool = False,
        background: bool = False,
        on_select: Callable[[Ticket], None] | None = None,
        on_drift: Listener = warn_of_drift,
        on_warning: Listener = warn,
        salvage: bool = False,
    ):
        self.agent, self._terms = agent, Terms(agent, seed, hold, period, expire, wait_forever)
        self._on_select, self._on_drift, self._on_warning = on_select, on_drift, on_warning
        self._is_stored, self._inline = journal is not None, not background
        self._learner = learner_of(agent.rule)
        self._intake = Intake(agent.rule, seed, stored=self._is_stored)
        self._model: tuple[int, Any] = -1, None
        self._inbox_read = -math.inf
        self._returned: set[int] = set()
        self._unseen: list[int] = []
        self._needs_reminding = on_select is None and bool(hold)
        new = self._beginning(known)
        self._guard = Guard(
            self._terms, self._intake, new, journal, salvage=salvage, background=background
        )
        try:
            run = self._guard.run
            self._announced, self._opened = len(run.book.tickets), (monotonic(), run.cursor.offered)
            self._untaken = deque(run.book.open)
            self._guard.tell = self._tell
            self._guard.change(self._read_inbox)
        except BaseException:
            self.close()
            raise

    def offer(self, x: Any, *, id: Id | None = None, time: float | None = None) -> int | None:
        """A ticket if the element is selected now, and None if not.

        An element whose `id` has come before is ignored. `time` is its arrival in seconds, by
        default the clock's.
        """
        one, at = self._intake.one(x), None if time is None else self.checked_time(time)
        self._remind()
        if id is None and self._guard.let_pass(one, at):
            return None
        return self._take(one, None if id is None else [id], at).get(0)

    def offer_many(
        self, xs: Any, *, ids: Iterable[Id | None] | None = None, time: float | None = None
    ) -> dict[int, int]:
        """The tickets for a block of elements, by offset in the block.

        The block arrives at once: elements after a selection whose response is needed are missed.
        """
        values, at = self._intake.many(xs), self.checked_time(time)
        self._remind()
        return self._take(values, None if ids is None else list(ids), at)

    def new_picks(self) -> Iterator[Ticket]:
        """Each pick that this method has not given before, whichever call made it.

        That includes picks that are made during the loop, and on resuming a journal the tickets
        that are still open.
        """
        self._needs_reminding = False
        while True:
            with self._guard.lock:
                if not self._untaken:
                    return
                pick = self._guard.run.book.find(self._untaken.popleft())
            yield pick

    def vet(self, x: Any) -> None:
        """Raise if `offer` would refuse this element as malformed. It takes no position."""
        with self._guard.lock:
            run = self._guard.run
            block = self._intake.block(self._intake.one(x), run.cursor.offered)
            self._intake.vet(run.contents.form, block, taste=True)

    def checked_time(self, time: float | None) -> float | None:
        """Raise for a time that `offer` would refuse."""
        if time is None:
            return None
        if isinstance(time, bool) or not (isinstance(time, Real) and -1e300 < time < 1e300):
            raise InputError(f"time must be a number of seconds, not {time!r:.60}")
        if time > _LATEST and (self._terms.hold or self._terms.period or self._terms.expire):
            raise InputError(f"time must be in seconds, and {time:.0f} looks like milliseconds")
        return float(time)

    def respond(self, ticket: int, y: Any, *, time: float | None = None) -> None:
        """Give the label of a ticket that has none, even if it was skipped or has expired.

        Any refit runs in this call, and holds up no other thread's offers. `time` is by default
        the clock's, or the last offer's if that gave one.
        """
        self._answer(ticket, y, time, _require_unanswered)

    def skip(self, ticket: int, *, time: float | None = None) -> None:
        """Go on without a ticket's label. It still counts against the budget."""
        self._answer(ticket, NO_LABEL, time, _require_unanswered)

    def correct(self, ticket: int, y: Any, *, time: float | None = None) -> None:
        """Replace a ticket's label, from the next fit on."""
        self._answer(ticket, y, time, _require_answered)

    def expire(self, ticket: int) -> None:
        """Stop waiting for an open ticket at once, as if its time were up."""

        def act(run: Run) -> None:
            self._read_inbox(run)
            found = run.book.find(ticket)
            if found.state is State.OPEN:
                run.tick_for_import(inline=False)
            if found.state is State.OPEN:
                run.answer(found, State.EXPIRED, NO_LABEL)
                run.advance(inline=False)

        self._guard.change(act)

    def deliver(self, ticket: int, y: Any, source: str) -> None:
        """Respond, correct, or with `NO_LABEL` skip, as the ticket's state requires.

        `source` names this delivery, such as an annotation and its version. It counts once.
        """
        self._answer(ticket, y, None, lambda ticket: None, source)

    def ticket_of(self, id: Id) -> int:
        """The ticket of the selected element with this id."""
        with self._guard.lock:
            ticket = self._guard.run.book.with_id(id)
        if ticket is None:
            raise InputError(f"no selected element has the id {id!r:.60}")
        return ticket.ticket

    def ticket(self, ticket: int) -> Ticket:
        """One ticket, with its element, id, state and label."""
        with self._guard.lock:
            return self._guard.run.book.find(ticket)

    def extend(self, picks: int) -> None:
        """Add to the budget of the run, or of the current period."""
        require_count("picks", picks)

        def act(run: Run) -> None:
            run.tick(None, inline=False)
            run.extend(int(picks))
            run.advance(inline=False)

        self._guard.change(act)

    def poll(self, *, time: float | None = None) -> None:
        """Let time pass without an element: expire tickets, read the inbox, and report a stall."""
        at = self.checked_time(time)

        def act(run: Run) -> None:
            if at is not None:
                run.check_clock(at)
            run.tick(at, inline=False)
            self._read_inbox(run, at)

        self._guard.change(act)

    def describe(self, about: Mapping[str, Any]) -> None:
        """Keep some facts of your own in the journal, as `read_journal(path).about`."""
        self._guard.change(lambda run: run.describe(dict(about)))

    @property
    def model(self) -> Any:
        """The rule's model, fitted to `labels`; None while those are too few.

        It pickles, and its `predict` takes elements as `offer_many` does.
        """
        if self._learner is None:
            raise InputError(f"the rule {self.agent.rule.name!r} has no model; fit one to `labels`")
        with self._guard.lock:
            book, (answers, model) = self._guard.run.book, self._model
            if answers == book.answers:
                return model
            answers, labels = book.answers, book.labels()
        model = fit_model(self._learner, labels, self._terms.seed)
        self._model = answers, model
        return model

    @property
    def labels(self) -> list[Pair]:
        """The starting labels, and the latest (x, y) of every ticket that has one, kept or not."""
        with self._guard.lock:
            return self._guard.run.book.labels()

    @property
    def name(self) -> str:
        """Unique to this run, and kept by its journal."""
        return self._guard.run.contents.name

    @property
    def held(self) -> range:
        """The positions of the elements that could still be selected after the last call."""
        with self._guard.lock:
            return self._guard.run.held

    @property
    def halted(self) -> str | None:
        """Why the run takes no more elements or responses, if it does not."""
        return self._guard.halted

    @property
    def done(self) -> bool:
        """Whether the budget is spent, and no kept selection open. With a period, never."""
        with self._guard.lock:
            return self._guard.run.contents.wait.what is Awaited.NOTHING

    @property
    def output(self) -> list[Pair]:
        """The kept (x, y) that have a label; each finished episode's in the pool rule's order."""
        with self._guard.lock:
            return self._guard.run.book.output()

    @property
    def selections(self) -> list[Ticket]:
        """Every selection, discarded ones included, with its ticket, position, id and state."""
        with self._guard.lock:
            self._unseen = []
            return list(self._guard.run.book.tickets)

    def selections_after(self, ticket: int) -> list[Ticket]:
        """Those with higher tickets, oldest first."""
        self._needs_reminding = False
        with self._guard.lock:
            return self._guard.run.book.tickets[ticket:]

    @property
    def open_tickets(self) -> dict[int, Any]:
        """The elements that still need a response, by ticket."""
        self._needs_reminding = False
        with self._guard.lock:
            return {number: ticket.x for number, ticket in self._guard.run.book.open.items()}

    @property
    def first_element(self) -> Any:
        """The first element in the journal, or None."""
        first = self._guard.run.contents.first
        return None if first is None else item(first, 0)

    @property
    def fields(self) -> Mapping[Any, str | None]:
        """The fields of the records so far, each with its kind, such as "text" or "numbers"."""
        return self._guard.run.contents.form.fields

    @property
    def notes(self) -> list[str]:
        """What the agent has to say, such as that its patience ran out."""
        with self._guard.lock:
            run = self._guard.run
            return list(dict.fromkeys([*run.contents.notes, *run.remarks()]))

    @property
    def progress(self) -> Progress:
        with self._guard.lock:
            return progress_of(self._guard.run, *self._opened)

    def wait_for_fits(self) -> None:
        """Return once no fit is running in the background."""
        self._guard.wait_for_fits()

    def close(self) -> None:
        """Release the journal."""
        self._guard.close()

    def __repr__(self) -> str:
        progress = self.progress
        counts = f"{progress.offered:,} offered, {len(self.selections):,} selected"
        return f"<Live {self.agent.name}: {counts}, {len(self._guard.run.book.open):,} open>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _beginning(self, known: Iterable[Pair]) -> Contents:
        new = Contents(self._terms.settings())
        if pairs := list(known):
            xs, ys = self._intake.many([x for x, _ in pairs]), [y for _, y in pairs]
            form = self._intake.vet(new.form, self._intake.block(xs, 0), taste=True)
            new.form = form.before(len(xs))
            classes: dict[Any, None] = {}
            for y in ys:
                self._vet_label(y, list(classes))
                if isinstance(y, str | Integral):
                    classes[y] = None
            new.book.known = deepcopy([(item(xs, row), y) for row, y in enumerate(ys)])
        return new

    def _take(self, values: Array, ids: list[Any] | None, at: float | None) -> dict[int, int]:
        if ids is not None:
            ids = list(map(checked_id, ids))
            if len(ids) != len(values):
                raise InputError(f"there are {len(values)} elements and {len(ids)} ids")

        def act(run: Run) -> dict[int, int]:
            if self._is_stored and monotonic() > self._inbox_read + _INBOX_SECONDS:
                self._read_inbox(run, at, inline=self._inline)
            start, issued = run.cursor.offered, len(run.book.tickets)
            offsets, block, new_ids = _first_deliveries(run, values, ids)
            if offsets:
                run.take(block, new_ids, at, inline=self._inline)
            if len(run.book.tickets) == issued:
                return {}
            new = run.book.tickets[issued:]
            returned = {offsets[t.position - start]: t.ticket for t in new if t.position >= start}
            self._returned = set(returned.values())
            return returned

        return self._guard.change(act, may_lull=ids is None and len(values) == 1)

    def _answer(
        self,
        number: int,
        y: Any,
        time: float | None,
        require: Callable[[Ticket], None],
        source: str | None = None,
    ) -> None:
        at = self.checked_time(time)

        def act(run: Run) -> None:
            self._read_inbox(run, at)
            ticket = run.book.find(number)
            require(ticket)
            if source is None or all(answer.source != source for answer in ticket.answers):
                self._vet_answer(run, ticket, y)
                if source is not None:
                    run.tick_for_import(inline=False)
                run.tick(at, inline=False)
                self._settle(run, ticket, y, source)
                run.advance(inline=False)

        self._guard.change(act)

    def _settle(self, run: Run, ticket: Ticket, y: Any, source: str | None = None) -> None:
        if state := ticket.state_after(y):
            run.answer(ticket, state, y, source)
        elif source is not None:  # It changes nothing now, and must not after a later correction.
            run.answer(ticket, ticket.state, ticket.response(), source)

    def _vet_answer(self, run: Run, ticket: Ticket, y: Any) -> None:
        if y is not NO_LABEL:
            others = [t.y for t in run.book.tickets if t.answered and t is not ticket]
            self._vet_label(y, [*(label for _, label in run.book.known), *others])

    def _vet_label(self, y: Any, earlier: list[Any]) -> None:
        require_plain(y)
        if self._learner is not None and isinstance(y, str) and not y.strip():
            raise InputError("a label cannot be blank; skip the ticket to go on without one")
        self.agent.rule.vet_response(y, earlier)
        if self._is_stored:
            encode(y)

    def _read_inbox(self, run: Run, at: float | None = None, *, inline: bool = False) -> None:
        self._inbox_read = monotonic()
        letters = run.journal.letters() if run.journal is not None else []
        if letters and at is None:
            run.tick_for_import(inline=inline)
        elif letters:
            run.tick(at, inline=inline)
        for _, number, y in letters:
            try:
                ticket = run.book.find(number)
                self._vet_answer(run, ticket, y)
            except Exception as error:
                message = f"the imported label {y!r} of ticket {number} was refused: {error}"
                run.note(message)
                run.news.append((message, False))
            else:
                self._settle(run, ticket, y)
        if letters:
            run.advance(inline=inline)

    def _tell(self, run: Run) -> None:
        while run.news:
            message, is_drift = run.news.pop(0)
            if listener := self._on_drift if is_drift else self._on_warning:
                listener(message)
        while self._announced < len(run.book.tickets):
            self._announced += 1
            self._untaken.append(self._announced)
            if self._on_select is not None:
                self._on_select(run.book.tickets[self._announced - 1])
            elif self._needs_reminding and self._announced not in self._returned:
                self._unseen.append(self._announced)

    def _remind(self) -> None:
        """Warn once if a pick of a held element has reached nobody by the next offer."""
        if not (self._unseen and self._needs_reminding):
            return
        owed = [ticket for ticket in self._unseen if ticket in self._guard.run.book.open]
        self._unseen = []
        if owed and self._on_warning is not None:
            self._needs_reminding = False
            self._on_warning(
                f"nobody has taken tickets {few(owed)}, which are for earlier elements, and the run"
                " needs their labels. With a hold, follow each offer with"
                " `for pick in live.new_picks()`, or give on_select"
            )


def _first_deliveries(
    run: Run, values: Array, ids: list[Any] | None
) -> tuple[Sequence[int], Array, list[Any] | None]:
    """The offsets, values and ids of the elements that have not come before."""
    if ids is None:
        return range(len(values)), values, None
    offsets, seen = [], set()
    for offset, id in enumerate(ids):
        if id is None or not (run.has_had(id) or str(id) in seen):
            offsets.append(offset)
            seen.add(None if id is None else str(id))
    if len(offsets) == len(ids):
        return offsets, values, ids
    return offsets, values[offsets], [ids[offset] for offset in offsets]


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
