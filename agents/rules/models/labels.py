"""What can be a label, and giving a classifier its labels in a form that it takes."""

import math
from collections.abc import Callable, Collection, Sequence
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError, RuleError
from poolstream.agents.rules.models.parts import frozen_parts, parts_of


def vet_classes(ys: Sequence[Any]) -> None:
    """Raise unless the labels are all text, or all whole numbers."""
    for y in ys:
        if isinstance(y, Collection) and not isinstance(y, str):
            raise InputError(
                f"{y!r:.60} is a multi-label response, and this rule takes one class each"
            )
        is_whole = isinstance(y, Real | np.bool_) and float(y).is_integer()
        if not (is_whole or isinstance(y, str)):
            raise InputError(
                f"a class is text or a whole number, not {y!r:.60}. Is this regression?"
            )
        if isinstance(y, str) != isinstance(ys[0], str):
            raise InputError(f"the label {y!r} is not of the same kind as the earlier {ys[0]!r}")


def vet_number(y: Any) -> None:
    """Raise unless the label is a finite number."""
    if isinstance(y, bool) or not isinstance(y, Real) or not math.isfinite(y):
        raise InputError(f"a label for regression is a finite number, not {y!r:.60}")


def fit_classifier(make: Callable[[], Any], inputs: Any, ys: Array) -> tuple[Any, Array | None]:
    """A new model, fitted, and the label that each class number stands for if it was given those.

    Labels go in as they are where the model takes them, since its settings may name them. One that
    refuses them, or keeps no `classes_`, gets numbers from 0.
    """
    labels, numbers = np.unique(ys, return_inverse=True)
    names = labels.tolist()
    model = _with_weights(make(), names, given_as=names)
    are_numbers = labels.dtype.kind in "iu" and names == list(range(len(names)))
    is_frozen = any(hasattr(part, "classes_") for part in frozen_parts(model))
    try:
        model.fit(inputs, ys)
    except Exception:
        if are_numbers or is_frozen:
            raise
    else:
        known = np.asarray(getattr(model, "classes_", ())).tolist()
        if are_numbers or set(names) <= set(known):
            return model, None
        if is_frozen:
            raise RuleError(f"the frozen model knows the classes {known}, not {names}")
    model = _with_weights(make(), names, given_as=range(len(names)))
    model.fit(inputs, numbers)
    return model, labels


def _with_weights(model: Any, labels: list[Any], given_as: Sequence[Any]) -> Any:
    """Make each `class_weight` name just the classes so far, as the model gets them."""
    are_text = isinstance(labels[0], str)
    for part in parts_of(model):
        weights = vars(part).get("class_weight")
        if isinstance(weights, dict) and all(isinstance(key, str) == are_text for key in weights):
            part.class_weight = {given_as[i]: weights.get(y, 1) for i, y in enumerate(labels)}
    return model
