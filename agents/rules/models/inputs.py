"""Which input a user's model takes, by the types of its parts and their scikit-learn tags."""

from typing import Any

from poolstream.agents.rules.models.parts import frozen_parts, parts_of, tags_of


def is_river(model: Any) -> bool:
    """Whether it is one of River's models, which learn one element at a time."""
    return hasattr(model, "learn_one")


def reads_raw(model: Any) -> bool:
    """Whether the model does its own preparation, and so must get the columns as they are."""
    if is_river(model) or frozen_parts(model):
        return True
    return any(map(_encodes, parts_of(_first_steps(model))))


def needs_positive(model: Any) -> bool:
    """Whether the model, or its first step, refuses negative numbers."""
    return any(_declares(step, "positive_only") for step in [model, *_first_steps(model)])


def takes_dicts(model: Any) -> bool:
    """Whether the model wants a list of dicts, where others take a data frame."""
    return any(_declares(step, "dict") for step in _first_steps(model))


def names_its_text(model: Any) -> bool:
    """Whether a lone column of text must come under its name, not as bare strings."""
    if not is_river(model):
        return any(map(_picks_columns, _first_steps(model)))
    from river.feature_extraction.vectorize import VectorizerMixin

    return not any(isinstance(p, VectorizerMixin) and p.on is None for p in parts_of(model))


def refuses_sparse(model: Any) -> bool:
    """Whether the model, or some step of it, takes only dense input."""
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline):
        return any(refuses_sparse(step) for _, step in model.steps)
    return _declares(model, "sparse") is False


def refuses_missing(model: Any) -> bool:
    """Whether no part of the model takes missing values, or could fill them in or drop them."""
    from sklearn.base import OneToOneFeatureMixin

    for part in parts_of(model):
        passes_them_on = isinstance(part, OneToOneFeatureMixin) and not _encodes(part)
        takes_them = _declares(part, "allow_nan") and not passes_them_on
        if takes_them or _picks_columns(part) or getattr(part, "func", None):
            return False
    return _declares(model, "allow_nan") is not None


def _first_steps(model: Any) -> list[Any]:
    """The first step of each pipeline in the model, frozen ones included."""
    from sklearn.pipeline import Pipeline

    inside = [frozen.estimator for frozen in frozen_parts(model)]
    return [part[0] for part in parts_of([model, *inside]) if isinstance(part, Pipeline)]


def _declares(part: Any, tag: str) -> Any:
    """One of a part's input tags, or None if it has no tags."""
    tags = tags_of(part)
    return tags and getattr(tags.input_tags, tag)


def _picks_columns(part: Any) -> bool:
    from sklearn.compose import ColumnTransformer

    return isinstance(part, ColumnTransformer)


def _encodes(step: Any) -> bool:
    """Whether a transformer turns words into numbers."""
    if _declares(step, "string") and not _declares(step, "two_d_array"):
        return True
    return _picks_columns(step) or _declares(step, "categorical") or _declares(step, "dict")
