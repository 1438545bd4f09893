"""Drawing the checks' charts, Sabato and Hess's Figures 2 and 3, and what every agent pays."""

import math
import textwrap
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from poolstream.agents import Secretary, theory
from poolstream.agents.algorithms import AGENTS
from poolstream.scenarios.paper.experiment import Chart, Experiment
from poolstream.scenarios.report.figures import Picture
from poolstream.sim import Table
from poolstream.sim.demo import highest
from poolstream.sim.plots.style import GREY, axes, legend, log_scale


def pictures(seed: int, charts: Iterable[Chart]) -> Iterator[Picture]:
    """Yield every figure of `poolstream paper`."""
    for chart in (*_secretary_charts(), _frontier(seed), *charts):
        yield Picture(chart.name, chart.title, partial(_draw, chart), height=4.8)


def _draw(chart: Chart, ax: Axes) -> None:
    axes(ax)
    marker = "o" if np.size(chart.xs) < 12 else ""
    for (label, heights), errors, line in zip(
        chart.lines.items(), chart.errors or cycle([None]), ("-", "--", "-."), strict=False
    ):
        ax.errorbar(chart.xs, heights, errors, fmt=marker + line, capsize=3, label=label)
    for (label, heights), line in zip(chart.guides.items(), (":", "--"), strict=False):
        ax.plot(*np.broadcast_arrays(chart.xs, heights), line, color=GREY, label=label)
    for (label, x, y), marker in zip(chart.points, cycle("os^vDPX")):
        ax.plot(x, y, marker, markersize=8, alpha=0.8, label=label)
    ax.set(xlabel=chart.x_label, ylabel=chart.y_label)
    ax.locator_params("x", integer=True, min_n_ticks=3)
    for which in chart.log:
        log_scale(ax, which)
    legend(ax)
    ax.figure.supxlabel(textwrap.fill(chart.caption, 125), x=0.01, ha="left", fontsize=9)


def _secretary_charts() -> Iterator[Chart]:
    """The chance of success and the success/select ratio, by the share that is passed first."""
    n = 2000
    cutoffs = range(1, n + 1)
    success = [theory.success_probability(n, cutoff) for cutoff in cutoffs]
    ratio = [theory.success_select_ratio(n, cutoff) for cutoff in cutoffs]
    classic = theory.classic_cutoff(n) - 1
    yield Chart(
        name="figure2",
        title="Figure 2: secretary strategies for large n",
        x_label="alpha: the share passed before selecting",
        y_label="probability",
        xs=np.arange(n) / n,
        lines={"success probability": success, "success/select ratio": ratio},
        guides={},
        log="",
        points=[("alpha = 1/e", 1 / math.e, success[classic])],
    )
    marked = [classic, *range(n // 2 - 1, n, n // 10)]
    yield Chart(
        name="figure3",
        title="Figure 3: their Pareto frontier",
        x_label="success probability",
        y_label="success/select ratio",
        xs=success[classic:],
        lines={"alpha from 1/e to 1": ratio[classic:]},
        guides={},
        log="",
        points=[(f"alpha = {passed / n:.2g}", success[passed], ratio[passed]) for passed in marked],
    )


def _frontier(seed: int) -> Chart:
    """The labels that each agent buys, against the elements that it observes."""
    m = 20
    q = 5
    table = Table(np.arange(100), np.zeros(100))
    points: list[Any] = [("the lower bound", theory.ordered_lower_bound(m, q), q)]
    for name, (kind, options) in AGENTS.items():
        agent = kind(highest, m, q, **options)
        if agent.meets_horizon:  # It has no pool to emulate.
            continue
        cost = agent.cost()
        if cost is not None and cost.kind == "at most":
            # The agent is too slow to run, and under this rule it meets its bound.
            points.append((f"{name} (theory)", cost.observed, cost.selected))
        else:
            runs = Experiment(seed, effort=1).runs(agent, 100, table)
            means = np.mean([(run.observed, run.selected) for run in runs], axis=0)
            points.append((name if agent.exact else f"{name} (not exact)", *means))
    cutoffs = range(theory.classic_cutoff(m), m + 1)
    costs = [Secretary(highest, m, q, cutoff).cost() for cutoff in cutoffs]
    return Chart(
        name="frontier",
        title=f"Labels against elements: the top {q} of {m} draws from 100 values",
        x_label="mean elements observed",
        y_label="mean labels bought",
        xs=[cost.observed for cost in costs],
        lines={"secretary, any cutoff (theory)": [cost.selected for cost in costs]},
        guides={},
        caption="The lower bound is for untied scores, and an exact agent that buys q labels, in"
        " order, with no foresight.",
        log="x",
        points=points,
    )
