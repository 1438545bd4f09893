"""One cell of a study: a scenario with fixed settings, and how to make a replication of it."""

import math
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

from poolstream.agents import InputError, Pool, Role, Setting
from poolstream.agents.seeds import replication_seed
from poolstream.scenarios.builtin import find_scenario
from poolstream.scenarios.options import Use
from poolstream.scenarios.planning.forecast import largest_pool
from poolstream.scenarios.report import wording
from poolstream.scenarios.scenario import Scenario, Trial
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.describe import describe_agent, describe_world
from poolstream.scenarios.studies.grid import storable
from poolstream.scenarios.studies.lineup import HINDSIGHT, Entrant, has_hindsight, lineup, suitable
from poolstream.scenarios.studies.loading import Loader, explained
from poolstream.scenarios.studies.records import CellRecord, RunRecord
from poolstream.scenarios.studies.replication import Replication
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.sim import Run, Table

BlindRuns = dict[str, list[RunRecord]]
"""By their agents' names, the latest runs that foresight cannot change."""

_CROWDED = 0.8
"""A pool with a smaller share of distinct rows is worth a word."""

_LARGEST_POOL = 3_000_000
_MOST_HELD = 10_000_000
"""Each of these takes under 2 GB."""

_TIMED_PICKS = 4
_SLOW_RUN = 60
_QUICK_RUN = 10
"""For a run of so many seconds, users are told the sizes that would make a quick one."""


class Cell:
    """A scenario and the agents that run in it.

    Args:
        scenario: It has the settings with their code loaded.
        settings: As the user wrote them.
        entrants: The agents.
        may_drop: Leave out those that cannot take the settings, as a default line-up does.

    Attributes:
        record: What a study stores of it. The study adds the `parameters`.
    """

    def __init__(
        self, scenario: Scenario, settings: Settings, entrants: list[Entrant], *, may_drop: bool
    ):
        self.scenario = scenario
        self.settings = settings
        self.about = list(scenario.about)
        first = self.replication(0)
        trial = first.trial
        _, actors = first.world()
        self.world = WorldSummary(actors, scenario.rate, self._start_of)
        if may_drop:
            entrants, reasons = suitable(entrants, trial.rule, settings, self.world.held)
            self.about += reasons
        self.entrants = entrants
        self.agents = {each.name: each.agent(trial.rule, settings) for each in entrants}
        agents = {}
        for group in self._groups():  # This refuses hopeless runs and leaks before any run.
            for name, port in first.connect(*first.world(), group).items():
                agents[name] = describe_agent(
                    self.agents[name],
                    settings,
                    self.world,
                    sharing=len(group),
                    caveats=port.caveats,
                    drift=scenario.drift,
                )
        unused = self._unused_settings()
        self._require_room()
        self._add_remarks(trial)
        words = type(scenario).words
        self.record = CellRecord(
            parameters={},
            settings=storable({**vars(settings), **scenario.resolved}),
            fingerprint=scenario.fingerprint,
            data=storable(scenario.facts),
            about=self.about,
            drift=scenario.drift,
            outcomes=list(first.declared.values()),
            agents=agents,
            world=describe_world(self.world, settings, words),
            words=words,
            unused=unused,
        )

    def largest_pools(self) -> dict[str, int | None]:
        """Return, where theory can tell, each agent's largest pool that meets the deadline."""
        settings = self.settings
        world = self.world
        has_other_limit = settings.horizon or settings.period or settings.count_acceptances
        is_slowed = (
            settings.shared or settings.think or world.has_hidden_queue or self.scenario.drift
        )
        if not settings.deadline or has_other_limit or is_slowed or not world.is_steady:
            return {}
        return {
            name: largest_pool(
                agent, world.rate, world.queues[0], world.held, settings.deadline, world.starts
            )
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
            self.replication(0).alone(timed)  # Libraries are slow in their first call.
            began = time.process_time()
            self.replication(0).alone(timed)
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

    def replication(self, index: int) -> Replication:
        """Return the replication with an index."""
        return Replication(self.scenario, self.settings, index)

    def trial(self, index: int) -> Trial:
        """Return the rule, the stream and the outcome of one replication."""
        return self.replication(index).trial

    def replay(self, index: int, agents: Collection[str] = ()) -> dict[str, Run]:
        """Make one replication of some agents, or of all, and return runs with full traces."""
        replication = self.replication(index)
        runs: dict[str, Run] = {}
        for group in self._groups(agents):
            _, ports = replication.play(group, scores=True)
            runs |= {name: port.run for name, port in ports.items()}
        return runs

    def replicate(
        self,
        index: int,
        agents: Collection[str] = (),
        *,
        curves: bool = True,
        saving: bool = True,
        blind: BlindRuns | None = None,
    ) -> list[RunRecord]:
        """Make one replication of some agents, or of all. They all get the same stream.

        `curves` are the outcome as labels add up. The one of random picks is for the `saving`. Runs
        that are among the `blind` ones are not made again.
        """
        began = time.process_time()
        seed = self.settings.seed
        origin = f"seed {seed}, run seed {replication_seed(seed, index)}"
        with explained(f"run {index} failed ({origin})"):
            replication = self.replication(index)
        blind = {} if blind is None else blind
        records = []
        for group in self._groups(agents):
            who = ", ".join(entrant.name for entrant in group)
            made = blind.get(who)
            if not made or made[0].run != index:
                with explained(f"run {index} of {who} failed ({origin})"):
                    if index == 0:
                        replication.check_causality(group)
                    made = replication.records(group, curves=curves)
            if all(map(self._is_blind, group)):
                blind[who] = made
            records += made
        random_curve = []
        if curves and saving and not (self.settings.period or self.settings.horizon):
            random_curve = replication.random_curve(self.world)
        effort = time.process_time() - began
        records[0] = replace(records[0], random_curve=random_curve, effort=effort)
        return records

    def _start_of(self, index: int) -> float:
        return self.trial(index).start

    def _is_blind(self, entrant: Entrant) -> bool:
        sees_ahead = self.agents[entrant.name].setting is Setting.PRECOGNITIVE
        return not (sees_ahead or "reach" in entrant.takes)

    def _groups(self, names: Collection[str] = ()) -> list[list[Entrant]]:
        """The agents of each world that these agents are in; by default of every world."""
        if self.settings.shared:
            return [self.entrants]
        return [[entrant] for entrant in self.entrants if not names or entrant.name in names]

    def _add_remarks(self, trial: Trial) -> None:
        settings = self.settings
        unchecked = [name for name, own in self.agents.items() if own.setting is not Setting.STREAM]
        if settings.spot_checks and unchecked:
            self.about.append(
                f"Only stream agents make spot checks, and not {', '.join(unchecked)}."
            )
        for name, agent in self.agents.items():
            if has_hindsight(agent, settings):
                self.about.append(f"Take care: {name} has {HINDSIGHT}.")
        if settings.exclusive:
            self.about.append("What one agent takes is gone. Each run draws who chooses first.")
        size = settings.pool_size
        smallest = min(self.agents.values(), key=lambda agent: agent.pool_size)
        if smallest.pool_size < size:
            size = smallest.pool_size
            self.about.append(
                f"The rule's reference takes {smallest.reference_size:,} of the horizon, which"
                f" leaves a pool of {size:,}."
            )
        if isinstance(trial.stream, Table) and not trial.stream.in_order:
            distinct = trial.stream.distinct_in(size)
            if distinct < _CROWDED * size:
                self.about.append(f"A pool of {size:,} holds about {distinct:,.0f} distinct rows.")

    def _unused_settings(self) -> list[str]:
        """The world's settings that a scenario's own actors, feeds or staff took the place of.

        Those that its own actors replaced are refused, if the user set them.
        """
        unused = self.settings.meant_for(Use.WORLD).keys() - set(self.scenario.world_settings)
        for name in self.settings.changed(Use.WORLD):
            if name in unused and type(self.scenario).build_world is not Scenario.build_world:
                raise InputError(
                    f"{name} has no effect, as {type(self.scenario).__name__} builds its own"
                    " actors. If they do use it, list it in the scenario's world_settings"
                )
        if self.settings.staff:
            unused.add("annotators")
        if self.scenario.rate:
            unused.add("rate")
        return sorted(unused)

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
