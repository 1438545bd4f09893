"""The active learner of Sabato and Hess's Theorem 15, for a finite hypothesis class."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array, Pair
from poolstream.agents.errors import InputError
from poolstream.agents.rule import STOP, Score, Stop, Utility

if TYPE_CHECKING:
    import networkx as nx

_MOST_HYPOTHESES = 5000


class VersionSpace(Utility):
    """Cut the most pairs of hypotheses that are at least 2 eps apart, and stop when none is left.

    `hypotheses[h, x]` is the label that h gives to element x, a number from 0. `marginal` is the
    probability of each element, uniform by default. When the rule stops, every hypothesis that
    fits the labels is within 2 eps of the true one, so the stop certifies itself.

    >>> thresholds = np.arange(8)[None, :] >= np.arange(9)[:, None]
    >>> rule = VersionSpace(thresholds, eps=0.1)
    >>> rule.certified([(3, False)]), rule.certified([(3, False), (5, True)])
    (False, True)
    """

    skips_copies = True

    def __init__(self, hypotheses: ArrayLike, eps: float, marginal: ArrayLike | None = None):
        self.hypotheses = np.asarray(hypotheses)
        if self.hypotheses.ndim != 2 or not 0 < len(self.hypotheses) <= _MOST_HYPOTHESES:
            raise InputError(f"give from 1 to {_MOST_HYPOTHESES} hypotheses, as rows of labels")
        size = self.hypotheses.shape[1]
        weights = np.full(size, 1 / size) if marginal is None else np.asarray(marginal, float)
        if weights.shape != (size,) or weights.min() < 0 or not np.isclose(weights.sum(), 1):
            raise InputError(f"the marginal must be {size} probabilities that sum to 1")
        if not eps > 0:
            raise InputError(f"eps must be above 0, not {eps}")
        self._gives = [self.hypotheses == label for label in np.unique(self.hypotheses)]
        distances = 1 - np.sum([(gives * weights) @ gives.T for gives in self._gives], axis=0)
        self._far = (distances >= max(2 * eps - 1e-12, 1e-12)).astype(float)

    def survivors(self, history: list[Pair]) -> Array:
        """The version space: the hypotheses that fit every label."""
        xs = [int(x) for x, _ in history]
        ys = [y for _, y in history]
        alive = np.flatnonzero((self.hypotheses[:, xs] == ys).all(axis=1))
        if not len(alive):
            raise InputError("no hypothesis fits the labels; Theorem 15 needs one that does")
        return alive

    def graph(self, history: list[Pair]) -> "nx.Graph":
        """The paper's E(S): surviving hypotheses, joined where they are at least 2 eps apart."""
        import networkx as nx

        return nx.from_numpy_array(self._far).subgraph(self.survivors(history).tolist())

    def certified(self, history: list[Pair]) -> bool:
        """Whether all the hypotheses that fit the labels are within 2 eps of each other."""
        alive = self.survivors(history)
        return not self._far[np.ix_(alive, alive)].any()

    def train(self, history: list[Pair], seed: int) -> Score | Stop:
        alive = self.survivors(history)
        far = self._far[np.ix_(alive, alive)]
        if not far.any():
            return STOP
        left = [((far @ gives[alive]) * gives[alive]).sum(axis=0) for gives in self._gives]
        worst_drop = (far.sum() - np.max(left, axis=0)) / 2
        return lambda xs: worst_drop[xs.astype(np.intp)]
