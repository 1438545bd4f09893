"""Numbers as people read them."""

from poolstream.sim.study.summary import GAIN_CLIP, Gain

GAINS = (
    "A gain's interval is for the mean of paired differences, each clipped at"
    f" {GAIN_CLIP:.0%} of the outcome's range."
)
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
        return f"at least {value_of(metric, lower)}" if lower else "too few runs"
    first, second = value_of(metric, lower), value_of(metric, upper)
    if first.partition(" ")[2] == second.partition(" ")[2]:  # The unit once is enough.
        first = first.partition(" ")[0]
    return f"{first} to {second}"


def difference(metric: str, gain: Gain) -> str:
    """Such as "+7.3 points, 95% interval +5.2 to +9.4"."""
    scale, unit, form = (100, " points", "+.1f") if metric in _SHARES else (1, "", "+.3g")
    figures = gain.mean, gain.clipped_mean, *gain.interval
    mean, clipped, lower, upper = (format(scale * x, form) for x in figures)
    if clipped != mean:
        runs = f"{gain.clipped_runs} run{'s' * (gain.clipped_runs > 1)}"
        unit += f"; clipping {runs} at {number(scale * gain.clip)} gives {clipped}"
    return f"{mean}{unit}, 95% interval {lower} to {upper}"
