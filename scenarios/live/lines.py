"""Lines of JSON from a file, or from a pipe that may fall silent."""

import io
import json
import os
import queue
import stat
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from poolstream.agents.errors import InputError
from poolstream.agents.live.element_type import require_plain

MAX_LINE_BYTES = 10**7

_CHUNK_BYTES = 1 << 16


@dataclass
class Survey:
    """Where a file's elements and label lines end, by line number, and whether it has own "y"s."""

    last_element: int = 0
    last_answer: int = 0
    has_own_labels: bool = False


class Lines:
    """A thread does the reading, so that the caller need not wait for it. It starts when asked.

    `number` counts the lines given out so far. `is_file` says that the source is a regular file,
    which has an end, and loses nothing by waiting.
    """

    def __init__(self, source: IO[bytes]):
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
        self._lines: deque[bytes] = deque()
        self._partial = bytearray()

    def next(self, timeout: float | None) -> bytes | None:
        """None if no whole line has come in time. An overlong line is cut just over the limit."""
        if not self._lines and not self.ended:
            self._fill(timeout)
        if not self._lines:
            return None
        self.number += 1
        return self._lines.popleft()

    @property
    def is_exhausted(self) -> bool:
        return self.ended and not self._lines

    def first_element(self) -> Any:
        """The first "x" of the input, or None. Every line is still to be read."""
        looked = 0
        while looked < len(self._lines) or not self.ended:
            if looked == len(self._lines):
                self._fill(None)
                continue
            with suppress(InputError):
                if (x := message_of(self._lines[looked]).get("x")) is not None:
                    return x
            looked += 1
        return None

    @cached_property
    def survey(self) -> Survey:
        """Look through the whole of a regular file, and leave the reading where it was."""
        while self._is_asked:
            self._fill(None)
        survey = Survey()
        place = self._source.tell()
        with open(self._source.fileno(), "rb", closefd=False) as file:
            file.seek(self._start)
            for number, line in enumerate(file, 1):
                with suppress(InputError):
                    message = message_of(line)
                    if is_element(message):
                        survey.last_element = number
                        survey.has_own_labels |= message.get("y") is not None
                    elif is_answer(message):
                        survey.last_answer = number
        self._source.seek(place)
        return survey

    def close(self) -> None:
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
        *whole, rest = chunk.split(b"\n") if chunk or not self._partial else (b"", b"")
        for part in whole:
            self._lines.append(bytes(self._partial + part) if self._partial else part)
            self._partial.clear()
        self._partial += rest[: max(MAX_LINE_BYTES + 1 - len(self._partial), 0)]

    def _serve(self) -> None:
        while self._asks.get():
            try:
                self._chunks.put(self._read(_CHUNK_BYTES) or b"")
            except OSError as error:
                self._chunks.put(error)


def is_element(message: dict[str, Any]) -> bool:
    """Whether a line offers an element. A label line may repeat the "x" of its ticket."""
    return "x" in message and "ticket" not in message and message.get("correct") is not True


def is_answer(message: dict[str, Any]) -> bool:
    """Whether a line is meant as a label, a skip or a correction."""
    return not is_element(message) and ("ticket" in message or "id" in message)


def message_of(line: bytes) -> dict[str, Any]:
    """A blank line or a comment is an empty message."""
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        message = {} if line.strip()[:1] in (b"", b"#") else json.loads(line)
    except RecursionError:
        raise InputError("it is nested too deeply") from None
    except ValueError as error:
        raise InputError(f"it is not JSON ({error})") from None
    if not isinstance(message, dict):
        raise InputError('it must be an object, such as {"x": [0.1, 2.5]}')
    require_plain(message)
    return message
