"""Numbers as people read them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from poolstream.sim import Words
from poolstream.sim.study.confidence import Confidence
from poolstream.sim.study.summary import Comparison, Unit

_CURRENCY_FIRST = ("$", "€", "£", "¥", "₹")
_LARGE = ((1e12, "T"), (1e9, "B"), (1e6, "M"))


def about_intervals(confidence: Confidence) -> str:
    """Say what a report's intervals promise."""
    when = "however the number of runs was chosen"
    if not confidence.is_anytime:
        when = "for a number of runs that was fixed beforehand"
    return (
        f"Each interval is for a plain mean, and holds with a probability of about 95% {when}."
        " None can allow for a kind of run that has not been seen. Those of differences allow for"
        " the leader being any of the agents."
    )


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
        if abs(seconds) >= least * size:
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
        return f"{'-' if amount < 0 else ''}{currency}{abs(amount):,.2f}"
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
    if value % 1 and 0.001 <= abs(value) < 99.9:  # Zeros at the end keep a column even.
        return f"{value:#.3g}"
    return number(value)


def span(unit: Unit, interval: tuple[float, float], currency: str = "$") -> str:
    """Write an interval, such as "3 to 5 min"."""
    lower, upper = interval
    if math.isinf(upper):
        return f"at least {value_of(unit, lower, currency)}" if lower > 0 else "too few runs"
    return _from_to(value_of(unit, lower, currency), value_of(unit, upper, currency))


def _from_to(first: str, second: str) -> str:
    figure, _, name = first.partition(" ")
    if name == second.partition(" ")[2]:  # The unit once is enough.
        first = figure
    return f"{first} to {second}"


def listed(parts: Sequence[str]) -> str:
    """Write "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def amount_of(unit: Unit, size: float, currency: str) -> str:
    """Write the size of a difference, such as "2 points"."""
    if unit is Unit.PLAIN:
        return number(size)
    if unit is not Unit.SHARE:
        return value_of(unit, size, currency)
    return "1 point" if size == 0.01 else f"{100 * size:g} points"


def _figures(unit: Unit, values: Sequence[float], currency: str) -> list[str]:
    """Write a difference and the ends of its interval, with the digits that the width warrants."""
    if unit is Unit.MONEY:
        return [money(value, currency) for value in values]
    size = 0.01 if unit is Unit.SHARE else 1.0
    name = ""
    if unit is Unit.SECONDS:
        size, name = _time_unit(max(map(abs, values)))
    scale = (max(values) - min(values) or abs(values[0])) / size
    decimals = 0
    if 0 < scale < 100:
        decimals = max(1 - math.floor(math.log10(scale / 5)), 1)
    if unit is Unit.SHARE:
        decimals = 2 if 0 < scale < 0.5 else 1
    return [f"{value / size:z,.{decimals}f} {name}".strip() for value in values]


def difference(unit: Unit, gain: Comparison, currency: str) -> str:
    """Write a gain or a loss, such as "a gain of 7.3 points, 95% interval 5.2 to 9.4"."""
    if gain.mean == 0 and gain.deviation == 0:
        return "the same in every run"
    word = "a gain" if gain.mean >= 0 else "a loss"
    ends = sorted(math.copysign(1, gain.mean) * end for end in gain.interval)
    size, *ends_text = _figures(unit, [abs(gain.mean), *ends[: 2 * (gain.runs > 1)]], currency)
    text = f"{word} of {size} points" if unit is Unit.SHARE else f"{word} of {size}"
    if not ends_text:
        return f"{text}, with no interval yet"
    return f"{text}, 95% interval {_from_to(*ends_text)}"


class Digits(NamedTuple):
    """How a table writes an outcome, its intervals and its differences, all to the same digit."""

    size: float
    decimals: int
    prefix: str = ""
    suffix: str = ""

    def value(self, value: float) -> str:
        """Write one figure."""
        figure = f"{value / self.size:z,.{self.decimals}f}"
        sign = "-" if figure.startswith("-") else ""
        return f"{sign}{self.prefix}{figure.removeprefix('-')}{self.suffix}"

    def span(self, interval: tuple[float, float]) -> str:
        """Write an interval."""
        lower, upper = interval
        if math.isinf(upper):
            return f"at least {self.value(lower)}" if lower > 0 else "too few runs"
        return _from_to(self.value(lower), self.value(upper))

    def gap(self, gap: Comparison, *, with_interval: bool) -> str:
        """Write a difference, such as "7.3 (5.2 to 9.4)". That of shares is in points."""
        digits = self._replace(suffix=self.suffix.removesuffix("%"))
        if with_interval and gap.runs > 1 and gap.interval.lower < gap.interval.upper:
            return f"{digits.value(gap.mean)} ({digits.span(gap.interval)})"
        return digits.value(gap.mean)


def digits_for(
    unit: Unit, means: Sequence[float], intervals: Sequence[tuple[float, float]], currency: str
) -> Digits:
    """Choose digits that give the largest mean three, and a typical interval's width two."""
    largest = max(map(abs, means)) or 1
    widths = [upper - lower for lower, upper in intervals if 1e-9 < (upper - lower) / largest < 1e9]
    width = float(np.median(widths or [largest]))
    if unit is Unit.SHARE:
        is_fine = width < 0.005 or any(0.98 < mean < 1 for mean in means)
        return Digits(size=0.01, decimals=2 if is_fine else 1, suffix="%")
    step = min(largest / 100, width / 10)
    size, suffix = next(((size, name) for size, name in _LARGE if step >= size / 100), (1.0, ""))
    prefix = ""
    if unit is Unit.SECONDS:
        size, name = _time_unit(largest)
        suffix = f" {name}"
    elif unit is Unit.MONEY and currency in _CURRENCY_FIRST:
        prefix = currency
    elif unit is Unit.MONEY:
        suffix += f" {currency}"
    decimals = max(-math.floor(math.log10(step / size)), 0)
    if unit is Unit.MONEY and size == decimals == 1:  # Cents are written in full.
        decimals = 2
    return Digits(size, decimals, prefix, suffix)
