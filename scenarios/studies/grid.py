"""A study's settings as they were given: its grid of cells, its files, and its form in JSON."""

import json
import math
import os
from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from poolstream.agents.errors import InputError
from poolstream.scenarios import values as v

MAX_CELLS = 1000
FILES = ("data", "labels", "initial_file")
"""The settings that may name a file."""


def expand(sweep: Any, variants: Any) -> list[tuple[str | None, dict[str, Any]]]:
    """Each cell's variant and changed settings: every variant, at every point of the sweep."""
    if not isinstance(sweep, Mapping):
        raise InputError("sweep must be a table of settings, each with a list of values")
    if not isinstance(variants, Mapping) or not all(
        isinstance(c, Mapping) for c in variants.values()
    ):
        raise InputError("variants must be named tables of settings, like [variants.fast]")
    for key, values in sweep.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__"):
            raise InputError(f"sweep: {key} needs a list of values, not {values!r}")
        if not len(values):
            raise InputError(f"sweep: {key} has no values")
    for name, changes in variants.items():
        if both := changes.keys() & sweep.keys():
            raise InputError(f"{min(both)} is both swept and set by the variant {name!r}")
    size = math.prod(map(len, sweep.values())) * max(len(variants), 1)
    if size > MAX_CELLS:
        raise InputError(f"the sweep has {size:,} cells, more than the limit of {MAX_CELLS:,}")
    return [
        (name, {**changes, **dict(zip(sweep, point, strict=True))})
        for name, changes in (variants or {None: {}}).items()
        for point in product(*sweep.values())
    ]


def rules_in(given: Mapping[str, Any]) -> list[Any]:
    """The rules that the `rule` setting lists, such as "margin,cover"."""
    return [] if given.get("rule") is None else v.several(v.thing)(given["rule"])


def with_files_in(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with each name of a file in the folder made a path to it."""

    def locate(key: str, text: str) -> str:
        path = folder / text.strip()
        return str(path) if key in FILES and os.path.isfile(path) else text

    return _rewritten(given, locate)


def seen_from(folder: Path, given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings, with each path to data or code made relative to the folder."""

    def relative(key: str, text: str) -> str:
        path, colon, name = text.rpartition(":") if ".py:" in text else (text, "", "")
        file = os.path.expanduser(path)
        if not ((key in FILES or colon) and os.path.isfile(file)):
            return text
        return os.path.relpath(os.path.realpath(file), folder.resolve()) + colon + name

    return _rewritten(given, relative)


def _rewritten(given: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    def each(key: str, value: Any) -> Any:
        if isinstance(value, dict):  # A sweep, the variants, or one of them.
            return _rewritten(value, change)
        if isinstance(value, list):
            return [each(key, entry) for entry in value]
        return change(key, value) if isinstance(value, str) else value

    return {key: each(key, value) for key, value in given.items()}


def storable(value: Any, on_object: Callable[[Any], None] = lambda _: None) -> Any:
    """A setting as JSON. An object is described, and cannot be made again from that."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {
            str(key): storable(_Data() if key == "data" and _is_pair(entry) else entry, on_object)
            for key, entry in value.items()
        }
    if isinstance(value, list | tuple | range) or getattr(value, "ndim", None) == 1:
        return [storable(entry, on_object) for entry in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "total_seconds"):
        return value.total_seconds()
    if text := v.written(value):
        return text
    on_object(value)
    name = getattr(value, "__name__", None) or type(value).__name__
    if hasattr(value, "get_params") and not isinstance(value, type):
        simple = {k: x for k, x in value.get_params().items() if isinstance(x, str | int | float)}
        name += json.dumps(simple, sort_keys=True)
    return f"<Python object {name}>"


class _Data:
    """Stands for a pair (X, y), which must not be written into the study."""


def _is_pair(value: Any) -> bool:
    entries = value if isinstance(value, list) else [value]
    return any(isinstance(e, tuple) and not isinstance(e[0], str | os.PathLike) for e in entries)


def is_described(stored: Any) -> bool:
    """Whether a value from `storable` holds an object that is only described."""
    return "<Python object " in str(stored)


def has_objects(value: Any) -> bool:
    objects: list[Any] = []
    storable(value, objects.append)
    return bool(objects)
