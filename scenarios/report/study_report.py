"""A study's report."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from poolstream.scenarios.report.conclusion import conclude
from poolstream.scenarios.report.details import agent_table
from poolstream.scenarios.report.json_form import as_json
from poolstream.scenarios.report.record import Report
from poolstream.scenarios.report.tables import overview
from poolstream.scenarios.report.verdict import verdict
from poolstream.scenarios.report.wording import ABOUT_INTERVALS, counted_in, time
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.records import CellRecord
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.values import counted

_DETAILED_CELLS = 12
_ABOUT_FIGURES = (
    f"Means and 5-95% ranges describe these runs. {ABOUT_INTERVALS} A cost's mean has no upper"
    " bound, so its median is given."
)


def study_report(
    results: StudyRuns,
    *,
    in_full: bool = False,
    most_rows: int | None = None,
    live_cells: Sequence[Cell] = (),
) -> Report:
    """Make the report.

    Args:
        results: The runs.
        in_full: Add every figure of each agent, and each cell's own verdict.
        most_rows: Show only the best rows of a sweep that has more.
        live_cells: The study's cells, if they are at hand. The figures then show one run too.
    """
    found = conclude(results)
    record = found.cell.record
    details = []
    verdicts = []
    if in_full:
        for cell in results.started[:_DETAILED_CELLS]:
            for own in cell.agents.values():
                details.append(agent_table(own, results.manifest.effort.currency))
        details[-1].notes.append(_ABOUT_FIGURES)
        if results.swept:
            verdicts = [(cell.record.label, verdict(cell)) for cell in results.started]

    def figures() -> list[Any]:
        from poolstream.scenarios.report.figures import of_study

        return of_study(results, live_cells)

    return Report(
        title=f"poolstream: {results.manifest.scenario}",
        context=[*record.about[:1], f"Simulated: {_settings(record)}"],
        introduction=_introduction(results, in_full=in_full),
        table=overview(results, most_rows),
        lead="Verdict: ",
        recommendation=found.recommendation,
        saving=found.saving,
        certainty=found.certainty,
        findings=found.findings,
        outlook=found.outlook,
        details=details,
        verdicts=verdicts,
        assumptions=_assumptions(results.manifest.cells[0]),
        versions=results.manifest.versions,
        figures=figures,
        as_json=partial(as_json, results, found),
    )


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
    parts = [f"{picks} from a pool of {common.pool_size}"]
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
        cell.words.format(
            "A response never depends on earlier {picks}. {Annotators} serve their queue in order."
        ),
        "In a replication all agents get the same stream. Unfinished runs are counted too.",
        ABOUT_INTERVALS,
        "Intervals cover the simulation's randomness, not how well the data stands for production.",
    ]
