"""Emulation by buying every response (Sabato and Hess, Algorithm 2)."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents.agent import Agent, Cost
from poolstream.agents.elements import join
from poolstream.agents.protocol import STOPPED, Await, Keep, Note, Observe, Select, Steps
from poolstream.agents.rule import Picked
from poolstream.agents.scoring.picker import Picker


@dataclass(frozen=True)
class NoWait(Agent):
    """Emulate any pool rule exactly with m elements, by selecting all m of them.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> run = simulate(NoWait(highest, pool_size=10, budget=2), uniform)
    >>> run.observed, run.selected, len(run.output)
    (10, 10, 2)
    """

    waits_for_labels = False

    @property
    def exact(self) -> bool:
        return True

    def cost(self) -> Cost:
        return Cost(self.reference_size + self.pool_size, self.pool_size)

    def elements_left(self, kept: int, observed: int, waited: int) -> float:
        return self.reference_size + self.pool_size - observed

    def start(self, rng: np.random.Generator) -> Steps:
        picker = Picker(self.rule, rng, (yield from self.observe_reference()))
        seen, tickets = [], []
        for _ in range(self.pool_size):
            seen.append((yield Observe()))
            tickets.append((yield Select(tentative=True)))
        pool = join(seen)
        responses = yield Await(tickets)
        picked: Picked = []
        for _ in range(self.budget):
            slot = picker.next(pool, picked)
            if slot is None:
                yield Note(STOPPED)
                break
            yield Keep(tickets[slot])
            picked.append((slot, responses[slot]))
        return None
