"""A plan's limits, and by the theory an option's chance to meet them."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from poolstream.agents import First
from poolstream.agents.agent import Agent, Role
from poolstream.scenarios import values
from poolstream.scenarios.options import Options, option
from poolstream.scenarios.planning.forecast import HOPEFUL, durations
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.sim.agent.outlook import accepted_share
from poolstream.sim.oracle.shifts import WEEK

SAFE = 0.995
"""An option that is on time so often will probably show it in the fewest confirmation runs."""

SLACK = 0.05
"""The theory is rough, so an option is tried even if its chance is short by this much."""


@dataclass(frozen=True, eq=False)
class Goal(Options):
    """The limits that a plan has, besides a study's deadline and budget."""

    money: float | None = option(
        None, values.positive(values.amount), "The most for prices and wages, in all or a period."
    )
    confidence: float = option("90%", values.share, "The share of runs that must meet the limits.")

    def affords(self, cost: float) -> bool:
        """Say whether an amount is within the money."""
        return cost <= (self.money or math.inf) + 1e-9


class Choice(NamedTuple):
    """Settings that name one agent, that agent, and by the theory its chance to meet the limits.

    One that `has_own_deadline` ends sooner than the user asks, to save wages.
    """

    settings: Settings
    agent: Agent
    chance: float = 1.0
    has_own_deadline: bool = False


def chance_of(world: WorldSummary, choice: Choice, goal: Goal, held: float) -> float:
    """The share of runs that meet the limits, by a theory that errs on the hopeful side."""
    settings = choice.settings
    agent = choice.agent
    cost = agent.cost()
    prices = cost.selected * least_price(world, settings) if cost else 0
    if not goal.affords(prices + _wages_of_dearest_period(world, settings)):
        return 0
    if cost and cost.observed > agent.hopeless and not agent.has_loose_bound:
        return 0
    seconds = settings.deadline or settings.period
    limits = np.minimum(seconds or math.inf, seconds_paid_for(world, goal, prices))
    if limits.min() == math.inf:
        return 1
    rate = world.rate if settings.period else world.rate_by(limits.max())
    if not rate:
        return 0
    held *= max(rate / world.rate, 1)
    if agent.meets_horizon and (seconds or settings.horizon):
        # It then waits for no label, and for no whole reference.
        agent = First(agent.rule, agent.pool_size, agent.budget)
        if settings.horizon and not seconds:  # Nothing hurries it, so its picks are spread out.
            rate *= agent.budget / max(HOPEFUL * settings.horizon, agent.budget)
    times = durations(
        agent,
        rate,
        world.queues[0],
        held,
        is_poisson=world.is_steady,
        starts=world.starts,
        limit=limits.max(),
    )
    by_start = np.mean(times.reshape(-1, len(world.starts)) <= limits, axis=0)
    if not settings.period:
        return float(by_start.mean())
    # A label that comes after its period, as after a weekend, misses no limit if the staff keep up.
    chance = float(by_start.max())
    return 1 if agent.role is Role.RANDOM and chance >= goal.confidence else chance


def is_rough(world: WorldSummary, settings: Settings, goal: Goal) -> bool:
    """Whether the theory may be far too hopeful about one of the limits."""
    if goal.money and least_price(world, settings) < world.price:
        return True
    return bool(settings.deadline and (world.has_hidden_queue or settings.count_acceptances))


def share_worked_on(world: WorldSummary, settings: Settings) -> float:
    """A selection that is declined costs nothing, but it may use up the budget."""
    return 1 if settings.count_acceptances else accepted_share(world.queues[0].oracle)


def least_price(world: WorldSummary, settings: Settings) -> float:
    """What one of the budget costs on average if the cheapest answer it, and no later stage."""
    return share_worked_on(world, settings) * min(team.price for team in world.queues[0].teams)


def _wages_of_dearest_period(world: WorldSummary, settings: Settings) -> float:
    """That of a run from the first start. With no periods, it is 0."""
    length = settings.period or 0
    begins = world.starts[0] + length * np.arange(settings.periods or 1)
    return max(world.wages(begin, begin + length) for begin in begins)


def seconds_paid_for(world: WorldSummary, goal: Goal, prices: float) -> list[float]:
    """From each start, how long the money left after the prices pays wages, to a millisecond."""
    if not counts_wages(world, goal):
        return [math.inf]

    def is_too_long(start: float, milliseconds: int) -> bool:
        return not goal.affords(prices + world.wages(start, start + milliseconds / 1000))

    return [
        (bisect_left(range(10**15), True, key=partial(is_too_long, start)) - 1) / 1000
        for start in world.starts
    ]


def counts_wages(world: WorldSummary, goal: Goal) -> bool:
    """Whether time costs some of a limited amount of money."""
    return bool(goal.money and world.wages(0, WEEK))
