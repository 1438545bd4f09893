"""The settings of a live run, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from poolstream.agents import theory
from poolstream.agents.agent import Agent, Role, Setting
from poolstream.agents.algorithms.swap import Swap
from poolstream.agents.elements import Pair
from poolstream.agents.episodes.periods import episode_agent, require_within_budget
from poolstream.agents.errors import (
    Hopeless,
    InputError,
    require_amount,
    require_count,
    require_hold,
)
from poolstream.agents.rule import Utility

NEEDLESS_RELAXING = 0.001
"""The share of episodes on an i.i.d. stream that give up exactness, unless they wait for ever."""


@dataclass(frozen=True)
class Terms:
    agent: Agent
    seed: int
    hold: float
    period: float | None
    expire: float | None
    wait_forever: bool

    def __post_init__(self) -> None:
        agent = self.agent
        if agent.setting is not Setting.STREAM:
            raise InputError(f"{agent.name} is a {agent.setting.value} agent; live, use swap")
        require_count("seed", self.seed, least=0)
        require_hold(self.hold)
        try:
            agent.default_cap()
        except Hopeless as error:
            raise InputError(str(error).removesuffix(error.remedy)) from None
        if self.expire is not None:
            require_amount("expire", self.expire, positive=True)
        if self.period is not None:
            require_amount("period", self.period, positive=True)
            require_within_budget(agent)
        if self.wait_forever and getattr(agent, "patience", None):
            raise InputError("give patience or wait_forever, not both")

    def episode_agent(self, earlier: Sequence[Pair], budget: int) -> Agent:
        agent = episode_agent(self.agent, earlier, budget)
        if self._has_wait_law and isinstance(agent, Swap) and agent.patience is None:
            level = 1 - NEEDLESS_RELAXING / budget
            return replace(agent, patience=theory.swap_wait_quantile(agent.pool_size, level))
        return agent

    def longest_wait(self) -> float:
        """The elements after which an agent that cannot relax takes a new pool.

        That is a thousand times a whole run's mean, so by Markov's inequality it is as rare.
        """
        agent = self.agent
        relaxes = self._has_wait_law or getattr(agent, "patience", None)
        if self.wait_forever or relaxes or agent.role is not Role.EMULATOR:
            return float("inf")
        return agent.default_cap()

    def settings(self) -> dict[str, Any]:
        """What a journal records. Settings that 0.1.0 lacked are left out at their defaults."""
        agent = self.agent
        given = {field.name: getattr(agent, field.name) for field in fields(agent)}
        lag = given.get("lag", 1)
        optional = {"lag": lag > 1 and lag, "reference": agent.reference_size, "hold": self.hold}
        optional |= {"period": self.period or 0, "expire": self.expire or 0}
        plain = {
            key: value
            for key, value in given.items()
            if isinstance(value, Real | str | None) and key not in optional
        }
        plain |= {key: value for key, value in optional.items() if value}
        return {"agent": agent.name, **plain, "seed": int(self.seed)}

    @property
    def _has_wait_law(self) -> bool:
        is_swap = isinstance(self.agent, Swap) and isinstance(self.agent.rule, Utility)
        return is_swap and not self.wait_forever
