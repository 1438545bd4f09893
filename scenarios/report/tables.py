"""The one table of a study, with a row for each agent in each cell. A plan's has its columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from poolstream.agents.agent import Guarantee
from poolstream.scenarios.report import phrases
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.text import WIDTH
from poolstream.scenarios.report.wording import Digits, digits_for, percent, value_of
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.records import COMPARED
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import Unit

Columns = list[list[str]]
"""Each column is its heading, and then its entries."""

_HEADINGS = {"duration": "time", "service_level": "in time"}
_SPARE_COLUMNS = ("", "wait", "behind", "points behind")
"""Those that a screen may leave out, in that order. The first has the intervals of `behind`."""


def as_frame(sweep: Sweep) -> pd.DataFrame:
    """Return the table's figures as numbers, with every agent of every cell."""
    rows = []
    for own in sweep.in_order(sweep.everyone):
        row: dict[str, Any] = {"agent": own.agent}
        for name, value in own.record.parameters.items():
            if isinstance(value, list | dict):
                value = own.cell.levels[name]
            row[f"setting_{name}" if name in own.metrics else name] = value
        row[own.headline.name] = own.mean()
        figures: dict[str, Any] = own.interval()._asdict()
        if gap := sweep.ranking.behind(own):
            figures["behind"] = gap.mean
            figures["behind_lower"], figures["behind_upper"] = gap.interval
        if own.ratio is not None:
            figures["ratio"] = own.ratio
        figures |= {name: own.mean(name) for name in ("selected", *COMPARED) if name in own.metrics}
        if need := random_need(own):
            figures["random_labels"] = None if need.bound == "more than" else need.labels
        rows.append(row | {name: figures[name] for name in figures if name not in row})
    return pd.DataFrame(rows)


def overview(sweep: Sweep, *, in_full: bool) -> TextTable:
    """Make the table. It has an agent once for each combination of the settings that it takes.

    Unless it is `in_full`, it has only the columns that fit a screen.
    """
    shown = sweep.in_order(sweep.options)
    first = shown[0]
    names = [["agent", *(own.agent for own in shown)]]
    for name in sweep.settings:
        names.append([name, *(sweep.levels[own].get(name, "any") for own in shown)])
    outcomes, intervals, *others = _outcomes(sweep, shown) + cost_columns(shown)
    notes = list(_how_to_read(shown))
    needs = [] if sweep.settings else [_need(sweep, own) for own in shown]
    if any(needs):
        others.append(["random", *needs])
        notes.append(first.say("random: how many random {picks} match it."))
    kept = [*names, outcomes, intervals]
    for spare in _SPARE_COLUMNS:
        width = sum(max(map(len, column)) + 2 for column in kept + others) - 2
        if width > WIDTH and not in_full:
            others = [column for column in others if column[0] != spare]
    headings, *rows = map(list, zip(*kept, *others, strict=True))
    trained = first.record.data.get("trained_score")
    if trained is not None and not sweep.settings:
        row = ["your model as it is", value_of(first.headline.unit, trained)]
        rows.append(row + [""] * (len(headings) - len(row)))
    runs = counted(max(cell.replications for cell in sweep.cells), "run")
    if len({cell.replications for cell in sweep.cells}) > 1:
        runs = f"up to {runs}"
    notes = [" ".join([_glossary(sweep, shown), *notes]), *_amiss(sweep)]
    spare_rows = [shown.index(own) for own in _spare(sweep)]
    return TextTable(f"Means over {runs}", headings, rows, notes, len(names), spare_rows)


def digits_of(
    options: Sequence[AgentRuns], name: str, intervals: Sequence[tuple[float, float]] = ()
) -> Digits:
    """Choose the digits for a column of a metric's means, and for any intervals beside it."""
    means = [own.mean(name) for own in options]
    return digits_for(options[0].metrics[name].unit, means, intervals, options[0].asked.currency)


def cost_columns(shown: Sequence[AgentRuns], names: Sequence[str] = COMPARED) -> Columns:
    """Make a column for each cost, but for one that would hold only zeros or only the budget."""
    first = shown[0]
    columns = []
    has_losses = any(own.has_losses for own in shown)
    if any(own.mean("selected") != own.record.settings["budget"] for own in shown):
        paid_for = "selected" if has_losses else first.say("{labels}")
        columns.append([paid_for, *(f"{own.mean('selected'):,.1f}" for own in shown)])
    if has_losses and any(own.kept != own.record.settings["budget"] for own in shown):
        columns.append(["kept", *(f"{own.kept:,.1f}" for own in shown)])
    for name in names:
        if name != first.headline.name and all(name in own.metrics for own in shown):
            means = [own.mean(name) for own in shown]
            if any(means) or name in _HEADINGS:
                columns.append(
                    [_HEADINGS.get(name, name), *map(digits_of(shown, name).value, means)]
                )
    return columns


def _outcomes(sweep: Sweep, shown: list[AgentRuns]) -> Columns:
    """The outcome and its interval, the gap to the leader and its interval, and the ratio."""
    ranking = sweep.ranking
    ranked = ranking.options
    gaps = {own: gap for own in ranked[1:] if (gap := ranking.behind(own))}
    intervals = [own.interval() for own in ranked] + [gap.interval for gap in gaps.values()]
    common = digits_of(ranked, ranking.outcome.name, intervals)
    points = common.in_points()
    behind = "points behind" if ranking.outcome.unit is Unit.SHARE else "behind"
    rows = [[phrases.score_name(ranking.choice), "95% interval", behind, "", "ratio"]]
    for own in shown:
        digits = common
        if own not in ranked or common.hides(own.interval()):
            digits = digits_of([own], own.headline.name)
        gap = gaps.get(own)
        row = [
            digits.value(own.mean()),
            digits.span(own.interval()) if len(own.runs) > 1 else "too few runs",
            points.value(gap.mean) if gap else "",
            f"({points.span(gap.interval)})" if gap and 0 < gap.deviation < float("inf") else "",
            _ratio(sweep, own),
        ]
        rows.append(row)
    return [list(column) for column in zip(*rows, strict=True) if any(column[1:])]


def _ratio(sweep: Sweep, own: AgentRuns) -> str:
    if sweep.ratio_varies(own):
        return "varies"
    return "" if own.ratio is None else f"{own.ratio:.3f}"


def _spare(sweep: Sweep) -> list[AgentRuns]:
    """A sweep can do without all but the options in its verdict and each agent's best."""
    ranking = sweep.ranking
    best = {own.agent: own for own in reversed(ranking.options)}
    needed = {*best.values(), *ranking.named}
    spare = [own for own in reversed(ranking.options) if own not in needed]
    return sorted(spare, key=lambda own: own.agent == ranking.choice.agent)


def _need(sweep: Sweep, own: AgentRuns) -> str:
    need = sweep.saving(own)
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


def _how_to_read(shown: list[AgentRuns]) -> Iterator[str]:
    """What may be said of the agents' laws, and what the ratio is."""
    for claim in dict.fromkeys(own.claim for own in shown if own.has_guarantee):
        names = dict.fromkeys(own.agent for own in shown if own.claim == claim)
        if claim.startswith(Guarantee.EXACT):
            claim += ", picking as the rule would from a stored pool"
        yield f"{', '.join(names)}: {claim}."
    if any(own.is_limited for own in shown):
        yield "P(unfinished) is the chance that a limit cuts a run short."
    if any(own.ratio is not None for own in shown):
        lower = "" if shown[0].headline.higher_is_better else ", so lower is better"
        yield f"ratio: the mean over the offline pool's{lower}."
    elif any(own.cell.offline for own in shown):
        yield "There is no ratio to the offline pool, whose mean is not clearly above 0."


def _amiss(sweep: Sweep) -> Iterator[str]:
    """A sentence for each thing that went wrong, with every agent's share of such runs."""
    worst = defaultdict[str, dict[str, float]](dict)
    for own in sweep.options:
        counts = {f"cut short at the {why}": count for why, count in own.reasons.items()}
        for note, count in own.notes.most_common(2):
            counts[f"in which {note.removesuffix('.')}"] = count
        if "useless" in own.metrics and own.mean("useless") >= 0.02:
            counts["that ended useless"] = own.values("useless").sum()
        for what, count in counts.items():
            worst[what][own.agent] = max(count / len(own.runs), worst[what].get(own.agent, 0.01))
    up_to = "up to " if sweep.settings else ""
    for what, shares in worst.items():
        parts = [f"{agent} {up_to}{percent(share)}" for agent, share in shares.items()]
        yield f"Runs {what}: {', '.join(parts)}."
