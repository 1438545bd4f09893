"""What a check is given, which is an `Experiment`, and what it yields: rows and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from poolstream.agents import Agent
from poolstream.agents.elements import Array
from poolstream.agents.seeds import replication_seed
from poolstream.scenarios.paper import small_problem
from poolstream.scenarios.paper.evidence import Evidence, law_is
from poolstream.scenarios.studies.study import Study
from poolstream.sim import Run, simulate
from poolstream.sim.demo import uniform
from poolstream.sim.source.streams import Stream


class ClaimRow(NamedTuple):
    """One row of the table: a statement from `source`, such as "Theorem 4", and the evidence.

    The `note` says what the row cannot show, or how it departs from the paper.
    """

    source: str
    text: str
    evidence: Evidence
    note: str = ""


class Chart(NamedTuple):
    """A figure as plain data, which a worker can send.

    Attributes:
        lines: By its label, each line's heights over `xs`. A single number is a level line.
        guides: The same for grey lines, which show a bound or a prediction.
        log: The logarithmic axes: "x", "y", both or none.
        errors: The half-lengths of each line's error bars.
        points: A label, an x and a y for each point that stands alone.
    """

    name: str
    title: str
    x_label: str
    y_label: str
    xs: ArrayLike
    lines: dict[str, ArrayLike]
    guides: dict[str, ArrayLike]
    caption: str = ""
    log: str = "xy"
    errors: Sequence[ArrayLike] = ()
    points: Sequence[tuple[str, float, float]] = ()


Findings = Iterator[ClaimRow | Chart]


@dataclass(frozen=True)
class Experiment:
    """Makes the runs that a check asks for. Each `count` of runs is multiplied by `effort`."""

    seed: int
    effort: float

    @property
    def horizon(self) -> int:
        """The trial up to which a bound "for all n" is checked."""
        return min(round(100_000 * self.effort), 10**6)

    def seeds(self, count: int, least: int = 30) -> list[int]:
        """Return a seed for each run, and at least `least` of them however low the effort."""
        scaled = max(round(count * self.effort), least)
        return [replication_seed(self.seed, i) for i in range(scaled)]

    def runs(self, agent: Agent, count: int, stream: Stream = uniform) -> list[Run]:
        """Simulate the agent once for each seed."""
        return [simulate(agent, stream, seed=seed) for seed in self.seeds(count)]

    def observed(self, agent: Agent, count: int, stream: Stream = uniform) -> list[int]:
        """Return the number of elements that the agent observed in each run."""
        return [run.observed for run in self.runs(agent, count, stream)]

    def exactness(self, kind: type[Agent], **options: Any) -> Evidence:
        """Test whether a kind of agent has the pool's law, on a problem that can be enumerated."""
        agent = kind(small_problem.rule, pool_size=4, budget=2, **options)
        runs = self.runs(agent, 2000, small_problem.stream)
        law = small_problem.pool_law(pool_size=4, budget=2)
        return law_is(law, [tuple(run.output) for run in runs])

    def measure(self, metric: str, scenario: str, agent: str, count: int) -> Array:
        """Return a metric's value in each run of an agent on a built-in scenario."""
        (cell,) = Study(scenario, agents=agent, seed=self.seed).cells
        runs = [cell.replicate(i, curves=False)[0] for i in range(len(self.seeds(count)))]
        return np.array([run.value(metric) for run in runs], float)


def positions(run: Run) -> list[int]:
    """Return where in the stream, counting from 1, each selection lay."""
    return [event.element + 1 for event in run.trace.of("select") if event.element is not None]
