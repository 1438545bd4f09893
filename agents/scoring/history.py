"""A rule that starts from some earlier picks, and that never sees a pick whose label was lost."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from poolstream.agents.elements import NO_LABEL, Array, Pair, as_array, labelled, value_keys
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


class History(list[Pair]):
    """Some earlier (x, y), and the set of their elements and the rule's own starting ones."""

    bought: Copies


def bought_before(rule: Rule) -> Copies:
    """A new set of the elements that a rule starts from."""
    if isinstance(rule, _Continued) and isinstance(rule.history, History):
        return rule.history.bought.copy()
    return Copies(x for x, _ in rule.known)


def continued(rule: Rule, history: Sequence[Pair]) -> Rule:
    """The rule with `history` put before every history that it is given.

    `history` is read at each fit, so a label that is replaced in it counts from the next.
    """
    if isinstance(rule, Utility):
        return _ContinuedUtility(rule, history)
    return _ContinuedBlackBox(rule, history)


class _Continued:
    """What is the same for both kinds of rule."""

    def __init__(self, rule: Any, history: Sequence[Pair]):
        self._rule = rule
        self.history = history
        self.skips_copies: bool = rule.skips_copies
        self.reads_pending: bool = rule.reads_pending
        self.reference: int | None = rule.reference
        self.reference_share: float = rule.reference_share
        self._has_label = [y is not NO_LABEL for _, y in history]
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
        cold: ColdStart | None = self._rule.cold_start(self._labels(history))
        return cold

    def _labels(self, later: Sequence[Pair]) -> list[Pair]:
        return [*compress(self.history, self._has_label), *labelled(later)]


class _ContinuedUtility(_Continued, Utility):
    """A utility that is trained on the earlier picks too."""

    def __init__(self, rule: Utility, history: Sequence[Pair]):
        super().__init__(rule, history)
        self.jitter = rule.jitter
        self.reads_only = rule.reads_only

    def train(self, history: list[Pair], seed: int) -> Score | Stop:
        return self.train_on(Knowledge(history, seed))

    def train_on(self, knowledge: Knowledge) -> Score | Stop:
        history = self._labels(knowledge.history)
        score: Score | Stop = self._rule.train_on(knowledge._replace(history=history))
        return score


class _ContinuedBlackBox(_Continued, BlackBox):
    """A black box that sees the earlier picks as members of its pool."""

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
        shift = len(self._earlier)
        shown = self._shown(pool, picked, lost)
        earlier = [x for x, _ in self._earlier]
        elements = as_array([*earlier, *pool[shown]])
        known = [(place, y) for place, (_, y) in enumerate(self._earlier)]
        known += [(shift + shown.index(slot), y) for slot, y in labelled(picked)]
        place: int | Stop = self._rule.pick(elements, known, rng)
        if isinstance(place, Stop):
            return place
        place -= shift
        return shown[place] if 0 <= place < len(shown) else place  # The caller refuses a bad one.

    def _shown(self, pool: Array, picked: Picked, lost: list[int]) -> list[int]:
        """Copies of lost picks are hidden too, while the rule has anything else to pick."""
        free = np.ones(len(pool), bool)
        free[list(dict(picked))] = False
        if self.skips_copies:
            new = free & Copies([*self._lost, *pool[lost]]).new(value_keys(pool))
            if new.any():
                free = new
        answered = [slot for slot, _ in labelled(picked)]
        return sorted(np.flatnonzero(free).tolist() + answered)
