"""Keeping the linear algebra of fits and scores on one thread.

Their matrices are small, and numpy and scipy each bring a pool of threads that spin while they
wait. Beside one busy core, a run with those threads can take ten times as long.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


@contextmanager
def one_thread() -> Iterator[None]:
    """Give BLAS one thread, and then those that it had.

    threadpoolctl's own limiter would also restore a count of one. Two threads that overlap could
    then leave the whole process with that.
    """
    threaded = [(library, count) for library in _libraries() if (count := library.num_threads) > 1]
    try:
        for library, _ in threaded:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in threaded:
            library.set_num_threads(count)


@cache
def _libraries() -> list[Any]:
    import scipy.linalg  # noqa: F401 (Only libraries that are loaded are found.)
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in libraries if library.num_threads]
