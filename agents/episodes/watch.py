"""Serving `Observe` and `Recall` from blocks of elements. Both drivers share this."""

import sys
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from poolstream.agents.elements import Array, Elements, join
from poolstream.agents.errors import ProtocolError
from poolstream.agents.protocol import Observe, Predicate, Recall

_SMALLEST_RECALL = 32


class Watch:
    """The progress of one request. The result does not depend on how the stream is cut up."""

    __slots__ = ("_need", "done", "kept", "request", "seen")

    def __init__(self, request: Observe):
        if request.n < 1 or (request.within is not None and request.within < 1):
            raise ProtocolError("a request must be for at least one element")
        self.request = request
        self.kept: list[Elements] = []
        self.seen = 0
        self.done = False
        self._need = request.n

    @property
    def is_overdue(self) -> bool:
        """Whether it has lasted longer than an i.i.d. stream makes plausible."""
        return self.request.overdue is not None and self.seen > self.request.overdue

    @property
    def most_left(self) -> int:
        """How many more elements may go by before it is done."""
        request = self.request
        most = self._need if request.where is None else sys.maxsize
        return most if request.within is None else min(most, request.within - self.seen)

    def advance(self, block: Elements) -> int:
        """Take elements from the front of a block, and say how many went by (at least one)."""
        request = self.request
        if request.within is not None and request.within - self.seen < len(block):
            block = block[: request.within - self.seen]
        if request.until is not None and 0 < request.expect < len(block):
            block = block[: request.expect]  # Its `n` may be far more than will go by.
        try:
            kept, used, self.done = self._match(block)
        except Exception:
            if len(block) == 1:
                raise
        else:
            if kept is not None:
                self.kept.append(kept)
                self._need -= len(kept)
            return self.skip(used)
        # The element at fault may lie after the match, where the agent would never meet it.
        return self.advance(block[: len(block) // 2])

    def skip(self, count: int) -> int:
        """Let up to `count` elements go by that are known not to pass, and say how many did."""
        within = self.request.within
        if within is not None and self.seen + count >= within:
            count = within - self.seen
            self.done = True
        self.seen += count
        return count

    def next_part(self, most: int | None) -> Observe:
        """What is left of the request, cut off after at `most` so many elements. See `add_part`."""
        request = self.request
        limits = [] if most is None else [most]
        if request.within is not None:
            limits.append(request.within - self.seen)

        def until(block: Elements) -> Array:
            assert request.until is not None
            ends = request.until(block)
            self.done |= bool(np.any(ends))
            return ends

        return replace(
            request,
            n=self._need,
            until=request.until and until,
            within=min(limits, default=None),
            overdue=None,
            wake=None,
        )

    def add_part(self, reply: Elements, passed: int) -> None:
        """Take the reply to `next_part`, for which so many elements went by."""
        self.kept.append(reply)
        self._need -= len(reply)
        self.done |= not self._need
        self.skip(passed)

    def reply(self) -> Elements:
        """The elements that it has kept."""
        return self.kept[0] if len(self.kept) == 1 else join(self.kept)

    def _match(self, block: Elements) -> tuple[Elements | None, int, bool]:
        """What to keep of a block, how many of its elements go by, and whether that is all."""
        request = self.request
        if request.where is None:
            kept = block if len(block) <= self._need else block[: self._need]
        else:
            hits = _passing(request.where, block)[: self._need]
            if not len(hits):
                return None, len(block), False
            kept = block[hits]
        is_done = len(kept) == self._need
        if request.until is not None and len(ends := _passing(request.until, kept)):
            kept = kept[: ends[0] + 1]
            is_done = True
        if is_done:
            return kept, kept.index.item(-1) - block.index.item(0) + 1, True
        return kept, len(block), False


def recalled(request: Recall, newest_first: Iterable[Elements]) -> Elements:
    """The reply to a request, from blocks of the elements that it may read."""
    found: list[Elements] = []
    need = request.n
    for block in newest_first:
        while need > 0 and len(block):
            size = max(need + need // 16, _SMALLEST_RECALL)
            part = block[-size:]
            block = block[:-size]
            if request.where is not None:
                part = part[_passing(request.where, part)]
            found.append(part[-need:])
            need -= len(found[-1])
        if need <= 0:
            break
    return join(found[::-1])


def _passing(predicate: Predicate, block: Elements) -> Array:
    mask = np.asarray(predicate(block))
    if mask.shape != block.tags.shape:
        raise ProtocolError(f"a predicate gave shape {mask.shape} for {len(block)} elements")
    return mask.nonzero()[0]
