"""Users' code: loading it from `module:object`, and saying where its errors came from."""

import importlib
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle

from poolstream.agents import InputError, PoolstreamError
from poolstream.scenarios.datasets import is_download
from poolstream.scenarios.options import Options, Use
from poolstream.scenarios.studies.grid import is_saved_model

_Group = TypeVar("_Group", bound=Options)

_loaded_from: dict[str, str] = {}
"""The file behind each local module that was loaded here."""


class Loader:
    """Finds the code that settings name.

    Args:
        folders: Where to look before the current folder, and the installed modules.
        trusted: Whether it may run anything at all.
        is_fresh: Whether the settings come from the user, not from a stored study.
        is_old: Whether an earlier release stored them, whose line-ups did not suit a run's end.

    Attributes:
        searched: The folders that it looked in, if it had to.
    """

    def __init__(
        self,
        folders: Sequence[Path] = (),
        *,
        trusted: bool = True,
        is_fresh: bool = True,
        is_old: bool = False,
    ):
        self.is_old = is_old
        self.is_fresh = is_fresh
        self.searched: list[str] = []
        self._folders = [*folders, Path()]
        self._trusted = trusted

    def load(self, spec: Any) -> Any:
        """Return the object that "module:object" or a saved model's path names, or else `spec`."""
        if isinstance(spec, list):
            return [self.load(entry) for entry in spec]
        if isinstance(spec, dict):
            return {name: self.load(entry) for name, entry in spec.items()}
        if not is_code(spec):
            return spec
        self._require_trust(f"names the code {spec!r}, which loading would run")
        self.searched = list(dict.fromkeys(str(folder.resolve()) for folder in self._folders))
        try:
            return _load(spec, self.searched)
        except Exception as error:
            raise InputError(f"cannot load {spec!r}: {type(error).__name__}: {error}") from error

    def settings(self, settings: _Group) -> _Group:
        """Return the settings, with their code loaded."""
        if is_download(data := getattr(settings, "data", None)):
            self._require_trust(f"names {data!r}, which River would download")
        if model := getattr(settings, "embed", None):
            self._require_trust(f"names the model {model!r}, which would be fetched and run")
        named = settings.meant_for(Use.CODE)
        return replace(settings, **{name: self.load(spec) for name, spec in named.items()})

    def _require_trust(self, what: str) -> None:
        if not self._trusted:
            raise InputError(f"the stored study {what}. If you trust its author, give --trust")


def is_code(spec: Any) -> bool:
    """Say whether loading a setting's value would run code: module:object, or a saved model."""
    if isinstance(spec, str) and ":" in spec:
        return not spec.startswith("skactiveml:")
    return is_saved_model(spec)


def _load(spec: Any, places: list[str]) -> Any:
    if is_saved_model(spec):
        import joblib

        return joblib.load(Path(spec).expanduser())
    name, _, attribute = spec.rpartition(":")
    if name.endswith(".py"):
        places = [str(Path(place, name).resolve().parent) for place in places]
        name = Path(name).stem
    top = name.partition(".")[0]
    before = list(sys.path)
    sys.path[:0] = places
    try:
        importlib.invalidate_caches()
        local = PathFinder.find_spec(top, places)
        if local and local.origin:
            _make_room(top, local.origin)
        found = reduce(getattr, attribute.split("."), importlib.import_module(name))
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


class RunFailed(PoolstreamError):
    """A run raised an error."""


@contextmanager
def explained(what: str) -> Iterator[None]:
    """Turn any error into a `RunFailed` that starts with `what`, and says where it arose."""
    try:
        yield
    except BrokenPipeError:
        raise
    except PoolstreamError as error:
        raise RunFailed(f"{what}: {error}") from error
    except (Exception, SystemExit) as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        notes = "".join(f". {note}" for note in getattr(error, "__notes__", []))
        cause = f"{type(error).__name__}: {error} (at {place.filename}, line {place.lineno})"
        raise RunFailed(f"{what}: {cause}{notes}") from error
