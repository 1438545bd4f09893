"""A live run in a pipe: when to read the next line, when to wait for labels, and when to end."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import cached_property

from poolstream.agents import InputError, Live
from poolstream.agents.errors import Unlike
from poolstream.agents.estimate import Interval
from poolstream.agents.ledger import abridged
from poolstream.agents.live import State
from poolstream.scenarios.live.dispatch import Dispatcher
from poolstream.scenarios.live.label_studio import Courier
from poolstream.scenarios.live.lines import Lines, Survey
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

_LARGEST_BLOCK = 256
IDLE_SECONDS = 0.2
_LAST_CALL_SECONDS = 2.0
"""How long a finished run looks for labels in a pipe that brings elements."""


class Pipe:
    """Feeds the lines of the input to a run's `Dispatcher`.

    A `courier` serves Label Studio, and `working` shows how much of a file has been read.
    """

    def __init__(
        self,
        live: Live,
        lines: Lines,
        dispatcher: Dispatcher,
        options: SelectOptions,
        warn: Callable[[str], None],
        courier: Courier | None,
        working: Working,
    ):
        self._live = live
        self._lines = lines
        self._dispatcher = dispatcher
        self._options = options
        self._warn = warn
        self._courier = courier
        self._working = working
        self._block_size = 1
        self._refused = 0
        self._has_elements = False
        self._has_labels = False
        self._has_questioned_task = False
        self._waited_since: dict[int, float] = {}
        """When the pipe first stood still for each ticket, by the monotonic clock."""

    def run(self) -> int:
        """Go on to the end of the run or of the input, and return the exit status."""
        live = self._live
        missed_before = live.progress.missed
        self._dispatcher.write_open_tickets()
        self._select()
        while self._courier is not None and live.open_tickets and not live.done:
            self._wait_for_labels()
        if live.done:
            self._take_late_labels()
        if self._courier is not None:
            self._refused += self._courier.finish(live)
        self._idle()
        self._question_task()
        if repeats := self._dispatcher.repeats:
            self._warn(f"Ignored {counted(repeats, 'element')} whose id had come before.")
        self._report_quality()
        status = 0
        if live.done:
            self._dispatcher.write_result()
        else:
            status = self._report_unfinished(missed=live.progress.missed - missed_before)
        return REFUSED if self._refused else status

    def _select(self) -> None:
        """Read lines until the run is done, or has no use for more."""
        live = self._live
        catch_up = self._dispatcher.catch_up
        if self._lines.is_file and catch_up.is_in_doubt and not live.done:
            with suppress(InputError):  # Refuse an unclear file before any wait.
                for line in self._lines.first_offers(1):
                    catch_up.require_new(self._dispatcher.parse(line["x"]))
        if self._lines.is_file:
            with self._working("kB") as progress:
                while not (live.done or self._lines.is_exhausted or self._must_pause()):
                    self._take_lines()
                    progress(*self._lines.kilobytes_read())
        while not (live.done or self._lines.is_exhausted):
            if not self._must_pause():
                self._take_lines()
            elif self._is_worth_waiting():
                self._wait_for_labels()
            else:
                return

    def _is_worth_waiting(self) -> bool:
        """Labels from elsewhere need a journal. A file that has given all picks unaided may end."""
        options = self._options
        is_attended = options.pause or self._courier or self._waited_since
        return bool(options.journal and (self._live.progress.left or options.period or is_attended))

    def _must_pause(self) -> bool:
        """Whether reading on would use up elements while the picks wait for labels."""
        options = self._options
        lines = self._lines
        may_pause = lines.is_file if options.pause is None else options.pause
        if not may_pause or self._is_catching_up or not self._live.progress.waiting_for:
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
    def _survey(self) -> Survey:
        owed = [self._live.ticket(number).id for number in self._live.open_tickets]
        return self._lines.survey({str(id) for id in owed if id is not None})

    def _wait_for_labels(self) -> None:
        """Stand still for a moment. The lines' times do too, so tickets expire by the clock."""
        now = time.monotonic()
        tickets = list(self._live.open_tickets)
        if any(ticket not in self._waited_since for ticket in tickets):
            way = f"`poolstream label {self._options.journal} FILE`"
            if self._courier is not None:
                way = "Label Studio"
            self._warn(
                f"Waiting for the labels of tickets {abridged(tickets)}. Give them with {way}."
            )
        for ticket in tickets:
            waited = now - self._waited_since.setdefault(ticket, now)
            if self._options.expiry and waited >= self._options.expiry:
                self._live.expire(ticket)
        time.sleep(IDLE_SECONDS)
        self._idle()

    def _take_late_labels(self) -> None:
        """Read on after the run is done, to the end of any input that may still bring a label.

        A pipe may have no end. It is left, aloud, if elements keep coming, or if it has brought
        nothing else and every ticket has its label.
        """
        lines = self._lines
        done_at = time.monotonic()
        is_announced = False
        while not lines.is_exhausted:
            message = self._take_lines()
            now = time.monotonic()
            if lines.is_file or lines.is_exhausted or self._is_catching_up:
                continue
            if message is None:
                self._dispatcher.write_result()
            elif message.is_answer:
                done_at = now
            if now < done_at + _LAST_CALL_SECONDS:
                continue
            if (message and message.is_element) or not self._expects_labels():
                self._warn(
                    "The run is done, and the rest of the input is not read. No label in it is"
                    " taken: give any to `poolstream label`, or to this command with its --journal."
                )
                return
            if not is_announced:
                self._warn("The run is done. It takes labels and corrections until the input ends.")
                is_announced = True

    def _expects_labels(self) -> bool:
        """Whether a silent input may yet bring a label."""
        if self._has_labels or not self._has_elements:
            return True
        return any(ticket.state in (State.OPEN, State.EXPIRED) for ticket in self._live.selections)

    @property
    def _is_catching_up(self) -> bool:
        return self._dispatcher.catch_up.is_behind

    def _idle(self) -> None:
        self._live.poll()
        self._write_new_picks()

    def _take_lines(self) -> Message | None:
        """Handle the next line and those that can go with it. None if the input is silent."""
        lines = self._lines
        messages = lines.waiting(self._block_size, IDLE_SECONDS)
        if not messages:
            self._idle()
            return None
        lines.take(1)
        used = 1
        try:
            used = self._dispatcher.handle(messages)
            lines.take(used - 1)
            self._write_new_picks()
        except (ValueError, TypeError, OverflowError) as error:
            if self._live.halted:
                raise
            refusal = f"line {lines.origin} refused: {error}"
            if isinstance(error, Unlike) and error.field is not None:
                refusal += ". If it is a category, give --categorical"
            self._warn(refusal)
            self._refused += 1
        self._has_elements |= messages[0].is_element
        self._has_labels |= messages[0].is_answer or any("y" in line for line in messages[:used])
        self._block_size = min(2 * used, _LARGEST_BLOCK)
        return messages[0]

    def _write_new_picks(self) -> None:
        courier = self._courier
        if courier is not None:
            courier.require_sound()
        if not self._dispatcher.write_new_picks():
            return
        if courier is not None:
            courier.wake()
        self._question_task()

    def _question_task(self) -> None:
        """Say once if labels that came after the start look like a quantity."""
        if self._has_questioned_task:
            return
        labels = [y for _, y in self._live.labels]
        if is_task_in_doubt(labels, self._options, self._dispatcher.schema):
            self._has_questioned_task = True
            self._warn(f"Warning: {ASK_FOR_TASK}. A --journal can be resumed with either.")

    def _report_quality(self) -> None:
        quality = self._live.quality
        if not quality.count:
            return
        self._warn(f"Quality: {quality}")
        goal = self._options.precision
        reached = Interval(quality.lower, quality.upper).precision
        if goal and reached > goal:
            self._warn(
                f"Its precision is {reached:.1%}, short of {goal:.1%}. That takes more checks."
            )

    def _report_unfinished(self, missed: int) -> int:
        """Say where the run stands. It has not failed if it can go on, and has wasted no input."""
        progress = self._live.progress
        made = progress.budget - progress.left
        picks = f"{made} of {progress.budget} picks made"
        if made != progress.kept:
            picks += f" in this period, and {progress.kept} in all"
        picks += f", after {progress.offered:,} elements"
        if progress.elements_left:
            use = "expected in this period" if self._options.period else "needed"
            picks += f"; about {progress.elements_left:,.0f} more are {use}"
        ending = "The input ended" if self._lines.is_exhausted else "Reading stopped"
        tickets = list(self._live.open_tickets)
        owed = f"Open tickets: {abridged(tickets)}" if tickets else "No ticket is open."
        self._warn(f"{ending} with {picks}. {owed}")
        if not progress.left or (self._options.period and not progress.waiting_for):
            return 0
        if missed:
            self._warn(
                f"Error: {counted(missed, 'element')} went by while labels were out. To make the"
                " input wait for labels from elsewhere, give --pause and a --journal."
            )
        elif self._options.journal:
            self._warn("The run is not done. To go on, give the same command more input.")
            return 0
        elif progress.waiting_for:
            self._warn("Error: the next pick needs a label. To give it later, use a --journal.")
        else:
            self._warn("Error: the input is too short. Lower -m or -q, or use a --journal.")
        return _UNSPENT
