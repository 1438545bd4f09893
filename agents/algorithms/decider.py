"""A user's `decide` and `learn` object as an agent."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from poolstream.agents.agent import Agent
from poolstream.agents.elements import NO_LABEL, Pair, labelled
from poolstream.agents.protocol import Observe, Steps, select_and_wait


class Policy(Protocol):
    """What a `Decider` runs."""

    def decide(self, x: Any) -> bool:
        """Whether to select an element."""

    def learn(self, x: Any, y: Any) -> None:
        """Take in the response of a selected element."""


@dataclass(frozen=True)
class Decider(Agent):
    """Ask `policy.decide(x)` about each element, and give each response to `policy.learn(x, y)`.

    Every run starts from a copy of the policy. It sees one element at a time and waits for each
    response, so it cannot see the future, and costs an event per element.
    """

    policy: Policy
    earlier: Sequence[Pair] = field(default=(), kw_only=True, repr=False)

    @property
    def name(self) -> str:
        return type(self.policy).__name__

    def after(self, earlier: Sequence[Pair]) -> Self:
        return replace(super().after(earlier), earlier=[*self.earlier, *labelled(earlier)])

    def start(self, rng: np.random.Generator) -> Steps:
        policy = copy.deepcopy(self.policy)
        for x, y in self.earlier:
            policy.learn(x, y)
        for _ in range(self.budget):
            seen = yield Observe()
            while not policy.decide(seen.x(0)):
                seen = yield Observe()
            response = yield from select_and_wait()
            if response is not NO_LABEL:
                policy.learn(seen.x(0), response)
        return None
