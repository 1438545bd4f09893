"""The elements of a live stream that can still be selected."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

from poolstream.agents.elements import Elements, join

_AT_ONCE = 256


class Holding:
    """Blocks of elements that arrived at most `hold` seconds ago."""

    def __init__(self, hold: float):
        self.hold = hold
        self._blocks: deque[tuple[float, Elements]] = deque()

    def advance(self, now: float) -> None:
        while self._blocks and self._blocks[0][0] < now - self.hold:
            self._blocks.popleft()

    def clear(self) -> None:
        self._blocks.clear()

    def add(self, block: Elements, now: float) -> None:
        """A block replaces any that was offered at its positions, but not taken."""
        first = block.index.item(0)
        while self._blocks and self._blocks[-1][1].index.item(-1) >= first:
            arrived, last = self._blocks.pop()
            if len(last := last[last.index < first]):
                self._blocks.append((arrived, last))
        self._blocks.append((now, block))

    def first(self, stop: int) -> int:
        """The position of the oldest element, or `stop` if none before that is held."""
        return min(self._blocks[0][1].index.item(0), stop) if self._blocks else stop

    def newest_first(self, start: int, stop: int) -> Iterator[Elements]:
        """The elements from position `start` to before `stop`."""
        blocks = (block for _, block in reversed(self._blocks))
        while some := list(islice(blocks, _AT_ONCE)):
            joined = join(some[::-1])
            yield joined[(joined.index >= start) & (joined.index < stop)]
            if joined.index.item(0) <= start:
                return
