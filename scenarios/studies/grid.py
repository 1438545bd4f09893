"""A study's settings as they were given: its grid of cells, its files, and its form in JSON."""

import json
import math
import os
from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from poolstream.agents import InputError
from poolstream.scenarios import values

FILES = ("data", "labels", "initial_file")
"""The settings that may name a file."""

_MAX_CELLS = 1000
_OBJECT = "<Python object "


def expand(sweep: Any, variants: Any) -> list[tuple[str | None, dict[str, Any]]]:
    """List each cell's variant and changed settings: every variant, at every point of the sweep."""
    if not isinstance(sweep, Mapping):
        raise InputError("sweep must be a table of settings, each with a list of values")
    if not isinstance(variants, Mapping) or not all(
        isinstance(changes, Mapping) for changes in variants.values()
    ):
        raise InputError("variants must be named tables of settings, like [variants.fast]")
    for key, levels in sweep.items():
        if isinstance(levels, str | Mapping) or not hasattr(levels, "__len__"):
            raise InputError(f"sweep: {key} needs a list of values, not {levels!r}")
        if not len(levels):
            raise InputError(f"sweep: {key} has no values")
    variants = variants or {None: {}}
    size = math.prod(map(len, sweep.values())) * len(variants)
    if size > _MAX_CELLS:
        raise InputError(f"the sweep has {size:,} cells, more than the limit of {_MAX_CELLS:,}")
    cells = []
    for name, changes in variants.items():
        if both := changes.keys() & sweep.keys():
            raise InputError(f"{min(both)} is both swept and set by the variant {name!r}")
        for point in product(*sweep.values()):
            cells.append((name, dict(changes) | dict(zip(sweep, point, strict=True))))
    return cells


def rules_in(given: Mapping[str, Any]) -> list[Any]:
    """Return the rules that the `rule` setting lists, such as "margin,cover"."""
    if given.get("rule") is None:
        return []
    return values.several(values.thing)(given["rule"])


def rewritten(value: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Replace each text in nested settings by `change(key, text)`, with its nearest key."""
    if isinstance(value, dict):
        return {name: rewritten(entry, change, name) for name, entry in value.items()}
    if isinstance(value, list):
        return [rewritten(entry, change, key) for entry in value]
    if isinstance(value, str):
        return change(key, value)
    return value


def with_files_in(folder: Path, given: dict[str, Any]) -> Any:
    """Return the settings, with each name of a file in the folder made a path to it."""

    def locate(key: str, text: str) -> str:
        path = folder / text.strip()
        return str(path) if key in FILES and os.path.isfile(path) else text

    return rewritten(given, locate)


def seen_from(folder: Path, given: Any) -> Any:
    """Return the settings, with each path to data or code made relative to the folder."""

    def relative(key: str, text: str) -> str:
        is_code = ".py:" in text
        path = text.rpartition(":")[0] if is_code else text
        file = os.path.expanduser(path)
        if (is_code or key in FILES) and os.path.isfile(file):
            return os.path.relpath(os.path.realpath(file), folder.resolve()) + text[len(path) :]
        return text

    return rewritten(given, relative)


def storable(value: Any, key: str = "") -> Any:
    """Turn settings into JSON. An object is described, and cannot be made again from that."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(name): storable(entry, name) for name, entry in value.items()}
    if key == "data" and _has_pair(value):  # The rows must not be written into the study.
        return f"{_OBJECT}_Data>"
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return [storable(entry) for entry in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if text := values.written(value):
        return text
    name = getattr(value, "__name__", None) or type(value).__name__
    if hasattr(value, "get_params") and not isinstance(value, type):
        simple = {k: x for k, x in value.get_params().items() if isinstance(x, str | int | float)}
        name += json.dumps(simple, sort_keys=True)
    return f"{_OBJECT}{name}>"


def _has_pair(data: Any) -> bool:
    """Whether it is a pair (X, y), or a list with one."""
    if isinstance(data, list):
        return any(map(_has_pair, data))
    return isinstance(data, tuple) and not isinstance(data[0], str | os.PathLike)


def is_described(*stored: Any) -> bool:
    """Say whether values from `storable` hold an object that is only described."""
    return _OBJECT in str(stored)
