"""Scenario files: TOML whose keys are the options' long names."""

import re
import tomllib
from pathlib import Path
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.scenarios.options import key_of
from poolstream.scenarios.readers.text import MEGABYTE, read_text
from poolstream.scenarios.studies.grid import with_files_in

_DEEPEST = 32
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(f"(?:{_KEY_PART}){{{_DEEPEST}}}")
"""tomllib's memory grows with the square of a dotted key's length."""


def read_scenario_file(path: Path) -> dict[str, Any]:
    """The file's settings. Its `data` and `out` are relative to the file."""
    text = "\n".join(read_text(path, MEGABYTE).replace("\N{NO-BREAK SPACE}", " ").splitlines())
    try:
        given = None if _DEEP_KEY.search(text) else tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = (
            'Text goes in straight quotes, as in label_time = "40s"; a Windows path in single ones'
        )
        raise InputError(f"{path}: {error}. {hint}") from None
    except ValueError:
        raise InputError(f"{path} has a number with too many digits") from None
    except RecursionError:
        given = None
    if given is None or _is_deep(given, _DEEPEST):
        raise InputError(f"{path} is nested more than {_DEEPEST} deep")
    if not given:
        raise InputError(f"{path} has no settings")
    settings = _keyed(given, path)
    if arguments := settings.keys() & {
        "loader",
        "self",
    }:  # `Study` takes them, but not as settings.
        raise InputError(f"{path}: unknown setting {min(arguments)!r}")
    if isinstance(settings.get("sweep"), dict):
        settings["sweep"] = _keyed(settings["sweep"], path)
    if isinstance(settings.get("variants"), dict):
        settings["variants"] = {
            name: _keyed(changes, path) if isinstance(changes, dict) else changes
            for name, changes in settings["variants"].items()
        }
    if isinstance(settings.get("out"), str):
        settings["out"] = str(path.parent / settings["out"])
    return with_files_in(path.parent, settings)


def _is_deep(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    entries = value.values() if isinstance(value, dict) else value
    return not levels or any(_is_deep(entry, levels - 1) for entry in entries)


def _keyed(table: dict[str, Any], path: Path) -> dict[str, Any]:
    keyed: dict[str, Any] = {}
    for name, value in table.items():
        if key_of(name) in keyed:
            raise InputError(f"{path} sets {key_of(name)} twice")
        keyed[key_of(name)] = value
    return keyed
