"""The stretches of time that a replay holds out."""

import numpy as np

from poolstream.agents.elements import Array

_MOST = 4
_GUARD = 0.1
"""The share of a stretch, at each end, that is neither streamed nor judged."""


class Stretches:
    """Stretches of whole blocks of rows, at even gaps round a table that is in time order.

    Args:
        sizes: How many rows each block has.
        wanted: About how many rows to hold out.

    Attributes:
        size: How many they hold on average.
    """

    def __init__(self, sizes: Array, wanted: int):
        self._sizes = sizes
        self._held = round(len(sizes) * wanted / sizes.sum())
        self.size = round(sizes.mean() * self._held)
        self._count = max(min(self.size // 10, _MOST, self._held), 1)

    @classmethod
    def of_periods(cls, periods: Array, wanted: int) -> "Stretches | None":
        """From the number of each row's period. None if the periods are too few or too uneven."""
        sizes = _joined(np.unique(periods, return_counts=True)[1])
        found = cls(sizes, wanted)
        if not 0 < found._held < len(sizes) - 1:
            return None
        rows = np.convolve(sizes, np.ones(found._held // found._count), "valid")
        return found if rows.max() <= 2 * rows.min() else None

    def draw(self, rng: np.random.Generator) -> tuple[Array, Array]:
        """Masks of the rows to judge by, and of the whole stretches. No row is favoured."""
        blocks = np.arange(len(self._sizes))
        rows = np.arange(self._sizes.sum())
        lengths = map(len, np.array_split(blocks[: self._held], self._count))
        held = np.zeros(len(rows), bool)
        kept_back = np.zeros(len(rows), bool)
        start = rng.integers(len(blocks))
        for part, length in zip(np.array_split(blocks, self._count), lengths, strict=True):
            own = (part[:length] + start) % len(blocks)
            from_first = np.roll(rows, -self._sizes[: own[0]].sum())
            stretch = from_first[: self._sizes[own].sum()]
            guard = min(int(np.ceil(_GUARD * len(stretch))), (len(stretch) - 1) // 2)
            kept_back[stretch] = True
            held[stretch[guard : len(stretch) - guard]] = True
        return held, kept_back


def _joined(sizes: Array) -> Array:
    """Periods of under half the usual size, as the first and the last often are, join another."""
    is_full = sizes >= np.median(sizes.repeat(sizes)) / 2
    return np.bincount(np.maximum(is_full.cumsum() - 1, 0), sizes).astype(int)
