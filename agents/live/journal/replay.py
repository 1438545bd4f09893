"""Rebuilding the running episode from its steps, and checking that the agent decides as it did."""

import time
from collections import deque
from typing import Any

import numpy as np

from poolstream.agents.errors import JournalMismatch
from poolstream.agents.ledger import Selection
from poolstream.agents.live.journal.codec import load_record
from poolstream.agents.live.journal.read import Contents, Record
from poolstream.agents.live.journal.write import Journal
from poolstream.agents.live.settings import Terms
from poolstream.agents.live.stepper import Machine
from poolstream.agents.live.validation import Intake

_INPUTS = ("elements", "response", "fitted")


def replayed(terms: Terms, contents: Contents, intake: Intake, journal: Journal | None) -> Machine:
    """The episode as it stood at the last commit. It raises if the agent now does otherwise."""
    assert contents.plan.running is not None
    machine = Machine(terms, contents.plan.running, contents.book, journal)
    if machine.holding is not None:
        for position, arrived, xs in contents.held:
            machine.holding.add(intake.block(xs, position), arrived)
        if contents.cursor.now is not None:
            machine.holding.advance(contents.cursor.now)
        if not contents.cursor.is_callers_clock:
            machine.holding.advance(time.time())
    _Replay(machine, contents, intake).run()
    return machine


class _Replay:
    """Feeds a new machine the recorded inputs, and compares its decisions with the recorded."""

    def __init__(self, machine: Machine, contents: Contents, intake: Intake):
        self._machine, self._contents, self._intake = machine, contents, intake
        records = list(map(load_record, contents.steps))
        self._inputs = deque(r for r in records if r["kind"] in _INPUTS)
        self._decisions = deque(r for r in records if r["kind"] not in _INPUTS)

    def run(self) -> None:
        machine = self._machine
        if self._is_next("checkpoint"):
            self._restore(self._decisions.popleft())
        machine.past = self
        machine.resume(None)
        self._settle()
        while self._inputs:
            self._apply(self._inputs[0])
        self._skip_to(self._contents.cursor.offered)
        if self._decisions:
            raise JournalMismatch(f"it did not reach element {self._decisions[0]['offered']}")
        if machine.episode.tickets + len(machine.ledger.selections) < len(self._contents.tickets):
            raise JournalMismatch("it made fewer selections")
        machine.past = None
        while machine.is_due:  # The run stopped during this fit.
            machine.fit()

    def supply(self, kind: str) -> Record | None:
        """The next record, which must be of this kind. Only the last ones can be missing."""
        if not self._decisions and not self._inputs:
            return None
        if not self._is_next(kind):
            position = self._machine.ledger.position
            raise JournalMismatch(f"it took another step at element {position}")
        return self._decisions.popleft()

    def confirm(self, decision: Record) -> bool:
        record = self.supply(decision["kind"])
        if record is None:
            return False
        if record["kind"] == "attempt":  # Failed attempts before this one may have been dropped.
            self._jump_to(record)
            self._machine.rng.bit_generator.state = record["rng"]
        elif not all(_alike(record[k], decision[k]) for k in decision.keys() - {"kind", "offered"}):
            raise JournalMismatch(f"it chose differently at element {decision['offered']}")
        return True

    def _is_next(self, kind: str) -> bool:
        return bool(self._decisions) and self._decisions[0]["kind"] == kind

    def _apply(self, record: Record) -> None:
        machine = self._machine
        if record["kind"] == "elements":
            self._feed(record["index"], record["xs"])
        else:
            self._skip_to(record["offered"])
        self._inputs.popleft()
        if record["kind"] == "response":
            if record["ticket"] > len(machine.ledger.selections):
                raise JournalMismatch(f"it had not made selection {record['ticket']}")
            machine.answer(record["ticket"], record["y"])
        elif record["kind"] == "fitted":
            if not machine.is_due:
                raise JournalMismatch(f"it made no fit at element {record['offered']}")
            machine.fit()
        self._settle()

    def _settle(self) -> None:
        """A fit runs at once, unless the journal says that something happened during it."""
        machine = self._machine
        machine.settle()
        while machine.is_due and not machine.is_overtaken:
            if self._is_next("fitting") and self._decisions[0]["fit"] == machine.fits:
                self._decisions.popleft()
                machine.is_overtaken = True
            else:
                machine.fit()

    def _skip_to(self, position: int) -> None:
        """Let elements go by that are known to have changed nothing but the counts."""
        machine = self._machine
        while (gap := position - machine.ledger.position) > 0:
            if machine.watch is None:
                machine.ledger.missed += gap
                continue
            machine.ledger.observed += machine.watch.skip(gap)
            self._settle()

    def _restore(self, checkpoint: Record) -> None:
        machine = self._machine
        tickets = self._contents.tickets[machine.episode.tickets :][: checkpoint["selected"]]
        for number, ticket in enumerate(tickets, 1):
            machine.ledger.selections[number] = Selection(number, ticket.position, ticket.x)
        machine.ledger.kept, machine.fits = checkpoint["kept"], checkpoint["fits"] - 1
        machine.correct(checkpoint["corrected"])
        machine.steps = machine.agent.resume(checkpoint["state"])
        self._jump_to(checkpoint)

    def _jump_to(self, record: Record) -> None:
        ledger = self._machine.ledger
        ledger.observed, ledger.missed = record["observed"], record["offered"] - record["observed"]

    def _feed(self, index: list[int], xs: Any) -> None:
        machine, breaks = self._machine, np.flatnonzero(np.diff(index) > 1) + 1
        machine.recorded += len(index)
        for positions, values in zip(np.split(index, breaks), np.split(xs, breaks), strict=True):
            first = int(positions[0])
            self._skip_to(first)
            if machine.watch is None or machine.ledger.position != first:
                raise JournalMismatch(f"it was not watching at element {first}")
            if sum(map(len, machine.feed(self._intake.block(values, first)))) != len(values):
                raise JournalMismatch(f"it no longer wants element {first}")


def _alike(recorded: Any, value: Any) -> bool:
    if np.shape(recorded) != np.shape(value):
        return False
    if isinstance(value, int):
        return bool(recorded == value)
    return bool(np.allclose(recorded, value, rtol=1e-6, atol=1e-12))
