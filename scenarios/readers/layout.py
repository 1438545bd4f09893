"""Telling a table's header and rows from the titles, comments and totals around them."""

import re
from itertools import chain, zip_longest
from statistics import mode

import pandas as pd

from poolstream.scenarios.readers.grid import Grid, count_filled, same_name, width_of
from poolstream.scenarios.readers.spelling import MISSING, looks_like_date, looks_like_number

_HEADER_WITHIN = 100
_SAMPLE = 2000
_TOTAL = re.compile(
    r"(?i)((grand|sub)[- ]?)?"
    r"(totals?|sum|average|mean|totale|totaal|summe|gesamt|итого|всего|合計|合计)"
    r"( \(.*\))? ?:?"
)
_SURVEY = re.compile(r'\{"ImportId":.*|Open-Ended Response')
"""What Qualtrics and SurveyMonkey write in a further row of their headers."""


def find_table(
    grid: Grid, known_column: str | None, has_header: bool | None
) -> tuple[list[str], Grid, list[int]]:
    """The header, which is empty if there is none, the rows, and the lines left out below it.

    `known_column` is a name that the header holds.
    """
    width = mode(map(width_of, grid.rows(slice(-_SAMPLE, None)).values()))
    top = list(grid.rows(slice(_HEADER_WITHIN)).values())
    first = None
    if known_column and not known_column.isdecimal() and has_header is not False:
        first = _row_naming(known_column, top, width)
    if first is None:
        first = next((i for i, cells in enumerate(top) if _starts_table(cells, width)), 0)
    else:
        has_header = True
    if has_header is None:
        below = grid.rows(slice(first + 1, first + 1 + _SAMPLE))
        has_header = _names_columns(top[first], list(below.values()))
    header = top[first] if has_header else []
    body = grid.only(slice(first + has_header, None))

    starts = body.column(0)
    doubtful = starts.str.startswith("#") | starts.isin(header[:1])
    skipped = [
        number
        for number, cells in body.rows(doubtful.to_numpy(bool)).items()
        if _is_comment(cells, width) or cells == header  # It comes again where files were joined.
    ]
    body = body.only(~starts.index.isin(skipped))
    for number in body.numbers[::-1]:
        if not _is_footnote(body.lines[number - 1].as_py(), width):
            break
        skipped.append(number)
        body = body.only(slice(-1))
    return header, body, skipped


def is_second_header(first: list[str], rest: list[list[str]]) -> bool:
    """Whether the row below a header is all words, where the `rest` have numbers or dates.

    A row of units has gaps, and is left out later for its lack of a label.
    """
    if any(map(_SURVEY.fullmatch, chain(first, *rest[:1]))):
        return True
    is_all_words = all(first) and not any(map(_is_value, first))
    return is_all_words and len(_words(_above_values(first, rest))) > 1


def count_totals(frame: pd.DataFrame) -> int:
    """How many of the last rows are totals: numbers, and a word like Total that is only there."""
    for count in range(min(len(frame) - 1, 5)):
        row = frame.iloc[-1 - count].dropna()
        filled = {name: str(cell) for name, cell in row.items() if str(cell) not in MISSING}
        words = [name for name, cell in filled.items() if not looks_like_number(cell)]
        if len(words) != 1 or len(filled) == 1 or not _TOTAL.fullmatch(filled[words[0]]):
            return count
        if (frame[words[0]].astype(str) == filled[words[0]]).sum() > 1:
            return count
    return 0


def _row_naming(column: str, top: list[list[str]], width: int) -> int | None:
    """Which row holds the column's name. A title may hold it too, but does not span the table."""
    found = None
    for index, cells in enumerate(top):
        if any(same_name(cell, column) for cell in cells):
            found = index
            if count_filled(cells) >= width - 1:
                break
    return found


def _starts_table(cells: list[str], width: int) -> bool:
    """Whether a row near the top is a header or data, rather than a title or a comment."""
    if width == 1:  # A title has several words. Further single words may be bad values.
        return len(cells[0].split()) == 1
    if len(cells) < width - 1 or (cells[0].startswith("#") and width_of(cells) != width):
        return False
    filled = count_filled(cells)
    return filled > width / 2 or (filled > 1 and _is_value(cells[0]))


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _names_columns(first: list[str], rest: list[list[str]]) -> bool:
    """A header has words above numbers or dates, or else nothing that its columns repeat."""
    if not rest:
        return not all(map(_is_value, filter(None, first)))
    above_values = _above_values(first, rest)
    if _words(above_values):
        return True
    columns = list(zip(first, zip_longest(*rest, fillvalue=""), strict=False))
    # pandas numbers columns from 0, and leaves its index unnamed.
    if len(first) > 2 and first == [str(i) for i in range(len(first))]:
        return any(name not in below for name, below in columns)
    if above_values and first[0]:
        return False
    return not any(name in below for name, below in columns if name)


def _above_values(first: list[str], rest: list[list[str]]) -> list[str]:
    """The cells of a row whose columns go on mostly with numbers or dates."""
    found = []
    for cell, below in zip(first, zip_longest(*rest), strict=False):
        sample = list(filter(None, below))[:20]
        if 2 * sum(map(_is_value, sample)) > len(sample):
            found.append(cell)
    return found


def _words(cells: list[str]) -> set[str]:
    return {cell for cell in cells if not _is_value(cell) and cell.casefold() not in MISSING}


def _is_comment(cells: list[str], width: int) -> bool:
    """A row may begin with # too, as a colour or a ticket number does. It has all its cells."""
    if not cells[0].startswith("#"):
        return False
    if width == 1 and cells[0].casefold() in MISSING:  # Such as #N/A.
        return False
    return len(cells) < width or count_filled(cells) == 1


def _is_footnote(cells: list[str], width: int) -> bool:
    """Whether a row is a lone piece of text, such as a source under the table."""
    return width_of(cells) == 1 and not _is_value(cells[0]) and (width > 2 or len(cells) < width)
