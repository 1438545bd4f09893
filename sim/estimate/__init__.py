"""Estimates that stay valid however long you watch and whenever you stop."""

from poolstream.sim.estimate.auto import Auto
from poolstream.sim.estimate.base import Estimator, Interval
from poolstream.sim.estimate.baselines import Hoeffding, StoppingRule, UnionBound
from poolstream.sim.estimate.betting import Betting
from poolstream.sim.estimate.binomial import BetaBinomial
from poolstream.sim.estimate.drifting import DriftingMean
from poolstream.sim.estimate.gavalda import FrequencyEstimator, ThreePhaseEstimator
from poolstream.sim.estimate.two_sample import TwoSampleTest
from poolstream.sim.estimate.unbounded import ClippedMean, MeanLowerBound, Quantile

__all__ = [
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
