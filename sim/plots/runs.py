"""Figures of a study's runs, from a data frame with a row for each. Every run counts in each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from poolstream.agents.elements import Array
from poolstream.sim.plots.labels import (
    interval_of,
    is_lower_better,
    label_axis,
    outcome_column,
    unit_and_label,
    words_of,
)
from poolstream.sim.plots.style import GREY, axes, colour, legend, log_scale, look, plain, symbol

_CUT_SHORT = "some runs were cut short"
_MOST_NAMED = 10


def learning_curves(
    runs: pd.DataFrame,
    outcome: str | None = None,
    against: str = "labels",
    ax: Axes | None = None,
    *,
    random: Sequence[tuple[float, float]] = (),
) -> Axes:
    """Draw the mean outcome as labels come in, `against` "labels" or "time".

    A run that was cut short stays at its last outcome. `random` gives (labels, outcome) for random
    picks beyond the budget.
    """
    ax = axes(ax)
    outcome = outcome_column(runs, outcome)
    unit, time_label = unit_and_label(runs, "duration")
    words = words_of(runs)
    key: dict[str, Any] = {}
    any_cut_short = False
    for agent, group in runs.groupby("agent", sort=False):
        counts, times, values = _filled_curves(group, outcome)
        xs = np.median(times, axis=0) / unit if against == "time" else counts
        low, high = np.quantile(values, [0.05, 0.95], axis=0)
        ax.fill_between(xs, low, high, color=colour(agent), alpha=0.1, linewidth=0)
        means = values.mean(axis=0)
        (key[agent],) = ax.plot(xs, means, **look(agent))
        cut = group[~_finished(group)]
        if len(cut) and counts[-1] > cut["kept"].min():
            short = counts > cut["kept"].min()
            ax.plot(xs[short], means[short], linestyle="", markerfacecolor="white", **look(agent))
            any_cut_short = True
    if len(random):
        (line,) = ax.plot(*np.transpose(random), ":", color=GREY)
        key[words.format("more random {picks}")] = line
    if any_cut_short:
        key[_CUT_SHORT] = symbol(marker="o", markerfacecolor="white")
    key["5-95% of runs"] = Patch(color=GREY, alpha=0.2)
    if against == "time":
        ax.set_xlabel(f"median {time_label}")
    else:
        ax.set_xlabel(plain(words.format("{picks}")))
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    label_axis(ax, "y", runs, outcome)
    legend(ax, key)
    return ax


def _filled_curves(runs: pd.DataFrame, outcome: str) -> tuple[Array, Array, Array]:
    """Return the counts of the longest curve, and at each of them every run's time and outcome."""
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
    return counts, np.array(times), np.array(outcomes)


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
    unit, label = unit_and_label(runs, metric)
    key = {}
    for agent, group in runs.groupby("agent", sort=False):
        order = np.lexsort([~_finished(group), group[metric]])
        values = group[metric].to_numpy(float)[order] / unit
        ended = _finished(group)[order]
        shares = np.cumprod([1, *(1 - ended / np.arange(len(values), 0, -1))])
        shares = np.maximum(shares, 0.5 / len(values))  # A logarithmic axis cannot show 0.
        (key[agent],) = ax.step(np.append(values, values[-1]), shares, color=colour(agent))
        if not ended.all():
            ax.plot(values[~ended], shares[1:][~ended], ">", color=colour(agent), fillstyle="none")
        if theory and agent in theory:
            ax.axvline(theory[agent] / unit, color=colour(agent), linestyle=":", linewidth=1)
    if theory:
        key["theory's mean"] = symbol(linestyle=":")
    if not _finished(runs).all():
        key[_CUT_SHORT] = symbol(marker=">", fillstyle="none")
    if runs[metric].min() > 0:
        log_scale(ax, "x")
    log_scale(ax, "y")
    ax.set(xlabel=label, ylabel="share of runs at or above")
    legend(ax, key)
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

    `names` describes some points, by cell or by (agent, cell). Those are numbered; where they are
    many, only the ones that no other beats in both. Numbered or lone points show their intervals.
    """
    ax = axes(ax)
    outcome = outcome_column(runs, outcome)
    names = names or {}
    unit, _ = unit_and_label(runs, cost)
    table = runs.assign(cell=runs.get("cell", 0), finished=_finished(runs))
    groups = table.groupby(["agent", "cell"], sort=False)
    points = groups[[cost, outcome, "finished"]].mean()
    names = {at: names.get(at) or names[at[1]] for at in points.index if {at, at[1]} & set(names)}
    points[cost] /= unit
    named = points[points.index.isin(list(names))].sort_values(cost)
    if len(named) > _MOST_NAMED:
        merit = -named[outcome] if is_lower_better(runs, outcome) else named[outcome]
        best_of_cheaper = merit.cummax().shift(fill_value=-np.inf)
        named = named[merit > best_of_cheaper].tail(_MOST_NAMED)
    key = {}
    for (agent, cell), (x, y, finished) in points.iterrows():
        key[agent] = symbol(markersize=9, **look(agent))
        (point,) = ax.plot(x, y, linestyle="", markersize=9, **look(agent))
        if finished < 1:
            point.set_markerfacecolor("white")
        if len(points) > _MOST_NAMED and len(named) and (agent, cell) not in named.index:
            point.set_alpha(0.3)
        elif len(own := groups.get_group((agent, cell))) > 1:
            ax.vlines(x, *interval_of(own, outcome), color=colour(agent), alpha=0.4)
    if not table["finished"].all():
        key[_CUT_SHORT] = symbol(marker="o", markerfacecolor="white")
    for number, (agent, cell) in enumerate(named.index, 1):
        key[f"{number}: {agent}, {names[agent, cell]}"] = symbol()
    if 0 < 3 * points[cost].min() < points[cost].max():
        log_scale(ax, "x")
    ax.margins(0.1)
    _number_points(ax, named[[cost, outcome]].to_numpy())
    label_axis(ax, "x", runs, cost)
    label_axis(ax, "y", runs, outcome)
    legend(ax, key)
    return ax


def _number_points(ax: Axes, points: Array) -> None:
    """Write each point's number, from 1, beside it. Points that lie together share one text."""
    ax.autoscale_view()
    places = (ax.transScale + ax.transLimits).transform(points)
    groups = defaultdict[int, list[int]](list)  # Each is listed under its first point.
    for index, place in enumerate(places):
        near = (first for first in groups if all(np.abs(places[first] - place) < (0.07, 0.06)))
        groups[next(near, index)].append(index)
    for group in groups.values():
        ax.annotate(
            ", ".join(str(index + 1) for index in group),
            xy=(points[group, 0].mean(), points[group, 1].max()),
            xytext=(4, 6),
            textcoords="offset points",
            ha="left",
            fontsize=9,
        )


def _finished(runs: pd.DataFrame) -> Array:
    """Say of each run whether it finished. If the frame does not tell, they all did."""
    return np.full(len(runs), runs.get("finished", True), bool)
