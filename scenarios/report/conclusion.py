"""A study's one answer: what to use, what that saves, and how sure it is."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from poolstream.agents import Role, Setting
from poolstream.scenarios.report import wording
from poolstream.scenarios.report.phrases import result, shortfall, what_it_is
from poolstream.scenarios.report.verdict import verdict
from poolstream.scenarios.studies import claims
from poolstream.scenarios.studies.claims import Finding
from poolstream.scenarios.studies.random_baseline import random_need
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns, StudyRuns
from poolstream.scenarios.values import counted
from poolstream.sim.run import Ending


class Conclusion(NamedTuple):
    """`agent` in `cell` is recommended, unless it `is_useless`: no better than a constant guess.

    `more_runs` is about how many would settle the verdict. `Report` explains the other fields.
    """

    cell: CellRuns
    agent: str
    is_useless: bool
    recommendation: str
    findings: list[str]
    saving: Sequence[str] = ()
    certainty: Sequence[str] = ()
    outlook: Sequence[str] = ()
    more_runs: int = 0


def conclude(results: StudyRuns) -> Conclusion:
    """Choose a cell and an agent, and say why."""
    cell = claims.best_cell(results)
    against_random = claims.against_random(cell)
    is_too_early = bool(against_random and against_random.more_runs)
    own = _choice(cell, is_too_early=is_too_early)
    fails = shortfall(own)
    findings = verdict(cell, in_full=False)
    if stuck := _why_stuck(own):
        return Conclusion(cell, own.agent, bool(fails), stuck, findings)
    label = cell.record.label
    if results.swept:
        of_cell = " ".join(findings[:-1])  # The last is the bottleneck.
        findings = [_effect(cell, effect) for effect in claims.effects(results)]
        if of_cell:
            findings.append(f"With {label}: {of_cell}")
    needs = [claim.more_runs for claim in claims.claims_of(results)]
    more = max(needs, default=0)
    where = label and f" with {label}"
    who = f"{own.agent} ({what_it_is(own)})"
    if fails:
        text = f"Not recommended: {own.agent}{where} {fails}"
    elif is_too_early:
        text = f"It is too early to choose. So far {who} leads{where}: {result(own)}."
    else:
        verb = "So far, use" if more else "Use"
        text = f"{verb} {who}{where}: {result(own)}.{_reservations(own, cell.main)}"
    return Conclusion(
        cell,
        own.agent,
        is_useless=bool(fails),
        recommendation=text,
        findings=findings,
        saving=[] if fails else _saving(cell, own, results.manifest.effort.currency),
        certainty=[_certainty(cell, needs)],
        outlook=[_outlook(results, more)] if more else [],
        more_runs=more,
    )


def _choice(cell: CellRuns, *, is_too_early: bool) -> AgentRuns:
    """The main agent, unless a baseline is known to do better, or as well and sooner."""
    baselines = claims.of_baselines(cell)
    if is_too_early:
        ahead = [claim for claim in baselines if claim.gain.mean > 0]
    else:
        better = [claim for claim in baselines if claim.finding is Finding.BETTER]
        ahead = [claim for claim in better if claim.gain.mean > claim.margin]
    if ahead:
        return cell.agents[max(ahead, key=lambda claim: claim.gain.mean).first]
    good = [cell.main]
    for claim in baselines:
        if not is_too_early and claim.finding in (Finding.BETTER, Finding.CLOSE):
            good.append(cell.agents[claim.first])
    return min(good, key=lambda own: own.mean("duration"))


def _why_stuck(own: AgentRuns) -> str | None:
    """A run that meets its deadline with some picks made still has a result. Others do not."""
    ends = Counter(
        run.reason
        for run in own.runs
        if run.reason and not (run.reason is Ending.DEADLINE and run.kept)
    )
    if any(run.kept for run in own.runs):
        del ends[Ending.STREAM]
    if 2 * ends.total() <= len(own.runs):
        return None
    [(end, _)] = ends.most_common(1)
    return f"Nothing can be recommended: most runs of {own.agent} reached the {end} with no result."


def _reservations(own: AgentRuns, main: AgentRuns) -> str:
    text = ""
    if own.traits.setting is Setting.POOL:
        text += " It needs storage."
    if own is not main and main.has_guarantee:
        text += (
            f" If you need the pool rule's law, use {main.agent} ({main.claim}): {result(main)}."
        )
    return text


def _certainty(cell: CellRuns, needs: list[int]) -> str:
    runs = counted(cell.replications, "simulated run")
    if not needs:
        return f"This rests on {runs}, and is not a comparison."
    if any(needs):
        return f"This rests on {runs}, and is not yet settled."
    return f"This is settled: each comparison below holds with 95% confidence, from {runs}."


def _saving(cell: CellRuns, own: AgentRuns, currency: str) -> list[str]:
    need = random_need(cell, own)
    kept = sum(run.kept for run in own.runs) / len(own.runs)
    if not need or not kept or own.traits.role is Role.RANDOM:
        return []
    words = cell.record.words
    noun = "pick" if cell.record.common().count_acceptances else "label"
    used = kept if own.has_losses else own.mean("selected")
    text = (
        f"At random it takes {need.bound} {wording.counted_in(words, round(need.labels), noun)}"
        f" to do as well as {own.agent} does with {wording.number(used)}"
    )
    labels = round(need.labels - used)
    if labels <= 0 or need.bound == "at most":
        return [f"{text}, so it saves none."]
    saved = [wording.counted_in(words, labels, noun)]
    money = need.money - own.mean("money")
    if money > 0:
        saved.append(wording.money(money, currency))
    seconds = need.seconds - own.mean("duration")
    if seconds > 0:
        saved.append(wording.time(seconds))
    listed = saved.pop()
    if saved:
        listed = f"{', '.join(saved)} and {listed}"
    if seconds < 0 and need.bound == "about":
        listed += f", but takes {wording.time(-seconds)} longer"
    return [f"{text}. It saves {need.bound} {listed}."]


def _effect(cell: CellRuns, effect: claims.Effect) -> str:
    setting, claim, seconds = effect
    name = cell.headline.name
    unit = cell.headline.unit
    if claim.finding is Finding.BETTER:
        answer = f"{setting} matters for {name}"
    elif claim.finding is Finding.OPEN:
        answer = f"It is not yet clear whether {setting} matters for {name}"
    else:
        answer = f"{setting} moves {name} by under {wording.amount_of(unit, claim.margin)}"
    answer += f" ({claim.first} over {claim.second}: {wording.difference(unit, claim.gain)})."
    quick, *_, slow = sorted(seconds, key=seconds.__getitem__)
    if seconds[slow] <= 1.1 * seconds[quick]:
        return f"{answer} It hardly changes the time."
    return (
        f"{answer} A run takes {wording.time(seconds[quick])} at {quick}, and"
        f" {wording.time(seconds[slow])} at {slow}."
    )


def _outlook(results: StudyRuns, more: int) -> str:
    efforts = [[run.effort for run in cell.runs if run.effort] for cell in results.cells]
    took = ""
    if all(efforts):
        cores = os.cpu_count() or 1
        seconds = more * sum(sum(each) / len(each) for each in efforts) / cores
        took = f" ({counted(round(seconds / 60) or 1, 'minute')} on {counted(cores, 'core')})"
    return f"About {more:,} more runs{took} should settle the verdict; --until-clear makes them."
