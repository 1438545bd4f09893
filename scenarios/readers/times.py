"""Finding the times of a table's rows."""

from collections.abc import Iterable
from itertools import chain

import pandas as pd

from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.sim.oracle.shifts import DAY

_TIME_OF_DAY = r"(?i)([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)? ?([ap]m)?"

EARLIEST_DATE = 1e8
"""Smaller numbers count from the start of a recording."""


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
    seconds = reader.seconds(name)
    if clocks and not (seconds % DAY).any():
        finer = seconds + reader.seconds(clocks[0]) % DAY
        if finer.is_monotonic_increasing or finer.is_monotonic_decreasing:  # Else it may be a span.
            seconds = finer
    return seconds.rename(name)


def _is_clock(reader: ColumnReader, name: str) -> bool:
    cells = reader.present(name).astype(str)
    return bool(len(cells) and cells.str.fullmatch(_TIME_OF_DAY).all())
