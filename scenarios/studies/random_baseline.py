"""What random picks would need to reach an agent's mean outcome."""

from typing import Literal, NamedTuple

import numpy as np

from poolstream.scenarios.studies.records import RandomPoint
from poolstream.scenarios.studies.results import CellResults


class RandomNeed(NamedTuple):
    """The mean labels, seconds and money. Beyond the curve's ends they are only a `bound`."""

    labels: float
    seconds: float
    money: float
    bound: Literal["about", "more than", "at most"]


def random_curve(cell: CellResults) -> list[RandomPoint]:
    """The mean over replications, at the numbers of labels that all of them reached."""
    curves = [run.random_curve for run in cell.runs[:: len(cell.record.agents)]]
    shared = set.intersection(*({point.labels for point in curve} for curve in curves))
    means = np.mean([[p for p in curve if p.labels in shared] for curve in curves], axis=0)
    return [RandomPoint(round(labels), *rest) for labels, *rest in means.tolist()]


def random_need(cell: CellResults, agent: str) -> RandomNeed | None:
    """Between the curve's points, the outcome is taken as linear in the logarithm of the labels."""
    curve, sign = random_curve(cell), 1 if cell.headline.higher_is_better else -1
    if not curve:
        return None
    target = cell.values(agent, cell.headline.name).mean()
    short = [sign * (target - point.headline) for point in curve]
    reached = next((place for place, gap in enumerate(short) if gap <= 1e-12 * abs(target)), None)
    if reached is None:
        return RandomNeed(*curve[-1][:3], "more than")
    if reached == 0:
        return RandomNeed(*curve[0][:3], "at most")
    counts, seconds, money, _ = np.transpose(curve)
    share = short[reached - 1] / (short[reached - 1] - short[reached])
    labels = float(counts[reached - 1] * (counts[reached] / counts[reached - 1]) ** share)
    time, spent = (float(np.interp(round(labels), counts, cost)) for cost in (seconds, money))
    return RandomNeed(labels, time, spent, "about")
