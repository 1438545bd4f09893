"""A table with named columns: finding its header, and telling its rows from notes around them."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from poolstream.agents.errors import InputError
from poolstream.scenarios.files.grid import MAX_CELLS, Line, read_grid, same_name
from poolstream.scenarios.files.spelling import MISSING, looks_like_date, looks_like_number
from poolstream.scenarios.files.text import MAX_TABLE_BYTES, checked_path
from poolstream.scenarios.settings import Format
from poolstream.scenarios.values import suggestion

_HEADER_WITHIN = 100


@dataclass(frozen=True)
class Sheet:
    """Cells are text or already typed. The frame's index holds line or row numbers, from 1."""

    name: str
    frame: pd.DataFrame
    format: Format
    unit: str = "line"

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

    def cell(self, column: str, line: Any) -> str:
        """A cell and its place, for a message."""
        return (
            f"{self.name}, {self.unit} {line}, column {column!r}: {self.frame[column][line]!r:.60}"
        )

    def rows(self, wanted: Any) -> "Sheet":
        return replace(self, frame=self.frame[wanted])


def read_sheet(
    data: Any, format: Format, landmark: str | None = None, name: str = "the data frame"
) -> Sheet:
    """From a path or a data frame. `landmark` is a column's name, which locates the header."""
    if isinstance(data, pd.DataFrame):
        return _from_frame(name, data, format)
    if not isinstance(data, str):
        raise InputError(f"data must be a path or a data frame, not {type(data).__name__}")
    if Path(data).suffix.lower() in (".parquet", ".pq"):
        return _from_frame(data, _parquet(checked_path(data, MAX_TABLE_BYTES)), format)
    return from_lines(data, read_grid(data, format, landmark), format, landmark)


def from_lines(name: str, lines: list[Line], format: Format, landmark: str | None = None) -> Sheet:
    width = Counter(line.width for line in lines[-2000:]).most_common(1)[0][0]
    start, header = _header(lines, width, format, landmark)
    body = [line for line in lines[start:] if not _is_note(line, width, header)]
    if not body:
        raise InputError(f"{name} has a header and 0 rows")
    names = header.cells[: header.width] if header else []
    widest = max(line.width for line in body)
    if names and all(len(line.cells) > len(names) for line in body) and width == len(names) + 1:
        # R leaves the row names' column out of the header; a sheet leaves its last cell empty.
        names = ["", *names]
    size = len(names) or max(width, Counter(len(line.cells) for line in body).most_common(1)[0][0])
    for line in body:
        if line.width > size or len(line.cells) < min(size, widest):
            raise InputError(
                f"{name}, line {line.number} has {len(line.cells)} cells, where the table has"
                f" {size}. Check its quotes, or give --separator"
            )
    names += [""] * (size - len(names))
    cells = [
        (line.cells + [""] * size)[:size] if len(line.cells) != size else line.cells
        for line in body
    ]
    frame = pd.DataFrame(cells, [line.number for line in body], dtype=object)
    used = [i for i in range(size) if names[i] or frame[i].any()]
    frame = frame[used].set_axis(_distinct([names[i] for i in used]), axis=1)
    return Sheet(name, frame, format)


def _header(
    lines: list[Line], width: int, format: Format, landmark: str | None
) -> tuple[int, Line | None]:
    """Where the rows start, and the header if there is one."""
    top = lines[:_HEADER_WITHIN]
    if landmark is not None and format.header is not False and not landmark.isdecimal():
        marked = [
            i for i, line in enumerate(top) if any(same_name(c, landmark) for c in line.cells)
        ]
        if marked:
            found = next((i for i in marked if top[i].filled >= width - 1), marked[-1])
            return found + 1, lines[found]
    full = (i for i, line in enumerate(top) if _is_full(line, width))
    first = next(full, 0)
    if (
        width == 1 and format.header is None
    ):  # Titles and header look alike: all precede the values.
        first = max(next((i for i, line in enumerate(top) if _is_value(line.cells[0])), 1) - 1, 0)
    has_header = (
        _names_columns(lines[first], lines[first + 1 :]) if format.header is None else format.header
    )
    return (first + 1, lines[first]) if has_header else (first, None)


def _is_full(line: Line, width: int) -> bool:
    comment = line.cells[0].startswith("#") and line.width != width
    spans = line.filled > width / 2 or (line.filled > 1 and _is_value(line.cells[0]))
    return not comment and len(line.cells) >= width - 1 and (spans or line.filled >= width - 1 > 1)


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _names_columns(first: Line, rest: list[Line]) -> bool:
    """A header has words above numbers or dates, or else nothing that its columns repeat."""
    below = [
        [line.cells[i] for line in rest[:2000] if i < len(line.cells) and line.cells[i]]
        for i in range(len(first.cells))
    ]
    typed = [
        i for i, cells in enumerate(below) if 2 * sum(map(_is_value, cells[:20])) > len(cells[:20])
    ]
    if typed:
        words = (first.cells[i] for i in typed if first.cells[i].casefold() not in MISSING)
        return any(not _is_value(word) for word in words) or (
            0 in typed
            and not first.cells[0]
            and all(cells[1:].count(c) == 0 for c, cells in zip(first.cells, below, strict=True))
        )
    return not any(cell in cells for cell, cells in zip(first.cells, below, strict=True))


def _is_note(line: Line, width: int, header: Line | None) -> bool:
    """A comment, a remark under the table, or the header again where files were joined."""
    if header is not None and line.cells == header.cells:
        return True
    if line.cells[0].startswith("#") and line.cells[0].casefold() not in MISSING:
        return line.cells[0][:2] in ("#", "# ") or line.width != width
    return width > 2 and line.filled == 1 and bool(line.cells[0]) and not _is_value(line.cells[0])


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for number, name in enumerate(names, 1):
        name = " ".join(name.split()) or f"column {number}"
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    for name, count in seen.items():
        if count > 1:  # Neither copy answers to the bare name, which would be a silent choice.
            distinct[distinct.index(name)] = f"{name} (1)"
    return distinct


def _from_frame(name: str, frame: pd.DataFrame, format: Format) -> Sheet:
    if frame.empty:
        raise InputError(f"{name} has {len(frame)} rows and {frame.shape[1]} columns")
    if isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.reset_index(allow_duplicates=True, names=frame.index.name or "time")
    frame = frame.set_axis(_distinct([str(c) for c in frame.columns]), axis=1)
    frame = frame.set_axis(range(1, len(frame) + 1))
    for column, cells in frame.items():
        if cells.dtype.kind not in "biufM":
            frame[column] = (
                cells.astype(object)
                .map(lambda c: str(c).strip())
                .where(cells.notna(), "")
                .astype(object)
            )
    return Sheet(name, frame, format, "row")


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        size = pq.read_metadata(path)
        if size.num_rows * size.num_columns > MAX_CELLS:
            raise InputError(f"{path} has more than the limit of {MAX_CELLS:,} cells")
        return pd.read_parquet(path)
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a readable Parquet file: {error}") from None
