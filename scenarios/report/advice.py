"""A plan in words, as a table, as JSON and as a page."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from poolstream.agents.agent import Guarantee, Role
from poolstream.scenarios.options import Use
from poolstream.scenarios.planning.plan import Candidate, Plan
from poolstream.scenarios.report import deployment
from poolstream.scenarios.report.export import write_csv
from poolstream.scenarios.report.reproduce import study_command
from poolstream.scenarios.report.tables import TextTable, what_it_is
from poolstream.scenarios.report.wording import (
    ABOUT_INTERVALS,
    difference,
    money,
    span,
    time,
    times,
    value_of,
)
from poolstream.scenarios.report.yardsticks import cut_short, score_name, shortfall, trained_model
from poolstream.scenarios.studies.grid import has_objects, storable
from poolstream.scenarios.studies.records import versions
from poolstream.scenarios.studies.store import write_whole
from poolstream.sim import Words
from poolstream.sim.study import summary
from poolstream.sim.study.summary import Unit, chance


def as_json(plan: Plan) -> dict[str, Any]:
    exact = plan.best_exact
    return {
        "recommended": _json(plan.recommended, plan.money),
        "best_exact": exact and _json(exact, plan.money),
        "reference": _json(plan.reference, None),
        "longer_hold": plan.longer_hold and _json(plan.longer_hold, plan.money),
        "is_useless": bool(_shortfall(plan, plan.recommended)),
        "commands": next_steps(plan),
        "deployment_differs": differences(plan),
        "frontier": [_json(candidate, plan.money) for candidate in plan.frontier()],
        "considered": plan.considered,
        "simulated": len(plan.candidates),
        "data": dict(_facts(plan)),
        "verdict": advice(plan),
    }


def _json(candidate: Candidate, money: float | None) -> dict[str, Any]:
    """Intervals come from fresh runs only: the search's are biased by selection."""
    outcome = candidate.outcome
    names = [*candidate.runs[0].outcomes, "selected", "money", "duration"]
    intervals = {
        outcome.name: summary.as_json(outcome.estimate(candidate.values(outcome.name))[1]),
        "on_time": summary.as_json(chance(candidate.within(money))),
    }
    return {
        "agent": candidate.agent,
        "exact": candidate.claim == Guarantee.EXACT,
        "guarantee": candidate.claim,
        **candidate.choices(),
        "runs": len(candidate.runs),
        "confirmed": bool(candidate.fresh),
        **{name: float(candidate.values(name).mean()) for name in names},
        "on_time": float(candidate.within(money).mean()),
        "intervals": intervals if candidate.fresh else None,
    }


def introduction(plan: Plan) -> list[str]:
    scenario = plan.reference.cell.scenario
    lines = list(scenario.about)
    reasons = dict.fromkeys(why for c in plan.candidates for why in c.cell.caveats(c.agent))
    if why := scenario.drift or _words(plan)("; ".join(reasons)):
        lines.append(f"Exactness is not promised here: {why}.")
    return [*lines, f"Of {plan.considered} options, {len(plan.candidates)} were simulated."]


def advice(plan: Plan) -> list[str]:
    """The option to take, and then why."""
    best, exact = plan.recommended, plan.best_exact
    lines = [f"Recommended: {_pitch(plan, best)}"]
    if fails := _shortfall(plan, best):
        lines = [f"Not recommended: the best option, {best.agent} {_flags(best)}, {fails}"]
    lines += trained_model(_facts(plan), best.outcome)
    if best.within(plan.money).mean() < plan.confidence:
        lines.append(f"No option met the limits in {plan.confidence:.0%} of runs; it came closest.")
    if exact is not None and exact is not best:
        if fails := _shortfall(plan, exact):
            lines.append(f"The best option that follows the pool rule, {exact.agent}, {fails}")
        else:
            lines.append(f"If you need the pool rule's law, take {_pitch(plan, exact)}")
    if exact is not None and exact.is_limited:
        lines.append(cut_short(exact.agent, exact.claim, exact.runs))
    rival = exact if exact not in (None, best) else next(iter(plan.finalists[1:]), None)
    if rival is not None:
        lines.append(_versus(best, rival, rival.agent))
    size = plan.reference.cell.settings.pool_size
    lines.append(_versus(exact or best, plan.reference, f"the stored pool of {size}"))
    if (longer := plan.longer_hold) is not None and not _shortfall(plan, longer):
        held = _words(plan)(f"If elements could be held for {time(longer.cell.settings.hold)}")
        lines.append(f"{held}: {_pitch(plan, longer)}")
        lines.append(_versus(longer, best, "the best option, with that hold"))
    elif exact is not None and exact.cell.stage.held >= size:
        lines.append(f"A longer hold would buy little: this one spans a pool of {size}.")
    return lines


def _words(plan: Plan) -> Words:
    return type(plan.reference.cell.scenario).words


def next_steps(plan: Plan) -> dict[str, str]:
    """How to simulate the recommended option, and for labelling how to deploy it."""
    given = _given(plan)
    is_python = has_objects([plan.scenario, given])
    simulate = study_command(storable(plan.scenario), storable(given), has_objects=is_python)
    if not _is_deployable(plan):
        return {"simulate": simulate}
    return {"simulate": simulate, "deploy": deployment.command(plan.recommended, given)}


def differences(plan: Plan) -> list[str]:
    """How the job that `next_steps` deploys differs from the simulated one."""
    return deployment.differences(plan.recommended) if _is_deployable(plan) else []


def _is_deployable(plan: Plan) -> bool:
    is_python = has_objects([plan.scenario, _given(plan)])
    return plan.scenario == "labelling" and not is_python and not _shortfall(plan, plan.recommended)


def _given(plan: Plan) -> dict[str, Any]:
    """The user's settings for the recommended option, without those meant for other agents."""
    cell = plan.recommended.cell
    untaken = cell.settings.meant_for(Use.AGENT, Use.LAW).keys() - cell.entrants[0].took.keys()
    given = {key: value for key, value in plan.given.items() if key not in {"rule", *untaken}}
    given |= _chosen(plan.recommended)
    given["agents"] = cell.settings.agents
    if plan.currency != "$":
        given["currency"] = plan.currency
    return given


def _facts(plan: Plan) -> Mapping[str, Any]:
    return plan.reference.cell.scenario.facts


def _shortfall(plan: Plan, candidate: Candidate) -> str | None:
    return shortfall(_facts(plan), candidate.outcome, candidate.runs)


def _chosen(candidate: Candidate) -> dict[str, Any]:
    """The options that set a candidate apart, without those that are at their defaults."""
    s = candidate.cell.settings
    chosen = {"pool_size": s.pool_size, "budget": s.budget}
    if _is_random(candidate):
        return chosen
    rule = getattr(s, "rule", None)
    timing = {key: getattr(s, key) for key in ("lag", "batch") if key in s.changed()}
    return chosen | timing | ({} if rule is None else {"rule": rule})


def _is_random(candidate: Candidate) -> bool:
    return candidate.cell.agents[candidate.agent].role is Role.RANDOM


def _flags(candidate: Candidate) -> str:
    s = candidate.cell.settings
    if _is_random(candidate):
        return f"-q {s.budget}"
    timing = (f" --{key} {n}" for key in ("lag", "batch") if (n := getattr(s, key)) > 1)
    return f"-q {s.budget} -m {s.pool_size}{''.join(timing)}, rule {candidate.rule}"


def in_brief(candidate: Candidate) -> str:
    outcome = candidate.outcome
    mean = value_of(outcome.unit, candidate.values(outcome.name).mean())
    name = score_name(candidate.cell.scenario.facts, outcome)
    return f"{candidate.agent} {_flags(candidate)}, with {name} {mean}"


def _pitch(plan: Plan, candidate: Candidate) -> str:
    outcome, agent = candidate.outcome, candidate.cell.agents[candidate.agent]
    what = _words(plan)(what_it_is(candidate.agent, agent.role))
    mean = value_of(outcome.unit, candidate.values(outcome.name).mean())
    lower, upper = chance(candidate.within(plan.money))
    has_limits = plan.money or candidate.cell.settings.deadline
    odds = f"; its chance of meeting the limits is {lower:.0%} to {upper:.0%}" if has_limits else ""
    return (
        f"{candidate.agent} {_flags(candidate)} ({what}; {candidate.claim})."
        f" Mean {score_name(_facts(plan), outcome)} {mean}"
        f" in {time(candidate.values('duration').mean())}{odds}."
    )


def _versus(first: Candidate, second: Candidate, other: str) -> str:
    outcome = first.outcome
    gain = outcome.gain(first.values(outcome.name), second.values(outcome.name))
    clear = "clear" if gain.interval.lower > 0 or gain.interval.upper < 0 else "not yet clear"
    return f"Gain of {first.agent} over {other}: {difference(outcome.unit, gain)} ({clear})."


def frontier_table(plan: Plan) -> TextTable:
    outcome, rows = plan.reference.outcome, []
    shown = [c for c in (*plan.frontier(), plan.reference, plan.longer_hold) if c is not None]
    for c, took in zip(shown, times([c.values("duration").mean() for c in shown]), strict=True):
        s, values = c.cell.settings, c.values(outcome.name)
        sizes = [c.rule, s.pool_size, s.budget, s.lag, s.batch]
        rows.append(
            [
                c.agent + ("*" if c is plan.longer_hold else ""),
                *map(str, ["", "", s.budget, "", ""] if _is_random(c) else sizes),
                value_of(outcome.unit, values.mean()),
                span(outcome.unit, outcome.estimate(values)[1]) if c.fresh else "unconfirmed",
                took,
                money(c.values("money").mean(), plan.currency),
                "" if c is plan.reference else f"{c.within(plan.money).mean():.0%}",
            ]
        )
    name = score_name(_facts(plan), outcome)
    columns = ["agent", "rule", "m", "q", "lag", "batch", name, "95% interval"]
    note = (
        f"m is the pool, and q the budget. Rows with an interval come from"
        f" {len(plan.reference.runs)} fresh runs. The others come from the search, and may owe"
        " their place to luck. The pool needs storage, and was given no deadline."
    )
    held = ["* With a longer hold."] if plan.longer_hold else []
    title = "The frontier of outcome, time and money (means)"
    return TextTable(title, [*columns, "time", "money", "on time"], rows, [note, *held], words=2)


def export_plan(plan: Plan, folder: Path, command: str) -> None:
    from poolstream.scenarios.report.figures import Picture, without_lucky_runs
    from poolstream.scenarios.report.page import render
    from poolstream.sim.plots import frontier

    runs = plan.frame()
    write_csv(runs, folder / "runs.csv")
    shown = without_lucky_runs(runs)
    outcome = plan.reference.outcome
    shown.attrs = {
        "shares": [outcome.name] if outcome.unit is Unit.SHARE else [],
        "lower_is_better": [] if outcome.higher_is_better else [outcome.name],
    }
    names = {plan.cells.index(c): _flags(c) for c in plan.finalists}
    if not _shortfall(plan, plan.recommended):
        names[plan.cells.index(plan.recommended)] += " (recommended)"
    names[plan.cells.index(plan.reference)] = "with storage"
    if plan.longer_hold is not None:
        names[plan.cells.index(plan.longer_hold)] = (
            f"with a hold of {time(plan.longer_hold.cell.settings.hold)}"
        )
    draw = partial(frontier, shown, outcome.name, names=names)
    take, *why = advice(plan)
    page = render(
        [Picture("frontier", "Every option that was simulated", draw)],
        [],
        title="poolstream: plan",
        introduction=introduction(plan),
        context=introduction(plan)[:1],
        recommendation=take,
        summary=[],
        findings=why,
        steps=next_steps(plan),
        differences=differences(plan),
        overview=frontier_table(plan),
        verdicts=[],
        details=[],
        assumptions=[
            _words(plan)("A run that reaches the deadline is judged on the labels that it has."),
            ABOUT_INTERVALS,
        ],
        command=command,
        versions=versions(),
    )
    write_whole(folder / "report.html", page)
