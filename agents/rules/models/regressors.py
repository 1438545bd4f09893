"""The built-in regressors: scikit-learn's, made to fit alike whatever the unit of the target.

Exported models name these classes.
"""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import BayesianRidge

from poolstream.agents.rules.models.scales import TargetScale

_GRID = 2.0**-24
"""Standard scores are rounded to this, since their last bits would decide a tree's tied splits."""


class _StandardTarget:
    """Fits a regressor to the target's standard scores, and predicts in the target's own unit."""

    scales_target = True
    """Tells `Learner` that no finite label is too large."""

    def fit(self, X: Any, y: Any, **options: Any) -> Self:
        """Fit to the target less its mean, over its standard deviation."""
        y = np.asarray(y, float)
        self.scale_ = TargetScale(y)
        scores = self.scale_.scores(y)
        super().fit(X, np.round(scores / _GRID) * _GRID, **options)  # type: ignore[misc]
        return self


class _StandardTargetWithSpread(_StandardTarget):
    """The same, for a regressor that gives the standard deviation of its predictions."""

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The predictions, and with `return_std` their standard deviations too."""
        predicted = super().predict(X, return_std=return_std)  # type: ignore[misc]
        if not return_std:
            return self.scale_.values(predicted)
        means, deviations = predicted
        return self.scale_.values(means), self.scale_.spreads(deviations)


class Linear(_StandardTargetWithSpread, BayesianRidge):  # type: ignore[misc]
    """`BayesianRidge`, whose priors suit only a target of about unit size."""


class GaussianProcess(_StandardTargetWithSpread, GaussianProcessRegressor):  # type: ignore[misc]
    """`GaussianProcessRegressor`, whose own `normalize_y` fails on very large or small targets."""


class Forest(_StandardTarget, RandomForestRegressor):  # type: ignore[misc]
    """`RandomForestRegressor`, whose trees do not split a target of very small variance."""

    def predict(self, X: Any) -> Any:
        """The mean of the trees' predictions."""
        return self.scale_.values(super().predict(X))
