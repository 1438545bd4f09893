"""The cover rule: greedy facility location, weighted by uncertainty."""

from collections.abc import Sequence
from functools import partial
from operator import is_
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, SparseRow, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rule import REFERENCE, ColdStart, Knowledge, Score, TableScore
from poolstream.agents.rules.models.features import Prepare, as_given
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.margins import decision_margins, margin
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.spread import deviations, require_spread
from poolstream.agents.rules.uncertainty import OverModel, tied

_ROWS_AT_ONCE = 2048
_KEPT_DISTANCES = 1_600_000


class Cover(OverModel):
    """Pick what the model is unsure of, lies far from every pick, and stands for much else.

    With u the model's doubt, and d the distance to the nearest pick, pending ones included:

        cover(x) = u(x) [u(x) d(x) + sum over the reference r of u(r) max(d(r) - |x - r|, 0)]

    For a classifier u is 1 less the margin, and for a regressor its spread, as a share of the
    largest in the reference. It is 1 while there is no model. d is at most the reference's
    diameter. Distances are between elements as the model gets them, or as `Standardise` makes them
    if the model prepares them itself.

    Args:
        model: A classifier, a regressor with a spread, a pipeline or a `Learner`.
        name: What reports call the rule.

    >>> from sklearn.linear_model import LogisticRegression
    >>> crowd = np.array([0.0, 0.1, 0.2, 5.0, 5.1, 5.2])
    >>> score = Cover(LogisticRegression()).train_on(Knowledge([], 0, [0.1], crowd))
    >>> int(score(np.array([0.2, 5.1, 2.5])).argmax())
    1
    """

    reads_pending = True
    reference = REFERENCE

    def __init__(self, model: Any, name: str = "cover"):
        super().__init__(model, name)
        self._last: _Coverage | None = None
        model = self.learner.model
        has_margin = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
        if self.learner.is_regression:
            require_spread(model)
        elif hasattr(model, "predict") and not has_margin:
            raise InputError(f"the {name} rule needs a margin, and {type(model).__name__} has none")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        """Without a model its picks are still spread out, not random."""
        cold = super().cold_start(history)
        return cold if cold and cold.complaint else None

    def train_on(self, knowledge: Knowledge) -> Score:
        history, seed, pending, reference = knowledge
        picks = [x for x, _ in [*self.known, *history]] + list(pending)
        if reference is None and len(picks) < 2:
            return tied
        run = self._last
        # Only the next round of the same run builds on what the last one worked out.
        if run is None or run.reference.xs is not reference or not run.leads_to(picks):
            studied = as_array(picks) if reference is None else reference
            run = self._last = _Coverage(studied, self._space(studied))
        if picks:
            run.extend(picks)
        # The rounds of a batch have the same labels, and share one fit.
        labels = (seed, [y for _, y in history])
        if run.labels != labels:
            run.fitted = self.learner.fit(history, seed, reference)
            run.labels = labels
        return _CoverScore(run, is_regression=self.learner.is_regression)

    def _space(self, reference: Array) -> Prepare:
        if isinstance(self.learner.prepare, Standardise):
            return self.learner.prepare
        is_numbers = reference.dtype.kind in "biuf" or isinstance(reference[0], SparseRow)
        prepares_itself = hasattr(self.learner.model, "steps") and reference.ndim <= 2
        return as_given if is_numbers and not prepares_itself else Standardise()


class _Points:
    """Some elements as the rows of a matrix, and what was last worked out for them."""

    def __init__(self, xs: Array, matrix: Any, reference: Any):
        self.xs = xs
        self._matrix = matrix
        self.to_reference = _distances(matrix, reference)
        self._gaps = np.full(len(xs), np.inf)
        self._centres_seen = 0
        self._fitted: Fitted | None = None
        self._doubts = np.ones(len(xs))

    def gaps(self, centres: Any) -> Any:
        """The distance from each to its nearest centre. Within a run, centres are only added."""
        if centres.shape[0] < self._centres_seen:
            return _distances(self._matrix, centres).min(axis=1, initial=np.inf)
        to_new = _distances(self._matrix, centres[self._centres_seen :])
        self._gaps = np.minimum(self._gaps, to_new.min(axis=1, initial=np.inf))
        self._centres_seen = centres.shape[0]
        return self._gaps

    def doubts(self, fitted: Fitted | None, *, is_regression: bool) -> Array:
        """How unsure the model is of each."""
        if fitted is not self._fitted:
            self._doubts = _doubts(fitted, self.xs, is_regression=is_regression)
            self._fitted = fitted
        return self._doubts


class _Coverage:
    """One run's reference, its picks as `centres`, and `fitted`, its model of `labels`."""

    def __init__(self, reference: Array, prepare: Prepare):
        self._transform = prepare(reference)
        self._matrix = self._place(reference)
        self.reference = self.points(reference)
        self.diameter = self.reference.to_reference.max() or 1.0
        self.table: _Points | None = None
        self.fitted: Fitted | None = None
        self.labels: object = None
        self._picks: list[Any] = []
        self.centres = self._room = self._matrix[:0]

    def points(self, xs: Array) -> _Points:
        """Place some elements."""
        return _Points(xs, self._place(xs), self._matrix)

    def leads_to(self, picks: list[Any]) -> bool:
        """Whether `picks` are those so far and some more."""
        return len(picks) > len(self._picks) and all(map(is_, picks, self._picks))

    def extend(self, picks: list[Any]) -> None:
        """Place those of the picks that are new."""
        done = len(self._picks)
        self._picks = picks
        if hasattr(self._matrix, "toarray"):
            self.centres = self._place(as_array(picks))
            return
        # Every round keeps its own centres, so dense ones are views of one array.
        if len(picks) > len(self._room):
            self._room = np.resize(self._room, (2 * len(picks), self._matrix.shape[1]))
        self._room[done : len(picks)] = self._place(as_array(picks[done:]))
        self.centres = self._room[: len(picks)]

    def _place(self, xs: Array) -> Any:
        matrix = self._transform(xs)
        if hasattr(matrix, "toarray"):
            return matrix
        matrix = np.asarray(matrix, float).reshape(len(xs), -1)
        return np.where(np.isfinite(matrix), matrix, 0)


class _CoverScore(TableScore):
    """One round's scores."""

    def __init__(self, run: _Coverage, *, is_regression: bool):
        self._run = run
        self._centres = run.centres
        self._doubts = partial(_Points.doubts, fitted=run.fitted, is_regression=is_regression)
        doubts = self._doubts(run.reference)
        self._most = (doubts.max() or 1) if is_regression else 1
        self._weights = doubts / self._most
        self._gaps = np.minimum(run.reference.gaps(run.centres), run.diameter)

    def __call__(self, xs: Array) -> Any:
        if len(xs) > _ROWS_AT_ONCE:
            return np.concatenate([self(half) for half in np.array_split(xs, 2)])
        return self._of(self._run.points(xs))

    def of_table(self, catalogue: Array) -> Any:
        """A small table's distances are kept from round to round, which saves most of a run."""
        run = self._run
        if len(catalogue) * len(self._gaps) > _KEPT_DISTANCES:
            return None
        if run.table is None or run.table.xs is not catalogue:
            run.table = run.points(catalogue)
        return self._of(run.table)

    def _of(self, points: _Points) -> Any:
        doubt = np.minimum(self._doubts(points) / self._most, 1)
        gap = np.minimum(points.gaps(self._centres), self._run.diameter)
        # max(g - d, 0) is g - min(g, d), which needs one pass over the distances.
        left = np.minimum(points.to_reference, self._gaps) @ self._weights
        gain = np.maximum(self._gaps @ self._weights - left, 0)
        return doubt * (doubt * gap + gain)


def _doubts(fitted: Fitted | None, xs: Array, *, is_regression: bool) -> Array:
    if fitted is None:
        return np.ones(len(xs))
    if is_regression:
        return deviations(fitted, xs)
    if hasattr(fitted.model, "predict_proba"):
        return 1 + margin(fitted.stream_probabilities(xs))
    # What a logistic model's would be, at this margin of its decision function.
    return 1 - np.tanh(decision_margins(fitted.model, fitted.transform(xs)) / 2)


def _distances(points: Any, others: Any) -> Any:
    """From each row to each row. scikit-learn's function spends most of a small call on checks."""
    products = points @ others.T
    squares = -2 * (products.toarray() if hasattr(products, "toarray") else products)
    squares += _squared_lengths(points)[:, None]
    squares += _squared_lengths(others)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _squared_lengths(points: Any) -> Any:
    if hasattr(points, "toarray"):
        return np.ravel(points.multiply(points).sum(axis=1))
    return np.einsum("ij,ij->i", points, points)
