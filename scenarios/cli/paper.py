"""`poolstream paper`: run every check of the papers' claims, and print a table for each paper."""

from pathlib import Path
from typing import Any

import click

from poolstream.scenarios.cli.flags import as_json, flags
from poolstream.scenarios.cli.screen import say, show, show_json, working
from poolstream.scenarios.paper.claims import CHECKS
from poolstream.scenarios.paper.evidence import LEVEL, Verdict
from poolstream.scenarios.paper.experiment import Chart, ClaimRow, Experiment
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
    checks = {check: paper for paper in CHECKS for check in CHECKS[paper]}
    workers = Workers[Any, list[ClaimRow | Chart]](
        lambda check: list(check(experiment)), Effort.parse(options).jobs
    )
    results = {}
    with working("checks") as progress, workers:
        progress(0, len(checks))
        for check, items in workers.each(checks):
            results[check] = items
            progress(len(results), len(checks))
    claims = []
    charts = []
    for check, paper in checks.items():
        for item in results[check]:
            if isinstance(item, Chart):
                charts.append(item)
            else:
                claim = {"paper": paper, "source": item.source, "claim": item.text}
                claims.append(claim | item.evidence._asdict() | {"note": item.note})
    if out is not None:
        from poolstream.scenarios.cli.plot import save
        from poolstream.scenarios.paper.figures import pictures

        with working("figures"):
            save(pictures(seed, charts), out)
    if as_json:
        show_json({"claims": claims})
    else:
        for paper in CHECKS:
            show(_table(paper, [claim for claim in claims if claim["paper"] == paper]))
        footer = f"± is a standard error. Each test has a fixed size, and level about {LEVEL:g}."
        say(["", footer], "dim")
    if any(claim["verdict"] is Verdict.DISAGREES for claim in claims):
        raise SystemExit(1)


def _table(paper: str, claims: list[dict[str, str]]) -> TextTable:
    """Lay out one paper's claims. Their notes are numbered, and follow the table."""
    table = TextTable(paper, _COLUMNS, rows=[], notes=[], words=len(_COLUMNS))
    for claim in claims:
        if claim["note"]:
            mark = f"[{len(table.notes) + 1}]"
            table.notes.append(f"{mark} {claim['note']}")
            claim["claim"] += f" {mark}"
        table.rows.append([claim[column] for column in _COLUMNS])
    return table
