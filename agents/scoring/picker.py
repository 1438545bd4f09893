"""Any rule as a black box that can be run again on a pool with the same random tape."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Elements
from poolstream.agents.errors import RuleError
from poolstream.agents.rule import STOP, BlackBox, Knowledge, Picked, Rule, Utility
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import draw_seed


class Picker:
    def __init__(self, rule: Rule, rng: np.random.Generator, reference: Array | None = None):
        self._rule, self._reference = rule, reference
        self._seed = draw_seed(rng)
        self._tape = np.random.default_rng(self._seed)
        self._start = self._tape.bit_generator.state
        self._scorers: dict[tuple[int, ...], Scorer | None] = {}

    def rewind(self) -> None:
        self._tape.bit_generator.state = self._start

    def new_tape(self, rng: np.random.Generator) -> None:
        self._start = np.random.PCG64(rng.integers(2**63)).state

    def next(self, pool: Elements, picked: Picked) -> int | None:
        """The rule's next slot, or None if it stops."""
        if isinstance(self._rule, Utility):
            return self._best(self._rule, pool, picked)
        return self._chosen(self._rule, pool, picked)

    def rerun(self, pool: Elements, known: Mapping[int, Any]) -> Picked:
        """Run the rule from the start for as long as it asks for slots with known responses."""
        self.rewind()
        picked: Picked = []
        while len(picked) < len(known) and (slot := self.next(pool, picked)) in known:
            assert slot is not None
            picked.append((slot, known[slot]))
        return picked

    def _best(self, rule: Utility, pool: Elements, picked: Picked) -> int | None:
        slots = [slot for slot, _ in picked]
        key = tuple(pool.index[slots].tolist())
        if key not in self._scorers:
            history = [(pool.x(slot), y) for slot, y in picked]
            self._scorers[key] = Scorer.fit(
                rule, Knowledge(history, self._seed, (), self._reference)
            )
            if key and (previous := self._scorers[key[:-1]]):
                previous.verify()
        scorer = self._scorers[key]
        if scorer is None:
            return None
        free = np.delete(np.arange(len(pool)), slots)
        return int(free[scorer.top(pool[free], 1)[0][0]])

    def _chosen(self, rule: BlackBox, pool: Elements, picked: Picked) -> int | None:
        slot: object = rule.pick(pool.xs, list(picked), self._tape)
        if slot is STOP:
            return None
        if isinstance(slot, bool) or not isinstance(slot, int | Integral):
            raise RuleError(f"rule {rule.name!r} must return a slot number, not {slot!r:.80}")
        if not 0 <= int(slot) < len(pool):
            raise RuleError(f"rule {rule.name!r} picked slot {slot} of a pool of {len(pool)}")
        if any(slot == earlier for earlier, _ in picked):
            raise RuleError(f"rule {rule.name!r} picked slot {slot} twice")
        return int(slot)
