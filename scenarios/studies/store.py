"""A study's folder: `study.json` says what it is, and `runs.jsonl` gains a line per replication.

The folder may come from anyone, and holds the runs of one study only.
"""

import json
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from poolstream.agents.errors import InputError
from poolstream.scenarios.studies.grid import FILES, seen_from
from poolstream.scenarios.studies.migrate import manifest_of_format_1, run_of_format_1
from poolstream.scenarios.studies.records import Key, Manifest, Replications, RunRecord
from poolstream.scenarios.studies.stored_times import with_explicit_times
from poolstream.sim.run import Ending

FORMAT = "poolstream-study"
VERSION = 2
EXPORTS = ("runs.csv", "report.html")

_MANIFEST, _RUNS = TypeAdapter(Manifest), TypeAdapter(list[RunRecord])
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


def read_manifest(folder: Path) -> Manifest:
    path = folder / "study.json"
    try:
        stored = json.loads(path.read_bytes())
        version = stored["version"] if stored["format"] == FORMAT else None
    except (OSError, *_MALFORMED):
        version = None
    if version is None:
        raise InputError(f"{folder} does not hold a poolstream study")
    if version not in (1, VERSION):
        raise InputError(f"{folder} has study format {version}; this release reads 1 to {VERSION}")
    try:
        stored = with_explicit_times(stored)
        manifest = _MANIFEST.validate_python(
            manifest_of_format_1(stored) if version == 1 else stored
        )
        if not [cell.common() for cell in manifest.cells if cell.agents]:
            raise ValueError("it has no cells")
    except _MALFORMED as error:
        raise InputError(f"{path} is damaged: {_fault(error)}") from None
    return manifest


def read_replications(folder: Path, manifest: Manifest) -> Replications:
    """Every whole line. A kill can tear only the last, whose run is simply done again."""
    path = folder / "runs.jsonl"
    found: Replications = {}
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
        try:
            entry = json.loads(line)
            runs = _RUNS.validate_python([run_of_format_1(row) for row in entry["rows"]])
            if [run.agent for run in runs] != list(manifest.cells[entry["cell"]].agents):
                raise ValueError("its agents are not the study's")
            found[entry["cell"], entry["run"]] = runs
        except _MALFORMED as error:
            raise InputError(
                f"{path}, line {number} is damaged: {_fault(error)}. Delete it to redo that run"
            ) from None
    return found


def _fault(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file at once, so that no reader or kill meets half of it.

    A link of that name is replaced too, and what it led to is left alone.
    """
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    with draft.open("xb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def require_no_link(path: Path) -> None:
    """Writing through a link would change what lies outside the folder."""
    if path.is_symlink():
        raise InputError(f"{path} is a symbolic link, and is not written through; remove it")


class Store:
    """The runs made so far, kept in a `folder` if there is one. Use it in a `with` block.

    `manifest` describes those runs. Runs of an earlier release keep their own description, until
    they are shown to be what this release would make.
    """

    def __init__(self, folder: Path | None, manifest: Manifest):
        self.folder, self.manifest = folder, manifest
        self.done: Replications = {}
        self._present = manifest
        self._unchecked: list[Key] = []
        self._lock: Any = None

    def __enter__(self) -> Self:
        if self.folder is not None:
            self._lock = _locked(self.folder)
            try:
                self._open(self.folder)
            except BaseException:
                self._lock.release()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        if self._lock is not None:
            self._lock.release()

    def check(self, repeat: Callable[[list[Key]], Iterable[tuple[Key, list[RunRecord]]]]) -> None:
        """Before runs are added, see that stored ones come out the same again."""
        unchecked, self._unchecked = self._unchecked, []
        again: Replications = {}
        for key, runs in repeat(unchecked):
            require_same_runs(self.folder, self.manifest, self.done[key], runs)
            again[key] = runs
        if self.folder is not None and self.manifest is not self._present:
            # The repeats hold all that the stored runs did, and whatever is measured now.
            self.manifest, self.done = self._present, again
            lines = "".join(_line(key, runs) for key, runs in sorted(again.items()))
            write_whole(self.folder / "runs.jsonl", lines)
            self._write_manifest(self.folder)

    def add(self, key: Key, runs: list[RunRecord]) -> None:
        cell, index = key
        names = [list(run.outcomes) for run in [*self.done.get((cell, 0), []), *runs]]
        if names.count(names[0]) < len(names):
            raise InputError(f"run {index} has other outcomes than {', '.join(names[0])}")
        self.done[key] = runs
        if self.folder is not None:
            with (self.folder / "runs.jsonl").open("a", encoding="utf-8") as file:
                file.write(_line(key, runs))

    def _open(self, folder: Path) -> None:
        path = folder / "runs.jsonl"
        require_no_link(path)
        if not (folder / "study.json").exists():
            if taken := [name for name in (path.name, *EXPORTS) if (folder / name).exists()]:
                raise InputError(f"{folder} has a {taken[0]} already; choose another folder")
            self._write_manifest(folder)
            return
        stored = read_manifest(folder)
        require_same_study(folder, stored, self.manifest)
        self.done = read_replications(folder, stored)
        if stored.is_earlier:  # One run may repeat by luck, so all must.
            self.manifest, self._unchecked = stored, sorted(self.done)
        else:
            self._unchecked = list(dict(sorted(self.done, reverse=True)).items())
        if path.exists():  # Written anew, it has no torn line and no other name.
            lines = path.read_bytes()
            write_whole(path, lines[: lines.rfind(b"\n") + 1])

    def _write_manifest(self, folder: Path) -> None:
        relative = portable(self.manifest, folder)
        body = {"format": FORMAT, "version": VERSION} | _MANIFEST.dump_python(relative, mode="json")
        write_whole(folder / "study.json", json.dumps(body, indent=1))


def portable(manifest: Manifest, folder: Path) -> Manifest:
    """With paths as seen from the folder, which can then move with its data, and be sent."""
    cells = [
        replace(
            cell,
            settings=seen_from(folder, cell.settings),
            parameters=seen_from(folder, cell.parameters),
        )
        for cell in manifest.cells
    ]
    return replace(
        manifest,
        given=seen_from(folder, manifest.given),
        folders=[os.path.relpath(place, folder.resolve()) for place in manifest.folders],
        cells=cells,
        **seen_from(folder, {"scenario": manifest.scenario}),
    )


def _line(key: Key, runs: list[RunRecord]) -> str:
    rows = _RUNS.dump_python(runs, mode="json")
    return json.dumps({"cell": key[0], "run": key[1], "rows": rows}) + "\n"


def _locked(folder: Path) -> Any:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".lock"
    require_no_link(path)
    if path.is_file() and path.stat().st_nlink > 1:
        path.unlink()  # Locking empties the file, under all of its names.
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another study is running in {folder}") from None
    return lock


def require_same_study(folder: object, stored: Manifest, ours: Manifest) -> None:
    """Data is compared by content and code by its results, so their files may move."""
    advice = "Nothing was changed; use another folder for this one"
    same_kind = _unplaced(stored.scenario) == _unplaced(ours.scenario)
    if not same_kind or len(stored.cells) != len(ours.cells):
        other = (
            "a plan with other limits" if stored.is_plan else "a study of another scenario or sweep"
        )
        raise InputError(f"{folder} holds {other}. {advice}")
    for old, new in zip(stored.cells, ours.cells, strict=True):
        for key, value in old.settings.items():
            now = new.settings.get(key)
            if key not in FILES and _unplaced(value) != _unplaced(now):
                raise InputError(
                    f"{folder} holds a study with {key} = {value!r}, not {now!r}. {advice}"
                )
        if old.fingerprint != new.fingerprint:
            why = f". {stored.origin[:-1]}" if stored.is_earlier else ""
            raise InputError(f"{folder} holds a study of other data: it has changed{why}. {advice}")


def _unplaced(value: Any) -> Any:
    if isinstance(value, list):
        return [_unplaced(entry) for entry in value]
    return Path(value).name if isinstance(value, str) and ".py:" in value else value


def require_same_runs(
    folder: object, manifest: Manifest, stored: list[RunRecord], ours: list[RunRecord]
) -> None:
    """Catches what settings cannot show: edited code, or a library that now computes otherwise."""
    cause = "The rule, the model or a library has changed, or is not seeded."
    if manifest.is_earlier:
        cause = manifest.origin
    again = {run.agent: run.columns() for run in ours}
    for run in stored:
        if run.agent not in again:
            raise InputError(
                f"{folder} has runs of {run.agent}, which the default line-up now leaves out."
                f" Nothing was changed; `poolstream run {folder}` keeps its line-up"
            )
        if Ending.TIME_LIMIT in (run.reason, again[run.agent]["reason"]):
            continue  # Where real time cuts a run off is not repeatable.
        for key, value in run.columns().items():
            now = again[run.agent].get(key)
            numbers = isinstance(value, float) and isinstance(now, float | int)
            is_same = value == now or (numbers and math.isclose(value, now or 0))
            if not is_same and key not in ("curve", "exact", "why_not_exact"):
                raise InputError(
                    f"run {run.run} of {run.agent} now gives {key} = {now!r}, and {folder} has"
                    f" {value!r}. {cause} Nothing was changed;"
                    " run the study again in another folder"
                )
