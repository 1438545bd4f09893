"""From messages to calls of a live run, and from its picks to lines of output."""

import json
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any

from poolstream.agents import InputError, Live
from poolstream.agents.live import State, Ticket
from poolstream.scenarios.live.catching_up import CatchUp, ticket_with_id
from poolstream.scenarios.live.messages import Message
from poolstream.scenarios.live.settling import shape_of
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.schema import Schema


class Dispatcher:
    """Gives a run each message, and writes its picks and its result.

    Args:
        input: "restarts", "continues", or None if the user has not said which.
        reads_times: Whether a line's "time" is the run's clock, or else the user's own affair.

    Attributes:
        repeats: How many elements were ignored, since their ids had come before.
    """

    def __init__(
        self,
        live: Live,
        schema: Schema,
        output: IO[str],
        *,
        input: str | None = None,
        reads_times: bool = False,
    ):
        self.repeats = 0
        self.catch_up = CatchUp(live, input)
        self._live = live
        self.schema = schema.with_fields(live.fields)
        self._output = output
        self._reads_times = reads_times
        self._fields = live.fields
        self._held: OrderedDict[int, Message] = OrderedDict()
        """The lines of the elements that may still be selected, by position."""
        self._by_position: dict[int, Ticket] = {}
        """An index of the run's own tickets, for an input that restarts."""
        self._result: Any = None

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

    def parse(self, x: Any) -> Any:
        """An element as the schema reads it. A field that it lacks stays as it first came."""
        shape = self.schema.shape
        if shape is not None and shape_of(x) != shape:
            raise InputError(f"this element is {shape_of(x)}, and the stream's are each {shape}")
        return self.schema.parse(x)

    def held_labels(self) -> list[list[Any]]:
        """The position and own "y" of each element that may still be selected."""
        return [[position, line["y"]] for position, line in self._held.items() if line.has_label]

    def restore_held_labels(self, labels: Iterable[list[Any]]) -> None:
        """Take the `held_labels` with which the run last stopped."""
        for position, y in labels:
            self._held[position] = Message(y=y)

    def write_open_tickets(self) -> None:
        """On resuming, write again each pick that still needs its label."""
        for ticket in self._live.new_picks():
            if ticket.state is State.OPEN:
                self._write_pick(ticket, {"reissued": True})
                if ticket.position in self._held:
                    self._label(ticket, self._held[ticket.position]["y"])

    def write_new_picks(self) -> bool:
        """Write each pick, and give it its own line's label. Returns whether there was one."""
        has_picked = False
        for ticket in self._live.new_picks():
            has_picked = True
            line = self._held.get(ticket.position, Message())
            self._write_pick(ticket, {key: line[key] for key in ("x", "id") if key in line})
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
        if self.catch_up.is_behind:
            ticket = self._pass_over(message)
        elif new := self._new_elements(messages):
            return len(new) if live.done else self._offer(new)
        else:
            if not live.done:
                self._elements([message])  # A bad line is refused, though its id has come before.
                self.repeats += 1
            ticket = ticket_with_id(live, message.id)
        if ticket is not None and message.has_label:
            self._label(ticket, message["y"])
        return 1

    def _new_elements(self, messages: Sequence[Message]) -> list[Message]:
        """The first lines, as far as each offers an element whose id has not come before."""
        new = []
        ids = set()
        for message in messages:
            id = message.id
            if id is not None:
                if str(id) in ids or self._live.has_had(id):
                    break
                ids.add(str(id))
            if not message.is_element:
                break
            new.append(message)
        return new

    def _offer(self, messages: list[Message]) -> int:
        """Returns how many lines were used."""
        live = self._live
        xs, times = self._elements(messages)
        ids = [message.id for message in messages[: len(xs)]]
        position = live.held.stop
        used = live.offer_until_pick(xs, ids=ids, times=times)
        held = live.held
        for place in range(max(min(held.start, held.stop - 1), position), held.stop):
            self._held[place] = messages[place - position]
        if live.fields is not self._fields:
            self._fields = live.fields
            self.schema = self.schema.with_fields(self._fields)
        return used

    def _elements(self, messages: list[Message]) -> tuple[list[Any], list[float] | None]:
        """The first element and those that can go with it, and their times if they have any.

        A bad line waits for its own turn. So does one with a new field, which changes the schema.
        """
        first_time = self._time(messages[0])
        xs = [self.parse(messages[0].element())]
        if self.catch_up.is_in_doubt:
            self.catch_up.require_new(xs[0])
        times: list[Any] = [first_time]
        fields = {*self.schema.columns, *self.schema.left_out}
        with suppress(InputError):
            for message in messages[1:]:
                time = self._time(message)
                x = self.parse(message.element())
                if (time is None) != (first_time is None):
                    break
                if isinstance(x, dict) and not fields.issuperset(x):
                    break
                xs.append(x)
                times.append(time)
        return xs, None if first_time is None else times

    def _pass_over(self, message: Message) -> Ticket | None:
        """Returns the element's ticket, if that has no label."""
        self._time(message)  # A line that was refused for its time took no position.
        position = self.catch_up.pass_over(self.parse(message.element()), message.id)
        if position is None:
            return None
        if position >= self._live.held.start:
            self._held[position] = message
        for new in self._live.selections_after(len(self._by_position)):
            self._by_position[new.position] = new
        if position not in self._by_position:
            return None
        ticket = self._live.ticket(self._by_position[position].ticket)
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
            if not (was_skipped or (ticket.answered and self.catch_up.is_behind)):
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
        if has_had and (self.catch_up.is_behind or not corrects):
            return
        if corrects and ticket.answered:
            live.correct(ticket.ticket, y, time=time)
        else:
            live.respond(ticket.ticket, y, time=time)

    def _time(self, message: Message) -> float | None:
        return self._live.checked_time(message.seconds()) if self._reads_times else None

    def _write_pick(self, ticket: Ticket, more: Mapping[str, Any]) -> None:
        line = {"ticket": ticket.ticket, "position": ticket.position, "x": ticket.x}
        if ticket.id is not None:
            line["id"] = ticket.id
        self._write({**line, **more})

    def _write(self, line: Mapping[str, Any]) -> None:
        self._output.write(json.dumps(plain(line), allow_nan=False) + "\n")
        self._output.flush()
