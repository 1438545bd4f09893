"""A replay of a table: its options, and the times at which the rows came."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents import InputError
from poolstream.agents.elements import Array
from poolstream.scenarios import values as v
from poolstream.scenarios.options import Options, option
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.readers.times import EARLIEST_DATE, SPREAD, seconds_in, spread_over_dates
from poolstream.scenarios.report.wording import time
from poolstream.scenarios.schema import Content
from poolstream.scenarios.settings import Settings
from poolstream.sim.oracle.shifts import DAY, WEEK

_THURSDAY = 3 * DAY
"""Unix time begins on one."""


@dataclass(frozen=True, eq=False)
class ReplayOptions(Options):
    """Whether a table is streamed as it was recorded, and by which of its columns."""

    replay: bool = option(False, v.flag, "Stream each row once, in file order. Not i.i.d.")
    time_column: str | None = option(
        None, v.text, "A replay's timestamps, if not the first found; '' for none."
    )

    def times_in(self, reader: ColumnReader, stamps: Iterable[str]) -> pd.Series | None:
        """Each row's time in a replay, in seconds. `stamps` are the likely columns."""
        if self.time_column and not self.replay:
            raise InputError("time_column is for a replay; add replay")
        return seconds_in(reader, self.time_column, stamps) if self.replay else None

    def order_by(self, seconds: pd.Series) -> Array | None:
        """The rows' places with the oldest first, or None if they are to stay as they are.

        Rows in no order are sorted only by a column that the user has named.
        """
        if seconds.is_monotonic_increasing:
            return None
        if seconds.is_monotonic_decreasing:
            return np.arange(len(seconds))[::-1]
        return seconds.to_numpy().argsort(kind="stable") if self.time_column else None


@dataclass(frozen=True)
class Recording:
    """A column of times.

    Attributes:
        name: The column's.
        times: Each row's, in seconds from the first.
        start: The first row's, in seconds from midnight on a Monday, in its own time zone.
        is_spread: Whether the column has only dates, and the times of day are made up.
    """

    name: str
    times: Array
    start: float
    is_spread: bool = False

    def for_periods(self, period: float | None) -> "Recording":
        """With the times that `select` would give its rows."""
        spread = spread_over_dates(self.clock, period) if period else None
        return self if spread is None else replace(self, times=spread - self.start, is_spread=True)

    @property
    def rate(self) -> float:
        """The mean rows a second."""
        return float(len(self.times) / max(self.times[-1], 1e-9))

    @cached_property
    def clock(self) -> Array:
        """Each row's time, in seconds from that Monday."""
        return self.start + self.times

    @property
    def about(self) -> str:
        """What users are told."""
        text = f"Rows arrive at the times in {self.name!r}, over {time(self.times[-1])}."
        return f"{text} {SPREAD}" if self.is_spread else text

    @cached_property
    def is_timetable(self) -> bool:
        """Whether nearly all gaps have one of three lengths, as with weekdays or months."""
        shares = pd.Series(np.diff(self.times).round(3)).value_counts(normalize=True)
        return bool(shares.head(3).sum() >= 0.95)


def recording_of(sheet: Sheet, seconds: pd.Series) -> Recording:
    """Check a column of a sheet, which must be in order and have no gaps."""
    name = str(seconds.name)
    bad = seconds.isna() | (seconds.diff() < 0)
    if bad.any():
        line = bad.idxmax()
        fault = "is earlier than the row before. To sort by it, give --time-column"
        if np.isnan(seconds[line]):
            fault = "is missing"
        raise InputError(f"{sheet.quote(name, line)} {fault}")
    first = float(seconds.iloc[0])
    start = first
    if first > EARLIEST_DATE or ColumnReader(sheet).content(name) is Content.TIMES:
        start += _THURSDAY + _ahead_of_utc(sheet.frame[name][seconds.index[0]])
    return Recording(name, (seconds - first).to_numpy(), start % WEEK)


def _ahead_of_utc(cell: Any) -> float:
    """The seconds by which the clock that wrote a time was ahead, if the time says so."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # On the day's place.
        moment = pd.to_datetime(cell, errors="coerce")
    return float(moment.utcoffset().total_seconds()) if moment.tzinfo else 0.0


def follows_clock(settings: Settings) -> bool:
    """Whether the time of the week matters to a run."""
    return bool(settings.period) or has_shifts(settings)


def has_shifts(settings: Settings) -> bool:
    """Whether any of the staff are not always on duty."""
    return any("shift" in entry for entry in settings.staff or ())
