"""The reference sample for later periods, drawn from what earlier ones saw."""

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, as_array, join


class SeenSample:
    """A random `size` of the elements that an episode was shown whatever their values.

    They are those with the lowest tags, so both drivers keep the same ones.
    """

    def __init__(self, size: int):
        self.size = size
        self._blocks: list[Elements] = []
        self._count = 0

    def add(self, block: Elements) -> None:
        """Take in some newer elements."""
        self._blocks.append(block)
        self._count += len(block)
        if self._count > 2 * self.size:
            self.elements()

    def elements(self) -> Elements:
        """The sample, in the order of the stream."""
        seen = join(self._blocks)
        seen = seen[np.sort(seen.tags.argsort()[: self.size])]
        self._blocks = [seen]
        self._count = len(seen)
        return seen

    def renew(self, earlier: Array | None) -> Array | None:
        """Empty the sample into an earlier reference, whose oldest elements make room."""
        seen = self.elements()
        self._blocks = [NOTHING]
        self._count = 0
        if not len(seen):
            return earlier
        if earlier is None:
            return seen.xs
        return as_array([*earlier, *seen.xs][-self.size :])
