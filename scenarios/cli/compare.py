"""`poolstream compare`: a labelling study of a table."""

from typing import Any

import click

from poolstream.scenarios.builtin.labelling.settings import LabellingSettings
from poolstream.scenarios.cli.flags import as_json, detail, flags, given
from poolstream.scenarios.cli.studies import perform
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.study import Study


@click.command()
@click.argument("data")
@flags(LabellingSettings, Effort, without=["data"])
@detail
@as_json
def command(detail: bool, as_json: bool, **options: Any) -> None:
    """DATA is a file, such as CSV, JSON Lines, Parquet, xlsx or .npy, or else digits, wine, iris,
    breast-cancer, diabetes, messages or river:Dataset."""
    perform(lambda: Study("labelling", **given(options)), as_json=as_json, detail=detail)
