"""Telling new elements from copies of those that were bought already."""

import copy
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Elements, as_array, value_keys
from poolstream.agents.protocol import Predicate


class Copies:
    """A set of values. Elements are compared by value, so 1 is a copy of 1.0, and NaN of NaN."""

    def __init__(self, xs: Iterable[Any] = ()):
        keys = dict.fromkeys(value_keys(as_array(list(xs))))
        self._order = {key: number for number, key in enumerate(keys)}
        self._size = len(keys)

    def __len__(self) -> int:
        return self._size

    def add(self, x: Any) -> None:
        """Put a value in the set."""
        self.update(as_array([x]))

    def update(self, xs: Array) -> None:
        """Put some values in the set."""
        for key in value_keys(xs):
            self._order.setdefault(key, len(self._order))
        self._size = len(self._order)

    def copy(self) -> "Copies":
        """A set of its own with the same values. That is far quicker than making it from them."""
        other = copy.copy(self)
        other._order = self._order.copy()
        return other

    def snapshot(self) -> "Copies":
        """The set as it stands, for reading only. It shares this one's memory."""
        return copy.copy(self)

    def new(self, keys: Iterable[Hashable]) -> Array:
        """Which of some values are not in the set, given their `value_keys`."""
        size = self._size  # A snapshot ignores what was added after it.
        return np.array([self._order.get(key, size) >= size for key in keys], bool)

    def only_new(self, where: Predicate | None = None) -> Predicate:
        """A predicate for the new elements among those that pass `where`."""

        def passes(block: Elements) -> Array:
            if where is None:
                return self.new(block.keys)
            mask = where(block)
            few = mask.nonzero()[0]
            if len(few):
                mask[few] = self.new(block[few].keys)
            return mask

        return passes
