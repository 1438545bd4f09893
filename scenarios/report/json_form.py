"""A study's results as `--json` prints them. docs/formats.md lists the keys."""

from typing import Any

from poolstream.agents.agent import Guarantee
from poolstream.scenarios.report.phrases import most_picked
from poolstream.scenarios.report.record import strict
from poolstream.scenarios.report.verdict import conclude
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.ranking import Difference, Ranking
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns, StudyRuns, mean_by_key
from poolstream.scenarios.studies.sweep import Sweep
from poolstream.sim.agent.exactness import LIMITED


def as_json(results: StudyRuns) -> dict[str, Any]:
    """Return every figure of every cell, and the verdict."""
    cells = results.started
    sweep = Sweep(cells)
    ranking = sweep.ranking
    verdict = conclude(sweep)

    def option(own: AgentRuns) -> dict[str, Any]:
        return {"agent": own.agent, "cell": cells.index(own.cell)}

    found: dict[str, Any] = {"scenario": results.manifest.scenario}
    if cells[0].levels:
        found["cells"] = list(map(_cell, cells))
        found["effects"] = [
            effect._asdict() | {"difference": _gain(effect.difference)}
            for setting in sweep.settings
            for effect in sweep.effects(setting)
        ]
    else:
        found |= _cell(cells[0])
    found |= {
        "ranking": sweep.agents,
        "verdict": verdict,
        "recommendation": {
            **option(ranking.choice),
            "text": verdict[0],
            "is_useless": ranking.choice.is_useless,
            "most_picked": most_picked(ranking.choice),
        },
        "alternatives": {
            kind: option(own) | {"gain": _gain(ranking.between(own, ranking.choice))}
            for kind, own in ranking.alternatives.items()
        },
        "settled": not sweep.more_runs,
        "more_runs": sweep.more_runs,
        "precision": results.precision,
    }
    return strict(found)


def _cell(cell: CellRuns) -> dict[str, Any]:
    alone = Sweep([cell])
    ranking = alone.ranking
    return {
        "parameters": cell.record.parameters,
        "agents": {name: _agent(own, ranking) for name, own in cell.agents.items()},
        "ranking": alone.agents,
        "data": cell.record.data,
        "settings": cell.record.settings,
        "margin": ranking.margin,
        "verdict": conclude(alone),
    }


def _agent(own: AgentRuns, ranking: Ranking) -> dict[str, Any]:
    seconds = own.traits.seconds
    need = random_need(own)
    found = {
        "behind": _gain(ranking.between(ranking.options[0], own)),
        "runs": len(own.runs),
        "unfinished": own.reasons.total(),
        "chance_of_finishing": own.confidence.of_share([run.finished for run in own.runs]),
        "reasons": own.reasons,
        "notes": own.notes,
        "role": own.traits.role,
        "exact": own.claim == Guarantee.EXACT,
        "guarantee": own.claim,
        "why_not_exact": [LIMITED] if own.is_limited else own.traits.caveats,
        "settings": own.traits.settings,
        "theory": own.theory and own.theory._asdict() | {"duration": seconds and seconds._asdict()},
        "random_labels": need.labels if need and need.bound != "more than" else None,
        "random_picks": need and need._asdict(),
        "staff_use": mean_by_key(run.staff_use for run in own.runs),
    }
    if len(own.by_period):
        found["periods"] = own.by_period.to_dict("records")
    if own.cell.offline:
        found["ratio"] = own.ratio
    for name in own.metrics:
        found[name] = vars(own.summary(name))
    for name, mean in mean_by_key(run.extras() for run in own.runs).items():
        found[name] = {"mean": mean}
    return found


def _gain(found: Difference) -> dict[str, Any]:
    return {"mean": found.mean, "interval": found.interval}
