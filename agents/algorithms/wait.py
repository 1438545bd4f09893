"""Emulation by waiting for each pick to come again (Sabato and Hess, Algorithm 1)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.agent import Agent
from poolstream.agents.elements import Array, Elements
from poolstream.agents.protocol import Observe, Step, Steps, select_and_wait
from poolstream.agents.scoring.picker import Picker


@dataclass(frozen=True)
class Wait(Agent):
    """Emulate any pool rule exactly with q selections, on a discrete stream.

    Observe a pool, then wait for a copy of each element that the rule picks. A pick of
    probability p costs 1/p elements, so on a stream without repeats the run ends at its cap.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> simulate(Wait(highest, pool_size=10, budget=2), uniform).reason
    'cap'
    """

    @property
    def exact(self) -> bool:
        return True

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        picker = Picker(self.rule, rng, reference)
        pool = yield Observe(self.pool_size)
        yield from picker.run(pool, self.budget, partial(self._select_copy, pool))
        return None

    def _select_copy(self, pool: Elements, slot: int) -> Step[Any]:
        (wanted,) = pool[slot : slot + 1].keys

        def is_copy(block: Elements) -> Array:
            return np.array([key == wanted for key in block.keys])

        yield Observe(where=is_copy, mark=(slot,))
        return (yield from select_and_wait())
