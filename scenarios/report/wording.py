"""Numbers as people read them."""

from poolstream.sim.estimate import Interval

_SHARES = ("accuracy", "annotator_use", "success")


def number(value: float) -> str:
    if abs(value) >= 1e12:
        return f"{value:.2g}"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def time(seconds: float) -> str:
    for size, unit, least in ((86400, "days", 3), (3600, "h", 3), (60, "min", 2)):
        if seconds >= least * size:
            return f"{number(seconds / size)} {unit}"
    return f"{number(seconds)} s"


def value_of(metric: str, value: float) -> str:
    if metric in _SHARES:
        return f"{value:.1%}"
    if metric == "money":
        return f"{value:,.2f}"
    return time(value) if metric == "duration" else number(value)


def span(metric: str, lower: float, upper: float | None) -> str:
    if upper is None:
        return f"at least {value_of(metric, lower)}"
    return f"{value_of(metric, lower)} to {value_of(metric, upper)}"


def difference(metric: str, gain: float, interval: Interval) -> str:
    """Such as "+7.3 points (+1.2 to +13.0)"."""
    scale, unit, form = (100, " points", "+.1f") if metric in _SHARES else (1, "", "+.3g")
    middle, lower, upper = (format(scale * x, form) for x in (gain, *interval))
    return f"{middle}{unit}, 95% interval {lower} to {upper}"
