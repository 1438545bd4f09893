"""What the planner found."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from poolstream.agents.agent import Guarantee
from poolstream.agents.elements import Array
from poolstream.scenarios.planning.options import Goal
from poolstream.scenarios.studies.cell import Cell
from poolstream.scenarios.studies.records import RunRecord
from poolstream.scenarios.studies.results import is_limited, values_of
from poolstream.sim.agent.exactness import claim
from poolstream.sim.study.summary import Metric


@dataclass(eq=False)
class Candidate:
    """One agent with one choice of settings. Only finalists have `fresh` runs."""

    cell: Cell
    searched: list[RunRecord] = field(default_factory=list)
    fresh: list[RunRecord] = field(default_factory=list)

    def __repr__(self) -> str:
        return f"{self.agent}({', '.join(f'{k}={x!r}' for k, x in self.choices().items())})"

    @property
    def agent(self) -> str:
        return self.cell.entrants[0].name

    @property
    def rule(self) -> str:
        """The rule's name; as `--rule` takes it, if it was given so."""
        given = getattr(self.cell.settings, "rule", None)
        return given if isinstance(given, str) else self.cell.agents[self.agent].rule.name

    @property
    def guarantee(self) -> Guarantee:
        return self.cell.guarantee(self.agent)

    @property
    def follows_pool(self) -> bool:
        """Whether it is exact on a stream of new items, if no limit cuts its runs short."""
        return self.guarantee is not Guarantee.NONE

    @property
    def is_limited(self) -> bool:
        """Whether a limit weakens a guarantee that it has."""
        return self.follows_pool and is_limited(vars(self.cell.settings), self.runs)

    @property
    def claim(self) -> str:
        """What may be said of the law of its output, such as "exact"."""
        return claim(self.guarantee, is_limited=self.is_limited)

    @property
    def runs(self) -> list[RunRecord]:
        return self.fresh or self.searched

    @property
    def outcome(self) -> Metric:
        """The headline."""
        declared = self.cell.outcomes
        return declared[0] if declared else Metric(next(iter(self.runs[0].outcomes)))

    def choices(self) -> dict[str, Any]:
        """The settings that a plan varies."""
        sizes = {k: getattr(self.cell.settings, k) for k in ("pool_size", "budget", "batch", "lag")}
        return {"rule": self.rule, **sizes, "hold": self.cell.stage.hold.mean}

    def values(self, name: str) -> Array:
        return values_of(self.runs, name)

    def within(self, money: float | None) -> Array:
        """Which runs finished in time and within the money."""
        most = (money or math.inf) + 1e-9
        return np.array([run.finished and run.costs.money <= most for run in self.runs])

    def merit(self, money: float | None, confidence: float) -> tuple[float, float]:
        """Meeting the limits comes first, and then the outcome."""
        mean = float(self.values(self.outcome.name).mean())
        reliability = min(float(self.within(money).mean()), confidence)
        return reliability, mean if self.outcome.higher_is_better else -mean


@dataclass(frozen=True)
class Plan:
    """The `candidates` that were simulated, of those `considered`, under the limits of `goal`.

    `reference` is the pool rule with storage and no deadline. `longer_hold` is an exact option that
    needs a longer hold than the user's, if that could help. `scenario` and `given` are the user's.
    `cells` are all of these, as a stored plan numbers them.
    """

    candidates: list[Candidate]
    reference: Candidate
    longer_hold: Candidate | None
    cells: list[Candidate]
    considered: int
    goal: Goal
    scenario: Any
    given: dict[str, Any]
    currency: str = "$"

    def __repr__(self) -> str:
        return f"<Plan of {len(self.candidates)} options, which recommends {self.recommended!r}>"

    def _repr_html_(self) -> str:
        from poolstream.scenarios.report.notebook import of_plan

        return of_plan(self)

    @property
    def money(self) -> float | None:
        return self.goal.money

    @property
    def confidence(self) -> float:
        return self.goal.confidence

    @property
    def finalists(self) -> list[Candidate]:
        """Best first."""
        confirmed = (candidate for candidate in self.candidates if candidate.fresh)
        return sorted(confirmed, key=lambda c: c.merit(self.money, self.confidence), reverse=True)

    @property
    def recommended(self) -> Candidate:
        return self.finalists[0]

    @property
    def best_exact(self) -> Candidate | None:
        return next((candidate for candidate in self.finalists if candidate.follows_pool), None)

    def frontier(self) -> list[Candidate]:
        """Finalists, and candidates that no other beats in outcome, time and money at once."""
        points = {
            c: (-c.merit(self.money, 0)[1], c.values("duration").mean(), c.values("money").mean())
            for c in self.candidates
        }

        def beaten(candidate: Candidate) -> bool:
            ours = np.array(points[candidate])
            return any((ours >= other).all() and (ours > other).any() for other in points.values())

        shown = [c for c in self.candidates if c.fresh or not beaten(c)]
        return sorted(shown, key=lambda candidate: points[candidate][1])

    def frame(self) -> pd.DataFrame:
        """Every run, with its candidate's settings."""
        return pd.DataFrame(
            {"cell": number, "stage": stage, **run.columns()} | c.choices()
            for number, c in enumerate(self.cells)
            for stage, runs in (("search", c.searched), ("confirmation", c.fresh))
            for run in runs
        ).drop(columns="curve")
