"""A study's report."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from poolstream.scenarios.report import phrases, tables
from poolstream.scenarios.report.details import agent_table
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.record import Conclusion, Report
from poolstream.scenarios.report.text import spare_lines
from poolstream.scenarios.report.verdict import conclude
from poolstream.scenarios.report.wording import about_intervals, counted_in, time
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.records import CellRecord
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.scenarios.values import counted
from poolstream.sim import Run

_MOST_ROWS = 9
_FEWEST_ROWS = 5
_DETAILED_CELLS = 12
_ABOUT_FIGURES = (
    "Means and 5-95% ranges describe these runs. A cost's mean has no upper bound, so the interval"
    " of its median is given."
)
_OF_PLAN = "These are a plan's finalists. Its `plan` command repeats its advice."


def study_report(
    results: StudyRuns, live_cells: Sequence[Cell] = (), *, in_full: bool = False
) -> Report:
    """Make the report.

    Args:
        results: The runs.
        live_cells: The study's cells, if they are at hand. The figures then show one run too.
        in_full: Add every row, every figure of each agent, and each cell's own verdict.
    """
    sweep = Sweep([cell for cell in results.started if cell.searched] or results.started)
    choice = sweep.ranking.choice
    record = choice.record
    table = tables.overview(sweep, _MOST_ROWS)
    full_table = None
    details = []
    verdicts = []
    if in_full:
        for cell in sweep.cells[:_DETAILED_CELLS]:
            details += [
                agent_table(own, phrases.label(cell.levels)) for own in cell.agents.values()
            ]
        details[-1].notes.append(_ABOUT_FIGURES)
        full_table = tables.overview(sweep)
        if full_table == table:
            full_table = None
    if in_full and sweep.settings:
        for cell in sweep.cells:
            alone = conclude(Sweep([cell]), in_full=True)
            verdicts.append((phrases.label(cell.levels), alone.sentences))

    @cache
    def typical_runs() -> dict[str, Run]:
        """Each agent's run, in the replication in which the choice came nearest its median."""
        index = np.abs(choice.values() - np.median(choice.values())).argmin()
        cell = results.cells.index(sweep.cell_of[choice])
        return live_cells[cell].replay(choice.runs[index].run)

    def figures() -> list[Any]:
        from poolstream.scenarios.report import figures

        pictures = figures.of_study(results, sweep)
        if live_cells:
            scenario = live_cells[results.cells.index(sweep.cell_of[choice])].scenario
            pictures += figures.of_run(scenario, typical_runs()[choice.agent])
        return pictures

    def run_page() -> str:
        from poolstream.sim.plots import page

        return page(*(run.trace for run in typical_runs().values()), title="A typical run").html

    is_plan = results.manifest.is_plan
    report = Report(
        title=f"poolstream: {results.manifest.scenario}",
        context=[*record.about[:1], f"Simulated: {_settings(record)}"],
        introduction=_introduction(results, in_full=in_full),
        table=table,
        full_table=full_table,
        lead="Verdict: ",
        conclusion=Conclusion(_OF_PLAN) if is_plan else conclude(sweep),
        details=details,
        verdicts=verdicts,
        assumptions=[*_assumptions(record), about_intervals(choice.confidence)],
        versions=results.manifest.versions,
        figures=figures,
        as_json=partial(as_json, results),
        as_frame=partial(tables.as_frame, sweep),
        run_page=run_page if live_cells else None,
    )
    if in_full or (spare := spare_lines(report)) >= 0:
        return report
    rows = max(len(table.rows) + spare, _FEWEST_ROWS)
    return replace(report, table=tables.overview(sweep, rows))


def _introduction(results: StudyRuns, *, in_full: bool) -> list[str]:
    """The data, and the settings that all cells share."""
    manifest = results.manifest
    lines = list(dict.fromkeys(line for cell in manifest.cells for line in cell.about))
    if len(lines) > 6 and not in_full:
        lines = [" ".join(lines)]
    if manifest.origin:
        lines.insert(0, manifest.origin)
    first, *others = dict.fromkeys(map(_settings, manifest.cells))
    lines.append(f"In the first cell: {first}" if others else first)
    if results.swept and not in_full:
        lines = [" ".join(lines)]
    if results.precision:
        precision, metrics, reached = results.precision
        end = "reached" if reached else "not reached within max_runs; the intervals still hold"
        lines.append(f"A precision of {100 * precision:g}% in {', '.join(metrics)} was {end}.")
    return lines


def _settings(cell: CellRecord) -> str:
    common = cell.common()
    picks = counted_in(cell.words, common.budget, "pick")
    if common.batch > 1:
        picks += f" in batches of {common.batch}"
    if common.pool_size != common.horizon:
        picks += f" from a pool of {common.pool_size}"
    parts = [picks]
    if cell.world:
        parts += cell.world
    else:  # Format 1 did not describe it.
        staff = counted(common.annotators, "annotator")
        parts.append(f"{time(common.label_time)} a label, {staff}")
    if common.deadline:
        parts.append(f"deadline {time(common.deadline)}")
    return "; ".join([*parts, f"seed {common.seed}."])


def _assumptions(cell: CellRecord) -> list[str]:
    stream = cell.words.format(
        "{Elements} are drawn independently from the data, with replacement. Exact agents have"
        " the pool rule's output law only on such a stream."
    )
    if cell.drift:
        stream = f"The stream is not i.i.d., since {cell.drift}. No agent is exact on it."
    return [
        stream,
        cell.words.format("A response never depends on earlier {picks}."),
        "In a replication all agents get the same stream. Unfinished runs are counted too.",
        "Intervals cover the simulation's randomness, not how well the data stands for production.",
    ]
