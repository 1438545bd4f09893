"""Reading a file within a limit on its size, and turning its bytes into text."""

import os
import stat
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from poolstream.agents.errors import InputError

MEGABYTE = 10**6
MAX_TABLE_BYTES = 250 * MEGABYTE
_OTHER_ENCODINGS = {"utf_16": "UTF-16", "utf_32": "UTF-32", "cp1252": "Windows-1252"}
_UNREADABLE = "\N{REPLACEMENT CHARACTER}"


def require_size(name: object, size: int, limit: int = MAX_TABLE_BYTES) -> None:
    """Refuse `name` if its `size` in bytes is over `limit`."""
    if size > limit:
        raise InputError(f"{name} is larger than the limit of {limit // MEGABYTE} MB")


def is_regular(file: IO[Any]) -> bool:
    """Whether an open file is one on a disk, and so can be read to its end."""
    try:
        return stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    except OSError:
        return False


def read_bytes(name: str | Path, limit: int) -> bytes:
    """The content of a file or a named pipe, which may have at most `limit` bytes."""
    path = Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{path}: this is a folder")
    try:
        require_size(name, path.stat().st_size, limit)
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name} cannot be read: {error}") from None
    require_size(name, len(data), limit)
    return data


def read_text(name: str | Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes."""
    data = read_bytes(name, limit)
    try:
        return decode(str(name), data)[0]
    except InputError:  # Its advice, --encoding, is for data files.
        raise InputError(f"{name} is not text in UTF-8; save it as that") from None


def decode(name: str, data: bytes, encoding: str | None = None) -> tuple[str, list[str]]:
    """The text of the file `name`, and remarks on its encoding, which is detected unless given.

    Every line ends with a line feed alone.
    """
    remarks = []
    try:
        text = data.decode(encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        raise InputError(f"encoding: {encoding!r} is not known; try utf-8 or cp1252") from None
    lost = text.count(_UNREADABLE)
    if lost:  # Some may be in the file as such.
        lost -= data.count(_UNREADABLE.encode())
    if lost and encoding:
        remarks.append(f"Characters that are not {encoding} ({lost:,}) were read as U+FFFD.")
    elif lost:
        # The detector is asked only here, since it takes some valid UTF-8 for Windows-1252.
        best = charset_normalizer.from_bytes(data, cp_isolation=list(_OTHER_ENCODINGS)).best()
        if best is None:
            raise InputError(
                f"{name} is not text in a usual encoding; give --encoding, such as cp1252 or cp1251"
            )
        if best.encoding == "cp1252":
            _refuse_damaged_utf8(name, text, lost)
        text = str(best)
        shown = _OTHER_ENCODINGS[best.encoding]
        remarks.append(f"The file was read as {shown}; --encoding changes that.")
    if "\0" in text:
        raise InputError(f"{name} is not text; save it as CSV in UTF-8, or give --encoding")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff"), remarks


def _refuse_damaged_utf8(name: str, text: str, stray: int) -> None:
    """Read as Windows-1252, it would have all its accents garbled for the sake of a few bytes."""
    accents = len(text) - len(text.encode("ascii", "ignore")) - stray
    if accents >= stray:
        line = text.partition(_UNREADABLE)[0].count("\n") + 1
        raise InputError(
            f"{name} is UTF-8 but for a stray byte on line {line}. Correct it, or give"
            " --encoding utf-8 to read past it"
        )
