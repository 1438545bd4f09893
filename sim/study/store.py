"""A study's folder: `study.json` says what it is, and `runs.jsonl` gains a line per replication."""

import json
import os
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from poolstream.agents.errors import InputError

FORMAT = "poolstream-study"
VERSION = 1

Row = dict[str, Any]
Replications = dict[tuple[int, int], list[Row]]
"""The rows of each (cell, run): one for each agent."""


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / "study.json"
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        known = manifest["format"] == FORMAT
    except (OSError, ValueError, LookupError, TypeError):
        known = False
    if not known:
        raise InputError(f"{folder} does not hold a poolstream study")
    if manifest.get("version") != VERSION:
        found = manifest.get("version")
        raise InputError(f"{folder} has study format {found}; this release reads {VERSION}")
    return manifest


def read_replications(folder: Path) -> Replications:
    """Every whole line. A kill can tear only the last, whose run is simply done again."""
    path = folder / "runs.jsonl"
    found: Replications = {}
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else [], 1):
        try:
            entry = json.loads(line)
            found[entry["cell"], entry["run"]] = entry["rows"]
            if not entry["rows"] or not all("agent" in row for row in entry["rows"]):
                raise ValueError
        except (ValueError, LookupError, TypeError):
            raise InputError(
                f"{path}, line {number} is damaged. Delete it to redo that run"
            ) from None
    return found


def write_whole(path: Path, text: str, encoding: str = "utf-8") -> None:
    """Replace a file at once, so that no reader or kill meets half of it."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("w", encoding=encoding, newline="") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


class Store:
    """Sole use of a folder. `stored` is the manifest found there, or None if it is new."""

    def __init__(self, folder: Path, reserved: tuple[str, ...]):
        self.folder = folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file, not a folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(folder / ".lock", blocking=False)
        self._reserved = ("runs.jsonl", *reserved)
        self.stored: dict[str, Any] | None = None

    def __enter__(self) -> Self:
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"another study is running in {self.folder}") from None
        try:
            if (self.folder / "study.json").exists():
                self.stored = read_manifest(self.folder)
            elif taken := [name for name in self._reserved if (self.folder / name).exists()]:
                raise InputError(f"{self.folder} has a {taken[0]} already; choose another folder")
        except BaseException:
            self._lock.release()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.release()

    def begin(self, manifest: dict[str, Any]) -> None:
        if self.stored is None:
            header = {"format": FORMAT, "version": VERSION}
            write_whole(self.folder / "study.json", json.dumps(header | manifest, indent=1))
        path = self.folder / "runs.jsonl"
        if path.exists():
            os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def add(self, cell: int, run: int, rows: list[Row]) -> None:
        with (self.folder / "runs.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps({"cell": cell, "run": run, "rows": rows}) + "\n")
