"""How a live run is going: what is left, and whether a wait has become implausible."""

import inspect
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from poolstream.agents.episodes.watch import Watch
from poolstream.agents.live.run import Run
from poolstream.agents.live.state import Awaited, Wait
from poolstream.agents.live.tickets import few

Listener = Callable[[str], None] | None

STALL_POOLS = 10
STALL_ELEMENTS = 1000
STALL_SECONDS = 3600.0
STALL_FACTOR = 5
"""A wait for labels is a stall past these elements or seconds, and 5 times any wait before it."""


class LiveWarning(UserWarning):
    """A live run has stalled, or has had to take a new pool."""


class DriftWarning(LiveWarning):
    """A wait has lasted longer than an i.i.d. stream makes plausible."""


@dataclass(frozen=True)
class Progress:
    """The counts are of the whole run, but `budget` and the picks `left` of the current period.

    `elements_left` is the theory's mean, and `seconds_left` that at the rate seen so far. Both
    leave out the time that labels take, and are None where the theory has no prediction. While
    picks are `waiting_for` some tickets' labels, `seconds_left` is None too.
    """

    offered: int
    observed: int
    missed: int
    selected: int
    kept: int
    budget: int
    elements_left: float | None
    seconds_left: float | None
    left: int = 0
    waiting_for: tuple[int, ...] = ()
    stalled: bool = field(default=False, compare=False)


def _warn(category: type[Warning], message: str) -> None:
    """The warning names the caller's line."""
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


warn = partial(_warn, LiveWarning)
warn_of_drift = partial(_warn, DriftWarning)


def progress_of(run: Run, since: float, offered_then: int) -> Progress:
    machine, cursor, wait = run.machine, run.cursor, run.contents.wait
    left = 0.0 if run.plan.stopped or run.allowance <= 0 else None
    if machine is not None:
        ledger, waited = machine.ledger, machine.watch.seen if machine.watch else 0
        left = machine.agent.elements_left(len(ledger.kept), ledger.observed, waited)
    arrived = cursor.offered - offered_then
    gap = (time.monotonic() - since) / arrived if arrived and not wait.tickets else None
    return Progress(
        offered=cursor.offered,
        observed=cursor.observed,
        missed=cursor.offered - cursor.observed,
        selected=len(run.book.tickets),
        kept=len(run.book.kept),
        budget=run.terms.agent.budget + run.plan.extra,
        elements_left=left,
        seconds_left=None if left is None or gap is None else left * gap,
        left=max(run.allowance, 0),
        waiting_for=tuple(wait.tickets),
        stalled=wait.stalled,
    )


class Alarms:
    """Each sounds once for a wait. Their messages join the run's news."""

    def __init__(self) -> None:
        self._sounded: Watch | None = None
        self._wait: Wait | None = None
        self._lasted = self._longest = (0, 0.0)

    def check(self, run: Run) -> None:
        watch = run.machine.watch if run.machine else None
        overdue = watch and watch.request.overdue
        if watch and overdue and watch.seen > overdue and self._sounded is not watch:
            self._sounded = watch
            run.news.append((_drift(run, watch), True))
        if run.contents.wait.what is Awaited.LABELS:
            self._check_stall(run, run.contents.wait)

    def _check_stall(self, run: Run, wait: Wait) -> None:
        if wait is not self._wait:
            if self._wait is not None and not self._wait.stalled:
                (a, b), (c, d) = self._longest, self._lasted
                self._longest = max(a, c), max(b, d)
            self._wait = wait
        now, elements = run.cursor.now, run.cursor.offered - wait.offered
        seconds = 0.0 if now is None or wait.since is None else now - wait.since
        self._lasted = elements, seconds
        pools = STALL_POOLS * run.terms.agent.pool_size
        most = max(pools, STALL_ELEMENTS, STALL_FACTOR * self._longest[0])
        longest = max(STALL_SECONDS, STALL_FACTOR * self._longest[1])
        if not wait.stalled and (elements > most or seconds > longest):
            run.mark_stalled()
            message = (
                f"the run has stalled: it has waited {seconds:,.0f} s for the labels of tickets"
                f" {few(wait.tickets)}, while {elements:,} elements went by. Answer or skip them,"
                " or let tickets expire"
            )
            run.news.append((message, False))


def _drift(run: Run, watch: Watch) -> str:
    agent, patience = run.terms.agent, watch.request.within
    then = "It may never end. With `patience` it would move on"
    if patience is not None:
        then = f"Its patience ends at {patience:,} elements, and it then lowers its demands"
    return (
        f"{agent.name} has waited {watch.seen:,} elements for one pick, where an i.i.d. stream"
        f" needs {agent.pool_size:,} on average. The stream has probably drifted. {then}"
    )
