"""Commands that make a study again."""

import shlex
from typing import Any

from poolstream.scenarios.builtin import all_options
from poolstream.scenarios.settings import Effort
from poolstream.scenarios.studies.grid import is_described
from poolstream.scenarios.studies.runs import StudyRuns


def command(results: StudyRuns) -> str:
    """Return the command that makes these runs again."""
    asked = results.manifest.effort
    given = results.manifest.given | asked.for_show
    runs = max(cell.replications for cell in results.cells)
    if asked.precision:
        given |= {"precision": asked.precision, "metrics": asked.metrics, "max_runs": runs}
    else:
        given["runs"] = runs
    given = {name: value for name, value in given.items() if value not in (None, {})}
    return study_command(results.manifest.scenario, given)


def study_command(scenario: str, given: dict[str, Any]) -> str:
    """Write stored settings as a shell command, which runs Python if flags cannot say them."""
    if is_described(scenario, given) or not all(map(_fits_a_flag, given.values())):
        arguments = ", ".join(f"{name}={value!r}" for name, value in given.items())
        study = f"print(Study({scenario!r}, {arguments}).results())"
        return f"python - <<'END'\nfrom poolstream.scenarios import Study\n{study}\nEND"
    known = set(Effort.declared())
    for group in all_options():
        known.update(group.declared())
    words = ["run", scenario]
    for name, value in given.items():
        if name not in known:
            words += ["--set", f"{name}={_text(value)}"]
    return with_flags(words, {name: given[name] for name in given if name in known})


def with_flags(words: list[str], given: dict[str, Any]) -> str:
    """Write a poolstream command that starts with some words, and has a flag for each setting."""
    words = ["poolstream", *words]
    for name, value in given.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", _text(value)]
    return shlex.join(words)


def _fits_a_flag(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(entry, str) and "," not in entry for entry in value)
    return not isinstance(value, dict | None)


def _text(value: Any) -> str:
    return ",".join(value) if isinstance(value, list) else str(value)
