"""What a labelling study tells its user of the table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.elements import Array
from poolstream.scenarios.builtin.labelling.holdout import Holdout
from poolstream.scenarios.builtin.labelling.outcomes import Outcomes
from poolstream.scenarios.readers.dataset import Dataset
from poolstream.scenarios.report.wording import value_of
from poolstream.scenarios.values import counted, first_few

_SHOWN = 12
_SAMPLE = 5000
_ALL_BUT = 0.02
"""A feature gives the label away if it leaves under this share of a blind guess's error."""


def facts(data: Dataset, outcomes: Outcomes, holdout: Holdout, guess: float) -> dict[str, Any]:
    names = list(data.values.columns)
    return {
        "name": data.name,
        "rows": len(data.labels),
        "features": [*names, *data.vectors],
        "categorical": [names[place] for place in data.categorical],
        "texts": data.texts,
        "vectors": list(data.vectors),
        "target": data.target,
        "task": data.task.value,
        "classes": outcomes.classes,
        "class_shares": {str(label): share for label, share in outcomes.shares.items()},
        "positive": outcomes.positive,
        "constant_guess": guess,
        "held_out": holdout.size,
        "repeated_rows": holdout.repeats,
        "missing_values": int(data.values.isna().to_numpy().sum()),
        "unlabelled_rows": data.unlabelled,
        "left_out": data.left_out,
        "numbers_as_text": _numbers_as_text(data),
        "give_the_label_away": telltales(data, holdout.originals),
    }


def about(
    data: Dataset, outcomes: Outcomes, holdout: Holdout, found: dict[str, Any]
) -> Iterator[str]:
    """`found` is what `facts` gave."""
    target = f"{len(outcomes.classes)} classes of" if outcomes.classes else "regression on"
    yield (
        f"{data.name}: {found['rows']:,} rows, {counted(len(found['features']), 'feature')},"
        f" {target} {data.target!r}. Each run holds out {holdout.size:,} rows."
    )
    yield from holdout.remarks
    yield f"Features: {_features(data)}."
    for name in found["give_the_label_away"]:
        yield (
            f"The feature {name!r} all but gives the label away. If it is not known before"
            " labelling, leave it out with --ignore."
        )
    if data.left_out:
        reasons = ", ".join(f"{name!r} ({why})" for name, why in data.left_out.items())
        yield f"Left out: {reasons}. --features overrides this."
    if found["missing_values"]:
        yield f"{found['missing_values']:,} feature values are missing."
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
    yield f"Judged by {headline.name}{why}. A constant guess scores {guess}."


def _numbers_as_text(data: Dataset) -> list[str]:
    """The numeric features with cells that are no plain numbers, such as "1,500" or "12 kg"."""
    if data.sheet is None:
        return []
    numeric = data.values.select_dtypes("number").columns
    written = data.sheet.frame.filter(items=numeric).select_dtypes(exclude=["number", "bool"])
    found = []
    for name, cells in written.items():
        filled = cells[cells != ""].dropna().drop_duplicates()
        if pd.to_numeric(filled, errors="coerce").hasnans:
            found.append(name)
    return found


def _features(data: Dataset) -> str:
    names = list(data.values.columns)
    categories = [names[place] for place in data.categorical]
    kinds = {
        "text": data.texts,
        "vector": [f"{name} of {v.shape[1]:,}" for name, v in data.vectors.items()],
        "number": [name for name in names if name not in {*categories, *data.texts}],
        "category": categories,
    }
    return "; ".join(
        f"{first_few(own, _SHOWN)} ({kind if len(own) == 1 else f'{len(own):,}, each a {kind}'})"
        for kind, own in kinds.items()
        if own
    )


def telltales(data: Dataset, originals: Array) -> list[str]:
    """The features from which, each alone, the label can be read off."""
    rows = np.random.default_rng(0).permutation(originals)[:_SAMPLE]
    labels = data.labels[rows]
    is_number = labels.dtype.kind == "f"
    codes, _ = pd.factorize(labels)
    blind = 2 * labels.var() if is_number else 1 - ((np.bincount(codes) / len(rows)) ** 2).sum()
    found = []
    for name, cells in data.values.iloc[rows].items():
        if name in data.texts:
            pairs = zip(cells.fillna(""), labels, strict=True)
            named = np.mean([str(y).casefold() in text.casefold() for text, y in pairs])
            is_word = labels.dtype.kind == "O" and min(map(len, labels)) > 2
            error = blind * (1 - named) if is_word else blind
        else:  # Guess each row's label from the next row in the feature's order.
            keys = pd.factorize(cells)[0] if cells.dtype == object else cells.to_numpy()
            order = keys.argsort(kind="stable")
            error = _error_of_neighbours(labels[order] if is_number else codes[order], is_number)
        if error <= _ALL_BUT * blind:
            found.append(name)
    return found


def _error_of_neighbours(labels: Array, is_number: bool) -> float:
    if is_number:
        return float(np.mean(np.diff(labels) ** 2))
    # Even a perfect feature has a change of label between each two classes.
    changes = np.count_nonzero(np.diff(labels)) - len(np.unique(labels)) + 1
    return float(changes / len(labels))
