"""The page's plots, made with Bokeh. The page's script finds their parts by name.

Users' text reaches them only as `PlainText` or as cells of a data source, so it is never read as
markup or as mathematics.
"""

from typing import Any

import numpy as np
from bokeh import models
from bokeh.embed import json_item
from bokeh.layouts import column
from bokeh.models.annotations import Span, Title
from bokeh.plotting import figure

from poolstream.agents.text import visible
from poolstream.sim.plots.lanes import HELD, LOOKAHEAD, Lane
from poolstream.sim.plots.style import BLUE, GREY, time_unit
from poolstream.sim.trace.events import Event

NOW = "#CC3311"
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
    low, high = _score_range(scores)
    per_pixel = (high - low) / (_SCORE_PIXELS - 20)
    bottom = low - (_BELT_PIXELS + 12) * per_pixel
    plot.y_range = models.Range1d(start=bottom, end=high + 30 * per_pixel)
    plot.yaxis[0].update(bounds=(low, high), axis_label="score", visible=bool(scores))
    plot.min_border_left = 60

    def rows(name: str, *columns: str) -> Any:
        data: Any = {key: [] for key in ("start", "stop", *columns)}
        return models.ColumnDataSource(data, name=name)

    def over(source: Any) -> dict[str, Any]:
        return {"source": source, "y_range_name": "pixels"}

    for name, colour in (("hold", HELD), ("window", LOOKAHEAD)):
        zone = over(rows(name, "text"))
        plot.quad("start", "stop", pixels, 0, color=colour, alpha=0.13, line_color=None, **zone)
        plot.text(
            "start", pixels - 16, "text", x_offset=5, color=colour, text_font_size="12px", **zone
        )
    belt = over(rows("belt", "colour"))
    plot.quad("start", "stop", _BELT_PIXELS, 0, color="colour", line_color=None, **belt)
    middle = _BELT_PIXELS / 2
    plot.scatter(
        "start", middle, size=5, fill_color="white", line_color="#333", **over(rows("dots"))
    )
    plot.scatter("start", "score", size=5, color=GREY, alpha=0.7, source=rows("passing", "score"))
    coming = rows("coming", "score")
    plot.scatter("start", "score", size=7, color=LOOKAHEAD, source=coming)
    bars = rows("bars", "bar", "opacity")
    plot.segment("start", "bar", "stop", "bar", color=BLUE, alpha="opacity", width=2, source=bars)
    plot.scatter("stop", "bar", marker="dash", size=10, color=BLUE, line_width=2, source=bars)
    marks = {"marker": "shape", "color": "colour", "size": 12}
    scored = rows("scored", "score", "colour", "shape", "name", "why")
    unscored = rows("unscored", "colour", "shape", "name", "why")
    plot.segment(
        "start", "score", "stop", "score", color=HELD, alpha=0.6, line_dash="dashed", source=scored
    )
    hovered = [
        plot.scatter("stop", "score", source=scored, **marks),
        plot.scatter("stop", _BELT_PIXELS + 7, **over(unscored), **marks),
    ]
    plot.add_tools(models.HoverTool(renderers=hovered, tooltips=[("selected", "@name@why")]))
    now = over(rows("now", "text"))
    plot.segment("start", 0, "start", pixels - 18, color=NOW, width=1.5, **now)
    plot.text("start", pixels - 16, "text", x_offset=-26, color=NOW, text_font_size="12px", **now)
    return json_item(plot)


def timeline(lanes: list[Lane], monitors: list[list[Event]], start: float, end: float) -> Any:
    """The whole run, with zoom and hover, above a plot of each monitor's estimates."""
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
    for number, lane in enumerate(lanes):
        if len(lane.times):
            floor = -number - 0.4
            times = (lane.times / unit).astype(np.float32)
            tops = (floor + 0.8 * lane.shares).astype(np.float32)
            plot.varea(times, floor, tops, color=GREY, alpha=0.4)
    unit_name = label.removeprefix("time (").removesuffix(")")
    _draw_layers(plot, lanes, unit, unit_name)
    plots = [plot, *(_monitor(estimates, unit, plot.x_range) for estimates in monitors)]
    cursor = Span(dimension="height", line_color=NOW, level="overlay", name="cursor")
    for each in plots:
        each.add_layout(cursor)
    return json_item(column(plots, sizing_mode="stretch_width"))


def _draw_layers(plot: Any, lanes: list[Lane], unit: float, unit_name: str) -> None:
    """One glyph for all bars and one for all markers, since a glyph costs far more than a row."""
    bars: list[tuple[Any, ...]] = []
    marks: list[tuple[Any, ...]] = []
    for number, lane in enumerate(lanes):
        for layer in lane.layers:
            rows = bars if layer.shape == "bar" else marks
            look = (layer.y - number, layer.height, layer.colour, layer.shape)
            for start, stop, text in layer.pieces:
                about = f"{layer.label}; {text}" if text else layer.label
                rows.append((start / unit, stop / unit, *look, visible(about)))
    when = "@start{0,0.[000]}"
    # The outline keeps a bar in sight however short it is.
    drawn = plot.hbar("y", "height", "start", "stop", color="colour", source=_source(bars))
    drawn.glyph.fill_alpha = 0.85
    during = f"{when} to @stop{{0,0.[000]}}"
    plot.add_tools(_hover(drawn, [("what", "@about"), (unit_name, during)]))
    drawn = plot.scatter(
        "start", "y", marker="shape", color="colour", size=8, source=_source(marks)
    )
    plot.add_tools(_hover(drawn, [("what", "@about"), (unit_name, when)]))


def _source(rows: list[tuple[Any, ...]]) -> Any:
    data: Any = {}
    for place, name in enumerate(("start", "stop", "y", "height")):
        data[name] = np.array([row[place] for row in rows], np.float32)
    for place, name in enumerate(("colour", "shape", "about"), start=4):
        data[name] = np.array([row[place] for row in rows], object)
    return models.ColumnDataSource(data)


def _hover(glyph: Any, tooltips: list[tuple[str, str]]) -> Any:
    return models.HoverTool(renderers=[glyph], tooltips=tooltips, visible=False, limit=4)


def _monitor(estimates: list[Event], unit: float, x_range: Any) -> Any:
    """A monitor's estimates, with their intervals where those are finite."""
    plot = _figure(frame_height=110, x_range=x_range, tools="", toolbar_location=None)
    last = estimates[-1]
    title = visible(f"{last.actor}: {last.detail or 'estimate'}")
    plot.title = Title(text=models.PlainText(text=title), text_font_style="normal")
    numbers = np.array([(e.time / unit, e.value, e.lower, e.upper) for e in estimates], np.float32)
    bounded = numbers[np.isfinite(numbers).all(axis=1)]
    plot.varea(bounded[:, 0], bounded[:, 2], bounded[:, 3], color=BLUE, alpha=0.2)
    line = plot.line(numbers[:, 0], numbers[:, 1], color=BLUE, width=2)
    plot.add_tools(_hover(line, [("estimate", "@y")]))
    return plot


def _figure(**options: Any) -> Any:
    plot = figure(sizing_mode="stretch_width", outline_line_color=None, **options)
    plot.grid.visible = False
    plot.axis.axis_label_text_font_style = "normal"
    plot.axis.minor_tick_line_color = None
    plot.xaxis.formatter = models.BasicTickFormatter(use_scientific=False)
    return plot


def _plain(name: str) -> Any:
    lines = visible(name).splitlines()[:2]
    short = [line if len(line) <= _LONGEST_NAME else line[:_LONGEST_NAME] + "…" for line in lines]
    return models.PlainText(text="\n".join(short))


def _score_range(scores: list[float]) -> tuple[float, float]:
    low = min(scores, default=0.0)
    high = max(scores, default=0.0)
    if low == high:
        return low - 1, high + 1
    return low, high
