"""Reading what earlier releases stored. In format 1, outcomes and costs were one flat table."""

import copy
import re
from pathlib import Path
from typing import Any

from poolstream.agents.agent import Guarantee, Role
from poolstream.agents.errors import InputError
from poolstream.scenarios import values
from poolstream.scenarios.options import key_of
from poolstream.scenarios.studies.grid import rewritten, with_files_in
from poolstream.scenarios.studies.records import Manifest
from poolstream.sim.study.summary import Unit

_Json = dict[str, Any]

_TIMES = ("hold", "think", "label_time", "max_wait", "staff")
_ROLES = {
    "pool": Role.REFERENCE,
    "swap": Role.EMULATOR,
    "quantile": Role.RIVAL,
    "first": Role.RANDOM,
}
_TOOK = {
    "pool": ["batch"],
    "swap": ["batch", "patience"],
    "quantile": ["batch"],
    "lookahead": ["reach"],
}
_UNITS = {"duration": Unit.SECONDS, "money": Unit.MONEY}
_UNITS |= dict.fromkeys(("accuracy", "annotator_use", "success"), Unit.SHARE)


def with_explicit_times(stored: _Json) -> Any:
    """Name the loc and scale of each distribution of times in a study's JSON.

    A study may hold a spelling such as "expon(40s)", which options refuse as misleading. Its runs
    used scipy's reading, so it is opened as "expon(loc=40, scale=1)".
    """

    def explicit(name: str, text: str) -> str:
        return values.CALL.sub(_explicit, text) if key_of(name) in _TIMES else text

    return rewritten(stored, explicit)


def _explicit(call: re.Match[str]) -> str:
    try:
        frozen = values.distribution(call[1].lower(), values.several(values.text)(call[2]))
    except InputError:  # A sample, or other words with brackets.
        return call[0]
    return values.written(frozen) or call[0]


def with_named_defaults(stored: Manifest) -> _Json:
    """Return a study's given settings. An earlier release's name the defaults that it had."""
    given = dict(stored.given)
    if not stored.origin:
        return given
    if stored.revision < 3 and stored.scenario == "labelling":
        given["whole_words"] = True
    variants = copy.deepcopy(given.get("variants") or {})
    for cell in stored.cells:
        changes = variants.get(cell.parameters.get("variant"), given)
        for name in ("rule", "model"):
            is_left_out = (given | changes).get(name) is None and name not in cell.parameters
            if is_left_out and cell.settings.get(name):
                changes[name] = cell.settings[name]
    return given | {"variants": variants or None}


def manifest_of_format_1(old: _Json) -> _Json:
    """Convert a `study.json`."""
    home, *others = old["folders"]  # The first was the current folder.
    return old | {
        "given": with_files_in(Path(home), old["given"]),
        "folders": [*others, home],
        "revision": 1,
        "cells": [_cell(cell) for cell in old["cells"]],
    }


def run_of_format_1(row: _Json) -> _Json:
    """Convert a row of `runs.jsonl`. One of format 2 is returned as it is."""
    if isinstance(row.get("costs"), dict):
        return row
    (name,) = (key for key in row if f"{key}_all_labels" in row)
    control = None
    if "control_observed" in row:
        control = {
            "outcomes": {name: row[f"control_{name}"]},
            "observed": row["control_observed"],
            "finished": row["control_finished"],
        }
    return row | {
        "notes": row["notes"].split("; ") if row["notes"] else [],
        "outcomes": {name: row[name]},
        "all_labels": {name: row[f"{name}_all_labels"]},
        "costs": row,  # Each record reads only its own fields.
        "control": control,
    }


def _cell(old: _Json) -> _Json:
    agents = {name: _agent(name, agent, old["settings"]) for name, agent in old["agents"].items()}
    return old | {"outcomes": [_metric(old["outcome"])], "agents": agents}


def _agent(name: str, old: _Json, settings: _Json) -> _Json:
    kind = name.partition("#")[0]
    took = {key: settings[key] for key in _TOOK.get(kind, [])}
    return old | {
        "role": _ROLES.get(kind, Role.EMULATOR if old["exact"] else Role.OTHER),
        "guarantee": Guarantee.EXACT if old["exact"] else Guarantee.NONE,
        "settings": {"batch": 1, "patience": None, "reach": None} | took,
        "metrics": [_metric(metric) for metric in old["metrics"]],
    }


def _metric(old: _Json) -> _Json:
    return old | {"unit": _UNITS.get(old["name"], Unit.PLAIN)}
