"""The random baseline."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents.agent import Agent, Cost, Role
from poolstream.agents.protocol import Observe, Select, Steps
from poolstream.agents.scoring.history import bought_before


@dataclass(frozen=True)
class First(Agent):
    """Select the first q new elements, which on an i.i.d. stream is random sampling. Not exact.

    It ignores the rule's scores and never waits between selections, so every annotator can work at
    once. Once m copies of earlier picks have come in a row, it takes whatever comes.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> simulate(First(highest, pool_size=100, budget=10), uniform).observed
    10
    """

    waits_for_labels = False

    @property
    def role(self) -> Role:
        return Role.RANDOM

    def cost(self) -> Cost:
        return Cost(self.budget, self.budget, "about")

    def default_cap(self) -> int:
        return super().default_cap() + self.pool_size * self.budget

    def start(self, rng: np.random.Generator) -> Steps:
        bought = bought_before(self.rule)
        run_out = False
        for _ in range(self.budget):
            if not run_out:
                pick = yield Observe(where=bought.only_new(), within=self.pool_size, expect=1)
                run_out = not len(pick)
            if run_out:
                pick = yield Observe()
            yield Select()
            bought.update(pick.values)
        return None
