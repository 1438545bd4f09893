"""A study's results as `--json` prints them. docs/formats.md lists the keys."""

from typing import Any

from poolstream.scenarios.report.conclusion import Conclusion, conclude
from poolstream.scenarios.report.details import agent_json
from poolstream.scenarios.report.verdict import verdict
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.runs import CellRuns, StudyRuns


def as_json(results: StudyRuns, found: Conclusion | None = None) -> dict[str, Any]:
    """Return every figure of every cell, and the conclusion, which is drawn here if not given."""
    found = found or conclude(results)
    cells = [_cell(cell) for cell in results.started]
    body = {"cells": cells, "verdict": found.findings} if results.swept else cells[0]
    return {
        "scenario": results.manifest.scenario,
        **body,
        "recommendation": {
            "agent": found.agent,
            "cell": results.started.index(found.cell),
            "text": " ".join([found.recommendation, *found.saving]),
            "is_useless": found.is_useless,
        },
        "settled": not found.more_runs,
        "more_runs": found.more_runs,
        "precision": results.precision and results.precision._asdict(),
    }


def _cell(cell: CellRuns) -> dict[str, Any]:
    agents = {name: agent_json(own, random_need(cell, own)) for name, own in cell.agents.items()}
    return {
        "parameters": cell.record.parameters,
        "agents": agents,
        "data": cell.record.data,
        "settings": cell.record.settings,
        "margin": cell.margin,
        "verdict": verdict(cell),
    }
