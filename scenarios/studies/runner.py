"""Getting the replications that a study or a plan asks for, from its folder or from workers."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from poolstream.agents import InputError
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies import store
from poolstream.scenarios.studies.cell import BlindRuns, Cell
from poolstream.scenarios.studies.loading import RunFailed
from poolstream.scenarios.studies.records import FRESH, Key, Manifest, Replications, RunRecord
from poolstream.scenarios.studies.runs import StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim.study.summary import LEAST_RUNS
from poolstream.sim.study.workers import Workers

OnProgress = Callable[[int, int | None], None]
"""Hears how many replications are done, and how many are planned so far."""


class Runner:
    """Makes no replication twice. `done` has all that were asked for, and no others.

    `Cell.replicate` explains `curves` and `saving`. Cells whose `kinds` are equal differ only in
    foresight, and share the runs that it cannot change.
    """

    def __init__(
        self,
        manifest: Manifest,
        cells: list[Cell],
        effort: Effort,
        progress: OnProgress | None,
        *,
        curves: bool = True,
        saving: bool = True,
        kinds: Sequence[Hashable] = (),
    ):
        self.manifest = manifest
        self.done: Replications = {}
        self.folder = Path(effort.out) if effort.out else None
        shared: dict[Hashable, BlindRuns] = {}
        blind = [shared.setdefault(kind, {}) for kind in kinds or range(len(cells))]
        work = partial(_replicate, cells, blind, curves=curves, saving=saving)
        self.workers = Workers[Key, list[RunRecord]](work, effort.jobs, effort.cluster)
        self._progress = progress or (lambda done, total: None)
        self._stored: Replications = {}
        self._unchecked: dict[int, Key] = {}  # The first stored replication of each cell.

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Start the workers, and hold the folder if there is one."""
        with self.workers, ExitStack() as stack:
            if self.folder:
                self._stored = stack.enter_context(store.opened(self.folder, self.manifest))
                self._unchecked = {key[0]: key for key in sorted(self._stored, reverse=True)}
            yield

    def fill(self, cells: list[int], indices: range, total: int | None = None) -> None:
        """Add these replications of these cells to `done`. `total` counts later ones too."""
        keys = [(cell, index) for index in indices for cell in cells]
        self.done |= {key: self._stored[key] for key in keys if key in self._stored}
        missing = [key for key in keys if key not in self.done]
        total = max(total or 0, len(self.done) + len(missing))
        self._progress(len(self.done), total)
        if missing:  # Before runs are added, see that stored ones come out the same again.
            for key, runs in self.workers.each(sorted(self._unchecked.values())):
                store.require_same_runs(self.folder, self.manifest, self._stored[key], runs)
            self._unchecked.clear()
        for key, runs in self.workers.each(missing):
            self._add(key, runs)
            self._progress(len(self.done), total)

    def _add(self, key: Key, runs: list[RunRecord]) -> None:
        cell, index = key
        names = list(self.done.get((cell, 0), runs)[0].outcomes)
        if any(list(run.outcomes) != names for run in runs):
            raise InputError(f"run {index} has other outcomes than {', '.join(names)}")
        self.done[key] = runs
        if self.folder:
            store.append(self.folder, key, runs)


def replicate_until_answered(runner: Runner, max_runs: int) -> None:
    """Make runs until the verdict is settled; or, with a precision, until each cell has it.

    Intervals hold at all times, so looking is free. Each look is at the first runs by index, so the
    result does not depend on the number of workers.
    """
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


def _replicate(
    cells: list[Cell], blind: list[BlindRuns], key: Key, *, curves: bool, saving: bool
) -> list[RunRecord]:
    """What a worker does. First runs have curves in any case, to tell whether picks help."""
    number, index = key
    curves = curves or index in (0, FRESH)
    try:
        return cells[number].replicate(index, curves=curves, saving=saving, blind=blind[number])
    except RunFailed as error:
        if len(cells) > 1:
            error.args = (f"in cell {number}, {error}",)
        raise
