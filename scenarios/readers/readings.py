"""Sensor tables: a row for each time, and a column for each site."""

from dataclasses import replace
from typing import Any

import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.columns import ColumnReader
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.roles import unfit
from poolstream.scenarios.readers.sheet import read_sheet
from poolstream.scenarios.schema import Content, LeftOut

_MAX_SITES = 2000
_CALENDAR = ("year", "month", "day", "hour", "minute", "second", "weekday")


def read_readings(data: Any, format: Format) -> tuple[pd.DataFrame, dict[str, LeftOut]]:
    """The readings, oldest first and NaN where missing, and the columns left out with why.

    `data` is a path or a data frame. Remarks for the user are in the frame's `attrs["remarks"]`.
    """
    # Sites are often numbered, so a header cannot be told from a row by its looks.
    sheet = read_sheet(data, replace(format, header=format.header is not False))
    reader = ColumnReader(sheet)
    sites = {}
    left_out = {}
    for name in sheet.frame.columns:
        if name.casefold() in _CALENDAR:
            left_out[name] = LeftOut.DATE_PART
        elif reader.content(name) in (Content.WORDS, Content.LISTS):
            left_out[name] = LeftOut.TEXT
        elif reason := unfit(reader, name):
            left_out[name] = reason
        else:
            sites[name] = reader.numbers(name)
        if len(sites) > _MAX_SITES:
            raise InputError(f"{sheet.name} has more than the limit of {_MAX_SITES:,} sites")
    frame = pd.DataFrame(sites, sheet.frame.index)
    clocks = [name for name in left_out if left_out[name] is LeftOut.TIMESTAMP]
    if clocks:
        times = reader.seconds(clocks[0])
        # A date may repeat if another column gives the time of day.
        is_only_clock = len(clocks) == 1 and LeftOut.DATE_PART not in left_out.values()
        if is_only_clock and times.nunique() <= len(times) / 2:
            raise InputError(
                f"the times in {sheet.name} repeat. It needs one row for each time, and a column"
                " for each site: pivot it first"
            )
        frame = frame.loc[times.sort_values(kind="stable").index]
    if len(sites) < 2:
        raise InputError(f"{sheet.name} needs a column of numbers for each of at least two sites")
    frame = frame.dropna(how="all")
    frame.attrs["remarks"] = list(sheet.remarks)
    return frame, left_out
