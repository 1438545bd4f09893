"""Running an agent on its port: a generator of requests, or a user's own SimPy process."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import simpy

from poolstream.agents.agent import Agent
from poolstream.sim.actor import Behaviour
from poolstream.sim.port import Port, RunEnded


@dataclass(frozen=True)
class Process(Agent):
    """A plain SimPy process, `behaviour(env, port)`, in an agent's place.

    It finds the rule and the sizes in `port.agent`, and its generator in `port.rng`.
    """

    behaviour: Callable[[simpy.Environment, Port], Behaviour]

    @property
    def name(self) -> str:
        return getattr(self.behaviour, "__name__", "process")


def drive(port: Port) -> Behaviour:
    with suppress(RunEnded):
        if isinstance(port.agent, Process):
            port.finish((yield from port.agent.behaviour(port.env, port)))
            return
        steps, reply = port.agent.start(port.rng), None
        while True:
            try:
                request = steps.send(reply)
            except StopIteration as end:
                port.finish(end.value)
                return
            reply = port.send(request)
            if isinstance(reply, simpy.Event):
                reply = yield reply
