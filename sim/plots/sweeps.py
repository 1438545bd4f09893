"""Figures of what swept settings do, from a study's frame."""

import math
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from poolstream.sim.plots.labels import (
    interval_of,
    is_lower_better,
    is_share,
    label_axis,
    outcome_column,
    unit_and_label,
)
from poolstream.sim.plots.style import axes, colour, legend, log_scale, look, plain, symbol

_PANELS_ACROSS = 4
_MOST_CELLS_WITH_TEXT = 150
_WIDE = 20
"""Times that differ by more than this factor get a logarithmic axis."""


def sweep(
    runs: pd.DataFrame,
    parameter: str,
    metric: str | None = None,
    ax: Axes | None = None,
    *,
    by: str | None = None,
) -> Axes:
    """Draw a metric's mean at each value of a swept setting, with its 95% interval.

    An agent that does not take the setting is a dashed, level line. With `by`, there is a panel for
    each value of that setting, and the first is returned. Any other settings are averaged over, and
    the axis says so.
    """
    runs = runs.reset_index(drop=True)
    panels = [axes(ax)]
    parts = [runs]
    if by is not None:
        takes = _takes(runs, by)
        names = _names(runs[by])
        panels = _split(panels[0], [f"{by} = {name}" for name in names[takes].unique()])
        parts = [runs[(names == name) | ~takes] for name in names[takes].unique()]
    takes = _takes(runs, parameter)
    metric = outcome_column(runs, metric)
    unit, _ = unit_and_label(runs, metric)
    _, label = unit_and_label(runs, parameter)
    means = runs[takes].groupby(["agent", _names(runs[parameter])])[metric].mean()
    is_wide = metric == "duration" and 0 < _WIDE * means.min() < means.max()
    key: dict[str, Any] = {}
    for number, (panel, part) in enumerate(zip(panels, parts, strict=True)):
        scaled = part.assign(**{metric: part[metric] / unit})
        key |= _lines(panel, scaled, takes[part.index], parameter, metric)
        shown = [parameter] if by is None else [parameter, by]
        panel.set_xlabel(label + _note_on_averaging(part[takes[part.index]], shown, metric))
        if is_wide:
            log_scale(panel, "y")
        label_axis(panel, "y", runs, metric)
        if number % _PANELS_ACROSS:
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
    if parameter != "agent":
        legend(panels[:_PANELS_ACROSS][-1], key)
    return panels[0]


def heat_map(
    runs: pd.DataFrame, across: str, up: str, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a metric's mean for each pair of values of two settings. Give it one agent's runs."""
    ax = axes(ax)
    runs = runs[_takes(runs, across) & _takes(runs, up)]
    metric = outcome_column(runs, metric)
    unit, label = unit_and_label(runs, metric)
    rows = _names(runs[up])
    columns = _names(runs[across])
    cells = (runs[metric] / unit).groupby([rows, columns])
    means = cells.mean().unstack().reindex(index=rows.unique(), columns=columns.unique())
    shades = "Blues_r" if is_lower_better(runs, metric) else "Blues"
    # Differences that chance could make, or that the digits hide, must not use the whole scale.
    low = means.min(axis=None)
    high = means.max(axis=None)
    reach = max(high - low, 8 * cells.sem().fillna(0).mean(), 0.05 * abs(high), 1e-9) / 2
    scale = Normalize((low + high) / 2 - reach, (low + high) / 2 + reach)
    image = ax.imshow(means, origin="lower", aspect="auto", cmap=shades, norm=scale)
    if is_share(runs, metric):
        digits = ".1%"
    elif means.max(axis=None) >= 1000:
        digits = ",.0f"
    else:
        digits = ".3g"
    if means.size <= _MOST_CELLS_WITH_TEXT:
        for (row, column), mean in np.ndenumerate(means):
            if np.isnan(mean):
                continue
            brightness = sum(image.cmap(image.norm(mean))[:3])
            ink = "white" if brightness < 1.6 else "black"
            text = format(mean, digits)
            ax.text(column, row, text, ha="center", va="center", color=ink, fontsize=9)
    ax.set_xticks(range(len(means.columns)), map(plain, means.columns))
    ax.set_yticks(range(len(means.index)), map(plain, means.index))
    ax.set_xlabel(unit_and_label(runs, across)[1] + _note_on_averaging(runs, [across, up], metric))
    ax.set_ylabel(unit_and_label(runs, up)[1])
    ax.figure.colorbar(image, ax=ax, label=f"mean {label}", format=lambda x, _: format(x, digits))
    return ax


def _takes(runs: pd.DataFrame, setting: str) -> pd.Series:
    """Mark the runs of agents that take a setting. Others have no value, or one in all cells."""
    by_agent = runs.groupby("agent")
    varies = _names(runs[setting]).groupby(runs["agent"]).transform("nunique") > 1
    has_value = by_agent[setting].transform("count") > 0
    if "cell" in runs and varies.any():
        is_in_some = by_agent["cell"].transform("nunique") < runs["cell"].nunique()
        return varies | (has_value & is_in_some)
    return varies | has_value | ~has_value.any()


def _lines(
    ax: Axes, runs: pd.DataFrame, takes: pd.Series, parameter: str, metric: str
) -> dict[str, Any]:
    """Draw each agent's means and intervals on one panel, and return the legend's entries."""
    names = _names(runs[parameter][takes])
    places = {name: place for place, name in enumerate(names.unique())}
    is_ordered = parameter != "agent" and names.str.match(r"-?\d|none$").all()
    agents = runs[takes].groupby("agent", sort=False)
    step_aside = 0 if parameter == "agent" else 0.06  # So that agents' intervals do not overlap.
    key: dict[str, Any] = {}
    for number, (agent, group) in enumerate(agents):
        steps = group.groupby(names.map(places))
        shift = step_aside * (number - (len(agents) - 1) / 2)
        for place, step in steps:
            lower, upper = interval_of(step, metric)
            if math.isfinite(upper):
                ax.vlines(place + shift, lower, upper, color=colour(agent), alpha=0.5)
        means = steps[metric].mean()
        line = "-" if is_ordered else ""
        (key[agent],) = ax.plot(means.index + shift, means, linestyle=line, **look(agent))
    for agent, level in runs[~takes].groupby("agent", sort=False)[metric].mean().items():
        key[agent] = ax.axhline(level, color=colour(agent), linestyle="--", linewidth=1)
    if ax.collections:
        key["95% interval"] = symbol(marker="|", markersize=14)
    ticks = ax.set_xticks(range(len(places)), map(plain, places))
    if sum(map(len, places)) > 40:
        for tick in ticks:
            tick.label1.set(rotation=25, ha="right")
    ax.set_xlim(-0.4, len(places) - 0.6)
    return key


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
    names = values.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))
    return names.where(values.notna(), "none")


def _note_on_averaging(runs: pd.DataFrame, shown: list[str], metric: str) -> str:
    """Return a line for the axis if a point is the mean of cells that differ, and else nothing."""
    if "cell" not in runs:
        return ""
    point = [runs["agent"], *(_names(runs[name]) for name in shown)]
    means = runs[metric].groupby([*point, runs["cell"]]).mean()
    cells = means.groupby(level=list(range(len(point)))).nunique().max()
    return f"\n(averaged over {cells} cells of other settings)" if cells > 1 else ""
