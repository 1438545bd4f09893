"""Numbers as people read them."""

import math
from collections.abc import Sequence

import numpy as np

from poolstream.scenarios.values import counted
from poolstream.sim import Words
from poolstream.sim.study.summary import GAIN_CLIP, PILOT_RUNS, Gain, Unit

ABOUT_INTERVALS = (
    "Each interval holds with probability 95%, however the number of runs was chosen. Those of"
    " outcomes and gains are for the mean of the later runs, clipped to three standard deviations"
    f" around the first {PILOT_RUNS}. Until those show a spread, they are on the declared range,"
    f" with gains clipped at {GAIN_CLIP:.0%} of it."
)
_CURRENCY_FIRST = ("$", "€", "£", "¥", "₹")


def number(value: float) -> str:
    """Write three digits, or all those before the point."""
    if abs(value) >= 1e12:
        return f"{value:.2g}"
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def counted_in(words: Words, count: int, noun: str) -> str:
    """Write "3 nurses" for 3 of the noun "annotator", in a scenario's words."""
    field = noun if count == 1 else f"{noun}s"
    return words.format(f"{count:,} {{{field}}}")


def _time_unit(seconds: float) -> tuple[float, str]:
    """The seconds in a unit that suits a span, and its name."""
    for size, name, least in ((86400, "days", 3), (3600, "h", 3), (60, "min", 2)):
        if seconds >= least * size:
            return size, name
    return 1, "s"


def time(seconds: float) -> str:
    """Write a span in the unit that suits it."""
    size, unit = _time_unit(seconds)
    return f"{number(seconds / size)} {unit}"


def times(column: Sequence[float]) -> list[str]:
    """Write spans all in one unit, with as many decimals as the least needs."""
    size, unit = _time_unit(float(np.median(column)))
    least = min((seconds / size for seconds in column if seconds > 0), default=100)
    decimals = 0
    if least < 100:
        decimals = np.clip(1 - math.floor(math.log10(least)), 1, 4)
    return [f"{seconds / size:,.{decimals}f} {unit}" for seconds in column]


def money(amount: float, currency: str) -> str:
    """Write a symbol before the amount, and any other currency after it."""
    if currency in _CURRENCY_FIRST:
        return f"{currency}{amount:,.2f}"
    return f"{amount:,.2f} {currency}"


def value_of(unit: Unit, value: float, currency: str = "$") -> str:
    """Write a metric's value."""
    match unit:
        case Unit.SHARE:
            return f"{value:.2%}" if 0.98 < value < 1 else f"{value:.1%}"
        case Unit.MONEY:
            return money(value, currency)
        case Unit.SECONDS:
            return time(value)
    return number(value)


def span(unit: Unit, interval: tuple[float, float], currency: str = "$") -> str:
    """Write an interval, such as "3 to 5 min"."""
    lower, upper = interval
    first = value_of(unit, lower, currency)
    if math.isinf(upper):
        return f"at least {first}" if lower > 0 else "too few runs"
    second = value_of(unit, upper, currency)
    figure, _, name = first.partition(" ")
    if name == second.partition(" ")[2]:  # The unit once is enough.
        first = figure
    return f"{first} to {second}"


def amount_of(unit: Unit, size: float) -> str:
    """Write the size of a difference, such as "2 points"."""
    if unit is not Unit.SHARE:
        return number(size)
    return "1 point" if size == 0.01 else f"{100 * size:g} points"


def difference(unit: Unit, gain: Gain) -> str:
    """Write a gain, such as "+7.3 points, 95% interval +5.2 to +9.4"."""
    lower, upper = gain.interval

    def signed(value: float) -> str:
        if unit is not Unit.SHARE:
            return f"{value:+.3g}"
        return format(100 * value, "+.2f" if upper - lower < 0.005 else "+.1f")

    text = signed(gain.mean)
    if unit is Unit.SHARE:
        text += " points"
    if math.isinf(upper):
        return f"{text}, with no interval yet"
    if abs(gain.clipped_mean - gain.mean) > (upper - lower) / 10:
        limits = " and ".join(map(signed, gain.limits))
        runs = counted(gain.clipped_runs, "run")
        text += f"; clipping {runs} at {limits} gives {signed(gain.clipped_mean)}"
    return f"{text}, 95% interval {signed(lower)} to {signed(upper)}"
