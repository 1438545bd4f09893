"""The practical baseline: take an element if it scores well among recent ones."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from poolstream.agents.agent import BatchAgent, Cost
from poolstream.agents.elements import Pair, join
from poolstream.agents.protocol import STOPPED, Await, Note, Observe, Select, Steps
from poolstream.agents.scorer import Scorer
from poolstream.agents.seeds import draw_seed


@dataclass(frozen=True)
class QuantileFilter(BatchAgent):
    """Select an element whose score is in the top share q/m of a window of recent ones. Not exact.

    It waits for each batch's labels, and then rescores the window with the new model, so its
    threshold is never stale. It observes a window and about m elements more.

    >>> from poolstream.sim.demo import highest
    >>> QuantileFilter(highest, pool_size=500, budget=30).window
    100
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self.utility()

    @property
    def name(self) -> str:
        return "quantile"

    @property
    def window(self) -> int:
        """Enough elements for six of them to lie in the top share, and no more than the pool."""
        return min(self.pool_size, round(6 * self.pool_size / self.budget))

    @property
    def rank(self) -> int:
        """A selected element ranks above the window's element of this rank."""
        return max(1, round(self.window * self.budget / self.pool_size))

    def cost(self) -> Cost:
        return Cost(self.window + self.pool_size, self.budget, "about")

    def start(self, rng: np.random.Generator) -> Steps:
        seed = draw_seed(rng)
        history: list[Pair] = []
        recent = yield Observe(self.window)
        for size in self.batches():
            scorer = Scorer.fit(self.utility(), history, seed)
            if scorer is None:
                yield Note(STOPPED)
                break
            xs: list[object] = []
            tickets = []
            while len(xs) < size:
                bar = scorer.top(recent, self.rank)[1][-1]
                until = partial(scorer.beats, bar=bar)
                seen = yield Observe(self.window, until=until, mark=(bar.score,))
                if until(seen[-1:])[0]:
                    tickets.append((yield Select()))
                    xs.append(seen.x(-1))
                recent = join([recent, seen])[-self.window :]
            history += zip(xs, (yield Await(tickets)), strict=True)
        return None
