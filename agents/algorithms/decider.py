"""A user's `decide` and `learn` object as an agent."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from inspect import signature
from typing import Any, Protocol, Self

import numpy as np

from poolstream.agents.agent import LaggingAgent, Setting
from poolstream.agents.elements import NO_LABEL, Pair, labelled
from poolstream.agents.protocol import (
    Await,
    Observe,
    Outlook,
    Peek,
    Remaining,
    Select,
    Step,
    Steps,
    Unanswered,
)


class Policy(Protocol):
    """What a `Decider` runs."""

    def decide(self, x: Any) -> bool:
        """Whether to select an element."""

    def learn(self, x: Any, y: Any) -> None:
        """Take in the response of a selected element."""


@dataclass(frozen=True)
class Decider(LaggingAgent):
    """Ask `policy.decide(x)` about each element, and give each response to `policy.learn(x, y)`.

    It is asked about each element when that arrives, and waits for responses as `lag` says.
    A `decide` that also names `rng` gets the run's generator. One that names `ahead` is
    precognitive, and gets the elements that it can see, up to a pool of them. One that names
    `outlook` gets the `Outlook` up to the horizon, which is the pool size if the run has no end.
    If the run has one, it then goes on while responses are out, as a `HorizonAgent` does.

    Args:
        policy: An object, of which every run gets a copy. Or a class, which is given those of
            `rule`, `pool_size`, `budget` and `rng` that its constructor names.
    """

    policy: Policy | type[Policy]
    earlier: Sequence[Pair] = field(default=(), kw_only=True, repr=False)
    offers: int | None = field(default=None, kw_only=True, repr=False)

    @property
    def name(self) -> str:
        return getattr(self.policy, "__name__", type(self.policy).__name__)

    @cached_property
    def setting(self) -> Setting:
        sees_ahead = "ahead" in signature(self.policy.decide).parameters
        return Setting.PRECOGNITIVE if sees_ahead else Setting.STREAM

    @cached_property
    def meets_horizon(self) -> bool:
        return "outlook" in signature(self.policy.decide).parameters

    @property
    def reference_size(self) -> int:
        return 0

    def going_on(self, offers: int) -> Self:
        return replace(self, offers=offers)

    def after(self, earlier: Sequence[Pair]) -> Self:
        return replace(super().after(earlier), earlier=[*self.earlier, *labelled(earlier)])

    def start(self, rng: np.random.Generator) -> Steps:
        policy = self._new_policy(rng)
        for x, y in self.earlier:
            policy.learn(x, y)
        more = _wanted_by(policy.decide, rng=rng, ahead=None, outlook=None)
        observed = 0
        left = self.budget
        is_wanted = False
        end: Outlook | None = None
        out: dict[int, Any] = {}  # By ticket, the picks that it has not learned from yet.

        def learn(tickets: list[int]) -> Step[None]:
            nonlocal left
            if tickets:
                responses = yield Await(tickets)
                if self.offers:
                    left += sum(y is NO_LABEL for y in responses)
                for x, y in labelled(zip(map(out.pop, tickets), responses, strict=True)):
                    policy.learn(x, y)

        def decide(x: Any) -> bool:
            nonlocal is_wanted
            is_wanted = bool(policy.decide(x, **more))
            return is_wanted

        # A policy that needs no other request may be asked by the source, which saves the replies.
        observe = Observe(wake=None if more.keys() - {"rng"} else decide)
        for _ in range(self.offers or self.budget):
            is_wanted = False
            while not is_wanted:
                if end is not None and out:
                    unanswered = yield Unanswered(list(out))
                    yield from learn([ticket for ticket in out if ticket not in unanswered])
                seen = yield observe
                observed += 1
                if "ahead" in more:
                    more["ahead"] = yield Peek(self.pool_size)
                if "outlook" in more:
                    picks = max(left, 1)  # It may not have heard of a decline yet.
                    end = yield Remaining(picks)
                    more["outlook"] = end or Outlook.exactly(self.pool_size - observed, picks)
                if not is_wanted:
                    decide(seen.x(0))
            ticket = yield Select()
            left -= 1
            out[ticket] = seen.x(0)
            if end is None and len(out) >= self.lag:
                yield from learn([min(out)])
        yield from learn(list(out))
        return None

    def _new_policy(self, rng: np.random.Generator) -> Policy:
        if not isinstance(self.policy, type):
            return copy.deepcopy(self.policy)
        given = {"rule": self.rule, "pool_size": self.pool_size, "budget": self.budget, "rng": rng}
        return self.policy(**_wanted_by(self.policy, **given))


def _wanted_by(function: Callable[..., Any], **offered: Any) -> dict[str, Any]:
    """Those of some arguments that a function names."""
    return {name: offered[name] for name in signature(function).parameters if name in offered}
