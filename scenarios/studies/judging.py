"""From a run to its record: outcomes, costs and curves."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents import Agent, InputError
from poolstream.agents.elements import Pair
from poolstream.agents.seeds import replication_seed
from poolstream.scenarios.scenario import Metric, Scenario
from poolstream.scenarios.settings import Settings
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
from poolstream.sim import Run, analyse
from poolstream.sim.run import Ending
from poolstream.sim.time_limit import Overran, limited_to
from poolstream.sim.trace.selections import picked_items

RANDOM_SHARES = (0.25, 0.5, 1, 1.5, 2, 3, 4)
"""The multiples of the budget at which random picks are judged."""

_CURVE_POINTS = 6


class Played(NamedTuple):
    """An agent, its name in the study, its run, and the outcomes that its world measured."""

    agent: Agent
    name: str
    run: Run
    measured: Mapping[str, float]


def declared_outcomes(scenario: Scenario) -> list[Metric]:
    """List the outcomes that a scenario declares."""
    if isinstance(scenario.outcome, Metric):
        return [scenario.outcome]
    return list(scenario.outcome)


def _current(run: Run) -> list[Pair]:
    """The picks that a run is judged by: those that its model still learns from."""
    if run.output and (run.alarms or run.quality.count):
        return run.current_labels
    return run.output


def _periods(run: Run) -> list[PeriodPoint]:
    starts = [period.start for period in run.periods]
    alarms = Counter(bisect_right(starts, alarm.time or 0) - 1 for alarm in run.alarms)
    return [
        PeriodPoint(picks, len(labels), quality.count, quality.mean, alarms[number])
        for number, (_, picks, labels, quality) in enumerate(run.periods)
    ]


class Replication:
    """The `seed` and the `trial` of the replication with this index. It judges its runs."""

    def __init__(self, scenario: Scenario, settings: Settings, index: int):
        self.seed = replication_seed(settings.seed, index)
        self.trial = scenario.trial(self.seed)
        self._index = index
        self._declared = {metric.name: metric for metric in declared_outcomes(scenario)}
        self._budget = settings.budget * (settings.periods or 1)
        self._time_limit = settings.time_limit
        self._answer_within = settings.answer_within
        self._names_items = scenario.facts.get("names_items")

    def outcomes(self, output: list[Pair], measured: Mapping[str, float]) -> dict[str, float]:
        """Return an output's outcomes, the declared ones first, checked against their ranges."""
        found = {**self._of_output(output), **measured}
        metrics = {name: self._declared.get(name, Metric(name)) for name in self._declared | found}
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

    def record(self, played: Played, control: Played | None, *, curves: bool) -> RunRecord:
        """Judge a run. `control` is the same run on an i.i.d. stream, if the trial has one."""
        try:
            with limited_to(self._time_limit):
                return self._record(played, control, curves=curves)
        except Overran:  # The model hangs on these labels, so they count for nothing.
            run = replace(played.run, output=[], bought=[], reason=Ending.TIME_LIMIT)
            control = control and control._replace(run=run)
            return self._record(played._replace(run=run), control, curves=False)

    def _record(self, played: Played, control: Played | None, *, curves: bool) -> RunRecord:
        agent, name, run, measured = played
        timing = analyse(run.trace, run.agent)
        outcomes = self.outcomes(_current(run), measured)
        all_labels = outcomes
        if len(run.bought) > len(run.output):
            all_labels = self.outcomes(run.bought, measured)
        curve = []
        headline = next(iter(outcomes))
        if curves and headline not in measured:
            curve = self._curve(run.output, timing.learned_at, outcomes[headline])
        lost = {fate.name.lower(): count for fate, count in timing.fates.items()}
        if timing.departed is not None:
            lost["departed"] = timing.departed
        items = picked_items(run.trace, run.agent) if self._names_items else []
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
                self._answer_within and run.service_level(self._answer_within),
            ),
            without_model=len(agent.cold_starts(run.output)),
            laps=(run.observed + run.missed) / self.trial.rows if self.trial.rows else None,
            control=self._control(control) if control else None,
            curve=curve,
            why_not_exact=run.why_not_exact,
            lost=lost,
            staff_use=timing.staff_use if run.trace.of("staff") else {},
            items=list(map(str, items)),
            periods=_periods(run),
        )

    def _control(self, played: Played) -> Control:
        run = played.run
        return Control(self.outcomes(_current(run), played.measured), run.observed, run.finished)

    def random_curve(self, run: Run, world: WorldSummary) -> list[RandomPoint]:
        """Judge the beginnings of a run of random picks that went beyond the budget."""
        timing = analyse(run.trace, run.agent)
        answered = sorted({visit.ticket for visit in timing.visits} - run.fates.keys())
        counts = {round(self._budget * share) or 1 for share in RANDOM_SHARES}
        points = []
        for count in sorted({min(count, len(run.output)) for count in counts}):
            last = answered[count - 1]
            money = sum(visit.price for visit in timing.visits if visit.ticket <= last)
            seconds = timing.learned_at[count - 1]
            money += world.wages(self.trial.start, self.trial.start + seconds)
            points.append(RandomPoint(count, seconds, money, self.headline(run.output[:count])))
        return points if np.isfinite(points).all() else []

    def _curve(self, output: list[Pair], times: list[float], last: float) -> list[CurvePoint]:
        steps = np.linspace(0, self._budget, _CURVE_POINTS + 1)
        curve = []
        for count in sorted({round(step) for step in steps}):
            if 0 < count < len(output):
                curve.append(CurvePoint(count, times[count - 1], self.headline(output[:count])))
        curve.append(CurvePoint(len(output), times[-1] if output else 0.0, last))
        return curve

    def headline(self, output: list[Pair]) -> float:
        """Return an output's headline outcome, which need not lie in its range."""
        found = self._of_output(output)
        name = next(iter(self._declared or found), "")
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
        return {next(iter(self._declared), "success"): found}
