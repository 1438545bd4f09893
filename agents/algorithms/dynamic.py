"""Dynamic: the best rule for a known distribution, by dynamic programming."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from poolstream.agents.algorithms.horizon import HorizonAgent, Pacer
from poolstream.agents.elements import NOTHING, Array, Elements, as_array, untagged
from poolstream.agents.errors import InputError
from poolstream.agents.protocol import Outlook, Sample, Step
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import Bar
from poolstream.agents.seeds import draw_seed

_SAMPLE = (10_000, 200_000)
"""The least and the most elements in a sample. Between them, 100 lie in the top share."""

_PROBE = 200
"""The whole sample is scored again only if the scores of so many of it have changed."""

_MOST_PICKS = 200
"""With more picks left, the bar is the plain quantile, which the optimal one approaches."""

_EXACT_UP_TO = 1000
"""Further from the end, the recursion takes several elements in a step."""


@dataclass(frozen=True)
class Dynamic(HorizonAgent):
    """Maximise the mean sum of the picks' scores, for a known distribution. Not exact.

    With r elements to come and k picks left, the rest of a run is worth
    V(r, k) = E max(X + V(r-1, k-1), V(r-1, k)). It takes a score of at least V(r, k) - V(r, k-1).
    On an i.i.d. stream, with scores that do not change, no stream agent does better.

    Args:
        sample: Elements that stand for the distribution. A live run needs them. By default the
            simulator draws a large sample of the stream, at no cost.
    """

    sample: Any = field(default=None, kw_only=True, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample is not None and not len(as_array(self.sample)):
            raise InputError("dynamic's sample is empty")

    @property
    def needs_sample(self) -> bool:
        return self.sample is None

    def pacer(self, learning: Learning) -> Pacer:
        return _ByValue(self, learning)


class Thresholds:
    """What the k-th pick is worth with r elements to come, V(r, k) - V(r, k-1).

    That difference D has a recursion of its own: D(r+1, k) = E clip(X, D(r, k), D(r, k-1)).

    Args:
        scores: A sample of X.
        picks: The largest k.

    >>> round(Thresholds(np.linspace(0, 1, 10_001), picks=1).at(3, 1), 3)
    0.695
    """

    def __init__(self, scores: Array, picks: int):
        finite = scores[np.isfinite(scores)]
        if not len(finite):
            finite = np.zeros(1)
        self._scores = np.sort(scores.clip(finite.min(), finite.max()))
        # E max(X - s, 0) at each score s of the sample. It is linear between them.
        share_above = np.arange(len(scores) - 1, 0, -1) / len(scores)
        slices = np.diff(self._scores) * share_above
        self._excess = np.append(slices[::-1].cumsum()[::-1], 0.0)
        self._elements = [0]
        self._rows = [np.full(min(picks, _MOST_PICKS), self._scores[0])]

    def at(self, elements: int, picks: int) -> float:
        """The least score that is worth a pick, with so many elements to come after it."""
        if picks > len(self._rows[0]):
            rank = int(len(self._scores) * picks / max(elements + 1, picks))
            return float(self._scores[-max(rank, 1)])
        while self._elements[-1] < elements:
            self._add_row()
        return float(self._rows[bisect_right(self._elements, elements) - 1][picks - 1])

    def _add_row(self) -> None:
        row = self._rows[-1]
        elements = self._elements[-1]
        step = 1
        if elements >= _EXACT_UP_TO:
            step = elements // max(4 * len(row), 100)
        gain = np.diff(np.interp(row, self._scores, self._excess), prepend=0.0)
        self._rows.append(np.minimum(row + step * gain, self._scores[-1]))
        self._elements.append(elements + step)


class _ByValue(Pacer):
    """The bar is what a pick is worth if it is saved for later."""

    _thresholds: Thresholds

    def __init__(self, agent: Dynamic, learning: Learning):
        super().__init__(agent, learning)
        self._probed = np.empty(0)
        self._sample = NOTHING
        if agent.sample is not None:
            xs = as_array(agent.sample)
            self._sample = untagged(xs)

    def prepare(self, rng: np.random.Generator) -> Step[None]:
        if not len(self._sample):
            outlook = yield from self.outlook()
            size = np.clip(100 * outlook.elements / outlook.picks, *_SAMPLE)
            self._sample = yield Sample(int(size), seed=draw_seed(rng))

    def fit(self) -> Step[bool]:
        goes_on = yield from super().fit()
        if goes_on:
            probed = self._scores(self._sample[:_PROBE])
            if not np.array_equal(probed, self._probed):
                self._probed = probed
                self._thresholds = Thresholds(self._scores(self._sample), self.agent.budget)
        return goes_on

    def bar(self, outlook: Outlook, ahead: int) -> Bar:
        """Of the elements that score the threshold itself it takes a fair share, by their tags."""
        elements = int(outlook.after(ahead).elements)
        threshold = self._thresholds.at(elements, outlook.picks)
        return Bar(threshold, 1 - outlook.picks / (elements + 1))

    def _scores(self, block: Elements) -> Array:
        scores = self.scorer.scores(block)
        if not self.seen.bought:
            return scores
        return np.where(self.seen.bought.new(block.keys), scores, -np.inf)
