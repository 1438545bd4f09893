"""A run over time, with a horizontal lane for each actor."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from poolstream.sim import Trace
from poolstream.sim.plots.activities import time_span
from poolstream.sim.plots.lanes import Lane, lanes_of
from poolstream.sim.plots.style import GREY, axes, legend, plain, time_unit
from poolstream.sim.trace.events import require_trace

_MARKERS = {"inverted_triangle": "v", "x": "x", "diamond": "d", "y": "1", "triangle": "^"}


def timeline_height(lanes: list[Lane]) -> float:
    """The inches that leave room for some lanes."""
    return max(1 + len(lanes) / 2, 3.8)


def timeline(trace: Trace, ax: Axes | None = None) -> Axes:
    """Draw what each agent watched, selected and waited for, and each oracle's queue and people."""
    require_trace(trace)
    lanes = lanes_of([trace])
    ax = axes(ax, height=timeline_height(lanes))
    start, end = time_span(trace)
    unit, label = time_unit(end)
    span = (end - start) / unit or 1
    least = span / 500
    centres = range(-1, -len(lanes) - 1, -1)
    key: dict[str, Any] = {}
    for y, lane in zip(centres, lanes, strict=True):
        if len(lane.times):
            tops = y - 0.4 + 0.8 * lane.shares
            ax.fill_between(lane.times / unit, y - 0.4, tops, color=GREY, alpha=0.4, linewidth=0)
        for look, pieces in lane.layers:
            starts, stops = np.reshape([piece[:2] for piece in pieces], (-1, 2)).T / unit
            if look.shape == "bar":
                widths = np.maximum(stops - starts, least)  # A short span is wide enough to see.
                boxes = list(zip(starts, widths, strict=True))
                ax.broken_barh(boxes, (y + look.y - look.height / 2, look.height), fc=look.colour)
                key[look.label] = Patch(color=look.colour)
            else:
                heights = np.full(len(starts), y + look.y)
                marker = _MARKERS[look.shape]
                (key[look.label],) = ax.plot(starts, heights, marker, color=look.colour, ms=5)
    ax.set_yticks(centres, [plain(lane.name) for lane in lanes])
    ax.set(xlabel=label, xlim=(start / unit, start / unit + 1.02 * span))
    legend(ax, key)
    return ax
