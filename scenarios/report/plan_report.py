"""A plan's report: its advice, its table, its commands and its JSON."""

from functools import partial
from typing import Any

from poolstream.agents.agent import Guarantee, Role
from poolstream.scenarios.options import Use
from poolstream.scenarios.planning.plan import Candidate, PlanRuns
from poolstream.scenarios.report import deployment, phrases
from poolstream.scenarios.report.record import Report, TextTable
from poolstream.scenarios.report.reproduce import study_command
from poolstream.scenarios.report.wording import ABOUT_INTERVALS, difference, money, time, times
from poolstream.scenarios.studies.grid import is_described, storable
from poolstream.sim.study.summary import as_json, chance


def plan_report(plan: PlanRuns) -> Report:
    """Make the report."""
    best = plan.recommended
    record = plan.reference.record
    introduction = [
        *plan.reference.cell.scenario.about,
        *phrases.not_exact(plan.candidates),
        f"Of {plan.considered} options, {len(plan.candidates)} were simulated.",
    ]
    fails = phrases.shortfall(best)
    recommendation = f"Recommended: {_pitch(best)}"
    if fails:
        recommendation = f"Not recommended: the best option, {best.agent} {_flags(best)}, {fails}"
    scenario = plan.manifest.scenario
    given = _given(plan)
    steps = {"simulate": study_command(scenario, storable(given))}
    differences = []
    if scenario == "labelling" and not fails and not is_described(storable(given)):
        steps["deploy"] = deployment.command(best, given)
        differences = deployment.differences(best)
    findings = _findings(plan)

    def everything() -> dict[str, Any]:
        return {
            "recommended": _json(best),
            "best_exact": _json(plan.best_exact),
            "reference": _json(plan.reference),
            "longer_hold": _json(plan.longer_hold),
            "is_useless": bool(fails),
            "commands": steps,
            "deployment_differs": differences,
            "frontier": [_json(candidate) for candidate in plan.frontier()],
            "considered": plan.considered,
            "simulated": len(plan.candidates),
            "data": record.data,
            "verdict": [recommendation, *findings],
        }

    deadline = "A run that reaches the deadline is judged on the {labels} that it has."
    return Report(
        title="poolstream: plan",
        context=introduction[:1],
        introduction=introduction,
        table=_table(plan),
        recommendation=recommendation,
        findings=findings,
        steps=list(steps.items()),
        differences=differences,
        assumptions=[record.words.format(deadline), ABOUT_INTERVALS],
        versions=plan.manifest.versions,
        figures=partial(_figures, plan),
        as_json=everything,
    )


def in_brief(option: Candidate) -> str:
    """Name an option and its mean outcome."""
    score = f"{phrases.score_name(option)} {phrases.score(option)}"
    return f"{option.agent} {_flags(option)}, with {score}"


def _findings(plan: PlanRuns) -> list[str]:
    best, *others = plan.finalists
    exact = plan.best_exact
    lines = phrases.trained_model(best)
    confidence = best.goal.confidence
    if best.on_time.mean() < confidence:
        lines.append(f"No option met the limits in {confidence:.0%} of runs; it came closest.")
    if exact and exact is not best:
        others = [exact]
        if fails := phrases.shortfall(exact):
            lines.append(f"The best option that follows the pool rule, {exact.agent}, {fails}")
        else:
            lines.append(f"If you need the pool rule's law, take {_pitch(exact)}")
    if exact and exact.is_limited:
        lines.append(phrases.cut_short(exact))
    if others:
        lines.append(_versus(best, others[0], others[0].agent))
    size = plan.reference.cell.settings.pool_size
    lines.append(_versus(exact or best, plan.reference, f"the stored pool of {size}"))
    longer = plan.longer_hold
    if longer and not phrases.shortfall(longer):
        elements = longer.record.words.format("{elements}")
        hold = time(longer.cell.settings.hold)
        lines.append(f"If {elements} could be held for {hold}: {_pitch(longer)}")
        lines.append(_versus(longer, best, "the best option, with that hold"))
    elif exact and exact.cell.world.held >= size:
        lines.append(f"A longer hold would buy little: this one spans a pool of {size}.")
    return lines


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
    if plan.manifest.effort.currency != "$":
        given["currency"] = plan.manifest.effort.currency
    return given


def _flags(option: Candidate) -> str:
    settings = option.cell.settings
    text = f"-q {settings.budget}"
    if option.traits.role is Role.RANDOM:
        return text
    text += f" -m {settings.pool_size}"
    if settings.lag > 1:
        text += f" --lag {settings.lag}"
    if settings.batch > 1:
        text += f" --batch {settings.batch}"
    return f"{text}, rule {option.rule}"


def _pitch(option: Candidate) -> str:
    text = (
        f"{option.agent} {_flags(option)} ({phrases.what_it_is(option)}; {option.claim})."
        f" Mean {phrases.result(option)}"
    )
    if option.goal.money or option.cell.settings.deadline:
        lower, upper = chance(option.on_time)
        text += f"; its chance of meeting the limits is {lower:.0%} to {upper:.0%}"
    return f"{text}."


def _versus(first: Candidate, second: Candidate, name: str) -> str:
    gain = first.gain_over(second)
    clear = "not yet clear" if gain.interval.lower <= 0 <= gain.interval.upper else "clear"
    return f"Gain of {first.agent} over {name}: {difference(first.headline.unit, gain)} ({clear})."


def _table(plan: PlanRuns) -> TextTable:
    shown = [*plan.frontier(), plan.reference]
    notes = [
        "m is the pool, and q the budget. Rows with an interval come from"
        f" {len(plan.reference.runs)} fresh runs. The others come from the search, and may owe"
        " their place to luck. The pool needs storage, and was given no deadline."
    ]
    if plan.longer_hold:
        shown.append(plan.longer_hold)
        notes.append("* With a longer hold.")
    durations = times([option.mean("duration") for option in shown])
    rows = []
    for option, duration in zip(shown, durations, strict=True):
        settings = option.cell.settings
        sizes = [option.rule, settings.pool_size, settings.budget, settings.lag, settings.batch]
        if option.traits.role is Role.RANDOM:
            sizes = ["", "", settings.budget, "", ""]
        row = [
            f"{option.agent}*" if option is plan.longer_hold else option.agent,
            *map(str, sizes),
            phrases.score(option),
            phrases.score_interval(option) if option.is_confirmed else "unconfirmed",
            duration,
            money(option.mean("money"), plan.manifest.effort.currency),
            "" if option is plan.reference else f"{option.on_time.mean():.0%}",
        ]
        rows.append(row)
    columns = ["agent", "rule", "m", "q", "lag", "batch", phrases.score_name(plan.reference)]
    columns += ["95% interval", "time", "money", "on time"]
    title = "The frontier of outcome, time and money (means)"
    return TextTable(title, columns, rows, notes, words=2)


def _json(option: Candidate | None) -> dict[str, Any] | None:
    if not option:
        return None
    intervals = None
    if option.is_confirmed:  # The search's runs are biased by selection.
        _, interval = option.headline.estimate(option.values())
        intervals = {
            option.headline.name: as_json(interval),
            "on_time": as_json(chance(option.on_time)),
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
        "intervals": intervals,
    }


def _figures(plan: PlanRuns) -> list[Any]:
    from poolstream.scenarios.report.figures import frontier

    names = {option: _flags(option) for option in plan.finalists}
    if not phrases.shortfall(plan.recommended):
        names[plan.recommended] += " (recommended)"
    names[plan.reference] = "with storage"
    if plan.longer_hold:
        names[plan.longer_hold] = f"with a hold of {time(plan.longer_hold.cell.settings.hold)}"
    numbered = {plan.options.index(option): name for option, name in names.items()}
    return [frontier(plan, "Every option that was simulated", numbered)]
