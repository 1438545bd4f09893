"""A live run in a pipe: when to read the next line, when to wait for labels, and when to end."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property

from poolstream.agents import InputError, Live
from poolstream.agents.errors import Unlike
from poolstream.agents.estimate import Interval
from poolstream.agents.ledger import abridged
from poolstream.agents.live import State
from poolstream.scenarios.live.dispatch import Dispatcher
from poolstream.scenarios.live.label_studio import Courier
from poolstream.scenarios.live.lines import Lines
from poolstream.scenarios.live.messages import Message
from poolstream.scenarios.live.options import SelectOptions
from poolstream.scenarios.live.settling import ASK_FOR_TASK, is_task_in_doubt
from poolstream.scenarios.values import counted

Working = Callable[[str], AbstractContextManager[Callable[[int, int | None], None]]]
"""Shows progress in some unit. What it gives is told how many are done, and of how many."""

REFUSED = 2
"""The exit status if a line or a label was refused."""
_UNSPENT = 3
"""The exit status if the input was used up, and picks are left that it should have given."""

_LARGEST_BLOCK = 1024
IDLE_SECONDS = 0.2
_LAST_CALL_SECONDS = 2.0
"""How long a finished run looks for labels in a pipe that brings elements."""


@dataclass
class _Survey:
    """Where a file's elements and label lines end, by line number, and whether it has own "y"s."""

    last_element: int = 0
    last_answer: int = 0
    has_own_labels: bool = False


@dataclass
class Pipe:
    """Feeds the lines of the input to a run's `Dispatcher`. A `courier` serves Label Studio."""

    live: Live
    lines: Lines
    dispatcher: Dispatcher
    options: SelectOptions
    warn: Callable[[str], None]
    courier: Courier | None

    def __post_init__(self) -> None:
        self._block_size = 1
        self._refused = 0
        self._has_elements = False
        self._has_labels = False
        self._has_questioned_task = False
        self._waited_since: dict[int, float] = {}
        """When the pipe first stood still for each ticket, by the monotonic clock."""

    def run(self, working: Working) -> int:
        """Go on to the end of the run or of the input, and return the exit status."""
        live = self.live
        missed_before = live.progress.missed
        self._write_new_picks()
        self._select(working)
        while self.courier is not None and live.open_tickets and not live.done:
            self._wait_for_labels()
        if live.done:
            self._take_late_labels()
        if self.courier is not None:
            self._refused += self.courier.finish(live)
        self._idle()
        self._question_task()
        if repeats := self.dispatcher.repeats:
            self.warn(f"Ignored {counted(repeats, 'element')} whose id had come before.")
        self._report_quality()
        status = 0
        if live.done:
            self.dispatcher.write_result()
        else:
            status = self._report_unfinished(missed=live.progress.missed - missed_before)
        return REFUSED if self._refused else status

    def _select(self, working: Working) -> None:
        """Read lines until the run is done, or has no use for more."""
        live = self.live
        if self.lines.is_file and self.dispatcher.may_restart and not live.done:
            with suppress(InputError):  # Refuse an unclear file before any wait.
                for line in self.lines.first_offers(1):
                    self.dispatcher.require_new(line)
        if self.lines.is_file:
            with working("lines") as progress:
                while not (live.done or self.lines.is_exhausted or self._must_pause()):
                    self._take_lines()
                    progress(self.lines.number, self._lines_needed())
        while not (live.done or self.lines.is_exhausted):
            if not self._must_pause():
                self._take_lines()
            elif self._is_worth_waiting():
                self._wait_for_labels()
            else:
                return

    def _lines_needed(self) -> int:
        """About how many lines of a file will be read, as the run may be done before its end."""
        left = self.live.progress.elements_left
        if left is None or self.options.period or self.dispatcher.is_behind:
            return self.lines.expected()
        return min(self.lines.expected(), self.lines.number + round(left))

    def _is_worth_waiting(self) -> bool:
        """Labels from elsewhere need a journal. A file that has given all picks unaided may end."""
        options = self.options
        is_attended = options.pause or self.courier or self._waited_since
        return bool(options.journal and (self.live.progress.left or options.period or is_attended))

    def _must_pause(self) -> bool:
        """Whether reading on would use up elements while the picks wait for labels."""
        options = self.options
        lines = self.lines
        may_pause = lines.is_file if options.pause is None else options.pause
        if not may_pause or self.dispatcher.is_behind or not self.live.progress.waiting_for:
            return False
        if not lines.is_file:
            return True
        if lines.number < self._survey.last_answer:
            return False
        if options.pause:
            return True
        # If no label is to come from elsewhere, the file's own times move the run on.
        is_replay = self._survey.has_own_labels or not options.journal
        if is_replay and (options.expiry or options.period):
            return False
        return lines.number < self._survey.last_element

    @cached_property
    def _survey(self) -> _Survey:
        """An element's line is a label line too if it has the id of an open ticket, and a "y"."""
        owed = {str(self.live.ticket(number).id) for number in self.live.open_tickets}
        survey = _Survey()
        for number, line in enumerate(self.lines.whole_file(), 1):
            if line.is_element:
                survey.last_element = number
                survey.has_own_labels |= line.get("y") is not None
            if line.is_answer or (line.id is not None and str(line.id) in owed and line.has_label):
                survey.last_answer = number
        return survey

    def _wait_for_labels(self) -> None:
        """Stand still for a moment. The lines' times do too, so tickets expire by the clock."""
        now = time.monotonic()
        tickets = list(self.live.open_tickets)
        if any(ticket not in self._waited_since for ticket in tickets):
            way = f"`poolstream label {self.options.journal} FILE`"
            if self.courier is not None:
                way = "Label Studio"
            self.warn(
                f"Waiting for the labels of tickets {abridged(tickets)}. Give them with {way}."
            )
        for ticket in tickets:
            waited = now - self._waited_since.setdefault(ticket, now)
            if self.options.expiry and waited >= self.options.expiry:
                self.live.expire(ticket)
        time.sleep(IDLE_SECONDS)
        self._idle()

    def _take_late_labels(self) -> None:
        """Read on after the run is done, to the end of any input that may still bring a label.

        A pipe may have no end. It is left, aloud, if elements keep coming, or if it has brought
        nothing else and every ticket has its label.
        """
        lines = self.lines
        done_at = time.monotonic()
        is_announced = False
        while not lines.is_exhausted:
            message = self._take_lines()
            now = time.monotonic()
            if lines.is_file or lines.is_exhausted or self.dispatcher.is_behind:
                continue
            if message is None:
                self.dispatcher.write_result()
            elif message.is_answer:
                done_at = now
            if now < done_at + _LAST_CALL_SECONDS:
                continue
            if (message and message.is_element) or not self._expects_labels():
                self.warn(
                    "The run is done, and the rest of the input is not read. No label in it is"
                    " taken: give any to `poolstream label`, or to this command with its --journal."
                )
                return
            if not is_announced:
                self.warn("The run is done. It takes labels and corrections until the input ends.")
                is_announced = True

    def _expects_labels(self) -> bool:
        """Whether a silent input may yet bring a label."""
        if self._has_labels or not self._has_elements:
            return True
        return any(ticket.state in (State.OPEN, State.EXPIRED) for ticket in self.live.selections)

    def _idle(self) -> None:
        self.live.poll()
        self._write_new_picks()

    def _take_lines(self) -> Message | None:
        """Handle the next line and those that can go with it. None if the input is silent."""
        lines = self.lines
        messages = lines.waiting(self._block_size, IDLE_SECONDS)
        if not messages:
            self._idle()
            return None
        lines.take(1)
        used = 1
        try:
            used = self.dispatcher.handle(messages)
            lines.take(used - 1)
            self._write_new_picks()
        except (ValueError, TypeError, OverflowError) as error:
            if self.live.halted:
                raise
            refusal = f"line {lines.origin} refused: {error}"
            if isinstance(error, Unlike) and error.field is not None:
                refusal += ". If it is a category, give --categorical"
            self.warn(refusal)
            self._refused += 1
        self._has_elements |= messages[0].is_element
        self._has_labels |= messages[0].is_answer or any("y" in line for line in messages[:used])
        self._block_size = min(2 * used, _LARGEST_BLOCK)
        return messages[0]

    def _write_new_picks(self) -> None:
        courier = self.courier
        if courier is not None:
            courier.require_sound()
        if not self.dispatcher.write_picks():
            return
        if courier is not None:
            courier.wake()
        self._question_task()

    def _question_task(self) -> None:
        """Say once if labels that came after the start look like a quantity."""
        if self._has_questioned_task:
            return
        labels = [y for _, y in self.live.labels]
        if is_task_in_doubt(labels, self.options, self.dispatcher.schema):
            self._has_questioned_task = True
            self.warn(f"Warning: {ASK_FOR_TASK}. A --journal can be resumed with either.")

    def _report_quality(self) -> None:
        quality = self.live.quality
        checks = [ticket.check for ticket in self.live.selections if ticket.check]
        if early := sum(check.prediction is None for check in checks):
            self.warn(
                f"{early:,} of {len(checks):,} spot checks came before there was a model, and so"
                " do not count for its quality."
            )
        if not quality.count:
            return
        self.warn(f"Quality: {quality}")
        goal = self.options.precision
        reached = Interval(quality.lower, quality.upper).precision
        if goal and reached > goal:
            self.warn(
                f"Its precision is {reached:.1%}, short of {goal:.1%}. That takes more checks."
            )

    def _report_unfinished(self, missed: int) -> int:
        """Say where the run stands. It has not failed if it can go on, and has wasted no input."""
        progress = self.live.progress
        made = progress.budget - progress.left
        picks = f"{made} of {progress.budget} picks made"
        if made != progress.kept:
            picks += f" in this period, and {progress.kept} in all"
        picks += f", after {progress.offered:,} elements"
        if progress.elements_left:
            picks += f"; about {progress.elements_left:,.0f} more are needed"
        ending = "The input ended" if self.lines.is_exhausted else "Reading stopped"
        tickets = list(self.live.open_tickets)
        owed = f"Open tickets: {abridged(tickets)}" if tickets else "No ticket is open."
        if expired := sum(ticket.state is State.EXPIRED for ticket in self.live.selections):
            picks += f". {counted(expired, 'ticket')} expired without a label"
        self.warn(f"{ending} with {picks}. {owed}")
        if tickets and self.options.period and not self.options.journal:
            self.warn("Nothing is kept of this run. To give labels later, it needs a --journal.")
        if not progress.left or (self.options.period and not progress.waiting_for):
            return 0
        if missed:
            self.warn(
                f"Error: {counted(missed, 'element')} went by while labels were out. To make the"
                " input wait for labels from elsewhere, give --pause and a --journal."
            )
        elif self.options.journal:
            self.warn("The run is not done. To go on, give the same command more input.")
            return 0
        elif progress.waiting_for:
            self.warn("Error: the next pick needs a label. To give it later, use a --journal.")
        else:
            self.warn("Error: the input is too short. Lower -m or -q, or use a --journal.")
        return _UNSPENT
