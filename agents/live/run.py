"""A live run: the one owner of its state, which it changes as elements, labels and time come.

The ledger is the truth. The running episode can always be given up, and the next one starts from
the ledger.
"""

import math
import operator
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.elements import NO_LABEL, Array, Pair, own_copy
from poolstream.agents.episodes.chain import tickets_in_period
from poolstream.agents.episodes.model import studies_unlabelled
from poolstream.agents.episodes.traffic import Traffic, slot_of
from poolstream.agents.errors import InputError, JournalMismatch
from poolstream.agents.ledger import Id, State, Ticket, abridged
from poolstream.agents.live.clock import MOST_SUPPORT
from poolstream.agents.live.element_type import ElementType
from poolstream.agents.live.journal.replay import library_versions, replay
from poolstream.agents.live.recent import REMEMBERED, HeldBlock
from poolstream.agents.live.settings import LiveSettings
from poolstream.agents.live.state import Awaited, CurrentWait, EpisodeMemory, Record, RunState
from poolstream.agents.live.stepper import StepLog, Stepper
from poolstream.agents.live.validation import Validator, as_values, checked_id
from poolstream.agents.protocol import Notes
from poolstream.agents.seeds import Tags, draw_seed, generator

INTERRUPTED = Notes.INTERRUPTED
"""The note of a run without a journal that was interrupted in the middle of a change."""


class News(NamedTuple):
    """Something that the user should hear of at once."""

    message: str
    is_drift: bool = False


class LiveRun:
    """Each change must end with `advance`, which `Transactions` sees to.

    Args:
        settings: The run's settings, which may differ from those that the state was stored with.
        validator: Refuses bad input.
        state: Where the run stands.

    Attributes:
        makes_fits: Whether the current change makes the fits that fall due, or leaves them due.
    """

    def __init__(self, settings: LiveSettings, validator: Validator, state: RunState):
        self.settings = settings
        self.state = state
        self.ledger = state.ledger
        self.news: list[News] = []
        self.stepper: Stepper | None = None
        self.makes_fits = True
        self._validator = validator
        self._first_reading = math.inf
        self._last_offer = -math.inf
        if settings.period != state.settings.get("period"):
            state.chain.period = None
            state.chain.first_period = None
            state.traffic = Traffic()
        self.episodes = settings.episodes(state.ledger, state.chain)
        self._alarms = self.episodes.scorecard.alarms
        self._draws = None
        if studies_unlabelled(settings.agent.rule):
            self._draws = Tags(draw_seed(generator(settings.seed, "sample")))

    def start(self) -> None:
        """Go on from the state."""
        state = self.state
        if state.chain.running is not None:
            self._recover()
        state.settings = self.settings.record()
        if self._validator.is_stored:
            state.versions = library_versions()
            self.describe(state.about)
        self.advance()

    @property
    def held(self) -> range:
        """The positions of the elements that can still be selected."""
        return self.state.memory.held.positions(stop=self.ledger.position)

    @property
    def failure(self) -> Exception | None:
        """What the agent raised, after which it cannot go on."""
        return self.stepper.failure if self.stepper else None

    def has_had(self, id: Id) -> bool:
        """Whether an element with this id has come before."""
        return id in self.state.ids or self.ledger.with_id(id) is not None

    def describe(self, about: Record) -> None:
        """Store some facts, and which labels the rule takes, so that others can check theirs."""
        self.state.about = dict(about)
        if limits := self.settings.agent.rule.label_limits():
            self.state.about["label_limits"] = limits

    def vet(self, values: Array, *, scores: bool = True) -> ElementType:
        """Raise for bad elements, and otherwise give the type of all elements with these."""
        so_far = self.state.element_type
        return self._validator.elements(so_far, values, self.ledger.position, scores=scores)

    def study(self, values: Array) -> None:
        """Let elements that are not offered into the sample."""
        self.vet(values)
        if self._draws is not None:
            self.state.reservoir.add(self.ledger.position, values, self._draws)
            self.state.reservoir.count += len(values)

    def take_at_once(
        self, values: Array, ids: Sequence[Id | None] | None, at: float | None
    ) -> Sequence[int]:
        """Offer elements that arrive together, and give the offsets of those that are new."""
        offsets: Sequence[int] = range(len(values))
        names = None
        if ids is not None:
            offsets = list(self._first_deliveries(ids))
            names = (ids[offset] for offset in offsets)
            values = values[offsets]
        if not offsets or not self._arrive(values, at):
            return offsets
        start = self.ledger.position
        self.state.memory.block_end = start + len(values)
        try:
            while len(values):
                values = values[self._take_step(values, names) :]
        except Exception as error:
            if taken := self.ledger.position - start:
                error.add_note(f"The first {taken} elements were taken; see open_tickets")
            raise
        return offsets

    def take_singly(self, xs: Any, ids: Any, times: Any, issued: int) -> int:
        """Offer elements as if one by one, up to the agent's next step, and say how many.

        It stops before one that has come before, and takes only one if the ledger has more than
        the `issued` tickets. Without `times`, the elements come by the machine's clock.
        """
        start = self.ledger.position
        watch = self.stepper and self.stepper.watch
        size = min(len(xs), watch.most_left if watch else sys.maxsize) if start else 1
        try:
            readings: list[float] = []
            if times is not None:
                readings = self.settings.checked_times(times[:size])
                size = self._uneventful(readings)
            names = None
            if ids is not None:
                names = list(map(checked_id, ids[:size]))
                size = sum(map(operator.eq, self._first_deliveries(names), range(size)))
            values = as_values(xs[:size])
            if not size or not self._arrive(values, readings[0] if readings else None):
                return size
            if len(self.ledger.tickets) > issued:
                values = values[:1]
            return self._take_step(values, names, readings)
        except Exception:
            if size == 1 or self.ledger.position > start or self.failure:
                raise
        return self.take_singly(xs[: size // 2], ids, times, issued)

    def import_labels(self, imported: Sequence[Pair], at: float | None) -> None:
        """Take each (ticket, y) that another process has left, or say why not."""
        self._tick_for_import(at)
        for number, y in imported:
            try:
                ticket = self.ledger.find(number)
                self.validate_label(ticket, y)
            except Exception as error:
                message = f"the imported label {y!r} of ticket {number} was refused: {error}"
                self.ledger.note(message)
                self.news.append(News(message))
            else:
                self.deliver(ticket, y)
        self.advance()

    def deliver_once(self, number: int, y: Any, source: str) -> None:
        """See `Live.deliver`."""
        ticket = self.ledger.find(number)
        if all(answer.source != source for answer in ticket.answers):
            self.validate_label(ticket, y)
            self._tick_for_import(None)
            self.deliver(ticket, y, source)

    def expire(self, number: int) -> None:
        """See `Live.expire`."""
        ticket = self.ledger.find(number)
        self._tick_for_import(None)
        if ticket.state is State.OPEN:
            self._answer(ticket, NO_LABEL, State.EXPIRED)

    def deliver(self, ticket: Ticket, y: Any, source: str | None = None) -> None:
        """Record a label, a correction or a skip, whichever it is."""
        state = ticket.state_after(y)
        if state is not None:
            self._answer(ticket, y, state, source)
        elif source is not None:  # It changes nothing now, and must not after a later correction.
            self._answer(ticket, ticket.response(), ticket.state, source)

    def validate_label(self, ticket: Ticket, y: Any) -> None:
        """Raise for a label that the rule could not take."""
        if y is not NO_LABEL:
            others = self.ledger.ys
            if ticket.answered:
                others = others.copy()
                del others[ticket.ticket]
            self._validator.label(y, [*(label for _, label in self.ledger.known), *others.values()])

    def read_clock(self, reading: float | None) -> None:
        """As `tick`, but set the clock back if the readings show that it is far ahead."""
        clock = self.state.clock
        if reading is not None and clock.is_overruled(reading, self.settings.clock_tolerance):
            self.news.append(News(f"{Notes.SET_BACK} from {clock.now:.0f} to {reading:.0f}"))
            self.ledger.note(Notes.SET_BACK)
            clock.now = reading
            self._first_reading = reading
            self.state.wait.since = reading
            self.state.memory.held.drop_before(math.inf)
        self.tick(reading)

    def tick(self, now: float | None) -> None:
        """Move the clock on. None is the machine's time, unless offers give their own."""
        clock = self.state.clock
        if now is None:
            if clock.now is None:
                return
            if not clock.is_callers:
                self.read_clock(time.time())
                return
            now = clock.now
        if clock.now is None:
            self.state.wait.since = now
        else:
            now = max(now, clock.now)
        clock.now = now
        self._first_reading = min(self._first_reading, now)
        self.state.memory.held.drop_before(now - self.settings.hold)
        period = self.episodes.new_period(now)
        if period is not None:
            self._report_shortfall(period)
            self.episodes.turn(period)
            self._drop_episode()
            self.advance()
        while ticket := self._expired(now):
            self._answer(ticket, NO_LABEL, State.EXPIRED)
            self.advance()

    def advance(self) -> None:
        """Make every step that needs no element or label."""
        while True:
            stepper = self.stepper
            if stepper is None:
                if not self.episodes.wants_more or self.episodes.owed():
                    break
                self._begin_episode()
            elif stepper.notes:
                if stepper.notes.pop() is Notes.RELAXED:
                    self.news.append(
                        News(f"{Notes.RELAXED}. The stream has probably drifted", is_drift=True)
                    )
            elif stepper.episode.has_ended or self.episodes.is_precise():
                self.episodes.end(stepper.episode)
                self._drop_episode()
            elif self.makes_fits and stepper.due and not stepper.due.is_claimed:
                stepper.fit()
            else:
                break
        self._update_wait()

    def abandon(self, why: str, *, is_drift: bool = False, detail: str = "") -> None:
        """Give up the running episode, and say why."""
        if self.state.chain.running is not None:
            self._drop_episode()
            self.episodes.abandon()
            self.ledger.note(why)
            self.news.append(News(why + detail, is_drift))

    def remarks(self) -> list[str]:
        """What the agent has to say of the running episode's picks."""
        if self.stepper is None:
            return []
        episode = self.stepper.episode
        kept = episode.picks[: episode.agent.budget]
        return episode.agent.remarks([(ticket.x, ticket.response()) for ticket in kept])

    def _answer(self, ticket: Ticket, y: Any, state: State, source: str | None = None) -> None:
        self.ledger.answer(ticket.ticket, y, state, self.state.clock.now, source)
        if self.stepper:
            self.stepper.responded(ticket.ticket, y)
            self.stepper.settle()
        if ticket.check:
            self._report_alarm()

    def _tick_for_import(self, now: float | None) -> None:
        """As `tick`, for a label from another process, which has no time of its own.

        Where offers give the time, it is then not known. The held elements are taken to be gone
        once the last offer is a whole hold ago, or came before the journal was opened.
        """
        is_unknown = now is None and self.state.clock.is_callers
        if is_unknown and time.monotonic() - self._last_offer > self.settings.hold:
            self.state.memory.held.drop_before(math.inf)
        self.tick(now)

    def _report_alarm(self) -> None:
        alarms = self.episodes.scorecard.alarms
        if len(alarms) > len(self._alarms):
            message = (
                f"the model has become worse since ticket {alarms[-1].since}, by its spot checks."
                " Fits leave out the labels from before that, and its quality is measured afresh"
            )
            self.news.append(News(message, is_drift=True))
        self._alarms = alarms

    def _report_shortfall(self, following: int) -> None:
        """Say so if the period that ends has budget left, or if whole periods have gone by."""
        ended = self.state.chain.period
        if ended is None or following < ended or self.episodes.is_precise():
            return
        left = self.episodes.allowance
        if left > 0:
            budget = self.episodes.budget
            wait = self.state.wait
            agent = self.episodes.agent
            why = f"Its last wait had lasted {self.ledger.position - wait.offered:,} elements"
            if wait.tickets:
                why = f"It was waiting for the labels of tickets {abridged(wait.tickets)}"
            elif self.state.chain.stopped:
                why = "The agent had stopped"
            elif not agent.meets_horizon and (cost := agent.cost()):
                why += (
                    f". {agent.name} needs about {cost.observed:,.0f} in a period; use paced, or a"
                    " smaller pool"
                )
            self.news.append(News(f"{Notes.UNSPENT}: {budget - left:,} of {budget:,} picks. {why}"))
        empty = following - ended - 1
        # The clock may have been set back from one of them.
        if empty and not tickets_in_period(self.ledger, self.settings.period, ended + 1):
            periods = "a period" if empty == 1 else f"{empty:,} periods"
            self.news.append(News(f"{periods} went by without an element or a pick"))

    def _recover(self) -> None:
        try:
            self.stepper = replay(self.episodes, self.state)
        except Exception as error:
            cause = str(error) if isinstance(error, JournalMismatch) else f"it raised {error!r}"
            advice = "The rule may have changed, or have randomness that is not seeded"
            changed = self.state.versions.items() - library_versions().items()
            if "format" not in self.state.versions:
                advice = "An earlier release wrote it, and this one picks in another way"
            elif changed:
                versions = ", ".join(f"{name} was {version}" for name, version in sorted(changed))
                advice = f"When it was written, {versions}"
            self.abandon(Notes.DISAGREED, detail=f". In the replay {cause}. {advice}")

    def _uneventful(self, times: Sequence[float]) -> int:
        """How many of some times, from the first on, have nothing happen between them."""
        settings = self.settings
        first = times[0]
        if first < (self.state.clock.now or first):
            return 1
        readings = np.array(times)
        is_quiet = np.diff(readings, prepend=first) >= 0
        is_quiet &= readings <= first + (0 if settings.hold else settings.clock_tolerance)
        if settings.expiry is not None:
            is_quiet &= readings < self._oldest_open(first) + settings.expiry
        if settings.period is not None:
            slots = slot_of(readings / settings.period)
            is_quiet &= slots == slots[0]
        return max(int(np.append(is_quiet, False).argmin()), 1)

    def _first_deliveries(self, ids: Sequence[Id | None]) -> Iterator[int]:
        """The offsets of the elements that have not come before."""
        seen = set()
        for offset, id in enumerate(ids):
            if id is None:
                yield offset
            elif not self.has_had(id) and str(id) not in seen:
                seen.add(str(id))
                yield offset

    def _arrive(self, values: Array, at: float | None) -> bool:
        """Check new elements, and move the clock. Return False if the run is over."""
        if self.stepper and self.stepper.due:
            self.advance()
        now = self._arrival_time(at)
        watch = self.stepper and self.stepper.watch
        may_be_taken_unscored = bool(
            self.settings.hold
            or (watch and watch.request.where is None)
            or self.episodes.new_period(now) is not None
            or self._expired(now)
        )
        self.state.element_type = self.vet(values, scores=may_be_taken_unscored)
        self.state.clock.is_callers = at is not None
        self._last_offer = time.monotonic()
        self.read_clock(now)
        return self.state.wait.what is not Awaited.NOTHING

    def _take_step(
        self, values: Array, ids: Iterable[Id | None] | None, times: Sequence[float] = ()
    ) -> int:
        """Let elements go by, up to the agent's next step, and say how many did."""
        start = self.ledger.position
        stepper = self.stepper
        if stepper:
            values = values[: stepper.take(values)]
        self.ledger.missed += start + len(values) - self.ledger.position
        self._remember(start, values, ids)
        for reading in times[1 : len(values)][-MOST_SUPPORT:]:
            self.read_clock(reading)
        if stepper:
            stepper.settle()
        self.advance()
        waited = self.ledger.observed - self.state.wait.observed
        if self.stepper and waited > self.settings.longest_wait:
            self.abandon(Notes.OVERDUE, is_drift=True)
        return len(values)

    def _arrival_time(self, at: float | None) -> float:
        """One element without a time must not throw the clock far beyond all later ones."""
        if at is not None:
            return at
        now = time.time()
        clock = self.state.clock
        span = self.settings.period or self.settings.expiry
        if span and clock.is_callers and clock.now is not None and now - clock.now > span:
            raise InputError(
                f"this element has no time, and the last one's was {now - clock.now:,.0f} s before"
                " the clock's. Give its time"
            )
        return now

    def _remember(self, start: int, values: Array, ids: Iterable[Id | None] | None) -> None:
        state = self.state
        if start == 0:
            state.first = own_copy(values[:1])
        if self._draws is not None:
            state.reservoir.add(start, values, self._draws)
        if self.settings.hold and self.stepper and state.clock.now is not None:
            state.memory.held.append(HeldBlock(start, state.clock.now, own_copy(values)))
        if self.settings.period and state.clock.now is not None:
            state.traffic.record(state.clock.now / self.settings.period, start)
        if ids is not None:
            state.ids.add(start, list(islice(ids, len(values))))
            state.ids.forget(before=min(self.held.start, start - REMEMBERED))

    def _begin_episode(self) -> None:
        log = StepLog(self.state.memory.steps if self._validator.is_stored else None)
        self.stepper = Stepper(self.episodes, self.episodes.begin(), self.state, log, self.ledger)
        self._begin_wait(Awaited.ELEMENTS, [])
        self.stepper.resume(None)

    def _drop_episode(self) -> None:
        for text in self.remarks():
            self.ledger.note(text)
        self.stepper = None
        self.state.memory = EpisodeMemory()

    def _expired(self, now: float) -> Ticket | None:
        """The oldest open ticket, if its time is up."""
        if self.settings.expiry is None or now < self._oldest_open(now) + self.settings.expiry:
            return None
        return next(iter(self.ledger.open.values()), None)

    def _oldest_open(self, now: float) -> float:
        """When the oldest open ticket was issued, or `now` if there is none.

        One with no time counts from this opening, and one from the future from when the clock
        was set back.
        """
        oldest = next(iter(self.ledger.open.values()), None)
        if oldest is None:
            return now
        if oldest.time is None or oldest.time > now:
            return self._first_reading
        return oldest.time

    def _update_wait(self) -> None:
        tickets = []
        if self.stepper:
            tickets = self.ledger.unanswered(self.stepper.awaited or ())
            what = Awaited.ELEMENTS
        elif self.settings.period is None or self.episodes.is_precise():
            tickets = self.episodes.owed()
            what = Awaited.NOTHING
        else:
            if self.episodes.wants_more:
                tickets = self.episodes.owed()
            what = Awaited.ELEMENTS if self.state.chain.period is None else Awaited.PERIOD
        if tickets:
            what = Awaited.LABELS
        wait = self.state.wait
        if what is wait.what and wait.issued == len(self.ledger.tickets):
            wait.tickets = tickets
        else:
            self._begin_wait(what, tickets)

    def _begin_wait(self, what: Awaited, tickets: list[int]) -> None:
        self.state.wait = CurrentWait(
            what,
            tickets,
            since=self.state.clock.now,
            offered=self.ledger.position,
            observed=self.ledger.observed,
            issued=len(self.ledger.tickets),
        )
