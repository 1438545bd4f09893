"""A plan's report: its advice, its table, its commands and its JSON."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from poolstream.agents.agent import Guarantee, Role
from poolstream.scenarios.options import Use
from poolstream.scenarios.planning.plan import Candidate, PlanRuns
from poolstream.scenarios.report import deployment, findings, phrases
from poolstream.scenarios.report.record import Conclusion, Report, TextTable
from poolstream.scenarios.report.reproduce import study_command
from poolstream.scenarios.report.text import spare_lines
from poolstream.scenarios.report.wording import about_intervals, digits_for, time, times
from poolstream.scenarios.studies.grid import is_described, storable
from poolstream.scenarios.studies.ranking import by_merit
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import as_json


def plan_report(plan: PlanRuns, *, in_full: bool = False) -> Report:
    """Make the report. Unless `in_full`, unconfirmed rows are left out as far as a screen needs."""
    best = plan.recommended
    record = plan.reference.record
    introduction = [
        *plan.reference.cell.scenario.about,
        *phrases.not_exact(plan.candidates),
        f"Of {plan.considered} options, {len(plan.candidates)} were simulated.",
    ]
    scenario = plan.manifest.scenario
    given = _given(plan)
    steps = {"simulate": study_command(scenario, storable(given))}
    differences = []
    if scenario == "labelling" and not best.is_useless and not is_described(storable(given)):
        steps["deploy"] = deployment.command(best, given)
        differences = deployment.differences(best)
    conclusion = _conclusion(plan)

    def everything() -> dict[str, Any]:
        return {
            "recommended": _json(best),
            "best_exact": _json(plan.best_exact),
            "reference": _json(plan.reference),
            "longer_hold": _json(plan.longer_hold),
            "ranking": list(dict.fromkeys(own.agent for own in plan.ranking.options)),
            "margin": plan.ranking.margin,
            "is_useless": best.is_useless,
            "commands": steps,
            "deployment_differs": differences,
            "frontier": [_json(candidate) for candidate in plan.frontier()],
            "considered": plan.considered,
            "simulated": len(plan.candidates),
            "data": record.data,
            "verdict": conclusion.sentences,
        }

    deadline = "A run that reaches the deadline is judged on the {labels} that it has."
    report = Report(
        title="poolstream: plan",
        context=introduction[:1],
        introduction=introduction if in_full else [" ".join(introduction)],
        table=_table(plan),
        conclusion=conclusion,
        steps=list(steps.items()),
        differences=differences,
        assumptions=[record.words.format(deadline), about_intervals(best.confidence)],
        versions=plan.manifest.versions,
        figures=partial(_figures, plan),
        as_json=everything,
        as_frame=partial(_frame, plan),
    )
    if in_full or (spare := spare_lines(report)) >= 0:
        return report
    return replace(report, table=_table(plan, left_out=-spare))


def in_brief(option: Candidate) -> str:
    """Name an option and its mean outcome."""
    return f"{option.title}, with {phrases.score_name(option)} {phrases.mean(option)}"


def _conclusion(plan: PlanRuns) -> Conclusion:
    ranking = plan.ranking
    best = plan.recommended
    who = f"{best.title} ({phrases.what_it_is(best)}; {best.claim})"
    if best.is_useless:
        recommendation = f"Not recommended: the best option, {who}, {phrases.shortfall(best)}"
    else:
        doubt = "" if best.meets_limits else ", though no option is shown to meet the limits"
        recommendation = f"Recommended{doubt}: {who}. Mean {phrases.result(best)}."
    limits = [
        _limits(own)
        for own in plan.finalists
        if own.has_limits and (own is best or (not own.meets_limits and own.merit > best.merit))
    ]
    trades = findings.trades(ranking)
    remarks = phrases.trained_model(best) + phrases.small_table(best)
    exact = plan.best_exact
    if exact and exact.is_limited:
        remarks.append(phrases.cut_short(exact))
    longer = plan.longer_hold
    size = plan.reference.cell.settings.pool_size
    if longer and not longer.is_useless:
        elements = longer.record.words.format("{elements}")
        condition = f"If {elements} could be held for {time(longer.cell.settings.hold)}"
        trades.append(findings.trade(ranking, condition, longer))
    elif exact and exact.cell.world.held >= size:
        trades.append(f"A longer hold would buy little: this one spans a pool of {size}.")
    told = findings.alternatives(ranking).values()
    why = limits + findings.rivals(ranking, told) + findings.against_random(ranking)
    return Conclusion(recommendation, why, trades=trades, remarks=remarks)


def _limits(option: Candidate) -> str:
    lower, upper = option.chance_on_time
    wanted = f"the {100 * option.goal.confidence:g}% that is asked"
    text = (
        f"{option.agent} met the limits in {option.on_time.sum():,} of {len(option.runs):,} runs,"
        f" a chance of {lower:.0%} to {upper:.0%}."
    )
    if option.meets_limits:
        return text
    if upper < option.goal.confidence:
        return f"{text} That is under {wanted}."
    return f"{text} That does not show {wanted}; more --runs would tell."


def _given(plan: PlanRuns) -> dict[str, Any]:
    """The user's settings for the recommended option, without those meant for other agents."""
    best = plan.recommended
    settings = best.cell.settings
    untaken = settings.meant_for(Use.AGENT, Use.LAW).keys() - best.cell.entrants[0].took.keys()
    given = {name: value for name, value in plan.given.items() if name not in {"rule", *untaken}}
    given |= {"pool_size": settings.pool_size, "budget": settings.budget}
    if best.traits.role is not Role.RANDOM:
        for name in ("lag", "batch"):
            if name in settings.changed():
                given[name] = getattr(settings, name)
        if (rule := getattr(settings, "rule", None)) is not None:
            given["rule"] = rule
    given["agents"] = settings.agents
    if plan.manifest.effort.margin:
        given["margin"] = plan.manifest.effort.margin
    if plan.manifest.effort.currency != "$":
        given["currency"] = plan.manifest.effort.currency
    return given


def _shown(plan: PlanRuns) -> list[Candidate]:
    return [*plan.frontier(), *filter(None, [plan.reference, plan.longer_hold])]


def _frame(plan: PlanRuns) -> pd.DataFrame:
    rows = []
    for option in _shown(plan):
        row = _json(option) or {}
        del row["intervals"]
        rows.append((option.interval()._asdict() if option.is_confirmed else {}) | row)
    frame = pd.DataFrame(rows)
    return frame[[*row, *frame.columns.difference(list(row))]]


def _table(plan: PlanRuns, left_out: int = 0) -> TextTable:
    """The frontier, with so many of its worst unconfirmed rows `left_out`."""
    shown = _shown(plan)
    unconfirmed = by_merit(option for option in shown if not option.is_confirmed)
    hidden = unconfirmed[::-1][:left_out]
    shown = [option for option in shown if option not in hidden]
    runs = len(plan.reference.runs)
    notes = [f"m is the pool, and q the budget. Intervals are from {runs} fresh runs."]
    if len(hidden) < len(unconfirmed):
        notes.append("Other rows may owe their place to luck.")
    notes.append("The pool needs storage, and had no deadline.")
    if plan.longer_hold:
        notes.append("* With a longer hold.")
    if hidden:
        notes.append(f"--json has {counted(len(hidden), 'more row')}.")
    durations = times([option.mean("duration") for option in shown])
    means = [option.mean() for option in shown]
    intervals = [option.interval() for option in shown if option.is_confirmed]
    digits = digits_for(
        plan.reference.headline.unit, means, intervals, plan.reference.asked.currency
    )
    rows = []
    for option, duration in zip(shown, durations, strict=True):
        settings = option.cell.settings
        sizes = [option.rule, settings.pool_size, settings.budget, settings.lag, settings.batch]
        if option.traits.role is Role.RANDOM:
            sizes = ["", "", settings.budget, "", ""]
        row = [
            f"{option.agent}*" if option is plan.longer_hold else option.agent,
            *map(str, sizes),
            digits.value(option.mean()),
            phrases.score_interval(option, digits) if option.is_confirmed else "unconfirmed",
            duration,
            phrases.mean(option, "money"),
            "" if option is plan.reference else f"{option.on_time.mean():.0%}",
        ]
        rows.append(row)
    columns = ["agent", "rule", "m", "q", "lag", "batch", phrases.score_name(plan.reference)]
    columns += ["95% interval", "time", "money", "on time"]
    title = "The frontier of outcome, time and money (means)"
    return TextTable(title, columns, rows, [" ".join(notes)], words=2)


def _json(option: Candidate | None) -> dict[str, Any] | None:
    if not option:
        return None
    intervals = None
    if option.is_confirmed:  # The search's runs are biased by selection.
        intervals = {
            option.headline.name: as_json(option.interval()),
            "on_time": as_json(option.chance_on_time),
        }
    names = [*option.runs[0].outcomes, "selected", "money", "duration"]
    return {
        "agent": option.agent,
        "exact": option.claim == Guarantee.EXACT,
        "guarantee": option.claim,
        **option.choices(),
        "runs": len(option.runs),
        "confirmed": option.is_confirmed,
        **{name: option.mean(name) for name in names},
        "on_time": float(option.on_time.mean()),
        "meets_limits": option.is_confirmed and option.meets_limits,
        "intervals": intervals,
    }


def _figures(plan: PlanRuns) -> list[Any]:
    from poolstream.scenarios.report.figures import frontier

    names = {option: option.title.removeprefix(option.agent).strip() for option in plan.finalists}
    if not plan.recommended.is_useless:
        names[plan.recommended] += " (recommended)"
    names[plan.reference] = "with storage"
    if plan.longer_hold:
        names[plan.longer_hold] = f"with a hold of {time(plan.longer_hold.cell.settings.hold)}"
    numbered = {plan.options.index(option): name for option, name in names.items()}
    return [frontier(plan, "Every option that was simulated", numbered)]
