"""Putting actors together and running them."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import permutations
from typing import TYPE_CHECKING, Any

import numpy as np
import simpy

from poolstream.agents.agent import Agent, Guarantee, Role, Setting
from poolstream.agents.algorithms.general import General
from poolstream.agents.episodes.chain import ChainState, Episodes, require_period
from poolstream.agents.errors import InputError, ProtocolError, require_amount, require_count
from poolstream.agents.ledger import Ledger
from poolstream.agents.rule import Utility
from poolstream.agents.seeds import generator
from poolstream.sim.actor import SLACK, ActorFailure, spawn
from poolstream.sim.agent.driver import SimulatedDriver
from poolstream.sim.agent.exactness import LIMITED, caveat_beside
from poolstream.sim.agent.port import Port
from poolstream.sim.agent.process import AgentProcess, Process, with_more_offers
from poolstream.sim.monitor import Monitor
from poolstream.sim.oracle.actor import AnswerKey, Desk
from poolstream.sim.oracle.staff import Oracle
from poolstream.sim.run import Ending, Run
from poolstream.sim.source.actor import Source, with_holds
from poolstream.sim.source.arrivals import Timestamps
from poolstream.sim.source.chunks import Feed, chunks
from poolstream.sim.time_limit import Overran, limited_to
from poolstream.sim.times import Law, Times
from poolstream.sim.trace.arrival_rates import pace_events
from poolstream.sim.trace.events import Event, Trace
from poolstream.sim.trace.recording import Recorder
from poolstream.sim.trace.words import Words
from poolstream.sim.wiring import Link, actor_graph, check_wiring

if TYPE_CHECKING:
    import networkx as nx

    from poolstream.sim.estimate import Estimator

INSTANT = Oracle()
_NO_TIME = Times("no time", 0)


class World:
    """Sources, oracles, agents and monitors in one SimPy environment, which may be the user's.

    An actor's randomness depends on the seed and the name given to it, never on the other actors.
    An agent that is given no name draws as `Live` does with the same seed.

    Args:
        seed: The seed of every actor.
        env: An environment to share with processes of your own.
        allow_leak: Let a precognitive agent share a source and an oracle with stream agents.
        words: What plots of its trace call things.
    """

    def __init__(
        self,
        seed: int = 0,
        env: simpy.Environment | None = None,
        *,
        allow_leak: bool = False,
        words: Words | None = None,
    ):
        require_count("seed", seed, least=0)
        self.env = simpy.Environment(0.0) if env is None else env
        self.trace = Trace()
        self._seed = seed
        self._allow_leak = allow_leak
        self._key = AnswerKey()
        self._names: set[str] = set()
        self._links: list[Link] = []
        self._ports: dict[str, Port] = {}
        self._queues: dict[str, object] = {}
        """By name, what each oracle's selections wait for. An instant oracle has no entry."""
        self.scan_block: int | None = None
        """The default for its sources."""
        if words is not None and words != Words():
            for thing, word in vars(words).items():
                self.trace.add(Event(self.env.now, self.env.now, thing, "word", detail=word))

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
            scan_block: How many elements a predicate gets at once. It changes no result.
        """
        holds = _NO_TIME if _is_zero(hold) else Times("hold", hold, may_be_endless=True)
        self._claim(name)
        if scan_block is not None:
            require_count("scan_block", scan_block)
        if not feeds or not all(isinstance(feed, Feed) for feed in feeds):
            raise InputError(f"source {name!r} needs one or more Feed(stream, arrivals)")
        if len(feeds) > 1:
            self._connect([Link(f"{name} feed {i + 1}", name, "feed") for i in range(len(feeds))])
        self.trace.events += pace_events(name, feeds, self.env.now)
        prefix = "" if name == "source" else f"{name} "
        env, origin = self.env, self.env.now

        def past() -> float:
            """Nobody can see or select an element that came before this."""
            longest = math.inf if holds.fixed is None else holds.fixed
            return max(env.now * (1 - 4 * SLACK) - origin - longest, 0.0)

        spans = self._key.withhold(chunks(feeds, self._seed, prefix, past))
        kept = None if holds.fixed == 0 else holds
        if kept is not None:
            spans = with_holds(spans, kept, generator(self._seed, f"{prefix}holds"))
        return Source(self.env, name, feeds, spans, scan_block or self.scan_block, kept, exclusive)

    def oracle(
        self, oracle: Oracle = INSTANT, *, name: str = "oracle", needs: simpy.Resource | None = None
    ) -> Desk:
        """Add an oracle, which agents may share. Its people hold the resource `needs` to work."""
        if isinstance(needs, simpy.PreemptiveResource):
            raise InputError("work that has begun is finished, so needs cannot be preemptive")
        self._claim(name)
        if needs is not None:
            self._queues[name] = needs
        elif any(team.times.fixed != 0 for team in oracle.teams):
            self._queues[name] = name
        return Desk(self.env, name, oracle, self._key, self._seed, self.trace, needs)

    def agent(
        self,
        agent: Agent,
        source: Source,
        oracle: Desk | Sequence[Desk],
        *,
        name: str | None = None,
        deadline: float | None = None,
        max_elements: int | None = None,
        think: Law = 0,
        count_acceptances: bool = False,
        period: float | None = None,
        periods: int | None = None,
    ) -> Port:
        """Add an agent, and start it. Its result is `port.run` once `port.closed` has fired.

        Args:
            agent: The algorithm.
            source: Where its elements come from.
            oracle: Who answers its selections. Several are stages, which they pass in turn.
            name: Needed for a second agent of one kind. It changes the agent's randomness.
            deadline: Seconds after which the run ends unfinished.
            max_elements: Elements after which it does; by default 1,000 times the prediction.
            think: The seconds that it takes over responses that it has waited for, as in a refit.
            count_acceptances: Its budget counts only selections that get a response. It goes on
                through its pool until it has enough, and never has more offers out than it needs.
            period: The seconds after which its budget renews, as in `Live`.
            periods: How many of those to run.
        """
        purpose = "agent" if name is None else f"agent {name}"
        name, desks = name or agent.name, list(oracle) if isinstance(oracle, Sequence) else [oracle]
        if not desks or not all(isinstance(desk, Desk) for desk in desks):
            raise InputError("an agent needs one or more oracles that world.oracle() has returned")
        if source.is_exclusive and agent.setting is Setting.PRECOGNITIVE:
            raise InputError(f"{name} cannot see ahead on an exclusive source")
        if deadline is not None:
            require_amount("deadline", deadline, positive=True)
        if max_elements is not None:
            require_count("max_elements", max_elements)
        cap = max_elements or agent.default_cap() * (periods or 1)
        if count_acceptances and any(picks > 1 for picks, _ in agent.rounds()):
            raise InputError("a budget that counts acceptances cannot have batches; use lag")
        draw_thinking = self._thinking(agent, purpose, think)
        if period is not None or periods is not None:
            _require_periods(agent, period, periods)
        self._claim(name)
        self._connect(_links(agent, name, source, desks))
        recorder = Recorder(self.trace, Ledger(), name, agent.setting.value, self.env.now)
        episodes = Episodes(
            agent,
            recorder.ledger,
            self._seed,
            period,
            ChainState(),
            adapt=with_more_offers if count_acceptances else lambda agent: agent,
            may_lose_labels=period is not None or _may_lose_labels(agent, source, desks),
            purpose=purpose,
        )
        driver = SimulatedDriver(self.env, agent, source, desks, recorder, cap)
        port = self._ports[name] = Port(episodes, driver, deadline)
        if count_acceptances and agent.role is Role.EMULATOR and not _keeps_order(agent):
            port.doubts.append("a budget of acceptances stops it before it orders its picks")
        may_run_out = any(isinstance(feed.arrivals, Timestamps) for feed in source.feeds)
        if deadline or period or max_elements or may_run_out:
            _doubt(port, LIMITED)
        if len(self._ports) > 1:
            self._mark_sharing()
        process = AgentProcess(port, draw_thinking, count_acceptances, period, periods or 1)
        port.process = spawn(self.env, process.behaviour())
        return port

    def monitor(
        self,
        measure: Callable[..., float],
        *,
        on: Desk | None = None,
        every: float | None = None,
        estimator: "Estimator | None" = None,
        name: str = "monitor",
    ) -> Monitor:
        """Follow `measure(x, y)` of the responses `on` an oracle, or `measure()` on a timer."""
        if (on is None) == (every is None):
            raise InputError("a monitor needs either `on` an oracle or `every` so many seconds")
        self._claim(name)
        monitor = Monitor(self.env, name, measure, estimator, self.trace)
        if on is not None:
            self._connect([Link(on.name, name, "reports")])
            spawn(self.env, monitor.listen(on))
        elif every is not None:
            require_amount("every", every, positive=True)
            spawn(self.env, monitor.poll(every, self._running))
        return monitor

    @property
    def graph(self) -> "nx.MultiDiGraph":
        return actor_graph(self._links)

    def run(self, time_limit: float | None = None) -> dict[str, Run]:
        """Run until every agent has ended, or for `time_limit` real seconds."""
        if time_limit is not None:
            for port in self._ports.values():
                _doubt(port, LIMITED)
        failure: Any = None
        try:
            with limited_to(time_limit):
                for port in self._ports.values():
                    while not port.closed.processed:
                        self.env.step()
        except Overran:
            for port in self._ports.values():
                port.cut_off(Ending.TIME_LIMIT)
        except simpy.core.EmptySchedule:
            name = next(name for name, port in self._ports.items() if not port.closed.triggered)
            failure = ProtocolError(f"agent {name!r} waits for something that can never happen")
        except ActorFailure as carrier:
            failure = carrier.args[0]
        if failure is not None:
            raise failure
        return {name: port.run for name, port in self._ports.items()}

    def _thinking(self, agent: Agent, purpose: str, think: Law) -> Callable[[], float] | None:
        times = _NO_TIME if _is_zero(think) else Times("think", think)
        if times.fixed == 0:
            return None
        if isinstance(agent, Process):
            raise InputError(f"the process {agent.name} thinks by yielding port.think(seconds)")
        return partial(times.draw, generator(self._seed, f"{purpose} thinking"), None)

    def _mark_sharing(self) -> None:
        """Agents delay each other through a queue, or through a chain of agents and queues."""
        from networkx.utils import UnionFind

        groups = UnionFind()
        for port in self._ports.values():
            queues = [self._queues[desk.name] for desk in port.desks if desk.name in self._queues]
            groups.union(port, *queues)
        for port, other in permutations(self._ports.values(), 2):
            if port.source is other.source and groups[port] == groups[other]:
                _doubt(port, caveat_beside(port.agent, other.agent, port.source))

    def _running(self) -> bool:
        return any(not port.closed.triggered for port in self._ports.values())

    def _claim(self, name: str) -> None:
        if name in self._names:
            raise InputError(f"two actors are named {name!r}; give one another name")
        self._names.add(name)

    def _connect(self, links: Sequence[Link]) -> None:
        if not self._allow_leak:
            check_wiring((*self._links, *links))
        self._links += links
        now = self.env.now
        for sender, receiver, channel in links:
            self.trace.add(Event(now, now, sender, "link", receiver, detail=channel))


def _links(agent: Agent, name: str, source: Source, desks: Sequence[Desk]) -> list[Link]:
    links = [Link(source.name, name, "elements")]
    for desk in desks:
        links += [Link(name, desk.name, "selections"), Link(desk.name, name, "responses")]
    if agent.setting is Setting.PRECOGNITIVE:
        links.append(Link(source.name, name, "lookahead"))
    return links


def _doubt(port: Port, why: str | None) -> None:
    """Note a reason against exactness once, if the agent has a guarantee to lose."""
    if why and why not in port.doubts and port.agent.guarantee is not Guarantee.NONE:
        port.doubts.append(why)


def _require_periods(agent: Agent, period: float | None, periods: int | None) -> None:
    if period is None or periods is None:
        raise InputError("give both period, its length, and periods, how many to run")
    require_count("periods", periods)
    if isinstance(agent, Process):
        raise InputError(f"the process {agent.name} must keep to periods itself")
    require_period(agent, period)


def _may_lose_labels(agent: Agent, source: Source, desks: Sequence[Desk]) -> bool:
    """Whether its rule must be kept from `NO_LABEL`. A user's own agent deals with that itself."""
    may_lose = source.is_exclusive or any(desk.oracle.may_give_nothing for desk in desks)
    return may_lose and agent.role is not Role.OTHER


def _is_zero(law: Law) -> bool:
    return type(law) is int and not law


def _keeps_order(agent: Agent) -> bool:
    """Whether it selects in the pool's order, and so can be stopped after any pick."""
    return isinstance(agent.rule, Utility) and not isinstance(agent, General)
