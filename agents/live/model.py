"""The model behind a rule, fitted to a run's labels."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from poolstream.agents.elements import Pair
from poolstream.agents.rule import Rule
from poolstream.agents.seeds import model_seed

FITTING = threading.RLock()
"""Fits take turns, since each changes the whole process's warning filters while it runs."""


def learner_of(rule: Rule) -> Any:
    """What fits the rule's model, or None if the rule is a bare function."""
    from poolstream.agents.rules import Learner, RiverRule

    learner = getattr(rule, "learner", rule)
    return learner if isinstance(learner, Learner | RiverRule) else None


def require_fit(rule: Rule, labels: Sequence[Pair], seed: int) -> None:
    """Raise the model's own error, if the rule has one that has never taken its labels."""
    learner = learner_of(rule)
    if learner is not None:
        with FITTING:
            learner.require_fit(labels, model_seed(seed))


def fit_model(learner: Any, labels: Sequence[Pair], seed: int) -> Any:
    """None while the labels are too few. A copy fits it, so it shares nothing with a round's."""
    with FITTING:
        return replace(learner).fit(labels, model_seed(seed))
