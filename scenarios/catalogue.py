"""The scenarios by name."""

import pkgutil
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.scenarios.scenario import Context, Scenario
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.values import suggestion

SCENARIOS = {
    "labelling": "labelling:Labelling",
    "promotion": "promotion:Promotion",
    "sensors": "sensors:Sensors",
    "theorem6": "paper.permutations:Theorem6",
    "theorem7": "paper.permutations:Theorem7",
    "theorem9": "paper.permutations:Theorem9",
    "theorem12": "paper.paths:Theorem12",
    "theorem13": "paper.paths:Theorem13",
    "theorem15": "paper.thresholds:Theorem15",
    "theorem16": "paper.paths:Theorem16",
}


def find_scenario(name: Any, context: Context) -> type[Scenario]:
    if isinstance(name, str) and name.strip().lower() in SCENARIOS:
        found = pkgutil.resolve_name(f"poolstream.scenarios.{SCENARIOS[name.strip().lower()]}")
    else:
        found = context.load(name)
    if not (isinstance(found, type) and issubclass(found, Scenario)):
        raise InputError(f"unknown scenario {name!r}; {suggestion(name, SCENARIOS)}")
    return found


def all_options() -> list[type[Settings]]:
    return [find_scenario(name, Context()).options for name in SCENARIOS]
