"""A text file or a sheet as rows of cells, before anything is known about what they mean."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError

_MAX_CELLS = 50_000_000
_MAX_COLUMNS = 100_000
TEXT = pd.StringDtype("pyarrow")
"""The type of a column whose cells are as they were written."""
ROW = pa.list_(pa.large_string())
"""The type of a line's cells."""


@dataclass(frozen=True)
class Grid:
    """Rows of text, which may differ in length.

    Attributes:
        lines: The cells on every line of the file, with the type `ROW`.
        numbers: The lines, counted from 1, that are the grid's rows.
        remarks: Sentences for the user.
        stored: By line and column, whether a workbook holds the cell as a number.
        separator: What stands between the cells of a text file.
    """

    lines: pa.ListArray
    numbers: Array
    remarks: Sequence[str] = ()
    stored: pd.DataFrame | None = None
    separator: str = ""

    @cached_property
    def sizes(self) -> Array:
        """The number of cells in each row."""
        return np.take(np.diff(self.lines.offsets), self.numbers - 1)

    def only(self, wanted: Any) -> "Grid":
        """The grid of the rows that a slice or a mask picks."""
        return replace(self, numbers=self.numbers[wanted])

    def rows(self, wanted: Any = slice(None)) -> dict[int, list[str]]:
        """The cells of the rows that a slice or a mask picks, by line number."""
        numbers = self.numbers[wanted]
        return dict(zip(numbers.tolist(), self.lines.take(numbers - 1).to_pylist(), strict=True))

    def column(self, index: int) -> pd.Series:
        """One cell of each row, by line number. It is empty where the row is too short."""
        cells = self.lines.values.take(pa.array(self._starts + index, mask=self.sizes <= index))
        if cells.null_count:
            cells = cells.fill_null("")
        return pd.Series(pd.arrays.ArrowStringArray(cells), self.numbers, copy=False)

    @cached_property
    def _starts(self) -> Array:
        return np.take(np.asarray(self.lines.offsets, np.int64), self.numbers - 1)


def count_filled(cells: list[str]) -> int:
    """How many of a row's cells hold something."""
    return len(cells) - cells.count("")


def width_of(cells: list[str]) -> int:
    """How many cells a row has, up to the last that holds something."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def require_cells(name: str, rows: int, columns: int = 1) -> None:
    """Refuse the table `name` if it is too large."""
    if rows * columns > _MAX_CELLS:
        raise InputError(f"{name} has more than the limit of {_MAX_CELLS:,} cells")
    if columns > _MAX_COLUMNS:
        raise InputError(f"{name} has more than the limit of {_MAX_COLUMNS:,} columns")


def same_name(first: object, second: object) -> bool:
    """Whether two names of columns or sheets are equal but for letter case and spacing."""
    return _bare(first) == _bare(second)


def _bare(name: object) -> str:
    letters = unicodedata.normalize("NFKC", str(name)).casefold()
    return re.sub(r"[\s_\ufeff\u200b]", "", letters)
