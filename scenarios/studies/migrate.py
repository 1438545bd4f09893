"""Reading studies of format 1, in which settings, outcomes and costs were flat tables."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from poolstream.agents.agent import Guarantee, Role
from poolstream.scenarios.studies.grid import is_described, with_files_in
from poolstream.scenarios.studies.records import Costs
from poolstream.sim.study.summary import Unit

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

Json = dict[str, Any]


def manifest_of_format_1(old: Json) -> Json:
    home, *others = old["folders"]  # The first was the current folder.
    return old | {
        "given": with_files_in(Path(home), old["given"]),
        "folders": [*others, home],
        "has_objects": is_described([old["scenario"], old["given"]]),
        "revision": 1,
        "cells": [_cell(cell) for cell in old["cells"]],
    }


def run_of_format_1(row: Json) -> Json:
    """A row of format 2 is returned as it is."""
    if isinstance(row.get("costs"), dict):
        return row
    (name,) = (key for key in row if f"{key}_all_labels" in row)
    control = None
    if "control_observed" in row:
        control = {key: row[f"control_{key}"] for key in ("observed", "finished")}
        control["outcomes"] = {name: row[f"control_{name}"]}
    return row | {
        "notes": row["notes"].split("; ") if row["notes"] else [],
        "outcomes": {name: row[name]},
        "all_labels": {name: row[f"{name}_all_labels"]},
        "costs": {field.name: row[field.name] for field in fields(Costs) if field.name in row},
        "control": control,
    }


def _cell(old: Json) -> Json:
    settings = old["settings"]
    return old | {
        "own_arrivals": bool(settings.get("replay") or settings.get("source_rates")),
        "outcomes": [_metric(old["outcome"])],
        "agents": {name: _agent(name, agent, settings) for name, agent in old["agents"].items()},
    }


def _agent(name: str, old: Json, settings: Json) -> Json:
    kind = name.partition("#")[0]
    took = {key: settings[key] for key in _TOOK.get(kind, [])}
    return old | {
        "role": _ROLES.get(kind, Role.EMULATOR if old["exact"] else Role.OTHER),
        "guarantee": Guarantee.EXACT if old["exact"] else Guarantee.NONE,
        "settings": {"batch": 1, "patience": None, "reach": None} | took,
        "metrics": [_metric(metric) for metric in old["metrics"]],
    }


def _metric(old: Json) -> Json:
    return old | {"unit": _UNITS.get(old["name"], Unit.PLAIN)}
