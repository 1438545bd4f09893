"""One cell of a study: a scenario with fixed settings, and how to make a replication of it."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import simpy

from poolstream.agents import First
from poolstream.agents.agent import Guarantee
from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.seeds import replication_seed
from poolstream.scenarios.builtin import find_scenario
from poolstream.scenarios.scenario import Actors, Scenario, Trial
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.describe import describe_agent, describe_world
from poolstream.scenarios.studies.grid import storable
from poolstream.scenarios.studies.judging import Judging, Played
from poolstream.scenarios.studies.lineup import Entrant, lineup, objection
from poolstream.scenarios.studies.loading import Loader, RunFailed, explained
from poolstream.scenarios.studies.records import CellRecord, Key, RandomPoint, RunRecord
from poolstream.scenarios.studies.world_summary import Stage, require_used
from poolstream.sim import Port, Run, Table, World
from poolstream.sim.agent.causality import require_same
from poolstream.sim.agent.exactness import LIMITED
from poolstream.sim.run import Ending
from poolstream.sim.study.summary import Metric
from poolstream.sim.time_limit import Overran, limited_to

RANDOM_MULTIPLE = 4
"""Random picks are followed up to this many times the budget."""

_AUDITED_ELEMENTS = 5000
_CROWDED = 0.8


class _Built(NamedTuple):
    world: World
    actors: Actors
    ports: list[Port]


class Cell:
    """`settings` are as the user wrote them; the scenario has them with their code loaded.

    With `may_drop`, agents that cannot take the settings are left out, as in a default line-up.
    """

    def __init__(self, scenario: Scenario, settings: Settings, loaded: Settings, *, may_drop: bool):
        self.scenario, self.settings = scenario, settings
        declared = scenario.outcome
        self.outcomes = [declared] if isinstance(declared, Metric) else list(declared)
        self.about = list(scenario.about)
        trial = self.trial(0)
        self.entrants = lineup(loaded, scenario.agents)
        if may_drop:
            self._drop_unfit(trial)
        self.agents = {e.name: e.agent(trial.rule, settings) for e in self.entrants}
        self._judging = Judging(self.outcomes, settings.budget * (settings.periods or 1))
        self._caveats: dict[str, list[str]] = {}
        for group in self._groups(self.entrants):
            built = self._build(trial, 0, group)  # Refuses hopeless runs and leaks before any run.
            for entrant, port in zip(group, built.ports, strict=True):
                self._caveats[entrant.name] = [why for why in port.caveats if why != LIMITED]
        self.stage = Stage.of(built.actors, scenario.rate)
        if isinstance(trial.stream, Table) and not trial.stream.in_order:
            size, distinct = settings.pool_size, trial.stream.distinct_in(settings.pool_size)
            if distinct < _CROWDED * size:
                self.about.append(f"A pool of {size:,} holds about {distinct:,.0f} distinct rows.")

    def caveats(self, agent: str) -> list[str]:
        """What in the world, besides drift and limits, costs an exact agent its guarantee."""
        is_at_stake = self.agents[agent].guarantee is not Guarantee.NONE and not self.scenario.drift
        return self._caveats[agent] if is_at_stake else []

    def guarantee(self, agent: str) -> Guarantee:
        """An agent's, in this world, if no limit cuts its runs short."""
        is_broken = self.scenario.drift or self._caveats[agent]
        return Guarantee.NONE if is_broken else self.agents[agent].guarantee

    def trial(self, index: int) -> Trial:
        return self.scenario.trial(replication_seed(self.settings.seed, index))

    def replay(self, index: int, agents: Sequence[str] | None = None) -> dict[str, Run]:
        """The runs of one replication, with their traces."""
        names = self.agents if agents is None or self.settings.shared else agents
        trial, seed = self.trial(index), replication_seed(self.settings.seed, index)
        groups = self._groups([entrant for entrant in self.entrants if entrant.name in names])
        played = (self._play(trial, seed, group, scores=True) for group in groups)
        return {name: each.run for group in played for name, each in group.items()}

    def replicate(
        self, index: int, agents: Sequence[str] | None = None, *, curves: bool = True
    ) -> list[RunRecord]:
        """A record for each agent. They all get the same stream."""
        seed, began = replication_seed(self.settings.seed, index), time.process_time()
        origin = f"seed {self.settings.seed}, which gives that run the seed {seed}"
        with explained(f"run {index} failed ({origin})"):
            trial = self.scenario.trial(seed)
        records = []
        for group in self._groups(self.entrants):
            if agents is not None and not any(entrant.name in agents for entrant in group):
                continue
            who = ", ".join(entrant.name for entrant in group)
            with explained(f"run {index} of {who} failed ({origin})"):
                if index == 0 and any(entrant.is_users for entrant in group):
                    self._check_causality(trial, seed, group)
                controls = self._play(trial.control, seed, group) if trial.control else {}
                for entrant, played in zip(
                    group, self._play(trial, seed, group).values(), strict=True
                ):
                    record = self._record(trial, played, controls.get(entrant.name), curves=curves)
                    records.append(replace(record, run=index, run_seed=seed, agent=entrant.name))
        if curves and agents is None and self.settings.period is None:
            records[0] = replace(records[0], random_curve=self._random_curve(trial, seed))
        return [replace(records[0], effort=time.process_time() - began), *records[1:]]

    def judge(self, trial: Trial, output: list[Pair]) -> dict[str, float]:
        """An output's outcomes, with the declared ones first and checked against their ranges."""
        return self._judging.outcomes(trial, output)

    def describe(self, parameters: Mapping[str, Any]) -> CellRecord:
        scenario = self.scenario
        return CellRecord(
            parameters=storable(parameters),
            settings=storable(vars(self.settings) | dict(scenario.resolved)),
            fingerprint=scenario.fingerprint,
            data=storable(dict(scenario.facts)),
            about=self.about,
            drift=scenario.drift,
            own_arrivals=bool(self.trial(0).feeds),
            outcomes=self.outcomes,
            agents={
                name: replace(
                    describe_agent(agent, self.settings, self.stage, len(self.entrants)),
                    guarantee=self.guarantee(name),
                    caveats=self.caveats(name),
                )
                for name, agent in self.agents.items()
            },
            world=describe_world(self.stage, self.settings, type(scenario).words),
            words=type(scenario).words,
        )

    def _drop_unfit(self, trial: Trial) -> None:
        objections = {e.name: objection(e, trial.rule, self.settings) for e in self.entrants}
        if objections[self.entrants[0].name] is None:  # Otherwise the settings are at fault.
            self.entrants = [e for e in self.entrants if objections[e.name] is None]
            self.about += [f"Not run: {name}, as {why}." for name, why in objections.items() if why]

    def _groups(self, entrants: list[Entrant]) -> list[list[Entrant]]:
        """The agents of each world."""
        return [entrants] if self.settings.shared else [[entrant] for entrant in entrants]

    def _play(
        self, trial: Trial, seed: int, group: list[Entrant], *, scores: bool = False
    ) -> dict[str, Played]:
        world, actors, ports = self._build(trial, seed, group)
        world.trace.wants_scores = scores
        world.run(self.settings.time_limit)
        return {
            entrant.name: Played(port.agent, port.run, (actors.measure or _nothing)(port.run))
            for entrant, port in zip(group, ports, strict=True)
        }

    def _record(
        self, trial: Trial, played: Played, control: Played | None, *, curves: bool
    ) -> RunRecord:
        try:
            with limited_to(self.settings.time_limit):
                return self._judging.record(trial, played, control, curves=curves)
        except Overran:  # The model hangs on these labels, so they count for nothing.
            run = replace(played.run, output=[], bought=[], reason=Ending.TIME_LIMIT)
            calm = control and control._replace(run=run)
            return self._judging.record(trial, played._replace(run=run), calm, curves=False)

    def _random_curve(self, trial: Trial, seed: int) -> list[RandomPoint]:
        """Empty if the scenario's outcome does not take more picks than the budget."""
        s, most = self.settings, RANDOM_MULTIPLE * self.settings.budget
        world, actors = self._world(trial, seed)
        agent = First(trial.rule, max(s.pool_size, most), most)
        world.agent(agent, *actors[:2], count_acceptances=s.count_acceptances)
        try:
            with limited_to(s.time_limit):
                return self._judging.random_curve(trial, world.run()[agent.name])
        except (Exception, Overran):  # Nothing promises that users' code works beyond the budget.
            return []

    def _world(
        self, trial: Trial, seed: int, scan_block: int | None = None
    ) -> tuple[World, Actors]:
        world = World(
            seed,
            simpy.Environment(trial.start),
            allow_leak=self.settings.allow_leak,
            words=type(self.scenario).words,
        )
        world.scan_block = scan_block
        actors = self.scenario.build_world(world, trial)
        if not isinstance(actors, Actors):
            raise InputError(f"build_world must return Actors(source, oracle), not {actors!r:.60}")
        return world, actors

    def _build(
        self,
        trial: Trial,
        seed: int,
        group: list[Entrant],
        scan_block: int | None = None,
        cap: int | None = None,
    ) -> _Built:
        s, (world, actors) = self.settings, self._world(trial, seed, scan_block)
        ports = [
            world.agent(
                entrant.agent(trial.rule, s),
                actors.source,
                actors.oracle,
                name=entrant.name if s.shared else None,
                deadline=s.deadline,
                max_elements=cap or s.max_elements,
                think=s.think,
                count_acceptances=s.count_acceptances,
                period=s.period,
                periods=s.periods,
            )
            for entrant in group
        ]
        return _Built(world, actors, ports)

    def _check_causality(self, trial: Trial, seed: int, group: list[Entrant]) -> None:
        usual, single = (
            self._build(trial, seed, group, size, _AUDITED_ELEMENTS).world for size in (None, 1)
        )
        runs = [
            run for world in (usual, single) for run in world.run(self.settings.time_limit).values()
        ]
        if not any(run.reason is Ending.TIME_LIMIT for run in runs):
            require_same(", ".join(e.name for e in group if e.is_users), usual.trace, single.trace)


def _nothing(run: Run) -> Mapping[str, float]:
    return {}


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
        key = repr([v if isinstance(v, plain) else id(v) for v in vars(source).values()])
        if key not in self._data:
            self._data[key] = self.kind.load(source)
        require_used(self.kind, loaded, self._data[key])
        return Cell(self.kind.make(loaded, self._data[key]), settings, loaded, may_drop=may_drop)


def replicate(cells: list[Cell], key: Key, *, curves: bool = True) -> list[RunRecord]:
    """What a worker does."""
    number, index = key
    try:
        return cells[number].replicate(index, curves=curves)
    except RunFailed as error:
        if len(cells) > 1:
            error.args = (f"in cell {number}, {error}",)
        raise
