"""Loading a user's object from `module:object`."""

import importlib
import sys
from functools import reduce
from pathlib import Path
from typing import Any

import cloudpickle

from poolstream.agents.errors import InputError


def load_object(spec: str, folders: tuple[str, ...] = ()) -> Any:
    """The module is sought in `folders`, then the current one, then among those installed."""
    name, _, attribute = spec.rpartition(":")
    places = [str(Path(folder).resolve()) for folder in (*folders, ".")]
    if name.endswith(".py"):
        places, name = [str((Path(place) / name).parent) for place in places], Path(name).stem
    before = list(sys.path)
    sys.path[:0] = places
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(name)
        found = reduce(getattr, attribute.split("."), module)
    except Exception as error:
        raise InputError(f"cannot load {spec!r}: {type(error).__name__}: {error}") from error
    finally:
        sys.path[:] = before
    top = sys.modules[name.partition(".")[0]]
    home = Path(getattr(top, "__file__", None) or "/").parent
    if str(home.parent if hasattr(top, "__path__") else home) in places:
        cloudpickle.register_pickle_by_value(top)  # Workers need not be able to import it.
    return found
