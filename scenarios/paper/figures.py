"""The checks' charts, Sabato and Hess's Figures 2 and 3, and what every agent pays."""

import math
import textwrap
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from poolstream.agents import Secretary, theory
from poolstream.agents.algorithms import AGENTS
from poolstream.agents.algorithms.horizon import HorizonAgent
from poolstream.agents.elements import Array
from poolstream.scenarios.paper.chart import BLUE, GREY, RED, Chart
from poolstream.scenarios.paper.experiment import Experiment
from poolstream.scenarios.report.figures import Picture
from poolstream.sim import Table
from poolstream.sim.demo import highest
from poolstream.sim.plots.style import axes, colour, legend, log_scale, look

_LARGE_POOL = 2000
_POOL_SIZE = 20
_BUDGET = 5
_VALUES = 100


def pictures(seed: int, charts: Iterable[Chart]) -> Iterator[Picture]:
    """Yield every figure of `poolstream paper`."""
    yield Picture("figure2", "Figure 2: secretary strategies for large n", _figure2)
    yield Picture("figure3", "Figure 3: their Pareto frontier, labelled with alpha", _figure3)
    title = (
        f"Labels against elements: the top {_BUDGET} of {_POOL_SIZE} draws from {_VALUES} values"
    )
    yield Picture("frontier", title, partial(_frontier, seed), height=4.8)
    for chart in charts:
        yield Picture(chart.name, chart.title, partial(_chart, chart), height=4.8)


def _chart(chart: Chart, ax: Axes) -> None:
    axes(ax)
    for line in chart.series:
        xs, ys = np.broadcast_arrays(chart.xs, line.ys)
        ax.errorbar(
            xs, ys, line.errors, fmt=line.style, color=line.colour, capsize=3, label=line.label
        )
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label)
    for which in chart.log:
        ax.set(**{f"{which}scale": "log"})
        low, high = getattr(ax, f"get_{which}lim")()
        if low > 1e-5 and high < 1e7:  # Beyond that, powers of ten are easier to read.
            log_scale(ax, which)
    if "x" not in chart.log:
        ax.set_xticks(chart.xs)
    legend(ax)
    ax.figure.supxlabel(textwrap.fill(chart.caption, 125), x=0.01, ha="left", fontsize=9)


def _criteria(alphas: Array) -> tuple[list[float], list[float]]:
    """Return the chances of success and the success/select ratios, for the shares passed first."""
    cutoffs = np.minimum(alphas * _LARGE_POOL + 1, _LARGE_POOL).astype(int).tolist()
    success = [theory.success_probability(_LARGE_POOL, cutoff) for cutoff in cutoffs]
    ratio = [theory.success_select_ratio(_LARGE_POOL, cutoff) for cutoff in cutoffs]
    return success, ratio


def _figure2(ax: Axes) -> None:
    alphas = np.linspace(0, 1, 201)
    success, ratio = _criteria(alphas)
    axes(ax).plot(alphas, success, color=BLUE, label="success probability")
    ax.plot(alphas, ratio, "--", color=RED, label="success/select ratio")
    ax.axvline(1 / math.e, color=GREY, linestyle=":", label="alpha = 1/e")
    ax.set(xlabel="alpha: the share passed before selecting", ylabel="probability")
    legend(ax)


def _figure3(ax: Axes) -> None:
    axes(ax).plot(*_criteria(np.linspace(1 / math.e, 1, 100)), color=BLUE)
    marked = np.array([1 / math.e, 0.5, 0.6, 0.7, 0.8, 0.9, 1])
    for alpha, x, y in zip(marked, *_criteria(marked), strict=True):
        ax.plot(x, y, "o", color=BLUE)
        ax.annotate(f"{alpha:.2g}", (x, y), xytext=(6, 4), textcoords="offset points")
    ax.set(xlabel="success probability", ylabel="success/select ratio")


def _frontier(seed: int, ax: Axes) -> None:
    """Draw the labels that each agent buys against the elements that it observes."""
    cutoffs = range(theory.classic_cutoff(_POOL_SIZE), _POOL_SIZE + 1)
    costs = [Secretary(highest, _POOL_SIZE, _BUDGET, cutoff).cost() for cutoff in cutoffs]
    axes(ax).plot(
        [cost.observed for cost in costs],
        [cost.selected for cost in costs],
        color=colour("secretary"),
        linewidth=1,
        label="secretary, any cutoff (theory)",
    )
    table = Table(np.arange(_VALUES), np.zeros(_VALUES))
    for name, (kind, options) in AGENTS.items():
        if issubclass(kind, HorizonAgent):  # These have no pool to emulate.
            continue
        agent = kind(highest, _POOL_SIZE, _BUDGET, **options)
        cost = agent.cost()
        if cost is not None and cost.kind == "at most":
            # The agent is too slow to run, and under this rule it meets its bound.
            point = np.array([cost.observed, cost.selected])
            label = f"{name} (theory)"
        else:
            runs = Experiment(seed, effort=1).runs(agent, 100, table)
            point = np.mean([(run.observed, run.selected) for run in runs], axis=0)
            label = name if agent.exact else f"{name} (not exact)"
        ax.plot(*point, linestyle="", markersize=8, alpha=0.85, label=label, **look(name))
    ax.vlines(
        theory.ordered_lower_bound(_POOL_SIZE, _BUDGET),
        _BUDGET - 1,
        _BUDGET + 2,
        colors=GREY,
        linestyles=":",
        label="lower bound for untied scores:\nexact, q labels, in order,\nno foresight",
    )
    log_scale(ax, "x")
    ax.set(xlabel="mean elements observed", ylabel="mean labels bought")
    legend(ax)
