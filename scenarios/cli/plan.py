import shlex
import sys
from pathlib import Path
from typing import Any

import click

from poolstream.agents.errors import InputError
from poolstream.agents.text import visible
from poolstream.scenarios.builtin import all_options
from poolstream.scenarios.cli.flags import (
    as_json,
    flags,
    given,
    own_options,
    scenario_option,
    subject,
)
from poolstream.scenarios.cli.screen import say, show, show_json, tell, working
from poolstream.scenarios.planning.options import Goal
from poolstream.scenarios.planning.search import plan
from poolstream.scenarios.report import advice
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.scenario_file import read_scenario_file


@click.command()
@click.argument("data", required=False)
@scenario_option
@flags(
    Goal,
    *all_options(),
    without=["data", "agents", "shared", "exclusive", "allow_leak", "period", "periods"],
)
@click.option("--agents", metavar="X", help="Agents to try.  [default: swap,quantile,first]")
@flags(Effort, only=["jobs", "cluster", "currency"])
@click.option(
    "--runs",
    metavar="X",
    help="Confirmation runs; the search scales with it.  [default: 200, or what fits five minutes]",
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="A folder for the runs and a report. It resumes."
)
@own_options
@as_json
def command(
    data: str | None, scenario: str | None, out: Path | None, as_json: bool, **options: Any
) -> None:
    """DATA is a table, a scenario or a TOML file. Give any of --deadline, --budget and --money.
    Pools go up to --pool-size. For labelling it tries the usual rule and cover, unless --rule lists
    others."""
    with working("runs") as progress:
        try:
            found = plan(
                progress=progress,
                on_leader=lambda leader: tell(f"Best so far: {advice.in_brief(leader)}"),
                out=out,
                **_settings(data, scenario, options),
            )
        except KeyboardInterrupt as stop:
            if out is not None:
                stop.add_note(f"Finished runs are kept in {out}, and the same command resumes")
            raise
    if out is not None:
        advice.export_plan(found, out, shlex.join(["poolstream", *sys.argv[1:]]))
    if as_json:
        show_json(advice.as_json(found))
        return
    say(advice.introduction(found))
    show(advice.frontier_table(found))
    take, *why = advice.advice(found)
    say(["", take], "bold")
    say(f"- {line}" for line in why)
    for purpose, line in advice.next_steps(found).items():
        say(["", f"To {purpose} it:"], "bold")
        click.echo(f"  {visible(line)}")
    if differences := advice.differences(found):
        say(["", "The deployed job differs from the simulated one:"], "bold")
        say(f"- {line}" for line in differences)


def _settings(data: str | None, scenario: str | None, options: dict[str, Any]) -> dict[str, Any]:
    if data is None or not data.lower().endswith(".toml"):
        return subject(data, scenario, options)
    stored = read_scenario_file(Path(data))
    if grid := stored.keys() & {"sweep", "variants"}:
        raise InputError(f"{data} has {min(grid)}, but a plan makes its own options")
    # The file's runs and folder are those of its study.
    stored = {key: value for key, value in stored.items() if key not in Effort.declared()}
    return (
        stored | given({"scenario": scenario, **options}) | {"loader": Loader([Path(data).parent])}
    )
