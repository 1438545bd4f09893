"""The agent's SimPy process. It runs a generator of requests, or is a user's own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import simpy

from poolstream.agents.agent import Agent, Role, Setting
from poolstream.agents.episodes.episode import Episode, Finish
from poolstream.agents.ledger import period_of
from poolstream.agents.protocol import Await, Keep, Note, Notes, Select, Steps
from poolstream.sim.actor import Behaviour, Request
from poolstream.sim.agent.port import Port, RunEnded
from poolstream.sim.oracle.shifts import WEEK
from poolstream.sim.run import Ending

_OFFERS = 100
"""The most offers that an agent without a pool makes for each acceptance that it needs."""


@dataclass(frozen=True)
class Process(Agent):
    """A plain SimPy process, `behaviour(env, port)`, in an agent's place.

    It finds the rule and the sizes in `port.agent`, and its generator in `port.rng`. It may use
    `port.peek` if it is given foresight, or if it or its function has `setting = "precognitive"`.
    """

    behaviour: Callable[[simpy.Environment, Port], Behaviour]
    setting: Setting = field(default=Setting.STREAM, kw_only=True)

    is_held_to_budget = False

    def __post_init__(self) -> None:
        declared = getattr(self.behaviour, "setting", self.setting)
        object.__setattr__(self, "setting", Setting.named(declared))
        super().__post_init__()

    @property
    def name(self) -> str:
        return getattr(self.behaviour, "__name__", "process")

    @property
    def reference_size(self) -> int:
        return 0


@dataclass(frozen=True)
class AgentProcess:
    """How an agent is run on its port; see `World.agent`.

    Args:
        port: The agent's port.
        think: Draws the seconds that it takes over responses.
        counts_acceptances: Whether its budget counts only selections that get a response.
        period: The seconds after which its budget renews.
        periods: How many of those it runs.
    """

    port: Port
    think: Callable[[], float] | None = None
    counts_acceptances: bool = False
    period: float | None = None
    periods: int = 1

    def behaviour(self) -> Behaviour:
        """Begin the first episode, and give the process that runs all of them."""
        if self.period is None:
            self.port.begin_episode()
        else:
            self.port.begin_period(period_of(self.port.env.now, self.period))
        return self._run()

    def _run(self) -> Behaviour:
        """An interrupt that the agent does not catch ends its run."""
        port = self.port
        order = None
        try:
            with suppress(RunEnded):
                if isinstance(port.agent, Process):
                    order = yield from self._own(port.agent)
                elif self.period is None:
                    yield from self._follow(period_end=None)
                else:
                    yield from self._by_periods(self.period)
                port.finish(order)
            yield port.closed  # It may be interrupted while its last responses are out, too.
        except simpy.Interrupt:
            port.cut_off(Ending.INTERRUPT)

    def _own(self, process: Process) -> Behaviour:
        port = self.port
        order = yield from process.behaviour(port.env, port)
        if self.counts_acceptances and len(port.oracle_link.accepted) < process.budget:
            port.send(Note("a process, which must count acceptances itself, ended with too few"))
        return order

    def _by_periods(self, length: float) -> Behaviour:
        port = self.port
        first = period_of(port.env.now, length)
        for following in range(first + 1, first + self.periods + 1):
            is_last = following == first + self.periods
            end = port.env.timeout(following * length - port.env.now)
            # As a callback, the turn comes before whatever else happens at that instant.
            end.callbacks.append(partial(self._turn, following, is_last))
            yield from self._follow(end)
            if not is_last:
                yield end
        if any(desk.oracle.wages(0, WEEK) for desk in port.desks):  # Idle staff are paid too.
            paid_until = min((first + self.periods) * length, port.deadline)
            yield port.env.timeout(max(paid_until - port.env.now, 0))

    def _turn(self, number: int, is_last: bool, _: simpy.Event) -> None:
        if self.port.is_over:
            return
        if not is_last:
            self.port.begin_period(number)
        elif not self.port.episode.has_ended:
            self.port.end_period(number)

    def _follow(self, period_end: simpy.Event | None) -> Behaviour:
        """Serve an episode's requests until it ends, or its period does."""
        port = self.port
        episode = port.episode
        if self.counts_acceptances and _keeps_its_sizes(port.agent):
            episode.follow(_again_and_again(episode, port.agent))
        reply = None
        while not (episode.has_ended or _is_over(period_end)):
            request = episode.next_request(reply)
            reply = port.episode.serve(request)
            if isinstance(reply, Request):
                yield _until(reply, period_end)
                if _is_over(period_end):
                    return
                reply = reply.value
            if self.think is not None and isinstance(request, Await):
                yield _until(port.think(self.think()), period_end)
            if self.counts_acceptances:
                yield from self._count_acceptances(request, period_end)
        if not _is_over(period_end):
            port.end_episode()

    def _count_acceptances(self, request: object, period_end: simpy.Event | None) -> Behaviour:
        """After an offer, wait until another could not exceed the budget, or none is needed."""
        port = self.port
        link = port.oracle_link
        if isinstance(request, Finish):
            port.send(Note(Notes.RAN_OUT))
        while isinstance(request, Select | Keep) and not _is_over(period_end):
            if len(link.accepted) < port.agent.budget:
                return
            if not link.undecided:
                port.send(Finish())
                return
            yield _until(link.next_decision(), period_end)


def with_more_offers(agent: Agent) -> Agent:
    """An agent that goes on through its pool. A baseline keeps its ratio of q to m."""
    if agent.role in (Role.RIVAL, Role.RANDOM) or _keeps_its_sizes(agent):
        return replace(agent, pool_size=_OFFERS * agent.pool_size, budget=_OFFERS * agent.budget)
    return replace(agent, budget=agent.pool_size)


def _keeps_its_sizes(agent: Agent) -> bool:
    """A user's agent may set its bar by them. One that stores a pool goes on through that."""
    return agent.role is Role.OTHER and agent.setting is not Setting.POOL


def _again_and_again(episode: Episode, given: Agent) -> Steps:
    """Run an agent with the sizes that it was given, and anew each time it has spent its budget."""
    first = replace(episode.agent, pool_size=given.pool_size, budget=given.budget)
    most = episode.agent.budget
    agent = first.going_on(most)
    while len(episode.kept) < most:
        before = len(episode.kept)
        yield from agent.start(episode.rng)
        if len(episode.kept) < before + agent.budget:
            break
        agent = first.after([(pick.x, pick.y) for pick in episode.picks if pick.answered])
    return None


def _is_over(period_end: simpy.Event | None) -> bool:
    return period_end is not None and period_end.processed


def _until(event: simpy.Event, period_end: simpy.Event | None) -> simpy.Event:
    """What fires with an event, or at the period's end if that is first."""
    return event if period_end is None else event | period_end
