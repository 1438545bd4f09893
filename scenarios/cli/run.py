"""`poolstream run`: a study from a scenario's name, a TOML file or a folder."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from poolstream.scenarios.builtin import SCENARIOS, all_options
from poolstream.scenarios.cli.flags import as_json, detail, flags, given, own_options, trust
from poolstream.scenarios.cli.studies import perform, show_report
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.results import Results
from poolstream.scenarios.studies.store import read_manifest, require_this_release
from poolstream.scenarios.studies.study import Study


@click.command()
@click.argument("scenario")
@flags(*all_options(), Effort)
@own_options
@trust
@detail
@as_json
def command(scenario: str, trust: bool, detail: bool, as_json: bool, **options: Any) -> None:
    """SCENARIO is a TOML file, a study's folder, or labelling, promotion, sensors, trial,
    offers, or theorem6, 7, 9, 12, 13, 15 or 16. Options override a file. The defaults shown are
    those of labelling."""
    options = given(options)
    path = Path(scenario)
    if scenario in SCENARIOS or not (path.exists() or path.suffix.lower() == ".toml"):
        make = partial(Study, scenario, **options)
    elif not path.is_dir():
        make = partial(Study.from_file, path, **options)
    else:
        stored = read_manifest(path)
        if stored.origin and not stored.is_plan and options.keys() <= {"jobs"}:
            # An earlier release's study is shown as it is, which needs no data and no code.
            show_report(Results.load(path).report(in_full=detail), as_json=as_json)
            return
        require_this_release(path, stored)
        make = partial(Study.from_folder, path, trust=trust, **options)
    perform(make, as_json=as_json, detail=detail)
