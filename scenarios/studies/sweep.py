"""A study's cells as one ranking, and what each swept setting does to the agents that take it.

Replication i has the same seed in every cell. So an agent takes a setting if its runs differ with
that setting's value, which holds for a scenario's own settings and a user's own agents too.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from poolstream.scenarios.studies.random_baseline import RandomNeed, random_need
from poolstream.scenarios.studies.ranking import Difference, Ranking
from poolstream.scenarios.studies.records import COMPARED
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns

_Row = dict[str, AgentRuns]
"""One agent's runs at each value of a setting, with all other settings fixed."""


class Effect(NamedTuple):
    """What a setting does to one agent, on average over the other settings.

    Attributes:
        difference: The gain of the `best` value over the `worst`.
        means: For time, money and the like, the mean at each value.
    """

    setting: str
    agent: str
    best: str
    worst: str
    difference: Difference
    means: dict[str, dict[str, float]]

    @property
    def matters(self) -> bool:
        """Whether the gain is clear, and may exceed the margin."""
        return self.difference.is_ahead and not self.difference.gains_little


class Sweep:
    """Some cells of a study, or only one. Those with another outcome than the first are not ranked.

    Attributes:
        values: Those of each swept setting, as text.
        settings: Those that differ between the cells.
        everyone: The runs of each agent in each cell.
        levels: For each agent's runs, the settings that it takes, with their values.
        alike: For each option, the agent's runs in all the cells that it stands for.
        ranking: It has an agent once for each combination of the settings that it takes.
    """

    def __init__(self, cells: Sequence[CellRuns]):
        self.cells = cells
        self.everyone = [own for cell in cells for own in cell.agents.values()]
        self.values = {
            name: list(dict.fromkeys(cell.levels[name] for cell in cells))
            for name in cells[0].levels
        }
        self.settings = [name for name, values in self.values.items() if len(values) > 1]
        self._rows = {name: rows_along(cells, name) for name in self.settings}
        self.levels = {}
        groups: dict[object, list[AgentRuns]] = defaultdict(list)
        for own in self.everyone:
            taken = [name for name in self.settings if own.agent in self._rows[name]]
            self.levels[own] = {name: own.cell.levels[name] for name in taken}
            groups[own.agent, *self.levels[own].values()].append(own)
        self.alike = {group[0]: group for group in groups.values()}
        self.options = list(self.alike)
        outcome = cells[0].headline.name
        ranked = [own for own in self.options if own.headline.name == outcome]
        self.ranking = Ranking(ranked, self.levels)

    @cached_property
    def agents(self) -> list[str]:
        """All agents' names, in the order of their best outcomes."""
        return list(dict.fromkeys(own.agent for own in self.ranking.options + self.options))

    def in_order(self, options: Iterable[AgentRuns]) -> list[AgentRuns]:
        """Sort options by their agents, the best first."""
        return sorted(options, key=lambda own: self.agents.index(own.agent))

    def saving(self, own: AgentRuns) -> RandomNeed | None:
        """Return what random picks need, if it clearly saves some and beats the line-up's own."""
        random = [other for other in own.cell.agents.values() if other.is_random]
        if own.is_useless or not all(self.ranking.between(own, other).is_ahead for other in random):
            return None
        need = random_need(own)
        return need if need and need.is_saving else None

    def ratio_varies(self, own: AgentRuns) -> bool:
        """Say whether an option stands for several cells, whose offline pools differ."""
        return len({each.ratio for each in self.alike[own]}) > 1

    def takers(self, setting: str) -> list[str]:
        """List the agents that take a setting: the chosen one, and then the best first."""
        names = dict.fromkeys([self.ranking.choice.agent, *self.agents])
        return [name for name in names if name in self._rows[setting]]

    def effects(self, setting: str) -> list[Effect]:
        """Judge a setting on each of its takers that ran at several values of it."""
        found = []
        for agent in self.takers(setting):
            rows = self._rows[setting][agent]
            fullest = max(rows, key=len).keys()
            rows = [row for row in rows if row.keys() == fullest]
            outcomes = {own.headline.name for row in rows for own in row.values()}
            if len(fullest) > 1 and outcomes == {self.ranking.outcome.name}:
                found.append(self._effect(setting, agent, rows))
        return found

    @cached_property
    def more_runs(self) -> int:
        """About how many more would settle the ranking, and each setting's first effect."""
        firsts = [effect.difference for name in self.settings for effect in self.effects(name)[:1]]
        needs = [found.runs_to_show_lead for found in firsts if not found.is_none]
        return max([self.ranking.more_runs, *needs])

    def exception(self, average: Effect) -> tuple[dict[str, str], Effect] | None:
        """Find other settings under which an effect matters that the average hides or reverses.

        Effects of opposite sign cancel, as those of a long reach do with good and poor forecasts.
        """
        rows = [row for row in self._rows[average.setting][average.agent] if len(row) > 1]
        if len(rows) < 2:
            return None
        found = []
        for row in rows:
            if all(own.headline.name == self.ranking.outcome.name for own in row.values()):
                others = dict(self.levels[next(iter(row.values()))])
                del others[average.setting]
                effect = self._effect(average.setting, average.agent, [row], among=len(rows))
                if effect.matters and (effect.best == average.worst or not average.matters):
                    found.append((others, effect))
        return max(found, key=lambda each: each[1].difference.mean, default=None)

    def _effect(self, setting: str, agent: str, rows: list[_Row], among: int = 1) -> Effect:
        """Its interval allows for choosing the best and the worst value, `among` some effects."""
        options = [own for row in rows for own in row.values()]
        runs = min(len(own.runs) for own in options)
        outcomes = {}
        for level in rows[0]:
            outcomes[level] = np.mean([row[level].values()[:runs] for row in rows], axis=0)
        is_rising = self.ranking.outcome.higher_is_better
        best, *_, worst = sorted(outcomes, key=lambda at: outcomes[at].mean(), reverse=is_rising)
        confidence = options[0].confidence.shared_by(among * math.comb(len(outcomes), 2))
        difference = self.ranking.difference(outcomes[best], outcomes[worst], confidence)
        means = {}
        for name in COMPARED:
            if all(name in own.metrics for own in options):
                means[name] = {
                    level: float(np.mean([row[level].mean(name) for row in rows]))
                    for level in outcomes
                }
        return Effect(setting, agent, best, worst, difference, means)


def rows_along(cells: Sequence[CellRuns], setting: str) -> dict[str, list[_Row]]:
    """The rows of each agent that takes a setting, or that some of its values leave out."""
    rows: dict[str, dict[object, _Row]] = defaultdict(lambda: defaultdict(dict))
    for cell in cells:
        others = dict(cell.levels)
        level = others.pop(setting)
        for own in cell.agents.values():
            rows[own.agent][tuple(others.values())][level] = own
    values = {cell.levels[setting] for cell in cells}
    taken = {}
    for agent, by_others in rows.items():
        is_left_out = max(map(len, by_others.values())) < len(values)
        if is_left_out or any(map(_differs, by_others.values())):
            taken[agent] = list(by_others.values())
    return taken


def _differs(row: _Row) -> bool:
    first, *others = row.values()
    return any(
        (ours.outcomes, ours.costs) != (theirs.outcomes, theirs.costs)
        for other in others
        for ours, theirs in zip(first.runs, other.runs, strict=False)
    )
