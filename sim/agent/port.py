"""An agent's only way into the world, from its start to the result of its run."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import simpy

from poolstream.agents.elements import Elements
from poolstream.agents.episodes.chain import Episodes
from poolstream.agents.episodes.episode import Episode, Finish
from poolstream.agents.protocol import Held, Observe, Peek, Predicate, Recall, Select
from poolstream.sim.actor import SLACK, Request
from poolstream.sim.agent.driver import SimulatedDriver
from poolstream.sim.agent.exactness import caveats_of, why_not_exact
from poolstream.sim.oracle.staff import Fate
from poolstream.sim.run import Ending, Run


class RunEnded(Exception):
    """Ends a process that uses its port after the deadline, or after a monitor has stopped it."""


class Port:
    """`observe`, `wait` and `peek` return requests to yield; the others take no time.

    Requests combine with `|` and `&`, and several may be open. One that nothing waits for any more
    is cancelled by the next of its kind. When a run ends early, open requests never fire.

    Attributes:
        agent: The agent, with its rule and sizes.
        rng: Its randomness.
        process: Its SimPy process, which may be interrupted.
        deadline: The time at which its run ends, if it has not by then.
        closed: Fires when its run has ended.
        is_over: Whether the run has ended, or only waits for its last responses.
        doubts: Reasons against exactness that only the world can see.
    """

    process: simpy.Process
    rng: np.random.Generator

    def __init__(self, episodes: Episodes, driver: SimulatedDriver, deadline: float | None):
        self.env = driver.env
        self.agent = episodes.agent
        self.source = driver.source
        self.desks = driver.route
        self.oracle_link = driver.oracle_link
        self.closed = self.env.event()
        self.deadline = math.inf
        self.is_over = False
        self.doubts: list[str] = []
        self._episodes = episodes
        self._driver = driver
        self._began = self.env.now
        driver.give_up = lambda reason: self.finish(reason=reason)
        if deadline is not None:
            self._end_at(self.env.now + deadline)

    def __repr__(self) -> str:
        ledger = self._episodes.ledger
        state = "ended" if self.closed.triggered else "running"
        counts = f"{ledger.observed:,} observed, {len(ledger.tickets):,} selected"
        return f"<Port of {self._driver.recorder.name}, {state}: {counts}>"

    @property
    def run(self) -> Run:
        """The result, once `closed` has fired."""
        run: Run = self.closed.value  # type: ignore[assignment]
        return run

    @property
    def episode(self) -> Episode:
        """The episode that is running. It raises `RunEnded` once the run `is_over`."""
        if self.is_over:
            raise RunEnded
        return self._driver.episode

    @property
    def fates(self) -> dict[int, Fate]:
        """By ticket, why a selection got no response."""
        return self.oracle_link.fates

    @property
    def caveats(self) -> list[str]:
        """What in this world keeps even an exact agent from the pool's law."""
        return caveats_of(self)

    def observe(
        self, n: int = 1, where: Predicate | None = None, until: Predicate | None = None
    ) -> Request:
        """A request for the next `n` elements that pass `where`; see `Observe`."""
        request: Request = self.episode.serve(Observe(n, where, until))
        return request

    def select(self, element: int | None = None, *, oracle: str | None = None) -> int:
        """A ticket. The selection goes to the agent's first oracle, or to the one that is named."""
        self._driver.route = self.desks
        if oracle is not None:
            names = [desk.name for desk in self.desks]
            if oracle not in names:
                raise self.episode.fault(f"has no oracle {oracle!r}, only {names}")
            self._driver.route = self.desks[names.index(oracle) :]
        ticket: int = self.episode.serve(Select(element))
        return ticket

    def wait(self, tickets: Sequence[int]) -> Request:
        """A request for some responses. It lists them, with `NO_LABEL` for those that are not."""
        self.episode.require_own(tickets)
        return self.oracle_link.wait(tickets)

    def peek(self, n: int, where: Predicate | None = None, within: int | None = None) -> Request:
        """A request for elements that are still to come; see `Peek`."""
        request: Request = self.send(Peek(n, where, within))
        return request

    def held(self) -> Any:
        """The positions that can still be selected; None on a stream that holds nothing."""
        return self.send(Held())

    def recall(self, n: int, where: Predicate | None = None, start: int = 0) -> Elements:
        """The newest `n` held elements that pass `where`, from position `start` on."""
        elements: Elements = self.send(Recall(n, where, start))
        return elements

    def think(self, seconds: float) -> simpy.Timeout:
        """A timeout that the trace records."""
        if self.is_over:
            raise RunEnded
        self._driver.recorder.think(self.env.now, seconds)
        return self.env.timeout(seconds)

    def send(self, request: object) -> Any:
        """Any request of the protocol. The result is an event if the reply takes time."""
        return self.episode.serve(request)

    def begin_episode(self) -> None:
        """Start the agent's next episode, which the requests from now on belong to."""
        self._driver.episode = self._episodes.episode(self._episodes.begin(), self._driver)
        self.rng = self.episode.rng
        self.oracle_link.accepted.clear()
        self.oracle_link.undecided.clear()

    def end_episode(self) -> None:
        """The episode has ended by itself."""
        self._episodes.end(self.episode)

    def begin_period(self, number: int) -> None:
        """Renew the budget, and start an episode with it."""
        self.end_period(number)
        self._driver.recorder.period(self.env.now)
        self.begin_episode()

    def end_period(self, following: int) -> None:
        """Cancel every open request, and drop an episode that is still running."""
        self._driver.stop()
        self._driver.catch_up()
        self._driver.recorder.end_pause(self.env.now)
        link = self.oracle_link
        if link.undecided and len(link.accepted) == self._driver.acceptances:
            link.decisive |= link.undecided
            self.end_episode()
        notes = self._episodes.ledger.notes
        had = len(notes)
        self._episodes.turn(following)
        for text in notes[had:]:
            self._driver.recorder.note(self.env.now, text)

    def finish(self, order: Sequence[int] | None = None, reason: Ending | None = None) -> None:
        """End the run once the selections that it kept are answered."""
        if self.is_over:
            return
        self.send(Finish(order))
        self.is_over = True
        self._driver.stop()
        ledger = self._episodes.ledger
        if ledger.unanswered(ledger.kept):
            answered = self._driver.wait(ledger.kept)
            answered.callbacks.append(lambda _: self.cut_off(reason))
        else:
            self.cut_off(reason)

    def cut_off(self, reason: Ending | None) -> None:
        """End the run as it stands, without waiting for responses."""
        self._close(reason, self.env.now, before=self.env.now * (1 - SLACK))

    def _end_at(self, deadline: float) -> None:
        """Everything up to and at the deadline counts."""
        self.deadline = deadline
        last = deadline * (1 + SLACK)
        self._driver.deadline = last
        alarm = self.env.timeout(deadline * (1 + 2 * SLACK) - self.env.now)
        alarm.callbacks.append(lambda _: self._close(Ending.DEADLINE, deadline, before=last))

    def _close(self, reason: Ending | None, now: float, before: float) -> None:
        if self.closed.triggered:
            return
        self.is_over = True
        driver = self._driver
        ledger = self._episodes.ledger
        money = self.oracle_link.close(now)
        driver.catch_up(now, before)
        driver.stop_observing()
        del driver.give_up, driver.episode  # Without these cycles a dropped run is freed at once.
        selected = [ticket.position for ticket in ledger.tickets]
        driver.recorder.end(
            now, reason, self.source.held_elements.departed(ledger.position, selected)
        )
        output = ledger.output()
        is_finished = reason is None or reason.is_normal
        run = Run(
            agent=driver.recorder.name,
            output=output,
            bought=ledger.labels(),
            observed=ledger.observed,
            missed=ledger.missed,
            selected=len(ledger.tickets),
            duration=float(now - self._began),
            money=money,
            reason=reason,
            notes=[*ledger.notes, *self.agent.remarks(ledger.output(with_checks=False))],
            open_tickets=list(ledger.open),
            trace=driver.recorder.trace,
            periods=self._episodes.periods(),
            scorecard=self._episodes.scorecard,
            fates=self.fates,
            why_not_exact=why_not_exact(self, ledger.notes, is_finished=is_finished),
            queue_times=self.oracle_link.queue_times,
            response_times=self.oracle_link.response_times,
        )
        self.closed.succeed(run)
