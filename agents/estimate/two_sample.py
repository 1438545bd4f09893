"""An anytime test of whether two things have the same distribution."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError

_STAKES = np.outer([0.8, -0.8], 0.5 ** np.arange(7)).ravel()
_REBUILDS = (8, 16, 32, 64, 128, 256, 512)
"""After so many pairs, all those so far become the reference in which values are ranked."""

_ASPECTS = ("level", "spread", "lower tail", "upper tail")


class TwoSampleTest:
    """Bet, pair by pair, that the ranks of some feature differ between two arms.

    Ranks are taken among earlier pairs only, so under equal laws the wealth is a martingale,
    even with ties, heavy tails and dependence within a pair. It passes 1 / `alpha` with
    probability at most `alpha`. The bets are a finite set: finding nothing proves nothing.
    """

    def __init__(self, features: Sequence[str], alpha: float = 0.05):
        if not 0 < alpha < 1 or not features:
            raise InputError("the test needs a feature, and an alpha between 0 and 1")
        self.features = list(features)
        self.alpha = alpha
        self.count = 0
        self.rejected_at: int | None = None
        self._names = [f"{name} ({aspect})" for aspect in _ASPECTS for name in features]
        self._names += [f"{a} with {b} (dependence)" for a, b in combinations(features, 2)]
        self._log_wealths = np.zeros((len(self._names), len(_STAKES)))
        self._highest = 0.0
        self._seen: list[Array] = []
        self._reference: Array | None = None

    def update(self, first: ArrayLike, second: ArrayLike) -> None:
        """Take one pair: each arm's features."""
        pair = np.array([np.ravel(first), np.ravel(second)], float)
        if pair.shape[1] != len(self.features) or np.isnan(pair).any():
            raise InputError(f"each arm needs {len(self.features)} features, none of them NaN")
        self.count += 1
        if self._reference is not None:
            ours, theirs = _scores(self._reference, pair)
            self._log_wealths += np.log1p(np.outer(ours - theirs, _STAKES))
            self._highest = max(self._highest, self.log_wealth)
            if self.rejected_at is None and self._highest >= -math.log(self.alpha):
                self.rejected_at = self.count
        if self.count <= _REBUILDS[-1]:
            self._seen.append(pair)
            if self.count in _REBUILDS:
                self._reference = np.sort(np.concatenate(self._seen), axis=0).T

    @property
    def log_wealth(self) -> float:
        """The log of the mean wealth of all the bets."""
        return float(np.logaddexp.reduce(self._log_wealths.ravel())) - math.log(
            self._log_wealths.size
        )

    @property
    def p_value(self) -> float:
        """One over the highest wealth so far. It is valid whenever the test is stopped."""
        return math.exp(-self._highest)

    @property
    def leading_feature(self) -> str:
        """What the most successful bet was on."""
        return self._names[int(self._log_wealths.max(axis=1).argmax())]


def _scores(reference: Array, pair: Array) -> Array:
    """Score each arm from 0 to 1 on each aspect of each feature, and on each two features."""
    doubled_ranks = [
        known.searchsorted(values, "left") + known.searchsorted(values, "right") + 1
        for known, values in zip(reference, pair.T, strict=True)
    ]
    levels = np.transpose(doubled_ranks) / (2 * (reference.shape[1] + 1))
    centred = 2 * levels - 1
    first, second = np.triu_indices(len(reference), 1)
    tails = np.minimum(1, -np.log([levels, 1 - levels]) / 4)
    together = (1 + centred[:, first] * centred[:, second]) / 2
    return np.hstack([levels, np.abs(centred), *tails, together])
