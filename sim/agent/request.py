"""What a port's `observe`, `wait` and `peek` return."""

from collections.abc import Callable
from typing import Self

import simpy


class Request(simpy.Event):
    """An event that can be withdrawn, as a request for a SimPy resource can.

    It stays open until it fires or is cancelled. Leaving its `with` block cancels it.
    """

    def __init__(self, env: simpy.Environment, withdraw: Callable[["Request"], None]):
        super().__init__(env)
        self.asked = env.now
        self._withdraw = withdraw

    @property
    def is_abandoned(self) -> bool:
        """Whether time has passed since it was made, and no process waits for it."""
        return not self.callbacks and self.asked < self.env.now

    def cancel(self) -> None:
        """Withdraw it, unless it has fired."""
        if not self.triggered:
            self._withdraw(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not GeneratorExit:  # That is the interpreter clearing up, long after the run.
            self.cancel()
