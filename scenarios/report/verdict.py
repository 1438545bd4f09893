"""A study's one answer: what to use, why, what the alternatives offer, and how sure it is."""

import os
from collections import Counter

import numpy as np

from poolstream.agents import Role, Setting
from poolstream.scenarios.report import findings, phrases, wording
from poolstream.scenarios.report.record import Conclusion
from poolstream.scenarios.studies.ranking import FEWEST_RUNS, Ranking
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.scenarios.studies.sweep import Effect, Sweep
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import Metric

_MOST_ITEMS = 5
_NEEDS = {Setting.POOL: " It needs storage.", Setting.PRECOGNITIVE: " It needs foresight."}
_BOTTLENECKS = {
    "watching": "waiting for {elements}",
    "queueing": "the queue for {annotators}",
    "labelling": "waiting for {labels}",
    "thinking": "its own thinking",
}
_CHANGES = {
    "duration": "a run takes",
    "money": "it costs",
    "wait": "the mean wait is",
    "service_level": "the service level is",
}


def conclude(sweep: Sweep, *, in_full: bool = False) -> Conclusion:
    """Give the verdict. `in_full`, it has every agent's effects, limits and drift."""
    ranking = sweep.ranking
    choice = ranking.choice
    who = findings.name(ranking, choice)
    remarks = _remarks(sweep, in_full=in_full)
    if choice.stuck_at:
        text = f"most runs of {who} reached the {choice.stuck_at} with no result."
        return Conclusion(f"Nothing can be recommended: {text}", remarks=remarks)
    lines = [line for name in sweep.settings for line in _effects(sweep, name, in_full=in_full)]
    lines += findings.rivals(ranking) + findings.against_random(ranking)
    levels = phrases.with_levels(ranking.levels[choice])
    who = f"{choice.agent} ({phrases.what_it_is(choice)}){levels}"
    result = phrases.result(choice) + "." + _NEEDS.get(choice.traits.setting, "")
    if choice.is_useless:
        text = f"Not recommended: {who} {phrases.shortfall(choice)}"
    elif sweep.more_runs and len(choice.runs) < FEWEST_RUNS:
        text = f"It is too early to choose. So far, {who} has {result}"
    elif sweep.more_runs:
        text = f"So far, use {who}: {result}"
    else:
        text = f"Use {who}: {result}"
    trades = findings.dearer(ranking) + findings.trades(ranking)
    return Conclusion(text, lines, _saving(sweep), trades, remarks, [_certainty(sweep)])


def _effects(sweep: Sweep, setting: str, *, in_full: bool) -> list[str]:
    """In brief, an agent is named only if the setting changes something new for it."""
    if not sweep.takers(setting):
        return [f"{setting} changes nothing in any run."]
    lines: list[str] = []
    told: set[str] = set()
    for effect in sweep.effects(setting):
        changes = _changes(sweep.ranking, effect)
        news = set(changes)
        if effect.difference.is_ahead and not effect.difference.gains_little:
            news.add("outcome")
        if in_full or not lines or news - told:
            text = _effect_on_outcome(sweep.ranking, effect, is_first=not lines)
            costs = "; ".join(changes.values())
            if "duration" not in changes and "duration" in sweep.ranking.costs:
                costs = "; ".join(["it hardly changes the time", *changes.values()])
            lines.append(f"{text} {costs[:1].upper()}{costs[1:]}." if costs else text)
        told |= news
    return lines


def _effect_on_outcome(ranking: Ranking, effect: Effect, *, is_first: bool) -> str:
    setting, agent, best, worst, found, _ = effect
    outcome = ranking.outcome
    currency = ranking.choice.asked.currency
    if found.is_none:
        return f"For {agent}, {setting} leaves {outcome.name} the same in every run."
    if found.gains_little:
        margin = wording.amount_of(outcome.unit, found.margin, currency)
        text = f"{setting} moves {outcome.name} by under {margin}"
    elif found.is_ahead:
        text = f"{setting} matters for {outcome.name}"
    elif is_first:
        text = f"it is not yet clear whether {setting} matters for {outcome.name}"
    else:
        text = f"{setting} shows no clear effect on {outcome.name}"
    gain = wording.difference(outcome.unit, found.gain, currency)
    return f"For {agent}, {text} ({best} over {worst}: {gain})."


def _changes(ranking: Ranking, effect: Effect) -> dict[str, str]:
    """A clause for each cost that the setting changes notably."""
    choice = ranking.choice
    changes = {}
    for cost, means in effect.means.items():
        low, *_, high = sorted(means, key=means.__getitem__)
        is_moot = cost == "duration" and cost not in ranking.costs
        if findings.is_notable(cost, means[low], means[high]) and not is_moot:
            unit = choice.metrics.get(cost, Metric(cost)).unit
            ends = [
                f"{wording.value_of(unit, means[level], choice.asked.currency)} at {level}"
                for level in means
                if level in (low, high)
            ]
            changes[cost] = f"{_CHANGES[cost]} {' and '.join(ends)}"
    if len(changes) > 1:  # The table has the waits, which mostly tell the same story.
        changes.pop("wait", None)
    return changes


def _saving(sweep: Sweep) -> list[str]:
    ranking = sweep.ranking
    own = ranking.choice
    need = findings.saving(sweep, own)
    if not need:
        return []
    noun = "pick" if own.record.settings.get("count_acceptances") else "label"
    labels = wording.counted_in(own.record.words, round(need.labels - need.used), noun)
    lower, upper = (end - need.used for end in need.interval)
    ends = f"{lower:,.0f} to {upper:,.0f}" if np.isfinite(upper) else f"at least {lower:,.0f}"
    saved = [f"{labels} (95% interval: {ends})"]
    money = need.money - own.mean("money")
    if money > 0:
        saved.append(wording.money(money, own.asked.currency))
    seconds = need.seconds - own.mean("duration") if "duration" in ranking.costs else 0
    if seconds > 0:
        saved.append(wording.time(seconds))
    text = wording.listed(saved)
    losses = []
    if seconds < 0:
        losses.append(f"takes {wording.time(-seconds)} longer")
    if money < 0:
        losses.append(f"costs {wording.money(-money, own.asked.currency)} more")
    if losses and need.bound == "about":
        text += f", but {wording.listed(losses)}"
    template = "Against the random {picks} that would match it, {who} saves {bound} {text}."
    return [own.record.words.format(template, who=own.agent, bound=need.bound, text=text)]


def _remarks(sweep: Sweep, *, in_full: bool) -> list[str]:
    """What qualifies the figures, and what else is worth knowing of the choice."""
    choice = sweep.ranking.choice
    agents = list(sweep.cell_of[choice].agents.values())
    lines = phrases.trained_model(choice) + phrases.not_exact(agents)
    exact = findings.alternatives(sweep.ranking).get("exactness", choice)
    for own in agents:
        has_remedy = own.reasons and own.agent in own.record.largest_pools
        if own.is_limited and (in_full or has_remedy or own.agent in (choice.agent, exact.agent)):
            lines.append(phrases.cut_short(own))
    if choice.runs[0].control:
        lines += [_drift(sweep.ranking, own) for own in (agents if in_full else [choice])]
    if items := most_picked(choice):
        shares = ", ".join(f"{item} ({share:.0%})" for item, share in items.items())
        template = "The {elements} that {who} picked most often, by share of runs: {shares}."
        lines.append(choice.record.words.format(template, who=choice.agent, shares=shares))
    if not sweep.settings and "duration" in sweep.ranking.costs and choice.mean("duration"):
        lines.append(_bottleneck(choice))
    return lines + phrases.small_table(choice)


def most_picked(own: AgentRuns) -> dict[str, float]:
    """Return the items that an agent picked most often, each with its share of the runs."""
    counts = Counter(item for run in own.runs for item in dict.fromkeys(run.items))
    return {item: count / len(own.runs) for item, count in counts.most_common(_MOST_ITEMS)}


def _certainty(sweep: Sweep) -> str:
    runs = counted(len(sweep.ranking.choice.runs), "run")
    if len(sweep.ranking.contenders) == 1 and not (sweep.settings or sweep.ranking.against_random):
        return f"This rests on {runs}. No other agent was in the running."
    more = sweep.more_runs
    if not more:
        return f"This is settled, by {runs}."
    efforts = [[run.effort for run in cell.runs if run.effort] for cell in sweep.cells]
    took = ""
    if all(efforts):
        cores = os.cpu_count() or 1
        seconds = more * sum(sum(each) / len(each) for each in efforts) / cores
        took = f" ({counted(round(seconds / 60) or 1, 'minute')} on {counted(cores, 'core')})"
    return f"About {more:,} more runs{took} should settle the verdict; --until-clear makes them."


def _bottleneck(own: AgentRuns) -> str:
    spent = {part: own.values(part) for part in _BOTTLENECKS}
    at_work = np.maximum(sum(spent.values()), 1e-300)
    shares = {part: np.clip(spent[part] / at_work, 0, 1) for part in spent}
    first, second, *_ = sorted(shares, key=lambda part: -shares[part].mean())
    share = f"{shares[first].mean():.0%} of its time"
    what = own.record.words.format(_BOTTLENECKS[first])
    lead = own.confidence.of_mean(shares[first] - shares[second])
    if len(own.runs) < FEWEST_RUNS or lead.lower <= 0:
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


def _drift(ranking: Ranking, own: AgentRuns) -> str:
    outcome = own.headline
    controls = [run.control for run in own.runs if run.control]
    steady = np.array([run.outcomes[outcome.name] for run in controls])
    gain = ranking.difference(own.values(), steady, own.confidence).gain
    seen = wording.number(float(np.median(own.values("observed"))))
    seen_iid = wording.number(float(np.median([run.observed for run in controls])))
    finished = np.mean([run.finished for run in own.runs])
    finished_iid = np.mean([run.finished for run in controls])
    return (
        f"Drift, against the same rows drawn i.i.d.: {own.agent}'s {outcome.name} shows"
        f" {wording.difference(outcome.unit, gain, own.asked.currency)}; it observed a median of"
        f" {seen} against {seen_iid}, and finished {finished:.0%} of runs against"
        f" {finished_iid:.0%}."
    )
