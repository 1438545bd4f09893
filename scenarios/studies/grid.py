"""A study's settings as they were given: its grid of cells, its files, and its form in JSON."""

import json
import math
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from poolstream.agents import InputError
from poolstream.scenarios import values
from poolstream.scenarios.options import Option

FILES = ("data", "labels", "initial_file", "reference_file")
"""The settings that may name a file."""

_SAVED_MODELS = (".pkl", ".pickle", ".joblib")
_MAX_CELLS = 1000
_DURATIONS = ("hold", "label_time", "deadline", "think", "max_wait", "expiry", "period")
_OF_FORESIGHT = ("reach", "forecast_error")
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


def apart_from_foresight(variant: str | None, changes: Mapping[str, Any]) -> Hashable:
    """What is equal for those cells from one call of `expand` that differ only in foresight."""
    others = [id(value) for name, value in changes.items() if name not in _OF_FORESIGHT]
    return variant, *others


def distinct(levels: Iterable[Any], option: Option | None) -> list[Any]:
    """Drop each value of a sweep that means what an earlier one does, as "60s" after "1min".

    An unknown option or a bad value is left for its cell to refuse, with the setting's name.
    """
    kept: dict[str, Any] = {}
    for level in levels:
        meaning = level
        if option:
            with suppress(ValueError):
                meaning = option.parsed(level)
        stored = storable(meaning)
        kept.setdefault(repr(id(level) if is_described(stored) else stored), level)
    return list(kept.values())


def numbered(stored: Any, level: Any, levels: Sequence[Any], key: str) -> Any:
    """Tell a swept object from others that are described alike, as two lambdas are."""
    if not is_described(stored):
        return stored
    alike = [id(other) for other in levels if storable(other, key) == storable(level, key)]
    return f"{stored} #{alike.index(id(level)) + 1}" if len(alike) > 1 else stored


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


def is_saved_model(value: Any) -> bool:
    """Say whether a setting's value is the path of a pickled model."""
    return isinstance(value, str | os.PathLike) and str(value).lower().endswith(_SAVED_MODELS)


def is_code_file(text: str) -> bool:
    """Say whether a setting's value names code by its file, as "rules.py:mine" does."""
    return ".py:" in text or is_saved_model(text)


def with_files_in(folder: Path, given: dict[str, Any]) -> Any:
    """Return the settings, with each name of a file in the folder made a path to it."""

    def locate(key: str, text: str) -> str:
        path = folder / text.strip()
        if (key in FILES or is_saved_model(text)) and os.path.isfile(path):
            return str(path)
        return text

    return rewritten(given, locate)


def seen_from(folder: Path, given: Any) -> Any:
    """Return the settings, with each path to data or code made relative to the folder."""

    def relative(key: str, text: str) -> str:
        path = text.rpartition(":")[0] if ".py:" in text else text
        file = os.path.expanduser(path)
        if (is_code_file(text) or key in FILES) and os.path.isfile(file):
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


def setting_text(value: Any) -> str:
    """Write a stored setting's value as a user would."""
    if value is None:
        return "none"
    if isinstance(value, str):
        return value or "''"
    if isinstance(value, float):
        return f"{value:g}"
    if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
        return ",".join(value)
    return json.dumps(value)


def level_names(cells: list[dict[str, Any]]) -> list[dict[str, str]]:
    """Write each cell's stored parameters as text, such as "5s" for a hold."""
    levels: list[dict[str, str]] = [{} for _ in cells]
    for name in cells[0]:
        column = [cell[name] for cell in cells]
        for level, value in zip(levels, column, strict=True):
            level[name] = setting_text(value)
            if name in _DURATIONS and isinstance(value, float):
                level[name] = values.written_duration(value)
            if name == "rate" and isinstance(value, float):
                level[name] = "{:g}/{}".format(*values.with_unit(value))
            if name == "staff" and value:
                level[name] = _staff_text(value, column)
    return levels


def _staff_text(staff: list[dict[str, Any]], column: list[Any]) -> str:
    """Such as "2 nurse + 1 doctor", with whatever tells it from rosters of the same people."""
    alike = [other for other in column if other and _people(other) == _people(staff)]
    teams = []
    for place, team in enumerate(staff):
        words = [_people(staff)[place]]
        for key, value in team.items():
            if any(other[place].get(key) != value for other in alike):
                words.append(f"{key}={setting_text(value)}")
        teams.append(" ".join(words))
    return " + ".join(teams)


def _people(staff: list[dict[str, Any]]) -> list[str]:
    return [f"{team.get('count', 1)} {team.get('name', 'staff')}" for team in staff]
