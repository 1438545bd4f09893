"""Finding out what a model can take, by fitting it to made-up data like the real.

Nothing that is fitted here is used. The question is only whether the fit succeeds.
"""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, as_array, item

Fit = Callable[[Array, list[Any]], object]

_LEAST_ROWS, _MOST_ROWS = 200, 20_000
_ROWS_A_CLASS = 30, 1000
_UNSEEN_CLASSES = 10


def lacks_only_labels(fit: Fit, xs: Array, ys: list[Any], error: Exception) -> bool:
    """Whether more rows, or more classes, would end the complaint that a fit raised."""
    if _complaint(fit, xs, ys) != str(error):
        return True
    classes = sorted(set(ys))
    for number in range(1, _UNSEEN_CLASSES + 1):
        last = classes[-1]
        ys = [*ys, f"{last} {number}" if isinstance(last, str) else last + number]
        xs = np.concatenate([xs, xs[:1]])
        if _complaint(fit, xs, ys) is None:
            return True
    return False


def refuses_gaps(fit: Fit, xs: Array) -> bool:
    """Whether a fit fails on the one element in `xs`, yet succeeds with its gaps filled."""
    x = item(xs, 0)
    if isinstance(x, dict):
        filled: Any = {key: 0.5 if _is_gap(value) else value for key, value in x.items()}
    else:
        filled = np.where(np.isfinite(x), x, 0.5)
    if _complaint(fit, as_array([filled, filled]), [0, 1]) is not None:
        return False
    return _complaint(fit, as_array([x, filled, filled]), [0, 0, 1]) is not None


def gaps_of(xs: Array) -> list[tuple[int, set[Hashable]]]:
    """The offset of each element that has missing or infinite values, and the fields."""
    if xs.dtype.kind == "f":
        absent = ~np.isfinite(xs.reshape(len(xs), -1))
        rows = np.flatnonzero(absent.any(axis=1)).tolist()
        return [(row, set(np.flatnonzero(absent[row]).tolist())) for row in rows]
    if not isinstance(xs[0], dict):
        return []
    fields = ({key for key, value in x.items() if _is_gap(value)} for x in xs)
    return [(row, keys) for row, keys in enumerate(fields) if keys]


def _is_gap(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def _complaint(fit: Fit, xs: Array, ys: list[Any]) -> str | None:
    """The error of a fit to these pairs and many more like them."""
    rng, classes = np.random.default_rng(0), sorted(set(ys))
    width = len(xs[0]) if isinstance(xs[0], dict) else np.size(xs[0])
    each = max(int(np.clip(2 * width, *_ROWS_A_CLASS)), _LEAST_ROWS // len(classes))
    members = {y: [row for row, label in enumerate(ys) if label == y] for y in classes}
    rows = [row for y in classes for row in rng.choice(members[y], each)][:_MOST_ROWS]
    more = [*(item(xs, row) for row in range(len(xs))), *(_varied(item(xs, r), rng) for r in rows)]
    try:
        fit(as_array(more), [*ys, *(ys[row] for row in rows)])
    except Exception as error:
        return str(error)
    return None


def _varied(x: Any, rng: np.random.Generator) -> Any:
    """A new element like this one. Numbers only grow, since some models refuse negative ones."""
    if isinstance(x, str):
        return " ".join([x, *(f"word{number}" for number in rng.integers(5000, size=5))])
    if isinstance(x, dict):
        return {key: v if isinstance(v, str) else _varied(v, rng) for key, v in x.items()}
    match np.asarray(x).dtype.kind:
        case "f":
            return x + rng.random(np.shape(x))
        case "i" | "u":
            return x + rng.integers(2, size=np.shape(x))
    return x
