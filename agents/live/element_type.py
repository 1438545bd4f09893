"""What a stream's elements look like. One that is unlike the others would break every round."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from poolstream.agents.elements import Array
from poolstream.agents.errors import InputError, Unlike

MAX_DEPTH = 30
TEXT, NUMBERS = "text", "numbers"

_MOST_FIELDS = 2000
"""Beyond so many, as in a bag of words, new fields are not followed."""

_NESTING = (dict, list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Form:
    """The form of the elements from position `since` on.

    Records have `fields`, each with the kind of its values if that is known. `always` are those
    that every record had, and `grown` is the position of the last record with a new field.
    """

    kind: str | None = None
    since: int = 0
    fields: Mapping[Any, str | None] = field(default_factory=dict)
    always: frozenset[Any] = frozenset()
    grown: int = 0

    def after(self, values: Array, position: int, *, vectors: bool) -> "Form":
        """The form with these elements too; itself, if they add nothing.

        With `vectors`, a field's lists of numbers must be equally long.
        """
        if values.dtype.kind != "O":
            if values.ndim == 1:
                return self if self.kind == NUMBERS else self._of_kind(NUMBERS, position)
            if values.ndim > MAX_DEPTH:
                raise _too_deep()
            return self._of_kind(f"numbers of shape {values.shape[1:]}", position)
        form = self
        for place, value in enumerate(values, position):
            require_plain(value)
            is_first, form = form.kind is None, form._of_kind(type(value).__name__, place)
            if isinstance(value, dict):
                form = replace(form, always=frozenset(value)) if is_first else form
                form = form._with_record(value, place, vectors)
        return form

    def before(self, count: int) -> "Form":
        """The same, if its elements came before position 0."""
        return replace(self, since=self.since - count, grown=self.grown - count)

    def _of_kind(self, kind: str, position: int) -> "Form":
        if self.kind is None:
            return Form(kind, position)
        if kind != self.kind:
            raise Unlike(f"this element is {kind}, but the first one was {self.kind}")
        return self

    def _with_record(self, record: dict[Any, Any], position: int, vectors: bool) -> "Form":
        form, learned = self, {}
        for key, value in record.items():
            kind, earlier = _kind_of(value, vectors), self.fields.get(key)
            if kind and earlier and kind != earlier:
                error = Unlike(
                    f"field {key!r} is {value!r:.60}, but the first elements gave {earlier}"
                )
                error.field = key if {kind, earlier} == {TEXT, NUMBERS} else None
                raise error
            if key not in self.fields or (kind and not earlier):
                learned[key] = kind
        new = [key for key in learned if key not in self.fields]
        if gone := self.always.difference(record):
            if new and self._is_settled(position):
                raise Unlike(
                    f"this element has {_named(new)}, and lacks {_named(gone)}, which all earlier"
                    " ones had. Was a field renamed? If one is only missing, give it as null"
                )
            form = replace(form, always=self.always - gone)
        if learned and len(self.fields) < _MOST_FIELDS:
            grown = position if new else self.grown
            form = replace(form, fields={**self.fields, **learned}, grown=grown)
        return form

    def _is_settled(self, position: int) -> bool:
        """Whether new fields have stopped coming, as they never do in a bag of words."""
        count = position - self.since
        return (
            count >= max(3, 2 * (self.grown - self.since + 1)) and len(self.fields) < _MOST_FIELDS
        )


def require_plain(value: Any, depth: int = 0) -> None:
    """Refuse a value that could be neither stored nor fitted."""
    if isinstance(value, int) and abs(value) > sys.float_info.max:
        raise InputError("a number is too large: it has over 308 digits")
    if not isinstance(value, _NESTING):
        return
    if depth >= MAX_DEPTH:
        raise _too_deep()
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


def _too_deep() -> InputError:
    return InputError(f"a value is nested over {MAX_DEPTH} deep")
