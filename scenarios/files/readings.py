"""Sensor tables: a row for each time, and a column for each site."""

from dataclasses import replace
from typing import Any

import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.files.columns import Columns
from poolstream.scenarios.files.dataset import unfit
from poolstream.scenarios.files.sheet import read_sheet
from poolstream.scenarios.settings import Format

MAX_SITES = 2000


def read_readings(data: Any, format: Format) -> tuple[pd.DataFrame, dict[str, str]]:
    """The readings, oldest first and NaN where missing, and the columns left out with why."""
    # Sites are often numbered, so a header cannot be told from a row by its looks.
    header = True if format.header is None else format.header
    sheet = read_sheet(data, replace(format, header=header))
    if sheet.frame.shape[1] > MAX_SITES:
        raise InputError(f"{sheet.name} has more than the limit of {MAX_SITES:,} sites")
    columns = Columns(sheet)
    sites, left_out = {}, {}
    for number, name in enumerate(sheet.frame.columns):
        kind = columns.kind(name)
        if kind != "number":
            left_out[name] = {"time": "a timestamp"}.get(kind, kind)
        elif number == 0 and (reason := unfit(columns, name)):
            left_out[name] = reason
        else:
            sites[name] = columns.numbers(name)
    if len(sites) < 2:
        raise InputError(f"{sheet.name} needs a column of numbers for each of at least two sites")
    frame = pd.DataFrame(sites)
    clock = next((name for name, why in left_out.items() if why == "a timestamp"), None)
    if clock is not None:
        frame = frame.loc[columns.seconds(clock).sort_values(kind="stable").index]
    return frame.dropna(how="all"), left_out
