"""Giving elements to a model in the form that it takes."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from poolstream.agents.elements import Array, SparseRow, as_matrix

Transform = Callable[[Array], Any]
Prepare = Callable[[Array], Transform]
"""Given the elements to learn from, return the transform for any elements."""


def as_given(xs: Array) -> Transform:
    """No preparation. Dicts keep the columns that they had in the fit, in that order."""
    if isinstance(xs[0], dict):
        return partial(model_input, columns=list(columns_of(xs)))
    return model_input


def as_list(xs: Array) -> Transform:
    """No preparation, for a model that takes dicts rather than a data frame."""
    return list


def model_input(xs: Array, columns: Sequence[Any] | None = None) -> Any:
    """Dicts become a data frame, and single numbers a column. Arrays keep their shape."""
    if isinstance(xs[0], dict):
        import pandas as pd

        return pd.DataFrame(xs.tolist(), columns=columns)
    if isinstance(xs[0], SparseRow):
        return as_matrix(xs)
    if xs.ndim > 1:
        return xs
    return xs.tolist() if xs.dtype.kind in "OU" else xs[:, None]


def as_record(x: Any) -> dict[Any, Any]:
    """A dict as it is, or a list by its places."""
    return x if isinstance(x, dict) else dict(enumerate(x))


def columns_of(xs: Array) -> dict[Any, list[Any]]:
    """For each field of some dicts or lists, the values of those that have it."""
    columns = defaultdict(list)
    for x in xs:
        for column, value in as_record(x).items():
            columns[column].append(value)
    return columns


@dataclass(frozen=True)
class Flattened:
    """A transform whose images become rows. With a `size`, only those of so many numbers do."""

    transform: Transform
    size: int | None = None

    def __call__(self, xs: Array) -> Any:
        inputs = self.transform(xs)
        if xs.ndim > 2 and self.size in (None, xs[0].size):
            return inputs.reshape(len(xs), -1)
        return inputs


@dataclass(frozen=True)
class Dense:
    """A transform whose sparse matrices are filled in."""

    transform: Transform

    def __call__(self, xs: Array) -> Any:
        inputs = self.transform(xs)
        return inputs.toarray() if hasattr(inputs, "toarray") else inputs
