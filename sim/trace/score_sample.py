"""A sample of the scores that go by during one request, for traces that want them."""

from collections.abc import Callable, Iterator

import numpy as np

from poolstream.agents.elements import Array, Elements

_MOST = 200


class ScoreSample:
    """Scores evenly spaced elements from position `first` on, and spaces them wider in time."""

    def __init__(self, scores: Callable[[Elements], Array], first: int):
        self._scores = scores
        self._first = first
        self._stride = 1
        self._kept = np.empty((0, 3))

    def add(self, block: Elements, times: Array) -> None:
        """Take in the next elements, which arrive at `times`."""
        while block.index.item(-1) - self._first > _MOST * self._stride:
            self._stride *= 2
        due = self._is_due(block.index)
        if due.any():
            new = np.transpose([times[due], block.index[due], self._scores(block[due])])
            self._kept = np.vstack([self._kept[self._is_due(self._kept[:, 1])], new])

    def __iter__(self) -> Iterator[tuple[float, int, float]]:
        """The time, position and score of each."""
        for time, position, score in self._kept.tolist():
            if np.isfinite(score):
                yield time, int(position), score

    def _is_due(self, positions: Array) -> Array:
        return np.asarray((positions - self._first) % self._stride == 0)
