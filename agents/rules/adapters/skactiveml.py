"""scikit-activeml's pool strategies as rules."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array, item, value_keys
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
from poolstream.agents.rules.adapters.densities import DENSITIES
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
    "ProbabilisticAL",
    "MonteCarloEER",
    "CostEmbeddingAL",
    "GreedySamplingX",
    "GreedySamplingTarget",
    "ExpectedModelChangeMaximization",
    "ExpectedModelOutputChange",
    "ExpectedModelVarianceReduction",
    "KLDivergenceMaximization",
)
"""Strategies that study the unlabelled rows, but can score candidates that are not among them."""

_ONLY_MODELS = {
    "EpistemicUncertaintySampling": ("LogisticRegression", "ParzenWindowClassifier"),
    "FourDs": ("MixtureModelClassifier",),
    "RegressionTreeBasedAL": ("DecisionTreeRegressor",),
}
"""Strategies that look inside their model, and so take no others."""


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
    name = type(strategy).__name__
    if utility is None and type(strategy) is getattr(pool, name, None):
        is_independent = name in _INDEPENDENT and _INDEPENDENT[name](strategy)
        by_score = _ByScore(strategy, model, classes)
        if is_independent and not by_score.sees_candidates:
            return by_score
        may_refer = is_independent or name in _BY_REFERENCE or name in DENSITIES
        if reference and may_refer and not _integrates_at_random(strategy):
            return _ByReference(strategy, model, classes)
    kind = _ByScore if utility else _ByChoice
    return kind(strategy, model, classes)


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
    try:
        return kind(**{key: value for key, value in offered.items() if key in parameters})
    except TypeError as error:
        raise InputError(f"{error}; make it in Python and pass the object") from None


def _is_native(model: Any) -> bool:
    """Whether it is one of scikit-activeml's own models, which take unlabelled rows too."""
    from skactiveml.base import SkactivemlClassifier, SkactivemlRegressor

    return isinstance(model, SkactivemlClassifier | SkactivemlRegressor)


def _is_one_of(model: Any, class_names: Sequence[str]) -> bool:
    """A model that scikit-activeml has wrapped counts as what it wraps."""
    if _is_native(model):
        model = getattr(model, "estimator", model)
    return any(kind.__name__ in class_names for kind in type(model).__mro__)


def _is_committee(model: Any) -> bool:
    """Of a booster, scikit-activeml would make a committee of identical copies."""
    from sklearn import ensemble

    if _is_native(model):
        model = getattr(model, "estimator", None)
    forests = ensemble.RandomForestClassifier | ensemble.ExtraTreesClassifier
    others = ensemble.BaggingClassifier | ensemble.VotingClassifier | ensemble.AdaBoostClassifier
    return isinstance(model, forests | others) or is_averaging(model)


class _Strategy:
    """What the three kinds of rule share. Labels reach a strategy as numbers from 0, or NaN."""

    skips_copies = True

    def __init__(self, strategy: Any, model: Any, classes: Sequence[Any]):
        from sklearn.linear_model import LogisticRegression

        self._strategy = copy.deepcopy(strategy)
        self._strategy.missing_label = np.nan
        self._classes = sorted(classes)
        parameters = inspect.signature(strategy.query).parameters
        argument = next((name for name in _MODEL_ARGUMENTS if name in parameters), None)
        if model is None:
            if argument:
                raise InputError(f"{self.name} needs a model, for its argument {argument!r}")
            model = LogisticRegression()
        learner = model if isinstance(model, Learner) else Learner(model)
        if argument == "reg" and not learner.is_regression:
            raise InputError(f"{self.name} needs a regressor")
        if argument == "clf" and learner.is_regression:
            raise InputError(f"{self.name} needs a classifier")
        if argument and not self._classes and not learner.is_regression:
            raise InputError(f"{self.name} needs to be told the classes")
        samples = getattr(strategy, "sample_predictions_method_name", None) is not None
        if argument == "ensemble" and not samples and not _is_committee(learner.model):
            raise InputError(
                f"{self.name} needs a committee of whole models, such as a forest, and"
                f" {learner.model_name} is not one. Wrap it in BaggingClassifier or"
                " BaggingRegressor"
            )
        needed = _ONLY_MODELS.get(self.name)
        if needed and not _is_one_of(learner.model, needed):
            raise InputError(f"{self.name} needs a {' or a '.join(needed)} as its model")
        if learner.trained:
            raise InputError("scikit-activeml strategies fit their own model: drop `trained`")
        if self.name == "ProbabilisticAL" and not hasattr(learner.model, "predict_freq"):
            # It counts the labels near a candidate. If the model cannot, a kernel must.
            self._strategy.metric = strategy.metric or "rbf"
        self._argument = argument
        self._learner = learner
        self._is_regression = learner.is_regression or not self._classes
        self.known = learner.known
        self.sees_candidates = bool(argument) and _is_native(learner.model)
        # Their own models predict without labels, and so have no cold start.
        self._needs_a_fit = argument not in (None, "discriminator") and not self.sees_candidates

    @property
    def name(self) -> str:
        return type(self._strategy).__name__

    def cold_start(self, history: Sequence[Pair]) -> ColdStart | None:
        return self._learner.cold_start(history) if self._needs_a_fit else None

    def vet_elements(self, xs: Array) -> None:
        self._learner.vet(xs)

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        self._code(y)

    def label_limits(self) -> dict[str, Any]:
        if self._is_regression:
            return {"task": "regression"}
        return {"task": "classification", "classes": np.array(self._classes).tolist()}

    def _is_cold(self, history: list[Pair]) -> bool:
        """Their wrapper would turn a failed fit into random picks with a warning."""
        if self._needs_a_fit:
            return self._learner.fit(history, seed=0) is None
        has_labels = history or self.known
        return self._argument == "discriminator" and not (has_labels or self.sees_candidates)

    def _features(self, learn_from: Array) -> Callable[[Array], Array]:
        """From elements to the dense features that strategies take."""
        transform = Dense(self._learner.prepare(learn_from))
        return lambda xs: np.asarray(transform(xs))

    def _query(self, features: Array, pairs: list[Pair], seed: int, **more: Array) -> Any:
        """The strategy's picks and scores. `features` are the pairs', and then unlabelled rows'."""
        labels = np.full(len(features), np.nan)
        labels[: len(pairs)] = [self._code(y) for _, y in pairs]
        if self._argument:
            more[self._argument] = self._model(seed)
        with few_labels():
            return self._seeded(seed).query(X=features, y=labels, return_utilities=True, **more)

    def _seeded(self, seed: int) -> Any:
        strategy = copy.deepcopy(self._strategy)
        if strategy.random_state is None:
            strategy.random_state = seed
        return strategy

    def _code(self, label: Any) -> float:
        if self._is_regression:
            vet_number(label)
            return float(label)
        if label not in self._classes:
            raise RuleError(f"label {label!r} is not among the classes {self._classes}")
        return self._classes.index(label)

    def _model(self, seed: int) -> Any:
        """A new copy of the user's model, in the form that the strategy takes."""
        from skactiveml.classifier import SklearnClassifier
        from skactiveml.regressor import SklearnNormalRegressor, SklearnRegressor

        from poolstream.agents.rules.adapters.relabelled import Relabelled

        model = self._learner.copy(seed)
        codes: list[Any] = list(range(len(self._classes)))
        if self.sees_candidates:
            if self._is_regression or self._argument == "discriminator":
                return model
            if model.classes is not None and set(model.classes) == set(self._classes):
                codes = list(map(self._code, model.classes))  # Their order is a cost matrix's.
            return model.set_params(classes=codes, missing_label=np.nan)
        if self._is_regression:
            wrapper = SklearnNormalRegressor if has_deviation(model) else SklearnRegressor
            return wrapper(model, random_state=seed)
        if self._argument == "discriminator":
            codes = [0, 1]
        elif self._argument != "ensemble" and self.name != "EpistemicUncertaintySampling":
            # Those two look inside the model, and take only scikit-learn's own.
            model = Relabelled(partial(self._learner.copy, seed), self._classes)
        return SklearnClassifier(model, classes=codes, random_state=seed)


class _ByScore(_Strategy, Utility):
    """A strategy whose score for a candidate ignores the others."""

    jitter = math.inf

    def train(self, history: list[Pair], seed: int) -> Score:
        pairs = [*self.known, *history]
        if not pairs or self._is_cold(history):
            return tied
        picks = [x for x, _ in pairs]
        features = self._features(as_array(picks))

        def score(xs: Array) -> Any:
            _, scores = self._query(features(as_array([*picks, *xs])), pairs, seed)
            return scores[0][len(pairs) :]

        return score


class _ByReference(_Strategy, Utility):
    """A strategy that studies a reference sample in place of the other candidates."""

    jitter = math.inf
    reference = REFERENCE

    def __init__(self, strategy: Any, model: Any, classes: Sequence[Any]):
        super().__init__(strategy, model, classes)
        self.reads_pending = self.name in DENSITIES  # They need no labels, only the picks.

    def train(self, history: list[Pair], seed: int) -> Score:
        return tied

    def train_on(self, knowledge: Knowledge) -> Score:
        history, seed, pending, reference = knowledge
        if reference is None or (not self.reads_pending and self._is_cold(history)):
            return tied
        pairs = [*self.known, *history]
        picks = [x for x, _ in pairs]
        if self.reads_pending:
            picks.extend(pending)
        features = self._features(reference)
        rows = features(as_array([*picks, *reference]))
        if not self.reads_pending:
            return lambda xs: self._query(rows, pairs, seed, candidates=features(xs))[1][0]
        with few_labels():
            score = DENSITIES[self.name](
                strategy=self._seeded(seed),
                picks=rows[: len(picks)],
                reference=rows[len(picks) :],
                model=self._learner.copy(seed),
            )
        return lambda xs: score(features(xs))


class _ByChoice(_Strategy, BlackBox):
    """Any strategy, given the whole pool."""

    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> int:
        seed = draw_seed(rng)
        history = [(item(pool, slot), y) for slot, y in picked]
        pairs = [*self.known, *history]
        picks = [x for x, _ in pairs]
        free = np.delete(np.arange(len(pool)), [slot for slot, _ in picked])
        new = free[Copies(picks).new(value_keys(pool[free]))]
        if len(new):
            free = new
        if self._is_cold(history):
            return int(free[seed % len(free)])
        rows = self._features(pool)(as_array([*picks, *pool[free]]))
        chosen, _ = self._query(rows, pairs, seed)
        return int(free[np.ravel(chosen)[0] - len(pairs)])
