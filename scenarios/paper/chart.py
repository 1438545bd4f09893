"""What a check measured, as plain data that a worker can send and a figure can show."""

from typing import NamedTuple

from numpy.typing import ArrayLike

BLUE = "#0072B2"
RED = "#D55E00"
GREEN = "#009E73"
GREY = "#777777"


class Series(NamedTuple):
    """One line, which is level if `ys` is a single number.

    `style` is a format of matplotlib's, and `errors` are the half-lengths of error bars.
    """

    label: str
    ys: ArrayLike
    colour: str
    style: str = "-"
    errors: ArrayLike | None = None


class Chart(NamedTuple):
    """Lines over the same `xs`. `log` names the logarithmic axes: "x", "y" or "xy"."""

    name: str
    title: str
    x_label: str
    y_label: str
    xs: ArrayLike
    series: list[Series]
    caption: str
    log: str = "xy"
