"""The options that a plan considers, and those of them that are worth simulating."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice, product
from typing import Any

import numpy as np

from poolstream.agents import Utility
from poolstream.agents.agent import Agent, Guarantee, Role
from poolstream.scenarios.planning.limits import (
    SAFE,
    SLACK,
    Choice,
    Goal,
    chance_of,
    counts_wages,
    is_rough,
    seconds_paid_for,
)
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.sim.oracle.queue import latest_picks

_MAX_POOL = 10**7
_AMPLE = 1.2
"""A hold that spans this many pools leaves swap next to no waits."""


def choices(
    base: Settings, model: Cell, goal: Goal, budgets: list[int], fixed: set[str]
) -> Iterator[Choice]:
    """Vary the agents of `model`, larger budgets and pools first, but for `fixed` settings."""
    if base.count_acceptances or base.lag > 1:
        fixed = fixed | {"batch"}
    for entrant, budget in product(model.entrants, budgets):
        agent = model.agents[entrant.name]
        if agent.role is Role.REFERENCE:
            continue
        sizes = {base.pool_size}
        if agent.role is not Role.RANDOM:
            least = min(base.pool_size, math.ceil(1.5 * budget))
            sizes = {round(size) for size in np.geomspace(least, base.pool_size, 6)}
        timings = _timings(model.world, agent, budget, entrant.took.keys() - fixed)
        own = replace(base, agents=[base.agents[entrant.place]])
        for ended in _ends(model.world, own, goal, budget) if agent.meets_horizon else [own]:
            if agent.meets_horizon and (ended.deadline or ended.period or ended.horizon):
                sizes = {_elements_in_time(model.world, agent, ended, budget)}
                timings = timings[-1:]
            for size, timing in product(sorted(sizes, reverse=True), timings):
                changes: dict[str, Any] = {"pool_size": size, "budget": budget} | timing
                yield Choice(
                    replace(ended, **changes),
                    replace(agent, **changes),
                    has_own_deadline=ended is not own,
                )


def _ends(world: WorldSummary, settings: Settings, goal: Goal, budget: int) -> list[Settings]:
    """Bring the end forward to when the money runs out, for an agent that uses all of its time.

    A deadline's reserve for slow labels can cost much, so a horizon is also tried by itself.
    """
    paid = min(seconds_paid_for(world, goal, budget * world.price))
    slow_run = 0.0
    if settings.horizon:
        slow_run = 2 * (settings.horizon / world.rate + budget * world.seconds_a_label)
    if not 1 <= paid < (settings.deadline or slow_run):
        return [settings]
    sooner = replace(settings, deadline=math.floor(paid))
    return [sooner, settings] if settings.horizon else [sooner]


def _elements_in_time(world: WorldSummary, agent: Agent, base: Settings, budget: int) -> int:
    """The pool size with which a live run, which has no deadline, picks over the same time.

    In a run that has an end, the pool size and the lag change nothing, so one choice will do.
    """
    elements = base.horizon or math.inf
    if base.period:
        return int(np.clip(min(elements, world.rate * base.period), budget, _MAX_POOL))
    if base.deadline:
        start = world.starts[0]
        (seconds,) = latest_picks(world.queues, start + base.deadline, picks=1) - start
        elements = min(elements, world.rate_by(seconds) * seconds)
    return int(np.clip(elements - agent.reference_size, budget, _MAX_POOL))


def _timings(
    world: WorldSummary, agent: Agent, budget: int, varied: set[str]
) -> list[dict[str, int]]:
    """Ways to have several labels out at once, or to wait less often; the mildest first."""
    if not isinstance(agent.rule, Utility):
        return [{}]
    staff = world.staff
    timings = []
    if "lag" in varied and world.seconds_a_label:
        lags = {(staff + 1) // 2, staff, staff + 1, 2 * staff}
        if world.has_shifts:  # Picks can queue up for the next shift.
            lags |= {4 * staff, budget}
        timings += [{"lag": lag} for lag in lags if 1 < lag <= budget]
    if "batch" in varied and not agent.rule.reads_pending:  # Else a batch saves no wait.
        batches = {2, 3, staff // 2, staff, 2 * staff}
        timings += [{"batch": batch} for batch in batches if 1 < batch <= budget]
    return [{}, *sorted(timings, key=lambda timing: sum(timing.values()))]


def shortlist(world: WorldSummary, options: list[Choice], goal: Goal) -> list[Choice]:
    """Choose some of those that may meet the limits, mostly at each agent's largest budget.

    Each agent's most promising come first.
    """
    viable: dict[object, list[Choice]] = {}
    for choice in options:
        found = viable.setdefault((choice.agent.name, choice.has_own_deadline), [])
        if len({each.agent.budget for each in [*found, choice]}) <= 4:
            chance = chance_of(world, choice, goal, world.held)
            if chance and chance >= goal.confidence - SLACK:
                found.append(choice._replace(chance=chance))
    chosen = []
    for found in filter(None, viable.values()):
        first = found[0].agent
        top = [each for each in found if each.agent.budget == first.budget]
        is_exact = first.guarantee is not Guarantee.NONE
        room = 9 if is_exact else 4
        sure = _largest_pools([each for each in top if each.chance >= SAFE])
        risky = [each for each in _largest_pools(top) if each not in sure]
        largest = _spread(sure, room - 3) + risky[:2]
        others = [each for each in top if each not in largest]
        chosen += largest + _spread(others, room - len(largest))
        waits_on_wages = first.meets_horizon and counts_wages(world, goal)
        is_in_doubt = not sure or waits_on_wages or is_rough(world, found[0].settings, goal)
        chosen += _stand_ins(found[len(top) :], 2 if is_exact else 1, each_budget=is_in_doubt)
    return chosen


def _stand_ins(lower: list[Choice], count: int, *, each_budget: bool) -> list[Choice]:
    """Some with lower budgets, which show what money buys and serve if the top one fails."""
    chosen = _spread(_largest_pools([each for each in lower if each.chance >= SAFE]), count)
    by_budget = groupby(lower, key=lambda each: each.agent.budget)
    for budget, same in islice(by_budget, None if each_budget else 1):
        if all(each.agent.budget != budget for each in chosen):
            chosen.append(max(same, key=lambda each: each.chance >= SAFE))
    return chosen


def with_longer_hold(world: WorldSummary, options: list[Choice], goal: Goal) -> Settings | None:
    """Suggest a longer hold, for the first exact option that would then meet the limits.

    Return None if no option would, or if the current hold is long enough.
    """
    for choice in options:
        settings = choice.settings
        agent = choice.agent
        held = _AMPLE * settings.pool_size
        is_helped = agent.exact and agent.cost_with_hold(math.inf) != agent.cost()
        if is_helped and chance_of(world, choice, goal, max(held, world.held)) >= 1 - SLACK:
            if held <= world.held:
                return None
            return replace(settings, hold=_rounded_up(held / world.rate))
    return None


def _largest_pools(options: list[Choice]) -> list[Choice]:
    """The first with each budget, batch and lag."""
    firsts: dict[object, Choice] = {}
    for choice in options:
        firsts.setdefault((choice.agent.budget, choice.agent.batch, choice.agent.lag), choice)
    return list(firsts.values())


def _spread(options: list[Choice], most: int) -> list[Choice]:
    """At most so many, evenly spaced from the first."""
    places = {round(place) for place in np.linspace(0, len(options) - 1, most)}
    return [choice for place, choice in enumerate(options) if place in places]


def _rounded_up(seconds: float) -> float:
    unit = next((unit for unit in (86400, 3600, 60) if seconds >= 2 * unit), 1)
    return float(math.ceil(seconds / unit - 1e-9) * unit)
