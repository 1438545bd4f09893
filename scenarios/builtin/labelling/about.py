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
from poolstream.scenarios.schema import Content
from poolstream.scenarios.values import counted, first_few

_SHOWN = 12
_SAMPLE = 5000
_ALL_BUT = 0.02
"""A feature gives the label away if it leaves under this share of a blind guess's error."""


def facts(data: Dataset, outcomes: Outcomes, holdout: Holdout, guess: float) -> dict[str, Any]:
    """What a study stores of its table. `guess` is the score of a constant guess."""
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
        "repeated_rows": holdout.repeats,
        "missing_values": int(data.values.isna().to_numpy().sum()),
        "unlabelled_rows": data.unlabelled,
        "left_out": data.left_out,
        "schema": data.schema.record(),
        "give_the_label_away": _telltales(data, holdout.originals),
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


def _telltales(data: Dataset, originals: Array) -> list[str]:
    """The features from which, each alone, the label can be read off."""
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
    found = []
    for name, cells in data.values.iloc[rows].items():
        if name not in data.texts:  # Guess each row's label from the next in the feature's order.
            keys = pd.factorize(cells)[0] if cells.dtype == object else cells.to_numpy()
            error = _error_of_neighbours(ys[keys.argsort(kind="stable")], is_number)
        elif are_words:
            pairs = zip(cells.fillna(""), labels, strict=True)
            error = blind * np.mean([y.casefold() not in text.casefold() for text, y in pairs])
        else:
            continue
        if error <= _ALL_BUT * blind:
            found.append(name)
    return found


def _error_of_neighbours(labels: Array, is_number: bool) -> float:
    if is_number:
        return float(np.mean(np.diff(labels) ** 2))
    # Even a perfect feature has a change of label between each two classes.
    changes = np.count_nonzero(np.diff(labels)) - len(np.unique(labels)) + 1
    return float(changes / len(labels))
