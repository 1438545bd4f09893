"""Distributions of times in a stored study, which keep the meaning that its runs were made with.

A study may hold a spelling such as "expon(40s)", which options refuse as misleading. Its runs used
scipy's reading, so it is opened as "expon(loc=40, scale=1)".
"""

import re
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.scenarios import values as v

_KEYS = ("hold", "think", "label_time", "max_wait", "staff")


def with_explicit_times(stored: Any, key: str = "") -> Any:
    """A study's JSON, or its part under `key`, with each distribution's loc and scale named."""
    if isinstance(stored, dict):
        return {name: with_explicit_times(entry, name) for name, entry in stored.items()}
    if isinstance(stored, list):
        return [with_explicit_times(entry, key) for entry in stored]
    if isinstance(stored, str) and key.lower().replace("-", "_") in _KEYS:
        return v.CALL.sub(_explicit, stored)
    return stored


def _explicit(call: re.Match[str]) -> str:
    try:
        frozen = v.distribution(call[1].lower(), v.several(v.text)(call[2]))
    except InputError:  # A sample, or other words with brackets.
        return call[0]
    return v.written(frozen) or call[0]
