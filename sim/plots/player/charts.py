"""The page's plots, made with Bokeh. The page's script finds their parts by name.

Users' text reaches them only as `PlainText` or as cells of a data source, so it is never read as
markup or as mathematics.
"""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from bokeh import models
from bokeh.embed import json_item
from bokeh.models.annotations import Span
from bokeh.plotting import figure

from poolstream.agents.text import visible
from poolstream.sim.plots.activities import LOOKS
from poolstream.sim.plots.lanes import Lane
from poolstream.sim.plots.style import BLUE, GREY, time_unit

NOW = "#CC3311"
HELD = LOOKS["held"].colour
LOOKAHEAD = LOOKS["peek"].colour
_LANE_PIXELS = 40
_BELT_PIXELS = 26
_SCORE_PIXELS = 170
_LONGEST_NAME = 30


def stage(scores: list[float], end: float) -> Any:
    """The plot on which elements pass one agent. It is empty, and the script fills it.

    Scores are above, if there are any. Below is the belt, with a dot for each element.
    """
    pixels = _BELT_PIXELS + 22 + _SCORE_PIXELS * bool(scores)
    plot = _figure(frame_height=pixels, x_range=(0, 1), tools="", toolbar_location=None)
    plot.x_range.name = "view"
    _, plot.xaxis.axis_label = time_unit(end)
    plot.extra_y_ranges = {"pixels": models.Range1d(start=0, end=pixels)}
    low = min(scores, default=0.0)
    high = max(scores, default=0.0)
    per_pixel = (high - low or 1) / (_SCORE_PIXELS - 20)
    bottom = low - (_BELT_PIXELS + 12) * per_pixel
    plot.y_range = models.Range1d(start=bottom, end=high + 30 * per_pixel)
    plot.yaxis[0].update(bounds=(low, high), axis_label="score", visible=bool(scores))
    plot.yaxis[0].formatter = models.BasicTickFormatter(power_limit_high=9)
    plot.min_border_left = 60

    def rows(name: str, *columns: str) -> Any:
        data: Any = {key: [] for key in ("start", "stop", *columns)}
        return models.ColumnDataSource(data, name=name)

    def in_pixels(name: str, *columns: str) -> dict[str, Any]:
        return {"source": rows(name, *columns), "y_range_name": "pixels"}

    for name, colour, offset in (("hold", HELD, 5), ("window", LOOKAHEAD, 5), ("now", NOW, -26)):
        zone = in_pixels(name, "text") | {"color": colour}
        plot.quad("start", "stop", pixels, 0, fill_alpha=0.13, line_alpha=0.6, **zone)
        plot.text("start", pixels - 16, "text", x_offset=offset, text_font_size="12px", **zone)
    plot.quad("start", "stop", _BELT_PIXELS, 0, color="colour", **in_pixels("belt", "colour"))
    plot.scatter("start", _BELT_PIXELS / 2, size=5, fill_color="white", **in_pixels("dots"))
    plot.scatter("start", "score", size=5, color=GREY, alpha=0.7, source=rows("passing", "score"))
    plot.scatter("start", "score", size=7, color=LOOKAHEAD, source=rows("coming", "score"))
    bars = rows("bars", "bar")
    plot.segment("start", "bar", "stop", "bar", color=BLUE, width=2, source=bars)
    plot.scatter("stop", "bar", marker="dash", size=10, color=BLUE, line_width=2, source=bars)
    marks = {"marker": "shape", "color": "colour", "size": 12}
    about = ("colour", "shape", "name", "why")
    scored = rows("scored", "score", *about)
    plot.segment("start", "score", "stop", "score", color=HELD, line_dash="dashed", source=scored)
    hovered = [
        plot.scatter("stop", "score", source=scored, **marks),
        plot.scatter("stop", _BELT_PIXELS + 7, **in_pixels("unscored", *about), **marks),
    ]
    plot.add_tools(models.HoverTool(renderers=hovered, tooltips=[("selected", "@name@why")]))
    return json_item(plot)


def timeline(lanes: list[Lane], start: float, end: float) -> Any:
    """The whole run, with zoom and hover."""
    unit, label = time_unit(end)
    margin = 0.01 * (end - start) or 1.0
    limits = ((start - margin) / unit, (end + margin) / unit)
    plot = _figure(
        frame_height=_LANE_PIXELS * len(lanes),
        x_range=models.Range1d(start=limits[0], end=limits[1], bounds=limits),
        y_range=(-len(lanes) + 0.5, 0.5),
        tools="xbox_zoom,xpan,xwheel_zoom,reset",
        active_drag="xbox_zoom",
        toolbar_location="above",
        name="timeline",
    )
    plot.toolbar.logo = None
    plot.xaxis.axis_label = label
    plot.yaxis[0].update(
        ticker=[-number for number in range(len(lanes))],
        major_label_overrides={-n: _plain(lane.name) for n, lane in enumerate(lanes)},
        major_tick_line_color=None,
        major_label_text_font_size="12px",
    )
    _draw_lanes(plot, lanes, unit, label)
    plot.add_layout(Span(dimension="height", line_color=NOW, level="overlay", name="cursor"))
    return json_item(plot)


def _draw_lanes(plot: Any, lanes: list[Lane], unit: float, label: str) -> None:
    """One glyph for all bars and one for all markers, since a glyph costs far more than a row."""
    rows = []
    for number, lane in enumerate(lanes):
        if len(lane.times):
            floor = -number - 0.4
            tops = np.float32(floor + 0.8 * lane.shares)
            plot.varea(np.float32(lane.times / unit), floor, tops, color=GREY, alpha=0.4)
        for look, pieces in lane.layers:
            style = (look.y - number, look.height, look.colour, look.shape)
            for start, stop, text in pieces:
                about = f"{look.label}; {text}" if text else look.label
                rows.append((start / unit, stop / unit, *style, visible(about)))
    shapes = pd.DataFrame(
        rows, columns=["start", "stop", "y", "height", "colour", "shape", "about"]
    )
    shapes = shapes.astype({"start": np.float32, "stop": np.float32})  # It makes the page smaller.
    bars = shapes[shapes["shape"] == "bar"].to_dict("series")
    marks = shapes[shapes["shape"] != "bar"].to_dict("series")
    drawn = [
        # The outline keeps a bar in sight however short it is.
        plot.hbar("y", "height", "start", "stop", color="colour", fill_alpha=0.8, source=bars),
        plot.scatter("start", "y", marker="shape", color="colour", size=8, source=marks),
    ]
    tooltips = [("what", "@about"), (label, "@start{0,0.[000]} to @stop{0,0.[000]}")]
    plot.add_tools(models.HoverTool(renderers=drawn, tooltips=tooltips, visible=False, limit=4))


def _figure(**options: Any) -> Any:
    plot = figure(sizing_mode="stretch_width", outline_line_color=None, **options)
    plot.grid.visible = False
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = None
    plot.xaxis.formatter = models.BasicTickFormatter(use_scientific=False)
    return plot


def _plain(name: str) -> Any:
    return models.PlainText(text=textwrap.fill(visible(name), _LONGEST_NAME, max_lines=2))
