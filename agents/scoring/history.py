"""A rule that starts from some earlier picks, and that never sees a pick whose label was lost."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from poolstream.agents.elements import NO_LABEL, Array, Pair, as_array, labelled
from poolstream.agents.rule import (
    BlackBox,
    ColdStart,
    Knowledge,
    Picked,
    Rule,
    Score,
    Stop,
    Utility,
)
from poolstream.agents.scoring.copies import Copies


def continued(rule: Rule, history: Sequence[Pair]) -> Rule:
    """The rule with `history` put before every history that it is given.

    `history` is read at each fit, so a label that is replaced in it counts from the next.
    """
    return _Utility(rule, history) if isinstance(rule, Utility) else _BlackBox(rule, history)


class _Continued:
    def __init__(self, rule: Any, history: Sequence[Pair]):
        self._rule, self._history = rule, history
        self.skips_copies: bool = rule.skips_copies
        self.reads_pending: bool = rule.reads_pending
        self.reference: int | None = rule.reference
        self.known: Sequence[Pair] = [*rule.known, *history]

    def __getattr__(self, name: str) -> Any:
        """A user's agent may want more of the user's rule."""
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._rule, name)

    @property
    def name(self) -> str:
        return str(self._rule.name)

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        cold: ColdStart | None = self._rule.cold_start(labelled([*self._history, *history]))
        return cold


class _Utility(_Continued, Utility):
    def __init__(self, rule: Utility, history: Sequence[Pair]):
        super().__init__(rule, history)
        self.jitter = rule.jitter

    def train(self, history: list[Pair], seed: int) -> Score | Stop:
        return self.train_on(Knowledge(history, seed))

    def train_on(self, knowledge: Knowledge) -> Score | Stop:
        history = labelled([*self._history, *knowledge.history])
        score: Score | Stop = self._rule.train_on(knowledge._replace(history=history))
        return score


class _BlackBox(_Continued, BlackBox):
    def __init__(self, rule: BlackBox, history: Sequence[Pair]):
        super().__init__(rule, history)
        self._earlier = labelled(history)  # Agents rerun a black box, so its labels cannot change.
        self._lost = [x for x, y in history if y is NO_LABEL]

    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int | Stop:
        """The earlier picks take the first slots of the rule's pool, and lost ones leave it."""
        lost = [slot for slot, y in picked if y is NO_LABEL]
        if not (self._earlier or self._lost or lost):
            slot: int | Stop = self._rule.pick(pool, picked, rng)
            return slot
        shift, shown = len(self._earlier), self._shown(pool, picked, lost)
        elements = as_array([*(x for x, _ in self._earlier), *pool[shown]])
        known = [(place, y) for place, (_, y) in enumerate(self._earlier)]
        known += [(shift + shown.index(slot), y) for slot, y in labelled(picked)]
        place: int | Stop = self._rule.pick(elements, known, rng)
        if isinstance(place, Stop):
            return place
        return shown[place - shift] if 0 <= place - shift < len(shown) else place - shift

    def _shown(self, pool: Array, picked: Picked, lost: list[int]) -> list[int]:
        """Copies of lost picks are hidden too, while the rule has anything else to pick."""
        free = np.ones(len(pool), bool)
        free[[slot for slot, _ in picked]] = False
        if self.skips_copies:
            new = free & Copies([*self._lost, *pool[lost]]).new(pool)
            free = new if new.any() else free
        return sorted([*free.nonzero()[0].tolist(), *(slot for slot, _ in labelled(picked))])
