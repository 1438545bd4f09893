"""Figures of a study's runs, from a data frame with a row for each. Every run counts in each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from poolstream.agents.elements import Array
from poolstream.sim.plots.columns import RunColumn
from poolstream.sim.plots.cut_short import finished, legend_of, look_of
from poolstream.sim.plots.style import GREY, axes, colour, log_scale, look, plain, symbol

_MANY_POINTS = 10


def learning_curves(
    runs: pd.DataFrame,
    outcome: str | None = None,
    against: str = "labels",
    ax: Axes | None = None,
    *,
    random: Sequence[tuple[float, float]] = (),
) -> Axes:
    """Draw the mean outcome as labels come in, `against` "labels" or "time".

    A run with fewer picks stays at its last count and outcome. `random` gives (labels, outcome) for
    random picks beyond the budget.
    """
    ax = axes(ax)
    column = RunColumn(runs, outcome)
    time = RunColumn(runs, "duration")
    key: dict[str, Any] = {}
    for agent, group in runs.groupby("agent", sort=False):
        counts, times, values = _filled_curves(group, column.name)
        xs = np.median(times, axis=0) / time.unit if against == "time" else counts.mean(axis=0)
        low, high = np.quantile(values / column.unit, [0.05, 0.95], axis=0)
        ax.fill_between(xs, low, high, color=colour(agent), alpha=0.1, linewidth=0)
        (key[agent],) = ax.plot(xs, values.mean(axis=0) / column.unit, **look_of(agent, group))
    picks = column.words.format("{picks}")
    if len(random):
        xs, ys = np.transpose(random)
        (key[f"more random {picks}"],) = ax.plot(xs, ys / column.unit, ":", color=GREY)
    key["5-95% of runs"] = Patch(color=GREY, alpha=0.2)
    ax.set_xlabel(f"median {time.label}" if against == "time" else plain(picks))
    ax.locator_params("x", integer=True)
    column.label_means(ax.yaxis)
    legend_of(ax, key, runs)
    return ax


def _filled_curves(runs: pd.DataFrame, outcome: str) -> tuple[Array, Array, Array]:
    """At each count of the longest curve, return every run's count, time and outcome."""
    curves = []
    for run in runs.to_dict("records"):
        points = list(run["curve"])
        kept = run.get("kept", 0)
        if not points or points[-1][0] < kept:
            points.append([kept, run["duration"], run[outcome]])
        curves.append(np.array(points, float).T)
    counts = max(curves, key=lambda curve: curve[0, -1])[0]
    times = []
    outcomes = []
    for (own_counts, own_times, own_outcomes), end in zip(curves, runs["duration"], strict=True):
        times.append(np.interp(counts, own_counts, own_times, right=end))
        outcomes.append(np.interp(counts, own_counts, own_outcomes))
    reached = np.minimum(counts, [[curve[0, -1]] for curve in curves])
    return reached, np.array(times), np.array(outcomes)


def distribution(
    runs: pd.DataFrame,
    metric: str = "observed",
    theory: Mapping[str, float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of runs that cost at least so much, on scales that show the tail.

    A run that was cut short would have cost more, so this is Kaplan and Meier's estimate. `theory`
    gives agents' predicted means.
    """
    ax = axes(ax)
    column = RunColumn(runs, metric)
    key = {}
    for agent, group in runs.groupby("agent", sort=False):
        order = np.lexsort([~finished(group), group[metric]])
        values = column.values(group).to_numpy()[order]
        ended = finished(group)[order]
        shares = np.cumprod([1, *(1 - ended / np.arange(len(values), 0, -1))])
        shares = np.maximum(shares, 0.5 / len(values))  # A logarithmic axis cannot show 0.
        xs = np.append(values, values[-1])
        marked = np.append(~ended, False)
        (key[agent],) = ax.step(xs, shares, markevery=marked, **look_of(agent, group))
    for agent, mean in (theory or {}).items():
        ax.axvline(mean / column.unit, color=colour(agent), linestyle=":", linewidth=1)
        key["theory's mean"] = symbol(linestyle=":")
    if runs[metric].min() > 0:
        log_scale(ax, "x")
    log_scale(ax, "y")
    ax.set(xlabel=column.label, ylabel="share of runs at or above")
    legend_of(ax, key, runs)
    return ax


def frontier(
    runs: pd.DataFrame,
    outcome: str | None = None,
    cost: str = "duration",
    ax: Axes | None = None,
    *,
    names: Mapping[Any, str] | None = None,
) -> Axes:
    """Draw mean outcome against mean cost, with a point for each agent in each cell of a study.

    `names` describes some points, by cell or by (agent, cell). Those are numbered, and among many
    points only they show their intervals.
    """
    ax = axes(ax)
    up = RunColumn(runs, outcome)
    across = RunColumn(runs, cost)
    names = names or {}
    points = runs.assign(cell=runs.get("cell", 0)).groupby(["agent", "cell"], sort=False)
    key = {}
    numbered: dict[str, Any] = {}
    for (agent, cell), group in points:
        x = across.values(group).mean()
        y = up.values(group).mean()
        name = names.get((agent, cell), names.get(cell))
        is_faint = len(points) > _MANY_POINTS and any(names.values()) and not name
        ax.plot(x, y, markersize=9, alpha=0.3 if is_faint else 1, **look_of(agent, group))
        key[agent] = symbol(markersize=9, **look(agent))
        if len(group) > 1 and not is_faint:
            ax.vlines(x, *up.interval(group), color=colour(agent), alpha=0.4)
        if name:
            number = len(numbered) + 1
            numbered[f"{number}: {agent} {name}"] = symbol()
            # Each number lies to another side of its point, since points may coincide.
            side = (22 * np.cos(2.4 * number), 22 * np.sin(2.4 * number))
            line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5}
            ax.annotate(str(number), (x, y), side, textcoords="offset points", arrowprops=line)
    costs = points[cost].mean()
    if 0 < 3 * costs.min() < costs.max():
        log_scale(ax, "x")
    ax.margins(0.1)
    across.label_means(ax.xaxis)
    up.label_means(ax.yaxis)
    legend_of(ax, key | numbered, runs)
    return ax
