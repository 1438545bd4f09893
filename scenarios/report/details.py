"""Every figure of one agent, as a table."""

from collections.abc import Iterator

from poolstream.scenarios.report.phrases import settings_taken, with_levels
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.tables import digits_of
from poolstream.scenarios.report.wording import Digits, number, value_of
from poolstream.scenarios.studies.runs import AgentRuns, mean_by_key
from poolstream.scenarios.values import counted
from poolstream.sim import Fate
from poolstream.sim.study.summary import TITLES, Metric

_LOSSES = {fate.name.lower(): fate.value for fate in Fate} | {"departed": "left unselected"}
_EXTRAS = {
    "without_model": "{count} {picks} a run were random, made while there was no model.",
    "laps": "The stream went round the table {count} times a run.",
}


def agent_table(own: AgentRuns) -> TextTable:
    """Make a table with a row for each outcome and each cost."""
    traits = ", ".join([own.claim, *settings_taken(own).values()])
    title = f"{own.agent} ({traits}){with_levels(own.cell.levels)}, {counted(len(own.runs), 'run')}"
    columns = ["", "mean", "theory", "5-95% of runs", "95% interval"]
    rows = [_row(own, metric) for metric in own.metrics.values()]
    return TextTable(title, columns, rows, list(_notes(own)))


def _row(own: AgentRuns, metric: Metric) -> list[str]:
    """The mean of a cost with no upper bound has no interval, so its median's is given."""
    name = metric.name
    is_outcome = metric in own.outcomes
    title = name
    if not is_outcome:
        title = own.say(TITLES.get(name, name))
    elif name != "positives_found" and own.record.data.get("scores_new_copy"):
        title += " (new copy)"
    figures = own.summary(name)
    digits = digits_of([own], name, [(figures.p5, figures.p95)])
    row = [title, digits.value(figures.mean), _theory(own, name, digits)]
    if figures.min == figures.max and not is_outcome:
        return [*row, "every run", ""]
    estimand = "median" if "median" in figures.intervals else "mean"
    interval = digits.span(figures.intervals[estimand])
    return [*row, digits.span((figures.p5, figures.p95)), f"{estimand}: {interval}"]


def _theory(own: AgentRuns, name: str, digits: Digits) -> str:
    theory = own.theory
    seconds = own.traits.seconds
    if theory and name == "selected":
        return number(theory.selected)
    if theory and name == "observed":
        return f"{theory.kind} {number(theory.observed)}".removeprefix("exactly ")
    if theory and seconds and name == "duration":
        least, most = seconds
        return digits.value(least) if least == most else digits.span(seconds)
    return ""


def _notes(own: AgentRuns) -> Iterator[str]:
    extras = mean_by_key(run.extras() for run in own.runs)
    if any(run.all_labels != run.outcomes for run in own.runs):
        name = own.headline.name
        shown = f"{name} {value_of(own.headline.unit, extras[f'{name}_all_labels'])}"
        yield own.say("With its discarded {labels} too: {shown}.", shown=shown)
    if lost := mean_by_key(run.lost for run in own.runs):
        counts = [f"{number(count)} {_LOSSES.get(why, why)}" for why, count in lost.items()]
        yield f"In a run: {', '.join(counts)}."
    if use := mean_by_key(run.staff_use for run in own.runs):
        shares = [f"{name} {share:.0%}" for name, share in use.items()]
        yield f"Share of time on duty at work on its selections: {', '.join(shares[:12])}."
    for name, template in _EXTRAS.items():
        if extras.get(name):
            yield own.say(template, count=number(extras[name]))
