"""Searching for the agent, rule and settings that do best within a deadline and a budget.

The theory prunes what cannot meet the deadline. The rest race in stages, each with more runs and
a smaller field. The finalists then run on fresh seeds, so that their figures are free of the luck
that made them finalists.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from poolstream.agents import InputError, Role
from poolstream.scenarios.planning.budgets import budgets_for
from poolstream.scenarios.planning.limits import Goal
from poolstream.scenarios.planning.options import choices, shortlist, with_longer_hold
from poolstream.scenarios.planning.plan import Candidate
from poolstream.scenarios.planning.race import OnLeader, Race
from poolstream.scenarios.report.plan_report import Plan
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.cell import CellMaker
from poolstream.scenarios.studies.grid import rules_in, storable
from poolstream.scenarios.studies.lineup import require_taken, suited_to_end
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.records import Asked, Manifest
from poolstream.scenarios.studies.runner import OnProgress, Runner

_VARIED = ("agents", "rule", "pool_size", "budget", "lag", "batch", "hold", "deadline", "horizon")
_PERIODS = 5


def plan(
    scenario: Any = "labelling",
    progress: OnProgress | None = None,
    *,
    on_leader: OnLeader | None = None,
    loader: Loader | None = None,
    **given: Any,
) -> Plan:
    """Search for the best agent, rule, pool size, lag and batch within limits.

    Args:
        scenario: As for `Study`.
        progress: Called with the runs made so far, and about how many there will be.
        on_leader: Called with the best option so far, whenever that changes.
        loader: As for `Study`.
        given: A study's settings, with any of `deadline`, `budget` and `money`, and `confidence`.
            `pool_size` is the largest pool to try, and that of the pool rule shown for reference.
            `rule` may be a list. A `lag` or `batch` that is given is kept.
            `runs` is the number of confirmation runs, and the search scales with it. By default it
            is 200, or fewer if that would take over a minute.
            With `period`, the budget and the money are each period's.
            With `out`, the runs are kept in that folder, and the same call resumes.
    """
    goal = Goal.take(given)
    effort = Effort.take(given)
    effort.require_only(
        "runs", "jobs", "cluster", "currency", "margin", "out", why="this is a plan"
    )
    given = {name: value for name, value in given.items() if value is not None}
    if not (goal.money or given.get("deadline") or given.get("budget")):
        raise InputError("a plan needs a limit: give a deadline, a budget or money")
    loader = loader or Loader()
    asked = Asked(margin=effort.margin, currency=effort.currency)
    if "period" in given:
        given = {"periods": _PERIODS} | given
    entries = _Entries(CellMaker(scenario, loader), given, goal, asked)
    options = [*entries.racing, *entries.pools.values(), *entries.longer.values()]
    manifest = _manifest(scenario, given, loader, options, asked)
    cells = [option.live_cell for option in options]
    runner = Runner(manifest, cells, effort, progress, curves=False, saving=False)
    race = Race(options, runner)
    with runner.opened():
        field, runs = race.affordable(entries.racing, effort.runs)
        finalists = race.search(field, runs, on_leader)
        leader = max(finalists, key=lambda each: (each.has_guarantee, each.promise(runs)))
        reference = entries.pools[leader.rule]
        longer = entries.longer.get(leader.rule)
        race.confirm([*finalists, *filter(None, [reference, longer])], runs)
        race.reconsider(field, runs)
    return Plan(manifest, runner.done, options, field, reference, longer, entries.considered, given)


class _Entries:
    """All that a plan may simulate.

    Attributes:
        racing: The options that are worth a race, of all that were `considered`.
        pools: The stored pool, for each rule by name.
        longer: An option with a longer hold, for each rule that has one.
    """

    def __init__(self, make: CellMaker, given: dict[str, Any], goal: Goal, asked: Asked):
        usual = {"agents": "swap,quantile,paced,first", "lag": 1}
        base = suited_to_end(make.kind.options.parse(usual | given), usual | given)
        if base.period and base.deadline:
            raise InputError("each period is a deadline for its budget; give one or the other")
        if base.shared:
            raise InputError("shared has no effect, as a plan runs each agent alone")
        rules = [{"rule": rule} for rule in rules_in(given)] or [{}]
        random = make(replace(base, agents=["first"], budget=1, pool_size=1, **rules[0]))
        budgets = budgets_for(base, random, goal, fixed="budget" in given)
        base = replace(base, budget=budgets[0], pool_size=max(base.pool_size, budgets[0]))
        self.considered = 0
        self.racing: list[Candidate] = []
        self.pools: dict[str, Candidate] = {}
        self.longer: dict[str, Candidate] = {}
        if base.period:  # A larger pool would never fill.
            filled = max(int(random.world.rate * base.period / 2), base.budget)
            base = replace(base, pool_size=min(base.pool_size, filled))
        for rule in rules:
            own = replace(base, **rule)
            # With a cap, an agent that is hopeless at the largest pool is left to be pruned.
            model = make(replace(own, max_elements=1), may_drop="agents" not in given)
            require_taken(own, model.entrants, model.agents.values())
            options = list(choices(own, model, goal, budgets, fixed=set(given)))
            if self.pools:  # Random picks are the same under every rule.
                options = [choice for choice in options if choice.agent.role is not Role.RANDOM]
            self.considered += len(options)
            for settings, _, chance, is_sooner in shortlist(model.world, options, goal):
                self.racing.append(
                    Candidate(make(settings), goal, asked, chance, has_own_deadline=is_sooner)
                )
            unlimited = replace(own, agents=["pool"], batch=1, lag=1, deadline=None)
            pool = Candidate(make(unlimited), replace(goal, money=None), asked)
            self.pools[pool.rule] = pool
            if held := with_longer_hold(model.world, options, goal):
                with suppress(InputError):  # The scenario's own source may take no hold.
                    self.longer[pool.rule] = Candidate(make(held), goal, asked)
        if not self.racing:
            raise InputError("by the theory no agent meets these limits; allow more time or money")


def _manifest(
    scenario: Any, given: dict[str, Any], loader: Loader, options: list[Candidate], asked: Asked
) -> Manifest:
    """The plan as a study with a variant for each option, which `plot` and `replay` can open."""
    variants = {}
    records = []
    for number, option in enumerate(options):
        name = "m={pool_size}, q={budget}, lag={lag}, batch={batch}, {rule} ({number})".format(
            number=number, **option.choices
        )
        settings = vars(option.settings)
        variants[name] = {key: settings[key] for key in _VARIED if key in settings}
        records.append(replace(option.record, parameters={"variant": name}))
    shared = {key: value for key, value in given.items() if key not in _VARIED}
    return Manifest(
        scenario=storable(scenario),
        given=storable(shared | {"variants": variants}),
        folders=loader.searched,
        cells=records,
        effort=asked,
        is_plan=True,
    )
