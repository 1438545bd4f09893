"""The options that a plan considers, and those of them that are worth simulating."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby, islice, product
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents import First, InputError, Utility
from poolstream.agents.agent import Agent, Guarantee, Role
from poolstream.scenarios import values
from poolstream.scenarios.options import Options, option
from poolstream.scenarios.planning.forecast import HOPEFUL, durations
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.replication import Replication
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.sim.agent.outlook import accepted_share
from poolstream.sim.oracle.queue import latest_picks
from poolstream.sim.oracle.shifts import WEEK

_MAX_BUDGET = 1000
_MAX_POOL = 10**7
_BUDGET_SHARES = (0.8, 0.6, 0.4, 0.2, 0.05)
_FEW_RUNS = 5
_TRIAL_RUNS = 40
"""Where the theory is rough, the few show what may fit, and these what surely does."""

_SURE = 0.995
"""An option that is on time so often will probably show it in the fewest confirmation runs."""

_SLACK = 0.05
"""The theory is rough, so an option is tried even if its chance is short by this much."""

_AMPLE = 1.2
"""A hold that spans this many pools leaves swap next to no waits."""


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


def budgets_for(base: Settings, random: Cell, goal: Goal, *, fixed: bool) -> list[int]:
    """List the numbers of picks to try, largest first. The base's budget counts if `fixed`.

    `random` is a cell of random picks, than which no agent is quicker. The budgets are what those
    are likely to manage, what they surely do, what no price can overspend, and some far lower.
    """
    world = random.world
    (agent,) = random.agents.values()

    def has_chance(least: float, budget: int) -> bool:
        choice = Choice(base, replace(agent, pool_size=budget, budget=budget))
        return _chance(world, choice, goal, world.held) >= least

    def most_in_run(index: int, bound: int) -> int:
        return _largest(bound, partial(_fits, random.replication(index), agent, base, goal))

    most = base.budget if fixed else _MAX_BUDGET
    if goal.money and (price := _least_price(world, base)):
        most = min(most, math.floor(goal.money / price + 1e-9))
    elif goal.money and not (world.price or (fixed and _counts_wages(world, goal))):
        raise InputError("money needs label_cost, the price of one label; or wages and a budget")
    seconds = base.deadline or base.period
    answered = math.inf
    if seconds:
        answered = max(world.labels_in(start, start + seconds) for start in world.starts)
        answered /= _share_worked_on(world, base)
    if answered == math.inf and not (fixed or goal.money):
        raise InputError(
            "with instant labels a deadline does not limit them; give a budget or money"
        )
    most = math.floor(min(most, answered, base.horizon or math.inf))
    if most < 1:
        raise InputError("not even one label fits the limits")
    is_rough = _is_rough(world, base, goal)
    if not (base.deadline or is_rough or _counts_wages(world, goal)) and answered > 2 * most:
        return [most]  # The staff have time to spare.
    most = _largest(most, partial(has_chance, goal.confidence - _SLACK))
    if is_rough:
        most = median_low(most_in_run(index, most) for index in range(_FEW_RUNS))
    # Runs could not show a chance that is barely enough.
    likely = _largest(most, partial(has_chance, (1 + goal.confidence) / 2))
    sure = _largest(likely, partial(has_chance, _SURE))
    for index in range(_TRIAL_RUNS if is_rough else 0):
        sure = most_in_run(index, sure)
    paid_for = _largest(likely, lambda budget: goal.affords(budget * world.price))
    shares = {math.ceil(share * most) for share in _BUDGET_SHARES}
    return sorted({likely, sure, paid_for, *shares}, reverse=True)


def _largest(most: int, fits: Callable[[int], bool]) -> int:
    """The largest budget that fits, or else 1."""
    if fits(most):
        return most
    return bisect_left(range(1, most), True, key=lambda budget: not fits(budget)) or 1


def _share_worked_on(world: WorldSummary, settings: Settings) -> float:
    """A selection that is declined costs nothing, but it may use up the budget."""
    return 1 if settings.count_acceptances else accepted_share(world.queues[0].oracle)


def _least_price(world: WorldSummary, settings: Settings) -> float:
    """What one of the budget costs on average if the cheapest answer it, and no later stage."""
    return _share_worked_on(world, settings) * min(team.price for team in world.queues[0].teams)


def _is_rough(world: WorldSummary, settings: Settings, goal: Goal) -> bool:
    """Whether the theory may be far too hopeful about one of the limits."""
    if goal.money and _least_price(world, settings) < world.price:
        return True
    return bool(settings.deadline and (world.has_hidden_queue or settings.count_acceptances))


def _fits(replication: Replication, agent: Agent, base: Settings, goal: Goal, budget: int) -> bool:
    """Whether a simulated run with some budget meets the limits."""
    run = replication.alone(replace(agent, pool_size=budget, budget=budget), base.deadline)
    return run.finished and goal.affords(run.money)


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
    paid = min(_seconds_paid_for(world, goal, budget * world.price))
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
            chance = _chance(world, choice, goal, world.held)
            if chance and chance >= goal.confidence - _SLACK:
                found.append(choice._replace(chance=chance))
    chosen = []
    for found in filter(None, viable.values()):
        first = found[0].agent
        top = [each for each in found if each.agent.budget == first.budget]
        is_exact = first.guarantee is not Guarantee.NONE
        room = 9 if is_exact else 4
        sure = _largest_pools([each for each in top if each.chance >= _SURE])
        risky = [each for each in _largest_pools(top) if each not in sure]
        largest = _spread(sure, room - 3) + risky[:2]
        others = [each for each in top if each not in largest]
        chosen += largest + _spread(others, room - len(largest))
        waits_on_wages = first.meets_horizon and _counts_wages(world, goal)
        is_in_doubt = not sure or waits_on_wages or _is_rough(world, found[0].settings, goal)
        chosen += _stand_ins(found[len(top) :], 2 if is_exact else 1, each_budget=is_in_doubt)
    return chosen


def _stand_ins(lower: list[Choice], count: int, *, each_budget: bool) -> list[Choice]:
    """Some with lower budgets, which show what money buys and serve if the top one fails."""
    chosen = _spread(_largest_pools([each for each in lower if each.chance >= _SURE]), count)
    by_budget = groupby(lower, key=lambda each: each.agent.budget)
    for budget, same in islice(by_budget, None if each_budget else 1):
        if all(each.agent.budget != budget for each in chosen):
            chosen.append(max(same, key=lambda each: each.chance >= _SURE))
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
        if is_helped and _chance(world, choice, goal, max(held, world.held)) >= 1 - _SLACK:
            if held <= world.held:
                return None
            return replace(settings, hold=_rounded_up(held / world.rate))
    return None


def _chance(world: WorldSummary, choice: Choice, goal: Goal, held: float) -> float:
    """The share of runs that meet the limits, by a theory that errs on the hopeful side."""
    settings = choice.settings
    agent = choice.agent
    cost = agent.cost()
    prices = cost.selected * _least_price(world, settings) if cost else 0
    if not goal.affords(prices + _wages_of_dearest_period(world, settings)):
        return 0
    if cost and cost.observed > agent.hopeless and not agent.has_loose_bound:
        return 0
    seconds = settings.deadline or settings.period
    limits = np.minimum(seconds or math.inf, _seconds_paid_for(world, goal, prices))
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
        agent, rate, world.queues[0], held, is_poisson=world.is_steady, starts=world.starts
    )
    by_start = np.mean(times.reshape(-1, len(world.starts)) <= limits, axis=0)
    if not settings.period:
        return float(by_start.mean())
    # A label that comes after its period, as after a weekend, misses no limit if the staff keep up.
    chance = float(by_start.max())
    return 1 if agent.role is Role.RANDOM and chance >= goal.confidence else chance


def _wages_of_dearest_period(world: WorldSummary, settings: Settings) -> float:
    """That of a run from the first start. With no periods, it is 0."""
    length = settings.period or 0
    begins = world.starts[0] + length * np.arange(settings.periods or 1)
    return max(world.wages(begin, begin + length) for begin in begins)


def _seconds_paid_for(world: WorldSummary, goal: Goal, prices: float) -> list[float]:
    """From each start, how long the money left after the prices pays wages, to a millisecond."""
    if not _counts_wages(world, goal):
        return [math.inf]

    def is_too_long(start: float, milliseconds: int) -> bool:
        return not goal.affords(prices + world.wages(start, start + milliseconds / 1000))

    return [
        (bisect_left(range(10**15), True, key=partial(is_too_long, start)) - 1) / 1000
        for start in world.starts
    ]


def _counts_wages(world: WorldSummary, goal: Goal) -> bool:
    return bool(goal.money and world.wages(0, WEEK))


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
