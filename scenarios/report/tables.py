"""The one table of a study, with a row for each agent in each cell."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from poolstream.agents.agent import Guarantee
from poolstream.scenarios.report import findings, phrases
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.text import WIDTH
from poolstream.scenarios.report.wording import Digits, digits_for, times, value_of
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.records import COMPARED
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import Comparison, Unit

_HEADINGS = {"duration": "time", "service_level": "in time"}
_SPARE = ("wait", "behind", "points behind")
"""The columns that a table may leave out to fit a screen, in that order."""


def as_frame(sweep: Sweep) -> pd.DataFrame:
    """Return the table's figures as numbers, with every agent of every cell."""
    rows = []
    for own in _in_order(sweep, list(sweep.cell_of)):
        cell = sweep.cell_of[own]
        outcome = own.headline.name
        row: dict[str, Any] = {"agent": own.agent}
        for name, value in cell.record.parameters.items():
            if isinstance(value, list | dict):
                value = cell.levels[name]
            row[f"setting_{name}" if name in own.metrics else name] = value
        row[outcome] = own.mean()
        figures: dict[str, Any] = own.interval()._asdict()
        if gap := _gap(sweep, own):
            figures["behind"] = gap.mean
            figures["behind_lower"], figures["behind_upper"] = gap.interval
        if own.ratio is not None:
            figures["ratio"] = own.ratio
        figures |= {name: own.mean(name) for name in ("selected", *COMPARED) if name in own.metrics}
        if need := random_need(cell, own):
            figures["random_labels"] = None if need.bound == "more than" else need.labels
        rows.append(row | {name: figures[name] for name in figures if name not in row})
    return pd.DataFrame(rows)


def overview(sweep: Sweep, most_rows: int | None = None) -> TextTable:
    """Make the table. It has an agent once for each combination of the settings that it takes.

    With `most_rows` it is for the screen. A longer sweep then shows those that the verdict names,
    each agent's best, and then the best. If it is too wide, the intervals of differences go first.
    """
    shown = sweep.options
    ranking = sweep.ranking
    if sweep.settings and most_rows and len(shown) > most_rows:
        named = findings.named(ranking)
        for agent in sweep.agents:
            named += [own for own in ranking.options if own.agent == agent][:1]
        named += [own for own in ranking.options if own.agent == ranking.choice.agent]
        shown = list(dict.fromkeys(named + ranking.options))[:most_rows]
    shown = _in_order(sweep, shown)
    names = [("agent", [own.agent for own in shown])]
    for name in sweep.settings:
        names.append((name, [sweep.levels[own].get(name, "any") for own in shown]))
    costs = _costs(shown)
    notes = _usual_notes(shown)
    needs = [] if sweep.settings else [_need(sweep, own) for own in shown]
    if any(needs):
        costs.append(("random", needs))
        notes.append(shown[0].record.words.format("random: how many random {picks} match it."))
    columns = names + _outcomes(sweep, shown, with_intervals=True) + costs
    if most_rows and _width(columns) > WIDTH:
        columns = names + _outcomes(sweep, shown, with_intervals=False) + costs
        for spare in _SPARE:
            if _width(columns) > WIDTH:
                columns = [(heading, entries) for heading, entries in columns if heading != spare]
    if len(shown) < len(sweep.options):
        notes.append(f"The detail has all {len(sweep.options)} rows.")
    paragraphs = [_glossary(sweep, shown), " ".join(notes), " ".join(_amiss(sweep.options))]
    headings, entries = zip(*columns, strict=True)
    rows = [list(row) for row in zip(*entries, strict=True)]
    trained = shown[0].record.data.get("trained_score")
    if trained is not None and not sweep.settings:
        row = ["your model as it is", value_of(shown[0].headline.unit, trained)]
        rows.append(row + [""] * (len(headings) - len(row)))
    counts = [cell.replications for cell in sweep.cells]
    runs = counted(max(counts), "run")
    if min(counts) < max(counts):
        runs = f"{min(counts):,} to {runs}"
    return TextTable(
        f"Means over {runs}", list(headings), rows, list(filter(None, paragraphs)), len(names)
    )


def _width(columns: list[tuple[str, list[str]]]) -> int:
    """That of the table on a screen, with two spaces between its columns."""
    return sum(max(map(len, [heading, *entries])) + 2 for heading, entries in columns) - 2


def _in_order(sweep: Sweep, rows: list[AgentRuns]) -> list[AgentRuns]:
    """The best agent first, and each agent's cells in their own order."""
    wanted = set(rows)
    rows = [own for own in sweep.cell_of if own in wanted]
    return sorted(rows, key=lambda own: sweep.agents.index(own.agent))


def _gap(sweep: Sweep, own: AgentRuns) -> Comparison | None:
    """How far it is behind the leader, if they have the same outcome."""
    ranking = sweep.ranking
    if own.headline.name != ranking.outcome.name:
        return None
    return ranking.between(ranking.options[0], own).gain


def _outcomes(
    sweep: Sweep, shown: list[AgentRuns], *, with_intervals: bool
) -> list[tuple[str, list[str]]]:
    """The outcome, its interval, the gap to the leader (`with_intervals` or not), and the ratio."""
    ranking = sweep.ranking
    gaps = {
        own: gap for own in shown if own is not ranking.options[0] and (gap := _gap(sweep, own))
    }
    digits: dict[AgentRuns, Digits] = {}
    for name in {own.headline.name for own in shown}:
        alike = [own for own in shown if own.headline.name == name]
        intervals = [own.interval() for own in alike]
        intervals += [gaps[own].interval for own in alike if own in gaps]
        means = [own.mean() for own in alike]
        found = digits_for(alike[0].headline.unit, means, intervals, alike[0].asked.currency)
        digits |= dict.fromkeys(alike, found)
    names = {phrases.score_name(own) for own in shown}
    heading = names.pop() if len(names) == 1 else ranking.outcome.name
    columns = [
        (heading, [digits[own].value(own.mean()) for own in shown]),
        ("95% interval", [phrases.score_interval(own, digits[own]) for own in shown]),
    ]
    if gaps:
        behind = {own: digits[own].gap(gaps[own], with_interval=with_intervals) for own in gaps}
        heading = "points behind" if ranking.outcome.unit is Unit.SHARE else "behind"
        columns.append((heading, [behind.get(own, "") for own in shown]))
    ratios = ["" if own.ratio is None else f"{own.ratio:.3f}" for own in shown]
    if any(ratios):
        columns.append(("ratio", ratios))
    return columns


def _costs(shown: list[AgentRuns]) -> list[tuple[str, list[str]]]:
    """A column is left out if it holds only zeros, or only the budget."""
    columns = []
    if any(own.mean("selected") != own.record.settings["budget"] for own in shown):
        paid_for = shown[0].record.words.format("{labels}")
        if paid_for == "labels" and any(own.has_losses for own in shown):
            paid_for = "selected"
        columns.append((paid_for, [f"{own.mean('selected'):,.1f}" for own in shown]))
    for name in COMPARED:
        if name == shown[0].headline.name or not all(name in own.metrics for own in shown):
            continue
        means = [own.mean(name) for own in shown]
        entries = [phrases.mean(own, name) for own in shown]
        if shown[0].metrics[name].unit is Unit.SECONDS:
            entries = times(means)
        if any(means) or name in _HEADINGS:
            columns.append((_HEADINGS.get(name, name), entries))
    return columns


def _need(sweep: Sweep, own: AgentRuns) -> str:
    need = findings.saving(sweep, own)
    if not need:
        return ""
    return f"{'>' if need.bound == 'more than' else ''}{need.labels:,.0f}"


def _glossary(sweep: Sweep, shown: list[AgentRuns]) -> str:
    """What each agent is, and the settings for agents that it took."""
    entries = {}
    for own in shown:
        taken = phrases.settings_taken(own)
        traits = [taken[name] for name in taken if name not in sweep.settings]
        entries[own.agent] = f"{own.agent} ({', '.join([phrases.what_it_is(own), *traits])})"
    return f"Agents: {', '.join(entries.values())}."


def _usual_notes(shown: list[AgentRuns]) -> list[str]:
    """What may be said of the agents' laws, and how to read the ratio."""
    notes = []
    claims = defaultdict[str, dict[str, None]](dict)
    for own in shown:
        if own.has_guarantee:
            claims[own.claim][own.agent] = None
    for claim, names in claims.items():
        if claim.startswith(Guarantee.EXACT):
            claim += ", picking as the rule would from a stored pool"
        notes.append(f"{', '.join(names)}: {claim}.")
    if any(own.is_limited for own in shown):
        notes.append("P(unfinished) is the chance that a limit cuts a run short.")
    if any(own.ratio is not None for own in shown):
        lower = "" if shown[0].headline.higher_is_better else ", so lower is better"
        notes.append(f"ratio: the mean over the offline pool's{lower}.")
    elif any(own.offline for own in shown):
        notes.append("There is no ratio to the offline pool, whose mean is not clearly above 0.")
    return notes


def _amiss(options: list[AgentRuns]) -> Iterator[str]:
    """A sentence for each thing that went wrong, with every agent's share of such runs."""
    shares = defaultdict[str, dict[str, list[float]]](lambda: defaultdict(list))
    for own in options:
        runs = len(own.runs)
        for why, count in own.reasons.items():
            shares[f"Runs cut short at the {why}, which count as they stood"][own.agent].append(
                count / runs
            )
        if "useless" in own.metrics and own.mean("useless") >= 0.02:
            shares["Runs that ended useless"][own.agent].append(own.mean("useless"))
        for note, count in own.notes.most_common(1):
            shares[f"Runs in which {note.removesuffix('.')}"][own.agent].append(count / runs)
    for what, by_agent in shares.items():
        parts = []
        for agent, found in by_agent.items():
            cells = sum(own.agent == agent for own in options)
            is_even = len(found) == cells and len(set(found)) == 1
            parts.append(f"{agent} {'' if is_even else 'up to '}{max(*found, 0.01):.0%}")
        yield f"{what}: {', '.join(parts)}."
