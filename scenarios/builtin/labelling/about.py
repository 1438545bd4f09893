"""What a labelling study tells its user of the table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from poolstream.agents.elements import Array
from poolstream.scenarios.builtin.labelling.holdout import Holdout
from poolstream.scenarios.builtin.labelling.outcomes import FOUND, Outcomes
from poolstream.scenarios.builtin.labelling.rows import TableRows
from poolstream.scenarios.readers.dataset import Dataset
from poolstream.scenarios.report.wording import value_of
from poolstream.scenarios.schema import Content
from poolstream.scenarios.values import counted, first_few

_SHOWN = 12
_SAMPLE = 5000
_ALL_BUT = 0.02
"""A feature gives the label away if it leaves under this share of a blind guess's error."""
_MANY_ROWS = 0.25
"""A feature is also flagged if it settles the label of this share of the rows."""
_FEW_VALUES = 20
_CHANCE = 0.01
_MARKS_OF_GAPS = (-99, -999, -9999, -99999, 999, 9999, 99999)


def facts(rows: TableRows, outcomes: Outcomes, holdout: Holdout, guess: float) -> dict[str, Any]:
    """What a study stores of its table. `guess` is the score of a constant guess."""
    data = rows.data
    key = holdout.originals.tobytes()
    if key not in rows.telltales:
        rows.telltales[key] = _telltales(data, holdout.originals)
    telltales = rows.telltales[key]
    return {
        "name": data.name,
        "rows": len(data.labels),
        "features": [*data.values.columns, *data.vectors],
        "categorical": data.schema.names(Content.CATEGORIES),
        "texts": data.texts,
        "vectors": list(data.vectors),
        "target": data.target,
        "task": data.task.value,
        "classes": outcomes.classes,
        "class_shares": {str(label): share for label, share in outcomes.shares.items()},
        "positive": outcomes.positive,
        "constant_guess": guess,
        "held_out": holdout.size,
        "repeated_rows": _count_repeats(data, holdout.items),
        "missing_values": int(data.values.isna().to_numpy().sum()),
        "unlabelled_rows": data.unlabelled,
        "left_out": data.left_out,
        "schema": data.schema.record(),
        "give_the_label_away": list(telltales),
        "settled_shares": telltales,
    }


def about(
    data: Dataset, outcomes: Outcomes, holdout: Holdout, found: dict[str, Any]
) -> Iterator[str]:
    """The same in sentences. `found` is what `facts` gave."""
    target = f"{len(outcomes.classes)} classes of" if outcomes.classes else "regression on"
    yield (
        f"{data.name}: {found['rows']:,} rows, {counted(len(found['features']), 'feature')},"
        f" {target} {data.target!r}. Each run holds out {holdout.size:,} rows."
    )
    yield from holdout.remarks
    repeats = found["repeated_rows"]
    if repeats:
        yield (
            f"By its features, the table has {counted(repeats, 'repeated row')}. No row is judged"
            " if a copy of it is streamed."
        )
    if alike := found["rows"] - len(holdout.originals) - repeats:
        shared = "a text" if data.texts else "measurements"
        yield f"Rows that share {shared} stay on one side; {alike:,} repeat an earlier row's."
    yield f"Features: {_features(data)}."
    yield from _warnings(found["settled_shares"])
    if data.left_out:
        reasons = ", ".join(f"{name!r} ({why})" for name, why in data.left_out.items())
        yield f"Left out: {reasons}. --features overrides this."
    if found["missing_values"]:
        yield f"{found['missing_values']:,} feature values are missing."
    yield from _suspected_gaps(data.values)
    if data.unlabelled:
        yield f"{data.unlabelled:,} rows have no label, and are not used."
    yield from data.remarks
    if outcomes.classes:
        shares = [f"{label} {share:.1%}" for label, share in outcomes.shares.items()]
        least = f" The rarest is {shares[-1]}." if len(shares) > _SHOWN // 2 else ""
        positive = f" The positive one is {outcomes.positive}."
        if outcomes.positive is None or outcomes.chosen == ["accuracy"]:
            positive = ""
        yield f"Class shares: {first_few(shares, _SHOWN // 2).removesuffix('.')}.{least}{positive}"
    headline = outcomes.metrics[0]
    why = f", as {outcomes.why}" if outcomes.why else ""
    guess = value_of(headline.unit, found["constant_guess"])
    blind = "" if headline.name == FOUND else f" A constant guess scores {guess}."
    yield f"Judged by {headline.name}{why}.{blind}"


def _features(data: Dataset) -> str:
    categories = data.schema.names(Content.CATEGORIES)
    kinds = {
        "text": data.texts,
        "vector": [f"{name} of {vector.shape[1]:,}" for name, vector in data.vectors.items()],
        "number": list(data.values.select_dtypes("number")),
        "category": categories,
    }
    parts = []
    for kind, names in kinds.items():
        if len(names) == 1:
            parts.append(f"{names[0]} ({kind})")
        elif names:
            parts.append(f"{first_few(names, _SHOWN)} ({len(names):,}, each a {kind})")
    return "; ".join(parts)


def _suspected_gaps(values: pd.DataFrame) -> Iterator[str]:
    """Name a number such as -999 that repeats at the end of a column's range."""
    numbers = values.select_dtypes("number")
    ends = pd.concat([numbers.min(), numbers.max()])
    for mark in ends[ends.isin(_MARKS_OF_GAPS)].unique():
        counts = (numbers[ends.index[ends == mark].unique()] == mark).sum()
        if names := list(counts.index[counts > 2]):
            where = first_few(names, _SHOWN // 2)
            yield f"{mark:g} repeats in {where}. If it marks a gap, give --missing {mark:g}."


def _count_repeats(data: Dataset, items: Array) -> int:
    """The rows that are an earlier row's item, and equal to it in every feature."""
    have_copies = np.bincount(items)[items] > 1
    copies = data.values[have_copies].set_axis(items[have_copies])
    return int(copies.reset_index(allow_duplicates=True).duplicated().sum())


def _warnings(settled: dict[str, float]) -> Iterator[str]:
    """Sentences on the features that `_telltales` found."""
    advice = "If it is not known before labelling, leave it out with --ignore."
    in_part = []
    for name, share in settled.items():
        if share == 1:
            yield f"The feature {name!r} all but gives the label away. {advice}"
        else:
            in_part.append(f"{name!r} ({share:.0%})")
    if in_part:
        listed = first_few(in_part, _SHOWN // 2)
        yield f"One feature alone gives the label away for many rows: {listed}. {advice}"


def _telltales(data: Dataset, originals: Array) -> dict[str, float]:
    """The features from which, each alone, many rows' label can be read off, with that share."""
    rows = np.random.default_rng(0).permutation(originals)[:_SAMPLE]
    labels = data.labels[rows]
    is_number = labels.dtype.kind == "f"
    if is_number:
        ys = labels
        blind = 2 * labels.var()
    else:
        ys, _ = pd.factorize(labels)
        blind = 1 - ((np.bincount(ys) / len(rows)) ** 2).sum()
    are_words = labels.dtype.kind == "O" and min(map(len, labels)) > 2
    found = {}
    for name, cells in data.values.iloc[rows].items():
        error = blind
        if name not in data.texts:  # Guess each row's label from the next in the feature's order.
            keys = pd.factorize(cells)[0] if cells.dtype == object else cells.to_numpy()
            error = _error_of_neighbours(ys[keys.argsort(kind="stable")], is_number)
        elif are_words:
            pairs = zip(cells.fillna(""), labels, strict=True)
            error = blind * np.mean([y.casefold() not in text.casefold() for text, y in pairs])
        if error <= _ALL_BUT * blind:
            found[name] = 1.0
        elif not is_number:
            share = _settled_share(cells, ys, level=_CHANCE / data.values.shape[1])
            if share >= _MANY_ROWS:
                found[name] = share
    return found


def _settled_share(cells: pd.Series, ys: Array, level: float) -> float:
    """The share of rows whose cell has nearly always one class, by more than chance at `level`.

    Of a feature with many values, all that counts is whether a row has one.
    """
    keys, values = pd.factorize(cells, use_na_sentinel=False)
    if len(values) > _FEW_VALUES:
        keys = cells.isna().to_numpy(int)
    counts = np.zeros((keys.max() + 1, ys.max() + 1), int)
    np.add.at(counts, (keys, ys), 1)
    sizes = counts.sum(axis=1)
    agreeing = counts.max(axis=1)
    in_class = counts.sum(axis=0)[counts.argmax(axis=1)]
    is_pure = sizes - agreeing <= _ALL_BUT * sizes * (1 - in_class / len(ys))
    if sizes[is_pure].sum() < _MANY_ROWS * len(ys):  # Most features are spared the slow test.
        return 0.0
    chances = stats.hypergeom.sf(agreeing - 1, len(ys), in_class, sizes)
    return float(sizes[is_pure & (chances < level)].sum() / len(ys))


def _error_of_neighbours(labels: Array, is_number: bool) -> float:
    if is_number:
        return float(np.mean(np.diff(labels) ** 2))
    # Even a perfect feature has a change of label between each two classes.
    changes = np.count_nonzero(np.diff(labels)) - len(np.unique(labels)) + 1
    return float(changes / len(labels))
