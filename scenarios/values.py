"""Parsers for option values as people type them. Each also accepts what it returns."""

import difflib
import math
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

from poolstream.agents.errors import InputError
from poolstream.sim.source.arrivals import Schedule

_UNIT_NAMES = {
    0.001: "ms msec millisecond",
    1.0: "s sec second",
    60.0: "m min minute",
    3600.0: "h hr hour",
    86400.0: "d day",
    604800.0: "w week",
}
TIME_UNITS = {name: size for size, names in _UNIT_NAMES.items() for name in names.split()}
TIME_UNITS |= {
    f"{name}s": size for name, size in TIME_UNITS.items() if len(name) > 1 and name != "ms"
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_LONGEST_TEXT = 2000
_LARGEST = 1e15
_SLOWEST = 1e-9
"""Elements a second: one in thirty years."""
CALL = re.compile(r"\b(\w+)\(([^()]*)\)")
"""How a distribution is written: its name, and its arguments."""
_SHAPES_ARE_TIMES = ("poisson", "randint", "loguniform", "reciprocal")
_EXAMPLES = {
    "expon": "expon(scale=40s), for a mean of 40s",
    "uniform": "uniform(loc=20s, scale=40s), for 20s to 60s: scale is the width",
    "norm": "norm(40s, 5s), for a mean of 40s and a standard deviation of 5s",
    "gamma": "gamma(2, scale=20s), for a shape of 2 and a mean of 2 times 20s",
    "lognorm": "lognorm(0.5, scale=40s), for a median of 40s and a sigma of 0.5",
    "triang": "triang(0.25, loc=20s, scale=40s), for 20s to 60s with its peak a quarter along",
}

Rate = float | list[list[float]]
"""Elements a second, or [rate, seconds] for each period of a cycle."""


def suggestion(word: object, known: Iterable[str]) -> str:
    """Advice on a misspelled word: the closest of the known ones, or else a list of them."""
    names = list(known)
    lowered = [name.lower() for name in names]
    if close := difflib.get_close_matches(str(word).lower(), lowered, n=1):
        return f"did you mean {names[lowered.index(close[0])]!r}?"
    return f"choose from {first_few(names, 30)}"


def first_few(entries: Sequence[object], most: int) -> str:
    """A list for a message, with dots if some are left off."""
    shown = ", ".join(map(str, entries[:most]))
    return f"{shown}, ..." if len(entries) > most else shown


def counted(count: int, thing: str) -> str:
    """Such as "1 run" or "1,200 runs"."""
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def _number(value: Any) -> float:
    """The value as a float, or NaN if it is no number."""
    if isinstance(value, str | Real) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            return float(value)
    return math.nan


def amount(value: Any) -> float:
    """A number from 0 to 10^15, which leaves room to multiply and add."""
    number = _number(value)
    if not 0 <= number < math.inf:
        raise InputError(f"{value!r} is not a number of at least 0, written like 1200 or 0.5")
    if number > _LARGEST:
        raise InputError(f"{value!r} is more than the limit of {_LARGEST:g}")
    return number


def whole(least: int, most: int = 10**15) -> Callable[[Any], int]:
    """A parser of whole numbers from `least` to `most`."""

    def parse(value: Any) -> int:
        number = _number(value)
        if not (number.is_integer() and least <= number <= most):
            raise InputError(f"{value!r} is not a whole number from {least} to {most:,}")
        return int(number)

    return parse


def share(value: Any) -> float:
    """A number from 0 to 1, or a percentage."""
    if isinstance(value, str) and value.strip().endswith("%"):
        number = amount(value.strip()[:-1]) / 100
    else:
        number = amount(value)
    if number > 1:
        raise InputError(f"{value!r} is more than 1; write a share like 0.05 or 5%")
    return number


def difference(value: Any) -> float:
    """A number, or hundredths of one: "1%" or "1 point"."""
    points = re.fullmatch(r"(.*?)(?:%|points?)", str(value).strip().lower()[:_LONGEST_TEXT])
    if points:
        return amount(points[1]) / 100
    return amount(value)


def duration(value: Any) -> float:
    """Seconds, from 40, "40s", "1.5 min", "1h30m" or "0:20:00"."""
    if hasattr(value, "total_seconds"):
        return amount(value.total_seconds())
    if not isinstance(value, str):
        return amount(value)
    text = value.strip().lower()[:_LONGEST_TEXT]
    if re.fullmatch(_NUMBER, text):
        return amount(text)
    if clock := re.fullmatch(r"(\d+):([0-5]\d):([0-5]\d)", text):
        return amount(int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3]))
    term = rf"({_NUMBER})\s*([a-z]+)\s*"
    terms = re.findall(term, text)
    if not terms or re.sub(term, "", text) or any(unit not in TIME_UNITS for _, unit in terms):
        raise InputError(f"{value!r} is not a duration; write it like 40s, 1.5min or 2h")
    return amount(sum(float(number) * TIME_UNITS[unit] for number, unit in terms))


def written_duration(seconds: float) -> str:
    """Seconds as `duration` reads them, in the largest unit that leaves no fraction."""
    exact = [name for name in ("d", "h", "min") if seconds % TIME_UNITS[name] == 0]
    unit = exact[0] if exact and seconds else "s"
    return f"{seconds / TIME_UNITS[unit]:.15g}{unit}"


def with_unit(rate: float) -> tuple[float, str]:
    """A rate per second as a count in the shortest unit of time that has one, such as (5, "h")."""
    unit = next((name for name in ("s", "min", "h") if rate * TIME_UNITS[name] >= 1), "d")
    return rate * TIME_UNITS[unit], unit


def times(value: Any) -> Any:
    """A duration, or how durations vary: "gamma(2, scale=20s)" from scipy, or a list of them."""
    if isinstance(value, str) and (call := CALL.fullmatch(value[:_LONGEST_TEXT].strip())):
        name = call[1].lower()
        arguments = several(text)(call[2])
        if name == "sample":
            return times(arguments)
        frozen = distribution(name, arguments)
        if _is_misleading(frozen, arguments):
            raise InputError(f"scipy may misread {value!r}; write it like {_spelling(frozen.dist)}")
        return frozen
    if _is_list(value):
        if not len(value):
            raise InputError("the sample is empty")
        return [duration(entry) for entry in value]
    if callable(value) or hasattr(value, "cdf"):
        return value
    return duration(value)


def scipy_family(name: str) -> Any:
    """The family of distributions that has this name in `scipy.stats`."""
    from scipy import stats

    kinds = stats.rv_continuous | stats.rv_discrete
    known = [word for word in stats.__all__ if isinstance(getattr(stats, word), kinds)]
    if name not in known:
        raise InputError(f"scipy has no distribution {name!r}; {suggestion(name, known)}")
    return getattr(stats, name)


def distribution(name: str, arguments: list[str]) -> Any:
    """The distribution that scipy makes of arguments such as "2" and "scale=20s"."""
    family = scipy_family(name)
    positional = []
    named = {}
    for argument in arguments:
        key, _, number = argument.rpartition("=")
        if key:
            named[key.strip()] = duration(number)
        else:
            positional.append(duration(number))
    try:
        return family(*positional, **named)
    except TypeError:
        raise InputError(f"write {name} like {_spelling(family)}") from None


def _is_misleading(frozen: Any, arguments: list[str]) -> bool:
    """Whether scipy reads the arguments otherwise than people mean them.

    It takes expon(40s) for 40 seconds plus a mean of one, the second number of uniform(20s, 60s)
    for a width, and the 40s of lognorm(40s) for a shape.
    """
    family = frozen.dist
    if family.name == "norm" and len(frozen.args) == 2:  # The mean and the standard deviation.
        return False
    if len(frozen.args) > family.numargs:
        return True
    if family.name in _SHAPES_ARE_TIMES:
        return False
    for argument in arguments:
        key, _, number = argument.lower().rpartition("=")
        if key.strip() not in ("loc", "scale") and not re.fullmatch(_NUMBER, number.strip()):
            return True
    return _needs_scale(family) and "scale" not in frozen.kwds


def _needs_scale(family: Any) -> bool:
    return hasattr(family, "pdf") and family.name not in _SHAPES_ARE_TIMES


def _spelling(family: Any) -> str:
    """How to write a distribution of this family, for a message."""
    if family.name in _EXAMPLES:
        return _EXAMPLES[family.name]
    parts = [f"{shape}=NUMBER" for shape in re.findall(r"\w+", family.shapes or "")]
    if _needs_scale(family):
        parts.append("scale=TIME")
    return f"{family.name}({', '.join(parts)}), with scipy's parameters; loc=TIME adds a fixed time"


def written(frozen: Any) -> str | None:
    """One of scipy's frozen distributions, as `times` reads it. None for any other object."""
    if not hasattr(frozen, "kwds") or not hasattr(frozen, "dist"):
        return None
    from scipy import stats

    family = frozen.dist
    shapes = frozen.args[: family.numargs]
    named = dict(zip(("loc", "scale"), frozen.args[family.numargs :], strict=False)) | frozen.kwds
    if _needs_scale(family):
        named.setdefault("scale", 1)
    is_scipys = type(getattr(stats, family.name, None)) is type(family)
    if not is_scipys or min([*shapes, *named.values()]) < 0:
        return None
    parts = [f"{number:.15g}" for number in shapes]
    parts += [f"{key}={number:.15g}" for key, number in named.items()]
    return f"{family.name}({', '.join(parts)})"


def rate(value: Any) -> Rate:
    """From 5, "5/s", "300 per minute", "1/10s", or a cycle: "5/s for 8h, 1/s for 16h"."""
    if isinstance(value, str) and " for " in value.lower():
        value = [period.split(" for ") for period in value.lower().split(",")]
    parse = _cycle if isinstance(value, list | tuple) else positive(_plain_rate)
    parsed: Rate = parse(value)
    if mean_rate(parsed) < _SLOWEST:
        raise InputError(f"a mean rate under {_SLOWEST:g} a second is too slow to simulate")
    return parsed


def _cycle(value: Sequence[Any]) -> list[list[float]]:
    if not all(isinstance(period, list | tuple) and len(period) == 2 for period in value):
        raise InputError("write a varying rate like '5/s for 8h, 1/s for 16h'")
    periods = [[_plain_rate(speed), positive(duration)(length)] for speed, length in value]
    if not any(speed for speed, _ in periods):
        raise InputError("a varying rate needs a period with arrivals")
    return periods


def _plain_rate(value: Any) -> float:
    if not isinstance(value, str):
        return amount(value)
    count, *per = re.split(r"/|\bper\b", value.lower(), maxsplit=1)
    span = per[0].strip() if per else "s"
    try:
        return amount(amount(count) / positive(duration)(TIME_UNITS.get(span, span)))
    except InputError:
        raise InputError(f"{value!r} is not a rate; write it like 5/s or 300/min") from None


def positive(parse: Callable[[Any], float]) -> Callable[[Any], float]:
    """A parser like `parse` that refuses 0."""

    def checked(value: Any) -> float:
        number = parse(value)
        if not number:
            raise InputError(f"{value!r} must be above 0")
        return number

    return checked


def at_most(limit: float, parse: Callable[[Any], float]) -> Callable[[Any], float]:
    """A parser like `parse` that refuses numbers over `limit`."""

    def checked(value: Any) -> float:
        number = parse(value)
        if number > limit:
            raise InputError(f"{value!r} is more than the limit of {limit:g}")
        return number

    return checked


def flag(value: Any) -> bool:
    """True or false, also written as yes or no, on or off, 1 or 0."""
    word = str(value).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise InputError(f"{value!r} is neither true nor false")
    return word in ("true", "yes", "on", "1")


def choice(*options: str) -> Callable[[Any], str]:
    """A parser of one of these words, in any letter case."""

    def parse(value: Any) -> str:
        word = str(value).strip().lower()
        if word not in options:
            raise InputError(f"unknown value {value!r}; {suggestion(word, options)}")
        return word

    return parse


def thing(value: Any) -> Any:
    """A name or a path, or in Python the object itself."""
    if isinstance(value, bool | int | float | list | dict):
        raise InputError(f"{value!r:.60} is not a name")
    if isinstance(value, str | os.PathLike):
        return os.fspath(value).strip()
    return value


def text(value: Any) -> str:
    """A single value, as a string."""
    if isinstance(value, list | dict):
        raise InputError(f"{value!r:.60} is not a single value")
    return str(value)


def several(parse: Callable[[Any], Any]) -> Callable[[Any], list[Any]]:
    """A parser of a list, or of its entries with commas between. `parse` reads each entry."""

    def parse_all(value: Any) -> list[Any]:
        if isinstance(value, str):
            value = [entry.strip() for entry in value.split(",") if entry.strip()]
        if _is_list(value):
            return [parse(entry) for entry in value]
        return [parse(value)]

    return parse_all


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1


def mean_rate(rate: Rate) -> float:
    """Elements a second, on average over a cycle."""
    return Schedule(rate).mean_rate if isinstance(rate, list) else rate
