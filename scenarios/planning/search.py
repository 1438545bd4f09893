"""Searching for the agent, rule and settings that do best within a deadline and a budget.

The theory prunes what cannot meet the deadline. The rest race in stages, each with more runs and
a smaller field. The finalists then run on fresh seeds, so that their figures are free of the luck
that made them finalists.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from poolstream.agents.agent import Role
from poolstream.agents.errors import InputError
from poolstream.scenarios.planning.options import (
    Goal,
    budgets_for,
    choices,
    field,
    with_longer_hold,
)
from poolstream.scenarios.planning.plan import Candidate, Plan
from poolstream.scenarios.planning.race import Race
from poolstream.scenarios.settings import Effort, Settings
from poolstream.scenarios.studies.cell import Cell, CellMaker, replicate
from poolstream.scenarios.studies.grid import has_objects, rules_in, storable
from poolstream.scenarios.studies.lineup import require_taken
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.records import CellRecord, Manifest
from poolstream.scenarios.studies.store import Store
from poolstream.scenarios.studies.study import OnProgress
from poolstream.sim.study.workers import Workers

_VARIED = ("agents", "rule", "pool_size", "budget", "lag", "batch", "hold", "deadline")


def plan(
    scenario: Any = "labelling",
    progress: OnProgress | None = None,
    *,
    on_leader: Callable[[Candidate], None] | None = None,
    loader: Loader | None = None,
    **given: Any,
) -> Plan:
    """Search for the best agent, rule, pool size, lag and batch within limits.

    Args:
        scenario: As for `Study`.
        progress: Called with the number of runs made so far.
        on_leader: Called with the best option so far, whenever that changes.
        loader: As for `Study`.
        given: A study's settings, with any of `deadline`, `budget` and `money`, and `confidence`.
            `pool_size` is the largest pool to try, and that of the pool rule shown for reference.
            `rule` may be a list. A `lag` or `batch` that is given is kept.
            `runs` is the number of confirmation runs, and the search scales with it. By default it
            is 200, or fewer if that would take over five minutes.
            With `out`, the runs are kept in that folder, and the same call resumes.
    """
    goal, effort = Goal.take(given), Effort.take(given)
    effort.require_only("runs", "jobs", "cluster", "currency", "out", why="this is a plan")
    given = {key: value for key, value in given.items() if value is not None}
    if not (goal.money or given.get("deadline") or given.get("budget")):
        raise InputError("a plan needs a limit: give a deadline, a budget or money")
    loader = loader or Loader()
    make = CellMaker(scenario, loader)
    base = make.kind.options.parse({"agents": "swap,quantile,first"} | given)
    base = replace(base, lag=base.lag if "lag" in given else 1)
    if base.period is not None:
        raise InputError("plan one period, with its length as the deadline")
    if base.shared:
        raise InputError("shared has no effect, as a plan runs each agent alone")
    one_rule = {"rule": rules[0]} if (rules := rules_in(given)) else {}
    sample = make(replace(base, agents=["first"], budget=1, pool_size=1, **one_rule))
    budgets = budgets_for(base, sample.stage, goal, fixed="budget" in given)
    base = replace(base, budget=max(budgets), pool_size=max(base.pool_size, max(budgets)))
    racing, considered = list[Candidate](), 0
    references, longer = dict[Any, Candidate](), dict[Any, Candidate]()
    for own, model in _models(make, base, given):
        options = list(choices(own, model, budgets, {"lag", "batch"} & given.keys()))
        if references:  # Random picks are the same under every rule.
            options = [choice for choice in options if choice.agent.role is not Role.RANDOM]
        considered += len(options)
        racing += [Candidate(make(settings)) for settings in field(model, options, goal)]
        stored = Candidate(make(replace(own, agents=["pool"], batch=1, lag=1, deadline=None)))
        references[stored.rule] = stored
        if held := with_longer_hold(model, options, goal):
            with suppress(InputError):  # The scenario's own source may take no hold.
                longer[stored.rule] = Candidate(make(held))
    if not racing:
        raise InputError("by the theory no agent meets these limits; allow more time or money")
    cells = [*racing, *references.values(), *longer.values()]
    work = partial(replicate, [candidate.cell for candidate in cells], curves=False)
    folder = Path(effort.out) if effort.out else None
    with (
        Workers(work, effort.jobs, effort.cluster) as workers,
        Store(folder, _manifest(scenario, given, loader, cells)) as store,
    ):
        if store.manifest.is_earlier:  # Its advice must hold for what this release would deploy.
            store.check(workers.each)
        race = Race(cells, goal, workers, store, progress, on_leader)
        racing, runs = (racing, effort.runs) if effort.runs else race.affordable(racing)
        finalists = race.search(racing, runs)
        leader = max(
            finalists, key=lambda c: (c.follows_pool, c.merit(goal.money, goal.confidence))
        )
        reference, held_longer = references[leader.rule], longer.get(leader.rule)
        race.confirm([*finalists, reference, *filter(None, [held_longer])], runs)
    return Plan(
        racing, reference, held_longer, cells, considered, goal, scenario, given, effort.currency
    )


def _models(
    make: CellMaker, base: Settings, given: dict[str, Any]
) -> Iterator[tuple[Settings, Cell]]:
    """For each rule its settings, and a cell of all agents at the largest sizes."""

    def model(**changes: Any) -> tuple[Settings, Cell]:
        own = replace(base, **changes)
        # With a cap, an agent that is hopeless at the largest pool is left for pruning to judge.
        cell = make(replace(own, max_elements=1), may_drop="agents" not in given)
        require_taken(own, cell.entrants)
        return own, cell

    rules = rules_in(given)
    yield from (model(rule=rule) for rule in rules) if rules else [model()]
    for rule in () if rules else make.kind.other_rules:
        try:
            yield model(rule=rule)
        except InputError:  # The user did not ask for it, and it does not suit their model.
            continue


def _manifest(
    scenario: Any, given: dict[str, Any], loader: Loader, cells: list[Candidate]
) -> Manifest:
    """The plan as a study with a variant for each option, which `plot` and `replay` can open."""
    variants, records = {}, list[CellRecord]()
    for candidate in cells:
        s = candidate.cell.settings
        name = f"m={s.pool_size}, q={s.budget}, lag={s.lag}, batch={s.batch}, {candidate.rule}"
        name += f" ({len(records)})"
        variants[name] = {key: getattr(s, key) for key in _VARIED if hasattr(s, key)}
        records.append(candidate.cell.describe({"variant": name}))
    given = {key: value for key, value in given.items() if key not in _VARIED} | {
        "variants": variants
    }
    objects = has_objects([scenario, given])
    return Manifest(
        storable(scenario), storable(given), loader.searched, objects, records, is_plan=True
    )
