"""Refusing a bad element, id or label when it is given, while that costs nothing else."""

from copy import deepcopy
from numbers import Integral
from typing import Any
from uuid import UUID

import numpy as np

from poolstream.agents.elements import Array, Pair, as_array, item, untagged
from poolstream.agents.episodes.model import learner_of
from poolstream.agents.errors import InputError
from poolstream.agents.ledger import Id
from poolstream.agents.live.element_type import ElementType, require_plain
from poolstream.agents.live.journal.codec import encode
from poolstream.agents.live.state import RunState
from poolstream.agents.rule import Knowledge, Rule, Utility
from poolstream.agents.scoring.scorer import Scorer


class Validator:
    """Checks input against the rule, and with `is_stored` against what a journal can hold."""

    def __init__(self, rule: Rule, seed: int, *, is_stored: bool):
        self._rule = rule
        self.is_stored = is_stored
        self._has_model = learner_of(rule) is not None
        self._first_scorer = None
        if isinstance(rule, Utility) and not rule.reference:  # Else it cannot score anything yet.
            self._first_scorer = Scorer.fit(rule, Knowledge([], seed))

    def elements(
        self, so_far: ElementType, values: Array, position: int, *, scores: bool = True
    ) -> ElementType:
        """Raise for bad elements, and otherwise give the type of all elements with these.

        With `scores` the rule scores them too, since an agent may take them in unscored.
        """
        with_these = so_far.after(values, position, self._require_sound, vectors=self._has_model)
        if scores and self._first_scorer is not None:
            self._first_scorer.scores(untagged(values))
        self._rule.vet_elements(values)
        if values.dtype.kind not in "biufO":
            self._require_sound(values)
        return with_these

    def label(self, y: Any, earlier: list[Any]) -> None:
        """Raise for a label that no fit could take beside the `earlier` ones."""
        self._require_sound(y)
        if self._has_model and isinstance(y, str) and not y.strip():
            raise InputError("a label cannot be blank; skip the ticket to go on without one")
        self._rule.vet_response(y, earlier)

    def add_starting_labels(self, state: RunState, pairs: list[Pair]) -> None:
        """Check the labels that a new run starts from, and put them in its state."""
        if not pairs:
            return
        xs = as_values([x for x, _ in pairs])
        before_the_stream = ElementType(grown=-len(xs))
        state.element_type = self.elements(before_the_stream, xs, position=-len(xs))
        classes: dict[Any, None] = {}
        for row, (_, y) in enumerate(pairs):
            self.label(y, list(classes))
            if isinstance(y, str | Integral):
                classes[y] = None
            state.ledger.known.append(deepcopy((item(xs, row), y)))

    def _require_sound(self, value: Any) -> None:
        require_plain(value)
        if self.is_stored:
            encode(value)


def as_values(xs: Any) -> Array:
    """Elements as an array of the run's own, since a caller may reuse its buffer."""
    values = xs.copy() if isinstance(xs, np.ndarray) else as_array(xs)
    return values.astype(object) if values.dtype.kind == "U" else values


def checked_id(id: Any) -> Id | None:
    """An id as it is stored. An empty one is none."""
    if id is None or isinstance(id, str | UUID):
        return None if id is None else str(id) or None
    if isinstance(id, Integral) and not isinstance(id, bool) and int(id).bit_length() < 4096:
        return int(id)
    raise InputError(f"an id is text or a whole number of sane size, not this {type(id).__name__}")
