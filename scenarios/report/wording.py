"""Numbers as people read them."""

import math
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from poolstream.sim import Words
from poolstream.sim.study.summary import Unit

_CURRENCY_FIRST = ("$", "€", "£", "¥", "₹")
_LARGE = ((1e12, "T"), (1e9, "B"), (1e6, "M"))
_TINY = 1e-5


def number(value: float) -> str:
    """Write three digits, or all those before the point."""
    if 100 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def percent(share: float) -> str:
    """Write a share of runs. It is 0% or 100% only if it means none or all.

    >>> [percent(share) for share in (0, 1 / 300, 0.5, 199 / 200, 1)]
    ['0%', '0.3%', '50%', '99.5%', '100%']
    """
    decimals = 0
    while 0 < share < 1 and round(100 * share, decimals) in (0, 100) and decimals < 4:
        decimals += 1
    return f"{share:.{decimals}%}"


def quality(measure: str, mean: float) -> str:
    """Write what some spot checks found, which is an "accuracy" or else an error."""
    return f"{mean:.0%}" if measure == "accuracy" else number(mean)


def counted_in(words: Words, count: int, noun: str) -> str:
    """Write "3 nurses" for 3 of the noun "annotator", in a scenario's words."""
    field = noun if count == 1 else f"{noun}s"
    return words.format(f"{count:,} {{{field}}}")


def listed(parts: Sequence[str]) -> str:
    """Write "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def _time_unit(seconds: float) -> tuple[float, str]:
    """The seconds in a unit that suits a span, and what follows a figure in that unit."""
    for size, suffix, least in ((86400, " days", 3), (3600, " h", 3), (60, " min", 2)):
        if abs(seconds) >= least * size:
            return size, suffix
    return 1, " s"


def time(seconds: float) -> str:
    """Write a span in the unit that suits it."""
    size, suffix = _time_unit(seconds)
    return number(seconds / size) + suffix


def value_of(unit: Unit, value: float, currency: str = "$") -> str:
    """Write one value of a metric, for a sentence."""
    if unit is Unit.PLAIN:
        return number(value)
    if unit is Unit.SECONDS:
        return time(value)
    return digits_for(unit, [value], [], currency).value(value)


class Digits(NamedTuple):
    """A way to write several figures alike: divided by `size`, and all to the same decimal."""

    size: float
    decimals: int
    prefix: str = ""
    suffix: str = ""

    def value(self, value: float) -> str:
        """Write one figure."""
        figure = f"{value / self.size:z,.{self.decimals}f}"
        sign = "-" if figure.startswith("-") else ""
        return f"{sign}{self.prefix}{figure.removeprefix('-')}{self.suffix}"

    def span(self, interval: Sequence[float]) -> str:
        """Write an interval, such as "3 to 5 min"."""
        lower, upper = interval
        if math.isinf(upper):
            return f"at least {self.value(lower)}" if lower > 0 else "too few runs"
        figure, *_ = self.value(lower).split()  # A unit that is a word is written once.
        return f"{figure} to {self.value(upper)}"

    def hides(self, interval: Sequence[float]) -> bool:
        """Say whether a figure that is clearly not 0 would be left with one digit, or with none."""
        lower, upper = interval
        last_digit = self.size * 0.1**self.decimals
        return lower * upper > 0 and max(abs(lower), abs(upper)) < 10 * last_digit

    def in_points(self) -> "Digits":
        """Return the same for differences. Those of shares are points, with no percent sign."""
        return self._replace(suffix=self.suffix.removesuffix("%"))


def digits_for(
    unit: Unit, means: Sequence[float], intervals: Sequence[tuple[float, float]], currency: str
) -> Digits:
    """Choose digits that give the largest mean three, and a typical interval's width two.

    With no intervals, the least mean gets two.
    """
    largest = max(map(abs, means)) or 1
    widths = [
        upper - lower for lower, upper in intervals if 1e-12 < (upper - lower) / largest < 1e9
    ]
    least = min((abs(mean) for mean in means if abs(mean) > largest / 1e4), default=largest)
    width = median(widths or [least])
    if unit is Unit.SHARE:
        is_fine = width < 0.005 or any(0.98 < mean < 1 for mean in means)
        return Digits(size=0.01, decimals=2 if is_fine else 1, suffix="%")
    step = min(largest / 100, width / 10)
    size, suffix = next(((size, name) for size, name in _LARGE if step >= size / 100), (1.0, ""))
    if largest < _TINY:
        exponent = math.floor(math.log10(largest))
        size = 10.0**exponent
        suffix = f"e{exponent}"
    if unit is Unit.SECONDS:
        size, suffix = _time_unit(median([mean for mean in means if mean] or [0]))
    decimals = max(-math.floor(math.log10(step / size)), 0)
    if unit is not Unit.MONEY:
        return Digits(size, decimals, suffix=suffix)
    if size == 1 and largest >= 0.1:  # Cents are written in full, and no further.
        decimals = 2
    if currency in _CURRENCY_FIRST:
        return Digits(size, decimals, currency, suffix)
    return Digits(size, decimals, suffix=f"{suffix} {currency}")
