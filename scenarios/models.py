"""From the `rule` and `model` options to a rule. The simulator and `select` share it."""

import inspect
import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from poolstream.agents.elements import Pair
from poolstream.agents.errors import InputError
from poolstream.agents.rule import (
    BlackBox,
    BlackBoxRule,
    Rule,
    Utility,
    UtilityRule,
    required_parameters,
)
from poolstream.agents.rules import (
    RULES,
    Embedder,
    Learner,
    RiverRule,
    ScoreFunction,
    Standardise,
    skactiveml_rule,
)
from poolstream.agents.rules.models.features import Prepare, as_given, as_list
from poolstream.agents.rules.models.inputs import (
    is_river,
    names_its_text,
    needs_positive,
    reads_raw,
    takes_dicts,
)
from poolstream.agents.rules.models.parts import estimator_type, frozen_parts
from poolstream.agents.rules.uncertainty import MEASURES
from poolstream.agents.scoring.history import continued
from poolstream.scenarios import values as v
from poolstream.scenarios.options import Options, Use, option
from poolstream.scenarios.readers.labels import Task


def logistic() -> Any:
    """The default classifier: `LogisticRegression` with C = 10."""
    from sklearn.linear_model import LogisticRegression

    renamed = "alpha" in LogisticRegression().get_params()  # From scikit-learn 1.10, alpha = 1 / C.
    return LogisticRegression(alpha=0.1) if renamed else LogisticRegression(C=10)


def _gaussian_process() -> Any:
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    from poolstream.agents.rules.models.regressors import GaussianProcess

    kernel = 3 * RBF(6, (1, 1000)) + WhiteKernel(0.3, (0.001, 10))
    return GaussianProcess(kernel)


def _lazy(name: str, **parameters: Any) -> Callable[[], Any]:
    """What makes a model, and imports its class only then."""
    return lambda: pkgutil.resolve_name(name)(**parameters)


MODELS = {
    "logistic": logistic,
    "forest": _lazy("sklearn.ensemble:RandomForestClassifier", n_estimators=30),
    "tree": _lazy("sklearn.tree:DecisionTreeClassifier"),
    "knn": _lazy("sklearn.neighbors:KNeighborsClassifier", n_neighbors=3),
    "naive-bayes": _lazy("sklearn.naive_bayes:GaussianNB", var_smoothing=1e-2),
    "svm": _lazy("sklearn.svm:SVC", C=10),
}
REGRESSORS = {
    "linear": _lazy("poolstream.agents.rules.models.regressors:Linear"),
    "gp": _gaussian_process,
    "forest": _lazy("poolstream.agents.rules.models.regressors:Forest", n_estimators=30),
}
_DEFAULTS = {Task.CLASSIFICATION: ("margin", "logistic"), Task.REGRESSION: ("spread", "linear")}


@dataclass(frozen=True, eq=False)
class Representing(Options):
    """How elements and labels are to be understood."""

    task: str | None = option(
        None, v.choice(*Task), "classification or regression; by default as the labels look."
    )
    categorical: list[str] = option(
        [], v.several(v.text), "Columns, or the target, to take as categories just as written."
    )
    embed: str | None = option(
        None, v.thing, "A sentence model for text, on the Hugging Face Hub or in a folder."
    )

    def embedder(self) -> Embedder | None:
        return Embedder(self.embed) if self.embed else None


@dataclass(frozen=True, eq=False)
class Modelling(Options):
    rule: Any = option(
        None,
        v.thing,
        f"{', '.join(RULES)}, skactiveml:Strategy or module:object; by default margin, or for"
        " regression spread. A list compares rules.",
        use=Use.CODE,
    )
    model: Any = option(
        None,
        v.thing,
        f"{', '.join(MODELS)}; for regression {', '.join(REGRESSORS)}; or module:object. The first"
        " is the default.",
        use=Use.CODE,
    )
    raw: bool = option(False, v.flag, "Give the model the columns as they are, not standardised.")
    trained: bool = option(False, v.flag, "The model is fitted already, and picks as it is.")
    warmup: int = option(2, v.whole(2), "Labels to pick at random before the first fit.")


class Recipe:
    """A rule and a model for a task, ready to be given a starting set of labels.

    Without a `task`, the model decides it. `names` holds the defaults that were taken. With
    `may_refer`, a strategy measures against a reference sample where it can.
    """

    def __init__(
        self,
        settings: Modelling,
        task: Task | None,
        *,
        is_embedded: bool = False,
        may_refer: bool = True,
    ):
        self._trained, self._warmup = settings.trained, settings.warmup
        self._may_refer = may_refer
        rule, model = settings.rule, settings.model
        model = model if isinstance(model, str | None) else _made(model)
        self.task = task or _task_of(model)
        usual = dict(zip(("rule", "model"), _DEFAULTS[self.task], strict=True))
        self.names = {key: name for key, name in usual.items() if getattr(settings, key) is None}
        self._rule = rule = usual["rule"] if rule is None else rule
        self.model = _model(usual["model"] if model is None else model, self.task)
        self._river = is_river(self.model)
        self._reads_raw = settings.raw or self._trained or reads_raw(self.model)
        self._centre = not needs_positive(self.model)
        if isinstance(rule, str) and not rule.startswith("skactiveml:"):
            self._rule = rule.lower().replace("_", "-")
            if self._rule not in RULES:
                raise InputError(f"unknown rule {rule!r}; {v.suggestion(rule, RULES)}")
        if self._river and "warmup" in settings.changed():
            raise InputError("a River model learns from its first label, and takes no warmup")
        if is_embedded and self._reads_raw:
            raise InputError("embed has no effect, as the model reads the columns as they are")

    def wants_records(self, *, lone_text: bool, vectors: bool) -> bool:
        """Whether the model needs each row as a dict, given what the table holds."""
        if lone_text:
            return names_its_text(self.model)
        if vectors and (self._river or not names_its_text(self.model)):
            return False
        fitted = [self.model] if self._trained and not self._river else frozen_parts(self.model)
        return self._reads_raw and all(hasattr(part, "feature_names_in_") for part in fitted)

    def build(
        self, prepare: Prepare, classes: Sequence[Any], known: Sequence[Pair] = ()
    ) -> tuple[Rule, Learner | RiverRule]:
        """The rule, and the learner whose predictions judge the picks."""
        rule = self._rule
        if self._river:
            if not isinstance(rule, str):
                raise InputError(f"a River model takes the rules {', '.join(MEASURES)}")
            return (river := RiverRule(self.model, rule, known, classes)), river
        if self._reads_raw:
            prepare = as_list if takes_dicts(self.model) else as_given
        elif isinstance(prepare, Standardise):
            prepare = replace(prepare, centre=self._centre)
        learner = Learner(self.model, prepare, known, self._trained, self._warmup)
        # A trained model that cannot learn on says nothing of the picks, so a new copy judges them.
        frozen = self._trained and not hasattr(self.model, "partial_fit")
        judge = Learner(self.model, prepare, known) if frozen else learner
        return _rule(rule, learner, classes, self._may_refer), judge


def _made(spec: Any) -> Any:
    try:
        return spec() if inspect.isclass(spec) or inspect.isfunction(spec) else spec
    except TypeError as error:
        raise InputError(f"model {spec!r} cannot be made without arguments: {error}") from None


def _task_of(model: Any) -> Task:
    if isinstance(model, str):
        is_numeric = model.lower() in REGRESSORS.keys() - MODELS.keys()
    else:
        is_numeric = estimator_type(model) == "regressor"
    return Task.REGRESSION if is_numeric else Task.CLASSIFICATION


def _model(model: Any, task: Task) -> Any:
    named, wanted = (REGRESSORS, "regressor") if task is Task.REGRESSION else (MODELS, "classifier")
    if isinstance(model, str):
        if model.lower() not in named:
            raise InputError(f"unknown model {model!r} for {task}; {v.suggestion(model, named)}")
        return named[model.lower()]()
    kind = estimator_type(model)
    if kind != wanted and (kind is not None or task is Task.REGRESSION):
        raise InputError(
            f"the model {type(model).__name__} is {f'a {kind}' if kind else 'of unknown type'}, and"
            f" {task} needs a scikit-learn {wanted}. --task changes the task"
        )
    return model


def _rule(rule: Any, learner: Learner, classes: Sequence[Any], may_refer: bool) -> Rule:
    if isinstance(rule, str) and rule in RULES:
        made: Rule = pkgutil.resolve_name(f"poolstream.agents.rules.{RULES[rule]}")(learner, rule)
        return made
    if isinstance(rule, str) or hasattr(rule, "query"):
        if not classes and not learner.is_regression:
            raise InputError("a scikit-activeml strategy needs --classes")
        strategy = rule.removeprefix("skactiveml:") if isinstance(rule, str) else rule
        return skactiveml_rule(strategy, learner, classes=classes, reference=may_refer)
    if not isinstance(rule, Utility | BlackBox):
        parameters = required_parameters(rule) if callable(rule) else []
        match len({*parameters} - {"pending", "reference"}):
            case 1:
                rule = UtilityRule(rule)
            case 2:
                return ScoreFunction(rule, learner)
            case 3:
                rule = BlackBoxRule(rule)
            case _:
                raise InputError(
                    f"{rule!r:.60} is no rule: give fit(history), score(model, X) or"
                    " choose(pool, picked, rng)"
                )
    own: Rule = rule
    return continued(own, learner.known) if learner.known else own
