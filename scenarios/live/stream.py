"""`select` on a stream, which is the lines of standard input or the rows of a table."""

import hashlib
import io
import json
import math
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import IO, Any

import numpy as np

from poolstream.agents import Agent, InputError, Live, SpotChecks
from poolstream.agents.elements import Array, Pair
from poolstream.agents.episodes.model import learner_of
from poolstream.agents.ledger import period_of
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
from poolstream.scenarios.live.values import plain
from poolstream.scenarios.readers.text import is_regular
from poolstream.scenarios.readers.times import SPREAD, spread_over_dates
from poolstream.scenarios.schema import Task
from poolstream.scenarios.studies.lineup import Entrant, lineup, require_taken

_SAMPLE = 1000
"""The schema is settled from at most so many elements."""

_TELLING_ROWS = 10

_SPOT_CHECKS = 0.2
"""The share of paced's budget for a period that is picked at random, unless it is given."""

_ONLY_FOR_SWAP = {"batch", "patience", "wait_forever"}

_GUESS_PER_PICK = 25
"""Paced's pool size is its guess of the first period's traffic: this many elements for a pick."""


class StreamJob(LiveJob):
    """One call of `select` on a stream."""

    usual_task = Task.CLASSIFICATION
    _elements = math.inf
    """How many elements the run will get in all, if that is known."""
    _first_guess: int | None = None
    """A table's mean rows in a period."""
    _is_shuffled = False

    def run(self, file: str | None, output: IO[str], working: Working) -> int:
        """Stream the rows of a `file`, or else standard input. Returns the exit status."""
        options = self.options
        self._is_table = file is not None
        self._reads_times = bool(self.sizes.hold or options.period or options.expiry)
        self._lines = self._input_lines() if file is None else self._table_lines(file)
        self._definition = self.definition(self.schema.task)
        self.schema = replace(self.schema, task=self._definition.task)
        courier = self.courier()
        if self.is_new and file is None:
            self._open(self._agent()).close()  # Wrong settings are refused before any wait.
            self._settle()
        known = self.starting_labels()
        if self.is_new:
            self._require_task(known)
        stored = self.reference_rows()
        agent = self._agent(stored)
        takes_reference = "reference" in self._entrant(agent.rule).takes
        if takes_reference and agent.rule.reference is not None and stored is None:
            self.given["reference"] = agent.reference_size  # Its default depends on the input.
        live = self._open(agent, options.journal, known)
        self.begin(live, stored)
        if self.sizes.spot_checks == 1 and not (self._is_shuffled or options.period):
            self.warn(
                f"The checks come from the first {agent.pool_size:,} elements, and stand for the"
                " rest only if the order is random."
            )
        dispatcher = Dispatcher(
            live,
            self.schema,
            output,
            input=options.input if file is None else "continues",  # A table's rows have ids.
            reads_times=self._reads_times,
            time_field=options.time_column,
            held_labels=self.facts.get("held_labels", ()),
        )
        if courier is not None:
            courier.start(live)
        status = Pipe(live, self._lines, dispatcher, options, self.warn, courier).run(working)
        self.facts["held_labels"] = dispatcher.held_labels()
        self.facts["ended"] = {
            "offered": live.progress.offered,
            "elements_left": live.progress.elements_left,
        }
        self.describe(live)
        return status

    def example(self) -> Any:
        if self.state is not None and self.state.first is not None:
            return self.schema.features_of(plain(self.state.first)[0])
        for line in self._offers:
            if shape_of(line["x"]) == self.schema.shape:
                return self.schema.features_of(self.schema.parse(line["x"]))
        raise InputError("the input has no element, to which a table's rows could be matched")

    def _input_lines(self) -> Lines:
        """Those of standard input. A file of elements is shuffled if all picks are spot checks."""
        source = sys.stdin.buffer
        restarts = self.options.input == "restarts" and not self.is_new
        may_shuffle = self.sizes.spot_checks == 1 and is_regular(source) and not self._reads_times
        if restarts:
            may_shuffle = "shuffled" in self.facts
        if not may_shuffle:
            return Lines(source)
        data = source.read() if is_regular(source) else b""
        if restarts and _digest(data) != self.facts["shuffled"]:
            raise InputError("this run shuffled its input, and can restart only on the same file")
        texts = data.splitlines()
        self._is_shuffled = not any(Message.parse(text).is_answer for text in texts)
        if self._is_shuffled:
            self.facts["shuffled"] = _digest(data)
        return self._as_file(texts, list(range(len(texts))))

    def _as_file(self, texts: list[bytes], places: list[int], skipped: int = 0) -> Lines:
        """The lines at some places, shuffled if the input is, and without the first `skipped`."""
        if self._is_shuffled:  # A file may well be sorted.
            self.warn("The input is shuffled, so that the spot checks stand for all of it.")
            np.random.default_rng(self.sizes.seed).shuffle(places)
        del places[:skipped]
        return Lines(io.BytesIO(b"\n".join(texts[place] for place in places)), places)

    def _table_lines(self, file: str) -> Lines:
        """A table's rows as a file of lines, each with its id and any label, in time order."""
        options = self.options
        rows = self.table(file)
        labels = rows.labels(self.schema.with_labels(self.ys))
        task = task_of_labels(list(labels.values()), options, self.schema)
        self.schema = replace(self.schema, task=task)
        times = rows.seconds(options.time_column, self.schema) if self._reads_times else None
        if options.period is None:
            self._elements = len(rows)
        elif times is None:
            raise InputError(f"a period needs the rows' times, and {file} has no --time-column")
        else:
            if (spread := spread_over_dates(np.array(times), options.period)) is not None:
                self.warn(SPREAD)
                times = list(spread)
            span = max((max(times) - min(times)) / options.period, 1)
            with_rows = {period_of(time, options.period) for time in times}
            self._first_guess = round(len(rows) / min(span, len(with_rows)))
        self._is_shuffled = times is None and bool(self.sizes.spot_checks)
        records = rows.records(self.schema)
        order = sorted(range(len(rows)), key=lambda place: times[place] if times else 0)
        oldest = [records[place] for place in order[:_TELLING_ROWS]]
        start = self._start_of(plain(records[:_TELLING_ROWS]), plain(oldest))
        id_column = rows.id_column(self.schema)
        ids = rows.ids(id_column) if id_column else range(start, start + len(rows))
        self.require_same_rows(file, records, ids)
        texts = []
        for place, x in enumerate(plain(records)):
            time = times and times[place]
            line = {"x": x, "id": ids[place], "y": labels.get(place), "time": time}
            texts.append(json.dumps(line).encode())
        # The run knows the rows that it has had by their ids, as far back as it remembers those.
        return self._as_file(texts, order, skipped=max(self.offered - start - REMEMBERED // 2, 0))

    def _start_of(self, first_rows: list[Any], oldest_rows: list[Any]) -> int:
        """The position at which a table began. It is known by its first rows, or by its oldest."""
        starts = self.facts.setdefault("table", {})
        counts = range(1, len(first_rows) + 1)  # It may have been shorter then.
        keys = [_key(rows[:count]) for rows in (first_rows, oldest_rows) for count in counts]
        start = next((starts[key] for key in keys if key in starts), self.offered)
        starts[_key(first_rows)] = starts[_key(oldest_rows)] = start
        return int(start)

    @cached_property
    def _offers(self) -> list[Message]:
        """The lines of the first elements."""
        return self._lines.first_offers(_SAMPLE)

    def _settle(self) -> None:
        sample = [line["x"] for line in self._offers]
        if sample:
            self.settle(settle_schema(sample, self.options))
        if len(sample) < _SAMPLE and self._lines.ended and not self.options.journal:
            self._elements = len(sample)

    def _require_task(self, known: list[Pair]) -> None:
        """Refuse to begin on classes if the labels at hand look like a quantity."""
        labels = [y for _, y in known]
        labels += [line["y"] for line in self._offers if line.has_label]
        if is_task_in_doubt(labels, self.options, self.schema):
            raise InputError(ASK_FOR_TASK)

    def _agent(self, stored: Array | None = None) -> Agent:
        rule = on_features(self.rule(self._definition, stored, self._elements), self.schema)
        sizes = self.sizes
        entrant = self._entrant(rule)
        require_taken(sizes, [entrant])
        if self._is_shuffled and sizes.spot_checks == 1:
            # The checks are spread over the pool, and the first rows are as random as any.
            return entrant.agent(rule, replace(sizes, pool_size=sizes.budget))
        if "pool_size" in self.given:
            return entrant.agent(rule, sizes)
        pool_size = sizes.pool_size
        if self.options.period and entrant.name == "paced":
            pool_size = self._first_guess or max(pool_size, _GUESS_PER_PICK * sizes.budget)
        agent = entrant.agent(rule, replace(sizes, pool_size=max(pool_size, sizes.budget)))
        if agent.meets_horizon and self._is_table and not self.options.period:
            rows = int(self._elements)  # It spreads its picks over the whole table.
            return entrant.agent(rule, replace(sizes, pool_size=rows, horizon=rows))
        return agent

    def _entrant(self, rule: Rule) -> Entrant:
        may_pace = isinstance(rule, Utility) and _ONLY_FOR_SWAP.isdisjoint(self.given)
        usual = "paced" if self.options.period and may_pace else "swap"
        return lineup(replace(self.sizes, agents=[self.options.agent or usual]), {})[0]

    def _open(self, agent: Agent, journal: str | None = None, known: Sequence[Pair] = ()) -> Live:
        options = self.options
        share = self.sizes.spot_checks
        is_daily = self.state is None and options.period and agent.name == "paced"
        if share is None and is_daily and learner_of(agent.rule) is not None:
            share = _SPOT_CHECKS
        checks = SpotChecks(share or 0, options.precision, options.estimator)
        return self.open(agent, journal, known, checks)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _key(rows: list[Any]) -> str:
    return _digest(json.dumps(rows).encode())
