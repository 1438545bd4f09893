"""A sample of the scores that go by during one request, for traces that want them."""

from collections.abc import Callable, Iterator

import numpy as np

from poolstream.agents.elements import Array, Elements

_MOST = 200

_Measure = Callable[[Elements], Array]


class ScoreSample:
    """Scores evenly spaced elements from position `first` on, and spaces them wider in time.

    `bar` is what they had to beat: a number, or a function that gives one for each element. At most
    one in `stride` is scored.
    """

    def __init__(
        self, scores: _Measure, first: int, bar: float | _Measure | None = None, *, stride: int
    ):
        self._bar = np.nan if bar is None else bar
        self._scores = scores
        self._first = first
        self._stride = stride
        self._kept = np.empty((0, 4))

    def add(self, block: Elements, times: Array) -> None:
        """Take in the next elements, which arrive at `times`."""
        while block.index.item(-1) - self._first > _MOST * self._stride:
            self._stride *= 2
        due = self._is_due(block.index)
        if due.any():
            sampled = block[due]
            bars = self._bar(sampled) if callable(self._bar) else np.full(len(sampled), self._bar)
            new = np.transpose([times[due], sampled.index, self._scores(sampled), bars])
            self._kept = np.vstack([self._kept[self._is_due(self._kept[:, 1])], new])

    def __iter__(self) -> Iterator[tuple[float, int, float, float]]:
        """The time, position, score and bar of each. A bar that is not known is NaN."""
        for time, position, score, bar in self._kept.tolist():
            if np.isfinite(score):
                yield time, int(position), score, bar

    def _is_due(self, positions: Array) -> Array:
        return np.asarray(positions % self._stride == 0)
