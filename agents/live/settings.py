"""The settings of a live run, checked once, and what follows from them."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from typing import Any, cast

from poolstream.agents.agent import Agent, Role, Setting
from poolstream.agents.episodes.chain import ChainState, Episodes, require_period
from poolstream.agents.episodes.spot_checks import SpotChecks
from poolstream.agents.errors import Hopeless, InputError, require_amount, require_count
from poolstream.agents.ledger import Ledger
from poolstream.agents.live.clock import LATEST_TIME
from poolstream.agents.live.state import Record


@dataclass(frozen=True)
class LiveSettings:
    """The arguments of `Live` that decide its picks."""

    agent: Agent
    seed: int
    hold: float
    period: float | None
    expiry: float | None
    wait_forever: bool
    spot_checks: SpotChecks

    def __post_init__(self) -> None:
        agent = self.agent
        if agent.setting is not Setting.STREAM:
            raise InputError(f"{agent.name} is a {agent.setting.value} agent; live, use swap")
        if agent.needs_sample:
            raise InputError(f"live, {agent.name} needs a `sample` of the stream; paced needs none")
        require_count("seed", self.seed, least=0)
        if self.hold != math.inf:
            require_amount("hold", self.hold)
        try:
            agent.default_cap()
        except Hopeless as error:
            raise InputError(str(error).removesuffix(error.remedy)) from None
        if self.expiry is not None:
            require_amount("expiry", self.expiry, positive=True)
        if self.period is not None:
            require_period(agent, self.period)
        if self.wait_forever and agent.relaxes:
            raise InputError("give patience or wait_forever, not both")

    def episodes(self, ledger: Ledger, state: ChainState) -> Episodes:
        """The chain of episodes that goes on from a state."""
        return Episodes(
            self.agent,
            ledger,
            self.seed,
            self.period,
            state,
            adapt=self._patient,
            spot_checks=self.spot_checks,
        )

    @cached_property
    def longest_wait(self) -> float:
        """The elements after which an agent that cannot lower its demands takes a new pool.

        That is a thousand times a whole run's mean, so by Markov's inequality it is as rare.
        """
        agent = self._patient(self.agent)
        if self.wait_forever or agent.relaxes or agent.role is not Role.EMULATOR:
            return math.inf
        return agent.default_cap()

    @cached_property
    def clock_tolerance(self) -> float:
        """How far a reading may lie behind the clock without casting doubt on it."""
        spans = [span for span in (self.hold, self.period, self.expiry) if span]
        return max(60.0, min(3600.0, *spans)) if spans else math.inf

    def checked_time(self, time: float | None) -> float | None:
        """A caller's time, if it is a number of seconds."""
        if time is None:
            return None
        is_number = type(time) is float or (isinstance(time, Real) and not isinstance(time, bool))
        if not (is_number and -1e300 < time < 1e300):
            raise InputError(f"time must be a number of seconds, not {time!r:.60}")
        if time > LATEST_TIME and (self.hold or self.period or self.expiry):
            raise InputError(f"time must be in seconds, and {time:.0f} looks like milliseconds")
        return float(time)

    def checked_times(self, times: Iterable[Any]) -> list[float]:
        """The same for one time for each of some elements."""
        readings = [self.checked_time(time) for time in times]
        if None in readings:
            raise InputError("with times, every element needs one")
        return cast(list[float], readings)

    def record(self) -> Record:
        """What a journal stores. Settings that format 1 lacked are left out at their defaults."""
        agent = self.agent
        record: Record = {"agent": agent.name}
        for field in fields(agent):
            value = getattr(agent, field.name)
            if isinstance(value, Real | str | None) and field.name != "reference":
                record[field.name] = value
        if record.get("lag") == 1:
            del record["lag"]
        optional = {
            "reference": agent.reference_size,
            "hold": self.hold,
            "period": self.period,
            "expire": self.expiry,
            "spot_checks": float(self.spot_checks.share),
            "precision": self.spot_checks.precision,
            "estimator": self.spot_checks.estimator,
        }
        record |= {name: value for name, value in optional.items() if value}
        return record | {"seed": int(self.seed)}

    def _patient(self, agent: Agent) -> Agent:
        return agent if self.wait_forever else agent.with_default_patience()
