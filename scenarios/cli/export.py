"""`poolstream export`: a live run's labels, and a model fitted to them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import cloudpickle

from poolstream.agents import InputError, UtilityRule, read_journal
from poolstream.agents.elements import Pair
from poolstream.agents.live import RunState
from poolstream.agents.live.model import fit_model
from poolstream.agents.rules import Standardise
from poolstream.agents.rules.models.inputs import is_river
from poolstream.scenarios import values as v
from poolstream.scenarios.cli.flags import flags, given
from poolstream.scenarios.cli.screen import say
from poolstream.scenarios.live.sheets import is_earlier_export, task_of, write_labels
from poolstream.scenarios.live.starting import read_starting
from poolstream.scenarios.live.values import PipeModel, distinct, plain
from poolstream.scenarios.models import Modelling, Recipe, Representing
from poolstream.scenarios.options import option
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.readers.labels import Task
from poolstream.scenarios.studies.loading import Loader, explained
from poolstream.scenarios.studies.store import write_whole
from poolstream.scenarios.values import counted

_SIGNATURE = b"\nExported by poolstream from the run "
"""With the run's name, this follows the pickle, where loading does not look."""


@dataclass(frozen=True, eq=False)
class Exporting(Representing, Modelling):
    """The options of the exported model."""

    initial_file: str | None = option(
        None, v.thing, "A table of more labelled rows to fit to, such as the training data."
    )
    target: str | None = option(None, v.text, "Its column of labels, if that is not 'label'.")

    def __post_init__(self) -> None:
        if self.target and not self.initial_file:
            raise InputError("target has no effect without --initial-file")


@click.command()
@click.argument("journal")
@click.option("--out", required=True, metavar="DIR", help="Folder for labels.csv and model.pkl.")
@click.option("--labels-only", is_flag=True, help="Fit no model.")
@click.option("--trust", is_flag=True, help="Let the journal load the code that it names.")
@flags(Exporting, without=["rule"])
@flags(Format)
def command(journal: str, out: str, labels_only: bool, trust: bool, **options: Any) -> None:
    """It works while the run goes on. The model is that of `select`, unless options change it."""
    contents = read_journal(journal)
    format = Format.take(options)
    if not options["initial_file"]:
        format.require_only(why="there is no --initial-file")
    labels_path = Path(out) / "labels.csv"
    model_path = Path(out) / "model.pkl"
    if labels_path.exists() and not is_earlier_export(contents, labels_path):
        raise _not_of_this_run(labels_path)
    if not labels_only and model_path.exists() and not _is_earlier_model(contents, model_path):
        raise _not_of_this_run(model_path)
    Path(out).mkdir(parents=True, exist_ok=True)
    write_labels(contents, labels_path)
    say([f"Wrote {counted(len(contents.labels), 'label')} to {labels_path}."])
    if labels_only:
        return
    settings = _settings(contents, given(options), trust)
    with explained("no model was written"):
        model, description = _fitted(contents, settings, format)
        write_whole(model_path, cloudpickle.dumps(model) + _SIGNATURE + contents.name.encode())
    say([f"Wrote {description}, to {model_path}."])
    if "options" not in contents.about and settings.model is None:
        say(["That is the default model, as a run from Python records none; see --model."])


def _not_of_this_run(path: Path) -> InputError:
    return InputError(
        f"{path} is not an export of this journal, or has been edited, and is left as it is. Move"
        " it, or give another --out"
    )


def _is_earlier_model(contents: RunState, path: Path) -> bool:
    """Loading the file could run code. One with no signature goes by its class and its labels."""
    data = path.read_bytes()
    if _SIGNATURE in data:
        return data.endswith(_SIGNATURE + contents.name.encode())
    return b"poolstream." in data[:40] and path.with_name("labels.csv").exists()


def _settings(contents: RunState, options: dict[str, Any], trust: bool) -> Exporting:
    stored = contents.about.get("options", {})
    for name in ("model", "embed"):
        runs = name in stored and (name == "embed" or ":" in str(stored[name]))
        if runs and name not in options and not trust:
            raise InputError(
                f"the journal names the {name} {stored[name]!r}, which loading would run. If you"
                " trust its author, give --trust"
            )
    known = {name: value for name, value in stored.items() if name != "rule"}
    return Loader().settings(Exporting.parse(known | options))


def _fitted(contents: RunState, settings: Exporting, format: Format) -> tuple[Any, str]:
    """The model, and a description of it."""
    task = settings.task or task_of(contents)
    recipe = Recipe(settings, Task(task) if task else None, is_embedded=bool(settings.embed))
    more = _more_labels(contents, settings, format, recipe.task)
    labels = [*more, *contents.labels]
    learns_on = is_river(recipe.model) or hasattr(recipe.model, "partial_fit")
    if settings.trained and not (learns_on or more or contents.ledger.known):
        raise InputError(
            "the model was trained already, and fitting it to the new labels alone would lose what"
            " it has learned. Add its training data: --initial-file TABLE --target COLUMN"
        )
    if not is_river(recipe.model):  # The model need not suit any ready-made rule.
        recipe = Recipe(replace(settings, rule=UtilityRule(lambda history: len)), recipe.task)
    prepare = Standardise(settings.categorical, embed=settings.embedder())
    _, learner = recipe.build(prepare, contents.about.get("classes", []))
    model = fit_model(learner, labels, contents.settings["seed"]) if labels else None
    if model is None:
        raise InputError("the labels are too few, or all alike")
    if "options" in contents.about:
        model = PipeModel(model, contents.element_type.fields, settings.categorical)
    description = f"{type(recipe.model).__name__}, fitted to them"
    if more:
        description += f" and to {counted(len(more), 'row')} of {settings.initial_file}"
    return model, description


def _more_labels(contents: RunState, settings: Exporting, format: Format, task: Task) -> list[Pair]:
    """The rows of the initial file, in the form of the run's own."""
    if not settings.initial_file:
        return []
    if not contents.labels:
        raise InputError("the run has no label yet")
    return read_starting(
        settings.initial_file,
        format,
        settings.target,
        task,
        like=plain(contents.labels[0][0]),
        categorical=settings.categorical,
        classes=distinct([y for _, y in contents.labels]),
    )
