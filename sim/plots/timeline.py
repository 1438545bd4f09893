"""A run over time, with a horizontal lane for each actor."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import Patch

from poolstream.sim.plots.activities import time_span
from poolstream.sim.plots.lanes import Layer, actor_lanes, source_lanes
from poolstream.sim.plots.style import GREY, axes, legend, plain, time_unit
from poolstream.sim.trace.events import Trace

_MARKERS = {"inverted_triangle": "v", "x": "x", "diamond": "d", "y": "1", "triangle": "^"}


def timeline(trace: Trace, ax: Axes | None = None) -> Axes:
    """Draw what each agent watched, selected and waited for, and each oracle's queue and people."""
    ax = axes(ax)
    start, end = time_span(trace)
    unit, label = time_unit(end)
    lanes = [*source_lanes(trace), *actor_lanes(trace)]
    centres = range(-1, -len(lanes) - 1, -1)
    key = {}
    for y, lane in zip(centres, lanes, strict=True):
        if len(lane.times):
            tops = y - 0.4 + 0.8 * lane.shares
            ax.fill_between(lane.times / unit, y - 0.4, tops, color=GREY, alpha=0.4, linewidth=0)
        for layer in lane.layers:
            if layer.shape == "bar":
                key[layer.label] = _bars(ax, layer, y, unit, least=(end - start) / 500)
            else:
                key[layer.label] = _marks(ax, layer, y, unit)
    ax.set_xlabel(label)
    ax.set_yticks(centres, [plain(lane.name) for lane in lanes])
    ax.set_ylim(-len(lanes) - 0.6, -0.3)
    ax.set_xlim(start / unit, (1.02 * end - 0.02 * start) / unit or 1)
    ax.tick_params(axis="y", length=0)
    legend(ax, key)
    return ax


def _bars(ax: Axes, layer: Layer, y: float, unit: float, least: float) -> Any:
    """A span shorter than `least` seconds is drawn that wide, and a long one ends with a gap."""
    boxes = []
    for start, stop, _ in layer.pieces:
        width = stop - start
        if width > 4 * least:
            width -= least
        boxes.append((start / unit, max(width, least) / unit))
    bottom = y + layer.y - layer.height / 2
    ax.broken_barh(boxes, (bottom, layer.height), facecolor=layer.colour, linewidth=0)
    return Patch(color=layer.colour)


def _marks(ax: Axes, layer: Layer, y: float, unit: float) -> Any:
    times = [piece.start / unit for piece in layer.pieces]
    heights = [y + layer.y] * len(times)
    marker = _MARKERS[layer.shape]
    (marks,) = ax.plot(times, heights, color=layer.colour, marker=marker, ls="", markersize=5)
    return marks
