"""Scenario files: TOML whose keys are the options' long names."""

import re
import tomllib
from pathlib import Path
from typing import Any

from poolstream.agents import InputError
from poolstream.scenarios.options import key_of
from poolstream.scenarios.readers.text import MEGABYTE, read_text
from poolstream.scenarios.studies.grid import with_files_in

_DEEPEST = 32
_KEY_PART = r"""\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_DEEP_KEY = re.compile(f"(?:{_KEY_PART}){{{_DEEPEST}}}")
"""tomllib's memory grows with the square of a dotted key's length."""


def read_scenario_file(path: Path) -> dict[str, Any]:
    """Return the file's settings. Its `data` and `out` are relative to the file."""
    settings: dict[str, Any] = with_files_in(path.parent, _read_settings(path))
    if isinstance(settings.get("out"), str):
        settings["out"] = str(path.parent / settings["out"])
    return settings


def _read_settings(path: Path) -> Any:
    settings = _keyed(_read_toml(path), path)
    if not settings:
        raise InputError(f"{path} has no settings")
    for name in ("loader", "self"):  # `Study` takes them, but not as settings.
        if name in settings:
            raise InputError(f"{path}: unknown setting {name!r}")
    if "sweep" in settings:
        settings["sweep"] = _with_nones(_keyed(settings["sweep"], path))
    variants = settings.get("variants")
    if isinstance(variants, dict):
        settings["variants"] = {name: _keyed(variants[name], path) for name in variants}
    return settings


def _with_nones(sweep: Any) -> Any:
    """TOML cannot write None, so a swept "none" stands for it, as in a study's table."""
    if not isinstance(sweep, dict):
        return sweep
    for name, values in sweep.items():
        if isinstance(values, list):
            sweep[name] = [None if value == "none" else value for value in values]
    return sweep


def _read_toml(path: Path) -> dict[str, Any]:
    text = "\n".join(read_text(path, MEGABYTE).replace("\N{NO-BREAK SPACE}", " ").splitlines())
    too_deep = InputError(f"{path} is nested more than {_DEEPEST} deep")
    if _DEEP_KEY.search(text):
        raise too_deep
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f'{path}: {error}. Text goes in straight quotes, as in label_time = "40s"; a Windows'
            " path in single ones"
        ) from None
    except ValueError:
        raise InputError(f"{path} has a number with too many digits") from None
    except RecursionError:
        raise too_deep from None
    if _is_deep(table, _DEEPEST):
        raise too_deep
    return table


def _is_deep(value: Any, levels: int) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, list):
        return False
    return not levels or any(_is_deep(entry, levels - 1) for entry in value)


def _keyed(table: Any, path: Path) -> Any:
    """Spell a table's keys as Python does. What is no table is left for the study to refuse."""
    if not isinstance(table, dict):
        return table
    keyed = {}
    for name, value in table.items():
        key = key_of(name)
        if key in keyed:
            raise InputError(f"{path} sets {key} twice")
        keyed[key] = value
    return keyed
