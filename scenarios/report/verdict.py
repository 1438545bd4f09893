"""What one cell's paired runs show, in plain words. Each claim rests on an anytime interval."""

import numpy as np

from poolstream.agents import Role
from poolstream.scenarios.report.phrases import cut_short, not_exact, trained_model
from poolstream.scenarios.report.wording import amount_of, difference, number, time
from poolstream.scenarios.studies.claims import Claim, Finding, against_random, of_baselines
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns
from poolstream.sim.study.summary import Metric

_BOTTLENECKS = {
    "watching": "waiting for {elements}",
    "queueing": "the queue for {annotators}",
    "labelling": "waiting for {labels}",
    "thinking": "its own thinking",
}
_AGAINST_RANDOM = {
    Finding.BETTER: "The {who} beats random {picks}",
    Finding.WORSE: "The {who} does worse than random {picks}",
    Finding.CLOSE: "The {who} is no better than random {picks}, to within {margin}",
    Finding.OPEN: "It is not yet clear whether the {who} beats random {picks}",
}
_AGAINST_MAIN = {
    Finding.BETTER: "The {who} does better than {main}",
    Finding.WORSE: "The {who} does worse than {main}",
    Finding.CLOSE: "The {who} does as well as {main}, to within {margin}",
    Finding.OPEN: (
        "It is not yet clear whether the {who} does as well as {main}, to within {margin}"
    ),
}


def verdict(cell: CellRuns, *, in_full: bool = True) -> list[str]:
    """List a cell's findings. In brief, limits and drift are given for the main agent alone."""
    agents = list(cell.agents.values())
    lines = trained_model(cell.main) + not_exact(agents)
    if not in_full:
        agents = [cell.main]
    lines += [cut_short(own) for own in agents if own.is_limited]
    if cell.runs[0].control:
        lines += map(_drift, agents)
    claim = against_random(cell)
    if claim:
        is_users = cell.agents[claim.first].traits.role is Role.OTHER
        who = f"agent {claim.first}" if is_users else "rule"
        lines.append(_answer(cell, claim, _AGAINST_RANDOM, who))
    for parity in of_baselines(cell):
        baseline = cell.agents[parity.first]
        is_said = claim and baseline.traits.role is Role.RANDOM
        if is_said and parity.finding in (Finding.WORSE, Finding.OPEN):
            continue
        answer = _answer(cell, parity, _AGAINST_MAIN, f"baseline {parity.first}")
        theirs = time(_median(baseline, "duration"))
        ours = time(_median(cell.main, "duration"))
        lines.append(f"{answer} Its median run took {theirs}, against {ours}.")
    lines.append(_bottleneck(cell.main))
    return lines


def _median(own: AgentRuns, name: str) -> float:
    return float(np.median(own.values(name)))


def _answer(cell: CellRuns, claim: Claim, templates: dict[Finding, str], who: str) -> str:
    unit = cell.headline.unit
    answer = cell.record.words.format(
        templates[claim.finding], who=who, main=claim.second, margin=amount_of(unit, claim.margin)
    )
    return f"{answer} (gain of {claim.first} over {claim.second}: {difference(unit, claim.gain)})."


def _bottleneck(own: AgentRuns) -> str:
    spent = {part: own.values(part) for part in _BOTTLENECKS}
    at_work = np.maximum(sum(spent.values()), 1e-300)  # Without the rest between periods.
    shares = {part: np.clip(spent[part] / at_work, 0, 1) for part in spent}
    first, second, *_ = sorted(shares, key=lambda part: -shares[part].mean())
    share = f"{shares[first].mean():.0%} of its time"
    what = own.record.words.format(_BOTTLENECKS[first])
    if Metric("share", limit=1).gain(shares[first], shares[second]).interval.lower <= 0:
        return f"In these runs {own.agent} spent {share} on {what}."
    cure = own.record.words.format(_cure(own, first))
    return f"The bottleneck of {own.agent} is {what} ({share}); {cure} would help."


def _cure(own: AgentRuns, part: str) -> str:
    has_pool = own.traits.role not in (Role.RANDOM, Role.OTHER)
    match part:
        case "watching" if has_pool:
            return "a longer hold, a smaller pool or a faster stream"
        case "watching":
            return "a faster stream"
        case "labelling" if has_pool and own.mean("annotator_use") < 0.5:
            return "a longer lag"
        case "labelling":
            return "quicker {labels}"
        case "queueing":
            return "more {annotators}, or longer shifts"
    return "a quicker model"


def _drift(own: AgentRuns) -> str:
    outcome = own.headline
    controls = [run.control for run in own.runs if run.control]
    gain = outcome.gain(own.values(), np.array([run.outcomes[outcome.name] for run in controls]))
    seen = number(_median(own, "observed"))
    seen_iid = number(float(np.median([run.observed for run in controls])))
    finished = np.mean([run.finished for run in own.runs])
    finished_iid = np.mean([run.finished for run in controls])
    return (
        f"Drift, against the same rows drawn i.i.d.: {own.agent}'s {outcome.name} moved by"
        f" {difference(outcome.unit, gain)}; it observed a median of {seen} elements against"
        f" {seen_iid}, and finished {finished:.0%} of runs against {finished_iid:.0%}."
    )
