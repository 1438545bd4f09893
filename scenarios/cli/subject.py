"""The DATA argument of commands that also work on scenarios other than labelling."""

from typing import Any

import click

from poolstream.scenarios.catalogue import SCENARIOS
from poolstream.scenarios.cli.flags import given

scenario_option = click.option(
    "--scenario", metavar="X", help="The scenario.  [default: labelling]"
)


def subject(data: str | None, scenario: str | None, options: dict[str, Any]) -> dict[str, Any]:
    """DATA may be a scenario's name, which then runs on its built-in data."""
    if data in SCENARIOS and scenario is None:
        data, scenario = None, data
    return given({"scenario": scenario or "labelling", "data": data, **options})
