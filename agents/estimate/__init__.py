"""Estimates that stay valid however long you watch and whenever you stop."""

from poolstream.agents.estimate.auto import Auto
from poolstream.agents.estimate.base import Estimator, Interval
from poolstream.agents.estimate.baselines import Hoeffding, StoppingRule, UnionBound
from poolstream.agents.estimate.betting import Betting
from poolstream.agents.estimate.binomial import BetaBinomial
from poolstream.agents.estimate.drifting import DriftingMean
from poolstream.agents.estimate.gavalda import FrequencyEstimator, ThreePhaseEstimator
from poolstream.agents.estimate.two_sample import TwoSampleTest
from poolstream.agents.estimate.unbounded import ClippedMean, MeanLowerBound, Quantile

METHODS: dict[str, type[Estimator]] = {
    "auto": Auto,
    "beta-binomial": BetaBinomial,
    "betting": Betting,
    "gavalda": FrequencyEstimator,
    "three-phase": ThreePhaseEstimator,
    "union": UnionBound,
}
"""The anytime estimators of the mean of bounded i.i.d. values, by the names that commands use."""

__all__ = [
    "METHODS",
    "Auto",
    "BetaBinomial",
    "Betting",
    "ClippedMean",
    "DriftingMean",
    "Estimator",
    "FrequencyEstimator",
    "Hoeffding",
    "Interval",
    "MeanLowerBound",
    "Quantile",
    "StoppingRule",
    "ThreePhaseEstimator",
    "TwoSampleTest",
    "UnionBound",
]
