"""`poolstream plan`: search for the settings that do best within limits."""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from poolstream.agents import InputError
from poolstream.scenarios.builtin import all_options
from poolstream.scenarios.cli.flags import (
    as_json,
    flags,
    given,
    own_options,
    scenario_option,
    subject,
)
from poolstream.scenarios.cli.screen import tell, working
from poolstream.scenarios.cli.studies import resumable, show_report
from poolstream.scenarios.planning.limits import Goal
from poolstream.scenarios.planning.search import plan
from poolstream.scenarios.report.export import export
from poolstream.scenarios.report.plan_report import in_brief
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.scenario_file import read_scenario_file
from poolstream.scenarios.studies.store import portable


@click.command()
@click.argument("named", metavar="[DATA]", required=False)
@scenario_option
@flags(
    Goal,
    *all_options(),
    without=["agents", "shared", "exclusive", "allow_leak"],
)
@click.option("--agents", metavar="X", help="Agents to try.  [default: swap,quantile,paced,first]")
@flags(Effort, only=["jobs", "cluster", "currency", "margin"])
@click.option(
    "--runs",
    metavar="X",
    help="Confirmation runs; the search scales with it.  [default: 200, or what fits a minute]",
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="A folder for the runs and a report. It resumes."
)
@own_options
@as_json
def command(
    named: str | None, scenario: str | None, out: Path | None, as_json: bool, **options: Any
) -> None:
    """DATA is a table, a scenario or a TOML file. Give any of --deadline, --budget and --money.
    Pools go up to --pool-size. With --period, the budget and the money are each period's. --rule
    may list several rules."""
    with working("runs") as progress, resumable(out):
        found = plan(
            progress=progress,
            on_leader=lambda leader: tell(f"Best so far: {in_brief(leader)}"),
            out=out,
            **_settings(named, scenario, options),
        )
    if out:
        runs = replace(found, manifest=portable(found.manifest, out)).frame()
        line = shlex.join(["poolstream", *sys.argv[1:]])
        export(out, runs, found.report(in_full=True), command=line)
    show_report(found.report(), as_json=as_json)


def _settings(data: str | None, scenario: str | None, options: dict[str, Any]) -> dict[str, Any]:
    if not data or not data.lower().endswith(".toml"):
        return subject(data, scenario, given(options))
    settings = read_scenario_file(Path(data))
    if grid := settings.keys() & {"sweep", "variants"}:
        raise InputError(f"{data} has {min(grid)}, but a plan makes its own options")
    for name in Effort.declared():  # The file's runs and folder are those of its study.
        settings.pop(name, None)
    settings["loader"] = Loader([Path(data).parent])
    return settings | given(options | {"scenario": scenario})
