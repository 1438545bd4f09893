"""What every agent over a utility rule tracks: its picks, and the labels that the rule may see."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.protocol import Await, Note, Notes, Refit, Step
from poolstream.agents.rule import Knowledge, Utility
from poolstream.agents.scoring.copies import Copies
from poolstream.agents.scoring.history import bought_before
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import draw_seed


class Learning:
    """A run's picks so far, from which it trains the rule for each round.

    Attributes:
        xs: The picks, in the rule's order.
        tickets: Their tickets.
        reference: The unlabelled elements that the rule may study.
    """

    def __init__(self, rule: Utility, rng: np.random.Generator, reference: Array | None = None):
        self.xs: list[Any] = []
        self.tickets: list[int] = []
        self._rule = rule
        self._ys: list[Any] = []
        self._seed = draw_seed(rng)
        self.reference = reference
        # Exact agents keep every round's scorer, so the rounds share this one set.
        self._skipped = self.bought() if rule.skips_copies else Copies()

    def state(self) -> list[Any]:
        """What a checkpoint stores."""
        return [self.xs, self.tickets, self._ys, self._seed, self.reference]

    @classmethod
    def restored(cls, rule: Utility, state: list[Any]) -> Self:
        """The learning that had this `state`."""
        learning = cls(rule, np.random.default_rng(0))
        xs, tickets, learning._ys, learning._seed, learning.reference = state
        for x, ticket in zip(xs, tickets, strict=True):
            learning.add(x, ticket)
        return learning

    def add(self, x: Any, ticket: int) -> None:
        """Record the rule's next pick."""
        self.xs.append(x)
        self.tickets.append(ticket)
        if self._rule.skips_copies:
            self._skipped.add(x)

    def bought(self, more: Iterable[Any] = ()) -> Copies:
        """A new set of the starting labels' elements, the picks, and some more values."""
        bought = bought_before(self._rule)
        for x in [*self.xs, *more]:
            bought.add(x)
        return bought

    def refit(self, labels: int) -> Step[Scorer | None]:
        """Wait for the first so many labels, and train on them. Return None if the rule stops.

        Later labels are left unread even if they are back. Using them would tie the scores to the
        length of waits, and so to the pool. Earlier ones are read again, as they may be corrected.
        """
        if labels > len(self._ys):
            self._ys = yield Await(self.tickets[:labels])
        yield Refit()
        scorer = self._train(labels)
        if scorer is None:
            yield Note(Notes.STOPPED)
        return scorer

    def _train(self, labels: int) -> Scorer | None:
        history = list(zip(self.xs, self._ys, strict=False))
        knowledge = Knowledge(history, self._seed, self.xs[labels:], self.reference)
        skipped = self._skipped.snapshot() if self._rule.skips_copies else None
        return Scorer.fit(self._rule, knowledge, skipped)
