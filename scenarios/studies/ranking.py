"""Which agent to use, and whether the runs settle that. Nothing here knows an agent by name."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from statistics import fmean
from typing import TypeVar

import numpy as np

from poolstream.agents import InputError, Notes, Setting
from poolstream.agents.elements import Array
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.sim.study.confidence import Confidence
from poolstream.sim.study.summary import LEAST_RUNS, Comparison, Unit

_Option = TypeVar("_Option", bound=AgentRuns)

FEWEST_RUNS = 10
"""No difference is called clear on fewer runs. The first so many also fix the usual margin."""

_SAME_COST = 1.02
"""Mean costs within this factor of each other count as equal."""

_FEWEST_FALLS = 4
"""The outcome must fall at so many different places in the runs, as one run may be unlucky."""

_PADDING = 1.15
"""A padded interval is about this much wider than a plain one."""

_ALTERNATIVES = {
    "storage": Setting.POOL,
    "foresight": Setting.PRECOGNITIVE,
    "exactness": Setting.STREAM,
}


@dataclass(frozen=True)
class Difference(Comparison):
    """The gain of one option over another, judged against the loss that does not matter."""

    margin: float
    confidence: Confidence

    @property
    def standard_error(self) -> float:
        """That of the mean gain; 0 after a single run."""
        return self.deviation / math.sqrt(self.runs) if self.runs > 1 else 0.0

    @property
    def is_ahead(self) -> bool:
        """Whether the first is clearly better."""
        return self.runs >= FEWEST_RUNS and self.interval.lower > 0

    @property
    def is_behind(self) -> bool:
        """Whether the first is clearly worse."""
        return self.runs >= FEWEST_RUNS and self.interval.upper < 0

    @property
    def is_none(self) -> bool:
        """Whether the two had the same outcome in every run."""
        return self.mean == 0 and self.deviation == 0

    @property
    def gains_little(self) -> bool:
        """Whether the first clearly gains less than the margin."""
        return self.runs >= LEAST_RUNS and self.interval.upper < self.margin

    @property
    def loses_little(self) -> bool:
        """Whether the first clearly loses less than the margin."""
        return self.is_ahead or self.does_as_well(self.margin)

    @property
    def falls_short(self) -> bool:
        """Whether the first clearly loses half the margin, and may lose all of it.

        No number of runs could tell a loss of just under the margin from one of just over it.
        """
        lower, upper = self.interval
        return self.is_behind and upper < -self.margin / 2 and lower <= -self.margin

    @property
    def runs_to_show_parity(self) -> int:
        """About how many more would tell whether the first does as well. 0 if that is known."""
        if self.loses_little or self.falls_short:
            return 0
        return self._more_runs(max(self.mean + self.margin, -self.margin / 2 - self.mean))

    @property
    def runs_to_show_lead(self) -> int:
        """About how many more would tell whether the first is better. 0 if that is known."""
        if self.is_ahead or self.is_behind or self.gains_little:
            return 0
        return self._more_runs(max(abs(self.mean), self.margin - self.mean))

    def _more_runs(self, reach: float) -> int:
        """Those that `until_clear` needs, for an interval that reaches only so far each way."""
        runs = self.runs
        reach = max(reach, min(self.margin, self.standard_error))  # The mean will still move.
        needed = float(LEAST_RUNS)
        if runs > 1:
            errors = replace(self.confidence, is_anytime=True).standard_errors(max(runs, 100))
            needed = max(needed, (_PADDING * errors * self.deviation / reach) ** 2)
        if runs >= LEAST_RUNS:  # An interval can be wide with no spread, as that of a share is.
            lower, upper = self.interval
            needed = max(needed, runs * (upper - lower) / 2 / reach)
        return int(float(f"{max(needed - runs, 10):.2g}"))


class Ranking:
    """Options in order of their mean outcome, and the choice among them.

    An option is an agent with its settings. All ran on the same seeds, so their runs are paired.

    Args:
        options: Those to rank.
        levels: The swept settings that each option takes, with their values.
        allowed: Those that may be chosen; by default all.

    Attributes:
        options: Best first.
        short: Those that owe their place to making fewer picks, where each worsens the outcome.
        contenders: Those that the choice is made from, best first.
        choice: The least costly contender that is within the margin of the best one.
        margin: The loss of outcome that does not matter.
        confidence: That of each comparison. It allows for the leader being any of the options.
        costs: What the choice minimises, in order.
        concerns: Those costs, and the service level if it is measured.
    """

    def __init__(
        self,
        options: Sequence[AgentRuns],
        levels: Mapping[AgentRuns, Mapping[str, str]] | None = None,
        allowed: Sequence[AgentRuns] = (),
    ):
        self.options = by_merit(options)
        self.levels = levels or {own: {} for own in options}
        self._allowed = allowed
        self.outcome = options[0].headline
        contenders = _contenders(by_merit(allowed or options))
        self.margin = _margin(contenders, options)
        self.confidence = options[0].confidence.shared_by(len(options) - 1)
        self.costs = _costs(options)
        self.concerns = sorted(self.costs)
        if all("service_level" in own.metrics for own in options):
            self.concerns.append("service_level")
        self.short = _short(self.options, contenders, self.margin)
        self.contenders = [own for own in contenders if own not in self.short]
        self.choice = self._preferred(self.contenders)

    def between(self, first: AgentRuns, second: AgentRuns) -> Difference:
        """Compare two options, on the runs that both have."""
        return self.difference(first.values(), second.values(), self.confidence)

    def behind(self, own: AgentRuns) -> Comparison | None:
        """Return how far an option is behind the leader, if they have the same outcome."""
        if own.headline.name != self.outcome.name:
            return None
        return self.between(self.options[0], own)

    def difference(self, first: Array, second: Array, confidence: Confidence) -> Difference:
        """Compare two columns of outcomes. Sums that differ only by rounding count as equal."""
        runs = min(len(first), len(second))
        first = first[:runs]
        second = second[:runs]
        second = np.where(np.isclose(first, second, rtol=1e-12, atol=0), first, second)
        found = self.outcome.compare(first, second, confidence)
        return Difference(**vars(found), margin=self.margin, confidence=confidence)

    def _near_best(self, options: Sequence[AgentRuns]) -> list[AgentRuns]:
        """Keep those whose mean is within the margin of the first's, unless they fall short.

        The first may owe its place to luck, so all but random picks get one standard error more,
        up to half the margin. That must not keep an option which is behind one that is dropped.
        """
        close = []
        for own in options:
            found = self.between(own, options[0])
            luck = 0 if own.is_random else min(found.standard_error, self.margin / 2)
            if found.mean + luck < -self.margin:
                break
            if not found.falls_short:
                close.append(own)
        return close

    def _preferred(self, options: Sequence[AgentRuns]) -> AgentRuns:
        """Return the least costly of the options, listed best first, that are near the best."""
        return _least_costly(self._near_best(options), self.costs)

    @cached_property
    def _comparable(self) -> list[AgentRuns]:
        """The options that have a result, under the choice's own settings."""
        return list(filter(self._is_comparable, self.options))

    def _is_comparable(self, own: AgentRuns, but: str | None = None) -> bool:
        chosen = self.levels[self.choice]
        levels = [(name, level) for name, level in self.levels[own].items() if name != but]
        is_alike = all(chosen.get(name, level) == level for name, level in levels)
        return is_alike and not own.stuck_at and own not in self.short

    @cached_property
    def alternatives(self) -> dict[str, AgentRuns]:
        """The option to take with storage, foresight or exactness, where the choice lacks that."""
        found = {}
        for kind, setting in _ALTERNATIVES.items():
            options = [own for own in self.options if own.traits.setting is setting]
            if setting is Setting.STREAM:
                options = [own for own in options if own.has_guarantee]
            options = [own for own in options if own in self._allowed] or options
            # An agent that runs only in another variant is compared across variants.
            others = [own for own in options if self._is_comparable(own, but="variant")]
            options = list(filter(self._is_comparable, options)) or others
            if options and self.choice not in options:
                found[kind] = self._preferred(options)
                if kind == "foresight" and self.between(options[0], found[kind]).is_ahead:
                    found[kind] = options[0]  # The question is what foresight can gain.
        return found

    @property
    def named(self) -> list[AgentRuns]:
        """The options that a verdict is mainly about. Some may be listed twice."""
        return [
            self.choice,
            self.contenders[0],
            *(self.against_random or ()),
            *self.alternatives.values(),
        ]

    @cached_property
    def passed_over(self) -> list[AgentRuns]:
        """The contenders that cost less than the choice, and lost to it by their outcome."""
        good = set(self._near_best(self.contenders))
        others = [own for own in self.contenders if own not in good]
        return [own for own in others if _least_costly([self.choice, own], self.costs) is own]

    @cached_property
    def doubts(self) -> dict[tuple[AgentRuns, AgentRuns], int]:
        """Each pair that could still change the choice, with the runs that it needs.

        The choice must do as well as every contender, and what was passed over must not.
        """
        pairs = [(self.choice, own) for own in self.contenders if own is not self.choice]
        pairs += [(own, self.contenders[0]) for own in self.passed_over]
        needs = {pair: self.between(*pair).runs_to_show_parity for pair in pairs}
        return {pair: runs for pair, runs in needs.items() if runs}

    @cached_property
    def against_random(self) -> tuple[AgentRuns, AgentRuns] | None:
        """The choice, or else the best option that is not random, and random picks."""
        random = [own for own in self._comparable if own.is_random]
        pickers = [own for own in self._comparable if own not in random]
        if not (random and pickers):
            return None
        if self.choice in pickers:
            return self.choice, random[0]
        return _contenders(pickers)[0], self.choice

    @property
    def more_runs(self) -> int:
        """About how many more would settle the choice, and whether it beats random picks."""
        needs = list(self.doubts.values())
        if self.against_random:
            needs.append(self.between(*self.against_random).runs_to_show_lead)
        return max(needs, default=0)


def by_merit(options: Iterable[_Option]) -> list[_Option]:
    """Sort options by their mean outcome, best first."""
    return sorted(options, key=lambda own: -own.merit)


def loss_by_pick(options: Iterable[AgentRuns]) -> float:
    """Return what a pick takes off the outcome, as with a sum of prices; 0 unless all picks do.

    It goes by the curves of the first runs, and is that of the option that loses most.
    """
    losses = defaultdict(list)
    falls = set()
    for own in options:
        sign = 1 if own.headline.higher_is_better else -1
        for run in own.runs[:FEWEST_RUNS]:
            for before, after in pairwise(run.curve):
                loss = sign * (before.headline - after.headline) / (after.labels - before.labels)
                losses[own].append(loss)
                if loss > 0:
                    falls.add((run.run, after.labels))
    gains = sum(loss < 0 for each in losses.values() for loss in each)
    if len(falls) < _FEWEST_FALLS or gains > 0.02 * sum(map(len, losses.values())):
        return 0.0
    return max(map(fmean, losses.values()))


def _short(options: list[AgentRuns], contenders: list[AgentRuns], margin: float) -> list[AgentRuns]:
    """Those that made under half of the picks, or that lead only by the picks that they lack."""
    loss = loss_by_pick(options)
    if not loss:
        return []
    most = max(own.kept for own in contenders)
    fewer = [own for own in options if _SAME_COST * own.kept < most]
    to_beat = max(own.merit for own in contenders if own not in fewer) + margin
    return [
        own
        for own in fewer
        if 2 * own.kept < most or own.merit - loss * (most - own.kept) < to_beat
    ]


def is_notable(cost: str, means: Collection[float]) -> bool:
    """Say whether some means of a cost differ enough to be worth a word."""
    return max(means) > min(means) * (1.1 if cost == "duration" else _SAME_COST)


def _least_costly(options: Sequence[AgentRuns], costs: Sequence[str]) -> AgentRuns:
    """Return the option with the least of the first cost, then of the next.

    Among equals it is the one with the best service level, and then the first. Buying more labels
    than the budget counts before any cost.
    """
    options = [own for own in options if not own.buys_spares] or options
    for cost in costs:
        least = min(own.mean(cost) for own in options)
        options = [own for own in options if own.mean(cost) <= _SAME_COST * least]
    if all("service_level" in own.metrics for own in options):
        best = max(own.mean("service_level") for own in options)
        options = [own for own in options if _SAME_COST * own.mean("service_level") >= best]
    return options[0]


def _costs(options: Sequence[AgentRuns]) -> list[str]:
    """Agents are chosen by time, and settings by money first.

    Where a horizon or periods fix the job's length, an agent gains nothing by ending early.
    """
    settings = [own.record.settings for own in options]
    first, *others = {(each.get("horizon"), each.get("periods")) for each in settings}
    if any(first) and not others:
        return ["money"]
    if all(own.record is options[0].record for own in options):
        return ["duration", "money"]
    return ["money", "duration"]


def _contenders(options: list[AgentRuns]) -> list[AgentRuns]:
    """Those that get a result within the budget, on a plain stream, and of some use, if any do."""
    options = [own for own in options if Notes.WENT_BEYOND not in own.notes] or options
    options = [own for own in options if not own.stuck_at] or options
    options = [own for own in options if own.traits.setting is Setting.STREAM] or options
    return [own for own in options if not own.is_useless] or options


def _margin(contenders: Sequence[AgentRuns], options: Sequence[AgentRuns]) -> float:
    """The user's, or else what suits the contender that is best in the first runs."""
    outcome = options[0].headline
    given = options[0].asked.margin
    if given and given >= 1 and outcome.unit is Unit.SHARE:
        raise InputError(f"margin: {outcome.name} is a share, so write it like {given:g}%")
    pick = max if outcome.higher_is_better else min
    best = pick((own.values()[:FEWEST_RUNS] for own in contenders), key=math.fsum)
    return given or outcome.margin(best, others=[own.values()[:FEWEST_RUNS] for own in options])
