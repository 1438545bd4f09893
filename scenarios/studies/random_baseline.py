"""What random picks would need to reach an agent's mean outcome."""

import math
from typing import NamedTuple

import numpy as np

from poolstream.scenarios.studies.ranking import FEWEST_RUNS
from poolstream.scenarios.studies.runs import AgentRuns
from poolstream.sim.estimate import Interval
from poolstream.sim.study.matching import Match, picks_to_match


class RandomNeed(NamedTuple):
    """The mean labels, seconds and money.

    Their `bound` is "about", or beyond the curve's ends "more than" or "at most". The `interval` is
    for the labels, and `used` is how many the agent itself took. Random picks run alone, so beside
    agents that share a queue and its wages their seconds and money are NaN.
    """

    labels: float
    seconds: float
    money: float
    bound: str
    interval: Interval
    used: float
    is_saving: bool


def random_need(own: AgentRuns) -> RandomNeed | None:
    """Find where its cell's curve of random picks, if it has one, reaches the agent's mean."""
    curves = own.cell.random_curves
    if not (curves.size and own.kept):
        return None
    counts, seconds, money, _ = curves.mean(axis=0).T
    if own.record.settings.get("shared"):
        seconds = money = np.full(len(counts), math.nan)
    used = own.kept if own.has_losses else own.mean("selected")
    match = Match(used, Interval(used, used))
    if not own.is_random:
        match = picks_to_match(own.headline, own.values(), counts, curves[..., -1], own.confidence)
    bound = "about"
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
