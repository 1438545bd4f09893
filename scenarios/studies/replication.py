"""One replication of a scenario: the worlds that its seed gives, and the records of their runs."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import simpy

from poolstream.agents import Agent, First, InputError, Setting
from poolstream.agents.elements import Pair
from poolstream.agents.seeds import generator, replication_seed
from poolstream.scenarios.scenario import Actors, Metric, Scenario
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.studies.lineup import Entrant
from poolstream.scenarios.studies.records import (
    RESERVED,
    Control,
    Costs,
    CurvePoint,
    PeriodPoint,
    RandomPoint,
    RunRecord,
)
from poolstream.scenarios.studies.world_summary import WorldSummary
from poolstream.sim import Port, Run, World, analyse
from poolstream.sim.agent.causality import require_same
from poolstream.sim.run import Ending
from poolstream.sim.time_limit import Overran, limited_to
from poolstream.sim.trace.selections import picked_items

_RANDOM_SHARES = (0.25, 0.5, 1, 1.5, 2, 3, 4)
"""The multiples of the budget at which random picks are judged."""

_CURVE_POINTS = 6
_AUDITED_ELEMENTS = 5000


class Replication:
    """The replication with an index, in which all agents get the same `seed` and `trial`.

    `declared` has the outcomes that the scenario declares, by name.
    """

    def __init__(self, scenario: Scenario, settings: Settings, index: int):
        self.seed = replication_seed(settings.seed, index)
        self.trial = scenario.trial(self.seed)
        metrics = [scenario.outcome] if isinstance(scenario.outcome, Metric) else scenario.outcome
        self.declared = {metric.name: metric for metric in metrics}
        self._scenario = scenario
        self._settings = settings
        self._index = index

    def world(self, scan_block: int | None = None) -> tuple[World, Actors]:
        """Make a world that has no agent yet."""
        world = World(
            self.seed,
            simpy.Environment(self.trial.start),
            allow_leak=self._settings.allow_leak,
            words=type(self._scenario).words,
        )
        world.scan_block = scan_block
        world.horizon = self._settings.horizon
        actors = self._scenario.build_world(world, self.trial)
        if not isinstance(actors, Actors):
            raise InputError(f"build_world must return Actors(source, oracle), not {actors!r:.60}")
        return world, actors

    def connect(
        self, world: World, actors: Actors, group: list[Entrant], cap: int | None = None
    ) -> dict[str, Port]:
        """Add agents to a world, and return their ports by name."""
        settings = self._settings
        ports = {}
        for entrant in self._in_turn(group):
            agent = entrant.agent(self.trial.rule, settings)
            sees_ahead = agent.setting is Setting.PRECOGNITIVE
            ports[entrant.name] = world.agent(
                agent,
                actors.source,
                actors.oracle,
                name=entrant.name,
                is_alone=not settings.shared,
                deadline=settings.deadline,
                max_elements=cap or settings.max_elements,
                think=settings.think,
                count_acceptances=settings.count_acceptances,
                period=settings.period,
                periods=settings.periods,
                spot_checks=settings.spot_checks if agent.setting is Setting.STREAM else None,
                foresight=settings.foresight(self.trial.forecast) if sees_ahead else None,
            )
        return {entrant.name: ports[entrant.name] for entrant in group}

    def _in_turn(self, group: list[Entrant]) -> list[Entrant]:
        """On an exclusive source the earlier agent chooses first, so each run draws lots."""
        if not self._settings.exclusive:
            return group
        by_name = sorted(group, key=lambda entrant: entrant.name)
        return [by_name[place] for place in generator(self.seed, "turns").permutation(len(group))]

    def play(self, group: list[Entrant], *, scores: bool = False) -> tuple[Actors, dict[str, Port]]:
        """Run agents in one world. With `scores`, its trace has those of passing elements."""
        world, actors = self.world()
        ports = self.connect(world, actors, group)
        world.trace.wants_scores = scores
        world.run(self._settings.time_limit)
        return actors, ports

    def alone(self, agent: Agent, deadline: float | None = None) -> Run:
        """Run an agent from outside the line-up, with none of the study's limits."""
        world, actors = self.world()
        counts = self._settings.count_acceptances
        world.agent(
            agent, actors.source, actors.oracle, count_acceptances=counts, deadline=deadline
        )
        return world.run()[agent.name]

    def check_causality(self, group: list[Entrant]) -> None:
        """Require a user's own agent to do the same when it is shown one element at a time."""
        own = [entrant.name for entrant in group if entrant.is_users]
        if not own:
            return
        traces = []
        for scan_block in (None, 1):
            world, actors = self.world(scan_block)
            self.connect(world, actors, group, cap=_AUDITED_ELEMENTS)
            runs = world.run(self._settings.time_limit).values()
            if any(run.reason is Ending.TIME_LIMIT for run in runs):
                return
            traces.append(world.trace)
        require_same(", ".join(own), *traces)

    def records(self, group: list[Entrant], *, curves: bool) -> list[RunRecord]:
        """Run agents in one world and judge them. If the trial has a control, do that there too."""
        actors, ports = self.play(group)
        records = []
        for name, port in ports.items():
            run = port.run
            measured = actors.measure(run) if actors.measure else {}
            try:
                with limited_to(self._settings.time_limit):
                    records.append(self._record(name, port.agent, run, measured, curves=curves))
            except Overran:  # The model hangs on these labels, so they count for nothing.
                run = replace(run, output=[], bought=[], reason=Ending.TIME_LIMIT)
                records.append(self._record(name, port.agent, run, measured, curves=False))
        if not self.trial.control:
            return records
        control = copy(self)
        control.trial = replace(self.trial.control, outcome=self.trial.outcome, control=None)
        twins = control.records(group, curves=False)
        return [
            replace(record, control=Control(twin.outcomes, twin.costs.observed, twin.finished))
            for record, twin in zip(records, twins, strict=True)
        ]

    def _record(
        self, name: str, agent: Agent, run: Run, measured: Mapping[str, float], *, curves: bool
    ) -> RunRecord:
        """`measured` has the outcomes that the run's world gave."""
        timing = analyse(run.trace, run.agent)
        current = run.output
        if run.output and (run.alarms or run.quality.count):
            current = run.current_labels  # Those that its model still learns from.
        outcomes = self._checked({**self._of_output(current), **measured})
        all_labels = outcomes
        if len(run.bought) > len(run.output):
            all_labels = self._checked({**self._of_output(run.bought), **measured})
        curve = []
        headline = next(iter(outcomes))
        if curves and headline not in measured:
            curve = self._curve(run.output, timing.learned_at, outcomes[headline])
        lost = {fate.name.lower(): count for fate, count in timing.fates.items()}
        if timing.departed is not None:
            lost["departed"] = timing.departed
        names_items = self._scenario.facts.get("names_items")
        within = self._settings.answer_within
        return RunRecord(
            run=self._index,
            run_seed=self.seed,
            agent=name,
            reason=run.reason,
            notes=run.notes,
            kept=len(run.output),
            outcomes=outcomes,
            all_labels=all_labels,
            costs=Costs(
                run.selected,
                float(run.money),
                run.observed,
                run.missed,
                run.duration,
                float(timing.watching),
                float(timing.queueing),
                float(timing.labelling),
                timing.annotator_use,
                float(timing.thinking),
                run.wait,
                within and run.service_level(within),
            ),
            without_model=len(agent.cold_starts(run.output)),
            laps=(run.observed + run.missed) / self.trial.rows if self.trial.rows else None,
            curve=curve,
            why_not_exact=run.why_not_exact,
            lost=lost,
            staff_use=timing.staff_use if run.trace.of("staff") else {},
            items=list(map(str, picked_items(run.trace, run.agent))) if names_items else [],
            periods=_periods(run),
        )

    def _checked(self, found: Mapping[str, Any]) -> dict[str, float]:
        """Return outcomes with the declared ones first, checked against their ranges."""
        metrics = {name: self.declared.get(name, Metric(name)) for name in (*self.declared, *found)}
        if not metrics:
            raise InputError("the trial has no outcome")
        for name in metrics:
            if name.removesuffix("_all_labels").removeprefix("control_") in metrics.keys() - {name}:
                raise InputError(f"{name!r} is a column made for another outcome; rename it")
            if name not in found:
                raise InputError(f"the outcome {name!r} is declared, but the trial has none")
            if name in RESERVED:
                raise InputError(f"every study reports {name!r}; give the outcome another name")
        return {name: metric.checked(found[name]) for name, metric in metrics.items()}

    def _curve(self, output: list[Pair], times: list[float], last: float) -> list[CurvePoint]:
        budget = self._settings.budget * (self._settings.periods or 1)
        curve = []
        for count in sorted({round(step) for step in np.linspace(0, budget, _CURVE_POINTS + 1)}):
            if 0 < count < len(output):
                curve.append(CurvePoint(count, times[count - 1], self.headline(output[:count])))
        curve.append(CurvePoint(len(output), times[-1] if output else 0.0, last))
        return curve

    def random_curve(self, world: WorldSummary) -> list[RandomPoint]:
        """Judge the beginnings of a run of random picks that goes beyond the budget.

        There are none if the scenario's outcome does not take that many picks.
        """
        settings = self._settings
        counts = {round(settings.budget * share) or 1 for share in _RANDOM_SHARES}
        # More offers at once would only leave the queue again.
        most = 2 * settings.budget if settings.count_acceptances else max(counts)
        agent = First(self.trial.rule, pool_size=max(settings.pool_size, most), budget=most)
        start = self.trial.start
        points = []
        try:
            with limited_to(settings.time_limit):
                run = self.alone(agent)
                timing = analyse(run.trace, run.agent)
                answered = sorted({visit.ticket for visit in timing.visits} - run.fates.keys())
                for count in sorted({min(count, len(run.output)) for count in counts}):
                    last = answered[count - 1]
                    seconds = timing.learned_at[count - 1]
                    money = sum(visit.price for visit in timing.visits if visit.ticket <= last)
                    money += world.wages(start, start + seconds)
                    outcome = self.headline(run.output[:count])
                    points.append(RandomPoint(count, seconds, money, outcome))
        except (Exception, Overran):  # Nothing promises that users' code works beyond the budget.
            return []
        return points if np.isfinite(points).all() else []

    def headline(self, output: list[Pair]) -> float:
        """Return an output's headline outcome, which need not lie in its range."""
        found = self._of_output(output)
        name = next(iter(self.declared or found), "")
        if name not in found:
            raise InputError("the trial has no headline outcome that depends on its picks alone")
        return float(found[name])

    def _of_output(self, output: list[Pair]) -> Mapping[str, Any]:
        outcome = self.trial.outcome
        if outcome is None:
            return {}
        if isinstance(outcome, Mapping):
            return {name: function(output) for name, function in outcome.items()}
        found = outcome(output)
        if isinstance(found, Mapping):
            return found
        return {next(iter(self.declared), "success"): found}


def _periods(run: Run) -> list[PeriodPoint]:
    starts = [period.start for period in run.periods]
    alarms = Counter(bisect_right(starts, alarm.time or 0) - 1 for alarm in run.alarms)
    return [
        PeriodPoint(picks, len(labels), quality.count, quality.mean, alarms[number])
        for number, (_, picks, labels, quality) in enumerate(run.periods)
    ]
