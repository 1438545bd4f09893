"""The cover rule: greedy facility location, weighted by uncertainty."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, are_equal, as_array, value_keys
from poolstream.agents.errors import InputError
from poolstream.agents.rule import REFERENCE, SMALL_SHARE, ColdStart, Knowledge, Score, TableScore
from poolstream.agents.rules.models.features import as_given
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.geometry import Geometry, are_numbers
from poolstream.agents.rules.models.inputs import is_river
from poolstream.agents.rules.models.learner import Learner
from poolstream.agents.rules.models.margins import decision_margins, margin
from poolstream.agents.rules.models.parts import estimator_type
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.models.space import euclidean, split, stacked
from poolstream.agents.rules.models.threads import one_thread
from poolstream.agents.rules.spread import deviations, has_spread
from poolstream.agents.rules.uncertainty import OverModel, lacks_margin, tied

_MOST_DISTANCES = 4_000_000
"""How many distances to the reference are held at once."""

_MOST_OF_TABLE = 10_000_000
"""The same for a table's rows, which serve every round."""

_WORTH_PLACING = 1 / 3
"""A geometry may not last, so a table is placed only once this share of its size was scored."""

_LEAST_DOUBT = 0.01
"""A blend's margin can pass 1. Where it does, distance still ranks the elements."""


class Cover(OverModel):
    """Pick what the model is unsure of, lies far from every pick, and stands for much else.

    With u the model's doubt, and d the distance to the nearest pick, pending ones included:

        cover(x) = u(x) [u(x) d(x) + sum over the reference r of u(r) max(d(r) - |x - r|, 0)]

    For a classifier u is 1 less the margin, and for a regressor its spread, as a share of the
    largest in the reference. It is 1 without a model or a spread. d is at most the reference's
    diameter. With a blend, distances are those of its three kernels together. Otherwise they are
    between elements as the model gets them, or as `Standardise` makes them if the model prepares
    them itself.

    Args:
        model: A classifier, a regressor, a pipeline or a `Learner`.
        name: What reports call the rule.

    >>> from sklearn.linear_model import LogisticRegression
    >>> crowd = np.array([0.0, 0.1, 0.2, 5.0, 5.1, 5.2])
    >>> score = Cover(LogisticRegression()).train_on(Knowledge([], 0, [0.1], crowd))
    >>> int(score(np.array([0.2, 5.1, 2.5])).argmax())
    1
    """

    reads_pending = True
    reads_only = True
    reference = REFERENCE

    def __init__(self, model: Any, name: str = "cover"):
        super().__init__(model, name)
        self._last: _Coverage | None = None
        model = self.learner.model
        if not self.learner.is_regression and lacks_margin(model):
            raise InputError(f"the {name} rule needs a margin, and {type(model).__name__} has none")
        if self.learner.studies_unlabelled:
            self.reference_share = SMALL_SHARE

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    @staticmethod
    def suits(model: Any) -> bool:
        """Whether the rule can run over this model."""
        return estimator_type(model) == "regressor" or not (is_river(model) or lacks_margin(model))

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        """Without a model its picks are still spread out, not random."""
        cold = super().cold_start(history)
        return cold if cold and cold.complaint else None

    def train_on(self, knowledge: Knowledge) -> Score:
        history, seed, pending, reference = knowledge
        picks = [x for x, _ in [*self.known, *history]] + list(pending)
        if reference is None and len(picks) < 2:
            return tied
        studied = as_array(picks) if reference is None else reference
        labels = (seed, [y for _, y in history])
        run = self._last
        if run is not None and not run.leads_to(picks, labels, studied):
            run = None
        # The rounds of a batch have the same labels, and share one geometry and one fit.
        if run is None or run.labels != labels:
            geometry = None
            if self.learner.studies_unlabelled:
                reference = studied
                geometry = self.learner.geometry(history, reference)
            if run is None or run.measure.geometry is not geometry:
                run = self._last = _Coverage(studied, self._measure(geometry, studied))
            run.fitted = self.learner.fit(history, seed, reference)
            run.labels = labels
        run.extend(picks)
        return _CoverScore(run, is_regression=self.learner.is_regression)

    def _measure(self, geometry: Geometry | None, reference: Array) -> "_Euclidean | _Blended":
        """The agents of one replication have the same geometry, and so share a table's places."""
        if geometry is None:
            return _Euclidean(self.learner, reference)
        if self._last is not None and self._last.measure.geometry is geometry:
            return self._last.measure
        return _Blended(geometry)


class _Euclidean:
    """How cover measures with any model but a blend."""

    geometry = None
    distances = staticmethod(euclidean)

    def __init__(self, learner: Learner, reference: Array):
        prepare = learner.prepare
        if not isinstance(prepare, Standardise):
            prepares_itself = hasattr(learner.model, "steps") and reference.ndim <= 2
            prepare = as_given if are_numbers(reference) and not prepares_itself else Standardise()
        self._transform = prepare(reference)
        self._is_regression = learner.is_regression

    def place(self, xs: Array) -> Any:
        """The elements as the rows of a matrix."""
        matrix = self._transform(xs.copy())  # A user's preparation may write over its input.
        if hasattr(matrix, "toarray"):
            return matrix.tocsr()
        matrix = np.asarray(matrix, float).reshape(len(xs), -1)
        return np.where(np.isfinite(matrix), matrix, 0)

    def doubts(self, fitted: Fitted, xs: Array, matrix: Any) -> Any:
        """How unsure the model is of each element."""
        if self._is_regression:
            return deviations(fitted, xs) if has_spread(fitted.model) else np.ones(len(xs))
        if hasattr(fitted.model, "predict_proba"):
            return 1 + margin(fitted.stream_probabilities(xs))
        # What a logistic model's would be, at this margin of its decision function.
        return 1 - np.tanh(decision_margins(fitted.model, fitted.transform(xs)) / 2)


class _Blended:
    """How it measures with a blend, which scores the same points that the distances are between."""

    def __init__(self, geometry: Geometry):
        self.geometry = geometry
        self.distances = geometry.space.distances
        self._largest: tuple[Array, Any] = (np.empty(0), None)

    def place(self, xs: Array) -> Any:
        """The elements as points. Those of the largest read-only array, as a table is, are kept."""
        kept, points = self._largest
        if xs is not kept:
            points = self.geometry.place(xs.copy())
        if len(xs) > len(kept) and not xs.flags.writeable:
            self._largest = (xs, points)
        return points

    def doubts(self, fitted: Fitted, xs: Array, matrix: Any) -> Any:
        """How unsure the model is of each element."""
        if hasattr(fitted.model, "spreads"):
            return fitted.model.spreads(matrix)
        return np.maximum(1 + margin(fitted.model.scores(matrix)), _LEAST_DOUBT)


class _Coverage:
    """One run's reference, its picks as `centres`, and `fitted`, its model of `labels`.

    `placed` counts the candidates that it has placed.
    """

    def __init__(self, reference: Array, measure: _Euclidean | _Blended):
        self.measure = measure
        self.reference = _Points(reference, measure)
        matrix = self.reference.matrix
        widths = [measure.distances(block, matrix).max() for block in split(matrix)]
        self.diameter = max(widths) or 1.0
        self.table: _Points | None = None
        self._last: _Points | None = None
        self.fitted: Fitted | None = None
        self.labels: object = None
        self.placed = 0
        self._picks: list[Any] = []
        self.centres = matrix[:0]

    def candidates(self, xs: Array) -> "_Points":
        """Place some elements, and measure from them to the reference. The last ones are kept.

        They serve again only for an array that is read-only, since a caller may reuse a buffer.
        """
        points = self._last
        if points is None or points.xs is not xs or xs.flags.writeable:
            self.placed += len(xs)
            points = _Points(xs, self.measure)
            reference = self.reference.matrix
            blocks = [self.measure.distances(block, reference) for block in split(points.matrix)]
            points.to_reference = np.vstack(blocks)
            self._last = points
        return points

    def leads_to(self, picks: list[Any], labels: object, reference: Array) -> bool:
        """Whether this is a later round of the same run, which can build on what is worked out."""
        if self.reference.xs is not reference or len(picks) < len(self._picks):
            return False
        has_news = len(picks) > len(self._picks) or labels != self.labels
        # A rule that is shown only some fields of each record gets new copies in every round.
        return has_news and all(map(are_equal, picks, self._picks))

    def extend(self, picks: list[Any]) -> None:
        """Place those of the picks that are new."""
        if new := picks[len(self._picks) :]:
            self.centres = stacked(self.centres, self.measure.place(as_array(new)))
        self._picks = picks


class _Points:
    """Some elements as the rows of a matrix, and what was last worked out for them."""

    to_reference: Array

    def __init__(self, xs: Array, measure: _Euclidean | _Blended):
        self.xs = xs
        self.matrix = measure.place(xs)
        self._measure = measure
        self._gaps = np.full(len(xs), np.inf)
        self._centres_seen = 0
        self._fitted: Fitted | None = None
        self._doubts = np.ones(len(xs))

    @cached_property
    def keys(self) -> list[Hashable]:
        """Their `value_keys`."""
        return value_keys(self.xs)

    def gaps(self, centres: Any, count: int, rows: Array) -> Any:
        """From each of these rows to the nearest of the first so many of the run's centres."""
        distances = self._measure.distances
        if count < self._centres_seen:
            return distances(self.matrix[rows], centres[:count]).min(axis=1, initial=np.inf)
        if count > self._centres_seen:
            to_new = distances(self.matrix, centres[self._centres_seen : count])
            self._gaps = np.minimum(self._gaps, to_new.min(axis=1))
            self._centres_seen = count
        return self._gaps[rows]

    def doubts(self, fitted: Fitted | None, rows: Array) -> Array:
        """How unsure the model is of each of these rows."""
        if fitted is None:
            return np.ones(len(rows))
        if fitted is not self._fitted:
            self._doubts = np.full(len(self.xs), np.nan)
            self._fitted = fitted
        new = rows[np.isnan(self._doubts[rows])]
        if len(new):
            self._doubts[new] = self._measure.doubts(fitted, self.xs[new], self.matrix[new])
        return self._doubts[rows]


class _CoverScore(TableScore):
    """One round's scores."""

    def __init__(self, run: _Coverage, *, is_regression: bool):
        self._run = run
        self._centres = run.centres.shape[0]
        self._fitted = run.fitted
        rows = np.arange(len(run.reference.xs))
        doubts = run.reference.doubts(run.fitted, rows)
        self._most = (doubts.max() or 1) if is_regression else 1
        self._weights = doubts / self._most
        self._gaps = self._gaps_of(run.reference, rows)

    def __call__(self, xs: Array) -> Any:
        if len(xs) > max(_MOST_DISTANCES // len(self._gaps), 1):
            return np.concatenate([self(half) for half in np.array_split(xs, 2)])
        return self._of(self._run.candidates(xs), np.arange(len(xs)))

    def keeps(self, catalogue: Array) -> bool:
        has_room = len(catalogue) * len(self._gaps) <= _MOST_OF_TABLE
        return has_room and self._run.placed >= _WORTH_PLACING * len(catalogue)

    def of_rows(self, catalogue: Array, rows: Array) -> Any:
        run = self._run
        if run.table is None or run.table.xs is not catalogue:
            run.table = run.candidates(catalogue)
        return self._of(run.table, rows)

    def keys(self, rows: Array) -> list[Hashable]:
        assert self._run.table is not None
        return list(map(self._run.table.keys.__getitem__, rows.tolist()))

    @one_thread()
    def _of(self, points: _Points, rows: Array) -> Any:
        doubt = np.minimum(points.doubts(self._fitted, rows) / self._most, 1)
        # max(g - d, 0) is g - min(g, d), which needs one pass over the distances.
        left = [
            np.minimum(points.to_reference[part], self._gaps) @ self._weights
            for part in split(rows)
        ]
        gain = np.maximum(self._gaps @ self._weights - np.concatenate(left), 0)
        return doubt * (doubt * self._gaps_of(points, rows) + gain)

    def _gaps_of(self, points: _Points, rows: Array) -> Any:
        return np.minimum(points.gaps(self._run.centres, self._centres, rows), self._run.diameter)
