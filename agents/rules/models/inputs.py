"""Which form of input a user's model expects, by its types, its tags and a trial on a few words."""

import copy
import warnings
from typing import Any

import numpy as np

from poolstream.agents.rules.models.parts import frozen_parts, parts_of

_WORDS = [f"word{number % 5} term{number % 4}" for number in range(40)]


def is_river(model: Any) -> bool:
    return hasattr(model, "learn_one")


def reads_raw(model: Any) -> bool:
    """Whether the model does its own preparation, and so must get the columns as they are."""
    return is_river(model) or bool(frozen_parts(model)) or any(map(_encodes, _first_steps(model)))


def needs_positive(model: Any) -> bool:
    """Whether the model, or its first step, says that it refuses negative numbers."""
    return any(
        (tags := _input_tags(s)) and tags.positive_only for s in [model, *_first_steps(model)]
    )


def takes_dicts(model: Any) -> bool:
    """Whether the model wants a list of dicts, where others take a data frame."""
    return any((tags := _input_tags(step)) and tags.dict for step in _first_steps(model))


def names_its_text(model: Any) -> bool:
    """Whether a lone column of text must come under its name, not as bare strings."""
    from sklearn.compose import ColumnTransformer

    if not is_river(model):
        return any(isinstance(step, ColumnTransformer) for step in _first_steps(model))
    try:
        copy.deepcopy(model).learn_one(_WORDS[0], True)
    except Exception:
        return True
    return False


def _first_steps(model: Any) -> list[Any]:
    from sklearn.pipeline import Pipeline

    models = [model, *(frozen.estimator for frozen in frozen_parts(model))]
    pipelines = (part for each in models for part in parts_of(each) if isinstance(part, Pipeline))
    return [pipeline.steps[0][1] for pipeline in pipelines]


def _input_tags(step: Any) -> Any:
    from sklearn.utils import get_tags

    try:
        return get_tags(step).input_tags
    except AttributeError:
        return None


def _encodes(step: Any) -> bool:
    """Whether a transformer turns words into numbers."""
    import pandas as pd
    from sklearn.base import clone
    from sklearn.compose import ColumnTransformer

    tags = _input_tags(step)
    if isinstance(step, ColumnTransformer) or (tags and (tags.categorical or tags.dict)):
        return True
    if tags and tags.string and not tags.two_d_array:
        return True
    for words in (_WORDS, pd.DataFrame({"word": _WORDS})):
        try:
            with warnings.catch_warnings(action="ignore"):
                numbers = clone(step, safe=False).fit_transform(words, np.arange(len(words)) % 2)
            if hasattr(numbers, "toarray") or np.asarray(numbers, float).size:
                return True
        except Exception:
            continue
    return False
