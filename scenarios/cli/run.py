from pathlib import Path
from typing import Any

import click

from poolstream.agents.errors import InputError
from poolstream.agents.text import visible
from poolstream.scenarios.builtin import SCENARIOS, all_options
from poolstream.scenarios.cli.flags import as_json, detail, flags, given, own_options, trust
from poolstream.scenarios.cli.studies import perform, present
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.loading import Untrusted
from poolstream.scenarios.studies.results import Results
from poolstream.scenarios.studies.store import read_manifest
from poolstream.scenarios.studies.study import Study


@click.command()
@click.argument("scenario")
@flags(*all_options(), Effort)
@own_options
@trust
@detail
@as_json
def command(scenario: str, trust: bool, detail: bool, as_json: bool, **options: Any) -> None:
    """SCENARIO is a TOML file, a study's folder, or labelling, promotion, sensors, trial, or
    theorem6, 7, 9, 12, 13, 15 or 16. Options override a file. The defaults shown are those of
    labelling."""
    try:
        perform(lambda: _study(scenario, given(options), trust), as_json=as_json, detail=detail)
    except InputError as error:
        # Its data may have gone, or be read otherwise now. That must not keep it from opening.
        wants_more = given(options).keys() - {"jobs"}
        if isinstance(error, Untrusted) or wants_more or not _is_earlier_study(Path(scenario)):
            raise
        click.echo(visible(f"This study cannot be extended: {error}"), err=True)
        present(Results.load(scenario), as_json=as_json, detail=detail)


def _is_earlier_study(path: Path) -> bool:
    if not path.is_dir():
        return False
    manifest = read_manifest(path)
    return manifest.is_earlier and not manifest.is_plan


def _study(scenario: str, options: dict[str, Any], trust: bool) -> Study:
    path = Path(scenario)
    if scenario not in SCENARIOS:
        if path.is_dir():
            return Study.from_folder(path, trust=trust, **options)
        if path.exists() or path.suffix.lower() == ".toml":
            return Study.from_file(path, **options)
    return Study(scenario, **options)
