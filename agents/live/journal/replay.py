"""Rebuilding the running episode from its steps, and checking that the agent decides as it did.

The episode runs again on a ledger that is wound back to its start, and is then moved to the run's.
"""

import platform
import time
from collections import deque
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from poolstream.agents.episodes.chain import Episodes
from poolstream.agents.episodes.episode import EpisodeStart
from poolstream.agents.errors import JournalMismatch
from poolstream.agents.ledger import Ledger
from poolstream.agents.live.journal.codec import load_record
from poolstream.agents.live.journal.schema import VERSION
from poolstream.agents.live.state import Record, RunState
from poolstream.agents.live.stepper import StepLog, Stepper

_INPUTS = ("elements", "response", "fitted")
"""The kinds of step that came from outside. The others are the agent's decisions."""


@cache
def library_versions() -> Record:
    """Those whose changes may change a replay, and the format that this release writes."""
    from importlib import metadata

    versions = {"format": str(VERSION), "python": platform.python_version()}
    for name in ("poolstream", "numpy", "scipy", "scikit-learn"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def replay(episodes: Episodes, state: RunState) -> Stepper:
    """The episode as it stood at the last commit. It raises if the agent now does otherwise."""
    start = state.chain.running
    assert start is not None
    if not state.clock.is_callers and "hold" in state.settings:
        state.memory.held.drop_before(time.time() - state.settings["hold"])
    stepper = replay_apart(episodes, start, state)
    ledger = state.ledger
    again = stepper.episode.ledger
    for ticket in again.tickets[len(ledger.tickets) :]:  # The run stopped before it made these.
        ledger.identify(
            ledger.issue(ticket.position, ticket.x, ticket.time, ticket.check), ticket.id
        )
    ledger.kept[:] = again.kept
    for text in again.notes:
        ledger.note(text)
    stepper.notes.clear()
    stepper.episode.ledger = ledger
    stepper.log = StepLog(state.memory.steps)
    return stepper


def replay_apart(episodes: Episodes, start: EpisodeStart, state: RunState) -> Stepper:
    """Replay the state's steps on a ledger of their own. New steps take their place in it."""
    log = _Replay(state)
    ledger = state.ledger.rewound(start.tickets, start.answers, start.kept)
    ledger.observed = start.observed
    ledger.missed = start.offered - start.observed
    stepper = Stepper(episodes, start, state, log, ledger)
    log.run(stepper)
    return stepper


class _Replay(StepLog):
    """Feeds a new stepper the logged inputs, and compares its decisions with the logged ones."""

    _stepper: Stepper
    _ledger: Ledger

    def __init__(self, state: RunState):
        records = [load_record(text) for _, text in state.memory.steps]
        state.memory.steps = []
        super().__init__(state.memory.steps)
        self._stored = state.ledger
        self._inputs = deque(record for record in records if record["kind"] in _INPUTS)
        self._decisions = deque(record for record in records if record["kind"] not in _INPUTS)

    def run(self, stepper: Stepper) -> None:
        self._stepper = stepper
        self._ledger = stepper.episode.ledger
        if self._is_next("checkpoint"):
            self._restore(self._decisions.popleft())
        stepper.resume(None)
        self._settle()
        while self._inputs:
            self._apply(self._inputs[0])
        self._skip_to(self._stored.position)
        if self._decisions:
            raise JournalMismatch(f"it did not reach element {self._decisions[0]['offered']}")
        if len(self._ledger.tickets) < len(self._stored.tickets):
            raise JournalMismatch("it made fewer selections")

    def earlier(self, kind: str) -> Record | None:
        """The next decision, which must be of this kind. Only the last ones can be missing."""
        if not self._decisions and not self._inputs:
            return None
        if not self._is_next(kind):
            raise JournalMismatch(f"it took another step at element {self._ledger.position}")
        return self._decisions.popleft()

    def add(self, record: Record) -> None:
        if record["kind"] in (*_INPUTS, "checkpoint"):
            return
        logged = self.earlier(record["kind"])
        if logged is None:
            super().add(record)
        elif logged["kind"] == "attempt":  # Failed attempts before this one may have been dropped.
            self._ledger.observed += logged["offered"] - self._ledger.position
            self._stepper.episode.rng.bit_generator.state = logged["rng"]
        elif not all(
            _alike(logged[key], record[key]) for key in record.keys() - {"kind", "offered"}
        ):
            raise JournalMismatch(f"it chose differently at element {record['offered']}")

    def _is_next(self, kind: str) -> bool:
        return bool(self._decisions) and self._decisions[0]["kind"] == kind

    def _apply(self, record: Record) -> None:
        stepper = self._stepper
        if record["kind"] == "elements":
            self._feed(record["index"], record["xs"], record.get("since"))
        else:
            self._skip_to(record["offered"])
        self._inputs.popleft()
        if record["kind"] == "response":
            self._respond(record["ticket"], record["y"])
        elif record["kind"] == "fitted":
            if stepper.due is None:
                raise JournalMismatch(f"it made no fit at element {record['offered']}")
            stepper.fit()
        self._settle()

    def _respond(self, ticket: int, y: Any) -> None:
        if ticket > len(self._ledger.tickets):
            raise JournalMismatch(f"it had not made selection {ticket}")
        if ticket > self._stepper.episode.start.tickets:
            self._ledger.answer(ticket, y)
        self._stepper.responded(ticket, y)

    def _settle(self) -> None:
        """A fit runs at once, unless the log says that something happened during it."""
        stepper = self._stepper
        stepper.settle()
        while stepper.due and not stepper.due.is_overtaken:
            if self._is_next("fitting") and self._decisions[0]["fit"] == stepper.fits:
                self._decisions.popleft()
                stepper.due.is_overtaken = True
            else:
                stepper.fit()

    def _skip_to(self, position: int) -> None:
        """Let elements go by that are known to have changed nothing but the counts."""
        while (gap := position - self._ledger.position) > 0:
            watch = self._stepper.watch
            if watch is None:
                self._ledger.missed += gap
            else:
                self._ledger.observed += watch.skip(gap)
                self._settle()

    def _restore(self, checkpoint: Record) -> None:
        ledger = self._ledger
        for ticket in self._stored.tickets[len(ledger.tickets) :][: checkpoint["selected"]]:
            ledger.issue(ticket.position, ticket.x, ticket.time, ticket.check)
        ledger.kept += checkpoint["kept"]
        ledger.observed += checkpoint["offered"] - ledger.position
        self._stepper.restore(checkpoint)

    def _feed(self, index: list[int], xs: Any, since: int | None) -> None:
        """Show again what was kept by the request that began at position `since`.

        If patience has been lowered, that request ends sooner, and its later elements just go by.
        """
        breaks = np.flatnonzero(np.diff(index) > 1) + 1
        for positions, values in zip(np.split(index, breaks), np.split(xs, breaks), strict=True):
            first = int(positions[0])
            self._skip_to(first)
            watch = self._stepper.watch
            if watch is None or self._ledger.position != first:
                raise JournalMismatch(f"it was not watching at element {first}")
            if since is not None and first - watch.seen > since:
                return
            if self._stepper.feed(values) != len(values) and watch.seen != watch.request.within:
                raise JournalMismatch(f"it no longer wants element {first}")


def _alike(logged: Any, value: Any) -> bool:
    if np.shape(logged) != np.shape(value):
        return False
    if isinstance(value, int):
        return bool(logged == value)
    return bool(np.allclose(logged, value, rtol=1e-6, atol=1e-12))
