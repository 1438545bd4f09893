"""Gavaldà's anytime estimators, with explicit constants. Each takes constant time and memory.

The paper's equation (7) bounds the error relative to the estimate, not to the truth, and fails
after an early first success. Here eps is the worst relative error over an interval for the truth.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.agents.estimate.base import Bounded
from poolstream.agents.estimate.baselines import StoppedSum, bernstein_interval, stopping_threshold

LAMBDA = 1.25
"""The default for the paper's lambda."""

_LARGEST_LAMBDA = 100


@dataclass(eq=False, repr=False)
class FrequencyEstimator(Bounded):
    """The paper's estimator of a probability. Its interval holds for any values in the range.

    Args:
        lam: The paper's lambda, above 1. Each epoch is this many times as long as the last, and
            epoch k may fail with probability delta / (zeta(lam) k^lam). In the limit the interval
            is at most lam times as wide as the iterated logarithm allows. But zeta grows as lam
            nears 1, so a smaller one pays only on very long streams.

    >>> estimator = FrequencyEstimator()
    >>> estimator.update([0, 1] * 50)
    >>> [round(value, 3) for value in estimator.pair]
    [0.5, 0.853]
    """

    lam: float = field(default=LAMBDA, kw_only=True)

    def __post_init__(self) -> None:
        from scipy.special import zeta

        super().__post_init__()
        if not 1 < self.lam <= _LARGEST_LAMBDA:
            raise InputError(
                f"lambda must be above 1 and at most {_LARGEST_LAMBDA}, not {self.lam}"
            )
        self._zeta = float(zeta(self.lam))
        self._epoch = 0
        self._next_epoch = 1  # The trial at which it begins.

    def _scaled_interval(self) -> tuple[float, float]:
        return bernstein_interval(self._share, *self._terms(self.delta))

    def _terms(self, delta: float) -> tuple[float, float]:
        """Return A and B such that |mean - mu| <= A sigma + B at all times (Doob's inequality)."""
        n = self.count
        while self._next_epoch <= n:
            self._epoch += 1
            self._next_epoch = max(math.ceil(self.lam * self._next_epoch), self._next_epoch + 1)
        log = self._log_term(delta)
        return math.sqrt(2 * (self._next_epoch - 1) * log) / n, log / (3 * n)

    def _log_term(self, delta: float) -> float:
        """Return ln(2 / d), where d is the part of delta that the current epoch may spend."""
        return math.log(2 * self._zeta / delta) + self.lam * math.log(self._epoch)


class ThreePhaseEstimator(FrequencyEstimator):
    """The paper's estimator for bounded values, which gains from a small variance.

    Phase 1 bounds the mean, and phase 2 the variance, from squared differences of pairs. Phase 3
    uses those bounds. All three read the same values, so none waits for another to end.

    Args:
        lam: As for `FrequencyEstimator`. Phase 2 also aims at a relative error of lam - 1, or of a
            half if that is less, so a smaller lam makes it longer and its bound tighter.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        self._phase_delta = self.delta / 10
        self._mean_phase = StoppedSum(stopping_threshold(1 / 2, self._phase_delta))
        eps = min(self.lam - 1, 1 / 2)
        self._variance_phase = StoppedSum(stopping_threshold(eps, self._phase_delta))
        self._last = 0.0

    def _add(self, value: float) -> None:
        scaled = (value - self.low) / self._width
        self._mean_phase.add(scaled)
        if self.count % 2:
            self._variance_phase.add((self._last - scaled) ** 2)
        self._last = scaled

    def _extend(self, values: Array) -> None:
        scaled = self._scaled(values)
        self._mean_phase.extend(scaled)
        if self.count % 2:
            scaled = np.append(self._last, scaled)
        self._variance_phase.extend((scaled[:-1:2] - scaled[1::2]) ** 2)
        self._last = scaled.item(-1)

    def _scaled_interval(self) -> tuple[float, float]:
        a, b = self._terms(0.8 * self.delta)
        lower, upper = bernstein_interval(self._share, a, b)
        radius = a * math.sqrt(self._variance_bound()) + b
        return max(lower, self._share - radius), min(upper, self._share + radius)

    def _variance_bound(self) -> float:
        """On [0, 1] the variance is at most the mean. It is half a pair's squared difference."""
        return min(1 / 4, self._bound(self._mean_phase), self._bound(self._variance_phase) / 2)

    def _bound(self, phase: StoppedSum) -> float:
        """Bound the mean of a phase's values from above, even if the phase has not ended."""
        if not phase.count:
            return math.inf
        log = math.log(1 / self._phase_delta)
        slack = 1 + log + math.sqrt(log**2 + 2 * phase.threshold * log)
        return (phase.threshold + slack) / phase.count
