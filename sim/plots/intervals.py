"""Anytime intervals as they narrow."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from poolstream.agents.errors import InputError
from poolstream.sim.estimate import Estimator
from poolstream.sim.plots.style import BLUE, axes, legend, log_scale, plain, time_unit
from poolstream.sim.trace.events import Trace


def narrowing(
    values: ArrayLike, estimator: Estimator, ax: Axes | None = None, *, colour: str = BLUE
) -> Axes:
    """Feed values to an estimator, and draw what it says along the way."""
    ax = axes(ax)
    series = np.asarray(values, float)
    counts = np.unique(np.geomspace(1, len(series), 80).round().astype(int))
    states = []
    for part in np.split(series, counts[:-1]):
        estimator.update(part)
        states.append((estimator.estimate, *estimator.interval))
    _band(ax, counts, states, colour, f"{1 - estimator.delta:.0%} at all times")
    log_scale(ax, "x")
    ax.set(xlabel="values seen", ylabel=_axis_label(estimator.estimand))
    return ax


def monitored(trace: Trace, monitor: str = "monitor", ax: Axes | None = None) -> Axes:
    """Draw a monitor's estimate during a run."""
    events = trace.of("estimate", monitor)
    if not events:
        raise InputError(f"the trace has no estimates from a monitor named {monitor!r}")
    ax = axes(ax)
    unit, label = time_unit(events[-1].time)
    states = [(event.value, event.lower, event.upper) for event in events]
    _band(ax, [event.time / unit for event in events], states, BLUE, "anytime interval")
    estimand = events[-1].detail or "estimate"
    if monitor != "monitor":
        estimand = f"{monitor}: {estimand}"
    ax.set(xlabel=label, ylabel=_axis_label(estimand))
    return ax


def _axis_label(text: str) -> str:
    """Break a label into lines that are no longer than a small plot is high."""
    return textwrap.fill(plain(text), width=30, max_lines=4, placeholder="...")


def _band(ax: Axes, xs: ArrayLike, states: Sequence[Any], colour: str, name: str) -> None:
    """Draw a line inside a band. Each state is an estimate and the two ends of its interval."""
    estimate, lower, upper = np.array(states, float).T
    band = ax.fill_between(np.asarray(xs), lower, upper, color=colour, alpha=0.2, linewidth=0)
    (line,) = ax.plot(xs, estimate, color=colour)
    legend(ax, {"estimate": line, name: band})
