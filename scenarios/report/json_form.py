"""A study's results as `--json` prints them. docs/formats.md lists the keys."""

from dataclasses import asdict
from typing import Any

from poolstream.agents.agent import Guarantee
from poolstream.scenarios.report.conclusion import conclude
from poolstream.scenarios.report.verdict import verdict
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.results import CellResults, Results
from poolstream.sim.agent.exactness import LIMITED
from poolstream.sim.study.summary import as_json as interval_json


def as_json(results: Results) -> dict[str, Any]:
    found = conclude(results)
    cells = [
        {
            "parameters": cell.record.parameters,
            "agents": {agent: _agent(cell, agent) for agent in cell.record.agents},
            "data": cell.record.data,
            "settings": cell.record.settings,
            "margin": cell.margin,
            "verdict": verdict(cell),
        }
        for cell in results.cells
    ]
    return {
        "scenario": results.manifest.scenario,
        **({"cells": cells, "verdict": found.findings} if results.swept else cells[0]),
        "recommendation": {
            "agent": found.agent,
            "cell": results.cells.index(found.cell),
            "text": " ".join([found.recommendation, *found.saving]),
            "is_useless": found.is_useless,
        },
        "settled": not found.more_runs,
        "more_runs": found.more_runs,
        "precision": results.precision and asdict(results.precision),
    }


def _agent(cell: CellResults, agent: str) -> dict[str, Any]:
    record, summary, need = (
        cell.record.agents[agent],
        cell.summaries[agent],
        random_need(cell, agent),
    )
    means = {f"{name}_all_labels": mean for name, mean in summary.all_labels.items()}
    means |= {f"lost_{cause}": mean for cause, mean in summary.lost.items()}
    optional = {"laps": summary.laps, "without_model": summary.without_model}
    seconds = {"duration": summary.seconds and summary.seconds._asdict()}
    return {
        "runs": summary.runs,
        "unfinished": summary.unfinished,
        "chance_of_finishing": interval_json(summary.chance_of_finishing),
        "reasons": dict(summary.reasons),
        "notes": dict(summary.notes),
        "role": record.role,
        "exact": cell.claim(agent) == Guarantee.EXACT,
        "guarantee": cell.claim(agent),
        "why_not_exact": [LIMITED] if cell.is_limited(agent) else cell.caveats(agent),
        "settings": record.settings,
        "theory": summary.theory and summary.theory._asdict() | seconds,
        "random_labels": need.labels if need and need.bound != "more than" else None,
        "random_picks": need and need._asdict(),
        "staff_use": summary.staff_use,
        **{
            name: vars(figures)
            | {"intervals": {of: interval_json(ends) for of, ends in figures.intervals.items()}}
            for name, figures in summary.metrics.items()
        },
        **{name: {"mean": mean} for name, mean in (means | optional).items() if mean is not None},
    }
