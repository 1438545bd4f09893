"""What each column is to a model: a feature of some kind, or an id or a time to leave out."""

import re
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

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
_UNIX_TIME = 1e9
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)($|[\W_])|^(index|row|rownum|no\.?|#|unnamed: \d+)$)|[a-z]I[dD]$"
)
_PHRASE = re.compile(r"[^\W\d_]{2}.*\s.*[^\W\d_]{2}|[\u0e00-\u0e7f\u3040-\u9fff]{4}", re.DOTALL)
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
    if name in reader.sheet.texts or (_seldom_repeat(cells) and is_text(sample)):
        return Column(Content.TEXT)
    usual = usual_spellings(_first_words(cells).value_counts().index)
    return Column(Content.CATEGORIES, spellings=distinct(usual.values()))


def left_out_columns(
    reader: ColumnReader, kept: Collection[str], ignored: Collection[str], enough: int = 0
) -> dict[str, LeftOut]:
    """The `ignored` columns, and any but the `kept` ones that are unfit to be features.

    A column with fewer than `enough` values is judged only by its name and by their form.
    """
    left_out = dict.fromkeys(ignored, LeftOut.IGNORED)
    for name in reader.sheet.frame.columns.difference([*kept, *ignored], sort=False):
        judge = unfit if len(reader.present(name)) >= enough else _unfit_at_first_sight
        if reason := judge(reader, name):
            left_out[name] = reason
    return left_out


def unfit(reader: ColumnReader, name: str) -> LeftOut | None:
    """Why a column is no feature. In a table sorted by class, an id gives the label away."""
    content = reader.content(name)
    cells = reader.present(name)
    if name in reader.sheet.bookkeeping:
        return LeftOut.BOOKKEEPING
    if content is Content.EMPTY:
        return LeftOut.EMPTY
    if content is Content.TIMES:
        return LeftOut.TIMESTAMP
    if content is Content.LISTS:
        return None if is_untyped(cells) or _holds_numbers(cells) else LeftOut.LIST
    few = max(min(_FEW, len(cells) / 2), 4)
    is_varied = cells.iloc[:_FIRST].nunique() > few or cells.nunique() > few
    if ID_NAME.search(name) and cells.nunique() > min(few, FEW_IDS):
        return LeftOut.ID
    if content is Content.WORDS:
        is_code = name not in reader.sheet.texts and not _are_phrases(cells)
        return LeftOut.ID if is_code and _seldom_repeat(cells) else None
    return _unfit_numbers(reader, name) if is_varied else None


def _unfit_at_first_sight(reader: ColumnReader, name: str) -> LeftOut | None:
    """The same from a stream's first few values, which may all differ whatever they are."""
    content = reader.content(name)
    if content in (Content.TIMES, Content.LISTS):
        return unfit(reader, name)
    cells = reader.present(name)
    if ID_NAME.search(name) and (cells.is_unique or cells.nunique() > FEW_IDS):
        return LeftOut.ID
    is_named_time = content is Content.NUMBERS and _TIME_NAME.search(name)
    if is_named_time and reader.floats(name).min() > _UNIX_TIME:
        return LeftOut.TIMESTAMP
    return None


def _unfit_numbers(reader: ColumnReader, name: str) -> LeftOut | None:
    numbers = reader.floats(name).to_numpy()
    numbers = numbers[np.isfinite(numbers)]
    if not len(numbers):
        return None
    is_sorted = (numbers[1:] >= numbers[:-1]).all() or (numbers[1:] <= numbers[:-1]).all()
    if _TIME_NAME.search(name) and (is_sorted or numbers.min() > _UNIX_TIME):
        return LeftOut.TIMESTAMP
    is_consecutive = np.ptp(numbers) < len(numbers)
    if not (is_sorted or is_consecutive) or (numbers != numbers.round()).any():
        return None
    exact = numbers if np.abs(numbers).max() < 2**53 else reader.present(name)
    return LeftOut.ID if len(pd.unique(exact)) >= 0.95 * len(numbers) else None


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
