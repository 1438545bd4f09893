"""What each column is to a model: a feature of some kind, or an id or a time to leave out."""

import re
from collections.abc import Collection, Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.live.clock import RECENT_TIME
from poolstream.agents.rules.models.preparation import is_text
from poolstream.scenarios.readers.columns import ColumnReader, is_untyped, spread_sample, unit_of
from poolstream.scenarios.readers.spelling import usual_spellings
from poolstream.scenarios.readers.typed import is_list
from poolstream.scenarios.schema import Column, Content, LeftOut, distinct

FEW_IDS = 9
"""A column that is named like an id is a category if it has no more values than this."""
_FEW = 20
_FIRST = 1000
"""So many of a column's first cells show what its words are like."""
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|row|rownum|no\.?|#|unnamed: \d+)$"
    r"|^(customer|client|patient|participant|user)[ _]?(no\.?|number|code)?$)"
    r"|[^\W_A-Z]I[dD]$|(番号|编号|編號)$"
)
_PHRASE = re.compile(r"[^\W\d_]{2}.*\s.*[^\W\d_]{2}|[\u0e00-\u0e7f\u3040-\u9fff]{4}", re.DOTALL)
_MONTH = r"(19|20)\d\d-(0[1-9]|1[0-2])"
_TIME_NAME = re.compile(r"(?i)(^|[\W_])((time|date|datetime|timestamp|epoch|ts)($|[\W_])|at$)")


def settle_column(reader: ColumnReader, name: str) -> Column:
    """How a feature is read."""
    content = reader.content(name)
    cells = reader.present(name)
    if content is Content.NUMBERS:
        return Column(content, unit=unit_of(cells))
    if content is not Content.WORDS:
        return Column(content)
    sample = [str(cell) for cell in spread_sample(cells, size=50)]
    if name in reader.sheet.texts or (is_text(sample) and _seldom_repeat(cells)):
        return Column(Content.TEXT)
    usual = usual_spellings(_first_words(cells).value_counts().index)
    return Column(Content.CATEGORIES, spellings=distinct(usual.values()))


def left_out_columns(
    reader: ColumnReader, kept: Collection[str], ignored: Collection[str], enough: int = 0
) -> dict[str, LeftOut]:
    """The `ignored` columns, and any but the `kept` ones that are `unfit` to be features."""
    left_out = dict.fromkeys(ignored, LeftOut.IGNORED)
    for name in reader.sheet.frame.columns.difference([*kept, *ignored], sort=False):
        if reason := unfit(reader, name, enough):
            left_out[name] = reason
    return left_out


def unfit(reader: ColumnReader, name: str, enough: int = 0) -> LeftOut | None:
    """Why a column is no feature. In a table sorted by class, an id gives the label away.

    A stream's first few values may all differ, whatever they are. So a column with fewer than
    `enough` is judged only by its name and by their form.
    """
    content = reader.content(name)
    cells = reader.present(name)
    if name in reader.sheet.bookkeeping:
        return LeftOut.TIMESTAMP if name == "time" else LeftOut.BOOKKEEPING
    if content is Content.TIMES:
        return LeftOut.TIMESTAMP
    if content is Content.LISTS:
        return None if is_untyped(cells) or _holds_numbers(cells) else LeftOut.LIST
    is_early = len(cells) < enough
    few = np.clip(len(cells) / 2, 4, _FEW)
    if ID_NAME.search(name) and (
        _has_more_values(cells, than=min(few, FEW_IDS)) or (is_early and cells.is_unique)
    ):
        return LeftOut.ID
    is_named_time = content is Content.NUMBERS and _TIME_NAME.search(name)
    if is_named_time and reader.floats(name).min() > RECENT_TIME:
        return LeftOut.TIMESTAMP
    if is_early:
        return None
    if content is Content.EMPTY:
        return LeftOut.EMPTY
    if content is Content.WORDS:
        if name in reader.sheet.texts or _are_phrases(cells) or not _seldom_repeat(cells):
            return None
        are_months = _first_words(cells).str.fullmatch(_MONTH).all()
        return LeftOut.TIMESTAMP if are_months else LeftOut.ID
    return _unfit_numbers(reader, name) if _has_more_values(cells, than=few) else None


def id_column(reader: ColumnReader, candidates: Iterable[str]) -> str | None:
    """Which of some columns names each row, if any does. One called `id` comes first."""
    frame = reader.sheet.frame
    names = [name for name in candidates if name in frame]
    for name in sorted(names, key=lambda name: name.casefold() != "id"):
        is_id = name.casefold() == "id" or unfit(reader, name) is LeftOut.ID
        if is_id and reader.present(name).astype(str).nunique() == len(frame):
            return name
    return None


def _has_more_values(cells: pd.Series, than: float) -> bool:
    return bool(cells.iloc[:_FIRST].nunique() > than or cells.nunique() > than)


def _unfit_numbers(reader: ColumnReader, name: str) -> LeftOut | None:
    """Numbers that vary may be a clock, or may number the rows."""
    cells = reader.present(name)
    numbers = reader.floats(name).dropna()
    is_sorted = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    if is_sorted and _TIME_NAME.search(name):
        return LeftOut.TIMESTAMP
    is_consecutive = numbers.max() - numbers.min() < len(numbers)
    is_serial = (is_sorted or is_consecutive) and numbers.equals(numbers.round())
    return LeftOut.ID if is_serial and cells.nunique() >= 0.95 * len(cells) else None


def _first_words(cells: pd.Series) -> pd.Series:
    return cells.iloc[:_FIRST].astype(str)


def _are_phrases(cells: pd.Series) -> bool:
    return bool(_first_words(cells).str[:200].map(_PHRASE.search).notna().mean() >= 0.2)


def _seldom_repeat(cells: pd.Series) -> bool:
    count = cells.nunique()
    are_sentences = _first_words(cells).str.count(" ").mean() >= 3
    is_varied = count > min(_FEW, 0.9 * len(cells))
    return bool(is_varied and (are_sentences or count > len(cells) / 2))


def _holds_numbers(lists: pd.Series) -> bool:
    entry: Any = next((cell for cell in lists if is_list(cell) and len(cell)), None)
    while is_list(entry):
        entry = next(iter(entry), None)
    return isinstance(entry, Real)
