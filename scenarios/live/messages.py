"""What one line of `select`'s input says."""

import json
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from poolstream.agents import InputError
from poolstream.agents.ledger import Id
from poolstream.agents.live.clock import RECENT_TIME
from poolstream.agents.live.element_type import MAX_DEPTH, require_plain
from poolstream.scenarios.live.options import field_names
from poolstream.scenarios.readers.spelling import BLANK, COMPACT_TIME, read_number
from poolstream.scenarios.readers.times import TIME_OF_DAY, in_named_unit
from poolstream.scenarios.schema import flattened, whole

MAX_LINE_BYTES = 10**7
_SHORT_LINE = 308
"""A line of so many bytes has no room for a number that is too large."""


class Message(dict[str, Any]):
    """A line's JSON object. A blank line, a comment or a line with a `fault` is an empty one."""

    fault: str | None = None

    @classmethod
    def parse(cls, line: bytes) -> "Message":
        """It has a `fault` unless the line is an object that could be stored."""
        try:
            return cls(_content(line))
        except InputError as error:
            message = cls()
            message.fault = str(error)
            return message

    def require_sound(self) -> None:
        """Raise any `fault`."""
        if self.fault is not None:
            raise InputError(self.fault)

    @property
    def is_element(self) -> bool:
        """Whether it offers an element. A label line may repeat the "x" of its ticket."""
        return "x" in self and "ticket" not in self and self.get("correct") is not True

    @property
    def is_answer(self) -> bool:
        """Whether it is meant as a label, a skip or a correction."""
        return not self.is_element and ("ticket" in self or "id" in self)

    @property
    def has_label(self) -> bool:
        """Whether it has a "y" that is not blank."""
        y = self.get("y")
        if isinstance(y, str):
            return y.strip().casefold() not in BLANK
        return y is not None and y == y

    @property
    def id(self) -> Id | None:
        """An id that is neither text nor a whole number goes by its JSON."""
        id = self.get("id")
        if id is None or id == "":
            return None
        return id if type(id) in (str, int) else json.dumps(id, sort_keys=True)

    @property
    def ticket(self) -> Any:
        """The ticket's number, which may be quoted or be written as 1.0."""
        ticket = self["ticket"]
        if isinstance(ticket, str):
            ticket = read_number(ticket.strip(), ".") or ticket
        return whole(ticket)

    def element(self) -> Any:
        """Its "x", unless that is null or a table's header."""
        x = self["x"]
        if x is None:
            raise InputError("the element is null")
        if x and isinstance(x, dict) and list(x) == list(x.values()):
            raise InputError("it is a header, and no element")
        return x

    def seconds(self, field: str | None = None) -> float | None:
        """Its "time", or else that in a field of its element."""
        given = self.get("time")
        if given is None:
            return _seconds_in_field(self["x"], field) if field and self.is_element else None
        if isinstance(given, str) and (seconds := _from_compact(given)) is not None:
            return seconds
        number = _as_number(given)
        return _from_iso(given) if number is None else number

    def is_set(self, key: str) -> bool:
        """Whether a key such as "skip" is true."""
        value = self.get(key)
        if value not in (None, False, True):
            raise InputError(f'"{key}" must be true or false, not {value!r:.60}')
        return bool(value)


def _from_compact(text: str) -> float | None:
    """The Unix time of one such as 202401280538, or None if the text is no such time."""
    if not re.fullmatch(COMPACT_TIME, text):
        return None
    return _from_iso(f"{text[:8]}T{text[8:] or '00'}")


def _from_iso(given: Any) -> float:
    """The Unix time of one that is written in ISO 8601."""
    try:
        moment = datetime.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"time {given!r:.60} is neither seconds nor ISO 8601") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _as_number(given: Any) -> float | None:
    return given if type(given) in (int, float) else read_number(str(given), ".")


def _seconds_in_field(x: Any, name: str) -> float:
    """It is read as a table's column is, as far as one line can show what a number counts."""
    fields = dict(flattened(x)) if isinstance(x, dict) else {}
    name, clock = _fields_of_time(name, tuple(fields))
    given = fields.get(name)
    if given is None:
        raise InputError(f'it has no "time", and its element has none in {name!r}')
    number = _as_number(given)
    if number is None:
        is_bare_date = len(str(given)) == len("2024-01-28")
        if is_bare_date and re.fullmatch(TIME_OF_DAY, str(fields.get(clock))):
            given = f"{given} {fields[clock]}"
        return _from_iso(given)
    seconds = in_named_unit(name, number)
    if seconds is not None:
        return float(seconds)
    for ticks_a_second in (1, 10**3, 10**6, 10**9):
        if RECENT_TIME <= number / ticks_a_second < 10 * RECENT_TIME:  # 202401280538 is none.
            return number / ticks_a_second
    seconds = _from_compact(str(whole(number)))
    if seconds is None:
        raise InputError(
            f'{given!r} in {name!r} has no unit; write it in ISO 8601, or as "time" in seconds'
        )
    return seconds


@lru_cache
def _fields_of_time(name: str, fields: tuple[str, ...]) -> list[str]:
    """How an element spells the field that was named, and one that may have the time of day."""
    return field_names([name, "time"], fields)


def _content(line: bytes) -> dict[str, Any]:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        content = from_json(line)
    except ValueError:  # The standard parser is slower, and also takes half an emoji.
        if line.strip()[:1] in (b"", b"#"):
            return {}
        content = _loads(line)
    if not isinstance(content, dict):
        raise InputError('it must be an object, such as {"x": [0.1, 2.5]}')
    if len(line) > _SHORT_LINE or line.count(b"{") + line.count(b"[") > MAX_DEPTH:
        require_plain(content)
    return content


def _loads(line: bytes) -> Any:
    try:
        return json.loads(line)
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"it is not JSON ({error})") from None
