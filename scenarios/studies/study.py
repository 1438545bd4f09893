"""What-if studies: paired replications of a scenario, over a grid of settings."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from poolstream.agents.errors import InputError, require_count
from poolstream.scenarios.builtin import SCENARIOS, find_scenario
from poolstream.scenarios.report.export import export, has_more_runs
from poolstream.scenarios.report.reproduce import command
from poolstream.scenarios.settings import Effort, Settings
from poolstream.scenarios.studies import grid, migrate, store
from poolstream.scenarios.studies.cell import CellMaker
from poolstream.scenarios.studies.lineup import require_taken, suited_to_end
from poolstream.scenarios.studies.loading import Loader
from poolstream.scenarios.studies.records import Asked, Manifest
from poolstream.scenarios.studies.results import Results
from poolstream.scenarios.studies.runner import OnProgress, Runner, replicate_until_answered
from poolstream.scenarios.studies.scenario_file import read_scenario_file
from poolstream.scenarios.values import suggestion
from poolstream.sim import Run

_MAX_REPLICATIONS = 2_000_000
_STOPS = {"runs", "precision", "until_clear"}
"""The ways to decide the number of runs."""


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
        declared = make.kind.options.declared()
        known = [*declared, *Effort.declared(), "scenario", "sweep", "variants"]
        for name in settings:
            if name not in known:
                takers = [key for key in SCENARIOS if name in find_scenario(key).options.declared()]
                advice = f"it is for {', '.join(takers)}" if takers else suggestion(name, known)
                raise InputError(f"unknown setting {name!r}; {advice}")
        self.effort = Effort.take(settings)
        self._usual_runs = make.kind.runs
        self._folder: Path | None = None
        variants = {} if variants is None else variants
        swept = {} if sweep is None else sweep
        grid.expand(swept, variants)  # Refuses what is no grid.
        if loader.is_fresh:
            swept = {name: grid.distinct(swept[name], declared.get(name)) for name in swept}
        stored = grid.storable({"sweep": swept or None, "variants": variants or None})
        rules = grid.rules_in(settings)
        if len(rules) > 1:
            settings["rule"] = grid.distinct(rules, declared.get("rule"))
            swept = {"rule": settings["rule"], **swept}
        self.cells = []
        records = []
        points = grid.expand(swept, variants)
        # A user's scenario may read the settings of foresight for ends of its own.
        is_built_in = isinstance(scenario, str) and scenario in SCENARIOS
        self._kinds = [grid.apart_from_foresight(*point) for point in points if is_built_in]
        for variant, changes in points:
            given = settings | changes
            parsed = make.kind.options.parse(given)
            if not loader.is_old:
                parsed = suited_to_end(parsed, given)
            cell = make(parsed, may_drop=given.get("agents") is None)
            parameters = {} if variant is None else {"variant": variant}
            for name, levels in swept.items():
                value = grid.storable(getattr(cell.settings, name), name)
                parameters[name] = grid.numbered(value, changes[name], levels, name)
            self.cells.append(cell)
            records.append(
                replace(cell.record, parameters=parameters, largest_pools=cell.largest_pools())
            )
        self.manifest = Manifest(
            scenario=grid.storable(scenario),
            given=grid.storable(settings) | stored,
            folders=loader.searched,
            cells=records,
        )
        if loader.is_fresh:
            entrants = [entrant for cell in self.cells for entrant in cell.entrants]
            agents = [agent for cell in self.cells for agent in cell.agents.values()]
            for cell in self.cells:
                require_taken(cell.settings, entrants, agents)

    def __repr__(self) -> str:
        given = "".join(f", {k}={x!r}" for k, x in self.manifest.given.items() if x is not None)
        return f"Study({self.manifest.scenario!r}{given})"

    @classmethod
    def from_file(cls, path: str | PathLike[str], **changes: Any) -> Self:
        """Make the study that a TOML file describes. `changes` override it, its sweep included."""
        path = Path(path)
        settings = read_scenario_file(path)
        if settings.get("sweep") == {}:
            raise InputError(f"{path}: the sweep is empty")
        tables = [settings.get("sweep")]
        if isinstance(settings.get("variants"), dict):
            tables += settings["variants"].values()
        for table in tables:
            if isinstance(table, dict):
                for name in changes:
                    table.pop(name, None)
        return cls(loader=Loader([path.parent]), **_overridden(settings, changes))

    @classmethod
    def from_folder(
        cls, folder: str | PathLike[str], *, trust: bool = False, **changes: Any
    ) -> Self:
        """Make the study that a folder holds, to replay or extend.

        Args:
            folder: What `out` named.
            trust: Load the code that the study names. Without it, such a study is refused.
            changes: How many runs to make and where, or where `data` is now.
        """
        folder = Path(folder)
        stored = store.read_manifest(folder)
        if grid.is_described(stored.scenario, stored.given):
            raise InputError(f"the study in {folder} was given Python objects: make it in Python")
        places = [folder / place for place in stored.folders]
        loader = Loader(
            [*places, folder], trusted=trust, is_fresh=False, is_old=bool(stored.origin)
        )
        kind = find_scenario(loader.load(stored.scenario))
        if unknown := stored.given.keys() - {*kind.options.declared(), "sweep", "variants"}:
            raise InputError(f"the study in {folder} has the unknown setting {min(unknown)!r}")
        effort = asdict(stored.effort) | {"out": folder}
        if stored.effort.runs:  # It may have been extended since.
            made = [index + 1 for _, index in store.read_replications(folder, stored)]
            effort["runs"] = max([stored.effort.runs, *made])
        if not stored.effort.precision:
            effort["metrics"] = None
        given = grid.with_files_in(folder, migrate.with_named_defaults(stored))
        given |= _overridden(effort, changes)
        study = cls(stored.scenario, loader=loader, **given)
        store.require_same_study(folder, stored, study.manifest)
        study._folder = folder
        study.manifest = replace(study.manifest, is_plan=stored.is_plan)
        return study

    def run(self, **effort: Any) -> pd.DataFrame:
        """Return a row for each run of each agent. `effort` overrides runs, jobs, out and so on."""
        return self._results(None, effort, is_reported=False).frame()

    def results(self, progress: OnProgress | None = None, **changes: Any) -> Results:
        """Run what is not stored yet, and with `out` write `runs.csv` and `report.html`.

        Args:
            progress: Called with the replications done, and how many are planned so far.
            changes: Override runs, precision, jobs, out and the like.
        """
        return self._results(progress, changes, is_reported=True)

    def _results(
        self, progress: OnProgress | None, changes: dict[str, Any], *, is_reported: bool
    ) -> Results:
        if self.manifest.is_plan:
            raise InputError(f"{self._folder} holds a plan; its `plan` command resumes it")
        effort = Effort.parse(_overridden(vars(self.effort), changes))
        runs = effort.runs or self._usual_runs
        if runs * len(self.cells) > _MAX_REPLICATIONS:
            raise InputError(f"cells times runs is more than the limit of {_MAX_REPLICATIONS:,}")
        asked = Asked(**{field.name: getattr(effort, field.name) for field in fields(Asked)})
        manifest = replace(self.manifest, effort=asked)
        saving = is_reported or bool(effort.out)  # Only a report needs more random picks.
        runner = Runner(manifest, self.cells, effort, progress, saving=saving, kinds=self._kinds)
        with runner.opened():
            if asked.confidence.is_anytime:
                replicate_until_answered(runner, effort.max_runs)
            else:
                runner.fill(list(range(len(self.cells))), range(runs))
            results = Results(manifest, runner.done, self.cells)
            if runner.folder:
                self._export(results, runner.folder)
        return results

    def replay(self, run: int, agent: str | None = None, cell: int = 0) -> Run:
        """Make one run again, with its full trace. Errors in it come with their own tracebacks.

        Args:
            run: The replication, from 0.
            agent: By default the first on a stream that is not a baseline.
            cell: The cell of a sweep, from 0.
        """
        require_count("run", run, least=0)
        if not 0 <= cell < len(self.cells):
            raise InputError(f"the study has cells 0 to {len(self.cells) - 1}, and no cell {cell}")
        chosen = self.cells[cell]
        agent = agent or chosen.record.main_agent
        if agent not in chosen.agents:
            hint = suggestion(agent, chosen.agents)
            raise InputError(f"the study has no agent {agent!r}; {hint}")
        again = chosen.replay(run, [agent])[agent]
        if self._folder:
            manifest = store.read_manifest(self._folder)
            stored = store.read_replications(self._folder, manifest).get((cell, run), [])
            if stored:
                ours = chosen.replicate(run, [agent], curves=False)
                store.require_same_runs(self._folder, manifest, stored, ours)
            else:
                again.notes.append("The study has not stored this run.")
        return again

    def _export(self, results: Results, folder: Path) -> None:
        """Files that cover more runs are left alone."""
        results = replace(results, manifest=store.portable(results.manifest, folder))
        frame = results.frame()
        if not has_more_runs(folder, len(frame)):
            export(folder, frame, results.report(in_full=True), command(results))


Study.__doc__ = "\n".join(
    [
        Study.__doc__ or "",
        Settings.describe("Settings of every scenario"),
        Effort.describe("How many runs to make, and where"),
        *(
            find_scenario(name).options.describe(f"Settings of {name}", beyond=Settings)
            for name in ("labelling", "promotion", "sensors", "trial", "offers")
        ),
    ]
)


def _overridden(settings: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Apply changes. One way to decide the number of runs replaces any other."""
    if any(changes.get(name) for name in _STOPS):
        settings = settings | dict.fromkeys(_STOPS)
        if not changes.get("precision"):
            settings["metrics"] = None
    return settings | changes
