"""Elements and labels as JSON. Models that an earlier release exported name this module."""

import datetime
import json
import math
from typing import Any

import numpy as np

from poolstream.agents.elements import SparseRow
from poolstream.scenarios.schema import Schema


class PipeModel:
    """The class of an earlier release's `model.pkl`. It loads as the fitted model inside it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        schema = Schema(decimal=".").with_fields(state["kinds"])
        fitted = state["fitted"]
        fitted.layout.parse = schema.with_categories(state["categorical"]).parse
        vars(self).update(vars(fitted))
        self.__class__ = type(fitted)


def plain(value: Any) -> Any:
    """A value for strict JSON, in which null stands for any number that is not finite."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, SparseRow):
        value = dict(zip(value.columns, value.values, strict=True))
    if isinstance(value, dict):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(entry) for entry in value]
    return value.isoformat() if isinstance(value, datetime.date) else value


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    value = plain(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
