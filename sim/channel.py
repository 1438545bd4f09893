"""How actors talk."""

from collections import deque
from typing import Generic, TypeVar

import simpy

Message = TypeVar("Message")


class Channel(Generic[Message]):
    """An unbounded queue, first in first out. Sending never blocks.

    A `simpy.Store` would do, but spends two events on a message where this spends one, and in
    short runs messages are most of the work.
    """

    def __init__(self, env: simpy.Environment):
        self._env = env
        self._messages: deque[Message] = deque()
        self.receivers: deque[simpy.Event] = deque()

    def put(self, message: Message) -> None:
        if self.receivers:
            self.receivers.popleft().succeed(message)
        else:
            self._messages.append(message)

    def get(self) -> simpy.Event:
        event = simpy.Event(self._env)
        if self._messages:
            event.succeed(self._messages.popleft())
        else:
            self.receivers.append(event)
        return event
