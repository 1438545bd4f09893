"""The numbers of picks that a plan tries."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import median_low

from poolstream.agents import InputError
from poolstream.agents.agent import Agent
from poolstream.scenarios.planning.limits import (
    SAFE,
    SLACK,
    Choice,
    Goal,
    chance_of,
    counts_wages,
    is_rough,
    least_price,
    share_worked_on,
)
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.replication import Replication
from poolstream.scenarios.studies.world_summary import WorldSummary

_MAX_BUDGET = 1000
_BUDGET_SHARES = (0.8, 0.6, 0.4, 0.2, 0.05)
_FEW_RUNS = 5
_TRIAL_RUNS = 40
"""Where the theory is rough, the few show what may fit, and these what surely does."""


def budgets_for(base: Settings, random: Cell, goal: Goal, *, fixed: bool) -> list[int]:
    """List the numbers of picks to try, largest first. The base's budget counts if `fixed`.

    `random` is a cell of random picks, than which no agent is quicker. The budgets are what those
    are likely to manage, what they surely do, what no price can overspend, and some far lower.
    """
    world = random.world
    (agent,) = random.agents.values()

    def has_chance(least: float, budget: int) -> bool:
        choice = Choice(base, replace(agent, pool_size=budget, budget=budget))
        return chance_of(world, choice, goal, world.held) >= least

    def most_in_run(index: int, bound: int) -> int:
        return _largest(bound, partial(_fits, random.replication(index), agent, base, goal))

    bound = _most_paid_for(world, base, goal, fixed=fixed)
    answered = _most_answered(world, base)
    if answered == math.inf and not (fixed or goal.money):
        raise InputError(
            "with instant labels a deadline does not limit them; give a budget or money"
        )
    most = math.floor(min(bound, answered, base.horizon or math.inf))
    if most < 1:
        raise InputError("not even one label fits the limits")
    needs_runs = is_rough(world, base, goal)
    if not (base.deadline or needs_runs or counts_wages(world, goal)) and answered > 2 * most:
        return [most]  # The staff have time to spare.
    most = _largest(most, partial(has_chance, goal.confidence - SLACK))
    if needs_runs:
        most = median_low(most_in_run(index, most) for index in range(_FEW_RUNS))
    # Runs could not show a chance that is barely enough.
    likely = _largest(most, partial(has_chance, (1 + goal.confidence) / 2))
    sure = _largest(likely, partial(has_chance, SAFE))
    for index in range(_TRIAL_RUNS if needs_runs else 0):
        sure = most_in_run(index, sure)
    paid_for = _largest(likely, lambda budget: goal.affords(budget * world.price))
    shares = {math.ceil(share * most) for share in _BUDGET_SHARES}
    return sorted({likely, sure, paid_for, *shares}, reverse=True)


def _most_paid_for(world: WorldSummary, base: Settings, goal: Goal, *, fixed: bool) -> int:
    """The user's budget, or less if the money does not pay its prices at their lowest."""
    most = base.budget if fixed else _MAX_BUDGET
    if goal.money and (price := least_price(world, base)):
        return min(most, math.floor(goal.money / price + 1e-9))
    if goal.money and not (world.price or (fixed and counts_wages(world, goal))):
        raise InputError("money needs label_cost, the price of one label; or wages and a budget")
    return most


def _most_answered(world: WorldSummary, base: Settings) -> float:
    """The budget that staff who are never idle get through, by the deadline or in a period."""
    seconds = base.deadline or base.period
    if not seconds:
        return math.inf
    labels = max(world.labels_in(start, start + seconds) for start in world.starts)
    return labels / share_worked_on(world, base)


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    """The largest budget that fits, or else 1."""
    if fits(most):
        return most
    return bisect_left(range(1, most), True, key=lambda budget: not fits(budget)) or 1


def _fits(replication: Replication, agent: Agent, base: Settings, goal: Goal, budget: int) -> bool:
    """Whether a simulated run with some budget meets the limits."""
    run = replication.alone(replace(agent, pool_size=budget, budget=budget), base.deadline)
    return run.finished and goal.affords(run.money)
