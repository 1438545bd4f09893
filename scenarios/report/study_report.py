"""A study's report."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from poolstream.scenarios.report import phrases, tables
from poolstream.scenarios.report.details import agent_table
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.report.text import fitted
from poolstream.scenarios.report.verdict import conclude
from poolstream.scenarios.report.wording import counted_in, time
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.records import CellRecord
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim import Run

_DETAILED_CELLS = 12
_OF_PLAN = "These are a plan's finalists. Its `plan` command repeats its advice."


def study_report(
    results: StudyRuns, live_cells: Sequence[Cell] = (), *, in_full: bool = False
) -> Report:
    """Make the report.

    Args:
        results: The runs.
        live_cells: The study's cells, if they are at hand. The figures then show one run too.
        in_full: Give the whole table and every figure of each agent, and do not fit a screen.
    """
    manifest = results.manifest
    sweep = Sweep([cell for cell in results.started if cell.searched] or results.started)
    choice = sweep.ranking.choice
    chosen_cell = results.cells.index(sweep.cell_of[choice])
    details = []
    for cell in sweep.cells[:_DETAILED_CELLS] if in_full else ():
        where = phrases.with_levels(cell.levels)
        details += [agent_table(own, where) for own in cell.agents.values()]

    @cache
    def typical_runs() -> dict[str, Run]:
        """Each agent's run, in the replication in which the choice came nearest its median."""
        index = np.abs(choice.values() - np.median(choice.values())).argmin()
        return live_cells[chosen_cell].replay(choice.runs[index].run)

    def figures() -> list[Any]:
        from poolstream.scenarios.report import figures

        pictures = figures.of_study(results, sweep)
        if live_cells:
            run = typical_runs()[choice.agent]
            pictures[2:2] = figures.of_scenario(live_cells[chosen_cell].scenario, run)
            pictures += figures.of_trace(run.trace, f"A typical run of {run.agent}")
        return pictures

    def run_page() -> str:
        from poolstream.sim.plots import page

        return page(*(run.trace for run in typical_runs().values()), title="A typical run").html

    report = Report(
        title=f"poolstream: {manifest.scenario}",
        introduction=_introduction(results),
        table=tables.overview(sweep, in_full=in_full),
        lead="Verdict: ",
        verdict=[_OF_PLAN] if manifest.is_plan else conclude(sweep),
        details=details,
        assumptions=[*_assumptions(choice.record), phrases.about_intervals(choice)],
        versions=manifest.versions,
        figures=figures,
        as_json=partial(as_json, results),
        as_frame=partial(tables.as_frame, sweep),
        run_page=run_page if live_cells else None,
    )
    return report if in_full else fitted(report)


def _introduction(results: StudyRuns) -> list[str]:
    """The data, and last the settings that all cells share."""
    manifest = results.manifest
    lines = list(dict.fromkeys(line for cell in manifest.cells for line in cell.about))
    if manifest.origin:
        lines.insert(0, manifest.origin)
    if results.precision:
        precision, metrics, reached = results.precision
        end = "reached" if reached else "not reached within max_runs; the intervals still hold"
        lines.append(f"A precision of {100 * precision:g}% in {', '.join(metrics)} was {end}.")
    first, *others = dict.fromkeys(map(_settings, manifest.cells))
    return [*lines, f"In the first cell: {first}" if others else first]


def _settings(cell: CellRecord) -> str:
    common = cell.common()
    picks = counted_in(cell.words, common.budget, "pick")
    if common.batch > 1:
        picks += f" in batches of {common.batch}"
    if common.pool_size != common.horizon:
        picks += f" from a pool of {common.pool_size}"
    staff = counted_in(cell.words, common.annotators, "annotator")
    world = cell.world or [f"{time(common.label_time)} a label, {staff}"]  # Format 1 has none.
    parts = [picks, *world]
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
        "In a replication all agents get the same stream. Runs that were cut short count as they"
        " stood.",
        "Intervals cover the simulation's randomness, not how well the data stands for production.",
    ]
