"""The random baseline."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents.agent import Agent, Cost
from poolstream.agents.protocol import Observe, Select, Steps


@dataclass(frozen=True)
class First(Agent):
    """Select the first q elements, which on an i.i.d. stream is random sampling. Not exact.

    It ignores the rule and never waits between selections, so every annotator can work at once.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> simulate(First(highest, pool_size=100, budget=10), uniform).observed
    10
    """

    def cost(self) -> Cost:
        return Cost(self.budget, self.budget)

    def start(self, rng: np.random.Generator) -> Steps:
        for _ in range(self.budget):
            yield Observe()
            yield Select()
        return None
