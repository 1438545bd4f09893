"""What can be a label: a class, or a number to predict."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.errors import InputError


def vet_class(y: Any, earlier: Sequence[Any] = ()) -> None:
    if isinstance(y, list | tuple | set | frozenset | dict) or np.ndim(y):
        raise InputError(f"{y!r:.60} is a multi-label response, and this rule takes one class each")
    whole = isinstance(y, Real | np.bool_) and float(y).is_integer()
    if not (whole or isinstance(y, str)):
        raise InputError(f"a class is text or a whole number, not {y!r:.60}. Is this regression?")
    if earlier and isinstance(y, str) != isinstance(earlier[0], str):
        raise InputError(f"the label {y!r} is not of the same kind as the earlier {earlier[0]!r}")


def vet_number(y: Any) -> None:
    if isinstance(y, bool) or not isinstance(y, Real) or not math.isfinite(y):
        raise InputError(f"a label for regression is a finite number, not {y!r:.60}")


def classes_of(ys: Sequence[Any]) -> list[Any]:
    """The different labels, in order."""
    try:
        classes = list(dict.fromkeys(ys))
    except TypeError:  # They cannot be hashed, and are refused below.
        classes = list(ys)
    for y in classes:
        vet_class(y, classes)
    return sorted(classes)
