"""The rule that picks where a regression model is least sure."""

import inspect
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError
from poolstream.agents.rules.models.fitted import Fitted
from poolstream.agents.rules.models.parts import last_step, parts_of
from poolstream.agents.rules.uncertainty import OverModel


class Spread(OverModel):
    """Score an element by the standard deviation of the model's prediction for it.

    Until the model can be fitted, picks are uniform. Copies of earlier picks rank last.

    Args:
        model: A regressor, a pipeline or a `Learner`. It needs `predict(X, return_std=True)`, as
            Gaussian processes and `BayesianRidge` have, or to be a forest or a bagged ensemble.
        name: What reports call the rule.

    >>> from sklearn.linear_model import BayesianRidge
    >>> score = Spread(BayesianRidge()).train([(0.0, 1.0), (1.0, 2.5), (2.0, 2.9)], seed=0)
    >>> int(score(np.array([0.5, 9.0, 1.5])).argmax())
    1
    """

    def __init__(self, model: Any, name: str = "spread"):
        super().__init__(model, name)
        if not self.learner.is_regression:
            raise InputError(f"the {name} rule needs a regressor, not {self.learner.model_name}")
        if not has_spread(self.learner.model):
            raise _no_spread(self.learner.model)

    def _score(self, fitted: Fitted, xs: Array) -> Array:
        return deviations(fitted, xs)


def has_spread(model: Any) -> bool:
    """Whether some part of the regressor gives a standard deviation."""
    return any(has_deviation(part) or is_averaging(part) for part in parts_of(model))


def deviations(fitted: Fitted, xs: Array) -> Array:
    """The standard deviation of a regressor's prediction for each element."""
    model, inputs = last_step(fitted.model, fitted.transform(xs))
    if has_deviation(model):
        return np.ravel(model.predict(inputs, return_std=True)[1])
    if not is_averaging(model):
        raise _no_spread(model)
    if hasattr(inputs, "columns"):
        inputs = inputs.to_numpy()  # As its members had it.
    columns = getattr(model, "estimators_features_", [slice(None)] * len(model.estimators_))
    members = zip(model.estimators_, columns, strict=True)
    return np.asarray(np.std([member.predict(inputs[:, own]) for member, own in members], axis=0))


def has_deviation(model: Any) -> bool:
    """Whether the regressor's `predict` takes `return_std`."""
    predict = getattr(type(model), "predict", None)
    return callable(predict) and "return_std" in inspect.signature(predict).parameters


def is_averaging(model: Any) -> bool:
    """Whether it is an ensemble of whole models. A booster's members each fit a remainder."""
    from sklearn import ensemble

    forests = ensemble.RandomForestRegressor | ensemble.ExtraTreesRegressor
    return isinstance(model, forests | ensemble.BaggingRegressor | ensemble.VotingRegressor)


def _no_spread(model: Any) -> InputError:
    return InputError(f"{type(model).__name__} gives no spread. Wrap it in BaggingRegressor")
