"""A study's folder: `study.json` says what it is, and `runs.jsonl` gains a line per replication.

The folder may come from anyone, and holds the runs of one study only.
"""

import json
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from poolstream.agents import InputError
from poolstream.scenarios.studies import migrate
from poolstream.scenarios.studies.grid import FILES, is_code_file, seen_from
from poolstream.scenarios.studies.records import Key, Manifest, Replications, RunRecord
from poolstream.sim.run import Ending

_FORMAT = "poolstream-study"
_VERSION = 2
_MANIFEST = TypeAdapter(Manifest)
_RUNS = TypeAdapter(list[RunRecord])
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_USE_ANOTHER = "Nothing was changed; use another folder for this one"


def read_manifest(folder: Path) -> Manifest:
    """Read `study.json`, of any release."""
    path = folder / "study.json"
    content = _read(path)
    try:
        stored = json.loads(content)
        version = stored["version"] if stored["format"] == _FORMAT else None
    except _MALFORMED:
        version = None
    if version is None:
        raise InputError(f"{folder} does not hold a poolstream study")
    if version not in (1, _VERSION):
        raise InputError(f"{folder} has study format {version}; this release reads 1 to {_VERSION}")
    try:
        stored = migrate.with_explicit_times(stored)
        if version == 1:
            stored = migrate.manifest_of_format_1(stored)
        manifest = _MANIFEST.validate_python(stored)
        if not [cell.common() for cell in manifest.cells if cell.agents]:
            raise ValueError("it has no cells")
    except _MALFORMED as error:
        raise InputError(f"{path} is damaged: {_fault(error)}") from None
    return manifest


def read_replications(folder: Path, manifest: Manifest) -> Replications:
    """Read every whole line. A kill can tear only the last, whose run is simply done again."""
    path = folder / "runs.jsonl"
    found: Replications = {}
    for number, line in enumerate(_read(path).split(b"\n")[:-1], 1):
        try:
            entry = json.loads(line)
            runs = _RUNS.validate_python([migrate.run_of_format_1(row) for row in entry["rows"]])
            if [run.agent for run in runs] != list(manifest.cells[entry["cell"]].agents):
                raise ValueError("its agents are not the study's")
            found[entry["cell"], entry["run"]] = runs
        except _MALFORMED as error:
            raise InputError(
                f"{path}, line {number} is damaged: {_fault(error)}. Delete it to redo that run"
            ) from None
    return found


def _read(path: Path) -> bytes:
    """A file that is not there is empty. A device or a pipe might never end, and is refused."""
    if not path.exists():
        return b""
    if not path.is_file():
        raise InputError(f"{path} is not a plain file")
    return path.read_bytes()


def _fault(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, KeyError):
        return f"it has no {error}"
    return str(error)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file at once, so that no reader or kill meets half of it.

    A link of that name is replaced too, and what it led to is left alone.
    """
    if isinstance(content, str):
        content = content.encode()
    draft = path.with_name(f".{path.name}.draft")
    draft.unlink(missing_ok=True)
    with draft.open("xb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def require_no_link(path: Path) -> None:
    """Refuse a link, since writing through it would change what lies outside the folder."""
    if path.is_symlink():
        raise InputError(f"{path} is a symbolic link, and is not written through; remove it")


@contextmanager
def opened(folder: Path, manifest: Manifest) -> Iterator[Replications]:
    """Lock a folder for a study, and yield the replications that it has of that study."""
    if folder.is_file():
        raise InputError(f"{folder} is a file, not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".lock"
    require_no_link(path)
    require_no_link(folder / "runs.jsonl")
    if path.is_file() and path.stat().st_nlink > 1:
        path.unlink()  # Locking empties the file, under all of its names.
    try:
        lock = FileLock(path).acquire(blocking=False)
    except Timeout:
        raise InputError(f"another study is running in {folder}") from None
    with lock:
        if not (folder / "study.json").exists():
            _begin(folder, manifest)
        yield _resume(folder, manifest)


def _begin(folder: Path, manifest: Manifest) -> None:
    for name in ("runs.jsonl", "runs.csv", "report.html", "run.html"):
        if (folder / name).exists():
            raise InputError(f"{folder} has a {name} already; choose another folder")
    _write_manifest(folder, portable(manifest, folder))


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    body = {"format": _FORMAT, "version": _VERSION}
    body |= _MANIFEST.dump_python(manifest, mode="json")
    write_whole(folder / "study.json", json.dumps(body, indent=1))


def _resume(folder: Path, manifest: Manifest) -> Replications:
    stored = read_manifest(folder)
    require_this_release(folder, stored)
    require_same_study(folder, stored, manifest)
    done = read_replications(folder, stored)
    if manifest.effort.confidence.is_anytime and not stored.effort.confidence.is_anytime:
        _write_manifest(folder, replace(stored, effort=manifest.effort))  # Its intervals change.
    path = folder / "runs.jsonl"
    if path.exists():  # Written anew, it has no torn line and no other name.
        lines = _read(path)
        write_whole(path, lines[: lines.rfind(b"\n") + 1])
    return done


def append(folder: Path, key: Key, runs: list[RunRecord]) -> None:
    """Add a replication to a folder that is `opened`."""
    cell, index = key
    entry = {"cell": cell, "run": index, "rows": _RUNS.dump_python(runs, mode="json")}
    with (folder / "runs.jsonl").open("a", encoding="utf-8") as file:
        file.write(json.dumps(entry) + "\n")


def portable(manifest: Manifest, folder: Path) -> Manifest:
    """Write its paths as seen from the folder, which can then move with its data, and be sent."""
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
        scenario=seen_from(folder, manifest.scenario),
        given=seen_from(folder, manifest.given),
        folders=[os.path.relpath(place, folder.resolve()) for place in manifest.folders],
        cells=cells,
    )


def require_this_release(folder: Path, stored: Manifest) -> None:
    """Refuse to go on with runs that this release might not repeat."""
    if stored.origin:
        raise InputError(
            f"the runs in {folder} cannot be extended. {stored.origin} They still open in"
            f" `poolstream plot` and `Results.load`. {_USE_ANOTHER}"
        )


def require_same_study(folder: Path, stored: Manifest, ours: Manifest) -> None:
    """Refuse another study. Data is compared by content and code by results, so files may move."""
    is_same_scenario = _without_folders(stored.scenario) == _without_folders(ours.scenario)
    if not is_same_scenario or len(stored.cells) != len(ours.cells):
        other = "a study of another scenario or sweep"
        if stored.is_plan:
            other = "a plan with other limits"
        raise InputError(f"{folder} holds {other}. {_USE_ANOTHER}")
    advice = f"{stored.origin or ''} {_USE_ANOTHER}".strip()
    for old, new in zip(stored.cells, ours.cells, strict=True):
        for name, value in old.settings.items():
            now = new.settings.get(name)
            if name not in FILES and _without_folders(value) != _without_folders(now):
                raise InputError(
                    f"{folder} holds a study with {name} = {value!r}, not {now!r}. {advice}"
                )
        if old.fingerprint != new.fingerprint:
            why = "it has changed, or was read otherwise" if stored.origin else "it has changed"
            raise InputError(f"{folder} holds a study of other data: {why}. {advice}")
        if old.agents.keys() != new.agents.keys():
            raise InputError(f"{folder} holds a study of {', '.join(old.agents)}. {advice}")


def _without_folders(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_folders(entry) for entry in value]
    if isinstance(value, str) and is_code_file(value):
        return Path(value).name
    return value


def require_same_runs(
    folder: Path | None, manifest: Manifest, stored: list[RunRecord], ours: list[RunRecord]
) -> None:
    """Catch what settings cannot show: edited code, or a library that computes otherwise."""
    cause = manifest.origin or "The rule, the model or a library has changed, or is not seeded."
    before = {run.agent: run for run in stored}
    for run in ours:
        if Ending.TIME_LIMIT in (run.reason, before[run.agent].reason):
            continue  # Where real time cuts a run off is not repeatable.
        again = run.columns()
        for name, value in before[run.agent].columns().items():
            now = again.get(name)
            if value == now or name in ("curve", "exact", "why_not_exact"):
                continue
            if isinstance(value, float) and now is not None and math.isclose(value, now):
                continue
            raise InputError(
                f"run {run.run} of {run.agent} now gives {name} = {now!r}, and {folder} has"
                f" {value!r}. {cause} Nothing was changed; run the study again in another folder"
            )
