"""Lines of JSON from a file, or from a pipe that may fall silent."""

import math
import os
import queue
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import IO

from poolstream.agents import InputError
from poolstream.scenarios.live.messages import MAX_LINE_BYTES, Message
from poolstream.scenarios.readers.spelling import looks_like_number
from poolstream.scenarios.readers.text import is_regular

_READ_AHEAD = 1024
"""In lines."""
_GATHERING_SECONDS = 0.5
"""How long a look at a pipe's first elements waits for more, once it has one."""
_HEADER_SECONDS = 5.0
"""The same while its only element could be a header."""
_MOST_BAD_LINES = 1000


class Lines:
    """The messages on a source's lines. A thread reads a pipe, so that the caller need not wait.

    `number` counts the lines that have been taken. `is_file` says that the source has an end, and
    loses nothing by waiting. If it was made from the user's file, `places` has the place of each
    line in that, from 0.
    """

    def __init__(self, source: IO[bytes], places: Sequence[int] | None = None):
        self.is_file = places is not None or is_regular(source)
        self.number = 0
        self.ended = False
        self._places = places
        with suppress(OSError):  # Python cannot exit while a thread waits inside sys.stdin itself.
            source = open(source.fileno(), "rb", closefd=False)  # noqa: SIM115
        self._source = source
        self._lines: deque[Message] = deque()
        self._piped: queue.Queue[bytes | OSError] = queue.Queue(_READ_AHEAD)
        if self.is_file:
            self._start = source.tell()
            self._length = source.seek(0, os.SEEK_END)
            source.seek(self._start)
        else:
            threading.Thread(target=self._read_pipe, daemon=True).start()

    def waiting(self, most: int, timeout: float | None) -> list[Message]:
        """The next lines that have come, which stay to be taken. Empty if none comes in time."""
        if not self._lines and not self.ended:
            self._fill(timeout)
        return list(islice(self._lines, most))

    def take(self, count: int) -> None:
        """Go past some of the lines that are waiting."""
        self.number += count
        for _ in range(count):
            self._lines.popleft()

    @property
    def origin(self) -> int:
        """The number, in the user's file, of the line that was taken last."""
        return self._places[self.number - 1] + 1 if self._places else self.number

    def expected(self) -> int:
        """About how many lines a file has, by the length of those that have been read."""
        read = self.number + len(self._lines)
        return round(read * (self._length - self._start) / (self._source.tell() - self._start or 1))

    @property
    def is_exhausted(self) -> bool:
        """Whether the input has ended, and every line has been taken."""
        return self.ended and not self._lines

    def first_offers(self, most: int) -> list[Message]:
        """The first lines that have an element. Every line is still to be read.

        It waits for one. Of a pipe it then takes only what comes soon, since the sender may be
        waiting for a reply.
        """
        offers: list[Message] = []
        bad_lines = 0
        first_came = math.inf
        looked = 0
        while len(offers) < most and (looked < len(self._lines) or not self.ended):
            if looked == len(self._lines):
                if time.monotonic() > first_came + _gathering_seconds(offers):
                    break
                self._fill(timeout=0.05)
                continue
            try:
                message = self._lines[looked]
                message.require_sound()
                if message.is_element:
                    message.element()  # It raises for a null or a header.
                    offers.append(message)
            except InputError as error:
                bad_lines += 1
                if bad_lines == _MOST_BAD_LINES and not offers:
                    raise InputError(
                        f"the input begins with {bad_lines:,} bad lines. Line {looked + 1}: {error}"
                    ) from None
            looked += 1
            if offers and not self.is_file:
                first_came = min(first_came, time.monotonic())
        return offers

    def whole_file(self) -> Iterator[Message]:
        """Every line, taken or not. Afterwards the reading is where it was."""
        place = self._source.tell()
        self._source.seek(self._start)
        yield from map(Message.parse, iter(self._read_line, b""))
        self._source.seek(place)

    def _fill(self, timeout: float | None) -> None:
        with suppress(queue.Empty):
            for _ in range(_READ_AHEAD):
                line = self._read_line() if self.is_file else self._piped.get(timeout=timeout)
                if isinstance(line, OSError):
                    raise line
                if not line:
                    self.ended = True
                    return
                self._lines.append(Message.parse(line.removesuffix(b"\n")))
                timeout = 0

    def _read_pipe(self) -> None:
        try:
            while line := self._read_line():
                self._piped.put(line)
            self._piped.put(b"")
        except OSError as error:
            self._piped.put(error)

    def _read_line(self) -> bytes:
        """It is empty at the end. An overlong line is cut just over the limit."""
        line = rest = self._source.readline(MAX_LINE_BYTES + 1)
        while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
            rest = self._source.readline(MAX_LINE_BYTES + 1)
        return line


def _gathering_seconds(offers: list[Message]) -> float:
    if len(offers) != 1:
        return _GATHERING_SECONDS
    x = offers[0]["x"]
    cells = list(x.values()) if isinstance(x, dict) else x
    if not isinstance(cells, list):
        cells = [cells]
    are_names = all(isinstance(cell, str) and not looks_like_number(cell) for cell in cells)
    return _HEADER_SECONDS if are_names else _GATHERING_SECONDS
