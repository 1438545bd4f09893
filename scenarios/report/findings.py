"""A ranking in plain words, for studies and plans alike. Every claim rests on an interval."""

from collections.abc import Collection, Iterator

from poolstream.scenarios.report import phrases
from poolstream.scenarios.report.wording import digits_for, listed
from poolstream.scenarios.studies.ranking import FEWEST_RUNS, Difference, Ranking, is_notable
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.scenarios.values import counted
from poolstream.sim.study.summary import Unit

_MANY_MORE = 1.1
"""A stream agent with so many times a pool's elements, or picks, has an advantage over it."""

_UNCLEAR = "After {runs} it is not yet clear whether {who} "
_VERBS = {"duration": "takes", "money": "costs", "service_level": "has a service level of"}
_CONDITIONS = {
    "storage": "With storage",
    "foresight": "With foresight",
    "exactness": "For exactness",
}


def rivals(ranking: Ranking, told: Collection[AgentRuns] = ()) -> Iterator[str]:
    """Set the choice against the best other, the best that costs less, and what is most in doubt.

    Those `told` are set against the choice elsewhere.
    """
    best = ranking.contenders[0]
    choice = ranking.choice
    others = [own for own in ranking.contenders if own is not choice]
    if not choice.is_random:  # Random picks get a sentence of their own.
        others = [own for own in others if not own.is_random]
    pairs = [(own, best) for own in ranking.passed_over if own in others][:1]
    if others and (choice is not best or not pairs):
        pairs.insert(0, (choice, others[0]))
    if ranking.doubts and not ranking.doubts.keys() & pairs:
        pairs.append(max(ranking.doubts, key=ranking.doubts.__getitem__))
    for first, second in pairs:
        found = ranking.between(first, second)
        template = _UNCLEAR + "comes within {margin} of {other}"
        if found.is_ahead:
            template = "{who} does better than {other}"
        elif found.loses_little:
            template = "{who} does as well as {other}, to within {margin}"
        elif found.falls_short:
            template = "{who} does worse than {other}"
        elif found.is_none:
            template = "{who} is level with {other}, but {runs} could miss a rare difference"
        elif found.runs >= FEWEST_RUNS and found.interval.lower > -found.margin:
            template = "{who} seems within {margin} of {other}, but {runs} could miss a rare loss"
        if {first, second} not in [{choice, own} for own in told]:
            # "As well" is about the outcome, and must not be read as about the service too.
            costs = _costs(first, second, ranking.concerns if found.loses_little else ranking.costs)
            claim = _claim(ranking, template, first, second) + costs
            yield claim + (_looks_away(second, first) if found.is_ahead else "")


def against_random(ranking: Ranking) -> list[str]:
    """Say whether choosing beats random picks, if the line-up has both."""
    if not ranking.against_random:
        return []
    found = ranking.between(*ranking.against_random)
    template = _UNCLEAR + "beats random {picks}"
    if found.runs < FEWEST_RUNS:
        template = "There are too few runs to judge {who} against random {picks}"
    elif found.is_ahead:
        template = "{who} beats random {picks}"
    elif found.is_behind:
        template = "{who} does worse than random {picks}"
    elif found.gains_little:
        template = "{who} is no better than random {picks}, to within {margin}"
    claim = _claim(ranking, template, *ranking.against_random)
    if ranking.choice.record.settings.get("replay"):
        claim += " In a replay those are the earliest rows, and no fair sample."
    return [claim]


def fewer_picks(ranking: Ranking) -> list[str]:
    """Say why an option that leads with fewer picks is not chosen, or warn if one is."""
    choice = ranking.choice
    fullest = max(choice.company, key=lambda own: own.kept)
    may_mislead = any(choice.cuts) or ranking.short
    if may_mislead and fullest.kept and 2 * choice.kept <= fullest.kept:
        text = (
            f"Take care: a limit left {{who}} with {choice.kept:,.1f} {{picks}} against"
            f" {fullest.kept:,.1f} for {{other}}. If having fewer improves the outcome, that may be"
            " why it is chosen."
        )
        return [choice.say(text, who=choice.agent, other=fullest.agent)]
    if all(choice.cuts) and 2 * choice.kept <= choice.whole_budget:
        made = f"{choice.kept:,.1f} of {choice.whole_budget:,} {{picks}}"
        text = f"Take care: every run of {{who}} was cut short, with {made} on average."
        return [choice.say(text, who=choice.agent)]
    if choice.has_losses and 10 * choice.kept <= choice.whole_budget:
        made = f"{choice.kept:,.1f} of {choice.whole_budget:,} {{picks}}"
        text = f"Take care: {{who}} got an answer to only {made} on average."
        return [choice.say(text, who=choice.agent)]
    leaders = [own for own in ranking.short if own.merit > choice.merit]
    if not leaders:
        return []
    leader = leaders[0]
    text = (
        f"{{who}} has a better {{outcome}}, but with {leader.kept:,.1f} {{picks}} against"
        f" {choice.kept:,.1f}. Each {{pick}} makes that worse, so it is not in the running."
    )
    text = choice.say(text, who=_name(ranking, leader, choice), outcome=ranking.outcome.name)
    alike = sorted({own.agent for own in leaders} - {leader.agent, choice.agent})
    return [f"{text} The same goes for {listed(alike)}." if alike else text]


def trades(ranking: Ranking, *, advises: bool = True) -> list[str]:
    """Say what storage, foresight and exactness would each gain or cost.

    A plan has chosen its own pools, and so `advises` no others.
    """
    lines = []
    for kind, own in ranking.alternatives.items():
        lines.append(trade(ranking, _CONDITIONS[kind], own))
        if kind == "foresight" and not own.has_guarantee:
            lines[-1] += _lead_over_runner_up(ranking, own)
        found = ranking.between(own, ranking.choice)
        may_lose = found.is_behind or found.mean < -found.margin or any(own.cuts)
        if kind == "foresight" and found.is_behind:
            lines[-1] += _looks_away(own, ranking.choice)
        if kind != "foresight" and may_lose and not found.is_ahead:
            lines[-1] += _handicap(own, ranking.choice, advises=advises)
    return lines


def _handicap(pool: AgentRuns, choice: AgentRuns, *, advises: bool) -> str:
    """A stored or an emulated pool may be too large or too small for its stream."""
    settings = pool.record.settings
    if settings.get("exclusive"):
        return pool.say(" Its rivals take {elements} while it waits to choose.")
    candidates = choice.mean("observed")
    if choice.record.settings.get("hold"):  # What went by unwatched could still be selected.
        candidates += choice.mean("missed")
    size = settings["pool_size"] * (settings.get("periods") or 1)
    size = min(size + (pool.traits.settings.get("reference") or 0), round(pool.mean("observed")))
    text = f"makes {pool.kept:,.1f} {{picks}} against {choice.kept:,.1f}"
    advice = ""
    if any(pool.cuts) and _MANY_MORE * pool.kept < choice.kept:
        advice = ", so try a smaller pool"
        if pool.mean("watching") < pool.mean("queueing") + pool.mean("labelling"):
            advice = ", as it spends most of its time waiting for {labels}"
    elif _MANY_MORE * size < candidates and not choice.has_guarantee:
        text = f"has {size:,} {{elements}} against {candidates:,.0f}"
        advice = ", so try a larger pool"
    elif pool.kept <= _MANY_MORE * choice.kept or pool.whole_budget != choice.whole_budget:
        return ""  # A gain names budgets that differ.
    return pool.say(f" The two are not on equal terms: it {text}{advice if advises else ''}.")


def _looks_away(loser: AgentRuns, winner: AgentRuns) -> str:
    """Where a run has an end, some agents go on while labels are out, and others wait for them."""
    missed = loser.mean("missed")
    misses_more = missed - winner.mean("missed") > (_MANY_MORE - 1) * loser.mean("observed")
    waits = loser.mean("labelling") > max(winner.mean("labelling"), loser.mean("thinking"))
    if not (misses_more and waits and any(loser.cuts)):
        return ""
    text = (
        f" The two are not on equal terms: {{who}} misses {missed:,.0f} {{elements}} while it waits"
        " for {labels}, so let it have more out at once, as a longer lag does."
    )
    return loser.say(text, who=loser.agent)


def _lead_over_runner_up(ranking: Ranking, own: AgentRuns) -> str:
    """A choice that knows something else, such as the distribution, hides foresight's gain."""
    others = [other for other in ranking.contenders if other.agent != ranking.choice.agent]
    if not others or others[0].is_random or ranking.between(own, ranking.choice).is_ahead:
        return ""
    if not ranking.between(own, others[0]).is_ahead:
        return ""
    return " " + _claim(ranking, "It does better than {other}", own, others[0])


def trade(ranking: Ranking, condition: str, own: AgentRuns) -> str:
    """Set an option that needs some `condition` against the choice."""
    found = ranking.between(own, ranking.choice)
    template = "{who} shows no clear difference"
    if found.runs < FEWEST_RUNS:
        template = "{who} has too few runs to judge"
    elif found.is_ahead:
        template = "{who} does better"
    elif found.is_behind:
        template = "{who} does worse"
    claim = _claim(ranking, template, own, ranking.choice)
    return f"{condition}, {claim}{_costs(own, ranking.choice, ranking.costs)}"


def margin(ranking: Ranking) -> str:
    """Write the loss that does not matter, such as "2 points"."""
    if ranking.outcome.unit is not Unit.SHARE:
        return phrases.amount(ranking.choice, ranking.outcome.name, ranking.margin)
    return "1 point" if ranking.margin == 0.01 else f"{100 * ranking.margin:g} points"


def gain(ranking: Ranking, found: Difference) -> str:
    """Write a gain or a loss, such as "a gain of 7.3 points, 95% interval 5.2 to 9.4"."""
    if found.is_none:
        return "the same in every run"
    unit = ranking.outcome.unit
    choice = ranking.choice
    means = [choice.mean(), found.mean]
    digits = digits_for(unit, means, [found.interval], choice.asked.currency).in_points()
    sign = -1 if found.mean < 0 else 1
    text = f"a {'gain' if sign > 0 else 'loss'} of {digits.value(abs(found.mean))}"
    if unit is Unit.SHARE:
        text += " points"
    if found.runs > 1:
        text += f", 95% interval {digits.span(sorted(sign * end for end in found.interval))}"
    return text


def _claim(ranking: Ranking, template: str, first: AgentRuns, second: AgentRuns) -> str:
    """A sentence on two options, with the first's gain over the second."""
    found = ranking.between(first, second)
    text = first.say(
        template,
        who=_name(ranking, first, beside=second),
        other=_name(ranking, second, beside=first),
        margin=margin(ranking),
        runs=counted(found.runs, "run"),
    )
    terms = gain(ranking, found)
    budgets = [own.record.settings["budget"] for own in (first, second)]
    if budgets[0] != budgets[1] and not ranking.levels.get(first):  # As in a plan.
        terms += ", with a budget of {} against {}".format(*budgets)
    return f"{text} ({terms})."


def _name(ranking: Ranking, own: AgentRuns, beside: AgentRuns) -> str:
    """An option's agent, with the swept settings that tell it from the choice, or its namesake."""
    unsaid = set(ranking.levels[ranking.choice].items())
    if beside.agent == own.agent:
        unsaid &= ranking.levels.get(beside, {}).items()
    levels = ranking.levels.get(own, {}).items()
    if (
        not levels
        and own is not ranking.choice
        and own.agent in (beside.agent, ranking.choice.agent)
    ):
        return own.title
    return own.agent + phrases.with_levels(dict(each for each in levels if each not in unsaid))


def _costs(first: AgentRuns, second: AgentRuns, costs: Collection[str]) -> str:
    """A sentence on those of some costs in which the first differs notably from the second."""
    parts = []
    for cost, verb in _VERBS.items():
        if cost in costs and is_notable(cost, [first.mean(cost), second.mean(cost)]):
            parts.append(f"{verb} {phrases.mean(first, cost)} against {phrases.mean(second, cost)}")
    return f" It {listed(parts)}." if parts else ""
