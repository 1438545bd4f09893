"""Emulation of any pool rule by rejection (Sabato and Hess, Algorithm 3)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from poolstream.agents import theory
from poolstream.agents.agent import Agent, Cost
from poolstream.agents.elements import NOTHING, join
from poolstream.agents.protocol import Attempt, Await, Note, Notes, Observe, Select, Steps
from poolstream.agents.scoring.picker import Picker


@dataclass(frozen=True)
class General(Agent):
    """Emulate any pool rule exactly with q selections, at a cost exponential in q.

    Redraw the rest of the pool until the rule, run again on it, makes the same earlier picks and
    then picks the element that arrived last. Swap does the same job with far fewer elements.

    >>> from poolstream.sim.demo import highest
    >>> General(highest, pool_size=6, budget=3).cost().observed
    426.0
    """

    hopeless: ClassVar[float] = 1e8

    @property
    def exact(self) -> bool:
        return True

    @property
    def keeps_order(self) -> bool:
        return False

    def cost(self) -> Cost:
        bound = theory.general_bound(self.pool_size, self.budget)
        return Cost(self.reference_size + bound, self.budget, "at most")

    def start(self, rng: np.random.Generator) -> Steps:
        reference = yield from self.observe_reference()
        picker = Picker(self.rule, rng, reference)
        picks = NOTHING
        responses: list[Any] = []
        tickets: list[int] = []
        output: list[int] = []
        while len(tickets) < self.budget:
            yield Attempt()
            # Old slots or an old tape would bias a rule that breaks ties by position.
            picker.new_tape(rng)
            shuffle = rng.permutation(self.pool_size)
            fresh = yield Observe(self.pool_size - len(tickets))
            pool = join([picks, fresh])[shuffle]
            slots = shuffle.argsort().tolist()
            picked = picker.rerun(pool, dict(zip(slots, responses, strict=False)))
            if len(picked) < len(tickets):
                continue
            slot = picker.next(pool, picked)
            # The set of picks has the pool's law, and given the set so has this rerun's order.
            output = [tickets[shuffle[earlier]] for earlier, _ in picked]
            if slot is None and rng.integers(len(fresh)) == 0:  # Accepted as rarely as a pick is.
                yield Note(Notes.STOPPED)
                break
            if self._picks_newest(slot, slots):
                ticket = yield Select()
                responses += yield Await([ticket])
                picks = join([picks, fresh[-1:]])
                tickets.append(ticket)
                output.append(ticket)
        return output

    def _picks_newest(self, slot: int | None, slots: list[int]) -> bool:
        """Only the element that arrived last can still be selected."""
        return slot == slots[-1]
