"""Figures of a study's runs, from a data frame with a row for each."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from poolstream.sim.plots.style import GREY, axes, axis_of, colour, legend, log_scale, look, plain

_RANGE = "5-95% of runs"


def learning_curves(
    runs: pd.DataFrame, outcome: str = "accuracy", against: str = "labels", ax: Axes | None = None
) -> Axes:
    """The mean outcome as labels come in, `against` "labels" or "time"."""
    ax, key = axes(ax), dict[str, Any]()
    unit, label = axis_of("duration", runs["duration"].median())
    for agent, group in runs.groupby("agent", sort=False):
        points = pd.DataFrame([p for curve in group["curve"] for p in curve], columns=[*"nty"])
        if points.empty:
            continue
        steps = points.groupby("n")
        xs = steps["t"].median() / unit if against == "time" else steps["n"].first()
        low, high = steps["y"].quantile(0.05), steps["y"].quantile(0.95)
        ax.fill_between(xs, low, high, color=colour(agent), alpha=0.1, linewidth=0)
        key[agent] = ax.plot(xs, steps["y"].mean(), **look(agent))[0]
    if against != "time":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    xlabel = f"median {label}" if against == "time" else "labels kept"
    ax.set(xlabel=xlabel, ylabel=axis_of(outcome)[1])
    legend(ax, {**key, _RANGE: Patch(color=GREY, alpha=0.2)})
    return ax


def distribution(
    runs: pd.DataFrame,
    metric: str = "observed",
    theory: Mapping[str, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The share of runs that cost at least so much, on scales that show the tail.

    `theory` gives agents' predicted means.
    """
    ax, key = axes(ax), dict[str, Any]()
    unit, label = axis_of(metric, runs[metric].median())
    for agent, group in runs.groupby("agent", sort=False):
        values = np.sort(group[metric].to_numpy(float)) / unit
        shares = np.append(np.arange(len(values), 0, -1), 0.5) / len(values)
        key[agent] = ax.step(np.append(values, values[-1]), shares, color=colour(agent))[0]
        if theory and agent in theory:
            ax.axvline(theory[agent] / unit, color=colour(agent), linestyle=":", linewidth=1)
    if theory:
        key["theory's mean"] = Line2D([], [], color=GREY, linestyle=":")
    if runs[metric].min() > 0:
        log_scale(ax, "x")
    log_scale(ax, "y")
    ax.set(xlabel=label, ylabel="share of runs at or above")
    legend(ax, key)
    return ax


def frontier(
    runs: pd.DataFrame,
    outcome: str = "accuracy",
    cost: str = "duration",
    ax: Axes | None = None,
    *,
    names: Mapping[int, str] | None = None,
) -> Axes:
    """Mean outcome against mean cost, with a point for each agent in each cell of a study.

    `names` labels the points of some cells.
    """
    ax, key = axes(ax), dict[str, Any]()
    unit, label = axis_of(cost, runs[cost].median())
    cells = runs["cell"] if "cell" in runs else np.zeros(len(runs))
    groups = runs.groupby(["agent", cells], sort=False)
    for number, ((agent, cell), group) in enumerate(groups):
        xs, ys = group[cost] / unit, group[outcome]
        if len(groups) <= 12:
            ax.plot(xs.quantile([0.05, 0.95]), [ys.mean()] * 2, color=colour(agent), alpha=0.35)
            ax.plot([xs.mean()] * 2, ys.quantile([0.05, 0.95]), color=colour(agent), alpha=0.35)
        key[agent] = ax.plot(xs.mean(), ys.mean(), linestyle="", markersize=9, **look(agent))[0]
        if names and cell in names:
            place = xs.mean(), ys.mean()
            style: dict[str, Any] = {"fontsize": 8, "color": colour(agent), "ha": "center"}
            style["arrowprops"] = {"arrowstyle": "-", "color": colour(agent), "linewidth": 0.6}
            shift = (0, 22) if number % 2 else (0, -28)
            ax.annotate(plain(names[cell]), place, shift, textcoords="offset points", **style)
    if len(groups) <= 12:
        key[_RANGE] = Line2D([], [], color=GREY, alpha=0.5)
    if runs[cost].min() > 0:
        log_scale(ax, "x")
    ax.set(xlabel=f"mean {label}", ylabel=axis_of(outcome)[1])
    legend(ax, key)
    return ax


def sweep(
    runs: pd.DataFrame, parameter: str, metric: str = "accuracy", ax: Axes | None = None
) -> Axes:
    """A metric's mean at each value of a swept setting, over all values of the others."""
    ax, key = axes(ax), dict[str, Any]()
    unit, label = axis_of(metric, runs[metric].median())
    names = runs[parameter].map(lambda v: f"{v:g}" if isinstance(v, float) else str(v))
    places = {name: place for place, name in enumerate(names.unique())}
    agents = runs.groupby("agent", sort=False)
    for number, (agent, group) in enumerate(agents):
        steps = (group[metric] / unit).groupby(names.map(places))
        xs = steps.mean().index + 0.04 * (number - (len(agents) - 1) / 2)
        ax.vlines(xs, steps.quantile(0.05), steps.quantile(0.95), color=colour(agent), alpha=0.35)
        key[agent] = ax.plot(xs, steps.mean(), **look(agent))[0]
    ax.set_xticks(list(places.values()), [plain(name) for name in places])
    ax.set(xlabel=axis_of(parameter)[1], ylabel=label)
    legend(ax, {**key, _RANGE: Line2D([], [], color=GREY, alpha=0.5)})
    return ax
