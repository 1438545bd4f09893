"""How people spell numbers, dates and missing values."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress

BLANK = {
    *("", "n/a", "#n/a", "n.a.", "nan", "null", "<na>", "?", "\\n", "(blank)"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#null!"),
}
"""Spellings that cannot be a class."""

MISSING = BLANK | {
    *("na", "none", "nil", "nat", "missing", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "."),
}
"""Spellings of a feature's missing value."""

COMPACT_TIME = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?"
"""Such as 20240128 or 20240128053808. Only a whole column of them shows that they are times."""

_CURRENCY = r"[$\xa2-\xa5\u0e3f\u20a0-\u20c0]"
_DECORATION = re.compile(rf"^['+]|{_CURRENCY}\s*|\s*{_CURRENCY}")
_GROUPED = r"[1-9]\d{0,2}(?:[%s '\N{RIGHT SINGLE QUOTATION MARK}]\d{3})+"
_FORMS = {
    mark: re.compile(
        rf"-?(?:(?:\d+|{_GROUPED % other})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?", re.ASCII
    )
    for mark, other in (".,", ",.")
}
_LIST_MARKS = str.maketrans("[],;", "    ")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{4}[-/.]\d\d?[-/.]\d\d?(?!\d)|\d\d?([-/.])\d\d?\1(?:\d{4}|\d\d)(?![\d.])|\d\d?:\d\d|\d{8}T\d"
    rf"|(?:[a-z]+,? )?(?:\d\d?[- ]{_MONTH}[- ,]+\d\d|{_MONTH} \d\d?,? \d{{4}})",
    re.IGNORECASE,
)


def read_number(cell: str, decimal: str) -> float | None:
    """A cell's value under a decimal mark, with any thousands, currency sign or percent sign."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    cell = _DECORATION.sub("", cell)
    if cell[:1] + cell[-1:] == "()":  # An accountant's negative.
        cell = f"-{cell[1:-1]}"
    elif cell.endswith("-"):
        cell = f"-{cell[:-1]}"
    scale = 100 if cell.endswith("%") else 1
    cell = cell.removesuffix("%").strip()
    if not _FORMS[decimal].fullmatch(cell):
        return None
    digits = re.sub(rf"[^\deE+\-{decimal}]", "", cell)
    return float(digits.replace(",", ".")) / scale


def read_list(cell: str) -> list[float]:
    """The numbers in a cell such as "[0.1, 2]" or "[0.1 2]". Any other cell has none."""
    if cell.startswith("[") and cell.endswith("]"):
        with suppress(ValueError):
            return list(map(float, cell.translate(_LIST_MARKS).split()))
    return []


def missing_numbers(missing: Iterable[str] | None) -> list[float | None]:
    """The numbers among the spellings of a missing value, so that -200 stands for -200.0 too."""
    return [read_number(word, ".") for word in filter(looks_like_number, missing or ())]


def gist(word: str) -> str:
    """What is left of a word without its case, Unicode form or final full stop."""
    plain = unicodedata.normalize("NFKC", word).removesuffix(".")
    is_code = len(plain) <= 2 and plain.casefold() not in ("no", "ok")  # "Aa" is not "AA".
    return plain if is_code else plain.casefold()


def usual_spellings(words: Iterable[str]) -> dict[str, str]:
    """For each word, the first of `words` that has its `gist`."""
    first: dict[str, str] = {}
    return {word: first.setdefault(gist(word), word) for word in words}


def looks_like_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return read_number(cell, ".") is not None or read_number(cell, ",") is not None


def looks_like_date(cell: str) -> bool:
    """Whether a cell begins with a date or a time of day."""
    return _DATE.match(cell) is not None
