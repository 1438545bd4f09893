"""Fitting any scikit-learn classifier to a short history."""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array, identities
from poolstream.agents.errors import InputError
from poolstream.agents.rules.features import Prepare, Transform, as_given, model_input
from poolstream.agents.rules.needs import Needs

_REMEMBERED_FITS = 256
_warned: set[tuple[str, int]] = set()


@contextmanager
def few_labels() -> Iterator[None]:
    """A study makes thousands of fits. Show each warning once, and two not at all.

    Those two come with nearly every fit to a handful of rows.
    """
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        yield
    for warning in caught:
        if (place := (warning.filename, warning.lineno)) not in _warned:
            _warned.add(place)
            warnings.warn_explicit(warning.message, warning.category, *place)


class Fitted:
    """A model that no longer changes, with the transform that it was trained behind."""

    def __init__(self, model: Any, transform: Transform):
        from sklearn.linear_model import LogisticRegression

        self.model, self.transform = model, transform
        self._linear = type(model) is LogisticRegression

    def predict(self, xs: Array) -> Array:
        return np.asarray(self.model.predict(self.transform(xs)))

    def probabilities(self, xs: Array) -> Array:
        """A column for each of `model.classes_`."""
        inputs = self.transform(xs)
        if not (self._linear and isinstance(inputs, np.ndarray) and inputs.dtype.kind == "f"):
            return np.asarray(self.model.predict_proba(inputs))
        # The default model's predict_proba spends nine tenths of a small call checking its input.
        logits = inputs @ self.model.coef_.T + self.model.intercept_
        if logits.shape[1] == 1:
            logits = np.hstack([np.zeros_like(logits), logits])
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Learner:
    """A classifier, and how to fit it. Each fit is of a new copy, with unset seeds filled in.

    `known` is a starting set of (x, y). No model is fitted before there are `warmup` labels, two
    classes, and as many rows as its neighbours or folds need. With `trained`, the model is used
    as it is, and goes on learning only if it has `partial_fit`.
    """

    model: Any
    prepare: Prepare = as_given
    known: Sequence[Pair] = ()
    trained: bool = False
    warmup: int = 2
    _fits: dict[Hashable, Fitted | None] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        methods = all(hasattr(self.model, method) for method in ("fit", "predict", "get_params"))
        if not methods or isinstance(self.model, type):
            raise InputError(f"the model must be a classifier instance, not {self.model!r:.60}")
        try:
            if self.trained:
                check_is_fitted(self.model)
        except NotFittedError:
            raise InputError("the model is said to be trained, but has not been fitted") from None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_fits": {}}

    def fit(self, history: Sequence[Pair], seed: int) -> Fitted | None:
        """The model after a history, or None during a cold start."""
        pairs = [*self.known, *history]
        if self.trained:
            return self._continued(pairs)
        pairs = self.usable(pairs)
        if not pairs:
            return None
        xs, ys = as_array([x for x, _ in pairs]), [y for _, y in pairs]
        rows = identities(xs)
        key = (tuple(map(hash, rows)) if isinstance(rows[0], bytes) else tuple(rows), *ys, seed)
        if key not in self._fits:
            if len(self._fits) >= _REMEMBERED_FITS:
                del self._fits[next(iter(self._fits))]
            self._fits[key] = self._fresh(xs, ys, seed) if len(set(rows)) > 1 else None
        return self._fits[key]

    def accuracy(self, history: Sequence[Pair], seed: int, xs: Array, ys: Array) -> float:
        """On held-out rows. During a cold start the prediction is the commonest label so far."""
        fitted = self.fit(history, seed)
        if fitted is not None:
            return float(np.mean(fitted.predict(xs) == ys))
        labels = Counter(y for _, y in [*self.known, *history])
        return float(np.mean(ys == labels.most_common(1)[0][0])) if labels else 0.0

    def usable(self, pairs: list[Pair]) -> list[Pair]:
        """The pairs that the model can be fitted to: none during a cold start."""
        return self._needs.usable(pairs) if len(pairs) >= self.warmup else []

    def vet(self, xs: Array) -> None:
        if not isinstance(xs[0], str):
            self._needs.vet(self.prepare(xs)(xs))

    def copy(self, seed: int) -> Any:
        """The model, unfitted, with every unset `random_state` inside it set."""
        from sklearn.base import clone

        return clone(self.model).set_params(**dict.fromkeys(self._needs.unseeded, seed))

    @cached_property
    def _needs(self) -> Needs:
        return Needs(self.model)

    def _fresh(self, xs: Array, ys: list[Any], seed: int) -> Fitted:
        model, transform = self.copy(seed), self.prepare(xs)
        try:
            with few_labels():
                model.fit(transform(xs), np.array(ys))
        except Exception as error:
            error.add_note(
                f"This came from fitting {type(model).__name__} to {len(ys)} labels."
                " If it needs more of them to start, raise `warmup`"
            )
            raise
        return Fitted(model, transform)

    def _continued(self, pairs: list[Pair]) -> Fitted:
        model = self.model
        transform = partial(model_input, columns=getattr(model, "feature_names_in_", None))
        if pairs and hasattr(model, "partial_fit"):
            model = deepcopy(model)
            xs = as_array([x for x, _ in pairs])
            model.partial_fit(transform(xs), np.array([y for _, y in pairs]))
        return Fitted(model, transform)
