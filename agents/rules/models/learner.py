"""Fitting any classifier or regressor to a short history."""

import re
from collections.abc import Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array, identities
from poolstream.agents.errors import InputError, PoolstreamError
from poolstream.agents.rule import ColdStart
from poolstream.agents.rules.models.features import (
    Dense,
    Flattened,
    Prepare,
    Transform,
    as_given,
    model_input,
)
from poolstream.agents.rules.models.fitted import Fitted, few_labels, fit_classifier
from poolstream.agents.rules.models.labels import classes_of, vet_class, vet_number
from poolstream.agents.rules.models.layout import Layout, Records, layout_of
from poolstream.agents.rules.models.parts import estimator_type, refuses_sparse, seeded, settings_of
from poolstream.agents.rules.models.rehearsal import gaps_of, lacks_only_labels, refuses_gaps

_LARGEST_TARGET = 1e100
"""Regressors square their target, and then square the result or sum it, which must not overflow."""


@dataclass
class _Memory:
    """What fits have shown so far. It holds no element and no model, and changes no result."""

    complaints: dict[int, dict[int, str]] = field(default_factory=dict)
    """What failed fits raised, by the number of pairs and then by their hash."""
    shortages: set[tuple[str, str]] = field(default_factory=set)
    """A model's settings and a complaint, without its numbers, that more labels would end."""
    harmless_gaps: dict[str, set[Hashable]] = field(default_factory=dict)
    """By a model's settings, the fields that may be missing."""


@dataclass(frozen=True)
class Learner:
    """A model, and how to fit it. Each fit is of a new copy, with unset seeds filled in.

    There is no model before `warmup` labels of two values, nor while a fit fails for want of
    more labels. Any other fit error is raised. No label is ever left out of a fit.

    Args:
        model: Any object with `fit(X, y)` and `predict(X)`.
        prepare: Learns from the labelled elements how to turn any element into the model's input.
        known: A starting set of (x, y).
        trained: Use the model as it is. It goes on learning only if it has `partial_fit`.
        warmup: The fewest labels to fit to.
    """

    model: Any
    prepare: Prepare = as_given
    known: Sequence[Pair] = ()
    trained: bool = False
    warmup: int = 2
    _memory: _Memory = field(default_factory=_Memory, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        # Some models show `predict` only once they are fitted, so their class is asked too.
        predicts = hasattr(self.model, "predict") or hasattr(type(self.model), "predict")
        if isinstance(self.model, type) or not (predicts and hasattr(self.model, "fit")):
            raise InputError(
                f"the model must be an instance with fit and predict, not {self.model!r:.60}"
            )
        try:
            if self.trained and not hasattr(self.model, "classes_") and self.kind is not None:
                check_is_fitted(self.model)
        except NotFittedError:
            raise InputError("the model is said to be trained, but has not been fitted") from None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_memory": _Memory()}

    @property
    def kind(self) -> str | None:
        """What the model says that it is, such as "classifier"."""
        return estimator_type(self.model)

    @property
    def is_regression(self) -> bool:
        return self.kind == "regressor"

    def fit(
        self, history: Sequence[Pair], seed: int, reference: Array | None = None
    ) -> Fitted | None:
        """The model after a history, or None during a cold start.

        The unlabelled elements in `reference` help to set scales, categories and vocabularies.
        """
        pairs = [*self.known, *history]
        if self.trained:
            return self._continued(pairs, seed)
        if not self.is_regression:
            classes_of([y for _, y in pairs])  # Refuses labels that cannot be classes.
        if self._is_too_early(pairs):
            return None
        if failed := self._memory.complaints.get(len(pairs)):
            failed.pop(_hash(pairs), None)
        return self._unless_short(pairs, seed, reference)

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        """Why `fit` gave no model for this history, if it gave none."""
        pairs = [*self.known, *history]
        if not self.trained and self._is_too_early(pairs):
            return ColdStart()
        failed = self._memory.complaints.get(len(pairs))
        complaint = failed.get(_hash(pairs)) if failed else None
        return None if complaint is None else ColdStart(complaint)

    def vet(self, xs: Array) -> None:
        """Refuse missing values now if the model will, since a cold start would let them in."""
        for row, fields in gaps_of(xs):
            harmless = self._memory.harmless_gaps.setdefault(settings_of(self.model), set())
            if not fields <= harmless:
                if refuses_gaps(partial(self._fresh, seed=0), xs[row : row + 1]):
                    raise InputError("an element has a missing value, and the model has no imputer")
                harmless |= fields

    def vet_label(self, y: Any, earlier: Sequence[Any]) -> None:
        """Refuse a label that no fit could take beside the earlier ones."""
        if self.is_regression:
            vet_number(y)
            if abs(y) > self.label_limits().get("largest", np.inf):
                raise InputError(f"the label {y:g} is too large for {type(self.model).__name__}")
        else:
            vet_class(y, [*earlier, *(label for _, label in self.known)])

    def label_limits(self) -> dict[str, Any]:
        """What `vet_label` takes, as plain data."""
        if not self.is_regression:
            return {"task": "classification"}
        if getattr(self.model, "scales_target", False):
            return {"task": "regression"}
        return {"task": "regression", "largest": _LARGEST_TARGET}

    def copy(self, seed: int) -> Any:
        """The model, unfitted, with every unset seed inside it set."""
        from sklearn.base import clone

        try:
            model = clone(self.model, safe=False)
        except RuntimeError:  # Its constructor changes its arguments, as CatBoost's does.
            model = deepcopy(self.model)
        return seeded(model, seed)

    def _is_too_early(self, pairs: list[Pair]) -> bool:
        if len(pairs) < self.warmup or all(y == pairs[0][1] for _, y in pairs):
            return True
        (first,) = identities(as_array([pairs[0][0]]))
        return all(identities(as_array([x])) == [first] for x, _ in pairs[1:])

    def _unless_short(self, pairs: list[Pair], seed: int, reference: Array | None) -> Fitted | None:
        xs, ys = as_array([x for x, _ in pairs]), [y for _, y in pairs]
        try:
            return self._fresh(xs, ys, seed, reference)
        except PoolstreamError:
            raise
        except Exception as error:
            memory = self._memory
            gist = settings_of(self.model), re.sub(r"\d+", "", str(error))
            fit = partial(self._fresh, seed=seed)
            if gist not in memory.shortages and not lacks_only_labels(fit, xs, ys, error):
                error.add_note(
                    f"This came from fitting {type(self.model).__name__} to {len(ys)} labels."
                    " If it needs more of them to start, raise `warmup`. If it must not have its"
                    " columns scaled and encoded, commands take --raw"
                )
                raise
            memory.shortages.add(gist)
            first_line = str(error).strip().partition("\n")[0][:200] or type(error).__name__
            memory.complaints.setdefault(len(pairs), {})[_hash(pairs)] = first_line
            return None

    def _fresh(self, xs: Array, ys: list[Any], seed: int, reference: Array | None = None) -> Fitted:
        studied = xs
        if reference is not None and self.prepare is not as_given:
            studied = as_array([*xs, *reference])
        transform = self.prepare(studied)
        if refuses_sparse(self.model):
            transform = Dense(transform)
        layout = layout_of(studied)
        try:
            return self._behind(transform, layout, xs, ys, seed)
        except ValueError:
            if xs.ndim <= 2 or self.prepare is not as_given:
                raise
        # Images keep their shape for a model that takes it, and are rows for one that does not.
        return self._behind(Flattened(transform), layout, xs, ys, seed)

    def _behind(
        self, transform: Transform, layout: Layout, xs: Array, ys: list[Any], seed: int
    ) -> Fitted:
        with few_labels():
            if self.is_regression:
                model = self.copy(seed).fit(transform(xs), np.array(ys))
                fitted = Fitted(model, transform, layout)
            else:
                make = partial(self.copy, seed)
                model, labels = fit_classifier(make, transform(xs), np.array(ys))
                fitted = Fitted(model, transform, layout, labels)
            fitted.check(xs)
        return fitted

    def _continued(self, pairs: list[Pair], seed: int) -> Fitted:
        model = self.model
        columns = getattr(model, "feature_names_in_", None)
        layout = Layout()
        if columns is not None:
            layout = Records(dict.fromkeys(map(str, columns)), takes_arrays=True)
        transform: Transform = partial(model_input, columns=columns)
        transform = Flattened(transform, getattr(model, "n_features_in_", None) or 0)
        if pairs and hasattr(model, "partial_fit"):
            model = seeded(deepcopy(model), seed)
            xs = as_array([x for x, _ in pairs])
            model.partial_fit(transform(xs), np.array([y for _, y in pairs]))
        return Fitted(model, transform, layout)


def _hash(pairs: list[Pair]) -> int:
    rows = identities(as_array([x for x, _ in pairs]))
    return hash((*rows, *(y for _, y in pairs)))
