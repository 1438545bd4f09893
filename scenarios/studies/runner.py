"""Getting the replications that a study or a plan asks for, from its folder or from workers."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from poolstream.agents import InputError
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies import store
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.loading import RunFailed
from poolstream.scenarios.studies.records import Key, Manifest, Replications, RunRecord
from poolstream.sim.study.workers import Workers

OnProgress = Callable[[int, int | None], None]
"""Hears how many replications are done, and how many are planned so far."""


class Runner:
    """Makes no replication twice. `done` has all that were asked for, and no others."""

    def __init__(
        self, manifest: Manifest, cells: list[Cell], effort: Effort, progress: OnProgress | None
    ):
        self.manifest = manifest
        self.done: Replications = {}
        self.folder = Path(effort.out) if effort.out else None
        work = partial(_replicate, cells, curves=not manifest.is_plan)
        self.workers = Workers[Key, list[RunRecord]](work, effort.jobs, effort.cluster)
        self._progress = progress or (lambda done, total: None)
        self._stored: Replications = {}
        self._is_checked = False

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Start the workers, and hold the folder if there is one."""
        with self.workers, ExitStack() as stack:
            if self.folder:
                self._stored = stack.enter_context(store.opened(self.folder, self.manifest))
            yield

    def fill(self, cells: list[int], indices: range, total: int | None = None) -> None:
        """Add these replications of these cells to `done`. `total` counts later ones too."""
        keys = [(cell, index) for index in indices for cell in cells]
        self.done |= {key: self._stored[key] for key in keys if key in self._stored}
        missing = [key for key in keys if key not in self.done]
        total = max(total or 0, len(self.done) + len(missing))
        self._progress(len(self.done), total)
        if missing and not self._is_checked:
            self._check_stored()
        for key, runs in self.workers.each(missing):
            self._add(key, runs)
            self._progress(len(self.done), total)

    def _check_stored(self) -> None:
        """Before runs are added, see that each cell's first stored one comes out the same again."""
        firsts: dict[int, Key] = {}
        for key in sorted(self._stored):
            firsts.setdefault(key[0], key)
        for key, runs in self.workers.each(firsts.values()):
            store.require_same_runs(self.folder, self.manifest, self._stored[key], runs)
        self._is_checked = True

    def _add(self, key: Key, runs: list[RunRecord]) -> None:
        cell, index = key
        names = list(self.done.get((cell, 0), runs)[0].outcomes)
        if any(list(run.outcomes) != names for run in runs):
            raise InputError(f"run {index} has other outcomes than {', '.join(names)}")
        self.done[key] = runs
        if self.folder:
            store.append(self.folder, key, runs)


def _replicate(cells: list[Cell], key: Key, *, curves: bool) -> list[RunRecord]:
    """What a worker does."""
    number, index = key
    try:
        return cells[number].replicate(index, curves=curves)
    except RunFailed as error:
        if len(cells) > 1:
            error.args = (f"in cell {number}, {error}",)
        raise
