"""A sample of the scores that go by during one request, for traces that want them."""

from collections.abc import Callable, Iterator

import numpy as np

from poolstream.agents.elements import Array, Elements

_MOST = 200


class Passing:
    """Keeps evenly spaced elements, and spaces them wider as the wait goes on."""

    def __init__(self, scores: Callable[[Elements], Array], first: int):
        self._scores, self._first, self._stride = scores, first, 1
        self._kept = np.empty((0, 3))

    def add(self, block: Elements, times: Array) -> None:
        while block.index.item(-1) - self._first > _MOST * self._stride:
            self._stride *= 2
        due = self._is_due(block.index)
        if due.any():
            new = np.transpose([times[due], block.index[due], self._scores(block[due])])
            self._kept = np.vstack([self._kept[self._is_due(self._kept[:, 1])], new])

    def __iter__(self) -> Iterator[tuple[float, int, float]]:
        """The time, position and score of each."""
        kept = self._kept[np.isfinite(self._kept[:, 2])].tolist()
        return ((time, int(position), score) for time, position, score in kept)

    def _is_due(self, positions: Array) -> Array:
        return np.asarray((positions - self._first) % self._stride == 0)
