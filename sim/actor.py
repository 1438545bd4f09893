"""What the simulator's actors share: channels, requests, and how errors get out."""

from collections import deque
from collections.abc import Callable, Generator
from typing import Any, Generic, Self, TypeVar

import simpy

Behaviour = Generator[simpy.Event, Any, Any]
Message = TypeVar("Message")

SLACK = 1e-12
"""Times this close, relatively, are the same instant: 0.1 + 0.2 seconds is not later than 0.3."""


class Channel(Generic[Message]):
    """How actors talk: an unbounded queue, first in first out.

    A `simpy.Store` would do, but spends two events on a message where this spends one, and in
    short runs messages are most of the work.
    """

    def __init__(self, env: simpy.Environment):
        self._env = env
        self._messages: deque[Message] = deque()
        self._receivers: deque[simpy.Event] = deque()

    def put(self, message: Message) -> None:
        """Send a message. This never blocks."""
        if self._receivers:
            self._receivers.popleft().succeed(message)
        else:
            self._messages.append(message)

    def get(self) -> simpy.Event:
        """An event that fires with the next message."""
        event = simpy.Event(self._env)
        if self._messages:
            event.succeed(self._messages.popleft())
        else:
            self._receivers.append(event)
        return event


class Request(simpy.Event):
    """What a port's `observe`, `wait` and `peek` return: an event that fires with the reply.

    It can be cancelled, as a request for a SimPy resource can. Leaving its `with` block does so.
    """

    def __init__(self, env: simpy.Environment, withdraw: Callable[[Any], None]):
        simpy.Event.__init__(self, env)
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


class Turn(simpy.Event):
    """Fires at this instant, after all else that does, and after turns of a lower rank."""

    def __init__(self, env: simpy.Environment, rank: int):
        super().__init__(env)
        self._ok = True
        self._value = None
        env.schedule(self, simpy.events.EventPriority(simpy.events.NORMAL + 1 + rank))


def spawn(env: simpy.Environment, behaviour: Behaviour) -> simpy.Process:
    """Start a process whose errors come out whole. SimPy would rebuild one from its `args`."""
    process = simpy.Process(env, behaviour)
    process.callbacks.append(_raise_failure)
    return process


def _raise_failure(process: Any) -> None:
    if not process.ok:
        raise process.value


def when(event: simpy.Event, action: Callable[..., None], *arguments: Any) -> None:
    """Call `action(*arguments)` when an event fires."""
    event.callbacks.append(lambda _: action(*arguments))
