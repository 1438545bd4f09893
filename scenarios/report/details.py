"""Every figure of one agent, as a table and as JSON. docs/formats.md lists the keys."""

from collections.abc import Iterator
from typing import Any

from poolstream.agents.agent import Guarantee, Setting
from poolstream.scenarios.report.phrases import settings_taken
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.wording import number, span, time, value_of
from poolstream.scenarios.studies.random_baseline import RandomNeed
from poolstream.scenarios.studies.runs import AgentRuns, mean_by_key
from poolstream.scenarios.values import counted
from poolstream.sim import Fate
from poolstream.sim.agent.exactness import LIMITED
from poolstream.sim.study.summary import Metric, Unit, as_json

_TITLES = {
    "accuracy": "held-out accuracy",
    "useless": "runs that ended useless",
    "positives_found": "positives found",
    "error": "held-out error",
    "selected": "{labels} bought",
    "observed": "{elements} observed",
    "missed": "{elements} missed",
    "duration": "time",
    "wait": "wait in the queue",
    "service_level": "service level",
    "annotator_use": "{annotator} use",
}
_LOSSES = {fate.name.lower(): fate.value for fate in Fate}
_NEEDS = {Setting.POOL: "needs storage", Setting.PRECOGNITIVE: "needs lookahead"}


def agent_table(own: AgentRuns, label: str) -> TextTable:
    """Make a table with a row for each outcome and each cost. `label` names its cell."""
    traits = [own.claim, _NEEDS.get(own.traits.setting), *settings_taken(own).values()]
    title = f"{own.agent} ({', '.join(filter(None, traits))}), {counted(len(own.runs), 'run')}"
    if label:
        title = f"{label}: {title}"
    columns = ["", "mean", "theory", "5-95% of runs", "95% interval"]
    rows = [_row(own, metric) for metric in own.metrics.values()]
    return TextTable(title, columns, rows, list(_notes(own)))


def _row(own: AgentRuns, metric: Metric) -> list[str]:
    currency = own.asked.currency
    title = metric.name
    if title in _TITLES and not (title == "wait" and metric in own.outcomes):
        title = own.record.words.format(_TITLES[title])
    is_outcome = metric in own.outcomes
    if is_outcome and metric.name != "positives_found" and own.record.data.get("scores_new_copy"):
        title += " (new copy)"
    figures = own.summary(metric.name)
    row = [title, value_of(metric.unit, figures.mean, currency), _theory(own, metric.name)]
    if figures.min == figures.max and not (is_outcome and metric.limit and metric.bounded):
        return [*row, "every run", ""]
    estimand = "mean" if is_outcome or metric.bounded else "median"
    interval = span(metric.unit, figures.intervals[estimand], currency)
    return [*row, span(metric.unit, (figures.p5, figures.p95), currency), f"{estimand}: {interval}"]


def _theory(own: AgentRuns, name: str) -> str:
    theory = own.theory
    seconds = own.traits.seconds
    if theory and name == "selected":
        return number(theory.selected)
    if theory and name == "observed":
        return f"{theory.kind} {number(theory.observed)}".removeprefix("exactly ")
    if theory and seconds and name == "duration":
        least, most = seconds
        return time(least) if least == most else span(Unit.SECONDS, seconds)
    return ""


def _notes(own: AgentRuns) -> Iterator[str]:
    words = own.record.words
    if own.reasons:
        reasons = ", ".join(f"{count} at the {why}" for why, count in own.reasons.items())
        lower, upper = own.confidence.of_share([run.finished for run in own.runs])
        yield (
            f"Unfinished runs: {reasons}. They are counted as they stood, which is not the pool's"
            f" law. The chance of finishing is {lower:.0%} to {upper:.0%}."
        )
    for note, count in own.notes.most_common(3):
        yield f"In {counted(count, 'run')} {note.removesuffix('.')}."
    extras = mean_by_key(run.extras() for run in own.runs)
    everything = extras[f"{own.headline.name}_all_labels"]
    if abs(everything - own.mean()) > 1e-12 * abs(everything):
        shown = f"{own.headline.name} {value_of(own.headline.unit, everything)}"
        yield words.format("With its discarded {labels} too: {shown}.", shown=shown)
    if lost := mean_by_key(run.lost for run in own.runs):
        names = _LOSSES | {"departed": words.format("{elements} left unselected")}
        counts = [f"{number(count)} {names.get(why, why)}" for why, count in lost.items()]
        yield f"In a run: {', '.join(counts)}."
    if use := mean_by_key(run.staff_use for run in own.runs):
        shares = [f"{name} {share:.0%}" for name, share in use.items()]
        yield f"Share of time on duty at work: {', '.join(shares[:12])}."
    if made := extras.get("without_model"):
        template = "{made} {picks} a run were random, made while there was no model."
        yield words.format(template, made=number(made))
    if "laps" in extras:
        yield f"The stream went round the table {number(extras['laps'])} times a run."


def agent_json(own: AgentRuns, need: RandomNeed | None) -> dict[str, Any]:
    """Return the same as JSON, with what random picks `need` to do as well."""
    seconds = own.traits.seconds
    finished = [run.finished for run in own.runs]
    found = {
        "runs": len(own.runs),
        "unfinished": own.reasons.total(),
        "chance_of_finishing": as_json(own.confidence.of_share(finished)),
        "reasons": own.reasons,
        "notes": own.notes,
        "role": own.traits.role,
        "exact": own.claim == Guarantee.EXACT,
        "guarantee": own.claim,
        "why_not_exact": [LIMITED] if own.is_limited else own.traits.caveats,
        "settings": own.traits.settings,
        "theory": own.theory and own.theory._asdict() | {"duration": seconds and seconds._asdict()},
        "random_labels": need.labels if need and need.bound != "more than" else None,
        "random_picks": need and need._asdict() | {"interval": as_json(need.interval)},
        "staff_use": mean_by_key(run.staff_use for run in own.runs),
    }
    if own.offline:
        found["ratio"] = own.ratio
    for name in own.metrics:
        figures = own.summary(name)
        intervals = {estimand: as_json(ends) for estimand, ends in figures.intervals.items()}
        found[name] = vars(figures) | {"intervals": intervals}
    for name, mean in mean_by_key(run.extras() for run in own.runs).items():
        found[name] = {"mean": mean}
    return found
