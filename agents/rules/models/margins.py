"""The margin of a classifier that has a decision function and no probabilities."""

import copy
from itertools import combinations
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.rules.models.parts import last_step


def margin(values: Array) -> Array:
    """For each row, its second greatest value less its greatest."""
    ranked = np.sort(values, axis=1)
    return np.asarray(ranked[:, -2] - ranked[:, -1])


def decision_margins(model: Any, inputs: Any) -> Array:
    """By how much each row's leading class leads the next.

    Some models hold a duel between each pair of classes. Their decision function is a count of
    votes, which says little of doubt, so their margin is that in the duel of the two leaders.
    """
    from sklearn.multiclass import OneVsOneClassifier
    from sklearn.svm import SVC, NuSVC

    model, inputs = last_step(model, inputs)
    if isinstance(model, SVC | NuSVC | OneVsOneClassifier) and len(model.classes_) > 2:
        return _lead_in_duel(_duels(model, inputs), len(model.classes_))
    decisions = np.asarray(model.decision_function(inputs))
    if decisions.size == len(decisions):
        return abs(decisions.ravel())
    return -margin(decisions)


def _duels(model: Any, inputs: Any) -> Any:
    """For each row and each pair of classes, how far the pair's first class leads."""
    if not hasattr(model, "estimators_"):
        svm = copy.copy(model)
        svm.decision_function_shape = "ovo"
        return svm.decision_function(inputs)
    if hasattr(model.estimators_[0], "decision_function"):
        return -np.column_stack([duel.decision_function(inputs) for duel in model.estimators_])
    return -np.hstack([np.diff(duel.predict_proba(inputs)) for duel in model.estimators_])


def _lead_in_duel(duels: Array, classes: int) -> Array:
    """The margin between the two classes with most votes. Summed leads break ties, as in SVC."""
    first, second = np.array(list(combinations(range(classes), 2))).T
    is_first = np.eye(classes)[first]
    is_second = np.eye(classes)[second]
    votes = (duels >= 0) @ is_first + (duels < 0) @ is_second
    leads = duels @ (is_first - is_second)
    runner_up, winner = np.lexsort((leads, votes))[:, -2:].T
    duel_of = np.zeros((classes, classes), np.intp)
    duel_of[first, second] = duel_of[second, first] = np.arange(len(first))
    return np.asarray(abs(duels[np.arange(len(duels)), duel_of[runner_up, winner]]))
