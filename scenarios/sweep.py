"""Expanding a study's sweep and variants into cells."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

from poolstream.agents.errors import InputError

MAX_CELLS = 1000


def expand(sweep: Any, variants: Any) -> list[tuple[str | None, dict[str, Any]]]:
    """Each cell's variant and changed settings: every variant, at every point of the sweep."""
    if not isinstance(sweep, Mapping):
        raise InputError("sweep must be a table of settings, each with a list of values")
    if not isinstance(variants, Mapping) or not all(
        isinstance(c, Mapping) for c in variants.values()
    ):
        raise InputError("variants must be named tables of settings, like [variants.fast]")
    for key, values in sweep.items():
        if isinstance(values, str | Mapping) or not hasattr(values, "__len__"):
            raise InputError(f"sweep: {key} needs a list of values, not {values!r}")
        if not len(values):
            raise InputError(f"sweep: {key} has no values")
    for name, changes in variants.items():
        for key in changes.keys() & sweep.keys():
            raise InputError(f"{key} is both swept and set by the variant {name!r}")
    size = math.prod(map(len, sweep.values())) * max(len(variants), 1)
    if size > MAX_CELLS:
        raise InputError(f"the sweep has {size:,} cells, more than the limit of {MAX_CELLS:,}")
    return [
        (name, {**changes, **dict(zip(sweep, point, strict=True))})
        for name, changes in (variants or {None: {}}).items()
        for point in product(*sweep.values())
    ]
