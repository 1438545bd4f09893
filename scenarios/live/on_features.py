"""A rule that sees only the features of each record.

The run keeps whole records, since whoever labels one may need its id, its time or its link.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Elements, Pair, as_array, untagged, value_keys
from poolstream.agents.last import Last
from poolstream.agents.rule import BlackBox, Knowledge, Picked, Rule, Score, Stop, Utility
from poolstream.agents.scoring.copies import Copies
from poolstream.scenarios.schema import Schema


def features_of_all(schema: Schema, records: Iterable[Any]) -> Array:
    """What a rule sees of some records."""
    return as_array([schema.features_of(x) for x in records])


def feature_keys(schema: Schema, records: Iterable[Any]) -> list[Hashable]:
    """For each record a value, which is equal for records with the same features."""
    return value_keys(features_of_all(schema, records))


def on_features(rule: Rule, schema: Schema) -> Rule:
    """The rule, blind to the fields that the schema leaves out."""
    if schema.features is None and not schema.left_out:
        return rule
    if isinstance(rule, Utility):
        return _UtilityOnFeatures(rule, schema)
    return _BlackBoxOnFeatures(rule, schema)


class _OnFeatures:
    def __init__(self, rule: Any, schema: Schema):
        self._rule = rule
        self._schema = schema
        self.learner = getattr(rule, "learner", rule)
        self.skips_copies = rule.skips_copies
        self.reads_pending = rule.reads_pending
        self.reference = rule.reference
        self.reference_share = rule.reference_share

    @property
    def name(self) -> str:
        return str(self._rule.name)

    def features_of(self, x: Any) -> Any:
        return self._schema.features_of(x)

    def vet_elements(self, xs: Array) -> None:
        self._rule.vet_elements(self._features(xs))

    def vet_response(self, y: Any, earlier: list[Any]) -> None:
        self._rule.vet_response(y, earlier)

    def label_limits(self) -> Any:
        return self._rule.label_limits()

    def cold_start(self, history: Sequence[Pair]) -> Any:
        return self._rule.cold_start(self._pairs(history))

    def _features(self, xs: Iterable[Any]) -> Array:
        return features_of_all(self._schema, xs)

    def _pairs(self, history: Sequence[Pair]) -> list[Pair]:
        return [(self._schema.features_of(x), y) for x, y in history]


class _UtilityOnFeatures(_OnFeatures, Utility):
    reads_only = True

    def __init__(self, rule: Utility, schema: Schema):
        super().__init__(rule, schema)
        self.jitter = rule.jitter
        # The same records must give the same array, since a rule knows that by its identity.
        self._block: Last[Elements] = Last()
        self._reference: Last[Array] = Last()

    def train_on(self, knowledge: Knowledge) -> Score | Stop:
        reference = None
        if knowledge.reference is not None:
            reference = self._reference.of(knowledge.reference, self._features)
        history = self._pairs(knowledge.history)
        pending = list(self._features(knowledge.pending))
        shown = knowledge._replace(history=history, pending=pending, reference=reference)
        score = self._rule.train_on(shown)
        if isinstance(score, Stop):
            return score
        # Agents compare whole records, which an id makes all different.
        bought = Copies([*(x for x, _ in history), *pending] if self.skips_copies else [])

        def score_features(xs: Array) -> Any:
            features = self._block.of(xs, lambda xs: untagged(self._features(xs)))
            values = features.values if self._rule.reads_only else features.xs
            if not bought:
                return score(values)
            return np.where(bought.new(features.keys), score(values), -np.inf)

        return score_features


class _BlackBoxOnFeatures(_OnFeatures, BlackBox):
    def pick(self, pool: Array, picked: Picked, rng: np.random.Generator) -> Any:
        return self._rule.pick(self._features(pool), picked, rng)
