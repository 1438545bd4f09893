"""What one cell's paired runs show, in plain words. Each claim rests on an anytime interval."""

import numpy as np

from poolstream.agents.agent import Role
from poolstream.scenarios.report.wording import amount_of, difference, number, time
from poolstream.scenarios.report.yardsticks import cut_short, trained_model
from poolstream.scenarios.studies.claims import Claim, Finding, against_random, of_baselines
from poolstream.scenarios.studies.results import CellResults
from poolstream.sim.study.summary import Metric

_BOTTLENECKS = {
    "watching": "waiting for elements",
    "queueing": "the queue for annotators",
    "labelling": "waiting for labels",
    "thinking": "its own thinking",
}


def verdict(cell: CellResults, *, in_full: bool = True) -> list[str]:
    """In brief, limits and drift are given for the main agent alone."""
    agents = cell.record.agents if in_full else [cell.main_agent]
    lines = [*trained_model(cell.record.data, cell.headline), *_exactness(cell)]
    lines += [cut_short(a, cell.claim(a), cell.of(a)) for a in agents if cell.is_limited(a)]
    if cell.runs[0].control is not None:
        lines += [_drift(cell, agent) for agent in agents]
    if claim := against_random(cell):
        lines.append(_against_random(cell, claim))
    for parity in of_baselines(cell):
        is_said = cell.record.agents[parity.first].role is Role.RANDOM and claim is not None
        if not is_said or parity.finding in (Finding.BETTER, Finding.CLOSE):
            lines.append(_against_baseline(cell, parity))
    return [*lines, _bottleneck(cell, cell.main_agent)]


def _exactness(cell: CellResults) -> list[str]:
    record = cell.record
    reasons = dict.fromkeys(record.words(why) for a in record.agents for why in cell.caveats(a))
    if record.drift or reasons:
        return [f"Exactness is not promised here: {record.drift or '; '.join(reasons)}."]
    return []


def _figures(cell: CellResults, claim: Claim) -> str:
    return (
        f"gain of {claim.first} over {claim.second}: {difference(cell.headline.unit, claim.gain)}"
    )


def _against_random(cell: CellResults, claim: Claim) -> str:
    is_users = cell.record.agents[claim.first].role is Role.OTHER
    who, random = (
        f"the agent {claim.first}" if is_users else "the rule",
        cell.record.words("random picks"),
    )
    within = amount_of(cell.headline.unit, claim.margin)
    answer = {
        Finding.BETTER: f"{who} beats {random}",
        Finding.WORSE: f"{who} does worse than {random}",
        Finding.CLOSE: f"{who} is no better than {random}, to within {within}",
        Finding.OPEN: f"it is not yet clear whether {who} beats {random}",
    }[claim.finding]
    return f"{answer[0].upper()}{answer[1:]} ({_figures(cell, claim)})."


def _against_baseline(cell: CellResults, claim: Claim) -> str:
    baseline, agent = claim.first, claim.second
    theirs, ours = (float(np.median(cell.values(a, "duration"))) for a in (baseline, agent))
    parity = f"does as well as {agent}, to within {amount_of(cell.headline.unit, claim.margin)}"
    answer = {
        Finding.BETTER: f"The baseline {baseline} does better than {agent}",
        Finding.CLOSE: f"The baseline {baseline} {parity}",
        Finding.WORSE: f"The baseline {baseline} does worse than {agent}",
        Finding.OPEN: f"It is not yet clear whether the baseline {baseline} {parity}",
    }[claim.finding]
    took = f"Its median run took {time(theirs)}, against {time(ours)}."
    return f"{answer} ({_figures(cell, claim)}). {took}"


def _bottleneck(cell: CellResults, agent: str) -> str:
    spent, words = {part: cell.values(agent, part) for part in _BOTTLENECKS}, cell.record.words
    at_work = np.maximum(sum(spent.values()), 1e-300)  # Without the rest between periods.
    shares = {part: np.clip(seconds / at_work, 0, 1) for part, seconds in spent.items()}
    first, second = sorted(shares, key=lambda part: -shares[part].mean())[:2]
    share = f"{shares[first].mean():.0%} of its time"
    if Metric("share", limit=1).gain(shares[first], shares[second]).interval.lower <= 0:
        return f"In these runs {agent} spent {share} on {words(_BOTTLENECKS[first])}."
    cure = words(_cure(cell, agent, first))
    return (
        f"The bottleneck of {agent} is {words(_BOTTLENECKS[first])} ({share}); {cure} would help."
    )


def _cure(cell: CellResults, agent: str, part: str) -> str:
    record = cell.record.agents[agent]
    has_pool = record.role not in (Role.RANDOM, Role.OTHER)
    if part == "watching":
        return "a longer hold, a smaller pool or a faster stream" if has_pool else "a faster stream"
    if part == "labelling":
        is_idle = has_pool and cell.values(agent, "annotator_use").mean() < 0.5
        return "a longer lag" if is_idle else "quicker labels"
    return "more annotators, or longer shifts" if part == "queueing" else "a quicker model"


def _drift(cell: CellResults, agent: str) -> str:
    outcome, runs = cell.headline, cell.of(agent)
    controls = [run.control for run in runs if run.control is not None]
    calm = np.array([control.outcomes[outcome.name] for control in controls])
    gain = outcome.gain(cell.values(agent, outcome.name), calm)
    seen = float(np.median(cell.values(agent, "observed")))
    usual = float(np.median([control.observed for control in controls]))
    ended, ended_calm = (np.mean([run.finished for run in each]) for each in (runs, controls))
    return (
        f"Drift, against the same rows drawn i.i.d.: {agent}'s {outcome.name} moved by"
        f" {difference(outcome.unit, gain)}; it observed a median of {number(seen)} elements"
        f" against {number(usual)}, and finished {ended:.0%} of runs against {ended_calm:.0%}."
    )
