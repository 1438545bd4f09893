"""Lines of JSON from a file, or from a pipe that may fall silent."""

import io
import math
import os
import queue
import stat
import threading
import time
from collections import deque
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import IO

from poolstream.agents import InputError
from poolstream.scenarios.live.messages import MAX_LINE_BYTES, Message
from poolstream.scenarios.readers.spelling import looks_like_number

_CHUNK_BYTES = 1 << 18
_GATHERING_SECONDS = 0.5
"""How long a look at a pipe's first elements waits for more, once it has one."""
_HEADER_SECONDS = 5.0
"""The same while its only element could be a header."""
_MOST_BAD_LINES = 1000


@dataclass
class Survey:
    """Where a file's elements and label lines end, by line number, and whether it has own "y"s."""

    last_element: int = 0
    last_answer: int = 0
    has_own_labels: bool = False


class Lines:
    """A thread does the reading, so that the caller need not wait for it. It starts when asked.

    `number` counts the lines that have been taken. `is_file` says that the source is a regular
    file, which has an end, and loses nothing by waiting. If it was made from the user's file,
    `places` has the place of each line in that, from 0.
    """

    def __init__(self, source: IO[bytes], places: Sequence[int] = ()):
        self._places = places
        self.is_file = False
        with suppress(OSError):  # Python cannot exit while a thread waits inside sys.stdin itself.
            source = io.FileIO(source.fileno(), closefd=False)
            self.is_file = stat.S_ISREG(os.fstat(source.fileno()).st_mode)
        self.number = 0
        self.ended = False
        self._source = source
        self._start = source.tell() if self.is_file else 0
        self._read = getattr(source, "read1", source.read)
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue()
        self._asks: queue.Queue[bool] = queue.Queue()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._is_asked = False
        self._lines: deque[Message] = deque()
        self._partial = bytearray()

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

    def kilobytes_read(self) -> tuple[int, int]:
        """About how much of a regular file has been taken, and its length."""
        share = self.number / max(self.number + len(self._lines), 1)
        length = os.fstat(self._source.fileno()).st_size
        return int(share * self._source.tell()) // 1000, length // 1000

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

    def survey(self, owed: Container[str]) -> Survey:
        """Look through the whole of a regular file, and leave the reading where it was.

        An element's line counts as a label line too if it has a "y", and its id is `owed` one.
        """
        while self._is_asked:
            self._fill(None)
        survey = Survey()
        place = self._source.tell()
        with open(self._source.fileno(), "rb", closefd=False) as file:
            file.seek(self._start)
            for number, line in enumerate(file, 1):
                message = Message.parse(line)
                if message.is_element:
                    survey.last_element = number
                    survey.has_own_labels |= message.get("y") is not None
                    if message.has_label and str(message.id) in owed:
                        survey.last_answer = number
                elif message.is_answer:
                    survey.last_answer = number
        self._source.seek(place)
        return survey

    def close(self) -> None:
        """Let the reading thread end."""
        self._asks.put(False)

    def _fill(self, timeout: float | None) -> None:
        if self._thread.ident is None:
            self._thread.start()
        if not self._is_asked:
            self._is_asked = True
            self._asks.put(True)
        try:
            chunk = self._chunks.get(timeout=timeout)
        except queue.Empty:
            return
        self._is_asked = False
        if isinstance(chunk, OSError):
            raise chunk
        self.ended = not chunk
        if self.ended and self._partial:
            chunk = b"\n"  # The last line lacks its end.
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = bytes(self._partial) + whole[0]
            self._partial.clear()
        self._lines.extend(map(Message.parse, whole))
        # An overlong line is cut just over the limit.
        self._partial += rest[: max(MAX_LINE_BYTES + 1 - len(self._partial), 0)]

    def _serve(self) -> None:
        while self._asks.get():
            try:
                self._chunks.put(self._read(_CHUNK_BYTES) or b"")
            except OSError as error:
                self._chunks.put(error)


def _gathering_seconds(offers: list[Message]) -> float:
    if len(offers) != 1:
        return _GATHERING_SECONDS
    x = offers[0]["x"]
    cells = list(x.values()) if isinstance(x, dict) else x
    if not isinstance(cells, list):
        cells = [cells]
    are_names = all(isinstance(cell, str) and not looks_like_number(cell) for cell in cells)
    return _HEADER_SECONDS if are_names else _GATHERING_SECONDS
