"""A live run in a pipe: elements and labels come in as JSON Lines, and selections go out."""

import json
import time
from collections import OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any

from poolstream.agents import InputError, Live
from poolstream.agents.elements import as_array, identities
from poolstream.agents.errors import PoolstreamError, Unlike
from poolstream.agents.ledger import Id, abridged
from poolstream.agents.live import State, Ticket
from poolstream.agents.live.recent import REMEMBERED, RecentIds
from poolstream.scenarios.live.label_studio import Desk
from poolstream.scenarios.live.lines import Lines, is_answer, is_element, message_of
from poolstream.scenarios.live.values import as_label, distinct, is_blank, plain, typed
from poolstream.scenarios.readers.spelling import read_number
from poolstream.scenarios.values import counted

REFUSED = 2
"""The exit status if a line or a label was refused."""
UNSPENT = 3
"""The exit status if the input was used up, and picks are left that it should have given."""

_IDLE_SECONDS = 0.2
_LAST_CALL_SECONDS = 2.0
"""How long a finished run looks for labels in a pipe that brings elements."""

Message = dict[str, Any]


@dataclass(frozen=True)
class Reading:
    """How to take the input.

    `resumed` is "restarts" if it begins again with elements that the journal has had. With `pause`,
    no line is read while picks wait for labels; None leaves that to the kind of input. The rest
    are the run's own settings.
    """

    resumed: str | None = None
    pause: bool | None = None
    categorical: Sequence[str] = ()
    is_regression: bool = False
    journal: str | None = None
    hold: float = 0
    period: float | None = None
    expire: float | None = None


class Pipe:
    """Gives a run the lines of the input, and writes its selections and its result."""

    def __init__(
        self,
        live: Live,
        lines: Lines,
        output: IO[str],
        warn: Callable[[str], None],
        reading: Reading,
        desk: Desk | None = None,
    ):
        self._live = live
        self._lines = lines
        self._output = output
        self._warn = warn
        self._reading = reading
        self._desk = desk
        self._resumed = reading.resumed
        self._before = live.progress.offered
        self._read = self._repeats = self._refused = 0
        self._read_ids = RecentIds()
        self._unanswered = {s.position: s.ticket for s in live.selections if not s.answered}
        self._issued = len(live.selections)
        self._held: OrderedDict[int, Message] = OrderedDict()
        """The lines of the elements that may still be selected, by position."""
        self._waited_since: dict[int, float] = {}
        """When the pipe first stood still for each ticket, by the monotonic clock."""
        self._has_elements = self._has_labels = False
        self._result: Message | None = None

    def run(self) -> int:
        """Go on to the end of the run or of the input, and return the exit status."""
        live = self._live
        missed_before = live.progress.missed
        for ticket in live.open_tickets:
            self._emit(live.ticket(ticket), {"reissued": True})
        self._select()
        while self._desk is not None and live.open_tickets and not live.done:
            self._wait_for_labels()
        if live.done:
            self._take_late_labels()
        if self._desk is not None:
            self._refused += self._desk.finish(live)
        self._idle()
        if self._repeats:
            self._warn(f"Ignored {counted(self._repeats, 'element')} whose id had come before.")
        status = 0
        if live.done:
            self._write_result()
        else:
            status = self._report_unfinished(missed=live.progress.missed - missed_before)
        return REFUSED if self._refused else status

    def _select(self) -> None:
        """Read lines until the run is done, or has no use for more."""
        live = self._live
        if self._lines.is_file and self._before and self._resumed is None and not live.done:
            first = self._lines.first_element()  # Refuse an unclear file before any wait.
            self._guess(typed(first, live.fields, self._reading.categorical))
        while not (live.done or self._lines.is_exhausted):
            if not self._must_pause():
                self._take_line()
            elif self._is_worth_waiting():
                self._wait_for_labels()
            else:
                return

    def _is_worth_waiting(self) -> bool:
        """Labels from elsewhere need a journal. A file that has given all picks unaided may end."""
        reading = self._reading
        is_attended = reading.pause or self._desk or self._waited_since
        return bool(reading.journal and (self._live.progress.left or reading.period or is_attended))

    def _must_pause(self) -> bool:
        """Whether reading on would use up elements while the picks wait for labels."""
        reading = self._reading
        lines = self._lines
        may_pause = lines.is_file if reading.pause is None else reading.pause
        if not may_pause or self._is_catching_up or not self._live.progress.waiting_for:
            return False
        if not lines.is_file:
            return True
        if lines.number < lines.survey.last_answer:
            return False
        if reading.pause:
            return True
        # If no label is to come from elsewhere, the file's own times move the run on.
        is_replay = lines.survey.has_own_labels or not reading.journal
        if is_replay and (reading.expire or reading.period):
            return False
        return lines.number < lines.survey.last_element

    def _wait_for_labels(self) -> None:
        """Stand still for a moment. The lines' times do too, so tickets expire by the clock."""
        live = self._live
        now = time.monotonic()
        tickets = list(live.open_tickets)
        if any(ticket not in self._waited_since for ticket in tickets):
            way = f"`poolstream label {self._reading.journal} FILE`"
            if self._desk is not None:
                way = "Label Studio"
            self._warn(
                f"Waiting for the labels of tickets {abridged(tickets)}. Give them with {way}."
            )
        for ticket in tickets:
            waited = now - self._waited_since.setdefault(ticket, now)
            if self._reading.expire and waited >= self._reading.expire:
                live.expire(ticket)
        time.sleep(_IDLE_SECONDS)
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
            message = self._take_line()
            now = time.monotonic()
            if lines.is_file or lines.is_exhausted or self._is_catching_up:
                continue
            if message is not None and is_answer(message):
                done_at = now
            if message is None:
                self._write_result()
            if now < done_at + _LAST_CALL_SECONDS:
                continue
            if is_element(message or {}) or not self._expects_labels():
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
        return self._resumed == "restarts" and self._read < self._before

    def _idle(self) -> None:
        self._live.poll()
        self._emit_new()

    def _take_line(self) -> Message | None:
        """Handle the next line, and return it. None if the input is silent."""
        line = self._lines.next(_IDLE_SECONDS)
        if line is None:
            self._idle()
            return None
        message = {}
        try:
            message = message_of(line)
            self._handle(message)
            self._emit_new()
        except (ValueError, TypeError, OverflowError) as error:
            if self._live.halted:
                raise
            is_mixed = isinstance(error, Unlike) and error.field is not None
            remedy = ". If it is a category, give --categorical" if is_mixed else ""
            self._warn(f"line {self._lines.number} refused: {error}{remedy}")
            self._refused += 1
        return message

    def _handle(self, message: Message) -> None:
        self._has_labels |= "y" in message or is_answer(message)
        if is_element(message):
            self._has_elements = True
            if self._is_catching_up or not self._live.done:
                self._element(message)
            else:
                self._take_own_label(self._position_of(_id(message)), message)
        elif is_answer(message):
            self._handle_answer(message)
        elif message:
            raise InputError('it needs "x" for an element, or "ticket" and "y" for a label')

    def _element(self, message: Message) -> None:
        live, id, at = self._live, _id(message), self._time(message)
        # One line, which may be a header, must not turn every later quoted number into text.
        taken = self._read if self._is_catching_up else live.held.stop
        x = typed(message["x"], live.fields if taken > 1 else {}, self._reading.categorical)
        if x is None:
            raise InputError("the element is null")
        if self._before and self._resumed is None:
            self._resumed = self._guess(x)
        if self._is_catching_up:
            position = self._pass_over(x, id)
        else:
            position = live.held.stop
            live.offer(x, id=id, time=at)
            if live.held.stop > position:
                self._held[position] = message
            else:
                position = self._position_of(id)
                if not live.done:  # A label from elsewhere may have ended the run meanwhile.
                    self._repeats += 1
        self._take_own_label(position, message)
        if position is not None and position >= live.held.start:
            self._held[position] = message

    def _take_own_label(self, position: int | None, message: Message) -> None:
        """An element that was selected without a label may come again with one."""
        if position in self._unanswered and not is_blank(message.get("y")):
            self._label(self._live.ticket(self._unanswered.pop(position)), message["y"])

    def _pass_over(self, x: Any, id: Id | None) -> int | None:
        """Count a line as it was counted the first time, when it may have taken no position."""
        first = self._position_of(id)
        if id is not None and (id in self._read_ids or (first is not None and first < self._read)):
            return None
        self._live.vet(x)
        if id is not None:
            self._read_ids.add(self._read, [id])
            self._read_ids.forget(self._read - REMEMBERED)
        self._read += 1
        return self._read - 1

    def _position_of(self, id: Id | None) -> int | None:
        try:
            return None if id is None else self._live.ticket(self._live.ticket_of(id)).position
        except InputError:
            return None

    def _guess(self, x: Any) -> str:
        first = self._live.first_element
        if first is None or x is None:
            return "continues"
        if identities(as_array([x])) == identities(as_array([first])):
            raise _Ambiguous(
                f"the journal has had {self._before:,} elements, and this input begins with the"
                " same one. Give --input restarts to skip them, or --input continues"
            )
        return "continues"

    def _handle_answer(self, message: Message) -> None:
        live, at = self._live, self._time(message)
        if "ticket" in message:
            ticket = live.ticket(_number(message["ticket"]))
        elif (id := _id(message)) is not None and message.keys() & {"y", "skip"}:
            ticket = live.ticket(live.ticket_of(id))
        else:
            raise InputError('it needs "x" for an element, or "y" for a label')
        if _is_set(message, "skip"):
            if not is_blank(message.get("y")):
                raise InputError('it has both "skip" and a "y"')
            was_skipped = any(answer.state is State.SKIPPED for answer in ticket.answers)
            if not (was_skipped or (ticket.answered and self._is_catching_up)):
                live.skip(ticket.ticket, time=at)
        elif is_blank(message.get("y")):
            raise InputError('a label needs a "y" that is not blank; "skip": true goes on without')
        else:
            self._label(ticket, message["y"], at, corrects=_is_set(message, "correct"))

    def _label(
        self, ticket: Ticket, y: Any, at: float | None = None, *, corrects: bool = False
    ) -> None:
        """A label that the ticket has had is a harmless second delivery."""
        live, is_regression = self._live, self._reading.is_regression
        if isinstance(y, str):
            classes = distinct([label for _, label in live.labels])
            if is_regression or (classes and not isinstance(classes[0], str)):
                y = as_label(y, classes, is_regression=is_regression)
        has_had = any(answer.y == y for answer in ticket.answers)
        if has_had and (self._is_catching_up or not corrects):
            return
        if corrects and ticket.answered:
            live.correct(ticket.ticket, y, time=at)
        else:
            live.respond(ticket.ticket, y, time=at)

    def _time(self, message: Message) -> float | None:
        reading = self._reading
        if not (reading.hold or reading.period or reading.expire):
            return None  # A line's "time" is then the user's own affair.
        given = message.get("time")
        if given is None or (isinstance(given, int | float) and not isinstance(given, bool)):
            seconds = given
        elif (seconds := read_number(str(given), ".")) is None:
            try:
                moment = datetime.fromisoformat(str(given))
            except ValueError:
                raise InputError(f"time {given!r:.60} is neither seconds nor ISO 8601") from None
            seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        return self._live.checked_time(seconds)

    def _emit_new(self) -> None:
        """With a hold, any line may lead to picks of earlier elements, and so may their labels."""
        live = self._live
        if self._desk is not None and self._desk.failure is not None:
            raise self._desk.failure
        while new := live.selections_after(self._issued):
            self._issued += 1
            line = self._held.get(new[0].position, {})
            self._emit(new[0], {key: line[key] for key in ("x", "id") if key in line})
            if self._desk is not None:
                self._desk.wake()
            if is_blank(line.get("y")):
                self._unanswered[new[0].position] = new[0].ticket
            else:
                self._label(new[0], line["y"])
        oldest = live.held.start
        while self._held and next(iter(self._held)) < oldest:
            self._held.popitem(last=False)

    def _write_result(self) -> None:
        """Write the last line, unless it stands already."""
        output = [{"x": x, "y": y} for x, y in self._live.output]
        result = plain({"done": True, "output": output, "notes": self._live.notes})
        if result != self._result:
            self._write(result)
        self._result = result

    def _report_unfinished(self, missed: int) -> int:
        """Say where the run stands. It has not failed if it can go on, and has wasted no input."""
        progress = self._live.progress
        journal = self._reading.journal
        made = progress.budget - progress.left
        picks = f"{made} of {progress.budget} picks made"
        if made != progress.kept:
            picks += f" in this period, and {progress.kept} in all"
        picks += f", after {progress.offered:,} elements"
        if progress.elements_left:
            picks += f"; about {progress.elements_left:,.0f} more are needed"
        ending = "The input ended" if self._lines.is_exhausted else "Reading stopped"
        self._warn(
            f"{ending} with {picks}. Open tickets: {abridged(list(self._live.open_tickets))}"
        )
        if not progress.left or (self._reading.period and not progress.waiting_for):
            return 0
        if missed:
            self._warn(
                f"Error: {counted(missed, 'element')} went by while labels were out. To make the"
                " input wait for labels from elsewhere, give --pause and a --journal."
            )
        elif journal:
            self._warn("The run is not done. To go on, give the same command more input.")
            return 0
        elif progress.waiting_for:
            self._warn("Error: the next pick needs a label. To give it later, use a --journal.")
        else:
            self._warn("Error: the input is too short. Lower -m or -q, or use a --journal.")
        return UNSPENT

    def _emit(self, ticket: Ticket, extra: Message) -> None:
        id = {} if ticket.id is None else {"id": ticket.id}
        line = {"ticket": ticket.ticket, "position": ticket.position, "x": ticket.x, **id, **extra}
        self._write(line)

    def _write(self, message: Message) -> None:
        self._output.write(json.dumps(plain(message), allow_nan=False) + "\n")
        self._output.flush()


class _Ambiguous(PoolstreamError):
    """The input may or may not repeat what the journal has had. This stops the command."""


def _id(message: Message) -> Id | None:
    """An id that is neither text nor a whole number goes by its JSON."""
    id = message.get("id")
    if id is None or id == "":
        return None
    return id if type(id) in (str, int) else json.dumps(id, sort_keys=True)


def _number(ticket: Any) -> Any:
    number = read_number(ticket.strip(), ".") if isinstance(ticket, str) else ticket
    return int(number) if isinstance(number, float) and number.is_integer() else ticket


def _is_set(message: Message, key: str) -> bool:
    value = message.get(key)
    if value not in (None, False, True):
        raise InputError(f'"{key}" must be true or false, not {value!r:.60}')
    return bool(value)
