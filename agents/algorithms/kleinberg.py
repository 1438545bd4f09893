"""Kleinberg's algorithm for the multiple-choice secretary problem (SODA 2005)."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from poolstream.agents.algorithms.horizon import TOP, HorizonAgent, Pacer
from poolstream.agents.protocol import Outlook, Step
from poolstream.agents.scoring.learning import Learning
from poolstream.agents.scoring.scorer import BOTTOM, Bar


@dataclass(frozen=True)
class Kleinberg(HorizonAgent):
    """The classical baseline for elements in random order. Not exact.

    For one pick it is the 1/e rule: let n/e elements go by, and take the next that beats them all.
    For q picks, it makes up to q // 2 in the same way among the first Binomial(n, 1/2) elements,
    and then takes whatever beats the (q // 2)-th best of those. Picks that are left over go to the
    last elements, so that it spends its budget.
    """

    uses_hold: ClassVar[bool] = False

    def pacer(self, learning: Learning) -> Pacer:
        return _ByPhase(self, learning)


class Phase(NamedTuple):
    """After `start` elements, take those that beat the `rank`-th best of these, up to a `quota`."""

    start: int
    rank: int
    quota: int


def phases(elements: int, picks: int, rng: np.random.Generator) -> list[Phase]:
    """The recursion, unrolled. A quota counts the picks of earlier phases too."""
    if picks == 1:
        return [Phase(start=0, rank=1, quota=0), Phase(round(elements / math.e), rank=1, quota=1)]
    half = int(rng.binomial(elements, 0.5))
    return [*phases(half, picks // 2, rng), Phase(half, rank=picks // 2, quota=picks)]


class _ByPhase(Pacer):
    """The bar is set by the elements before the current phase."""

    def __init__(self, agent: Kleinberg, learning: Learning):
        super().__init__(agent, learning)
        self._phases: list[Phase] = []
        self._last_before = -1  # The position of the last element before the current phase.

    def prepare(self, rng: np.random.Generator) -> Step[None]:
        outlook = yield from self.outlook()
        self._phases = phases(int(outlook.elements), outlook.picks, rng)

    def longest_wait(self, outlook: Outlook) -> float:
        """A wait ends with its phase."""
        observed = self.tally.observed
        later = [phase.start - observed for phase in self._phases if phase.start > observed]
        return min([super().longest_wait(outlook), *later])

    def bar(self, outlook: Outlook, ahead: int) -> Bar:
        observed = self.tally.observed
        phase = [phase for phase in self._phases if phase.start < observed + ahead][-1]
        if phase.start == observed:
            self._last_before = self.seen.last_position
        if self._phases[-1].quota - outlook.picks >= phase.quota:
            return TOP
        ranking = self.seen.ranking()
        earlier = np.flatnonzero(self.seen.elements.index[ranking.offsets] <= self._last_before)
        if len(earlier) < phase.rank:
            return BOTTOM
        return ranking.place(earlier.item(phase.rank - 1))

    def state(self) -> dict[str, Any]:
        return super().state() | {"phases": self._phases, "last_before": self._last_before}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._phases = [Phase(*phase) for phase in state["phases"]]
        self._last_before = state["last_before"]
