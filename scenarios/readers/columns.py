"""The cells of a sheet as numbers, words or times. What could be read two ways is an error."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.grid import TEXT
from poolstream.scenarios.readers.sheet import Sheet
from poolstream.scenarios.readers.spelling import (
    MISSING,
    gist,
    looks_like_date,
    looks_like_number,
    read_number,
)
from poolstream.scenarios.schema import Content
from poolstream.scenarios.values import first_few

CATEGORICAL_REMEDY = ". Correct it, or give --categorical {!r}"
_SAMPLE = 1000
_WITH_UNIT = re.compile(r"(.*\d)\s?([^\W\d_]{1,4}|°[CF]?)")
_CODE = re.compile(r"[^\W\d_].*\d")
_PLAIN = r"-?(0|[1-9]\d*)([.,]\d+)?"
_THOUSANDS = r"-?[1-9]\d{0,2}[.,]\d{3}"
_DAY_AND_MONTH = r"^(\d\d?)[-/.](\d\d?)[-/.]\d\d"


class ColumnReader:
    """Readings of a sheet's columns. What the user should know of them gathers in `remarks`."""

    def __init__(self, sheet: Sheet):
        self.sheet = sheet
        self.remarks: list[str] = []
        given = sheet.format.missing
        words = MISSING if given is None else {"", *given}
        # Folding only ASCII letters is many times faster, so the other cases are spelled out.
        cases = []
        for word in words:
            cases += [word, word.lower(), word.upper(), word.title()]
        self._missing = pc.ascii_lower(pa.array(cases, pa.large_string()))
        self._absent: dict[str, Array] = {}
        self._present: dict[str, pd.Series] = {}
        self._contents: dict[str, Content] = {}
        self._numbers: dict[str, pd.Series] = {}

    def absent(self, column: str) -> Array:
        """For each row, whether its cell is missing."""
        if column not in self._absent:
            cells = self.sheet.frame[column]
            if is_untyped(cells):
                absent = self._spelled_missing(cells)
            elif self.sheet.format.missing and isinstance(cells.dtype, pd.CategoricalDtype):
                absent = cells.isna() | self._spelled_missing(cells.astype(str).astype(TEXT))
            else:
                absent = cells.isna()
            self._absent[column] = np.asarray(absent, bool)
        return self._absent[column]

    def present(self, column: str) -> pd.Series:
        """The cells that are not missing."""
        if column not in self._present:
            cells, absent = self.sheet.frame[column], self.absent(column)
            self._present[column] = cells[~absent] if absent.any() else cells
        return self._present[column]

    def content(self, column: str) -> Content:
        """What most of the column's cells are."""
        if column not in self._contents:
            self._contents[column] = _content(self.present(column))
        return self._contents[column]

    def unit(self, column: str) -> str:
        """What follows a column's numbers, such as "kg". It is empty if nothing does."""
        cells = self.present(column)
        return _unit(cells) if is_untyped(cells) else ""

    def floats(self, column: str) -> pd.Series:
        """The cells that are not missing, as floats. One that is no number is NaN."""
        if column not in self._numbers:
            self._numbers[column] = self._floats(column)
        return self._numbers[column]

    def numbers(self, column: str, remedy: str = "") -> pd.Series:
        """Floats, with NaN where a cell is missing. `remedy` ends the error for any other cell."""
        values = self.floats(column)
        bad = values.index[~np.isfinite(values.to_numpy())]
        if len(bad):
            cell = str(self.sheet.frame[column][bad[0]])
            if not any(map(str.isdigit, cell)):
                remedy += f". If it marks a missing value, give --missing {cell!r:.60}"
            raise InputError(f"{self.sheet.quote(column, bad[0])} is not a finite number{remedy}")
        return values.reindex(self.sheet.frame.index)

    def words(self, column: str, *, as_written: bool, all_present: bool = False) -> pd.Series:
        """Text, with None where a cell is missing. Spellings of one word become the commonest.

        `as_written` keeps spellings apart, and `all_present` takes no word for a missing value.
        """
        cells = self.sheet.frame[column] if all_present else self.present(column)
        as_written = as_written or isinstance(cells.dtype, pd.CategoricalDtype)
        codes, found = pd.factorize(cells if is_untyped(cells) else cells.astype(str))
        written = found.to_numpy(object)
        usual: dict[str, str] = {}
        spellings = {}
        for word in written[np.argsort(-np.bincount(codes), kind="stable")]:
            spellings[word] = word if as_written else usual.setdefault(gist(word), word)
        merged = [f"{odd!r:.30} as {word!r:.30}" for odd, word in spellings.items() if odd != word]
        if merged:
            shown = first_few(merged, 5)
            self.remarks.append(f"In {column!r}, read {shown}. --categorical keeps them apart.")
        # The last choice stands for a missing cell.
        choices = np.array([spellings[word] for word in written] + [None], object)
        chosen = np.full(len(self.sheet.frame), len(written))
        if all_present:
            chosen[:] = codes
        else:
            chosen[~self.absent(column)] = codes
        return pd.Series(choices[chosen], self.sheet.frame.index, object, copy=False)

    def seconds(self, column: str) -> pd.Series:
        """Times as seconds, with NaN where a cell is missing."""
        if self.content(column) is Content.NUMBERS:
            return self._numeric_times(column)
        cells = self.present(column)
        if cells.dtype.kind != "M":
            cells = cells.astype(str).astype(object)
        times = pd.to_datetime(cells, utc=True, format="ISO8601", errors="coerce")
        if times.isna().any():
            rest = cells[times.isna()]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                order = self._day_first(column, rest)
                more = pd.to_datetime(
                    rest, utc=True, format="mixed", dayfirst=order, errors="coerce"
                )
            times = pd.concat([times.dropna(), more]) if times.notna().any() else more
        if times.isna().any():
            raise InputError(f"{self.sheet.quote(column, times.isna().idxmax())} is not a time")
        elapsed = times - pd.Timestamp(0, tz="UTC")
        return elapsed.dt.total_seconds().reindex(self.sheet.frame.index)

    def _numeric_times(self, column: str) -> pd.Series:
        values = self.numbers(column)
        if values.between(20_000, 80_000).all() and (values % 1 > 0).any():
            first = self.sheet.quote(column, values.index[0])
            raise InputError(f"{first} looks like a spreadsheet's day number; save it as a date")
        return values / 1000 if values.min() > 1e11 else values

    def _day_first(self, column: str, cells: pd.Series) -> bool:
        if self.sheet.format.day_first is not None:
            return self.sheet.format.day_first
        parts = cells.str.extract(_DAY_AND_MONTH).dropna().astype(int)
        first = (parts[0] > 12).any()
        second = (parts[1] > 12).any()
        if first == second and (parts[0] != parts[1]).any():
            example = self.sheet.quote(column, parts.index[parts[0] != parts[1]][0])
            raise InputError(f"{example} could be two dates; give --day-first or --no-day-first")
        return bool(first)

    def _spelled_missing(self, cells: pd.Series) -> Array:
        return np.asarray(pc.is_in(pc.ascii_lower(pa.array(cells)), self._missing))

    def _floats(self, column: str) -> pd.Series:
        cells = self.present(column)
        if cells.dtype.kind in "biuf":
            return cells.astype(float)
        if not is_untyped(cells):
            return self._parse(column, cells.astype(str).astype(TEXT))
        typed_in = self._typed_in(column)
        values = self._parse(column, _without_unit(typed_in))
        if len(typed_in) == len(cells):
            return values
        return pd.concat([values, _cast(cells.drop(typed_in.index))]).reindex(cells.index)

    def _typed_in(self, column: str) -> pd.Series:
        """Text cells, less those that a workbook holds as numbers and that need no guess."""
        cells = self.present(column)
        stored = self.sheet.stored
        return cells if stored is None else cells[~stored[column][cells.index]]

    def _parse(self, column: str, cells: pd.Series) -> pd.Series:
        mark = self.decimal
        if mark is None:
            self._require_one_reading(column, cells)
        with suppress(pa.ArrowInvalid):  # Unless all are plain, each spelling is looked at below.
            if mark != ",":
                return _cast(cells)
            return _cast(_with_points(cells))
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
        if doubtful.any():
            example = self.sheet.quote(column, doubtful.idxmax())
            raise InputError(f"{example} could be two numbers; give --decimal , or --decimal .")

    @cached_property
    def decimal(self) -> str | None:
        """The given decimal mark, or the one that more of the numbers can only be read with."""
        if self.sheet.format.decimal:
            return self.sheet.format.decimal
        votes = 0
        for column, cells in self.sheet.frame.items():
            if not is_untyped(cells):
                continue
            sample = _sample(self._typed_in(column)).drop_duplicates()
            if sample.str.fullmatch(_PLAIN).all():
                marks = "".join(sample[~sample.str.fullmatch(_THOUSANDS)].tolist())
                votes += marks.count(".") - marks.count(",")
            elif 2 * sum(map(looks_like_number, sample.tolist())) >= len(sample):
                for cell in sample.tolist():
                    votes += read_number(cell, ",") is None
                    votes -= read_number(cell, ".") is None
        if not votes:
            return None
        return "." if votes > 0 else ","


def is_untyped(cells: pd.Series) -> bool:
    """Whether a sheet's column is as it was written, with no type of its own."""
    return isinstance(cells.dtype, pd.StringDtype)


def _content(cells: pd.Series) -> Content:
    if cells.empty:
        return Content.EMPTY
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return Content.WORDS
    if cells.dtype == object:
        return Content.LISTS
    if not is_untyped(cells):
        return Content.TIMES if cells.dtype.kind == "M" else Content.NUMBERS
    sample = _sample(cells)
    if sample.str.fullmatch(_PLAIN).all():
        return Content.NUMBERS
    counts = Counter(sample.tolist())

    def share(test: Callable[[str], object]) -> float:
        return sum(count for cell, count in counts.items() if test(cell)) / len(sample)

    if share(looks_like_number) >= 0.5:
        # Whole numbers among many like "KX 5372" are codes too, and not a column with typos.
        coded = share(_CODE.match) >= max(0.05, 3 / len(sample)) and share(str.isdecimal) >= 0.5
        return Content.WORDS if coded else Content.NUMBERS
    return Content.TIMES if share(looks_like_date) >= 0.5 else Content.WORDS


def _with_points(cells: pd.Series) -> pd.Series:
    """Make commas points. A point between thousands becomes a space, which fails to cast."""
    return cells.str.replace(".", " ", regex=False).str.replace(",", ".", regex=False)


def _cast(cells: pd.Series) -> pd.Series:
    return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(), cells.index)


def spread_sample(cells: pd.Series, size: int) -> pd.Series:
    """At least `size` cells from all along a column, if it has so many."""
    return cells.iloc[:: max(len(cells) // size, 1)]


def _sample(cells: pd.Series) -> pd.Series:
    return _without_unit(spread_sample(cells, _SAMPLE))


def _unit(cells: pd.Series) -> str:
    """A unit that most cells end with, as in "12 kg"."""
    for cell in cells.iloc[:3]:
        match = _WITH_UNIT.fullmatch(cell)
        if match and looks_like_number(match[1]) and cells.str.endswith(match[2]).mean() > 0.8:
            return match[2]
    return ""


def _without_unit(cells: pd.Series) -> pd.Series:
    """Cells in another unit than most stay words."""
    unit = _unit(cells)
    return cells.str.removesuffix(unit).str.strip() if unit else cells
