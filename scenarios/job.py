"""A labelling job: its options, and the rule and the model that they give.

`compare`, `plan`, `select` and `export` all take these options and build from this one definition.
"""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from poolstream.agents import InputError
from poolstream.agents.elements import Array, Pair
from poolstream.agents.rule import (
    SMALL_SHARE,
    BlackBox,
    BlackBoxRule,
    Rule,
    Utility,
    UtilityRule,
    required_parameters,
)
from poolstream.agents.rules import (
    RULES,
    Cover,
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
from poolstream.agents.rules.models.parts import frozen_parts
from poolstream.agents.rules.uncertainty import MEASURES
from poolstream.agents.scoring.history import continued
from poolstream.scenarios import values as v
from poolstream.scenarios.models import MODELS, REGRESSORS, model_for, task_of
from poolstream.scenarios.options import Use, option
from poolstream.scenarios.readers.format import Format
from poolstream.scenarios.schema import Content, Schema, Task

_NAMES = v.several(v.text)
_STRATEGY = "skactiveml:"
_MOST_STORED = 1000
"""A rule studies at most so many stored rows, as its time for each element grows with them."""

EARLIER_DEFAULTS = {
    Task.CLASSIFICATION: {"rule": "margin", "model": "logistic"},
    Task.REGRESSION: {"rule": "spread", "model": "linear"},
}
"""What a stored job that names no rule or no model has run with."""


@dataclass(frozen=True, eq=False)
class DataOptions(Format):
    """How elements and labels are to be understood."""

    target: str | None = option(
        None, v.text, "A table's column of labels, by name or number from 1."
    )
    task: str | None = option(
        None, v.choice(*Task), "classification or regression; by default as the labels look."
    )
    features: list[str] | None = option(None, _NAMES, "Use exactly these columns.")
    ignore: list[str] = option([], _NAMES, "Columns to leave out.")
    categorical: list[str] = option(
        [], _NAMES, "Columns, or the target, to take as categories just as written."
    )
    embed: str | None = option(
        None, v.thing, "A sentence model for text, on the Hugging Face Hub or in a folder."
    )
    initial_file: Any = option(
        None, v.thing, "A table of rows whose labels are known at the start."
    )
    reference_file: Any = option(
        None, v.thing, "A table of unlabelled rows for the rule and the model to study, at no cost."
    )

    def embedder(self) -> Embedder | None:
        """The sentence model that `embed` names."""
        return Embedder(self.embed) if self.embed else None


@dataclass(frozen=True, eq=False)
class JobOptions(DataOptions):
    """The data's options, the rule and the model."""

    rule: Any = option(
        None,
        v.thing,
        f"{', '.join(RULES)}, skactiveml:Strategy or module:object; by default cover, or margin"
        " for a model that it cannot use. A list compares rules.",
        use=Use.CODE,
    )
    model: Any = option(
        None,
        v.thing,
        f"{', '.join(MODELS)}; for regression {', '.join(REGRESSORS)}; module:object; or a saved"
        " model's .pkl or .joblib file. By default blend.",
        use=Use.CODE,
    )
    raw: bool = option(False, v.flag, "Give the model the columns as they are, not standardised.")
    whole_words: bool = option(
        False, v.flag, "Leave Chinese and other text without spaces unsplit."
    )
    trained: bool = option(False, v.flag, "The model is fitted already, and picks as it is.")
    warmup: int = option(2, v.whole(2), "Labels to pick at random before the first fit.")
    positive: str | None = option(None, v.text, "The class of interest; by default a rare one.")


class Job:
    """A rule and a model for a task, ready to be given a starting set of labels.

    Args:
        options: With any code that they name loaded.
        task: Without one, the model decides it.
        may_refer: Whether a strategy that can measure against a reference sample does so.

    Attributes:
        defaults: The names of the rule and the model, where they were not given.
    """

    def __init__(self, options: JobOptions, task: Task | None, *, may_refer: bool = True):
        self._options = options
        self._may_refer = may_refer
        model = _instance(options.model)
        self.task = task or task_of(model)
        self.model = model_for("blend" if model is None else model, self.task)
        usual = {"rule": "cover", "model": "blend"}
        if not Cover.suits(self.model):
            usual["rule"] = EARLIER_DEFAULTS[self.task]["rule"]
        self.defaults = {key: name for key, name in usual.items() if getattr(options, key) is None}
        self._rule = _known_rule(self.defaults.get("rule", options.rule))
        self._is_river = is_river(self.model)
        self._reads_raw = options.raw or options.trained or reads_raw(self.model)
        self._may_centre = not needs_positive(self.model)
        if self._is_river and "warmup" in options.changed():
            raise InputError("a River model learns from its first label, and takes no warmup")
        if self._is_river and not isinstance(self._rule, str):
            raise InputError(f"a River model takes the rules {', '.join(MEASURES)}")
        if options.embed and self._reads_raw:
            raise InputError("embed has no effect, as the model reads the columns as they are")

    @property
    def is_frozen(self) -> bool:
        """Whether the model is trained already, and cannot learn on from new labels."""
        learns_on = self._is_river or hasattr(self.model, "partial_fit")
        return self._options.trained and not learns_on

    def wants_records(self, *, lone_text: bool, vectors: bool) -> bool:
        """Whether the model needs each row as a dict, given what the table holds."""
        if lone_text:
            return names_its_text(self.model)
        if vectors and (self._is_river or not names_its_text(self.model)):
            return False
        fitted = frozen_parts(self.model)
        if self._options.trained and not self._is_river:
            fitted = [self.model]
        return self._reads_raw and all(hasattr(part, "feature_names_in_") for part in fitted)

    def learner(
        self, prepare: Prepare, classes: Sequence[Any], known: Sequence[Pair] = ()
    ) -> Learner | RiverRule:
        """What fits a model to the picks. In place of a frozen model, it fits a new copy."""
        if self._is_river:
            return RiverRule(self.model, self._rule, known, classes)
        if self.is_frozen:
            return Learner(self.model, self._suited(prepare), known)
        return self._own_learner(prepare, known)

    def build(
        self,
        prepare: Prepare,
        classes: Sequence[Any],
        known: Sequence[Pair] = (),
        *,
        stored: Array | None = None,
        elements: float = math.inf,
        positive: Any = None,
    ) -> tuple[Rule, Learner | RiverRule]:
        """The rule, and the `learner` whose predictions judge its picks.

        Args:
            prepare: Learns how to turn elements into the model's input.
            classes: All labels, if they are known.
            known: The starting labels.
            stored: Unlabelled elements, which the rule studies in place of the stream's first.
            elements: How many the job will see at most, in all or in a period. A default
                reference takes only a small share of them.
            positive: The class that the option of that name stands for, if that is known.
        """
        judge = self.learner(prepare, classes, known)
        rule: Rule
        if isinstance(judge, RiverRule):
            rule = judge
        else:
            if positive is None:
                positive = self._options.positive
            rule = self._rule_over(self._own_learner(prepare, known), classes, positive)
        if isinstance(rule, Cover) and "rule" in self.defaults:
            rule.reference_share = SMALL_SHARE
        if rule.reference and math.isfinite(rule.reference_share):
            rule.reference = int(min(rule.reference, SMALL_SHARE * elements))
        if stored is not None and isinstance(rule, Utility) and rule.reference is not None:
            places = np.linspace(0, len(stored) - 1, min(len(stored), _MOST_STORED))
            rule = rule.with_reference(stored[places.round().astype(int)])
        return rule, judge

    def _own_learner(self, prepare: Prepare, known: Sequence[Pair]) -> Learner:
        options = self._options
        return Learner(
            self.model, self._suited(prepare), known, trained=options.trained, warmup=options.warmup
        )

    def _suited(self, prepare: Prepare) -> Prepare:
        if self._reads_raw:
            return as_list if takes_dicts(self.model) else as_given
        if isinstance(prepare, Standardise):
            return replace(prepare, centre=self._may_centre, whole_words=self._options.whole_words)
        return prepare

    def _rule_over(self, learner: Learner, classes: Sequence[Any], positive: Any) -> Rule:
        rule = self._rule
        if isinstance(rule, str) and rule in RULES:
            return RULES[rule](learner, positive if rule == "positive" else rule)
        if not (isinstance(rule, str) or hasattr(rule, "query")):
            return _own_rule(rule, learner)
        if not classes and not learner.is_regression:
            raise InputError("a scikit-activeml strategy needs --classes")
        if isinstance(rule, str):
            rule = rule.removeprefix(_STRATEGY)
        return skactiveml_rule(rule, learner, classes=classes, reference=self._may_refer)


def standardise(schema: Schema, embedder: Embedder | None) -> Standardise:
    """What prepares a schema's elements, records among them, for a model."""
    categories = schema.names(Content.CATEGORIES)
    return Standardise(categories, text=schema.names(Content.TEXT), embed=embedder)


def _instance(model: Any) -> Any:
    """A class or a function stands for the model that it makes."""
    if not (inspect.isclass(model) or inspect.isfunction(model)):
        return model
    try:
        return model()
    except TypeError as error:
        raise InputError(f"model {model!r} cannot be made without arguments: {error}") from None


def _known_rule(rule: Any) -> Any:
    """A built-in rule's name in its usual spelling, and any other rule as it is."""
    if not isinstance(rule, str) or rule.startswith(_STRATEGY):
        return rule
    name = rule.lower().replace("_", "-")
    if name not in RULES:
        raise InputError(f"unknown rule {rule!r}; {v.suggestion(rule, RULES)}")
    return name


def _own_rule(rule: Any, learner: Learner) -> Rule:
    """A user's rule. The number of a function's parameters says what kind it is."""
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
