"""What a model is and holds, by its type and its own declarations."""

import random
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np


def estimator_type(model: Any) -> str | None:
    """What a model says that it is, such as "classifier". None if it does not say."""
    from sklearn.utils import get_tags

    try:
        kind: str | None = get_tags(model).estimator_type
    except AttributeError:
        return None
    return kind


def refuses_sparse(model: Any) -> bool:
    """Whether a model, or some step of it, says that it takes only dense input."""
    from sklearn.pipeline import Pipeline
    from sklearn.utils import get_tags

    if isinstance(model, Pipeline):
        return any(refuses_sparse(step) for _, step in model.steps)
    try:
        return not get_tags(model).input_tags.sparse
    except AttributeError:
        return False


def parts_of(model: Any) -> Iterator[Any]:
    """The model and every object inside it, in a fixed order. Frozen ones are not entered."""
    from sklearn.frozen import FrozenEstimator

    waiting, seen = [model], set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen or isinstance(part, type | ModuleType):
            continue
        seen.add(id(part))
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple):
            waiting += part
        if hasattr(part, "__dict__"):
            yield part
            if not isinstance(part, FrozenEstimator):
                waiting += vars(part).values()


def settings_of(model: Any) -> str:
    """The types of the model's parts and their plain settings, to tell when it has been changed."""
    plain = str | int | float | None
    settings = [
        (type(part), [item for item in vars(part).items() if isinstance(item[1], plain)])
        for part in parts_of(model)
    ]
    return repr(settings)


def frozen_parts(model: Any) -> list[Any]:
    """The parts that were fitted beforehand, on the user's own features and labels."""
    from sklearn.frozen import FrozenEstimator

    return [part for part in parts_of(model) if isinstance(part, FrozenEstimator)]


def seeded(model: Any, seed: int) -> Any:
    """Fill in, in place, scikit-learn's unset `random_state`s and River's unset `seed`s."""
    unseeded = 0
    for part in parts_of(model):
        state = vars(part)
        if state.get("random_state", 0) is None:
            part.random_state = seed
        if state.get("seed", 0) is None:
            # River has made its generators already, and an ensemble's members must differ.
            part.seed = (seed + unseeded) % 2**32
            unseeded += 1
            for value in state.values():
                _reseed(value, part.seed)
    return model


def _reseed(value: Any, seed: int) -> None:
    if isinstance(value, random.Random | np.random.RandomState):
        value.seed(seed)
    elif isinstance(value, np.random.Generator):
        value.bit_generator.state = type(value.bit_generator)(seed).state
