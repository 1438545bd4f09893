"""The errors that poolstream raises on purpose. Each takes one message, so that it pickles."""

import math
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np


class PoolstreamError(Exception):
    """Anything whose message is meant for the user."""


class InputError(PoolstreamError, ValueError):
    """A setting, a value or a file cannot be used."""


class RuleError(PoolstreamError, ValueError):
    """A rule broke its contract."""


class ProtocolError(PoolstreamError):
    """An agent asked for something that its setting forbids."""


class JournalError(PoolstreamError):
    """A journal cannot be opened or does not match the agent."""


class JournalMismatch(JournalError):
    """The agent does not repeat the steps that a journal records."""


class Hopeless(InputError):
    """A run would need too many elements."""

    remedy = ", or set max_elements to run it anyway"


class Unlike(InputError):
    """An element has another form than the earlier ones. `field` has mixed text with numbers."""

    field: object = None


def require_count(name: str, value: object, least: int = 1) -> None:
    """Raise an `InputError` unless a setting is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")


def is_number(value: object) -> TypeGuard[float]:
    """Whether it is a real number. numpy takes its time deltas for those, whatever their unit."""
    return isinstance(value, (float, Real)) and not isinstance(value, np.timedelta64)


def require_amount(name: str, value: object, *, positive: bool = False) -> None:
    """Raise an `InputError` unless a setting is finite and not negative; or `positive`."""
    if not is_number(value) or not 0 <= float(value) < math.inf or (positive and not value):
        bound = "above 0" if positive else "of at least 0"
        raise InputError(f"{name} must be a finite number {bound}, not {value!r}")
