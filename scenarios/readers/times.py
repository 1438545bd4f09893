"""Finding the times of a table's rows."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents import InputError
from poolstream.agents.elements import Array
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.schema import Content
from poolstream.scenarios.values import TIME_UNITS
from poolstream.sim.oracle.shifts import DAY

TIME_OF_DAY = r"(?i)([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?([ap]m)?"

EARLIEST_DATE = 1e8
"""Smaller numbers count from the start of a recording."""

SPREAD = "The rows have only dates, so each date's are spread evenly over it."

_UNIX_DAY = 25_569
"""A spreadsheet's number for the day on which Unix time begins."""

_YEAR = 365.25 * DAY
_UNITS = TIME_UNITS | {"ns": 1e-9, "us": 1e-6}
_UNITS |= {"month": _YEAR / 12, "months": _YEAR / 12, "year": _YEAR, "years": _YEAR}
_LONGEST = 3000 * _YEAR
"""Numbers that would give more are in another unit, as Unix times in a column `day` are."""


def seconds_in(reader: ColumnReader, named: str | None, stamps: Iterable[str]) -> pd.Series | None:
    """The times in the column that is `named`, or else in the first of some, if there is any.

    An empty name means none. A column called "time" that has only times of day is added to one of
    dates, if the rows are then in order.
    """
    sheet = reader.sheet
    clocks = [name for name in sheet.frame if name.casefold() == "time" and _is_clock(reader, name)]
    name = named or next(chain((name for name in stamps if name not in clocks), clocks), None)
    if name is None or named == "":
        return None
    name = sheet.find(name)
    seconds = None
    if reader.content(name) is Content.NUMBERS:
        seconds = in_named_unit(name, reader.numbers(name))
    if seconds is None:
        seconds = reader.seconds(name)
    if clocks and not (seconds % DAY).any():
        finer = seconds + reader.seconds(clocks[0]) % DAY
        if finer.is_monotonic_increasing or finer.is_monotonic_decreasing:  # Else it may be a span.
            seconds = finer
    return seconds.rename(name)


def spread_over_dates(times: Array, period: float) -> Array | None:
    """Times of day for rows that have only dates, in periods of whole days. Otherwise None.

    With the clock at midnight, an agent could not tell how much of a period is left. So a date's
    rows come evenly until another date could begin, and stay in their period.
    """
    if period % DAY or (times % DAY).any():
        return None
    step = min(np.diff(np.unique(times)), default=DAY)
    dates = pd.Series(times).groupby(times)
    shares = dates.cumcount() / dates.transform("size")
    return np.asarray(times + shares * np.minimum(step, period - times % period))


def in_named_unit(name: str, values: Any) -> Any:
    """A number, or a column of them, as seconds. None unless the name says what they count."""
    word = _telling_word(name)
    if not word:
        return None
    least = np.min(values)
    most = np.max(values)
    if word in ("date", "day") and 20_000 <= least <= most <= 80_000:
        return (values - _UNIX_DAY) * DAY
    if word == "date" and 1500 <= least <= most <= 2500:
        return values * _YEAR
    if word not in _UNITS:
        return None
    if most * _UNITS[word] < _LONGEST:
        return values * _UNITS[word]
    if most < EARLIEST_DATE:
        raise InputError(f"{most:.0f} is too large for {name!r}; write dates like 2024-01-28")
    return None


@lru_cache
def _telling_word(name: str) -> str:
    """The last word that is a unit, "date" or "time". `day_time` and `time_of_day` have no unit."""
    spaced = re.sub(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    words = re.sub(r" (of|since) \w+", "", spaced).split()
    # A letter is a unit only after a word, and at the end.
    words = [word for word in words if len(word) > 1 or [word] == words[1:][-1:]]
    telling = [word for word in words if word in (*_UNITS, "date", "time")]
    return telling[-1] if telling else ""


def _is_clock(reader: ColumnReader, name: str) -> bool:
    cells = reader.present(name).astype(str)
    return bool(len(cells) and cells.str.fullmatch(TIME_OF_DAY).all())
