"""The times at which a table's rows came, for a replay."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from poolstream.agents import InputError
from poolstream.agents.elements import Array
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.settings import Settings
from poolstream.sim.oracle.shifts import DAY, WEEK

_THURSDAY = 3 * DAY
"""Unix time begins on one."""

_EARLIEST_DATE = 1e8
"""Smaller times count from the start of a recording."""


class Recording(NamedTuple):
    """A column of times.

    Attributes:
        name: The column's.
        times: Each row's, in seconds from the first.
        start: The first row's, in seconds from midnight on a Monday.
    """

    name: str
    times: Array
    start: float

    @property
    def rate(self) -> float:
        """The mean rows a second."""
        return float(len(self.times) / max(self.times[-1], 1e-9))

    @property
    def about(self) -> str:
        """What users are told."""
        hours = self.times[-1] / 3600
        return f"Rows arrive at the times in {self.name!r}, over {hours:,.4g} hours."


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
    start = (first + _THURSDAY if first > _EARLIEST_DATE else first) % WEEK
    return Recording(name, (seconds - first).to_numpy(), start)


def order_in_time(seconds: pd.Series, *, may_sort: bool) -> Array | None:
    """The rows' places with the oldest first, or None if they are to stay as they are."""
    if seconds.is_monotonic_increasing:
        return None
    if seconds.is_monotonic_decreasing:
        return np.arange(len(seconds))[::-1]
    return seconds.to_numpy().argsort(kind="stable") if may_sort else None


def follows_clock(settings: Settings) -> bool:
    """Whether the time of the week matters to a run."""
    return bool(settings.period or any("shift" in entry for entry in settings.staff or ()))
