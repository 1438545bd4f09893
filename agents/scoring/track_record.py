"""How past forecasts turned out, and so what the next ones may come to."""

import math

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.scoring.seen import NEWEST

_FEWEST_CHECKS = 4
"""Until so many forecasts have been checked against what came, their errors count as offsets."""

_DRAWS = 2000
"""About how many possible scores stand for all the forecasts in sight."""

_NEIGHBOURS = 15
"""The level of a series at one element is the mean of so many forecasts around it."""


class TrackRecord:
    """The scores of the newest forecasts whose elements have come, and of those elements."""

    def __init__(self) -> None:
        self._foreseen = np.empty(0)
        self._came = np.empty(0)

    def add(self, foreseen: Array, came: Array) -> None:
        """Note some more, in the order of the stream."""
        is_finite = np.isfinite(foreseen) & np.isfinite(came)
        self._foreseen = np.append(self._foreseen, foreseen[is_finite])[-NEWEST:]
        self._came = np.append(self._came, came[is_finite])[-NEWEST:]

    @property
    def is_perfect(self) -> bool:
        """Whether the two have differed by no more than a model's rounding."""
        errors = np.abs(self._foreseen - self._came)
        return not len(errors) or bool(errors.max() <= 1e-5 * np.ptp(self._came))

    def possible_scores(self, scores: Array) -> Array:
        """A row of equally likely scores for each of the next forecasts.

        Noise spreads forecasts out, so that they promise more good elements than come. So what came
        is regressed on what was foreseen, and past residuals are added to each prediction. The
        level is kept out of that, since a flat stretch says nothing of how far to trust a rise.
        """
        came = self._came
        checks = len(came)
        scores = np.where(np.isfinite(scores), scores, self._foreseen.mean())
        forecasts = np.append(self._foreseen, scores)
        level = _level(forecasts) * _smoothness(came)
        rest = forecasts - level
        slope = 1.0
        if checks >= _FEWEST_CHECKS and came.var():
            covariance = np.cov(rest[:checks], came - level[:checks], bias=True)
            slope = covariance[0, 1] / (covariance[0, 0] or math.inf)
        fitted, predicted = np.split(level + slope * rest, [checks])
        residuals = came - fitted
        if checks < len(scores):
            residuals += _faded(came, predicted, residuals)
        if checks == 1:  # One error may be noise, and so have the other sign next time.
            residuals = np.append(residuals, -residuals)
        draws = min(math.ceil(_DRAWS / len(scores)), len(residuals))
        return np.asarray(predicted[:, None] + np.resize(residuals, (len(scores), draws)))


def _level(forecasts: Array) -> Array:
    """Their moving mean, less the share of it that independent forecasts would show by chance."""
    centred = forecasts - forecasts.mean()
    padded = np.pad(centred, _NEIGHBOURS // 2, mode="symmetric")
    level = np.convolve(padded, np.ones(_NEIGHBOURS) / _NEIGHBOURS, mode="valid")
    by_chance = (centred - level).var() / _NEIGHBOURS
    return np.asarray(level * max(1 - by_chance / (level.var() or math.inf), 0))


def _smoothness(came: Array) -> float:
    """About 0 if neighbours are unrelated, rising to 1 where they have a correlation of a half.

    Only a smooth series has a level. In the forecasts of another, it is an error that drifts.
    """
    if len(came) < _FEWEST_CHECKS or not came.var():
        return 0
    return float(np.clip(2 - np.mean(np.diff(came) ** 2) / came.var(), 0, 1))


def _faded(came: Array, predicted: Array, residuals: Array) -> Array | float:
    """More residuals, if far forecasts seem to have faded to the mean, as none was checked yet.

    They vary less than what came. So they do after a spike, but then near ones show no errors that
    could grow, in step with the lead, to hide so much.
    """
    grown = residuals.var() * (len(predicted) / len(came)) ** 2
    hidden = min(came.var() - predicted.var() - residuals.var(), grown)
    if hidden <= came.var() / 2:
        return 0
    return np.asarray(math.sqrt(hidden / came.var()) * (came - came.mean())[::-1])
