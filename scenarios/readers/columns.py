"""The cells of a sheet as numbers, words or times. What could be read two ways is an error."""

import re
import reprlib
import warnings
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from poolstream.agents.errors import InputError
from poolstream.agents.live.clock import LATEST_TIME
from poolstream.scenarios.readers.grid import TEXT
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.readers.spelling import (
    COMPACT_TIME,
    MISSING,
    looks_like_date,
    looks_like_number,
    missing_numbers,
    read_list,
    read_number,
    usual_spellings,
)
from poolstream.scenarios.schema import Content
from poolstream.scenarios.values import first_few

CATEGORICAL_REMEDY = ". Correct it, or give --categorical {!r}"
_SAMPLE = 1000
_VOTERS = 100
"""So many of each column's numbers vote on the decimal mark."""
_WITH_UNIT = re.compile(r"(.*\d)\s?([^\W\d_]{1,4}|°[CF]?)")
_CODE = re.compile(r"[^\W\d_].*\d")
_PLAIN = r"-?(0|[1-9]\d*)([.,]\d+)?"
_THOUSANDS = r"-?[1-9]\d{0,2}[.,]\d{3}"
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d"


class ColumnReader:
    """Readings of a sheet's columns. What the user should know of them gathers in `remarks`.

    Attributes:
        content: Gives what most of a column's cells are.
        floats: Gives its cells that are not missing as floats, with NaN for one that is no number.
    """

    def __init__(self, sheet: Sheet):
        self.sheet = sheet
        self.remarks: list[str] = []
        given = sheet.format.missing
        # Folding only ASCII letters is many times faster, so the other cases are spelled out.
        cases = [""]
        for word in MISSING if given is None else given:
            cases += [word, word.lower(), word.upper(), word.title()]
        self._missing = pc.ascii_lower(pa.array(cases))
        self._missing_numbers = missing_numbers(given)
        # Each of these is asked many times about one column.
        self._filled = cache(self._without_missing_words)
        self.content = cache(self._content)
        self.floats = cache(self._floats)

    def present(self, column: str) -> pd.Series:
        """A column's cells that are not missing."""
        cells = self._filled(column)
        if self._missing_numbers and self.content(column) is Content.NUMBERS:
            return cells.loc[self.floats(column).index]
        return cells

    def numbers(self, column: str, remedy: str = "", *, required: bool = False) -> pd.Series:
        """Floats, with NaN where a cell is missing, unless all are `required`.

        `remedy` ends the error for any other cell.
        """
        values = self.floats(column)
        every_row = self._in_every_row(values.index, values, np.nan)
        is_good = np.isfinite(every_row if required else values)
        if not is_good.all():
            line = is_good.idxmin()
            cell = str(self.sheet.frame[column][line])
            if line in values and not any(map(str.isdigit, cell)):
                remedy += f". If it marks a missing value, give --missing {cell!r:.60}"
            raise InputError(f"{self.sheet.quote(column, line)} is not a finite number{remedy}")
        return every_row

    def words(self, column: str, *, as_written: bool, all_present: bool = False) -> pd.Series:
        """Text, with None where a cell is missing. Spellings of one word become the commonest.

        `as_written` keeps spellings apart, and `all_present` takes no word for a missing value.
        """
        cells = self.sheet.frame[column]
        if not all_present:
            cells = self.present(column)
        codes, found = pd.factorize(cells.astype(TEXT))
        written = found.to_numpy(object)
        spellings = {}
        if not as_written and cells.dtype != "category":
            spellings = usual_spellings(written[np.argsort(-np.bincount(codes), kind="stable")])
        merged = [
            f"{reprlib.repr(odd)} as {reprlib.repr(word)}"
            for odd, word in spellings.items()
            if odd != word
        ]
        if merged:
            shown = first_few(merged, 5)
            self.remarks.append(f"In {column!r}, read {shown}. --categorical keeps them apart.")
        choices = np.array([spellings.get(word, word) for word in written], object)
        return self._in_every_row(cells.index, choices[codes], None)

    def _in_every_row(self, lines: pd.Index, values: Any, filler: Any) -> pd.Series:
        """As `reindex`, which would index the `lines` anew for each column."""
        rows = self.sheet.frame.index
        filled = np.full(len(rows), filler)
        filled[rows.get_indexer(lines)] = values
        return pd.Series(filled, rows, filled.dtype, copy=False)

    def seconds(self, column: str) -> pd.Series:
        """Times as seconds, with NaN where a cell is missing."""
        if self.content(column) is Content.NUMBERS:
            return self._numeric_times(column)
        cells = self.present(column)
        if cells.dtype == object:
            raise InputError(f"{self.sheet.name}: column {column!r} holds lists, and not times")
        if cells.dtype.kind != "M":
            cells = cells.astype(str).astype(object)
        seconds = _as_seconds(cells, format="ISO8601")
        rest = cells[seconds.isna()]
        if len(rest):
            order = self._day_first(column, rest)
            seconds = seconds.fillna(_as_seconds(rest, format="mixed", dayfirst=order))
        self.sheet.refuse(column, seconds.isna(), "is not a time")
        return seconds.reindex(self.sheet.frame.index)

    def _numeric_times(self, column: str) -> pd.Series:
        values = self.numbers(column)
        if values.between(20_000, 80_000).all() and (values % 1 > 0).any():
            first = self.sheet.quote(column, values.index[0])
            raise InputError(f"{first} looks like a spreadsheet's day number; save it as a date")
        while values.min() > LATEST_TIME:
            values = values / 1000
        return values

    def _day_first(self, column: str, cells: pd.Series) -> bool:
        if self.sheet.format.day_first is not None:
            return self.sheet.format.day_first
        parts = cells.str.extract(_DAY_AND_MONTH).dropna().astype(int)
        first = (parts[0] > 12).any()
        second = (parts[1] > 12).any()
        if first == second:
            fault = "could be two dates; give --day-first or --no-day-first"
            self.sheet.refuse(column, parts[0] != parts[1], fault)
        return bool(first)

    def _without_missing_words(self, column: str) -> pd.Series:
        """Only --missing can make a declared category a missing value."""
        cells = self.sheet.frame[column]
        is_missing = cells.isna().to_numpy()
        if is_untyped(cells) or (self.sheet.format.missing and cells.dtype == "category"):
            folded = pc.ascii_lower(pa.array(cells.astype(TEXT)))
            is_missing = is_missing | np.asarray(pc.is_in(folded, self._missing))
        return cells[~is_missing] if is_missing.any() else cells

    def _content(self, column: str) -> Content:
        cells = self._filled(column)
        if cells.empty:
            return Content.EMPTY
        if is_untyped(cells) or cells.dtype.kind in "iu":
            return _written_content(_sample(cells).astype(TEXT))
        if cells.dtype == "category":
            return Content.WORDS
        if cells.dtype == object:
            return Content.LISTS
        if cells.dtype.kind == "M":
            return Content.TIMES
        return Content.NUMBERS

    def _floats(self, column: str) -> pd.Series:
        cells = self._filled(column)
        if cells.dtype.kind in "biuf":
            values = cells.astype(float)
        else:
            typed_in = self._typed_in(column)
            values = self._parse(column, _without_unit(typed_in).astype(TEXT))
            if len(typed_in) < len(cells):
                values = values.combine_first(_cast(cells.drop(typed_in.index)))
        if self._missing_numbers and cells.dtype.kind != "b":
            return values[~values.isin(self._missing_numbers)]
        return values

    def _typed_in(self, column: str) -> pd.Series:
        """Text cells, less those that a workbook holds as numbers and that need no guess."""
        cells = self._filled(column)
        if self.sheet.stored is None:
            return cells
        return cells[~self.sheet.stored[column][cells.index]]

    def _parse(self, column: str, cells: pd.Series) -> pd.Series:
        mark = self.decimal
        if mark is None:
            self._require_one_reading(column, cells)
        with suppress(pa.ArrowInvalid):  # Unless all are plain, each spelling is looked at below.
            if mark != ",":
                return _cast(cells)
            if not cells.str.contains(".", regex=False).any():
                return _cast(cells.str.replace(",", "."))
        codes, written = pd.factorize(cells)
        values = np.array([read_number(cell, mark or ".") for cell in written.tolist()], float)
        return pd.Series(values[codes], cells.index)

    def _require_one_reading(self, column: str, cells: pd.Series) -> None:
        """1.234 is taken as a decimal, unless it stands among whole numbers like 981."""
        if not cells.str.contains("[.,]").any():
            return
        doubtful = cells.str.fullmatch(_THOUSANDS)
        among_whole = cells.str.fullmatch(r"-?\d+")
        if not (among_whole.any() and (doubtful | among_whole).all()):
            doubtful = cells.str.contains(r"\d,\d{3}")
        self.sheet.refuse(column, doubtful, "could be two numbers; give --decimal , or --decimal .")

    @cached_property
    def decimal(self) -> str | None:
        """The given decimal mark, or the one that more of the numbers can only be read with."""
        if self.sheet.format.decimal:
            return self.sheet.format.decimal
        votes = 0
        for column, cells in self.sheet.frame.items():
            if is_untyped(cells) and self.content(column) is Content.NUMBERS:
                sample = _sample(self._typed_in(column))
                telling = sample[sample.str.contains("[.,]") & ~sample.str.fullmatch(_THOUSANDS)]
                for cell in telling.unique()[:_VOTERS]:
                    votes += read_number(cell, ",") is None
                    votes -= read_number(cell, ".") is None
        if votes > 0:
            return "."
        if votes < 0:
            return ","
        return None


def is_untyped(cells: pd.Series) -> bool:
    """Whether a sheet's column is as it was written, with no type of its own."""
    return isinstance(cells.dtype, pd.StringDtype)


def _written_content(sample: pd.Series) -> Content:
    """What most of a sample of untyped cells are."""
    if all(re.fullmatch(COMPACT_TIME, cell) for cell in sample):
        return Content.TIMES
    if sample.str.fullmatch(_PLAIN).all():
        return Content.NUMBERS
    cells = sample.astype(object)
    # Lists of one length are vectors. Others, such as the numbers of tags, stay words.
    sizes = cells.iloc[:50].map(read_list).map(len)
    if sizes[sizes > 1].eq(sizes.median()).sum() >= 0.9 * len(sizes):
        return Content.LISTS
    if cells.map(cache(looks_like_number)).mean() >= 0.5:
        # Whole numbers among many like "KX 5372" are codes too, and not a column with typos.
        has_codes = cells.str.match(_CODE).mean() >= max(0.05, 3 / len(cells))
        if has_codes and cells.str.isdecimal().mean() >= 0.5:
            return Content.WORDS
        return Content.NUMBERS
    if cells.map(cache(looks_like_date)).mean() >= 0.5:
        return Content.TIMES
    return Content.WORDS


def _as_seconds(cells: pd.Series, **options: Any) -> pd.Series:
    """NaN for a cell that is no time. pandas takes a stray "7" for a day of the year 1."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        times = pd.to_datetime(cells, utc=True, errors="coerce", **options)
    elapsed = times - pd.Timestamp("1970", tz="UTC")
    return elapsed.dt.total_seconds().where(times.dt.year > 1)


def _cast(cells: pd.Series) -> pd.Series:
    """Plain numbers as floats. Any other cell raises `ArrowInvalid`."""
    return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(), cells.index)


def spread_sample(cells: pd.Series, size: int) -> pd.Series:
    """At least `size` cells from all along a column, if it has so many."""
    return cells.iloc[:: max(len(cells) // size, 1)]


def _sample(cells: pd.Series) -> pd.Series:
    return _without_unit(spread_sample(cells, _SAMPLE))


def unit_of(cells: pd.Series) -> str:
    """The unit that most cells end with, as in "12 kg". It is empty if there is none."""
    if not is_untyped(cells):
        return ""
    for cell in cells.iloc[:3]:
        match = _WITH_UNIT.fullmatch(cell)
        if match and looks_like_number(match[1]) and cells.str.endswith(match[2]).mean() > 0.8:
            return match[2]
    return ""


def _without_unit(cells: pd.Series) -> pd.Series:
    """Cells in another unit than most stay words."""
    unit = unit_of(cells)
    if not unit:
        return cells
    return cells.str.removesuffix(unit).str.strip()
