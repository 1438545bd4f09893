"""A table as a stored pool: each call of `select` issues the next batch of tickets.

The rule picks among the table's rows, and only its picks are offered to the live run. So the
journal holds the tickets and their labels, and the table stays where it is.
"""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from poolstream.agents import Agent, InputError, Live
from poolstream.agents.elements import Elements
from poolstream.agents.protocol import Observe, Select, Steps
from poolstream.agents.rule import Knowledge, Rule, Utility
from poolstream.agents.scoring.copies import value_keys
from poolstream.agents.scoring.history import continued
from poolstream.agents.scoring.picker import Picker
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import model_seed
from poolstream.scenarios.live.dispatch import Dispatcher
from poolstream.scenarios.live.job import LiveJob
from poolstream.scenarios.live.on_features import feature_keys, features_of_all, on_features
from poolstream.scenarios.live.options import POOL, UNPICKED, count_picks
from poolstream.scenarios.live.pipe import IDLE_SECONDS, REFUSED, Working
from poolstream.scenarios.live.settling import remark_on_task, task_of_labels
from poolstream.scenarios.live.tables import Rows, require_same_rows
from poolstream.scenarios.schema import Schema
from poolstream.scenarios.values import counted

_FOR_STREAMS = (
    *("lag", "reference", "hold", "patience", "period", "wait_forever", "time_column"),
    *("spot_checks", "precision", "estimator", "input", "pause"),
)

_BATCH = 10
"""The tickets that are open after a call, unless `batch` is given."""

_CANDIDATES = 1500
"""A rule that scores anew after every pick chooses each batch among so many random rows."""


@dataclass(frozen=True)
class Clerk(Agent):
    """Gives a ticket to every element that it is offered."""

    pool_size: int = 10**7
    budget: int = 10**7
    waits_for_labels = False

    @property
    def name(self) -> str:
        return POOL

    @property
    def reference_size(self) -> int:
        return 0

    def start(self, rng: np.random.Generator) -> Steps:
        for _ in range(self.budget):
            yield Observe()
            yield Select()
        return None


class StoredPool:
    """The rows of a table, to pick from. A row goes by its place from 0.

    Attributes:
        features: What a rule sees of each row.
        keys: For each row, a value that is equal for rows with the same features.
    """

    def __init__(self, rows: Rows, id_column: str | None, schema: Schema):
        self._schema = schema
        self.ids = rows.ids(id_column)
        self.records = rows.records(schema)
        self.features = features_of_all(schema, self.records)
        self.keys = value_keys(self.features)

    def issue(self, live: Live, place: int) -> None:
        """Give a row its ticket, unless it has one."""
        live.offer(self.records[place], id=self.ids[place])

    def unasked(self, live: Live) -> list[int]:
        """The first row of each value that has neither a label nor a ticket."""
        places: dict[Any, int] = {}
        for place, key in enumerate(self.keys):
            places.setdefault(key, place)
        asked = [x for x, _ in live.labels] + [ticket.x for ticket in live.selections]
        for key in feature_keys(self._schema, asked):
            places.pop(key, None)
        return list(places.values())

    def picks(self, rule: Rule, live: Live, pool_size: int | None, seed: int) -> Iterator[int]:
        """The rows that a rule picks without a new label, among `pool_size` random ones or all."""
        history = [(self._schema.features_of(x), y) for x, y in live.labels]
        pending = [self._schema.features_of(t.x) for t in live.selections if not t.answered]
        rng = np.random.default_rng([seed, len(history) + len(pending)])
        if pool_size is None and rule.reads_pending:
            pool_size = _CANDIDATES
        places = rng.permutation(np.array(self.unasked(live), int))[:pool_size]
        count = len(places)
        pool = Elements(self.features[places], rng.random(count), places, rows=np.arange(count))
        if not isinstance(rule, Utility):  # A black box needs each label before its next pick.
            if count and not live.open_tickets:
                slot = Picker(continued(rule, history), rng).next(pool, [])
                if slot is not None:
                    yield pool.index.item(slot)
            return
        scorer = None
        while len(pool):
            if scorer is None or rule.reads_pending:
                scorer = Scorer.fit(rule, Knowledge(history, model_seed(seed), list(pending)))
            if scorer is None:
                return
            (slot,), _ = scorer.top(pool, 1)
            yield pool.index.item(slot)
            pending.append(pool.x(slot))
            pool = pool.without([slot])


class PoolRun:
    """One call of `select` on the table in a `file`. `stack` cleans up."""

    def __init__(self, job: LiveJob, file: str, stack: ExitStack):
        for name in _FOR_STREAMS:
            if name in job.given:
                raise InputError(f"{name} is for a stream. To stream the rows, give --agent swap")
        self._job = job
        self._stack = stack
        self._rows = job.table(file)
        table = job.facts.get("table") or {"id_column": self._rows.id_column(job.schema)}
        job.facts["table"] = table | {"file": os.path.abspath(file), "rows": len(self._rows)}
        pool = StoredPool(self._rows, table["id_column"], job.schema)
        require_same_rows(file, pool.records, pool.ids, job.schema, job.tickets)
        self._pool = pool

    def run(self, output: IO[str], working: Working) -> int:
        """Write the open tickets and the new ones, and return the exit status."""
        job = self._job
        pool = self._pool
        known = job.starting_labels(lambda: pool.features[0])
        earlier = job.ys + [y for _, y in known]
        own = self._rows.labels(job.schema.with_labels(earlier))
        if job.state is None:
            known += [(pool.records[place], y) for place, y in own.items()]
        labels = earlier + list(own.values())
        definition = job.definition(task_of_labels(labels, job.options, job.schema))
        studied = job.reference_rows(lambda: pool.features[0])
        if studied is None:
            studied = pool.features
        rule = job.rule(definition, stored=studied)
        courier = job.courier(self._stack)
        clerk = Clerk(on_features(rule, job.schema))
        live = self._stack.enter_context(job.open(clerk, job.options.journal, known))
        job.describe(live)
        job.study(live, studied)
        if job.schema.task is None:
            for remark in remark_on_task(labels, definition.task):
                job.warn(remark)
        if job.state is not None:
            live.poll()  # Tickets may have expired since the last call.
            self._take_labels(live, own)
        dispatcher = Dispatcher(live, job.schema, output)
        if courier is not None:
            courier.start(live)
        dispatcher.write_open_tickets()
        while True:
            issued = self._issue(rule, live, working)
            dispatcher.write_new_picks()
            if courier is None or not live.open_tickets:
                break
            job.warn(f"Waiting for {counted(len(live.open_tickets), 'label')} from Label Studio.")
            courier.wake()
            while live.open_tickets:
                time.sleep(IDLE_SECONDS)
                live.poll()
                courier.require_sound()
        self._report(live, issued)
        return REFUSED if courier is not None and courier.finish(live) else 0

    def _take_labels(self, live: Live, own: dict[int, Any]) -> None:
        """Labels may have been typed into the table itself since the last call."""
        pool = self._pool
        keys = feature_keys(self._job.schema, (x for x, _ in live.labels))
        had = set(zip(keys, (y for _, y in live.labels), strict=True))
        labelled = set(keys)
        for place, y in own.items():
            if (pool.keys[place], y) in had:
                continue
            if pool.keys[place] in labelled:
                self._job.warn(
                    f"The row with the id {pool.ids[place]} has the label {y!r:.60}, and the"
                    " journal has another, which stands. `label --correct` changes a ticket's."
                )
                continue
            source = "table" if live.has_had(pool.ids[place]) else UNPICKED
            pool.issue(live, place)
            live.deliver(live.ticket_of(pool.ids[place]), y, source)

    def _issue(self, rule: Rule, live: Live, working: Working) -> int:
        """Fill the batch of open tickets, as far as the budget goes. Returns how many are new."""
        given = self._job.given
        sizes = self._job.sizes
        before = len(live.selections)
        count = (sizes.batch if "batch" in given else _BATCH) - len(live.open_tickets)
        if "budget" in given:
            count = min(count, sizes.budget - count_picks(live.selections))
        pool_size = sizes.pool_size if "pool_size" in given else None
        picks = self._pool.picks(rule, live, pool_size, sizes.seed)
        with working("picks") as progress:
            for done, place in enumerate(islice(picks, max(count, 0)), 1):
                self._pool.issue(live, place)
                progress(done, count)
        return len(live.selections) - before

    def _report(self, live: Live, issued: int) -> None:
        """Say where the run stands, and what to type next."""
        job = self._job
        journal = shlex.quote(str(job.options.journal))
        file = shlex.quote(self._rows.path)
        left = len(self._pool.unasked(live))
        lines = [
            f"{counted(issued, 'new ticket')}, {len(live.open_tickets):,} open in all, and"
            f" {counted(len(live.labels), 'label')}. {counted(left, 'different row')} of"
            f" {len(self._pool.ids):,} can still be picked."
        ]
        if live.open_tickets:
            lines += [
                "To go on, fill in the column `label` of a sheet, and give it back:",
                f"    poolstream tickets {journal} --out sheet.csv",
                f"    poolstream label {journal} sheet.csv",
                f"    poolstream select {file} --journal {journal}",
            ]
        elif left and "budget" in job.given:
            lines.append("The budget is spent. A larger -q gives more tickets.")
        if live.labels:
            lines.append("To get a label for every row:")
            lines.append(f"    poolstream export {journal} --predict {file} --out results")
        for line in lines:
            job.warn(line)
