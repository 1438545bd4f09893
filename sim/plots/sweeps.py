"""Figures of what swept settings do, from a study's frame."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from poolstream.sim.plots.columns import RunColumn
from poolstream.sim.plots.cut_short import finished, legend_of
from poolstream.sim.plots.style import axes, colour, look, plain, symbol

_MOST_CELLS_WITH_TEXT = 150
_LEAST_GAP = 0.25
_LONGEST_NAME = 20
_WIDTH = 70
"""About so many characters fit under the panels of a figure."""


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
    column = RunColumn(runs, metric)
    label = RunColumn(runs, parameter).label
    runs = in_order(runs, parameter)
    panels = [axes(ax)]
    parts = [runs]
    if by is not None:
        names = _levels(runs, by)
        values = _levels(in_order(runs, by), by).dropna().unique()
        title = RunColumn(runs, by).label
        panels = _split(panels[0], [f"{title} = {plain(value)}" for value in values])
        parts = [runs[names.fillna(value) == value] for value in values]
    levels = _levels(runs, parameter)
    places = _places(runs[parameter].groupby(levels, sort=False).first(), len(panels))
    key: dict[str, Any] = {}
    for panel, part in zip(panels, parts, strict=True):
        key |= _lines(panel, part, levels, places, column)
        is_middle = panel is panels[len(panels) // 2]  # Several notes would overprint.
        note = _note_on_averaging(part, [levels], column) if is_middle else ""
        panel.set_xlabel(label + note)
        _name_places(panel, places, width=_WIDTH // len(panels))
    column.label_means(panels[0].yaxis)
    if parameter != "agent":
        key["95% interval"] = symbol(marker="|", markersize=14)
        legend_of(panels[-1], key, runs)
    elif not finished(runs).all():
        legend_of(panels[-1], {}, runs)
    return panels[0]


def heat_map(
    runs: pd.DataFrame, across: str, up: str, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a metric's mean for each pair of values of two settings. Give it one agent's runs."""
    ax = axes(ax)
    column = RunColumn(runs, metric)
    runs = in_order(runs, up, across)
    ys = _levels(runs, up)
    xs = _levels(runs, across)
    cells = column.values(runs).groupby([ys, xs], sort=False)
    means = cells.mean().unstack(sort=False)
    # Differences that chance could make, or that the digits hide, must not use the whole scale.
    low = means.min(axis=None)
    high = means.max(axis=None)
    width = max(high - low, 8 * cells.sem().fillna(0).mean(), 0.05 * abs(high), 1e-9)
    scale = CenteredNorm((low + high) / 2, width / 2)
    shades = "Blues" if column.metric.higher_is_better else "Blues_r"
    image = ax.imshow(means, origin="lower", aspect="auto", cmap=shades, norm=scale, alpha=0.6)
    digits = ",.0f" if max(high, -low) >= 1000 else ".3g"
    is_cut = pd.Series(~finished(runs), runs.index).groupby([ys, xs]).any().unstack()
    is_cut = is_cut.reindex_like(means).to_numpy()
    for (y, x), mean in np.ndenumerate(means):
        if means.size <= _MOST_CELLS_WITH_TEXT and not np.isnan(mean):
            text = format(mean, ".1%" if column.is_share else digits)
            ax.text(x, y, text + ("*" if is_cut[y, x] else ""), ha="center")
    ax.set_xticks(range(len(means.columns)), map(plain, means.columns))
    ax.set_yticks(range(len(means.index)), map(plain, means.index))
    note = _note_on_averaging(runs, [xs, ys], column)
    if means.size <= _MOST_CELLS_WITH_TEXT and not finished(runs).all():
        note += "\n* some runs were cut short"
    ax.set_xlabel(RunColumn(runs, across).label + note)
    ax.set_ylabel(RunColumn(runs, up).label)
    column.label_means(ax.figure.colorbar(image, ax=ax).ax.yaxis)
    return ax


def in_order(runs: pd.DataFrame, *settings: str) -> pd.DataFrame:
    """Sort the runs by those of some settings that are numbers, with none as the largest."""
    runs = runs.reset_index(drop=True)
    for setting in settings:
        if pd.api.types.is_numeric_dtype(runs[setting]):
            runs = runs.sort_values(setting, kind="stable")
    return runs


def _levels(runs: pd.DataFrame, setting: str) -> pd.Series:
    """Write each run's value of a setting as text. It is missing if the agent does not take it.

    A study's frame lists the `takers` in its `attrs`. One that has lost those, as a CSV file
    has, shows only whose value varies.
    """
    written = RunColumn(runs, setting).written
    names = runs[setting].map(
        lambda value: written.get(value, f"{value:g}") if isinstance(value, float) else str(value)
    )
    names = names.where(runs[setting].notna(), "none")
    takes = names.groupby(runs["agent"]).transform("nunique") > 1
    if takers := runs.attrs.get("takers", {}).get(setting):
        takes = runs["agent"].isin(takers)
    return names.where(takes) if takes.any() else names


def _places(values: pd.Series, panels: int) -> dict[str, float]:
    """Where each value stands, by its text: numbers to scale, unless that would crowd them."""
    names = values.index
    places = np.arange(len(names), dtype=float)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    if len(names) > 2 and np.isfinite(numbers).all():
        to_scale = np.interp(numbers, [numbers.min(), numbers.max()], [0, len(names) - 1])
        if np.diff(to_scale).min() >= _LEAST_GAP * panels:
            places = to_scale
    return dict(zip(names, places.tolist(), strict=True))


def _lines(
    ax: Axes, runs: pd.DataFrame, levels: pd.Series, places: dict[str, float], column: RunColumn
) -> dict[str, Any]:
    """Draw each agent's means and intervals on one panel, and return the legend's entries."""
    line = "-" if _is_scale(levels) else ""
    levels = levels[runs.index]
    agents = runs[levels.notna()].groupby("agent", sort=False)
    key: dict[str, Any] = {}
    for number, (agent, group) in enumerate(agents):
        xs = levels.map(places)
        if levels.name != "agent":  # Agents stand a little apart, so that their intervals show.
            xs += 0.06 * (number - (len(agents) - 1) / 2)
        for x, step in group.groupby(xs):
            if len(step) > 1:
                ax.vlines(x, *column.interval(step), color=colour(agent), alpha=0.5)
        means = column.values(group).groupby(xs).mean()
        (key[agent],) = ax.plot(means.index, means, linestyle=line, **look(agent))
        cut = means[xs[group.index[~finished(group)]].unique()]
        if len(cut):
            ax.plot(cut.index, cut, linestyle="", markerfacecolor="white", **look(agent))
    for agent, group in runs[levels.isna()].groupby("agent", sort=False):
        key[agent] = ax.axhline(column.values(group).mean(), color=colour(agent), linestyle="--")
    return key


def _is_scale(levels: pd.Series) -> bool:
    """Whether lines may join them: all are bare numbers, or all have a unit. Rosters are none."""
    names = levels[levels.notna() & ~levels.isin(["0", "none"])]
    is_bare = pd.to_numeric(names, errors="coerce").notna()
    return bool(is_bare.all() or (names.str.fullmatch(r"\d\S*") & ~is_bare).all())


def _name_places(ax: Axes, places: dict[str, float], width: int) -> None:
    """The names are slanted if they would not fit side by side in so many characters."""
    names = [plain(textwrap.fill(name, _LONGEST_NAME)) for name in places]
    ax.set_xticks(list(places.values()), names)
    if (max(map(len, places)) + 1) * len(places) > width:
        for name in ax.get_xticklabels():
            name.set(rotation=35, ha="right", rotation_mode="anchor")
    ax.set_xlim(-0.4, len(places) - 0.6)


def _split(ax: Axes, titles: list[str]) -> list[Axes]:
    """Put a row of panels in the place of `ax`, one for each title, all on one scale."""
    place = ax.get_subplotspec()
    assert place is not None
    ax.remove()
    (panels,) = place.subgridspec(1, len(titles)).subplots(sharey=True, squeeze=False)
    for panel, title in zip(panels, titles, strict=True):
        axes(panel).set_title(title, fontsize=10)
    return list(panels)


def _note_on_averaging(runs: pd.DataFrame, shown: list[pd.Series], column: RunColumn) -> str:
    """Return a line for the axis if a point is the mean of cells that differ, and else nothing."""
    if "cell" not in runs:
        return ""
    means = runs.groupby(["agent", "cell"])[column.name].transform("mean")
    cells = means.groupby([runs["agent"], *shown]).nunique().max()
    return f"\n(averaged over {cells} cells of other settings)" if cells > 1 else ""
