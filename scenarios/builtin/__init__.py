"""The scenarios that come with poolstream, and their names."""

import pkgutil
from typing import Any

from poolstream.agents import InputError
from poolstream.scenarios.scenario import Scenario
from poolstream.scenarios.settings import Settings
from poolstream.scenarios.values import suggestion

SCENARIOS = {
    "labelling": "builtin.labelling:Labelling",
    "offers": "builtin.offers:Offers",
    "promotion": "builtin.promotion:Promotion",
    "sensors": "builtin.sensors:Sensors",
    "trial": "builtin.trial:Recruitment",
    "theorem6": "paper.permutations:Theorem6",
    "theorem7": "paper.permutations:Theorem7",
    "theorem9": "paper.permutations:Theorem9",
    "theorem12": "paper.paths:Theorem12",
    "theorem13": "paper.paths:Theorem13",
    "theorem15": "paper.thresholds:Theorem15",
    "theorem16": "paper.paths:Theorem16",
}


def find_scenario(scenario: Any) -> type[Scenario]:
    """The class of a built-in name, or the class that was given."""
    if isinstance(scenario, str) and (place := SCENARIOS.get(scenario.strip().lower())):
        scenario = pkgutil.resolve_name(f"poolstream.scenarios.{place}")
    if not (isinstance(scenario, type) and issubclass(scenario, Scenario)):
        raise InputError(f"unknown scenario {scenario!r}; {suggestion(scenario, SCENARIOS)}")
    return scenario


def all_options() -> list[type[Settings]]:
    """The settings of each built-in scenario."""
    return [find_scenario(name).options for name in SCENARIOS]
