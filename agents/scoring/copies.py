"""Telling new elements from copies of those that were bought already."""

import copy
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, Elements, as_array, identities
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

    def new(self, xs: Array) -> Array:
        """Which of the values are not in the set."""
        size = self._size  # A snapshot ignores what was added after it.
        return np.array([self._order.get(key, size) >= size for key in value_keys(xs)], bool)

    def only_new(self, where: Predicate | None = None) -> Predicate:
        """A predicate for the new elements among those that pass `where`."""

        def passes(block: Elements) -> Array:
            if where is None:
                return self.new(block.xs)
            mask = where(block)
            few = mask.nonzero()[0]
            if len(few):
                mask[few] = self.new(block[few].xs)
            return mask

        return passes


def value_keys(xs: Array) -> list[Hashable]:
    """A key for each element, equal for equal elements whatever type their numbers have."""
    if not xs.size:
        return [()] * len(xs)
    if xs.ndim == 1 and xs.dtype == object:
        return _object_keys(xs)
    if xs.ndim == 1 or xs.dtype.kind not in "biuf":
        return identities(xs)
    numbers = xs.astype(float) + 0.0  # Adding 0 makes -0 the same as 0.
    numbers[np.isnan(numbers)] = np.nan
    # A wide row is held as a 64-bit hash.
    return list(map(hash, identities(numbers)))


def _object_keys(xs: Array) -> list[Hashable]:
    """A sequence among others of another length must get the key that it gets alone, as a row."""
    keys = identities(xs)
    for offset, x in enumerate(xs):
        if isinstance(x, list | tuple | np.ndarray):
            alone = as_array([x])
            if alone.dtype != object:
                (keys[offset],) = value_keys(alone)
    return keys
