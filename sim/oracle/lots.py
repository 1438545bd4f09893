"""Who comes first when several agents reach one queue at the same instant."""

import sys
from collections.abc import Callable

import numpy as np
import simpy

from poolstream.sim.actor import Turn, when


class Lots:
    """Agents that share a source often select the same element.

    In SimPy's own order the same one would be served first every time, so they draw lots. Oracles
    that need one resource are one queue, and have one `Lots`.

    Attributes:
        agents: The names of those that use the queue.
    """

    def __init__(self, env: simpy.Environment, rng: Callable[[], np.random.Generator]):
        self.agents: set[str] = set()
        self._env = env
        self._rng = rng
        self._waiting: dict[str, list[Callable[[], None]]] = {}

    def in_turn(self, agent: str, action: Callable[[], None]) -> None:
        """Act for an agent at the end of this instant. Its own actions keep their order."""
        if not self._waiting:
            when(Turn(self._env, rank=sys.maxsize), self._draw)
        self._waiting.setdefault(agent, []).append(action)

    def _draw(self) -> None:
        agents = sorted(self._waiting)
        self._rng().shuffle(agents)
        for agent in agents:
            for action in self._waiting.pop(agent):
                action()
