"""The objects inside a model: finding them, and filling in their seeds."""

import random
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import numpy as np


def estimator_type(model: Any) -> Any:
    """What a model says that it is, such as "classifier". None if it does not say."""
    return getattr(tags_of(model), "estimator_type", None)


def tags_of(model: Any) -> Any:
    """A model's scikit-learn tags, or None if it has none."""
    from sklearn.utils import get_tags

    try:
        return get_tags(model)
    except AttributeError:
        return None


def parts_of(model: Any) -> Iterator[Any]:
    """The model and every object inside it, in a fixed order. Frozen ones are not entered."""
    from sklearn.frozen import FrozenEstimator

    waiting = [model]
    seen = set()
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


def frozen_parts(model: Any) -> list[Any]:
    """The parts that were fitted beforehand, on the user's own features and labels."""
    from sklearn.frozen import FrozenEstimator

    return [part for part in parts_of(model) if isinstance(part, FrozenEstimator)]


def last_step(model: Any, inputs: Any) -> tuple[Any, Any]:
    """The fitted model that decides, inside any pipelines, searches and freezes, and its input."""
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import Pipeline

    if isinstance(model, FrozenEstimator):
        return last_step(model.estimator, inputs)
    if isinstance(model, Pipeline):
        for _, step in model.steps[:-1]:
            if hasattr(step, "transform"):
                inputs = step.transform(inputs)
        return last_step(model[-1], inputs)
    if hasattr(model, "best_estimator_"):
        return last_step(model.best_estimator_, inputs)
    return model, inputs


def seeded(model: Any, seed: int) -> Any:
    """Fill in, in place, scikit-learn's unset `random_state`s and River's unset `seed`s."""
    river_seed = seed
    for part in parts_of(model):
        state = vars(part)
        if state.get("random_state", 0) is None:
            part.random_state = seed
        if state.get("seed", 0) is None:
            # River has made its generators already, and an ensemble's members must differ.
            part.seed = river_seed % 2**32
            river_seed += 1
            for value in state.values():
                if isinstance(value, random.Random | np.random.RandomState):
                    value.seed(part.seed)
                elif isinstance(value, np.random.Generator):
                    value.bit_generator.state = type(value.bit_generator)(part.seed).state
    return model
