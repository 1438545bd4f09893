"""From a run to its record: outcomes, costs and curves."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from poolstream.agents.agent import Agent
from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.scenarios.scenario import Trial
from poolstream.scenarios.studies.records import (
    RESERVED,
    Control,
    Costs,
    CurvePoint,
    RandomPoint,
    RunRecord,
)
from poolstream.sim import Run, analyse
from poolstream.sim.study.summary import Metric
from poolstream.sim.trace.analysis import Analysis

_CURVE_POINTS = 6
_RANDOM_SHARES = np.array([0.25, 0.5, 1, 1.5, 2, 3, 4])
"""Of the budget."""


class Played(NamedTuple):
    """An agent, its run, and the outcomes that its world measured."""

    agent: Agent
    run: Run
    measured: Mapping[str, float]


class Judging:
    """`declared` are the scenario's outcomes."""

    def __init__(self, declared: list[Metric], budget: int):
        self._declared, self._budget = declared, budget

    def outcomes(
        self, trial: Trial, output: list[Pair], measured: Mapping[str, float] | None = None
    ) -> dict[str, float]:
        """With the declared ones first, and checked against their ranges."""
        found = {**self._of_output(trial, output), **(measured or {})}
        metrics = {metric.name: metric for metric in self._declared}
        metrics |= {name: Metric(name) for name in found if name not in metrics}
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

    def record(
        self, trial: Trial, played: Played, control: Played | None, *, curves: bool
    ) -> RunRecord:
        """It is left to the caller to say which run of the study this is."""
        agent, run, measured = played
        timing, outcomes = analyse(run.trace, run.agent), self.outcomes(trial, run.output, measured)
        calm = None
        if control is not None:
            found = self.outcomes(trial, control.run.output, control.measured)
            calm = Control(found, control.run.observed, control.run.finished)
        has_curve = curves and next(iter(outcomes)) not in measured
        has_surplus = len(run.bought) > len(run.output)
        return RunRecord(
            run=0,
            run_seed=0,
            agent=run.agent,
            reason=run.reason,
            notes=run.notes,
            kept=len(run.output),
            outcomes=outcomes,
            all_labels=self.outcomes(trial, run.bought, measured) if has_surplus else outcomes,
            costs=_costs(run, timing),
            without_model=len(agent.cold_starts(run.output)),
            laps=(run.observed + run.missed) / trial.rows if trial.rows else None,
            control=calm,
            curve=self._curve(trial, run, timing, outcomes) if has_curve else [],
            why_not_exact=run.why_not_exact,
            lost=_lost(timing),
            staff_use=timing.staff_use if run.trace.of("staff") else {},
        )

    def random_curve(self, trial: Trial, run: Run) -> list[RandomPoint]:
        """From a run of random picks beyond the budget."""
        found, kept = analyse(run.trace, run.agent), len(run.output)
        answered = sorted({visit.ticket for visit in found.visits} - run.fates.keys())
        counts = np.unique(np.clip((self._budget * _RANDOM_SHARES).round().astype(int), 1, kept))
        points = []
        for n in counts.tolist():
            money = sum(visit.price for visit in found.visits if visit.ticket <= answered[n - 1])
            outcome = self._headline(trial, run.output[:n])
            points.append(RandomPoint(n, found.learned_at[n - 1], money, outcome))
        return points if np.isfinite(points).all() else []

    def _curve(
        self, trial: Trial, run: Run, timing: Analysis, outcomes: dict[str, float]
    ) -> list[CurvePoint]:
        steps = np.linspace(0, self._budget, _CURVE_POINTS + 1)[1:].round().astype(int).tolist()
        kept, times = len(run.output), timing.learned_at
        earlier = (n for n in sorted(set(steps)) if 0 < n < kept)
        curve = [
            CurvePoint(n, times[n - 1], self._headline(trial, run.output[:n])) for n in earlier
        ]
        return [*curve, CurvePoint(kept, times[-1] if kept else 0.0, next(iter(outcomes.values())))]

    def _headline(self, trial: Trial, output: list[Pair]) -> float:
        found = self._of_output(trial, output)
        return float(found[self._declared[0].name if self._declared else next(iter(found))])

    def _of_output(self, trial: Trial, output: list[Pair]) -> Mapping[str, Any]:
        if trial.outcome is None or isinstance(trial.outcome, Mapping):
            return {name: outcome(output) for name, outcome in (trial.outcome or {}).items()}
        found = trial.outcome(output)
        if isinstance(found, Mapping):
            return found
        return {self._declared[0].name if self._declared else "success": found}


def _costs(run: Run, timing: Analysis) -> Costs:
    return Costs(
        selected=run.selected,
        money=float(run.money),
        observed=run.observed,
        missed=run.missed,
        duration=run.duration,
        watching=float(timing.watching),
        queueing=float(timing.queueing),
        labelling=float(timing.labelling),
        annotator_use=timing.annotator_use,
        thinking=float(timing.thinking),
    )


def _lost(timing: Analysis) -> dict[str, int]:
    lost = {fate.name.lower(): count for fate, count in timing.fates.items()}
    return lost if timing.departed is None else lost | {"departed": timing.departed}
