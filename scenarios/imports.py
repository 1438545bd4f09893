"""Loading a user's object from `module:object`."""

import importlib
import sys
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import cloudpickle

from poolstream.agents.errors import InputError

_loaded_from: dict[str, str] = {}
"""The file behind each local module that was loaded here."""


def load_object(spec: str, folders: tuple[str, ...] = ()) -> Any:
    """The module is sought in `folders`, then the current one, then among those installed."""
    name, _, attribute = spec.rpartition(":")
    places = [str(Path(folder).resolve()) for folder in (*folders, ".")]
    if name.endswith(".py"):
        places, name = [str((Path(place) / name).parent) for place in places], Path(name).stem
    top, before = name.partition(".")[0], list(sys.path)
    sys.path[:0] = places
    try:
        importlib.invalidate_caches()
        local = PathFinder.find_spec(top, places)
        if local is not None and local.origin is not None:
            _make_room(top, local.origin)
        found = reduce(getattr, attribute.split("."), importlib.import_module(name))
    except Exception as error:
        raise InputError(f"cannot load {spec!r}: {type(error).__name__}: {error}") from error
    finally:
        sys.path[:] = before
    if top in _loaded_from:
        cloudpickle.register_pickle_by_value(sys.modules[top])  # Workers need not import it.
    return found


def _make_room(top: str, file: str) -> None:
    """Python would answer with the module of this name that it has, from whatever file."""
    if top in sys.modules and getattr(sys.modules[top], "__file__", None) != file:
        if top not in _loaded_from:
            raise ImportError(f"{file} has the name of a module that is in use; rename it")
        for name in [name for name in sys.modules if name.partition(".")[0] == top]:
            del sys.modules[name]
    _loaded_from[top] = file
