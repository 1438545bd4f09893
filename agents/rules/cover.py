"""The cover rule: greedy facility location, weighted by uncertainty."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from poolstream.agents.elements import Array, Pair, are_equal, as_array, value_keys
from poolstream.agents.errors import InputError
from poolstream.agents.last import Last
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
        if self.learner.studies_unlabelled:
            history = _in_whole_lots(history)
        learned = (seed, [y for _, y in history])
        # The rounds of a batch or of a lot share one geometry and one fit.
        if run is None or run.learned != learned:
            geometry = None
            if self.learner.studies_unlabelled:
                reference = studied
                geometry = self.learner.geometry(history, reference)
            if run is None or run.map.measure.geometry is not geometry:
                run = self._last = _Coverage(studied, self._map(geometry, studied))
            run.fitted = self.learner.fit(history, seed, reference)
            run.learned = learned
        run.extend(picks, labels, len(pending))
        return _CoverScore(run, is_regression=self.learner.is_regression)

    def _map(self, geometry: Geometry | None, reference: Array) -> "_Map":
        """The agents of one replication have the same geometry, and so share one map."""
        if geometry is None:
            return _Map(reference, _Euclidean(self.learner, reference))
        last = self._last
        if last and last.map.measure.geometry is geometry and len(last.studied) == len(reference):
            return last.map
        return _Map(reference, _Blended(geometry))


def _in_whole_lots(history: list[Pair]) -> list[Pair]:
    """The labels that a blend is fitted to. Past 100 they come in lots of at most a twentieth.

    A fit costs the cube of their number, and one more label hardly changes it. The newest picks
    still count as centres, as pending ones do.
    """
    lot = len(history) // 100 * 5 or 1
    return history[: len(history) // lot * lot]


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

    def place(self, xs: Array) -> Any:
        """The elements as points."""
        return self.geometry.place(xs.copy())

    def doubts(self, fitted: Fitted, xs: Array, matrix: Any) -> Any:
        """How unsure the model is of each element."""
        if hasattr(fitted.model, "spreads"):
            return fitted.model.spreads(matrix)
        return np.maximum(1 + margin(fitted.model.scores(matrix)), _LEAST_DOUBT)


@dataclass(eq=False)
class _Measured:
    """Some elements as the rows of a `matrix`, and their distances to each of a reference."""

    xs: Array
    matrix: Any
    to_reference: Array

    @cached_property
    def keys(self) -> list[Hashable]:
        """Their `value_keys`."""
        return value_keys(self.xs)


class _Map:
    """Where a reference lies, and a `table` around it. Neither depends on any pick."""

    def __init__(self, reference: Array, measure: _Euclidean | _Blended):
        self.measure = measure
        matrix = measure.place(reference)
        self.reference = _Measured(reference, matrix, to_reference=np.empty(0))
        widths = [measure.distances(block, matrix).max() for block in split(matrix)]
        self.diameter = max(widths) or 1.0
        self.table: Last[_Measured] = Last()

    def place(self, xs: Array) -> _Measured:
        """Place some candidates, and measure from them to the reference."""
        matrix = self.measure.place(xs)
        blocks = [self.measure.distances(block, self.reference.matrix) for block in split(matrix)]
        return _Measured(xs, matrix, np.vstack(blocks))


class _Coverage:
    """One run's picks as `centres`, and `fitted`, its model of the labels that it has `learned`.

    `placed` counts the candidates that it has placed.
    """

    def __init__(self, studied: Array, map: _Map):
        self.studied = studied
        self.map = map
        self.reference = _Points(map.reference, map.measure)
        self.fitted: Fitted | None = None
        self.learned: object = None
        self.placed = 0
        self.centres = map.reference.matrix[:0]
        self._picks: list[Any] = []
        self._labels: object = None
        self._labelled = 0
        self._block: Last[_Points] = Last()
        self._table: Last[_Points] = Last()

    def block(self, xs: Array) -> "_Points":
        """Some candidates. They serve again only if read-only, as a caller may reuse a buffer."""
        return self._block.of(xs.view() if xs.flags.writeable else xs, self._new_block)

    def table(self, catalogue: Array) -> "_Points":
        """All of a table's rows."""
        placed = self.map.table.of(catalogue, self.map.place)
        return self._table.of(placed, partial(_Points, measure=self.map.measure))

    def _new_block(self, xs: Array) -> "_Points":
        self.placed += len(xs)
        return _Points(self.map.place(xs), self.map.measure)

    def leads_to(self, picks: list[Any], labels: object, reference: Array) -> bool:
        """Whether this is a later round of the same run, which can build on what is worked out."""
        if self.studied is not reference or len(picks) < len(self._picks):
            return False
        has_news = len(picks) > len(self._picks) or labels != self._labels
        # A rule that is shown only some fields of each record gets new copies in every round.
        if not (has_news and all(map(are_equal, picks, self._picks[: self._labelled]))):
            return False
        # A pick that was pending moves ahead of others if its label comes first.
        pending = slice(self._labelled, len(self._picks))
        return _values(picks[pending]) == _values(self._picks[pending])

    def extend(self, picks: list[Any], labels: object, pending: int) -> None:
        """Go on to a round, and place those of its picks that are new."""
        if new := picks[len(self._picks) :]:
            self.centres = stacked(self.centres, self.map.measure.place(as_array(new)))
        self._picks = picks
        self._labels = labels
        self._labelled = len(picks) - pending


def _values(xs: list[Any]) -> set[Hashable]:
    return set(value_keys(as_array(xs)))


class _Points:
    """Some `placed` elements, and what a run last worked out for them."""

    def __init__(self, placed: _Measured, measure: _Euclidean | _Blended):
        self.placed = placed
        self._measure = measure
        self._gaps = np.full(len(placed.xs), np.inf)
        self._centres_seen = 0
        self._doubts: WeakKeyDictionary[Fitted, Array] = WeakKeyDictionary()

    def gaps(self, centres: Any, count: int) -> Any:
        """From each element to the nearest of the first so many of the run's centres."""
        distances = self._measure.distances
        matrix = self.placed.matrix
        if count < self._centres_seen:
            return distances(matrix, centres[:count]).min(axis=1, initial=np.inf)
        if count > self._centres_seen:
            to_new = distances(matrix, centres[self._centres_seen : count])
            self._gaps = np.minimum(self._gaps, to_new.min(axis=1))
            self._centres_seen = count
        return self._gaps

    def doubts(self, fitted: Fitted | None, rows: Array) -> Array:
        """How unsure the model is of each of these rows."""
        if fitted is None:
            return np.ones(len(rows))
        placed = self.placed
        if fitted not in self._doubts:
            self._doubts[fitted] = np.full(len(placed.xs), np.nan)
        doubts = self._doubts[fitted]
        new = rows[np.isnan(doubts[rows])]
        if len(new):
            doubts[new] = self._measure.doubts(fitted, placed.xs[new], placed.matrix[new])
        return doubts[rows]


class _CoverScore(TableScore):
    """One round's scores."""

    def __init__(self, run: _Coverage, *, is_regression: bool):
        self._run = run
        self._centres = run.centres.shape[0]
        self._fitted = run.fitted
        rows = np.arange(len(run.studied))
        doubts = run.reference.doubts(run.fitted, rows)
        self._most = (doubts.max() or 1) if is_regression else 1
        self._weights = doubts / self._most
        self._gaps = self._gaps_of(run.reference)
        # An exact agent asks every earlier round about more of a table's rows, again and again.
        self._table_gaps: Last[Array] = Last()

    def __call__(self, xs: Array) -> Any:
        return self.of_part(xs, np.arange(len(xs)))

    def of_part(self, xs: Array, offsets: Array) -> Any:
        if len(xs) > max(_MOST_DISTANCES // len(self._gaps), 1):
            halves = np.array_split(xs[offsets], min(2, len(offsets)))
            return np.concatenate([self(half) for half in halves])
        block = self._run.block(xs)
        return self._of(block, self._gaps_of(block), offsets)

    def keeps(self, catalogue: Array) -> bool:
        has_room = len(catalogue) * len(self._gaps) <= _MOST_OF_TABLE
        return has_room and self._run.placed >= _WORTH_PLACING * len(catalogue)

    def of_rows(self, catalogue: Array, rows: Array) -> Any:
        table = self._run.table(catalogue)
        return self._of(table, self._table_gaps.of(table, self._gaps_of), rows)

    def keys(self, catalogue: Array) -> list[Hashable]:
        return self._run.table(catalogue).placed.keys

    @one_thread()
    def _of(self, points: _Points, gaps: Array, rows: Array) -> Any:
        doubt = np.minimum(points.doubts(self._fitted, rows) / self._most, 1)
        # max(g - d, 0) is g - min(g, d), which needs one pass over the distances.
        left = [
            np.minimum(points.placed.to_reference[part], self._gaps) @ self._weights
            for part in split(rows)
        ]
        gain = np.maximum(self._gaps @ self._weights - np.concatenate(left), 0)
        return doubt * (doubt * gaps[rows] + gain)

    def _gaps_of(self, points: _Points) -> Any:
        return np.minimum(points.gaps(self._run.centres, self._centres), self._run.map.diameter)
