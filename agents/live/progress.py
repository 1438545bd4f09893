"""How a live run is going: what is left, and whether a wait has become implausible."""

import math
import time
from dataclasses import dataclass, field

from poolstream.agents.agent import Role
from poolstream.agents.episodes.watch import Watch
from poolstream.agents.ledger import abridged
from poolstream.agents.live.run import LiveRun, News
from poolstream.agents.live.state import Awaited, CurrentWait

# A wait for labels is a stall past these elements or seconds, and 5 times any wait before it.
STALL_POOLS = 10
STALL_ELEMENTS = 1000
STALL_SECONDS = 3600.0
STALL_FACTOR = 5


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


class Pace:
    """Measures how fast elements come, from the moment at which a run is opened."""

    def __init__(self, run: LiveRun):
        self._since = time.monotonic()
        self._offered = run.ledger.position

    def progress(self, run: LiveRun) -> Progress:
        """How far the run has got."""
        ledger = run.ledger
        wait = run.state.wait
        elements_left = _elements_left(run)
        seconds_left = None
        arrived = ledger.position - self._offered
        if elements_left is not None and arrived and not wait.tickets:
            seconds_left = elements_left * (time.monotonic() - self._since) / arrived
        return Progress(
            offered=ledger.position,
            observed=ledger.observed,
            missed=ledger.missed,
            selected=len(ledger.tickets),
            kept=len(ledger.kept),
            budget=run.episodes.budget,
            elements_left=elements_left,
            seconds_left=seconds_left,
            left=max(run.episodes.allowance, 0),
            waiting_for=tuple(wait.tickets),
            stalled=wait.stalled,
        )


def _elements_left(run: LiveRun) -> float | None:
    stepper = run.stepper
    if stepper is None:
        is_waiting = run.episodes.wants_more or not run.ledger.position
        return None if is_waiting else 0.0
    episode = stepper.episode
    agent = episode.agent
    if stepper.expected_end is not None and agent.role is not Role.EMULATOR:
        return max(stepper.expected_end - run.ledger.position, 0)
    observed = run.ledger.observed - episode.start.observed - len(episode.checked)
    watch = stepper.whole_watch
    left = agent.elements_left(len(episode.picks), observed, waited=watch.seen if watch else 0)
    endless = agent.cost_with_hold(math.inf)
    if left is None or endless is None or endless == agent.cost() or not run.settings.hold:
        return left
    # A pick needs no wait if it is still held, and the hold spans this share of the pool.
    share = min(_held_span(run, episode.start.offered) / agent.pool_size, 1)
    return share * max(endless.observed - observed, 0) + (1 - share) * left


def _held_span(run: LiveRun, began: int) -> float:
    """How many elements the hold spans, at the rate at which they have come since a position."""
    held = run.held
    if held.start > began:
        return len(held)
    blocks = run.state.memory.held
    age = blocks[-1].time - blocks[0].time if blocks else 0
    return len(held) * run.settings.hold / age if age else math.inf


class Watchdog:
    """Notices drift and stalls, each once for a wait, and adds them to the run's news."""

    def __init__(self) -> None:
        self._overdue: Watch | None = None
        self._wait: CurrentWait | None = None
        self._elements = 0
        self._seconds = 0.0
        self._most_elements = STALL_ELEMENTS
        self._most_seconds = STALL_SECONDS

    def check(self, run: LiveRun) -> None:
        """Look at a run that has just changed."""
        watch = run.stepper and run.stepper.whole_watch
        if watch and watch is not self._overdue and watch.is_overdue:
            self._overdue = watch
            run.news.append(News(_drift_message(run, watch), is_drift=True))
        if run.state.wait.what is Awaited.LABELS:
            self._check_stall(run, run.state.wait)

    def _check_stall(self, run: LiveRun, wait: CurrentWait) -> None:
        if wait is not self._wait and self._wait is not None and not self._wait.stalled:
            self._most_elements = max(self._most_elements, STALL_FACTOR * self._elements)
            self._most_seconds = max(self._most_seconds, STALL_FACTOR * self._seconds)
        self._wait = wait
        now = run.state.clock.now
        self._elements = run.ledger.position - wait.offered
        self._seconds = 0.0 if now is None or wait.since is None else now - wait.since
        most_elements = max(STALL_POOLS * run.settings.agent.pool_size, self._most_elements)
        is_long = self._elements > most_elements or self._seconds > self._most_seconds
        if is_long and not wait.stalled:
            wait.stalled = True
            message = (
                f"the run has stalled: it has waited {self._seconds:,.0f} s for the labels of"
                f" tickets {abridged(wait.tickets)}, while {self._elements:,} elements went by."
                " Answer or skip them, or let tickets expire"
            )
            run.news.append(News(message))


def _drift_message(run: LiveRun, watch: Watch) -> str:
    agent = run.settings.agent
    patience = watch.request.within
    then = "It may never end. With `patience` it would move on"
    if patience is not None:
        then = f"Its patience ends at {patience:,} elements, and it then lowers its demands"
    return (
        f"{agent.name} has waited {watch.seen:,} elements for one pick, where an i.i.d. stream"
        f" needs {agent.pool_size:,} on average. The stream has probably drifted. {then}"
    )
