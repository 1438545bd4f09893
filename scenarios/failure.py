"""Errors from users' code and from models, as one line that says where they came from."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from poolstream.agents.errors import PoolstreamError


class RunFailed(PoolstreamError):
    """A run raised an error."""


@contextmanager
def explained(what: str) -> Iterator[None]:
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
