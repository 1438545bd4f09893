"""Fitting any classifier or regressor to a short history."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, are_equal, as_array, identities
from poolstream.agents.errors import InputError, PoolstreamError
from poolstream.agents.rule import ColdStart
from poolstream.agents.rules.models.features import (
    Dense,
    Flattened,
    Prepare,
    Transform,
    as_given,
    as_list,
    model_input,
)
from poolstream.agents.rules.models.fitted import Fitted, few_labels
from poolstream.agents.rules.models.geometry import Geometry, are_numbers
from poolstream.agents.rules.models.inputs import refuses_missing, refuses_sparse
from poolstream.agents.rules.models.labels import fit_classifier, vet_classes, vet_number
from poolstream.agents.rules.models.layout import Layout, RecordLayout, layout_of
from poolstream.agents.rules.models.parts import estimator_type, seeded, tags_of

_LARGEST_TARGET = 1e100
"""Regressors square their target, and then square the result or sum it, which must not overflow."""

_FAULTS = (PoolstreamError, TypeError, AttributeError, NameError, ImportError, MemoryError)
"""Errors that more labels cannot end. scikit-learn's error for a bad setting is a TypeError."""

_RAW_REMEDY = "If it must not have its columns scaled and encoded, commands take --raw"

_COMMON = 10
"""A class with fewer labels may be why a fit fails, as with ten folds."""

_PLENTY = 50
"""A model must fit this many labels of common classes, beyond its `warmup`."""

_ENOUGH_UNLABELLED = 100
"""From so many unlabelled elements, a blend's geometry need not be learned anew for each label."""

_WARN_AFTER = 5
"""The user is warned once this many fits have failed, if none has worked."""


@dataclass
class _Attempts:
    """How the fits so far went. It changes no pick, and is never stored."""

    has_fitted: bool = False
    geometry: Geometry | None = None
    complaints: dict[int, dict[int, str]] = field(default_factory=dict)
    """What failed fits raised, by the number of pairs and then by their hash."""


@dataclass(frozen=True)
class Learner:
    """A model, and how to fit it. Each fit is of a new copy, with unset seeds filled in.

    There is no model before `warmup` labels of two values, nor in a round whose fit fails. The
    fit's error is raised only if more labels will not end it. No label is left out of a model.

    Args:
        model: Any object with `fit(X, y)` and `predict(X)`, such as an exported model.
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
    _attempts: _Attempts = field(default_factory=_Attempts, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        if isinstance(self.model, Fitted) and not (self.trained or self.prepare is as_given):
            object.__setattr__(self, "model", self.model.model)  # It must not be prepared twice.
        model = self.model
        # Some models show `predict` only once they are fitted, so their class is asked too.
        predicts = hasattr(model, "predict") or hasattr(type(model), "predict")
        if isinstance(model, type) or not (predicts and hasattr(model, "fit")):
            raise InputError(
                f"the model must be an instance with fit and predict, not {model!r:.60}"
            )
        if self.trained and not hasattr(model, "classes_") and estimator_type(model):
            try:
                check_is_fitted(model)
            except NotFittedError:
                raise InputError(
                    "the model is said to be trained, but has not been fitted"
                ) from None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_attempts": _Attempts()}

    @property
    def is_regression(self) -> bool:
        """Whether the model says that it is a regressor."""
        return bool(estimator_type(self.model) == "regressor")

    @property
    def studies_unlabelled(self) -> bool:
        """Whether the model is a blend, which learns from unlabelled elements too."""
        return not self.trained and getattr(self.model, "studies_unlabelled", False)

    @property
    def model_name(self) -> str:
        """What messages call the model."""
        return type(self.model).__name__

    def fit(
        self, history: Sequence[Pair], seed: int, reference: Array | None = None
    ) -> Fitted | None:
        """The model after a history, or None during a cold start.

        The unlabelled elements in `reference` help to set scales, categories and vocabularies, and
        a blend learns its `geometry` from them.
        """
        pairs = [*self.known, *history]
        if self.trained:
            return self._continue_training(pairs, seed)
        if not self.is_regression:
            vet_classes([y for _, y in pairs])
        if self._is_too_early(pairs):
            return None
        attempts = self._attempts
        try:
            fitted = self._fit_to(pairs, seed, reference)
        except Exception as error:
            if isinstance(error, _FAULTS) or self._refuses(pairs):
                raise
            complaint = str(error).strip().partition("\n")[0][:200] or repr(error)
        else:
            attempts.has_fitted = True
            if len(pairs) in attempts.complaints:
                attempts.complaints[len(pairs)].pop(_hash(pairs), None)
            return fitted
        common = self._of_common_classes(pairs)
        if len(common) >= self.warmup + _PLENTY and not self._is_too_early(common):
            self._fit_to(common, seed, reference)  # It raises, unless a rare class was the cause.
        attempts.complaints.setdefault(len(pairs), {})[_hash(pairs)] = complaint
        if len(attempts.complaints) == _WARN_AFTER and not attempts.has_fitted:
            _warn_once(f"picks have no model, as {self.model_name} has yet to fit: {complaint}")
        return None

    def geometry(self, history: Sequence[Pair], reference: Array | None) -> Geometry:
        """What a blend learns from the elements without their labels. The last one is kept.

        Picks join a large reference only in lots of its own size, so that one geometry serves
        for many rounds. The result depends on the arguments alone.
        """
        unlabelled: Any = [] if reference is None else reference
        lot = len(unlabelled) if len(unlabelled) >= _ENOUGH_UNLABELLED else 1
        pairs = [*self.known, *history[: len(history) // lot * lot]]
        xs = as_array([*(x for x, _ in pairs), *unlabelled] if pairs else unlabelled)
        geometry = self._attempts.geometry
        if geometry is None or geometry.key != identities(xs[None]):
            geometry = self._attempts.geometry = Geometry(xs, self.prepare)
        return geometry

    def require_fit(self, history: Sequence[Pair], seed: int) -> None:
        """If no fit has worked so far, fit to these labels and raise if that fails too."""
        pairs = [*self.known, *history]
        common = self._of_common_classes(pairs)
        if not self._is_too_early(common):
            pairs = common
        if self.trained or self._attempts.has_fitted or self._is_too_early(pairs):
            return
        try:
            self._fit_to(pairs, seed)
        except Exception as error:
            # Not a ValueError, which from a live run would mean that a label was refused.
            raise PoolstreamError(
                f"{self.model_name} has never fitted, and fails on {len(pairs)} labels: {error}."
                f" {_RAW_REMEDY}"
            ) from error
        self._attempts.has_fitted = True

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        """Why `fit` gave no model for this history, if it gave none."""
        pairs = [*self.known, *history]
        if not self.trained and self._is_too_early(pairs):
            return ColdStart()
        failed = self._attempts.complaints.get(len(pairs))
        complaint = failed and failed.get(_hash(pairs))
        return ColdStart(complaint) if complaint else None

    def vet(self, xs: Array) -> None:
        """Refuse missing values now if the model will, since a cold start would let them in."""
        if self._refuses_elements(xs):
            raise InputError(
                "an element has a missing or infinite value, and the model has no imputer for it"
            )

    def vet_label(self, y: Any, earlier: Sequence[Any]) -> None:
        """Refuse a label that no fit could take beside the earlier ones."""
        if not self.is_regression:
            before = earlier or [label for _, label in self.known[:1]]
            vet_classes([*before[:1], y])
            return
        vet_number(y)
        if abs(y) > self.label_limits().get("largest", np.inf):
            raise InputError(f"the label {y:g} is too large for {self.model_name}")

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
        """Whether there are too few labels, or only one label, or only one element."""
        if len(pairs) < self.warmup or all(y == pairs[0][1] for _, y in pairs):
            return True
        return all(are_equal(x, pairs[0][0]) for x, _ in pairs)

    def _of_common_classes(self, pairs: list[Pair]) -> list[Pair]:
        if self.is_regression:
            return pairs
        counts = Counter(y for _, y in pairs)
        return [(x, y) for x, y in pairs if counts[y] >= _COMMON]

    def _refuses(self, pairs: list[Pair]) -> bool:
        """Whether the model's tags rule these pairs out, however many more may come."""
        xs, ys = _unzip(pairs)
        tags = getattr(tags_of(self.model), "classifier_tags", None)
        has_too_many_classes = tags and not tags.multi_class and len(set(ys)) > 2
        return has_too_many_classes or self._refuses_elements(xs)

    def _refuses_elements(self, xs: Array) -> bool:
        if self.prepare not in (as_given, as_list):
            return False
        if self.studies_unlabelled and not are_numbers(xs):
            return False
        if isinstance(xs[0], dict):
            cells = [value for x in xs for value in x.values()]
            xs = np.array([cell for cell in cells if isinstance(cell, float | None)], float)
        if xs.dtype.kind != "f" or np.isfinite(xs).all():
            return False
        return bool(np.isinf(xs).any()) or refuses_missing(self.model)

    def _fit_to(self, pairs: list[Pair], seed: int, reference: Array | None = None) -> Fitted:
        xs, ys = _unzip(pairs)
        if self.studies_unlabelled:
            geometry = self.geometry(pairs[len(self.known) :], reference)
            model = self.copy(seed).fit_in(geometry.space, geometry.rows(xs), ys)
            return Fitted(model, geometry.transform, copy(geometry.layout))
        studied = xs
        if reference is not None and self.prepare is not as_given:
            studied = as_array([*xs, *reference])
        transform = self.prepare(studied)
        if refuses_sparse(self.model):
            transform = Dense(transform)

        def fit_behind(transform: Transform) -> Fitted:
            labels = None
            with few_labels(len(ys)):
                if self.is_regression:
                    model = self.copy(seed).fit(transform(xs), ys)
                else:
                    model, labels = fit_classifier(partial(self.copy, seed), transform(xs), ys)
                fitted = Fitted(model, transform, layout_of(studied), labels)
                fitted.check(xs[:4])
            return fitted

        try:
            # Images keep their shape for a model that takes it, and are rows for any other.
            if xs.ndim > 2 and self.prepare is as_given:
                with suppress(ValueError):
                    return fit_behind(transform)
                transform = Flattened(transform)
            return fit_behind(transform)
        except PoolstreamError:
            raise
        except Exception as error:
            error.add_note(
                f"This came from fitting {self.model_name} to {len(ys)} labels. If it needs more"
                f" of them to start, raise `warmup`. {_RAW_REMEDY}"
            )
            raise

    def _continue_training(self, pairs: list[Pair], seed: int) -> Fitted:
        model = self.model
        if isinstance(model, Fitted):
            return replace(model, transform=model.inputs, layout=Layout())
        columns = getattr(model, "feature_names_in_", None)
        layout = Layout()
        if columns is not None:
            layout = RecordLayout(dict.fromkeys(map(str, columns)), takes_arrays=True)
        size = getattr(model, "n_features_in_", None) or 0
        transform = Flattened(partial(model_input, columns=columns), size)
        if pairs and hasattr(model, "partial_fit"):
            xs, ys = _unzip(pairs)
            model = seeded(deepcopy(model), seed)
            model.partial_fit(transform(xs), ys)
        return Fitted(model, transform, layout)


def _unzip(pairs: list[Pair]) -> tuple[Array, Array]:
    return as_array([x for x, _ in pairs]), np.array([y for _, y in pairs])


def _hash(pairs: list[Pair]) -> int:
    xs, ys = _unzip(pairs)
    return hash((*identities(xs), *ys))


@cache
def _warn_once(message: str) -> None:
    warnings.warn(message, stacklevel=2)
