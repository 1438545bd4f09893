"""What-if studies: paired replications of a scenario, over a grid of settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from poolstream.agents.errors import InputError, require_count
from poolstream.scenarios.builtin import find_scenario
from poolstream.scenarios.report.export import export
from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.settings import Effort, Settings
from poolstream.scenarios.studies.cell import Cell, CellMaker, replicate
from poolstream.scenarios.studies.grid import (
    expand,
    has_objects,
    rules_in,
    storable,
    with_files_in,
)
from poolstream.scenarios.studies.lineup import require_taken
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.records import Asked, Key, Manifest, RunRecord
from poolstream.scenarios.studies.results import Results, main_agent
from poolstream.scenarios.studies.scenario_file import read_scenario_file
from poolstream.scenarios.studies.stopping import until_clear, until_precise
from poolstream.scenarios.studies.store import (
    Store,
    portable,
    read_manifest,
    read_replications,
    require_same_runs,
    require_same_study,
)
from poolstream.scenarios.values import suggestion
from poolstream.sim import Run
from poolstream.sim.study.workers import Workers

MAX_REPLICATIONS = 2_000_000
_STOPS = {"runs", "precision", "until_clear"}

OnProgress = Callable[[int, int | None], None]
"""Hears how many replications are done, and how many there will be if that is known."""


class Study:
    """A scenario and its settings. Replication i has the same seed in every cell.

    >>> study = Study("theorem12", agents="pool", runs=2, jobs=1, sweep={"annotators": [1, 2]})
    >>> study.run()[["annotators", "run", "observed"]].values.tolist()
    [[1, 0, 104], [1, 1, 104], [2, 0, 104], [2, 1, 104]]

    Args:
        scenario: A built-in name, a `Scenario` subclass, or its module:object.
        sweep: Lists of values, by setting. There is a cell for each combination.
        variants: Changed settings, by name. Each variant runs at every point of the sweep.
        loader: Finds the code that settings name; by default in the current folder.
        settings: Those below, which are the command line's options by their long names.
    """

    def __init__(
        self,
        scenario: Any = "labelling",
        *,
        sweep: Mapping[str, Sequence[Any]] | None = None,
        variants: Mapping[str, Mapping[str, Any]] | None = None,
        loader: Loader | None = None,
        **settings: Any,
    ):
        loader = loader or Loader()
        make = CellMaker(scenario, loader)
        known = [*make.kind.options.declared(), *Effort.declared(), "scenario", "sweep", "variants"]
        if unknown := [key for key in settings if key not in known]:
            raise InputError(f"unknown setting {unknown[0]!r}; {suggestion(unknown[0], known)}")
        self.effort = Effort.take(settings)
        self._usual_runs = make.kind.runs
        self._stored: Path | None = None
        self.cells: list[Cell] = []
        records = []
        swept = {} if sweep is None else sweep
        if len(rules := rules_in(settings)) > 1 and isinstance(swept, Mapping):
            settings["rule"], swept = rules, {"rule": rules, **swept}
        grid = expand(swept, {} if variants is None else variants)
        parsed = [make.kind.options.parse(settings | changes) for _, changes in grid]
        for (variant, changes), own in zip(grid, parsed, strict=True):
            self.cells.append(make(own, may_drop=(settings | changes).get("agents") is None))
            parameters = {} if variant is None else {"variant": variant}
            parameters |= {key: getattr(own, key) for key in swept}
            records.append(self.cells[-1].describe(parameters))
        given = settings | {"sweep": sweep, "variants": variants}
        self.manifest = Manifest(
            scenario=storable(scenario),
            given=storable(given),
            folders=loader.searched,
            has_objects=has_objects([scenario, given]),
            cells=records,
        )
        if loader.is_fresh:
            for cell in self.cells:
                require_taken(cell.settings, [e for each in self.cells for e in each.entrants])

    def __repr__(self) -> str:
        given = "".join(f", {k}={x!r}" for k, x in self.manifest.given.items() if x is not None)
        return f"Study({self.manifest.scenario!r}{given})"

    @classmethod
    def from_file(cls, path: str | PathLike[str], **changes: Any) -> "Study":
        """The study that a TOML file describes. `changes` override it, its sweep included."""
        settings = read_scenario_file(Path(path))
        settings |= _overridden(changes)
        if isinstance(settings.get("sweep"), dict):
            if not settings["sweep"]:
                raise InputError(f"{path}: the sweep is empty")
            settings["sweep"] = {k: v for k, v in settings["sweep"].items() if k not in changes}
        if isinstance(settings.get("variants"), dict):
            for variant in settings["variants"].values():
                for key in changes.keys() & variant if isinstance(variant, dict) else ():
                    del variant[key]
        return cls(loader=Loader([Path(path).parent]), **settings | changes)

    @classmethod
    def from_folder(
        cls, folder: str | PathLike[str], *, trust: bool = False, **changes: Any
    ) -> "Study":
        """The study that a folder holds, to replay or extend.

        Args:
            folder: What `out` named.
            trust: Load the code that the study names. Without it, such a study is refused.
            changes: How many runs to make and where, or where `data` is now.
        """
        folder = Path(folder)
        stored = read_manifest(folder)
        if stored.has_objects:
            raise InputError(f"the study in {folder} was given Python objects: make it in Python")
        places = [*(folder / place for place in stored.folders), folder]
        loader = Loader(places, trusted=trust, is_fresh=False)
        kind = find_scenario(loader.load(stored.scenario))
        allowed = {*kind.options.declared(), "sweep", "variants"}
        if unknown := stored.given.keys() - allowed:
            raise InputError(f"the study in {folder} has the unknown setting {min(unknown)!r}")
        if not changes.keys() & _STOPS:
            made = max((run + 1 for _, run in read_replications(folder, stored)), default=0)
            runs = stored.effort.runs and max(stored.effort.runs, made)
            metrics = stored.effort.metrics if stored.effort.precision else None
            changes = asdict(replace(stored.effort, runs=runs, metrics=metrics)) | changes
        changes = {"margin": stored.effort.margin, "currency": stored.effort.currency} | changes
        given: dict[str, Any] = with_files_in(folder, stored.given) | {"out": folder} | changes
        if stored.revision == 1 and given.get("agents") is None:  # Its line-up dropped nobody.
            given["agents"] = kind.options.declared()["agents"].default
        study = cls(stored.scenario, loader=loader, **given)
        require_same_study(folder, stored, study.manifest)
        study._stored = folder
        study.manifest = replace(study.manifest, is_plan=stored.is_plan)
        return study

    def run(self, **effort: Any) -> pd.DataFrame:
        """A row for each run of each agent. `effort` overrides runs, jobs, out and the like."""
        return self.results(**effort).frame()

    def results(self, progress: OnProgress | None = None, **changes: Any) -> Results:
        """Run what is not stored yet, and with `out` write `runs.csv` and `report.html`.

        Args:
            progress: Called with the replications done, and the total if that is known.
            changes: Override runs, precision, jobs, out and the like.
        """
        if self.manifest.is_plan:
            raise InputError(f"{self._stored} holds a plan; its `plan` command resumes it")
        effort = self._effort(changes)
        asked = Asked(**{field.name: getattr(effort, field.name) for field in fields(Asked)})
        folder = Path(effort.out) if effort.out else None
        with (
            Workers(partial(replicate, self.cells), effort.jobs, effort.cluster) as workers,
            Store(folder, replace(self.manifest, effort=asked)) as store,
        ):
            fill = partial(_fill, workers, store, progress)

            def so_far(runs: list[int]) -> Results:
                return Results(replace(store.manifest, effort=asked), store.done, runs)

            if effort.until_clear:
                results = until_clear(fill, so_far, len(self.cells), effort.max_runs)
            elif effort.precision is None:
                runs = [effort.runs or self._usual_runs] * len(self.cells)
                fill(dict(enumerate(runs)), sum(runs))
                results = so_far(runs)
            else:
                results = until_precise(fill, so_far, len(self.cells), effort, workers.width)
            if folder is not None:
                # This release might not repeat an earlier one's run, so that gets no picture.
                example = None if store.manifest.is_earlier else self._example
                counts = [cell.replications for cell in results.cells]
                sent = Results(portable(results.manifest, folder), store.done, counts)
                sent.precision = results.precision
                export(sent, folder, example)
        return results

    def replay(self, run: int, agent: str | None = None, cell: int = 0) -> Run:
        """One run again, with its full trace. Errors in it come with their own tracebacks.

        Args:
            run: The replication, from 0.
            agent: By default the first on a stream that is not a baseline.
            cell: The cell of a sweep, from 0.
        """
        require_count("run", run, least=0)
        if not 0 <= cell < len(self.cells):
            raise InputError(f"the study has cells 0 to {len(self.cells) - 1}, and no cell {cell}")
        agents = self.cells[cell].agents
        agent = agent or main_agent(self.manifest.cells[cell])
        if agent not in agents:
            raise InputError(f"the study has no agent {agent!r}; {suggestion(agent, agents)}")
        again = self.cells[cell].replay(run, [agent])[agent]
        if self._stored is not None:
            manifest = read_manifest(self._stored)
            stored = read_replications(self._stored, manifest).get((cell, run), [])
            if stored := [record for record in stored if record.agent == agent]:
                ours = self.cells[cell].replicate(run, [agent], curves=False)
                require_same_runs(self._stored, manifest, stored, ours)
            else:
                again.notes.append("The study has not stored this run.")
        return again

    def _example(self, cell: int) -> tuple[Scenario, Run]:
        agent = main_agent(self.manifest.cells[cell])
        return self.cells[cell].scenario, self.cells[cell].replay(0, [agent])[agent]

    def _effort(self, changes: Mapping[str, Any]) -> Effort:
        effort = Effort.parse(vars(self.effort) | _overridden(changes) | dict(changes))
        if (effort.runs or self._usual_runs) * len(self.cells) > MAX_REPLICATIONS:
            raise InputError(f"cells times runs is more than the limit of {MAX_REPLICATIONS:,}")
        return effort


Study.__doc__ = "\n".join(
    [
        Study.__doc__ or "",
        Settings.describe("Settings of every scenario"),
        Effort.describe("How many runs to make, and where"),
        *(
            find_scenario(name).options.describe(f"Settings of {name}", beyond=Settings)
            for name in ("labelling", "promotion", "sensors", "trial")
        ),
    ]
)


def _fill(
    workers: Workers[Key, list[RunRecord]],
    store: Store,
    progress: OnProgress | None,
    wanted: dict[int, int],
    total: int | None,
) -> None:
    """Make the replications that are missing among the first `wanted` of each cell."""
    longest = max(wanted.values(), default=0)
    keys = [(cell, run) for run in range(longest) for cell, runs in wanted.items() if run < runs]
    missing = [key for key in keys if key not in store.done]
    if missing:
        store.check(workers.each)
    before = len(store.done) if total is None else len(keys) - len(missing)
    for count, (key, runs) in enumerate(workers.each(missing), before + 1):
        store.add(key, runs)
        if progress is not None:
            progress(count, total)


def _overridden(changes: Mapping[str, Any]) -> dict[str, Any]:
    """One way to decide the number of runs replaces any other."""
    given = {key for key in _STOPS & changes.keys() if changes[key]}
    unused = {*_STOPS, *([] if "precision" in given else ["metrics"])}
    return dict.fromkeys(unused if given else ())
