"""The options that a plan considers, and those of them that are worth simulating."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents import Swap
from poolstream.agents.agent import Agent, Guarantee, Role
from poolstream.agents.errors import InputError
from poolstream.agents.rule import Utility
from poolstream.scenarios import values as v
from poolstream.scenarios.options import Options, option
from poolstream.scenarios.planning.forecast import Queue, durations
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.world_summary import Stage

MAX_BUDGET = 1000
_EXACT_FIELD, _BASELINE_FIELD = 9, 4
"""How many options with the largest budget race, for each agent and rule."""

_AMPLE = 1.2
"""A hold that spans this many pools leaves swap next to no waits."""


@dataclass(frozen=True, eq=False)
class Goal(Options):
    money: float | None = option(None, v.positive(v.amount), "The most to spend on labels.")
    confidence: float = option("90%", v.share, "The share of runs that must meet the limits.")


class Choice(NamedTuple):
    """Settings that name one agent, and that agent."""

    settings: Settings
    agent: Agent


def budgets_for(base: Settings, stage: Stage, goal: Goal, *, fixed: bool) -> list[int]:
    """The numbers of picks to try, largest first."""
    most = base.budget if fixed else MAX_BUDGET
    if goal.money is not None:
        if not stage.price:
            raise InputError("money needs label_cost, the price of one label")
        most = min(most, math.floor(goal.money / stage.price + 1e-9))
    if base.deadline is not None and (answered := stage.labels_by(base.deadline)) < math.inf:
        most = min(most, math.floor(answered))
    elif not fixed and goal.money is None:
        raise InputError(
            "with instant labels a deadline does not limit them; give a budget or money"
        )
    if most < 1:
        raise InputError("not even one label fits the limits")
    if base.deadline is None:
        return [most]
    return sorted(
        {math.ceil(share * most) for share in (1, 0.8, 0.6, 0.4, 0.2, 0.05)}, reverse=True
    )


def choices(base: Settings, model: Cell, budgets: list[int], fixed: set[str]) -> Iterator[Choice]:
    """For the rule of `model`: larger budgets and pools first. `fixed` settings are not varied."""
    for entrant, budget in product(model.entrants, budgets):
        agent = model.agents[entrant.name]
        if agent.role is Role.REFERENCE:
            continue
        least = min(base.pool_size, math.ceil(1.5 * budget))
        sizes = set(np.geomspace(least, base.pool_size, 6).round().astype(int).tolist())
        varied = entrant.took.keys() - fixed if isinstance(agent.rule, Utility) else set()
        varied -= {"batch"} if base.count_acceptances or base.lag > 1 else set()
        for size, timing in product(
            [base.pool_size] if agent.role is Role.RANDOM else sorted(sizes, reverse=True),
            _timings(model.stage, agent, budget, varied),
        ):
            changes: dict[str, Any] = {"pool_size": size, "budget": budget, **timing}
            settings = replace(base, agents=[base.agents[entrant.place]], **changes)
            yield Choice(settings, replace(agent, **changes))


def _timings(stage: Stage, agent: Agent, budget: int, varied: set[str]) -> list[dict[str, int]]:
    """Ways to have several labels out at once, or to wait less often; the mildest first."""
    staff, timings = stage.staff, list[dict[str, int]]()
    if "lag" in varied and stage.seconds_a_label:
        lags = {(staff + 1) // 2, staff, staff + 1, 2 * staff} if staff > 1 else {2}
        if stage.has_shifts:  # Picks can queue up for the next shift.
            lags |= {4 * staff, budget}
        timings += [{"lag": lag} for lag in lags if 1 < lag <= budget]
    if "batch" in varied and not agent.rule.reads_pending:  # Else a batch saves no wait.
        batches = {2, 3, staff // 2, staff, 2 * staff}
        timings += [{"batch": batch} for batch in batches if 1 < batch <= budget]
    return [{}, *sorted(timings, key=lambda timing: sum(timing.values()))]


def field(model: Cell, options: list[Choice], goal: Goal) -> list[Settings]:
    """Some of those that may meet the limits, mostly at each agent's largest budget."""
    viable: dict[str, list[Choice]] = {}
    for choice in options:
        found = viable.setdefault(choice.agent.name, [])
        budgets = {settings.budget for settings, _ in found} | {choice.settings.budget}
        if len(budgets) <= 3 and _may_fit(model, choice, goal, model.stage.held):
            found.append(choice)
    chosen = []
    for found in filter(None, viable.values()):
        top = [settings for settings, _ in found if settings.budget == found[0].settings.budget]
        lower = [settings for settings, _ in found[len(top) :]]
        is_exact = found[0].agent.guarantee is not Guarantee.NONE
        room = _EXACT_FIELD if is_exact else _BASELINE_FIELD
        largest = _spread(_largest_pools(top), room - 2)
        chosen += largest + _spread([s for s in top if s not in largest], room - len(largest))
        # Lower budgets show what money buys, and stand in if the theory was too hopeful.
        chosen += _spread(_largest_pools(lower), 2 if is_exact else 1)
    return chosen


def with_longer_hold(model: Cell, options: list[Choice], goal: Goal) -> Settings | None:
    """The first exact option that meets the limits once the hold spans its pool, if it does not."""
    for settings, agent in options:
        held = _AMPLE * settings.pool_size
        is_helped = agent.cost_with_hold(math.inf) != agent.cost()
        if is_helped and agent.exact:
            sure = replace(goal, confidence=1.0)
            if _may_fit(model, Choice(settings, agent), sure, max(held, model.stage.held)):
                hold = _rounded_up(held / model.stage.rate)
                return replace(settings, hold=hold) if held > model.stage.held else None
    return None


def _may_fit(model: Cell, choice: Choice, goal: Goal, held: float) -> bool:
    settings, agent = choice
    cost, stage = agent.cost(), model.stage
    if cost and (
        cost.selected * stage.price > (goal.money or math.inf) + 1e-9
        or (cost.observed > agent.hopeless and not _has_loose_bound(agent))
    ):
        return False
    if settings.deadline is None:
        return True
    times = durations(
        agent, stage.rate, Queue(stage.oracles[0], stage.teams[0], stage.patience), held
    )
    return bool(np.mean(times <= settings.deadline) >= goal.confidence - 0.05)


def _has_loose_bound(agent: Agent) -> bool:
    """Swap's bound for a black box is far above most rules' cost, so only a run can tell."""
    return isinstance(agent, Swap) and not isinstance(agent.rule, Utility)


def _largest_pools(options: list[Settings]) -> list[Settings]:
    """The first with each budget, batch and lag."""
    firsts: dict[tuple[int, int, int], Settings] = {}
    for settings in options:
        firsts.setdefault((settings.budget, settings.batch, settings.lag), settings)
    return list(firsts.values())


def _spread(options: list[Settings], most: int) -> list[Settings]:
    places = np.unique(np.linspace(0, len(options) - 1, most).round().astype(int))
    return [options[place] for place in places] if options else []


def _rounded_up(seconds: float) -> float:
    unit = next((unit for unit in (86400, 3600, 60) if seconds >= 2 * unit), 1)
    return float(math.ceil(seconds / unit - 1e-9) * unit)
