"""A table with named columns, from a file or a data frame."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.delimited import read_delimited
from poolstream.scenarios.readers.exports import unwrap_label_studio
from poolstream.scenarios.readers.files import File, Kind, opened, parsing
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.grid import Grid, same_name, width_of
from poolstream.scenarios.readers.layout import count_totals, find_table, is_second_header
from poolstream.scenarios.readers.records import read_records
from poolstream.scenarios.readers.typed import TypedTable, read_arff, read_parquet, typed_column
from poolstream.scenarios.readers.workbook import read_workbook
from poolstream.scenarios.values import first_few, suggestion

GRID_KINDS = (Kind.DELIMITED, Kind.WORKBOOK)
COMMA_ADVICE = "A comma ends a cell, so write a number such as 6,5 as 6.5, and put text in quotes"


@dataclass(frozen=True)
class Sheet:
    """A table whose cells are text as it was written, or have types of their own.

    Attributes:
        name: What messages call the table.
        frame: The cells. Its index holds line or row numbers, from 1.
        format: The options that say how to read the cells.
        unit: What the index counts: "line", "row" or "edge".
        remarks: Sentences for the user.
        target: The column of labels, if the file's format says which it is.
        bookkeeping: Columns that an annotation tool added.
        texts: Columns that are known to hold free text.
        stored: For each cell, whether a workbook holds it as a number.
        vectors: Matrices by name, with a row for each of the frame's.
        may_be_shifted: Whether each row has a comma more than the header. The first cells are then
            taken for row names, as R writes them.
    """

    name: str
    frame: pd.DataFrame
    format: Format
    unit: str = "line"
    remarks: Sequence[str] = ()
    target: str | None = None
    bookkeeping: Collection[str] = ()
    texts: Collection[str] = ()
    stored: pd.DataFrame | None = None
    vectors: Mapping[str, Any] = field(default_factory=dict)
    may_be_shifted: bool = False

    def find(self, column: object) -> str:
        """A column, by its name in any letter case or by its number from 1."""
        names: list[str] = list(self.frame.columns)
        if column in names:
            return str(column)
        matches = [name for name in names if same_name(name, column)]
        if len(matches) == 1:
            return matches[0]
        if not matches and str(column).isdecimal():
            if 1 <= int(str(column)) <= len(names):
                return names[int(str(column)) - 1]
            raise InputError(f"{self.name} has columns 1 to {len(names)}, and no column {column}")
        problem = "several columns like" if matches else "no column"
        raise InputError(f"{self.name} has {problem} {column!r}; {suggestion(column, names)}")

    def find_target(self, given: str | None) -> str:
        """The column of labels: the given one, or else the one that the format says."""
        target = given or self.target
        if target is None:
            names = first_few(list(self.frame), 30)
            raise InputError(f"{self.name} needs --target, the column of labels: one of {names}")
        return self.find(target)

    def quote(self, column: str, line: Any) -> str:
        """A cell and its place, for a message."""
        cell = self.frame[column][line]
        if isinstance(cell, np.generic | np.ndarray):
            cell = cell.tolist()
        return f"{self.name}, {self.unit} {line}, column {column!r}: {cell!r:.60}"

    def refuse(self, column: str, is_bad: pd.Series, fault: str) -> None:
        """Raise for the first bad cell of a column, if any. `fault` follows the quoted cell."""
        if is_bad.any():
            raise InputError(f"{self.quote(column, is_bad.idxmax())} {fault}")

    def rows(self, wanted: Any) -> "Sheet":
        """The rows where the mask `wanted` is true."""
        mask = np.asarray(wanted, bool)
        if mask.all():
            return self
        vectors = {name: matrix[np.flatnonzero(mask)] for name, matrix in self.vectors.items()}
        return replace(self, frame=self.frame[mask], vectors=vectors)


def read_sheet(
    data: Any, format: Format, known_column: str | None = None, name: str = "the data frame"
) -> Sheet:
    """The table in `data`, which is a path, a `File`, or a data frame that messages call `name`.

    `known_column` is a column's name, which locates the header.
    """
    data = opened(data)
    if isinstance(data, pd.DataFrame):
        sheet = from_typed(name, TypedTable(data), format, known_column)
    elif not isinstance(data, File):
        raise InputError(f"data must be a path or a data frame, not {type(data)}")
    elif data.kind in GRID_KINDS:
        sheet = from_grid(data.name, read_grid(data, format, known_column), format, known_column)
    else:
        sheet = from_typed(data.name, _read_typed(data, format), format, known_column)
    frame, added = unwrap_label_studio(sheet.frame, known_column)
    return _without_totals(replace(sheet, frame=frame, bookkeeping={*sheet.bookkeeping, *added}))


def read_grid(file: File, format: Format, known_column: str | None = None) -> Grid:
    """The rows of a text table, or of the workbook's sheet that has `known_column` on it."""
    if file.kind is Kind.WORKBOOK:
        return read_workbook(file, format.sheet, known_column)
    return read_delimited(file.name, file.data, format, known_column)


def _read_typed(file: File, format: Format) -> TypedTable:
    with parsing(file.name, file.kind):
        if file.kind is Kind.PARQUET:
            return read_parquet(file)
        if file.kind is Kind.JSON:
            return read_records(file, format.encoding)
        if file.kind is Kind.ARFF:
            return read_arff(file, format.encoding)
    raise InputError(f"{file.name} is {file.kind}, and a table with columns is needed here")


def _without_totals(sheet: Sheet) -> Sheet:
    count = count_totals(sheet.frame)
    if not count:
        return sheet
    shown = ", ".join(map(str, sheet.frame.index[-count:]))
    remark = f"Left out as a total of the rows above: {sheet.unit} {shown}."
    return replace(sheet, frame=sheet.frame.iloc[:-count], remarks=[*sheet.remarks, remark])


def from_grid(
    name: str,
    grid: Grid,
    format: Format,
    known_column: str | None = None,
    skipped: Sequence[int] = (),
) -> Sheet:
    """The table in a grid. `skipped` are lines that the caller already took for comments."""
    header, body, comments = find_table(grid, known_column, format.header)
    if not len(body.numbers):
        raise InputError(f"{name} has a header and 0 rows; if that line is data, give --no-header")
    first, *rest = body.rows(slice(50)).values()
    if header and is_second_header(first, rest):
        raise InputError(
            f"{name} seems to have several header rows, as a survey's export has. Keep the row of"
            f" names, and delete the others from line {body.numbers[0]} to the first row of data"
        )
    names = _column_names(header, body)
    columns = [body.column(index) for index in range(len(names))]
    filled = [index for index, cells in enumerate(columns) if (cells != "").any()]
    # A row may leave out columns at the end that are empty throughout, or add empty cells.
    for number, cells in body.rows(body.sizes != len(names)).items():
        if len(cells) <= max(filled, default=0) or width_of(cells) > len(names):
            advice = "Check its quotes, or give --separator"
            if grid.separator == "," and len(cells) > len(names):
                advice = COMMA_ADVICE
            raise InputError(
                f"{name}, line {number} has {len(cells)} cells, where the table has {len(names)}."
                f" {advice}"
            )
    used = sorted({*filled, *np.flatnonzero(names)})
    distinct = _distinct([names[index] for index in used])
    frame = pd.concat([columns[index] for index in used], axis=1, keys=distinct)
    remarks = list(grid.remarks)
    if lines := sorted([*skipped, *comments]):
        remarks.append(
            f"Lines taken for comments or remarks ({len(lines)}): {first_few(lines, 10)}."
        )
    stored = None
    if grid.stored is not None:
        stored = grid.stored[used].set_axis(distinct, axis=1)
    may_be_shifted = grid.separator == "," and 0 < len(header) < len(names)
    return Sheet(name, frame, format, remarks=remarks, stored=stored, may_be_shifted=may_be_shifted)


def _column_names(header: list[str], body: Grid) -> list[str]:
    """A name for each column, empty where the header gives none."""
    if not header:
        return [""] * mode(body.sizes.tolist())
    # R writes row names, which are all different, in a column that its header leaves out.
    if (body.sizes > len(header)).all() and body.column(0).is_unique:
        unnamed = range(width_of(header), body.sizes.max())
        if any((body.column(index) != "").any() for index in unnamed):
            return ["", *header]
    return header


def _distinct(names: list[str]) -> list[str]:
    """Give each column a name of its own.

    Columns of one name are all numbered. If one kept the bare name, it would be a silent choice.
    """
    names = [" ".join(name.split()) or f"column {i}" for i, name in enumerate(names, 1)]
    copies = Counter(names)
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        if copies[name] > 1:
            seen[name] += 1
            names[index] = f"{name} ({seen[name]})"
    return names


def from_typed(
    name: str, table: TypedTable, format: Format, known_column: str | None = None
) -> Sheet:
    """A frame as a sheet. Its index is kept if it holds times, or is named `known_column`."""
    frame = table.frame
    if frame.empty:
        raise InputError(f"{name} has {len(frame)} rows and {frame.shape[1]} columns")
    if isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.reset_index(allow_duplicates=True, names=frame.index.name or "time")
    elif known_column and any(same_name(n, known_column) for n in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    frame = frame.set_axis(_distinct([str(c) for c in frame.columns]), axis=1)
    frame.index = table.lines or range(1, len(frame) + 1)
    return Sheet(
        name,
        pd.DataFrame({column: typed_column(cells) for column, cells in frame.items()}),
        format,
        unit="line" if table.lines else "row",
        remarks=table.remarks,
        target=table.target,
        bookkeeping=table.bookkeeping,
    )
