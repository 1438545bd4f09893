"""The cover rule: greedy facility location, weighted by uncertainty."""

from collections.abc import Sequence
from operator import is_
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, SparseRow, as_array
from poolstream.agents.errors import InputError
from poolstream.agents.rule import REFERENCE, ColdStart, Knowledge, Score
from poolstream.agents.rules.models.features import Prepare, as_given
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.margins import decision_margins, margin
from poolstream.agents.rules.models.preparation import Standardise
from poolstream.agents.rules.spread import deviations, require_spread
from poolstream.agents.rules.uncertainty import OverModel, tied

_ROWS_AT_ONCE = 2048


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
        super().__init__(model, name)
        self._space = space
        self._last: _Coverage | None = None
        model = self.learner.model
        has_margin = hasattr(model, "predict_proba") or hasattr(model, "decision_function")
        self._is_regression = self.learner.is_regression
        if self._is_regression:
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
        if run is None or run.reference is not reference or not run.leads_to(picks):
            studied = as_array(picks) if reference is None else reference
            run = self._last = _Coverage(studied, self._space or self._usual_space(studied))
        run.extend(picks)
        # The rounds of a batch have the same labels, and share one fit.
        labels = (seed, [y for _, y in history])
        if run.labels != labels:
            run.fitted = self.learner.fit(history, seed, reference)
            run.doubts = self._doubts(run.fitted, run.reference)
            run.labels = labels
        fitted = run.fitted
        centres = run.centres
        gaps = run.gaps
        most = (run.doubts.max() or 1) if self._is_regression else 1
        weights = run.doubts / most

        def score(xs: Array) -> Any:
            if len(xs) > _ROWS_AT_ONCE:
                return np.concatenate([score(half) for half in np.array_split(xs, 2)])
            points = run.place(xs)
            doubt = np.minimum(self._doubts(fitted, xs) / most, 1)
            gap = _distances(points, centres).min(axis=1, initial=run.diameter)
            # max(g - d, 0) is g - min(g, d), which needs one pass over the distances.
            gain = gaps @ weights - np.minimum(_distances(points, run.points), gaps) @ weights
            return doubt * (doubt * gap + np.maximum(gain, 0))

        return score

    def _doubts(self, fitted: Fitted | None, xs: Array) -> Array:
        if fitted is None:
            return np.ones(len(xs))
        if self._is_regression:
            return deviations(fitted, xs)
        if hasattr(fitted.model, "predict_proba"):
            return 1 + margin(fitted.stream_probabilities(xs))
        # What a logistic model's would be, at this margin of its decision function.
        return 1 - np.tanh(decision_margins(fitted.model, fitted.transform(xs)) / 2)

    def _usual_space(self, reference: Array) -> Prepare:
        if isinstance(self.learner.prepare, Standardise):
            return self.learner.prepare
        is_numbers = reference.dtype.kind in "biuf" or isinstance(reference[0], SparseRow)
        prepares_itself = hasattr(self.learner.model, "steps") and reference.ndim <= 2
        return as_given if is_numbers and not prepares_itself else Standardise()


class _Coverage:
    """One run's reference and picks as points, and its last fit.

    `points` are the reference's, `centres` the picks', and `gaps` the distance from each point to
    the nearest centre. `doubts` are those of `fitted`, the model of `labels`, on the reference.
    """

    fitted: Fitted | None
    doubts: Array
    labels: object = None

    def __init__(self, reference: Array, prepare: Prepare):
        self.reference = reference
        self._transform = prepare(reference)
        self.points = self.place(reference)
        self.diameter = _distances(self.points, self.points).max() or 1.0
        self.gaps = np.full(len(reference), self.diameter)
        self._picks: list[Any] = []
        self.centres = self._room = self.points[:0]

    def place(self, xs: Array) -> Any:
        """Elements as the rows of a matrix, dense or sparse."""
        points = self._transform(xs)
        if hasattr(points, "toarray"):
            return points
        points = np.asarray(points, float).reshape(len(xs), -1)
        return np.where(np.isfinite(points), points, 0)

    def leads_to(self, picks: list[Any]) -> bool:
        """Whether `picks` are those so far and some more."""
        return len(picks) > len(self._picks) and all(map(is_, picks, self._picks))

    def extend(self, picks: list[Any]) -> None:
        """Place those of the picks that are new."""
        done = len(self._picks)
        if len(picks) == done:
            return
        new = self.place(as_array(picks[done:]))
        self.gaps = np.minimum(self.gaps, _distances(self.points, new).min(axis=1))
        self._picks = picks
        if hasattr(new, "toarray"):
            self.centres = self.place(as_array(picks))
            return
        # Every round keeps its own centres, so dense ones are views of one array.
        if len(picks) > len(self._room):
            self._room = np.resize(self._room, (2 * len(picks), new.shape[1]))
        self._room[done : len(picks)] = new
        self.centres = self._room[: len(picks)]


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
