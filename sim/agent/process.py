"""Running an agent on its port: a generator of requests, or a user's own SimPy process."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import simpy

from poolstream.agents.agent import Agent, Role
from poolstream.agents.episodes.periods import episode_agent, episode_seed, period_of
from poolstream.agents.hints import Refit
from poolstream.agents.protocol import Await, Keep, Note, Select
from poolstream.agents.seeds import generator
from poolstream.sim.actor import Behaviour
from poolstream.sim.agent.port import Port, RunEnded
from poolstream.sim.agent.request import Request
from poolstream.sim.run import Ending

UNSPENT = "a period ended before its budget was spent"
RAN_OUT = "offers ran out before enough were accepted"

_OFFERS = 100
"""The most offers that a baseline makes for each acceptance that it needs."""


class Periods(NamedTuple):
    """`seed` and `purpose` give the generator of the first episode."""

    length: float
    number: int
    seed: int
    purpose: str


class Manner(NamedTuple):
    """How an agent's generator is run; see `World.agent`. `think` draws a time."""

    think: Callable[[], float] | None = None
    counts_acceptances: bool = False
    periods: Periods | None = None


@dataclass(frozen=True)
class Process(Agent):
    """A plain SimPy process, `behaviour(env, port)`, in an agent's place.

    It finds the rule and the sizes in `port.agent`, and its generator in `port.rng`.
    """

    behaviour: Callable[[simpy.Environment, Port], Behaviour]

    @property
    def name(self) -> str:
        return getattr(self.behaviour, "__name__", "process")


def drive(port: Port, manner: Manner) -> Behaviour:
    """An interrupt that the agent does not catch ends its run."""
    with suppress(RunEnded):
        try:
            if isinstance(port.agent, Process):
                port.finish((yield from port.agent.behaviour(port.env, port)))
            elif manner.periods is not None:
                port.finish((yield from _by_periods(port, manner, manner.periods)))
            else:
                agent = port.agent.after([]) if _must_be_shielded(port) else port.agent
                port.finish((yield from _Episode(port, manner, agent, port.rng).follow()))
        except simpy.Interrupt:
            port.cut_off(Ending.INTERRUPT)


def _must_be_shielded(port: Port) -> bool:
    """Whether its rule may meet `NO_LABEL`. A user's own agent deals with that itself."""
    oracles = (desk.oracle for desk in port.desks)
    may_lose = port.source.is_exclusive or any(oracle.may_give_nothing for oracle in oracles)
    return may_lose and port.agent.role is not Role.OTHER


def _by_periods(port: Port, manner: Manner, periods: Periods) -> Behaviour:
    """An episode for each period. One that is still running at the end of its period is dropped."""
    env, order, first = port.env, list[int](), period_of(port.env.now, periods.length)
    for number in range(periods.number):
        port.begin_period()
        rng = generator(episode_seed(periods.seed, number), periods.purpose)
        episode = _Episode(port, manner, episode_agent(port.agent, port.history()), rng)
        episode.end = env.timeout((first + number + 1) * periods.length - env.now)
        kept = len(port.kept)
        order += (yield from episode.follow()) or port.kept[kept:]
        if episode.end.processed and UNSPENT not in port.doubts:
            port.doubts.append(UNSPENT)
            port.send(Note(UNSPENT))
        if number + 1 < periods.number:
            yield episode.end
    return order


class _Episode:
    """One run of an agent's generator, which stops early at the event `end`, if there is one."""

    def __init__(self, port: Port, manner: Manner, agent: Agent, rng: np.random.Generator):
        self.end: simpy.Event | None = None
        self._port, self._manner, self._kept = port, manner, len(port.kept)
        self._steps = (_with_more_offers(agent) if manner.counts_acceptances else agent).start(rng)

    def follow(self) -> Behaviour:
        port, steps, reply = self._port, self._steps, None
        think, counts_acceptances, _ = self._manner
        while self.end is None or not self.end.processed:
            try:
                request = steps.send(reply)
            except StopIteration as end:
                if counts_acceptances:
                    port.send(Note(RAN_OUT))
                return end.value
            if type(request) is Refit:
                reply = None
                continue
            reply = port.send(request)
            if isinstance(reply, Request):
                reply = (yield reply) if self.end is None else (yield from self._until_end(reply))
            if think is not None and isinstance(request, Await):
                yield port.think(think())
            is_offer = counts_acceptances and isinstance(request, Select | Keep)
            if is_offer and (yield from self._is_full()):
                break
        return None

    def _until_end(self, request: Request) -> Behaviour:
        with request:
            yield request if self.end is None else request | self.end
        return request.value if request.triggered else None

    def _is_full(self) -> Behaviour:
        """Wait until another offer could not exceed the budget, or none is needed."""
        port, budget = self._port, self._port.agent.budget
        while self.end is None or not self.end.processed:
            own = port.kept[self._kept :]
            out, standing = port.unanswered(own), sum(t not in port.fates for t in own)
            if standing < budget or not out:
                return standing >= budget
            yield from self._until_end(port.wait(out, for_any=True))
        return True


def _with_more_offers(agent: Agent) -> Agent:
    """An agent that goes on through its pool. A baseline keeps its ratio of q to m."""
    if agent.role in (Role.RIVAL, Role.RANDOM):
        return replace(agent, pool_size=_OFFERS * agent.pool_size, budget=_OFFERS * agent.budget)
    return replace(agent, budget=agent.pool_size)
