"""What a scikit-learn model needs of its data, read from its parts and parameters."""

from collections import Counter
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError

_TAKES_GAPS = "Imputer Tree Forest Hist XGB LGBM CatBoost Encoder Function"
"""Words in the names of parts that may take missing values."""


class Needs:
    def __init__(self, model: Any):
        self._parameters = model.get_params()
        self._parts = {type(part).__name__ for part in [model, *self._parameters.values()]}
        self.unseeded = [key for key, value in self._named("random_state").items() if value is None]
        folds = [getattr(cv, "n_splits", cv or 5) for cv in self._named("cv").values()]
        self._per_class = _largest(folds)
        self._rows = _largest(
            [*self._named("n_neighbors").values(), *self._named("n_components").values()]
        )
        self._takes_gaps = any(word in part for part in self._parts for word in _TAKES_GAPS.split())

    def usable(self, pairs: list[Pair]) -> list[Pair]:
        """The pairs that the model can be fitted to: none during a cold start."""
        per_class, rows = self._per_class, self._rows
        if "QuadraticDiscriminantAnalysis" in self._parts and pairs:
            x, _ = pairs[0]
            per_class = max(per_class, 1 + (len(x) if isinstance(x, dict) else np.size(x)))
        counts = Counter(y for _, y in pairs)
        classes = {label for label, count in counts.items() if count >= per_class}
        if self._parts & {"LinearDiscriminantAnalysis", "NearestCentroid"}:
            rows = max(rows, len(classes) + 1)  # They estimate the variance within classes.
        pairs = [pair for pair in pairs if pair[1] in classes]
        return pairs if len(classes) > 1 and len(pairs) >= rows else []

    def vet(self, inputs: Any) -> None:
        """Refuse missing numbers now if the model will, since a cold start would let them in."""
        if not self._takes_gaps and _has_gaps(inputs):
            raise InputError("an element has a missing value, and the model has no imputer")

    def _named(self, name: str) -> dict[str, Any]:
        """The parameters of this name, in the model and any inside it."""
        return {k: v for k, v in self._parameters.items() if k.rpartition("__")[2] == name}


def vet_class(y: Any, earlier: Sequence[Any]) -> None:
    whole = isinstance(y, Real | np.bool_) and float(y).is_integer()
    if not (whole or isinstance(y, str)):
        raise InputError(f"a class is text or a whole number, not {y!r:.60}")
    if earlier and isinstance(y, str) != isinstance(earlier[0], str):
        raise InputError(f"the label {y!r} is not of the same kind as the earlier {earlier[0]!r}")


def _largest(values: list[Any]) -> int:
    return max((value for value in values if isinstance(value, int)), default=1)


def _has_gaps(inputs: Any) -> bool:
    if isinstance(inputs, np.ndarray) and inputs.dtype.kind in "biuf":
        return not np.isfinite(inputs).all()
    import pandas as pd

    return bool(pd.DataFrame(inputs).replace([np.inf, -np.inf], np.nan).isna().any(axis=None))
