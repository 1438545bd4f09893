"""JSON Lines and JSON arrays, as a table with a row for each object."""

import json
import re
from dataclasses import replace
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.scenarios.readers.exports import as_table
from poolstream.scenarios.readers.files import File
from poolstream.scenarios.readers.grid import require_cells
from poolstream.scenarios.readers.text import decode
from poolstream.scenarios.readers.typed import TypedTable

_MAX_OBJECTS = 5_000_000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_ONE_DOCUMENT = re.compile(r"\s*(\[|\{\s*\n)")


def read_records(file: File, encoding: str | None) -> TypedTable:
    """The table in a JSON file. Its size is checked before it is parsed."""
    text, remarks = decode(file.name, file.data, encoding)
    if text.count("{") + text.count("[") > _MAX_OBJECTS:
        raise InputError(
            f"{file.name} has more than the limit of {_MAX_OBJECTS:,} objects and lists"
        )
    if text.count(",") > _MAX_OBJECTS:
        require_cells(file.name, _STRING.sub("", text).count(","))
    by_line = {}
    if _ONE_DOCUMENT.match(text):
        records = json.loads(text)
    else:
        by_line = _parse_lines(file.name, text)
        records = list(by_line.values())
    if len(by_line) == 1 or not isinstance(records, list):
        raise InputError(
            f"{file.name} holds a single object. It needs one for each row, in an array or a line"
            " each"
        )
    unit = "line" if by_line else "entry"
    for number, record in by_line.items() or enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(f"{file.name}, {unit} {number} is not an object")
    table = as_table(file.name, records)
    lines = list(by_line) if len(by_line) == len(table.frame) else None
    return replace(table, remarks=[*remarks, *table.remarks], lines=lines)


def _parse_lines(name: str, text: str) -> dict[int, Any]:
    """The object on each line that is not blank, by line number."""
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                records[number] = json.loads(line)
            except json.JSONDecodeError as error:
                raise InputError(f"{name}, line {number} is not JSON: {error.msg}") from None
    return records
