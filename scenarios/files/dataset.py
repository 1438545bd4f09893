"""A table for classification: its labels, its features, and what was left out and why."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.elements import Array, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rules.features import category_code
from poolstream.scenarios.files.columns import Columns
from poolstream.scenarios.files.sheet import Sheet
from poolstream.scenarios.files.spelling import BLANK, MISSING, looks_like_number

MIN_ROWS = 10
_FEW = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|row|rownum|no\.?|#|unnamed: \d+)$)|[a-z]I[dD]$"
)
_TIME_NAME = re.compile(r"(?i)(^|[\W_])(time|date|datetime|timestamp|epoch|ts|at)$")


@dataclass(frozen=True)
class Dataset:
    """`values` has a column for each feature: floats, or text with None where it is missing."""

    name: str
    target: str
    values: pd.DataFrame
    labels: Array
    sheet: Sheet | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    text: str | None = None
    scaled: bool = False

    @property
    def categorical(self) -> list[int]:
        return [i for i, dtype in enumerate(self.values.dtypes) if dtype.kind == "O"]

    def matrix(self) -> Array:
        """Numbers, with a code for each category; or the texts, if that is the only feature."""
        if self.text is not None:
            return as_array(self.values[self.text].fillna("").tolist())
        columns = [
            cells.map(category_code, na_action="ignore") if cells.dtype == object else cells
            for _, cells in self.values.items()
        ]
        return np.column_stack([column.to_numpy(float) for column in columns])


def make_dataset(
    sheet: Sheet,
    target: str | None,
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
) -> Dataset:
    if target is None:
        names = ", ".join(list(sheet.frame.columns)[:30])
        raise InputError(f"{sheet.name} needs --target, the column of labels: one of {names}")
    target = sheet.find(target)
    labelled = sheet.rows(~_unlabelled(sheet, target))
    if len(labelled.frame) < MIN_ROWS:
        raise InputError(
            f"{sheet.name} has {len(labelled.frame)} labelled rows; {MIN_ROWS} are needed"
        )
    columns = Columns(labelled)
    labels = _labels(columns, target)
    forced = [sheet.find(name) for name in categorical]
    chosen = None if features is None else [sheet.find(name) for name in features]
    if target in (chosen or []):
        raise InputError(f"the target {target!r} cannot also be a feature")
    left_out = {sheet.find(name): "ignored" for name in ignore}
    values = {}
    for name in chosen or sheet.frame.columns:
        if name != target and name not in left_out:
            reason = None if chosen or name in forced else unfit(columns, name)
            if reason:
                left_out[name] = reason
            else:
                values[name] = _feature(columns, name, name in forced)
    if not values:
        why = "; ".join(f"{name!r} is {reason}" for name, reason in left_out.items())
        raise InputError(f"{sheet.name} has no features ({why}). Name some with --features")
    only = next(iter(values))
    text = only if len(values) == 1 and unfit(columns, only) == "free text" and not forced else None
    unlabelled = len(sheet.frame) - len(labelled.frame)
    frame = pd.DataFrame(values)
    return Dataset(sheet.name, target, frame, labels, labelled, left_out, unlabelled, text)


def _unlabelled(sheet: Sheet, target: str) -> pd.Series:
    """Among words, "None" or "-" may well be a class, so fewer spellings count as missing."""
    cells = sheet.frame[target]
    absent = ~cells.index.isin(Columns(sheet).present(target).index)
    if cells.dtype != object or sheet.format.missing is not None:
        return pd.Series(absent, cells.index)
    others = cells[~absent].unique()
    if len(others) > 1 and all(map(looks_like_number, others[:1000])):
        return pd.Series(absent, cells.index)
    folded = cells.str.casefold()
    for line in cells.index[folded == "na"][:1]:
        raise InputError(
            f"{sheet.cell(target, line)} could be a class or a missing label."
            " Give --missing NA if it is missing, or --missing '' if it is a class"
        )
    return folded.isin(BLANK | {word for word in MISSING if word.startswith("#")})


def _labels(columns: Columns, target: str) -> Array:
    sheet = columns.sheet
    cells = sheet.frame[target]
    numeric = cells.dtype.kind in "iuf" or (
        cells.dtype == object and all(map(looks_like_number, cells.unique()[:1000]))
    )
    labels: Any
    if numeric:
        numbers = columns.numbers(target)
        integral = (numbers % 1 == 0).all()
        if numbers.nunique() > (5 * _FEW if integral else _FEW):
            raise InputError(
                f"the target {target!r} looks continuous, with {numbers.nunique():,} different"
                " numbers. The rules need classes: put the values into a few bins first"
            )
        labels = numbers.to_numpy(np.int64) if integral else numbers.astype(str).to_numpy(object)
    elif cells.dtype.kind == "b":
        labels = cells.to_numpy(bool)
    else:
        labels = _one_spelling(cells.astype(str)).to_numpy(object)
    classes = pd.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(f"the target {target!r} has a single class, {classes[0]!r}")
    if len(classes) > max(len(labels) / 2, 5):
        raise InputError(
            f"the target {target!r} has {len(classes):,} different values in {len(labels):,} rows:"
            " it looks continuous, or like an id, rather than like classes"
        )
    return np.asarray(labels)


def _one_spelling(cells: pd.Series) -> pd.Series:
    """Words that differ only in case, form or a final full stop become the commonest of them."""

    def gist(word: str) -> str:
        plain = unicodedata.normalize("NFKC", word).removesuffix(".")
        return plain.casefold() if len(plain) > 1 else plain  # Codes like "a" and "A" differ.

    usual: dict[str, str] = {}
    return cells.map(
        {word: usual.setdefault(gist(word), word) for word in cells.value_counts().index}
    )


def _feature(columns: Columns, name: str, categorical: bool) -> pd.Series:
    kind = columns.kind(name)
    if kind == "time" and not categorical:
        return columns.seconds(name)
    if kind != "text" and not categorical:
        return columns.numbers(name, f". Correct it, or give --categorical {name!r}")
    words = _one_spelling(columns.present(name).astype(str)).astype(object)
    words = words.reindex(columns.sheet.frame.index)
    return words.where(words.notna(), None)


def unfit(columns: Columns, name: str) -> str | None:
    """Why a column is no feature. In a table sorted by class, an id gives the label away."""
    kind, cells = columns.kind(name), columns.present(name)
    if kind in ("empty", "time"):
        return "empty" if kind == "empty" else "a timestamp"
    distinct = cells.nunique()
    if _ID_NAME.search(name) and distinct > min(_FEW, len(cells) / 2):
        return "an id"
    if kind == "text":
        wordy = cells.iloc[:1000].str.count(" ").mean() >= 3
        if distinct > min(_FEW, 0.9 * len(cells)) and (wordy or distinct > len(cells) / 2):
            return "free text" if cells.str.contains(" ").any() else "an id"
        return None
    if distinct <= min(_FEW, len(cells) / 2):
        return None
    numbers = columns.numbers(name, f". Correct it, or give --categorical {name!r}").dropna()
    ordered = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    if _TIME_NAME.search(name) and (ordered or numbers.min() > 1e9):
        return "a timestamp"
    counts = ordered or numbers.max() - numbers.min() == distinct - 1
    return "an id" if distinct == len(numbers) and (numbers % 1 == 0).all() and counts else None
