"""Replicating until an answer is good enough. Intervals hold at all times, so looking is free.

Each look is at the first runs by index, so the result does not depend on the number of workers.
"""

import math

from poolstream.scenarios.studies.runner import Runner
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim.study.summary import LEAST_RUNS


def replicate_until_answered(runner: Runner, max_runs: int) -> None:
    """Make runs until the verdict is settled; or, with a precision, until each cell has it."""
    precision = runner.manifest.effort.precision
    going = list(range(len(runner.manifest.cells)))
    runs = 0
    while going and runs < max_runs:
        runs = min(max(LEAST_RUNS, runs + 10, math.ceil(1.05 * runs)), max_runs)
        runner.fill(going, range(runs))
        cells = StudyRuns(runner.manifest, runner.done).cells
        if precision:
            going = [cell for cell in going if not cells[cell].is_precise(precision)]
        elif not Sweep(cells).more_runs:
            return
