"""Cutting off code that takes too long."""

import ctypes
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Overran(BaseException):
    """It is no `Exception`, so that code which catches those does not go on."""


@contextmanager
def limited_to(seconds: float | None) -> Iterator[None]:
    """Raise `Overran` in the block after so many real seconds.

    Compiled code is cut off only once it returns to Python, and so is a sleep outside the main
    thread, as on a Dask worker.
    """
    if seconds is None:
        yield
    elif hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
        yield from _by_signal(seconds)
    else:
        yield from _by_timer(seconds)


def _by_signal(seconds: float) -> Iterator[None]:
    def overran(*_: object) -> None:
        raise Overran

    handler = signal.signal(signal.SIGALRM, overran)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)


def _by_timer(seconds: float) -> Iterator[None]:
    target = ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Overran)
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, target)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
