"""The command that makes a study again."""

import json
import shlex
from typing import Any

from poolstream.scenarios.manifest import OBJECT
from poolstream.scenarios.results import Results


def command(results: Results) -> str:
    manifest, goal = results.manifest, results.precision
    runs = max(cell.runs for cell in results.cells)
    effort = {"runs": runs}
    if goal:
        effort = {"precision": goal["precision"], "metrics": goal["metrics"], "max_runs": runs}
    given = {
        key: value for key, value in manifest["given"].items() if value not in (None, {})
    } | effort
    if OBJECT in str([manifest["scenario"], given]):
        arguments = ", ".join(f"{key}={value!r}" for key, value in given.items())
        return f"Study({manifest['scenario']!r}, {arguments}).run()"
    if all(map(_fits_a_flag, given.values())):
        flags = [word for key, value in given.items() for word in _flag(key, value)]
        return shlex.join(["poolstream", "run", manifest["scenario"], *flags])
    lines = [
        f"{key} = {_toml(value)}"
        for key, value in ({"scenario": manifest["scenario"]} | given).items()
    ]
    return "\n".join(["cat > study.toml <<'END'", *lines, "END", "poolstream run study.toml"])


def _fits_a_flag(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(entry, str) and "," not in entry for entry in value)
    return not isinstance(value, dict)


def _flag(key: str, value: Any) -> list[str]:
    name = key.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    return [f"--{name}", ",".join(value) if isinstance(value, list) else str(value)]


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{_toml(key)} = {_toml(entry)}" for key, entry in value.items()) + "}"
        )
    return json.dumps(value, ensure_ascii=False)
