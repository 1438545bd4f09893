"""A ranking in plain words, for studies and plans alike. Every claim rests on an interval."""

from collections.abc import Callable, Collection

from poolstream.agents import Role, Setting
from poolstream.scenarios.report import phrases
from poolstream.scenarios.report.wording import amount_of, difference, listed
from poolstream.scenarios.studies.random_baseline import RandomNeed, random_need
from poolstream.scenarios.studies.ranking import FEWEST_RUNS, Ranking, least_costly
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.scenarios.studies.sweep import Sweep

NOTABLE = 1.1
"""Times and other costs are worth a word if they differ by over this factor."""

_SERVICE_MARGIN = 0.02
_UNCLEAR = {False: "It is not yet clear", True: "With so few runs it is not yet clear"}
"""By whether only the number of runs, and not the interval, leaves a question open."""

_CONDITIONS = {
    "storage": "With storage",
    "foresight": "With foresight",
    "exactness": "For exactness",
}


def name(ranking: Ranking, own: AgentRuns) -> str:
    """Name an option, with the swept settings that it takes."""
    return own.agent + phrases.with_levels(ranking.levels.get(own, {}))


def rivals(ranking: Ranking, told: Collection[AgentRuns] = ()) -> list[str]:
    """Set the choice against the best, the best that costs less, and whatever is most in doubt.

    Those `told` are set against the choice elsewhere.
    """
    best, *others = ranking.contenders
    choice = ranking.choice
    if choice.traits.role is not Role.RANDOM:  # Random picks get a sentence of their own.
        others = [own for own in others if own.traits.role is not Role.RANDOM]
    cheaper = [own for own in ranking.passed_over if own in others]
    pairs = [(own, best) for own in cheaper[:1]]
    if choice is not best:
        pairs.insert(0, (choice, best))
    elif others and not cheaper:
        pairs.append((choice, others[0]))
    if ranking.doubts and not ranking.doubts.keys() & pairs:
        doubt = max(ranking.doubts, key=ranking.doubts.__getitem__)
        pairs = [pair for pair in pairs if set(pair) != set(doubt)] + [doubt]
    repeated = [{choice, own} for own in told]
    return [_parity(ranking, *pair) for pair in pairs if set(pair) not in repeated]


def _parity(ranking: Ranking, first: AgentRuns, second: AgentRuns) -> str:
    found = ranking.between(first, second)
    margin = _margin(ranking)
    ours = name(ranking, first)
    theirs = name(ranking, second)
    if found.is_ahead:
        text = f"{ours} does better than {theirs}"
    elif found.does_as_well:
        text = f"{ours} does as well as {theirs}, to within {margin}"
    elif found.falls_short:
        text = f"{ours} does worse than {theirs}"
    else:
        is_short = found.gain.runs < FEWEST_RUNS or found.gain.interval.lower > -found.margin
        text = f"{_UNCLEAR[is_short]} whether {ours} comes within {margin} of {theirs}"
    return f"{text} ({_gain(ranking, first, second)}).{_costs(ranking, first, second)}"


def against_random(ranking: Ranking) -> list[str]:
    """Say whether choosing beats random picks, if the line-up has both."""
    if not ranking.against_random:
        return []
    picker, random = ranking.against_random
    found = ranking.between(picker, random)
    if found.is_ahead:
        template = "{who} beats random {picks}"
    elif found.is_behind:
        template = "{who} does worse than random {picks}"
    elif found.gains_little:
        template = "{who} is no better than random {picks}, to within {margin}"
    else:
        template = _UNCLEAR[found.gain.runs < FEWEST_RUNS] + " whether {who} beats random {picks}"
    text = picker.record.words.format(template, who=name(ranking, picker), margin=_margin(ranking))
    return [f"{text} ({_gain(ranking, picker, random)})."]


def saving(sweep: Sweep, own: AgentRuns) -> RandomNeed | None:
    """Return what random picks need, if it clearly saves some and beats the line-up's own."""
    cell = sweep.cell_of[own]
    random = [other for other in cell.agents.values() if other.traits.role is Role.RANDOM]
    if own.is_useless or not all(sweep.ranking.between(own, other).is_ahead for other in random):
        return None
    need = random_need(cell, own)
    return need if need and need.is_saving else None


def alternatives(ranking: Ranking) -> dict[str, AgentRuns]:
    """Find the option to take with storage, foresight or exactness, where the choice lacks it."""
    kinds: dict[str, Callable[[AgentRuns], bool]] = {
        "storage": lambda own: own.traits.setting is Setting.POOL,
        "foresight": lambda own: own.traits.setting is Setting.PRECOGNITIVE,
        "exactness": lambda own: own.has_guarantee and own.traits.setting is Setting.STREAM,
    }
    found = {}
    for kind, has_it in kinds.items():
        options = ranking.alternatives(has_it)
        if options and not has_it(ranking.choice):
            found[kind] = ranking.preferred(options)
    return found


def named(ranking: Ranking) -> list[AgentRuns]:
    """List the options that a verdict is mainly about, the choice first."""
    options = [ranking.choice, ranking.contenders[0], *(ranking.against_random or ())]
    return list(dict.fromkeys([*options, *alternatives(ranking).values()]))


def trades(ranking: Ranking) -> list[str]:
    """Say what storage, foresight and exactness would each gain or cost."""
    return [trade(ranking, _CONDITIONS[kind], own) for kind, own in alternatives(ranking).items()]


def trade(ranking: Ranking, condition: str, own: AgentRuns) -> str:
    """Set an option that needs some `condition` against the choice, naming what differs."""
    found = ranking.between(own, ranking.choice)
    chosen = ranking.levels[ranking.choice]
    levels = ranking.levels.get(own, {})
    others = {setting: level for setting, level in levels.items() if chosen.get(setting) != level}
    who = own.title + phrases.with_levels(others)
    costs = _costs(ranking, own, ranking.choice)
    if found.is_none:
        return f"{condition}, {who} has the same {ranking.outcome.name} in every run.{costs}"
    how = f"shows no clear difference in {ranking.outcome.name}"
    if found.gain.runs < FEWEST_RUNS:
        how = "has too few runs to judge"
    elif found.is_ahead:
        how = "does better"
    elif found.is_behind:
        how = "does worse"
    return f"{condition}, {who} {how} ({_gain(ranking, own, ranking.choice)}).{costs}"


def dearer(ranking: Ranking) -> list[str]:
    """Where money decided, say what a better service or an earlier end would cost."""
    good = ranking.near_best(ranking.contenders)
    choice = ranking.choice
    if all("service_level" in own.metrics for own in good):
        enough = max(own.mean("service_level") for own in good) - _SERVICE_MARGIN
        serving = [own for own in good if own.mean("service_level") >= enough]
        if choice not in serving:
            own = least_costly(serving, ranking.costs)
            share = phrases.mean(own, "service_level")
            return [f"{trade(ranking, 'For the best service', own)} It answers {share} in time."]
    quickest = least_costly(good, ["duration", "money"])
    if "duration" in ranking.costs and choice.mean("duration") > NOTABLE * quickest.mean(
        "duration"
    ):
        return [trade(ranking, "To end soonest", quickest)]
    return []


def _margin(ranking: Ranking) -> str:
    return amount_of(ranking.outcome.unit, ranking.margin, ranking.choice.asked.currency)


def _gain(ranking: Ranking, first: AgentRuns, second: AgentRuns) -> str:
    gain = ranking.between(first, second).gain
    return difference(ranking.outcome.unit, gain, first.asked.currency)


def _costs(ranking: Ranking, first: AgentRuns, second: AgentRuns) -> str:
    """A sentence on time and money, where the first differs notably from the second."""
    parts = []
    for cost, verb in {"duration": "takes", "money": "costs"}.items():
        low, high = sorted([first.mean(cost), second.mean(cost)])
        if cost in ranking.costs and is_notable(cost, low, high):
            parts.append(f"{verb} {phrases.mean(first, cost)} against {phrases.mean(second, cost)}")
    return f" It {listed(parts)}." if parts else ""


def is_notable(cost: str, low: float, high: float) -> bool:
    """Say whether two means of a cost differ enough to be worth a word."""
    if cost == "service_level":
        return high - low > _SERVICE_MARGIN
    return high > (1.02 if cost == "money" else NOTABLE) * low
