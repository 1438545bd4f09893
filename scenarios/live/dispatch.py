"""From messages to calls of a live run, and from its picks to lines of output."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import IO, Any

from poolstream.agents import InputError, Live, PoolstreamError
from poolstream.agents.elements import are_equal
from poolstream.agents.live import State, Ticket
from poolstream.agents.live.recent import REMEMBERED, RecentIds
from poolstream.scenarios.live.messages import Message
from poolstream.scenarios.live.settling import shape_of
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.schema import Schema


class Dispatcher:
    """Gives a run each message, and writes its picks and its result.

    Args:
        input: "restarts", "continues", or None if the user has not said which.
        reads_times: Whether a line's "time" is the run's clock, or else the user's own affair.
        time_field: The element's field that serves if a line has no "time".
        held_labels: Those with which the run last stopped.

    Attributes:
        repeats: How many elements were ignored, since their ids had come before.
        may_restart: Whether the input's first element has yet to show that it continues the run's.
    """

    def __init__(
        self,
        live: Live,
        schema: Schema,
        output: IO[str],
        *,
        input: str | None = None,
        reads_times: bool = False,
        time_field: str | None = None,
        held_labels: Iterable[list[Any]] = (),
    ):
        self.repeats = 0
        self.may_restart = input is None and live.held.stop > 0
        self.schema = schema.with_fields(live.fields)
        self._live = live
        self._output = output
        self._reads_times = reads_times
        self._time_field = time_field
        self._held = OrderedDict((position, Message(y=y)) for position, y in held_labels)
        """The lines of the elements that may still be selected, by position."""
        self._tickets = {ticket.position: ticket.ticket for ticket in live.selections}
        self._to_pass = range(live.held.stop if input == "restarts" else 0)
        """The positions of the elements that the run has had, and that are still to come again."""
        self._passed_ids = RecentIds()
        self._result: Any = None

    @property
    def is_behind(self) -> bool:
        """Whether the next element is one that the run has had."""
        return bool(self._to_pass)

    def handle(self, messages: Sequence[Message]) -> int:
        """Act on the first of some lines, and say how many were used. It raises if that is refused.

        Elements that follow it go along as far as the next pick, as if they had come one by one.
        """
        message = messages[0]
        message.require_sound()
        if message.is_element:
            return self._handle_elements(messages)
        if message.is_answer:
            self._handle_answer(message)
        elif message:
            raise InputError('it needs "x" for an element, or "ticket" and "y" for a label')
        return 1

    def require_new(self, message: Message) -> None:
        """Stop the command if the input's first element is also the run's."""
        x = self._element(message)
        self.may_restart = False
        if are_equal(x, self._live.first_element):
            raise PoolstreamError(
                f"the journal has had {self._live.held.stop:,} elements, and this input begins with"
                " the same one. Give --input restarts to skip them, or --input continues"
            )

    def held_labels(self) -> list[list[Any]]:
        """The position and own "y" of each element that may still be selected."""
        return [[position, line["y"]] for position, line in self._held.items() if line.has_label]

    def write_picks(self) -> bool:
        """Write each new pick, and give it its own line's label. Returns whether there was one.

        On resuming, the picks that still need their labels are written again.
        """
        has_picked = False
        for ticket in self._live.new_picks():
            line = self._held.get(ticket.position, Message())
            pick = {"ticket": ticket.ticket, "position": ticket.position, "x": ticket.x}
            if ticket.id is not None:
                pick["id"] = ticket.id
            if ticket.position in self._tickets:
                if ticket.state is not State.OPEN:
                    continue
                pick["reissued"] = True
            self._tickets[ticket.position] = ticket.ticket
            has_picked = True
            self._write(pick | {key: line[key] for key in ("x", "id") if key in line})
            if line.has_label:
                self._label(ticket, line["y"])
        oldest = self._live.held.start
        while self._held and next(iter(self._held)) < oldest:
            self._held.popitem(last=False)
        return has_picked

    def write_result(self) -> None:
        """Write the last line, unless it stands already."""
        output = [{"x": x, "y": y} for x, y in self._live.output]
        result = plain({"done": True, "output": output, "notes": self._live.notes})
        if result != self._result:
            self._write(result)
        self._result = result

    def _handle_elements(self, messages: Sequence[Message]) -> int:
        """An element that was selected without a label may come again with one."""
        live = self._live
        message = messages[0]
        if self.is_behind:
            ticket = self._pass_over(message)
        elif not self._is_new(message):
            if not live.done:
                self._element(message)  # A bad line is refused, though its id has come before.
                self.repeats += 1
            ticket = live.ticket_with(message.id)
        elif live.done:
            return len(list(takewhile(self._is_new, messages)))
        else:
            return self._offer(messages)
        if ticket is not None and message.has_label:
            self._label(ticket, message["y"])
        return 1

    def _is_new(self, message: Message) -> bool:
        return message.is_element and (message.id is None or not self._live.has_had(message.id))

    def _offer(self, messages: Sequence[Message]) -> int:
        """Offer the first line's element and those that can go with it, and say how many went.

        A bad line waits for its own turn. So does one with a new field, which changes the schema.
        """
        live = self._live
        if self.may_restart:
            self.require_new(messages[0])
        times: list[Any] = [self._time(messages[0])]
        xs = [self._element(messages[0])]
        names = {*self.schema.columns, *self.schema.left_out}
        with suppress(InputError):
            for message in messages[1:]:
                if not message.is_element:
                    break
                time = self._time(message)
                x = self._element(message)
                if (time is None) != (times[0] is None):
                    break
                if isinstance(x, dict) and not names.issuperset(x):
                    break
                xs.append(x)
                times.append(time)
        ids = [message.id for message in messages[: len(xs)]]
        position = live.held.stop
        fields = live.fields
        used = live.offer_until_pick(xs, ids=ids, times=None if times[0] is None else times)
        held = live.held
        for place in range(max(min(held.start, held.stop - 1), position), held.stop):
            self._held[place] = messages[place - position]
        if live.fields is not fields:
            self.schema = self.schema.with_fields(live.fields)
        return used

    def _element(self, message: Message) -> Any:
        """A line's element as the schema reads it. A field that it lacks stays as it first came."""
        x = message.element()
        shape = self.schema.shape
        if shape is not None and shape_of(x) != shape:
            raise InputError(f"this element is {shape_of(x)}, and the stream's are each {shape}")
        return self.schema.parse(x)

    def _pass_over(self, message: Message) -> Ticket | None:
        """Count an element as the run once did. Return its ticket, if that has no label."""
        self._time(message)  # A line that was refused for its time took no position.
        x = self._element(message)
        position = self._to_pass[0]
        earlier = self._live.ticket_with(message.id)
        if message.id is not None and message.id in self._passed_ids:
            return None
        if earlier and earlier.position < position:
            return None
        self._live.vet(x)
        self._passed_ids.add(position, [message.id])
        self._passed_ids.forget(before=position - REMEMBERED)
        self._to_pass = self._to_pass[1:]
        if position >= self._live.held.start:
            self._held[position] = message
        if position not in self._tickets:
            return None
        ticket = self._live.ticket(self._tickets[position])
        return None if ticket.answered else ticket

    def _handle_answer(self, message: Message) -> None:
        live = self._live
        time = self._time(message)
        if "ticket" in message:
            ticket = live.ticket(message.ticket)
        elif message.id is not None and message.keys() & {"y", "skip"}:
            ticket = live.ticket(live.ticket_of(message.id))
        else:
            raise InputError('it needs "x" for an element, or "y" for a label')
        if message.is_set("skip"):
            if message.has_label:
                raise InputError('it has both "skip" and a "y"')
            was_skipped = any(answer.state is State.SKIPPED for answer in ticket.answers)
            if not (was_skipped or (ticket.answered and self.is_behind)):
                live.skip(ticket.ticket, time=time)
        elif message.has_label:
            self._label(ticket, message["y"], time, corrects=message.is_set("correct"))
        else:
            raise InputError('a label needs a "y" that is not blank; "skip": true goes on without')

    def _label(
        self, ticket: Ticket, y: Any, time: float | None = None, *, corrects: bool = False
    ) -> None:
        """A label that the ticket has had is a harmless second delivery."""
        live = self._live
        y = self.schema.with_labels(label for _, label in live.labels).parse_label(y)
        has_had = any(answer.y == y for answer in ticket.answers)
        if has_had and (self.is_behind or not corrects):
            return
        if corrects and ticket.answered:
            live.correct(ticket.ticket, y, time=time)
        else:
            live.respond(ticket.ticket, y, time=time)

    def _time(self, message: Message) -> float | None:
        if not self._reads_times:
            return None
        return self._live.checked_time(message.seconds(self._time_field))

    def _write(self, line: Mapping[str, Any]) -> None:
        self._output.write(json.dumps(plain(line), allow_nan=False) + "\n")
        self._output.flush()
