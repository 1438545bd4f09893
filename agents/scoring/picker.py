"""Any rule as a black box that can be run again on a pool with the same random tape."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Elements
from poolstream.agents.errors import RuleError
from poolstream.agents.protocol import Note, Notes, Step
from poolstream.agents.rule import STOP, BlackBox, Knowledge, Picked, Rule, Utility
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import draw_seed


class Picker:
    """Asks a rule of either kind for slots of a pool, and checks its answers.

    The tape is the randomness that a black box gets. Rewinding it makes the rule repeat itself.
    """

    def __init__(self, rule: Rule, rng: np.random.Generator, reference: Array | None = None):
        self._rule = rule
        self._reference = reference
        self._seed = draw_seed(rng)
        self._tape = np.random.default_rng(self._seed)
        self._start = self._tape.bit_generator.state
        self._scorers: dict[tuple[int, ...], Scorer | None] = {}

    def rewind(self) -> None:
        """Go back to the start of the tape."""
        self._tape.bit_generator.state = self._start

    def new_tape(self, rng: np.random.Generator) -> None:
        """Use other randomness from the next rewind on."""
        self._start = np.random.PCG64(rng.integers(2**63)).state

    def next(self, pool: Elements, picked: Picked) -> int | None:
        """The rule's next slot, or None if it stops."""
        if isinstance(self._rule, Utility):
            return self._best(self._rule, pool, picked)
        return self._chosen(self._rule, pool, picked)

    def run(self, pool: Elements, budget: int, take: Callable[[int], Step[Any]]) -> Step[None]:
        """Let the rule make all of its picks. `take` takes a slot, and returns its response."""
        picked: Picked = []
        for _ in range(budget):
            slot = self.next(pool, picked)
            if slot is None:
                yield Note(Notes.STOPPED)
                return
            response = yield from take(slot)
            picked.append((slot, response))

    def rerun(self, pool: Elements, known: Mapping[int, Any]) -> Picked:
        """Run the rule from the start for as long as it asks for slots with known responses."""
        self.rewind()
        picked: Picked = []
        for _ in known:
            slot = self.next(pool, picked)
            if slot is None or slot not in known:
                break
            picked.append((slot, known[slot]))
        return picked

    def _best(self, rule: Utility, pool: Elements, picked: Picked) -> int | None:
        slots = [slot for slot, _ in picked]
        key = tuple(pool.index[slots].tolist())
        if key not in self._scorers:
            history = [(pool.x(slot), y) for slot, y in picked]
            knowledge = Knowledge(history, self._seed, reference=self._reference)
            self._scorers[key] = Scorer.fit(rule, knowledge)
            previous = self._scorers[key[:-1]]
            if key and previous:
                previous.verify()
        scorer = self._scorers[key]
        if scorer is None:
            return None
        free = np.delete(np.arange(len(pool)), slots)
        (best,), _ = scorer.top(pool[free], 1)
        return int(free[best])

    def _chosen(self, rule: BlackBox, pool: Elements, picked: Picked) -> int | None:
        slot: object = rule.pick(pool.xs, list(picked), self._tape)
        if slot is STOP:
            return None
        if isinstance(slot, bool) or not isinstance(slot, int | Integral):
            raise RuleError(f"rule {rule.name!r} must return a slot number, not {slot!r:.80}")
        if not 0 <= int(slot) < len(pool):
            raise RuleError(f"rule {rule.name!r} picked slot {slot} of a pool of {len(pool)}")
        if slot in dict(picked):
            raise RuleError(f"rule {rule.name!r} picked slot {slot} twice")
        return int(slot)
