"""The pool algorithm itself: the law that exact agents reproduce."""

from dataclasses import dataclass

import numpy as np

from poolstream.agents.agent import BatchAgent, Cost, Role, Setting
from poolstream.agents.elements import Elements
from poolstream.agents.protocol import Observe, Select, Step, Steps, select_and_wait
from poolstream.agents.rule import Utility
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.picker import Picker
from poolstream.agents.scoring.scorer import BOTTOM


@dataclass(frozen=True)
class Pool(BatchAgent):
    """Store m elements and let the rule pick q of them (Sabato and Hess, Algorithm 4).

    It observes m elements and selects q, but needs storage that a stream does not give.

    >>> from poolstream.sim import simulate
    >>> from poolstream.sim.demo import highest, uniform
    >>> run = simulate(Pool(highest, pool_size=100, budget=3), uniform)
    >>> run.observed, run.selected
    (100, 3)
    """

    @property
    def setting(self) -> Setting:
        return Setting.POOL

    @property
    def exact(self) -> bool:
        return True

    @property
    def role(self) -> Role:
        return Role.REFERENCE

    def cost(self) -> Cost:
        return Cost(self.reference_size + self.pool_size, self.budget)

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        pool = yield Observe(self.pool_size, purpose="pool")
        if isinstance(self.rule, Utility):
            yield from self._by_score(Learning(self.rule, rng, reference), pool)
        else:
            picker = Picker(self.rule, rng)
            yield from picker.run(pool, self.budget, lambda slot: select_and_wait(pool.index[slot]))
        return None

    def _by_score(self, learning: Learning, pool: Elements) -> Step[None]:
        for size, labels in self.rounds():
            scorer = yield from learning.refit(labels)
            if scorer is None:
                return
            top = scorer.top_distinct if self.distinct_batches else scorer.top
            slots, places = top(pool, size)
            if len(slots) < size:  # Only copies are left, and they tie.
                by_tag = np.argsort(-pool.tags).tolist()
                copies = [slot for slot in by_tag if slot not in slots]
                slots += copies[: size - len(slots)]
                places += [BOTTOM] * (size - len(places))
            for slot, place in zip(slots, places, strict=True):
                ticket = yield Select(pool.index[slot], score=place.score)
                learning.add(pool.x(slot), ticket)
            pool = pool.without(slots)
