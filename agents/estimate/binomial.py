"""The default for values that are 0 or 1: a beta-binomial mixture."""

import math

from poolstream.agents.estimate.base import Bounded, outer_root

_PRIOR_WEIGHT = 50
"""The mixture's r. It is tightest near 8 r values, and must not be tuned to the data."""


def log_mixture(p: float, successes: float, n: int) -> float:
    """Return the evidence against a probability p: the log of a martingale if p is true.

    It is convex in p, and at most 0 at successes / n.
    """
    a = _PRIOR_WEIGHT * p
    b = _PRIOR_WEIGHT * (1 - p)
    failures = n - successes
    mixed = _log_beta(a + successes, b + failures) - _log_beta(a, b)
    return mixed - successes * math.log(p) - failures * math.log1p(-p)


def binomial_interval(share: float, n: int, delta: float) -> tuple[float, float]:
    """Return the least and the most p that are not ruled out, if a `share` of n trials succeed."""
    successes = share * n
    centre = min(max(share, 1e-15), 1 - 1e-15)

    def excess(p: float) -> float:
        return log_mixture(p, successes, n) + math.log(delta)

    lower = outer_root(excess, centre, edge=0.0) if successes > 1.5 else 0.0
    upper = outer_root(excess, centre, edge=1.0) if n - successes > 1.5 else 1.0
    return lower, upper


class BetaBinomial(Bounded):
    """An anytime interval for a probability. It holds for any values in the range, but is wide.

    >>> estimator = BetaBinomial()
    >>> estimator.update([0, 1] * 50)
    >>> [round(end, 3) for end in estimator.interval]
    [0.341, 0.659]
    """

    def _scaled_interval(self) -> tuple[float, float]:
        return binomial_interval(self._share, self.count, self.delta)


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
