"""A live run's whole state: its clock, its budget, its tickets, and one episode at a time.

Every change goes to the `contents` in memory and to the journal's next commit, so reading the
journal gives the same contents again. The book of tickets is the truth. An episode's machine can
always be given up, and the next one starts from the book.
"""

import math
import time
from collections.abc import Sequence
from copy import deepcopy
from itertools import zip_longest
from typing import Any

from poolstream.agents.elements import Array, Elements
from poolstream.agents.episodes.periods import period_of
from poolstream.agents.errors import InputError, JournalMismatch, Unlike
from poolstream.agents.live.clock import ClockCheck
from poolstream.agents.live.element_type import Form
from poolstream.agents.live.ids import REMEMBERED, RecentIds
from poolstream.agents.live.journal.read import Contents, library_versions
from poolstream.agents.live.journal.replay import replayed
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.settings import Terms
from poolstream.agents.live.state import Awaited, Episode, Wait
from poolstream.agents.live.stepper import Machine
from poolstream.agents.live.tickets import Answer, Id, State, Ticket
from poolstream.agents.live.validation import Intake
from poolstream.agents.protocol import RELAXED
from poolstream.agents.scoring.history import NO_LABEL

NEW_POOL = "its picks stand, and the run went on from their labels with a new pool"
DISAGREED = f"the rule did not repeat the journal's steps; {NEW_POOL}"
OVERDUE = f"a wait outlasted any that an i.i.d. stream gives; {NEW_POOL}"
INTERRUPTED = f"a run without a journal was interrupted; {NEW_POOL}"
OUTNUMBERED = "the first elements were unlike the later ones, so the run began again from those"
SET_BACK = "a time lay far from the others, and the run's clock was set back"
UNSPENT = "a period ended before its budget was spent"


class Run:
    """`news` gathers what the user should hear of at once, each with whether it means drift."""

    def __init__(self, terms: Terms, contents: Contents, intake: Intake, journal: Journal | None):
        self.terms, self.contents, self.intake, self.journal = terms, contents, intake, journal
        self.book, self.cursor, self.plan = contents.book, contents.cursor, contents.plan
        self.machine: Machine | None = None
        self.news: list[tuple[str, bool]] = []
        self.ids = RecentIds()
        for position, ids in contents.ids:
            self.ids.add(position, ids)
        self._longest_wait = terms.longest_wait()
        self._first_time = math.inf
        self._notes_taken = 0
        self._clock_check = ClockCheck([terms.hold, terms.period, terms.expire])
        self._last_offer = -math.inf
        self._of_this_period = self._tickets_of(self.plan.period)

    def start(self) -> None:
        """Go on from the contents, under terms that may have changed."""
        contents, settings = self.contents, self.terms.settings()
        if self.plan.running is not None:
            self._recover()
        contents.steps, contents.held, contents.ids = [], [], []
        if settings != contents.settings:
            if settings.get("period") != contents.settings.get("period"):
                self.plan.period = None
            contents.settings = settings
            self._save("settings")
            self._save("plan")
        if self.journal is not None and contents.versions != library_versions():
            contents.versions = library_versions()
            self._save("versions")
        self.describe(contents.about)
        self.advance(inline=True)

    @property
    def allowance(self) -> int:
        """The picks that are left, of the period or of the run."""
        spent = len(self.book.kept) if self.terms.period is None else len(self._of_this_period)
        return self.terms.agent.budget + self.plan.extra - spent

    @property
    def wait_left(self) -> float:
        """How many more elements the agent may observe before its wait is given up."""
        return self._longest_wait - (self.cursor.observed - self.contents.wait.observed)

    @property
    def held(self) -> range:
        stop, holding = self.cursor.offered, self.machine and self.machine.holding
        return range(holding.first(stop) if holding else stop, stop)

    def has_had(self, id: Id) -> bool:
        return id in self.ids or self.book.with_id(id) is not None

    def take(
        self, values: Array, ids: Sequence[Id | None] | None, at: float | None, *, inline: bool
    ) -> None:
        """Offer elements that arrive at once. A refusal of the first changes nothing."""
        if self.machine is not None and self.machine.is_due:
            self.advance(inline=inline)
        cursor, start = self.cursor, self.cursor.offered
        block, now = self.intake.block(values, start), time.time() if at is None else at
        if at is None and cursor.is_callers_clock:
            self._require_same_clock(now)
        self._vet(block, now)
        cursor.is_callers_clock = at is not None
        self._last_offer = time.monotonic()
        self.check_clock(now)
        self.tick(now, inline=inline)
        machine = self.machine
        try:
            if machine is not None:
                if machine.holding is not None:
                    self._hold(machine, block)
                machine.take(block, inline=inline)
            if self.contents.wait.what is not Awaited.NOTHING:  # A finished run counts no more.
                cursor.offered = start + len(values)
        except Exception as error:
            if machine is not None and (taken := machine.ledger.position - start):
                error.add_note(f"The first {taken} elements were taken; see open_tickets")
            raise
        finally:
            self._count(machine)
            self._remember(start, values, ids)
            if machine is not None and machine.stepped:
                self._collect(machine)
        if machine is not None and self.wait_left < 0:
            self.abandon(OVERDUE, is_drift=True)
        if machine is not self.machine or (machine is not None and machine.is_due):
            self.advance(inline=inline)

    def check_clock(self, reading: float) -> None:
        """Set the clock back, if the readings show that it is far ahead. Then `tick`."""
        clock = self.cursor.now
        if clock is None or not self._clock_check.overrules(reading, clock):
            return
        self.cursor.now = self._first_time = self.contents.wait.since = reading
        self._save("wait")
        self._drop_held()
        self.note(SET_BACK)
        self.news.append((f"{SET_BACK} from {clock:.0f} to {reading:.0f}", False))

    def tick_for_import(self, *, inline: bool) -> None:
        """Move the clock on for a label that comes from another process, and so has no time.

        Where offers give the time, that is not known. The held elements are then taken to be gone
        once the last offer is a whole hold ago, or was before the journal was opened.
        """
        if self.cursor.is_callers_clock and time.monotonic() - self._last_offer > self.terms.hold:
            self._drop_held()
        self.tick(None, inline=inline)

    def _drop_held(self) -> None:
        if self.machine is not None and self.machine.holding is not None:
            self.machine.holding.clear()
            if self.journal is not None:
                self.journal.drop_held()

    def tick(self, now: float | None, *, inline: bool) -> None:
        """Move the clock on. None is the machine's time, unless offers give their own."""
        cursor = self.cursor
        if now is None:
            if cursor.now is None:
                return
            now = cursor.now
            if not cursor.is_callers_clock:
                now = time.time()
                self.check_clock(now)
        if cursor.now is None:
            self.contents.wait.since = now
            self._save("wait")
        elif now < cursor.now:
            now = cursor.now
        cursor.now, self._first_time = now, min(self._first_time, now)
        if self.machine is not None and self.machine.holding is not None:
            self.machine.holding.advance(now)
        if self._is_new_period(now):
            self._turn(now)
            self.advance(inline=inline)
        while ticket := self._expired(now):
            self.answer(ticket, State.EXPIRED, NO_LABEL)
            self.advance(inline=inline)

    def answer(self, ticket: Ticket, state: State, y: Any, source: str | None = None) -> None:
        """Record a response. Then `advance`."""
        answer = Answer(self.book.answers + 1, ticket.ticket, state, y, self.cursor.now, source)
        if self.journal is not None:
            self.journal.add_answer(answer)
        self.book.settle(answer)
        if self.machine is not None:
            self.machine.respond(ticket.ticket - self.machine.episode.tickets, y)
            self.machine.settle()

    def extend(self, picks: int) -> None:
        self.plan.extra, self.plan.stopped = self.plan.extra + picks, False
        self._save("plan")
        if self.journal is not None:
            self.journal.hasten()

    def advance(self, *, inline: bool) -> None:
        """Make every step that needs no element or label. Without `inline`, stop at a fit."""
        while True:
            machine = self.machine
            if machine is None:
                if not self._may_begin():
                    break
                self._begin()
            elif machine.stepped:
                self._collect(machine)
            elif inline and machine.is_due and not machine.is_claimed:
                machine.fit()
            else:
                break
        self._update_wait()

    def abandon(self, why: str, *, is_drift: bool = False, detail: str = "") -> None:
        """Give up the running episode. Labels that it had not decided on count as its picks."""
        book, episode = self.book, self.plan.running
        if episode is None:
            return
        last = max([episode.tickets, *book.kept[episode.kept :]])
        undecided = range(last + 1, len(book.tickets) + 1)
        self._keep(episode, [*book.kept[episode.kept :], *undecided][: episode.budget])
        self._end()
        self.note(why)
        self.news.append((why + detail, is_drift))

    def note(self, text: str) -> None:
        if text not in self.contents.notes:
            self.contents.notes.append(text)
            if self.journal is not None:
                self.journal.put("notes", {"texts": self.contents.notes})

    def remarks(self) -> list[str]:
        machine = self.machine
        return machine.agent.remarks(machine.ledger.pairs(machine.ledger.kept)) if machine else []

    def describe(self, about: dict[str, Any]) -> None:
        """What the rule says of its labels is kept too, so that others can check them."""
        limits: dict[str, Any] = getattr(self.terms.agent.rule, "label_limits", dict)()
        about = {**about, "label_limits": limits} if limits else about
        if about != self.contents.about:
            self.contents.about = about
            self._save("about")

    def mark_stalled(self) -> None:
        self.contents.wait.stalled = True
        self._save("wait")

    def _recover(self) -> None:
        try:
            self.machine = replayed(self.terms, self.contents, self.intake, self.journal)
        except Exception as error:
            if self.journal is not None:
                self.journal.discard()
            cause = str(error) if isinstance(error, JournalMismatch) else f"it raised {error!r}"
            then, now = self.contents.versions, library_versions()
            changed = [f"{name} was {v}" for name, v in then.items() if now.get(name) != v]
            advice = "The rule may have changed, or have randomness that is not seeded"
            advice = f"When it was written, {', '.join(changed)}" if changed else advice
            self.abandon(DISAGREED, detail=f". In the replay {cause}. {advice}")
        else:
            self._count(self.machine)
            self._notes_taken = len(self.machine.ledger.notes)
            for text in self.machine.ledger.notes:
                self.note(text)

    def _require_same_clock(self, now: float) -> None:
        """One element without a time must not throw the clock far beyond all later ones."""
        span, last = self.terms.period or self.terms.expire, self.cursor.now
        if span and last is not None and now - last > span:
            raise InputError(
                f"this element has no time, and the last one's was {now - last:,.0f} s before the"
                " clock's. Give its time"
            )

    def _vet(self, block: Elements, now: float) -> None:
        contents, machine, position = self.contents, self.machine, self.cursor.offered
        watch = machine and machine.watch
        taste = bool(self.terms.hold or (watch and watch.request.where is None))
        taste = taste or self._is_new_period(now) or self._expired(now) is not None
        try:
            form = self.intake.vet(contents.form, block, taste=taste)
        except Unlike:
            is_bound = (
                self.book.known or self.book.open or any(t.answered for t in self.book.tickets)
            )
            if is_bound or not self.intake.outnumbers(contents.form, block.catalogue, position):
                raise
            form = self.intake.vet(Form(), block, taste=True)
            self.abandon(OUTNUMBERED)
            self.advance(inline=True)
        if form is not contents.form:
            contents.form = form
            self._save("form")

    def _hold(self, machine: Machine, block: Elements) -> None:
        holding, now, position = machine.holding, self.cursor.now, self.cursor.offered
        assert holding is not None
        assert now is not None
        holding.add(deepcopy(block) if block.catalogue.dtype == object else block, now)
        if self.journal is not None:
            self.journal.add_held(position, now, block.catalogue, holding.first(position))

    def _count(self, machine: Machine | None) -> None:
        if machine is not None:
            self.cursor.offered = max(self.cursor.offered, machine.ledger.position)
            self.cursor.observed = machine.episode.observed + machine.ledger.observed

    def _remember(self, start: int, values: Array, ids: Sequence[Id | None] | None) -> None:
        taken = self.cursor.offered - start
        if taken and not start and self.journal is not None:
            self.contents.first = deepcopy(values[:1])
            self.journal.put("first", {"xs": self.contents.first})
        if taken and ids is not None:
            self.ids.add(start, ids[:taken])
            oldest = self.ids.forget(min(self.held.start, start - REMEMBERED))
            if self.journal is not None:
                self.journal.add_ids(start, ids[:taken], oldest)

    def _collect(self, machine: Machine) -> None:
        """Copy what the agent has done into the book."""
        ledger, episode, book = machine.ledger, machine.episode, self.book
        machine.stepped = False
        for own in range(len(book.tickets) - episode.tickets + 1, len(ledger.selections) + 1):
            pick = ledger.selections[own]
            id, now = self.ids.at(pick.position), self.cursor.now
            ticket = Ticket(episode.tickets + own, pick.position, pick.x, id=id, time=now)
            if self.journal is not None:
                self.journal.put_ticket(ticket)
            book.issue(ticket)
            self._of_this_period.append(ticket)
        self._keep(episode, [episode.tickets + own for own in ledger.kept])
        for text in ledger.notes[self._notes_taken :]:
            self.note(text)
            if text == RELAXED:
                self.news.append((f"{text}. The stream has probably drifted", True))
        self._notes_taken = len(ledger.notes)
        if machine.ended:
            self.plan.stopped = len(ledger.kept) < episode.budget
            self._end()
        else:
            self._update_wait()

    def _keep(self, episode: Episode, kept: list[int]) -> None:
        before = self.book.kept[episode.kept :]
        if kept == before:
            return
        self.book.kept[episode.kept :] = kept
        if self.journal is not None:
            for ticket in set(before) - set(kept):
                self.journal.put_ticket(self.book.find(ticket), None)
            for rank, (new, old) in enumerate(zip_longest(kept, before), episode.kept):
                if new is not None and new != old:
                    self.journal.put_ticket(self.book.find(new), rank)

    def _may_begin(self) -> bool:
        if self.terms.period is not None and self.plan.period is None:
            return False
        return not self.plan.stopped and self.allowance > 0 and not self._owed()

    def _owed(self) -> list[int]:
        """The open tickets that an episode waits for. Those of earlier periods are not."""
        if self.terms.period is not None:
            return [t.ticket for t in self._of_this_period if t.state is State.OPEN]
        return sorted(self.book.open.keys() & set(self.book.kept)) if self.book.open else []

    def _begin(self) -> None:
        plan, book, cursor = self.plan, self.book, self.cursor
        plan.running = Episode(
            number=plan.episodes,
            budget=min(self.allowance, self.terms.agent.pool_size),
            offered=cursor.offered,
            observed=cursor.observed,
            tickets=len(book.tickets),
            answers=book.answers,
            kept=len(book.kept),
        )
        plan.episodes += 1
        self._save("plan")
        self.machine, self._notes_taken = Machine(self.terms, plan.running, book, self.journal), 0
        self._set_wait(Awaited.ELEMENTS, [])
        self.machine.resume(None)

    def _end(self) -> None:
        if self.machine is not None:
            ledger, episode = self.machine.ledger, self.machine.episode
            picks = map(ledger.selections.__getitem__, ledger.kept)
            output = [(pick.x, pick.y if pick.answered else NO_LABEL) for pick in picks]
            for text in self.machine.agent.remarks(output[: episode.budget]):
                self.note(text)
        self.machine = self.plan.running = None
        self._save("plan")
        if self.journal is not None:
            self.journal.end_episode()

    def _is_new_period(self, now: float) -> bool:
        period, current = self.terms.period, self.plan.period
        return period is not None and period_of(now, period) != current

    def _turn(self, now: float) -> None:
        plan = self.plan
        assert self.terms.period is not None
        if self.machine is not None and plan.period is not None:
            self.note(UNSPENT)
        if plan.period is not None or self.book.tickets:
            plan.extra = 0
        plan.period, plan.stopped = period_of(now, self.terms.period), False
        self._of_this_period = self._tickets_of(plan.period)
        self._end()

    def _tickets_of(self, number: int | None) -> list[Ticket]:
        period = self.terms.period
        if period is None:
            return []
        timed = [(ticket.time, ticket) for ticket in self.book.tickets if ticket.time is not None]
        return [ticket for at, ticket in timed if period_of(at, period) == number]

    def _expired(self, now: float) -> Ticket | None:
        """The oldest open ticket, if its time is up.

        One with no time counts from this opening, and one from the future from when the clock
        was set back.
        """
        if self.terms.expire is None or not self.book.open:
            return None
        oldest = next(iter(self.book.open.values()))
        issued = self._first_time if oldest.time is None or oldest.time > now else oldest.time
        return oldest if now >= issued + self.terms.expire else None

    def _update_wait(self) -> None:
        machine, wait = self.machine, self.contents.wait
        if machine is not None:
            own = machine.ledger.unanswered(machine.awaited or ())
            tickets = [machine.episode.tickets + ticket for ticket in own]
            otherwise = Awaited.ELEMENTS
        elif self.terms.period is None:
            tickets, otherwise = self._owed(), Awaited.NOTHING
        else:
            tickets = self._owed() if self.allowance > 0 and not self.plan.stopped else []
            otherwise = Awaited.ELEMENTS if self.plan.period is None else Awaited.PERIOD
        what = Awaited.LABELS if tickets else otherwise
        if what is not wait.what or wait.issued != len(self.book.tickets):
            self._set_wait(what, tickets)
        elif tickets != wait.tickets:
            wait.tickets = tickets
            self._save("wait")

    def _set_wait(self, what: Awaited, tickets: list[int]) -> None:
        cursor, issued = self.cursor, len(self.book.tickets)
        self.contents.wait = Wait(
            what, tickets, cursor.now, cursor.offered, cursor.observed, issued
        )
        self._save("wait")

    def _save(self, fact: str) -> None:
        if self.journal is not None:
            self.journal.put(fact, getattr(self.contents, fact))
