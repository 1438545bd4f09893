"""A labelling job with people to label: from the options and any journal to an open live run."""

import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from poolstream.agents import Agent, InputError, Live, SpotChecks
from poolstream.agents.elements import Array, Pair, as_array, identities
from poolstream.agents.ledger import Id
from poolstream.agents.live import RunState
from poolstream.agents.rule import UNLABELLED, Rule
from poolstream.scenarios.job import Job, standardise
from poolstream.scenarios.live.label_studio import Courier
from poolstream.scenarios.live.on_features import feature_keys
from poolstream.scenarios.live.options import (
    FILE_OPTIONS,
    SelectOptions,
    stored_schema,
    with_earlier_defaults,
)
from poolstream.scenarios.live.project import Project
from poolstream.scenarios.live.settling import settle_columns
from poolstream.scenarios.live.tables import Rows, read_starting
from poolstream.scenarios.schema import AS_WRITTEN, LeftOut, Schema, Task, has_fractions
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.values import counted, first_few

_NOT_REMEMBERED = ("initial_file", "journal", "input", "pause", "salvage", "label_studio", "poll")
_FACTS = ("table", "held_labels", "shuffled")
"""The facts that a later call reads."""


class LiveJob(ABC):
    """One call of `select`.

    Args:
        given: The options as the user wrote them, with those of the journal. Defaults that a later
            call must keep are added to them.
        state: What the journal holds, if there is one.
        warn: Tells the user something.
        stack: Cleans up.

    Attributes:
        facts: What `describe` keeps in the journal, beside the options and the schema.
        ys: The labels that the journal had when this call began.
        offered: How many elements it had had.
        usual_task: The task if no option gives one. None leaves it to the labels.
    """

    usual_task: Task | None = None

    def __init__(
        self,
        given: dict[str, Any],
        state: RunState | None,
        warn: Callable[[str], None],
        stack: ExitStack,
    ):
        self.given = given
        self.state = state
        self.warn = warn
        self.stack = stack
        self.facts: dict[str, Any] = {}
        self.ys: list[Any] = []
        if state is not None:
            self.facts = {name: state.about[name] for name in _FACTS if name in state.about}
            self.ys = [y for _, y in state.labels]
        if "reference_file" in given:
            given["reference_file"] = os.path.abspath(given["reference_file"])
        sizes = dict(given)
        self.options = Loader().settings(SelectOptions.take(sizes))
        self.sizes = Settings.parse(sizes)
        self.offered = 0 if state is None else state.ledger.position
        self.is_new = not self.offered
        schema = self.options.applied_to(Schema() if state is None else stored_schema(state))
        classes = list(map(_as_in_json, self.options.classes))
        different = set(identities(as_array(classes)))
        task = schema.task or self.usual_task
        has_numbers = any(not isinstance(y, str) for y in self.ys)
        are_codes = has_fractions(classes) and task is Task.CLASSIFICATION and not has_numbers
        if are_codes or len(different) < len(set(self.options.classes)):  # As with 1 and 1.0.
            classes = self.options.classes
        self.schema = replace(schema, classes=classes or schema.classes)
        self._embedder = self.options.embedder()
        if self._embedder is not None:
            self._embedder([""])  # A model that is not there must fail now, not at the first fit.

    @abstractmethod
    def example(self) -> Any:
        """The features of an element, whose form the rows of other tables are given."""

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
        is_settled = rows.target or options.target or options.features
        if rows.may_be_lines and "y" in features and not is_settled:
            raise InputError(
                f"'y' in {file} may be the label, as on a pipe, or a feature. Give --target y, or"
                f" --features {','.join(features)}"
            )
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

    def require_same_rows(self, name: str, records: Sequence[Any], ids: Sequence[Id]) -> None:
        """Raise if a ticket's id names another row of a table, as the two would share a label."""
        by_id = dict(zip(map(str, ids), records, strict=True))
        for ticket in self.state.tickets if self.state else ():
            now, then = feature_keys(self.schema, [by_id.get(str(ticket.id), ticket.x), ticket.x])
            if now != then:
                raise InputError(
                    f"{name} has changed, or has the ids of another table: its row with the id"
                    f" {ticket.id} is not the one on ticket {ticket.ticket}. Restore it, or give"
                    " its rows ids of their own. To begin anew, write the labels with `poolstream"
                    " export`, and give labels.csv as the --initial-file of a new --journal"
                )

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

    def reference_rows(self) -> Array | None:
        """The rows of any `reference_file`."""
        if not self.options.reference_file:
            return None
        rows = Rows(self.options.reference_file, self.options)
        return as_array(rows.elements(self.schema, self.example()))

    def starting_labels(self) -> list[Pair]:
        """The rows of any `initial_file`. A run that is resumed has them in its journal."""
        options = self.options
        if not options.initial_file:
            return []
        if self.state is not None and not self.state.ledger.known:
            raise InputError(f"{options.journal} began without starting labels, and takes none now")
        if options.journal and os.path.isfile(options.journal):
            return []
        return read_starting(options, self.schema, self.example())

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

    def begin(self, live: Live, stored: Array | None) -> None:
        """Keep a run open until the end. A new one's model also learns from any `stored` rows."""
        self.stack.enter_context(live)
        self.describe(live)
        if self.state is None and stored is not None:
            live.study(np.random.default_rng(self.sizes.seed).permutation(stored)[:UNLABELLED])

    def courier(self) -> Courier | None:
        """What serves any Label Studio project."""
        if not self.options.label_studio:
            return None
        project = Project(self.options.label_studio)
        courier = Courier(project, self.warn, self.schema, every=self.options.poll)
        courier.check()
        self.stack.callback(courier.stop)
        return courier

    def describe(self, live: Live) -> None:
        """Keep the options, the schema and the `facts` in the journal."""
        forgotten = set(_NOT_REMEMBERED)
        if "table" not in self.facts and "reference_file" not in self.given:
            forgotten.update(FILE_OPTIONS)  # No later call will read a table.
        options = {name: value for name, value in self.given.items() if name not in forgotten}
        live.describe({"options": options, "job_schema": self.schema.record(), **self.facts})


def _as_in_json(word: str) -> Any:
    """A class as it would stand in the input: 3 is a number, and spam is text."""
    try:
        return json.loads(word)
    except ValueError:
        return word
