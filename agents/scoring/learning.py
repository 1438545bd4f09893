"""What every agent over a utility rule tracks: its picks, and the labels that the rule may see."""

from typing import Any, Self

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.protocol import STOPPED, Await, Note, Refit, Step
from poolstream.agents.rule import Knowledge, Utility
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import draw_seed


class Learning:
    """`xs` and `tickets` are the picks in the rule's order."""

    def __init__(self, rule: Utility, rng: np.random.Generator, reference: Array | None = None):
        self.rule = rule
        self.xs: list[Any] = []
        self.tickets: list[int] = []
        self._ys: list[Any] = []
        self._seed = draw_seed(rng)
        self._reference = reference
        self._bought: Copies | None = None

    def state(self) -> list[Any]:
        return [self.xs, self.tickets, self._ys, self._seed, self._reference]

    @classmethod
    def restored(cls, rule: Utility, state: list[Any]) -> Self:
        learning = cls(rule, np.random.default_rng(0))
        learning.xs, learning.tickets, learning._ys, learning._seed, learning._reference = state
        return learning

    def add(self, x: Any, ticket: int) -> None:
        self.xs.append(x)
        self.tickets.append(ticket)
        if self._bought is not None:
            self._bought.add(x)

    def bought(self, *more: Any) -> Copies:
        return Copies([*(x for x, _ in self.rule.known), *self.xs, *more])

    def refit(self, labels: int) -> Step[Scorer | None]:
        """The scorer from the first so many labels, once they are there; None if the rule stops.

        Later labels are left unread even if they are back. Using them would tie the scores to the
        length of waits, and so to the pool. Earlier ones are read again, as they may be corrected.
        """
        if labels > len(self._ys):
            self._ys = yield Await(self.tickets[:labels])
        yield Refit()
        history = list(zip(self.xs, self._ys, strict=False))
        knowledge = Knowledge(history, self._seed, self.xs[labels:], self._reference)
        scorer = Scorer.fit(self.rule, knowledge, self._copies_to_skip())
        if scorer is None:
            yield Note(STOPPED)
        return scorer

    def _copies_to_skip(self) -> Copies | None:
        """Exact agents keep every round's scorer, so the rounds share one set."""
        if not self.rule.skips_copies:
            return None
        if self._bought is None:
            self._bought = self.bought()
        return self._bought.snapshot()
