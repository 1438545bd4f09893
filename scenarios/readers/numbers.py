"""The input of `poolstream estimate`: numbers from a file, one of its columns, or a pipe."""

import io
import os
import sys
from collections.abc import Iterator

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.spelling import MISSING, read_number
from poolstream.scenarios.readers.text import MAX_TABLE_BYTES, require_size

_TRUTHS = {"true": 1.0, "false": 0.0}
_LONGEST_LINE = 10**7


def stream_numbers(format: Format) -> Iterator[tuple[int, float]]:
    """(line, value) pairs as standard input brings them: one a line, or all on one line."""
    encoding = format.encoding or "utf-8-sig"
    try:
        pipe = io.TextIOWrapper(sys.stdin.buffer, encoding, errors="replace")
    except LookupError:
        raise InputError(f"encoding: {encoding!r} is not known; try utf-8 or cp1252") from None
    first_width = 0
    may_be_heading = True
    for number, line in enumerate(iter(lambda: pipe.readline(_LONGEST_LINE), ""), 1):
        if len(line) == _LONGEST_LINE:
            raise InputError(f"line {number} is longer than {_LONGEST_LINE:,} characters")
        words = [word.rstrip(";,").strip('"') for word in line.partition("#")[0].split()]
        if not words:
            continue
        if may_be_heading and _is_heading(words[0]):
            # A title has several words. One word is the header, and further ones are bad values.
            may_be_heading = len(words) > 1
            print(f"Line {number}, {line.strip()!r:.60}, was taken for a heading.", file=sys.stderr)
            continue
        may_be_heading = False
        if first_width and max(first_width, len(words)) > 1:
            raise InputError(f"line {number}: the input has several columns; give --column")
        first_width = len(words)
        for word in words:
            yield number, _value(word, format.decimal, number)


def _is_heading(word: str) -> bool:
    return word[:1].isalpha() and word.casefold() not in {*MISSING, *_TRUTHS, "inf", "infinity"}


def _value(word: str, decimal: str | None, line: int) -> float:
    if decimal is None and "," in word and word[:1].isdigit():
        raise InputError(f"line {line}: {word!r:.60} has a comma; give --decimal or --column")
    value = _TRUTHS.get(word.casefold(), read_number(word, decimal or "."))
    if value is None:
        raise InputError(f"line {line}: {word!r:.60} is not a finite number")
    return value


def read_numbers(
    path: str | None, column: str | None, format: Format
) -> Iterator[tuple[int, float]]:
    """(line, value) pairs from the whole of a file, or else of standard input."""
    # These load pandas, which a pipe of plain numbers starts faster without.
    from poolstream.scenarios.readers.columns import ColumnReader
    from poolstream.scenarios.readers.files import File, Kind
    from poolstream.scenarios.readers.sheet import read_sheet

    if path is None and column is None:
        require_size("the input", os.fstat(sys.stdin.fileno()).st_size)
        return stream_numbers(format)
    if path is None:
        data = sys.stdin.buffer.read(MAX_TABLE_BYTES + 1)
        require_size("the input", len(data))
        sheet = read_sheet(File("the input", Kind.DELIMITED, data), format, column)
    else:
        sheet = read_sheet(path, format, column)
    names = list(sheet.frame.columns)
    reader = ColumnReader(sheet)
    for remark in sheet.remarks:
        print(remark, file=sys.stderr)
    if column is None and len(sheet.frame) == 1 and len(names) > 2:  # All on one line.
        return ((1, reader.numbers(name).iloc[0]) for name in names)
    if column is None and len(names) > 1:
        raise InputError(
            f"{sheet.name} has the columns {', '.join(names[:30])}; choose one with --column,"
            " or give --decimal , if that is what its commas are"
        )
    name = sheet.find(column or names[0])
    values = sheet.frame[name].astype(str).str.casefold().map(_TRUTHS)
    if values.isna().any():
        values = reader.numbers(name, "; skipping a missing one could bias the mean", required=True)
    return zip(values.index, values, strict=True)
