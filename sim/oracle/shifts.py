"""When someone is on duty. Time 0 is midnight on a Monday, and every week is the same."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from poolstream.agents.errors import InputError

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_GROUPS = {"weekdays": "mon-fri", "weekends": "sat-sun", "daily": "mon-sun"}
_CLOCK = r"(\d{1,2})(?:[:.]([0-5]\d))?\s*([ap]m)?"
_PART = re.compile(rf"[\s,;]*(?:{_CLOCK}-{_CLOCK}|([a-z]+)(?:-([a-z]+))?)[\s,;]*")
_FORM = "write it like '09:00-17:00' or 'Mon-Fri 09:00-12:00, 13:00-17:00; Sat 10:00-14:00'"


@dataclass(frozen=True)
class Shifts:
    """`spans` are the (start, end) of duty in a week, in seconds and in order.

    >>> nights = Shifts.parse("Mon-Fri 22:00-06:00")
    >>> float(nights.next_on_duty(12 * HOUR) / HOUR), nights.seconds(0, WEEK) / HOUR
    (22.0, 40.0)
    """

    spans: tuple[tuple[float, float], ...] = ((0.0, WEEK),)

    @classmethod
    def parse(cls, written: str | Iterable[str]) -> Self:
        """Hours without days are daily. Hours that end before they start run past midnight."""
        text = written if isinstance(written, str) else "; ".join(map(str, written))
        spans = []
        for start, end in _spans(text):
            spans.append((start, min(end, WEEK)))
            if end > WEEK:
                spans.append((0.0, end - WEEK))
        if not spans:
            raise InputError(f"the shift {text!r} has no hours, so nobody is ever on duty; {_FORM}")
        merged: list[tuple[float, float]] = []
        for start, end in sorted(spans):
            if merged and start < merged[-1][1]:
                day = _DAYS[int(start // DAY)].title()
                raise InputError(f"the shift {text!r} overlaps itself on {day}")
            if merged and start == merged[-1][1]:
                start, _ = merged.pop()
            merged.append((start, end))
        return cls(tuple(merged))

    @property
    def is_always(self) -> bool:
        """Whether there is no time off."""
        return self.spans == Shifts.spans

    def next_on_duty(self, time: Any) -> Any:
        """The first moment of duty from a time on, or from each of an array of times."""
        if self.is_always:
            return time
        starts, ends = np.transpose(self.spans)
        weeks, rest = np.divmod(time, WEEK)
        start = np.append(starts, starts[0] + WEEK)[ends.searchsorted(rest, "right")]
        return np.maximum(weeks * WEEK + start, time)

    def seconds(self, start: float, end: float) -> float:
        """The time on duty between two moments."""
        if self.is_always:
            return end - start
        return self._seconds_by(end) - self._seconds_by(start)

    def between(self, start: float, end: float) -> Iterator[tuple[float, float]]:
        """The stretches of duty between two moments."""
        for week in range(int(start // WEEK), int(end // WEEK) + 1):
            for opens, closes in self.spans:
                first = max(week * WEEK + opens, start)
                last = min(week * WEEK + closes, end)
                if first < last:
                    yield first, last

    def _seconds_by(self, time: float) -> float:
        weeks, rest = divmod(time, WEEK)
        total = 0.0
        for opens, closes in self.spans:
            total += weeks * (closes - opens)
            if opens < rest:
                total += min(rest, closes) - opens
        return total


def _spans(written: str) -> Iterator[tuple[float, float]]:
    """The start and the end of each stretch of duty, from Monday on."""
    text = re.sub(r"\s*(?:[-\u2010-\u2015]|\bto\b)\s*", "-", written.lower()).strip()
    for name, meant in _GROUPS.items():
        text = text.replace(name, meant)
    days: list[int] = []
    lacks_hours = False
    position = 0
    while position < len(text):
        part = _PART.match(text, position)
        if part is None:
            raise InputError(f"the shift {written!r} is not understood; {_FORM}")
        position = part.end()
        *clocks, first, last = part.groups()
        if first:
            if not lacks_hours:
                days = []
            start = _day(first)
            length = (_day(last or first) - start) % 7 + 1
            days += [(start + n) % 7 for n in range(length)]
        else:
            opens, closes = _hours(written, clocks)
            for day in days or range(7):
                yield day * DAY + opens, day * DAY + closes
        lacks_hours = bool(first)
    if lacks_hours:
        raise InputError(f"the shift {written!r} has days with no hours after them; {_FORM}")


def _hours(written: str, clocks: list[Any]) -> tuple[float, float]:
    """When duty opens and closes, from two matches of `_CLOCK`."""
    opens = _seconds(*clocks[:3])
    closes = _seconds(*clocks[3:])
    if opens in (closes, DAY):
        raise InputError(f"the shift {written!r} is empty; a whole day is 00:00-24:00")
    has_bare_hours = not any(clocks[1:3] + clocks[4:])
    if closes < opens <= 12 * HOUR and has_bare_hours:
        raise InputError(f"the shift {written!r} is ambiguous; use the 24-hour clock")
    if closes < opens:
        closes += DAY
    return opens, closes


def _day(word: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(word) > 1 and name.startswith(word):
            return number
    raise InputError(f"{word!r} in a shift is not a day; {_FORM}")


def _seconds(hours: str, minutes: str | None, half: str | None) -> float:
    """The time since midnight. `half` is "am" or "pm", on the 12-hour clock."""
    hour = int(hours)
    if half:
        hour = hour % 12 + 12 * (half == "pm")
    seconds = hour * HOUR + 60 * int(minutes or 0)
    if seconds > DAY or (half and int(hours) > 12):
        raise InputError(f"{hours}:{minutes or '00'}{half or ''} in a shift is not a time of day")
    return seconds
