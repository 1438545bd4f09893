"""What random picks would need to reach an agent's mean outcome."""

from typing import Literal, NamedTuple

import numpy as np

from poolstream.scenarios.studies.runs import AgentRuns, CellRuns


class RandomNeed(NamedTuple):
    """The mean labels, seconds and money. Beyond the curve's ends they are only a `bound`."""

    labels: float
    seconds: float
    money: float
    bound: Literal["about", "more than", "at most"]


def random_need(cell: CellRuns, own: AgentRuns) -> RandomNeed | None:
    """Find where the cell's curve of random picks, if it has one, reaches the agent's mean.

    Between the curve's points, the outcome is taken as linear in the logarithm of the labels.
    """
    if not cell.random_curve:
        return None
    counts, seconds, money, outcomes = np.transpose(cell.random_curve)
    shortfalls = own.mean() - outcomes
    if not own.headline.higher_is_better:
        shortfalls = -shortfalls
    is_reached = shortfalls <= 1e-12 * abs(own.mean())
    if not is_reached.any():
        return RandomNeed(*cell.random_curve[-1][:3], "more than")
    if is_reached[0]:
        return RandomNeed(*cell.random_curve[0][:3], "at most")
    after = is_reached.argmax()
    before = after - 1
    share = shortfalls[before] / (shortfalls[before] - shortfalls[after])
    labels = float(counts[before] * (counts[after] / counts[before]) ** share)
    return RandomNeed(
        labels,
        seconds=float(np.interp(round(labels), counts, seconds)),
        money=float(np.interp(round(labels), counts, money)),
        bound="about",
    )
