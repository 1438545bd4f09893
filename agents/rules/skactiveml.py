"""scikit-activeml's pool strategies as rules."""

import copy
import inspect
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array, item
from poolstream.agents.errors import InputError, RuleError
from poolstream.agents.rule import BlackBox, Picked, Rule, Score, Utility
from poolstream.agents.rules.extras import require
from poolstream.agents.rules.learner import Learner, few_labels
from poolstream.agents.rules.uncertainty import tied
from poolstream.agents.seeds import draw_seed

_MODEL_ARGUMENTS = ("clf", "ensemble", "estimator", "discriminator", "reg")

_INDEPENDENT: dict[str, Callable[[Any], bool]] = {
    "UncertaintySampling": lambda s: s.method in ("least_confident", "margin_sampling", "entropy"),
    "QueryByCommittee": lambda s: s.sample_predictions_method_name is None,
    "GreedyBALD": lambda s: s.sample_predictions_method_name is None,
    "CoreSet": lambda s: s.metric == "euclidean" and not s.metric_dict,
    "ContrastiveAL": lambda s: True,
}
"""Strategies whose score ignores the other candidates, if the model is fitted on labels alone."""


def skactiveml_rule(
    strategy: Any, model: Any = None, *, classes: Sequence[Any], utility: bool | None = None
) -> Rule:
    """A strategy, or its name, as a rule. `model` is a classifier, a `Learner` or one of theirs.

    The utility path is taken only for strategies known to qualify, with a scikit-learn model.
    Anything else is a black box, which is always exact and can be far slower. `utility=True`
    overrides that on your word; `probe` can refute it.
    """
    pool = require("skactiveml.pool", "skactiveml")
    if isinstance(strategy, str):
        strategy = _named(pool, strategy, len(classes))
    query = _Query(strategy, model, classes)
    if utility is None:
        name = type(strategy).__name__
        known = type(strategy) is getattr(pool, name, None) and name in _INDEPENDENT
        utility = known and _INDEPENDENT[name](strategy) and not query.sees_candidates
    return _ByScore(query) if utility else _ByChoice(query)


def _named(pool: Any, name: str, classes: int) -> Any:
    kind = getattr(pool, name, None)
    if not inspect.isclass(kind):
        raise InputError(f"scikit-activeml has no pool strategy {name!r}")
    parameters = inspect.signature(kind).parameters
    if "query_strategy" in parameters:
        raise InputError(f"{name} wraps another strategy; make it in Python and pass the object")
    offered = {"classes": list(range(classes)), "n_classes": classes}
    return kind(**{key: value for key, value in offered.items() if key in parameters})


class _Query:
    """One call of a strategy. Labels reach it as numbers from 0, with NaN for missing."""

    def __init__(self, strategy: Any, model: Any, classes: Sequence[Any]):
        from sklearn.linear_model import LogisticRegression

        self.name = type(strategy).__name__
        self._strategy = copy.deepcopy(strategy)
        self._strategy.missing_label = np.nan
        self._codes = {label: code for code, label in enumerate(classes)}
        parameters = inspect.signature(strategy.query).parameters
        self._argument = next((name for name in _MODEL_ARGUMENTS if name in parameters), None)
        if self._argument and model is None:
            raise InputError(f"{self.name} needs a model, for its argument {self._argument!r}")
        model = LogisticRegression() if model is None else model
        self.learner = model if isinstance(model, Learner) else Learner(model)
        self._native = type(self.learner.model).__module__.startswith("skactiveml")
        if self._argument == "reg" and not self._native:
            raise InputError(f"{self.name} needs one of scikit-activeml's regressors")
        if self._argument == "ensemble" and not hasattr(self.learner.model, "n_estimators"):
            raise InputError(f"{self.name} needs an ensemble as its model, such as a forest")
        if self.learner.trained:
            raise InputError("scikit-activeml strategies fit their own model: drop `trained`")

    @property
    def sees_candidates(self) -> bool:
        """Their own models are fitted on unlabelled rows too."""
        return self._argument is not None and self._native

    def is_cold(self, pairs: list[Pair]) -> bool:
        """Their wrapper would turn a failed fit into random picks with a warning."""
        if self._argument is None or self._native:
            return False
        return not (pairs if self._argument == "discriminator" else self.learner.usable(pairs))

    def __call__(
        self, pairs: list[Pair], xs: Array, learn_from: Array, seed: int
    ) -> tuple[int, Array]:
        """The strategy's pick among `xs`, and their scores."""
        rows = as_array([*(x for x, _ in pairs), *xs])
        features = self.learner.prepare(learn_from)(rows)
        features = features.toarray() if hasattr(features, "toarray") else np.asarray(features)
        labels = np.array([*(self.code(y) for _, y in pairs), *[np.nan] * len(xs)])
        strategy = copy.deepcopy(self._strategy)
        if strategy.random_state is None:
            strategy.random_state = seed
        arguments = {self._argument: self._model(seed)} if self._argument else {}
        with few_labels():
            warnings.filterwarnings("error", ".*could not be fitted")
            picks, scores = strategy.query(X=features, y=labels, return_utilities=True, **arguments)
        return int(np.ravel(picks)[0]) - len(pairs), scores[0][len(pairs) :]

    def code(self, label: Any) -> float:
        if self._argument == "reg":
            return float(label)
        if label not in list(self._codes):
            raise RuleError(f"label {label!r} is not among the classes {list(self._codes)}")
        return self._codes[label]

    def _model(self, seed: int) -> Any:
        model = self.learner.copy(seed)
        if self._native:
            return model
        classes = range(2 if self._argument == "discriminator" else len(self._codes))
        wrapper = require("skactiveml.classifier", "skactiveml").SklearnClassifier
        return wrapper(model, classes=list(classes), random_state=seed)


class _Adapter:
    def __init__(self, query: _Query):
        self._query = query

    @property
    def name(self) -> str:
        return self._query.name

    def vet_elements(self, xs: Array) -> None:
        self._query.learner.vet(xs)

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        self._query.code(y)


class _ByScore(_Adapter, Utility):
    jitter = math.inf

    def train(self, history: list[Pair], seed: int) -> Score:
        pairs = [*self._query.learner.known, *history]
        if not pairs or self._query.is_cold(pairs):
            return tied
        labelled = as_array([x for x, _ in pairs])
        return lambda xs: self._query(pairs, xs, labelled, seed)[1]


class _ByChoice(_Adapter, BlackBox):
    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int:
        seed = draw_seed(rng)
        pairs = [*self._query.learner.known, *((item(pool, slot), y) for slot, y in picked)]
        free = np.delete(np.arange(len(pool)), [slot for slot, _ in picked])
        if self._query.is_cold(pairs):
            return int(free[seed % len(free)])
        return int(free[self._query(pairs, pool[free], pool, seed)[0]])
