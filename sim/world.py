"""Putting actors together and running them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import simpy

from poolstream.agents.agent import Agent, Setting
from poolstream.agents.errors import InputError, ProtocolError, require_amount, require_count
from poolstream.agents.seeds import generator
from poolstream.sim.actor import spawn
from poolstream.sim.agent import exactness
from poolstream.sim.agent.building import AgentSetup
from poolstream.sim.agent.port import Port
from poolstream.sim.agent.process import Process
from poolstream.sim.lookahead import Foresight
from poolstream.sim.monitor import Monitor
from poolstream.sim.oracle.actor import Desk
from poolstream.sim.oracle.lots import Lots
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.run import Ending, Run
from poolstream.sim.source.actor import Source
from poolstream.sim.source.chunks import AnswerKey, Feed
from poolstream.sim.time_limit import Overran, limited_to
from poolstream.sim.times import Law, Times
from poolstream.sim.trace.arrival_rates import log_hold, log_rates
from poolstream.sim.trace.events import Trace
from poolstream.sim.trace.graph import graph_of
from poolstream.sim.trace.words import Words

if TYPE_CHECKING:
    import networkx as nx

    from poolstream.sim.estimate import Estimator

INSTANT = Oracle()


class World:
    """Sources, oracles, agents and monitors in one SimPy environment, which may be the user's.

    An actor's randomness depends on the seed and the name given to it, never on the other actors.
    An agent that is given no name draws as `Live` does with the same seed.

    Args:
        seed: The seed of every actor.
        env: An environment to share with processes of your own.
        allow_leak: Let a precognitive agent share a source and an oracle with stream agents.
        words: What plots of its trace call things.

    Attributes:
        trace: All that its actors have done.
        scan_block: The default for its sources.
        horizon: The same.
    """

    scan_block: int | None = None
    horizon: int | None = None

    def __init__(
        self,
        seed: int = 0,
        env: simpy.Environment | None = None,
        *,
        allow_leak: bool = False,
        words: Words | None = None,
    ):
        require_count("seed", seed, least=0)
        self.env = env or simpy.Environment(0.0)
        self.trace = Trace()
        self._seed = seed
        self._allow_leak = allow_leak
        self._key = AnswerKey()
        self._names: set[str] = set()
        self._ports: dict[str, Port] = {}
        self._lots: dict[simpy.Resource, Lots] = {}
        self._monitors: list[Monitor] = []
        if words and words != Words():
            for thing, word in vars(words).items():
                self.trace.log(self.env.now, thing, "word", detail=word)

    def __repr__(self) -> str:
        actors = ", ".join(sorted(self._names)) or "no actors"
        return f"<World at time {self.env.now:g}, seed {self._seed}: {actors}>"

    def rng(self, name: str) -> np.random.Generator:
        """A generator for a process of your own, which depends on the seed and the name alone."""
        return generator(self._seed, f"user's {name}")

    def source(
        self,
        *feeds: Feed,
        name: str = "source",
        hold: Law = 0,
        exclusive: bool = False,
        horizon: int | None = None,
        scan_block: int | None = None,
    ) -> Source:
        """Add a source.

        Args:
            feeds: Streams and their arrivals, which are merged by time.
            name: Needed for a second source.
            hold: The seconds for which an element stays selectable: a number, a scipy
                distribution, a sample, or a function `(x, rng)`.
            exclusive: What one agent takes is gone for the rest. Agents that were added earlier
                see each element first.
            horizon: Exactly so many elements come, and agents know it.
            scan_block: How many elements a predicate gets at once. It changes no result.
        """
        stays = Times("hold", hold, may_be_endless=True)
        if scan_block is not None:
            require_count("scan_block", scan_block)
        horizon = self.horizon if horizon is None else horizon
        if horizon is not None:
            require_count("horizon", horizon)
        if not feeds or not all(isinstance(feed, Feed) for feed in feeds):
            raise InputError(f"source {name!r} needs one or more Feed(stream, arrivals)")
        self._claim(name)
        if len(feeds) > 1:
            for index in range(len(feeds)):
                self._link(f"{name} feed {index + 1}", name, "feed")
        log_rates(self.trace, self.env.now, name, feeds)
        log_hold(self.trace, self.env.now, name, stays)
        block = scan_block or self.scan_block
        return Source(
            self.env, name, feeds, self._key, self._seed, stays, exclusive, block, horizon
        )

    def oracle(
        self, oracle: Oracle = INSTANT, *, name: str = "oracle", needs: simpy.Resource | None = None
    ) -> Desk:
        """Add an oracle, which agents may share. Its people hold the resource `needs` to work."""
        if not isinstance(needs, simpy.Resource | None):
            raise InputError(f"needs must be a simpy.Resource, not a {type(needs).__name__}")
        if isinstance(needs, simpy.PreemptiveResource):
            raise InputError("work that has begun is finished, so needs cannot be preemptive")
        self._claim(name)
        desk = Desk(self.env, name, oracle, self._key, self._seed, self.trace, needs)
        if needs is not None:
            desk.lots = self._lots.setdefault(needs, desk.lots)
        return desk

    def agent(
        self, agent: Agent, source: Source, oracle: Desk | Sequence[Desk], **options: Any
    ) -> Port:
        """Add an agent, and start it. Its result is `port.run` once `port.closed` has fired.

        Args:
            agent: The algorithm.
            source: Where its elements come from.
            oracle: Who answers its selections. Several are stages, which they pass in turn.

        Keyword Args:
            name: Needed for a second agent of one kind. It changes the agent's randomness.
            deadline: Seconds after which the run ends unfinished.
            max_elements: Elements after which it does; by default 1,000 times the prediction.
            think: The seconds that it takes over responses that it has waited for, as in a refit.
            count_acceptances: Its budget counts only selections that get a response. It goes on
                through its pool until it has enough, and never has more offers out than it needs.
            period: The seconds after which its budget renews, as in `Live`.
            periods: How many of those to run.
            spot_checks: The share of the budget that measures the model, as in `Live`.
            foresight: What its lookahead channel shows, if it is precognitive; see `Foresight`.
        """
        desks = list(oracle) if isinstance(oracle, Sequence) else [oracle]
        if options.get("foresight") and isinstance(agent, Process):
            agent = replace(agent, setting=Setting.PRECOGNITIVE)
        setup = AgentSetup(agent, source, desks, **options)
        name = setup.actor_name
        if not self._allow_leak:
            exactness.require_no_leak(agent, name, source, desks, self._ports)
        self._claim(name)
        self._link(source.name, name, "elements")
        for desk in desks:
            self._link(name, desk.name, "selections")
            self._link(desk.name, name, "responses")
        if agent.setting is Setting.PRECOGNITIVE:
            self._link_lookahead(source, name, setup.foresight or Foresight())
        port = self._ports[name] = setup.start(self.env, self._seed, self.trace)
        if len(self._ports) > 1:
            exactness.doubt_shared_queues(self._ports.values())
        for monitor in self._monitors:
            monitor.oversee(port)
        return port

    def monitor(
        self,
        measure: Callable[..., float],
        *,
        on: Desk | None = None,
        every: float | None = None,
        estimator: "Estimator | None" = None,
        until: Callable[["Estimator"], bool] | None = None,
        name: str = "monitor",
    ) -> Monitor:
        """Follow `measure(x, y)` of the responses `on` an oracle, or `measure()` on a timer.

        Values inside a run are seldom i.i.d., since each pick depends on the last. So the default
        `estimator` is `DriftingMean`, for values from 0 to 1, which does not need that.

        Once `until(estimator)` is true, the agents that use that oracle, or on a timer all agents,
        select no more. Their runs finish with the reason "precise enough".
        """
        from poolstream.sim.estimate import DriftingMean

        if (on is None) == (every is None):
            raise InputError("a monitor needs either `on` an oracle or `every` so many seconds")
        self._claim(name)
        if estimator is None:
            estimator = DriftingMean()
        monitor = Monitor(self.env, name, measure, estimator, self.trace, on=on, until=until)
        self._monitors.append(monitor)
        for port in self._ports.values():
            monitor.oversee(port)
        if on is not None:
            self._link(on.name, name, "reports")
            spawn(self.env, monitor.listen(on.subscribe()))
        elif every is not None:
            require_amount("every", every, positive=True)
            spawn(self.env, monitor.poll(every, lambda: bool(self._running())))
        return monitor

    @property
    def graph(self) -> "nx.MultiDiGraph":
        """Its actors, each with a `role`, and the channels between them."""
        return graph_of(self.trace)

    def run(self, time_limit: float | None = None) -> dict[str, Run]:
        """Run until every agent has ended, or for `time_limit` real seconds."""
        ports = self._ports.values()
        try:
            with limited_to(time_limit):
                # A process may add agents meanwhile.
                while running := [port for port in ports if not port.closed.processed]:
                    self._run_to_end(running, is_limited=time_limit is not None)
        except Overran:
            for port in ports:
                port.cut_off(Ending.TIME_LIMIT)
        except simpy.core.EmptySchedule:
            stuck = f"agent {self._running()[0]!r} waits for something that can never happen"
            raise ProtocolError(stuck) from None
        return {name: port.run for name, port in self._ports.items()}

    def _run_to_end(self, ports: list[Port], *, is_limited: bool) -> None:
        if is_limited:
            for port in ports:
                exactness.doubt(port, exactness.LIMITED)
        for port in ports:
            while not port.closed.processed:
                self.env.step()

    def _running(self) -> list[str]:
        return [name for name, port in self._ports.items() if not port.closed.triggered]

    def _claim(self, name: str) -> None:
        if name in self._names:
            raise InputError(f"two actors are named {name!r}; give one another name")
        self._names.add(name)

    def _link_lookahead(self, source: Source, agent: str, foresight: Foresight) -> None:
        channel = f"foresight of {agent}"
        self._claim(channel)
        self.trace.log(
            self.env.now,
            source.name,
            "link",
            peer=channel,
            detail="future",
            count=foresight.elements,
            value=foresight.seconds,
        )
        self._link(channel, agent, "lookahead")

    def _link(self, sender: str, receiver: str, channel: str) -> None:
        self.trace.log(self.env.now, sender, "link", peer=receiver, detail=channel)
