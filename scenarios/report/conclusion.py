"""A study's one answer: what to use, what that saves, and how sure it is."""

import os
from typing import NamedTuple

from poolstream.agents.agent import Guarantee, Role, Setting
from poolstream.scenarios.report.tables import what_it_is
from poolstream.scenarios.report.verdict import verdict
from poolstream.scenarios.report.wording import amount_of, difference, money, number, time, value_of
from poolstream.scenarios.report.yardsticks import score_name, shortfall
from poolstream.scenarios.studies.claims import (
    Effect,
    Finding,
    against_random,
    best_cell,
    claims_of,
    effects,
    of_baselines,
)
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.results import CellResults, Results
from poolstream.scenarios.values import counted
from poolstream.sim.run import Ending


class Conclusion(NamedTuple):
    """`agent` in `cell` is recommended, unless it `is_useless`: no better than a constant guess.

    `outlook` says what an open verdict still needs.
    """

    cell: CellResults
    agent: str
    recommendation: str
    saving: list[str]
    findings: list[str]
    certainty: str
    more_runs: int
    outlook: list[str]
    is_useless: bool


def conclude(results: Results) -> Conclusion:
    cell, claims = best_cell(results), claims_of(results)
    agent, more = _choice(cell), max((claim.more_runs for claim in claims), default=0)
    runs = counted(cell.replications, "simulated run")
    certainty = f"This is settled: each comparison below holds with 95% confidence, from {runs}."
    if more or not claims:
        certainty = f"This rests on {runs}, and is not {'yet settled' if more else 'a comparison'}."
    fails = shortfall(cell.record.data, cell.headline, cell.of(agent))
    if stuck := _why_stuck(cell, agent):
        return Conclusion(
            cell, agent, stuck, [], verdict(cell, in_full=False), "", 0, [], bool(fails)
        )
    findings = [_effect(cell, effect) for effect in effects(results)]
    if results.swept:
        *own, _ = verdict(cell, in_full=False)
        findings += [f"With {cell.label}: {' '.join(own)}"] if own else []
    else:
        findings = verdict(cell, in_full=False)
    if fails:
        where = f" with {cell.label}" if cell.label else ""
        recommendation = f"Not recommended: {agent}{where} {fails}"
    else:
        recommendation = _recommendation(cell, agent, is_open=bool(more))
    return Conclusion(
        cell=cell,
        agent=agent,
        recommendation=recommendation,
        saving=[] if fails else _saving(cell, agent),
        findings=findings,
        certainty=certainty,
        more_runs=more,
        outlook=[_outlook(results, more)] if more else [],
        is_useless=bool(fails),
    )


def _choice(cell: CellResults) -> str:
    """The main agent, unless a baseline is known to do better, or as well and sooner."""

    def took(agent: str) -> float:
        return float(cell.values(agent, "duration").mean())

    claims = of_baselines(cell)
    if _is_too_early(cell):
        leader = max(claims, key=lambda claim: claim.gain.mean, default=None)
        return leader.first if leader and leader.gain.mean > 0 else cell.main_agent
    better = [c for c in claims if c.finding is Finding.BETTER and c.gain.mean > c.margin]
    if better:
        return max(better, key=lambda claim: claim.gain.mean).first
    close = (c.first for c in claims if c.finding in (Finding.BETTER, Finding.CLOSE))
    return min([cell.main_agent, *close], key=took)


def _why_stuck(cell: CellResults, agent: str) -> str | None:
    """A run that meets its deadline with some picks made still has a result. Others do not."""
    runs = cell.of(agent)
    ends = [r.reason for r in runs if r.reason and (r.reason is not Ending.DEADLINE or not r.kept)]
    ends = [end for end in ends if end is not Ending.STREAM or not any(run.kept for run in runs)]
    if 2 * len(ends) <= len(runs):
        return None
    end = max(dict.fromkeys(ends), key=ends.count)
    return f"Nothing can be recommended: most runs of {agent} reached the {end} with no result."


def _is_too_early(cell: CellResults) -> bool:
    claim = against_random(cell)
    return claim is not None and not claim.is_settled


def _recommendation(cell: CellResults, agent: str, *, is_open: bool) -> str:
    record, outcome, main = cell.record, cell.headline, cell.main_agent

    def result(name: str) -> str:
        mean = value_of(outcome.unit, cell.values(name, outcome.name).mean())
        took = time(cell.values(name, "duration").mean())
        return f"{score_name(record.data, outcome)} {mean} in {took}"

    what = record.words(what_it_is(agent, record.agents[agent].role))
    where = f" with {cell.label}" if cell.label else ""
    if _is_too_early(cell):
        return f"It is too early to choose. So far {agent} ({what}) leads{where}: {result(agent)}."
    text = f"{'So far, use' if is_open else 'Use'} {agent} ({what}){where}: {result(agent)}."
    if record.agents[agent].setting is Setting.POOL:
        text += " It needs storage."
    if agent != main and cell.guarantee(main) is not Guarantee.NONE:
        text += (
            f" If you need the pool rule's law, use {main} ({cell.claim(main)}): {result(main)}."
        )
    return text


def _saving(cell: CellResults, agent: str) -> list[str]:
    need, words = random_need(cell, agent), cell.record.words
    if need is None or cell.record.agents[agent].role is Role.RANDOM:
        return []
    if not any(run.kept for run in cell.of(agent)):
        return []
    noun = "pick" if cell.record.common().count_acceptances else "label"
    own = cell.values(agent, "selected").mean()
    if cell.summaries[agent].lost.keys() - {"departed"}:
        own = sum(run.kept for run in cell.of(agent)) / cell.replications
    needs = words(f"At random it takes {need.bound} {counted(round(need.labels), noun)}")
    text = f"{needs} to do as well as {agent} does with {number(own)}"
    if round(need.labels - own) <= 0 or need.bound == "at most":
        return [f"{text}, so it saves none."]
    spent, took = (cell.values(agent, cost).mean() for cost in ("money", "duration"))
    saved = [words(counted(round(need.labels - own), noun))]
    if need.money > spent:
        saved.append(money(need.money - spent, cell.asked.currency))
    if need.seconds > took:
        saved.append(time(need.seconds - took))
    listed = " and ".join(filter(None, [", ".join(saved[:-1]), saved[-1]]))
    is_slower = need.seconds < took and need.bound == "about"
    slower = f", but takes {time(took - need.seconds)} longer" if is_slower else ""
    return [f"{text}. It saves {need.bound} {listed}{slower}."]


def _effect(cell: CellResults, effect: Effect) -> str:
    setting, claim, seconds = effect
    name, unit = cell.headline.name, cell.headline.unit
    figures = f"{claim.first} over {claim.second}: {difference(unit, claim.gain)}"
    answer = f"It is not yet clear whether {setting} matters for {name}"
    if claim.finding is Finding.BETTER:
        answer = f"{setting} matters for {name}"
    elif claim.finding is not Finding.OPEN:
        answer = f"{setting} moves {name} by under {amount_of(unit, claim.margin)}"
    quick, *_, slow = sorted(seconds, key=seconds.__getitem__)
    if seconds[slow] <= 1.1 * seconds[quick]:
        return f"{answer} ({figures}). It hardly changes the time."
    took = f"{time(seconds[quick])} at {quick}, and {time(seconds[slow])} at {slow}"
    return f"{answer} ({figures}). A run takes {took}."


def _outlook(results: Results, more: int) -> str:
    efforts = [[run.effort for run in cell.runs if run.effort] for cell in results.cells]
    cores, took = os.cpu_count() or 1, ""
    if all(efforts):
        seconds = more * sum(sum(each) / len(each) for each in efforts) / cores
        took = f" ({counted(max(round(seconds / 60), 1), 'minute')} on {counted(cores, 'core')})"
    return f"About {more:,} more runs{took} should settle the verdict; --until-clear makes them."
