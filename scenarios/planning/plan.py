"""The options that a plan simulated, and how they rank."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.scenarios.planning.options import Goal
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.records import FRESH
from poolstream.scenarios.studies.runs import AgentRuns, StudyRuns


class Candidate(AgentRuns):
    """One agent with one choice of settings. Its `runs` are the search's until it is confirmed.

    Attributes:
        rule: The rule's name; as `--rule` takes it, if it was given so.
    """

    def __init__(self, cell: Cell, goal: Goal):
        (name,) = cell.agents
        super().__init__(name, cell.record, runs=[])
        self.cell = cell
        self.goal = goal
        given = getattr(cell.settings, "rule", None)
        self.rule = given if isinstance(given, str) else cell.agents[name].rule.name

    def __repr__(self) -> str:
        return f"{self.agent}({', '.join(f'{k}={x!r}' for k, x in self.choices().items())})"

    def choices(self) -> dict[str, Any]:
        """Return the settings that a plan varies."""
        names = ("pool_size", "budget", "batch", "lag")
        sizes = {name: getattr(self.cell.settings, name) for name in names}
        return {"rule": self.rule, **sizes, "hold": self.cell.world.hold.mean}

    @property
    def is_confirmed(self) -> bool:
        """Whether its runs are on fresh seeds, and so free of the luck that won it the search."""
        return self.runs[0].run >= FRESH

    @property
    def on_time(self) -> Array:
        """Which runs finished in time and within the money."""
        return np.array([run.finished and self.goal.affords(run.costs.money) for run in self.runs])

    def rank(self) -> tuple[float, float]:
        """Return a key that is larger for a better option. Meeting the limits comes first."""
        return min(self.on_time.mean(), self.goal.confidence), self.merit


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
        """The candidates that were confirmed, best first."""
        confirmed = [each for each in self.candidates if each.is_confirmed]
        return sorted(confirmed, key=Candidate.rank, reverse=True)

    @property
    def recommended(self) -> Candidate:
        """The best finalist."""
        return self.finalists[0]

    @property
    def best_exact(self) -> Candidate | None:
        """The best finalist that follows the pool rule."""
        return next((each for each in self.finalists if each.has_guarantee), None)

    def frontier(self) -> list[Candidate]:
        """List the finalists, and those that no other beats in outcome, time and money at once."""
        points = np.array(
            [[-each.merit, each.mean("duration"), each.mean("money")] for each in self.candidates]
        )
        shown = []
        for candidate, point in zip(self.candidates, points, strict=True):
            beats_it = (points <= point).all(axis=1) & (points < point).any(axis=1)
            if candidate.is_confirmed or not beats_it.any():
                shown.append(candidate)
        return sorted(shown, key=lambda each: each.mean("duration"))
