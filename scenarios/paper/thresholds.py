"""Theorem 15's learner, on the class of thresholds."""

from typing import Any, ClassVar

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.rules import VersionSpace
from poolstream.agents.seeds import generator
from poolstream.scenarios import values
from poolstream.scenarios.options import option
from poolstream.scenarios.paper import SUCCESS
from poolstream.scenarios.scenario import Scenario, Trial
from poolstream.sim import Table


def thresholds(points: int) -> Array:
    """Return a row of labels for each hypothesis. Hypothesis h is positive from point h on."""
    return np.arange(points) >= np.arange(points + 1)[:, None]


def fewest_labels(points: int, eps: float) -> float:
    """Return the least mean number of labels that certifies a uniformly drawn threshold.

    The thresholds that survive are always neighbours, and a label may split them anywhere.

    >>> fewest_labels(7, eps=0.01)
    3.0
    """
    totals = [0]  # For each number of survivors, the labels needed, summed over the truths.
    for left in range(1, points + 2):
        if (left - 1) / points < 2 * eps:
            totals.append(0)
        else:
            totals.append(left + min(totals[k] + totals[left - k] for k in range(1, left)))
    return totals[-1] / (points + 1)


class Theorem15(Scenario):
    """Learn where a threshold lies on a line, and stop once the error is certain to be small."""

    defaults: ClassVar = {"pool_size": 100, "budget": 12}
    points: int = option(128, values.whole(2, 2000), "The number of points on the line.")
    eps: float = option(0.02, values.positive(values.share), "Half of the error to certify.")
    outcome = SUCCESS
    about = ("Learning a threshold. A run succeeds if it certifies an error below 2 eps.",)

    def __init__(self, settings: Any, data: None):
        self.settings = settings
        self._rule = VersionSpace(thresholds(self.points), self.eps)

    def trial(self, seed: int) -> Trial:
        """Draw the true threshold, and label the points by it."""
        truth = self._rule.hypotheses[generator(seed, "truth").integers(self.points + 1)]
        return Trial(self._rule, Table(np.arange(self.points), truth), self._rule.certified)
