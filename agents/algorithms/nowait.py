"""Emulation by buying every response (Sabato and Hess, Algorithm 2)."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.agent import Agent, Cost
from poolstream.agents.elements import join
from poolstream.agents.protocol import Await, Keep, Observe, Select, Step, Steps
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
        reference = yield from self.observe_reference()
        picker = Picker(self.rule, rng, reference)
        seen = []
        tickets = []
        for _ in range(self.pool_size):
            seen.append((yield Observe()))
            tickets.append((yield Select(tentative=True)))
        responses = yield Await(tickets)
        yield from picker.run(join(seen), self.budget, partial(self._keep, tickets, responses))
        return None

    def _keep(self, tickets: list[int], responses: list[Any], slot: int) -> Step[Any]:
        yield Keep(tickets[slot])
        return responses[slot]
