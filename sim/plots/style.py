"""Colours, units and text, the same in every figure."""

import textwrap
import zlib
from collections.abc import Mapping
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter

from poolstream.agents.text import visible

# The palettes of Okabe and Ito and of Paul Tol, which colour-blind readers can tell apart.
_LOOKS = {
    "pool": ("#000000", "s"),
    "swap": ("#0072B2", "o"),
    "secretary": ("#D55E00", "^"),
    "secretary-last": ("#882255", "v"),
    "secretary-precog": ("#CC79A7", "<"),
    "lookahead": ("#56B4E9", "D"),
    "general": ("#332288", "P"),
    "wait": ("#999933", "X"),
    "nowait": ("#44AA99", ">"),
    "quantile": ("#009E73", "p"),
    "first": ("#E69F00", "h"),
    "paced": ("#EE6677", "o"),
    "rolling": ("#AA3377", "D"),
    "dynamic": ("#228833", "^"),
    "kleinberg": ("#997700", "v"),
}
_OTHERS = ("#B66DFF", "#004949", "#661100", "#00C2D1", "#777777", "#5B6B00")
"""For users' agents, which must not be taken for built-in ones."""
_MARKERS = "d>8PX"
GREY = "#777777"
BLUE = "#0072B2"


class Printable(Figure):
    """A figure without matplotlib's usual Type 3 fonts, which publishers refuse."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with rc_context({"pdf.fonttype": 42}):
            super().savefig(*arguments, **options)


def look(agent: str) -> dict[str, Any]:
    """Return an agent's colour and marker, as arguments for `Axes.plot`."""
    code = zlib.crc32(agent.encode())
    other = (_OTHERS[code % len(_OTHERS)], _MARKERS[code % len(_MARKERS)])
    colour, marker = _LOOKS.get(agent, other)
    return {"color": colour, "marker": marker}


def colour(agent: str) -> str:
    """Return an agent's colour."""
    return str(look(agent)["color"])


def plain(text: object) -> str:
    """Escape users' text so that it shows as it is: matplotlib reads $ as mathematics."""
    return visible(text).replace("$", r"\$")


def time_unit(seconds: float) -> tuple[float, str]:
    """Return the seconds in a unit that suits a span, and the axis label."""
    for size, name in ((86400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 3 * size:
            return size, f"time ({name})"
    return 1, "time (seconds)"


def axes(ax: Axes | None, height: float = 0) -> Axes:
    """Give the usual look to the axes, or to new ones of at least a `height` in inches."""
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(
            figsize=(8, max(height, 4.5)), layout="constrained", FigureClass=Printable
        )
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def symbol(color: Any = GREY, linestyle: Any = "", **style: Any) -> Line2D:
    """Make a marker or a line that appears only in a legend."""
    return Line2D([], [], color=color, linestyle=linestyle, **style)


def legend(ax: Axes, entries: Mapping[str, Any] | None = None) -> None:
    """Put a legend beside the plot, where it hides no data.

    `entries` maps each text to its artist. The default is the artists that were given a label.
    """
    if entries is None:
        artists, names = ax.get_legend_handles_labels()
        entries = dict(zip(names, artists, strict=True))
    labels = [
        plain(textwrap.fill(visible(label), width=34, max_lines=3, placeholder="..."))
        for label in entries
    ]
    ax.legend(
        entries.values(),
        labels,
        frameon=False,
        fontsize=9,
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
    )


def log_scale(ax: Axes, which: str) -> None:
    """Make the "x" or the "y" axis logarithmic, and label it with plain numbers."""
    ax.set(**{f"{which}scale": "log"})
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    if low < 1e-5 or high > 1e7:  # Powers of ten are easier to read.
        return
    steps = [1, 1.5, 2, 3, 4, 5, 6, 8]
    if high > 8 * low:
        steps = [1] if high > 300 * low else [1, 2, 5]
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(lambda value, _: f"{value:,.10g}")
    axis.set_minor_formatter(NullFormatter())
