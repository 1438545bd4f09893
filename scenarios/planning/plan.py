"""The options that a plan simulated, and how they rank."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from poolstream.agents import Notes
from poolstream.agents.elements import Array
from poolstream.scenarios.planning.limits import Goal
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.ranking import Ranking, by_merit
from poolstream.scenarios.studies.records import FRESH, Asked
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns, StudyRuns
from poolstream.sim.estimate import Interval
from poolstream.sim.study.confidence import Confidence

SPENT = 0.95
"""A run with periods must spend this share of their budgets. A thin stream misses a spot check."""


class Candidate(AgentRuns):
    """One agent with one choice of settings. Its `runs` are the search's until it is confirmed.

    Attributes:
        live_cell: Makes its runs.
        rule: The rule's name; as `--rule` takes it, if it was given so.
        choices: The settings that a plan varies.
        title: The agent, and the flags that run it.
        chance: Its chance to meet the limits, by a theory that errs on the hopeful side.
        has_own_deadline: Whether the plan gave it an earlier one than the user's, to save wages.
    """

    def __init__(
        self,
        cell: Cell,
        goal: Goal,
        asked: Asked,
        chance: float = 1.0,
        *,
        has_own_deadline: bool = False,
    ):
        (name,) = cell.agents
        super().__init__(name, CellRuns(cell.record, [], asked))
        self.live_cell = cell
        self.settings = settings = cell.settings
        self.goal = goal
        self.chance = chance
        self.has_own_deadline = has_own_deadline
        given = getattr(settings, "rule", None)
        self.rule = given if isinstance(given, str) else cell.agents[name].rule.name
        sizes = {size: getattr(settings, size) for size in ("pool_size", "budget", "lag", "batch")}
        self.choices = {"rule": self.rule, **sizes}
        self.title = f"{name} -q {settings.budget}"
        if not self.is_random:
            self.title += f" -m {settings.pool_size}"
            for flag in ("lag", "batch"):
                if sizes[flag] > 1:
                    self.title += f" --{flag} {sizes[flag]}"
            if self.has_own_deadline:
                self.title += f" --deadline {settings.deadline:.0f}"
            if hasattr(settings, "rule"):
                self.title += f" --rule {self.rule}"

    def __repr__(self) -> str:
        return f"<{self.title}>"

    @property
    def is_confirmed(self) -> bool:
        """Whether its runs are on fresh seeds, and so free of the luck that won it the search."""
        return self.runs[0].run >= FRESH

    @property
    def on_time(self) -> Array:
        """Which runs spent their budget in time, and kept within the money."""
        periods = self.settings.periods or 1
        affordable = [self.goal.affords(run.costs.money / periods) for run in self.runs]
        is_short = [run.was_cut_short or Notes.RAN_OUT in run.notes for run in self.runs]
        has_spent = np.logical_not(is_short)
        if self.settings.period:
            has_spent |= [run.kept >= SPENT * self.whole_budget for run in self.runs]
        return np.logical_and(affordable, has_spent)

    @property
    def has_limits(self) -> bool:
        """Whether a run can miss a limit."""
        is_limited = self.goal.money or self.settings.deadline or self.settings.period
        return bool(is_limited or not self.on_time.all())

    @property
    def chance_on_time(self) -> Interval:
        """The exact interval for its chance of meeting the limits."""
        return self.confidence.of_share(self.on_time)

    @property
    def is_likely(self) -> bool:
        """Whether it met the limits as often as the goal asks, though that may be luck."""
        return bool(self.on_time.mean() >= self.goal.confidence)

    @property
    def meets_limits(self) -> bool:
        """Whether its runs show that it meets the limits as often as the goal asks."""
        return not self.has_limits or self.chance_on_time.lower >= self.goal.confidence

    def promise(self, runs: int, *, by_picks: bool = False) -> tuple[float, int, float]:
        """Return a key that is larger for an option that is likelier to win on so many fresh runs.

        Being on time counts first, up to the chance that would probably be shown in those runs.
        The theory can tell that a chance is too low long before a few runs do. `by_picks` puts a
        larger budget before the outcome, for an outcome that each pick makes worse.
        """
        enough = _chance_to_show(self.goal.confidence, runs, self.confidence)
        picks = self.settings.budget if by_picks else 0
        return min(self.on_time.mean(), self.chance, enough), picks, self.merit


@cache
def _chance_to_show(share: float, runs: int, confidence: Confidence) -> float:
    """The lowest chance for which four studies in five show it to be above `share`."""
    from scipy.stats import beta

    for on_time in range(max(math.ceil(share * runs), 1), runs + 1):
        if confidence.of_share(np.arange(runs) < on_time).lower >= share:
            return float(beta.ppf(0.8, on_time, runs - on_time + 1))
    return float(beta.ppf(0.8, runs, 1))


@dataclass(eq=False, repr=False)
class PlanRuns(StudyRuns):
    """The runs of a plan.

    Attributes:
        options: One for each cell.
        candidates: Those that raced, of all that were `considered`.
        reference: The pool rule, with storage and no limits.
        longer_hold: An exact option with a longer hold than the user's, if that could help.
        given: The user's settings.
    """

    options: list[Candidate]
    candidates: list[Candidate]
    reference: Candidate
    longer_hold: Candidate | None
    considered: int
    given: dict[str, Any]

    @property
    def finalists(self) -> list[Candidate]:
        """The candidates that were confirmed, best outcome first."""
        return by_merit(each for each in self.candidates if each.is_confirmed)

    @cached_property
    def ranking(self) -> Ranking:
        """The finalists and the stored pool, ranked as a study's agents are.

        The choice is among those that are shown to meet the limits. Failing that, it is among those
        that met them often enough in their runs, or else about as often as any that chooses.
        """
        finalists = self.finalists
        likely = [each for each in finalists if each.is_likely]
        most = max((each.on_time.mean() for each in finalists if not each.is_random), default=0)
        likely = likely or [each for each in finalists if each.chance_on_time.upper >= most]
        shown = [each for each in finalists if each.meets_limits]
        return Ranking([*finalists, self.reference], allowed=shown or likely)

    @property
    def recommended(self) -> Candidate:
        """The finalist to use."""
        return next(each for each in self.finalists if each is self.ranking.choice)

    @property
    def best_exact(self) -> Candidate | None:
        """The best finalist that follows the pool rule, and meets the limits if any such does."""
        exact = [each for each in self.finalists if each.has_guarantee]
        return max(exact, key=lambda each: each.meets_limits, default=None)

    def frontier(self) -> list[Candidate]:
        """List the finalists, and those on time that none beats in outcome, time and money."""
        points = np.array(
            [[-each.merit, each.mean("duration"), each.mean("money")] for each in self.candidates]
        )
        shown = []
        for candidate, point in zip(self.candidates, points, strict=True):
            beats_it = (points <= point).all(axis=1) & (points < point).any(axis=1)
            if candidate.is_confirmed or (candidate.is_likely and not beats_it.any()):
                shown.append(candidate)
        return sorted(shown, key=lambda each: each.mean("duration"))
