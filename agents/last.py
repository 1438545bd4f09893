"""Keeping what was worked out for a table or a block, which many rounds ask about again."""

from collections.abc import Callable
from typing import Generic, TypeVar

Given = TypeVar("Given")
Result = TypeVar("Result")


class Last(Generic[Result]):
    """The result for the last object that it was given. Identity decides: arrays have no hash."""

    _kept: tuple[object, Result] | None = None

    def of(self, given: Given, work_out: Callable[[Given], Result]) -> Result:
        """`work_out(given)`, which is called only if the last call was for another object."""
        kept = self._kept
        if kept is None or kept[0] is not given:
            kept = self._kept = (given, work_out(given))
        return kept[1]
