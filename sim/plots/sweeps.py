"""Figures of what swept settings do, from a study's frame."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from poolstream.sim.plots.labels import (
    is_lower_better,
    is_share,
    label_axis,
    outcome_column,
    unit_and_label,
)
from poolstream.sim.plots.style import axes, colour, legend, look, plain, symbol
from poolstream.sim.study.summary import Metric

_PANELS_ACROSS = 4
_MOST_CELLS_WITH_TEXT = 150


def sweep(
    runs: pd.DataFrame,
    parameter: str,
    metric: str | None = None,
    ax: Axes | None = None,
    *,
    by: str | None = None,
) -> Axes:
    """Draw a metric's mean at each value of a swept setting, with its 95% interval.

    With `by`, there is a panel for each value of that setting, and the first is returned. Any other
    settings are averaged over, and the axis says so.
    """
    panels = [axes(ax)]
    parts = [runs]
    if by is not None:
        groups = runs.groupby(_names(runs[by]), sort=False)
        panels = _split(panels[0], [f"{by} = {name}" for name, _ in groups])
        parts = [part for _, part in groups]
    metric = outcome_column(runs, metric)
    unit, _ = unit_and_label(runs, metric)
    _, label = unit_and_label(runs, parameter)
    key: dict[str, Any] = {}
    for number, (panel, part) in enumerate(zip(panels, parts, strict=True)):
        key |= _lines(panel, part.assign(**{metric: part[metric] / unit}), parameter, metric)
        panel.set_xlabel(label + _note_on_averaging(part, [parameter]))
        label_axis(panel, "y", runs, metric)
        if number % _PANELS_ACROSS:
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
    top_row = panels[:_PANELS_ACROSS]
    legend(top_row[-1], key)
    return panels[0]


def heat_map(
    runs: pd.DataFrame, across: str, up: str, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a metric's mean for each pair of values of two settings. Give it one agent's runs."""
    ax = axes(ax)
    metric = outcome_column(runs, metric)
    unit, label = unit_and_label(runs, metric)
    rows = _names(runs[up])
    columns = _names(runs[across])
    means = (runs[metric] / unit).groupby([rows, columns]).mean().unstack()
    means = means.reindex(index=rows.unique(), columns=columns.unique())
    shades = "Blues_r" if is_lower_better(runs, metric) else "Blues"
    image = ax.imshow(means, origin="lower", aspect="auto", cmap=shades)
    if is_share(runs, metric):
        digits = ".1%"
    elif means.max(axis=None) >= 1000:
        digits = ",.0f"
    else:
        digits = ".3g"
    if means.size <= _MOST_CELLS_WITH_TEXT:
        for (row, column), mean in np.ndenumerate(means):
            brightness = sum(image.cmap(image.norm(mean))[:3])
            ink = "white" if brightness < 1.6 else "black"
            text = format(mean, digits)
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=9)
    ax.set_xticks(range(len(means.columns)), map(plain, means.columns))
    ax.set_yticks(range(len(means.index)), map(plain, means.index))
    ax.set_xlabel(unit_and_label(runs, across)[1] + _note_on_averaging(runs, [across, up]))
    ax.set_ylabel(unit_and_label(runs, up)[1])
    ax.figure.colorbar(image, ax=ax, label=f"mean {label}", format=lambda x, _: format(x, digits))
    return ax


def _lines(ax: Axes, runs: pd.DataFrame, parameter: str, metric: str) -> dict[str, Any]:
    """Draw each agent's means and intervals on one panel, and return the legend's entries."""
    names = _names(runs[parameter])
    places = {name: place for place, name in enumerate(names.unique())}
    line = "-" if pd.api.types.is_numeric_dtype(runs[parameter]) else ""
    agents = runs.groupby("agent", sort=False)
    key = {}
    for number, (agent, group) in enumerate(agents):
        steps = group.groupby(names.map(places))
        shift = 0.06 * (number - (len(agents) - 1) / 2)  # So that agents' intervals do not overlap.
        for place, step in steps:
            _interval_bar(ax, place + shift, step, metric, colour(agent))
        means = steps[metric].mean()
        (key[agent],) = ax.plot(means.index + shift, means, linestyle=line, **look(agent))
    if ax.collections:
        key["95% interval"] = symbol(marker="|", markersize=14)
    ticks = ax.set_xticks(range(len(places)), map(plain, places))
    if sum(map(len, places)) > 40:
        for tick in ticks:
            tick.label1.set(rotation=25, ha="right")
    ax.set_xlim(-0.4, len(places) - 0.6)
    return key


def _interval_bar(ax: Axes, x: float, runs: pd.DataFrame, metric: str, hue: str) -> None:
    """Draw the interval for the runs' mean, if it is finite."""
    values = runs[metric]
    if "run" in runs:  # Runs of one number share a seed, so are not independent.
        values = values.groupby(runs["run"]).mean()
    _, (lower, upper) = Metric(metric).estimate(values.to_numpy(float))
    if values.min() >= 0:
        lower = max(lower, 0)
    if math.isfinite(upper):
        ax.vlines(x, lower, upper, color=hue, alpha=0.5)


def _split(ax: Axes, titles: list[str]) -> list[Axes]:
    """Put a panel for each title in the place of `ax`, all on one scale."""
    figure = ax.figure
    place = ax.get_subplotspec()
    assert place is not None
    ax.remove()
    count = len(titles)
    grid = place.subgridspec(math.ceil(count / _PANELS_ACROSS), min(count, _PANELS_ACROSS))
    panels: list[Axes] = []
    for number, title in enumerate(titles):
        panel = figure.add_subplot(grid[number], sharey=panels[0] if panels else None)
        panel.set_title(plain(title), fontsize=10)
        panels.append(axes(panel))
    return panels


def _names(values: pd.Series) -> pd.Series:
    """Write a setting's values as text."""
    return values.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))


def _note_on_averaging(runs: pd.DataFrame, shown: list[str]) -> str:
    """Return a line for the axis if settings other than those `shown` vary, and else nothing."""
    if "cell" in runs:
        cells = runs["cell"].groupby([_names(runs[name]) for name in shown]).nunique().max()
        if cells > 1:
            return f"\n(averaged over {cells} cells of other settings)"
    return ""
