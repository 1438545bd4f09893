"""Turning what a user offers into blocks of elements, with the tags that the simulator gives."""

from typing import Any

import numpy as np

from poolstream.agents.elements import NOTHING, Array, Elements, as_array
from poolstream.agents.errors import Unlike
from poolstream.agents.live.element_type import Form
from poolstream.agents.live.journal.codec import encode
from poolstream.agents.live.model import learner_of
from poolstream.agents.rule import Knowledge, Rule, Utility
from poolstream.agents.scoring.scorer import Scorer
from poolstream.agents.seeds import generator

_TAGS_AHEAD = 4096


class Intake:
    def __init__(self, rule: Rule, seed: int, *, stored: bool):
        self._taster = None
        if isinstance(rule, Utility) and not rule.reference:  # Else it cannot score anything yet.
            self._taster = Scorer.fit(rule, Knowledge([], seed))
        self._rule, self._stored = rule, stored
        self._vectors = learner_of(rule) is not None
        self._rng = generator(seed, "tags")
        self._origin = self._rng.bit_generator.state
        self._first = 0
        self._tags, self._index = NOTHING.tags, NOTHING.index
        self._rival, self._rivals = Form(), 0

    def one(self, x: Any) -> Array:
        if type(x) is float:
            return np.array([x])
        return self.many([x])

    def many(self, xs: Any) -> Array:
        """A private copy, since a caller may reuse its buffer."""
        values = xs.copy() if isinstance(xs, np.ndarray) else as_array(xs)
        return values.astype(object) if values.dtype.kind == "U" else values

    def block(self, values: Array, position: int) -> Elements:
        """An element's tag depends on the seed and its position alone."""
        offset, n = position - self._first, len(values)
        if offset < 0 or offset + n > len(self._tags):
            bits = self._rng.bit_generator
            bits.state = self._origin
            bits.advance(position)  # type: ignore[attr-defined]
            size = max(n, _TAGS_AHEAD)
            self._first, offset = position, 0
            self._tags, self._index = self._rng.random(size), np.arange(position, position + size)
        return Elements(values, self._tags[offset : offset + n], self._index[offset : offset + n])

    def vet(self, form: Form, block: Elements, *, taste: bool) -> Form:
        """Refuse bad elements now, while that costs nothing but them. Returns the form with them.

        `taste` scores them, for an agent that would take them in unscored.
        """
        values = block.catalogue
        form = form.after(values, block.index.item(0), vectors=self._vectors)
        if taste and self._taster is not None:
            self._taster.scores(block)
        self._rule.vet_elements(values)
        if self._stored and values.dtype.kind not in "biuf":
            encode(values)
        return form

    def outnumbers(self, form: Form, values: Array, position: int) -> bool:
        """Count elements that `form` refused. Have more come in a row, all alike, than it took?"""
        try:
            rival = self._rival if self._rival.since == position else Form()
            self._rival = rival.after(values, position, vectors=self._vectors)
            self._rivals = len(values) + (self._rivals if rival.kind else 0)
        except Unlike:
            self._rival = Form()
            return False
        return self._rivals > position - form.since
