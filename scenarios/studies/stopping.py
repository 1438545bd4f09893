"""Replicating until an answer is good enough. Intervals hold at all times, so looking is free.

Each look is at the first runs by index, so the result does not depend on the number of workers.
"""

import math

from poolstream.agents import InputError
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.runner import Runner
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns, Precision, StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.scenarios.values import suggestion
from poolstream.sim.study.summary import LEAST_RUNS


def replicate_until_answered(runner: Runner, effort: Effort) -> Precision | None:
    """Make runs until the verdict is settled; or, with a precision, until each cell has it."""
    going = list(range(len(runner.manifest.cells)))
    runs = 0
    while going and runs < effort.max_runs:
        runs = max(LEAST_RUNS, runs + 10, math.ceil(1.05 * runs))
        runs = min(runs, effort.max_runs)
        runner.fill(going, range(runs))
        so_far = StudyRuns(runner.manifest, runner.done)
        if effort.precision:
            going = [
                cell
                for cell in going
                if not _is_precise(so_far.cells[cell], effort.precision, effort.metrics)
            ]
        elif not Sweep(so_far.started).more_runs:
            break
    if not effort.precision:
        return None
    metrics = effort.metrics or [so_far.cells[0].headline.name]
    return Precision(effort.precision, metrics, reached=not going)


def _is_precise(cell: CellRuns, precision: float, metrics: list[str] | None) -> bool:
    return all(
        _is_narrow(own, name, precision)
        for own in cell.agents.values()
        for name in metrics or [cell.headline.name]
    )


def _is_narrow(own: AgentRuns, name: str, precision: float) -> bool:
    if name not in own.metrics:
        raise InputError(f"metrics: unknown metric {name!r}; {suggestion(name, own.metrics)}")
    metric = own.metrics[name]
    interval, *_ = own.summary(name).intervals.values()  # A cost's first is of its clipped mean.
    # Nothing is ever precise relative to a mean of 0, so there the width is absolute.
    if metric.limit and not own.values(name).any() and interval.upper <= precision * metric.limit:
        return True
    return interval.precision <= precision
