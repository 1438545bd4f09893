"""The one table of a study, with a row for each agent in each cell."""

from poolstream.agents.agent import Guarantee
from poolstream.scenarios.report import phrases
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.report.wording import money, number, span, times, value_of
from poolstream.scenarios.studies.claims import best_cell
from poolstream.scenarios.studies.random_baseline import RandomNeed, random_need
from poolstream.scenarios.studies.runs import AgentRuns, StudyRuns
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import MANY_CLIPPED


def overview(results: StudyRuns, most_rows: int | None = None) -> TextTable:
    """Make the table.

    A sweep with over `most_rows` shows all agents of the recommended cell, and the main agent of
    that many of the best cells.
    """
    cells = results.started
    cell_of = {own: cell for cell in cells for own in cell.agents.values()}
    shown = list(cell_of)
    is_abridged = results.swept and most_rows and len(shown) > most_rows
    if is_abridged:
        best = sorted((cell.main for cell in cells), key=lambda own: -own.merit)[:most_rows]
        best += best_cell(results).agents.values()
        shown = [own for own in shown if own in best]
    columns = [(name, [own.record.levels[name] for own in shown]) for name in results.swept]
    columns.append(("agent", [own.agent for own in shown]))
    if not results.swept:
        columns.append(("", [phrases.what_it_is(own) for own in shown]))
    named = len(columns)
    columns += _figures(shown, results.manifest.effort.currency)
    usual = _usual_notes(shown, is_swept=bool(results.swept))
    needs = [_need(random_need(cell_of[own], own)) for own in shown]
    if any(needs):
        columns.append(("random", needs))
        usual.insert(0, cells[0].record.words.format("random: how many random {picks} do as well."))
    notes = [" ".join(usual)]
    if amiss := _amiss(shown):
        notes.append(amiss)
    if is_abridged:
        notes.append(f"{len(shown)} of {len(cell_of)} rows are shown; --detail has all.")
    headings, entries = zip(*columns, strict=True)
    rows = [list(row) for row in zip(*entries, strict=True)]
    trained = cells[0].record.data.get("trained_score")
    if results.swept:
        notes += _trained_models([cell.main for cell in cells])
    elif trained is not None:
        score = value_of(cells[0].headline.unit, trained)
        row = ["your model", "as it is, with no new label", score]
        rows.append(row + [""] * (len(headings) - len(row)))
    counts = [cell.replications for cell in cells]
    runs = counted(max(counts), "run")
    if min(counts) < max(counts):
        runs = f"{min(counts):,} to {runs}"
    return TextTable(f"Means over {runs}", list(headings), rows, notes, words=named)


def _figures(shown: list[AgentRuns], currency: str) -> list[tuple[str, list[str]]]:
    names = {phrases.score_name(own) for own in shown}
    outcome = names.pop() if len(names) == 1 else shown[0].headline.name
    paid_for = shown[0].record.words.format("{labels}")
    if paid_for == "labels" and any(own.has_losses for own in shown):
        paid_for = "selected"
    columns = [
        (outcome, [phrases.score(own) for own in shown]),
        ("95% interval", [phrases.score_interval(own) for own in shown]),
        (paid_for, [number(own.mean("selected")) for own in shown]),
        ("time", times([own.mean("duration") for own in shown])),
    ]
    if any(own.mean("money") for own in shown):
        columns.append(("money", [money(own.mean("money"), currency) for own in shown]))
    return columns


def _need(need: RandomNeed | None) -> str:
    if not need:
        return ""
    return f"{need.bound} {need.labels:,.0f}".removeprefix("about ")


def _usual_notes(shown: list[AgentRuns], *, is_swept: bool) -> list[str]:
    """What the agents are, and how to read the table."""
    alike: dict[str, list[str]] = {}
    cuts = []
    for own in shown:
        taken = phrases.settings_taken(own)
        traits = [taken[name] for name in taken if name not in own.record.parameters]
        if is_swept:
            traits.insert(0, phrases.what_it_is(own))
        if own.has_guarantee:
            traits.append(own.claim)
        if traits:
            alike.setdefault(", ".join(traits), []).append(own.agent)
        if clipped := own.headline.within_pilot(own.values()):
            cuts.append(clipped.cuts(own.values()))
    notes = [f"{', '.join(dict.fromkeys(alike[traits]))}: {traits}." for traits in alike][:8]
    if any(own.claim.startswith(Guarantee.EXACT) for own in shown):
        notes.append("An exact agent picks as the rule would from a stored pool.")
    if any(own.is_limited for own in shown):
        notes.append("P(unfinished) is the chance that a limit cuts a run short.")
    if cuts:
        notes.append(
            "Intervals are for means within limits that the first runs fix, which clip"
            f" {counted(sum(cuts), 'run')} in all; the detail names them."
        )
    return notes


def _amiss(shown: list[AgentRuns]) -> str:
    places: dict[tuple[str, str], list[AgentRuns]] = {}
    for own in shown:
        if remarks := "; ".join(_remarks(own)):
            places.setdefault((own.agent, remarks), []).append(own)
    lines = [f"{agent}{_where(rows)}: {remarks}." for (agent, remarks), rows in places.items()]
    return " ".join(lines[:5])


def _remarks(own: AgentRuns) -> list[str]:
    remarks = []
    if own.reasons:
        share = own.reasons.total() / len(own.runs)
        why = " or the ".join(own.reasons)
        remarks.append(f"{share:.0%} of runs were cut short at the {why}, and count as they stood")
    outcome = own.headline
    values = own.values()
    clipped = outcome.within_pilot(values)
    if clipped and clipped.cuts(values) > MANY_CLIPPED * len(values):
        remarks.append(f"{clipped.cuts(values)} runs were clipped")
        if outcome.limit:
            _, interval = outcome.on_range(values)
            remarks[-1] += f", and on the full range the interval is {span(outcome.unit, interval)}"
    if "useless" in own.metrics and own.mean("useless") >= 0.02:
        remarks.append(f"{own.mean('useless'):.0%} of runs ended useless")
    for note, count in own.notes.most_common(1):
        remarks.append(f"in {counted(count, 'run')} {note.removesuffix('.')}")
    return remarks


def _trained_models(mains: list[AgentRuns]) -> list[str]:
    places: dict[str, list[AgentRuns]] = {}
    for own in mains:
        for line in phrases.trained_model(own):
            places.setdefault(line, []).append(own)
    return [f"With --trained{_where(rows)}: {line}" for line, rows in places.items()]


def _where(rows: list[AgentRuns]) -> str:
    if len(rows) > 1:
        return f" (in {len(rows)} cells)"
    return phrases.in_cell(rows[0])
