"""A study's results as `--json` prints them. docs/formats.md lists the keys."""

from typing import Any

from poolstream.scenarios.report.details import agent_json
from poolstream.scenarios.report.findings import alternatives
from poolstream.scenarios.report.verdict import conclude, most_picked
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.ranking import Difference
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns, StudyRuns
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim.study import summary


def as_json(results: StudyRuns) -> dict[str, Any]:
    """Return every figure of every cell, and the verdict."""
    sweep = Sweep(results.started)
    ranking = sweep.ranking
    found = conclude(sweep, in_full=True)
    cells = [_cell(cell) for cell in results.started]

    def option(own: AgentRuns) -> dict[str, Any]:
        return {"agent": own.agent, "cell": results.started.index(sweep.cell_of[own])}

    effects = [
        effect._asdict() | {"difference": _gain(effect.difference)}
        for setting in sweep.settings
        for effect in sweep.effects(setting)
    ]
    return {
        "scenario": results.manifest.scenario,
        **({"cells": cells, "effects": effects} if results.swept else cells[0]),
        "ranking": sweep.agents,
        "verdict": found.sentences,
        "recommendation": {
            **option(ranking.choice),
            "text": " ".join([found.recommendation, *found.saving]),
            "is_useless": ranking.choice.is_useless,
            "most_picked": most_picked(ranking.choice),
        },
        "alternatives": {
            kind: option(own) | {"gain": _gain(ranking.between(own, ranking.choice))}
            for kind, own in alternatives(ranking).items()
        },
        "settled": not sweep.more_runs,
        "more_runs": sweep.more_runs,
        "precision": results.precision and results.precision._asdict(),
    }


def _cell(cell: CellRuns) -> dict[str, Any]:
    alone = Sweep([cell])
    ranking = alone.ranking
    agents = {}
    for name, own in cell.agents.items():
        behind = _gain(ranking.between(ranking.options[0], own))
        agents[name] = {"behind": behind} | agent_json(own, random_need(cell, own))
    return {
        "parameters": cell.record.parameters,
        "agents": agents,
        "ranking": alone.agents,
        "data": cell.record.data,
        "settings": cell.record.settings,
        "margin": ranking.margin,
        "verdict": conclude(alone, in_full=True).sentences,
    }


def _gain(found: Difference) -> dict[str, Any]:
    return {"mean": found.gain.mean, "interval": summary.as_json(found.gain.interval)}
