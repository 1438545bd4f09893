"""Checking an agent's options, and putting its actor together."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import simpy

from poolstream.agents.agent import Agent, Role, Setting
from poolstream.agents.episodes.chain import ChainState, Episodes, require_period
from poolstream.agents.episodes.spot_checks import SpotChecks, spot_checks_for
from poolstream.agents.errors import InputError, require_amount, require_count
from poolstream.agents.ledger import Ledger
from poolstream.agents.seeds import generator
from poolstream.sim.actor import spawn
from poolstream.sim.agent.driver import SimulatedDriver
from poolstream.sim.agent.exactness import doubt, doubt_early_ends
from poolstream.sim.agent.outlook import Prospects
from poolstream.sim.agent.port import Port
from poolstream.sim.agent.process import AgentProcess, Process, with_more_offers
from poolstream.sim.lookahead import Foresight, LookaheadChannel
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.source.actor import Source
from poolstream.sim.times import Law, Times
from poolstream.sim.trace.events import Trace
from poolstream.sim.trace.recording import Recorder


@dataclass(frozen=True)
class AgentSetup:
    """An agent, the actors that it talks to, and its options. `World.agent` explains them.

    A study names every agent. One that `is_alone` in its world draws as it would with no name.
    """

    agent: Agent
    source: Source
    desks: Sequence[Desk]
    name: str | None = None
    deadline: float | None = None
    max_elements: int | None = None
    think: Law = 0
    count_acceptances: bool = False
    period: float | None = None
    periods: int | None = None
    foresight: Foresight | None = None
    spot_checks: float | SpotChecks = 0
    is_alone: bool = False

    def __post_init__(self) -> None:
        agent = self.agent
        if not self.desks or not all(isinstance(desk, Desk) for desk in self.desks):
            raise InputError("an agent needs one or more oracles that world.oracle() has returned")
        if not isinstance(self.foresight, Foresight | None):
            raise InputError("foresight must be a Foresight(elements, seconds, forecast)")
        if self.source.is_exclusive and agent.setting is Setting.PRECOGNITIVE:
            raise InputError(f"{self.actor_name} cannot see ahead on an exclusive source")
        if self.deadline is not None:
            require_amount("deadline", self.deadline, positive=True)
        if self.max_elements is not None:
            require_count("max_elements", self.max_elements)
        if self.count_acceptances and any(picks > 1 for picks, _ in agent.rounds()):
            raise InputError("a budget that counts acceptances cannot have batches; use lag")
        is_process = isinstance(agent, Process)
        if self._thinking.fixed != 0 and is_process:
            raise InputError(f"the process {agent.name} thinks by yielding port.think(seconds)")
        if self._spot_checks.share and (is_process or self.count_acceptances):
            raise InputError("spot checks go with neither a process nor a budget of acceptances")
        if self.period is not None and self.periods is not None:
            require_count("periods", self.periods)
            if is_process:
                raise InputError(f"the process {agent.name} must keep to periods itself")
            require_period(agent, self.period)
        elif self.period is not None or self.periods is not None:
            raise InputError("give both period, its length, and periods, how many to run")

    @property
    def actor_name(self) -> str:
        """What the world and its trace call the agent."""
        return self.name or self.agent.name

    def start(self, env: simpy.Environment, seed: int, trace: Trace) -> Port:
        """Build the agent's port, and start its process."""
        agent = self.agent
        periods = self.periods or 1
        cap = self.max_elements
        if cap is None:  # At a horizon the stream ends first.
            cap = self.source.horizon + 1 if self.source.horizon else agent.default_cap() * periods
        purpose = "agent" if self.name is None or self.is_alone else f"agent {self.name}"
        ledger = Ledger()
        episodes = Episodes(
            agent,
            ledger,
            seed,
            self.period,
            ChainState(),
            adapt=with_more_offers if self.count_acceptances else lambda agent: agent,
            may_lose_labels=self.period is not None or self._may_lose_labels(),
            purpose=purpose,
            spot_checks=self._spot_checks,
            most_periods=periods,
        )
        recorder = Recorder(trace, ledger, self.actor_name, agent.setting.value, env.now)
        lookahead = None
        if agent.setting is Setting.PRECOGNITIVE:
            foresight = self.foresight or Foresight()
            lookahead = LookaheadChannel(env, self.source, foresight, generator(seed, "forecast"))
        driver = SimulatedDriver(env, agent, self.source, self.desks, recorder, cap, lookahead)
        driver.prospects = Prospects(
            self.source,
            self.desks,
            guess=agent.pool_size,
            start=env.now,
            deadline=self.deadline,
            period=self.period,
        )
        if self.count_acceptances:
            driver.acceptances = agent.budget
        port = Port(episodes, driver, self.deadline)
        if lookahead and self.foresight and self.foresight.forecast:
            port.doubts.append("what it foresees may differ from what comes")
        if self._spot_checks.share:
            doubt(port, "its output has spot checks, beside the agent's picks for a smaller budget")
        has_limit = bool(self.deadline or self.period or self.max_elements)
        has_limit |= self.source.horizon is not None and agent.setting is not Setting.POOL
        doubt_early_ends(port, self.count_acceptances, has_limit)
        think = None
        if self._thinking.fixed != 0:
            think = partial(self._thinking.draw, generator(seed, f"{purpose} thinking"), x=None)
        process = AgentProcess(port, think, self.count_acceptances, self.period, periods)
        port.process = spawn(env, process.behaviour())
        return port

    @cached_property
    def _spot_checks(self) -> SpotChecks:
        return spot_checks_for(self.agent, self.spot_checks)

    @cached_property
    def _thinking(self) -> Times:
        return Times("think", self.think)

    def _may_lose_labels(self) -> bool:
        """Whether its rule must be kept from `NO_LABEL`. A user's own agent sees to that itself."""
        if self.agent.role is Role.OTHER:
            return False
        return self.source.is_exclusive or any(desk.oracle.may_give_nothing for desk in self.desks)
