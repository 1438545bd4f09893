"""Scenarios, what-if studies, reports and the command line."""

import importlib
from typing import TYPE_CHECKING, Any

if __name__ != "poolstream.scenarios":
    raise ImportError("import this package as poolstream.scenarios, after `pip install .`")

if TYPE_CHECKING:
    from poolstream.scenarios.planner import plan
    from poolstream.scenarios.results import Results
    from poolstream.scenarios.scenario import Scenario, Trial
    from poolstream.scenarios.study import Study

__all__ = ["Results", "Scenario", "Study", "Trial", "plan"]

# Imported on first use, so that `poolstream --help` need not load pandas.
_HOMES = {
    "Results": "results",
    "Scenario": "scenario",
    "Study": "study",
    "Trial": "scenario",
    "plan": "planner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
