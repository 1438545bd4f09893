"""scikit-activeml's pool strategies as rules."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array, item
from poolstream.agents.errors import InputError, RuleError
from poolstream.agents.rule import (
    REFERENCE,
    BlackBox,
    ColdStart,
    Knowledge,
    Picked,
    Rule,
    Score,
    Utility,
)
from poolstream.agents.rules.adapters.densities import DENSITIES, Studied
from poolstream.agents.rules.extras import require
from poolstream.agents.rules.models.features import Dense
from poolstream.agents.rules.models.fitted import few_labels
from poolstream.agents.rules.models.labels import vet_number
from poolstream.agents.rules.models.learner import Learner
from poolstream.agents.rules.spread import has_deviation, is_averaging
from poolstream.agents.rules.uncertainty import tied
from poolstream.agents.scoring.copies import Copies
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

_BY_REFERENCE = (
    *("ProbabilisticAL", "MonteCarloEER", "CostEmbeddingAL", "GreedySamplingX"),
    *("GreedySamplingTarget", "ExpectedModelChangeMaximization", "ExpectedModelOutputChange"),
    *("ExpectedModelVarianceReduction", "KLDivergenceMaximization"),
)
"""Strategies that study the unlabelled rows, but can score candidates that are not among them."""


def skactiveml_rule(
    strategy: Any,
    model: Any = None,
    *,
    classes: Sequence[Any] = (),
    utility: bool | None = None,
    reference: bool = False,
) -> Rule:
    """A pool strategy as a rule. Copies of earlier picks rank last.

    The utility path is taken only for strategies known to qualify, with a scikit-learn model.
    Anything else is a black box, which is always exact and can be far slower.

    Args:
        strategy: A strategy, or its name in `skactiveml.pool`.
        model: A classifier, a regressor, a `Learner` or one of scikit-activeml's own models.
        classes: Every label that can come. Regression needs none.
        utility: True takes the utility path on your word, which `probe` can refute.
        reference: Where a strategy can measure against a reference sample in place of the other
            candidates, make it do so. It is then a utility.
    """
    pool = require("skactiveml.pool", "skactiveml")
    if isinstance(strategy, str):
        strategy = _named(pool, strategy, len(classes))
    query = _Query(strategy, model, classes)
    name = query.name if type(strategy) is getattr(pool, query.name, None) else ""
    is_independent = name in _INDEPENDENT and _INDEPENDENT[name](strategy)
    if utility is None:
        utility = is_independent and not query.sees_candidates
        may_refer = is_independent or name in (*_BY_REFERENCE, *DENSITIES)
        if reference and not utility and may_refer and not _integrates_at_random(strategy):
            return _ByReference(query)
    return _ByScore(query) if utility else _ByChoice(query)


def _integrates_at_random(strategy: Any) -> bool:
    """A candidate's Monte Carlo draws depend on its place among the others."""
    options = [value for key, value in vars(strategy).items() if key.startswith("integration_dict")]
    return any(option and option.get("method") == "monte_carlo" for option in options)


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
        self._codes = {label: code for code, label in enumerate(sorted(classes))}
        parameters = inspect.signature(strategy.query).parameters
        self._argument = next((name for name in _MODEL_ARGUMENTS if name in parameters), None)
        if self._argument and model is None:
            raise InputError(f"{self.name} needs a model, for its argument {self._argument!r}")
        model = LogisticRegression() if model is None else model
        self.learner = model if isinstance(model, Learner) else Learner(model)
        base = require("skactiveml.base", "skactiveml")
        theirs = base.SkactivemlClassifier | base.SkactivemlRegressor
        self._native = isinstance(self.learner.model, theirs)
        if self._argument == "reg" and not self.learner.is_regression:
            raise InputError(f"{self.name} needs a regressor")
        if self._argument == "clf" and self.learner.is_regression:
            raise InputError(f"{self.name} needs a classifier")
        if not self._codes and self._argument and not self.learner.is_regression:
            raise InputError(f"{self.name} needs to be told the classes")
        self._is_regression = self.learner.is_regression or not self._codes
        samples = getattr(strategy, "sample_predictions_method_name", None) is not None
        if self._argument == "ensemble" and not samples and not _is_committee(self.learner.model):
            raise InputError(
                f"{self.name} needs a committee of whole models, such as a forest, and"
                f" {type(self.learner.model).__name__} is not one. Wrap it in BaggingClassifier or"
                " BaggingRegressor"
            )
        if self.learner.trained:
            raise InputError("scikit-activeml strategies fit their own model: drop `trained`")

    @property
    def sees_candidates(self) -> bool:
        """Their own models are fitted on unlabelled rows too."""
        return self._argument is not None and self._native

    @property
    def needs_a_fit(self) -> bool:
        """Whether there is a cold start. Their own models predict without labels."""
        return self._argument not in (None, "discriminator") and not self._native

    def is_cold(self, history: list[Pair]) -> bool:
        """Their wrapper would turn a failed fit into random picks with a warning."""
        if self.needs_a_fit:
            return self.learner.fit(history, seed=0) is None
        unlabelled = not (history or self.learner.known)
        return unlabelled and self._argument == "discriminator" and not self._native

    def __call__(
        self, pairs: list[Pair], xs: Array, learn_from: Array, seed: int
    ) -> tuple[int, Array]:
        """The strategy's pick among `xs`, and their scores."""
        features = self.placer(learn_from)(as_array([*(x for x, _ in pairs), *xs]))
        picks, scores = self.ask(features, pairs, seed)
        return int(np.ravel(picks)[0]) - len(pairs), scores[0][len(pairs) :]

    def placer(self, learn_from: Array) -> Callable[[Array], Array]:
        """From elements to the dense features that strategies take."""
        transform = Dense(self.learner.prepare(learn_from))
        return lambda xs: np.asarray(transform(xs))

    def ask(self, features: Array, pairs: list[Pair], seed: int, **more: Array) -> Any:
        """`features` are those of the pairs, and then of unlabelled rows."""
        labels = np.full(len(features), np.nan)
        labels[: len(pairs)] = [self.code(y) for _, y in pairs]
        if self._argument:
            more[self._argument] = self._model(seed)
        with few_labels():
            return self.strategy(seed).query(X=features, y=labels, return_utilities=True, **more)

    def strategy(self, seed: int) -> Any:
        strategy = copy.deepcopy(self._strategy)
        if strategy.random_state is None:
            strategy.random_state = seed
        return strategy

    def code(self, label: Any) -> float:
        if self._is_regression:
            vet_number(label)
            return float(label)
        if label not in list(self._codes):
            raise RuleError(f"label {label!r} is not among the classes {list(self._codes)}")
        return self._codes[label]

    def label_limits(self) -> dict[str, Any]:
        """What `code` takes, as plain data."""
        if self._is_regression:
            return {"task": "regression"}
        return {"task": "classification", "classes": np.array(list(self._codes)).tolist()}

    def _model(self, seed: int) -> Any:
        from poolstream.agents.rules.adapters.relabelled import Relabelled

        model, codes = self.learner.copy(seed), list(self._codes.values())
        if self._native:
            if self._is_regression or self._argument == "discriminator":
                return model
            declared = [] if model.classes is None else list(model.classes)
            if set(declared) == self._codes.keys():  # Their order is that of a cost matrix.
                codes = [self._codes[label] for label in declared]
            return model.set_params(classes=codes, missing_label=np.nan)
        if self._is_regression:
            wrappers = require("skactiveml.regressor", "skactiveml")
            kind = "SklearnNormalRegressor" if has_deviation(model) else "SklearnRegressor"
            return getattr(wrappers, kind)(model, random_state=seed)
        if self._argument == "discriminator":
            codes = [0, 1]
        elif self._argument != "ensemble" and self.name != "EpistemicUncertaintySampling":
            # Those two look inside the model, and take only scikit-learn's own.
            model = Relabelled(partial(self.learner.copy, seed), list(self._codes))
        wrapper = require("skactiveml.classifier", "skactiveml").SklearnClassifier
        return wrapper(model, classes=codes, random_state=seed)


def _is_committee(model: Any) -> bool:
    """Of a booster, scikit-activeml would make a committee of identical copies."""
    from sklearn import ensemble

    base = require("skactiveml.base", "skactiveml")
    if isinstance(model, base.SkactivemlClassifier | base.SkactivemlRegressor):
        model = getattr(model, "estimator", None)
    forests = ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier
    others = ensemble.BaggingClassifier | ensemble.VotingClassifier | ensemble.AdaBoostClassifier
    return isinstance(model, forests | others) or is_averaging(model)


class _Adapter:
    skips_copies = True

    def __init__(self, query: _Query):
        self._query = query
        self.known = query.learner.known

    @property
    def name(self) -> str:
        return self._query.name

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        return self._query.learner.cold_start(history) if self._query.needs_a_fit else None

    def vet_elements(self, xs: Array) -> None:
        self._query.learner.vet(xs)

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        self._query.code(y)

    def label_limits(self) -> dict[str, Any]:
        return self._query.label_limits()


class _ByScore(_Adapter, Utility):
    jitter = math.inf

    def train(self, history: list[Pair], seed: int) -> Score:
        pairs = [*self.known, *history]
        if not pairs or self._query.is_cold(history):
            return tied
        labelled = as_array([x for x, _ in pairs])
        return lambda xs: self._query(pairs, xs, labelled, seed)[1]


class _ByReference(_Adapter, Utility):
    jitter = math.inf
    reference = REFERENCE

    def __init__(self, query: _Query):
        super().__init__(query)
        self.reads_pending = query.name in DENSITIES  # They need no labels, only the picks.

    def train(self, history: list[Pair], seed: int) -> Score:
        return tied

    def train_on(self, knowledge: Knowledge) -> Score:
        query, (history, seed, pending, reference) = self._query, knowledge
        if reference is None or (not self.reads_pending and query.is_cold(history)):
            return tied
        pairs, place = [*self.known, *history], query.placer(reference)
        picks = [*(x for x, _ in pairs), *(pending if self.reads_pending else ())]
        rows = place(as_array([*picks, *reference]))
        if not self.reads_pending:
            return lambda xs: query.ask(rows, pairs, seed, candidates=place(xs))[1][0]
        model = partial(query.learner.copy, seed)
        with few_labels():
            studied = Studied(rows[: len(picks)], rows[len(picks) :], model)
            score = DENSITIES[query.name](query.strategy(seed), studied)
        return lambda xs: score(place(xs))


class _ByChoice(_Adapter, BlackBox):
    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int:
        seed = draw_seed(rng)
        history = [(item(pool, slot), y) for slot, y in picked]
        pairs = [*self.known, *history]
        free = np.delete(np.arange(len(pool)), [slot for slot, _ in picked])
        new = free[Copies(x for x, _ in pairs).new(pool[free])]
        free = new if len(new) else free
        if self._query.is_cold(history):
            return int(free[seed % len(free)])
        return int(free[self._query(pairs, pool[free], pool, seed)[0]])
