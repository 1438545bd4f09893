"""A study's one answer: what to use, why, what the alternatives offer, and how sure it is."""

import math
import os
from collections.abc import Iterator

import numpy as np

from poolstream.agents import Notes
from poolstream.scenarios.report import findings, periods, phrases
from poolstream.scenarios.report.wording import counted_in, listed
from poolstream.scenarios.studies.ranking import FEWEST_RUNS, Ranking, is_notable
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.scenarios.studies.sweep import Effect, Sweep
from poolstream.scenarios.values import counted

_MOST_CELLS = 3
_CHANGES = {"duration": "a run takes", "money": "it costs", "service_level": "the service level is"}


def conclude(sweep: Sweep) -> list[str]:
    """Give the recommendation, and then the reasons for it and what qualifies it."""
    ranking = sweep.ranking
    choice = ranking.choice
    levels = phrases.with_levels(ranking.levels[choice])
    who = f"{choice.agent} ({phrases.what_it_is(choice)}){levels}"
    if choice.stuck_at:
        text = f"most runs of {who} reached the {choice.stuck_at} with no result."
        return [f"Nothing can be recommended: {text}", *_remarks(sweep)]
    opening = f"Use {who}:"
    if sweep.more_runs and len(choice.runs) < FEWEST_RUNS:
        opening = f"It is too early to choose. So far, {who} has"
    elif sweep.more_runs:
        opening = f"So far, use {who}:"
    result = phrases.result(choice, with_ratio=not sweep.ratio_varies(choice))
    recommendation = f"{opening} {result}{_saving(sweep)}"
    if choice.is_useless:
        recommendation = f"Not recommended: {who} {phrases.shortfall(choice)}"
    return [
        recommendation,
        *(line for setting in sweep.settings for line in _effects(sweep, setting)),
        *_other_cells(sweep),
        *findings.rivals(ranking),
        *findings.against_random(ranking),
        *periods.sentences(choice),
        *findings.trades(ranking),
        *_remarks(sweep),
        _certainty(sweep),
    ]


def _effects(sweep: Sweep, setting: str) -> Iterator[str]:
    """After the first agent, one is named only if the setting changes something more for it."""
    ranking = sweep.ranking
    if not sweep.takers(setting):
        yield f"{setting} changes nothing in any run."
    told: set[str] = set()
    gain_told = -math.inf
    for effect in sweep.effects(setting):
        changes = _changes(ranking, effect)
        news = {"anything", *changes}
        found = effect.difference
        gains_more = effect.matters and found.interval.lower > gain_told
        if gains_more:
            gain_told = found.interval.upper
        if gains_more or news - told:
            costs = "; ".join(changes.values())
            if costs and len(sweep.settings) > 1:
                costs += ", averaged over other settings"
            text = f"For {effect.agent}, {setting} {_on_outcome(sweep, effect)}."
            yield f"{text} {costs[0].upper()}{costs[1:]}." if costs else text
        told |= news


def _other_cells(sweep: Sweep) -> Iterator[str]:
    """A swept setting may be the world's and not the user's, so say where the choice loses."""
    if len(sweep.cells) == 1:
        return
    chosen = sweep.ranking.choice.agent
    better = []
    for cell in sweep.cells:
        if chosen in cell.agents:
            own = Ranking(list(cell.agents.values()))
            if own.between(cell.agents[chosen], own.choice).falls_short:
                better.append(own.choice.agent + phrases.with_levels(cell.levels))
    if len(better) > _MOST_CELLS:
        better[_MOST_CELLS:] = [f"and others in {len(better) - _MOST_CELLS} more cells"]
    if better:
        yield f"Under other settings, {chosen} loses to another agent. Use {'; '.join(better)}."


def _on_outcome(sweep: Sweep, effect: Effect) -> str:
    ranking = sweep.ranking
    outcome = ranking.outcome.name
    found = effect.difference
    exception = sweep.exception(effect)
    if found.is_none and not exception:
        return f"leaves {outcome} the same in every run"
    text = f"shows no clear effect on {outcome}"
    if found.gains_little:
        text = f"moves {outcome} by under {findings.margin(ranking)}"
    elif found.runs < FEWEST_RUNS:
        text = f"has too few runs to judge by {outcome}"
    elif found.is_ahead:
        text = f"matters for {outcome}"
    text += _gain_of(ranking, effect)
    if exception:
        others, hidden = exception
        how = "works the other way" if effect.matters else "matters"
        text += f" on average, but {how}{phrases.with_levels(others)}{_gain_of(ranking, hidden)}"
    return text


def _gain_of(ranking: Ranking, effect: Effect) -> str:
    return f" ({effect.best} over {effect.worst}: {findings.gain(ranking, effect.difference)})"


def _changes(ranking: Ranking, effect: Effect) -> dict[str, str]:
    """A clause for each cost that the setting changes notably, with its least and its most."""
    changes = {}
    for cost, means in effect.means.items():
        if cost in ranking.concerns and is_notable(cost, means.values()):
            low, *_, high = sorted(means, key=means.__getitem__)
            ends = [
                f"{phrases.amount(ranking.choice, cost, mean)} at {level}"
                for level, mean in means.items()
                if level in (low, high)
            ]
            changes[cost] = f"{_CHANGES[cost]} {listed(ends)}"
    return changes


def _saving(sweep: Sweep) -> str:
    own = sweep.ranking.choice
    need = sweep.saving(own)
    if not need:
        return ""
    noun = "pick" if own.record.settings.get("count_acceptances") else "label"
    labels = counted_in(own.record.words, round(need.labels - need.used), noun)
    if noun == "label" and own.has_losses:
        labels += " with an answer"
    lower, upper = (end - need.used for end in need.interval)
    ends = f"{lower:,.0f} to {upper:,.0f}" if upper < math.inf else f"at least {lower:,.0f}"
    saved = [f"{labels} (95% interval: {ends})"]
    lost = []
    for cost, random in {"money": need.money, "duration": need.seconds}.items():
        gap = random - own.mean(cost)
        if gap > 0:
            saved.append(phrases.amount(own, cost, gap))
        elif gap < 0 and need.bound == "about":
            lost.append(phrases.amount(own, cost, -gap))
    text = f"{need.bound} {listed(saved)}"
    if lost:
        text += f", but takes {listed(lost)} more"
    return own.say(" Against random {picks} that do as well, it saves {text}.", text=text)


def _remarks(sweep: Sweep) -> Iterator[str]:
    """What qualifies the figures, and what else is worth knowing of the choice."""
    ranking = sweep.ranking
    choice = ranking.choice
    agents = choice.cell.agents
    yield from phrases.not_exact(list(agents.values()))
    horizons = dict.fromkeys(cell.record.settings.get("horizon") for cell in sweep.cells)
    if len(horizons) > 1 and sweep.values.keys().isdisjoint({"horizon", "variant"}):
        sizes = listed([f"{size:,}" if size else "none" for size in horizons])
        yield f"Take care: the cells' horizons differ too, at {sizes}. Give --horizon to fix one."
    leader = ranking.options[0]
    if leader.stuck_at and not choice.stuck_at:
        who = leader.agent + phrases.with_levels(ranking.levels[leader])
        yield f"{who} leads, but most of its runs reached the {leader.stuck_at} with no result."
    if Notes.WENT_BEYOND in leader.notes:
        yield leader.say("{who} leads, but with more {picks} than the budget.", who=leader.agent)
    yield from findings.fewer_picks(ranking)
    exact = ranking.alternatives.get("exactness", choice)
    for own in agents.values():
        has_remedy = own.reasons and own.agent in own.record.largest_pools
        if own.is_limited and (has_remedy or own.agent == exact.agent):
            yield phrases.cut_short(own)
    if choice.runs[0].control:
        told = dict.fromkeys([*choice.cell.pools, agents[choice.record.main_agent]])
        effects = "; ".join(_drift(ranking, own) for own in told)
        yield f"Against the same rows in random order, {effects}."
    if items := phrases.most_picked(choice):
        shares = ", ".join(f"{item} ({share:.0%})" for item, share in items.items())
        template = "The {elements} that {who} picked most often, by share of runs: {shares}."
        yield choice.say(template, who=choice.agent, shares=shares)
    if not sweep.settings and "duration" in ranking.costs and choice.mean("duration"):
        yield phrases.bottleneck(choice)
    yield from phrases.about_the_data(choice)


def _drift(ranking: Ranking, own: AgentRuns) -> str:
    name = own.headline.name
    controls = [run.control for run in own.runs if run.control]
    steady = np.array([run.outcomes[name] for run in controls])
    gain = findings.gain(ranking, ranking.difference(own.values(), steady, own.confidence))
    text = f"{own.agent}'s {name} shows {gain}"
    seen = np.median(own.values("observed"))
    seen_iid = np.median([run.observed for run in controls])
    if is_notable("observed", [seen, seen_iid]):
        text += f", and it observes a median of {seen:,.0f} against {seen_iid:,.0f}"
    return text


def _certainty(sweep: Sweep) -> str:
    ranking = sweep.ranking
    runs = counted(len(ranking.choice.runs), "run")
    if len(ranking.contenders) == 1 and not (sweep.settings or ranking.against_random):
        return f"This rests on {runs}. No other agent was in the running."
    more = sweep.more_runs
    if not more:
        return f"This is settled, by {runs}."
    took = ""
    if seconds := sum(run.effort or 0 for cell in sweep.cells for run in cell.runs):
        cores = os.cpu_count() or 1
        minutes = round(more * seconds / len(ranking.choice.runs) / cores / 60)
        length = counted(minutes, "minute") if minutes else "under a minute"
        took = f" ({length} on {counted(cores, 'core')})"
    return f"About {more:,} more runs{took} should settle the verdict; --until-clear makes them."
