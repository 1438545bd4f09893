"""`poolstream paper`: run every check of the papers' claims, and print a table for each paper."""

from pathlib import Path
from typing import Any

import click

from poolstream.scenarios.cli.flags import as_json, flags
from poolstream.scenarios.cli.screen import say, show, show_json, working
from poolstream.scenarios.paper.chart import Chart
from poolstream.scenarios.paper.claims import CHECKS
from poolstream.scenarios.paper.evidence import LEVEL, ClaimRow, Verdict
from poolstream.scenarios.paper.experiment import Experiment
from poolstream.scenarios.report.record import TextTable
from poolstream.scenarios.settings import Effort
from poolstream.sim.study.workers import Workers

_COLUMNS = ["source", "claim", "predicted", "measured", "verdict"]


@click.command()
@click.option(
    "--effort",
    type=click.FloatRange(0.1, 1000),
    default=1.0,
    show_default=True,
    help="Scales the numbers of runs.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The seed of everything."
)
@flags(Effort, only=["jobs"])
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="A folder for the figures."
)
@as_json
def command(effort: float, seed: int, out: Path | None, as_json: bool, **options: Any) -> None:
    """It exits with status 1 if a measurement disagrees with its prediction."""
    experiment = Experiment(seed, effort)
    checks = [check for paper in CHECKS.values() for check in paper]
    workers = Workers[Any, list[ClaimRow | Chart]](
        lambda check: list(check(experiment)), Effort.parse(options).jobs
    )
    results = {}
    with working("claims") as progress:
        with workers:
            for check, items in workers.each(checks):
                results[check] = items
                progress(len(results), len(checks))
        if out is not None:
            from poolstream.scenarios.cli.plot import save
            from poolstream.scenarios.paper.figures import pictures

            charts = [
                item for check in checks for item in results[check] if isinstance(item, Chart)
            ]
            save(pictures(seed, charts), out)
    rows = [
        _row(paper, item)
        for paper in CHECKS
        for check in CHECKS[paper]
        for item in results[check]
        if isinstance(item, ClaimRow)
    ]
    if as_json:
        show_json({"claims": rows})
    else:
        for paper in CHECKS:
            show(_table(paper, rows))
        footer = f"± is a standard error. Each test has a fixed size, and level about {LEVEL:g}."
        say(["", footer], "dim")
    if any(row["verdict"] is Verdict.DISAGREES for row in rows):
        raise SystemExit(1)


def _row(paper: str, claim: ClaimRow) -> dict[str, str]:
    return {
        "paper": paper,
        "source": claim.source,
        "claim": claim.text,
        **claim.evidence._asdict(),
        "note": claim.note,
    }


def _table(paper: str, rows: list[dict[str, str]]) -> TextTable:
    """Lay out one paper's rows. Their notes are numbered, and follow the table."""
    table = TextTable(paper, _COLUMNS, rows=[], notes=[], words=len(_COLUMNS))
    for row in rows:
        if row["paper"] != paper:
            continue
        if row["note"]:
            mark = f"[{len(table.notes) + 1}]"
            table.notes.append(f"{mark} {row['note']}")
            row = row | {"claim": f"{row['claim']} {mark}"}
        table.rows.append([row[column] for column in _COLUMNS])
    return table
