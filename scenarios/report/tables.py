"""What was read, and the one table of a study, for the terminal and the page alike."""

from typing import NamedTuple

from poolstream.agents.agent import Guarantee, Role
from poolstream.scenarios.report.wording import money, number, span, time, times, value_of
from poolstream.scenarios.report.yardsticks import score_name, trained_model
from poolstream.scenarios.studies.claims import best_cell
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.records import CellRecord
from poolstream.scenarios.studies.results import CellResults, Results
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import MANY_CLIPPED

_AGENTS = {
    "pool": "stores the whole pool",
    "swap": "the rule, on a stream",
    "lookahead": "sees the stream ahead",
    "secretary": "buys spare labels",
    "secretary-last": "waits for a last record",
    "secretary-precog": "sees each pool ahead",
    "general": "retries whole pools",
    "wait": "waits for each value",
    "nowait": "buys the whole pool",
    "quantile": "a simple score filter",
    "first": "random picks",
}
_ROLES = {Role.RANDOM: "random picks", Role.RIVAL: "a baseline", Role.OTHER: "a custom agent"}
_BOUNDS = {"about": "", "more than": "more than ", "at most": "at most "}


class TextTable(NamedTuple):
    """The first `words` columns hold words, and the rest figures."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    notes: list[str]
    words: int = 1


def what_it_is(agent: str, role: Role) -> str:
    kind = agent.partition("#")[0].rstrip("-0123456789")
    known = None if role is Role.OTHER else _AGENTS.get(kind)
    return known or _ROLES.get(role, "emulates the pool")


def introduction(results: Results, *, in_full: bool) -> list[str]:
    """The data, and the settings that all cells share."""
    lines = [results.manifest.origin] if results.manifest.is_earlier else []
    about = list(dict.fromkeys(line for cell in results.cells for line in cell.record.about))
    lines += about if in_full or len(about) <= 6 else [" ".join(about)]
    first, *others = dict.fromkeys(settings(cell.record) for cell in results.cells)
    lines.append(f"In the first cell: {first}" if others else first)
    if goal := results.precision:
        end = "reached" if goal.reached else "not reached within max_runs; the intervals still hold"
        lines.append(
            f"A precision of {100 * goal.precision:g}% in {', '.join(goal.metrics)} was {end}."
        )
    return lines


def settings(cell: CellRecord) -> str:
    s = cell.common()
    batches = f" in batches of {s.batch}" if s.batch > 1 else ""
    picks = cell.words(f"{s.budget} picks{batches} from a pool of {s.pool_size}")
    world = cell.world or [f"{time(s.label_time)} a label, {counted(s.annotators, 'annotator')}"]
    deadline = [f"deadline {time(s.deadline)}"] if s.deadline else []
    return "; ".join([picks, *world, *deadline, f"seed {s.seed}."])


def took(cell: CellRecord, agent: str) -> list[str]:
    """What an agent made of each setting for agents that is in use."""
    record, options = cell.agents[agent], cell.common().declared()
    if record.role is Role.RANDOM:
        return []
    usual = {name: option.parsed_default for name, option in options.items()}
    return [
        f"{name}={value}"
        for name, value in record.settings.items()
        if value is not None and {value, cell.settings.get(name)} != {usual.get(name)}
    ]


def overview(results: Results, most_rows: int | None = None) -> TextTable:
    """A row for each agent in each cell.

    Past `most_rows`, for all agents of the recommended cell, and the main one of the best others.
    """
    cells = [cell for cell in results.cells if cell.runs]
    shown = every = [(cell, agent) for cell in cells for agent in cell.record.agents]
    outcome, words = cells[0].headline, cells[0].record.words
    if results.swept and most_rows is not None and len(every) > most_rows:
        means = [cell.values(cell.main_agent, cell.headline.name).mean() for cell in cells]
        ranked = sorted(range(len(cells)), key=means.__getitem__, reverse=outcome.higher_is_better)
        chosen = best_cell(results)
        best = [(cells[n], cells[n].main_agent) for n in ranked[:most_rows]]
        shown = [(c, a) for c, a in every if (c, a) in best or c is chosen]

    def means_of(cost: str) -> list[float]:
        return [float(cell.values(agent, cost).mean()) for cell, agent in shown]

    names = [[cell.levels[key] for cell, _ in shown] for key in results.swept]
    columns = [*zip(results.swept, names, strict=True), ("agent", [agent for _, agent in shown])]
    if not results.swept:
        columns.append(("", [words(what_it_is(a, c.record.agents[a].role)) for c, a in shown]))
    named = len(columns)
    outcomes = [_outcome(cell, agent) for cell, agent in shown]
    score_names = {score_name(cell.record.data, outcome) for cell in cells}
    heading = score_names.pop() if len(score_names) == 1 else outcome.name
    columns.append((heading, [mean for mean, _ in outcomes]))
    columns.append(("95% interval", [interval for _, interval in outcomes]))
    has_losses = any(run.lost.keys() - {"departed"} for cell in cells for run in cell.runs)
    paid_for = words("labels")
    columns.append(
        (
            "selected" if has_losses and paid_for == "labels" else paid_for,
            [number(mean) for mean in means_of("selected")],
        )
    )
    columns.append(("time", times(means_of("duration"))))
    if any(spent := means_of("money")):
        columns.append(("money", [money(mean, cells[0].asked.currency) for mean in spent]))
    notes = _notes(shown, is_swept=bool(results.swept))
    if any(needs := [_need(*row) for row in shown]):
        columns.append(("random", needs))
        notes[0] = words("random: how many random picks do as well. ") + notes[0]
    if shown is not every:
        notes.append(f"{len(shown)} of {len(every)} rows are shown; --detail has all.")
    runs = " to ".join(
        f"{n:,}" for n in sorted({f(c.replications for c in cells) for f in (min, max)})
    )
    headings, figures = zip(*columns, strict=True)
    rows = [list(row) for row in zip(*figures, strict=True)]
    if results.swept:
        notes += _trained_models(cells)
    elif (score := cells[0].record.data.get("trained_score")) is not None:
        row = ["your model", "as it is, with no new label", value_of(outcome.unit, score)]
        rows.append(row + [""] * (len(headings) - len(row)))
    return TextTable(
        f"Means over {runs} run{'' if runs == '1' else 's'}", list(headings), rows, notes, named
    )


def _trained_models(cells: list[CellResults]) -> list[str]:
    places: dict[str, list[str]] = {}
    for cell in cells:
        for line in trained_model(cell.record.data, cell.headline):
            places.setdefault(line, []).append(cell.label)
    return [f"With --trained{_in(labels)}: {line}" for line, labels in places.items()]


def _outcome(cell: CellResults, agent: str) -> tuple[str, str]:
    metric = cell.headline
    values = cell.values(agent, metric.name)
    return value_of(metric.unit, values.mean()), span(metric.unit, metric.estimate(values)[1])


def _need(cell: CellResults, agent: str) -> str:
    need = random_need(cell, agent)
    return "" if need is None else f"{_BOUNDS[need.bound]}{need.labels:,.0f}"


def _notes(shown: list[tuple[CellResults, str]], *, is_swept: bool) -> list[str]:
    """The first is what every table needs said, and the rest what is amiss in this one."""
    kinds: dict[str, dict[str, None]] = {}
    for cell, agent in shown:
        record = cell.record.agents[agent]
        traits = [t for t in took(cell.record, agent) if t.partition("=")[0] not in cell.levels]
        if cell.guarantee(agent) is not Guarantee.NONE:
            traits.append(cell.claim(agent))
        if is_swept:
            traits.insert(0, cell.record.words(what_it_is(agent, record.role)))
        kinds.setdefault(", ".join(traits), {})[agent] = None
    usual = [f"{', '.join(agents)}: {traits}." for traits, agents in kinds.items() if traits]
    usual = usual[:8]
    if any(cell.claim(a).startswith(Guarantee.EXACT) for cell, a in shown):
        usual.append("An exact agent picks as the rule would from a stored pool.")
    if any(cell.is_limited(a) for cell, a in shown):
        usual.append("P(unfinished) is the chance that a limit cuts a run short.")
    places: dict[tuple[str, str], list[str]] = {}
    for cell, agent in shown:
        if remarks := _remarks(cell, agent):
            places.setdefault((agent, "; ".join(remarks)), []).append(cell.label)
    amiss = [f"{agent}{_in(cells)}: {remark}." for (agent, remark), cells in places.items()]
    return [
        " ".join([*usual, _limits(shown)]).strip(),
        *([" ".join(amiss[:5])] if amiss else []),
    ]


def _in(cells: list[str]) -> str:
    return f" (in {len(cells)} cells)" if len(cells) > 1 else cells[0] and f" ({cells[0]})"


def _limits(shown: list[tuple[CellResults, str]]) -> str:
    cuts = []
    for cell, agent in shown:
        values = cell.values(agent, cell.headline.name)
        if clipped := cell.headline.within_pilot(values):
            cuts.append(clipped.cuts(values))
    if not cuts:
        return ""
    return (
        f"Intervals are for means within limits that the first runs fix, which clip"
        f" {counted(sum(cuts), 'run')} in all; the detail names them."
    )


def _remarks(cell: CellResults, agent: str) -> list[str]:
    runs, metric, remarks = cell.of(agent), cell.headline, []
    if ends := [run.reason for run in runs if run.reason]:
        share, why = len(ends) / len(runs), " or the ".join(dict.fromkeys(ends))
        remarks.append(f"{share:.0%} of runs were cut short at the {why}, and count as they stood")
    values = cell.values(agent, metric.name)
    clipped = metric.within_pilot(values)
    if clipped and (cut := clipped.cuts(values)) > MANY_CLIPPED * len(runs):
        wide = span(metric.unit, metric.on_range(values)[1])
        full = f", and on the full range the interval is {wide}" if metric.limit else ""
        remarks.append(f"{cut} runs were clipped{full}")
    if "useless" in runs[0].outcomes and (share := cell.values(agent, "useless").mean()) >= 0.02:
        remarks.append(f"{share:.0%} of runs ended useless")
    if noted := [note for run in runs for note in run.notes]:
        note = max(dict.fromkeys(noted), key=noted.count)
        remarks.append(f"in {counted(noted.count(note), 'run')} {note.removesuffix('.')}")
    return remarks
