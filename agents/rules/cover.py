"""The cover rule: greedy facility location, weighted by uncertainty."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from operator import is_not
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, SparseRow, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rule import REFERENCE, ColdStart, Knowledge, Score
from poolstream.agents.rules.models.features import Prepare, Transform, as_given
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.spread import deviations, require_spread
from poolstream.agents.rules.uncertainty import OverModel, margin, tied

_ROWS_AT_ONCE = 2048
_KEPT_DISTANCES = 1_600_000


class Cover(OverModel):
    """Pick what the model is unsure of, lies far from every pick, and stands for much else.

    With u the model's doubt, and d the distance to the nearest pick, pending ones included:

        cover(x) = u(x) [u(x) d(x) + sum over the reference r of u(r) max(d(r) - |x - r|, 0)]

    For a classifier u is 1 less the margin, and for a regressor its spread, as a share of the
    largest in the reference. It is 1 while there is no model. d is at most the reference's
    diameter.

    Args:
        model: A classifier, a regressor with a spread, a pipeline or a `Learner`.
        name: What reports call the rule.
        space: Learns from the reference how to place elements for distances. By default they are
            placed as the model gets them, or by `Standardise` if it prepares them itself.

    >>> from sklearn.linear_model import LogisticRegression
    >>> crowd = np.array([0.0, 0.1, 0.2, 5.0, 5.1, 5.2])
    >>> score = Cover(LogisticRegression()).train_on(Knowledge([], 0, [0.1], crowd))
    >>> int(score(np.array([0.2, 5.1, 2.5])).argmax())
    1
    """

    reads_pending = True
    reference = REFERENCE

    def __init__(self, model: Any, name: str = "cover", *, space: Prepare | None = None):
        super().__init__(model)
        self._name, self._space, model = name, space, self.learner.model
        scores = any(hasattr(model, method) for method in ("predict_proba", "decision_function"))
        if self.learner.is_regression:
            require_spread(model)
        elif hasattr(model, "predict") and not scores:
            raise InputError(f"the {name} rule needs a margin, and {type(model).__name__} has none")
        self._placed: _Placed | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_placed": None}

    @property
    def name(self) -> str:
        return self._name

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        """Without a model its picks are still spread out, not random."""
        cold = super().cold_start(history)
        return cold if cold is not None and cold.complaint else None

    def train_on(self, knowledge: Knowledge) -> Score:
        picks = [*(x for x, _ in [*self.known, *knowledge.history]), *knowledge.pending]
        reference = knowledge.reference
        if reference is None and len(picks) < 2:
            return tied
        placed = self._placed
        # Only the next round of the same run builds on what the last one worked out.
        if placed is None or placed.xs is not reference or len(picks) <= len(placed.picks):
            studied = as_array(picks) if reference is None else reference
            placed = _Placed(studied, self._space or self._usual_space(studied))
            self._placed = placed
        if not placed.is_fitted_to(knowledge):
            placed.fitted = self.learner.fit(knowledge.history, knowledge.seed, reference)
            placed.knowledge = knowledge._replace(history=list(knowledge.history))
        centres = placed.centres(picks) if picks else None
        placed.picks = picks
        return _Score(placed, placed.fitted, centres, is_regression=self.learner.is_regression)

    def _usual_space(self, reference: Array) -> Prepare:
        prepare = self.learner.prepare
        if isinstance(prepare, Standardise):
            return prepare
        is_numbers = reference.dtype.kind in "biuf" or isinstance(reference[0], SparseRow)
        prepares_itself = hasattr(self.learner.model, "steps") and reference.ndim <= 2
        return as_given if is_numbers and not prepares_itself else Standardise()


class _Score:
    """One round's scores."""

    def __init__(
        self, placed: "_Placed", fitted: Fitted | None, centres: Any, *, is_regression: bool
    ):
        self._placed, self._centres = placed, centres
        self._doubts = partial(_doubts, fitted, is_regression=is_regression)
        self._fitted = fitted
        doubts = placed.reference.doubts(fitted, self._doubts)
        self._most = (doubts.max() or 1) if is_regression else 1
        self._weights, self._gaps = doubts / self._most, placed.reference.gaps(centres)

    def __call__(self, xs: Array) -> Array:
        if len(xs) > _ROWS_AT_ONCE:
            return np.concatenate([self(xs[: len(xs) // 2]), self(xs[len(xs) // 2 :])])
        return self._of(_Rows(self._placed, xs))

    def of_table(self, catalogue: Array) -> Array | None:
        """A small table's distances and doubts are kept from round to round."""
        placed = self._placed
        if len(catalogue) * len(placed.xs) > _KEPT_DISTANCES:
            return None
        if placed.table is None or placed.table.xs is not catalogue:
            placed.table = _Rows(placed, catalogue)
        return self._of(placed.table)

    def _of(self, rows: "_Rows") -> Array:
        doubt = np.minimum(rows.doubts(self._fitted, self._doubts) / self._most, 1)
        # max(g - d, 0) is g - min(g, d), which needs one pass over the distances.
        nearer = (
            self._gaps @ self._weights - np.minimum(rows.to_reference, self._gaps) @ self._weights
        )
        return np.asarray(doubt * (doubt * rows.gaps(self._centres) + np.maximum(nearer, 0)))


class _Rows:
    """Some elements as points. What was last worked out for them is kept, and built on."""

    def __init__(self, placed: "_Placed", xs: Array):
        self.xs, self._placed, self.points = xs, placed, placed.transform(xs)
        self._lengths = _squared_lengths(self.points)
        self._doubted: tuple[Fitted | None, Array] | None = None
        self._covered: tuple[Any, Array] | None = None

    @cached_property
    def to_reference(self) -> Array:
        return self.distances(self._placed.reference.points)

    def distances(self, others: Any) -> Array:
        """To each row of a matrix, dense or sparse."""
        products = self.points @ others.T
        squares = -2 * (products.toarray() if hasattr(products, "toarray") else products)
        squares += self._lengths[:, None]
        squares += _squared_lengths(others)
        return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))

    def doubts(self, fitted: Fitted | None, measure: Callable[[Array], Array]) -> Array:
        if self._doubted is None or self._doubted[0] is not fitted:
            self._doubted = fitted, measure(self.xs)
        return self._doubted[1]

    def gaps(self, centres: Any) -> Array:
        """Each point's distance to the nearest centre."""
        done, gaps = 0, np.full(len(self.xs), self._placed.diameter)
        if centres is None:
            return gaps
        if self._covered is not None and _starts_with(centres, self._covered[0]):
            done, gaps = self._covered[0].shape[0], self._covered[1]
        if done < centres.shape[0]:
            gaps = np.minimum(gaps, self.distances(centres[done:]).min(axis=1))
        self._covered = centres, gaps
        return gaps


class _Placed:
    """One run's reference as points, the way to place other elements, and its last fit."""

    def __init__(self, xs: Array, prepare: Prepare):
        self.xs = xs
        self._transform: Transform = prepare(xs)
        self.reference = _Rows(self, xs)
        self.diameter = self.reference.distances(self.reference.points).max() or 1.0
        self.table: _Rows | None = None
        self.picks: list[Any] = []
        self.fitted: Fitted | None = None
        self.knowledge: Knowledge | None = None
        self._centres = np.empty((0, self.reference.points.shape[1]))

    def is_fitted_to(self, knowledge: Knowledge) -> bool:
        """Whether the last round had the same labels, as the rounds of a batch do."""
        last = self.knowledge
        if last is None or last.seed != knowledge.seed:
            return False
        if len(last.history) != len(knowledge.history):
            return False
        pairs = zip(last.history, knowledge.history, strict=True)
        return all(old[0] is new[0] and old[1] == new[1] for old, new in pairs)

    def centres(self, picks: list[Any]) -> Any:
        """The picks as points. Every round keeps its own, so dense ones are views of one array."""
        if hasattr(self.reference.points, "toarray"):
            return self.transform(as_array(picks))
        done = len(self.picks)
        if not done <= len(picks) <= len(self._centres) or any(map(is_not, picks, self.picks)):
            done, self._centres = 0, np.empty((2 * len(picks), self._centres.shape[1]))
        if done < len(picks):
            self._centres[done : len(picks)] = self.transform(as_array(picks[done:]))
        return self._centres[: len(picks)]

    def transform(self, xs: Array) -> Any:
        points = self._transform(xs)
        if hasattr(points, "toarray"):
            return points
        points = np.asarray(points, float).reshape(len(xs), -1)
        return np.where(np.isfinite(points), points, 0)


def _doubts(fitted: Fitted | None, xs: Array, *, is_regression: bool) -> Array:
    if fitted is None:
        return np.ones(len(xs))
    if is_regression:
        return deviations(fitted, xs)
    if hasattr(fitted.model, "predict_proba"):
        return np.asarray(1 + margin(fitted.stream_probabilities(xs)))
    # What a logistic model's would be, at this margin of its decision function.
    return np.asarray(1 - np.tanh(fitted.margins(xs) / 2))


def _squared_lengths(points: Any) -> Array:
    if hasattr(points, "toarray"):
        return np.asarray(points.multiply(points).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", points, points))


def _starts_with(points: Any, first: Any) -> bool:
    return points.shape[0] >= first.shape[0] and not (points[: first.shape[0]] != first).sum()
