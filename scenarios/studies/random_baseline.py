"""What random picks would need to reach an agent's mean outcome."""

import math
from typing import Literal, NamedTuple

import numpy as np

from poolstream.agents import Role
from poolstream.scenarios.studies.ranking import FEWEST_RUNS
from poolstream.scenarios.studies.runs import AgentRuns, CellRuns
from poolstream.sim.estimate import Interval
from poolstream.sim.study.matching import Match, picks_to_match


class RandomNeed(NamedTuple):
    """The mean labels, seconds and money. Beyond the curve's ends they are only a `bound`.

    The `interval` is for the labels, and `used` is how many the agent itself took.
    """

    labels: float
    seconds: float
    money: float
    bound: Literal["about", "more than", "at most"]
    interval: Interval
    used: float
    is_saving: bool


def random_need(cell: CellRuns, own: AgentRuns) -> RandomNeed | None:
    """Find where the cell's curve of random picks, if it has one, reaches the agent's mean."""
    kept = float(np.mean([run.kept for run in own.runs]))
    if not (cell.random_curve and kept):
        return None
    counts, seconds, money, _ = np.transpose(cell.random_curve)
    used = kept if own.has_losses else own.mean("selected")
    match = Match(used, Interval(used, used))
    if own.traits.role is not Role.RANDOM:
        curves = cell.random_outcomes
        match = picks_to_match(own.headline, own.values(), list(counts), curves, own.confidence)
    bound: Literal["about", "more than", "at most"] = "about"
    if math.isinf(match.picks):
        bound = "more than"
    elif match.picks == counts[0] and match.interval.lower == 0:
        bound = "at most"
    labels = float(min(match.picks, counts[-1]))
    return RandomNeed(
        labels,
        seconds=float(np.interp(labels, counts, seconds)),
        money=float(np.interp(labels, counts, money)),
        bound=bound,
        interval=match.interval,
        used=used,
        is_saving=len(own.runs) >= FEWEST_RUNS and match.interval.lower >= used + 1,
    )
