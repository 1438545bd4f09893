"""`select` on a stream, which is the lines of standard input or the rows of a table."""

import hashlib
import json
import math
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import IO, Any

import numpy as np

from poolstream.agents import Agent, InputError, Live, SpotChecks
from poolstream.agents.algorithms.horizon import HorizonAgent
from poolstream.agents.elements import Array, Pair
from poolstream.agents.episodes.model import learner_of
from poolstream.agents.live.recent import REMEMBERED
from poolstream.agents.rule import Rule, Utility
from poolstream.scenarios.live.dispatch import Dispatcher
from poolstream.scenarios.live.job import LiveJob
from poolstream.scenarios.live.lines import Lines
from poolstream.scenarios.live.messages import Message
from poolstream.scenarios.live.on_features import on_features
from poolstream.scenarios.live.pipe import Pipe, Working
from poolstream.scenarios.live.settling import (
    ASK_FOR_TASK,
    is_task_in_doubt,
    settle_schema,
    shape_of,
    task_of_labels,
)
from poolstream.scenarios.live.tables import require_same_rows
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.studies.lineup import lineup, require_taken

_SAMPLE = 1000
"""The schema is settled from at most so many elements."""

_TELLING_ROWS = 10

_SPOT_CHECKS = 0.2
"""The share of paced's budget for a period that is picked at random, unless it is given."""

_ONLY_FOR_SWAP = {"batch", "patience", "wait_forever"}

_GUESS_PER_PICK = 25
"""Paced's pool size is its guess of the first period's traffic: this many elements for a pick."""


class StreamRun:
    """One call of `select` on a stream. `file` is the table, if any, and `stack` cleans up."""

    def __init__(self, job: LiveJob, file: str | None, stack: ExitStack):
        self._job = job
        self._file = file
        self._stack = stack
        options = job.options
        self._reads_times = bool(job.sizes.hold or options.period or options.expiry)
        self._elements = math.inf
        """How many elements the run will get in all, if that is known."""
        self._first_guess: int | None = None
        """A table's mean rows in a period."""
        self._is_shuffled = False
        self._lines = self._input_lines() if file is None else self._table_lines(file)
        stack.callback(self._lines.close)

    def run(self, output: IO[str], working: Working) -> int:
        """Returns the exit status."""
        job = self._job
        options = job.options
        self._definition = job.definition(job.schema.task)
        job.schema = replace(job.schema, task=self._definition.task)
        courier = job.courier(self._stack)
        if job.is_new and self._file is None:
            self._open(self._agent()).close()  # Wrong settings are refused before any wait.
            self._settle()
        known = job.starting_labels(self._example)
        if job.is_new:
            self._require_task(known)
        stored = job.reference_rows(self._example)
        agent = self._agent(stored)
        live = self._stack.enter_context(self._open(agent, options.journal, known))
        if agent.rule.reference is not None and stored is None:
            job.given["reference"] = agent.reference_size  # Its default depends on the input.
        if job.sizes.spot_checks == 1 and not (self._is_shuffled or options.period):
            job.warn(
                f"The checks come from the first {agent.pool_size:,} elements, and stand for the"
                " rest only if the order is random."
            )
        job.describe(live)
        job.study(live, stored)
        input = options.input if self._file is None else "continues"  # A table's rows have ids.
        dispatcher = Dispatcher(
            live, job.schema, output, input=input, reads_times=self._reads_times
        )
        dispatcher.restore_held_labels(job.facts.get("held_labels", []))
        if courier is not None:
            courier.start(live)
        status = Pipe(live, self._lines, dispatcher, options, job.warn, courier, working).run()
        job.facts["held_labels"] = dispatcher.held_labels()
        job.facts["ended"] = {
            "offered": live.progress.offered,
            "elements_left": live.progress.elements_left,
        }
        job.describe(live)
        return status

    def _input_lines(self) -> Lines:
        """Those of standard input. A file of elements is shuffled if all picks are spot checks."""
        job = self._job
        lines = Lines(sys.stdin.buffer)
        restarts = job.options.input == "restarts" and not job.is_new
        if restarts:
            self._is_shuffled = "shuffled" in job.facts
        elif job.sizes.spot_checks == 1 and lines.is_file and not self._reads_times:
            self._is_shuffled = not lines.survey(owed=()).last_answer
        if not self._is_shuffled:
            return lines
        data = sys.stdin.buffer.read() if lines.is_file else b""
        digest = _digest(data)
        if restarts and digest != job.facts["shuffled"]:
            raise InputError("this run shuffled its input, and can restart only on the same file")
        job.facts["shuffled"] = digest
        texts = data.splitlines()
        return self._spooled(len(texts), texts.__getitem__)

    def _spooled(self, count: int, line_at: Callable[[int], bytes], skipped: int = 0) -> Lines:
        """So many lines as a file, shuffled if the input is, and without the first `skipped`."""
        order = np.arange(count)
        if self._is_shuffled:  # A file may well be sorted.
            self._job.warn("The input is shuffled, so that the spot checks stand for all of it.")
            np.random.default_rng(self._job.sizes.seed).shuffle(order)
        places = order[skipped:].tolist()
        file = self._stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.writelines(line_at(place) + b"\n" for place in places)
        file.seek(0)
        return Lines(file, places)

    def _table_lines(self, file: str) -> Lines:
        """A table's rows as a file of lines, each with its id and any label and time."""
        job = self._job
        rows = job.table(file)
        labels = rows.labels(job.schema.with_labels(job.ys))
        task = task_of_labels(list(labels.values()), job.options, job.schema)
        job.schema = replace(job.schema, task=task)
        times = rows.seconds(job.options.time_column, job.schema) if self._reads_times else None
        if times is None and job.options.period:
            raise InputError(f"a period needs the rows' times, and {file} has no --time-column")
        if times is None or job.options.period is None:
            self._elements = len(rows)
        else:
            periods = max((max(times) - min(times)) / job.options.period, 1)
            self._first_guess = round(len(rows) / periods)
        records = rows.records(job.schema)
        start = self._start_of(plain(records[:_TELLING_ROWS]))
        id_column = rows.id_column(job.schema)
        ids = rows.ids(id_column) if id_column else range(start, start + len(rows))
        require_same_rows(file, records, ids, job.schema, job.tickets)
        had = 0 if job.state is None else job.state.ledger.position - start
        self._is_shuffled = times is None and bool(job.sizes.spot_checks)

        def line_at(place: int) -> bytes:
            line = {"x": plain(records[place]), "id": ids[place], "y": labels.get(place)}
            if times is not None:
                line["time"] = times[place]
            return json.dumps(line).encode()

        # The run knows the rows that it has had by their ids, as far back as it remembers those.
        return self._spooled(len(rows), line_at, skipped=max(had - REMEMBERED // 2, 0))

    def _start_of(self, first_rows: list[Any]) -> int:
        """The position of a table's first row. One that has streamed is known by its first rows."""
        state = self._job.state
        starts = self._job.facts.setdefault("table", {})
        keys = []
        for count in range(1, len(first_rows) + 1):  # It may have been shorter then.
            keys.append(_digest(json.dumps(first_rows[:count]).encode()))
        key = next((key for key in keys if key in starts), keys[-1])
        return int(starts.setdefault(key, 0 if state is None else state.ledger.position))

    @cached_property
    def _offers(self) -> list[Message]:
        """The lines of the first elements."""
        return self._lines.first_offers(_SAMPLE)

    def _settle(self) -> None:
        sample = [line["x"] for line in self._offers]
        if sample:
            self._job.settle(settle_schema(sample, self._job.options))
        if len(sample) < _SAMPLE and self._lines.ended and not self._job.options.journal:
            self._elements = len(sample)

    def _example(self) -> Any:
        """The features of one of the stream's elements."""
        job = self._job
        if job.state is not None and job.state.first is not None:
            return job.schema.features_of(plain(job.state.first)[0])
        for line in self._offers:
            if shape_of(line["x"]) == job.schema.shape:
                return job.schema.parse_features(line["x"])
        raise InputError("the input has no element, to which a table's rows could be matched")

    def _require_task(self, known: list[Pair]) -> None:
        """Refuse to begin on classes if the labels at hand look like a quantity."""
        labels = [y for _, y in known]
        labels += [line["y"] for line in self._offers if line.has_label]
        if is_task_in_doubt(labels, self._job.options, self._job.schema):
            raise InputError(ASK_FOR_TASK)

    def _agent(self, stored: Array | None = None) -> Agent:
        job = self._job
        rule = on_features(job.rule(self._definition, stored, self._elements), job.schema)
        sizes = replace(job.sizes, agents=[job.options.agent or self._default_agent(rule)])
        (entrant,) = lineup(sizes, {})
        require_taken(sizes, [entrant])
        if self._is_shuffled and sizes.spot_checks == 1:
            # The checks are spread over the pool, and the first rows are as random as any.
            return entrant.agent(rule, replace(sizes, pool_size=sizes.budget))
        if "pool_size" in job.given:
            return entrant.agent(rule, sizes)
        pool_size = sizes.pool_size
        if job.options.period and entrant.name == "paced":
            pool_size = self._first_guess or max(pool_size, _GUESS_PER_PICK * sizes.budget)
        agent = entrant.agent(rule, replace(sizes, pool_size=max(pool_size, sizes.budget)))
        if isinstance(agent, HorizonAgent) and self._file is not None and not job.options.period:
            rows = int(self._elements)  # It spreads its picks over the whole table.
            return entrant.agent(rule, replace(sizes, pool_size=rows, horizon=rows))
        return agent

    def _default_agent(self, rule: Rule) -> str:
        job = self._job
        may_pace = isinstance(rule, Utility) and _ONLY_FOR_SWAP.isdisjoint(job.given)
        return "paced" if job.options.period and may_pace else "swap"

    def _open(
        self, agent: Agent, journal: str | None = None, known: list[Pair] | None = None
    ) -> Live:
        job = self._job
        options = job.options
        share = job.sizes.spot_checks
        is_daily = job.state is None and options.period and agent.name == "paced"
        if share is None and is_daily and learner_of(agent.rule) is not None:
            share = _SPOT_CHECKS
        checks = SpotChecks(share or 0, options.precision, options.estimator)
        return job.open(agent, journal, known or (), checks)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
