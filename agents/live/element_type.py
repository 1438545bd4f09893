"""What a stream's elements look like. One that is unlike the others would break every round."""

import sys
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from poolstream.agents.elements import Array, is_flat
from poolstream.agents.errors import InputError, Unlike

MAX_DEPTH = 30
TEXT = "text"
NUMBERS = "numbers"

_MOST_FIELDS = 2000
"""Beyond so many, as in a bag of words, new fields are not followed."""

_LARGEST = sys.float_info.max
_NUMBERS = frozenset({int, float})
_CONTAINERS = (dict, list, tuple, set, frozenset, np.ndarray)
_TOO_DEEP = f"a value is nested over {MAX_DEPTH} deep"


@dataclass(frozen=True)
class ElementType:
    """The type of a run's elements, as far as they have shown it.

    Attributes:
        kind: Such as "numbers", "str" or "dict". None before the first element.
        since: The position of the first element.
        fields: The fields of records, each with the kind of its values if that is known.
        always: The fields that every record has had.
        grown: The position of the last record with a new field.
    """

    kind: str | None = None
    since: int = 0
    fields: Mapping[Any, str | None] = field(default_factory=dict)
    always: frozenset[Any] = frozenset()
    grown: int = 0

    def after(
        self, values: Array, position: int, vet: Callable[[Any], None], *, vectors: bool
    ) -> "ElementType":
        """The type with these elements too. It raises `Unlike` if one does not fit.

        `vet` may refuse an element too. With `vectors`, a field's lists of numbers must be equally
        long.
        """
        if values.dtype.kind != "O":
            if values.ndim > MAX_DEPTH:
                raise InputError(_TOO_DEEP)
            kind = NUMBERS if values.ndim == 1 else f"numbers of shape {values.shape[1:]}"
            return self._of_kind(kind, position)
        found = self
        shapes = set()
        for place, value in enumerate(values, position):
            shape = _shape_of(value)
            if shape is not None and shape in shapes:
                continue
            shapes.add(shape)
            vet(value)
            if found.kind is None and isinstance(value, dict):
                found = replace(found, always=frozenset(value))
            found = found._of_kind(type(value).__name__, place)
            if isinstance(value, dict):
                found = found._with_record(value, place, vectors)
        return found

    def _of_kind(self, kind: str, position: int) -> "ElementType":
        if self.kind is None:
            return replace(self, kind=kind, since=position)
        if kind != self.kind:
            raise Unlike(f"this element is {kind}, but the run's first was {self.kind}")
        return self

    def _with_record(self, record: dict[Any, Any], position: int, vectors: bool) -> "ElementType":
        learned = {}
        for key, value in record.items():
            kind = _kind_of(value, vectors)
            earlier = self.fields.get(key)
            if kind and earlier and kind != earlier:
                error = Unlike(
                    f"field {key!r} is {value!r:.60}, but the first elements gave {earlier}"
                )
                error.field = key if {kind, earlier} == {TEXT, NUMBERS} else None
                raise error
            if key not in self.fields or (kind and not earlier):
                learned[key] = kind
        new = [key for key in learned if key not in self.fields]
        gone = self.always.difference(record)
        if gone and new and self._is_settled(position):
            raise Unlike(
                f"this element has {_named(new)}, and lacks {_named(gone)}, which all earlier"
                " ones had. Was a field renamed? If one is only missing, give it as null"
            )
        found = replace(self, always=self.always - gone) if gone else self
        if learned and len(self.fields) < _MOST_FIELDS:
            grown = position if new else self.grown
            found = replace(found, fields={**self.fields, **learned}, grown=grown)
        return found

    def _is_settled(self, position: int) -> bool:
        """Whether new fields have stopped coming, as they never do in a bag of words."""
        enough = max(3, 2 * (self.grown - self.since + 1))
        return position - self.since >= enough and len(self.fields) < _MOST_FIELDS


def _shape_of(value: Any) -> Hashable:
    """The fields of a flat record and their types. Records of one shape are all sound, or none is.

    It is None for any other element, and for a record with a missing or a huge number.
    """
    if not is_flat(value):
        return None
    for number in value.values():
        if type(number) in _NUMBERS and not -_LARGEST < number < _LARGEST:
            return None
    return *value, *map(type, value.values())


def require_plain(value: Any, depth: int = 0) -> None:
    """Refuse a value that could be neither stored nor fitted."""
    if isinstance(value, int) and abs(value) > _LARGEST:
        raise InputError("a number is too large: it has over 308 digits")
    if not isinstance(value, _CONTAINERS):
        return
    if depth >= MAX_DEPTH:
        raise InputError(_TOO_DEEP)
    parts: Iterable[Any] = value
    if isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, np.ndarray):
        parts = value.flat if value.dtype == object else ()
    for part in parts:
        if type(part) is not float and type(part) is not str:
            require_plain(part, depth + 1)


def _kind_of(value: Any, vectors: bool) -> str | None:
    if isinstance(value, str):
        return TEXT
    if isinstance(value, int | float | np.number):
        return NUMBERS if value == value else None
    if vectors and isinstance(value, list | tuple | np.ndarray):
        entries = value.ravel().tolist() if isinstance(value, np.ndarray) else value
        if entries and all(isinstance(entry, int | float | np.number) for entry in entries):
            return f"lists of {len(entries)} numbers"
        return "other lists"
    return None


def _named(keys: Iterable[Any]) -> str:
    return ", ".join(sorted(f"{key!r:.40}" for key in keys)[:5])
