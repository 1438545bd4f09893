"""The sheet of an .xlsx workbook that holds the table, as openpyxl reads it."""

import io
import re
import warnings
from itertools import chain, islice
from typing import Any

import pandas as pd
import pyarrow as pa

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.files import File, parsing, require_small_archive
from poolstream.scenarios.readers.grid import ROW, Grid, require_cells, same_name, width_of
from poolstream.scenarios.readers.text import require_size
from poolstream.scenarios.values import suggestion

_LAST_ROW = 1_048_576
_ESCAPED = re.compile(r"(_x00[01][\dA-F]_)+\n?")
"""How Excel writes a control character, which is nearly always the first half of a line break."""
_Values = dict[int, list[Any]]
"""The values in a sheet's rows, by row number. Empty rows, and the ends of rows, are left off."""


def read_workbook(file: File, sheet: str | None, known_column: str | None) -> Grid:
    """The sheet named `sheet`, or else the one with a cell that says `known_column`."""
    with parsing(file.name, file.kind), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About styles and extensions.
        require_small_archive(file)
        pages = _open(file, formulas=False)
        titles = [title for title in pages if sheet is None or same_name(title, sheet)]
        if not titles:
            raise InputError(f"{file.name} has no sheet {sheet!r}; {suggestion(sheet, pages)}")
        valueless: set[tuple[str, str]] = set()
        tables = {title: _read_values(file.name, pages[title], valueless) for title in titles}
        title = _choose(file.name, tables, known_column)
        if valueless:  # Only a second reading tells which of these cells are formulas.
            for cell in chain.from_iterable(_open(file, formulas=True)[title].rows):
                if cell.data_type == "f" and (title, cell.coordinate) in valueless:
                    raise InputError(
                        f"{file.name}, cell {cell.coordinate} is a formula with no stored value."
                        " Open the workbook in a spreadsheet program, and save it"
                    )
    return _grid(file.name, tables[title])


def _open(file: File, *, formulas: bool) -> dict[str, Any]:
    """The sheets by title. Their cells give either formulas or the values stored for them."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(file.data), read_only=True, data_only=not formulas)
    for page in book.worksheets:
        page.reset_dimensions()  # Some programs record wrong ones.
    return {page.title: page for page in book.worksheets}


def _read_values(name: str, page: Any, valueless: set[tuple[str, str]]) -> _Values:
    """A sheet's values. Cells that are stored without one are added to `valueless`."""
    from openpyxl.cell.read_only import EMPTY_CELL

    rows = {}
    visited = 0
    letters = 0
    for number, cells in enumerate(page.rows, 1):
        if number > _LAST_ROW:
            raise InputError(f"{name} has a row past a sheet's limit of {_LAST_ROW:,} rows")
        for cell in cells:
            if cell is not EMPTY_CELL and cell.value is None and cell.data_type == "n":
                valueless.add((page.title, cell.coordinate))
        texts = [_text(cell.value) for cell in cells]
        if width := width_of(texts):
            rows[number] = [cell.value for cell in cells[:width]]
        visited += len(cells)
        letters += sum(map(len, texts))
        require_cells(name, visited)
        require_size(f"{name}, unpacked,", letters)
    return rows


def _choose(name: str, tables: dict[str, _Values], known_column: str | None) -> str:
    """The title of the only sheet that names the column, or else that has more than a few rows."""
    filled = [title for title in tables if tables[title]]
    if not filled:
        raise InputError(f"{name} is empty")
    naming = []
    for title in filled:
        top = chain.from_iterable(islice(tables[title].values(), 50))
        if known_column and any(same_name(_text(value), known_column) for value in top):
            naming.append(title)
    titles = naming or [title for title in filled if len(tables[title]) > 5] or filled
    if len(titles) > 1:
        raise InputError(f"{name} has data on the sheets {titles}; choose one with --sheet")
    return titles[0]


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return _ESCAPED.sub("\n", str(value)).strip()


def _grid(name: str, rows: _Values) -> Grid:
    require_cells(name, len(rows), max(map(len, rows.values())))
    values = pd.DataFrame(rows.values(), list(rows), dtype=object)
    lines: list[list[str]] = [[]] * max(rows)
    for number, row in zip(rows, values.to_numpy(), strict=True):
        lines[number - 1] = list(map(_text, row))
    stored = values.map(lambda value: type(value) in (int, float))
    return Grid(pa.array(lines, ROW), values.index.to_numpy(), stored=stored)
