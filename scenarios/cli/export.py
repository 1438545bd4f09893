"""`poolstream export`: a live run's labels, a model fitted to them, and its predictions."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import cloudpickle

from poolstream.agents import InputError, read_journal
from poolstream.agents.episodes.model import Fitter, studies_unlabelled
from poolstream.agents.live import RunState
from poolstream.scenarios.cli.flags import flags, given
from poolstream.scenarios.cli.screen import say, working
from poolstream.scenarios.job import Job, standardise
from poolstream.scenarios.live.on_features import feature_keys
from poolstream.scenarios.live.options import (
    LiveJobOptions,
    is_stored_pool,
    require_table,
    stored_schema,
    with_earlier_defaults,
    with_stored_options,
)
from poolstream.scenarios.live.predictions import predictions, remark_on_one_class
from poolstream.scenarios.live.settling import (
    ASK_FOR_TASK,
    is_task_in_doubt,
    remark_on_task,
    require_settled_task,
    task_of_labels,
)
from poolstream.scenarios.live.sheets import is_earlier_export, write_labels
from poolstream.scenarios.live.tables import Rows, read_starting
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.report.export import csv_text
from poolstream.scenarios.schema import Schema
from poolstream.scenarios.studies.loading import Loader, explained
from poolstream.scenarios.studies.store import write_whole
from poolstream.scenarios.values import counted

_SIGNATURE = b"\nExported by poolstream from the run "
"""With the run's name, this follows the pickle, where loading does not look.

Before it stands the digest of any predictions, by which an edited file is known.
"""


@click.command()
@click.argument("journal")
@click.option("--out", required=True, metavar="DIR", help="Folder for labels.csv and model.pkl.")
@click.option("--predict", metavar="FILE", help="Write predictions.csv for this table's rows.")
@click.option("--labels-only", is_flag=True, help="Fit no model.")
@click.option("--trust", is_flag=True, help="Let the journal load the code that it names.")
@flags(LiveJobOptions, without=["rule", "positive", "time_column"])
def command(
    journal: str, out: str, predict: str | None, labels_only: bool, trust: bool, **flagged: Any
) -> None:
    """It works while the run goes on. The model is that of `select`, unless options change it."""
    if predict and labels_only:
        raise InputError("--predict needs a model, and --labels-only fits none")
    asked = given(flagged)
    require_table(asked, [predict, asked.get("initial_file"), asked.get("reference_file")])
    state = read_journal(journal)
    labels_path = Path(out) / "labels.csv"
    model_path = Path(out) / "model.pkl"
    predictions_path = Path(out) / "predictions.csv"
    if labels_path.exists() and not is_earlier_export(state, labels_path):
        raise _not_of_this_run(labels_path)
    if not labels_only and model_path.exists() and not _is_earlier_model(state, model_path):
        raise _not_of_this_run(model_path)
    digest = _earlier_digest(predictions_path, model_path)
    if predict and predictions_path.exists() and not digest:
        raise _not_of_this_run(predictions_path)
    Path(out).mkdir(parents=True, exist_ok=True)
    write_labels(state, labels_path)
    say([f"Wrote {counted(len(state.labels), 'label')} to {labels_path}."])
    if labels_only:
        return
    names = [*flagged.keys() - {"reference_file"}, "time_column"]  # The journal has its rows.
    chosen = with_stored_options(state, asked, names, trust=trust)
    options = Loader().settings(LiveJobOptions.parse(chosen))
    schema = options.applied_to(stored_schema(state))
    with explained("no model was written"), working("rows") as progress:
        model, description, remarks = _fitted(state, options, schema)
        if predict:
            table = predictions(state, schema, model, Rows(predict, options), progress)
            text = csv_text(table).encode()
            digest = _digest(text)
        signature = digest + _SIGNATURE + state.name.encode()
        write_whole(model_path, cloudpickle.dumps(model) + signature)
    say([f"Wrote {description}, to {model_path}.", *remarks])
    if predict:
        write_whole(predictions_path, text)
        say([f"Wrote a label for each of {counted(len(table), 'row')} to {predictions_path}."])
        say(remark_on_one_class(table))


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


def _digest(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


def _earlier_digest(predictions: Path, model: Path) -> bytes:
    """That of the predictions, if they are as an export wrote them. Otherwise it is empty."""
    if not (predictions.exists() and model.exists()):
        return b""
    digest = _digest(predictions.read_bytes())
    return digest if digest + _SIGNATURE in model.read_bytes() else b""


def _fitted(state: RunState, options: LiveJobOptions, schema: Schema) -> tuple[Any, str, list[str]]:
    """The model, a description of it, and what else the user should know."""
    if not state.labels:
        raise InputError("the run has no label yet")
    remarks = []
    ys = [y for _, y in state.labels]
    is_from_python = "options" not in state.about
    if is_from_python and options.model is None:
        remarks.append("That is the default model, as a run from Python records none; see --model.")
    task = task_of_labels(ys, options, schema) if is_stored_pool(state) else schema.task
    if not is_from_python or state.version < 3:
        options = with_earlier_defaults(options, task)
    job = Job(options, task)
    if is_stored_pool(state):
        if task is None:
            require_settled_task(ys, options, schema)
        remarks += remark_on_task(ys, job.task, schema)
    elif not (is_from_python and task) and is_task_in_doubt(ys, options, schema):
        raise InputError(ASK_FOR_TASK)
    labels = [(schema.features_of(x), y) for x, y in state.current_labels]
    if not labels:
        raise InputError("no label has come since the alarm, and earlier ones would mislead")
    like = plain(labels[0][0])
    description = f"{type(job.model).__name__}, fitted to them"
    if len(labels) < len(ys):
        description = f"{type(job.model).__name__}, fitted to the last {len(labels):,} of them"
        remarks.append("The spot checks show that the earlier labels mislead; see `status`.")
    if options.initial_file:
        more = read_starting(options, replace(schema, task=task).with_labels(ys), like)
        started_from = {(*feature_keys(schema, [x]), y) for x, y in state.ledger.known}
        more = [(x, y) for x, y in more if (*feature_keys(schema, [x]), y) not in started_from]
        labels = more + labels
        description += f" and to {counted(len(more), 'more row')} of {options.initial_file}"
    elif job.is_frozen and not state.ledger.known:
        raise InputError(
            "the model was trained already, and fitting it to the new labels alone would lose what"
            " it has learned. Add its training data: --initial-file TABLE --target COLUMN"
        )
    learner: Any = job.learner(standardise(schema, options.embedder()), schema.classes)
    unlabelled = []
    if studies_unlabelled(learner):
        unlabelled = _unlabelled(state, options, schema, like)
    if unlabelled:
        remarks.append(f"It also learned from a sample of {len(unlabelled):,} unlabelled elements.")
    model = Fitter(learner, state.settings["seed"]).fit(labels, unlabelled)
    if model is None:
        learner.require_fit(labels, seed=0)
        raise InputError("the labels are too few, or all alike")
    if not is_from_python:  # A run from Python gives its elements as they are.
        model.layout.parse = schema.parse_features
    return model, description, remarks


def _unlabelled(state: RunState, options: LiveJobOptions, schema: Schema, like: Any) -> list[Any]:
    """The features of the journal's sample, and of the rows of any `reference_file`."""
    xs = list(map(schema.features_of, state.sample))
    if is_stored_pool(state):  # Its picks have come twice.
        xs = list(dict(zip(feature_keys(schema, xs), xs, strict=True)).values())
    if options.reference_file:
        xs += Rows(options.reference_file, options).elements(schema, like)
    return xs
