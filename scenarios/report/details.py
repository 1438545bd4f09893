"""Every figure of each agent, for `--detail` and the folded part of the page."""

from collections import Counter
from collections.abc import Iterator

from poolstream.agents.agent import Setting
from poolstream.scenarios.report.tables import TextTable, took
from poolstream.scenarios.report.wording import ABOUT_INTERVALS, number, span, time, value_of
from poolstream.scenarios.studies.results import AgentSummary, CellResults, Results
from poolstream.scenarios.values import counted
from poolstream.sim import Fate
from poolstream.sim.estimate import Interval
from poolstream.sim.study.summary import MANY_CLIPPED, Metric, Unit

DETAILED_CELLS = 12

_OUTCOMES = {
    "accuracy": "held-out accuracy",
    "useless": "runs that ended useless",
    "positives_found": "positives found",
    "error": "held-out error",
}
_COSTS = {
    "selected": "labels bought",
    "observed": "elements observed",
    "missed": "elements missed",
    "duration": "time",
    "annotator_use": "annotator use",
}
_LOSSES = {fate.name.lower(): fate.value for fate in Fate} | {
    "departed": "elements left unselected"
}
_NEEDS = {Setting.POOL: "needs storage", Setting.PRECOGNITIVE: "needs lookahead"}
_NOTES_SHOWN = 3
ABOUT_FIGURES = (
    f"Means and 5-95% ranges describe these runs. {ABOUT_INTERVALS} A cost's mean has no upper"
    " bound, so its median is given."
)


def agent_tables(results: Results) -> list[TextTable]:
    cells = [cell for cell in results.cells[:DETAILED_CELLS] if cell.runs]
    return [_table(cell, agent) for cell in cells for agent in cell.record.agents]


def _table(cell: CellResults, agent: str) -> TextTable:
    record, summary, rows = cell.record.agents[agent], cell.summaries[agent], []
    currency = cell.asked.currency
    for name, metric in cell.metrics(agent).items():
        figures, is_outcome = summary.metrics[name], metric in cell.outcomes
        if figures.min == figures.max and not (is_outcome and metric.limit and metric.bounded):
            spread, interval = "every run", ""
        else:
            spread = span(metric.unit, Interval(figures.p5, figures.p95), currency)
            of = figures.estimand if is_outcome or metric.bounded else "median"
            ends = span(metric.unit, figures.intervals[of], currency)
            interval = f"{of if of in ('mean', 'median') else 'clipped mean'}: {ends}"
        title = (
            _OUTCOMES.get(name, name) if is_outcome else cell.record.words(_COSTS.get(name, name))
        )
        if is_outcome and name != "positives_found" and cell.record.data.get("scores_new_copy"):
            title += " (new copy)"
        mean = value_of(metric.unit, figures.mean, currency)
        rows.append([title, mean, _theory(summary, name), spread, interval])
    traits = [cell.claim(agent), _NEEDS.get(record.setting), *took(cell.record, agent)]
    title = f"{agent} ({', '.join(filter(None, traits))}), {counted(summary.runs, 'run')}"
    columns = ["", "mean", "theory", "5-95% of runs", "95% interval"]
    title = f"{cell.label}: {title}" if cell.label else title
    return TextTable(title, columns, rows, list(_notes(cell, agent)))


def _theory(summary: AgentSummary, name: str) -> str:
    theory = summary.theory
    if name == "duration" and summary.seconds is not None:
        least, most = summary.seconds
        return time(least) if least == most else span(Unit.SECONDS, Interval(least, most))
    if theory is None or name not in ("observed", "selected"):
        return ""
    if name == "selected":
        return number(theory.selected)
    return f"{theory.kind} {number(theory.observed)}".removeprefix("exactly ")


def _notes(cell: CellResults, agent: str) -> Iterator[str]:
    summary, outcome, words = cell.summaries[agent], cell.headline, cell.record.words
    if summary.unfinished:
        reasons = ", ".join(f"{count} at the {why}" for why, count in summary.reasons.items())
        lower, upper = summary.chance_of_finishing
        yield (
            f"Unfinished runs: {reasons}. They are counted as they stood, which is not the pool's"
            f" law. The chance of finishing is {lower:.0%} to {upper:.0%}."
        )
    for note, count in Counter(summary.notes).most_common(_NOTES_SHOWN):
        yield f"In {counted(count, 'run')} {note.removesuffix('.')}."
    yield from filter(None, (_clipping(cell, agent, metric) for metric in cell.outcomes))
    everything = summary.all_labels[outcome.name]
    if abs(everything - summary.metrics[outcome.name].mean) > 1e-12 * abs(everything):
        shown = value_of(outcome.unit, everything)
        yield words("With its discarded labels too: ") + f"{outcome.name} {shown}."
    if summary.lost:
        counts = (f"{number(n)} {words(_LOSSES.get(why, why))}" for why, n in summary.lost.items())
        yield f"In a run: {', '.join(counts)}."
    if summary.staff_use:
        shares = (f"{name} {share:.0%}" for name, share in list(summary.staff_use.items())[:12])
        yield f"Share of time on duty at work: {', '.join(shares)}."
    if summary.without_model:
        made = number(summary.without_model)
        yield words(f"{made} picks a run were random, made while there was no model.")
    if summary.laps is not None:
        yield f"The stream went round the table {number(summary.laps)} times a run."


def _clipping(cell: CellResults, agent: str, metric: Metric) -> str | None:
    values, estimand = (
        cell.values(agent, metric.name),
        cell.summaries[agent].metrics[metric.name].estimand,
    )
    clipped = metric.within_pilot(values)
    cut = clipped.cuts(values) if clipped else int((values > (metric.limit or 0)).sum())
    if estimand == "mean" or not (cut or metric is cell.headline):
        return None
    note = f"The clipped mean is the {estimand}, which cuts {counted(cut, 'run')}."
    if clipped is None or cut <= MANY_CLIPPED * len(values):
        return note
    if metric.limit is None:
        return f"{note} More runs will not move those limits; a declared range would."
    return f"{note} On the full range it is {span(metric.unit, metric.on_range(values)[1])}."
