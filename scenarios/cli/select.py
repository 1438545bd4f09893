"""`poolstream select`: a labelling job on a live stream of JSON Lines."""

import json
import sys
from contextlib import ExitStack, redirect_stdout
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import click

from poolstream.agents import Agent, InputError, Live, read_journal
from poolstream.agents.elements import Pair
from poolstream.agents.errors import JournalError
from poolstream.agents.live import RunState
from poolstream.agents.text import visible
from poolstream.scenarios.cli.flags import flags, given
from poolstream.scenarios.job import Job, standardise
from poolstream.scenarios.live.catching_up import CatchUp
from poolstream.scenarios.live.dispatch import Dispatcher
from poolstream.scenarios.live.label_studio import Courier, Project
from poolstream.scenarios.live.lines import Lines
from poolstream.scenarios.live.messages import Message
from poolstream.scenarios.live.on_features import on_features
from poolstream.scenarios.live.options import (
    SIZES,
    SelectOptions,
    description,
    stored_schema,
    with_stored_options,
)
from poolstream.scenarios.live.pipe import Pipe
from poolstream.scenarios.live.settling import (
    ASK_FOR_TASK,
    is_task_in_doubt,
    settle_schema,
    shape_of,
)
from poolstream.scenarios.live.starting import read_starting
from poolstream.scenarios.schema import LeftOut, Schema
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.lineup import lineup, require_taken
from poolstream.scenarios.studies.loading import Loader, explained

_SAMPLE = 1000
"""The schema is settled from at most so many elements."""


@click.command()
@flags(Settings, only=SIZES)
@flags(SelectOptions)
@click.option("--expire", metavar="X", help="The same as --expiry.")
@click.option("--trust", is_flag=True, help="Let the journal load the code that it names.")
def command(expire: str | None, trust: bool, **flagged: Any) -> None:
    """\b
    Lines in:   {"x": ELEMENT}  or  {"ticket": 1, "y": LABEL}  or  {"ticket": 1, "skip": true}
    Lines out:  {"ticket": 1, "position": 512, "x": ELEMENT}  and at last  {"done": true, ...}"""
    options = given({"expiry": expire}) | given(flagged)
    state = _stored_run(options)
    if state is not None:
        options = with_stored_options(state, options, names=flagged, trust=trust)
    output = sys.stdout
    with redirect_stdout(sys.stderr), explained("select stopped"), ExitStack() as stack:
        status = _Selection(options, state, stack).run(output)
    if status:
        raise SystemExit(status)


class _Selection:
    """One run of the command. `state` is that of a journal to resume, and `stack` cleans up."""

    def __init__(self, options: dict[str, Any], state: RunState | None, stack: ExitStack):
        self._given = options
        self._state = state
        self._stack = stack
        sizes = dict(options)
        self._options = Loader().settings(SelectOptions.take(sizes))
        self._sizes = Settings.parse(sizes)
        stored = Schema() if state is None else stored_schema(state)
        schema = self._options.applied_to(stored)
        self._job = Job(self._options, schema.task, may_refer=self._sizes.reference != 0)
        classes = list(map(_as_in_json, self._options.classes)) or schema.classes
        self._schema = replace(schema, task=self._job.task, classes=classes)
        self._embedder = self._options.embedder()
        if self._embedder is not None:
            self._embedder([""])  # A model that is not there must fail now, not at the first fit.
        self._lines = Lines(sys.stdin.buffer)
        stack.callback(self._lines.close)

    def run(self, output: IO[str]) -> int:
        """Returns the exit status."""
        options = self._options
        courier = None
        if options.label_studio:
            project = Project(options.label_studio)
            courier = Courier(project, _warn, self._schema, every=options.poll)
            courier.check()
        is_new = self._state is None or not self._state.ledger.position
        if is_new:
            self._open().close()  # Wrong settings are refused before any wait for input.
            self._settle()
        known = self._starting_labels()
        if is_new:
            self._require_task(known)
        live = self._stack.enter_context(self._open(options.journal, known))
        about = description(self._given, self._schema)
        held_labels = [] if self._state is None else self._state.about.get("held_labels", [])
        live.describe(about | {"held_labels": held_labels})
        dispatcher = Dispatcher(
            live,
            self._schema,
            CatchUp(live, options.input),
            output,
            reads_times=bool(self._sizes.hold or options.period or options.expiry),
        )
        dispatcher.restore_held_labels(held_labels)
        if courier is not None:
            self._stack.callback(courier.stop)
            courier.start(live)
        status = Pipe(live, self._lines, dispatcher, options, _warn, courier).run()
        if self._sizes.hold:
            live.describe(about | {"held_labels": dispatcher.held_labels()})
        return status

    def _require_task(self, known: list[Pair]) -> None:
        """Refuse to begin on classes if the labels at hand look like a quantity."""
        labels = [y for _, y in known]
        labels += [line["y"] for line in self._offers if line.has_label]
        if is_task_in_doubt(labels, self._options, self._schema):
            raise InputError(ASK_FOR_TASK)

    @cached_property
    def _offers(self) -> list[Message]:
        """The lines of the first elements."""
        return self._lines.first_offers(_SAMPLE)

    def _settle(self) -> None:
        """Settle the schema from the first elements, and say which fields are no features."""
        sample = [line["x"] for line in self._offers]
        if not sample:
            return
        settled = settle_schema(sample, self._options)
        schema = self._options.applied_to(settled)
        self._schema = replace(schema, task=self._schema.task, classes=self._schema.classes)
        reasons = []
        for name, reason in schema.left_out.items():
            if reason is not LeftOut.IGNORED:
                reasons.append(f"{name!r} ({reason})")
            elif name not in settled.left_out:
                _warn(f"The first elements have no field {name!r} to ignore.")
        if reasons:
            _warn(f"Left out: {', '.join(reasons)}. --features overrides this.")

    def _agent(self) -> Agent:
        prepare = standardise(self._schema, self._embedder)
        rule, _ = self._job.build(prepare, self._schema.classes)
        (entrant,) = lineup(replace(self._sizes, agents=[self._options.agent]), {})
        require_taken(self._sizes, [entrant])
        return entrant.agent(on_features(rule, self._schema), self._sizes)

    def _open(self, journal: str | None = None, known: list[Pair] | None = None) -> Live:
        options = self._options
        return Live(
            self._agent(),
            self._sizes.seed,
            journal,
            hold=self._sizes.hold,
            period=options.period,
            expire=options.expiry,
            known=known or (),
            wait_forever=options.wait_forever,
            on_drift=_warn,
            on_warning=_warn,
            salvage=options.salvage,
        )

    def _starting_labels(self) -> list[Pair]:
        """A run that is resumed has its starting labels in its journal."""
        options = self._options
        if not options.initial_file:
            return []
        if self._state is not None and not self._state.ledger.known:
            raise InputError(f"{options.journal} began without starting labels, and takes none now")
        if options.journal and Path(options.journal).is_file():
            return []
        for line in self._offers:
            x = line["x"]
            if shape_of(x) == self._schema.shape:
                return read_starting(options, self._schema, self._schema.parse_features(x))
        raise InputError("the input has no element, to which the starting rows could be matched")


def _stored_run(options: dict[str, Any]) -> RunState | None:
    """What the journal holds. None if there is none yet, or if it must be salvaged."""
    if not Path(options.get("journal", "")).is_file():
        return None
    try:
        return read_journal(options["journal"])
    except JournalError:
        if not options.get("salvage"):
            raise
        return None


def _as_in_json(word: str) -> Any:
    """A class as it would stand in the input: 3 is a number, and spam is text."""
    try:
        return json.loads(word)
    except ValueError:
        return word


def _warn(message: str) -> None:
    click.echo(visible(message), err=True)
