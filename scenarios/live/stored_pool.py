"""A table as a stored pool: each call of `select` issues the next batch of tickets.

The rule picks among the table's rows, and only its picks are offered to the live run. So the
journal holds the tickets and their labels, and the table stays where it is.
"""

import os
import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import IO, Any

import numpy as np

from poolstream.agents import Agent, InputError, Live
from poolstream.agents.elements import Elements, value_keys
from poolstream.agents.protocol import Observe, Select, Steps
from poolstream.agents.rule import Knowledge, Rule, Utility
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
from poolstream.scenarios.live.tables import Rows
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


class PoolJob(LiveJob):
    """One call of `select` on a table. A row goes by its place from 0."""

    def run(self, file: str, output: IO[str], working: Working) -> int:
        """Write the open tickets and the new ones, and return the exit status."""
        for name in _FOR_STREAMS:
            if name in self.given:
                raise InputError(f"{name} is for a stream. To stream the rows, give --agent swap")
        rows = self._read(file)
        known = self.starting_labels()
        earlier = self.ys + [y for _, y in known]
        own = rows.labels(self.schema.with_labels(earlier))
        if self.state is None:
            known += [(self._records[place], y) for place, y in own.items()]
        labels = earlier + list(own.values())
        definition = self.definition(task_of_labels(labels, self.options, self.schema))
        studied = self.reference_rows()
        if studied is None:
            studied = self._features
        rule = self.rule(definition, stored=studied)
        courier = self.courier()
        live = self.open(Clerk(on_features(rule, self.schema)), self.options.journal, known)
        self.begin(live, studied)
        for remark in remark_on_task(labels, definition.task, self.schema):
            self.warn(remark)
        if self.state is not None:
            live.poll()  # Tickets may have expired since the last call.
            self._take_labels(live, own)
        dispatcher = Dispatcher(live, self.schema, output)
        if courier is not None:
            courier.start(live)
        while True:
            issued = self._issue(rule, live, working)
            dispatcher.write_picks()
            if courier is None or not live.open_tickets:
                break
            self.warn(f"Waiting for {counted(len(live.open_tickets), 'label')} from Label Studio.")
            courier.wake()
            while live.open_tickets:
                time.sleep(IDLE_SECONDS)
                live.poll()
                courier.require_sound()
        self._report(live, file, issued)
        return REFUSED if courier is not None and courier.finish(live) else 0

    def example(self) -> Any:
        return self._features[0]

    def _read(self, file: str) -> Rows:
        """Keep each row's id, record and features, and a key that is equal for equal features."""
        rows = self.table(file)
        table = self.facts.get("table") or {"id_column": rows.id_column(self.schema)}
        self.facts["table"] = table | {"file": os.path.abspath(file), "rows": len(rows)}
        self._ids = rows.ids(table["id_column"])
        self._records = rows.records(self.schema)
        self._features = features_of_all(self.schema, self._records)
        self._keys = value_keys(self._features)
        self.require_same_rows(file, self._records, self._ids)
        return rows

    def _unasked(self, live: Live) -> list[int]:
        """The first row of each value that has neither a label nor a ticket."""
        places: dict[Any, int] = {}
        for place, key in enumerate(self._keys):
            places.setdefault(key, place)
        asked = [x for x, _ in live.labels] + [ticket.x for ticket in live.selections]
        for key in feature_keys(self.schema, asked):
            places.pop(key, None)
        return list(places.values())

    def _picks(self, rule: Rule, live: Live, wanted: int) -> Iterator[int]:
        """The rows that a rule picks without a new label, among some random ones or all."""
        seed = self.sizes.seed
        history = [(self.schema.features_of(x), y) for x, y in live.labels]
        pending = [self.schema.features_of(t.x) for t in live.selections if not t.answered]
        rng = np.random.default_rng([seed, len(history) + len(pending)])
        places = rng.permutation(np.array(self._unasked(live), int))
        if "pool_size" in self.given:
            places = places[: self.sizes.pool_size]
        elif rule.reads_pending:
            places = places[: max(_CANDIDATES, 2 * wanted)]
        count = len(places)
        pool = Elements(self._features[places], rng.random(count), places, rows=np.arange(count))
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

    def _take_labels(self, live: Live, own: dict[int, Any]) -> None:
        """Labels may have been typed into the table itself since the last call."""
        keys = feature_keys(self.schema, (x for x, _ in live.labels))
        had = set(zip(keys, (y for _, y in live.labels), strict=True))
        labelled = set(keys)
        for place, y in own.items():
            if (self._keys[place], y) in had:
                continue
            if self._keys[place] in labelled:
                self.warn(
                    f"The row with the id {self._ids[place]} has the label {y!r:.60}, and the"
                    " journal has another, which stands. `label --correct` changes a ticket's."
                )
                continue
            source = "table" if live.has_had(self._ids[place]) else UNPICKED
            live.offer(self._records[place], id=self._ids[place])
            live.deliver(live.ticket_of(self._ids[place]), y, source)

    def _issue(self, rule: Rule, live: Live, working: Working) -> int:
        """Fill the batch of open tickets, as far as the budget goes. Returns how many are new."""
        before = len(live.selections)
        count = (self.sizes.batch if "batch" in self.given else _BATCH) - len(live.open_tickets)
        if "budget" in self.given:
            count = min(count, self.sizes.budget - count_picks(live.selections))
        with working("picks") as progress:
            places = islice(self._picks(rule, live, count), max(count, 0))
            for done, place in enumerate(places, 1):
                live.offer(self._records[place], id=self._ids[place])
                progress(done, count)
        return len(live.selections) - before

    def _report(self, live: Live, file: str, issued: int) -> None:
        """Say where the run stands, and what to type next."""
        journal = shlex.quote(str(self.options.journal))
        file = shlex.quote(file)
        left = len(self._unasked(live))
        lines = [
            f"{counted(issued, 'new ticket')}, {len(live.open_tickets):,} open in all, and"
            f" {counted(len(live.labels), 'label')}. {counted(left, 'different row')} of"
            f" {len(self._ids):,} can still be picked."
        ]
        if live.open_tickets:
            lines += [
                "To go on, fill in the column `label` of a sheet, and give it back:",
                f"    poolstream tickets {journal} --out sheet.csv",
                f"    poolstream label {journal} sheet.csv",
                f"    poolstream select {file} --journal {journal}",
            ]
        elif left and "budget" in self.given:
            lines.append("The budget is spent. A larger -q gives more tickets.")
        if live.labels:
            lines.append("To get a label for every row:")
            lines.append(f"    poolstream export {journal} --predict {file} --out results")
        self.warn("\n".join(lines))
