"""A plan and its report: its advice, its table, its commands and its JSON."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from poolstream.agents.agent import Guarantee
from poolstream.scenarios.options import Use
from poolstream.scenarios.planning.plan import SPENT, Candidate, PlanRuns
from poolstream.scenarios.report import deployment, findings, phrases
from poolstream.scenarios.report.record import Report, TextTable, strict
from poolstream.scenarios.report.reported import Reported
from poolstream.scenarios.report.reproduce import study_command
from poolstream.scenarios.report.tables import cost_columns, digits_of
from poolstream.scenarios.report.text import excess, fitted
from poolstream.scenarios.report.wording import percent, time
from poolstream.scenarios.studies.grid import is_described, storable
from poolstream.scenarios.studies.ranking import by_merit, loss_by_pick
from poolstream.sim.run import Ending

_ASSUMPTION = "A run that reaches the deadline is judged on the {labels} that it has."


class Plan(PlanRuns, Reported):
    """What `plan` found. It prints, and has a table, a verdict and figures, as a study does."""

    def __repr__(self) -> str:
        return f"<Plan of {len(self.candidates)} options, which recommends {self.recommended!r}>"

    def report(self, *, in_full: bool = False) -> Report:
        """Make its report. `in_full`, it has the whole frontier, even if that fills the screen."""
        best = self.recommended
        record = self.reference.record
        searched = f"Of {self.considered} options, {len(self.candidates)} were simulated."
        scenario = self.manifest.scenario
        given = _given(self)
        steps = {"simulate": study_command(scenario, storable(given))}
        differences = []
        if scenario == "labelling" and not best.is_useless and not is_described(storable(given)):
            steps["deploy"] = deployment.command(best, given)
            differences = deployment.differences(best)
        verdict = _verdict(self)
        shown = [*self.frontier(), *filter(None, [self.reference, self.longer_hold])]
        everything = {
            "recommended": _json(best),
            "best_exact": self.best_exact and _json(self.best_exact),
            "reference": _json(self.reference),
            "longer_hold": self.longer_hold and _json(self.longer_hold),
            "ranking": list(dict.fromkeys(own.agent for own in self.ranking.options)),
            "margin": self.ranking.margin,
            "is_useless": best.is_useless,
            "commands": steps,
            "deployment_differs": differences,
            "frontier": list(map(_json, self.frontier())),
            "considered": self.considered,
            "simulated": len(self.candidates),
            "data": record.data,
            "verdict": verdict,
        }
        report = Report(
            title="poolstream: plan",
            introduction=[*record.about, searched],
            table=_table(self, shown),
            verdict=verdict,
            steps=list(steps.items()),
            differences=differences,
            assumptions=[best.say(_ASSUMPTION), phrases.about_intervals(best)],
            versions=self.manifest.versions,
            figures=partial(_figures, self),
            as_json=partial(strict, everything),
            as_frame=partial(_frame, shown),
        )
        if in_full:
            return report
        if len(record.about) > 1 and excess(fitted(report)) > 0:
            gist = f"{record.about[0]} The report (--out) says more of the data. {searched}"
            report = replace(report, introduction=[gist])
        return fitted(report)


def in_brief(option: Candidate) -> str:
    """Name an option and its mean outcome."""
    return f"{option.title}, with {phrases.score(option)}"


def _verdict(plan: PlanRuns) -> list[str]:
    ranking = plan.ranking
    best = plan.recommended
    who = f"{best.title} ({phrases.what_it_is(best)}; {best.claim})"
    doubt = "" if best.meets_limits else ", though no option is shown to meet the limits"
    lines = [f"Recommended{doubt}: {who}. Mean {phrases.result(best)}"]
    if best.is_useless:
        lines = [f"Not recommended: the best option, {who}, {phrases.shortfall(best)}"]
    for own in plan.finalists:
        if own.has_limits and (own is best or (not own.meets_limits and own.merit > best.merit)):
            has_namesake = sum(each.agent == own.agent for each in plan.finalists) > 1
            lines.append(_limits(own, own.title if has_namesake else own.agent))
    if best.settings.period and Ending.STREAM in best.reasons and not best.meets_limits:
        lines.append("The data ran out before the last period ended; give fewer --periods.")
    lines += findings.rivals(ranking, told=ranking.alternatives.values())
    lines += findings.against_random(ranking) + findings.trades(ranking, advises=False)
    lines += findings.fewer_picks(ranking)
    longer = plan.longer_hold
    size = plan.reference.settings.pool_size
    if longer and not longer.is_useless:
        template = "If {elements} could be held for {hold} (the row with *)"
        condition = longer.say(template, hold=time(longer.settings.hold))
        if longer.on_time.all() or (longer.is_likely and not loss_by_pick(plan.finalists)):
            lines.append(findings.trade(ranking, condition, longer))
        else:  # Its outcome is no fair match.
            lines.append(f"{condition}, {_limits(longer, longer.agent)}")
    elif plan.best_exact and plan.best_exact.live_cell.world.held >= size:
        lines.append(f"A longer hold would buy little: this one spans a pool of {size}.")
    exact = ranking.alternatives.get("exactness")
    if exact and exact.is_limited:
        lines.append(phrases.cut_short(exact))
    return [*lines, *phrases.not_exact(plan.candidates), *phrases.about_the_data(best)]


def _limits(option: Candidate, name: str) -> str:
    lower, upper = option.chance_on_time
    limits = "the limits"
    if option.settings.period:
        limits += f" ({SPENT:.0%} of the periods' budgets spent)"
    least = percent(lower)
    if not option.meets_limits and least == percent(option.goal.confidence):
        least = f"{math.floor(1000 * lower) / 10:g}%"
    text = (
        f"{name} met {limits} in {option.on_time.sum():,} of {len(option.runs):,} runs,"
        f" a chance of {least} to {percent(upper)}."
    )
    if option.meets_limits:
        return text
    how = "is under" if upper < option.goal.confidence else "does not show"
    return f"{text} That {how} the {100 * option.goal.confidence:g}% asked."


def _given(plan: PlanRuns) -> dict[str, Any]:
    """The user's settings for the recommended option, without those meant for other agents."""
    best = plan.recommended
    settings = best.settings
    took = best.live_cell.entrants[0].took
    untaken = settings.meant_for(Use.AGENT, Use.LAW).keys() - took.keys()
    given = {name: value for name, value in plan.given.items() if name not in {"rule", *untaken}}
    given |= {"pool_size": settings.pool_size, "budget": settings.budget}
    if best.has_own_deadline:
        given["deadline"] = settings.deadline
    for name in ("lag", "batch", "rule"):
        if name in settings.changed() and not best.is_random:
            given[name] = getattr(settings, name)
    return given | {"agents": settings.agents} | best.asked.for_show


def _table(plan: PlanRuns, shown: list[Candidate]) -> TextTable:
    """The frontier. Its unconfirmed rows are spare, the worst first."""
    pool = plan.reference
    intervals = [option.interval() for option in shown if option.is_confirmed]
    digits = digits_of(shown, pool.headline.name, intervals)
    sizes = ["m", "q", "lag", "batch"]
    within = "in limits" if plan.recommended.goal.money else "on time"
    rows = [["agent", "rule", *sizes, phrases.score_name(pool), "95% interval", within]]
    for option in shown:
        choices = list(option.choices.values())
        if option.is_random:
            choices = ["", "", option.settings.budget, "", ""]
        name = option.agent
        if option is plan.longer_hold:
            name += "*"
        if option.has_own_deadline:
            name += "+"
        row = [
            name,
            *map(str, choices),
            digits.value(option.mean()),
            digits.span(option.interval()) if option.is_confirmed else "unconfirmed",
            "" if option is pool else percent(option.on_time.mean()),
        ]
        rows.append(row)
    for column in cost_columns(shown, ["duration", "money"]):
        if column[0] == "selected":  # There is room only for the picks that were kept.
            continue
        for row, entry in zip(rows, column, strict=True):
            row.insert(-1, entry)
    note = (
        f"m is the pool, and q the budget. Intervals are from {len(pool.runs)} fresh runs. The pool"
        " had no deadline."
    )
    if any(option.has_own_deadline for option in shown):
        note += " A + marks a deadline of its own, to save wages."
    spare = [shown.index(option) for option in by_merit(shown) if not option.is_confirmed]
    title = "The frontier of outcome, time and money (means)"
    return TextTable(title, rows[0], rows[1:], [note], words=2, spare=spare[::-1])


def _json(option: Candidate) -> dict[str, Any]:
    intervals = None
    if option.is_confirmed:  # The search's runs are biased by selection.
        intervals = {option.headline.name: option.interval(), "on_time": option.chance_on_time}
    names = [*option.runs[0].outcomes, "selected", "money", "duration"]
    return {
        "agent": option.agent,
        "exact": option.claim == Guarantee.EXACT,
        "guarantee": option.claim,
        **option.choices,
        "deadline": option.settings.deadline,
        "hold": option.live_cell.world.hold.mean,
        "runs": len(option.runs),
        "confirmed": option.is_confirmed,
        **{name: option.mean(name) for name in names},
        "on_time": option.on_time.mean(),
        "meets_limits": option.is_confirmed and option.meets_limits,
        "intervals": intervals,
    }


def _frame(shown: list[Candidate]) -> pd.DataFrame:
    ends = [option.interval()._asdict() if option.is_confirmed else {} for option in shown]
    figures = pd.DataFrame(map(_json, shown)).drop(columns="intervals")
    return pd.concat([figures, pd.DataFrame(ends)], axis=1)


def _figures(plan: PlanRuns) -> list[Any]:
    from poolstream.scenarios.report.figures import frontier

    names = {option: option.title.removeprefix(option.agent).strip() for option in plan.finalists}
    if not plan.recommended.is_useless:
        names[plan.recommended] += " (recommended)"
    names[plan.reference] = "with storage"
    if plan.longer_hold:
        names[plan.longer_hold] = "with a longer hold"
    by_cell = {plan.options.index(option): name for option, name in names.items()}
    return [frontier(plan.frame(), by_cell)]
