"""A labelling job with people to label: from the options and any journal to an open live run."""

import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from poolstream.agents import Agent, InputError, Live, SpotChecks
from poolstream.agents.elements import Array, Pair, as_array
from poolstream.agents.live import RunState, Ticket
from poolstream.agents.rule import UNLABELLED, Rule
from poolstream.scenarios.job import Job, standardise
from poolstream.scenarios.live.label_studio import Courier
from poolstream.scenarios.live.options import (
    SelectOptions,
    remembered,
    stored_schema,
    with_earlier_defaults,
)
from poolstream.scenarios.live.project import Project
from poolstream.scenarios.live.settling import settle_columns
from poolstream.scenarios.live.tables import Rows, read_starting
from poolstream.scenarios.schema import AS_WRITTEN, LeftOut, Schema, Task
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.values import counted, first_few

_FACTS = ("table", "held_labels", "shuffled")
"""Those that a later call reads."""


class LiveJob:
    """One call of `select`.

    Args:
        given: The options as the user wrote them, with those of the journal. Defaults that a later
            call must keep are added to them.
        state: What the journal holds, if there is one.
        warn: Tells the user something.

    Attributes:
        facts: What `describe` keeps in the journal, beside the options and the schema.
        ys: The labels that the journal had when this call began.
        tickets: The tickets that it had.
    """

    def __init__(self, given: dict[str, Any], state: RunState | None, warn: Callable[[str], None]):
        self.given = given
        self.state = state
        self.warn = warn
        self.facts: dict[str, Any] = {}
        self.ys: list[Any] = []
        self.tickets: list[Ticket] = []
        if state is not None:
            self.facts = {name: state.about[name] for name in _FACTS if name in state.about}
            self.ys = [y for _, y in state.labels]
            self.tickets = state.tickets
        if "reference_file" in given:
            given["reference_file"] = os.path.abspath(given["reference_file"])
        sizes = dict(given)
        self.options = Loader().settings(SelectOptions.take(sizes))
        self.sizes = Settings.parse(sizes)
        self.is_new = state is None or not state.ledger.position
        schema = self.options.applied_to(Schema() if state is None else stored_schema(state))
        classes = list(map(_as_in_json, self.options.classes)) or schema.classes
        self.schema = replace(schema, classes=classes)
        self._embedder = self.options.embedder()
        if self._embedder is not None:
            self._embedder([""])  # A model that is not there must fail now, not at the first fit.

    def settle(self, settled: Schema) -> None:
        """Take the schema of the first elements, and say which fields are no features."""
        schema = self.options.applied_to(settled)
        self.schema = replace(schema, task=self.schema.task, classes=self.schema.classes)
        reasons = []
        for name, reason in schema.left_out.items():
            if reason is not LeftOut.IGNORED:
                reasons.append(f"{name!r} ({reason})")
            elif name not in settled.left_out:
                self.warn(f"The first elements have no field {name!r} to ignore.")
        if reasons:
            self.warn(f"Left out: {', '.join(reasons)}. --features overrides this.")

    def table(self, file: str) -> Rows:
        """The rows of a file, which settle a new run's schema."""
        options = self.options
        rows = Rows(file, options)
        if not self.is_new:
            if rows.target in self.schema.features_of(dict.fromkeys(self.schema.columns)):
                raise InputError(
                    f"{options.journal} has {rows.target!r} as a feature. To take it as the labels,"
                    " give another --journal"
                )
            return rows
        if not options.initial_file:
            rows.require_named_target()
        for name in options.unwanted:
            rows.sheet.find(name)  # It raises for a misspelt one.
        settled = settle_columns(rows.sheet, options)
        columns = {**settled.columns, **dict.fromkeys(settled.left_out, AS_WRITTEN)}
        self.settle(replace(settled, columns=columns))
        features = list(self.schema.features_of(dict.fromkeys(columns)))
        self.warn(f"{file} has {counted(len(rows), 'row')}. Features: {first_few(features, 8)}")
        for remark in rows.sheet.remarks:
            self.warn(remark)
        if rows.target is not None:
            self.warn(f"Its labels are in {rows.target!r}.")
        elif sparse := list(filter(rows.is_mostly_empty, features)):
            self.warn(
                f"{sparse[0]!r} is mostly empty. If it holds labels, give it as --target, with"
                " another --journal."
            )
        return rows

    def definition(self, task: Task | None) -> Job:
        """The rule and the model for a task. Without one, the model decides it."""
        options = self.options
        state = self.state
        if state is not None and (state.about.get("options") or not self.is_new):
            options = with_earlier_defaults(options, task)
        job = Job(options, task, may_refer=self.sizes.reference != 0)
        self.given |= job.defaults
        return job

    def rule(self, job: Job, stored: Array | None = None, elements: float = math.inf) -> Rule:
        """The rule over features, which studies any `stored` ones. So many `elements` will come."""
        prepare = standardise(self.schema, self._embedder)
        rule, _ = job.build(prepare, self.schema.classes, stored=stored, elements=elements)
        return rule

    def reference_rows(self, like: Callable[[], Any]) -> Array | None:
        """The rows of any `reference_file`. `like` gives the features of an element."""
        if not self.options.reference_file:
            return None
        rows = Rows(self.options.reference_file, self.options)
        return as_array(rows.elements(self.schema, like()))

    def starting_labels(self, like: Callable[[], Any]) -> list[Pair]:
        """The rows of any `initial_file`. A run that is resumed has them in its journal."""
        options = self.options
        if not options.initial_file:
            return []
        if self.state is not None and not self.state.ledger.known:
            raise InputError(f"{options.journal} began without starting labels, and takes none now")
        if options.journal and os.path.isfile(options.journal):
            return []
        return read_starting(options, self.schema, like())

    def open(
        self,
        agent: Agent,
        journal: str | None = None,
        known: Sequence[Pair] = (),
        spot_checks: SpotChecks | float = 0,
    ) -> Live:
        """A live run, which is new or goes on from its journal."""
        options = self.options
        return Live(
            agent,
            self.sizes.seed,
            journal,
            hold=self.sizes.hold,
            period=options.period,
            expire=options.expiry,
            known=known,
            spot_checks=spot_checks,
            wait_forever=options.wait_forever,
            on_drift=self.warn,
            on_warning=self.warn,
            salvage=options.salvage,
        )

    def study(self, live: Live, rows: Array | None) -> None:
        """Give a new run's model some stored rows to learn from, beside those that are offered."""
        if self.state is None and rows is not None:
            live.study(np.random.default_rng(self.sizes.seed).permutation(rows)[:UNLABELLED])

    def courier(self, stack: ExitStack) -> Courier | None:
        """What serves any Label Studio project, until the `stack` closes."""
        if not self.options.label_studio:
            return None
        project = Project(self.options.label_studio)
        courier = Courier(project, self.warn, self.schema, every=self.options.poll)
        courier.check()
        stack.callback(courier.stop)
        return courier

    def describe(self, live: Live) -> None:
        """Keep the options, the schema and the `facts` in the journal."""
        reads_table = "table" in self.facts or "reference_file" in self.given
        options = remembered(self.given, reads_table=reads_table)
        live.describe({"options": options, "job_schema": self.schema.record(), **self.facts})


def _as_in_json(word: str) -> Any:
    """A class as it would stand in the input: 3 is a number, and spam is text."""
    try:
        return json.loads(word)
    except ValueError:
        return word
