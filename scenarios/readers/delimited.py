"""Text tables, such as CSV and TSV: finding the separator, and catching stray quotes.

Arrow splits text whose quotes hide nothing, and Python's `csv` parses the rest. Unlike
`pandas.read_csv`, both tell a short row from one with empty cells, and which line each row is on.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, tee
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.grid import ROW, Grid, count_filled, require_cells
from poolstream.scenarios.readers.text import MAX_TABLE_BYTES, MEGABYTE, decode
from poolstream.scenarios.values import first_few

_SEPARATORS = "\t;|, "
_NO_SEPARATOR = "\x1f"
_NAMED_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_QUOTED = re.compile(r'"(?<!\w")[^"]*"(?!\w)')
"""Quoted text, which neither begins nor ends inside a word."""
_SAMPLE_LINES = 300
_MOST_TITLES = 4


def read_delimited(name: str, data: bytes, format: Format, known_column: str | None) -> Grid:
    """The rows that hold something, of the file `name` whose content is `data`."""
    text, remarks = decode(name, data, format.encoding)
    sample = _sample(text)
    separator = _separator(sample, format, known_column)
    sizes = _sizes(sample, separator)
    size = max(sizes, key=lambda size: (sizes[size], size), default=1)
    require_cells(name, rows=1, columns=size)
    if separator == " ":
        text = text.replace("\t", " ")
    elif separator == "\t" and all(count_filled(line.split("\t")) <= size for line in sample):
        text = _without_padding(text, size)
    lines = _split_all(name, text, separator)
    if lines is None:
        require_cells(name, text.count("\n"))
        stray: list[int] = []
        head = "".join(sample)
        is_spaced = 2 * head.count(separator + " ") > head.count(separator)
        lines = _collect(name, _parse(name, text, separator, size, stray, is_spaced=is_spaced))
        if stray:
            remarks.append(f"Unmatched quotes were read as text, from line {first_few(stray, 10)}.")
    lines = pa.ListArray.from_arrays(lines.offsets, pc.utf8_trim_whitespace(lines.values))
    cell_starts = np.frombuffer(lines.values.buffers()[1], np.int64)
    letters = np.diff(cell_starts[lines.offsets])
    grid = Grid(lines, np.flatnonzero(letters) + 1, remarks, separator=separator)
    if not len(grid.numbers):
        raise InputError(f"{name} is empty")
    require_cells(name, len(grid.numbers), int(grid.sizes.max()))
    return grid


def _without_padding(text: str, size: int) -> str:
    """Several tabs are one separator in a line that has `size` cells besides its empty ones."""

    def squeeze(line: re.Match[str]) -> str:
        filled = list(filter(None, line[0].split("\t")))
        return "\t".join(filled) if len(filled) == size else line[0]

    return re.sub(r"(?m)^.*\t\t.*", squeeze, text) if "\t\t" in text else text


def _split_all(name: str, text: str, separator: str) -> pa.ListArray | None:
    """The cells on each line. None unless each pair of quotes just surrounds one of those cells."""
    first_quoted = "".join(_QUOTED.findall(text[:MEGABYTE]))
    if separator == " " or separator in first_quoted:
        return None
    require_cells(name, text.count(separator) + text.count("\n"))
    whole = pa.array([text], pa.large_string())
    lines = pc.split_pattern(pc.split_pattern(whole, "\n").values, separator)
    if '"' not in text:
        return lines
    cells = pc.ascii_trim_whitespace(lines.values)
    has_both = pc.and_(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))
    if 2 * has_both.true_count != text.count('"') or pc.equal(cells, '"').true_count:
        return None
    return pa.ListArray.from_arrays(lines.offsets, pc.ascii_trim(cells, '"'))


def _sample(text: str) -> list[str]:
    """The first lines, with a letter in place of quoted text, which may hold separators."""
    masked = _QUOTED.sub("x", text[: 4 * MEGABYTE].lstrip("\n"), count=100_000)
    return masked.split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]


def _separator(sample: list[str], format: Format, known_column: str | None) -> str:
    """Unless given, the one that gives the most lines the same number of cells, more than one."""
    if format.separator is not None:
        given = _NAMED_SEPARATORS.get(format.separator.lower(), format.separator)
        if len(given) != 1 or given in '"\r\n':
            raise InputError(f"separator: {given!r} is not one character, tab or space")
        return given
    best = _NO_SEPARATOR
    headings = [cell for cell in sample[0].split(",")[1:] if cell.isidentifier()]
    if known_column in headings:  # A header shows its commas, even if no row agrees with it.
        best = ","
    most = 0
    for separator in _SEPARATORS:
        sizes = _sizes(sample, separator)
        agreeing = max((count for size, count in sizes.items() if size > 1), default=0)
        needed = max((sizes.total() - _MOST_TITLES) / 2, min(sizes.total(), 2))
        # Those late in the list also stand inside cells, so they must do clearly better to win.
        if separator != format.decimal and agreeing >= needed and agreeing > 1.5 * most:
            best = separator
            most = agreeing
    return _NO_SEPARATOR if best == " " and _is_column_of_texts(sample) else best


def _is_column_of_texts(sample: list[str]) -> bool:
    """Whether one word heads lines of words, which may well be equally many in each."""
    heading, *lines = sample
    with_digits = sum(any(map(str.isdigit, line)) for line in lines)
    return heading.strip().isidentifier() and with_digits < len(lines) / 2


def _sizes(sample: list[str], separator: str) -> Counter[int]:
    """How many lines have each number of cells, leaving out empty lines and comments."""
    filled = [line for line in sample if line.replace(separator, "").strip()]
    plain = [line for line in filled if not line.lstrip().startswith("#")]
    return Counter(len(_split(line, separator)) for line in plain or filled)


def _split(line: str, separator: str) -> list[str]:
    """A line's cells, with any quotes taken as text."""
    if separator == " ":
        return re.split("[ \t]+", line.strip())
    return line.split(separator)


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    csv.field_size_limit(MAX_TABLE_BYTES)
    if separator == " ":
        lines = map(str.strip, lines)
    ended = (line + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)


def _parse(
    name: str, text: str, separator: str, size: int, stray: list[int], *, is_spaced: bool
) -> Iterator[list[str]]:
    """The cells on each line. A row that spans several lines has them all on its first.

    Most rows have `size` cells. A stray quote joins lines that each look like a row. They are read
    one by one, and the number of the first is added to `stray`. `is_spaced` says that spaces
    follow the file's separators.
    """
    # With an empty line added, a quote that is never closed joins lines even on the last one.
    source = io.TextIOWrapper(io.BytesIO(text.encode() + b"\n\n"), "utf-8")
    lines, copies = tee(line.removesuffix("\n") for line in source)
    reader = _reader(lines, separator)
    start = 0
    for cells in reader:
        joined = list(islice(copies, reader.line_num - start))
        if len(joined) == 1:
            yield cells
        elif _has_stray_quote(f"{name}, line {start + 1}", joined, separator, size, is_spaced):
            stray.append(start + 1)
            for line in joined:
                if _is_well_quoted([line], separator):
                    yield next(_reader([line], separator))
                else:
                    yield _split(line, separator)
        else:
            yield cells
            yield from [[]] * (len(joined) - 1)
        start = reader.line_num


def _has_stray_quote(
    place: str, joined: list[str], separator: str, size: int, is_spaced: bool
) -> bool:
    """Whether lines that a quote joined are rows of their own. Where that is unclear, refuse."""
    like_rows = [len(_split(line, separator)) == size or not line for line in joined]
    closed = _is_well_quoted(joined, separator)
    if all(like_rows) and (separator == "\t" or not closed):
        return True
    inner = "\n".join(joined[1:-1])
    swallowed = inner.count(separator)
    if not is_spaced:  # Then a comma with a space after it is punctuation.
        swallowed -= inner.count(separator + " ")
    if not closed or (all(like_rows[1:-1]) and swallowed >= 4):
        raise InputError(f"{place}: a stray quote swallows the rows below")
    return False


def _is_well_quoted(lines: list[str], separator: str) -> bool:
    try:
        list(_reader([line.rstrip(" ") for line in lines], separator, strict=True))
    except csv.Error:
        return False
    return True


def _collect(name: str, lines: Iterator[list[str]]) -> pa.ListArray:
    """Convert a few lines at a time, since Python's strings take many times the room of Arrow's."""
    parts = []
    cells = 0
    while batch := list(islice(lines, 200)):
        cells += sum(map(len, batch))
        require_cells(name, cells)
        parts.append(pa.array(batch, ROW))
    return pa.concat_arrays(parts)
