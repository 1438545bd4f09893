"""`poolstream export`: a live run's labels, and a model fitted to them."""

from pathlib import Path
from typing import Any

import click
import cloudpickle

from poolstream.agents import InputError, read_journal
from poolstream.agents.elements import as_array, identities
from poolstream.agents.live import RunState
from poolstream.agents.live.model import fit_model
from poolstream.scenarios.cli.flags import flags, given
from poolstream.scenarios.cli.screen import say
from poolstream.scenarios.job import Job, standardise
from poolstream.scenarios.live.options import LiveJobOptions, stored_schema, with_stored_options
from poolstream.scenarios.live.settling import ASK_FOR_TASK, is_task_in_doubt
from poolstream.scenarios.live.sheets import is_earlier_export, write_labels
from poolstream.scenarios.live.starting import read_starting
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.studies.loading import Loader, explained
from poolstream.scenarios.studies.store import write_whole
from poolstream.scenarios.values import counted

_SIGNATURE = b"\nExported by poolstream from the run "
"""With the run's name, this follows the pickle, where loading does not look."""


@click.command()
@click.argument("journal")
@click.option("--out", required=True, metavar="DIR", help="Folder for labels.csv and model.pkl.")
@click.option("--labels-only", is_flag=True, help="Fit no model.")
@click.option("--trust", is_flag=True, help="Let the journal load the code that it names.")
@flags(LiveJobOptions, without=["rule"])
def command(journal: str, out: str, labels_only: bool, trust: bool, **flagged: Any) -> None:
    """It works while the run goes on. The model is that of `select`, unless options change it."""
    state = read_journal(journal)
    labels_path = Path(out) / "labels.csv"
    model_path = Path(out) / "model.pkl"
    if labels_path.exists() and not is_earlier_export(state, labels_path):
        raise _not_of_this_run(labels_path)
    if not labels_only and model_path.exists() and not _is_earlier_model(state, model_path):
        raise _not_of_this_run(model_path)
    Path(out).mkdir(parents=True, exist_ok=True)
    write_labels(state, labels_path)
    say([f"Wrote {counted(len(state.labels), 'label')} to {labels_path}."])
    if labels_only:
        return
    chosen = with_stored_options(state, given(flagged), names=flagged, trust=trust)
    options = Loader().settings(LiveJobOptions.parse(chosen))
    with explained("no model was written"):
        model, description = _fitted(state, options)
        write_whole(model_path, cloudpickle.dumps(model) + _SIGNATURE + state.name.encode())
    say([f"Wrote {description}, to {model_path}."])
    if "options" not in state.about and options.model is None:
        say(["That is the default model, as a run from Python records none; see --model."])


def _not_of_this_run(path: Path) -> InputError:
    return InputError(
        f"{path} is not an export of this journal, or has been edited, and is left as it is. Move"
        " it, or give another --out"
    )


def _is_earlier_model(state: RunState, path: Path) -> bool:
    """Loading the file could run code. One with no signature goes by its class and its labels."""
    data = path.read_bytes()
    if _SIGNATURE in data:
        return data.endswith(_SIGNATURE + state.name.encode())
    return b"poolstream." in data[:40] and path.with_name("labels.csv").exists()


def _fitted(state: RunState, options: LiveJobOptions) -> tuple[Any, str]:
    """The model, and a description of it."""
    if not state.labels:
        raise InputError("the run has no label yet")
    schema = options.applied_to(stored_schema(state))
    job = Job(options, schema.task)
    labels = [(schema.features_of(x), y) for x, y in state.labels]
    is_task_stated = "options" not in state.about and schema.task  # By a rule from Python.
    if not is_task_stated and is_task_in_doubt([y for _, y in labels], options, schema):
        raise InputError(ASK_FOR_TASK)
    description = f"{type(job.model).__name__}, fitted to them"
    if options.initial_file:
        with_classes = schema.with_labels(y for _, y in labels)
        more = read_starting(options, with_classes, like=plain(labels[0][0]))
        started_from = {_key(schema.features_of(x), y) for x, y in state.ledger.known}
        more = [(x, y) for x, y in more if _key(x, y) not in started_from]
        labels = more + labels
        description += f" and to {counted(len(more), 'more row')} of {options.initial_file}"
    elif job.is_frozen and not state.ledger.known:
        raise InputError(
            "the model was trained already, and fitting it to the new labels alone would lose what"
            " it has learned. Add its training data: --initial-file TABLE --target COLUMN"
        )
    learner = job.learner(standardise(schema, options.embedder()), schema.classes)
    model = fit_model(learner, labels, state.settings["seed"])
    if model is None:
        learner.require_fit(labels, seed=0)
        raise InputError("the labels are too few, or all alike")
    if "options" in state.about:  # A run from Python gives its elements as they are.
        model.layout.parse = schema.parse_features
    return model, description


def _key(x: Any, y: Any) -> tuple[Any, Any]:
    """What is equal for two labelled rows that are the same."""
    return identities(as_array([x]))[0], y
