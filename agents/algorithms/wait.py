"""Emulation by waiting for each pick to come again (Sabato and Hess, Algorithm 1)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from poolstream.agents.agent import Agent
from poolstream.agents.elements import Array, Elements, identities
from poolstream.agents.protocol import STOPPED, Await, Note, Observe, Select, Steps
from poolstream.agents.rule import Picked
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
        picker = Picker(self.rule, rng, (yield from self.observe_reference()))
        pool = yield Observe(self.pool_size)
        picked: Picked = []
        for _ in range(self.budget):
            slot = picker.next(pool, picked)
            if slot is None:
                yield Note(STOPPED)
                break
            yield Observe(where=partial(_copies, pool[slot : slot + 1]), mark=(slot,))
            ticket = yield Select()
            (response,) = yield Await([ticket])
            picked.append((slot, response))
        return None


def _copies(wanted: Elements, block: Elements) -> Array:
    if wanted.rows is not None and block.catalogue is wanted.catalogue:
        return np.asarray(block.rows == wanted.rows[0])
    xs, x = block.xs, wanted.xs
    if xs.dtype.kind in "biuf":
        return np.asarray(((xs == x) | ((xs != xs) & (x != x))).reshape(len(xs), -1).all(axis=1))
    (key,) = identities(x)
    return np.array([other == key for other in identities(xs)])
