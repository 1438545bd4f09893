"""One cell of a study: a scenario with fixed settings, and how to make a replication of it."""

import math
import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import simpy

from poolstream.agents import Agent, First, InputError, Pool, Role, Setting
from poolstream.agents.seeds import replication_seed
from poolstream.scenarios.builtin import find_scenario
from poolstream.scenarios.options import Use
from poolstream.scenarios.planning.forecast import Queue, largest_pool
from poolstream.scenarios.report import wording
from poolstream.scenarios.scenario import Actors, Scenario, Trial
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.describe import describe_agent, describe_world
from poolstream.scenarios.studies.grid import storable
from poolstream.scenarios.studies.judging import (
    RANDOM_SHARES,
    Played,
    Replication,
    declared_outcomes,
)
from poolstream.scenarios.studies.lineup import Entrant, lineup, misfit, objection
from poolstream.scenarios.studies.loading import Loader, explained
from poolstream.scenarios.studies.records import CellRecord, RandomPoint, RunRecord
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.sim import Port, Run, Table, World
from poolstream.sim.agent.causality import require_same
from poolstream.sim.agent.exactness import is_steady
from poolstream.sim.run import Ending
from poolstream.sim.time_limit import Overran, limited_to

_AUDITED_ELEMENTS = 5000
_CROWDED = 0.8
"""A pool with a smaller share of distinct rows is worth a word."""

_LARGEST_POOL = 3_000_000
_MOST_HELD = 10_000_000
"""Each of these takes under 2 GB."""

_TIMED_PICKS = 4
_SLOW_RUN = 60
_QUICK_RUN = 10
"""For a run of so many seconds, users are told the sizes that would make a quick one."""


class _Built(NamedTuple):
    world: World
    actors: Actors
    ports: dict[str, Port]


class Cell:
    """A scenario and the agents that run in it.

    Args:
        scenario: It has the settings with their code loaded.
        settings: As the user wrote them.
        entrants: The agents.
        may_drop: Leave out those that cannot take the settings, as a default line-up does.
    """

    def __init__(
        self, scenario: Scenario, settings: Settings, entrants: list[Entrant], *, may_drop: bool
    ):
        self.scenario = scenario
        self.settings = settings
        self.entrants = entrants
        self.about = list(scenario.about)
        trial = self.trial(0)
        if may_drop:
            self._drop_unfit(trial)
        self.agents = {each.name: each.agent(trial.rule, settings) for each in self.entrants}
        self._caveats: dict[str, list[str]] = {}
        for group in self._groups(self.agents):
            built = self._build(trial, 0, group)  # Refuses hopeless runs and leaks before any run.
            self._caveats |= {name: port.caveats for name, port in built.ports.items()}
        self.world = WorldSummary(built.actors, scenario.rate)
        self._require_world_settings_taken()
        self._require_room()
        unchecked = [
            name for name in self.agents if self.agents[name].setting is not Setting.STREAM
        ]
        if settings.spot_checks and unchecked:
            self.about.append(
                f"Only stream agents make spot checks, and not {', '.join(unchecked)}."
            )
        smallest = min(self.agents.values(), key=lambda agent: agent.pool_size)
        if smallest.pool_size < settings.pool_size:
            self.about.append(
                f"The rule's reference takes {smallest.reference_size:,} of the horizon, which"
                f" leaves a pool of {smallest.pool_size:,}."
            )
        if isinstance(trial.stream, Table) and not trial.stream.in_order:
            size = settings.pool_size
            distinct = trial.stream.distinct_in(size)
            if distinct < _CROWDED * size:
                self.about.append(f"A pool of {size:,} holds about {distinct:,.0f} distinct rows.")

    @cached_property
    def record(self) -> CellRecord:
        """What a study stores of it. The study adds the `parameters`."""
        scenario = self.scenario
        words = type(scenario).words
        agents = {}
        for name, agent in self.agents.items():
            agents[name] = describe_agent(
                agent,
                self.settings,
                self.world,
                rivals=len(self.agents),
                caveats=self._caveats[name],
                drift=scenario.drift,
            )
        return CellRecord(
            parameters={},
            settings=storable({**vars(self.settings), **scenario.resolved}),
            fingerprint=scenario.fingerprint,
            data=storable(scenario.facts),
            about=self.about,
            drift=scenario.drift,
            outcomes=declared_outcomes(scenario),
            agents=agents,
            world=describe_world(self.world, self.settings, words),
            words=words,
            unused=self._unused(),
        )

    def largest_pools(self) -> dict[str, int | None]:
        """Return, where theory can tell, each agent's largest pool that meets the deadline."""
        settings = self.settings
        world = self.world
        has_other_limit = settings.horizon or settings.period or settings.count_acceptances
        is_slowed = (
            settings.shared or settings.think or len(world.oracles) > 1 or self.scenario.drift
        )
        is_poisson = all(map(is_steady, world.feeds))
        if not settings.deadline or has_other_limit or is_slowed or not is_poisson:
            return {}
        queue = Queue(world.oracles[0], world.teams[0], world.patience)
        return {
            name: largest_pool(agent, world.rate, queue, world.held, settings.deadline)
            for name, agent in self.agents.items()
            if agent.has_wait_law
        }

    def slowness(self) -> str | None:
        """Warn of an agent that will take long to emulate a black box, by timing a few picks.

        For its kth pick it tries about m elements, and for each repeats up to k of the rule's.
        """
        slow = [agent for agent in self.agents.values() if agent.has_loose_bound]
        if not slow or self.world.held >= self.settings.pool_size or self.settings.time_limit:
            return None
        agent = slow[0]
        timed = Pool(agent.rule, agent.pool_size, min(agent.budget, _TIMED_PICKS))
        with suppress(Exception):  # The runs will report it, with their seeds.
            self._alone(timed, self.trial(0), seed=0)  # Libraries are slow in their first call.
            began = time.process_time()
            self._alone(timed, self.trial(0), seed=0)
            pick = (time.process_time() - began) / timed.budget
            seconds = pick * agent.pool_size * agent.budget**2 / 2
            if seconds > _SLOW_RUN:
                budget = min(agent.budget, math.ceil((_QUICK_RUN / pick) ** (1 / 3)))
                size = max(budget, round(2 * _QUICK_RUN / pick / budget**2))
                return (
                    f"{agent.name} asks the black box {agent.rule.name!r} again for every element,"
                    f" so one run may take {wording.time(seconds)}. With -m {size} -q {budget} it"
                    f" would take about {wording.time(_QUICK_RUN)}."
                )
        return None

    def trial(self, index: int) -> Trial:
        """Return the rule, the stream and the outcome of one replication."""
        return self.scenario.trial(replication_seed(self.settings.seed, index))

    def replay(self, index: int, agents: Collection[str] = ()) -> dict[str, Run]:
        """Make one replication of some agents, or of all, and return runs with full traces."""
        trial = self.trial(index)
        seed = replication_seed(self.settings.seed, index)
        runs = {}
        for group in self._groups(agents or self.agents):
            for name, played in self._play(trial, seed, group, scores=True).items():
                runs[name] = played.run
        return runs

    def replicate(
        self, index: int, agents: Collection[str] = (), *, curves: bool = True
    ) -> list[RunRecord]:
        """Make one replication of some agents, or of all. They all get the same stream."""
        began = time.process_time()
        seed = replication_seed(self.settings.seed, index)
        origin = f"seed {self.settings.seed}, which gives that run the seed {seed}"
        with explained(f"run {index} failed ({origin})"):
            replication = Replication(self.scenario, self.settings, index)
        trial = replication.trial
        records = []
        for group in self._groups(agents or self.agents):
            who = ", ".join(entrant.name for entrant in group)
            with explained(f"run {index} of {who} failed ({origin})"):
                if index == 0:
                    self._check_causality(trial, seed, group)
                controls = self._play(trial.control, seed, group) if trial.control else {}
                for name, played in self._play(trial, seed, group).items():
                    records.append(replication.record(played, controls.get(name), curves=curves))
        random_curve = []
        if curves and not (self.settings.period or self.settings.horizon):
            random_curve = self._random_curve(replication)
        effort = time.process_time() - began
        records[0] = replace(records[0], random_curve=random_curve, effort=effort)
        return records

    def _drop_unfit(self, trial: Trial) -> None:
        if objection(self.entrants[0], trial.rule, self.settings):
            return  # The settings are at fault, and making the agents will say how.
        held = WorldSummary(self._build(trial, 0, []).actors, self.scenario.rate).held
        fit = []
        dropped = defaultdict(list)
        for entrant in self.entrants:
            why = objection(entrant, trial.rule, self.settings)
            why = why or misfit(entrant.agent(trial.rule, self.settings), self.settings, held)
            if why:
                dropped[why].append(entrant.name)
            else:
                fit.append(entrant)
        if not fit:  # Their runs will show what goes wrong.
            return
        self.entrants = fit
        for why, names in dropped.items():
            if len(names) > 1 and why.startswith("it "):
                why = f"each {why.removeprefix('it ')}"
            self.about.append(f"Not run: {', '.join(names)}, as {why}.")

    def _unused(self) -> list[str]:
        """The world's settings that a scenario's own actors, feeds or staff took the place of."""
        unused = set(self.settings.meant_for(Use.WORLD)) - set(self.scenario.world_settings)
        if self.settings.staff:
            unused.add("annotators")
        if self.scenario.rate:
            unused.add("rate")
        return sorted(unused)

    def _require_world_settings_taken(self) -> None:
        kind = type(self.scenario)
        if kind.build_world is Scenario.build_world:
            return
        for name in self.settings.changed(Use.WORLD):
            if name not in self.scenario.world_settings:
                raise InputError(
                    f"{name} has no effect, as {kind.__name__} builds its own actors. If they do"
                    " use it, list it in the scenario's world_settings"
                )

    def _require_room(self) -> None:
        """Refuse at once what would run out of memory."""
        world = self.world
        for name, agent in self.agents.items():
            if agent.pool_size > _LARGEST_POOL and agent.role in (Role.REFERENCE, Role.EMULATOR):
                raise InputError(f"{name} stores its pool; give -m {_LARGEST_POOL} at most")
        settings = self.settings
        labels = settings.budget * (settings.periods or 1)
        seconds = settings.deadline or 2 * labels * world.seconds_a_label  # A slow run.
        if not settings.horizon and min(world.held, seconds * world.rate) > _MOST_HELD:
            raise InputError(
                f"the hold spans {world.held:,.0f} elements, and a simulation keeps at most"
                f" {_MOST_HELD:,} in memory. Shorten the hold, or lower the rate"
            )

    def _groups(self, names: Collection[str]) -> list[list[Entrant]]:
        """The agents of each world that these agents are in."""
        if self.settings.shared:
            return [self.entrants]
        return [[entrant] for entrant in self.entrants if entrant.name in names]

    def _play(
        self, trial: Trial, seed: int, group: list[Entrant], *, scores: bool = False
    ) -> dict[str, Played]:
        world, actors, ports = self._build(trial, seed, group)
        world.trace.wants_scores = scores
        world.run(self.settings.time_limit)
        played = {}
        for name, port in ports.items():
            measured = actors.measure(port.run) if actors.measure else {}
            played[name] = Played(port.agent, name, port.run, measured)
        return played

    def _random_curve(self, replication: Replication) -> list[RandomPoint]:
        """Empty if the scenario's outcome does not take more picks than the budget."""
        settings = self.settings
        most = round(RANDOM_SHARES[-1] * settings.budget)
        if settings.count_acceptances:  # More offers at once would only leave the queue again.
            most = 2 * settings.budget
        agent = First(replication.trial.rule, pool_size=max(settings.pool_size, most), budget=most)
        try:
            with limited_to(settings.time_limit):
                run = self._alone(agent, replication.trial, replication.seed)
                return replication.random_curve(run, self.world)
        except (Exception, Overran):  # Nothing promises that users' code works beyond the budget.
            return []

    def _alone(self, agent: Agent, trial: Trial, seed: int) -> Run:
        """Run an agent from outside the line-up, with no limit."""
        world, actors, _ = self._build(trial, seed, group=[])
        counts = self.settings.count_acceptances
        world.agent(agent, actors.source, actors.oracle, count_acceptances=counts)
        return world.run()[agent.name]

    def _build(
        self,
        trial: Trial,
        seed: int,
        group: list[Entrant],
        scan_block: int | None = None,
        cap: int | None = None,
    ) -> _Built:
        settings = self.settings
        world = World(
            seed,
            simpy.Environment(trial.start),
            allow_leak=settings.allow_leak,
            words=type(self.scenario).words,
        )
        world.scan_block = scan_block
        world.horizon = settings.horizon
        actors = self.scenario.build_world(world, trial)
        if not isinstance(actors, Actors):
            raise InputError(f"build_world must return Actors(source, oracle), not {actors!r:.60}")
        ports = {}
        for entrant in group:
            agent = entrant.agent(trial.rule, settings)
            sees_ahead = agent.setting is Setting.PRECOGNITIVE
            ports[entrant.name] = world.agent(
                agent,
                actors.source,
                actors.oracle,
                name=entrant.name if settings.shared else None,
                deadline=settings.deadline,
                max_elements=cap or settings.max_elements,
                think=settings.think,
                count_acceptances=settings.count_acceptances,
                period=settings.period,
                periods=settings.periods,
                spot_checks=settings.spot_checks if agent.setting is Setting.STREAM else None,
                foresight=settings.foresight(trial.forecast) if sees_ahead else None,
            )
        return _Built(world, actors, ports)

    def _check_causality(self, trial: Trial, seed: int, group: list[Entrant]) -> None:
        """A user's own agent must do the same when it is shown one element at a time."""
        own = [entrant.name for entrant in group if entrant.is_users]
        if not own:
            return
        traces = []
        for scan_block in (None, 1):
            world = self._build(trial, seed, group, scan_block, cap=_AUDITED_ELEMENTS).world
            runs = world.run(self.settings.time_limit).values()
            if any(run.reason is Ending.TIME_LIMIT for run in runs):
                return
            traces.append(world.trace)
        require_same(", ".join(own), *traces)


class CellMaker:
    """Makes the cells of one scenario. Data is loaded once for all cells that name the same."""

    def __init__(self, scenario: Any, loader: Loader):
        self.kind = find_scenario(loader.load(scenario))
        self._loader = loader
        self._data: dict[str, Any] = {}

    def __call__(self, settings: Settings, *, may_drop: bool = False) -> Cell:
        loaded = self._loader.settings(settings)
        source = loaded.only(self.kind.reads)
        plain = (str, float, int, list, type(None))
        key = repr([x if isinstance(x, plain) else id(x) for x in vars(source).values()])
        if key not in self._data:
            self._data[key] = self.kind.load(source)
        scenario = self.kind.make(loaded, self._data[key])
        return Cell(scenario, settings, lineup(loaded, self.kind.agents), may_drop=may_drop)
